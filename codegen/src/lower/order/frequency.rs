//! How often each block runs, guessed from the shape of the graph.
//!
//! A block is cold if the front end says so, if it can only go on to a trap, a throw or a cold
//! block, or if only cold blocks lead to it. The others share out their frequency among their hot
//! edges by the odds below, and a loop multiplies what enters it by [`ROUNDS`].
//!
//! One pass does this, so what leaves a loop need not add up to what entered. Each block is
//! therefore held between its loop's header and [`LEAST_SHARE`] of that. Errors then cannot build up
//! along a function, and a loop's rarest block still outweighs the way into the loop.

use cranelift_entity::{EntityRef, SecondaryMap};
use rootwise_ir::{Function, Op};

use super::flow::{Edge, Flow, Node};
use super::loops::Loops;

const ROUNDS: f32 = 8.0;
const LEAST_SHARE: f32 = 0.25;

/// Deeper loops than about sixteen count as equally hot.
const HIGHEST: f32 = (1u64 << 48) as f32;

// The odds of an edge, against the others from its block.
const COLD: u8 = 0;
const LEAVES_LOOP: u8 = 1;
const THROWN: u8 = 1;
const ORDINARY: u8 = 7;
const ENTERS_LOOP: u8 = 21;

#[derive(Clone, Copy, Debug, Default)]
struct Estimate {
    frequency: f32,
    is_marked: bool,
    /// It is marked cold, or cannot avoid a trap or a marked block.
    is_doomed: bool,
    ends_in_try: bool,
}

#[derive(Debug, Default)]
pub(super) struct Frequencies {
    estimates: Vec<Estimate>,
    odds: SecondaryMap<Edge, u8>,
}

impl Frequencies {
    pub(super) fn compute(&mut self, function: &Function, flow: &Flow, loops: &Loops) {
        self.estimates.clear();
        self.estimates.resize(flow.len(), Estimate::default());
        flow.postorder().for_each(|node| self.classify(function, flow, node));

        self.estimates[Node::ENTRY.index()].frequency = 1.0;
        for node in flow.postorder().rev() {
            let frequency = self.settle(flow, loops, node);
            let mut total = 0;
            for (index, edge) in flow.edges(node).enumerate() {
                self.odds[edge] = self.weigh(flow, loops, node, index, flow.target(edge));
                total += u32::from(self.odds[edge]);
            }
            for edge in flow.edges(node) {
                let (target, odds) = (flow.target(edge), self.odds[edge]);
                if odds != COLD && !flow.retreats(node, target) {
                    let share = f32::from(odds) / total as f32;
                    self.estimates[target.index()].frequency += frequency * share;
                }
            }
        }
    }

    /// The target of a retreating edge has not been classified yet, so no loop is doomed.
    fn classify(&mut self, function: &Function, flow: &Flow, node: Node) {
        let (block, mut edges) = (flow.block(node), flow.edges(node));
        let (is_marked, terminator) = (function.is_cold(block), function.terminator(block));
        let is_doomed = match edges.len() {
            0 => matches!(terminator, Op::Trap(_)),
            _ => edges.all(|edge| self.estimates[flow.target(edge).index()].is_doomed),
        };
        self.estimates[node.index()] = Estimate {
            frequency: 0.0,
            is_marked,
            is_doomed: is_doomed || is_marked,
            ends_in_try: matches!(terminator, Op::Try(..)),
        };
    }

    /// Turns what has flowed into `node` into its frequency.
    fn settle(&mut self, flow: &Flow, loops: &Loops, node: Node) -> f32 {
        let mut frequency = self.of(node);
        if frequency > 0.0 {
            // Only a second way into a loop can leave its header colder than its body.
            let most = loops.outer(node).map_or(1.0, |header| self.of(header).max(1.0));
            frequency = frequency.clamp(most * LEAST_SHARE, most);
            if flow.heads_loop(node) {
                frequency = (frequency * ROUNDS).min(HIGHEST);
            }
        }
        self.estimates[node.index()].frequency = frequency;
        frequency
    }

    fn weigh(&self, flow: &Flow, loops: &Loops, from: Node, index: usize, to: Node) -> u8 {
        let (source, target) = (self.estimates[from.index()], self.estimates[to.index()]);
        let has_choice = !source.is_doomed && !source.ends_in_try;
        if target.is_marked || (target.is_doomed && has_choice) {
            return COLD;
        }
        let retreats = flow.retreats(from, to);
        let enters = |from, to| flow.heads_loop(to) && !flow.retreats(from, to);
        let mut onward = flow.edges(to).map(|edge| flow.target(edge));
        if source.ends_in_try && index > 0 {
            THROWN
        } else if loops.level(to) + u32::from(retreats)
            < loops.level(from) + u32::from(flow.heads_loop(from))
        {
            LEAVES_LOOP
        } else if enters(from, to) || (onward.len() == 1 && onward.all(|next| enters(to, next))) {
            ENTERS_LOOP
        } else {
            ORDINARY
        }
    }

    /// For each call of the function; zero if it is cold.
    #[inline]
    pub(super) fn of(&self, node: Node) -> f32 {
        self.estimates[node.index()].frequency
    }

    /// Against the other edges from its block.
    #[inline]
    pub(super) fn odds(&self, edge: Edge) -> u8 {
        self.odds[edge]
    }
}

//! Backward liveness of numbered variables, for values and again for roots.
//!
//! A bit matrix of blocks by variables is quadratic, and walking each variable's range alone wastes
//! 63 bits of every word. So the variables are solved 64 at a time: each chunk spreads backwards
//! from its reads with one word per block, and visits only the blocks where one of its members is
//! live. The answer is kept as [`LiveSets`], whose size follows its changes.
//!
//! Pending blocks are taken from the last to the first, so acyclic code takes one visit per block.
//! Edges that lead back wait until none is left, and are then followed one header at a time, the
//! outermost first. So a loop usually takes two visits, however deep it lies. A block is queued only
//! when its word gains a bit, so no graph, reducible or not, takes more than 64.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{Change, Graph, LiveSets, chunk_and_bit, members, refill};

const NONE: u32 = u32::MAX;

/// What a block does to the variables of one chunk.
struct Fact {
    block: u32,
    /// The chunk's previous fact.
    previous: u32,
    exposed: u64,
    written: u64,
}

/// A block's state for the chunk being solved; zero between chunks.
#[derive(Clone, Copy, Default)]
struct Node {
    live_in: u64,
    live_out: u64,
    written: u64,
}

#[derive(Default)]
pub(crate) struct Dataflow {
    facts: Vec<Fact>,
    /// Each chunk's last fact.
    latest: Vec<u32>,
    nodes: Vec<Node>,
    pending: Pending,
    /// The blocks that have gained bits which the edges back to them have not been given.
    headers: BinaryHeap<Reverse<u32>>,
    /// A bit for each block at either end of which the chunk is live.
    reached: Vec<u64>,
}

impl Dataflow {
    pub(crate) fn clear(&mut self) {
        self.facts.clear();
        self.latest.clear();
    }

    /// Records a read. It is hidden by a write that was recorded earlier in a run of calls for this
    /// same block.
    #[inline]
    pub(crate) fn read(&mut self, block: u32, variable: u32) {
        let (chunk, bit) = chunk_and_bit(variable);
        let fact = self.fact(block, chunk);
        fact.exposed |= bit & !fact.written;
    }

    #[inline]
    pub(crate) fn write(&mut self, block: u32, variable: u32) {
        let (chunk, bit) = chunk_and_bit(variable);
        self.fact(block, chunk).written |= bit;
    }

    #[inline(always)]
    fn fact(&mut self, block: u32, chunk: usize) -> &mut Fact {
        let mut latest = self.latest.get(chunk).map_or(NONE, |&latest| latest) as usize;
        if self.facts.get(latest).is_none_or(|fact| fact.block != block) {
            latest = self.add_fact(block, chunk);
        }
        &mut self.facts[latest]
    }

    fn add_fact(&mut self, block: u32, chunk: usize) -> usize {
        if self.latest.len() <= chunk {
            self.latest.resize(chunk + 1, NONE);
        }
        let previous = std::mem::replace(&mut self.latest[chunk], self.facts.len() as u32);
        self.facts.push(Fact { block, previous, exposed: 0, written: 0 });
        self.facts.len() - 1
    }

    pub(crate) fn solve(&mut self, graph: &Graph, answer: &mut LiveSets) {
        // One more node stands for the block after the last.
        refill(&mut self.nodes, graph.len() + 1, Node::default());
        refill(&mut self.pending.bits, graph.len().div_ceil(64), 0);
        refill(&mut self.reached, graph.len().div_ceil(64), 0);
        answer.clear();
        for chunk in 0..self.latest.len() {
            self.spread(graph, self.latest[chunk]);
            self.collect(chunk as u32, answer);
        }
        answer.finish(graph.len());
    }

    fn spread(&mut self, graph: &Graph, latest: u32) {
        let Self { facts, nodes, pending, headers, reached, .. } = self;
        let (nodes, reached) = (nodes.as_mut_slice(), reached.as_mut_slice());
        let mut reach = |block| {
            let (index, bit) = chunk_and_bit(block);
            reached[index] |= bit;
        };
        let earlier = |fact: &&Fact| facts.get(fact.previous as usize);
        for fact in std::iter::successors(facts.get(latest as usize), earlier) {
            let node = &mut nodes[fact.block as usize];
            node.written |= fact.written;
            node.live_in |= fact.exposed;
            reach(fact.block);
            if fact.exposed != 0 {
                pending.insert(fact.block);
            }
        }
        let next = |pending: &mut Pending, headers: &mut BinaryHeap<Reverse<u32>>| {
            pending.pop().map(|block| (block, false)).or_else(|| Some((headers.pop()?.0, true)))
        };
        while let Some((block, goes_round)) = next(pending, headers) {
            let (live, mut waits) = (nodes[block as usize].live_in, false);
            for edge in graph.in_edges(block) {
                if (edge.from >= block) != goes_round {
                    waits |= !goes_round && live & !nodes[edge.from as usize].live_out != 0;
                    continue;
                }
                let node = &mut nodes[edge.from as usize];
                node.live_out |= live;
                reach(edge.from);
                if live & !node.written & !node.live_in != 0 {
                    node.live_in |= live & !node.written;
                    pending.insert(edge.from);
                }
            }
            headers.extend(waits.then_some(Reverse(block)));
        }
    }

    /// Moves the solved chunk into `answer`, and leaves the nodes blank.
    fn collect(&mut self, chunk: u32, answer: &mut LiveSets) {
        let mut unseen = 0;
        for (index, bits) in self.reached.iter_mut().enumerate().filter(|(_, bits)| **bits != 0) {
            for block in members(index, std::mem::take(bits)) {
                let Node { live_in, live_out, .. } =
                    std::mem::take(&mut self.nodes[block as usize]);
                if block > unseen && live_in != 0 {
                    let block = block - 1;
                    answer.push(Change { chunk, block, live_in: 0, live_out: 0, next_in: live_in });
                }
                let next_in = self.nodes[block as usize + 1].live_in;
                if live_in != live_out || live_out != next_in {
                    answer.push(Change { chunk, block, live_in, live_out, next_in });
                }
                unseen = block + 1;
            }
        }
        answer.finish_chunk();
    }
}

/// A set of blocks that is emptied from the top.
#[derive(Default)]
struct Pending {
    bits: Vec<u64>,
    len: usize,
    /// No word above this has a member.
    cursor: usize,
}

impl Pending {
    #[inline]
    fn insert(&mut self, block: u32) {
        let (index, bit) = chunk_and_bit(block);
        self.cursor = if self.len == 0 { index } else { self.cursor.max(index) };
        self.len += usize::from(self.bits[index] & bit == 0);
        self.bits[index] |= bit;
    }

    #[inline]
    fn pop(&mut self) -> Option<u32> {
        self.len = self.len.checked_sub(1)?;
        while self.bits[self.cursor] == 0 {
            self.cursor -= 1;
        }
        let bit = self.bits[self.cursor].ilog2();
        self.bits[self.cursor] ^= 1 << bit;
        Some(self.cursor as u32 * 64 + bit)
    }
}

//! Backward liveness of numbered variables, for values and again for roots.
//!
//! A bit matrix of blocks by variables is quadratic, and walking each variable's range alone wastes
//! 63 bits of every word. So the variables are solved 64 at a time: each chunk spreads backwards
//! from its reads with one word per block, and visits only the blocks where one of its members is
//! live. Time and memory follow the number of non-zero words in the answer.
//!
//! Pending blocks are taken in descending sweeps, so acyclic code takes one visit per block and a
//! loop usually two. A block is queued only when its word gains a bit, so no graph, reducible or
//! not, takes more than 64.

use super::{Graph, Word, refill, span};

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
    written: u64,
}

#[derive(Default)]
pub(crate) struct Dataflow {
    facts: Vec<Fact>,
    /// Each chunk's last fact.
    latest: Vec<u32>,
    nodes: Vec<Node>,
    pending: Sweeps,
    /// The answer by chunks: the blocks where each is live, and its bits there.
    reached: Vec<u32>,
    reached_bits: Vec<u64>,
    first_reached: Vec<u32>,
    /// The answer by blocks.
    words: Vec<Word>,
    first_word: Vec<u32>,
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
        let word = Word::of(variable);
        let fact = self.fact(block, word.chunk);
        fact.exposed |= word.bits & !fact.written;
    }

    #[inline]
    pub(crate) fn write(&mut self, block: u32, variable: u32) {
        let word = Word::of(variable);
        self.fact(block, word.chunk).written |= word.bits;
    }

    #[inline]
    fn fact(&mut self, block: u32, chunk: u32) -> &mut Fact {
        if self.latest.len() <= chunk as usize {
            self.latest.resize(chunk as usize + 1, NONE);
        }
        let latest = &mut self.latest[chunk as usize];
        if self.facts.get(*latest as usize).is_none_or(|fact| fact.block != block) {
            let previous = std::mem::replace(latest, self.facts.len() as u32);
            self.facts.push(Fact { block, previous, exposed: 0, written: 0 });
        }
        &mut self.facts[*latest as usize]
    }

    pub(crate) fn solve(&mut self, graph: &Graph) {
        refill(&mut self.nodes, graph.len(), Node::default());
        refill(&mut self.pending.bits, graph.len().div_ceil(64), 0);
        refill(&mut self.first_reached, 1, 0);
        self.reached.clear();
        self.reached_bits.clear();
        for chunk in 0..self.latest.len() {
            self.solve_chunk(graph, self.latest[chunk]);
        }
        self.transpose(graph.len());
    }

    fn solve_chunk(&mut self, graph: &Graph, latest: u32) {
        let Self { facts, nodes, pending, reached, reached_bits, .. } = self;
        let facts = std::iter::successors(facts.get(latest as usize), |fact| {
            facts.get(fact.previous as usize)
        });
        let mut make_live = |node: &mut Node, pending: &mut Sweeps, block, bits: u64| {
            if bits & !node.live_in != 0 {
                if node.live_in == 0 {
                    reached.push(block);
                }
                node.live_in |= bits;
                pending.insert(block);
            }
        };

        for fact in facts.clone() {
            let node = &mut nodes[fact.block as usize];
            node.written |= fact.written;
            make_live(node, pending, fact.block, fact.exposed);
        }
        while let Some(block) = pending.pop() {
            let live = nodes[block as usize].live_in;
            for edge in graph.in_edges(block) {
                let node = &mut nodes[edge.from as usize];
                make_live(node, pending, edge.from, live & !node.written);
            }
        }

        facts.for_each(|fact| nodes[fact.block as usize].written = 0);
        let found = reached[reached_bits.len()..].iter();
        reached_bits.extend(found.map(|&block| std::mem::take(&mut nodes[block as usize].live_in)));
        self.first_reached.push(reached.len() as u32);
    }

    /// Regroups the answer by block, with a counting sort that leaves each row in chunk order.
    fn transpose(&mut self, blocks: usize) {
        refill(&mut self.first_word, blocks + 2, 0);
        refill(&mut self.words, self.reached.len(), Word::default());
        for &block in &self.reached {
            self.first_word[block as usize + 2] += 1;
        }
        for block in 2..blocks + 2 {
            self.first_word[block] += self.first_word[block - 1];
        }
        for chunk in 0..self.latest.len() {
            let found = span(&self.first_reached, chunk);
            for (&block, &bits) in self.reached[found.clone()].iter().zip(&self.reached_bits[found])
            {
                let cursor = &mut self.first_word[block as usize + 1];
                self.words[*cursor as usize] = Word { chunk: chunk as u32, bits };
                *cursor += 1;
            }
        }
    }

    /// The variables that are live on entry to `block`, in increasing order.
    #[inline]
    pub(crate) fn live_in(&self, block: u32) -> &[Word] {
        &self.words[span(&self.first_word, block as usize)]
    }
}

/// A set of blocks that is emptied in descending sweeps.
#[derive(Default)]
struct Sweeps {
    bits: Vec<u64>,
    len: usize,
    /// The word that this sweep has come down to.
    cursor: usize,
    /// The highest word above the cursor with a member, or zero; and how many members are above.
    restart: usize,
    above: usize,
}

impl Sweeps {
    #[inline]
    fn insert(&mut self, block: u32) {
        let (index, bit) = (block as usize / 64, 1 << (block % 64));
        if self.bits[index] & bit == 0 {
            self.bits[index] |= bit;
            self.len += 1;
            if index > self.cursor {
                self.restart = self.restart.max(index);
                self.above += 1;
            }
        }
    }

    #[inline]
    fn pop(&mut self) -> Option<u32> {
        if self.len == self.above {
            self.cursor = std::mem::take(&mut self.restart);
            self.above = 0;
        }
        self.len = self.len.checked_sub(1)?;
        while self.bits[self.cursor] == 0 {
            self.cursor -= 1;
        }
        let bit = self.bits[self.cursor].ilog2();
        self.bits[self.cursor] ^= 1 << bit;
        Some(self.cursor as u32 * 64 + bit)
    }
}

//! The control flow of generated functions.

use anyhow::Result;
use rootwise::ir::{Address, Binary, Condition, Destination, Function, Storage, Type};

use super::statements::{NUMBERS, Writer};

const INSTS_PER_BLOCK: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// Counted loops and diamonds, one after another.
    Mixed,
    /// No control flow at all.
    OneBlock,
    /// Blocks of about two instructions.
    TinyBlocks,
    /// One loop inside another, a level for every 20 instructions.
    LoopNest,
    /// One switch, with a case for every 10 instructions.
    Switch,
    /// `Mixed`, across which one more value is live for every 20 instructions. A quarter are refs.
    LiveValues,
}

impl Shape {
    pub const ALL: [Self; 6] = [
        Self::Mixed,
        Self::OneBlock,
        Self::TinyBlocks,
        Self::LoopNest,
        Self::Switch,
        Self::LiveValues,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Mixed => "mixed",
            Self::OneBlock => "one-block",
            Self::TinyBlocks => "tiny-blocks",
            Self::LoopNest => "loop-nest",
            Self::Switch => "switch",
            Self::LiveValues => "live-values",
        }
    }

    /// A function of about `insts` instructions.
    pub fn generate(self, insts: usize, refs: usize, seed: u64) -> Result<Function> {
        let mut w = Writer::new(refs, seed)?;
        match self {
            Self::Mixed => mixed(&mut w, insts),
            Self::OneBlock => {}
            Self::TinyBlocks => tiny_blocks(&mut w, insts),
            Self::LoopNest => loop_nest(&mut w, insts),
            Self::Switch => switch(&mut w, insts),
            Self::LiveValues => live_values(&mut w, insts),
        }
        w.fill_to(insts);
        w.finish()
    }
}

/// Holds blocks to their average size, however long each statement turns out.
struct Pace(usize);

impl Pace {
    /// Fills a block, leaving room for the `ending` instructions that close it.
    fn fill(&mut self, w: &mut Writer, ending: usize) {
        self.0 += INSTS_PER_BLOCK;
        w.fill_to(self.0 - ending);
    }
}

fn mixed(w: &mut Writer, insts: usize) {
    let mut pace = Pace(w.insts);
    while w.insts + 3 * INSTS_PER_BLOCK <= insts {
        if w.rng.u32(..4) == 0 { diamond(w, &mut pace) } else { counted_loop(w, &mut pace) }
    }
}

fn diamond(w: &mut Writer, pace: &mut Pace) {
    let [left, right, join] = [(); 3].map(|()| w.builder.block());
    pace.fill(w, 2);
    w.branch(left, right);
    for arm in [left, right] {
        w.builder.switch_to(arm);
        pace.fill(w, 1);
        w.jump(join);
    }
    w.builder.switch_to(join);
}

fn counted_loop(w: &mut Writer, pace: &mut Pace) {
    let [body, exit] = [(); 2].map(|()| w.builder.block());
    let counter = w.builder.block_param(body, Type::I64);
    let (zero, one) = (w.builder.i64(0), w.builder.i64(1));
    pace.fill(w, 1);
    let limit = w.scalar();
    w.builder.jump(Destination(body, &[zero]));
    w.insts += 1;

    w.builder.switch_to(body);
    pace.fill(w, 3);
    let next = w.builder.binary(Binary::Add, counter, one);
    let again = w.builder.compare(Condition::Lt, next, limit);
    w.builder.branch(again, Destination(body, &[next]), exit);
    w.insts += 3;
    w.builder.switch_to(exit);
}

fn tiny_blocks(w: &mut Writer, insts: usize) {
    while w.insts < insts {
        let [then, join] = [(); 2].map(|()| w.builder.block());
        w.branch(then, join);
        w.builder.switch_to(then);
        w.fill_to(w.insts + 1);
        w.jump(join);
        w.builder.switch_to(join);
    }
}

fn loop_nest(w: &mut Writer, insts: usize) {
    let mut pace = Pace(w.insts);
    let heads: Vec<_> = (0..insts / (2 * INSTS_PER_BLOCK)).map(|_| w.builder.block()).collect();
    for &head in &heads {
        pace.fill(w, 1);
        w.jump(head);
        w.builder.switch_to(head);
    }
    for &head in heads.iter().rev() {
        let exit = w.builder.block();
        pace.fill(w, 3);
        w.repeat(head, exit);
        w.builder.switch_to(exit);
    }
}

fn switch(w: &mut Writer, insts: usize) {
    let arms: Vec<_> = (0..insts / INSTS_PER_BLOCK).map(|_| w.builder.block()).collect();
    let (selector, join) = (w.scalar(), w.builder.block());
    w.builder.switch(selector, (0..).zip(arms.iter().map(|&arm| arm.into())), join);
    w.insts += 1;
    let mut pace = Pace(w.insts);
    for arm in arms {
        w.builder.switch_to(arm);
        pace.fill(w, 1);
        w.jump(join);
    }
    w.builder.switch_to(join);
}

fn live_values(w: &mut Writer, insts: usize) {
    // Each ref is loaded through the last, so that no two values are the same to an optimiser.
    let (mut values, (_, mut node)) = (Vec::new(), w.node());
    while values.len() < insts / 20 {
        let link = w.link_of(node);
        node = w.builder.load(Storage::Ref, link);
        let [a, b] = NUMBERS.map(|offset| w.builder.load(Storage::I64, Address::new(node, offset)));
        let product = w.builder.binary(Binary::Mul, a, b);
        values.push((Storage::Ref, node));
        values.extend([a, b, product].map(|value| (Storage::I64, value)));
    }
    w.insts += 2 * values.len();
    mixed(w, insts);
    for (storage, value) in values {
        if storage == Storage::Ref {
            let (field, scalar) = (w.number_of(value), w.scalar());
            w.builder.store(Storage::I64, field, scalar);
        } else {
            w.accumulate(value);
        }
    }
}

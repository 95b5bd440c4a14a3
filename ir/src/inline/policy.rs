//! Which calls are worth replacing, and how much a function may grow. Sizes are in instructions.

use super::cycles::Cycles;
use super::{Inliner, Site, may_be_compiled};
use crate::analysis::{Origin, ScopeKind, Scopes};
use crate::{Block, Clause, Function, Op, Param, Symbol, Type, limits};

/// A body of this size costs about as much to call as to run.
const TINY: usize = 12;

/// What a call in a loop adds to that, and each argument that is a constant, or a struct or a slot.
const FOR_LOOP: usize = 48;
const FOR_CONSTANT: usize = 8;
const FOR_STRUCT: usize = 16;

/// Beyond this size no call costs enough to matter.
const LARGEST: usize = 120;

/// What any function may grow by, besides its own size.
const GROWTH: usize = 400;

/// The bytes of slots that inlining may add to a frame, unless it is forced.
const SLOT_BYTES: u64 = 512;
const FORCED_SLOT_BYTES: u64 = 16 << 10;

/// The most inlined calls one within another.
const DEPTH: u32 = 6;

/// The most guesses that are tried for one indirect call.
pub(super) const GUESSES: usize = 2;

/// How often a block is expected to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Heat {
    Cold,
    Plain,
    InLoop,
}

impl Heat {
    pub(super) fn of(function: &Function, block: Block, cycles: &Cycles) -> Self {
        match function.terminator(block) {
            Op::Trap(_) | Op::Throw(_) | Op::Rethrow => Self::Cold,
            _ if function.is_cold(block) => Self::Cold,
            _ if cycles.contains(block) => Self::InLoop,
            _ => Self::Plain,
        }
    }

    /// Only an exception leads to a handler that is no `finally`.
    pub(super) fn in_scope(self, scopes: &Scopes, block: Block) -> Self {
        match scopes[scopes[scopes.of(block)].part].kind {
            ScopeKind::Function | ScopeKind::Handler(Clause::Finally) => self,
            ScopeKind::Protected | ScopeKind::Filter | ScopeKind::Handler(_) => Self::Cold,
        }
    }

    /// For a block of a body that is called from a block of that heat.
    pub(super) fn called_from(self, site: Self) -> Self {
        if self == Self::Plain || site == Self::Cold { site } else { self }
    }
}

#[derive(Debug)]
pub(super) struct Budget {
    is_forced: bool,
    /// What has been added, and what larger bodies may bring that to.
    grown: usize,
    growth: usize,
    slot_bytes_left: u64,
    /// Whether a tail call takes a byref. An inlined body could show the validator a path from a slot
    /// to that argument, if it returned one.
    guards_tail_call: bool,
}

impl Budget {
    pub(super) fn new(function: &Function, is_forced: bool) -> Self {
        let room = u64::from(limits::SLOT_BYTES).saturating_sub(function.slot_bytes());
        let takes_byref = |&block: &Block| match *function.terminator(block) {
            Op::TailCall(call) => function[call.signature].params.iter().any(is_byref),
            _ => false,
        };
        Self {
            is_forced,
            grown: 0,
            growth: GROWTH + function.inst_count(),
            slot_bytes_left: room.min(if is_forced { FORCED_SLOT_BYTES } else { SLOT_BYTES }),
            guards_tail_call: function.blocks().iter().any(takes_byref),
        }
    }

    /// The size of the largest body that there is still room for. Calls outside loops leave half of
    /// the growth to those inside, and tiny bodies go on when that is spent.
    fn room(&self, heat: Heat) -> usize {
        let left = |growth: usize| growth.saturating_sub(self.grown);
        let share = match heat {
            _ if self.is_forced => 2 * self.growth,
            Heat::InLoop => self.growth,
            Heat::Cold | Heat::Plain => self.growth / 2,
        };
        left(share).max(left(4 * self.growth).min(TINY))
    }

    /// Pays for `body`, if it can be inlined and is no larger than `most`.
    pub(super) fn admit(&mut self, body: &Function, heat: Heat, most: usize) -> bool {
        let most = most.min(self.room(heat));
        let Some(size) = size(body, most).filter(|_| !body.has_handlers()) else { return false };
        let slot_bytes = body.slot_bytes();
        let fits =
            slot_bytes <= self.slot_bytes_left && body.slots().all(|(slot, _)| body.is_plain(slot));
        if fits {
            self.grown += size;
            self.slot_bytes_left -= slot_bytes;
        }
        fits
    }
}

/// The size of `body`, unless that is over `most`. If it has very many values, edges, cases or
/// arguments, four of those count as an instruction.
fn size(body: &Function, most: usize) -> Option<usize> {
    let tables = body.value_bound() + body.block_bound() + body.edges.len() + body.slots.len();
    if body.inst_count().max(tables / 4) > most {
        return None;
    }
    let operands = body.schedule.iter().filter_map(|&inst| body.op(inst).call()).map(|it| it.args);
    let lists = operands.chain(body.edges.values().map(|edge| edge.args));
    let lengths = lists.map(|it| body.list(it).len()).chain(body.cases.values().map(|it| it.len()));
    Some(body.inst_count().max((tables + lengths.sum::<usize>()) / 4)).filter(|&size| size <= most)
}

fn is_byref(param: &Param) -> bool {
    param.ty == Type::Byref && param.layout.is_none()
}

impl Inliner<'_> {
    /// The size of the largest body that is worth having at `site`, if any is.
    pub(super) fn allowance(&self, Site { call, nest, heat, .. }: Site) -> Option<usize> {
        let (function, budget) = (&*self.function, &self.budget);
        let (signature, args) = (&function[call.signature], function.list(call.args));
        if !may_be_compiled(signature)
            || self.buffers.nests[nest].depth == DEPTH
            || (budget.guards_tail_call && signature.results.iter().any(is_byref))
        {
            return None;
        }
        let takers = signature.params.iter().chain(&signature.results);
        let benefits = args.iter().zip(takers).map(|(&arg, taker)| {
            let is_slot = || taker.ty == Type::Byref && Origin::of(function, arg).slot().is_some();
            match function.constant(arg).is_some() || self.buffers.hidden.contains_key(&arg) {
                _ if taker.layout.is_some() || is_slot() => FOR_STRUCT,
                true => FOR_CONSTANT,
                false => 0,
            }
        });
        let worth = match heat {
            _ if budget.is_forced => limits::INLINED_INSTS,
            // The call, its arguments, and the `return` that will be gone.
            Heat::Cold => (2 + args.len()).min(TINY),
            Heat::Plain => (TINY + benefits.sum::<usize>()).min(LARGEST),
            Heat::InLoop => (TINY + FOR_LOOP + benefits.sum::<usize>()).min(LARGEST),
        };
        Some(worth.min(budget.room(heat))).filter(|&most| most > 0)
    }

    /// Whether `body` only puts off a call of itself, at the cost of a copy for each.
    pub(super) fn is_futile(&self, body: &Function) -> bool {
        !self.budget.is_forced && body.symbols().take(LARGEST).any(|symbol| symbol == body.name())
    }

    /// Whether `nest` lies in an inlined copy of `callee`.
    pub(super) fn recurses(&self, nest: usize, callee: &Symbol) -> bool {
        let nests = &self.buffers.nests;
        let outward = std::iter::successors(Some(nest), |&inner| Some(nests[inner].outer));
        outward.take_while(|&nest| nest != 0).any(|nest| nests[nest].callee == *callee)
    }
}

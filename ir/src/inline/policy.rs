//! Which calls are worth replacing, and how much a function may grow. Sizes are in instructions.

use super::cycles::Cycles;
use super::{Inliner, Site, may_be_compiled};
use crate::analysis::{Origin, ScopeKind, Scopes};
use crate::{Block, Clause, Function, Op, Param, Symbol, Type, limits};

/// A body of this size costs about as much to call as to run.
const TINY: usize = 12;

/// What a call in a loop adds to that, and each argument that is a constant, or a small struct or slot.
/// The sum is halved for each inlined call that the site lies in.
const FOR_LOOP: usize = 48;
const FOR_CONSTANT: usize = 4;
const FOR_STRUCT: usize = 12;

/// What the host's favour adds, however deep the site lies.
const FOR_FAVOUR: usize = 60;

/// A call counts as this many more instructions, for its moves and spills.
const PER_CALL: usize = 4;

/// A larger struct is unlikely to live in registers, so each of its words counts as this many instructions.
const SMALL_STRUCT: u32 = 32;
const PER_WORD: usize = 2;

/// Beyond this size no call costs enough to matter.
const LARGEST: usize = 120;

/// What any function may grow by, besides its own size.
const GROWTH: usize = 400;

/// How much of that may go to calls outside loops. A function that has many does much else besides.
const PLAIN_GROWTH: usize = 120;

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
    plain_growth_left: usize,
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
            plain_growth_left: PLAIN_GROWTH,
            slot_bytes_left: room.min(if is_forced { FORCED_SLOT_BYTES } else { SLOT_BYTES }),
            guards_tail_call: function.blocks().iter().any(takes_byref),
        }
    }

    /// The size of the largest body that there is still room for. Tiny ones go on when that is spent.
    fn room(&self, heat: Heat) -> usize {
        let left = |growth: usize| growth.saturating_sub(self.grown);
        let room = match heat {
            _ if self.is_forced => left(2 * self.growth),
            Heat::InLoop => left(self.growth),
            Heat::Cold | Heat::Plain => left(self.growth).min(self.plain_growth_left),
        };
        room.max(left(4 * self.growth).min(TINY))
    }

    /// Pays for `body`, if it can be inlined and is no larger than `most`.
    pub(super) fn admit(&mut self, body: &Function, heat: Heat, most: usize) -> bool {
        let most = most.min(self.room(heat));
        let Some(size) = size(body, most, self.is_forced).filter(|_| !body.has_handlers()) else {
            return false;
        };
        let slot_bytes = body.slot_bytes();
        let fits =
            slot_bytes <= self.slot_bytes_left && body.slots().all(|(slot, _)| body.is_plain(slot));
        if fits {
            self.grown += size;
            if heat != Heat::InLoop {
                self.plain_growth_left = self.plain_growth_left.saturating_sub(size);
            }
            self.slot_bytes_left -= slot_bytes;
        }
        fits
    }
}

/// The size of `body`, unless that is over `most`. If it has very many values, edges, cases or
/// arguments, four of those count as an instruction.
fn size(body: &Function, most: usize, is_forced: bool) -> Option<usize> {
    let tables = body.value_bound() + body.block_bound() + body.edges.len() + body.slots.len();
    if body.inst_count().max(tables / 4) > most {
        return None;
    }
    let calls = || body.schedule.iter().filter_map(|&inst| body.op(inst).call());
    let lists = calls().map(|it| it.args).chain(body.edges.values().map(|edge| edge.args));
    let lengths = lists.map(|it| body.list(it).len()).chain(body.cases.values().map(|it| it.len()));
    let large = body.slots().map(|(_, it)| it.size()).filter(|&bytes| bytes > SMALL_STRUCT);
    let weighed = match is_forced {
        true => 0,
        false => {
            PER_CALL * calls().count() + PER_WORD * large.map(|it| it as usize / 8).sum::<usize>()
        }
    };
    let size = (body.inst_count() + weighed).max((tables + lengths.sum::<usize>()) / 4);
    (size <= most).then_some(size)
}

fn is_byref(param: &Param) -> bool {
    param.ty == Type::Byref && param.layout.is_none()
}

impl Inliner<'_> {
    /// The size of the largest body that is worth having at `site`, if any is.
    pub(super) fn allowance(&self, Site { call, nest, heat, .. }: Site) -> Option<usize> {
        let (function, budget) = (&*self.function, &self.budget);
        let (signature, args) = (&function[call.signature], function.list(call.args));
        let depth = self.buffers.nests[nest].depth;
        if !may_be_compiled(signature)
            || depth == DEPTH
            || (budget.guards_tail_call && signature.results.iter().any(is_byref))
        {
            return None;
        }
        let takers = signature.params.iter().chain(&signature.results);
        let benefits = args.iter().zip(takers).map(|(&arg, taker)| {
            let slot = || Origin::of(function, arg).slot().filter(|_| taker.ty == Type::Byref);
            let layout = taker.layout.as_ref().or_else(|| slot().map(|slot| &function[slot]));
            match function.constant(arg).is_some() || self.buffers.hidden.contains_key(&arg) {
                _ if layout.is_some_and(|it| it.size() <= 2 * SMALL_STRUCT) => FOR_STRUCT,
                true => FOR_CONSTANT,
                false => 0,
            }
        });
        let worth = match heat {
            _ if budget.is_forced => limits::INLINED_INSTS,
            // The call, its arguments, and the `return` that will be gone.
            Heat::Cold => (2 + args.len()).min(TINY),
            Heat::Plain | Heat::InLoop => {
                let benefit =
                    benefits.sum::<usize>() + if heat == Heat::InLoop { FOR_LOOP } else { 0 };
                let is_favoured = function
                    .symbol_of(call.target)
                    .is_some_and(|it| self.host.favours_inlining(it));
                (TINY + (benefit >> depth) + if is_favoured { FOR_FAVOUR } else { 0 }).min(LARGEST)
            }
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

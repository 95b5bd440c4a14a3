//! How each slot's address is used, and so which slots become variables.
//!
//! A slot is *promoted* if every use of its address names whole [leaves](crate::Leaf) of its layout
//! at a known offset. Each leaf is then a variable, and the slot is gone: its pointers are roots
//! only while they are live, in whichever registers hold them.

use cranelift_entity::EntityRef;
use cranelift_entity::packed_option::ReservedValue;

use super::{Job, Rewriter, staging};
use crate::analysis::{Origin, ScopeKind, Scopes};
use crate::{
    Block, Call, Inst, Layout, Leaf, Op, Piece, Slot, Storage, Type, Value, Variable, limits,
};

/// A struct of more values than this is better copied as a block than kept in registers.
const MOST_LEAVES: usize = 16;

/// So is one with this many more values than words.
const MOST_PACKED: usize = 6;

/// What is done with a slot's address, from the least demanding to the most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Usage {
    /// It only names whole leaves.
    #[default]
    Leaves,
    /// The slot must be in memory, but nothing else can reach it.
    Private,
    /// Others may have it.
    Escapes,
}

impl Rewriter<'_> {
    /// Finds the usage of every slot.
    pub(super) fn survey_slots(&mut self) {
        if self.function.slots().next().is_some() {
            for index in 0..self.function.schedule.len() {
                self.survey(self.function.schedule[index]);
            }
            if self.function.has_handlers() {
                self.survey_filters();
            }
            for index in 0..self.signature.params.len() {
                if let Some(layout) = self.signature.params[index].layout.clone() {
                    self.passed_by_value(
                        self.function.params(self.block)[index],
                        &layout,
                        staging::SENT,
                    );
                }
            }
        }
    }

    /// Keeps in memory what a filter may write. A filter runs during a call, which can still return
    /// if the callee's own handlers replace the exception and catch that.
    fn survey_filters(&mut self) {
        let (function, mut scopes) = (&*self.function, Scopes::default());
        scopes.compute(function).expect("the function is valid");
        let is_in_filter = |&&block: &&Block| {
            scopes.outward(scopes.of(block)).any(|it| scopes[it].kind == ScopeKind::Filter)
        };
        let insts =
            function.blocks().iter().filter(is_in_filter).flat_map(|&it| function.insts(it));
        for &inst in insts.filter(|&&inst| !matches!(function.op(inst), Op::Load(..))) {
            function.for_each_operand(inst, |value| {
                if let Some(slot) = slot_of(function, value) {
                    self.buffers.usage[slot] = self.buffers.usage[slot].max(Usage::Private);
                }
            });
        }
    }

    fn survey(&mut self, inst: Inst) {
        match *self.function.op(inst) {
            Op::Load(storage, at) => self.accessed(Origin::of_address(self.function, at), storage),
            Op::Store(storage, at, value) => {
                self.accessed(Origin::of_address(self.function, at), storage);
                self.demand(value, Usage::Escapes);
            }
            Op::Atomic { address, .. } => self.demand(address.base(), Usage::Private),
            Op::AddressOf(at) => {
                let result = self.function.results(inst).get(0);
                if Origin::of(self.function, result).slot().is_none() {
                    self.demand(at.base(), Usage::Escapes);
                }
            }
            Op::Copy(layout, to, from) => {
                let layout = self.function[layout].clone();
                [to, from].into_iter().for_each(|end| self.moved(end, &layout));
            }
            Op::Clear(layout, to) => self.moved(to, &self.function[layout].clone()),
            Op::Call(call) => self.passed(call, staging::SENT),
            Op::TailCall(call) => self.passed(call, 0),
            Op::Return(values) if let Some(layout) = self.signature.struct_result() => {
                self.passed_by_value(self.function.list(values)[0], &layout.clone(), staging::SENT);
            }
            _ => self.function.for_each_operand(inst, |value| {
                if let Some(slot) = slot_of(self.function, value) {
                    self.buffers.usage[slot] = Usage::Escapes;
                }
            }),
        }
    }

    fn passed(&mut self, call: Call, staged: u32) {
        let signature = self.function.signatures[call.signature].clone();
        let has_buffer = (self.buffers.flat[call.signature].as_ref())
            .is_some_and(|flat| flat.params.contains(&Piece::Buffer));
        let takers = signature.params.iter().chain(&signature.results);
        for (index, taker) in takers.take(self.function.list(call.args).len()).enumerate() {
            let arg = self.function.list(call.args)[index];
            match &taker.layout {
                None => self.demand(arg, Usage::Escapes),
                Some(_) if has_buffer && index == signature.params.len() => {
                    self.demand(arg, Usage::Private);
                }
                Some(layout) if index == signature.params.len() => {
                    let staged = if taker.register.is_none() { staging::RETURNED } else { 0 };
                    self.passed_by_value(arg, layout, staged);
                }
                Some(layout) => self.passed_by_value(arg, layout, staged),
            }
        }
    }

    /// Only the sweep that takes signatures apart can do this with variables. The other can stage a
    /// struct of so many bytes.
    fn passed_by_value(&mut self, pointer: Value, layout: &Layout, staged: u32) {
        match self.job {
            Job::Promotion if layout.size() > staged => self.demand(pointer, Usage::Private),
            Job::Promotion | Job::Everything => self.moved(pointer, layout),
        }
    }

    fn accessed(&mut self, origin: Origin, storage: Storage) {
        self.names_leaves(origin, Some(&[Leaf { offset: 0, storage }]), storage.bytes());
    }

    fn moved(&mut self, pointer: Value, layout: &Layout) {
        let leaves = layout.leaves().filter(|_| is_plain(layout));
        self.names_leaves(Origin::of(self.function, pointer), leaves, layout.size());
    }

    /// Keeps a slot in memory unless its leaves in the `bytes` from `origin` are like `named`.
    fn names_leaves(&mut self, origin: Origin, named: Option<&[Leaf]>, bytes: u32) {
        let Some(slot) = origin.slot() else { return };
        let shape = |leaf: &Leaf, from: i64| {
            let kind = leaf.storage.is_pointer().then_some(leaf.storage);
            (i64::from(leaf.offset) - from, leaf.storage.bytes(), kind)
        };
        let agrees = || {
            let (start, own) = (origin.offset?, self.function[slot].leaves()?);
            let end = start + i64::from(bytes);
            let own = own.iter().filter(|it| i64::from(it.end()) > start && end > it.offset.into());
            Some(own.map(|leaf| shape(leaf, start)).eq(named?.iter().map(|leaf| shape(leaf, 0))))
        };
        if agrees() != Some(true) {
            self.buffers.usage[slot] = self.buffers.usage[slot].max(Usage::Private);
        }
    }

    fn demand(&mut self, value: Value, usage: Usage) {
        if let Some(slot) = slot_of(self.function, value) {
            self.buffers.usage[slot] = self.buffers.usage[slot].max(usage);
        }
    }

    /// Gives a variable, which starts as zero, to each leaf of each slot that can do without memory.
    pub(super) fn promote_slots(&mut self) {
        // Each variable can need an argument on each edge, and copies add edges.
        let most_variables = limits::JOIN_ARGUMENTS / (4 * self.function.edges.len() + 64);
        // A slot's address that went through memory is free of the rules for naming a slot, which hold
        // even on a path that never runs. If it comes back as a name, a trap can stand for an access
        // that breaks them, but not for a tail call.
        let any_escapes = self.buffers.usage.values().any(|&usage| usage == Usage::Escapes);
        let is_tail_call =
            |&block: &Block| matches!(self.function.terminator(block), Op::TailCall(_));
        let must_hide_slots = any_escapes && self.function.blocks().iter().any(is_tail_call);
        for slot in self.function.slots.keys() {
            if self.buffers.usage[slot] != Usage::Leaves || self.function.slots[slot].is_removed {
                continue;
            }
            let layout = self.function[slot].clone();
            let Some(leaves) = layout.leaves() else { continue };
            if !self.function.is_plain(slot)
                || (must_hide_slots && layout.holds(Storage::Byref))
                || !is_plain(&layout)
                || leaves.len() > MOST_LEAVES.min(layout.size() as usize / 8 + MOST_PACKED)
                || self.variables.declared.len() + leaves.len() > most_variables
            {
                continue;
            }
            self.reveals_slots |= any_escapes && layout.holds(Storage::Byref);
            self.buffers.promoted[slot] = Some(self.variables.declared.next_key());
            self.function.slots[slot].is_removed = true;
            for leaf in leaves {
                let variable = self.variables.declared.push((leaf.storage.ty(), None));
                let zero = self.zero(leaf.storage.ty());
                self.variables.start_as(variable, zero, self.block);
            }
        }
    }

    pub(super) fn find_first_uses(&mut self) {
        let (function, first_use) = (&*self.function, &mut self.buffers.first_use);
        if function.slots().next().is_none() {
            return;
        }
        let mut note = |value, inst| {
            if let Some(slot) = slot_of(function, value) {
                first_use[slot].get_or_insert(inst);
            }
        };
        // The call has filled those of the parameters.
        function.params(self.block).iter().for_each(|&param| note(param, Inst::reserved_value()));
        for &inst in function.insts(self.block) {
            function.for_each_operand(inst, |value| note(value, inst));
        }
    }

    /// Whether `pointer` leads to a slot in memory whose pointers are still as the prolog left them.
    pub(super) fn is_untouched(&self, pointer: Value) -> bool {
        slot_of(self.function, pointer).is_some_and(|slot| {
            self.buffers.first_use[slot] == Some(self.current)
                && self.buffers.promoted[slot].is_none()
        })
    }

    /// Whether `inst` copies or clears a promoted slot, or a part of one.
    pub(super) fn copies_variables(&self, inst: Inst) -> bool {
        let is_promoted = |end: Value| self.variables_at(end.into()).is_some();
        match *self.function.op(inst) {
            Op::Copy(_, to, from) => is_promoted(to) || is_promoted(from),
            Op::Clear(_, at) => is_promoted(at),
            _ => false,
        }
    }

    /// The leaf of a promoted slot that holds the byte at `offset`, and its variable.
    pub(super) fn leaf_at(&self, slot: Slot, offset: u32) -> (Leaf, Variable) {
        let (leaves, first) = (self.function[slot].leaves().zip(self.buffers.promoted[slot]))
            .expect("the slot is promoted");
        let index = leaves.partition_point(|leaf| leaf.end() <= offset);
        (leaves[index], Variable::new(first.index() + index))
    }

    /// Whether nothing outside the function can depend on its frame.
    pub(super) fn frame_is_private(&self) -> bool {
        (self.function.slots.keys())
            .all(|slot| self.buffers.usage[slot] != Usage::Escapes && self.function.is_plain(slot))
    }
}

fn slot_of(function: &crate::Function, value: Value) -> Option<Slot> {
    (function.ty(value) == Type::Byref).then(|| Origin::of(function, value).slot())?
}

/// Whether each leaf has its bytes to itself, and lies within a word unless it is a vector.
fn is_plain(layout: &Layout) -> bool {
    !layout.overlaps() && layout.leaves().is_some_and(|all| all.iter().all(|it| it.is_aligned()))
}

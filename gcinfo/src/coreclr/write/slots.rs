//! Numbering the slots, and writing their table.

use alloc::vec::Vec;
use core::cmp::Reverse;

use crate::coreclr::format::{Slot, Target, group};
use crate::format::{Key, Tuning, WORD};
use crate::write::bits::BitWriter;
use crate::{EncodeError, Kind, Location, MAX_UNTRACKED, Root, Run};

#[derive(Debug, Default)]
pub(super) struct SlotTable {
    /// The tracked slots in the table's order, each with its index among the timeline's roots.
    tracked: Vec<(Slot, u32)>,
    /// The other way round: for each of the timeline's roots, its index in the table.
    indices: Vec<u32>,
    untracked: Vec<Slot>,
}

impl SlotTable {
    pub(super) fn build(
        &mut self,
        target: &Target,
        keys: &[Key],
        runs: &[Run],
    ) -> Result<(), EncodeError> {
        let tuning = Tuning::of(target.arch);
        self.tracked.clear();
        for (key, index) in keys.iter().zip(0..) {
            self.tracked.push((slot(key.root(tuning), target)?, index));
        }
        self.tracked.sort_unstable_by_key(|&(slot, _)| order(slot));
        self.indices.resize(keys.len(), 0);
        for (&(_, root), index) in self.tracked.iter().zip(0..) {
            self.indices[root as usize] = index;
        }

        if runs.iter().map(|run| u64::from(run.words)).sum::<u64>() > MAX_UNTRACKED.into() {
            return Err(EncodeError::TooManyUntracked);
        }
        self.untracked.clear();
        for run in runs {
            let first = Root { pinned: run.pinned, ..Root::stack(run.base, run.offset, run.kind) };
            let first = slot(first, target)?;
            let word = |word| Slot { position: first.position + word, ..first };
            self.untracked.extend((0..run.words as i32).map(word));
        }
        self.untracked.sort_unstable_by_key(|&slot| order(slot));
        self.untracked.dedup();

        let is_untracked = |slot: &Slot| {
            self.untracked.binary_search_by_key(&order(*slot), |&it| order(it)).is_ok()
        };
        match self.tracked.iter().map(|&(slot, _)| slot).find(is_untracked) {
            Some(slot) => Err(EncodeError::TrackedAndUntracked(slot.root())),
            None => Ok(()),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.tracked.is_empty() && self.untracked.is_empty()
    }

    /// The number of tracked slots.
    pub(super) fn tracked(&self) -> u32 {
        self.tracked.len() as u32
    }

    /// The slot of the timeline's root with this index.
    pub(super) fn index(&self, root: u32) -> u32 {
        self.indices[root as usize]
    }

    pub(super) fn write(&self, bits: &mut BitWriter, target: &Target) {
        let count = self.tracked.partition_point(|(slot, _)| slot.base == Slot::REGISTER);
        let (registers, stack) = self.tracked.split_at(count);
        bits.flag(!registers.is_empty());
        if !registers.is_empty() {
            bits.groups(registers.len() as u64, target.register_count_group);
        }
        let has_stack = !stack.is_empty() || !self.untracked.is_empty();
        bits.flag(has_stack);
        if has_stack {
            bits.groups(stack.len() as u64, group::TRACKED_STACK_COUNT);
            bits.groups(self.untracked.len() as u64, group::UNTRACKED_COUNT);
        }
        write_group(bits, registers.iter().map(|&(slot, _)| slot));
        write_group(bits, stack.iter().map(|&(slot, _)| slot));
        write_group(bits, self.untracked.iter().copied());
    }
}

fn slot(root: Root, target: &Target) -> Result<Slot, EncodeError> {
    let refused = |what| Err(EncodeError::InexpressibleRoot { what, root });
    let interior = match root.kind {
        Kind::Ref => 0,
        Kind::Interior => 1,
        Kind::Tagged => return refused("a tagged root"),
    };
    let kind = interior | u8::from(root.pinned) << 1;
    match root.location {
        Location::Reg(reg) if !target.slots.contains(reg) => refused("a root in this register"),
        Location::Reg(reg) => {
            Ok(Slot { position: reg.number().into(), base: Slot::REGISTER, kind })
        }
        Location::Stack { base, offset } => {
            let base = Slot::BASES.iter().position(|&it| it == base).expect("each has a number");
            Ok(Slot { position: offset / WORD, base: base as u8, kind })
        }
    }
}

/// Plain refs come last, because only they can be written as steps from the slot before.
fn order(slot: Slot) -> impl Ord {
    (slot.base != Slot::REGISTER, Reverse(slot.kind), slot.position, slot.base)
}

fn write_group(bits: &mut BitWriter, slots: impl Iterator<Item = Slot>) {
    let mut previous_plain = None;
    for Slot { position, base, kind } in slots {
        if base != Slot::REGISTER {
            bits.fixed(base.into(), 2);
        }
        match (base, previous_plain.map(|previous| u64::from(position.abs_diff(previous)))) {
            (Slot::REGISTER, None) => bits.groups(position as u64, group::REGISTER),
            (Slot::REGISTER, Some(step)) => bits.groups(step - 1, group::REGISTER_STEP),
            (_, None) => bits.signed_groups(position.into(), group::STACK_WORD),
            (_, Some(step)) => bits.groups(step, group::STACK_STEP),
        }
        if previous_plain.is_none() {
            bits.fixed(kind.into(), 2);
        }
        previous_plain = (kind == 0).then_some(position);
    }
}

//! What arm64 and riscv64 share: three operands, a register that reads as zero and discards what
//! is written to it, and the shape of a prolog's counted loops.
//!
//! A register of `None` is the zero register throughout.

use rootwise_gcinfo::Reg;

use super::Builder;
use super::effect::{Address, Effect, Memory, Op, Operand, Owner, Round};

/// All of a register.
pub(super) fn whole(reg: Option<Reg>) -> Operand {
    reg.map_or(Operand::Zero, Operand::Reg)
}

/// A register that is shifted or extended, or the product of two.
pub(super) fn mixed(a: Option<Reg>, b: Option<Reg>) -> Operand {
    match (a.or(b), b.or(a)) {
        (Some(a), Some(b)) => Operand::Mixed(a, b),
        _ => Operand::Scalar,
    }
}

impl Builder<'_> {
    pub(super) fn constant(&mut self, dst: Option<Reg>, value: i64) {
        match (dst, i32::try_from(value)) {
            (Some(dst), Ok(value)) => self.push(Effect::Constant { dst, value }),
            _ => self.copy(dst, Operand::Scalar),
        }
    }

    pub(super) fn copy(&mut self, dst: Option<Reg>, src: Operand) {
        match dst {
            Some(dst) => self.push(Effect::Copy { dst, src }),
            None => self.push(Effect::Discard(src)),
        }
    }

    /// Adds a constant to a whole register.
    pub(super) fn offset(&mut self, dst: Option<Reg>, src: Option<Reg>, bytes: i32) {
        match (dst, src) {
            (_, None) => self.constant(dst, bytes.into()),
            (None, _) => self.compare(whole(src)),
            (Some(dst), Some(src)) => {
                self.push(Effect::Offset { dst, address: Address::at(src, bytes) });
            }
        }
    }

    /// Arithmetic that starts from the zero register spells a negation, a product or an extension,
    /// none of which is an address.
    pub(super) fn compute(&mut self, op: Op, dst: Option<Reg>, a: Operand, b: Operand) {
        match (dst, a) {
            (None, _) => [a, b].into_iter().for_each(|operand| self.compare(operand)),
            (Some(dst), Operand::Zero) => {
                let (a, b) = match b {
                    Operand::Mixed(a, b) if a == b => (Operand::Reg(a), Operand::Scalar),
                    _ => (b, Operand::Scalar),
                };
                self.push(Effect::Compute { op: Op::Mix, dst, a, b });
            }
            (Some(dst), _) => self.push(Effect::Compute { op, dst, a, b }),
        }
    }

    pub(super) fn compare(&mut self, operand: Operand) {
        if !matches!(operand, Operand::Zero | Operand::Scalar) {
            self.push(Effect::Compare(operand));
        }
    }

    pub(super) fn escape(&mut self, reg: Option<Reg>) {
        self.push(Effect::Escape(whole(reg)));
    }

    /// Overwrites the float or vector register with a number.
    pub(super) fn write_float(&mut self, number: u32) {
        if let Some(reg) = self.callee_saved_float(number) {
            self.push(Effect::WriteFloat(reg));
        }
    }

    pub(super) fn load_float(&mut self, number: u32, src: Memory) {
        match self.callee_saved_float(number).filter(|_| may_be_save(src)) {
            Some(dst) => self.push(Effect::LoadFloat { dst, src }),
            None => {
                self.push(Effect::Escape(Operand::Memory(src)));
                self.write_float(number);
            }
        }
    }

    pub(super) fn store_float(&mut self, number: u32, dst: Memory) {
        match self.callee_saved_float(number).filter(|_| may_be_save(dst)) {
            Some(src) => self.push(Effect::StoreFloat { dst, src }),
            None => self.push(Effect::Store { dst, src: Operand::Scalar }),
        }
    }

    /// Numbers wrap round, as those of a group of vectors do.
    fn callee_saved_float(&self, number: u32) -> Option<Reg> {
        Some(Reg::new(number as u8 % 32)).filter(|&reg| self.callee_saved_floats.contains(reg))
    }

    /// Swaps a register with memory.
    pub(super) fn swap(&mut self, memory: Memory, old: Option<Reg>, new: Option<Reg>) {
        self.push(Effect::Exchange { memory, expected: Operand::Zero, new: whole(new), old });
    }

    /// Does arithmetic on memory, which leaves a scalar there.
    pub(super) fn fetch(&mut self, memory: Memory, old: Option<Reg>, operand: Option<Reg>) {
        let (expected, new) = (whole(operand), Operand::Scalar);
        self.push(Effect::Exchange { memory, expected, new, old });
    }

    /// May store, and says whether it did.
    pub(super) fn store_if_reserved(
        &mut self,
        memory: Memory,
        status: Option<Reg>,
        new: Option<Reg>,
    ) {
        self.end_reservation();
        self.swap(memory, None, new);
        self.copy(status, Operand::Scalar);
    }

    /// Branches unless `reg` is zero. That may close one of a large frame's counted loops:
    ///
    /// ```text
    ///   again: sp -= PAGE                again: [cursor] = 0
    ///          [sp] = 0                         cursor += 8
    ///          reg -= 1                         reg -= 1
    /// ```
    ///
    /// All that such a loop does is credited to this branch. A stopping place inside it therefore
    /// sees the frame as it was before, with nothing reserved or zeroed, which errs on the safe side.
    pub(super) fn branch_unless_zero(&mut self, reg: Option<Reg>, target: i64, sp: Reg) {
        let closed = [2, 3].into_iter().find_map(|count| {
            Some((count, reg?, round(self.effects_since(target, count)?, reg?, sp)?))
        });
        if let Some((count, counter, round)) = closed {
            self.summarise(count);
            self.push(Effect::Repeat { counter, round });
        } else {
            self.compare(whole(reg));
            self.branch(target);
        }
    }
}

fn may_be_save(memory: Memory) -> bool {
    (memory.bytes, memory.owner) == (8, Owner::Compiler)
}

/// What a loop's body does, if it is one of the two.
fn round(body: &[Effect], counter: Reg, sp: Reg) -> Option<Round> {
    let &[first, second, step] = body else { return None };
    if counter == sp || added(step, counter) != Some(-1) {
        return None;
    }
    let is_other = |reg| reg != counter && reg != sp;
    match (zeroed(first), zeroed(second), first) {
        (Some(cursor), None, _) => {
            (is_other(cursor) && added(second, cursor) == Some(8)).then_some(Round::Zero(cursor))
        }
        (None, Some(top), _) if top != sp => None,
        (None, Some(_), Effect::Compute { op: Op::Subtract, dst, a, b: Operand::Reg(page) }) => {
            (dst == sp && a == Operand::Reg(sp) && is_other(page)).then_some(Round::ReserveBy(page))
        }
        (None, Some(_), _) => {
            added(first, sp)?.checked_neg().filter(|&page| page > 0).map(Round::Reserve)
        }
        _ => None,
    }
}

/// The constant that `effect` adds to `reg`, if that is what it does.
fn added(effect: Effect, reg: Reg) -> Option<i32> {
    let Effect::Offset { dst, address } = effect else { return None };
    (dst == reg && address == Address::at(reg, address.offset)).then_some(address.offset)
}

/// The register that points at the word of the frame that `effect` zeroes, if that is what it does.
fn zeroed(effect: Effect) -> Option<Reg> {
    let Effect::Store { dst, src: Operand::Zero } = effect else { return None };
    let base = dst.address.base?;
    (dst == Memory { address: Address::at(base, 0), bytes: 8, owner: Owner::Compiler })
        .then_some(base)
}

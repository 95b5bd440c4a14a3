//! The one walk over an instruction's operands, which first tells the allocator what they need and
//! then writes back what they got.

use cranelift_entity::PrimaryMap;
use rootwise_lsra::{Location, Operand, Reg, RegClass, RegSet, Value};

use super::{CallData, CallSite, Fixed, Var};

/// The vocabulary of [`Target::operands`](crate::Target::operands). The timing of each kind of
/// operand is drawn in [`rootwise_lsra::Role`].
pub trait Operands {
    /// A virtual register, as `describe` constrains it. Any other `var` is passed over.
    fn operand(&mut self, var: &mut Var, describe: impl FnOnce(Value) -> Operand);

    /// A scratch register, as `operand` constrains it.
    fn scratch(&mut self, var: &mut Var, operand: Operand);

    /// `dst` is written to the register that `src` is read from.
    fn modify(&mut self, dst: &mut Var, src: &mut Var);

    /// These registers are destroyed after the reads.
    fn clobber(&mut self, regs: RegSet);

    /// Read from a register.
    #[inline(always)]
    fn read(&mut self, var: &mut Var) {
        self.operand(var, Operand::read);
    }

    /// Read from a register or from the stack.
    #[inline(always)]
    fn read_anywhere(&mut self, var: &mut Var) {
        self.operand(var, |value| Operand::read(value).or_stack());
    }

    /// Read from this register.
    #[inline(always)]
    fn read_in(&mut self, var: &mut Var, reg: Reg) {
        self.operand(var, |value| Operand::read(value).fixed(reg));
    }

    /// Written after every read.
    #[inline(always)]
    fn write(&mut self, var: &mut Var) {
        self.operand(var, Operand::write);
    }

    /// Written to this register after every read.
    #[inline(always)]
    fn write_in(&mut self, var: &mut Var, reg: Reg) {
        self.operand(var, |value| Operand::write(value).fixed(reg));
    }

    /// Written at any time, so to a register that nothing is read from.
    #[inline(always)]
    fn write_early(&mut self, var: &mut Var) {
        self.operand(var, Operand::write_early);
    }

    /// Written to this register at any time.
    #[inline(always)]
    fn write_early_in(&mut self, var: &mut Var, reg: Reg) {
        self.operand(var, |value| Operand::write_early(value).fixed(reg));
    }

    /// An integer register that is overwritten at any time.
    #[inline(always)]
    fn temp(&mut self, var: &mut Var) {
        self.scratch(var, Operand::temp(RegClass::Int));
    }

    /// This register is overwritten at any time.
    #[inline(always)]
    fn temp_in(&mut self, reg: Reg) {
        self.scratch(&mut reg.into(), Operand::temp(reg.class()).fixed(reg));
    }
}

/// What the shared instructions need besides.
pub(crate) trait Walk: Operands {
    fn fixed(&mut self, operands: Fixed);

    /// A call's arguments, results and clobbers.
    fn call(&mut self, site: CallSite);
}

/// The walk before allocation.
pub(crate) struct Collect<'a> {
    operands: &'a mut Vec<Operand>,
    calls: &'a PrimaryMap<CallSite, CallData>,
    fixed: &'a [Operand],
    start: usize,
    clobbers: RegSet,
}

impl<'a> Collect<'a> {
    pub(super) fn new(
        operands: &'a mut Vec<Operand>,
        calls: &'a PrimaryMap<CallSite, CallData>,
        fixed: &'a [Operand],
    ) -> Self {
        Self { operands, calls, fixed, start: 0, clobbers: RegSet::EMPTY }
    }

    /// Gives the index of the next instruction's first operand.
    #[inline]
    pub(super) fn start_inst(&mut self) -> u32 {
        (self.start, self.clobbers) = (self.operands.len(), RegSet::EMPTY);
        self.start as u32
    }

    #[inline]
    pub(super) fn clobbers(&self) -> RegSet {
        self.clobbers
    }
}

impl Operands for Collect<'_> {
    #[inline(always)]
    fn operand(&mut self, var: &mut Var, describe: impl FnOnce(Value) -> Operand) {
        if let Some(value) = var.value() {
            self.operands.push(describe(value));
        }
    }

    #[inline(always)]
    fn scratch(&mut self, _: &mut Var, operand: Operand) {
        self.operands.push(operand);
    }

    #[inline(always)]
    fn modify(&mut self, dst: &mut Var, src: &mut Var) {
        debug_assert!(src.value().is_some(), "a reserved register cannot be modified");
        let index = (self.operands.len() - self.start) as u16;
        self.read(src);
        self.operand(dst, |value| Operand::write(value).tied(index));
    }

    #[inline(always)]
    fn clobber(&mut self, regs: RegSet) {
        self.clobbers |= regs;
    }
}

impl Walk for Collect<'_> {
    fn call(&mut self, site: CallSite) {
        self.fixed(self.calls[site].operands);
        self.clobber(self.calls[site].clobbers);
    }

    fn fixed(&mut self, Fixed { start, end }: Fixed) {
        self.operands.extend_from_slice(&self.fixed[start as usize..end as usize]);
    }
}

/// The walk after allocation.
pub(crate) struct Assign<'a> {
    locations: &'a [Location],
    calls: &'a PrimaryMap<CallSite, CallData>,
}

impl<'a> Assign<'a> {
    #[inline]
    pub(super) fn new(
        locations: &'a [Location],
        calls: &'a PrimaryMap<CallSite, CallData>,
    ) -> Self {
        Self { locations, calls }
    }

    #[inline(always)]
    fn next(&mut self) -> Var {
        Var::from(*self.locations.split_off_first().expect("both walks see the same operands"))
    }
}

impl Operands for Assign<'_> {
    #[inline(always)]
    fn operand(&mut self, var: &mut Var, _: impl FnOnce(Value) -> Operand) {
        if var.value().is_some() {
            *var = self.next();
        }
    }

    #[inline(always)]
    fn scratch(&mut self, var: &mut Var, _: Operand) {
        *var = self.next();
    }

    #[inline(always)]
    fn modify(&mut self, dst: &mut Var, src: &mut Var) {
        self.read(src);
        self.write(dst);
    }

    #[inline(always)]
    fn clobber(&mut self, _: RegSet) {}
}

impl Walk for Assign<'_> {
    #[inline(always)]
    fn call(&mut self, site: CallSite) {
        self.fixed(self.calls[site].operands);
    }

    #[inline(always)]
    fn fixed(&mut self, Fixed { start, end }: Fixed) {
        self.locations = &self.locations[(end - start) as usize..];
    }
}

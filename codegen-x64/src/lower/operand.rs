//! Choosing the form of an operand: an immediate, memory or a register.

use rootwise_codegen::ir::{Address, Constant, Op, Scale, Storage, Type, Value};
use rootwise_codegen::lower;

use super::Selector;
use crate::inst::{Mem, Ri, Rm, Rmi};

impl Selector<'_, '_> {
    /// The immediate that an integer or pointer constant sign-extends from.
    #[inline]
    pub(super) fn imm(&self, value: Value) -> Option<i32> {
        self.function().literal(value).and_then(|literal| literal.try_into().ok())
    }

    #[inline]
    pub(super) fn ri(&mut self, value: Value) -> Ri {
        self.imm(value).map_or_else(|| Ri::Reg(self.var(value)), Ri::Imm)
    }

    #[inline]
    pub(super) fn rmi(&mut self, value: Value) -> Rmi {
        self.imm(value).map_or_else(|| Rmi::Rm(self.rm(value)), Rmi::Imm)
    }

    #[inline]
    pub(super) fn rm(&mut self, value: Value) -> Rm {
        if let Some(address) = self.foldable_load(value) {
            return Rm::Mem(self.mem(address, self.ty(value)));
        }
        match self.function().constant(value) {
            Some(Constant::Bits(bits)) if bits != 0 && self.ty(value).is_float() => {
                Rm::literal(bits)
            }
            _ => self.var(value).into(),
        }
    }

    /// The address of a whole-width load that the current instruction may make itself.
    #[inline]
    pub(super) fn foldable_load(&self, value: Value) -> Option<Address> {
        match *self.fold(value)? {
            Op::Load(storage, address) if storage == Storage::from(storage.ty()) => Some(address),
            _ => None,
        }
    }

    /// The operands of a commutative instruction: the one to overwrite, then the one to read.
    pub(super) fn commute(&self, a: Value, b: Value) -> (Value, Value) {
        let wants_right = |value| match self.function().constant(value) {
            Some(_) => 3,
            None if self.foldable_load(value).is_some() => 2,
            None => u8::from(!self.is_last_use(value)),
        };
        if wants_right(a) > wants_right(b) { (b, a) } else { (a, b) }
    }

    #[inline]
    pub(super) fn mem(&mut self, address: Address, holds: Type) -> Mem {
        let lower::Address { base, index, offset: displacement } = self.address(address, holds);
        let scale = index.map_or(Scale::One, |(_, scale)| scale);
        Mem { base, index: index.map(|(index, _)| self.var(index)), scale, displacement, holds }
    }
}

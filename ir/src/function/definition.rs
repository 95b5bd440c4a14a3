//! Where values come from, in eight bytes each.

use cranelift_entity::PrimaryMap;

use crate::{Block, Inst, Slot, SymbolRef, Value, VectorRef};

/// A value that is the same throughout one call of the function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    /// These bits, zero-extended. A `ref` or `byref` is always zero, which is null.
    Bits(u64),
    /// A `v128` whose upper half is not zero. See [`vector_literal`](crate::Function::vector_literal).
    Vector(VectorRef),
    /// A symbol's address, an `i64`.
    Symbol(SymbolRef),
    /// A stack slot's address, a `byref`.
    Slot(Slot),
    /// The address in the host's context register, an `i64`.
    Context,
}

/// Where a value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Definition {
    /// It is a result of this instruction.
    Result(Inst),
    /// It is a parameter of this block.
    Param(Block),
    /// It is a constant.
    Constant(Constant),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Packed {
    Result(Inst),
    Param(Block),
    /// Bits that are this, sign-extended.
    Short(i32),
    /// An index into the long ones.
    Long(u32),
    Vector(VectorRef),
    Symbol(SymbolRef),
    Slot(Slot),
    Context,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Definitions {
    pub(super) packed: PrimaryMap<Value, Packed>,
    pub(super) long_bits: Vec<u64>,
}

impl Definitions {
    #[inline]
    pub(crate) fn get(&self, value: Value) -> Definition {
        Definition::Constant(match self.packed[value] {
            Packed::Result(inst) => return Definition::Result(inst),
            Packed::Param(block) => return Definition::Param(block),
            Packed::Short(bits) => Constant::Bits(bits as u64),
            Packed::Long(index) => Constant::Bits(self.long_bits[index as usize]),
            Packed::Vector(vector) => Constant::Vector(vector),
            Packed::Symbol(symbol) => Constant::Symbol(symbol),
            Packed::Slot(slot) => Constant::Slot(slot),
            Packed::Context => Constant::Context,
        })
    }

    pub(crate) fn set(&mut self, value: Value, definition: Definition) {
        self.packed[value] = self.pack(definition);
    }

    #[inline]
    pub(super) fn push(&mut self, definition: Definition) {
        let packed = self.pack(definition);
        self.packed.push(packed);
    }

    #[inline]
    fn pack(&mut self, definition: Definition) -> Packed {
        match definition {
            Definition::Result(inst) => Packed::Result(inst),
            Definition::Param(block) => Packed::Param(block),
            Definition::Constant(Constant::Bits(bits)) => i32::try_from(bits as i64).map_or_else(
                |_| {
                    self.long_bits.push(bits);
                    Packed::Long(self.long_bits.len() as u32 - 1)
                },
                Packed::Short,
            ),
            Definition::Constant(Constant::Vector(vector)) => Packed::Vector(vector),
            Definition::Constant(Constant::Symbol(symbol)) => Packed::Symbol(symbol),
            Definition::Constant(Constant::Slot(slot)) => Packed::Slot(slot),
            Definition::Constant(Constant::Context) => Packed::Context,
        }
    }
}

#[test]
fn a_definition_stays_small() {
    assert_eq!(size_of::<Packed>(), 8);
}

//! An address with its constants gathered, for a target to pick an address mode from.

use rootwise_ir::{self as ir, Binary, Constant, Op, Scale, Storage, Type};

use super::Lowering;
use crate::Target;
use crate::machine::Base;

/// An offset below this can be added to a slot's or a symbol's without overflow.
const SMALL: u32 = 1 << 24;

/// `base + (index * scale + offset)`.
///
/// If the base points into an object, so does the sum, but the base plus only one of the other two
/// may not. Such a partial sum must never be in a register at a stopping place.
#[derive(Clone, Copy, Debug)]
pub struct Address {
    /// It is a symbol only if there is no index.
    pub base: Base,
    /// Its register has not been asked for, so that the target may fold it further.
    pub index: Option<(ir::Value, Scale)>,
    /// In bytes.
    pub offset: i32,
}

impl<T: Target> Lowering<'_, T> {
    /// Prepares the address of a value of type `holds`.
    #[inline]
    pub fn address(&mut self, address: ir::Address, holds: Type) -> Address {
        let address = self.element_of(address).unwrap_or(address);
        let (mut index, mut offset) = (address.index(), address.offset());
        if let Some((value, scale)) = index
            && let Some((rest, constant)) = self.split_constant(value)
            && let Some(scaled) = constant.checked_mul(scale.factor() as i32)
            && let Some(sum) = offset.checked_add(scaled)
            && (rest.is_some() || !self.misses_slot(address.base(), sum, holds))
        {
            (index, offset) = (rest.map(|rest| (rest, scale)), sum);
        }

        let is_small = offset.unsigned_abs() < SMALL;
        let base = match self.function.constant(address.base()) {
            Some(Constant::Slot(slot)) if is_small => Base::Slot(slot),
            Some(Constant::Symbol(symbol))
                if is_small && index.is_none() && self.host.is_near(&self.function[symbol]) =>
            {
                Base::Symbol(symbol)
            }
            Some(Constant::Context) => {
                self.uses_context = true;
                Base::Reg(T::ABI.context.into())
            }
            _ => Base::Reg(self.var(address.base())),
        };
        Address { base, index, offset }
    }

    /// The same address, where its base is an element's that the current instruction may find itself.
    #[inline]
    pub(super) fn element_of(&self, address: ir::Address) -> Option<ir::Address> {
        let (None, &Op::AddressOf(element)) = (address.index(), self.fold(address.base())?) else {
            return None;
        };
        let ((index, scale), offset) =
            (element.index()?, element.offset().checked_add(address.offset())?);
        Some(ir::Address::new(element.base(), offset).indexed(index, scale))
    }

    /// An index as a variable part, if it has one, plus a constant.
    fn split_constant(&self, index: ir::Value) -> Option<(Option<ir::Value>, i32)> {
        let small = |value| i32::try_from(self.literal(value)?).ok();
        match self.fold(index) {
            Some(&Op::Binary(Binary::Add, a, b)) => Some((Some(a), small(b)?)),
            Some(&Op::Binary(Binary::Sub, a, b)) => Some((Some(a), small(b)?.checked_neg()?)),
            _ => Some((None, small(index)?)),
        }
    }

    /// Whether an access at `base + offset` would break a slot's layout, as a constant index may in
    /// code that never runs. It must then stay indexed: at a fixed offset, the verifier would take
    /// it for a mistake of ours.
    fn misses_slot(&self, base: ir::Value, offset: i32, holds: Type) -> bool {
        let Some(Constant::Slot(slot)) = self.function.constant(base) else { return false };
        let (layout, access) = (&self.function[slot], Storage::from(holds));
        !u32::try_from(offset).is_ok_and(|offset| {
            offset + access.bytes() <= layout.padded_size() && layout.admits(offset.into(), access)
        })
    }
}

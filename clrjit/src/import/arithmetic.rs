//! Arithmetic, comparisons and conversions.

use rootwise::ir::{
    Address, Binary, Checked, Condition, Conversion as Change, Division, Scale, Storage, Trap,
    Type, Unary, Value,
};

use super::Importer;
use super::stack::{Item, wrapped};
use crate::cil::{Arithmetic, Comparison, Conversion, Number, Op};
use crate::outcome::{Result, invalid};
use crate::runtime::Helper;

impl Importer<'_> {
    pub(super) fn unary(&mut self, op: Unary) -> Result<()> {
        self.pop_value().and_then(|value| self.push_with(|b| b.unary(op, value)))
    }

    pub(super) fn arithmetic(&mut self, op: Arithmetic) -> Result<()> {
        let (right, left) = (self.pop()?, self.pop()?);
        if let Some(known) = folded(op, &left, &right) {
            return self.push(known);
        }
        let (a, b) = (self.value(&left)?, self.value(&right)?);
        let is_pointer = [a, b].map(|it| self.ty(it).is_pointer());
        let result = match (op, is_pointer) {
            (Arithmetic::Wrapping(op), _) if op.is_shift() => {
                let a = if is_pointer[0] { self.coerced(a, Type::I64)? } else { a };
                self.b.binary(op, a, b)
            }
            (Arithmetic::Wrapping(Binary::Add), [true, false]) => self.advanced(a, &right, 1)?,
            (Arithmetic::Wrapping(Binary::Add), [false, true]) => self.advanced(b, &left, 1)?,
            (Arithmetic::Wrapping(Binary::Sub), [true, false]) => self.advanced(a, &right, -1)?,
            (Arithmetic::Wrapping(Binary::Sub), [_, true]) => {
                let (a, b) =
                    (self.value_as(&left, Type::Byref)?, self.value_as(&right, Type::Byref)?);
                self.b.distance(a, b)
            }
            // An overflow is no use in a managed pointer, and a raw address could be left behind.
            (Arithmetic::Checked(_), [true, _] | [_, true]) => {
                return Err(invalid("a checked sum of managed pointers"));
            }
            (op, _) => {
                let is_unsigned = matches!(
                    op,
                    Arithmetic::Checked(
                        Checked::UnsignedAdd | Checked::UnsignedSub | Checked::UnsignedMul
                    ) | Arithmetic::Divide(Division::UnsignedDiv | Division::UnsignedRem)
                );
                let [a, b] = self.alike([&left, &right], Type::I64, is_unsigned)?;
                match op {
                    Arithmetic::Wrapping(op) => self.b.binary(op, a, b),
                    Arithmetic::Checked(op) => self.b.checked(op, a, b),
                    Arithmetic::Divide(op) => {
                        self.divide(op, a, b, !matches!(right, Item::Int(_, 0..)))
                    }
                }
            }
        };
        self.push(Item::Value(result))
    }

    fn divide(&mut self, op: Division, a: Value, b: Value, may_be_by_minus_one: bool) -> Value {
        match (self.ty(a), op) {
            (Type::F32, Division::Rem) => self.ask(Helper::F32_REMAINDER, &[a, b], Type::F32),
            (Type::F64, Division::Rem) => self.ask(Helper::F64_REMAINDER, &[a, b], Type::F64),
            (Type::F32 | Type::F64, _) => self.b.binary(Binary::FloatDiv, a, b),
            // Unlike the IR's, this remainder overflows where the quotient would.
            (ty, Division::Rem) if may_be_by_minus_one => {
                let not_least = self.with_int(Binary::Xor, a, -1 << (ty.bits() - 1));
                let not_minus_one = self.with_int(Binary::Add, b, 1);
                let either = self.b.binary(Binary::Or, not_least, not_minus_one);
                self.overflow_if(Condition::Eq, either, 0);
                self.b.divide(op, a, b)
            }
            _ => self.b.divide(op, a, b),
        }
    }

    /// A managed pointer, so many elements of `stride` bytes further on.
    pub(super) fn advanced(&mut self, pointer: Value, count: &Item, stride: i64) -> Result<Value> {
        if let &Item::Int(_, count) = count
            && let Some(Ok(offset)) = count.checked_mul(stride).map(i32::try_from)
        {
            return self.byref(Address::new(pointer, offset).unchecked());
        }
        let count = self.value_as(count, Type::I64)?;
        let address = self.indexed(Address::from(pointer).unchecked(), count, stride);
        Ok(self.b.address_of(address))
    }

    pub(super) fn indexed(&mut self, start: Address, index: Value, stride: i64) -> Address {
        match u32::try_from(stride).ok().and_then(Scale::from_factor) {
            Some(scale) => start.indexed(index, scale),
            None => start.indexed(self.with_int(Binary::Mul, index, stride), Scale::One),
        }
    }

    /// Two operands in one type. Pointers of different kinds meet as `pointers`.
    fn alike(
        &mut self,
        items: [&Item; 2],
        pointers: Type,
        is_unsigned: bool,
    ) -> Result<[Value; 2]> {
        let values = [self.value(items[0])?, self.value(items[1])?];
        let ty = match values.map(|value| self.ty(value)) {
            [Type::Ref, _] | [_, Type::Ref] if pointers != Type::I64 => Type::Ref,
            [a, b] if a.is_pointer() || b.is_pointer() => pointers,
            [a, b] if a == b => return Ok(values),
            [a, _] if a.is_float() => Type::F64,
            _ if is_unsigned => return Ok(values.map(|value| self.zero_extended(value))),
            _ => Type::I64,
        };
        Ok([self.value_as(items[0], ty)?, self.value_as(items[1], ty)?])
    }

    pub(super) fn zero_extended(&mut self, value: Value) -> Value {
        if self.ty(value) == Type::I32 {
            self.b.convert(Change::ZeroExtend, Type::I64, value)
        } else {
            value
        }
    }

    /// Pops two values, and gives whether they compare so.
    pub(super) fn compare(&mut self, Comparison(condition): Comparison) -> Result<Item> {
        use Condition::*;
        let (right, left) = (self.pop()?, self.pop()?);
        if let (&Item::Int(ty, a), &Item::Int(other, b)) = (&left, &right)
            && ty == other
        {
            return Ok(Item::Int(Type::I32, holds(condition, a, b).into()));
        }
        let [a, b] = self.alike([&left, &right], Type::Byref, false)?;
        let (condition, is_negated) = match (self.ty(a), condition) {
            (Type::F32 | Type::F64, UnsignedLt) => (Ge, true),
            (Type::F32 | Type::F64, UnsignedLe) => (Gt, true),
            (Type::F32 | Type::F64, UnsignedGt) => (Le, true),
            (Type::F32 | Type::F64, UnsignedGe) => (Lt, true),
            // This is how CIL says that objects differ.
            (Type::Ref, UnsignedGt | UnsignedLt) => (Ne, false),
            (Type::Byref, Lt) => (UnsignedLt, false),
            (Type::Byref, Le) => (UnsignedLe, false),
            (Type::Byref, Gt) => (UnsignedGt, false),
            (Type::Byref, Ge) => (UnsignedGe, false),
            _ => (condition, false),
        };
        let result = self.b.compare(condition, a, b);
        Ok(Item::Value(if is_negated { self.compare_with(Eq, result, 0) } else { result }))
    }

    fn compare_with(&mut self, condition: Condition, value: Value, constant: i64) -> Value {
        let constant = self.b.bits(self.ty(value), constant as u64);
        self.b.compare(condition, value, constant)
    }

    /// Pops a value, and gives a condition that holds unless it is zero or null.
    pub(super) fn truth(&mut self) -> Result<Item> {
        Ok(match self.pop()? {
            Item::Value(value) if self.ty(value) != Type::I32 => {
                Item::Value(self.compare_with(Condition::Ne, value, 0))
            }
            item => item,
        })
    }

    fn overflow_if(&mut self, condition: Condition, value: Value, constant: i64) {
        let fails = self.compare_with(condition, value, constant);
        self.b.trap_if(fails, Trap::Overflow);
    }

    pub(super) fn check_finite(&mut self) -> Result<()> {
        let value = self.pop_value()?;
        let (zero, difference) =
            (self.b.zero(self.ty(value)), self.b.binary(Binary::Sub, value, value));
        let fails = self.b.compare(Condition::Ne, difference, zero);
        self.b.trap_if(fails, Trap::Overflow);
        self.push(Item::Value(value))
    }

    pub(super) fn convert(&mut self, conversion: Conversion) -> Result<()> {
        let item = self.pop()?;
        let value = self.value(&item)?;
        let result = match (conversion.to, self.ty(value)) {
            (Number::Float(bits), _) => {
                self.make_float(value, bits, conversion.is_from_unsigned)?
            }
            // A number that is small and not negative survives any conversion.
            (to, _)
                if let Item::Int(_, known @ 0..) = item
                    && wrapped(known, storage(to)) == known
                    && known >> 31 == 0 =>
            {
                return self.push(Item::Int(storage(to).ty(), known));
            }
            (to, Type::F32 | Type::F64) => self.float_to_int(value, to, conversion.is_checked)?,
            (_, Type::Ref | Type::Byref) => {
                self.coerced(value, Type::I64).map(|it| self.int_to_int(it, conversion))?
            }
            _ => self.int_to_int(value, conversion),
        };
        self.push(Item::Value(result))
    }

    fn make_float(&mut self, value: Value, bits: u32, is_from_unsigned: bool) -> Result<Value> {
        // `conv.r.un` has no width of its own, and rounding twice could be wrong.
        let narrows = is_from_unsigned
            && matches!(self.peek(), Some(Op::Convert(next)) if next.to == Number::Float(32));
        let to = if bits == 32 || narrows { Type::F32 } else { Type::F64 };
        if self.ty(value).is_float() {
            return self.coerced(value, to);
        }
        Ok(self.b.convert(
            if is_from_unsigned { Change::FromUnsigned } else { Change::FromSigned },
            to,
            value,
        ))
    }

    fn float_to_int(&mut self, value: Value, to: Number, is_checked: bool) -> Result<Value> {
        let (helper, change) = match to {
            Number::Unsigned(32) => (Helper::F64_TO_U32_CHECKED, Change::ToUnsigned),
            Number::Unsigned(64) => (Helper::F64_TO_U64_CHECKED, Change::ToUnsigned),
            Number::Signed(64) => (Helper::F64_TO_I64_CHECKED, Change::ToSigned),
            _ => (Helper::F64_TO_I32_CHECKED, Change::ToSigned),
        };
        let ty = storage(to).ty();
        let whole = match is_checked {
            true => self.coerced(value, Type::F64).map(|wide| self.ask(helper, &[wide], ty))?,
            false => self.b.convert(change, ty, value),
        };
        Ok(self.int_to_int(
            whole,
            Conversion { to, is_checked, is_from_unsigned: change == Change::ToUnsigned },
        ))
    }

    fn int_to_int(
        &mut self,
        value: Value,
        Conversion { to, is_checked, is_from_unsigned }: Conversion,
    ) -> Value {
        let from = self.ty(value);
        if is_checked {
            let (least, most) = bounds(to);
            let own = bounds(if is_from_unsigned { Number::Unsigned } else { Number::Signed }(
                from.bits(),
            ));
            if own.0 < least {
                self.overflow_if(Condition::Lt, value, least as i64);
            }
            if own.1 > most {
                let above = if is_from_unsigned { Condition::UnsignedGt } else { Condition::Gt };
                self.overflow_if(above, value, most as i64);
            }
        }
        let resized = match (from, storage(to).ty()) {
            (Type::I64, Type::I32) => self.b.convert(Change::Narrow, Type::I32, value),
            (Type::I32, Type::I64) if is_from_unsigned || to == Number::Unsigned(64) => {
                self.zero_extended(value)
            }
            (Type::I32, Type::I64) => self.b.convert(Change::SignExtend, Type::I64, value),
            _ => value,
        };
        self.narrowed(resized, storage(to))
    }
}

/// The size of a `stackalloc` is such a product.
fn folded(op: Arithmetic, left: &Item, right: &Item) -> Option<Item> {
    let (&Item::Int(ty, a @ 0..), &Item::Int(other, b @ 0..)) = (left, right) else { return None };
    let is_product = matches!(
        op,
        Arithmetic::Wrapping(Binary::Mul)
            | Arithmetic::Checked(Checked::Mul | Checked::UnsignedMul)
    );
    let product = a.checked_mul(b).filter(|&product| is_product && product >> 31 == 0)?;
    Some(Item::Int(if ty == other { ty } else { Type::I64 }, product))
}

/// Sign extension keeps the unsigned order too.
fn holds(condition: Condition, a: i64, b: i64) -> bool {
    let (signed, unsigned) = (a.cmp(&b), (a as u64).cmp(&(b as u64)));
    match condition {
        Condition::Eq => signed.is_eq(),
        Condition::Ne => signed.is_ne(),
        Condition::Lt => signed.is_lt(),
        Condition::Le => signed.is_le(),
        Condition::Gt => signed.is_gt(),
        Condition::Ge => signed.is_ge(),
        Condition::UnsignedLt => unsigned.is_lt(),
        Condition::UnsignedLe => unsigned.is_le(),
        Condition::UnsignedGt => unsigned.is_gt(),
        Condition::UnsignedGe => unsigned.is_ge(),
    }
}

fn storage(integer: Number) -> Storage {
    match integer {
        Number::Signed(8) => Storage::I8,
        Number::Unsigned(8) => Storage::U8,
        Number::Signed(16) => Storage::I16,
        Number::Unsigned(16) => Storage::U16,
        Number::Signed(32) | Number::Unsigned(32) => Storage::I32,
        _ => Storage::I64,
    }
}

fn bounds(integer: Number) -> (i128, i128) {
    match integer {
        Number::Unsigned(bits) => (0, (1 << bits) - 1),
        Number::Signed(bits) | Number::Float(bits) => (-1 << (bits - 1), (1 << (bits - 1)) - 1),
    }
}

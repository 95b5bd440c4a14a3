//! Arithmetic that cannot trap, and whose results do not depend on the bits of a NaN.

use super::Body;
use crate::generate::kinds::{INTEGERS, Kind, RUN, SCALARS, elements};
use crate::interpret::arithmetic;
use crate::{Binary, Checked, Condition, Conversion, Division, Lanes, TagOp, Type, Unary, Value};

/// A comparison that is yet to be emitted, perhaps more than once.
#[derive(Clone, Copy)]
pub(super) struct Comparison(Condition, Value, Value);

impl Body<'_, '_, '_> {
    pub(super) fn scalar(&mut self, ty: Type) -> Value {
        self.value(Kind::Scalar(ty))
    }

    pub(super) fn number(&mut self, ty: Type) -> Value {
        if ty == Type::V128 {
            let lanes = self.choices.pick(Lanes::ALL);
            return self.builder.v128(self.choices.vector(lanes));
        }
        self.builder.bits(ty, self.choices.number(ty))
    }

    pub(super) fn computed(&mut self, ty: Type) -> Value {
        if ty == Type::V128 {
            return if self.choices.one_in(6) { self.loaded(ty) } else { self.lanewise(ty) };
        }
        let is_int = usize::from(ty.is_int());
        let make = self.choices.weighted::<fn(&mut Self, Type) -> Value>(&[
            (10, Self::binary),
            (6, Self::loaded),
            (4, Self::unary),
            (4, Self::converted),
            (1 + usize::from(ty == Type::I32), Self::lanewise),
            (2 * is_int, Self::checked),
            (2 * is_int, Self::quotient),
            (2 * is_int, Self::inspection),
        ]);
        make(self, ty)
    }

    fn loaded(&mut self, ty: Type) -> Value {
        let storage = self.choices.among(elements().filter(|storage| storage.ty() == ty));
        self.load(storage.expect("every number can be stored"))
    }

    fn unary(&mut self, ty: Type) -> Value {
        let admits = |op: &&Unary| {
            use Unary::*;
            match op {
                Neg => true,
                Not | Clz | Ctz | Popcount | ByteSwap | SignExtend8 | SignExtend16 => ty.is_int(),
                Abs | Sqrt | Floor | Ceil | Trunc | Nearest => ty.is_float(),
            }
        };
        let op = *self.choices.among(Unary::ALL.iter().filter(admits)).expect("all can be negated");
        let a = self.scalar(ty);
        self.emit().unary(op, a)
    }

    pub(super) fn binary_op(&mut self, ty: Type) -> Binary {
        let admits = |op: &&Binary| {
            use Binary::*;
            match op {
                Add | Sub | Mul => true,
                MulHigh | UnsignedMulHigh | And | Or | Xor => ty.is_int(),
                Shl | Shr | Sar | Rotl | Rotr => ty.is_int(),
                FloatDiv | Min | Max | CopySign => ty.is_float(),
            }
        };
        *self.choices.among(Binary::ALL.iter().filter(admits)).expect("all can be added")
    }

    fn binary(&mut self, ty: Type) -> Value {
        let (op, a) = (self.binary_op(ty), self.scalar(ty));
        let b =
            if self.choices.one_in(16) && op != Binary::CopySign { a } else { self.second(op, ty) };
        self.emit().binary(op, a, b)
    }

    /// A second operand for `op`.
    pub(super) fn second(&mut self, op: Binary, ty: Type) -> Value {
        let ty = if op.is_shift() { self.choices.pick(INTEGERS) } else { ty };
        if op != Binary::CopySign {
            return self.scalar(ty);
        }
        // A NaN's sign is defined only while no arithmetic has touched it.
        match self.choices.below(4) {
            0 => self.number(ty),
            1 => {
                let address = self.in_table(ty.into());
                self.emit().load(ty.into(), address)
            }
            _ => {
                let any = self.scalar(ty);
                self.without_nan(any)
            }
        }
    }

    /// `x`, or a fixed number in place of a NaN.
    pub(super) fn without_nan(&mut self, x: Value) -> Value {
        let stand_in = self.builder.bits(self.type_of(x), 0x4e61_4e21);
        let is_nan = self.emit().compare(Condition::Ne, x, x);
        self.emit().select(is_nan, stand_in, x)
    }

    /// Any integer, put in range by `op` with a constant. It is sometimes a constant itself.
    pub(super) fn fitted(&mut self, ty: Type, op: Binary, constant: i64) -> Value {
        if self.choices.one_in(4) {
            let (number, constant) =
                (self.choices.number(ty), arithmetic::wrap(ty, constant as u64));
            return self.builder.bits(ty, arithmetic::binary(op, ty, number, constant));
        }
        let any = self.varying(ty);
        self.with(op, any, constant)
    }

    /// An integer that is seldom a constant.
    pub(super) fn varying(&mut self, ty: Type) -> Value {
        if self.choices.one_in(2) {
            return self.scalar(ty);
        }
        let sum = self.builder.get(self.sum);
        if ty == Type::I64 { sum } else { self.emit().convert(Conversion::Narrow, ty, sum) }
    }

    /// The operands leave no spare bit, so a test of the wrong flag would trap.
    fn checked(&mut self, ty: Type) -> Value {
        let (op, width) = (self.choices.pick(Checked::ALL), i64::from(ty.bits()));
        let (first, second) = match op {
            Checked::Add | Checked::Sub => ((Binary::Sar, 1), (Binary::Sar, 1)),
            Checked::Mul => ((Binary::Sar, width / 2), (Binary::Sar, width / 2)),
            Checked::UnsignedAdd => ((Binary::Shr, 1), (Binary::Shr, 1)),
            Checked::UnsignedSub => ((Binary::Or, 1 << (width - 1)), (Binary::Shr, 1)),
            Checked::UnsignedMul => ((Binary::Shr, width / 2), (Binary::Shr, width / 2)),
        };
        let [a, b] = [first, second].map(|(fit, constant)| self.fitted(ty, fit, constant));
        self.emit().checked(op, a, b)
    }

    fn quotient(&mut self, ty: Type) -> Value {
        let (op, is_checked) = (self.choices.pick(Division::ALL), self.choices.one_in(2));
        let known = self.choices.one_in(2).then(|| self.choices.number(ty).max(1));
        let may_be_minus_one = known.is_none_or(|bits| arithmetic::signed(ty, bits) == -1);
        let may_overflow = op == Division::Div || (op == Division::Rem && !is_checked);
        let dividend = match may_be_minus_one && may_overflow {
            true => self.fitted(ty, Binary::Or, 1),
            false => self.scalar(ty),
        };
        let divisor = match known {
            Some(bits) => self.builder.bits(ty, bits),
            None => self.fitted(ty, Binary::Or, 1),
        };
        match is_checked {
            true => self.emit().divide(op, dividend, divisor),
            false => self.emit().divide_unchecked(op, dividend, divisor),
        }
    }

    fn converted(&mut self, to: Type) -> Value {
        let pairs =
            Conversion::ALL.iter().flat_map(|&op| SCALARS.iter().map(move |&from| (op, from)));
        let pairs = pairs.filter(|&(op, from)| op.converts(from, to));
        let (op, from) = self.choices.among(pairs).expect("every number has a conversion");
        let mut a = self.scalar(from);
        if op == Conversion::Bitcast && from.is_float() {
            a = self.without_nan(a);
        }
        self.emit().convert(op, to, a)
    }

    /// An integer that says something about other values.
    fn inspection(&mut self, ty: Type) -> Value {
        if ty == Type::I32 {
            let comparison = self.comparison();
            return self.compare(comparison);
        }
        if self.choices.one_in(2) {
            let word = self.value(Kind::Tagged);
            return self.emit().tag(TagOp::TagOf, word);
        }
        let [a, b] = self.related_byrefs();
        self.emit().distance(a, b)
    }

    /// An `i32` to test, which is most often a comparison made just now.
    pub(super) fn condition(&mut self) -> Value {
        match self.choices.below(8) {
            0..=4 => {
                let comparison = self.comparison();
                self.compare(comparison)
            }
            5 => {
                let bit = 1 << self.choices.below(32);
                self.fitted(Type::I32, Binary::And, bit)
            }
            6 => self.scalar(Type::I32),
            _ => {
                let word = self.value(Kind::Tagged);
                self.emit().tag(TagOp::IsRef, word)
            }
        }
    }

    pub(super) fn comparison(&mut self) -> Comparison {
        use Condition::*;
        let condition = self.choices.pick(Condition::ALL);
        let ty = self.choices.pick(match condition {
            Eq | Ne => Type::SCALARS,
            Lt | Le | Gt | Ge => SCALARS,
            UnsignedLt | UnsignedLe | UnsignedGt | UnsignedGe => {
                &[Type::I64, Type::I32, Type::Byref]
            }
        });
        let [a, b] = match ty {
            Type::Byref => self.related_byrefs(),
            _ => [(); 2].map(|()| self.value(Kind::held_by(ty.into()))),
        };
        let is_null_test =
            ty == Type::Byref && matches!(condition, Eq | Ne) && self.choices.one_in(3);
        Comparison(condition, a, if is_null_test { self.builder.zero(ty) } else { b })
    }

    pub(super) fn compare(&mut self, Comparison(condition, a, b): Comparison) -> Value {
        self.emit().compare(condition, a, b)
    }

    /// Two byrefs into one object. Those into two could be equal by accident of placement.
    fn related_byrefs(&mut self) -> [Value; 2] {
        let element = self.choices.element();
        let row = self.row(element, RUN, false);
        [(); 2].map(|()| {
            let address = self.element_of(row);
            self.emit().address_of(address)
        })
    }
}

//! Float arithmetic, and conversions.

use rootwise_codegen::ir::{Binary, Conversion, Storage, Type, Unary, Value};
use rootwise_codegen::machine::Var;

use super::Selector;
use super::condition::float_test;
use crate::inst::{
    Alu, Cc, InPlace, Inst, Read, Ri, Rm, Rmi, Shift, Size, Sse, SseBits, Test, TestOp, Then,
};

fn sign_bit(ty: Type) -> u64 {
    1 << (ty.bits() - 1)
}

/// 2 to the power `exponent`, as a float of type `ty`.
fn power_of_two(ty: Type, exponent: u32) -> Rm {
    let power = 2f64.powi(exponent as i32);
    Rm::literal(if ty == Type::F32 { (power as f32).to_bits().into() } else { power.to_bits() })
}

impl Selector<'_, '_> {
    pub(super) fn float_unary(&mut self, op: Unary, dst: Var, a: Value) -> Inst {
        let (ty, size, src) = (self.ty(a), self.size(a), self.var(a));
        // Bit 3 of a rounding control keeps the inexact exception quiet.
        let round = |mode: u8| Inst::InPlace { op: InPlace::Round(8 | mode), size, dst, src };
        match op {
            Unary::Neg => self.mask(SseBits::Xor, ty, src, sign_bit(ty))(dst),
            Unary::Abs => self.mask(SseBits::And, ty, src, sign_bit(ty) - 1)(dst),
            Unary::Sqrt => Inst::InPlace { op: InPlace::Sqrt, size, dst, src },
            Unary::Nearest => round(0),
            Unary::Floor => round(1),
            Unary::Ceil => round(2),
            Unary::Trunc => round(3),
            _ => unreachable!("only integers have `{op}`"),
        }
    }

    pub(super) fn float_binary(&mut self, op: Binary, dst: Var, a: Value, b: Value) -> Inst {
        let (ty, size, commuted) = (self.ty(a), self.size(a), self.commute(a, b));
        let mut sse = |op, (a, b)| Inst::Sse { op, size, dst, lhs: self.var(a), rhs: self.rm(b) };
        match op {
            Binary::Add => sse(Sse::Add, commuted),
            Binary::Mul => sse(Sse::Mul, commuted),
            Binary::Sub => sse(Sse::Sub, (a, b)),
            Binary::FloatDiv => sse(Sse::Div, (a, b)),
            Binary::Min => {
                let (a, b) = (self.var(a), self.var(b));
                self.min(ty, a, b)(dst)
            }
            Binary::Max => {
                let [a, b] = [a, b].map(|value| self.masked(SseBits::Xor, value, sign_bit(ty)));
                let least = self.min(ty, a, b);
                let least = self.step(ty, least);
                self.mask(SseBits::Xor, ty, least, sign_bit(ty))(dst)
            }
            Binary::CopySign => {
                let lhs = self.masked(SseBits::And, a, sign_bit(ty) - 1);
                let rhs = self.masked(SseBits::And, b, sign_bit(ty));
                Inst::SseBits { op: SseBits::Or, dst, lhs, rhs }
            }
            _ => unreachable!("only integers have `{op}`"),
        }
    }

    fn mask(&mut self, op: SseBits, ty: Type, lhs: Var, bits: u64) -> impl Fn(Var) -> Inst + use<> {
        let rhs = self.constant(ty, bits);
        move |dst| Inst::SseBits { op, dst, lhs, rhs }
    }

    fn masked(&mut self, op: SseBits, value: Value, bits: u64) -> Var {
        let (ty, lhs) = (self.ty(value), self.var(value));
        let inst = self.mask(op, ty, lhs, bits);
        self.step(ty, inst)
    }

    /// `minsd` gives its second operand for a NaN or two zeros. Taken both ways and or-ed together,
    /// any NaN survives and so does the sign of -0.
    fn min(&mut self, ty: Type, a: Var, b: Var) -> impl Fn(Var) -> Inst + use<> {
        let [lhs, rhs] = [(a, b), (b, a)].map(|(lhs, rhs)| {
            self.step(ty, |dst| Inst::Sse {
                op: Sse::Min,
                size: ty.into(),
                dst,
                lhs,
                rhs: rhs.into(),
            })
        });
        move |dst| Inst::SseBits { op: SseBits::Or, dst, lhs, rhs }
    }

    pub(super) fn conversion(&mut self, op: Conversion, to: Type, dst: Var, a: Value) -> Inst {
        let (from, size) = (self.ty(a), to.into());
        match op {
            Conversion::SignExtend => {
                Inst::Read { op: Read::SignExtend32, size, dst, src: self.rm(a) }
            }
            Conversion::ZeroExtend => low_half(dst, self.rm(a)),
            Conversion::FromSigned => {
                Inst::Read { op: Read::FromInt(from.into()), size, dst, src: self.rm(a) }
            }
            Conversion::FromUnsigned if from == Type::I32 => {
                let src = self.rm(a);
                let src = self.step(Type::I64, |dst| low_half(dst, src)).into();
                Inst::Read { op: Read::FromInt(Size::S64), size, dst, src }
            }
            Conversion::FromUnsigned => self.u64_to_float(to, dst, a),
            Conversion::ToSigned | Conversion::ToUnsigned => {
                let float = (from, self.var(a));
                self.float_to_integer(op == Conversion::ToSigned, to, dst, float)
            }
            Conversion::Promote | Conversion::Demote => Inst::InPlace {
                op: InPlace::ChangePrecision,
                size: from.into(),
                dst,
                src: self.var(a),
            },
            Conversion::Bitcast => Inst::Transfer { size, dst, src: self.var(a) },
            _ => unreachable!("`{op}` needs no instruction"),
        }
    }

    /// From 2^63 up, converts half the value and doubles that. The lost bit is or-ed back in, so
    /// that it still breaks a tie in the rounding.
    fn u64_to_float(&mut self, to: Type, dst: Var, a: Value) -> Inst {
        let (src, size, then) = (self.var(a), Size::S64, Then::Nothing);
        let test = Test { op: TestOp::Compare, size, rm: src.into(), ri: Ri::Imm(0), cc: Cc::Less };
        let count = Ri::Imm(1);
        let half =
            self.step(Type::I64, |dst| Inst::Shift { op: Shift::Shr, size, dst, src, count });
        let alu = |op, lhs, rhs| move |dst| Inst::Alu { op, size, dst, lhs, rhs, then };
        let lost = self.step(Type::I64, alu(Alu::And, src, Rmi::Imm(1)));
        let half = self.step(Type::I64, alu(Alu::Or, half, Rmi::Rm(lost.into())));
        let int =
            self.step(Type::I64, |dst| Inst::Select { test, dst, then: half, otherwise: src });

        let (op, size) = (Read::FromInt(size), to.into());
        let lhs = self.step(to, |dst| Inst::Read { op, size, dst, src: int.into() });
        let twice =
            self.step(to, |dst| Inst::Sse { op: Sse::Add, size, dst, lhs, rhs: lhs.into() });
        Inst::Select { test, dst, then: twice, otherwise: lhs }
    }

    pub(super) fn float_to_integer(
        &mut self,
        signed: bool,
        to: Type,
        dst: Var,
        float: (Type, Var),
    ) -> Inst {
        if signed {
            self.float_to_signed(to, dst, float)
        } else {
            self.float_to_unsigned(to, dst, float)
        }
    }

    /// `cvttsd2si` gives the least integer for all that is out of range, which is right below it.
    fn float_to_signed(&mut self, to: Type, dst: Var, (from, src): (Type, Var)) -> Inst {
        let int = self.truncate(from, to, src);
        let int = self.saturate(to, int, (from, src), to.bits() - 1);
        let is_nan = float_test(from.into(), src, Cc::Parity, src.into());
        Inst::Select { test: is_nan, dst, then: self.constant(to, 0), otherwise: int }
    }

    fn float_to_unsigned(&mut self, to: Type, dst: Var, (from, src): (Type, Var)) -> Inst {
        let size = from.into();
        let mut int = self.truncate(from, Type::I64, src);
        if to == Type::I64 {
            // From 2^63 up that gave just the top bit; the rest is what lies above 2^63.
            let (top, otherwise) = (power_of_two(from, 63), int);
            let above =
                self.step(from, |dst| Inst::Sse { op: Sse::Sub, size, dst, lhs: src, rhs: top });
            let (lhs, rhs) = (self.truncate(from, to, above), Rmi::Rm(int.into()));
            let then = self.step(to, |dst| Inst::Alu {
                op: Alu::Or,
                size: Size::S64,
                dst,
                lhs,
                rhs,
                then: Then::Nothing,
            });
            let test = float_test(size, src, Cc::AboveOrEqual, top);
            int = self.step(to, |dst| Inst::Select { test, dst, then, otherwise });
        }
        let int = self.saturate(to, int, (from, src), to.bits());
        let is_nan_or_negative = float_test(size, src, Cc::Below, self.constant(from, 0).into());
        Inst::Select { test: is_nan_or_negative, dst, then: self.constant(to, 0), otherwise: int }
    }

    fn truncate(&mut self, from: Type, to: Type, src: Var) -> Var {
        let op = Read::Truncate(from.into());
        self.step(to, |dst| Inst::Read { op, size: to.into(), dst, src: src.into() })
    }

    /// `int`, or the greatest integer of `bits` bits if the float is past it.
    fn saturate(&mut self, to: Type, int: Var, (from, float): (Type, Var), bits: u32) -> Var {
        let test = float_test(from.into(), float, Cc::AboveOrEqual, power_of_two(from, bits));
        let then = self.constant(to, u64::MAX >> (64 - bits));
        self.step(to, |dst| Inst::Select { test, dst, then, otherwise: int })
    }
}

fn low_half(dst: Var, src: Rm) -> Inst {
    Inst::Read { op: Read::Move(Storage::I32), size: Size::S32, dst, src }
}

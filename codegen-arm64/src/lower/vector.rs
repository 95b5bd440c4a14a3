//! Vectors. The IR's rules for lanes are mostly NEON's own. Each rule gives the register that holds
//! its result.

use rootwise_codegen::ir::{Condition, Lanes, Type, Value, VectorOp};
use rootwise_codegen::lower::Shuffle;
use rootwise_codegen::machine::Var;

use super::Selector;
use crate::encoding::{Bitwise, Cond, Neon1, Neon2, NeonBytes, Opcode, Size, Sum};
use crate::inst::{Compute, Flags, Inst};
use crate::registers::ZR;

impl Selector<'_, '_> {
    pub(super) fn vector(&mut self, op: VectorOp, lanes: Lanes, dst: Var, operands: &[Value]) {
        use VectorOp::*;
        let result = match (op, operands) {
            (Splat, &[scalar]) => self.splat(lanes, scalar),
            (Extract, &[a, lane]) => {
                let (a, lane) = (self.var(a), self.lane(lane));
                self.extract(lanes, a, lane)
            }
            (Insert, &[a, lane, scalar]) => {
                let (a, op) = (self.var(a), Opcode::ins(lanes, self.lane(lane)));
                let compute = self.one(op, scalar);
                self.modified(a, compute)
            }
            (Shuffle, &[a, b, pattern]) => {
                let shuffle = self.shuffle([a, b], pattern);
                self.permute(shuffle)
            }
            (Shl | Shr | Sar, &[a, count]) => self.shift_lanes(op, lanes, a, count),
            (Any | All, &[a]) => {
                let Flags { compare, cond } = self.test_lanes(op, lanes, a);
                let compute = Compute { op: Opcode::cset(cond), sources: [None; 3] };
                return self.push(Inst::Conditional { compare, compute, dst });
            }
            (Select, &[mask, a, b]) => {
                let [mask, a, b] = [mask, a, b].map(|value| self.var(value));
                self.blend(mask, a, b)
            }
            (_, &[a]) => {
                let a = self.var(a);
                self.vector_unary(op, lanes, a)
            }
            (_, &[a, b]) => {
                let (a, b) = (self.var(a), self.var(b));
                self.vector_binary(op, lanes, a, b)
            }
            _ => unreachable!("the validator counts the operands of `{op}`"),
        };
        self.copy(dst, result);
    }

    /// `fcsel` moves 64 bits at most, so the flags become a mask.
    pub(super) fn select_vector(&mut self, dst: Var, flags: Flags, a: Value, b: Value) -> Inst {
        let (Flags { compare, cond }, ones) = (flags, self.constant(Type::I64, u64::MAX));
        let compute = Compute::binary(Opcode::csel(Size::S64, cond), ones, ZR.into());
        let mask = self.step(Type::I64, |dst| Inst::Conditional { compare, compute, dst });
        let src = self.of_one(Opcode::dup_general(Lanes::I64x2), mask);
        Inst::Insert { compute: self.both(Opcode::neon_bytes(NeonBytes::Bsl), a, b), dst, src }
    }

    /// The flags that hold when an `any` or an `all` does.
    pub(super) fn test_lanes(&mut self, op: VectorOp, lanes: Lanes, a: Value) -> Flags {
        let (bits, cond) = match (op, self.var(a)) {
            (VectorOp::Any, a) => (a, Cond::Ne),
            (_, a) => (self.of_one(Opcode::neon1(Neon1::Cmeq, lanes), a), Cond::Eq),
        };
        let greatest = self.across(Neon1::Umaxv, Lanes::I32x4, bits);
        let compare = Opcode::sum_immediate(Sum::Subs, Size::S32, 0).expect("zero fits");
        Flags { compare: Compute::unary(compare.d(ZR), greatest), cond }
    }

    fn vector_unary(&mut self, op: VectorOp, lanes: Lanes, a: Var) -> Var {
        use VectorOp::*;
        let (neon, from) = (|op| Opcode::neon1(op, lanes), op.source(lanes));
        let op = match op {
            Neg => neon(if lanes.is_float() { Neon1::Fneg } else { Neon1::Neg }),
            Abs => neon(if lanes.is_float() { Neon1::Fabs } else { Neon1::Abs }),
            Sqrt => neon(Neon1::Fsqrt),
            Nearest => neon(Neon1::Frintn),
            Floor => neon(Neon1::Frintm),
            Ceil => neon(Neon1::Frintp),
            Trunc => neon(Neon1::Frintz),
            Not => Opcode::MVN,
            Bitmask => return self.bitmask(lanes.as_int(), a),
            FromSigned => neon(Neon1::Scvtf),
            FromUnsigned => neon(Neon1::Ucvtf),
            ToSigned => Opcode::neon1(Neon1::Fcvtzs, from),
            ToUnsigned => Opcode::neon1(Neon1::Fcvtzu, from),
            Promote => Opcode::FCVTL,
            Demote => Opcode::FCVTN,
            SignExtendLow | SignExtendHigh => Opcode::widen(true, from, op == SignExtendHigh),
            ZeroExtendLow | ZeroExtendHigh => Opcode::widen(false, from, op == ZeroExtendHigh),
            _ => unreachable!("`{op}` does not take one vector"),
        };
        self.of_one(op, a)
    }

    fn vector_binary(&mut self, op: VectorOp, lanes: Lanes, a: Var, b: Var) -> Var {
        use VectorOp::*;
        let neon = |op| Opcode::neon2(op, lanes);
        let either = |int, float| neon(if lanes.is_float() { float } else { int });
        let is_words = lanes == Lanes::I64x2;
        let op = match op {
            Mul if is_words => return self.multiply_words(a, b),
            Min if is_words => return self.pick(Condition::Lt, a, b),
            Max if is_words => return self.pick(Condition::Gt, a, b),
            UnsignedMin if is_words => return self.pick(Condition::UnsignedLt, a, b),
            UnsignedMax if is_words => return self.pick(Condition::UnsignedGt, a, b),
            Add => either(Neon2::Add, Neon2::Fadd),
            Sub => either(Neon2::Sub, Neon2::Fsub),
            Mul => either(Neon2::Mul, Neon2::Fmul),
            Min => either(Neon2::Smin, Neon2::Fmin),
            Max => either(Neon2::Smax, Neon2::Fmax),
            UnsignedMin => neon(Neon2::Umin),
            UnsignedMax => neon(Neon2::Umax),
            FloatDiv => neon(Neon2::Fdiv),
            AddSaturating => neon(Neon2::Sqadd),
            SubSaturating => neon(Neon2::Sqsub),
            UnsignedAddSaturating => neon(Neon2::Uqadd),
            UnsignedSubSaturating => neon(Neon2::Uqsub),
            And => Opcode::neon_bytes(NeonBytes::And),
            Or => Opcode::neon_bytes(NeonBytes::Orr),
            Xor => Opcode::neon_bytes(NeonBytes::Eor),
            NarrowSaturating | UnsignedNarrowSaturating => {
                let narrow = |upper| Opcode::narrow(op == NarrowSaturating, lanes, upper);
                let lower = self.of_one(narrow(false), a);
                return self.modified(lower, Compute::unary(narrow(true), b));
            }
            _ => {
                let condition = op.condition().expect("the rest are comparisons");
                return self.compare_lanes(condition, lanes, a, b);
            }
        };
        self.of_two(op, a, b)
    }

    fn compare_lanes(&mut self, is: Condition, lanes: Lanes, a: Var, b: Var) -> Var {
        use Condition::*;
        let either = |int, float| if lanes.is_float() { float } else { int };
        let op = match is {
            Eq => either(Neon2::Cmeq, Neon2::Fcmeq),
            Gt => either(Neon2::Cmgt, Neon2::Fcmgt),
            Ge => either(Neon2::Cmge, Neon2::Fcmge),
            UnsignedGt => Neon2::Cmhi,
            UnsignedGe => Neon2::Cmhs,
            Ne => {
                let equal = self.compare_lanes(Eq, lanes, a, b);
                return self.of_one(Opcode::MVN, equal);
            }
            Lt | Le | UnsignedLt | UnsignedLe => {
                return self.compare_lanes(is.swapped(), lanes, b, a);
            }
        };
        self.of_two(Opcode::neon2(op, lanes), a, b)
    }

    /// The 64-bit lanes of `a` where they stand so to those of `b`, and else those of `b`.
    fn pick(&mut self, condition: Condition, a: Var, b: Var) -> Var {
        let takes_a = self.compare_lanes(condition, Lanes::I64x2, a, b);
        self.blend(takes_a, a, b)
    }

    /// NEON has no product of 64-bit lanes.
    fn multiply_words(&mut self, a: Var, b: Var) -> Var {
        let lanes = Lanes::I64x2;
        let [lower, upper] = [0, 1].map(|lane| {
            let [a, b] = [a, b].map(|source| self.extract(lanes, source, lane));
            let mul = Opcode::multiply_add(false, Size::S64);
            self.keep(Type::I64, Compute::ternary(mul, a, b, ZR.into()))
        });
        let lower = self.of_one(Opcode::dup_general(lanes), lower);
        self.modified(lower, Compute::unary(Opcode::ins(lanes, 1), upper))
    }

    /// A shift by a register goes right if the low byte of its lane is negative.
    fn shift_lanes(&mut self, op: VectorOp, lanes: Lanes, a: Value, by: Value) -> Var {
        let (a, mask, signed) = (self.var(a), lanes.bits() as u8 - 1, op == VectorOp::Sar);
        match self.literal(by).map(|count| count as u8 & mask) {
            Some(0) => a,
            Some(n) if op == VectorOp::Shl => self.of_one(Opcode::shift_lanes_left(lanes, n), a),
            Some(n) => self.of_one(Opcode::shift_lanes_right(signed, lanes, n), a),
            None => {
                let and = Opcode::bitwise_immediate(Bitwise::And, Size::S32, mask.into());
                let and = self.one(and.expect("a run of ones fits"), by);
                let mut count = self.keep(Type::I32, and);
                if op != VectorOp::Shl {
                    let sub = Opcode::sum(Sum::Sub, Size::S32);
                    count = self.keep(Type::I32, Compute::binary(sub, ZR.into(), count));
                }
                let counts = self.of_one(Opcode::dup_general(Lanes::I8x16), count);
                let shift = if signed { Neon2::Sshl } else { Neon2::Ushl };
                self.of_two(Opcode::neon2(shift, lanes), a, counts)
            }
        }
    }
}

/// Moving lanes.
impl Selector<'_, '_> {
    fn splat(&mut self, lanes: Lanes, scalar: Value) -> Var {
        if let Some(bits) = self.literal(scalar) {
            return self.splat_constant(lanes, bits as u64);
        }
        let op =
            if lanes.is_float() { Opcode::dup_lane(lanes, 0) } else { Opcode::dup_general(lanes) };
        let scalar = self.var(scalar);
        self.of_one(op, scalar)
    }

    /// A scalar float may have anything above it in its register.
    fn extract(&mut self, lanes: Lanes, a: Var, lane: u8) -> Var {
        let op = if lanes.is_float() { Opcode::dup_lane } else { Opcode::umov };
        self.keep(lanes.scalar(), Compute::unary(op(lanes, lane), a))
    }

    /// One instruction if one will do, and else a lookup in each source. A lookup in both at once
    /// would need them in neighbouring registers.
    fn permute(&mut self, shuffle: Shuffle) -> Var {
        let Shuffle { first, second, .. } = shuffle;
        match shuffle.window() {
            Some(0) => return first,
            Some(start) => return self.of_two(Opcode::ext(start), first, second),
            None => {}
        }
        for lanes in [Lanes::I64x2, Lanes::I32x4, Lanes::I16x8, Lanes::I8x16] {
            let lane = shuffle.source(lanes, 0);
            if shuffle.is(lanes, |_| lane) {
                return self.of_one(Opcode::dup_lane(lanes, lane as u8), first);
            }
            let is_later = lane != 0;
            let (later, count) = (u32::from(is_later), lanes.count());
            let ops = match () {
                () if shuffle.interleaves(lanes, is_later) => [Neon2::Zip1, Neon2::Zip2],
                () if shuffle.is(lanes, |at| 2 * at + later) => [Neon2::Uzp1, Neon2::Uzp2],
                () if shuffle.is(lanes, |at| at / 2 * 2 + later + at % 2 * count) => {
                    [Neon2::Trn1, Neon2::Trn2]
                }
                () => continue,
            };
            return self.of_two(Opcode::neon2(ops[later as usize], lanes), first, second);
        }

        let [first_table, second_table] = shuffle.tables();
        let table = self.vector_constant(first_table);
        let from_first = self.of_two(Opcode::neon_bytes(NeonBytes::Tbl), first, table);
        if shuffle.is_single() {
            return from_first;
        }
        let table = self.vector_constant(second_table);
        self.modified(
            from_first,
            Compute::binary(Opcode::neon_bytes(NeonBytes::Tbx), second, table),
        )
    }

    /// Gives each negative lane its bit, and sums them.
    fn bitmask(&mut self, lanes: Lanes, a: Var) -> Var {
        let negative = self.of_one(Opcode::neon1(Neon1::Cmlt, lanes), a);
        let weights = self.vector_constant(lanes.build(|lane| 1 << (lane % 8)));
        let bits = self.of_two(Opcode::neon_bytes(NeonBytes::And), negative, weights);
        match lanes {
            // Each byte of the upper half goes above its fellow of the lower.
            Lanes::I8x16 => {
                let upper = self.of_two(Opcode::ext(8), bits, bits);
                let pairs = self.of_two(Opcode::neon2(Neon2::Zip1, lanes), bits, upper);
                self.across(Neon1::Addv, Lanes::I16x8, pairs)
            }
            _ => self.across(Neon1::Addv, Lanes::I16x8, bits),
        }
    }
}

/// The shapes of instructions.
impl Selector<'_, '_> {
    fn of_one(&mut self, op: Opcode, a: Var) -> Var {
        self.keep(Type::V128, Compute::unary(op, a))
    }

    fn of_two(&mut self, op: Opcode, a: Var, b: Var) -> Var {
        self.keep(Type::V128, Compute::binary(op, a, b))
    }

    /// What an instruction that also reads its destination makes of `src`.
    fn modified(&mut self, src: Var, compute: Compute) -> Var {
        self.step(Type::V128, |dst| Inst::Insert { compute, dst, src })
    }

    /// The bits of `a` where `mask` has ones, and else those of `b`.
    fn blend(&mut self, mask: Var, a: Var, b: Var) -> Var {
        self.modified(mask, Compute::binary(Opcode::neon_bytes(NeonBytes::Bsl), a, b))
    }

    /// What `op` makes of all the lanes, as an `i32`.
    fn across(&mut self, op: Neon1, lanes: Lanes, a: Var) -> Var {
        let result = self.of_one(Opcode::neon1(op, lanes), a);
        self.extract(lanes, result, 0)
    }
}

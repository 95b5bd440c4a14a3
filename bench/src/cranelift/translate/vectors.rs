//! The vector operations that the workloads use. Between operations, a vector is an `i8x16`.

use std::cmp::Ordering;

use cranelift_codegen::ir::types::{I8X16, I32};
use cranelift_codegen::ir::{self as clif, ConstantData, Endianness, InstBuilder, MemFlagsData};
use rootwise::ir::{Lanes, Value, VectorOp, VectorOperand};

use super::arithmetic::condition_codes;
use super::values::word_type;
use super::{Translator, Unsupported};

fn vector_type(lanes: Lanes) -> clif::Type {
    match lanes {
        Lanes::I8x16 => clif::types::I8X16,
        Lanes::I16x8 => clif::types::I16X8,
        Lanes::I32x4 => clif::types::I32X4,
        Lanes::I64x2 => clif::types::I64X2,
        Lanes::F32x4 => clif::types::F32X4,
        Lanes::F64x2 => clif::types::F64X2,
    }
}

impl Translator<'_, '_> {
    pub(super) fn vector(
        &mut self,
        op: VectorOp,
        lanes: Lanes,
        operands: &[Value],
    ) -> Result<clif::Value, Unsupported> {
        use VectorOp::*;
        let (ty, is_float) = (vector_type(lanes), lanes.is_float());
        let mut args = self.words(operands);
        for (arg, &kind) in args.iter_mut().zip(op.operands()) {
            *arg = match kind {
                VectorOperand::Scalar => self.resize(*arg, ty.lane_type()),
                VectorOperand::Vector => self.cast(*arg, vector_type(op.source(lanes))),
                _ => *arg,
            };
        }
        let lane = || self.source.literal(operands[1]).expect("a lane is a literal") as u8;
        let result = match (op, op.condition().map(condition_codes)) {
            (_, Some((_, Some(code)))) if is_float => self.b.ins().fcmp(code, args[0], args[1]),
            (_, Some((code, _))) => self.b.ins().icmp(code, args[0], args[1]),
            (Splat, _) => self.b.ins().splat(ty, args[0]),
            (Extract, _) => {
                let lane = lane();
                self.b.ins().extractlane(args[0], lane)
            }
            (Insert, _) => {
                let lane = lane();
                self.b.ins().insertlane(args[0], args[2], lane)
            }
            (Shuffle, _) => {
                let pattern = self.vector_bytes(operands[2]);
                let pattern = self.b.func.dfg.immediates.push(pattern);
                self.b.ins().shuffle(args[0], args[1], pattern)
            }
            (Add, _) if is_float => self.b.ins().fadd(args[0], args[1]),
            (Sub, _) if is_float => self.b.ins().fsub(args[0], args[1]),
            (Mul, _) if is_float => self.b.ins().fmul(args[0], args[1]),
            (Add, _) => self.b.ins().iadd(args[0], args[1]),
            (Sub, _) => self.b.ins().isub(args[0], args[1]),
            (Select, _) => self.b.ins().bitselect(args[0], args[1], args[2]),
            (Bitmask, _) if !is_float => self.b.ins().vhigh_bits(I32, args[0]),
            (All, _) => self.b.ins().vall_true(args[0]),
            (FromSigned, _) => self.b.ins().fcvt_from_sint(ty, args[0]),
            (Promote, _) => self.b.ins().fvpromote_low(args[0]),
            _ => return Err(Unsupported(op.name())),
        };
        Ok(match word_type(op.result(lanes)) {
            I8X16 => self.cast(result, I8X16),
            scalar => self.resize(result, scalar),
        })
    }

    pub(super) fn vector_constant(&mut self, value: Value) -> clif::Value {
        let bytes = self.vector_bytes(value);
        let constant = self.b.func.dfg.constants.insert(bytes);
        self.b.ins().vconst(I8X16, constant)
    }

    fn vector_bytes(&self, value: Value) -> ConstantData {
        let bits = self.source.vector_literal(value).expect("it is a constant vector");
        bits.to_le_bytes().as_slice().into()
    }

    fn cast(&mut self, vector: clif::Value, to: clif::Type) -> clif::Value {
        let flags = MemFlagsData::new().with_endianness(Endianness::Little);
        match self.b.func.dfg.value_type(vector) {
            from if from == to => vector,
            _ => self.b.ins().bitcast(to, flags, vector),
        }
    }

    fn resize(&mut self, scalar: clif::Value, to: clif::Type) -> clif::Value {
        match self.b.func.dfg.value_type(scalar).bits().cmp(&to.bits()) {
            Ordering::Less => self.b.ins().uextend(to, scalar),
            Ordering::Equal => scalar,
            Ordering::Greater => self.b.ins().ireduce(to, scalar),
        }
    }
}

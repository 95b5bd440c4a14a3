//! Instruction selection for arm64.
//!
//! An `i32` may have anything in the upper half of its register, but each instruction chosen for
//! one clears that half.

mod atomic;
mod condition;
mod float;
mod integer;
mod vector;

use std::ops::{Deref, DerefMut};

use rootwise_codegen::ir::{self, Binary, Op, Order, Storage, TagOp, Type, Value};
use rootwise_codegen::lower::{Address, Lowering};
use rootwise_codegen::lsra::RegClass;
use rootwise_codegen::machine::Var;

use crate::Arm64;
use crate::encoding::{Access, Bitwise, Extend, Opcode, Size, Sum};
use crate::inst::{Compute, Index, Inst, Mem};
use crate::registers::ZR;

/// The shared lowering context, with arm64's rules as its methods.
pub(crate) struct Selector<'s, 'a>(pub(crate) &'s mut Lowering<'a, Arm64>);

impl<'a> Deref for Selector<'_, 'a> {
    type Target = Lowering<'a, Arm64>;

    fn deref(&self) -> &Self::Target {
        self.0
    }
}

impl DerefMut for Selector<'_, '_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.0
    }
}

impl Selector<'_, '_> {
    pub(crate) fn lower(&mut self, inst: ir::Inst) {
        let dst = self.result(inst);
        let lowered = match *self.function().op(inst) {
            Op::Unary(op, a) if self.ty(a).is_float() => self.float_unary(op, a).to(dst),
            Op::Unary(op, a) => self.unary(op, a).to(dst),
            Op::Binary(op, a, b) if self.ty(a).is_float() => self.float_binary(op, dst, a, b),
            Op::Binary(op, a, b) => self.binary(op, a, b).to(dst),
            Op::Checked(op, a, b) => return self.checked(op, dst, a, b),
            Op::Divide { op, args: [a, b], .. } => self.divide(op, a, b).to(dst),
            Op::Compare(condition, a, b) => self.set_if(dst, condition, a, b),
            Op::Convert(op, to, a) => self.conversion(op, to, dst, a),
            Op::Tag(op, a) => self.tag(op, dst, a),
            Op::Vector { op, lanes, operands } => {
                return self.vector(op, lanes, dst, self.function().list(operands));
            }
            Op::Select(condition, a, b) => self.select(dst, condition, a, b),
            Op::Load(storage, address) => self.load(Access::load(storage), storage, dst, address),
            Op::Store(storage, address, value) => self.store(storage, address, value),
            Op::Atomic { .. } => self.atomic(dst, self.atomic_access(inst)),
            Op::Fence(Order::Acquire) => Inst::Barrier(Opcode::DMB_ISHLD),
            Op::Fence(_) => Inst::Barrier(Opcode::DMB_ISH),
            Op::AddressOf(address) => Inst::AddressOf { dst, mem: self.mem(address, Type::I64) },
            Op::Distance(a, b) => self.both(Opcode::sum(Sum::Sub, Size::S64), a, b).to(dst),
            Op::Switch(value, cases, _) => Inst::Switch {
                size: self.size(value),
                value: self.var(value),
                cases,
                temp: Var::TEMP,
            },
            ref op => unreachable!("morph or the shared lowering handles `{}`", op.name()),
        };
        self.push(lowered);
    }

    fn load(&mut self, access: Access, storage: Storage, dst: Var, address: ir::Address) -> Inst {
        Inst::Load { access, holds: storage.ty(), dst, mem: self.mem(address, storage.ty()) }
    }

    fn store(&mut self, storage: Storage, address: ir::Address, value: Value) -> Inst {
        let holds = storage.ty();
        let is_float = (holds.is_float() || holds == Type::V128) && self.literal(value) != Some(0);
        let class = if is_float { RegClass::Float } else { RegClass::Int };
        let (access, mem) = (Access::store(storage.bytes(), class), self.mem(address, holds));
        Inst::Store { access, holds, src: self.var_or_zero(value), mem }
    }

    #[inline]
    fn mem(&mut self, address: ir::Address, holds: Type) -> Mem {
        let Address { base, index, offset } = self.address(address, holds);
        let index = index.map(|(index, scale)| {
            let (value, extend) = self.extended(index).unwrap_or((index, Extend::Whole));
            let may_go_first = !self.is_fully_interruptible();
            Index { value: self.var(value), extend, shift: scale.log2(), may_go_first }
        });
        Mem { base, index, offset }
    }

    fn tag(&mut self, op: TagOp, dst: Var, a: Value) -> Inst {
        let (op, bits, conversion) = self.tag_arithmetic(op);
        // The tag's bits are known to be clear in a ref and set in a word, so a sum does as well.
        let (op, sum) = match op {
            Binary::Or => (Bitwise::Orr, Some(Sum::Add)),
            Binary::Xor => (Bitwise::Eor, Some(Sum::Sub)),
            _ => (Bitwise::And, None),
        };
        let immediate = Opcode::bitwise_immediate(op, Size::S64, bits)
            .or_else(|| Opcode::sum_immediate(sum?, Size::S64, bits as i64));
        let word = self.var(a);
        let compute = match immediate {
            Some(op) => Compute::unary(op, word),
            None => Compute::binary(
                Opcode::bitwise(op, Size::S64),
                word,
                self.constant(Type::I64, bits),
            ),
        };
        Inst::Compute { compute, dst, conversion: Some(conversion) }
    }

    #[inline]
    fn size(&self, value: Value) -> Size {
        self.ty(value).into()
    }

    /// For a field in which register 31 is zero.
    #[inline]
    fn var_or_zero(&mut self, value: Value) -> Var {
        if self.literal(value) == Some(0) { ZR.into() } else { self.var(value) }
    }

    #[inline]
    fn one(&mut self, op: Opcode, a: Value) -> Compute {
        Compute::unary(op, self.var(a))
    }

    #[inline]
    fn both(&mut self, op: Opcode, a: Value, b: Value) -> Compute {
        Compute::binary(op, self.var(a), self.var(b))
    }

    /// Appends an instruction that computes an intermediate value.
    fn keep(&mut self, ty: Type, compute: Compute) -> Var {
        self.step(ty, |dst| compute.to(dst))
    }
}

//! Instruction selection for riscv64.
//!
//! An `i32` is always sign-extended in its register, as the ABI has it. Comparisons, signed or not,
//! then work on whole registers, and `w` instructions keep the form.

mod atomic;
mod bits;
mod condition;
mod float;
mod integer;

use std::ops::{Deref, DerefMut};

use rootwise_codegen::Feature;
use rootwise_codegen::ir::{
    self, Binary, Conversion, Definition, Function, Op, Storage, TagOp, Type, Unary, Value,
};
use rootwise_codegen::lower::{Address, Lowering};
use rootwise_codegen::lsra::RegClass;
use rootwise_codegen::machine::{Base, Var};

use crate::Riscv64;
use crate::encoding::{Access, Opcode, Size, is_immediate};
use crate::inst::{Compute, Inst, Mem, Sum};
use crate::registers::ZERO;

/// Sign extension is free, and so is zero extension of what is never negative.
pub(crate) fn is_free(function: &Function, conversion: Conversion, operand: Value) -> bool {
    let is_natural = |value| function.literal(value).is_some_and(|literal| literal >= 0);
    match (conversion, function.definition(operand)) {
        (Conversion::SignExtend, _) => true,
        (Conversion::ZeroExtend, Definition::Result(inst)) => match *function.op(inst) {
            Op::Binary(Binary::And, a, b) => is_natural(a) || is_natural(b),
            Op::Binary(Binary::Shr, _, count) => {
                function.literal(count).is_some_and(|n| n % 32 != 0)
            }
            Op::Unary(Unary::Clz | Unary::Ctz | Unary::Popcount, _)
            | Op::Load(Storage::U8 | Storage::U16, _)
            | Op::Compare(..) => true,
            _ => false,
        },
        (Conversion::ZeroExtend, _) => is_natural(operand),
        _ => false,
    }
}

/// The shared lowering context, with riscv64's rules as its methods.
pub(crate) struct Selector<'s, 'a>(pub(crate) &'s mut Lowering<'a, Riscv64>);

impl<'a> Deref for Selector<'_, 'a> {
    type Target = Lowering<'a, Riscv64>;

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
            Op::Unary(op, a) if self.ty(a).is_float() => self.float_unary(op, dst, a),
            Op::Unary(op, a) => self.unary(op, a).to(dst),
            Op::Binary(op, a, b) if self.ty(a).is_float() => self.float_binary(op, dst, a, b),
            Op::Binary(op, a, b) => self.binary(op, a, b).to(dst),
            Op::Checked(op, a, b) => return self.checked(op, dst, a, b),
            Op::Divide { op, args: [a, b], .. } => self.divide(op, a, b).to(dst),
            Op::Compare(condition, a, b) => self.set_if(dst, condition, a, b),
            Op::Convert(op, to, a) => self.conversion(op, to, dst, a),
            Op::Tag(op, a) => self.tag(op, dst, a),
            Op::Vector { .. } => unreachable!("the function has been scalarized"),
            Op::Select(condition, a, b) => self.select(dst, condition, a, b),
            Op::Load(storage, address) => Inst::Load {
                access: Access::load(storage),
                dst,
                mem: self.mem(address, storage.ty()),
            },
            Op::Store(storage, address, value) => self.store(storage, address, value),
            Op::Atomic { .. } => return self.atomic(dst, self.atomic_access(inst)),
            Op::Fence(order) => atomic::fence(order),
            Op::AddressOf(address) => {
                let sum = self.sum(address, Type::I64);
                self.address_of(sum, dst)
            }
            Op::Distance(a, b) => self.both(Opcode::SUB, a, b).to(dst),
            Op::Switch(value, cases, _) => {
                Inst::Switch { value: self.var(value), cases, temp: Var::TEMP }
            }
            ref op => unreachable!("morph or the shared lowering handles `{}`", op.name()),
        };
        self.push(lowered);
    }

    fn store(&mut self, storage: Storage, address: ir::Address, value: Value) -> Inst {
        let mem = self.mem(address, storage.ty());
        let (class, src) = match self.ty(value) {
            _ if self.literal(value) == Some(0) => (RegClass::Int, ZERO.into()),
            Type::F32 | Type::F64 => (RegClass::Float, self.var(value)),
            _ => (RegClass::Int, self.low_half(value)),
        };
        Inst::Store { access: Access::store(storage.bytes(), class), src, mem }
    }

    #[inline]
    fn sum(&mut self, address: ir::Address, holds: Type) -> Sum {
        let Address { base, index, offset } = self.address(address, holds);
        Sum { base, index: index.map(|(index, scale)| (self.var(index), scale.log2())), offset }
    }

    #[inline]
    fn mem(&mut self, address: ir::Address, holds: Type) -> Mem {
        let mut sum = self.sum(address, holds);
        let is_pointer = self.ty(address.base()).is_pointer();
        let is_whole = is_pointer && self.is_fully_interruptible();
        if matches!(sum.base, Base::Reg(_))
            && (sum.index.is_some() || (is_whole && !is_immediate(sum.offset.into())))
        {
            // The access adds the offset, unless a collection could see the sum without it.
            let offset = if is_whole { 0 } else { sum.offset };
            let part = self.temp(if is_pointer { Type::Byref } else { Type::I64 });
            let inst = self.address_of(Sum { offset: sum.offset - offset, ..sum }, part);
            self.push(inst);
            sum = Sum { base: Base::Reg(part), index: None, offset };
        }
        Mem { sum, temp: sum.index.map(|_| Var::TEMP), holds }
    }

    /// Sums the integers first, and adds the base once. In registers of the allocator's, the steps
    /// compress.
    fn address_of(&mut self, sum: Sum, dst: Var) -> Inst {
        let Sum { base: Base::Reg(base), index: Some((mut index, mut shift)), offset } = sum else {
            return Inst::AddressOf { dst, sum };
        };
        if offset % (1 << shift) != 0 {
            return Inst::AddressOf { dst, sum };
        }
        if offset != 0 {
            index = self.keep_by(Opcode::ADD, index, (offset >> shift).into());
        }
        if shift != 0 && !self.features().has(Feature::Zba) {
            index = self.keep_by(Opcode::SLL, index, std::mem::take(&mut shift).into());
        }
        Compute::binary(Opcode::shift_add(shift), index, base).to(dst)
    }

    fn tag(&mut self, op: TagOp, dst: Var, a: Value) -> Inst {
        let (op, bits, conversion) = self.tag_arithmetic(op);
        // The tag's bits are known to be clear in a ref and set in a word, so a small tag can be
        // added and subtracted, which compresses.
        let (op, bits) = match (op, bits as i64) {
            (Binary::Or, tag @ 1..0x800) => (Opcode::ADD, tag),
            (Binary::Xor, tag @ 1..0x800) => (Opcode::ADD, -tag),
            (Binary::Or, tag) => (Opcode::OR, tag),
            (Binary::Xor, tag) => (Opcode::XOR, tag),
            (_, mask) => (Opcode::AND, mask),
        };
        let word = self.var(a);
        Inst::Compute {
            compute: self.with_constant(op, word, bits),
            dst,
            conversion: Some(conversion),
        }
    }

    #[inline]
    fn size(&self, value: Value) -> Size {
        self.ty(value).into()
    }

    /// The register that holds an integer or a pointer.
    #[inline]
    fn var_or_zero(&mut self, value: Value) -> Var {
        if self.literal(value) == Some(0) { ZERO.into() } else { self.var(value) }
    }

    /// The same for an instruction that ignores the upper half of an `i32`.
    #[inline]
    fn low_half(&mut self, value: Value) -> Var {
        match self.fold(value) {
            Some(&Op::Convert(Conversion::Narrow, _, wide)) => self.var(wide),
            _ => self.var_or_zero(value),
        }
    }

    #[inline]
    fn both(&mut self, op: Opcode, a: Value, b: Value) -> Compute {
        Compute::binary(op, self.var(a), self.var(b))
    }

    /// `op` must have a form with an immediate.
    fn with_constant(&mut self, op: Opcode, a: Var, constant: i64) -> Compute {
        match is_immediate(constant) {
            true => Compute::unary(op.by(constant), a),
            false => Compute::binary(op, a, self.constant(Type::I64, constant as u64)),
        }
    }

    /// Appends an instruction that computes an intermediate integer.
    #[inline]
    fn keep(&mut self, compute: Compute) -> Var {
        self.step(Type::I64, |dst| compute.to(dst))
    }

    /// [`keep`](Self::keep), for an instruction with two sources.
    fn keep_of(&mut self, op: Opcode, a: Var, b: Var) -> Var {
        self.keep(Compute::binary(op, a, b))
    }

    /// [`keep`](Self::keep), for an instruction with a source and a constant.
    fn keep_by(&mut self, op: Opcode, a: Var, constant: i64) -> Var {
        let compute = self.with_constant(op, a, constant);
        self.keep(compute)
    }
}

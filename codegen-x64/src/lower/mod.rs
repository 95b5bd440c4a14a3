//! Instruction selection for x64.

mod atomic;
mod condition;
mod float;
mod integer;
mod operand;
mod vector;

use std::ops::{Deref, DerefMut};

use rootwise_codegen::ir::{self, Binary, Op, Order, Storage, TagOp, Type, Value};
use rootwise_codegen::lower::Lowering;
use rootwise_codegen::machine::Var;

use crate::X64;
use crate::inst::{Alu, Inst, Mem, Read, Ri, Rm, Rmi, Size, Then};

/// The shared lowering context, with x64's rules as its methods.
pub(crate) struct Selector<'s, 'a>(pub(crate) &'s mut Lowering<'a, X64>);

impl<'a> Deref for Selector<'_, 'a> {
    type Target = Lowering<'a, X64>;

    fn deref(&self) -> &Self::Target {
        self.0
    }
}

impl DerefMut for Selector<'_, '_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.0
    }
}

pub(crate) fn probe(dst: Var, pointer: Var, storage: Storage) -> Inst {
    Inst::Read { op: Read::Move(storage), size: Size::S32, dst, src: Rm::Mem(Mem::at(pointer, 0)) }
}

impl Selector<'_, '_> {
    pub(crate) fn lower(&mut self, inst: ir::Inst) {
        let function = self.function();
        let dst = self.result(inst);
        let lowered = match *function.op(inst) {
            Op::Unary(op, a) if self.ty(a).is_float() => self.float_unary(op, dst, a),
            Op::Unary(op, a) => self.unary(op, dst, a),
            Op::Binary(op, a, b) if self.ty(a).is_float() => self.float_binary(op, dst, a, b),
            Op::Binary(op, a, b) => self.binary(op, dst, a, b),
            Op::Checked(op, a, b) => self.checked(op, dst, a, b),
            Op::Divide { op, args: [a, b], .. } => self.divide(op, dst, a, b),
            Op::Compare(condition, a, b) => {
                Inst::SetIf { test: self.compare(condition, a, b), dst }
            }
            Op::Convert(op, to, a) => self.conversion(op, to, dst, a),
            Op::Tag(op, a) => self.tag(op, dst, a),
            Op::Vector { op, lanes, operands } => {
                return self.vector(op, lanes, dst, self.function().list(operands));
            }
            Op::Select(condition, a, b) => self.select(dst, condition, a, b),
            Op::Load(storage, address) => {
                let src = Rm::Mem(self.mem(address, storage.ty()));
                Inst::Read { op: Read::Move(storage), size: storage.ty().into(), dst, src }
            }
            Op::Store(storage, address, value) => self.store(storage, address, value),
            Op::Atomic { .. } => self.atomic(dst, self.atomic_access(inst)),
            Op::Fence(Order::Sequential) => Inst::Fence,
            Op::Fence(_) => return,
            Op::AddressOf(address) => {
                let mem = self.mem(address, Type::I64);
                Inst::Lea { size: Size::S64, dst, mem, then: Then::Nothing }
            }
            Op::Distance(a, b) => {
                let (lhs, rhs) = (self.var(a), self.rmi(b));
                Inst::Alu { op: Alu::Sub, size: Size::S64, dst, lhs, rhs, then: Then::Nothing }
            }
            Op::Switch(value, cases, _) => {
                let (size, value) = (self.size(value), self.var(value));
                Inst::Switch { size, value, cases, temps: [Var::TEMP; 2] }
            }
            ref op => unreachable!("morph or the shared lowering handles `{}`", op.name()),
        };
        self.push(lowered);
    }

    fn store(&mut self, storage: Storage, address: ir::Address, value: Value) -> Inst {
        let mem = self.mem(address, storage.ty());
        if let Some((op, operand)) = self.update(storage, address, value) {
            return Inst::Update { op, size: self.size(value), mem, src: self.ri(operand) };
        }
        let src = match self.function().literal(value) {
            // Only as many bits as the storage has are written.
            Some(bits) if storage.bytes() <= 4 => Ri::Imm(bits as i32),
            Some(0) => Ri::Imm(0),
            // Any other tagged constant goes through a register, where it gets its kind.
            _ if storage == Storage::Tagged || storage == Storage::F64 => Ri::Reg(self.var(value)),
            _ => self.ri(value),
        };
        Inst::Store { storage, mem, src }
    }

    /// How `value` is made from the integer that it is to overwrite, if memory can do that in place.
    fn update(&self, storage: Storage, at: ir::Address, value: Value) -> Option<(Alu, Value)> {
        let (Storage::I32 | Storage::I64, &Op::Binary(op, a, b)) = (storage, self.fold(value)?)
        else {
            return None;
        };
        let op = match op {
            Binary::Add => Alu::Add,
            Binary::Sub => Alu::Sub,
            Binary::And => Alu::And,
            Binary::Or => Alu::Or,
            Binary::Xor => Alu::Xor,
            _ => return None,
        };
        let is_old = |operand| self.foldable_load(operand) == Some(at);
        is_old(a).then_some((op, b)).or((op != Alu::Sub && is_old(b)).then_some((op, a)))
    }

    fn tag(&mut self, op: TagOp, dst: Var, a: Value) -> Inst {
        let (op, bits, conversion) = self.tag_arithmetic(op);
        let (lhs, size, then) = (self.var(a), Size::S64, Then::Convert(conversion));
        let alu = |op, rhs| Inst::Alu { op, size, dst, lhs, rhs, then };
        let add = |tag| Inst::Lea { size, dst, mem: Mem::at(lhs, tag), then };
        let literal = Rmi::Rm(Rm::literal(bits));
        match (op, i32::try_from(bits).ok()) {
            (Binary::Or, tag) => tag.map_or(alu(Alu::Or, literal), add),
            (Binary::Xor, tag) => tag.map_or(alu(Alu::Xor, literal), |tag| add(-tag)),
            (_, mask) => alu(Alu::And, mask.map_or(literal, Rmi::Imm)),
        }
    }

    fn size(&self, value: Value) -> Size {
        self.ty(value).into()
    }
}

//! The vocabulary that expansions are written in.

use cranelift_entity::EntityRef;

use super::{Refusal, Rewriter, Routine};
use crate::function::BlockData;
use crate::host::{ContextField, Word};
use crate::validate::{check_signature, result_types};
use crate::{
    Address, Binary, Block, Call, Callee, Condition, Constant, Conversion, Inst, Lanes, Op,
    Storage, Type, Value, VectorOp,
};

impl Rewriter<'_> {
    /// Schedules `inst` with a new operation and its old results.
    pub(super) fn replace(&mut self, inst: Inst, op: Op) {
        self.function.insts[inst].op = op;
        self.buffers.schedule.push(inst);
    }

    /// Has every use of `old` take `new` instead, once the sweep is over.
    pub(super) fn alias(&mut self, old: Value, new: Value) {
        self.buffers.aliases.set(old, new);
    }

    /// Schedules a new instruction that has no result.
    pub(super) fn effect(&mut self, op: Op) {
        let inst = self.function.add_inst(op, &[], self.position);
        self.buffers.schedule.push(inst);
    }

    /// Schedules a new instruction that has one result.
    pub(super) fn emit(&mut self, op: Op, ty: Type) -> Value {
        let result = Value::new(self.function.value_bound());
        let inst = self.function.add_inst(op, &[ty], self.position);
        self.buffers.schedule.push(inst);
        result
    }

    /// A block that is as cold as the current one.
    pub(super) fn new_block(&mut self) -> Block {
        let cold = self.function.is_cold(self.block);
        self.function.blocks.push(BlockData { cold, ..BlockData::default() })
    }

    /// Ends the current block, which has its terminator, and starts `block`.
    pub(super) fn continue_in(&mut self, block: Block) {
        self.end_block();
        self.block = block;
    }

    pub(super) fn end_block(&mut self) {
        let end = self.buffers.schedule.len() as u32;
        self.function.blocks[self.block].insts = std::mem::replace(&mut self.block_start, end)..end;
        self.buffers.order.push(self.block);
    }

    pub(super) fn int(&mut self, ty: Type, value: i64) -> Value {
        let bits = if ty.bits() == 32 { (value as u32).into() } else { value as u64 };
        self.function.add_constant(ty, Constant::Bits(bits))
    }

    pub(super) fn zero(&mut self, ty: Type) -> Value {
        let zero = self.zeros[ty as usize].unwrap_or_else(|| self.int(ty, 0));
        *self.zeros[ty as usize].insert(zero)
    }

    pub(super) fn word(&mut self, word: Word) -> Value {
        let constant = match word {
            Word::Bits(bits) => Constant::Bits(bits),
            Word::Address(symbol) => Constant::Symbol(self.function.symbols.push(symbol)),
        };
        self.function.add_constant(Type::I64, constant)
    }

    pub(super) fn with_int(&mut self, op: Binary, a: Value, b: i64) -> Value {
        let ty = self.function.ty(a);
        let b = self.int(ty, b);
        self.emit(Op::Binary(op, a, b), ty)
    }

    pub(super) fn compare(&mut self, condition: Condition, a: Value, b: Value) -> Value {
        self.emit(Op::Compare(condition, a, b), Type::I32)
    }

    pub(super) fn convert(&mut self, op: Conversion, to: Type, a: Value) -> Value {
        self.emit(Op::Convert(op, to, a), to)
    }

    /// The `i64` at byte 0 or 8 of a vector.
    pub(super) fn half_of(&mut self, vector: Value, offset: u32) -> Value {
        let lane = self.int(Type::I32, (offset / 8).into());
        self.on_halves(VectorOp::Extract, &[vector, lane], Type::I64)
    }

    /// The vector with other bits there.
    pub(super) fn with_half(&mut self, vector: Value, offset: u32, half: Value) -> Value {
        let lane = self.int(Type::I32, (offset / 8).into());
        self.on_halves(VectorOp::Insert, &[vector, lane, half], Type::V128)
    }

    pub(super) fn vector_of(&mut self, low: Value, high: Value) -> Value {
        let lows = self.on_halves(VectorOp::Splat, &[low], Type::V128);
        self.with_half(lows, 8, high)
    }

    fn on_halves(&mut self, op: VectorOp, operands: &[Value], ty: Type) -> Value {
        let operands = self.function.add_list(operands);
        self.emit(Op::Vector { op, lanes: Lanes::I64x2, operands }, ty)
    }

    pub(super) fn load_context(&mut self, storage: Storage, field: ContextField) -> Value {
        let add = || self.function.add_constant(Type::I64, Constant::Context);
        let context = *self.context.get_or_insert_with(add);
        self.emit(Op::Load(storage, Address::new(context, field.0).unchecked()), storage.ty())
    }

    /// Enters a routine in the function's tables, if it can be called with `params` to give
    /// `results`.
    pub(super) fn import(
        &mut self,
        callee: Callee,
        params: &[Type],
        results: &[Type],
    ) -> Result<Routine, Refusal> {
        match callee.signature.returns {
            true => self.import_any(callee, params, results),
            false => Err(format!("the host's `{}` must return", callee.symbol)),
        }
    }

    /// The same for one that may never return.
    pub(super) fn import_any(
        &mut self,
        callee: Callee,
        params: &[Type],
        results: &[Type],
    ) -> Result<Routine, Refusal> {
        let Callee { symbol, signature } = callee;
        if !signature.param_types().eq(params.iter().copied())
            || !signature.result_types().eq(results.iter().copied())
            || !signature.is_flat()
        {
            let list =
                |types: &[Type]| types.iter().map(|ty| ty.name()).collect::<Vec<_>>().join(", ");
            let (params, results) = (list(params), list(results));
            return Err(format!(
                "the host's `{symbol}` must take ({params}) and return ({results})"
            ));
        }
        check_signature(&signature)
            .map_err(|cause| format!("in the host's `{symbol}`, {cause}"))?;
        let target = self.word(Word::Address(symbol));
        Ok(Routine { target, signature: self.function.signatures.push(signature) })
    }

    pub(super) fn call(&mut self, Routine { target, signature }: Routine, args: &[Value]) -> Call {
        let call = Call { target, signature, args: self.function.add_list(args) };
        debug_assert_eq!(result_types(self.function, &Op::Call(call)).err(), None);
        call
    }
}

//! One method for each instruction that does not end a block.

use std::sync::Arc;

use super::{Builder, intern};
use crate::{
    Address, Atomic, Binary, BumpPlan, Call, Callee, Checked, Condition, Conversion, Division,
    Lanes, Layout, Op, Order, Signature, Storage, Symbol, TagOp, Trap, Type, Unary, Value,
    VectorOp,
};

/// Arithmetic.
impl Builder {
    /// See [`Unary`].
    pub fn unary(&mut self, op: Unary, a: Value) -> Value {
        self.value(Op::Unary(op, a))
    }

    /// See [`Binary`].
    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        self.value(Op::Binary(op, a, b))
    }

    /// See [`Checked`].
    pub fn checked(&mut self, op: Checked, a: Value, b: Value) -> Value {
        self.value(Op::Checked(op, a, b))
    }

    /// See [`Division`].
    pub fn divide(&mut self, op: Division, a: Value, b: Value) -> Value {
        self.value(Op::Divide { op, args: [a, b], checked: true })
    }

    /// Divides where the divisor is known not to be zero, nor -1 under the least signed dividend.
    pub fn divide_unchecked(&mut self, op: Division, a: Value, b: Value) -> Value {
        self.value(Op::Divide { op, args: [a, b], checked: false })
    }

    /// See [`Condition`].
    pub fn compare(&mut self, condition: Condition, a: Value, b: Value) -> Value {
        self.value(Op::Compare(condition, a, b))
    }

    /// See [`Conversion`].
    pub fn convert(&mut self, op: Conversion, to: Type, a: Value) -> Value {
        self.value(Op::Convert(op, to, a))
    }

    /// See [`TagOp`].
    pub fn tag(&mut self, op: TagOp, a: Value) -> Value {
        self.value(Op::Tag(op, a))
    }

    /// `a` if `condition` is not zero, else `b`.
    pub fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        self.value(Op::Select(condition, a, b))
    }

    /// See [`VectorOp`].
    pub fn vector(&mut self, op: VectorOp, lanes: Lanes, operands: &[Value]) -> Value {
        let operands = self.add_list(operands);
        self.value(Op::Vector { op, lanes, operands })
    }
}

/// Memory and objects.
impl Builder {
    /// Reads memory.
    pub fn load(&mut self, storage: Storage, address: impl Into<Address>) -> Value {
        self.value(Op::Load(storage, address.into()))
    }

    /// Writes memory, with the host's barrier if it stores a pointer.
    pub fn store(&mut self, storage: Storage, address: impl Into<Address>, value: Value) {
        self.append(Op::Store(storage, address.into(), value));
    }

    /// Accesses aligned memory indivisibly, with the host's barriers if it holds a pointer. Gives
    /// what it held before, unless this is a store.
    pub fn atomic(
        &mut self,
        op: Atomic,
        storage: Storage,
        address: impl Into<Address>,
        operands: &[Value],
        order: Order,
    ) -> Option<Value> {
        let (address, operands) = (address.into(), self.add_list(operands));
        let results = self.append(Op::Atomic { op, order, storage, address, operands });
        op.reads()
            .then(|| results.map_or_else(|| self.zero(storage.ty()), |results| results.get(0)))
    }

    /// Orders the accesses before it with those after it.
    pub fn fence(&mut self, order: Order) {
        self.append(Op::Fence(order));
    }

    /// An address as a `byref`. It must lie between its object's start and one past its end.
    pub fn address_of(&mut self, address: impl Into<Address>) -> Value {
        self.value(Op::AddressOf(address.into()))
    }

    /// The bytes from `b` up to `a`, two byrefs into one object.
    pub fn distance(&mut self, a: Value, b: Value) -> Value {
        self.value(Op::Distance(a, b))
    }

    /// The object in the immutable cell named `cell`.
    pub fn heap_constant(&mut self, cell: impl Into<Symbol>) -> Value {
        let cell = self.symbol(cell);
        self.value(Op::HeapConstant(cell))
    }

    /// Allocates a zeroed object. It takes a length if, and only if, its layout has a tail.
    pub fn new_object(&mut self, layout: &Layout, length: Option<Value>) -> Value {
        let layout = intern(&mut self.layouts, &mut self.function.layouts, layout);
        self.value(Op::New(layout, length))
    }

    /// Copies a struct between two byrefs, with the host's barriers. They must be equal, or the
    /// structs apart. The padding at `to` is left unwritten.
    pub fn copy(&mut self, layout: &Layout, to: Value, from: Value) {
        let layout = intern(&mut self.structs, &mut self.function.structs, layout);
        self.append(Op::Copy(layout, to, from));
    }

    /// Zeroes the struct at a byref, with the host's barriers.
    pub fn clear(&mut self, layout: &Layout, at: Value) {
        let layout = intern(&mut self.structs, &mut self.function.structs, layout);
        self.append(Op::Clear(layout, at));
    }

    /// The address of this thread's copy of the thread-local `symbol`, as an `i64`.
    pub fn thread_address(&mut self, symbol: impl Into<Symbol>) -> Value {
        let symbol = self.symbol(symbol);
        self.value(Op::ThreadAddress(symbol))
    }

    /// Keeps a pointer's object alive up to here.
    pub fn keep_alive(&mut self, pointer: Value) {
        self.append(Op::KeepAlive(pointer));
    }
}

/// Checks.
impl Builder {
    /// Traps if a `ref` or `byref` is null.
    pub fn check_null(&mut self, pointer: Value) {
        self.append(Op::CheckNull(pointer));
    }

    /// Traps unless `index < length`, both unsigned.
    pub fn check_bounds(&mut self, index: Value, length: Value) {
        self.append(Op::CheckBounds(index, length));
    }

    /// Traps if `condition` is not zero.
    pub fn trap_if(&mut self, condition: Value, trap: Trap) {
        self.append(Op::TrapIf(condition, trap));
    }

    /// Lets a waiting collection run. Loops get a poll without asking.
    pub fn poll(&mut self) {
        self.append(Op::Poll);
    }

    /// What a filter or a catch is running for. Ask once, in its first block.
    pub fn exception(&mut self) -> Value {
        self.value(Op::Exception)
    }
}

/// Calls. A struct argument is given as a byref to it. A call that returns a struct has no results,
/// but takes one more argument: the byref at which to put it.
impl Builder {
    /// Calls a function by name, and gives its results.
    pub fn call(&mut self, callee: &Callee, args: &[Value]) -> Vec<Value> {
        let target = self.symbol(&callee.symbol);
        self.call_indirect(target, &callee.signature, args)
    }

    /// Calls the function at the `i64` address `target`, and gives its results.
    pub fn call_indirect(
        &mut self,
        target: Value,
        signature: &Arc<Signature>,
        args: &[Value],
    ) -> Vec<Value> {
        let call = self.prepare_call(target, signature, args);
        match self.append(Op::Call(call)) {
            Some(results) => results.iter().collect(),
            None if signature.struct_result().is_some() => Vec::new(),
            None => signature.result_types().map(|ty| self.zero(ty)).collect(),
        }
    }

    pub(super) fn prepare_call(
        &mut self,
        target: Value,
        signature: &Arc<Signature>,
        args: &[Value],
    ) -> Call {
        let signature = intern(&mut self.signatures, &mut self.function.signatures, signature);
        Call { target, signature, args: self.add_list(args) }
    }

    fn prepare_direct_call(&mut self, callee: &Callee, args: &[Value]) -> Call {
        let target = self.symbol(&callee.symbol);
        self.prepare_call(target, &callee.signature, args)
    }
}

/// The primitives that morph expands into. A front end may use them too.
impl Builder {
    /// Calls a function that has no results, out of line, if `condition` is not zero.
    pub fn call_if(&mut self, condition: Value, callee: &Callee, args: &[Value]) {
        let call = self.prepare_direct_call(callee, args);
        self.append(Op::CallIf(condition, call));
    }

    /// Opens a region in which no collection starts. It must end in the same block.
    pub fn begin_no_gc(&mut self) {
        self.append(Op::NoGcBegin);
    }

    /// Closes the innermost no-GC region.
    pub fn end_no_gc(&mut self) {
        self.append(Op::NoGcEnd);
    }

    /// See [`Op::Bump`].
    pub(crate) fn bump(
        &mut self,
        plan: BumpPlan,
        size: Value,
        refill: &Callee,
        args: &[Value],
    ) -> Value {
        let refill = self.prepare_direct_call(refill, args);
        let plan = self.function.bumps.push(plan);
        self.value(Op::Bump { plan, size, refill })
    }
}

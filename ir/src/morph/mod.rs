//! Morph: from what front ends like to write to what targets can lower.
//!
//! Allocation, barriers, checks and polls become primitives, as the [`Host`] describes them. Rare
//! paths become `trap_if`, `call_if` and `bump`, which targets move out of line, so morph is one
//! sweep that adds no block and no edge. An instruction that has a result is rewritten in place
//! and keeps it, so no use needs updating.

mod allocation;
mod barriers;
mod checks;

use cranelift_entity::{EntityRef, SecondaryMap};

use self::barriers::Moved;
use crate::analysis::DepthFirst;
use crate::function::Position;
use crate::host::{ContextField, Host};
use crate::validate::result_types;
use crate::{
    Address, Binary, Block, Call, Callee, Condition, Constant, Definition, Error, Function, Inst,
    LayoutRef, Op, SignatureRef, Storage, TagOp, Type, Value,
};

/// Where a collection may stop compiled code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Interruptible {
    /// At calls and polls.
    #[default]
    Partial,
    /// At any instruction outside a no-GC region. Loops need no polls.
    Full,
}

/// The morph pass. Keep one to reuse its buffers.
#[derive(Debug, Default)]
pub struct Morph {
    walk: DepthFirst,
    schedule: Vec<Inst>,
    non_null: Vec<checks::NonNull>,
    allocations: SecondaryMap<LayoutRef, Option<allocation::Plan>>,
}

impl Morph {
    /// Rewrites `function` for `host`. After an error the function is of no further use.
    pub fn run(
        &mut self,
        function: &mut Function,
        host: &dyn Host,
        interruptible: Interruptible,
    ) -> Result<(), Error> {
        self.schedule.clear();
        self.allocations.clear();
        self.non_null.clear();
        self.non_null.resize(function.value_bound(), checks::NonNull::Unknown);
        check_constants(function, host).map_err(|cause| Error::in_item(function.name(), cause))?;

        let polls = host.polls();
        let adds_polls = polls.is_some() && interruptible == Interruptible::Partial;
        let polls_on_entry = adds_polls && polls.as_ref().is_some_and(|polls| polls.on_entry);
        if adds_polls {
            self.walk.compute(function);
        }
        let mut rewriter = Rewriter {
            block: function.entry(),
            function,
            host,
            buffers: self,
            position: Position::default(),
            polls: checks::PollState::new(polls),
            barriers: barriers::Answers::default(),
            zeros: [None; Type::ALL.len()],
            context: None,
        };
        for index in 0..rewriter.function.order.len() {
            let block = rewriter.function.order[index];
            let heads_loop = adds_polls && rewriter.buffers.walk.heads_loop(block);
            rewriter.block(block, heads_loop || (index == 0 && polls_on_entry))?;
        }
        std::mem::swap(&mut function.schedule, &mut self.schedule);
        Ok(())
    }
}

/// Refuses the constants that mean nothing, or something dangerous, to this host.
fn check_constants(function: &Function, host: &dyn Host) -> Result<(), String> {
    for (value, &ty) in function.types.iter().filter(|&(_, &ty)| ty == Type::Tagged) {
        if let Some(Constant::Bits(word)) = function.constant(value)
            && let tags = host.tags()
            && tags.is_ref(word)
            && word != tags.ref_tag
        {
            return Err(format!("the {ty} constant {word:#x} has the tag of a ref"));
        }
    }
    Ok(())
}

/// What is wrong with the host's answer.
type Refusal = String;

/// A routine of the host, once the function's tables know it.
#[derive(Clone, Copy, Debug)]
struct Routine {
    target: Value,
    signature: SignatureRef,
}

/// The state of one sweep. It appends each block's new instructions to `buffers.schedule`.
struct Rewriter<'a> {
    function: &'a mut Function,
    host: &'a dyn Host,
    buffers: &'a mut Morph,
    block: Block,
    /// That of the instruction being rewritten, which its expansion inherits.
    position: Position,
    polls: checks::PollState,
    barriers: barriers::Answers,
    zeros: [Option<Value>; Type::ALL.len()],
    context: Option<Value>,
}

impl Rewriter<'_> {
    fn block(&mut self, block: Block, starts_with_poll: bool) -> Result<(), Error> {
        self.block = block;
        let old = self.function.blocks[block].insts.clone();
        let start = self.buffers.schedule.len() as u32;
        for index in old.clone() {
            let inst = self.function.schedule[index as usize];
            self.position = self.function.insts[inst].position;
            let polled = if starts_with_poll && index == old.start { self.poll() } else { Ok(()) };
            polled.and_then(|()| self.inst(inst)).map_err(|cause| {
                let index = Some((index - old.start) as usize);
                Error::in_block(self.function, block, index, cause).at_position(self.position.get())
            })?;
        }
        self.function.blocks[block].insts = start..self.buffers.schedule.len() as u32;
        Ok(())
    }

    fn inst(&mut self, inst: Inst) -> Result<(), Refusal> {
        match *self.function.op(inst) {
            Op::Load(storage, address) => {
                let address = self.guard(address);
                self.load(inst, storage, address)?;
            }
            Op::Store(storage, address, value) => {
                let address = self.guard(address);
                self.store(inst, storage, address, value)?;
            }
            Op::Atomic { op, order, storage, address, operands } => {
                let (address, stored) = (self.guard(address), self.function.list(operands).last());
                let moved = Moved { loaded: self.function.result(inst), stored: stored.copied() };
                let op = |address| Op::Atomic { op, order, storage, address, operands };
                self.access(inst, storage, address, moved, op)?;
            }
            Op::AddressOf(address) => {
                if address.is_checked() {
                    self.never_null(inst);
                }
                let address = self.guard(address);
                self.replace(inst, Op::AddressOf(address));
            }
            Op::HeapConstant(cell) => {
                self.never_null(inst);
                self.load(inst, Storage::Ref, Address::from(cell).unchecked())?;
            }
            Op::New(layout, length) => {
                self.never_null(inst);
                self.allocate(inst, layout, length.expand())?;
            }
            Op::Divide { op, args, checked: true } => self.divide(inst, op, args),
            Op::CheckNull(pointer) => self.check_null(pointer),
            Op::CheckBounds(index, length) => self.check_bounds(index, length),
            Op::Poll => self.poll()?,
            Op::Tag(TagOp::IsRef, word) => {
                let tag = self.emit(Op::Tag(TagOp::TagOf, word), Type::I64);
                let ref_tag = self.int(Type::I64, self.host.tags().ref_tag as i64);
                self.replace(inst, Op::Compare(Condition::Eq, tag, ref_tag));
            }
            Op::Unary(..)
            | Op::Binary(..)
            | Op::Checked(..)
            | Op::Divide { checked: false, .. }
            | Op::Compare(..)
            | Op::Convert(..)
            | Op::Tag(..)
            | Op::Select(..)
            | Op::Vector { .. }
            | Op::Fence(_)
            | Op::Distance(..)
            | Op::TrapIf(..)
            | Op::Call(_)
            | Op::CallIf(..)
            | Op::NoGcBegin
            | Op::NoGcEnd
            | Op::Bump { .. }
            | Op::Jump(_)
            | Op::Branch(..)
            | Op::Switch(..)
            | Op::Return(_)
            | Op::Trap(_) => self.buffers.schedule.push(inst),
        }
        Ok(())
    }
}

/// The vocabulary that expansions are written in.
impl Rewriter<'_> {
    /// Schedules `inst` with a new operation and its old results.
    fn replace(&mut self, inst: Inst, op: Op) {
        self.function.insts[inst].op = op;
        self.buffers.schedule.push(inst);
    }

    /// Schedules a new instruction that has no result.
    fn effect(&mut self, op: Op) {
        let inst = self.function.add_inst(op, &[], self.position);
        self.buffers.schedule.push(inst);
    }

    /// Schedules a new instruction that has one result.
    fn emit(&mut self, op: Op, ty: Type) -> Value {
        let result = Value::new(self.function.value_bound());
        let inst = self.function.add_inst(op, &[ty], self.position);
        self.buffers.schedule.push(inst);
        result
    }

    fn constant(&mut self, ty: Type, constant: Constant) -> Value {
        self.function.add_value(ty, Definition::Constant(constant))
    }

    fn int(&mut self, ty: Type, value: i64) -> Value {
        self.constant(
            ty,
            Constant::Bits(value as u64 & (u64::MAX >> 64u32.saturating_sub(ty.bits()))),
        )
    }

    fn zero(&mut self, ty: Type) -> Value {
        let zero = self.zeros[ty as usize].unwrap_or_else(|| self.int(ty, 0));
        *self.zeros[ty as usize].insert(zero)
    }

    fn with_int(&mut self, op: Binary, a: Value, b: i64) -> Value {
        let ty = self.function.ty(a);
        let b = self.int(ty, b);
        self.emit(Op::Binary(op, a, b), ty)
    }

    fn compare(&mut self, condition: Condition, a: Value, b: Value) -> Value {
        self.emit(Op::Compare(condition, a, b), Type::I32)
    }

    fn load_context(&mut self, storage: Storage, field: ContextField) -> Value {
        let context = self.context.unwrap_or_else(|| self.constant(Type::I64, Constant::Context));
        self.context = Some(context);
        self.emit(Op::Load(storage, Address::new(context, field.0).unchecked()), storage.ty())
    }

    /// Enters a routine in the function's tables, if it can be called with `params` to give
    /// `results`.
    fn import(
        &mut self,
        callee: Callee,
        params: &[Type],
        results: &[Type],
    ) -> Result<Routine, Refusal> {
        let Callee { symbol, signature } = callee;
        if !signature.param_types().eq(params.iter().copied())
            || !signature.result_types().eq(results.iter().copied())
            || !signature.returns
        {
            let list =
                |types: &[Type]| types.iter().map(|ty| ty.name()).collect::<Vec<_>>().join(", ");
            let (params, results) = (list(params), list(results));
            return Err(format!(
                "the host's `{symbol}` must take ({params}) and return ({results})"
            ));
        }
        let symbol = self.function.symbols.push(symbol);
        let target = self.constant(Type::I64, Constant::Symbol(symbol));
        Ok(Routine { target, signature: self.function.signatures.push(signature) })
    }

    fn call(&mut self, Routine { target, signature }: Routine, args: &[Value]) -> Call {
        let call = Call { target, signature, args: self.function.add_list(args) };
        debug_assert_eq!(result_types(self.function, &Op::Call(call)).err(), None);
        call
    }
}

//! The loop that runs instructions.

use cranelift_entity::EntityRef;

use super::calls::Called;
use super::memory::{object_size, region_of};
use super::region::Kind;
use super::stack::Frame;
use super::stop::fault;
use super::structs::{Struct, check_apart};
use super::{Cause, Externs, Interpreter, Stop, arithmetic};
use crate::host::Event;
use crate::{
    Address, Call, Condition, Conversion, Division, Edge, Inst, Layout, Op, Scale, Signature,
    Storage, Trap, Type, Value, limits,
};

/// What follows an instruction.
enum Next {
    Inst,
    Edge(Edge),
    Exit(Exit),
}

/// What a frame cannot do by itself. The arguments or results are in transit.
enum Exit {
    Call(Call),
    TailCall(Call),
    Return,
    /// Another thread has its turn.
    Pause,
    Leave(Edge),
    EndFinally,
    EndFilter(bool),
    Throw(u64),
    Rethrow,
}

impl<'m> Interpreter<'m> {
    /// Runs until the first thread has no frame left, with the last one's results in transit.
    pub(super) fn execute(&mut self, externs: &mut dyn Externs) -> Result<(), Stop> {
        while let Some(mut frame) = self.stack.frames.last().copied() {
            let exit = self.run_frame(&mut frame);
            *self.stack.frames.last_mut().expect("the frame is running") = frame;
            match exit {
                Ok(exit) => self.exit(&frame, exit, externs)?,
                Err(cause) => self.throw_trap(Stop::in_frame(&frame, cause))?,
            }
            if self.stack.frames.is_empty() && self.stack.thread > 0 {
                self.end_thread();
            }
        }
        Ok(())
    }

    fn exit(
        &mut self,
        frame: &Frame<'m>,
        exit: Exit,
        externs: &mut dyn Externs,
    ) -> Result<(), Stop> {
        let edge = match exit {
            Exit::Call(call) => return self.transfer(frame, Some(call), None, externs),
            Exit::TailCall(call) => {
                return self.transfer(frame, Some(call), Some(Event::TailCall), externs);
            }
            Exit::Return => return self.transfer(frame, None, Some(Event::Leave), externs),
            Exit::EndFilter(accepts) => return self.end_filter(self.top().1, accepts),
            Exit::Throw(object) => return self.throw(object),
            Exit::Rethrow => return self.rethrow(self.current_exception(frame).clone()),
            Exit::Leave(edge) => self.leave(edge),
            Exit::EndFinally => self.end_finally()?,
            Exit::Pause => {
                self.switch(false);
                None
            }
        };
        if let Some(edge) = edge {
            let mut frame = *frame;
            self.follow(&mut frame, edge);
            *self.stack.frames.last_mut().expect("the frame is running") = frame;
        }
        Ok(())
    }

    /// Makes a call or else returns. With an `event`, that ends the frame.
    fn transfer(
        &mut self,
        frame: &Frame<'m>,
        call: Option<Call>,
        event: Option<Event>,
        externs: &mut dyn Externs,
    ) -> Result<(), Stop> {
        let (here, ends) = (|cause| Stop::in_frame(frame, cause), event.is_some());
        let called = call
            .map_or(Ok(Called::Returned), |call| self.call(frame, call, externs))
            .map_err(here)?;
        if let Called::Waits = called {
            // The call is made again at the thread's next turn.
            self.switch(true);
            return Ok(());
        }
        event.into_iter().for_each(|event| externs.observe(event, frame.function.name()));
        if let Called::Body(body) = called {
            return self.enter(body, ends, externs).or_else(|stop| self.throw_trap(stop));
        }
        let signature =
            call.map_or(&**frame.function.signature(), |call| &frame.function[call.signature]);
        self.resume(signature, ends).map_err(here)
    }

    /// Runs up to an exit or a stop, and leaves the frame at that instruction.
    fn run_frame(&mut self, frame: &mut Frame<'m>) -> Result<Exit, Cause> {
        let budget = self.options.steps.unwrap_or(u64::MAX);
        let pause = budget.min(self.slice_end);
        loop {
            if self.steps >= pause {
                if self.steps == budget {
                    return Err(Cause::OutOfSteps);
                } else if self.stack.no_gc == 0 {
                    return Ok(Exit::Pause);
                }
            }
            self.steps += 1;
            match self.step(frame, frame.rest[0])? {
                Next::Inst => frame.rest = &frame.rest[1..],
                Next::Exit(exit) => return Ok(exit),
                Next::Edge(edge) => self.follow(frame, edge),
            }
        }
    }

    #[inline]
    fn follow(&mut self, frame: &mut Frame<'m>, edge: Edge) {
        let (function, block) = (frame.function, frame.function.target(edge));
        self.stack.send(frame, function.args(edge));
        self.stack
            .receive(frame.base, frame.has_vectors, || function.params(block).iter().copied());
        frame.go_to(block);
    }

    #[inline(always)]
    fn step(&mut self, frame: &Frame<'m>, inst: Inst) -> Result<Next, Cause> {
        let function = frame.function;
        let get = |value| self.get(frame, value);
        let ty = |value| function.ty(value);
        let trap_if = |holds, trap| if holds { Err(Cause::Trap(trap)) } else { Ok(Next::Inst) };
        let result = match *function.op(inst) {
            Op::Unary(op, a) => arithmetic::unary(op, ty(a), get(a)),
            Op::Binary(op, a, b) => arithmetic::binary(op, ty(a), get(a), get(b)),
            Op::Checked(op, a, b) => arithmetic::checked(op, ty(a), get(a), get(b))?,
            Op::Divide { op, args: [a, b], checked } => {
                if !checked {
                    check_divisor(op, ty(a), get(a), get(b))?;
                }
                arithmetic::divide(op, ty(a), get(a), get(b))?
            }
            Op::Compare(condition, a, b) => {
                if ty(a) == Type::Byref {
                    self.check_comparable(condition, get(a), get(b))?;
                }
                arithmetic::compare(condition, ty(a), get(a), get(b)).into()
            }
            Op::Convert(Conversion::ToRaw, _, a) => self.memory.advance(get(a), 0)?,
            Op::Convert(Conversion::ToPinned, _, a) => self.memory.check_raw(get(a), false)?,
            Op::Convert(Conversion::FromRaw, _, a) => self.raw(get(a))?,
            Op::Convert(op, to, a) => arithmetic::convert(op, ty(a), to, get(a)),
            Op::Tag(op, a) => self.tags.apply(op, get(a))?,
            Op::Select(condition, a, b) if frame.has_vectors => {
                let chosen = if get(condition) != 0 { a } else { b };
                self.split(frame, inst, self.get_wide(frame, chosen))
            }
            Op::Select(condition, a, b) => get(if get(condition) != 0 { a } else { b }),
            Op::Vector { op, lanes, operands } => {
                self.split(frame, inst, self.vector(frame, op, lanes, function.list(operands)))
            }

            Op::Load(Storage::V128, at) => {
                self.split(frame, inst, self.load_vector(self.address(frame, at)?)?)
            }
            Op::Store(Storage::V128, at, value) => {
                let (address, bits) = (self.address(frame, at)?, self.get_wide(frame, value));
                return self.store_vector(address, bits).map(|()| Next::Inst);
            }
            Op::Load(storage, at) => self.memory.load(self.place(frame, at, storage)?, storage)?,
            Op::Store(storage, at, value) => {
                let (address, bits) = (self.place(frame, at, storage)?, get(value));
                return self.memory.store(address, storage, bits).map(|()| Next::Inst);
            }
            Op::Atomic { op, storage, address, operands, .. } => {
                let (address, operands) =
                    (self.place(frame, address, storage)?, function.list(operands));
                let bits =
                    [operands.first(), operands.last()].map(|it| it.map_or(0, |&it| get(it)));
                let Some(old) = self.memory.atomic(op, storage, address, bits)? else {
                    return Ok(Next::Inst);
                };
                old
            }
            Op::Fence(_) => return Ok(Next::Inst),
            Op::AddressOf(at) => self.address(frame, at)?,
            Op::Distance(a, b) => {
                self.memory.check_related("distance", get(a), get(b))?;
                get(a).wrapping_sub(get(b))
            }
            Op::HeapConstant(cell) => self.memory.load(get(cell), Storage::Ref)?,
            Op::New(layout, length) => {
                self.allocate(&function[layout], length.map(get).unwrap_or(0))?
            }
            Op::Copy(layout, to, from) => {
                let (layout, to, from) = (&function[layout], get(to), get(from));
                self.memory.check_struct(to, layout)?;
                let contents = self.memory.read_struct(from, layout)?;
                check_apart(to, from, layout)?;
                return self.memory.write_struct(to, layout, &contents).map(|()| Next::Inst);
            }
            Op::Clear(layout, at) => {
                let (layout, at) = (&function[layout], get(at));
                return self
                    .memory
                    .write_struct(at, layout, &Struct::zero(layout))
                    .map(|()| Next::Inst);
            }
            Op::ThreadAddress(symbol) => {
                self.stack.locals.get(&region_of(get(symbol))).copied().unwrap_or(get(symbol))
            }
            Op::KeepAlive(_) => return Ok(Next::Inst),

            Op::CheckNull(pointer) => return trap_if(get(pointer) == 0, Trap::NullReference),
            Op::CheckBounds(index, length) => {
                return trap_if(get(index) >= get(length), Trap::IndexOutOfRange);
            }
            Op::TrapIf(condition, trap) => return trap_if(get(condition) != 0, trap),
            Op::Poll => return Ok(Next::Inst),

            Op::CallIf(condition, _) if get(condition) == 0 => return Ok(Next::Inst),
            Op::Call(call) | Op::CallIf(_, call) => {
                let Signature { params, results, .. } = &function[call.signature];
                self.hand_over(frame, call.args, params.iter().chain(results))?;
                return Ok(Next::Exit(Exit::Call(call)));
            }
            Op::TailCall(call) => {
                self.hand_over(frame, call.args, &function[call.signature].params)?;
                self.check_tail_call(frame, call)?;
                return Ok(Next::Exit(Exit::TailCall(call)));
            }
            Op::NoGcBegin => {
                self.stack.no_gc += 1;
                return Ok(Next::Inst);
            }
            Op::NoGcEnd => {
                self.stack.no_gc -= 1;
                return Ok(Next::Inst);
            }
            Op::Bump { .. } => return Err(Cause::needs_host("`bump`")),

            Op::Jump(edges) | Op::Try(_, edges) => return Ok(Next::Edge(edges.get(0))),
            Op::Branch(condition, edges) => {
                return Ok(Next::Edge(edges.get(usize::from(get(condition) == 0))));
            }
            Op::Switch(value, cases, edges) => {
                let (value, cases) = (arithmetic::signed(ty(value), get(value)), &function[cases]);
                let case = cases.binary_search_by_key(&value, |case| case.value);
                return Ok(Next::Edge(edges.get(case.map_or(0, |at| cases[at].edge as usize))));
            }
            Op::Return(values) => {
                self.hand_over(frame, values, &function.signature().results)?;
                return Ok(Next::Exit(Exit::Return));
            }
            Op::Trap(trap) => return Err(trap.into()),

            Op::Exception => self.current_exception(frame).object,
            Op::Leave(edges) => return Ok(Next::Exit(Exit::Leave(edges.get(0)))),
            Op::EndFinally => return Ok(Next::Exit(Exit::EndFinally)),
            Op::EndFilter(test) => return Ok(Next::Exit(Exit::EndFilter(get(test) != 0))),
            Op::Throw(object) if get(object) == 0 => return Err(Trap::NullReference.into()),
            Op::Throw(object) => return Ok(Next::Exit(Exit::Throw(get(object)))),
            Op::Rethrow => return Ok(Next::Exit(Exit::Rethrow)),
        };
        self.stack.registers[frame.base + function.results(inst).get(0).index()] = result;
        Ok(Next::Inst)
    }

    #[inline]
    pub(super) fn get(&self, frame: &Frame<'m>, value: Value) -> u64 {
        self.stack.registers[frame.base + value.index()]
    }

    #[inline]
    fn address(&self, frame: &Frame<'m>, address: Address) -> Result<u64, Cause> {
        let base = self.get(frame, address.base());
        let scaled =
            |(index, by): (Value, Scale)| i128::from(self.get(frame, index) as i64) << by.log2();
        let delta = address.index().map_or(0, scaled) + i128::from(address.offset());
        match (frame.function.ty(address.base()), i64::try_from(delta)) {
            (Type::I64, _) => self.raw(base.wrapping_add(delta as u64)),
            _ if base == 0 && address.is_checked() => Err(Trap::NullReference.into()),
            (_, Ok(delta)) => self.memory.advance(base, delta),
            (_, Err(_)) => fault!("the address is {delta} bytes from its base, which wraps round"),
        }
    }

    /// The address of an access. Through an `i64`, a pointer in an object would miss its barrier.
    #[inline]
    fn place(&self, frame: &Frame<'m>, at: Address, storage: Storage) -> Result<u64, Cause> {
        let address = self.address(frame, at)?;
        if storage.is_pointer()
            && frame.function.ty(at.base()) == Type::I64
            && let kind @ Kind::Object(_) = self.memory.owner(address)?.kind
        {
            return fault!("an i64 leads to a pointer in {kind}; use `from_raw`");
        }
        Ok(address)
    }

    fn raw(&self, address: u64) -> Result<u64, Cause> {
        self.memory.check_raw(address, self.stack.no_gc > 0)
    }

    fn check_comparable(&self, condition: Condition, a: u64, b: u64) -> Result<(), Cause> {
        match condition {
            Condition::Eq | Condition::Ne => self.memory.check_distinguishable(a, b),
            _ => self.memory.check_related(condition.name(), a, b),
        }
    }

    pub(super) fn allocate(&mut self, layout: &'m Layout, length: u64) -> Result<u64, Cause> {
        if length > limits::TAIL_LENGTH as u64 {
            return Err(Trap::BadLength.into());
        }
        self.make_room(object_size(layout, length));
        self.memory.add_object(layout, length)
    }
}

/// Holds an unchecked division to its promise.
fn check_divisor(op: Division, ty: Type, a: u64, b: u64) -> Result<(), Cause> {
    if b == 0 {
        fault!("an unchecked `{op}` by zero")
    } else if op.is_signed() && arithmetic::quotient_overflows(ty, a, b) {
        fault!("an unchecked `{op}` of the least {ty} by -1")
    } else {
        Ok(())
    }
}

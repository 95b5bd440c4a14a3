//! Entering and leaving functions and externs.

use super::externs::check_types;
use super::load::Code;
use super::stack::Frame;
use super::stop::fault;
use super::structs::check_apart;
use super::{Cause, Datum, Externs, Guest, Interpreter, Reply, Stop};
use crate::host::Event;
use crate::{Call, Clobbers, Convention, Op, Param, Signature, Symbol, Type, ValueList};

/// How far a call has come.
#[derive(Clone, Copy)]
pub(super) enum Called {
    /// This body is to be entered.
    Body(usize),
    /// An extern has left its results in transit.
    Returned,
    /// Another thread must end first.
    Waits,
}

impl<'m> Interpreter<'m> {
    /// Starts a function on the arguments that are in transit, in place of the newest frame if it
    /// `replaces` that.
    pub(super) fn enter(
        &mut self,
        body: usize,
        replaces: bool,
        externs: &mut dyn Externs,
    ) -> Result<(), Stop> {
        let function = self.program.bodies[body].function;
        self.push(body, replaces).map_err(|cause| Stop::in_item(function.name(), cause))?;
        externs.observe(Event::Enter, function.name());
        // Dead slots wait for a collection, even in a program that never allocates.
        if !self.program.bodies[body].slots.is_empty() {
            self.make_room(0);
        }
        Ok(())
    }

    fn push(&mut self, body: usize, replaces: bool) -> Result<(), Cause> {
        let body = &self.program.bodies[body];
        let mut structs = Vec::new();
        for (index, param) in body.function.signature().params.iter().enumerate() {
            if let Some(layout) = &param.layout {
                let contents = self.memory.read_struct(self.stack.transit[index], layout)?;
                structs.push((
                    body.function.params(body.function.entry())[index],
                    layout,
                    contents,
                ));
            }
        }
        if replaces {
            self.stack.pop(&mut self.memory);
        }
        self.stack.push(body, self.options.call_depth, &mut self.memory)?;
        let frame = *self.stack.frames.last().expect("it was just made");
        structs.iter().try_for_each(|(slot, layout, contents)| {
            self.memory.write_struct(self.get(&frame, *slot), layout, contents)
        })
    }

    /// Gives the results in transit, which `signature` describes, to the call that waits on them. If
    /// they are the newest frame's own, that `ends` first.
    pub(super) fn resume(&mut self, signature: &'m Signature, ends: bool) -> Result<(), Cause> {
        let returned = signature.struct_result().map(|layout| {
            let source = self.stack.transit[0];
            self.memory.read_struct(source, layout).map(|contents| (source, layout, contents))
        });
        let returned = returned.transpose()?;
        if ends {
            self.stack.pop(&mut self.memory);
        }
        for (ty, &bits) in signature.result_types().zip(&self.stack.transit) {
            if ty == Type::Byref && returned.is_none() {
                self.memory.owner(bits)?;
            }
        }
        let Some(waiting) = self.stack.frames.last_mut() else { return Ok(()) };
        let (frame, inst) = (*waiting, waiting.rest[0]);
        waiting.rest = &frame.rest[1..];
        self.stack.receive(frame.base, frame.has_vectors, || frame.function.results(inst).iter());
        if let Some((source, layout, contents)) = returned
            && let Op::Call(call) = *frame.function.op(inst)
            && let [.., destination] = *frame.function.list(call.args)
        {
            let destination = self.get(&frame, destination);
            check_apart(destination, source, layout)?;
            self.memory.write_struct(destination, layout, &contents)?;
        }
        Ok(())
    }

    /// Puts the `values` for `takers` in transit, and checks the structs among them.
    pub(super) fn hand_over<'p>(
        &mut self,
        frame: &Frame<'m>,
        values: ValueList,
        takers: impl IntoIterator<Item = &'p Param>,
    ) -> Result<(), Cause> {
        self.stack.send(frame, frame.function.list(values));
        self.stack.transit.iter().zip(takers).try_for_each(|(&address, taker)| {
            taker.layout.as_ref().map_or(Ok(()), |layout| self.memory.check_struct(address, layout))
        })
    }

    /// Checks that the arguments in transit do not lead back into the frame that a tail call ends.
    pub(super) fn check_tail_call(&self, frame: &Frame<'m>, call: Call) -> Result<(), Cause> {
        let mut args = frame.function[call.signature].params.iter().zip(&self.stack.transit);
        let is_byref = |param: &Param| param.ty == Type::Byref && param.layout.is_none();
        match args.any(|(param, &bits)| is_byref(param) && self.stack.is_in(frame, bits)) {
            true => fault!("a tail call is given an address in the frame that it ends"),
            false => Ok(()),
        }
    }

    /// Makes a call, as far as an extern can take it.
    pub(super) fn call(
        &mut self,
        frame: &Frame<'m>,
        call: Call,
        externs: &mut dyn Externs,
    ) -> Result<Called, Cause> {
        let (target, signature) = (self.get(frame, call.target), &frame.function[call.signature]);
        let is_validated = frame.function.symbol_of(call.target).is_some();
        match self.program.code_at(target) {
            Some(Code::Body(body)) => {
                if !is_validated {
                    let callee = self.program.bodies[body].function;
                    check_signature(callee.name(), signature, callee.signature())?;
                }
                Ok(Called::Body(body))
            }
            Some(Code::Extern(callee)) => {
                if let Some(real) = &callee.signature {
                    check_signature(&callee.symbol, signature, real)?;
                }
                self.call_extern(&callee.symbol, signature, externs)
            }
            None => fault!("a call to {target:#x}, which is not the address of a function"),
        }
    }

    fn call_extern(
        &mut self,
        name: &Symbol,
        signature: &Signature,
        externs: &mut dyn Externs,
    ) -> Result<Called, Cause> {
        let args = self.stack.data(signature.param_types());
        let guest = Guest { memory: &self.memory, in_no_gc_region: self.stack.no_gc > 0 };
        let results = match externs.call(name.as_str(), &args, guest)? {
            _ if !signature.returns => {
                return fault!("`{name}` is declared never to return, but does");
            }
            Reply::Return(results) => results,
            _ if !signature.collects => {
                return fault!("`{name}` is declared not to collect, but lets the program run");
            }
            Reply::CallBack { code, convention, args } => {
                let body = self.called_back(name, code, convention, &args, Some(signature))?;
                self.stack.send_data(&args);
                return Ok(Called::Body(body));
            }
            Reply::Spawn { code, convention, args } => {
                let body = self.called_back(name, code, convention, &args, None)?;
                vec![Datum::I64(self.spawn(body, &args, externs)?)]
            }
            Reply::Join(thread) => match self.join(thread)? {
                Some(results) => results,
                None => return Ok(Called::Waits),
            },
            Reply::Yield => {
                self.slice_end = self.steps;
                Vec::new()
            }
        };
        if let Err(mismatch) = check_types(&results, signature.result_types()) {
            return fault!("`{name}` is declared to return {mismatch}");
        }
        self.stack.send_data(&results);
        Ok(Called::Returned)
    }

    /// The body at `code`, if the extern `name` can call it with `args`, for the results of its `own`
    /// signature or else for any.
    fn called_back(
        &self,
        name: &Symbol,
        code: i64,
        convention: Convention,
        args: &[Datum],
        own: Option<&Signature>,
    ) -> Result<usize, Cause> {
        let Some(Code::Body(body)) = self.program.code_at(code as u64) else {
            return fault!("`{name}` calls {code:#x}, which is no function of the program");
        };
        let callee = self.program.bodies[body].function;
        let results = own.unwrap_or(callee.signature()).result_types();
        let used =
            Signature { convention, ..Signature::new(args.iter().map(|arg| arg.ty()), results) };
        check_signature(callee.name(), &used, callee.signature()).and(Ok(body))
    }
}

/// A caller may expect the worst of its callee, but must agree on how values travel.
fn check_signature(name: &Symbol, used: &Signature, real: &Signature) -> Result<(), Cause> {
    let mismatch = match () {
        () if used.params != real.params => "other parameters than its own",
        () if used.results != real.results => "other results than its own",
        () if used.convention != real.convention => "another convention than its own",
        () if used.clobbers != real.clobbers && used.clobbers != Clobbers::Volatile => {
            "other clobbers than its own"
        }
        () if real.collects && !used.collects => "a promise that it does not collect",
        () if real.returns && !used.returns => "a promise that it never returns",
        () => return Ok(()),
    };
    fault!("`{name}` is called with {mismatch}")
}

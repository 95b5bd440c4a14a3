//! Entering and leaving functions and externs.

use super::externs::check_types;
use super::load::Code;
use super::stack::Frame;
use super::stop::fault;
use super::{Cause, Externs, Guest, Interpreter, Reply, Stop};
use crate::{Call, Clobbers, Function, Signature, Symbol, Trap, Type};

impl<'m> Interpreter<'m> {
    /// Starts a function on the arguments that are in transit.
    pub(super) fn enter(&mut self, body: usize) -> Result<(), Stop> {
        let body = &self.program.bodies[body];
        let pushed = match self.stack.frames.len() < self.options.call_depth {
            true => self.stack.push(body, &mut self.memory),
            false => Err(Trap::StackOverflow.into()),
        };
        pushed.map_err(|cause| Stop::in_item(body.function.name(), cause))?;
        // Dead slots wait for a collection, even in a program that never allocates.
        if !body.slots.is_empty() {
            self.make_room(0);
        }
        Ok(())
    }

    /// Ends the frame of `function`, whose results are in transit.
    pub(super) fn leave(&mut self, function: &Function) -> Result<(), Cause> {
        self.stack.pop(&mut self.memory);
        for (ty, &bits) in function.signature().result_types().zip(&self.stack.transit) {
            if ty == Type::Byref {
                self.memory.owner(bits)?;
            }
        }
        self.resume();
        Ok(())
    }

    /// Gives the results in transit to the call that the newest frame waits on.
    fn resume(&mut self) {
        if let Some(frame) = self.stack.frames.last_mut() {
            let (base, has_vectors) = (frame.base, frame.has_vectors);
            let results = frame.function.results(frame.rest[0]);
            frame.rest = &frame.rest[1..];
            self.stack.receive(base, has_vectors, || results.iter());
        }
    }

    /// Makes a call, as far as an extern can take it. Gives the body to enter, if there is one.
    pub(super) fn call(
        &mut self,
        frame: &Frame<'m>,
        call: Call,
        externs: &mut dyn Externs,
    ) -> Result<Option<usize>, Cause> {
        let (target, signature) = (self.get(frame, call.target), &frame.function[call.signature]);
        let is_validated = frame.function.symbol_of(call.target).is_some();
        match self.program.code_at(target) {
            Some(Code::Body(body)) => {
                if !is_validated {
                    let callee = self.program.bodies[body].function;
                    check_signature(callee.name(), signature, callee.signature())?;
                }
                Ok(Some(body))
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
    ) -> Result<Option<usize>, Cause> {
        let args = self.stack.data(signature.param_types());
        let guest = Guest { memory: &self.memory, in_no_gc_region: self.stack.no_gc > 0 };
        match externs.call(name.as_str(), &args, guest)? {
            _ if !signature.returns => fault!("`{name}` is declared never to return, but does"),
            Reply::Return(results) => {
                if let Err(mismatch) = check_types(&results, signature.result_types()) {
                    return fault!("`{name}` is declared to return {mismatch}");
                }
                self.stack.send_data(&results);
                self.resume();
                Ok(None)
            }
            Reply::CallBack { .. } if !signature.collects => {
                fault!("`{name}` is declared not to collect, but calls back")
            }
            Reply::CallBack { code, convention, args } => {
                let Some(Code::Body(body)) = self.program.code_at(code as u64) else {
                    return fault!("`{name}` calls {code:#x}, which is no function of the program");
                };
                let callee = self.program.bodies[body].function;
                let used =
                    Signature::new(args.iter().map(|arg| arg.ty()), signature.result_types());
                check_signature(
                    callee.name(),
                    &Signature { convention, ..used },
                    callee.signature(),
                )?;
                self.stack.send_data(&args);
                Ok(Some(body))
            }
        }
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

//! The reference result of a [`Module`].
//!
//! Compiled code is right when it does what the [`Interpreter`] does. So that this means something,
//! the interpreter never guesses: whatever would be undefined or a GC hole in compiled code stops
//! it with a [`Cause::Fault`]. It finds
//!
//! - a `byref` that leaves its object, or that outlives its stack slot;
//! - an access out of bounds, against the layout, to read-only data or to a tail's length;
//! - a read of a slot's bytes before they are written, or of padding that a copy has passed over;
//! - an `i64` address into an object that could move;
//! - a broken promise: of an unchecked address or division, a tagged operation, `distance`, an
//!   ordering of byrefs, or the signature of an indirect call.
//!
//! ```
//! use rootwise_ir::interpret::{Cause, Datum, Interpreter, NoExterns, Options};
//! use rootwise_ir::{Builder, Division, Module, Signature, Trap, Type};
//!
//! let mut b = Builder::new("share", Signature::new([Type::I64], [Type::I64]));
//! let (whole, parts) = (b.i64(60), b.param(0));
//! let part = b.divide(Division::Div, whole, parts);
//! b.ret(&[part]);
//! let mut module = Module::default();
//! module.functions.push(b.finish()?);
//!
//! let mut interpreter = Interpreter::new(&module, Options::default())?;
//! assert_eq!(interpreter.run("share", &[Datum::I64(4)], &mut NoExterns)?, [Datum::I64(15)]);
//! let stop = interpreter.run("share", &[Datum::I64(0)], &mut NoExterns).unwrap_err();
//! assert_eq!(stop.cause(), &Cause::Trap(Trap::DivisionByZero));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub(crate) mod arithmetic;
mod atomics;
mod calls;
mod collect;
mod exceptions;
mod execute;
mod externs;
pub(crate) mod lanes;
mod load;
mod memory;
mod region;
mod stack;
mod stop;
mod structs;
mod tags;
mod threads;
mod vector;

pub use externs::{Datum, Externs, Guest, NoExterns, Pointer, Reply};
pub use stop::{Cause, Stop, Trace};

use crate::host::TagScheme;
use crate::{Error, Module};
use load::Program;
use memory::Memory;
use stack::Stack;
use tags::Tags;
use threads::Threads;

/// What the interpreter assumes of its host, and how far it lets a program go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// How `tagged` words are encoded. The default is [`TagScheme::LOW_BITS`].
    pub tags: TagScheme,
    /// The most bytes of reachable objects, counting a word for each header. The default is 1 GiB.
    pub heap_bytes: u64,
    /// The most frames. A deeper call traps with `stack_overflow`, as does one that takes the
    /// frames past 512 MiB. The default is 250,000.
    pub call_depth: usize,
    /// The most instructions that one [`Interpreter::run`] executes. The default is no limit.
    pub steps: Option<u64>,
}

impl Default for Options {
    fn default() -> Self {
        Self { tags: TagScheme::LOW_BITS, heap_bytes: 1 << 30, call_depth: 250_000, steps: None }
    }
}

/// A loaded module, with its globals and its heap.
#[derive(Debug)]
pub struct Interpreter<'m> {
    options: Options,
    tags: Tags,
    program: Program<'m>,
    memory: Memory<'m>,
    /// The running thread.
    stack: Stack<'m>,
    threads: Threads<'m>,
    steps: u64,
    /// The count of steps at which the next thread gets its turn.
    slice_end: u64,
}

impl<'m> Interpreter<'m> {
    /// Validates and loads `module`. It must not have been through [`Morph`](crate::Morph).
    pub fn new(module: &'m Module, options: Options) -> Result<Self, Stop> {
        crate::validate_module(module).map_err(Stop::invalid)?;
        let tags =
            Tags::new(options.tags).map_err(|cause| Stop::in_item(&"tagged".into(), cause))?;
        let mut memory = Memory::new(options.heap_bytes, tags);
        let program = Program::load(module, &mut memory, tags)?;
        let (stack, threads) = Default::default();
        Ok(Self { options, tags, program, memory, stack, threads, steps: 0, slice_end: 0 })
    }

    /// Calls the function `name`, and gives its results. Other threads end when it does. Globals
    /// keep their values between runs.
    pub fn run(
        &mut self,
        name: &str,
        args: &[Datum],
        externs: &mut dyn Externs,
    ) -> Result<Vec<Datum>, Stop> {
        let refuse = |cause: String| Stop::invalid(Error::in_item(&name.into(), cause));
        let index =
            self.program.find(name).ok_or_else(|| refuse("there is no such function".into()))?;
        let signature = self.program.bodies[index].function.signature();
        externs::check_types(args, signature.param_types())
            .map_err(|mismatch| refuse(format!("it takes {mismatch}")))?;
        if signature.layouts().next().is_some() {
            return Err(refuse("only the program can call it, since it passes a struct".into()));
        }

        (self.steps, self.slice_end, self.stack) = (0, threads::SLICE, Stack::default());
        self.stack.send_data(args);
        let outcome = self.enter(index, false, externs).and_then(|()| self.execute(externs));
        self.end_threads();
        outcome?;
        Ok(self.stack.data(signature.result_types()))
    }

    /// How many instructions the last run executed.
    pub fn steps(&self) -> u64 {
        self.steps
    }
}

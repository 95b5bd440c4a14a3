//! The least VM that can stop its threads: it has a poll flag and cards, and no heap.

#![allow(unsafe_code, reason = "this is where compiled code is run")]

use std::mem::offset_of;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use anyhow::{Context as _, Result, anyhow};
use rootwise::ir::host::{Access, Barrier, CardTable, ContextField, Host, Moment, Polls};
use rootwise::ir::{Callee, Signature, Trap, text};
use rootwise::jit::Image;
use rootwise::runtime::vm::{
    self, Arguments, Call, CodeMap, Exit, Fault, Mutator, Native, Stack, ThreadData, Vm, World,
};
use rootwise::{Compiler, Interruptible, Options, Target};

const SOURCE: &str = include_str!("loops.rw");
/// The functions there.
pub const LOOPS: [&str; 2] = ["sum", "store_refs"];
const CARD_SHIFT: u8 = 9;

/// How a loop can be stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stopping {
    /// Not at all: it is partially interruptible, with polls off.
    Never,
    AtPolls,
    BySignal,
}

impl Stopping {
    /// Compiles and loads the loops.
    pub fn load(self) -> Result<Image> {
        let module = text::parse(SOURCE).map_err(|it| anyhow!(it.render("loops.rw", SOURCE)))?;
        let mut options = Options::default();
        options.target = Target::HOST.context("compiled code cannot run on this machine")?;
        if self == Self::BySignal {
            options.interruptible = Interruptible::Full;
        }
        let code = Compiler::new(options).compile_module(&module, &self)?;
        let poll = vm::native_address::<Thread<'_>, Poll>();
        Ok(Image::load(&code, &[], &|symbol| (symbol.as_str() == "poll").then_some(poll))?)
    }
}

impl Host for Stopping {
    fn trap(&self, trap: Trap) -> Callee {
        Callee::new(trap.name(), Signature::new([], []).c().no_gc().no_return())
    }

    fn has_context(&self) -> bool {
        true
    }

    fn barrier(&self, access: Access) -> Option<Barrier> {
        let table = ContextField(offset_of!(Context, cards) as i32);
        let cards = CardTable { table, shift: CARD_SHIFT, wraps: true, dirty: 1 };
        (access.moment == Moment::AfterStore).then_some(Barrier::Card(cards))
    }

    fn polls(&self) -> Option<Polls> {
        let flag = ContextField(offset_of!(Context, poll) as i32);
        let routine = Callee::new("poll", Signature::new([], []).clobbering([]).c());
        (*self != Self::Never).then_some(Polls::new(flag, routine))
    }
}

/// The one object that a loop works on.
#[repr(C, align(128))]
pub struct Table([AtomicU64; 1025]);

impl Table {
    pub fn new() -> Self {
        Self([const { AtomicU64::new(0) }; _])
    }

    /// How many rounds are left.
    pub fn round(&self) -> u64 {
        self.0[0].load(Ordering::Relaxed)
    }
}

/// What each thread has of its own.
#[repr(C, align(128))]
pub struct Context {
    poll: AtomicU32,
    cards: usize,
}

impl ThreadData for Context {
    fn poll_flag(&self) -> &AtomicU32 {
        &self.poll
    }
}

/// A thread that runs one loop.
pub struct Thread<'a> {
    body: Loop<'a>,
    pub mutator: Mutator<Context>,
    _cards: Vec<u8>,
    steps: u64,
}

/// A compiled loop, which threads can share.
#[derive(Clone, Copy)]
pub struct Loop<'a> {
    code: &'a CodeMap,
    address: u64,
}

impl<'a> Loop<'a> {
    /// One of [`LOOPS`], in what [`Stopping::load`] gave.
    pub fn find(image: &'a Image, name: &str) -> Result<Self> {
        let address = image.address(name).with_context(|| format!("no loop `{name}`"))?;
        Ok(Self { code: image.code_map(), address })
    }
}

impl<'a> Thread<'a> {
    pub fn attach(world: &Arc<World<Context>>, body: Loop<'a>) -> Result<Self> {
        let mut cards = vec![0; 1 << (32 - CARD_SHIFT)];
        let context =
            Context { poll: AtomicU32::new(0), cards: cards.as_mut_ptr().expose_provenance() };
        let mutator = Mutator::attach(world, context)?;
        Ok(Self { body, mutator, _cards: cards, steps: 0 })
    }

    /// Runs the loop for so many rounds, or until the world is halted.
    pub fn run(&mut self, table: &Table, rounds: u64) -> Result<()> {
        self.enter(table, rounds, false)
    }

    /// The instructions that such a run executes.
    pub fn count(&mut self, rounds: u64) -> Result<u64> {
        self.steps = 0;
        self.enter(&Table::new(), rounds, true).map(|()| self.steps)
    }

    fn enter(&mut self, table: &Table, rounds: u64, single_step: bool) -> Result<()> {
        let arguments = Arguments::from_iter([ptr::from_ref(table) as u64, rounds]);
        let context = ptr::from_ref(self.mutator.data()) as u64;
        let mut call = Call::new(self.body.address, context, &arguments, &Stack::EMPTY);
        call.single_step = single_step;
        // SAFETY: each loop takes these, touches only its table and the cards, and calls only `Poll`.
        unsafe { vm::enter(self, call) }.map(drop)
    }
}

impl Vm for Thread<'_> {
    type Error = anyhow::Error;

    fn code(&self) -> &CodeMap {
        self.body.code
    }

    fn fault(&mut self, fault: Fault, _: u64) -> anyhow::Error {
        fault.into()
    }

    fn step(&mut self, _: u64, _: Option<&Stack<'_>>) -> Result<()> {
        self.steps += 1;
        Ok(())
    }

    fn interrupt(&mut self, stack: &Stack<'_>) -> Result<()> {
        Ok(self.mutator.interrupted(stack)?)
    }
}

struct Poll;

impl Native<Thread<'_>> for Poll {
    fn call(thread: &mut Thread<'_>, exit: &Exit<'_>) -> Result<()> {
        Ok(thread.mutator.poll(exit.stack())?)
    }
}

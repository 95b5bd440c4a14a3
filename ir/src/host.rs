//! How an embedder describes its runtime.
//!
//! The compiler knows no object model. It asks a [`Host`], whose answers are plain values: symbols
//! stand for addresses and [`Role`](crate::Role)s for registers, so one host serves every target.
//! A host must give the same answer to the same question throughout one compilation.

use std::sync::Arc;

use crate::{Callee, Function, Layout, Signature, Symbol, Trap, Type};

/// The embedder's runtime, as the compiler sees it.
pub trait Host {
    /// The routine that handles `trap`. It takes nothing and never returns. If it may collect, it may
    /// also throw, and a handler can catch the trap.
    fn trap(&self, trap: Trap) -> Callee;

    /// The routines behind `throw` and `rethrow`.
    fn throwing(&self) -> Option<Throwing> {
        None
    }

    /// How many bytes from address zero are sure to fault. A load or store within them may be its own
    /// null check: if it faults, the runtime goes on at the stub that the GC info names. It counts only
    /// if the routine for [`Trap::NullReference`] may collect.
    fn null_fault_limit(&self) -> u32 {
        0
    }

    /// Whether a register is reserved for the address of a per-thread context. Any answer that
    /// mentions a [`ContextField`] needs one.
    fn has_context(&self) -> bool {
        false
    }

    /// Whether `symbol` will lie near enough to the code to be addressed from it: within 2 GiB.
    /// Otherwise its address is read from a cell that the loader provides. Calls do not ask.
    ///
    /// Data that is near must be aligned to 8, since arm64 scales its offset.
    fn is_near(&self, _symbol: &Symbol) -> bool {
        false
    }

    /// The cell that holds the address of `callee`, if calls must read it from there each time. A
    /// runtime that replaces code answers so. Traps, `call_if` and the host's own routines do not ask.
    fn call_cell(&self, _callee: &Symbol) -> Option<Symbol> {
        None
    }

    /// Whether the runtime unwinds by tables like those of Windows, which describe only a prolog and
    /// are searched for the return address itself. Then a function makes any frame in its prolog, and
    /// neither it nor a funclet ends with a call.
    fn needs_plain_frames(&self) -> bool {
        false
    }

    /// Whether the runtime throws from a faulting instruction itself, as from a call there, and can read
    /// the first byte at any pointer that is not null. Then a read of that byte is a null check too, and
    /// only a function with handlers has stubs for its faults. See [`null_fault_limit`](Self::null_fault_limit).
    fn throws_at_faults(&self) -> bool {
        false
    }

    /// Whether the runtime makes stack traces from the GC info. If not, that has no positions and no
    /// inlined calls, and more checks share a stub.
    fn traces_stacks(&self) -> bool {
        true
    }

    /// The word that holds the lowest address the stack pointer may take.
    ///
    /// A function that passes it traps with [`Trap::StackOverflow`]. A frame of up to 4 KiB is
    /// made before it is checked, and a leaf's is not checked at all, so leave that much room twice
    /// over below the limit, besides what the runtime's own routines need.
    fn stack_limit(&self) -> Option<ContextField> {
        None
    }

    /// How to allocate an object of `layout`, or why the host cannot.
    fn allocation(&self, layout: &Layout) -> Result<Allocation, String> {
        Err(format!("the host describes no way to allocate `{}`", layout.name()))
    }

    /// What must happen around an access to a `ref` or `tagged` word outside the stack.
    fn barrier(&self, _access: Access) -> Option<Barrier> {
        None
    }

    /// How running code learns that a collection is waiting.
    fn polls(&self) -> Option<Polls> {
        None
    }

    /// Where the thread-local `symbol` is.
    fn thread_local(&self, _symbol: &Symbol) -> ThreadLocal {
        ThreadLocal::Elf
    }

    /// What `function` calls at `event`, when profiler hooks are asked for.
    fn hook(&self, _event: Event, _function: &Symbol) -> Option<Hook> {
        None
    }

    /// How `tagged` words are encoded.
    fn tags(&self) -> TagScheme {
        TagScheme::LOW_BITS
    }

    /// The body of `callee`, if it may take the place of the call at `site`. The compiler has no use for
    /// one of more than `most_insts` instructions, or with handlers or pinned or exposed slots, so a host need not
    /// build one that it expects to be such.
    fn inline_body(
        &self,
        _callee: &Symbol,
        _site: CallSite<'_>,
        _most_insts: usize,
    ) -> Option<Arc<Function>> {
        None
    }

    /// Whether `callee` is worth more inlined than its size suggests, as its author may have said.
    fn favours_inlining(&self, _callee: &Symbol) -> bool {
        false
    }

    /// What the indirect call at `site` nearly always calls, the likeliest first. Two are tried at most.
    fn likely_callees(&self, _site: CallSite<'_>) -> Vec<Guess> {
        Vec::new()
    }
}

/// The host of code that needs no runtime: it allocates nothing and never stops for a collector. A
/// trap calls C's `abort`.
#[derive(Clone, Copy, Debug, Default)]
pub struct NoRuntime;

impl Host for NoRuntime {
    fn trap(&self, _: Trap) -> Callee {
        Callee::new("abort", Signature::new([], []).c().no_gc().no_return())
    }
}

/// A call that the compiler asks about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct CallSite<'a> {
    /// The function that it was written in, which may itself have been inlined.
    pub caller: &'a Symbol,
    /// Its [position](crate::Builder::set_position) there.
    pub position: Option<u32>,
    /// What it calls with.
    pub signature: &'a Signature,
}

/// A function that an indirect call is likely to call.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Guess {
    /// The function.
    pub callee: Symbol,
    /// How to tell that it does.
    pub guard: Guard,
}

impl Guess {
    /// Guesses `callee`, wherever `guard` holds.
    pub fn new(callee: impl Into<Symbol>, guard: Guard) -> Self {
        Self { callee: callee.into(), guard }
    }
}

/// A test that holds only if an indirect call would call the function of its [`Guess`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Guard {
    /// The call's target is that function's address.
    Target,
    /// An argument refers to an object that has this word. It fails for null and for an immediate.
    Type {
        /// The index of the argument, a `ref` or a `tagged` word.
        argument: usize,
        /// Where the word is, from the `ref`: negative for a header before the object. It must be an
        /// `i64` in every object that can come here.
        offset: i32,
        /// What it must be.
        word: Word,
    },
}

/// How code throws. Both routines may collect, and neither returns.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Throwing {
    /// Takes a `ref`, which is not null.
    pub throw: Callee,
    /// Takes nothing, and throws the exception of the catch that calls it.
    pub rethrow: Callee,
}

impl Throwing {
    /// By these two routines.
    pub fn new(throw: Callee, rethrow: Callee) -> Self {
        Self { throw, rethrow }
    }
}

/// A byte offset into the per-thread context.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ContextField(pub i32);

/// A word that means something to the runtime.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Word {
    /// These bits.
    Bits(u64),
    /// This symbol's address.
    Address(Symbol),
}

/// How to allocate an object.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Allocation {
    /// The word that tells the runtime what the object is.
    pub header: Word,
    /// Returns the zeroed object, with its header and length written. It takes the header as an
    /// `i64`, and then the length if the layout has a tail.
    pub routine: Callee,
    /// How to allocate without the routine while there is room.
    pub inline: Option<BumpRegion>,
}

impl Allocation {
    /// By calling `routine` with `header` every time.
    pub fn new(header: Word, routine: Callee) -> Self {
        Self { header, routine, inline: None }
    }

    /// The same, but only once `region` has no room.
    #[must_use]
    pub fn bumping(self, region: BumpRegion) -> Self {
        Self { inline: Some(region), ..self }
    }
}

/// A zeroed stretch of the heap that compiled code allocates from.
///
/// One past an object's end must belong to no other object. A header before the `ref` sees to
/// that; so does any other `overhead`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BumpRegion {
    /// Holds the next object's `ref`.
    pub cursor: ContextField,
    /// Holds the greatest value that the cursor may take.
    pub limit: ContextField,
    /// Where the header word goes, from the `ref`.
    pub header_offset: i32,
    /// The bytes that an object takes beyond its layout. The total is rounded up to 8.
    pub overhead: u32,
}

/// A read or write of a pointer, at the moment when a barrier could run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Access {
    /// When.
    pub moment: Moment,
    /// Where the word is.
    pub place: Place,
    /// What it holds: `ref` or `tagged`.
    pub ty: Type,
    /// Whether the word is known to be in an object that this thread has allocated, with no stopping
    /// place since but the return address of the allocation's own call. A host that drops a barrier for
    /// this must make up for it if that call gives an old object, or if it collects at that address.
    pub is_fresh: bool,
    /// Whether the access is known to store null or an immediate.
    pub stores_no_object: bool,
}

/// When a barrier runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Moment {
    /// Before a load.
    BeforeLoad,
    /// After a load.
    AfterLoad,
    /// Before a store, while the old value is still there.
    BeforeStore,
    /// After a store.
    AfterStore,
}

/// What is known about where an accessed word is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// In an object.
    Heap,
    /// Behind an `i64` address, such as a global's.
    Raw,
    /// Behind a `byref`: in an object, on a stack, or elsewhere.
    Unknown,
}

/// Work that shares one no-GC region with its access.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Barrier {
    /// Marks the card that covers the word.
    Card(CardTable),
    /// Calls a routine that does not collect. It takes the word's address as a `byref`, and may
    /// then take the value stored or loaded, except before a load.
    Call {
        /// The routine.
        routine: Callee,
        /// An `i32` flag; if given, the call is made only while it is not zero.
        when: Option<ContextField>,
    },
    /// Calls a routine that makes the store itself, and does not collect. It takes the word's address
    /// as a `byref`, and the value. It is an answer only for [`Moment::BeforeStore`], and an atomic
    /// that gets it is refused.
    Store(Callee),
}

/// A table of one byte for each card of memory: `table[address >> shift] = dirty`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CardTable {
    /// Holds the table's address.
    pub table: ContextField,
    /// The base-2 logarithm of a card's size.
    pub shift: u8,
    /// Whether only the low 32 bits of the address count. A table of fixed size then covers every
    /// address, so a store to an unknown place needs no range check.
    pub wraps: bool,
    /// The byte that marks a card.
    pub dirty: u8,
}

/// How partially interruptible code stops for a collection. Every loop gets a poll.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Polls {
    /// An `i32` that is not zero while a collection waits.
    pub flag: ContextField,
    /// Called when the flag is set. It takes and returns nothing. Polls cost least when it
    /// preserves every register.
    pub routine: Callee,
    /// Whether every function also polls when it is entered.
    pub on_entry: bool,
}

impl Polls {
    /// Calls `routine` when `flag` is set, and does not poll on entry.
    pub fn new(flag: ContextField, routine: Callee) -> Self {
        Self { flag, routine, on_entry: false }
    }

    /// The same, with or without a poll on entry.
    #[must_use]
    pub fn on_entry(self, on_entry: bool) -> Self {
        Self { on_entry, ..self }
    }
}

/// How code finds a thread-local variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ThreadLocal {
    /// By the platform's sequence for a shared library, which only a linker can complete.
    Elf,
    /// In a block that the context points to.
    InBlock {
        /// Holds the block's address.
        block: ContextField,
        /// Where in the block the variable is.
        offset: i32,
    },
}

/// What a profiler is told of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Event {
    /// A function has been entered.
    Enter,
    /// It is about to return.
    Leave,
    /// It is about to make a tail call.
    TailCall,
}

/// A call to a profiler. It is a call like any other, so it may collect, and its signature says
/// which registers it takes and overwrites. Arguments and results are kept out of its way.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Hook {
    /// It takes the handle as an `i64`, and returns nothing.
    pub routine: Callee,
    /// What the profiler knows the function by.
    pub handle: Word,
}

impl Hook {
    /// Calls `routine` with `handle`.
    pub fn new(routine: Callee, handle: Word) -> Self {
        Self { routine, handle }
    }
}

/// The encoding of `tagged` words: one holds the ref `word ^ ref_tag` if `word & mask == ref_tag`,
/// and is an immediate otherwise. No object's address may have a bit of the mask set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TagScheme {
    /// The tag's bits.
    pub mask: u64,
    /// Their value in a ref.
    pub ref_tag: u64,
}

impl TagScheme {
    /// Three low bits, which are 1 in a ref.
    pub const LOW_BITS: Self = Self { mask: 7, ref_tag: 1 };

    /// Sixteen high bits, which in a ref are those of a NaN that no arithmetic produces.
    pub const NAN_BOX: Self = Self { mask: 0xffff << 48, ref_tag: 0xfffc << 48 };

    /// Whether `word` holds a ref.
    pub const fn is_ref(self, word: u64) -> bool {
        word & self.mask == self.ref_tag
    }
}

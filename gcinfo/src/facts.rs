//! What a verifier must be told about machine code, because the bytes do not say.
//!
//! Facts are copied from the compiler's input: signatures, slot layouts, the type of each access.
//! None comes from register allocation or from the map that is being checked. Only general
//! registers appear, since no other register may hold a pointer.

use alloc::vec::Vec;
use core::ops::Range;

use crate::{Handler, Kind, Location, Reg, RegSet};

/// The facts about one function, or about one of its funclets. Code offsets count from the start
/// of that part.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Facts {
    /// How the function itself is called.
    pub convention: Convention,
    /// The conventions that [`Fact::Call`] and [`Fact::TailCall`] refer to.
    pub callees: Vec<Convention>,
    /// The registers that hold the same scalar throughout, such as the host's context. A funclet
    /// has the same as its main part, and the platform's frame pointer is not among them.
    pub reserved: RegSet,
    /// The stack memory that the program addresses, by ascending offset. The rest of the frame is
    /// the compiler's own: saved registers, spills and outgoing arguments.
    ///
    /// A funclet's slots are the main part's. It may repeat them exactly, or leave this empty.
    pub slots: Vec<Slot>,
    /// Facts about single instructions, by ascending code offset.
    pub notes: Vec<(u32, Fact)>,
    /// The code offsets at which the program forbids a collection, ascending: those between a store
    /// and its barrier, for instance. Prologs, epilogs and inline allocation need no entry, because
    /// the bytes show why they cannot stop.
    pub no_gc: Vec<Range<u32>>,
    /// The places in this part where control may go on after a catch, in any order.
    pub resumes: Vec<Resume>,
    /// The program's handlers, which the map must repeat. Only the main part has any.
    pub handlers: Vec<Handler>,
    /// The facts about each funclet, in the map's order. Only the main part has any.
    pub funclets: Vec<Facts>,
}

/// An address that the funclet of a catch may return, for the unwinder to jump to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resume {
    /// The code offset, in the part that the handler protects.
    pub offset: u32,
    /// The handler's index in [`Facts::handlers`].
    pub handler: u32,
}

/// The contract between a caller and a callee.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Convention {
    /// The arguments in general registers and on the stack. `None` is a scalar.
    pub params: Vec<(Passing, Option<Kind>)>,
    /// The results in general registers. `None` is a scalar.
    pub results: Vec<(Reg, Option<Kind>)>,
    /// The registers that the callee may overwrite, its results among them. It preserves the rest.
    pub clobbers: RegSet,
    /// The bytes of stack arguments that the callee pops.
    pub popped: u32,
    /// Whether objects may move during the call.
    pub collects: bool,
    /// Whether the call may return.
    pub returns: bool,
}

/// Where an argument is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passing {
    /// In a register.
    Reg(Reg),
    /// In the word this many bytes above the caller's stack pointer. The callee may overwrite it.
    Stack(u32),
}

/// A piece of the frame whose layout the program declared.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Slot {
    /// Where it starts, from the caller's stack pointer.
    pub offset: i32,
    /// Its size in bytes.
    pub size: u32,
    /// Its pointers, by ascending offset. All else is scalar.
    pub pointers: Vec<Pointers>,
    /// Whether the objects that its pointers hold must stay in place.
    pub pinned: bool,
}

impl Slot {
    /// One that is not pinned.
    pub fn new(offset: i32, size: u32, pointers: Vec<Pointers>) -> Self {
        Self { offset, size, pointers, pinned: false }
    }
}

/// Adjacent words of a [`Slot`] that hold one kind of pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pointers {
    /// Where the first is, from the slot's start.
    pub offset: u32,
    /// How many there are.
    pub words: u32,
    /// What each holds.
    pub kind: Kind,
}

/// Something known about the instruction at a code offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fact {
    /// It is a call, by the convention with this index in [`Facts::callees`].
    Call(u32),
    /// It jumps to a function that returns in this one's stead, by the convention with this index
    /// in [`Facts::callees`]. Where a jump takes two instructions, this is the second.
    TailCall(u32),
    /// It starts the ELF sequence that finds a thread-local variable, or what a linker has made of
    /// that. The rest of the sequence has no facts.
    ThreadLocal,
    /// It is a `nop` that keeps an object alive: the location must hold a current pointer.
    Use(Location),
    /// Its memory operand holds this kind of pointer, or a scalar. Every access has this fact,
    /// except one to the compiler's own part of the frame.
    Access(Option<Kind>),
    /// It lies in a `try` of this part, whose first handler has this index. Every collecting call
    /// there has this second fact, and so has every access that [may fault](Self::MayFault).
    Throws(u32),
    /// It is an [access](Self::Access) that is its own null check.
    MayFault,
    /// It jumps through a table of 32-bit distances from the table's start.
    JumpTable {
        /// The table's offset from the function's start. It lies past the instructions.
        table: u32,
        /// How many entries it has.
        entries: u32,
    },
    /// A register changes kind as control *falls through to* this offset from the instruction
    /// before it, which may have computed the new value. A jump to the offset converts nothing.
    Convert(Reg, Conversion),
}

/// A change of kind that the program asked for.
///
/// The source is the register itself. But where [`WrapRef`](Self::WrapRef),
/// [`UnwrapRef`](Self::UnwrapRef) or [`UnwrapBits`](Self::UnwrapBits) follows one arithmetic
/// instruction that wrote the register, the source is that instruction's first operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Conversion {
    /// A pointer becomes an integer that the collector does not update.
    ToRaw,
    /// A pointer becomes a scalar, because the program vouches that its object does not move.
    ToPinned,
    /// An integer becomes an interior pointer.
    FromRaw,
    /// The allocation cursor, loaded since the last stopping place, becomes a new object.
    Allocated,
    /// A ref, with its tag added, becomes a tagged word.
    WrapRef,
    /// A tagged word, with its tag removed, becomes a ref.
    UnwrapRef,
    /// A scalar becomes a tagged word.
    WrapBits,
    /// A tagged word that holds no ref, or the tag bits of any tagged word, become a scalar.
    UnwrapBits,
}

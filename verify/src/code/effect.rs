//! What instructions do, in the few terms that matter to a collector.
//!
//! Float and vector registers are taken to hold scalars, which [`Effect::Escape`] keeps true. Only
//! the callee-saved ones appear, because an unwinder must restore them.

use rootwise_gcinfo::facts::Conversion;
use rootwise_gcinfo::{Kind, Location, Reg};

/// One step of an instruction. An instruction's effects happen in order.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Effect {
    /// Copies a whole word, whatever it holds.
    Copy {
        dst: Reg,
        src: Operand,
    },
    /// Reads a value and does nothing with it, as a copy to the zero register does.
    Discard(Operand),
    /// Sets a register to a constant that is small enough to be a distance in a frame.
    Constant {
        dst: Reg,
        value: i32,
    },
    /// Sets a register to the address of the code at an offset, which may lie in another part.
    CodeAddress {
        dst: Reg,
        offset: i32,
    },
    /// Copies either of two whole words.
    Select {
        dst: Reg,
        a: Operand,
        b: Operand,
    },
    Store {
        dst: Memory,
        src: Operand,
    },
    /// Loads the program's memory into `old`, and may store `new` there, having read both it and
    /// `expected` first.
    Exchange {
        memory: Memory,
        expected: Operand,
        new: Operand,
        old: Option<Reg>,
    },
    /// Computes an address, or adds a constant.
    Offset {
        dst: Reg,
        address: Address,
    },
    Compute {
        op: Op,
        dst: Reg,
        a: Operand,
        b: Operand,
    },
    /// Compares or tests a value.
    Compare(Operand),
    /// Takes a scalar to where it is no longer followed: a vector register or the program counter.
    Escape(Operand),
    Convert {
        dst: Reg,
        src: Operand,
        conversion: Conversion,
    },
    /// Overwrites some of a callee-saved float register.
    WriteFloat(Reg),
    /// Stores the low 8 bytes of a callee-saved float register in the compiler's part of the frame.
    StoreFloat {
        dst: Memory,
        src: Reg,
    },
    /// Loads them from there.
    LoadFloat {
        dst: Reg,
        src: Memory,
    },
    /// Stores zero in the words from `base + offset` up.
    ZeroWords {
        base: Reg,
        offset: i32,
        words: u32,
    },
    /// Does `round` as many times as `counter` says, and leaves that at zero.
    Repeat {
        counter: Reg,
        round: Round,
    },
    /// Calls by the convention with this index.
    Call(u32),
    /// Leaves for good, to a function with the convention of this index.
    TailCall(u32),
    /// Finds a thread-local variable, in any of the ways that a linker may choose.
    ThreadLocal,
    /// Needs the object that a location points at to be alive.
    KeepAlive(Location),
    /// May go to any of `count` targets, from `first` in [`Code::targets`](super::Code::targets).
    Branch {
        first: u32,
        count: u32,
    },
    /// Raises the stack pointer by `rise` bytes and goes to `address`.
    Return {
        address: Operand,
        rise: u32,
    },
    /// Goes no further.
    Halt,
}

impl Effect {
    pub(crate) fn ends_the_path(&self) -> bool {
        matches!(self, Self::Halt | Self::Return { .. } | Self::TailCall(_))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Op {
    /// Addition of whole words.
    Add,
    /// Subtraction of whole words.
    Subtract,
    /// All other arithmetic, and anything on part of a word.
    Mix,
    /// A mix that adds this to the low half of a word, and extends the sign of the sum.
    AddLow(i16),
    /// A mix that replaces the 16 bits at `shift`, and clears the high half unless `is_whole`.
    Insert { bits: u16, shift: u8, is_whole: bool },
}

/// One round of a prolog's counted loop.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Round {
    /// Lowers the stack pointer by this many bytes.
    Reserve(i32),
    /// Lowers the stack pointer by as many bytes as the register says.
    ReserveBy(Reg),
    /// Stores zero in the word that the register points at, and moves on to the next.
    Zero(Reg),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operand {
    Reg(Reg),
    /// The product of two registers, or one register twice if it is shifted or extended.
    Mixed(Reg, Reg),
    Memory(Memory),
    Zero,
    /// Any other constant, or a vector register.
    Scalar,
}

/// `base + index * scale + offset`. With no base it is absolute, or relative to the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Address {
    pub(crate) base: Option<Reg>,
    pub(crate) index: Option<Reg>,
    /// Whether the index is multiplied, or extended from part of its register.
    pub(crate) scaled: bool,
    pub(crate) offset: i32,
}

impl Address {
    pub(crate) const fn new(base: Option<Reg>, offset: i32) -> Self {
        Self { base, index: None, scaled: false, offset }
    }

    pub(crate) const fn at(base: Reg, offset: i32) -> Self {
        Self::new(Some(base), offset)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Memory {
    pub(crate) address: Address,
    pub(crate) bytes: u8,
    pub(crate) owner: Owner,
}

/// Whose memory an access touches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Owner {
    /// The program's, which a fact says holds this kind of pointer, or a scalar.
    Program(Option<Kind>),
    /// The compiler's own part of the frame, since there is no fact.
    Compiler,
}

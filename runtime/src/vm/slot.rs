//! A root, as a collector sees it.

use std::cell::Cell;
use std::fmt;

use rootwise_gcinfo::{Arch, Base, Kind, Location};

use super::Function;

/// The word of memory that holds a root now. Set it when the object moves.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Slot<'a> {
    /// The word. For a register, this is wherever the register was last saved.
    pub word: &'a Cell<u64>,
    /// What it may hold.
    pub kind: Kind,
    /// Whether the collector must leave its object in place.
    pub pinned: bool,
    /// Who reported it. Displays as a phrase for error messages.
    pub owner: Owner<'a>,
}

impl<'a> Slot<'a> {
    /// An unpinned root that belongs to the VM.
    pub fn of_vm(word: &'a Cell<u64>, kind: Kind) -> Self {
        Self { word, kind, pinned: false, owner: Owner::Vm }
    }
}

/// Who reported a root.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Owner<'a> {
    /// A frame of compiled code.
    Frame {
        /// The architecture of its code.
        arch: Arch,
        /// Its function.
        function: &'a Function,
        /// The code offset at which it is stopped.
        offset: u32,
        /// Where its GC info puts the root.
        location: Location,
    },
    /// Rust code: a word that it keeps, or a global.
    Vm,
}

impl fmt::Display for Owner<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Frame { arch, function, offset, location } => {
                write!(f, "{} of ", Named(arch, location))?;
                if let Some(index) = function.funclet() {
                    write!(f, "funclet {index} of ")?;
                }
                write!(f, "`{}` at offset {offset:#x}", super::Printable(function.name()))
            }
            Self::Vm => f.write_str("a cell that the VM holds"),
        }
    }
}

/// A location, as an assembly listing would spell it.
pub(super) struct Named(pub Arch, pub Location);

impl fmt::Display for Named {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const X64: [&str; 8] = ["rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi"];
        match *self {
            Self(Arch::X64, Location::Reg(reg)) => match X64.get(reg.index()) {
                Some(name) => f.write_str(name),
                None => write!(f, "r{}", reg.number()),
            },
            Self(_, Location::Reg(reg)) => write!(f, "x{}", reg.number()),
            Self(_, Location::Stack { base, offset }) => match base {
                Base::FramePointer => write!(f, "[fp{offset:+}]"),
                Base::StackPointer => write!(f, "[sp{offset:+}]"),
                Base::CallerSp => write!(f, "[caller_sp{offset:+}]"),
            },
        }
    }
}

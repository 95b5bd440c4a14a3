//! The names of registers and of words of the frame.

use std::cell::OnceCell;

use rootwise_gcinfo::{Kind, Location, Root};
use rootwise_lsra::Reg;

use crate::Target;

pub(super) struct Places {
    spell: fn(Reg) -> Vec<String>,
    /// What that has said of each register, by its index.
    registers: Vec<OnceCell<Vec<String>>>,
    /// What the current part counts its frame from.
    pub(super) base: Reg,
}

impl Places {
    pub(super) fn new<T: Target>() -> Self {
        let registers = vec![OnceCell::new(); 64];
        Self { spell: T::register_names, registers, base: T::ABI.funclet_pointer }
    }

    /// The whole register's comes first.
    pub(super) fn names(&self, reg: Reg) -> &[String] {
        self.registers[reg.index()].get_or_init(|| (self.spell)(reg))
    }

    pub(super) fn name(&self, place: Place) -> String {
        let offset = match place {
            Place::Reg(reg) => return self.names(reg)[0].clone(),
            Place::Stack(offset) => offset,
        };
        let (base, sign) = (&self.names(self.base)[0], if offset < 0 { '-' } else { '+' });
        match offset.unsigned_abs() {
            digit @ ..10 => format!("[{base}{sign}{digit}]"),
            distance => format!("[{base}{sign}{distance:#x}]"),
        }
    }

    pub(super) fn root(&self, root: Root) -> String {
        format!("{} {}", self.name(root.location.into()), kind_name(root.kind))
    }
}

/// Where a value or a root can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Place {
    Reg(Reg),
    /// So many bytes from the frame pointer.
    Stack(i32),
}

impl From<Location> for Place {
    fn from(location: Location) -> Self {
        match location {
            Location::Reg(reg) => Self::Reg(Reg::int(reg.number())),
            Location::Stack { offset, .. } => Self::Stack(offset),
        }
    }
}

/// As the IR spells it.
pub(super) fn kind_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Ref => "ref",
        Kind::Interior => "byref",
        Kind::Tagged => "tagged",
    }
}

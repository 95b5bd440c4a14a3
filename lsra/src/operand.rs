//! What an instruction reads and writes, when, and where.

use std::fmt;

use cranelift_entity::packed_option::ReservedValue;

use crate::{Reg, RegClass, Value};

/// What an instruction does with an operand, and when.
///
/// An instruction has two moments. Operands whose bars overlap never share a register, unless they
/// are uses of one value:
///
/// ```text
///              early   late
/// Use          =====
/// LateUse      ============
/// EarlyDef     ============
/// Temp         ============
/// Def                  ====
/// (clobbers)           ====
/// ```
///
/// As an exception, a *fixed* definition or temporary may name a clobbered register, and so may a
/// definition tied to a fixed use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Role {
    /// Read before anything but an early definition or a temporary is written.
    Use,
    /// Read at any time, so it must survive the whole instruction.
    LateUse,
    /// Written after every [`Use`](Self::Use) has been read.
    Def,
    /// Written at any time.
    EarlyDef,
    /// A scratch register, which holds no value before or after.
    Temp,
}

/// Where an operand must be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Constraint {
    /// Any register of its class.
    Reg,
    /// A register, a spill slot or an incoming word. For uses.
    RegOrStack,
    /// This register.
    Fixed(Reg),
    /// This word of the outgoing stack arguments. For a [`Role::Use`] that is not wide.
    Outgoing(u16),
    /// This word of the incoming stack arguments. For definitions of the first instruction that
    /// are not wide.
    Incoming(u16),
    /// The register of this instruction's operand with this index, which is a [`Role::Use`] that is
    /// constrained to `Reg` or `Fixed`. For a [`Role::Def`].
    Tied(u16),
}

/// [`Constraint`] without its payload, so that an operand fits in a word.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Tag {
    Reg,
    RegOrStack,
    Fixed,
    Outgoing,
    Incoming,
    Tied,
}

/// One operand of an instruction: a value, a [`Role`] and a [`Constraint`].
///
/// The constructors ask for any register; the other methods narrow or widen that.
///
/// ```
/// # use rootwise_lsra::{Operand, Reg, Value};
/// # let [result, x, count] = [0, 1, 2].map(Value::from_u32);
/// # const RCX: Reg = Reg::int(1);
/// let shift = [Operand::read(x), Operand::read(count).fixed(RCX), Operand::write(result).tied(0)];
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Operand {
    value: Value,
    role: Role,
    tag: Tag,
    /// The constraint's payload. For a temporary, always a register of its class.
    payload: u16,
}

impl Operand {
    #[inline]
    fn new(value: Value, role: Role) -> Self {
        Self { value, role, tag: Tag::Reg, payload: 0 }
    }

    /// A [`Role::Use`].
    #[inline]
    pub fn read(value: Value) -> Self {
        Self::new(value, Role::Use)
    }

    /// A [`Role::LateUse`].
    #[inline]
    pub fn read_late(value: Value) -> Self {
        Self::new(value, Role::LateUse)
    }

    /// A [`Role::Def`].
    #[inline]
    pub fn write(value: Value) -> Self {
        Self::new(value, Role::Def)
    }

    /// A [`Role::EarlyDef`].
    #[inline]
    pub fn write_early(value: Value) -> Self {
        Self::new(value, Role::EarlyDef)
    }

    /// A [`Role::Temp`].
    #[inline]
    pub fn temp(class: RegClass) -> Self {
        Self { payload: 32 * class as u16, ..Self::new(Value::reserved_value(), Role::Temp) }
    }

    /// With [`Constraint::RegOrStack`].
    #[inline]
    #[must_use]
    pub fn or_stack(self) -> Self {
        Self { tag: Tag::RegOrStack, ..self }
    }

    /// With [`Constraint::Fixed`].
    #[inline]
    #[must_use]
    pub fn fixed(self, reg: Reg) -> Self {
        Self { tag: Tag::Fixed, payload: reg.index() as u16, ..self }
    }

    /// With [`Constraint::Outgoing`].
    #[inline]
    #[must_use]
    pub fn outgoing(self, word: u16) -> Self {
        Self { tag: Tag::Outgoing, payload: word, ..self }
    }

    /// With [`Constraint::Incoming`].
    #[inline]
    #[must_use]
    pub fn incoming(self, word: u16) -> Self {
        Self { tag: Tag::Incoming, payload: word, ..self }
    }

    /// With [`Constraint::Tied`]. The two values may differ in GC kind, but not in class or width.
    ///
    /// A copy is an instruction that emits nothing and ties its definition to its use: the
    /// allocator adds a move only if the source lives on.
    #[inline]
    #[must_use]
    pub fn tied(self, use_index: u16) -> Self {
        Self { tag: Tag::Tied, payload: use_index, ..self }
    }

    /// The same operand for another value, as when a client resolves its aliases.
    #[inline]
    #[must_use]
    pub fn with_value(self, value: Value) -> Self {
        Self { value, ..self }
    }

    /// The value read or written. A temporary has none.
    #[inline]
    pub fn value(self) -> Option<Value> {
        (self.role != Role::Temp).then_some(self.value)
    }

    /// What the instruction does with it.
    #[inline]
    pub fn role(self) -> Role {
        self.role
    }

    /// Where it must be.
    #[inline]
    pub fn constraint(self) -> Constraint {
        match self.tag {
            Tag::Reg => Constraint::Reg,
            Tag::RegOrStack => Constraint::RegOrStack,
            Tag::Fixed => Constraint::Fixed(Reg::from_index(self.payload.into())),
            Tag::Outgoing => Constraint::Outgoing(self.payload),
            Tag::Incoming => Constraint::Incoming(self.payload),
            Tag::Tied => Constraint::Tied(self.payload),
        }
    }

    /// The value read, if this is a use.
    #[inline]
    pub fn used(self) -> Option<Value> {
        matches!(self.role, Role::Use | Role::LateUse).then_some(self.value)
    }

    /// The value written, if this is a definition.
    #[inline]
    pub fn defined(self) -> Option<Value> {
        matches!(self.role, Role::Def | Role::EarlyDef).then_some(self.value)
    }

    /// Whether any register of its class will do.
    #[inline]
    pub(crate) fn is_unconstrained(self) -> bool {
        matches!(self.tag, Tag::Reg | Tag::RegOrStack)
    }

    /// The class of a temporary.
    #[inline]
    pub(crate) fn temp_class(self) -> RegClass {
        Reg::from_index(self.payload.into()).class()
    }
}

impl fmt::Debug for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.value() {
            Some(value) => write!(f, "{:?} {value} in {:?}", self.role, self.constraint()),
            None => write!(f, "{:?} Temp in {:?}", self.temp_class(), self.constraint()),
        }
    }
}

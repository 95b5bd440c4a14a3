//! The instructions, and the one declaration of what each reads, writes and destroys.

use std::ops::Not;

use rootwise_codegen::gcinfo::facts::Conversion;
use rootwise_codegen::ir::{CasesRef, Order, Storage, Type};
use rootwise_codegen::machine::{Base, Operands, Var};

use crate::encoding::{Access, Cond, Extend, Opcode, Size};

/// One machine instruction that reads only registers, less its destination.
#[derive(Clone, Copy, Debug)]
pub struct Compute {
    pub op: Opcode,
    /// For its fields n, m and a.
    pub sources: [Option<Var>; 3],
}

impl Compute {
    #[inline]
    pub(crate) fn unary(op: Opcode, n: Var) -> Self {
        Self { op, sources: [Some(n), None, None] }
    }

    #[inline]
    pub(crate) fn binary(op: Opcode, n: Var, m: Var) -> Self {
        Self { op, sources: [Some(n), Some(m), None] }
    }

    #[inline]
    pub(crate) fn ternary(op: Opcode, n: Var, m: Var, a: Var) -> Self {
        Self { op, sources: [Some(n), Some(m), Some(a)] }
    }

    /// The instruction that puts its result in `dst`.
    #[inline]
    pub(crate) fn to(self, dst: Var) -> Inst {
        Inst::Compute { compute: self, dst, conversion: None }
    }

    #[inline(always)]
    fn read(&mut self, visit: &mut impl Operands) {
        self.sources.iter_mut().flatten().for_each(|source| visit.read(source));
    }
}

/// A whole instruction that sets the flags, and what is asked of them.
#[derive(Clone, Copy, Debug)]
pub struct Flags {
    pub compare: Compute,
    pub cond: Cond,
}

/// What a jump depends on.
#[derive(Clone, Copy, Debug)]
pub enum Test {
    Flags(Flags),
    /// Whether a register is zero, or is not.
    Word {
        value: Var,
        size: Size,
        zero: bool,
    },
    /// The same of one bit.
    Bit {
        value: Var,
        bit: u8,
        zero: bool,
    },
}

impl Test {
    #[inline(always)]
    pub(crate) fn read(&mut self, visit: &mut impl Operands) {
        match self {
            Self::Flags(flags) => flags.compare.read(visit),
            Self::Word { value, .. } | Self::Bit { value, .. } => visit.read(value),
        }
    }
}

impl Not for Test {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::Flags(flags) => Self::Flags(Flags { cond: !flags.cond, ..flags }),
            Self::Word { value, size, zero } => Self::Word { value, size, zero: !zero },
            Self::Bit { value, bit, zero } => Self::Bit { value, bit, zero: !zero },
        }
    }
}

/// `base + (index + offset)`, whether or not one address mode can form it.
#[derive(Clone, Copy, Debug)]
pub struct Mem {
    pub base: Base,
    pub index: Option<Index>,
    pub offset: i32,
}

/// A register, widened and shifted left.
#[derive(Clone, Copy, Debug)]
pub struct Index {
    pub value: Var,
    pub extend: Extend,
    pub shift: u8,
    /// Whether the base plus this may pass through the scratch, since nothing can move meanwhile.
    pub may_go_first: bool,
}

impl Mem {
    #[inline(always)]
    fn read(&mut self, visit: &mut impl Operands) {
        self.base.read(visit);
        if let Some(index) = &mut self.index {
            visit.read(&mut index.value);
        }
    }
}

/// A loop that loads the memory `at` into `dst`, until it can store without another thread having
/// come between.
#[derive(Clone, Copy, Debug)]
pub struct Exclusive {
    pub storage: Storage,
    pub order: Order,
    pub dst: Var,
    pub src: Var,
    pub at: Var,
    pub attempt: Attempt,
}

/// What an [`Exclusive`] loop stores.
#[derive(Clone, Copy, Debug)]
pub enum Attempt {
    /// Its source.
    Always,
    /// Its source, unless the old value differs from this.
    IfEqual(Var),
    /// What this instruction makes of the old value and the source, in this temporary.
    Combined(Opcode, Var),
}

#[derive(Clone, Copy, Debug)]
pub enum Inst {
    /// With a conversion, the result is of another GC kind than arithmetic would give.
    Compute {
        compute: Compute,
        dst: Var,
        conversion: Option<Conversion>,
    },
    /// An instruction that also reads its destination, which starts as `src`.
    Insert {
        compute: Compute,
        dst: Var,
        src: Var,
    },
    /// `adds` or `subs`, and the overflow trap.
    Checked {
        compute: Compute,
        dst: Var,
        overflow: Cond,
    },
    /// An instruction that reads the flags that `compare` sets.
    Conditional {
        compare: Compute,
        compute: Compute,
        dst: Var,
    },

    Load {
        access: Access,
        holds: Type,
        dst: Var,
        mem: Mem,
    },
    Store {
        access: Access,
        holds: Type,
        src: Var,
        mem: Mem,
    },
    AddressOf {
        dst: Var,
        mem: Mem,
    },

    /// `ldar`, or with a source, one of LSE's operations.
    Fetch {
        op: Opcode,
        holds: Type,
        dst: Var,
        src: Option<Var>,
        at: Var,
    },
    StoreRelease {
        op: Opcode,
        holds: Type,
        src: Var,
        at: Var,
    },
    Cas {
        op: Opcode,
        holds: Type,
        dst: Var,
        expected: Var,
        src: Var,
        at: Var,
    },
    Exclusive(Exclusive),
    Barrier(Opcode),

    Switch {
        size: Size,
        value: Var,
        cases: CasesRef,
        temp: Var,
    },
}

impl Inst {
    #[inline(always)]
    pub(crate) fn operands(&mut self, visit: &mut impl Operands) {
        match self {
            Self::Compute { compute, dst, .. } | Self::Checked { compute, dst, .. } => {
                compute.read(visit);
                visit.write(dst);
            }
            Self::Insert { compute, dst, src } => {
                visit.modify(dst, src);
                compute.read(visit);
            }
            Self::Conditional { compare, compute, dst } => {
                compare.read(visit);
                compute.read(visit);
                visit.write(dst);
            }
            Self::Load { dst, mem, .. } | Self::AddressOf { dst, mem } => {
                mem.read(visit);
                visit.write(dst);
            }
            Self::Store { src, mem, .. } => {
                mem.read(visit);
                visit.read(src);
            }
            Self::Fetch { dst, src, at, .. } => {
                src.iter_mut().chain([at]).for_each(|source| visit.read(source));
                visit.write(dst);
            }
            Self::StoreRelease { src, at, .. } => {
                visit.read(src);
                visit.read(at);
            }
            Self::Cas { dst, expected, src, at, .. } => {
                visit.modify(dst, expected);
                visit.read(src);
                visit.read(at);
            }
            Self::Exclusive(Exclusive { dst, src, at, attempt, .. }) => {
                visit.read(src);
                visit.read(at);
                match attempt {
                    Attempt::Always => {}
                    Attempt::IfEqual(expected) => visit.read(expected),
                    Attempt::Combined(_, temp) => visit.temp(temp),
                }
                visit.write_early(dst);
            }
            Self::Barrier(_) => {}
            Self::Switch { value, temp, .. } => {
                visit.read(value);
                visit.temp(temp);
            }
        }
    }
}

#[test]
fn an_instruction_stays_small() {
    assert!(size_of::<Inst>() <= 40, "{} bytes", size_of::<Inst>());
}

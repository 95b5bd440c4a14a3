//! The instructions, and the one declaration of what each reads, writes and destroys.

use std::ops::Not;

use rootwise_codegen::gcinfo::facts::Conversion;
use rootwise_codegen::ir::{CasesRef, Order, Type};
use rootwise_codegen::machine::{Base, Operands, Var};

use crate::encoding::{Access, Cond, Opcode};

/// One machine instruction that reads only registers, less its destination.
#[derive(Clone, Copy, Debug)]
pub struct Compute {
    pub op: Opcode,
    pub rs1: Var,
    pub rs2: Option<Var>,
}

impl Compute {
    #[inline]
    pub(crate) fn unary(op: Opcode, rs1: Var) -> Self {
        Self { op, rs1, rs2: None }
    }

    #[inline]
    pub(crate) fn binary(op: Opcode, rs1: Var, rs2: Var) -> Self {
        Self { op, rs1, rs2: Some(rs2) }
    }

    /// The instruction that puts its result in `dst`.
    #[inline]
    pub(crate) fn to(self, dst: Var) -> Inst {
        Inst::Compute { compute: self, dst, conversion: None }
    }
}

/// What a jump depends on.
#[derive(Clone, Copy, Debug)]
pub struct Test {
    pub cond: Cond,
    pub a: Var,
    pub b: Var,
}

impl Test {
    #[inline(always)]
    pub(crate) fn read(&mut self, visit: &mut impl Operands) {
        visit.read(&mut self.a);
        visit.read(&mut self.b);
    }
}

impl Not for Test {
    type Output = Self;

    fn not(self) -> Self {
        Self { cond: !self.cond, ..self }
    }
}

/// `base + (index + offset)`, where the index is a register and how far it is shifted left.
#[derive(Clone, Copy, Debug)]
pub struct Sum {
    pub base: Base,
    pub index: Option<(Var, u8)>,
    pub offset: i32,
}

impl Sum {
    #[inline(always)]
    fn read(&mut self, visit: &mut impl Operands) {
        self.base.read(visit);
        if let Some((index, _)) = &mut self.index {
            visit.read(index);
        }
    }
}

/// What a load or store touches.
///
/// With an index or a far offset, a partial sum passes through a register that is no root. So the
/// base may then point into an object only if no collection can start between two instructions.
#[derive(Clone, Copy, Debug)]
pub struct Mem {
    pub sum: Sum,
    /// For the base plus the index, if there is one.
    pub temp: Option<Var>,
    pub holds: Type,
}

impl Mem {
    #[inline(always)]
    fn read(&mut self, visit: &mut impl Operands) {
        self.sum.read(visit);
        self.temp.iter_mut().for_each(|temp| visit.temp(temp));
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Inst {
    /// With a conversion, the result is of another GC kind than arithmetic would give.
    Compute {
        compute: Compute,
        dst: Var,
        conversion: Option<Conversion>,
    },
    /// A branch over a move.
    Select {
        test: Test,
        dst: Var,
        then: Var,
        otherwise: Var,
    },

    Load {
        access: Access,
        dst: Var,
        mem: Mem,
    },
    Store {
        access: Access,
        src: Var,
        mem: Mem,
    },
    AddressOf {
        dst: Var,
        sum: Sum,
    },

    Amo {
        op: Opcode,
        holds: Type,
        dst: Var,
        src: Var,
        at: Var,
    },
    /// A loop of `lr` and `sc`.
    CompareExchange {
        order: Order,
        holds: Type,
        dst: Var,
        expected: Var,
        src: Var,
        at: Var,
    },
    Fence(Opcode),

    Switch {
        value: Var,
        cases: CasesRef,
        temp: Var,
    },
}

impl Inst {
    #[inline(always)]
    pub(crate) fn operands(&mut self, visit: &mut impl Operands) {
        match self {
            Self::Compute { compute: Compute { rs1, rs2, .. }, dst, .. } => {
                visit.read(rs1);
                rs2.iter_mut().for_each(|rs2| visit.read(rs2));
                visit.write(dst);
            }
            Self::Select { test, dst, then, otherwise } => {
                visit.modify(dst, otherwise);
                visit.read(then);
                test.read(visit);
            }
            Self::Load { dst, mem, .. } => {
                mem.read(visit);
                visit.write(dst);
            }
            Self::Store { src, mem, .. } => {
                mem.read(visit);
                visit.read(src);
            }
            Self::AddressOf { dst, sum } => {
                sum.read(visit);
                visit.write(dst);
            }
            Self::Amo { dst, src, at, .. } => {
                visit.read(src);
                visit.read(at);
                visit.write(dst);
            }
            Self::CompareExchange { dst, expected, src, at, .. } => {
                [expected, src, at].into_iter().for_each(|source| visit.read(source));
                visit.write_early(dst);
            }
            Self::Fence(_) => {}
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

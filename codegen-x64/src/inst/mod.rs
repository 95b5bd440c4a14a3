//! The instructions, and the one declaration of what each reads, writes and destroys.
//!
//! The types are `pub` only because `Target` names them; the module is private.

#![allow(unreachable_pub)]

mod operand;
mod vector;

pub(crate) use operand::{Cc, Mem, Ri, Rm, Rmi, Test, TestOp};
use rootwise_codegen::gcinfo::facts::Conversion;
use rootwise_codegen::ir::{CasesRef, Storage};
pub(crate) use rootwise_codegen::machine::Size;
use rootwise_codegen::machine::{Operands, Var};
pub(crate) use vector::{Form, Packed, Spelling, Vector};

use crate::registers::{RAX, RCX, RDX};

/// The two-operand integer instructions, numbered as in their encodings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alu {
    Add = 0,
    Or = 1,
    And = 4,
    Sub = 5,
    Xor = 6,
    Cmp = 7,
}

/// The shifts, numbered as in their encodings.
#[derive(Clone, Copy, Debug)]
pub enum Shift {
    Rol = 0,
    Ror = 1,
    Shl = 4,
    Shr = 5,
    Sar = 7,
}

/// The instructions that change one register in place.
#[derive(Clone, Copy, Debug)]
pub enum InPlace {
    Not,
    Neg,
    ByteSwap,
    Sqrt,
    /// `roundss` or `roundsd` with this rounding control.
    Round(u8),
    /// `cvtss2sd` from a single, `cvtsd2ss` from a double.
    ChangePrecision,
}

/// The instructions that write a register from an [`Rm`].
#[derive(Clone, Copy, Debug)]
pub enum Read {
    /// A load, or a move of just so many bits. A narrow integer is extended to the size.
    Move(Storage),
    /// `movsxd`
    SignExtend32,
    Popcount,
    /// `cvttss2si` or `cvttsd2si`, from a float of this size.
    Truncate(Size),
    /// `cvtsi2ss` or `cvtsi2sd`, from an integer of this size.
    FromInt(Size),
}

/// The two-operand scalar SSE arithmetic, numbered by opcode.
#[derive(Clone, Copy, Debug)]
pub enum Sse {
    Add = 0x58,
    Mul = 0x59,
    Sub = 0x5c,
    Min = 0x5d,
    Div = 0x5e,
    /// `cmpeqss` or `cmpeqsd`: all ones if equal.
    Equal = 0xc2,
}

/// The bitwise SSE instructions, numbered by opcode. They would read 16 bytes of memory.
#[derive(Clone, Copy, Debug)]
pub enum SseBits {
    And = 0x54,
    Or = 0x56,
    Xor = 0x57,
}

/// What follows an integer instruction.
#[derive(Clone, Copy, Debug)]
pub enum Then {
    Nothing,
    /// The overflow trap, under this condition.
    TrapIf(Cc),
    /// No code: the result is of another GC kind than arithmetic would give.
    Convert(Conversion),
}

/// Which half of `rdx:rax` is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Half {
    /// The low half of a product, or a quotient.
    Rax,
    /// The high half of a product, or a remainder.
    Rdx,
}

#[derive(Clone, Copy, Debug)]
pub enum Inst {
    Alu {
        op: Alu,
        size: Size,
        dst: Var,
        lhs: Var,
        rhs: Rmi,
        then: Then,
    },
    /// `lea`, or the `add` or `mov` that does the same in fewer bytes.
    Lea {
        size: Size,
        dst: Var,
        mem: Mem,
        then: Then,
    },
    Mul {
        size: Size,
        dst: Var,
        lhs: Var,
        rhs: Rm,
        then: Then,
    },
    MulImm {
        size: Size,
        dst: Var,
        lhs: Rm,
        rhs: i32,
        then: Then,
    },
    WideMul {
        signed: bool,
        size: Size,
        half: Half,
        dst: Var,
        lhs: Var,
        rhs: Rm,
        then: Then,
    },
    Divide {
        signed: bool,
        size: Size,
        half: Half,
        dst: Var,
        lhs: Var,
        rhs: Rm,
    },
    Shift {
        op: Shift,
        size: Size,
        dst: Var,
        src: Var,
        count: Ri,
    },
    InPlace {
        op: InPlace,
        size: Size,
        dst: Var,
        src: Var,
    },
    /// Counts leading or trailing zeros with `bsr` or `bsf`, which leave zero to be patched up.
    CountZeros {
        leading: bool,
        size: Size,
        dst: Var,
        src: Var,
        temp: Var,
    },
    Read {
        op: Read,
        size: Size,
        dst: Var,
        src: Rm,
    },
    Store {
        storage: Storage,
        mem: Mem,
        src: Ri,
    },
    /// Arithmetic on memory.
    Update {
        op: Alu,
        size: Size,
        mem: Mem,
        src: Ri,
    },

    /// `xchg`
    Exchange {
        storage: Storage,
        dst: Var,
        mem: Mem,
        src: Var,
    },
    /// `lock xadd`
    FetchAdd {
        size: Size,
        dst: Var,
        mem: Mem,
        src: Var,
    },
    /// `lock cmpxchg`
    CompareExchange {
        size: Size,
        dst: Var,
        mem: Mem,
        expected: Var,
        src: Var,
    },
    /// Locked arithmetic on memory, which does not give the old value.
    LockedAlu {
        op: Alu,
        size: Size,
        mem: Mem,
        src: Ri,
    },
    /// A loop around `lock cmpxchg`, which does.
    FetchAlu {
        op: Alu,
        size: Size,
        dst: Var,
        mem: Mem,
        src: Var,
        temp: Var,
    },
    /// `mfence`
    Fence,

    Sse {
        op: Sse,
        size: Size,
        dst: Var,
        lhs: Var,
        rhs: Rm,
    },
    SseBits {
        op: SseBits,
        dst: Var,
        lhs: Var,
        rhs: Var,
    },
    /// `movd` or `movq`, between an integer register and a float register.
    Transfer {
        size: Size,
        dst: Var,
        src: Var,
    },
    Vector(Vector),

    SetIf {
        test: Test,
        dst: Var,
    },
    Select {
        test: Test,
        dst: Var,
        then: Var,
        otherwise: Var,
    },
    Switch {
        size: Size,
        value: Var,
        cases: CasesRef,
        temps: [Var; 2],
    },
}

impl Inst {
    #[inline(always)]
    pub(crate) fn operands(&mut self, visit: &mut impl Operands) {
        match self {
            Self::Alu { dst, lhs, rhs, .. } => {
                visit.modify(dst, lhs);
                rhs.read(visit);
            }
            Self::Lea { dst, mem, .. } => {
                mem.read(visit);
                visit.write(dst);
            }
            Self::Mul { dst, lhs, rhs, .. } | Self::Sse { dst, lhs, rhs, .. } => {
                visit.modify(dst, lhs);
                rhs.read(visit);
            }
            Self::MulImm { dst, lhs: src, .. } | Self::Read { dst, src, .. } => {
                src.read(visit);
                visit.write(dst);
            }
            Self::WideMul { half, dst, lhs, rhs, .. } => {
                visit.read_in(lhs, RAX);
                rhs.read(visit);
                let (wanted, other) = if *half == Half::Rax { (RAX, RDX) } else { (RDX, RAX) };
                visit.write_in(dst, wanted);
                visit.clobber(other.into());
            }
            // The dividend is extended into rdx before the divisor is read.
            Self::Divide { half: Half::Rax, dst, lhs, rhs, .. } => {
                visit.read_in(lhs, RAX);
                rhs.read(visit);
                visit.temp_in(RDX);
                visit.write_in(dst, RAX);
            }
            Self::Divide { half: Half::Rdx, dst, lhs, rhs, .. } => {
                visit.read_in(lhs, RAX);
                rhs.read(visit);
                visit.write_early_in(dst, RDX);
                visit.clobber(RAX.into());
            }
            Self::Shift { dst, src, count, .. } => {
                visit.modify(dst, src);
                match count {
                    Ri::Reg(count) => visit.read_in(count, RCX),
                    Ri::Imm(_) => {}
                }
            }
            Self::InPlace { dst, src, .. } => visit.modify(dst, src),
            Self::CountZeros { dst, src, temp, .. } => {
                visit.read(src);
                visit.temp(temp);
                visit.write(dst);
            }
            Self::Store { mem, src, .. }
            | Self::Update { mem, src, .. }
            | Self::LockedAlu { mem, src, .. } => {
                mem.read(visit);
                src.read(visit);
            }
            Self::Exchange { dst, mem, src, .. } | Self::FetchAdd { dst, mem, src, .. } => {
                visit.modify(dst, src);
                mem.read(visit);
            }
            Self::CompareExchange { dst, mem, expected, src, .. } => {
                visit.read_in(expected, RAX);
                mem.read(visit);
                visit.read(src);
                visit.write_in(dst, RAX);
            }
            Self::FetchAlu { dst, mem, src, temp, .. } => {
                mem.read(visit);
                visit.read(src);
                visit.temp(temp);
                visit.write_early_in(dst, RAX);
            }
            Self::Fence => {}
            Self::Vector(vector) => vector.operands(visit),
            Self::SseBits { dst, lhs, rhs, .. } => {
                visit.modify(dst, lhs);
                visit.read(rhs);
            }
            Self::Transfer { dst, src, .. } => {
                visit.read(src);
                visit.write(dst);
            }
            // The result is zeroed before the test, since zeroing sets the flags.
            Self::SetIf { test, dst } => {
                test.read(visit);
                visit.write_early(dst);
            }
            Self::Select { test, dst, then, otherwise } => {
                visit.modify(dst, otherwise);
                visit.read(then);
                test.read(visit);
            }
            Self::Switch { value, temps, .. } => {
                visit.read(value);
                temps.iter_mut().for_each(|temp| visit.temp(temp));
            }
        }
    }
}

#[test]
fn an_instruction_stays_small() {
    assert!(size_of::<Inst>() <= 48, "{} bytes", size_of::<Inst>());
}

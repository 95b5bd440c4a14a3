//! riscv64, decoded by riscv-isa. An instruction that is not listed here is refused.

mod decode;
mod print;
mod thread_local;

use riscv_isa::Instruction;
use rootwise_gcinfo::{Reg, RegSet};

use self::decode::{Decoded, decode};
use super::effect::{Address, Effect, Memory, Op, Operand};
use super::risc::{mixed, whole};
use super::{Builder, Isa};
use crate::Error;

pub(super) static ISA: Isa = Isa {
    names: &[
        "zero", "ra", "sp", "gp", "tp", "t0", "t1", "t2", "s0", "s1", "a0", "a1", "a2", "a3", "a4",
        "a5", "a6", "a7", "s2", "s3", "s4", "s5", "s6", "s7", "s8", "s9", "s10", "s11", "t3", "t4",
        "t5", "t6",
    ],
    float_prefix: "f",
    stack_pointer: SP,
    argument: A0,
    result: A0,
    // s0 to s11, and fs0 to fs11.
    callee_saved: RegSet(0b11 << 8 | 0x3ff << 18),
    callee_saved_floats: RegSet(0b11 << 8 | 0x3ff << 18),
    stack_alignment: 16,
    platform: RegSet::EMPTY.with(ZERO).with(GP).with(TP),
    linkage: RegSet::EMPTY.with(RA).with(T1).with(T3),
    scratch: Some(T1),
    tail_room: 0,
    thread_local: thread_local::SEQUENCE,
    translate,
    print: print::instruction,
};

const ZERO: Reg = Reg::new(0);
const RA: Reg = Reg::new(1);
const SP: Reg = Reg::new(2);
const GP: Reg = Reg::new(3);
const TP: Reg = Reg::new(4);
const T1: Reg = Reg::new(6);
const A0: Reg = Reg::new(10);
const T3: Reg = Reg::new(28);

fn translate(text: &[u8], out: &mut Builder<'_>) -> Result<(), Error> {
    let mut translator = Translator { text, offset: 0, upper: None, out };
    while let rest @ [_, ..] = &text[translator.offset as usize..] {
        let Some(Decoded { inst, len, .. }) = decode(rest) else {
            return Err(Error::Truncated { offset: text.len() as u32 });
        };
        translator.out.start(translator.offset)?;
        let sequence = translator.out.thread_local(&ISA.thread_local, thread_local::is_known)?;
        match sequence {
            Some(_) => translator.upper = None,
            None => translator.translate(inst.ok_or_else(|| translator.unknown())?)?,
        }
        translator.offset += sequence.unwrap_or(len);
    }
    Ok(())
}

/// The register with a number, unless it is the zero register.
#[inline]
fn reg(number: u32) -> Option<Reg> {
    (number != 0).then(|| Reg::new(number as u8))
}

#[inline]
fn source(number: u32) -> Operand {
    whole(reg(number))
}

/// The value of the immediate of `lui` or `auipc`.
fn upper(imm: u32) -> i64 {
    ((imm << 12) as i32).into()
}

struct Translator<'t, 'a> {
    text: &'t [u8],
    offset: u32,
    /// The register and the code offset, if the instruction before was `auipc`.
    upper: Option<(Reg, i64)>,
    out: &'t mut Builder<'a>,
}

impl<'a> Translator<'_, 'a> {
    #[rustfmt::skip]
    #[inline]
    fn translate(&mut self, inst: Instruction) -> Result<(), Error> {
        use Instruction::*;

        let before = self.upper.take();
        match inst {
            UNIMP | EBREAK => self.out.push(Effect::Halt),

            LB { rd, rs1, offset } | LBU { rd, rs1, offset } => self.load(rd, rs1, offset, 1)?,
            LH { rd, rs1, offset } | LHU { rd, rs1, offset } => self.load(rd, rs1, offset, 2)?,
            LW { rd, rs1, offset } | LWU { rd, rs1, offset } => self.load(rd, rs1, offset, 4)?,
            LD { rd, rs1, offset } => self.load(rd, rs1, offset, 8)?,
            SB { rs1, rs2, offset } => self.store(source(rs2), rs1, offset, 1)?,
            SH { rs1, rs2, offset } => self.store(source(rs2), rs1, offset, 2)?,
            SW { rs1, rs2, offset } => self.store(source(rs2), rs1, offset, 4)?,
            SD { rs1, rs2, offset } => self.store(source(rs2), rs1, offset, 8)?,
            FLW { frd, rs1, offset } => self.load_float(frd, rs1, offset, 4)?,
            FLD { frd, rs1, offset } => self.load_float(frd, rs1, offset, 8)?,
            FSW { rs1, offset, .. } => self.store(Operand::Scalar, rs1, offset, 4)?,
            FSD { rs1, frs2, offset } => {
                let memory = self.out.memory(Address::new(reg(rs1), offset), 8)?;
                self.out.store_float(frs2, memory);
            }

            FENCE { .. } => {}
            LR_W { rd, rs1, .. } => self.load(rd, rs1, 0, 4).map(|()| self.out.reserve())?,
            LR_D { rd, rs1, .. } => self.load(rd, rs1, 0, 8).map(|()| self.out.reserve())?,
            SC_W { rd, rs1, rs2, .. } => self.atomic(Builder::store_if_reserved, [rd, rs1, rs2], 4)?,
            SC_D { rd, rs1, rs2, .. } => self.atomic(Builder::store_if_reserved, [rd, rs1, rs2], 8)?,
            AMOSWAP_W { rd, rs1, rs2, .. } => self.atomic(Builder::swap, [rd, rs1, rs2], 4)?,
            AMOSWAP_D { rd, rs1, rs2, .. } => self.atomic(Builder::swap, [rd, rs1, rs2], 8)?,
            AMOADD_W { rd, rs1, rs2, .. } | AMOAND_W { rd, rs1, rs2, .. }
            | AMOOR_W { rd, rs1, rs2, .. } => self.atomic(Builder::fetch, [rd, rs1, rs2], 4)?,
            AMOADD_D { rd, rs1, rs2, .. } | AMOAND_D { rd, rs1, rs2, .. }
            | AMOOR_D { rd, rs1, rs2, .. } => self.atomic(Builder::fetch, [rd, rs1, rs2], 8)?,

            LUI { rd, imm } => self.out.constant(reg(rd), upper(imm)),
            AUIPC { rd, imm } => {
                let high = i64::from(self.offset) + upper(imm);
                self.upper = reg(rd).map(|rd| (rd, high));
                self.out.code_address(reg(rd), high);
            }
            ADDI { rd: 0, rs1: 0, imm: 0 } => self.out.nop(),
            ADDI { rd, rs1: 0, imm } | ADDIW { rd, rs1: 0, imm } => {
                self.out.constant(reg(rd), imm.into());
            }
            ADDI { rd, rs1: src, imm: 0 } | ADD { rd, rs1: 0, rs2: src }
            | ADD { rd, rs1: src, rs2: 0 } => self.out.copy(reg(rd), source(src)),
            ADDI { rd, rs1, imm } => self.out.offset(reg(rd), reg(rs1), imm),
            ADDIW { rd, rs1, imm } => {
                self.compute(Op::AddLow(imm as i16), rd, rs1, Operand::Scalar);
            }
            ADD { rd, rs1, rs2 } => self.compute(Op::Add, rd, rs1, source(rs2)),
            SUB { rd, rs1, rs2 } => self.compute(Op::Subtract, rd, rs1, source(rs2)),
            SH1ADD { rd, rs1, rs2 } | SH2ADD { rd, rs1, rs2 } | SH3ADD { rd, rs1, rs2 }
            | ADD_UW { rd, rs1, rs2 } | SH1ADD_UW { rd, rs1, rs2 } | SH2ADD_UW { rd, rs1, rs2 }
            | SH3ADD_UW { rd, rs1, rs2 } => self.compute(Op::Add, rd, rs2, mixed(reg(rs1), None)),

            ADDW { rd, rs1, rs2 } | SUBW { rd, rs1, rs2 } | AND { rd, rs1, rs2 }
            | OR { rd, rs1, rs2 } | XOR { rd, rs1, rs2 } | ANDN { rd, rs1, rs2 }
            | ORN { rd, rs1, rs2 } | XNOR { rd, rs1, rs2 } | SLL { rd, rs1, rs2 }
            | SRL { rd, rs1, rs2 } | SRA { rd, rs1, rs2 } | SLLW { rd, rs1, rs2 }
            | SRLW { rd, rs1, rs2 } | SRAW { rd, rs1, rs2 } | ROL { rd, rs1, rs2 }
            | ROR { rd, rs1, rs2 } | ROLW { rd, rs1, rs2 } | RORW { rd, rs1, rs2 }
            | MUL { rd, rs1, rs2 } | MULW { rd, rs1, rs2 } | MULH { rd, rs1, rs2 }
            | MULHU { rd, rs1, rs2 } | MULHSU { rd, rs1, rs2 } | DIV { rd, rs1, rs2 }
            | DIVU { rd, rs1, rs2 } | DIVW { rd, rs1, rs2 } | DIVUW { rd, rs1, rs2 }
            | REM { rd, rs1, rs2 } | REMU { rd, rs1, rs2 } | REMW { rd, rs1, rs2 }
            | REMUW { rd, rs1, rs2 } | MIN { rd, rs1, rs2 } | MINU { rd, rs1, rs2 }
            | MAX { rd, rs1, rs2 } | MAXU { rd, rs1, rs2 } => {
                self.compute(Op::Mix, rd, rs1, source(rs2));
            }
            ANDI { rd, rs1, .. } | ORI { rd, rs1, .. } | XORI { rd, rs1, .. } | SLLI { rd, rs1, .. }
            | SRLI { rd, rs1, .. } | SRAI { rd, rs1, .. } | SLLIW { rd, rs1, .. }
            | SRLIW { rd, rs1, .. } | SRAIW { rd, rs1, .. } | SLLI_UW { rd, rs1, .. }
            | RORI { rd, rs1, .. } | RORIW { rd, rs1, .. } | CLZ { rd, rs1 } | CLZW { rd, rs1 }
            | CTZ { rd, rs1 } | CTZW { rd, rs1 } | CPOP { rd, rs1 } | CPOPW { rd, rs1 }
            | SEXT_B { rd, rs1 } | SEXT_H { rd, rs1 } | ZEXT_H { rd, rs1 } | ORC_B { rd, rs1 }
            | REV8 { rd, rs1 } => self.compute(Op::Mix, rd, rs1, Operand::Scalar),

            SLT { rd, rs1, rs2 } | SLTU { rd, rs1, rs2 } => self.set_if(rd, rs1, rs2),
            SLTI { rd, rs1, .. } | SLTIU { rd, rs1, .. } => self.set_if(rd, rs1, 0),

            FADD_S { frd, .. } | FADD_D { frd, .. } | FSUB_S { frd, .. } | FSUB_D { frd, .. }
            | FMUL_S { frd, .. } | FMUL_D { frd, .. } | FDIV_S { frd, .. } | FDIV_D { frd, .. }
            | FSQRT_S { frd, .. } | FSQRT_D { frd, .. } | FMIN_S { frd, .. } | FMIN_D { frd, .. }
            | FMAX_S { frd, .. } | FMAX_D { frd, .. } | FMADD_S { frd, .. } | FMADD_D { frd, .. }
            | FMSUB_S { frd, .. } | FMSUB_D { frd, .. } | FNMADD_S { frd, .. }
            | FNMADD_D { frd, .. } | FNMSUB_S { frd, .. } | FNMSUB_D { frd, .. }
            | FSGNJ_S { frd, .. } | FSGNJ_D { frd, .. } | FSGNJN_S { frd, .. }
            | FSGNJN_D { frd, .. } | FSGNJX_S { frd, .. } | FSGNJX_D { frd, .. }
            | FCVT_S_D { frd, .. } | FCVT_D_S { frd, .. } => self.out.write_float(frd),
            FEQ_S { rd, .. } | FEQ_D { rd, .. } | FLT_S { rd, .. } | FLT_D { rd, .. }
            | FLE_S { rd, .. } | FLE_D { rd, .. } | FCLASS_S { rd, .. } | FCLASS_D { rd, .. }
            | FMV_X_W { rd, .. } | FMV_X_D { rd, .. } | FCVT_W_S { rd, .. } | FCVT_W_D { rd, .. }
            | FCVT_WU_S { rd, .. } | FCVT_WU_D { rd, .. } | FCVT_L_S { rd, .. }
            | FCVT_L_D { rd, .. } | FCVT_LU_S { rd, .. } | FCVT_LU_D { rd, .. } => {
                self.out.copy(reg(rd), Operand::Scalar);
            }
            FMV_W_X { frd, rs1 } | FMV_D_X { frd, rs1 } | FCVT_S_W { frd, rs1, .. }
            | FCVT_D_W { frd, rs1, .. } | FCVT_S_WU { frd, rs1, .. } | FCVT_D_WU { frd, rs1, .. }
            | FCVT_S_L { frd, rs1, .. } | FCVT_D_L { frd, rs1, .. } | FCVT_S_LU { frd, rs1, .. }
            | FCVT_D_LU { frd, rs1, .. } => {
                self.out.escape(reg(rs1));
                self.out.write_float(frd);
            }

            BNE { rs1, rs2: 0, offset } => {
                self.out.branch_unless_zero(reg(rs1), self.target(offset), SP);
            }
            BEQ { rs1, rs2, offset } | BNE { rs1, rs2, offset } | BLT { rs1, rs2, offset }
            | BGE { rs1, rs2, offset } | BLTU { rs1, rs2, offset } | BGEU { rs1, rs2, offset } => {
                self.compare(rs1, rs2);
                self.out.branch(self.target(offset));
            }
            JAL { rd: 0, offset } => self.out.jump(self.target(offset))?,
            JAL { rd: 1, .. } => self.out.call()?,
            JALR { rd: 0, rs1, offset } => self.jump_to(reg(rs1), offset, before)?,
            JALR { rd: 1, rs1, .. } => {
                self.out.escape(reg(rs1));
                self.out.call()?;
            }
            _ => return Err(self.unknown()),
        }
        Ok(())
    }

    /// A long jump, a return, or a jump to a computed address.
    fn jump_to(
        &mut self,
        base: Option<Reg>,
        low: i32,
        before: Option<(Reg, i64)>,
    ) -> Result<(), Error> {
        match before {
            Some((reg, high)) if Some(reg) == base => {
                self.out.seal();
                self.out.escape(base);
                self.out.jump((high + i64::from(low)) & !1)?;
            }
            _ if low != 0 => return Err(self.unknown()),
            _ if base == Some(RA) => {
                self.out.push(Effect::Return { address: whole(base), rise: 0 })
            }
            _ => {
                self.out.escape(base);
                self.out.jump_indirectly()?;
            }
        }
        Ok(())
    }

    #[inline]
    fn load(&mut self, rd: u32, base: u32, offset: i32, bytes: u8) -> Result<(), Error> {
        let memory = self.out.memory(Address::new(reg(base), offset), bytes)?;
        self.out.copy(reg(rd), Operand::Memory(memory));
        Ok(())
    }

    fn atomic(
        &mut self,
        effect: fn(&mut Builder<'a>, Memory, Option<Reg>, Option<Reg>),
        [rd, base, src]: [u32; 3],
        bytes: u8,
    ) -> Result<(), Error> {
        let memory = self.out.memory(Address::new(reg(base), 0), bytes)?;
        effect(self.out, memory, reg(rd), reg(src));
        Ok(())
    }

    fn load_float(&mut self, frd: u32, base: u32, offset: i32, bytes: u8) -> Result<(), Error> {
        let memory = self.out.memory(Address::new(reg(base), offset), bytes)?;
        self.out.load_float(frd, memory);
        Ok(())
    }

    #[inline]
    fn store(&mut self, src: Operand, base: u32, offset: i32, bytes: u8) -> Result<(), Error> {
        let dst = self.out.memory(Address::new(reg(base), offset), bytes)?;
        self.out.push(Effect::Store { dst, src });
        Ok(())
    }

    #[inline]
    fn compute(&mut self, op: Op, rd: u32, a: u32, b: Operand) {
        self.out.compute(op, reg(rd), source(a), b);
    }

    fn compare(&mut self, a: u32, b: u32) {
        self.out.compare(source(a));
        self.out.compare(source(b));
    }

    fn set_if(&mut self, rd: u32, a: u32, b: u32) {
        self.compare(a, b);
        self.out.copy(reg(rd), Operand::Scalar);
    }

    fn target(&self, distance: i32) -> i64 {
        i64::from(self.offset) + i64::from(distance)
    }

    #[cold]
    fn unknown(&self) -> Error {
        let text = print::instruction(self.text, self.offset, None);
        Error::UnknownInstruction { offset: self.offset, text }
    }
}

//! arm64, decoded by yaxpeax-arm. An instruction that is not listed here is refused.

mod memory;
mod print;
mod thread_local;
mod vector;

use rootwise_gcinfo::{Reg, RegSet};
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::Operand as Field;
use yaxpeax_arm::armv8::a64::{InstDecoder, Instruction, Opcode, ShiftStyle, SizeCode};

use self::memory::Transfer::{Load, Store};
use super::effect::{Effect, Op, Operand};
use super::risc::{mixed, whole};
use super::{Builder, Isa};
use crate::Error;

pub(super) static ISA: Isa = Isa {
    names: &[
        "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13",
        "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26",
        "x27", "x28", "x29", "x30", "sp",
    ],
    float_prefix: "d",
    stack_pointer: SP,
    argument: X0,
    result: X0,
    // x19 to x29, and d8 to d15.
    callee_saved: RegSet(0x7ff << 19),
    callee_saved_floats: RegSet(0xff << 8),
    stack_alignment: 16,
    platform: RegSet::EMPTY.with(Reg::new(18)),
    linkage: RegSet::EMPTY.with(IP0).with(IP1).with(LR),
    scratch: Some(IP0),
    tail_room: 0,
    thread_local: thread_local::SEQUENCE,
    translate,
    print: print::instruction,
};

const X0: Reg = Reg::new(0);
const IP0: Reg = Reg::new(16);
const IP1: Reg = Reg::new(17);
const LR: Reg = Reg::new(30);
const SP: Reg = Reg::new(31);

/// Other hints sign or check pointers.
const NOP: u32 = 0xd503_201f;

#[inline]
fn decode(word: u32) -> Option<Instruction> {
    let inst = InstDecoder::default().decode(&mut U8Reader::new(&word.to_le_bytes())).ok()?;
    // The decoder takes the words around `udf` for it, but extensions may make those run.
    (inst.opcode != Opcode::UDF || word <= 0xffff).then_some(inst)
}

fn translate(text: &[u8], out: &mut Builder<'_>) -> Result<(), Error> {
    let (words, []) = text.as_chunks() else {
        return Err(Error::Truncated { offset: text.len() as u32 });
    };
    let mut offset = 0;
    while let Some(word) = words.get(offset as usize / 4).copied().map(u32::from_le_bytes) {
        out.start(offset)?;
        if let Some(len) = out.thread_local(&ISA.thread_local, thread_local::is_known)? {
            offset += len;
            continue;
        }
        if word == NOP {
            out.nop();
        } else {
            let inst = &decode(word).ok_or_else(|| unknown(text, offset))?;
            let mut translator = Translator { text, offset, inst, out };
            if vector::is_in_group(word) {
                translator.vector(word)
            } else {
                translator.translate()
            }?;
        }
        offset += 4;
    }
    Ok(())
}

#[cold]
fn unknown(text: &[u8], offset: u32) -> Error {
    Error::UnknownInstruction { offset, text: print::instruction(text, offset, None) }
}

/// The register with a number, where 31 is the zero register.
fn numbered(number: u16) -> Option<Reg> {
    (number < 31).then(|| Reg::new(number as u8))
}

/// The general register that a field names, where `None` is the zero register, and its size.
#[inline]
fn general(field: Field) -> Option<(Option<Reg>, SizeCode)> {
    match field {
        Field::Register(size, number) => Some((numbered(number), size)),
        Field::RegisterOrSP(size, number) => Some((numbered(number).or(Some(SP)), size)),
        _ => None,
    }
}

fn immediate(field: Field) -> Option<i64> {
    match field {
        Field::Immediate(bits) => Some(bits.into()),
        Field::Imm64(bits) => Some(bits as i64),
        Field::ImmShift(bits, shift) => Some(i64::from(bits) << shift),
        _ => None,
    }
}

struct Translator<'t, 'a> {
    text: &'t [u8],
    offset: u32,
    inst: &'t Instruction,
    out: &'t mut Builder<'a>,
}

impl Translator<'_, '_> {
    fn translate(&mut self) -> Result<(), Error> {
        use Opcode::*;

        match self.inst.opcode {
            BRK | UDF => self.out.push(Effect::Halt),

            LDR | LDUR => self.transfer(Load, None)?,
            LDRB | LDURB | LDRSB | LDURSB => self.transfer(Load, Some(1))?,
            LDRH | LDURH | LDRSH | LDURSH => self.transfer(Load, Some(2))?,
            LDRSW | LDURSW => self.transfer(Load, Some(4))?,
            STR | STUR => self.transfer(Store, None)?,
            STRB | STURB => self.transfer(Store, Some(1))?,
            STRH | STURH => self.transfer(Store, Some(2))?,
            LDP => self.transfer_pair(Load, None)?,
            LDPSW => self.transfer_pair(Load, Some(4))?,
            STP => self.transfer_pair(Store, None)?,
            LD1 | LD2 | LD3 | LD4 | LD1R | LD2R | LD3R | LD4R => self.transfer_group(Load)?,
            ST1 | ST2 | ST3 | ST4 => self.transfer_group(Store)?,

            DMB(_) => {}
            LDAR => self.transfer(Load, None)?,
            LDXR | LDAXR => self.transfer(Load, None).map(|()| self.out.reserve())?,
            LDARB => self.transfer(Load, Some(1))?,
            LDARH => self.transfer(Load, Some(2))?,
            STLR => self.transfer(Store, None)?,
            STLRB => self.transfer(Store, Some(1))?,
            STLRH => self.transfer(Store, Some(2))?,
            STXR | STLXR | SWP(_) | LDADD(_) | LDCLR(_) | LDSET(_) | CAS(_) => self.atomic()?,

            MOVZ | MOVN | MOVK => self.move_wide()?,
            ADR => {
                self.out.may_be_relaxed_load();
                self.out.code_address(self.reg(0)?, self.target(1)?);
            }
            ADRP => self.out.copy(self.reg(0)?, Operand::Scalar),
            ORR => self.or()?,
            ADD if self.out.has_access() && self.completes_an_address() => {
                self.out.may_be_relaxed_load();
                self.add(Op::Add, 1)?;
            }
            ADD | ADDS => self.add(Op::Add, 1)?,
            SUB | SUBS => self.add(Op::Subtract, -1)?,
            MADD | SMADDL | UMADDL => self.multiply_add(Op::Add)?,
            MSUB | SMSUBL | UMSUBL => self.multiply_add(Op::Subtract)?,
            CSEL if self.is_whole() => {
                let (a, b) = (whole(self.reg(1)?), whole(self.reg(2)?));
                match self.reg(0)? {
                    Some(dst) => self.out.push(Effect::Select { dst, a, b }),
                    None => self.mix()?,
                }
            }
            AND | ANDS | BIC | BICS | EOR | EON | ORN | ADC | ADCS | SBC | SBCS | LSLV | LSRV
            | ASRV | RORV | EXTR | UBFM | SBFM | SMULH | UMULH | SDIV | UDIV | CSEL | CSINC
            | CSINV | CSNEG | CLZ | CLS | RBIT | REV | REV16 | REV32 => self.mix()?,
            BFM => {
                let dst = self.reg(0)?;
                self.out.compute(Op::Mix, dst, whole(self.reg(1)?), whole(dst));
            }
            CCMP | CCMN => {
                self.out.compare(self.source(0)?);
                self.out.compare(self.source(1)?);
            }

            B => self.out.jump(self.target(0)?)?,
            Bcc(_) => self.out.branch(self.target(0)?),
            CBNZ => self.out.branch_unless_zero(self.reg(0)?, self.target(1)?, SP),
            CBZ => {
                self.out.compare(whole(self.reg(0)?));
                self.out.branch(self.target(1)?);
            }
            TBZ | TBNZ => {
                self.out.compare(self.source(0)?);
                self.out.branch(self.target(2)?);
            }
            BR => {
                self.out.escape(self.reg(0)?);
                self.out.jump_indirectly()?;
            }
            BL => self.out.call()?,
            BLR => {
                self.out.escape(self.reg(0)?);
                self.out.call()?;
            }
            RET => self.out.push(Effect::Return { address: whole(self.reg(0)?), rise: 0 }),
            _ => return Err(self.unknown()),
        }
        Ok(())
    }

    fn move_wide(&mut self) -> Result<(), Error> {
        let Field::ImmShift(bits, shift) = self.inst.operands[1] else {
            return Err(self.unknown());
        };
        let (dst, is_whole, value) = (self.reg(0)?, self.is_whole(), i64::from(bits) << shift);
        match self.inst.opcode {
            Opcode::MOVZ => self.constant(dst, value),
            Opcode::MOVN => self.constant(dst, !value),
            _ => {
                let op = Op::Insert { bits, shift, is_whole };
                self.out.compute(op, dst, whole(dst), Operand::Scalar);
            }
        }
        Ok(())
    }

    fn constant(&mut self, dst: Option<Reg>, value: i64) {
        self.out.constant(dst, if self.is_whole() { value } else { value & 0xffff_ffff });
    }

    /// With the zero register, `orr` spells a move.
    fn or(&mut self) -> Result<(), Error> {
        let dst = self.reg(0)?;
        match (self.reg(1)?, immediate(self.inst.operands[2]), self.source(2)?) {
            (None, Some(value), _) => self.constant(dst, value),
            (None, None, Operand::Zero) => self.constant(dst, 0),
            (None, None, src @ Operand::Reg(_)) if self.is_whole() => self.out.copy(dst, src),
            _ => self.mix()?,
        }
        Ok(())
    }

    fn add(&mut self, op: Op, sign: i32) -> Result<(), Error> {
        let (dst, src) = (self.reg(0)?, self.reg(1)?);
        match immediate(self.inst.operands[2]) {
            _ if !self.is_whole() => self.mix()?,
            Some(bytes) => self.out.offset(dst, src, sign * bytes as i32),
            None => self.out.compute(op, dst, whole(src), self.source(2)?),
        }
        Ok(())
    }

    /// Whether this adds a constant to the page that the instruction before has found.
    fn completes_an_address(&self) -> bool {
        let before = self.text[..self.offset as usize].last_chunk();
        let before = before.and_then(|&word| decode(u32::from_le_bytes(word)));
        let [_, page, low, _] = self.inst.operands;
        immediate(low).is_some()
            && before.is_some_and(|before| {
                before.opcode == Opcode::ADRP && general(before.operands[0]) == general(page)
            })
    }

    fn multiply_add(&mut self, op: Op) -> Result<(), Error> {
        let op = if self.is_whole() { op } else { Op::Mix };
        let product = mixed(self.reg(1)?, self.reg(2)?);
        self.out.compute(op, self.reg(0)?, whole(self.reg(3)?), product);
        Ok(())
    }

    /// An instruction that computes its first operand from the next one or two.
    fn mix(&mut self) -> Result<(), Error> {
        self.out.compute(Op::Mix, self.reg(0)?, whole(self.reg(1)?), self.source(2)?);
        Ok(())
    }

    /// Whether the first operand is a 64-bit general register.
    fn is_whole(&self) -> bool {
        matches!(general(self.inst.operands[0]), Some((_, SizeCode::X)))
    }

    #[inline]
    fn reg(&self, index: usize) -> Result<Option<Reg>, Error> {
        general(self.inst.operands[index]).map(|(reg, _)| reg).ok_or_else(|| self.unknown())
    }

    /// A register, perhaps shifted or extended, or a constant. One that is absent is a constant.
    #[inline]
    fn source(&self, index: usize) -> Result<Operand, Error> {
        Ok(match self.inst.operands[index] {
            Field::RegShift(_, _, _, 31) => Operand::Zero,
            Field::RegShift(style, amount, size, number) if is_plain(style, amount, size) => {
                whole(numbered(number))
            }
            Field::RegShift(.., number) => mixed(numbered(number), None),
            Field::Nothing | Field::Immediate(_) | Field::Imm64(_) | Field::ImmShift(..) => {
                Operand::Scalar
            }
            _ => whole(self.reg(index)?),
        })
    }

    fn target(&self, index: usize) -> Result<i64, Error> {
        match self.inst.operands[index] {
            Field::PCOffset(distance) => Ok(i64::from(self.offset) + distance),
            _ => Err(self.unknown()),
        }
    }

    fn unknown(&self) -> Error {
        unknown(self.text, self.offset)
    }
}

/// Whether a shift or an extension leaves a whole register as it is.
fn is_plain(style: ShiftStyle, amount: u8, size: SizeCode) -> bool {
    matches!(style, ShiftStyle::LSL | ShiftStyle::UXTX | ShiftStyle::SXTX)
        && (amount, size) == (0, SizeCode::X)
}

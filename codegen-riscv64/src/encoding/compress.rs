//! The 16-bit forms of the C extension, found from the 32-bit word.

use super::major::{JALR, LOAD, LOAD_FP, LUI, OP, OP_32, OP_IMM, OP_IMM_32, STORE, STORE_FP};
use super::{Opcode, fits, scatter};

const SP: u32 = 2;

/// A compressed instruction with only its quadrant and function set.
pub(super) const fn form(quadrant: u32, funct3: u32) -> u32 {
    funct3 << 13 | quadrant
}

/// The three-bit number of one of the registers 8 to 15.
#[inline]
pub(super) fn short(reg: u32) -> Option<u32> {
    (8..16).contains(&reg).then(|| reg - 8)
}

/// A signed immediate of six bits, in its place.
#[inline]
fn small(value: i64) -> Option<u32> {
    fits(value, 6).then(|| six_bits(value))
}

#[inline]
fn six_bits(value: i64) -> u32 {
    scatter(value, 12, &[(5, 5)]) | scatter(value, 6, &[(4, 0)])
}

/// Whether `offset` is so many `units`, from none to one less than `count`.
#[inline]
fn is_scaled(offset: i64, unit: i64, count: i64) -> bool {
    offset % unit == 0 && (0..unit * count).contains(&offset)
}

#[derive(Clone, Copy)]
struct Fields {
    rd: u32,
    rs1: u32,
    rs2: u32,
    funct3: u32,
    funct7: u32,
    immediate: i64,
}

impl Opcode {
    /// The 16-bit instruction that does the same, if there is one. Jumps to labels have their own.
    #[inline]
    pub(crate) fn compressed(self) -> Option<[u8; 2]> {
        let (word, reg) = (self.0, |low_bit: u32| (self.0 >> low_bit) % 32);
        let (funct3, funct7, immediate) =
            ((word >> 12) % 8, word >> 25, (word as i32 >> 20).into());
        let fields = Fields { rd: reg(7), rs1: reg(15), rs2: reg(20), funct3, funct7, immediate };
        let Fields { rd, rs1, .. } = fields;
        let half = match word % 0x80 {
            OP_IMM if funct3 == 0 => fields.add_immediate()?,
            OP_IMM if rd == rs1 => fields.in_place()?,
            OP_IMM_32 if funct3 == 0 && rd == rs1 && rd != 0 => {
                form(1, 1) | rd << 7 | small(immediate)?
            }
            major @ (OP | OP_32) if rd == rs1 => fields.two_registers(major == OP_32)?,
            LUI if rd != 0 && rd != SP && word >> 12 != 0 => {
                form(1, 3) | rd << 7 | small((word as i32 >> 12).into())?
            }
            major @ (LOAD | LOAD_FP | STORE | STORE_FP) => fields.access(major)?,
            JALR if immediate == 0 && rd <= 1 && rs1 != 0 => form(2, 4) | rd << 12 | rs1 << 7,
            _ => return None,
        };
        Some((half as u16).to_le_bytes())
    }
}

impl Fields {
    #[inline]
    fn add_immediate(self) -> Option<u32> {
        let Self { rd, rs1, immediate, .. } = self;
        match (rd, rs1, immediate) {
            (0, 0, 0) => Some(form(1, 0)),
            (0, ..) => None,
            (_, 0, _) => Some(form(1, 2) | rd << 7 | small(immediate)?),
            (.., 0) => Some(form(2, 4) | rd << 7 | rs1 << 2),
            _ if rd == rs1 && fits(immediate, 6) => {
                Some(form(1, 0) | rd << 7 | six_bits(immediate))
            }
            (SP, SP, _) if immediate % 16 == 0 && fits(immediate, 10) => {
                let low = scatter(immediate, 6, &[(4, 4), (6, 6), (8, 7), (5, 5)]);
                Some(form(1, 3) | SP << 7 | scatter(immediate, 12, &[(9, 9)]) | low)
            }
            (_, SP, _) if is_scaled(immediate, 4, 256) => {
                let offset = scatter(immediate, 12, &[(5, 4), (9, 6), (2, 2), (3, 3)]);
                Some(form(0, 0) | offset | short(rd)? << 2)
            }
            _ => None,
        }
    }

    /// A shift or a mask of a register, into itself.
    #[inline]
    fn in_place(self) -> Option<u32> {
        let Self { rd, funct3, immediate, .. } = self;
        let (kind, immediate) = match (funct3, immediate) {
            (1, 1..64) if rd != 0 => return Some(form(2, 0) | rd << 7 | six_bits(immediate)),
            (5, 1..64) => (0, six_bits(immediate)),
            (5, 0x401..0x440) => (1, six_bits(immediate)),
            (7, _) => (2, small(immediate)?),
            _ => return None,
        };
        Some(form(1, 4) | kind << 10 | short(rd)? << 7 | immediate)
    }

    #[inline]
    fn two_registers(self, is_word: bool) -> Option<u32> {
        let Self { rd, rs2, funct3, funct7, .. } = self;
        let kind = match (is_word, funct7, funct3) {
            (false, 0, 0) if rd != 0 && rs2 != 0 => {
                return Some(form(2, 4) | 1 << 12 | rd << 7 | rs2 << 2);
            }
            (_, 0x20, 0) => 0,
            (false, 0, 4) | (true, 0, 0) => 1,
            (false, 0, 6) => 2,
            (false, 0, 7) => 3,
            _ => return None,
        };
        let registers = short(rd)? << 7 | short(rs2)? << 2;
        Some(form(1, 4) | u32::from(is_word) << 12 | 3 << 10 | kind << 5 | registers)
    }

    #[inline]
    fn access(self, major: u32) -> Option<u32> {
        let stores = matches!(major, STORE | STORE_FP);
        let (reg, offset) = match stores {
            true => (self.rs2, self.immediate & !31 | i64::from(self.rd)),
            false => (self.rd, self.immediate),
        };
        let funct3 = match (major, self.funct3) {
            (LOAD_FP | STORE_FP, 3) => 1,
            (LOAD | STORE, 2 | 3) if stores || reg != 0 => self.funct3,
            _ => return None,
        } | u32::from(stores) << 2;

        // The offset's bits go round: those above bit 5 take the places of its low zeros.
        let unit = 1 << self.funct3;
        let wrapped = offset % 64 + offset / 64;
        if self.rs1 == SP {
            let fields = if stores {
                (wrapped as u32) << 7 | reg << 2
            } else {
                reg << 7 | six_bits(wrapped)
            };
            return is_scaled(offset, unit, 64).then_some(form(2, funct3) | fields);
        }
        let low = match unit {
            4 => scatter(offset, 6, &[(2, 2), (6, 6)]),
            _ => scatter(offset, 6, &[(7, 6)]),
        };
        let fields =
            scatter(offset, 12, &[(5, 3)]) | short(self.rs1)? << 7 | low | short(reg)? << 2;
        is_scaled(offset, unit, 32).then_some(form(0, funct3) | fields)
    }
}

//! Packed instructions, and vectors as constants and in the frame.

use rootwise_codegen::ir::{Storage, Type};
use rootwise_codegen::lsra::{Location, Reg};

use super::Assembler;
use super::encoding::{Field, Opcode, Place};
use crate::inst::{Form, Packed, Size, Spelling, Vector};

impl Assembler<'_, '_> {
    pub(super) fn vector(&mut self, Vector { op, dst, rhs, immediate, .. }: Vector) {
        self.packed(op, dst.reg(), rhs.unwrap_or(dst).reg(), immediate);
    }

    pub(super) fn packed(&mut self, op: Packed, dst: Reg, src: Reg, immediate: Option<u8>) {
        let Spelling { prefix, opcode, form } = op.spelling();
        let size =
            if matches!(op, Packed::Pinsrq | Packed::Pextrq) { Size::S64 } else { Size::S32 };
        let (reg, rm) = match form {
            Form::Plain => (dst.into(), src),
            Form::Reversed => (src.into(), dst),
            Form::Extended(bits) => (Field(bits), dst),
        };
        self.encode(Opcode::escaped(opcode).prefix(prefix).sized(size), reg, rm);
        immediate.into_iter().for_each(|byte| self.0.buffer().byte(byte));
    }

    pub(crate) fn copy_vector(&mut self, from: Location, to: Location) {
        let frame = self.0.frame();
        let slot = |location| Place::at(frame.pointer(), frame.wide_offset(location));
        match (from, to) {
            (Location::Reg(from), Location::Reg(to)) => self.movaps(to, from),
            (_, Location::Reg(to)) => self.load(Storage::V128, Size::S64, to, slot(from)),
            (Location::Reg(from), _) => self.store(Storage::V128, slot(to), from),
            _ => unreachable!("the allocator moves through a register"),
        }
    }

    pub(crate) fn vector_constant(&mut self, to: Reg, bits: u128) {
        match bits {
            0 => self.zero_float(to),
            u128::MAX => self.packed(Packed::Pcmpeqd, to, to, None),
            _ => {
                self.0.note_access(Type::V128);
                let literal = Place::Label(self.0.buffer().wide_literal(bits));
                self.load(Storage::V128, Size::S64, to, literal);
            }
        }
    }
}

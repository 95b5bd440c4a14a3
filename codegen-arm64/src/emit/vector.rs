//! Vectors as constants and in the frame.

use rootwise_codegen::ir::{Lanes, Storage};
use rootwise_codegen::lsra::{Location, Reg, RegClass};

use super::Assembler;
use crate::encoding::{Access, Jump, NeonBytes, Opcode};
use crate::registers::SCRATCH;

impl Assembler<'_, '_> {
    pub(crate) fn copy_vector(&mut self, from: Location, to: Location) {
        let (access, reg, slot) = match (from, to) {
            (Location::Reg(from), Location::Reg(to)) => {
                return self.put(Opcode::neon_bytes(NeonBytes::Orr).d(to).n(from).m(from));
            }
            (_, Location::Reg(to)) => (Access::load(Storage::V128), to, from),
            (Location::Reg(from), _) => (Access::store(16, RegClass::Float), from, to),
            _ => unreachable!("the allocator moves through a register"),
        };
        let op = self.reach_frame(access, self.0.frame().wide_offset(slot));
        self.put(op.d(reg));
    }

    pub(crate) fn vector_constant(&mut self, to: Reg, bits: u128) {
        if bits == Lanes::I8x16.splat(bits as u64) {
            return self.put(Opcode::movi(bits as u8).d(to));
        }
        let literal = self.0.buffer().wide_literal(bits);
        self.0.buffer().branch(Jump::Address(SCRATCH), literal);
        self.load_pointed_to(Storage::V128, to, SCRATCH);
    }
}

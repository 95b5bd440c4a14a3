//! Single machine instructions, each in its shortest form.

use rootwise_codegen::emit::{Branch, Label};
use rootwise_codegen::ir::Storage;
use rootwise_codegen::lsra::Reg;

use super::Assembler;
use super::encoding::{Field, Opcode, Place};
use crate::inst::{Alu, Cc, Ri, Size};

/// `jmp`, or `jcc` with this condition.
#[derive(Clone, Copy, Debug)]
#[allow(unreachable_pub, reason = "`Target` names it")]
pub struct Jump(pub(super) Option<Cc>);

impl Branch for Jump {
    const ALWAYS: Self = Self(None);

    #[inline]
    fn size(self, distance: i64) -> u8 {
        match (i8::try_from(distance - 2), self.0) {
            (Ok(_), _) => 2,
            (Err(_), None) => 5,
            (Err(_), Some(_)) => 6,
        }
    }

    #[inline]
    fn encode(self, distance: i64, size: u8, out: &mut Vec<u8>) {
        let [a, b, c, d] = ((distance - i64::from(size)) as i32).to_le_bytes();
        match (self.0, size) {
            (None, 2) => out.extend([0xeb, a]),
            (None, _) => out.extend([0xe9, a, b, c, d]),
            (Some(cc), 2) => out.extend([0x70 | cc as u8, a]),
            (Some(cc), _) => out.extend([0x0f, 0x80 | cc as u8, a, b, c, d]),
        }
    }
}

impl<'a> Assembler<'_, 'a> {
    pub(super) fn jump_if(&mut self, cc: Cc, target: Label) {
        self.0.buffer().branch(Jump(Some(cc)), target);
    }

    pub(super) fn ret(&mut self, popped: u16) {
        let [low, high] = popped.to_le_bytes();
        match popped {
            0 => self.0.buffer().byte(0xc3),
            _ => self.0.buffer().bytes([0xc2, low, high]),
        }
    }

    pub(crate) fn nop(&mut self) {
        self.0.buffer().byte(0x90);
    }

    pub(crate) fn ud2(&mut self) {
        self.0.buffer().bytes([0x0f, 0x0b]);
    }

    pub(super) fn push(&mut self, reg: Reg) {
        self.encode_short(Opcode::new(0x50), reg);
    }

    pub(super) fn pop(&mut self, reg: Reg) {
        self.encode_short(Opcode::new(0x58), reg);
    }

    #[inline]
    pub(super) fn mov(&mut self, size: Size, dst: Reg, src: impl Into<Place<'a>>) {
        self.encode(Opcode::new(0x8b).sized(size), dst, src);
    }

    /// May change the flags.
    pub(super) fn mov_imm(&mut self, dst: Reg, bits: u64) {
        if bits == 0 {
            self.alu(Alu::Xor, Size::S32, dst, dst);
        } else if let Ok(low) = u32::try_from(bits) {
            self.encode_short(Opcode::new(0xb8), dst);
            self.0.buffer().bytes(low.to_le_bytes());
        } else if let Ok(signed) = i32::try_from(bits as i64) {
            self.store_imm(Storage::I64, dst.into(), signed);
        } else {
            self.encode_short(Opcode::new(0xb8).sized(Size::S64), dst);
            self.0.buffer().bytes(bits.to_le_bytes());
        }
    }

    pub(super) fn movaps(&mut self, dst: Reg, src: Reg) {
        self.encode(Opcode::two(0x28), dst, src);
    }

    pub(super) fn zero_float(&mut self, dst: Reg) {
        self.encode(Opcode::two(0x57), dst, dst);
    }

    pub(super) fn cmov(&mut self, cc: Cc, size: Size, dst: Reg, src: Reg) {
        self.encode(Opcode::two(0x40 | cc as u8).sized(size), dst, src);
    }

    pub(super) fn lea(&mut self, size: Size, dst: Reg, address: Place<'a>) {
        self.encode(Opcode::new(0x8d).sized(size), dst, address);
    }

    pub(super) fn movsxd(&mut self, dst: Reg, src: Place<'a>) {
        self.encode(Opcode::new(0x63).sized(Size::S64), dst, src);
    }

    /// Reads `storage`, extending a narrow integer to `size`.
    #[inline]
    pub(super) fn load(&mut self, storage: Storage, size: Size, dst: Reg, src: Place<'a>) {
        let mut opcode = match storage {
            Storage::I8 => Opcode::two(0xbe).sized(size),
            Storage::U8 => Opcode::two(0xb6),
            Storage::I16 => Opcode::two(0xbf).sized(size),
            Storage::U16 => Opcode::two(0xb7),
            Storage::F32 | Storage::F64 => Opcode::scalar(0x10, size),
            Storage::V128 => Opcode::two(0x10),
            Storage::I32 | Storage::I64 | Storage::Ref | Storage::Byref | Storage::Tagged => {
                return self.mov(size, dst, src);
            }
        };
        if let (1, Place::Reg(src)) = (storage.bytes(), src) {
            opcode = opcode.low_byte_of(src);
        }
        self.encode(opcode, dst, src);
    }

    #[inline]
    pub(super) fn store(&mut self, storage: Storage, dst: Place<'a>, src: Reg) {
        let opcode = match storage {
            Storage::I8 | Storage::U8 => Opcode::new(0x88).low_byte_of(src),
            Storage::I16 | Storage::U16 => Opcode::new(0x89).prefix(0x66),
            Storage::F32 | Storage::F64 => Opcode::scalar(0x11, storage.ty().into()),
            Storage::V128 => Opcode::two(0x11),
            Storage::I32 | Storage::I64 | Storage::Ref | Storage::Byref | Storage::Tagged => {
                Opcode::new(0x89).sized(storage.ty().into())
            }
        };
        self.encode(opcode, src, dst);
    }

    pub(super) fn store_imm(&mut self, storage: Storage, dst: Place<'a>, immediate: i32) {
        let opcode = match storage.bytes() {
            1 => Opcode::new(0xc6).immediate(1),
            2 => Opcode::new(0xc7).prefix(0x66).immediate(2),
            _ => Opcode::new(0xc7).sized(storage.ty().into()).immediate(4),
        };
        self.encode_with(opcode, Field(0), dst, immediate);
    }

    /// `op dst, src`
    #[inline]
    pub(super) fn alu(&mut self, op: Alu, size: Size, dst: Reg, src: impl Into<Place<'a>>) {
        self.encode(Opcode::new((op as u8) << 3 | 3).sized(size), dst, src);
    }

    /// `op dst, src`, where `dst` may be memory.
    pub(super) fn alu_into(&mut self, op: Alu, size: Size, dst: Place<'a>, src: Ri) {
        match src {
            Ri::Reg(src) => {
                self.encode(Opcode::new((op as u8) << 3 | 1).sized(size), src.reg(), dst)
            }
            Ri::Imm(immediate) => self.alu_imm(op, size, dst, immediate),
        }
    }

    /// `op dst, immediate`
    pub(super) fn alu_imm(
        &mut self,
        op: Alu,
        size: Size,
        dst: impl Into<Place<'a>>,
        immediate: i32,
    ) {
        let opcode = short_or_long(0x83, 0x81, immediate).sized(size);
        self.encode_with(opcode, Field(op as u8), dst, immediate);
    }
}

/// The opcode that takes a sign-extended byte, if `immediate` fits one, or else the other.
pub(super) fn short_or_long(short: u8, long: u8, immediate: i32) -> Opcode {
    match i8::try_from(immediate) {
        Ok(_) => Opcode::new(short).immediate(1),
        Err(_) => Opcode::new(long).immediate(4),
    }
}

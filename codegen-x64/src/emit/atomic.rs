//! The locked instructions.

use rootwise_codegen::ir::Storage;
use rootwise_codegen::lsra::Reg;

use super::Assembler;
use super::encoding::{LOCK, Opcode, Place};
use crate::inst::{Alu, Cc, Mem, Ri, Rm, Size};
use crate::registers::RAX;

impl<'a> Assembler<'_, 'a> {
    /// `xchg`, which locks by itself.
    pub(super) fn exchange(&mut self, storage: Storage, mem: Mem, reg: Reg) {
        let opcode = match storage.bytes() {
            1 => Opcode::new(0x86).low_byte_of(reg),
            2 => Opcode::new(0x87).prefix(0x66),
            _ => Opcode::new(0x87).sized(storage.ty().into()),
        };
        self.read(opcode, reg, Rm::Mem(mem));
    }

    /// `lock xadd`
    pub(super) fn fetch_add(&mut self, size: Size, mem: Mem, reg: Reg) {
        let place = self.locked(mem);
        self.encode(Opcode::two(0xc1).sized(size), reg, place);
    }

    /// `lock cmpxchg`, which compares with rax and leaves the old value there.
    pub(super) fn compare_exchange(&mut self, size: Size, mem: Mem, src: Reg) {
        let place = self.locked(mem);
        self.encode(Opcode::two(0xb1).sized(size), src, place);
    }

    pub(super) fn locked_alu(&mut self, op: Alu, size: Size, mem: Mem, src: Ri) {
        let place = self.locked(mem);
        self.alu_into(op, size, place, src);
    }

    /// Tries until no other thread comes between. It holds only integers, so it may stop anywhere.
    pub(super) fn fetch_alu(&mut self, op: Alu, size: Size, mem: Mem, src: Reg, temp: Reg) {
        let (old, retry) = (self.access(Rm::Mem(mem)), self.0.buffer().label());
        self.mov(size, RAX, old);
        self.0.buffer().bind(retry);
        self.mov(size, temp, RAX);
        self.alu(op, size, temp, src);
        self.compare_exchange(size, mem, temp);
        self.jump_if(Cc::NotEqual, retry);
    }

    pub(super) fn mfence(&mut self) {
        self.0.buffer().bytes([0x0f, 0xae, 0xf0]);
    }

    fn locked(&mut self, mem: Mem) -> Place<'a> {
        let place = self.access(Rm::Mem(mem));
        self.0.buffer().byte(LOCK);
        place
    }
}

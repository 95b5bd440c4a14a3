//! Going to other functions.

use rootwise_codegen::RelocationKind;
use rootwise_codegen::emit::Transfer;
use rootwise_codegen::ir::Symbol;
use rootwise_codegen::lsra::Reg;
use rootwise_codegen::machine::{Base, Var};

use super::Assembler;
use super::encoding::{Field, Opcode};
use crate::inst::{Mem, Rm};

impl Assembler<'_, '_> {
    pub(crate) fn call_register(&mut self, how: Transfer, target: Reg) {
        self.encode(Opcode::new(0xff), Field(if how == Transfer::Call { 2 } else { 4 }), target);
    }

    pub(crate) fn call_through(&mut self, base: Base, offset: i32) {
        let cell = self.access(Rm::Mem(Mem { base, ..Mem::at(Var::TEMP, offset) }));
        self.encode(Opcode::new(0xff), Field(2), cell);
    }

    pub(crate) fn call_symbol(&mut self, how: Transfer, callee: &Symbol) {
        let buffer = self.0.buffer();
        buffer.byte(if how == Transfer::Call { 0xe8 } else { 0xe9 });
        buffer.refer_to_symbol(RelocationKind::X64Call, callee, -4);
        buffer.bytes([0; 4]);
    }

    /// The idle prefixes make room for what a linker may put here instead.
    pub(crate) fn thread_address(&mut self, symbol: &Symbol) {
        let buffer = self.0.buffer();
        buffer.refer_to_symbol(RelocationKind::X64ThreadLocal, symbol, 0);
        buffer.bytes([0x66, 0x48, 0x8d, 0x3d, 0, 0, 0, 0]); // lea rdi, [rip+index]
        buffer.bytes([0x66, 0x66, 0x48, 0xe8, 0, 0, 0, 0]); // call __tls_get_addr
    }
}

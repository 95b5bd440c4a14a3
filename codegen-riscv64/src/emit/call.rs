//! Going to other functions.

use rootwise_codegen::RelocationKind;
use rootwise_codegen::emit::Transfer;
use rootwise_codegen::ir::Symbol;
use rootwise_codegen::lsra::Reg;

use super::Assembler;
use crate::encoding::Opcode;
use crate::registers::{ABI, RA, SCRATCH, ZERO};

/// The register that holds the upper part of a callee's address, and the one that is linked.
fn registers(how: Transfer) -> (Reg, Reg) {
    match how {
        Transfer::Call => (RA, RA),
        Transfer::Jump => (SCRATCH, ZERO),
    }
}

impl Assembler<'_, '_> {
    pub(crate) fn call_register(&mut self, how: Transfer, target: Reg) {
        self.put(Opcode::JALR.rd(registers(how).1).rs1(target));
    }

    /// The first half of a direct call, for the relocation just asked for to complete.
    pub(crate) fn start_call(&mut self, how: Transfer) {
        self.put_whole(Opcode::AUIPC.rd(registers(how).0));
    }

    pub(crate) fn finish_call(&mut self, how: Transfer) {
        let (upper, link) = registers(how);
        self.put_whole(Opcode::JALR.rd(link).rs1(upper));
    }

    pub(crate) fn thread_address(&mut self, symbol: &Symbol) {
        self.0.buffer().refer_to_symbol(RelocationKind::Riscv64ThreadLocal, symbol, 0);
        self.relative_address(ABI.arguments[0][0]);
        self.start_call(Transfer::Call);
        self.finish_call(Transfer::Call);
    }
}

//! Going to other functions.

use rootwise_codegen::RelocationKind;
use rootwise_codegen::emit::Transfer;
use rootwise_codegen::ir::{Storage, Symbol};
use rootwise_codegen::lsra::Reg;

use super::Assembler;
use crate::encoding::{Access, Mode, Opcode, Size, Sum};
use crate::registers::DESCRIPTOR_CALL;

impl Assembler<'_, '_> {
    pub(crate) fn call_register(&mut self, how: Transfer, target: Reg) {
        self.put(if how == Transfer::Call { Opcode::BLR } else { Opcode::BR }.n(target));
    }

    pub(crate) fn call_symbol(&mut self, how: Transfer, callee: &Symbol) {
        let (kind, op) = match how {
            Transfer::Call => (RelocationKind::Arm64Call, Opcode::BL),
            Transfer::Jump => (RelocationKind::Arm64Jump, Opcode::B),
        };
        self.0.buffer().refer_to_symbol(kind, callee, 0);
        self.put(op);
    }

    /// The descriptor's resolver gives an offset from the thread pointer, and keeps every register
    /// but its result.
    pub(crate) fn thread_address(&mut self, symbol: &Symbol) {
        let [result, thread, resolver] = DESCRIPTOR_CALL;
        let load = Access::load(Storage::I64).at(Mode::Offset(result, 0)).expect("zero fits");
        let add = Opcode::sum_immediate(Sum::Add, Size::S64, 0).expect("zero fits");
        self.0.buffer().refer_to_symbol(RelocationKind::Arm64ThreadLocal, symbol, 0);
        self.put(Opcode::THREAD_POINTER.d(thread));
        self.put(Opcode::ADRP.d(result));
        self.put(load.d(resolver));
        self.put(add.d(result).n(result));
        self.put(Opcode::BLR.n(resolver));
        self.put(Opcode::sum(Sum::Add, Size::S64).d(result).n(thread).m(result));
    }
}

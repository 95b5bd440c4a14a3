//! Rootwise's x64 target: System V and Rootwise's own convention, for x86-64-v2 processors
//! (SSE4.1 and `popcnt`).
//!
//! ```
//! use rootwise_codegen::ir::host::NoRuntime;
//! use rootwise_codegen::ir::{Builder, Signature, Type};
//! use rootwise_codegen::{Backend, Options};
//! use rootwise_codegen_x64::X64;
//!
//! let mut b = Builder::new("identity", Signature::new([Type::Ref], [Type::Ref]));
//! let object = b.param(0);
//! b.ret(&[object]);
//! let function = b.finish()?; // has nothing for morph to do
//!
//! let code = Backend::<X64>::default().compile(&function, &NoRuntime, &Options::default())?;
//! assert_eq!(code.bytes, [0x48, 0x8b, 0xc7, 0xc3]); // mov rax, rdi; ret
//! # Ok::<(), rootwise_codegen::ir::Error>(())
//! ```

#![forbid(unsafe_code)]

mod disassemble;
mod emit;
mod inst;
mod lower;
mod registers;

use rootwise_codegen::abi::Abi;
use rootwise_codegen::emit::{Emitter, Handover, Label, Transfer};
use rootwise_codegen::gcinfo::Arch;
use rootwise_codegen::ir::host::ContextField;
use rootwise_codegen::ir::{self, Constant, Function, Symbol, Type};
use rootwise_codegen::lower::{Lowering, Probe};
use rootwise_codegen::lsra::{Location, Reg, RegClass};
use rootwise_codegen::machine::{Base, Bump, Operands, Var};
use rootwise_codegen::{Disassembled, Target};

use emit::Assembler;

/// The x64 target of a [`Backend`](rootwise_codegen::Backend).
#[derive(Clone, Copy, Debug)]
pub struct X64;

impl Target for X64 {
    type Inst = inst::Inst;
    type Test = inst::Test;
    type Branch = emit::Jump;

    const ARCH: Arch = Arch::X64;
    const ABI: &'static Abi = &registers::ABI;
    const SAVES_TO_SHARE_EPILOG: usize = 2;
    const PROBE: Option<Probe<Self::Inst>> = Some(lower::probe);
    const CALLS_THROUGH_MEMORY: bool = true;

    fn is_free(function: &Function, conversion: ir::Conversion, operand: ir::Value) -> bool {
        rootwise_codegen::lower::is_free_if_writes_clear(function, conversion, operand)
    }

    fn lower(cx: &mut Lowering<'_, Self>, inst: ir::Inst) {
        lower::Selector(cx).lower(inst);
    }

    fn test(cx: &mut Lowering<'_, Self>, condition: ir::Value) -> Self::Test {
        lower::Selector(cx).condition(condition)
    }

    fn bitcast(dst: Var, src: Var, to: Type) -> Self::Inst {
        inst::Inst::Transfer { size: to.into(), dst, src }
    }

    #[inline(always)]
    fn operands(inst: &mut Self::Inst, visit: &mut impl Operands) {
        inst.operands(visit);
    }

    #[inline]
    fn test_operands(test: &mut Self::Test, visit: &mut impl Operands) {
        test.read(visit);
    }

    fn emit(e: &mut Emitter<'_, Self>, inst: &Self::Inst) {
        Assembler(e).inst(inst);
    }

    fn emit_jump_if(e: &mut Emitter<'_, Self>, test: Self::Test, target: Label) {
        Assembler(e).test_and_jump(test, target);
    }

    fn emit_bump(e: &mut Emitter<'_, Self>, bump: &Bump, slow: Label) {
        Assembler(e).bump(bump, slow);
    }

    fn emit_prolog(e: &mut Emitter<'_, Self>) {
        Assembler(e).prolog();
    }

    fn emit_stack_check(e: &mut Emitter<'_, Self>, limit: ContextField, overflow: Label) {
        Assembler(e).check_stack(limit, overflow);
    }

    fn emit_epilog(e: &mut Emitter<'_, Self>, handover: Option<Handover>) {
        Assembler(e).epilog(handover);
    }

    fn emit_aside_prolog(e: &mut Emitter<'_, Self>) {
        Assembler(e).aside_prolog();
    }

    fn emit_aside_epilog(e: &mut Emitter<'_, Self>) {
        Assembler(e).aside_epilog();
    }

    fn emit_move(e: &mut Emitter<'_, Self>, from: Location, to: Location, class: RegClass) {
        Assembler(e).copy(from, to, class);
    }

    fn emit_constant(e: &mut Emitter<'_, Self>, to: Reg, ty: Type, constant: Constant) {
        Assembler(e).constant(to, ty, constant);
    }

    fn emit_vector_move(e: &mut Emitter<'_, Self>, from: Location, to: Location) {
        Assembler(e).copy_vector(from, to);
    }

    fn emit_vector_constant(e: &mut Emitter<'_, Self>, to: Reg, bits: u128) {
        Assembler(e).vector_constant(to, bits);
    }

    fn emit_call(e: &mut Emitter<'_, Self>, how: Transfer, callee: &Symbol) {
        Assembler(e).call_symbol(how, callee);
    }

    fn emit_indirect_call(e: &mut Emitter<'_, Self>, how: Transfer, target: Reg) {
        Assembler(e).call_register(how, target);
    }

    fn emit_call_through(e: &mut Emitter<'_, Self>, base: Base, offset: i32) {
        Assembler(e).call_through(base, offset);
    }

    fn emit_thread_address(e: &mut Emitter<'_, Self>, symbol: &Symbol) {
        Assembler(e).thread_address(symbol);
    }

    fn emit_reserve_stack(e: &mut Emitter<'_, Self>, bytes: u32) {
        Assembler(e).reserve_stack(bytes);
    }

    fn emit_label_address(e: &mut Emitter<'_, Self>, to: Reg, label: Label) {
        Assembler(e).label_address(to, label);
    }

    fn emit_nop(e: &mut Emitter<'_, Self>) {
        Assembler(e).nop();
    }

    fn emit_halt(e: &mut Emitter<'_, Self>) {
        Assembler(e).ud2();
    }

    fn register_names(reg: Reg) -> Vec<String> {
        disassemble::register_names(reg)
    }

    fn disassemble(text: &[u8], thread_locals: &[u32]) -> Vec<Disassembled> {
        disassemble::run(text, thread_locals)
    }
}

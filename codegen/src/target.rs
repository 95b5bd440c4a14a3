//! What an ISA must provide.

use std::ops::Not;

use rootwise_gcinfo::Arch;
use rootwise_ir::host::ContextField;
use rootwise_ir::{self as ir, Constant, Function, Symbol, Type};
use rootwise_lsra::{Location, Reg, RegClass};

use crate::Disassembled;
use crate::abi::Abi;
use crate::emit::{Branch, Emitter, Handover, Label, Transfer};
use crate::lower::{Lowering, Probe};
use crate::machine::{Base, Bump, Operands, Var};

/// An instruction set, with its calling conventions.
pub trait Target: Sized + 'static {
    /// A machine instruction, or a short sequence that must not be split, such as a comparison
    /// and its branch. Flags are never live between two of them.
    type Inst: Copy + Send;

    /// A comparison, which is fused with the jump that depends on it.
    type Test: Copy + Send + Not<Output = Self::Test>;

    /// A jump whose size depends on its distance.
    type Branch: Branch;

    /// The architecture, as GC info names it.
    const ARCH: Arch;

    /// The registers and their jobs.
    const ABI: &'static Abi;

    /// With so many registers to restore, an epilog is so much larger than a jump that a part's returns
    /// share one.
    const SAVES_TO_SHARE_EPILOG: usize = 0;

    /// A probe, if that is smaller than a null check.
    const PROBE: Option<Probe<Self::Inst>> = None;

    /// Whether it has [`emit_call_through`](Self::emit_call_through).
    const CALLS_THROUGH_MEMORY: bool = false;

    /// A call of a label, if that can be half as long as a direct call. Each of its forms ends in an
    /// instruction of the shortest one's size.
    const SHORT_CALL: Option<Self::Branch> = None;

    /// Whether this scalar conversion's operand already has the bits of its result, so that the
    /// two can be one virtual register.
    fn is_free(function: &Function, conversion: ir::Conversion, operand: ir::Value) -> bool;

    /// Chooses instructions for one operation that [`lower`](crate::lower) leaves to the target.
    fn lower(cx: &mut Lowering<'_, Self>, inst: ir::Inst);

    /// Chooses the test that holds when the `i32` value is not zero.
    fn test(cx: &mut Lowering<'_, Self>, condition: ir::Value) -> Self::Test;

    /// Copies the bits of `src`, an integer or a float, to `dst`, which is the other and has type `to`.
    fn bitcast(dst: Var, src: Var, to: Type) -> Self::Inst;

    /// Declares everything that an instruction reads, writes and destroys. The allocator, the
    /// roots and the encoder all follow from this one walk.
    fn operands(inst: &mut Self::Inst, visit: &mut impl Operands);

    /// The same for a test.
    fn test_operands(test: &mut Self::Test, visit: &mut impl Operands);

    /// Encodes an instruction whose operands have their locations.
    ///
    /// A sequence may be stopped between its parts, where the map still lists the roots from
    /// before it. So one that overwrites a pointer operand or makes a pointer before its last part
    /// must call [`Emitter::results_ready`] there, or do so in a no-GC region.
    fn emit(e: &mut Emitter<'_, Self>, inst: &Self::Inst);

    /// Jumps to `target` if `test` holds.
    fn emit_jump_if(e: &mut Emitter<'_, Self>, test: Self::Test, target: Label);

    /// Allocates inline, or else jumps to `slow` having changed nothing but [`Bump::end`] and the
    /// registers of the object and the header. If those are three, the last must hold the header.
    fn emit_bump(e: &mut Emitter<'_, Self>, bump: &Bump, slow: Label);

    /// Builds the frame that [`Emitter::frame`] describes, and zeroes its untracked roots.
    fn emit_prolog(e: &mut Emitter<'_, Self>);

    /// Jumps to `overflow` if the stack pointer is below the limit in the context.
    fn emit_stack_check(e: &mut Emitter<'_, Self>, limit: ContextField, overflow: Label);

    /// Releases the frame, and then returns, unless there is a `handover` for a tail call.
    fn emit_epilog(e: &mut Emitter<'_, Self>, handover: Option<Handover>);

    /// In a function with no frame, makes one of 16 bytes for a single call. Its upper word is the
    /// return address.
    fn emit_aside_prolog(e: &mut Emitter<'_, Self>);

    /// Releases that frame. It does not return.
    fn emit_aside_epilog(e: &mut Emitter<'_, Self>);

    /// Copies a scalar, as a whole word, to or from a location.
    fn emit_move(e: &mut Emitter<'_, Self>, from: Location, to: Location, class: RegClass);

    /// Produces a scalar constant, writing only `to` and the flags.
    fn emit_constant(e: &mut Emitter<'_, Self>, to: Reg, ty: Type, constant: Constant);

    /// Produces the address of a label, however far back it lies, writing only `to`.
    fn emit_label_address(e: &mut Emitter<'_, Self>, to: Reg, label: Label);

    /// Copies a vector, between registers or to or from its spill slots.
    fn emit_vector_move(_: &mut Emitter<'_, Self>, _from: Location, _to: Location) {
        unreachable!("this target has no vectors")
    }

    /// Produces a vector constant, writing only `to` and the flags.
    fn emit_vector_constant(_: &mut Emitter<'_, Self>, _to: Reg, _bits: u128) {
        unreachable!("this target has no vectors")
    }

    /// Emits whatever a direct call needs before its call instruction.
    fn emit_before_call(_: &mut Emitter<'_, Self>, _: Transfer, _callee: &Symbol) {}

    /// Calls a symbol, with one instruction.
    fn emit_call(e: &mut Emitter<'_, Self>, how: Transfer, callee: &Symbol);

    /// Calls the address in a register.
    fn emit_indirect_call(e: &mut Emitter<'_, Self>, how: Transfer, target: Reg);

    /// Calls the address that lies at an offset from `base`, with one instruction.
    fn emit_call_through(_: &mut Emitter<'_, Self>, _base: Base, _offset: i32) {
        unreachable!("this target calls only through registers")
    }

    /// The ELF sequence that finds a thread-local, with its relocation.
    fn emit_thread_address(e: &mut Emitter<'_, Self>, symbol: &Symbol);

    /// Takes back the stack that a callee popped.
    fn emit_reserve_stack(e: &mut Emitter<'_, Self>, bytes: u32);

    /// An instruction that does nothing.
    fn emit_nop(e: &mut Emitter<'_, Self>);

    /// An instruction that is never reached, and faults if it is.
    fn emit_halt(e: &mut Emitter<'_, Self>);

    /// Every name that assembly has for a register or for part of it, the whole register's first.
    fn register_names(reg: Reg) -> Vec<String>;

    /// Decodes finished code, for listings. [Thread-local sequences](Self::emit_thread_address) start
    /// at the offsets in `thread_locals`; in those, [`Disassembled::TARGET`] stands for the variable.
    fn disassemble(text: &[u8], thread_locals: &[u32]) -> Vec<Disassembled>;
}

//! riscv64: the register roles, the trampolines and the signal context.

use std::arch::naked_asm;
use std::mem::offset_of;
use std::ops::Range;

use libc::mcontext_t;
use rootwise_gcinfo::Arch;

use super::exit::{RESUME, dispatch};
use super::registers::{Landing, Registers};
use super::{Native, Vm};

pub(super) const ARCH: Arch = Arch::Riscv64;
pub(super) const RED_ZONE: u64 = 0;

pub(super) const INTEGERS: usize = 32;
pub(super) const SP: usize = 2;
/// s11.
pub(super) const CONTEXT: usize = 27;
/// a0 to a7.
pub(super) const INTEGER_ARGUMENTS: [usize; 8] = [10, 11, 12, 13, 14, 15, 16, 17];
pub(super) const INTEGER_RESULTS: [usize; 8] = INTEGER_ARGUMENTS;
/// t5, t6.
pub(super) const HIDDEN: [usize; 2] = [30, 31];
/// t0 to t2, a0 to a7, t3 to t6.
pub(super) const SCRATCH: &[usize] = &[5, 6, 7, 10, 11, 12, 13, 14, 15, 16, 17, 28, 29, 30, 31];

pub(super) const FLOATS: usize = 32;
pub(super) const FLOAT_WORDS: usize = 1;
/// fa0 to fa7.
pub(super) const FLOAT_ARGUMENTS: Range<usize> = 10..18;
/// fs0 to fs11.
pub(super) const KEPT_FLOATS: &[usize] = &[8, 9, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27];
pub(super) const FLOATS_OVERFLOW_TO_INTEGERS: bool = true;

/// Assembly that applies `ld` or `sd` to each float register, and to each general one from t0 up
/// but t1 and s0, with the [`Registers`] at t1.
macro_rules! each_register {
    ($op:literal) => {
        concat!(
            ".irp n, 5,7,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n",
            concat!($op, r" x\n, 8*\n(t1)", "\n"),
            ".endr\n",
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,",
            "16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n",
            concat!("f", $op, r" f\n, {float} + 8*\n(t1)", "\n"),
            ".endr\n",
        )
    };
}

/// Assembly that applies `ld` or `sd` to ra and the callee-saved registers in the frame of
/// [`entry`], whose 208 bytes begin with a spare word and end with a frame record.
macro_rules! each_callee_saved {
    ($op:literal) => {
        concat!(
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11\n",
            concat!("f", $op, r" fs\n, 96 - 8*\n(sp)", "\n"),
            concat!($op, r" s\n, 192 - 8*\n(sp)", "\n"),
            ".endr\n",
            concat!($op, " ra, 200(sp)\n"),
        )
    };
}

/// Tells an unwinder that sp is that of [`entry`], whose frame is whole.
macro_rules! in_entry_frame {
    () => {
        concat!(
            ".cfi_def_cfa sp, 208; .cfi_offset ra, -8\n",
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11\n",
            r".cfi_offset s\n, -16 - 8*\n; .cfi_offset fs\n, -112 - 8*\n",
            "\n.endr\n",
        )
    };
}

/// `naked_asm!`, with the float instructions. Link-time optimisation forgets the target's own.
macro_rules! with_floats {
    ($($line:expr),*; $($operands:tt)*) => {
        naked_asm!(".option push", ".option arch, +d", $($line,)* ".option pop", $($operands)*)
    };
}

/// Calls `registers.pc` with those registers and `len` stack words, and stores the registers back.
///
/// # Safety
/// As for [`enter`](super::enter).
#[unsafe(naked)]
pub(super) unsafe extern "C" fn entry(
    registers: &Registers,
    words: *const u64,
    len: usize,
    landing: &Landing,
) {
    with_floats!(
        ".cfi_startproc",
        "addi sp, sp, -208; .cfi_def_cfa_offset 208",
        each_callee_saved!("sd"),
        in_entry_frame!(),
        "addi s0, sp, 208; .cfi_def_cfa s0, 0",
        "sd a0, 0(sp)",
        "sd sp, {frame}(a3)",
        "lla t0, 4f",
        "sd t0, {return_address}(a3)",

        // The stack arguments, padded to 16 bytes. It does not matter who pops them.
        "slli a2, a2, 3",
        "sub t0, sp, a2",
        "andi sp, t0, -16",
        "beqz a2, 3f",
        "2: addi a2, a2, -8",
        "add t0, a1, a2",
        "ld t0, 0(t0)",
        "add t1, sp, a2",
        "sd t0, 0(t1)",
        "bnez a2, 2b",

        "3: mv t1, a0",
        each_register!("ld"),
        "ld t1, {pc}(t1)",
        "jalr t1",

        "4: addi sp, s0, -208",
        "ld t1, 0(sp)",
        each_register!("sd"),
        "tail {leave}",
        ".cfi_endproc";
        float = const offset_of!(Registers, float),
        pc = const offset_of!(Registers, pc),
        frame = const offset_of!(Landing, frame),
        return_address = const offset_of!(Landing, return_address),
        leave = sym leave,
    )
}

/// Calls a funclet with another frame's frame pointer, and says where it returns to. It is called by
/// [`entry`], whose own frame pointer it restores.
///
/// # Safety
/// As for [`enter`](super::enter).
#[unsafe(naked)]
pub(super) unsafe extern "C" fn call_funclet(
    exception: u64,
    address: u64,
    frame_pointer: u64,
    return_address: *mut u64,
    single_step: bool,
) {
    naked_asm!(
        ".cfi_startproc",
        "addi sp, sp, -16; .cfi_def_cfa_offset 16",
        "sd ra, 8(sp); .cfi_offset ra, -8",
        "sd s0, 0(sp); .cfi_offset s0, -16",
        "mv s0, a2",
        "lla t0, 2f",
        "sd t0, 0(a3)",
        "jalr a1",
        "2: ld ra, 8(sp); .cfi_restore ra",
        "ld s0, 0(sp); .cfi_restore s0",
        "addi sp, sp, 16; .cfi_def_cfa_offset 0",
        "ret",
        ".cfi_endproc",
    )
}

/// Returns from the [`entry`] whose [`Landing::frame`] is in sp, whatever lay below it.
///
/// # Safety
/// Only to be jumped to, and never over a Rust frame.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn leave() {
    with_floats!(
        ".cfi_startproc",
        in_entry_frame!(),
        each_callee_saved!("ld"),
        "addi sp, sp, 208; .cfi_def_cfa_offset 0; .cfi_restore ra",
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11",
        r".cfi_restore s\n; .cfi_restore fs\n",
        ".endr",
        "ret",
        ".cfi_endproc";
    )
}

/// What compiled code calls to reach `N`. It saves the registers, calls [`dispatch`], and restores
/// them as that left them, with the program counter and the stack pointer.
///
/// # Safety
/// Only for compiled code under an entry for `V`.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn exit<V: Vm, N: Native<V>>() {
    with_floats!(
        ".cfi_startproc",
        "addi sp, sp, -{size}; .cfi_def_cfa_offset {size}",
        "mv t1, sp",
        each_register!("sd"),
        ".irp n, 0,1,3,4,6,8",
        r"sd x\n, 8*\n(sp)",
        ".endr",
        ".cfi_offset ra, 8*1 - {size}",
        "addi t0, sp, {size}",
        "sd t0, 8*2(sp)",
        "sd ra, {pc}(sp)",
        "sb zero, {single_step}(sp)",

        "mv a0, sp",
        "call {dispatch}",
        "li t0, {resume}",
        "bgtu a0, t0, 2f",

        "mv t1, sp",
        each_register!("ld"),
        ".cfi_remember_state",
        "ld ra, {pc}(sp); .cfi_restore ra",
        "ld s0, 8*8(sp)",
        "ld sp, 8*2(sp); .cfi_def_cfa_offset 0",
        "ret",

        ".cfi_restore_state",
        "2: mv sp, a0",
        in_entry_frame!(),
        "tail {leave}",
        ".cfi_endproc";
        resume = const RESUME,
        size = const size_of::<Registers>(),
        float = const offset_of!(Registers, float),
        pc = const offset_of!(Registers, pc),
        single_step = const offset_of!(Registers, single_step),
        dispatch = sym dispatch::<V, N>,
        leave = sym leave,
    )
}

/// Where a signal has saved the program counter: in the place of x0.
pub(super) fn saved_pc(context: &mut mcontext_t) -> &mut u64 {
    &mut context.__gregs[0]
}

/// Where a signal has saved a general register.
pub(super) fn saved_register(context: &mut mcontext_t, reg: usize) -> &mut u64 {
    &mut context.__gregs[reg]
}

/// Nothing steps here.
pub(super) fn stop_stepping(_: &mut mcontext_t) {}

//! arm64: the register roles, the trampolines and the signal context.

use std::arch::naked_asm;
use std::mem::offset_of;
use std::ops::Range;

use libc::mcontext_t;
use rootwise_gcinfo::Arch;

use super::exit::{RESUME, dispatch};
use super::registers::{Landing, Registers};
use super::{Native, Vm};

pub(super) const ARCH: Arch = Arch::Arm64;
pub(super) const RED_ZONE: u64 = 0;

pub(super) const INTEGERS: usize = 32;
pub(super) const SP: usize = 31;
pub(super) const CONTEXT: usize = 28;
pub(super) const INTEGER_ARGUMENTS: [usize; 8] = [0, 1, 2, 3, 4, 5, 6, 7];
pub(super) const INTEGER_RESULTS: [usize; 8] = INTEGER_ARGUMENTS;
pub(super) const HIDDEN: [usize; 2] = [11, 12];
pub(super) const SCRATCH: &[usize] =
    &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17];

pub(super) const FLOATS: usize = 32;
pub(super) const FLOAT_WORDS: usize = 2;
pub(super) const FLOAT_ARGUMENTS: Range<usize> = 0..8;
pub(super) const KEPT_FLOATS: &[usize] = &[8, 9, 10, 11, 12, 13, 14, 15];
pub(super) const FLOATS_OVERFLOW_TO_INTEGERS: bool = false;

/// Assembly that applies `ldr` or `str` to each vector register, and to each general one up to x28
/// but x16 to x18, with the [`Registers`] at x16.
macro_rules! each_register {
    ($op:literal) => {
        concat!(
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,19,20,21,22,23,24,25,26,27,28\n",
            concat!($op, r" x\n, [x16, 8*\n]", "\n"),
            ".endr\n",
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,",
            "16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n",
            concat!($op, r" q\n, [x16, {float} + 16*\n]", "\n"),
            ".endr\n",
        )
    };
}

/// Assembly that applies `ldp` or `stp` to the callee-saved registers in the frame of [`entry`].
macro_rules! each_callee_saved {
    ($op:literal) => {
        concat!(
            concat!($op, " x19, x20, [sp, 16]\n"),
            concat!($op, " x21, x22, [sp, 32]\n"),
            concat!($op, " x23, x24, [sp, 48]\n"),
            concat!($op, " x25, x26, [sp, 64]\n"),
            concat!($op, " x27, x28, [sp, 80]\n"),
            concat!($op, " d8, d9, [sp, 96]\n"),
            concat!($op, " d10, d11, [sp, 112]\n"),
            concat!($op, " d12, d13, [sp, 128]\n"),
            concat!($op, " d14, d15, [sp, 144]\n"),
        )
    };
}

/// Tells an unwinder that x29 is that of [`entry`], whose frame is whole.
macro_rules! in_entry_frame {
    () => {
        concat!(
            ".cfi_def_cfa x29, 176; .cfi_offset x29, -176; .cfi_offset x30, -168\n",
            ".irp n, 19,20,21,22,23,24,25,26,27,28\n",
            r".cfi_offset x\n, 8*(\n - 19) - 160",
            "\n.endr\n",
            ".irp n, 8,9,10,11,12,13,14,15\n",
            r".cfi_offset d\n, 8*(\n - 8) - 80",
            "\n.endr\n",
        )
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
    naked_asm!(
        ".cfi_startproc",
        "stp x29, x30, [sp, -176]!",
        ".cfi_def_cfa_offset 176; .cfi_offset x29, -176; .cfi_offset x30, -168",
        "mov x29, sp",
        each_callee_saved!("stp"),
        in_entry_frame!(),
        "str x0, [x29, 160]",
        "str x29, [x3, {frame}]",
        "adr x9, 4f",
        "str x9, [x3, {return_address}]",

        // The stack arguments, padded to 16 bytes. It does not matter who pops them.
        "sub x9, sp, x2, lsl 3",
        "and sp, x9, -16",
        "cbz x2, 3f",
        "2: sub x2, x2, 1",
        "ldr x9, [x1, x2, lsl 3]",
        "str x9, [sp, x2, lsl 3]",
        "cbnz x2, 2b",

        "3: mov x16, x0",
        each_register!("ldr"),
        "ldr x16, [x16, {pc}]",
        "blr x16",

        "4: ldr x16, [x29, 160]",
        each_register!("str"),
        "b {leave}",
        ".cfi_endproc",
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
        "stp x29, x30, [sp, -16]!",
        ".cfi_def_cfa_offset 16; .cfi_offset x29, -16; .cfi_offset x30, -8",
        "mov x29, x2",
        "adr x9, 2f",
        "str x9, [x3]",
        "blr x1",
        "2: ldp x29, x30, [sp], 16",
        ".cfi_def_cfa_offset 0; .cfi_restore x29; .cfi_restore x30",
        "ret",
        ".cfi_endproc",
    )
}

/// Returns from the [`entry`] whose [`Landing::frame`] is in x29, whatever lies below it.
///
/// # Safety
/// Only to be jumped to, and never over a Rust frame.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn leave() {
    naked_asm!(
        ".cfi_startproc",
        in_entry_frame!(),
        "mov sp, x29",
        each_callee_saved!("ldp"),
        "ldp x29, x30, [sp], 176; .cfi_def_cfa sp, 0",
        ".irp r, x19,x20,x21,x22,x23,x24,x25,x26,x27,x28,x29,x30,d8,d9,d10,d11,d12,d13,d14,d15",
        r".cfi_restore \r",
        ".endr",
        "ret",
        ".cfi_endproc",
    )
}

/// What compiled code calls to reach `N`. It saves the registers, calls [`dispatch`], and restores
/// them as that left them, with the program counter and the stack pointer.
///
/// # Safety
/// Only for compiled code under an entry for `V`.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn exit<V: Vm, N: Native<V>>() {
    naked_asm!(
        ".cfi_startproc",
        "sub sp, sp, {size}; .cfi_def_cfa_offset {size}",
        "mov x16, sp",
        each_register!("str"),
        "stp xzr, xzr, [sp, 8*16]",
        "str xzr, [sp, 8*18]",
        "stp x29, x30, [sp, 8*29]",
        ".cfi_offset x29, 8*29 - {size}; .cfi_offset x30, 8*30 - {size}",
        "add x9, sp, {size}",
        "str x9, [sp, 8*31]",
        "str x30, [sp, {pc}]",
        "strb wzr, [sp, {single_step}]",

        // The saved x29 and x30 make a frame record.
        "add x29, sp, 8*29",
        "mov x0, sp",
        "bl {dispatch}",
        "cmp x0, {resume}",
        "b.hi 2f",

        "mov x16, sp",
        each_register!("ldr"),
        ".cfi_remember_state",
        "ldr x29, [sp, 8*29]; .cfi_restore x29",
        "ldr x30, [sp, {pc}]; .cfi_restore x30",
        "ldr x16, [sp, 8*31]",
        "mov sp, x16; .cfi_def_cfa_offset 0",
        "ret",

        ".cfi_restore_state",
        "2: mov x29, x0",
        "b {leave}",
        ".cfi_endproc",
        resume = const RESUME,
        size = const size_of::<Registers>(),
        float = const offset_of!(Registers, float),
        pc = const offset_of!(Registers, pc),
        single_step = const offset_of!(Registers, single_step),
        dispatch = sym dispatch::<V, N>,
        leave = sym leave,
    )
}

/// Where a signal has saved the program counter.
pub(super) fn saved_pc(context: &mut mcontext_t) -> &mut u64 {
    &mut context.pc
}

/// Where a signal has saved a general register.
pub(super) fn saved_register(context: &mut mcontext_t, reg: usize) -> &mut u64 {
    if reg == SP { &mut context.sp } else { &mut context.regs[reg] }
}

/// Nothing steps here.
pub(super) fn stop_stepping(_: &mut mcontext_t) {}

//! x64: the register roles, the trampolines and the signal context.

use std::arch::naked_asm;
use std::ffi::c_int;
use std::mem::offset_of;
use std::ops::Range;
use std::ptr;

use libc::mcontext_t;
use rootwise_gcinfo::Arch;

use super::exit::{RESUME, dispatch};
use super::registers::{Landing, Registers};
use super::{Native, Vm};

pub(super) const ARCH: Arch = Arch::X64;
pub(super) const RED_ZONE: u64 = 128;

pub(super) const INTEGERS: usize = 16;
pub(super) const SP: usize = 4;
pub(super) const CONTEXT: usize = 15;
/// rdi, rsi, rdx, rcx, r8, r9.
pub(super) const INTEGER_ARGUMENTS: [usize; 6] = [7, 6, 2, 1, 8, 9];
/// rax, rdx, rcx, rsi, rdi, r8, r9, r10.
pub(super) const INTEGER_RESULTS: [usize; 8] = [0, 2, 1, 6, 7, 8, 9, 10];
pub(super) const HIDDEN: [usize; 2] = [11, 10];
pub(super) const SCRATCH: &[usize] = &[0, 1, 2, 6, 7, 8, 9, 10, 11];

pub(super) const FLOATS: usize = 16;
pub(super) const FLOAT_WORDS: usize = 2;
pub(super) const FLOAT_ARGUMENTS: Range<usize> = 0..8;
pub(super) const KEPT_FLOATS: &[usize] = &[];
pub(super) const FLOATS_OVERFLOW_TO_INTEGERS: bool = false;

/// The flag that raises `SIGTRAP` after each instruction.
const TRAP_FLAG: u64 = 0x100;

/// Assembly that applies `$mov` to each xmm register, and to each general one but rax, rsp and rbp.
macro_rules! each_register {
    ($mov:ident) => {
        concat!(
            $mov!("mov", "rcx", "8*1"),
            $mov!("mov", "rdx", "8*2"),
            $mov!("mov", "rbx", "8*3"),
            $mov!("mov", "rsi", "8*6"),
            $mov!("mov", "rdi", "8*7"),
            ".irp n, 8,9,10,11,12,13,14,15\n",
            $mov!("mov", r"r\n", r"8*\n"),
            ".endr\n",
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n",
            $mov!("movaps", r"xmm\n", r"{xmm} + 16*\n"),
            ".endr\n",
        )
    };
}

/// Stores a register to the [`Registers`] at rax.
macro_rules! store {
    ($op:literal, $reg:literal, $at:literal) => {
        concat!($op, " [rax + ", $at, "], ", $reg, "\n")
    };
}

/// Loads a register from the [`Registers`] at rax.
macro_rules! load {
    ($op:literal, $reg:literal, $at:literal) => {
        concat!($op, " ", $reg, ", [rax + ", $at, "]\n")
    };
}

/// Tells an unwinder that rbp is that of [`entry`], whose frame is whole.
macro_rules! in_entry_frame {
    () => {
        concat!(
            ".cfi_def_cfa rbp, 16; .cfi_offset rbp, -16; .cfi_offset rbx, -24\n",
            ".cfi_offset r12, -32; .cfi_offset r13, -40; .cfi_offset r14, -48; .cfi_offset r15, -56",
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
        "push rbp; .cfi_def_cfa_offset 16; .cfi_offset rbp, -16",
        "mov rbp, rsp; .cfi_def_cfa_register rbp",
        "push rbx; push r12; push r13; push r14; push r15",
        in_entry_frame!(),
        "push rdi",              // [rbp - 48]
        "push [rdi + {pc}]",     // [rbp - 56]
        "push rdi",              // Aligns the stack.
        "mov [rcx + {frame}], rbp",
        "lea rax, [rip + 5f]",
        "mov [rcx + {return_address}], rax",

        // The stack arguments, padded to 16 bytes. It does not matter who pops them.
        "test dl, 1",
        "jz 3f",
        "push rdx",
        "jmp 3f",
        "2: push [rsi + 8*rdx]",
        "3: sub rdx, 1",
        "jae 2b",

        "mov rax, rdi",
        each_register!(load),
        "cmp byte ptr [rax + {single_step}], 0",
        "mov rax, [rax]",
        "je 4f",
        // The first trap comes after the instruction that follows `popfq`.
        "pushfq; or qword ptr [rsp], {trap_flag}; popfq",
        "4: call [rbp - 56]",

        "5: push rax",
        "mov rax, [rbp - 48]",
        "pop [rax]",
        each_register!(store),
        "jmp {leave}",
        ".cfi_endproc",
        xmm = const offset_of!(Registers, float),
        pc = const offset_of!(Registers, pc),
        single_step = const offset_of!(Registers, single_step),
        frame = const offset_of!(Landing, frame),
        return_address = const offset_of!(Landing, return_address),
        trap_flag = const TRAP_FLAG,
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
        "push rbp; .cfi_def_cfa_offset 16; .cfi_offset rbp, -16",
        "mov rbp, rdx",
        "lea rax, [rip + 3f]",
        "mov [rcx], rax",
        "test r8b, r8b",
        "jz 2f",
        "pushfq; .cfi_def_cfa_offset 24",
        "or qword ptr [rsp], {trap_flag}",
        "popfq; .cfi_def_cfa_offset 16",
        "2: call rsi",
        "3: pop rbp; .cfi_def_cfa_offset 8; .cfi_restore rbp",
        "ret",
        ".cfi_endproc",
        trap_flag = const TRAP_FLAG,
    )
}

/// Returns from the [`entry`] whose [`Landing::frame`] is in rbp, whatever lies below it. If rsp
/// is there too, the red zone covers what this restores.
///
/// # Safety
/// Only to be jumped to, and never over a Rust frame.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn leave() {
    naked_asm!(
        ".cfi_startproc",
        in_entry_frame!(),
        "lea rsp, [rbp - 40]",
        "pop r15; pop r14; pop r13; pop r12; pop rbx; pop rbp; .cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
    )
}

/// What compiled code calls to reach `N`.
///
/// # Safety
/// Only for compiled code under an entry for `V`.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn exit<V: Vm, N: Native<V>>() {
    naked_asm!(
        ".cfi_startproc",
        "push rax; .cfi_def_cfa_offset 16",
        // In a shared library, a plain jump could be bound lazily, which destroys r10 and r11.
        "mov rax, [rip + {dispatch}@GOTPCREL]",
        "jmp [rip + {exit_to}@GOTPCREL]",
        ".cfi_endproc",
        dispatch = sym dispatch::<V, N>,
        exit_to = sym exit_to,
    )
}

/// Saves every register, calls the [`dispatch`] in rax, and restores them as it left them.
///
/// # Safety
/// Only to be jumped to by [`exit`].
#[unsafe(naked)]
unsafe extern "C" fn exit_to() {
    naked_asm!(
        // Above rbp: the caller's rbp, its rax, the return address, its stack arguments.
        ".cfi_startproc; .cfi_def_cfa_offset 16",
        "push rbp; .cfi_def_cfa_offset 24; .cfi_offset rbp, -24",
        "mov rbp, rsp; .cfi_def_cfa_register rbp",
        "push rax",
        "and rsp, -16",
        "sub rsp, {size}",
        "mov rax, rsp",
        each_register!(store),
        "mov rcx, [rbp]; mov [rax + 8*5], rcx",
        "mov rcx, [rbp + 8]; mov [rax], rcx",
        "mov rcx, [rbp + 16]; mov [rax + {pc}], rcx",
        "lea rcx, [rbp + 24]; mov [rax + 8*4], rcx",
        "mov byte ptr [rax + {single_step}], 0",

        "mov rdi, rax",
        "call [rbp - 8]",
        "test rax, rax",
        "jnz 3f",

        "mov rax, rsp",
        "mov rcx, [rax + 8*5]; mov [rbp], rcx",
        "mov rcx, [rax]; mov [rbp + 8], rcx",
        each_register!(load),
        "cmp byte ptr [rax + {single_step}], 0",
        ".cfi_remember_state",
        "leave; .cfi_def_cfa rsp, 16; .cfi_restore rbp",
        "pop rax; .cfi_def_cfa_offset 8",
        "je 2f",
        "pushfq; .cfi_def_cfa_offset 16",
        "or qword ptr [rsp], {trap_flag}",
        "popfq; .cfi_def_cfa_offset 8",
        "2: ret",

        ".cfi_restore_state",
        "3: cmp rax, {resume}",
        "jne 5f",
        // The new stack pointer may lie anywhere, so all is read before it is set.
        ".cfi_remember_state; .cfi_undefined rip",
        "mov rax, rsp",
        each_register!(load),
        "mov rbp, [rax + 8*5]",
        "mov rcx, [rax + {pc}]",
        "cmp byte ptr [rax + {single_step}], 0",
        "mov rsp, [rax + 8*4]",
        "je 4f",
        "pushfq; or qword ptr [rsp], {trap_flag}; popfq",
        "4: jmp rcx",

        ".cfi_restore_state",
        "5: mov rbp, rax",
        in_entry_frame!(),
        "jmp {leave}",
        ".cfi_endproc",
        resume = const RESUME,
        size = const size_of::<Registers>(),
        xmm = const offset_of!(Registers, float),
        pc = const offset_of!(Registers, pc),
        single_step = const offset_of!(Registers, single_step),
        trap_flag = const TRAP_FLAG,
        leave = sym leave,
    )
}

/// Where a signal has saved the program counter.
pub(super) fn saved_pc(context: &mut mcontext_t) -> &mut u64 {
    saved(context, libc::REG_RIP)
}

/// Where a signal has saved a general register.
pub(super) fn saved_register(context: &mut mcontext_t, reg: usize) -> &mut u64 {
    #[rustfmt::skip]
    const SAVED_AT: [c_int; INTEGERS] = [
        libc::REG_RAX, libc::REG_RCX, libc::REG_RDX, libc::REG_RBX,
        libc::REG_RSP, libc::REG_RBP, libc::REG_RSI, libc::REG_RDI,
        libc::REG_R8, libc::REG_R9, libc::REG_R10, libc::REG_R11,
        libc::REG_R12, libc::REG_R13, libc::REG_R14, libc::REG_R15,
    ];
    saved(context, SAVED_AT[reg])
}

/// Lets the interrupted code continue at full speed.
pub(super) fn stop_stepping(context: &mut mcontext_t) {
    *saved(context, libc::REG_EFL) &= !TRAP_FLAG;
}

fn saved(context: &mut mcontext_t, index: c_int) -> &mut u64 {
    // SAFETY: the word differs from a `u64` only in its sign.
    unsafe { &mut *ptr::from_mut(&mut context.gregs[index as usize]).cast() }
}

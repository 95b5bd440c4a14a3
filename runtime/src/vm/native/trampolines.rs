//! The x64 register roles, and the assembly that moves registers to and from memory.

use std::arch::naked_asm;
use std::cell::Cell;
use std::mem::offset_of;

use super::exit::dispatch;
use super::{Native, Vm};

// Registers, by hardware number.
pub(super) const SP: usize = 4;
pub(super) const CONTEXT: usize = 15;
/// rdi, rsi, rdx, rcx, r8, r9.
pub(super) const INTEGER_ARGUMENTS: [usize; 6] = [7, 6, 2, 1, 8, 9];
/// rax, rdx, rcx, rsi, rdi, r8, r9, r10.
pub(super) const INTEGER_RESULTS: [usize; 8] = [0, 2, 1, 6, 7, 8, 9, 10];
pub(super) const HIDDEN: [usize; 2] = [11, 10];
pub(super) const SCRATCH: [usize; 9] = [0, 1, 2, 6, 7, 8, 9, 10, 11];
/// Arguments and results alike use xmm0 upwards.
pub(super) const FLOAT_ARGUMENTS: usize = 8;

/// The flag that raises `SIGTRAP` after each instruction.
pub(super) const TRAP_FLAG: i64 = 0x100;

/// Neither null nor an address, so that using it or reporting it as a root fails.
pub(super) const JUNK: u64 = 0xbad0_bad0_bad0_bad1;

/// A register file in memory. The assembly relies on `integer` being first.
#[derive(Debug)]
#[repr(C, align(16))]
pub(super) struct Registers {
    pub integer: [Cell<u64>; 16],
    pub xmm: [Cell<u128>; 16],
    pub pc: Cell<u64>,
    pub single_step: Cell<bool>,
}

impl Registers {
    pub(super) fn junk() -> Self {
        let registers = Self {
            integer: [const { Cell::new(JUNK) }; 16],
            xmm: Default::default(),
            pc: Cell::new(0),
            single_step: Cell::new(false),
        };
        registers.clobber_xmm();
        registers
    }

    pub(super) fn clobber_xmm(&self) {
        self.xmm.iter().for_each(|xmm| xmm.set(u128::from(JUNK) << 64 | u128::from(JUNK)));
    }
}

/// What the entry trampoline tells about itself.
#[derive(Debug, Default)]
#[repr(C)]
pub(super) struct Landing {
    /// Its frame pointer, for [`leave`]. Every compiled frame and stack argument lies below.
    pub frame: Cell<u64>,
    /// Where the compiled code returns to.
    pub return_address: Cell<u64>,
}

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
        "push rbp",
        "mov rbp, rsp",
        "push rbx; push r12; push r13; push r14; push r15",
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
        xmm = const offset_of!(Registers, xmm),
        pc = const offset_of!(Registers, pc),
        single_step = const offset_of!(Registers, single_step),
        frame = const offset_of!(Landing, frame),
        return_address = const offset_of!(Landing, return_address),
        trap_flag = const TRAP_FLAG,
        leave = sym leave,
    )
}

/// Returns from the [`entry`] whose frame pointer is in rbp, whatever lies below it.
///
/// # Safety
/// Only to be jumped to, and never over a Rust frame.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn leave() {
    naked_asm!("lea rsp, [rbp - 40]", "pop r15; pop r14; pop r13; pop r12; pop rbx; pop rbp", "ret")
}

/// What compiled code calls to reach `N`.
///
/// # Safety
/// Only for compiled code under an entry for `V`.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn exit<V: Vm, N: Native<V>>() {
    naked_asm!(
        "push rax",
        "lea rax, [rip + {dispatch}]",
        "jmp {exit_to}",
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
        "push rbp",
        "mov rbp, rsp",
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
        "leave",
        "pop rax",
        "je 2f",
        "pushfq; or qword ptr [rsp], {trap_flag}; popfq",
        "2: ret",

        "3: mov rbp, rax",
        "jmp {leave}",
        size = const size_of::<Registers>(),
        xmm = const offset_of!(Registers, xmm),
        pc = const offset_of!(Registers, pc),
        single_step = const offset_of!(Registers, single_step),
        trap_flag = const TRAP_FLAG,
        leave = sym leave,
    )
}

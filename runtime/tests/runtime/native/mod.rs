//! Hand-written code for this machine, run for real.
//!
//! The GC info is written between the instructions, as notes that the assembler puts in a table
//! beside their addresses:
//!
//! | Note | Says |
//! |---|---|
//! | `fn NAME`, `end` | A function begins, ends |
//! | `frame REG...` | It has a frame pointer, and saves these below the caller's |
//! | `+ PLACE KIND`, `- PLACE KIND` | A register, or an offset from the frame pointer, becomes a root, ceases to be |
//! | `call REG...` | This is a safepoint, with these results |
//! | `[`, `]` | An interruptible range begins, ends |

#[cfg_attr(target_arch = "x86_64", path = "x64/mod.rs")]
#[cfg_attr(target_arch = "aarch64", path = "arm64/mod.rs")]
#[cfg_attr(target_arch = "riscv64", path = "riscv64/mod.rs")]
mod arch;
mod suspension;
mod trampolines;

use std::collections::HashMap;
use std::ffi::{CStr, c_char};

use rootwise_gcinfo::{
    Arch, Base, Change, FramePointer, GcMap, Kind, Reg, ReturnAddress, Root, Safepoint,
};
use rootwise_runtime::vm::CodeMap;

use arch::MACHINE;

/// An architecture, as its ABI describes it. A register is given by its place among the words that
/// `with_registers` loads.
struct Machine {
    arch: Arch,
    /// The caller's stack pointer minus the frame pointer.
    frame_pointer_depth: i32,
    /// The notes of `trampolines.s`.
    notes: fn() -> Vec<(u64, &'static str)>,
    words: u64,
    arguments: &'static [u64],
    hidden: [u64; 2],
    second_result: usize,
    /// The first and the last.
    float_arguments: [usize; 2],
    /// The words that a call to a C function leaves as they were.
    kept: &'static [u64],
}

#[repr(C)]
struct Note {
    address: u64,
    text: *const c_char,
}

/// Assembles a file, and defines `fn notes()` to give its notes.
macro_rules! assemble {
    ($table:ident, $file:literal, $($operands:tt)*) => {
        std::arch::global_asm!(
            concat!(".pushsection .data.notes, \"aw\"; .balign 8; .globl ", stringify!($table)),
            concat!(stringify!($table), ": .popsection"),
            include_str!("../notes.s"),
            include_str!("macros.s"),
            include_str!($file),
            ".pushsection .data.notes, \"aw\"; .quad 0, 0; .popsection",
            ".purgem note; .purgem function; .purgem prolog; .purgem epilog",
            $($operands)*
        );

        fn notes() -> Vec<(u64, &'static str)> {
            unsafe extern "C" {
                static $table: $crate::native::Note;
            }
            // SAFETY: this is the table that was just assembled.
            unsafe { $crate::native::read_notes(&raw const $table) }
        }
    };
}
use assemble;

/// # Safety
/// `next` must be the start of a table that `assemble!` made.
unsafe fn read_notes(mut next: *const Note) -> Vec<(u64, &'static str)> {
    let mut notes = Vec::new();
    // SAFETY: the table holds C strings, and ends with a zero address.
    unsafe {
        while (*next).address != 0 {
            notes.push(((*next).address, CStr::from_ptr((*next).text).to_str().unwrap()));
            next = next.add(1);
        }
    }
    notes
}

/// The functions that some notes describe.
struct Program {
    code: CodeMap,
    starts: HashMap<&'static str, u64>,
}

impl Program {
    fn new(notes: Vec<(u64, &'static str)>) -> Self {
        let Machine { arch, frame_pointer_depth: to_caller_sp, .. } = MACHINE;
        let mut program = Self { code: CodeMap::new(), starts: HashMap::new() };
        let (mut name, mut start, mut map) = ("", 0, GcMap::new(arch));
        for (address, text) in notes {
            let offset = (address - start) as u32;
            match text.split_whitespace().collect::<Vec<_>>()[..] {
                ["fn", new] => (name, start, map) = (new, address, GcMap::new(arch)),
                ["end"] => {
                    map.code_len = offset;
                    program.code.add(name, start, &crate::encode(&map)).unwrap();
                    program.starts.insert(name, start);
                }
                ["frame", ref pushed @ ..] => {
                    let fp = arch.frame_pointer();
                    let saved = [fp].into_iter().chain(pushed.iter().copied().map(reg));
                    map.frame.saved = saved.zip(2..).map(|(reg, n)| (reg, -8 * n)).collect();
                    map.frame.size = 16 + 8 * pushed.len() as u32;
                    map.frame.return_address = ReturnAddress::Stack(-8);
                    map.frame.frame_pointer = Some(FramePointer { reg: fp, to_caller_sp });
                }
                [sign @ ("+" | "-"), place, kind] => {
                    map.changes.push(Change { offset, root: root(place, kind), live: sign == "+" });
                }
                ["call", ref results @ ..] => {
                    let results = results.iter().copied().map(reg).collect();
                    map.safepoints.push(Safepoint { offset, results });
                }
                ["["] => map.interruptible.push(offset..offset),
                ["]"] => map.interruptible.last_mut().unwrap().end = offset,
                [] => {}
                _ => panic!("bad note: {text}"),
            }
        }
        program
    }
}

fn reg(name: &str) -> Reg {
    let named =
        ["rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi"].iter().position(|&n| n == name);
    Reg::new(named.map_or_else(|| name[1..].parse().unwrap(), |number| number as u8))
}

fn root(place: &str, kind: &str) -> Root {
    let (kind, pinned) = match kind {
        "ref" => (Kind::Ref, false),
        "pinned" => (Kind::Ref, true),
        "byref" => (Kind::Interior, false),
        "tagged" => (Kind::Tagged, false),
        _ => panic!("bad kind: {kind}"),
    };
    let root = match place.parse() {
        Ok(offset) => Root::stack(Base::FramePointer, offset, kind),
        Err(_) => Root::reg(reg(place), kind),
    };
    Root { pinned, ..root }
}

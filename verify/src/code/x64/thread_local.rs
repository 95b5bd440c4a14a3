//! The three forms of a thread-local sequence. A linker rewrites the first to either of the others.
//!
//! ```text
//! general-dynamic          initial-exec             local-exec
//!   lea rdi, [rip + N]       mov rax, fs:[0]          mov rax, fs:[0]
//!   call __tls_get_addr      add rax, [rip + N]       lea rax, [rax + N]
//! ```

use iced_x86::{Code, Instruction, Register};
use rootwise_gcinfo::RegSet;

use super::{RAX, decoder};
use crate::code::ThreadLocal;

pub(super) const SEQUENCE: ThreadLocal = ThreadLocal {
    len: 16,
    first_len: 8,
    result: RAX,
    // All that a C function may destroy: rax, rcx, rdx, rsi, rdi and r8 to r11.
    clobbers: RegSet(0x0fc7),
};

pub(super) fn is_known(bytes: &[u8]) -> bool {
    use Register::{FS, RAX, RDI, RIP};

    let mut decoder = decoder(bytes, 0);
    let (first, second) = (decoder.decode(), decoder.decode());
    let is = |inst: &Instruction, code, dst, segment, base| {
        (inst.code(), inst.op0_register(), inst.segment_prefix()) == (code, dst, segment)
            && (inst.memory_base(), inst.memory_index()) == (base, Register::None)
    };
    let is_plain = |inst, code, dst, base| is(inst, code, dst, Register::None, base);
    match (first.len(), second.len()) {
        (8, 8) => {
            is_plain(&first, Code::Lea_r64_m, RDI, RIP) && second.code() == Code::Call_rel32_64
        }
        (9, 7) => {
            is(&first, Code::Mov_r64_rm64, RAX, FS, Register::None)
                && first.op1_register() == Register::None
                && first.memory_displacement64() == 0
                && (is_plain(&second, Code::Add_r64_rm64, RAX, RIP)
                    || is_plain(&second, Code::Lea_r64_m, RAX, RAX))
        }
        _ => false,
    }
}

//! The compiler's side, which describes this x64 function:
//!
//! ```text
//!  0  push rbp
//!  1  mov  rbp, rsp
//!  4  push rbx
//!  5  push 0               ; a local whose address escapes: untracked
//!  7  lea  rbx, [rdi+16]   ; a pointer into the argument
//! 11  lea  rdi, [rbp-16]
//! 15  call make_node       ; may collect, and returns a reference
//! 20  mov  rcx, [rbx]
//! 23  mov  [rax+8], rcx
//! 27  mov  rbx, [rbp-8]
//! 31  leave
//! 32  ret
//! ```

use rootwise_gcinfo::{
    Arch, Base, Change, FramePointer, GcMap, Kind, Reg, RegSet, Root, Run, Safepoint,
};

const RAX: Reg = Reg::new(0);
const RBX: Reg = Reg::new(3);
const RBP: Reg = Reg::new(5);
const RDI: Reg = Reg::new(7);

pub(crate) fn describe() -> GcMap {
    let mut map = GcMap::new(Arch::X64);
    map.code_len = 33;
    map.frame.size = 32;
    map.frame.frame_pointer = Some(FramePointer { reg: RBP, to_caller_sp: 16 });
    map.frame.saved = [(RBP, -16), (RBX, -24)].into_iter().collect();

    map.interruptible.push(7..27);
    map.safepoints.push(Safepoint { offset: 20, results: RegSet::EMPTY.with(RAX) });
    let local =
        Run { base: Base::FramePointer, offset: -16, words: 1, kind: Kind::Ref, pinned: false };
    map.untracked.push(local);
    for (offset, reg, kind, live) in [
        (0, RDI, Kind::Ref, true),
        (11, RDI, Kind::Ref, false),
        (11, RBX, Kind::Interior, true),
        (20, RAX, Kind::Ref, true),
        (23, RBX, Kind::Interior, false),
    ] {
        map.changes.push(Change { offset, root: Root::reg(reg, kind), live });
    }
    map
}

//! The registers, and their jobs under the System V ABI.

use rootwise_codegen::abi::{Abi, StructRules, consecutive};
use rootwise_codegen::lsra::{Reg, RegSet};

pub(crate) const RAX: Reg = Reg::int(0);
pub(crate) const RCX: Reg = Reg::int(1);
pub(crate) const RDX: Reg = Reg::int(2);
const RBX: Reg = Reg::int(3);
pub(crate) const RSP: Reg = Reg::int(4);
pub(crate) const RBP: Reg = Reg::int(5);
const RSI: Reg = Reg::int(6);
const RDI: Reg = Reg::int(7);
const R8: Reg = Reg::int(8);
const R9: Reg = Reg::int(9);
const R10: Reg = Reg::int(10);
const R11: Reg = Reg::int(11);
const R12: Reg = Reg::int(12);
const R13: Reg = Reg::int(13);
const R14: Reg = Reg::int(14);
const R15: Reg = Reg::int(15);

pub(crate) const NAMES: [&str; 16] = [
    "rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13",
    "r14", "r15",
];

const XMM_0_TO_7: [Reg; 8] = consecutive(Reg::float(0));
const ALL_XMM: RegSet = RegSet::from_bits(0xffff << Reg::float(0).index());
const VOLATILE: RegSet = RegSet::of(&[RAX, RCX, RDX, RSI, RDI, R8, R9, R10, R11]).union(ALL_XMM);

pub(crate) const ABI: Abi = Abi {
    arguments: [&[RDI, RSI, RDX, RCX, R8, R9], &XMM_0_TO_7],
    // C uses the first two of each class.
    results: [&[RAX, RDX, RCX, RSI, RDI, R8, R9, R10], &XMM_0_TO_7],
    hidden: [R11, R10],
    buffer: RDI,
    tail_target: RAX,
    volatile: VOLATILE,
    linkage: RegSet::EMPTY,
    thread_local_clobbers: VOLATILE,
    callee_saved: RegSet::of(&[RBX, R12, R13, R14, R15]),
    context: R15,
    prolog_scratch: RAX,
    // The first eight need no REX prefix. As bases, r12 costs a SIB byte and r13 a displacement.
    preference: &[RAX, RCX, RDX, RSI, RDI, R8, R9, R10, R11, RBX, R14, R15, R13, R12],
    funclet_pointer: RBX,
    frame_pointer_depth: 16,
    spare_floats_as_integers: false,
    float_displacers: &[],
    structs: StructRules::SystemV,
};

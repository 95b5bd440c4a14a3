//! The registers, and their jobs under AAPCS64. x18 belongs to the platform, and is never touched.

use rootwise_codegen::abi::{Abi, StructRules, consecutive, range};
use rootwise_codegen::ir::Type;
use rootwise_codegen::lsra::{Reg, RegSet};

/// x16 is never allocated. It holds what does not fit in an instruction, for that instruction only.
pub(crate) const SCRATCH: Reg = Reg::int(16);
const X17: Reg = Reg::int(17);
pub(crate) const FP: Reg = Reg::int(29);
pub(crate) const LR: Reg = Reg::int(30);

/// Number 31 is the stack pointer as a base, and in immediate and extended sums. Elsewhere it is zero.
pub(crate) const SP: Reg = Reg::int(31);
pub(crate) const ZR: Reg = Reg::int(31);

pub(crate) const NAMES: [&str; 32] = [
    "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14",
    "x15", "x16", "x17", "x18", "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26", "x27",
    "x28", "x29", "x30", "sp",
];

const LINKAGE: RegSet = RegSet::of(&[SCRATCH, X17, LR]);

/// The registers of the sequence that finds a thread-local.
pub(crate) const DESCRIPTOR_CALL: [Reg; 3] = consecutive(Reg::int(0));

const X0_TO_7: [Reg; 8] = consecutive(Reg::int(0));
const V0_TO_7: [Reg; 8] = consecutive(Reg::float(0));

pub(crate) const ABI: Abi =
    Abi {
        arguments: [&X0_TO_7, &V0_TO_7],
        // C uses the first two of each class.
        results: [&X0_TO_7, &V0_TO_7],
        hidden: [Reg::int(11), Reg::int(12)],
        buffer: Reg::int(8),
        tail_target: Reg::int(9),
        volatile: (range::<16>(Reg::int(0)).with(X17))
            .union(range::<8>(Reg::float(0)))
            .union(range::<16>(Reg::float(16))),
        linkage: LINKAGE,
        thread_local_clobbers: RegSet::of(&DESCRIPTOR_CALL).union(LINKAGE),
        // A callee keeps only the low halves of v8 to v15, so no vector is put there.
        callee_saved: range::<10>(Reg::int(19)).union(range::<8>(Reg::float(8))),
        context: Reg::int(28),
        prolog_scratch: X17,
        preference: &[],
        funclet_pointer: Reg::int(19),
        frame_pointer_depth: 16,
        spare_floats_as_integers: false,
        // Only a struct of nothing but floats goes in float registers.
        float_displacers: &[Type::I32, Type::I64, Type::Ref, Type::Byref, Type::Tagged],
        structs: StructRules::Aapcs64,
    };

//! The registers, and their jobs under LP64D. gp and tp are never touched.

use rootwise_codegen::abi::{Abi, StructRules, consecutive, range};
use rootwise_codegen::ir::Type;
use rootwise_codegen::lsra::{Reg, RegSet};

pub(crate) const ZERO: Reg = Reg::int(0);
pub(crate) const RA: Reg = Reg::int(1);
pub(crate) const SP: Reg = Reg::int(2);
const T0: Reg = Reg::int(5);
/// t1 is never allocated. It holds what does not fit in an instruction, for that instruction only.
pub(crate) const SCRATCH: Reg = Reg::int(6);
const T2: Reg = Reg::int(7);
pub(crate) const FP: Reg = Reg::int(8);
const S1: Reg = Reg::int(9);
const T3: Reg = Reg::int(28);

pub(crate) const NAMES: [&str; 32] = [
    "zero", "ra", "sp", "gp", "tp", "t0", "t1", "t2", "s0", "s1", "a0", "a1", "a2", "a3", "a4",
    "a5", "a6", "a7", "s2", "s3", "s4", "s5", "s6", "s7", "s8", "s9", "s10", "s11", "t3", "t4",
    "t5", "t6",
];

pub(crate) const FLOAT_NAMES: [&str; 32] = [
    "ft0", "ft1", "ft2", "ft3", "ft4", "ft5", "ft6", "ft7", "fs0", "fs1", "fa0", "fa1", "fa2",
    "fa3", "fa4", "fa5", "fa6", "fa7", "fs2", "fs3", "fs4", "fs5", "fs6", "fs7", "fs8", "fs9",
    "fs10", "fs11", "ft8", "ft9", "ft10", "ft11",
];

const A0_TO_7: [Reg; 8] = consecutive(Reg::int(10));
const FA0_TO_7: [Reg; 8] = consecutive(Reg::float(10));

/// Most compressed instructions name only registers 8 to 15.
const COMPRESSIBLE: [[Reg; 7]; 2] = [consecutive(S1), consecutive(Reg::float(9))];

const VOLATILE: RegSet = (RegSet::of(&A0_TO_7).with(T0).with(T2).union(range::<4>(T3)))
    .union(RegSet::of(&FA0_TO_7))
    .union(range::<8>(Reg::float(0)))
    .union(range::<4>(Reg::float(28)));

/// An entry of a procedure linkage table uses t1 and t3.
const LINKAGE: RegSet = RegSet::of(&[RA, SCRATCH, T3]);

pub(crate) const ABI: Abi = Abi {
    arguments: [&A0_TO_7, &FA0_TO_7],
    // C uses the first two of each class.
    results: [&A0_TO_7, &FA0_TO_7],
    hidden: [Reg::int(30), Reg::int(31)],
    buffer: A0_TO_7[0],
    // A jump through t0 would be predicted as a return.
    tail_target: T2,
    volatile: VOLATILE,
    linkage: LINKAGE,
    thread_local_clobbers: VOLATILE.union(LINKAGE),
    callee_saved: (range::<10>(Reg::int(18)).with(S1))
        .union(range::<2>(Reg::float(8)))
        .union(range::<10>(Reg::float(18))),
    context: Reg::int(27),
    prolog_scratch: T3,
    preference: COMPRESSIBLE.as_flattened(),
    funclet_pointer: S1,
    frame_pointer_depth: 0,
    spare_floats_as_integers: true,
    // A struct of a float and an integer is split between the classes, but a pointer is no integer.
    float_displacers: &[Type::Ref, Type::Byref],
    structs: StructRules::RiscV,
};

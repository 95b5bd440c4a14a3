//! arm64 and riscv64: what they share, and then what each has of its own.

mod arm64;
mod frames;
mod riscv64;
mod shared;
mod tail_calls;
mod vectors;

use rootwise_gcinfo::{Arch, Kind};

pub(crate) use self::frames::large_frame;
use crate::asm::risc::*;

/// A function that takes a ref in `A0` and a scalar in `A1`, and returns what `insts` leave in `A0`.
fn leaf(f: &mut Function, insts: &[u32], result: Option<Kind>) {
    asm!(f: takes &[Some(Ref), SCALAR];);
    f.facts.convention.results = vec![(f.reg(A0), result)];
    insts.iter().for_each(|&bits| asm!(f: inst bits;));
    asm!(f: ret;);
}

/// The narrowest thing that `A0` may be returned as after `insts`, in a [`leaf`].
fn result_of(arch: Arch, insts: &[u32]) -> &'static str {
    let fits =
        |&(kind, _): &_| assemble(arch, |f| leaf(f, insts, kind)).verify().unwrap().is_empty();
    let kinds = [(Some(Ref), "ref"), (Some(Interior), "interior"), (SCALAR, "scalar")];
    kinds.into_iter().find(fits).map_or("nothing", |(_, name)| name)
}

fn refusal(arch: Arch, insts: &[u32]) -> String {
    assemble(arch, |f| leaf(f, insts, SCALAR)).verify().unwrap_err().to_string()
}

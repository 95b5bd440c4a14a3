//! The rules that every function obeys, before and after each pass.
//!
//! Those that keep roots from being lost are:
//!
//! - A pointer takes part in no arithmetic. It changes only through an [`Address`](crate::Address),
//!   which gives a `byref`, or through a tagged operation.
//! - Pointers move to and from memory under their own type, and a `byref` never enters the heap.
//! - A raw address of an object lives and dies inside one no-GC region, which holds nothing that
//!   can collect.

mod calls;
mod flow;
mod handlers;
mod module;
mod regions;
mod signature;
mod typing;
mod vector;

pub(crate) use flow::{Availability, flow};
pub use module::validate_module;
pub(crate) use signature::check_signature;
pub(crate) use typing::result_types;

use crate::analysis::Dominators;
use crate::{Clobbers, Conversion, Effect, Error, Function, Op, limits};

/// Morph makes at most this many instructions of one: an exchange with a check and four barriers.
const MORPH_GROWTH: usize = 40;

/// Checks a function's types, control flow and GC rules.
///
/// A [`Builder`](crate::Builder) has done so already; this is for checking a pass.
pub fn validate(function: &Function) -> Result<(), Error> {
    own_signature(function)?;
    instructions(function, limits::NO_GC_INSTS * MORPH_GROWTH, |_| true)?;
    flow(function, &Dominators::new(function))
}

/// Checks the signature of a function that we are to compile.
pub(crate) fn own_signature(function: &Function) -> Result<(), Error> {
    let fault = |cause: &str| Error::in_item(function.name(), cause);
    let signature = function.signature();
    check_signature(signature).map_err(|cause| fault(&cause))?;
    if signature.clobbers != Clobbers::Volatile {
        return Err(fault("only a routine of the host can choose which registers it overwrites"));
    }
    if !signature.collects {
        return Err(fault("only a routine of the host can promise not to collect"));
    }
    Ok(())
}

/// Checks what a builder cannot as it goes. It has typed each instruction, but resolving a variable can
/// reveal a slot's address.
pub(crate) fn built(function: &Function, had_variables: bool) -> Result<(), Error> {
    instructions(function, limits::NO_GC_INSTS, |op| had_variables && function.is_impossible(op))
}

/// Checks each instruction, and each block apart from the others.
fn instructions(
    function: &Function,
    longest_region: usize,
    needs_typing: impl Fn(&Op) -> bool,
) -> Result<(), Error> {
    let slot_bytes = function.slot_bytes();
    if slot_bytes > limits::SLOT_BYTES.into() {
        let cause =
            format!("its slots take {slot_bytes} bytes; the limit is {}", limits::SLOT_BYTES);
        return Err(Error::in_item(function.name(), cause));
    }
    let (mut has_scopes, mut has_regions) = (false, false);
    for &block in function.blocks() {
        let insts = function.insts(block);
        for (index, &inst) in insts.iter().enumerate() {
            let fault = |cause: &str| Error::at_inst(function, inst, cause);
            let op = function.op(inst);
            has_scopes |= op.needs_try();
            has_regions |=
                matches!(op, Op::NoGcBegin | Op::NoGcEnd | Op::Convert(Conversion::ToRaw, ..));
            if needs_typing(op) {
                let types = result_types(function, op).map_err(|cause| fault(&cause))?;
                if !function.results(inst).iter().map(|result| function.ty(result)).eq(types) {
                    return Err(fault(
                        "the results do not have the types that the operation gives",
                    ));
                }
            }
            if (op.effect() == Effect::EndsBlock) != (index + 1 == insts.len()) {
                return Err(fault("a block has one terminator, at its end"));
            }
            if let Op::Call(call) = op
                && !function[call.signature].returns
                && !matches!(insts.get(index + 1).map(|&next| function.op(next)), Some(Op::Trap(_)))
            {
                return Err(fault("a call that never returns must be followed by a trap"));
            }
        }
    }
    if has_scopes {
        handlers::check(function)?;
    }
    calls::check_frame_addresses(function)?;
    if has_regions { regions::check(function, longest_region) } else { Ok(()) }
}

//! No-GC regions, and the raw addresses that may exist only inside them.
//!
//! `to_raw` gives an integer that the collector will not update. That integer, and all arithmetic
//! on it, is *derived*: it may be used only in the region that made it, and never stored. Nor may it
//! address a pointer, since morph gives an `i64` address no heap barrier.

use cranelift_entity::SecondaryMap;

use crate::{Conversion, Effect, Error, Function, Inst, Op, Storage, Value};

pub(super) fn check(function: &Function, longest: usize) -> Result<(), Error> {
    // Each derived value's outermost region, named by the instruction that opens it.
    let mut derived = SecondaryMap::<Value, Option<Inst>>::new();
    let mut regions = SecondaryMap::<Inst, Option<Inst>>::new();
    let insts = || function.blocks().iter().flat_map(|&block| function.insts(block)).copied();

    let (mut open, mut depth, mut length) = (None, 0usize, 0);
    for inst in insts() {
        let fault = |cause: &str| Err(Error::at_inst(function, inst, cause));
        let op = function.op(inst);
        match op {
            Op::NoGcBegin => {
                depth += 1;
                open = open.or(Some(inst));
            }
            Op::NoGcEnd if depth == 0 => return fault("no no-GC region is open"),
            Op::NoGcEnd if depth == 1 => (open, depth, length) = (None, 0, 0),
            Op::NoGcEnd => depth -= 1,
            Op::Convert(Conversion::ToRaw, ..) if depth == 0 => {
                return fault("`to_raw` needs a no-GC region, or the object could move away");
            }
            _ if depth == 0 => {}
            _ if op.effect() == Effect::EndsBlock => {
                return fault("a no-GC region must end before its block does");
            }
            _ if may_collect(function, op) => {
                return fault(&format!("`{}` may collect, inside a no-GC region", op.name()));
            }
            _ if length + weight(function, op) > longest => {
                return fault(&format!("a no-GC region may hold {longest} instructions at most"));
            }
            _ => {
                length += weight(function, op);
                regions[inst] = open;
                if gives_derived(function, inst, &derived) {
                    derived[function.results(inst).get(0)] = open;
                }
            }
        }
    }

    // A second sweep, because a use may be listed before its definition.
    for inst in insts() {
        let mut misused = misuse(function, function.op(inst), |value| derived[value].is_some());
        function.for_each_operand(inst, |value| {
            if derived[value].is_some() && derived[value] != regions[inst] {
                misused = Some((value, "is used outside its no-GC region"));
            }
        });
        if let Some((value, how)) = misused {
            let value = function.describe_value(value);
            let cause = format!("{value} comes from an object's raw address, and {how}");
            return Err(Error::at_inst(function, inst, cause));
        }
    }
    Ok(())
}

/// A derived operand that `op` may not take even inside its region, and why.
fn misuse(
    function: &Function,
    op: &Op,
    is_derived: impl Fn(Value) -> bool,
) -> Option<(Value, &'static str)> {
    let (address, storage) = match *op {
        Op::Store(_, _, value) if is_derived(value) => return Some((value, "is stored")),
        Op::Atomic { operands, .. }
            if let Some(&value) = function.list(operands).iter().find(|&&it| is_derived(it)) =>
        {
            return Some((value, "is stored"));
        }
        Op::Load(storage, address)
        | Op::Store(storage, address, _)
        | Op::Atomic { storage, address, .. } => (address, Some(storage)),
        Op::AddressOf(address) => (address, None),
        _ => return None,
    };
    let parts = [address.index().map(|(index, _)| index), Some(address.base())];
    let part = parts.into_iter().flatten().find(|&part| is_derived(part))?;
    if function.ty(address.base()).is_pointer() {
        Some((part, "is added to a pointer; use `distance`"))
    } else if storage.is_some_and(Storage::is_pointer) {
        Some((part, "would reach a pointer without its barrier; use `from_raw`"))
    } else {
        None
    }
}

/// How many instructions `op` counts as. Morph moves a struct in a region without a loop.
fn weight(function: &Function, op: &Op) -> usize {
    let bytes = match *op {
        Op::Copy(layout, ..) | Op::Clear(layout, _) => function[layout].size() as usize,
        Op::Call(call) => function[call.signature].layouts().map(|it| it.size() as usize).sum(),
        _ => 0,
    };
    1 + bytes / 4
}

fn may_collect(function: &Function, op: &Op) -> bool {
    matches!(op, Op::New(..) | Op::Poll | Op::Bump { .. })
        || op.call().is_some_and(|call| function[call.signature].collects)
}

fn gives_derived(
    function: &Function,
    inst: Inst,
    derived: &SecondaryMap<Value, Option<Inst>>,
) -> bool {
    match function.op(inst) {
        Op::Convert(Conversion::ToRaw, ..) => true,
        Op::Convert(Conversion::ToPinned | Conversion::FromRaw, ..) => false,
        Op::Unary(..)
        | Op::Binary(..)
        | Op::Checked(..)
        | Op::Divide { .. }
        | Op::Convert(..)
        | Op::Tag(..)
        | Op::Vector { .. }
        | Op::Select(..) => {
            let mut any = false;
            function.for_each_operand(inst, |value| any |= derived[value].is_some());
            any
        }
        // These tell about an address, or are found through one, but are none themselves.
        Op::Compare(..)
        | Op::Distance(..)
        | Op::Load(..)
        | Op::Atomic { .. }
        | Op::AddressOf(_)
        | Op::Call(_) => false,
        Op::HeapConstant(_)
        | Op::New(..)
        | Op::Bump { .. }
        | Op::Store(..)
        | Op::Copy(..)
        | Op::Clear(..)
        | Op::ThreadAddress(_)
        | Op::KeepAlive(_)
        | Op::TailCall(_)
        | Op::Fence(_)
        | Op::CheckNull(_)
        | Op::CheckBounds(..)
        | Op::TrapIf(..)
        | Op::Poll
        | Op::CallIf(..)
        | Op::NoGcBegin
        | Op::NoGcEnd
        | Op::Jump(_)
        | Op::Branch(..)
        | Op::Switch(..)
        | Op::Return(_)
        | Op::Trap(_)
        | Op::Exception
        | Op::Try(..)
        | Op::Leave(_)
        | Op::EndFinally
        | Op::EndFilter(_)
        | Op::Throw(_)
        | Op::Rethrow => false,
    }
}

//! Null checks that are left to the hardware, as ours are: the access gets the check's trap code.

use rootwise::ir::{Address, Condition, Function, Inst, Op, Trap, Value};

/// If `insts` starts with the test of a null check that the next access can make instead, by
/// faulting below `limit`: the pointer, the check and the access.
pub(super) fn implicit_check(
    function: &Function,
    insts: &[Inst],
    limit: u32,
) -> Option<(Value, Inst, Inst)> {
    let [test, check, ref rest @ ..] = *insts else { return None };
    let (Op::Compare(Condition::Eq, pointer, null), Op::TrapIf(is_null, Trap::NullReference)) =
        (*function.op(test), *function.op(check))
    else {
        return None;
    };
    if function.literal(null) != Some(0) || function.result(test) != Some(is_null) {
        return None;
    }
    // An access with a barrier first takes its address.
    let (mut base, mut offset) = (pointer, 0);
    for &inst in rest {
        let reach = |address: Address| {
            let total = offset + u32::try_from(address.offset()).ok()?;
            (address.base() == base && address.index().is_none() && total < limit).then_some(total)
        };
        match *function.op(inst) {
            Op::AddressOf(address) => (base, offset) = (function.result(inst)?, reach(address)?),
            Op::NoGcBegin => {}
            Op::Load(_, address) | Op::Store(_, address, _) => {
                return reach(address).map(|_| (pointer, check, inst));
            }
            _ => break,
        }
    }
    None
}

//! What a vector operation takes and gives.

use super::typing::check_values;
use crate::{Function, Lanes, Type, Value, VectorOp, VectorOperand};

pub(super) fn result_type(
    function: &Function,
    op: VectorOp,
    lanes: Lanes,
    operands: &[Value],
) -> Result<Type, String> {
    if !op.lanes().contains(&lanes) {
        let names: Vec<_> = op.lanes().iter().map(|lanes| lanes.name()).collect();
        return Err(format!("`{op}` works on {}, not on {lanes}", names.join(", ")));
    }
    let types = op.operands().iter().map(|operand| operand.ty(lanes));
    check_values(function, format_args!("`{op}.{lanes}`"), operands, types)?;
    let is_lane = |lane| (0..lanes.count().into()).contains(&lane);
    let is_pattern = |bits: u128| bits.to_le_bytes().iter().all(|&byte| byte < 32);
    for (operand, &value) in op.operands().iter().zip(operands) {
        match operand {
            VectorOperand::Lane if !function.literal(value).is_some_and(is_lane) => {
                let last = lanes.count() - 1;
                return Err(format!("`{op}.{lanes}` needs a literal lane, from 0 to {last}"));
            }
            VectorOperand::Pattern if !function.vector_literal(value).is_some_and(is_pattern) => {
                return Err(format!("`{op}` needs a constant pattern of bytes from 0 to 31"));
            }
            _ => {}
        }
    }
    Ok(op.result(lanes))
}

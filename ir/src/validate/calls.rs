//! What calls take and give.

use cranelift_entity::EntityRef;

use super::check_signature;
use super::typing::{Class, Rules, Types};
use crate::analysis::Grouped;
use crate::{Call, Constant, Error, Function, Op, Param, Type, Value};

impl Rules<'_> {
    pub(super) fn call(&self, call: Call) -> Result<Types, String> {
        let signature = &self.function[call.signature];
        if signature.struct_result().is_none() {
            self.arguments(call, &[])?;
            return Ok(signature.result_types().collect());
        }
        if self.function.list(call.args).len() == signature.params.len() {
            return Err("the callee returns a struct, so the call must say where it goes".into());
        }
        self.arguments(call, &signature.results[..1]).and(Ok(Types::new()))
    }

    pub(super) fn tail_call(&self, call: Call) -> Result<(), String> {
        self.arguments(call, &[])?;
        let (own, callee) = (self.function.signature(), &self.function[call.signature]);
        let cause = if own.convention != callee.convention {
            "its callee must have this function's convention"
        } else if own.results != callee.results {
            "its callee must have this function's results"
        } else if callee.returns && !own.returns {
            "this function is declared never to return, and its callee is not"
        } else {
            return Ok(());
        };
        Err(format!("this cannot be a tail call: {cause}"))
    }

    /// A direct call that is made out of line, and gives `results`.
    pub(super) fn routine(&self, call: Call, results: &[Type]) -> Result<Types, String> {
        self.symbol(call.target)?;
        let (types, signature) = (self.call(call)?, &self.function[call.signature]);
        let needs = match results {
            _ if !signature.returns => "that returns",
            _ if !signature.is_flat() => "with no structs or vectors",
            _ if types[..] == *results => return Ok(types),
            [] => "with no results",
            _ => "that returns one ref",
        };
        Err(format!("`{}` needs a routine {needs}", self.name))
    }

    /// Checks a call whose arguments are for its callee's parameters, and then for `more`.
    fn arguments(&self, call: Call, more: &[Param]) -> Result<(), String> {
        let (signature, args) = (&self.function[call.signature], self.function.list(call.args));
        check_signature(signature)?;
        self.expect(call.target, Class(&[Type::I64], "an i64 as its callee"))?;
        let takers = signature.params.iter().chain(more);
        self.structs_at(args, takers.clone())?;
        self.values("the callee", args, takers.map(|param| param.ty))
    }

    /// Checks those of `values` that their `takers` make structs of.
    pub(super) fn structs_at<'p>(
        &self,
        values: &[Value],
        takers: impl IntoIterator<Item = &'p Param>,
    ) -> Result<(), String> {
        values.iter().zip(takers).try_for_each(|(&value, taker)| {
            taker.layout.as_ref().map_or(Ok(()), |layout| self.struct_at(value, layout))
        })
    }
}

/// Checks that no path brings a slot's address to a tail call, by way of `addr`, `select` and block
/// parameters. One that comes through memory or from a callee is left to the interpreter.
pub(super) fn check_frame_addresses(function: &Function) -> Result<(), Error> {
    let insts = || function.blocks().iter().flat_map(|&block| function.insts(block)).copied();
    let tail_calls = insts().filter_map(|inst| match *function.op(inst) {
        Op::TailCall(call) => Some((inst, call)),
        _ => None,
    });
    if function.slots.is_empty() || tail_calls.clone().next().is_none() {
        return Ok(());
    }
    let mut flows = Vec::new();
    for inst in insts() {
        let op = function.op(inst);
        if let (Op::AddressOf(_) | Op::Select(..), Some(result)) = (op, function.result(inst)) {
            function.for_each_operand(inst, |from| flows.push((from.index(), result)));
        }
        for edge in op.edges().iter() {
            let params = function.params(function.target(edge)).iter().copied();
            flows.extend(function.args(edge).iter().map(|arg| arg.index()).zip(params));
        }
    }
    let flows = Grouped::new(function.value_bound(), flows.iter().copied());
    let is_slot = |&value: &Value| matches!(function.constant(value), Some(Constant::Slot(_)));
    let mut pending: Vec<_> = function.types.keys().filter(is_slot).collect();
    let mut is_reached = vec![false; function.value_bound()];
    while let Some(value) = pending.pop() {
        if !std::mem::replace(&mut is_reached[value.index()], true) {
            pending.extend(flows.get(value.index()));
        }
    }

    for (inst, call) in tail_calls {
        let mut args = function.list(call.args).iter().zip(&function[call.signature].params);
        if args.any(|(arg, param)| param.layout.is_none() && is_reached[arg.index()]) {
            let cause =
                "this cannot be a tail call: it may be given an address in the frame that it ends";
            return Err(Error::at_inst(function, inst, cause));
        }
    }
    Ok(())
}

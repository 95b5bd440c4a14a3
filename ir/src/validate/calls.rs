//! What calls take and give.

use super::check_signature;
use super::typing::{Class, Rules, Types};
use crate::analysis::Origin;
use crate::{Call, Param, Type, Value};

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
        let mut args = self.function.list(call.args).iter().zip(&callee.params);
        let is_own = |arg| Origin::of(self.function, arg).slot().is_some();
        let cause = if own.convention != callee.convention {
            "its callee must have this function's convention"
        } else if own.results != callee.results {
            "its callee must have this function's results"
        } else if callee.returns && !own.returns {
            "this function is declared never to return, and its callee is not"
        } else if args.any(|(&arg, param)| param.layout.is_none() && is_own(arg)) {
            "it is given an address in the frame that it ends"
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
        self.values("the callee", args, takers.clone().map(|param| param.ty))?;
        self.structs_at(args, takers)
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

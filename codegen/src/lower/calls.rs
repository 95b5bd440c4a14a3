//! Calls, parameters and returns, as fixed operands. The allocator makes every move and every
//! store of a stack argument, so each pointer is a root wherever it is on its way.

use cranelift_entity::EntityRef;
use rootwise_ir::{self as ir, Call, Clobbers, Constant, Signature, Values};
use rootwise_lsra::{self as lsra, Operand, Reg};

use super::{Lowering, require_context};
use crate::Target;
use crate::abi::{Abi, Passing, Placement};
use crate::machine::{CallData, CallSite, Fixed, Inst};

/// The call that an inline allocation falls back on, and the registers that it fixes. All three
/// differ, and the inline path may use the first two as it likes.
#[derive(Clone, Copy, Debug)]
pub struct Refill {
    /// The call. It declares these registers: the length is read, and the others are written early.
    pub site: CallSite,
    /// Where the new object must end up.
    pub object: Reg,
    /// Where the out-of-line path must put the header.
    pub header: Reg,
    /// Where the length is, if there is one.
    pub length: Option<Reg>,
}

/// Checks first of all that the function being compiled can be entered and left on this target.
pub(super) fn check_own_signature(
    abi: &Abi,
    signature: &Signature,
    placement: &mut Placement,
) -> Result<(), String> {
    placement.compute(abi, signature)?;
    match placement.params.contains(&Passing::Reg(abi.prolog_scratch)) {
        true => Err("one of its parameters is in a register that the prolog needs".to_owned()),
        false => Ok(()),
    }
}

impl<T: Target> Lowering<'_, T> {
    /// Prepares a direct call with no results, for a target's instruction to make out of line.
    pub fn side_call(&mut self, call: Call) -> CallSite {
        self.call_site(call, Values::default())
    }

    /// Prepares the call of the `bump` instruction `inst`.
    pub fn refill(&mut self, inst: ir::Inst, call: Call) -> Option<Refill> {
        self.refusal = require_context(self.host).err();
        if !self.place(&self.function[call.signature]) {
            return None;
        }
        let object = self.placement.results[0];
        let (header, length) = match self.placement.params[..] {
            [Passing::Reg(header)] => (header, None),
            [Passing::Reg(header), Passing::Reg(length)] => (header, Some(length)),
            _ => unreachable!("a refill routine takes one or two integers"),
        };
        if object == header || Some(object) == length {
            let cause = "an allocation routine must not return in an argument's register";
            self.refusal = Some(cause.to_owned());
            return None;
        }

        let start = self.machine.fixed.len() as u32;
        if let Some(reg) = length {
            let length = self.want(self.function.list(call.args)[1]);
            self.machine.fixed.push(Operand::read(length).fixed(reg));
        }
        let result = lsra::Value::new(self.function.results(inst).get(0).index());
        self.machine.fixed.push(Operand::temp(header.class()).fixed(header));
        self.machine.fixed.push(Operand::write_early(result).fixed(object));
        Some(Refill { site: self.add_site(call, start), object, header, length })
    }

    pub(super) fn call(&mut self, inst: ir::Inst, call: Call) -> Inst<T::Inst> {
        let site = self.call_site(call, self.function.results(inst));
        match self.machine.calls[site].symbol {
            Some(_) => Inst::Call(site),
            None => Inst::IndirectCall(site, self.var(call.target)),
        }
    }

    pub(super) fn ret(&mut self, values: &[ir::Value]) -> Inst<T::Inst> {
        let start = self.machine.fixed.len() as u32;
        if self.place(self.function.signature()) {
            for (index, &value) in values.iter().enumerate() {
                let operand = Operand::read(self.want(value)).fixed(self.placement.results[index]);
                self.machine.fixed.push(operand);
            }
        }
        Inst::Return(self.fixed_since(start))
    }

    /// Appends the instruction that defines the parameters.
    pub(super) fn entry(&mut self) {
        self.place(self.function.signature());
        let start = self.machine.fixed.len() as u32;
        let params = self.function.params(self.function.entry());
        for (param, &passing) in params.iter().zip(&self.placement.params) {
            if self.usage[param.index()].wanted {
                let operand = Operand::write(lsra::Value::new(param.index()));
                self.machine.fixed.push(match passing {
                    Passing::Reg(reg) => operand.fixed(reg),
                    Passing::Stack(word) => operand.incoming(word),
                });
            }
        }
        self.machine.needs.incoming_bytes = self.placement.stack_bytes;
        self.machine.needs.popped = self.placement.popped;
        self.machine.insts.push(Inst::Entry(self.fixed_since(start)));
    }

    fn call_site(&mut self, call: Call, results: Values) -> CallSite {
        let start = self.machine.fixed.len() as u32;
        if self.place(&self.function[call.signature]) {
            for (index, &arg) in self.function.list(call.args).iter().enumerate() {
                let operand = Operand::read(self.want(arg));
                self.machine.fixed.push(match self.placement.params[index] {
                    Passing::Reg(reg) => operand.fixed(reg),
                    Passing::Stack(word) => operand.outgoing(word),
                });
            }
            for (result, &reg) in results.iter().zip(&self.placement.results) {
                if self.usage[result.index()].wanted {
                    self.machine
                        .fixed
                        .push(Operand::write(lsra::Value::new(result.index())).fixed(reg));
                }
            }
        }
        self.add_site(call, start)
    }

    /// Records a call whose signature has just been placed, and whose operands start at `start`.
    fn add_site(&mut self, call: Call, start: u32) -> CallSite {
        let needs = &mut self.machine.needs;
        needs.calls = true;
        needs.recurses |= self.function[call.signature].clobbers == Clobbers::Volatile;
        needs.outgoing_bytes = needs.outgoing_bytes.max(self.placement.stack_bytes);
        let symbol = match self.function.constant(call.target) {
            Some(Constant::Symbol(symbol)) => Some(symbol),
            _ => None,
        };
        self.machine.calls.push(CallData {
            signature: call.signature,
            symbol,
            operands: self.fixed_since(start),
            clobbers: self.placement.clobbers,
            results: self.placement.results.iter().copied().collect(),
            popped: self.placement.popped,
        })
    }

    /// Fills in `self.placement`, or refuses the current instruction.
    fn place(&mut self, signature: &Signature) -> bool {
        self.placement.compute(T::ABI, signature).map_err(|why| self.refusal = Some(why)).is_ok()
    }

    fn fixed_since(&self, start: u32) -> Fixed {
        Fixed { start, end: self.machine.fixed.len() as u32 }
    }
}

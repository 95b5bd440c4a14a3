//! Calls, parameters and returns, as fixed operands. The allocator makes every move and every
//! store of a stack argument, so each pointer is a root wherever it is on its way.

use cranelift_entity::EntityRef;
use rootwise_ir::{
    self as ir, BumpRef, Call, Clobbers, Constant, Op, Signature, Storage, Type, Values,
};
use rootwise_lsra::{Operand, RegSet};

use super::{Lowering, require_context};
use crate::Target;
use crate::abi::{Abi, Passing, Placement};
use crate::machine::{Base, Bump, BumpSize, CallData, CallSite, Fixed, Inst, Var};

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
    /// Prepares the `bump` instruction `inst`, unless it must be refused.
    pub(super) fn bump(
        &mut self,
        inst: ir::Inst,
        plan: BumpRef,
        size: ir::Value,
        call: Call,
    ) -> Option<Bump> {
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
        if Some(object) == length {
            let cause = "an allocation routine must not return in the register of the length";
            self.refusal = Some(cause.to_owned());
            return None;
        }

        self.machine.needs.aside_edges += 2;
        let start = self.machine.fixed.len() as u32;
        if let Some(reg) = length {
            let length = self.want(self.function.list(call.args)[1]);
            self.machine.fixed.push(Operand::read(length).fixed(reg));
        }
        let result = self.register(self.function.results(inst).get(0));
        if header != object {
            self.machine.fixed.push(Operand::temp(header.class()).fixed(header));
        }
        self.machine.fixed.push(Operand::write_early(result).fixed(object));
        let known = self.literal(size).and_then(|bytes| bytes.try_into().ok());
        let end = match T::ABI.prolog_scratch {
            spare if T::ABI.linkage.contains(spare) => spare.into(),
            _ if header != object => header.into(),
            _ => Var::TEMP,
        };
        Some(Bump {
            end,
            plan,
            header: self.function.list(call.args)[0],
            size: known.map_or_else(|| BumpSize::In(self.var(size)), BumpSize::Known),
            refill: self.add_site(call, start),
            object,
            header_register: header,
            length,
        })
    }

    pub(super) fn call(&mut self, inst: ir::Inst, call: Call) {
        self.machine.needs.calls = true;
        let site = self.call_site(call, self.function.results(inst));
        self.machine.calls[site].is_rare = self.frequency <= 1.0;
        let lowered = match self.cell_of(call) {
            Some((base, offset)) => Inst::CallThrough(site, base, offset),
            None if self.machine.calls[site].symbol.is_some() => Inst::Call(site, None),
            None => Inst::Call(site, Some(self.var(call.target))),
        };
        self.machine.insts.push(lowered);
        self.restore_floats();
    }

    /// Where a call's target is loaded from, if the call can do that itself.
    fn cell_of(&mut self, call: Call) -> Option<(Base, i32)> {
        let cell = match *self.fold(call.target).filter(|_| T::CALLS_THROUGH_MEMORY)? {
            Op::Load(Storage::I64, cell)
                if cell.index().is_none() && self.element_of(cell).is_none() =>
            {
                cell
            }
            _ => return None,
        };
        // A cell that goes along as an argument is in a register anyway.
        if self.function.list(call.args).contains(&cell.base()) {
            return Some((Base::Reg(self.var(cell.base())), cell.offset()));
        }
        let cell = self.address(cell, Type::I64);
        Some((cell.base, cell.offset))
    }

    pub(super) fn tail_call(&mut self, call: Call) {
        self.place(self.part.signature);
        let (room, recurses) = (self.placement.stack_bytes, self.machine.needs.recurses);
        let site = self.call_site(call, Values::default());
        // It leaves no frame behind, and nothing needs to survive it.
        self.machine.needs.recurses = recurses;
        self.machine.calls[site].clobbers = RegSet::EMPTY;
        self.machine.calls[site].is_rare = false;

        let target = self.machine.calls[site].symbol.is_none().then(|| self.var(call.target));
        let Placement { params, stack_bytes, popped, .. } = &*self.placement;
        if stack_bytes - popped > room {
            self.refusal = Some(format!(
                "this cannot be a tail call: on this target its callee takes {stack_bytes} bytes \
                 of C's stack arguments, and this function has {room}; use Rootwise's convention"
            ));
        } else if target.is_some() && params.contains(&Passing::Reg(T::ABI.tail_target)) {
            self.refusal = Some("an argument is in the register that the target needs".to_owned());
        }
        self.machine.insts.push(Inst::TailCall(site, target));
    }

    pub(super) fn ret(&mut self, values: &[ir::Value]) -> Inst<T::Inst, T::Test> {
        let start = self.machine.fixed.len() as u32;
        if self.place(self.part.signature) {
            for (index, &value) in values.iter().enumerate() {
                self.send(value, Passing::Reg(self.placement.results[index]));
            }
        }
        Inst::Return(self.fixed_since(start))
    }

    /// Appends the instruction that defines the parameters.
    pub(super) fn entry(&mut self) {
        self.place(self.part.signature);
        let start = self.machine.fixed.len() as u32;
        let (function, entry) = (self.function, self.part.entry);
        let insts = if self.part.is_funclet() { function.insts(entry) } else { &[] };
        let exception = insts.iter().find(|&&inst| *function.op(inst) == Op::Exception);
        let exception = exception.and_then(|&inst| function.result(inst));
        for (index, param) in function.params(entry).iter().copied().chain(exception).enumerate() {
            self.receive(param, self.placement.params[index]);
        }
        // The instructions are still in reverse.
        self.restore_floats();
        self.machine.needs.incoming_bytes = self.placement.stack_bytes;
        self.machine.needs.popped = self.placement.popped;
        self.machine.insts.push(Inst::Entry(self.fixed_since(start)));
    }

    pub(super) fn call_site(&mut self, call: Call, results: Values) -> CallSite {
        let start = self.machine.fixed.len() as u32;
        if self.place(&self.function[call.signature]) {
            for (index, &arg) in self.function.list(call.args).iter().enumerate() {
                self.send(arg, self.placement.params[index]);
            }
            for (index, result) in results.iter().enumerate() {
                self.receive(result, Passing::Reg(self.placement.results[index]));
            }
        }
        self.add_site(call, start)
    }

    /// Declares an argument of a call, or a result of this function.
    fn send(&mut self, value: ir::Value, passing: Passing) {
        let (ty, mut var) = (self.ty(value), self.var(value));
        let carrier = T::ABI.carrier(ty, passing);
        if carrier != ty {
            var = self.step(carrier, |dst| T::bitcast(dst, var, carrier));
        }
        let operand = Operand::read(var.value().expect("it is virtual"));
        self.machine.fixed.push(match passing {
            Passing::Reg(reg) => operand.fixed(reg),
            Passing::Stack(word) => operand.outgoing(word),
        });
    }

    /// Declares a result of a call, or a parameter of this function, if anything reads it.
    fn receive(&mut self, value: ir::Value, passing: Passing) {
        if !self.usage[value.index()].wanted {
            return;
        }
        let (ty, mut var) = (self.ty(value), self.var(value));
        let carrier = T::ABI.carrier(ty, passing);
        if carrier != ty {
            var = self.temp(carrier);
            self.arrivals.push((value, var));
        }
        let operand = Operand::write(var.value().expect("it is virtual"));
        self.machine.fixed.push(match passing {
            Passing::Reg(reg) => operand.fixed(reg),
            Passing::Stack(word) => operand.incoming(word),
        });
    }

    fn restore_floats(&mut self) {
        while let Some((float, bits)) = self.arrivals.pop() {
            let dst = self.var(float);
            self.push(T::bitcast(dst, bits, self.ty(float)));
        }
    }

    /// Records a call whose signature has just been placed, and whose operands start at `start`.
    fn add_site(&mut self, call: Call, start: u32) -> CallSite {
        let needs = &mut self.machine.needs;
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
            stack_words: self.placement.stack_words,
            popped: self.placement.popped,
            is_rare: true,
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

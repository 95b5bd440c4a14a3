//! Passing and returning promoted slots by value, before signatures are taken apart.
//!
//! Until then a struct travels by its address. So its variables are *staged*: copied through a slot of
//! their own just at the call, the entry or the return. The last sweep promotes that slot in turn,
//! and the optimiser in between has seen the values.

use smallvec::SmallVec;

use super::homes::Home;
use super::{Refusal, Rewriter};
use crate::function::SlotKind;
use crate::{Call, Constant, Inst, Layout, Op, Type, Value, ValueList};

/// The bytes in the largest struct that is staged on its way in or out.
pub(super) const SENT: u32 = 32;

/// The same for a call's result. A larger one would come by a buffer, and be loaded whether used or not.
pub(super) const RETURNED: u32 = 16;

impl Rewriter<'_> {
    pub(super) fn stage_params(&mut self) -> Result<(), Refusal> {
        for (index, param) in self.signature.clone().params.iter().enumerate() {
            let address = self.function.params(self.block)[index];
            if let Some((layout, home)) = self.staged(address, param.layout.as_ref()) {
                let slot = self.function.add_slot(layout, SlotKind::Plain);
                let stage = self.function.add_constant(Type::Byref, Constant::Slot(slot));
                let function = &mut *self.function;
                function.blocks[self.block].params.as_mut_slice(&mut function.lists)[index] = stage;
                let from = self.home(stage);
                self.copy(layout, home, Some(from))?;
            }
        }
        Ok(())
    }

    pub(super) fn stage_call(&mut self, inst: Inst, mut call: Call) -> Result<(), Refusal> {
        if self.function[call.signature].layouts().next().is_none() {
            self.buffers.schedule.push(inst);
            return Ok(());
        }
        let signature = self.function.signatures[call.signature].clone();
        let mut args = SmallVec::<[Value; 8]>::from_slice(self.function.list(call.args));
        for (arg, param) in args.iter_mut().zip(&signature.params) {
            *arg = self.sent(*arg, param.layout.as_ref())?;
        }
        let mut result = None;
        if let Some(destination) = args.get_mut(signature.params.len())
            && let Some((layout, home)) = self.staged(*destination, signature.struct_result())
        {
            *destination = self.temporary(layout)?;
            result = Some((layout, home, self.home(*destination)));
        }
        call.args = self.function.add_list(&args);
        self.replace(inst, Op::Call(call));
        result.map_or(Ok(()), |(layout, home, stage)| self.copy(layout, home, Some(stage)))
    }

    pub(super) fn stage_return(
        &mut self,
        inst: Inst,
        mut values: ValueList,
    ) -> Result<(), Refusal> {
        if let Some(layout) = self.signature.struct_result().cloned() {
            let address = self.sent(self.function.list(values)[0], Some(&layout))?;
            values = self.function.add_list(&[address]);
        }
        self.replace(inst, Op::Return(values));
        Ok(())
    }

    /// What to pass for `value`.
    fn sent(&mut self, value: Value, layout: Option<&Layout>) -> Result<Value, Refusal> {
        let Some((layout, home)) = self.staged(value, layout) else { return Ok(value) };
        let stage = self.temporary(layout)?;
        let to = self.home(stage);
        self.copy(layout, to, Some(home)).map(|()| stage)
    }

    /// The layout and home of `value`, if it is a struct in variables.
    fn staged<'l>(&self, value: Value, layout: Option<&'l Layout>) -> Option<(&'l Layout, Home)> {
        Some((layout?, self.variables_at(value.into())?))
    }
}

//! The callee-saved float registers. They hold no pointers, but an unwinder must restore them.
//!
//! Each either still holds the caller's value or does not. That value is followed into a word of
//! the frame and back, and nowhere else.

use std::ops::ControlFlow::Continue;

use rootwise_gcinfo::{Reg, RegSet};

use super::{Machine, Step};
use crate::HoleKind;
use crate::code::effect::Memory;
use crate::report::Role;
use crate::value::Value;

impl Machine<'_> {
    pub(super) fn overwrite_float(&mut self, reg: Reg) -> Step {
        self.state.floats.0 &= !(1 << reg.index());
        Continue(())
    }

    pub(super) fn store_float(&mut self, dst: Memory, src: Reg) -> Step {
        let is_callers = self.state.floats.contains(src);
        self.store(dst, if is_callers { Value::SavedFloat(src) } else { Value::Scalar }.into())
    }

    pub(super) fn load_float(&mut self, dst: Reg, src: Memory) -> Step {
        let address = self.address(src.address, Role::Address);
        let start = self.frame_bytes(address, 8)?.start;
        match self.word(start).value {
            Value::SavedFloat(reg) if start % 8 == 0 && reg == dst => {
                self.state.floats = self.state.floats.with(dst);
                return Continue(());
            }
            // The hole is where the register is taken for the caller's.
            Value::SavedFloat(_) if start % 8 == 0 => {}
            _ => self.escape_own(src)?,
        }
        self.overwrite_float(dst)
    }

    /// Those that an unwinder takes to be the caller's as they are.
    pub(super) fn unsaved_floats(&self) -> RegSet {
        let saved = self.subject.map.frame.saved_floats.regs();
        RegSet(self.subject.isa.callee_saved_floats.0 & !saved.0)
    }

    /// Requires the caller's values in `regs`. The sentence for one that lacks it ends with `but`.
    #[inline]
    pub(super) fn require_floats(&mut self, regs: RegSet, but: &str) {
        for reg in RegSet(regs.0 & !self.state.floats.0).iter() {
            let name = self.subject.float_name(reg);
            let sentence = format!("the caller's {name} has been overwritten, {but}");
            self.findings.flat(HoleKind::SavedRegister, self.inst, None, sentence);
        }
    }
}

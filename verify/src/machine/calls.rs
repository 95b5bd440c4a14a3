//! Both sides of the calling conventions: entry and return, and the calls in between.

use std::ops::ControlFlow::{Break, Continue};

use rootwise_gcinfo::facts::{Convention, Passing};
use rootwise_gcinfo::{Frame, Kind, RegSet, ReturnAddress};

use super::{End, Machine, Read, State, Step};
use crate::HoleKind;
use crate::claims::Claim;
use crate::code::effect::Operand;
use crate::report::Role;
use crate::subject::{Place, Subject};
use crate::value::Value;

const STACK_ALIGNMENT: i64 = 16;

impl Machine<'_> {
    /// What holds before the first instruction.
    pub(crate) fn entry_state(&mut self) -> State {
        let subject @ Subject { isa, map, facts, preserved, reserved, .. } = self.subject;
        let mut state = State { floats: isa.callee_saved_floats, ..State::BLANK };
        let mut set = |place, value| match place {
            Place::Reg(reg) => state.regs[reg.index()] = value,
            Place::Word(at) => state.words = self.forest.set(state.words, subject.index(at), value),
        };
        preserved.iter().for_each(|reg| set(Place::Reg(reg), Value::Saved(reg)));
        reserved.iter().for_each(|reg| set(Place::Reg(reg), subject.reserved_value(reg)));
        for &(passing, kind) in &facts.convention.params {
            match passing {
                Passing::Reg(reg) => set(Place::Reg(reg), Value::of(kind)),
                Passing::Stack(offset) => set(Place::Word(offset.into()), Value::of(kind)),
            }
        }
        let Frame { size, return_address, .. } = Frame::leaf(map.arch);
        set(Place::Reg(isa.stack_pointer), Value::Frame(-(size as i32)));
        match return_address {
            ReturnAddress::Reg(reg) => set(Place::Reg(reg), Value::ReturnAddress),
            ReturnAddress::Stack(offset) => set(Place::Word(offset.into()), Value::ReturnAddress),
        }
        state
    }

    pub(super) fn ret(&mut self, address: Operand, rise: u32) -> Step {
        let Convention { results, returns, .. } = &self.subject.facts.convention;
        self.spend(results.len())?;
        let returned = self.stack_pointer()? + i64::from(rise);
        self.require_popped(returned)?;
        if !returns {
            let sentence = "the function returns, but its convention says that it never does";
            return self.give_up(HoleKind::ReturnAddress, None, sentence.to_owned());
        }

        let address = self.read(address)?;
        self.require_restored(address);
        let is_catch = self.subject.parent.is_some_and(|parent| parent.is_catch());
        for &(reg, kind) in results {
            let read = self.reg(reg);
            match is_catch {
                true => self.require_resume(read),
                false => self.require(read.value.fits(kind), read, Role::Returned(kind)),
            }
        }
        Break(End::Here)
    }

    /// Checks the stack pointer that the caller gets back.
    pub(super) fn require_popped(&mut self, stack_pointer: i64) -> Step {
        let excess = stack_pointer - i64::from(self.subject.facts.convention.popped);
        if excess == 0 {
            return Continue(());
        }
        let side = if excess < 0 { "below" } else { "above" };
        let why = format!("returns {} bytes {side} where the caller expects it", excess.abs());
        self.bad_stack_pointer(why)
    }

    /// Checks the return address, and the registers that the caller gets back.
    pub(super) fn require_restored(&mut self, address: Read) {
        let role = Role::Restored(Claim::ReturnAddress);
        self.require(address.value == Value::ReturnAddress, address, role);
        for reg in self.subject.preserved.iter() {
            let read = self.reg(reg);
            self.require(read.value == Value::Saved(reg), read, Role::Restored(Claim::Saved(reg)));
        }
        self.require_floats(self.subject.isa.callee_saved_floats, "and is not restored");
    }

    /// Checks the stack pointer that a callee will take for its caller's.
    pub(super) fn require_aligned(&mut self, stack_pointer: i64) -> Step {
        match stack_pointer % STACK_ALIGNMENT {
            0 => Continue(()),
            _ => {
                self.bad_stack_pointer(format!("is not a multiple of {STACK_ALIGNMENT} at a call"))
            }
        }
    }

    /// One form of the sequence calls. What only that form destroys is junk after all of them.
    pub(super) fn thread_local(&mut self) -> Step {
        let sequence = &self.subject.isa.thread_local;
        let stack_pointer = self.stack_pointer()?;
        self.require_aligned(stack_pointer)?;
        self.clobber(sequence.clobbers)?;
        self.write(sequence.result, Value::Scalar.into())
    }

    pub(super) fn call(&mut self, callee: &Convention) -> Step {
        self.spend(callee.params.len() + callee.results.len())?;
        let stack_pointer = self.stack_pointer()?;
        self.require_aligned(stack_pointer)?;
        let above = |bytes: u32| Value::frame(stack_pointer + i64::from(bytes));

        let isa = self.subject.isa;
        self.clobber(isa.linkage)?;
        for &(passing, kind) in &callee.params {
            match passing {
                Passing::Reg(reg) => self.require_argument(self.reg(reg), kind, callee),
                Passing::Stack(offset) => {
                    let bytes = self.frame_bytes(above(offset), 8)?;
                    let read = self.load_own(bytes.clone())?;
                    self.require_argument(read, kind, callee);
                    // From here on the word is the callee's, to report and to overwrite.
                    self.set_word(bytes.start, Value::Junk.into());
                }
            }
        }
        self.clobber(RegSet(callee.clobbers.0 & isa.registers().0 & !isa.platform.0))?;
        if callee.collects {
            if callee.popped > 0 && self.subject.map.frame.frame_pointer.is_none() {
                let why = "is all that leads to the frame, but the callee pops arguments";
                return self.bad_stack_pointer(why.to_owned());
            }
            self.stop_during_call()?;
        }
        for &(reg, kind) in &callee.results {
            self.write(reg, Value::of(kind).into())?;
        }
        if callee.returns && callee.popped > 0 {
            self.move_stack_pointer(above(callee.popped))?;
        }
        Continue(())
    }

    pub(super) fn clobber(&mut self, regs: RegSet) -> Step {
        regs.iter().try_for_each(|reg| self.write(reg, Value::Junk.into()))
    }

    pub(super) fn require_argument(&mut self, read: Read, kind: Option<Kind>, callee: &Convention) {
        match kind {
            None if !callee.collects => self.expect_bits(read, Role::Passed(kind)),
            _ => self.require(read.value.fits(kind), read, Role::Passed(kind)),
        }
    }
}

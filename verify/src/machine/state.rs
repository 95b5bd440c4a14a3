//! What is known at one point of the code.

use rootwise_gcinfo::{Reg, RegSet};

use crate::subject::{Place, Subject};
use crate::value::Value;
use crate::words::{Forest, Words, Zip};

#[derive(Clone, Copy, Debug)]
pub(crate) struct State {
    pub(super) regs: [Value; Reg::COUNT],
    /// The callee-saved float registers that hold the caller's values.
    pub(super) floats: RegSet,
    /// The frame. Words below the stack pointer are cleared only when something could see them.
    ///
    /// The program's own accesses to its slots are held to the declared kinds instead of being
    /// followed, so a slot's pointer word only shows whether it has been written.
    pub(super) words: Words<Value>,
}

impl State {
    pub(super) const BLANK: Self =
        Self { regs: [Value::Junk; Reg::COUNT], floats: RegSet::EMPTY, words: Words::BLANK };

    pub(crate) fn get(&self, place: Place, subject: &Subject<'_>, forest: &Forest) -> Value {
        match place {
            Place::Reg(reg) => self.regs[reg.index()],
            Place::Word(offset) => forest.get(self.words, subject.index(offset)),
        }
    }

    /// Makes this hold for the paths of `other` too, and says whether that changed it.
    pub(crate) fn join(&mut self, other: &Self, forest: &mut Forest) -> bool {
        let words = forest.zip(Zip::Join, self.words, other.words, |_, a, b| a.join(b));
        let mut changed = std::mem::replace(&mut self.words, words) != words;
        let floats = RegSet(self.floats.0 & other.floats.0);
        changed |= std::mem::replace(&mut self.floats, floats) != floats;
        for (ours, &theirs) in self.regs.iter_mut().zip(&other.regs) {
            if *ours != theirs {
                let joined = ours.join(theirs);
                changed |= std::mem::replace(ours, joined) != joined;
            }
        }
        changed
    }
}

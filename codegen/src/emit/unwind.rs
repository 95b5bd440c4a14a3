//! What prologs and epilogs tell an unwinder. Nothing is kept unless the options ask for it.

use rootwise_lsra::Reg;

use super::{Assembly, Emitter};
use crate::parts::Part;
use crate::{Target, Unwind, UnwindStep, kinds};

impl<T: Target> Emitter<'_, T> {
    /// Says what the last machine instruction did to the frame.
    #[inline]
    pub fn unwind(&mut self, step: UnwindStep) {
        if self.input.options.unwind {
            self.out.unwind.push((self.out.buffer.mark(), step));
        }
    }

    /// Says that it set the frame pointer.
    #[inline]
    pub fn note_frame_pointer(&mut self) {
        let reg = kinds::general(self.input.frame.pointer());
        self.unwind(UnwindStep::FramePointer(reg, T::ABI.frame_pointer_depth));
    }

    /// Says that it stored the caller's `reg` at this offset from the caller's stack pointer.
    #[inline]
    pub fn note_saved(&mut self, reg: Reg, offset: i32) {
        self.unwind(UnwindStep::Saved(kinds::caller_value(T::ARCH, reg), offset));
    }

    /// Says that it loaded the caller's `reg` again.
    #[inline]
    pub fn note_restored(&mut self, reg: Reg) {
        self.unwind(UnwindStep::Restored(kinds::caller_value(T::ARCH, reg)));
    }

    /// Emits the code that takes down the frame and leaves, as one no-GC region.
    pub(super) fn leave(&mut self, emit: impl FnOnce(&mut Self)) {
        let has_frame = self.input.frame.exists();
        self.begin_no_gc();
        if has_frame {
            self.unwind(UnwindStep::Remember);
        }
        emit(self);
        if has_frame {
            self.unwind(UnwindStep::Recall);
        }
        self.end_no_gc();
    }
}

impl<T: Target> Assembly<T> {
    pub(crate) fn unwind_steps(&self, part: Part<'_>) -> impl Iterator<Item = Unwind> {
        let funclet = Unwind { offset: part.start, step: UnwindStep::Funclet };
        let placed =
            move |&(mark, step)| Unwind { offset: part.start + self.buffer.offset(mark), step };
        part.is_funclet().then_some(funclet).into_iter().chain(self.unwind.iter().map(placed))
    }
}

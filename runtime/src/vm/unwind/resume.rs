//! Leaving frames, once the handlers have run.

use rootwise_gcinfo::{Base, Location, Reg};

use crate::vm::stack::Top;
use crate::vm::walk::callee_saved;
use crate::vm::{CodeMap, Stack, StackFrame, WalkError};

/// An order to leave frames. It holds no pointer, so collections may run on its way.
///
/// A native that gets one, from its own throw or from a call back, asks for its
/// [`resumption`](Self::resumption). If there is none, it fails with an error that carries this on to
/// whoever entered the code. So Rust frames end by returning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Unwinding(Option<Destination>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Destination {
    caller_sp: u64,
    pc: u64,
}

/// The registers with which a frame goes on after a catch. Others keep the values that they had when
/// the native was called.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Resumption {
    /// The resume address.
    pub pc: u64,
    /// The stack pointer. After tail calls, it may lie below that of the native's caller.
    pub sp: u64,
    /// The callee-saved general registers, by hardware number.
    pub integers: [Option<u64>; Reg::COUNT],
    /// The low words of the float registers that a frame in between has saved, by hardware number.
    pub floats: [Option<u64>; Reg::COUNT],
}

impl Unwinding {
    /// Leaves every frame up to the innermost call of a funclet.
    pub(super) const OUT_OF_FUNCLET: Self = Self(None);

    /// Leaves every frame up to `frame`, which goes on at `pc`.
    pub(super) fn to(frame: &StackFrame<'_>, pc: u64) -> Result<Self, WalkError> {
        if !frame.function().code().contains(&pc) {
            return Err(WalkError::BadResume { function: frame.function().name().into(), pc });
        }
        Ok(Self(Some(Destination { caller_sp: frame.caller_sp, pc })))
    }

    /// How to resume, if the frame is among those that lead to the native whose stack this is. No
    /// collection may run between this and the resumption itself.
    pub fn resumption(
        self,
        stack: &Stack<'_>,
        code: &CodeMap,
    ) -> Result<Option<Resumption>, WalkError> {
        let segment = stack.tops().find_map(Top::segment);
        let (Some(Destination { caller_sp, pc }), Some(segment)) = (self.0, segment) else {
            return Ok(None);
        };
        let (mut integers, mut floats) = ([None; Reg::COUNT], [None; Reg::COUNT]);
        for frame in segment.frames(code) {
            let frame = frame?;
            let layout = &frame.function().frame;
            if frame.caller_sp == caller_sp {
                for reg in callee_saved(segment.arch).iter() {
                    integers[reg.index()] = Some(frame.word(Location::Reg(reg))?.get());
                }
                // Not its callee's idea of it, which a tail call may have changed.
                let sp = caller_sp.wrapping_sub(layout.size.into());
                return Ok(Some(Resumption { pc, sp, integers, floats }));
            }
            for (reg, offset) in layout.saved_floats.iter() {
                let word = frame.word(Location::Stack { base: Base::CallerSp, offset })?;
                floats[reg.index()] = Some(word.get());
            }
        }
        Ok(None)
    }
}

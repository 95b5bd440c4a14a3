//! The stack walker.
//!
//! The walker tracks where each register *is*, not what it holds. In the innermost frame, that is
//! the register file. A frame that saves a register redirects it, for all its callers, to the word
//! it was saved in; so a root that stays in rbx across five calls is found wherever the nearest
//! callee put it. Scratch registers have a place in the innermost frame only.
//!
//! Memory is read through bounds-checked slices, and each frame must lie above the last, so wrong
//! GC info gives an error or wrong slots, never a crash or a hang.

use std::cell::Cell;

use rootwise_gcinfo::{
    Activation, Arch, Base, DecodeError, LiveRoots, Location, Reg, RegSet, ReturnAddress,
};

use super::slot::Named;
use super::{CodeMap, Function, Owner, Slot};

/// An unbroken run of compiled frames, stopped.
#[derive(Clone, Copy, Debug)]
pub struct Segment<'a> {
    /// The architecture of the code.
    pub arch: Arch,
    /// The general registers of the innermost frame, by hardware number.
    pub registers: &'a [Cell<u64>],
    /// Where the innermost frame will continue.
    pub pc: u64,
    /// Its stack pointer; if it is making a call, as it was just before the call instruction.
    pub sp: u64,
    /// Whether it was interrupted, or is making a call.
    pub activation: Activation,
    /// The frames and their stack arguments, at the addresses by which the code knows them.
    pub memory: &'a [Cell<u64>],
    /// The return address of the outermost frame, at which the walk ends.
    pub entry: u64,
}

/// Why a stack cannot be walked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages explain the fields")]
pub enum WalkError {
    /// A frame belongs to no function of the code map.
    #[error("no GC info for the code at {pc:#x}")]
    UnknownCode { pc: u64 },
    /// A frame is not at a stopping place.
    #[error("no GC map for `{}` at offset {offset:#x}", super::Printable(.function))]
    NoMap { function: String, offset: u32 },
    /// A function's GC info does not decode.
    #[error("bad GC info for `{}`: {error}", super::Printable(.function))]
    GcInfo { function: String, error: DecodeError },
    /// GC info names a word outside the stack, or a register that a callee has not preserved.
    #[error(
        "the GC info of `{}` at offset {offset:#x} names {location}, which is out of reach",
        super::Printable(.function)
    )]
    OutOfReach { function: String, offset: u32, location: String },
    /// A frame's description does not lead up the stack.
    #[error("the frame of `{}` at offset {offset:#x} does not lead to a caller", super::Printable(.function))]
    BadFrame { function: String, offset: u32 },
    /// A catch funclet has returned an address outside the part that has its handler.
    #[error("a catch handler of `{}` resumes at {pc:#x}, outside the code of its frame", super::Printable(.function))]
    BadResume { function: String, pc: u64 },
    /// A rethrow does not come from a catch funclet, or from one nested in it.
    #[error("rethrow outside a catch handler")]
    NothingCaught,
    /// The second pass has not found what the first did, or the VM has abandoned a funclet from
    /// which nothing escaped.
    #[error("an exception has lost its handler")]
    LostException,
}

impl<'a> Segment<'a> {
    /// The frames, innermost first. An error ends them.
    pub fn frames(self, code: &'a CodeMap) -> Frames<'a> {
        let Self { arch, pc, sp, activation, memory, entry, .. } = self;
        let registers = std::array::from_fn(|number| self.registers.get(number));
        Frames {
            code,
            entry,
            next: Some(Ok(State { arch, pc, sp, popped: 0, activation, registers, memory })),
        }
    }
}

/// The frames of a [`Segment`].
#[derive(Debug)]
pub struct Frames<'a> {
    code: &'a CodeMap,
    entry: u64,
    next: Option<Result<State<'a>, WalkError>>,
}

impl<'a> Iterator for Frames<'a> {
    type Item = Result<StackFrame<'a>, WalkError>;

    fn next(&mut self) -> Option<Self::Item> {
        let frame = match self.next.take()? {
            Ok(state) if state.pc == self.entry => return None,
            Ok(state) => StackFrame::new(state, self.code),
            Err(error) => Err(error),
        };
        self.next = frame.as_ref().ok().map(StackFrame::caller);
        Some(frame)
    }
}

/// The machine, as one frame sees it.
#[derive(Clone, Copy, Debug)]
struct State<'a> {
    arch: Arch,
    pc: u64,
    sp: u64,
    /// What its callee will pop.
    popped: u32,
    activation: Activation,
    registers: [Option<&'a Cell<u64>>; Reg::COUNT],
    memory: &'a [Cell<u64>],
}

/// One activation of a compiled function, at a stopping place.
#[derive(Debug)]
pub struct StackFrame<'a> {
    state: State<'a>,
    function: &'a Function,
    roots: LiveRoots<'a>,
    /// No other frame that is making a call has the same.
    pub(super) caller_sp: u64,
}

impl<'a> StackFrame<'a> {
    fn new(state: State<'a>, code: &'a CodeMap) -> Result<Self, WalkError> {
        let function = code.find_stopped(state.pc, state.activation);
        let function = function.ok_or(WalkError::UnknownCode { pc: state.pc })?;
        let (name, offset) = (|| function.name().into(), function.offset(state.pc));
        let roots = function
            .roots(state.pc, state.activation)
            .map_err(function.bad_info())?
            .ok_or_else(|| WalkError::NoMap { function: name(), offset })?;

        let caller_sp = match function.frame.frame_pointer {
            Some(fp) => state.registers[fp.reg.index()]
                .and_then(|word| word.get().checked_add_signed(fp.to_caller_sp.into())),
            // Such a frame passes nothing to be popped, so a tail call has put any of that below it.
            None => state.sp.checked_add(u64::from(state.popped) + u64::from(function.frame.size)),
        };
        // Only a leaf that keeps its return address in a register can be empty.
        let may_be_empty = matches!(function.frame.return_address, ReturnAddress::Reg(_))
            && state.activation == Activation::Active;
        let caller_sp = caller_sp
            .filter(|&caller_sp| caller_sp > state.sp || may_be_empty && caller_sp == state.sp)
            .ok_or_else(|| WalkError::BadFrame { function: name(), offset })?;
        Ok(Self { state, function, roots, caller_sp })
    }

    /// The function or funclet that is running.
    pub fn function(&self) -> &'a Function {
        self.function
    }

    /// The code offset at which it will continue.
    pub fn offset(&self) -> u32 {
        self.function.offset(self.state.pc)
    }

    /// Whether it was interrupted, or is making a call.
    pub fn activation(&self) -> Activation {
        self.state.activation
    }

    /// Whether it will continue at the return address of a call that may collect.
    pub fn is_at_safepoint(&self) -> bool {
        self.roots.is_safepoint()
    }

    /// Calls `visit` with each of the frame's live roots.
    pub fn for_each_root(&self, mut visit: impl FnMut(Slot<'a>)) -> Result<(), WalkError> {
        let (arch, function, offset) = (self.state.arch, self.function, self.offset());
        let mut result = Ok(());
        self.roots
            .for_each(|root| match self.word(root.location) {
                Ok(word) => {
                    let owner = Owner::Frame { arch, function, offset, location: root.location };
                    visit(Slot { word, kind: root.kind, pinned: root.pinned, owner });
                }
                Err(error) => result = Err(error),
            })
            .map_err(function.bad_info())?;
        result
    }

    pub(super) fn arch(&self) -> Arch {
        self.state.arch
    }

    /// The frame of its caller, unless it returns to `entry`.
    pub(super) fn next(&self, entry: u64, code: &'a CodeMap) -> Result<Option<Self>, WalkError> {
        let state = self.caller()?;
        (state.pc != entry).then(|| Self::new(state, code)).transpose()
    }

    fn caller(&self) -> Result<State<'a>, WalkError> {
        let frame = &self.function.frame;
        let saved_at = |offset| Location::Stack { base: Base::CallerSp, offset };
        let return_address = match frame.return_address {
            ReturnAddress::Stack(offset) => saved_at(offset),
            ReturnAddress::Reg(reg) => Location::Reg(reg),
        };
        let mut registers = [None; Reg::COUNT];
        for reg in callee_saved(self.state.arch).iter() {
            registers[reg.index()] = self.state.registers[reg.index()];
        }
        for (reg, offset) in frame.saved.iter() {
            registers[reg.index()] = Some(self.word(saved_at(offset))?);
        }
        let pc = self.word(return_address)?.get();
        Ok(State {
            pc,
            sp: self.caller_sp,
            popped: frame.popped,
            activation: Activation::Caller,
            registers,
            ..self.state
        })
    }

    /// The word that holds a register or a stack location of this frame, reported or not.
    pub fn word(&self, location: Location) -> Result<&'a Cell<u64>, WalkError> {
        let word = match location {
            Location::Reg(reg) => self.state.registers[reg.index()],
            Location::Stack { base, offset } => self.stack_word(base, offset),
        };
        word.ok_or_else(|| WalkError::OutOfReach {
            function: self.function.name().into(),
            offset: self.offset(),
            location: Named(self.state.arch, location).to_string(),
        })
    }

    fn stack_word(&self, base: Base, offset: i32) -> Option<&'a Cell<u64>> {
        // Every base is found from the caller's stack pointer. The callee's idea of our own would
        // be off after a tail call that changed the number of stack arguments.
        let frame = &self.function.frame;
        let depth = match base {
            Base::CallerSp => 0,
            Base::StackPointer => i64::from(frame.size),
            Base::FramePointer => i64::from(frame.frame_pointer?.to_caller_sp),
        };
        let address = self.caller_sp.checked_add_signed(i64::from(offset) - depth)?;
        let bytes = address.checked_sub(self.state.memory.as_ptr() as u64)?;
        self.state.memory.get(usize::try_from(bytes / 8).ok()?).filter(|_| bytes % 8 == 0)
    }
}

/// The registers that every compiled function preserves.
pub(super) fn callee_saved(arch: Arch) -> RegSet {
    match arch {
        // rbx, rbp, r12 to r15.
        Arch::X64 => RegSet(1 << 3 | 1 << 5 | 0xf << 12),
        // x19 to x29.
        Arch::Arm64 => RegSet(0x7ff << 19),
        // s0, s1, s2 to s11.
        Arch::Riscv64 => RegSet(0b11 << 8 | 0x3ff << 18),
        // Knowing none is safe: a root in one is then an error.
        _ => RegSet::EMPTY,
    }
}

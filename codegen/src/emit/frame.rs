//! The stack frame. It has one shape on every target, and is fixed from prolog to epilog:
//!
//! ```text
//!   incoming arguments
//!   ---------------------- the caller's stack pointer
//!   return address
//!   caller's frame pointer
//!   saved registers        in ascending order, going down; integers before floats
//!   spill slots            a vector's is aligned to 16
//!   the IR's slots         smallest first, so that most stay near the frame pointer
//!   padding
//!   outgoing arguments
//!   ---------------------- the stack pointer, a multiple of 16
//! ```
//!
//! A leaf that needs none of this has no frame at all. Nor has one that only makes a few calls out of
//! line, if it stops nowhere else: each of those *asides* makes the top 16 bytes for itself, with no
//! frame pointer. A funclet's frame has no slots, and a frame pointer in another register: it reaches
//! the main part's slots through the platform's.

use cranelift_entity::SecondaryMap;
use rootwise_gcinfo::{self as gcinfo, Arch, Base, FramePointer, ReturnAddress, Run};
use rootwise_ir::host::ContextField;
use rootwise_ir::{Function, Interruptible, Slot};
use rootwise_lsra::{Allocation, Location, Reg, RegClass, RegSet};

use crate::lower::{self, require_context};
use crate::machine::MachineFunction;
use crate::{Target, kinds};

/// The return address and the caller's frame pointer.
const LINKAGE_BYTES: u32 = 16;

/// Keeps every offset into a frame, plus a displacement, within 32 bits.
const LIMIT: u64 = 1 << 29;

/// More prologs and epilogs of asides than this would be larger than the function's own.
const ASIDE_EDGES: u32 = 2;

/// The layout of one function's frame. Offsets count from the frame pointer.
#[derive(Debug)]
pub struct Frame {
    exists: bool,
    is_left_to_asides: bool,
    is_funclet: bool,
    pointer: Reg,
    has_locals: bool,
    saved: RegSet,
    /// The caller's stack pointer minus the frame pointer, and minus the stack pointer.
    pointer_depth: i32,
    size: u32,
    popped: u32,
    /// The offset just above the first spill slot.
    spills: i32,
    slots: SecondaryMap<Slot, i32>,
    by_size: Vec<Slot>,
    untracked: Vec<Run>,
    stack_limit: Option<ContextField>,
}

fn platform_pointer<T: Target>() -> Reg {
    Reg::int(T::ARCH.frame_pointer().number())
}

impl Frame {
    /// A frame larger than this is probed as it is made, and checked against the limit beforehand.
    pub const PAGE: u32 = 4096;

    pub(crate) fn empty<T: Target>() -> Self {
        Self {
            exists: false,
            is_left_to_asides: false,
            is_funclet: false,
            pointer: platform_pointer::<T>(),
            has_locals: false,
            saved: RegSet::EMPTY,
            pointer_depth: 0,
            size: 0,
            popped: 0,
            spills: 0,
            slots: SecondaryMap::new(),
            by_size: Vec::new(),
            untracked: Vec::new(),
            stack_limit: None,
        }
    }

    /// Lays out the frame of one part. That of a funclet remembers the main part's slots.
    pub(crate) fn lay_out<T: Target>(
        &mut self,
        lower::Input { function, host, options, part, .. }: lower::Input<'_>,
        machine: &MachineFunction<T>,
        allocation: &Allocation,
    ) -> Result<(), String> {
        let (abi, needs) = (T::ABI, &machine.needs);
        self.is_funclet = part.is_funclet();
        self.pointer = if self.is_funclet { abi.funclet_pointer } else { platform_pointer::<T>() };
        self.saved = allocation.written() & abi.callee_saved;
        self.pointer_depth = abi.frame_pointer_depth;
        self.popped = needs.popped;

        let mut depth = u64::from(LINKAGE_BYTES) + 8 * self.saved.len() as u64;
        if allocation.num_slots() > 1 && machine.graph.values.iter().any(|value| value.is_wide) {
            depth = depth.next_multiple_of(16);
        }
        self.spills = self.pointer_depth - depth as i32;
        depth += 8 * u64::from(allocation.num_slots());

        self.by_size.clear();
        if !self.is_funclet {
            self.by_size.extend(function.slots().map(|(slot, _)| slot));
        }
        self.by_size.sort_unstable_by_key(|&slot| (function[slot].size(), slot));
        for &slot in &self.by_size {
            let layout = &function[slot];
            depth += u64::from(layout.padded_size());
            depth = depth.next_multiple_of(layout.alignment().into());
            self.slots[slot] = self.pointer_depth - depth.min(LIMIT) as i32;
        }
        self.has_locals =
            allocation.num_slots() > 0 || !self.by_size.is_empty() || needs.outgoing_bytes > 0;
        depth = (depth + u64::from(needs.outgoing_bytes)).next_multiple_of(16);
        if depth > LIMIT {
            return Err(format!("its frame takes {depth} bytes; the limit is {LIMIT}"));
        }
        self.size = depth as u32;
        let may_be_left = options.interruptible == Interruptible::Partial
            && !needs.recurses
            && !function.has_handlers()
            && !host.needs_plain_frames();
        self.exists = self.size > LINKAGE_BYTES
            || needs.calls
            || needs.aside_edges > if may_be_left { ASIDE_EDGES } else { 0 }
            || (function.has_handlers() && !self.is_funclet)
            || needs.incoming_bytes > 0
            || !self.by_size.is_empty();
        self.is_left_to_asides = !self.exists && needs.aside_edges > 0;
        self.find_untracked(function);

        self.stack_limit = host.stack_limit().filter(|_| needs.recurses || self.is_large());
        self.stack_limit.map_or(Ok(()), |_| require_context(host))
    }

    fn find_untracked(&mut self, function: &Function) {
        self.untracked.clear();
        for &slot in self.by_size.iter().rev() {
            let (base, pinned) = (Base::FramePointer, function.is_pinned(slot));
            for (pointers, kind) in kinds::pointers(&function[slot]) {
                let (offset, words) = (self.slots[slot] + pointers.offset as i32, pointers.words);
                let continues = |run: &&mut Run| {
                    (run.kind, run.pinned, run.offset + 8 * run.words as i32)
                        == (kind, pinned, offset)
                };
                match self.untracked.last_mut().filter(continues) {
                    Some(run) => run.words += words,
                    None => self.untracked.push(Run { base, offset, words, kind, pinned }),
                }
            }
        }
    }

    /// Whether the function has a frame, and so a prolog and a frame pointer.
    pub fn exists(&self) -> bool {
        self.exists
    }

    /// Whether it has none, but each call out of line makes one.
    pub(super) fn is_left_to_asides(&self) -> bool {
        self.is_left_to_asides
    }

    /// Whether it is a funclet's, in which only the platform's frame pointer reaches a slot.
    #[inline]
    pub fn is_funclet(&self) -> bool {
        self.is_funclet
    }

    /// The register that its offsets count from, but for those of slots.
    #[inline]
    pub fn pointer(&self) -> Reg {
        self.pointer
    }

    /// Whether anything but padding lies below the saved registers.
    pub fn has_locals(&self) -> bool {
        self.has_locals
    }

    /// Whether the frame is larger than a [`PAGE`](Self::PAGE).
    pub fn is_large(&self) -> bool {
        self.size > Self::PAGE
    }

    /// The callee-saved registers that the function writes, less the frame pointer.
    pub fn saved(&self) -> RegSet {
        self.saved
    }

    /// The caller's stack pointer minus the stack pointer.
    pub fn size(&self) -> u32 {
        self.size
    }

    /// Where the stack pointer is.
    #[inline]
    pub fn bottom(&self) -> i32 {
        self.pointer_depth - self.size as i32
    }

    /// Each saved register with its place, from the top down.
    pub fn saves(&self) -> impl Iterator<Item = (Reg, i32)> + Clone + use<> {
        let top = self.pointer_depth - LINKAGE_BYTES as i32;
        self.saved.iter().zip(1..).map(move |(reg, word)| (reg, top - 8 * word))
    }

    /// The bytes between the saved registers and the stack pointer.
    pub fn local_bytes(&self) -> u32 {
        self.size - LINKAGE_BYTES - 8 * self.saved.len() as u32
    }

    /// The bytes of stack arguments that the epilog pops.
    pub fn popped(&self) -> u32 {
        self.popped
    }

    /// The pointer words of the IR's slots, in ascending order. The prolog zeroes them.
    pub fn untracked(&self) -> &[Run] {
        &self.untracked
    }

    /// The limit that the function checks, if it does. The prolog checks a large frame before
    /// making it; a small one is checked afterwards.
    pub fn stack_limit(&self) -> Option<ContextField> {
        self.stack_limit
    }

    /// Where one of the IR's slots starts, from the platform's frame pointer.
    #[inline]
    pub fn slot(&self, slot: Slot) -> i32 {
        self.slots[slot]
    }

    /// Where a location on the stack is.
    ///
    /// # Panics
    ///
    /// If it is a register.
    #[inline]
    pub fn offset(&self, location: Location) -> i32 {
        match location {
            Location::Slot(slot) => self.spills - 8 * (slot as i32 + 1),
            Location::Incoming(word) => self.pointer_depth + 8 * i32::from(word),
            Location::Outgoing(word) => self.bottom() + 8 * i32::from(word),
            Location::Reg(reg) => panic!("{reg:?} is not on the stack"),
        }
    }

    /// A location that can hold a pointer, as the verifier's facts name it.
    pub(crate) fn place(&self, location: Location) -> gcinfo::Location {
        match location {
            Location::Reg(reg) => gcinfo::Location::Reg(kinds::general(reg)),
            _ => {
                let offset = self.offset(location) - self.pointer_depth;
                gcinfo::Location::Stack { base: Base::CallerSp, offset }
            }
        }
    }

    /// Where the two spill slots of a vector start.
    pub fn wide_offset(&self, location: Location) -> i32 {
        self.offset(location) - 8
    }

    /// The IR's slots by ascending address, each with its offset from the caller's stack pointer.
    pub(crate) fn slots(&self) -> impl Iterator<Item = (Slot, i32)> {
        self.by_size.iter().rev().map(|&slot| (slot, self.slots[slot] - self.pointer_depth))
    }

    pub(crate) fn exposed_slots(&self, function: &Function) -> impl Iterator<Item = i32> {
        let exposed = function.slots().filter(|&(slot, _)| function.is_exposed(slot));
        exposed.map(|(slot, _)| self.slots[slot] - self.pointer_depth)
    }

    /// What a stack walker needs to know.
    pub(crate) fn describe(&self, arch: Arch, frame: &mut gcinfo::Frame) {
        *frame = gcinfo::Frame::leaf(arch);
        if self.exists || self.is_left_to_asides {
            frame.size = self.size;
            frame.return_address = ReturnAddress::Stack(-8);
        }
        if !self.exists {
            return;
        }
        let reg = kinds::general(self.pointer());
        frame.popped = self.popped;
        frame.frame_pointer = Some(FramePointer { reg, to_caller_sp: self.pointer_depth });
        frame.saved.insert(reg, -(LINKAGE_BYTES as i32));
        for (reg, offset) in self.saves() {
            let saved = match reg.class() {
                RegClass::Int => &mut frame.saved,
                RegClass::Float => &mut frame.saved_floats,
            };
            saved.insert(gcinfo::Reg::new(reg.number()), offset - self.pointer_depth);
        }
    }
}

//! Addresses, loads, stores and the stack pointer.
//!
//! An access with a fact is the program's, and moves a value of the kind that the fact says. One
//! without is the compiler's: it must be to a known word of the frame, whose value is followed.

use std::ops::ControlFlow::{Break, Continue};
use std::ops::Range;

use rootwise_gcinfo::{Kind, Reg};

use super::{End, Machine, Read, Step, fail};
use crate::code::effect::{Address, Memory, Operand, Owner};
use crate::report::{Role, a_kind};
use crate::subject::Place;
use crate::value::Value;
use crate::{Error, HoleKind};

impl Machine<'_> {
    #[inline]
    pub(super) fn address(&mut self, address: Address, role: Role) -> Value {
        let base = address.base.map_or(Value::Scalar, |base| self.usable(self.reg(base), role));
        let sum = match address.index.map(|reg| (reg, self.usable(self.reg(reg), role))) {
            Some((_, index)) if address.scaled => base.sum(index.mix(Value::Scalar)),
            Some((reg, index)) => {
                self.displace(base, Operand::Reg(reg), 1).unwrap_or(base.sum(index))
            }
            None => base,
        };
        sum.offset(address.offset)
    }

    pub(super) fn load(&mut self, memory: Memory) -> Step<Read> {
        let address = self.address(memory.address, Role::Address);
        let Owner::Program(kind) = memory.owner else {
            let bytes = self.frame_bytes(address, memory.bytes.into())?;
            return self.load_own(bytes);
        };
        if let Some(offset) = self.check_slot_access(memory, address, kind)?
            && kind.is_some()
        {
            let word = self.word(offset);
            self.require(word.value.fits(kind), word, Role::Operand);
        }
        let is_whole_scalar = kind.is_none() && memory.bytes == 8;
        Continue(if is_whole_scalar { Value::Loaded } else { Value::of(kind) }.into())
    }

    pub(super) fn store(&mut self, memory: Memory, read: Read) -> Step {
        let address = self.address(memory.address, Role::Address);
        let Owner::Program(kind) = memory.owner else {
            let bytes = self.frame_bytes(address, memory.bytes.into())?;
            return self.store_own(bytes, read);
        };
        let slot_word = self.check_slot_access(memory, address, kind)?;
        self.require(read.value.fits(kind), read, Role::Stored(kind));
        if let (Some(offset), Some(_)) = (slot_word, kind) {
            self.set_word(offset, Value::Zero.into());
        }
        Continue(())
    }

    pub(super) fn exchange(
        &mut self,
        memory: Memory,
        expected: Operand,
        new: Operand,
        old: Option<Reg>,
    ) -> Step {
        let Owner::Program(kind) = memory.owner else { return self.missing_access() };
        let (expected, new) = (self.read(expected)?, self.read(new)?);
        // If they are equal, the register may keep the one in place of the other.
        self.require(expected.value.fits(kind), expected, Role::Compared);
        let loaded = self.load(memory)?;
        self.store(memory, new)?;
        old.map_or(Continue(()), |old| self.write(old, loaded))
    }

    /// Reads from the compiler's own part of the frame.
    pub(super) fn load_own(&mut self, bytes: Range<i64>) -> Step<Read> {
        self.require_own(&bytes)?;
        if is_word(&bytes) {
            return Continue(self.word(bytes.start));
        }
        // Part of a word, or more than one, is no copy of anything.
        let mix = |all: Value, at| all.mix(self.usable(self.word(at), Role::Operand));
        Continue(words_of(bytes).fold(Value::Scalar, mix).into())
    }

    /// Takes some of the compiler's own words to where they are no longer followed. No pointer may
    /// be among them, even as a part of something wider.
    pub(super) fn escape_own(&mut self, memory: Memory) -> Step {
        let address = self.address(memory.address, Role::Address);
        let bytes = self.frame_bytes(address, memory.bytes.into())?;
        self.require_own(&bytes)?;
        words_of(bytes).for_each(|at| self.expect_bits(self.word(at), Role::Bits));
        Continue(())
    }

    fn require_own(&self, bytes: &Range<i64>) -> Step {
        let is_own = |at| {
            self.subject.owner(at) == Owner::Compiler
                || self.forest.get(self.reclaimed, self.subject.index(at))
        };
        if samples(bytes).all(is_own) { Continue(()) } else { self.missing_access() }
    }

    fn store_own(&mut self, bytes: Range<i64>, read: Read) -> Step {
        let is_word = is_word(&bytes);
        let stored = match is_word {
            true => read,
            false => self.usable(read, Role::Operand).mix(Value::Scalar).into(),
        };
        // The prolog zeroes the slots' pointers, and its probes may land anywhere.
        let may_be_prolog = stored.value.fits(None) && bytes.end - bytes.start <= 8;
        for at in words_of(bytes) {
            let is_own = self.subject.owner(at) == Owner::Compiler || is_word && self.reclaim(at);
            if !is_own && !may_be_prolog {
                return self.missing_access();
            }
            self.set_word(at, stored);
        }
        Continue(())
    }

    pub(super) fn zero_words(&mut self, base: Reg, offset: i32, words: u32) -> Step {
        let address = self.address(Address::at(base, offset), Role::Address);
        let bytes = self.frame_bytes(address, 8 * i64::from(words))?;
        let value = if bytes.start % 8 == 0 { Value::Zero } else { Value::Junk };
        let indices = self.subject.index(bytes.start)..self.subject.index(bytes.end + 7);
        self.state.words = self.forest.fill(self.state.words, indices, value);
        Continue(())
    }

    /// Holds one of the program's accesses to its slot's layout, and gives its offset, if it names
    /// a fixed place in the frame. One in the parent's is held likewise, but has no offset here. A
    /// computed address may be wrong in code that never runs.
    fn check_slot_access(
        &mut self,
        memory: Memory,
        address: Value,
        kind: Option<Kind>,
    ) -> Step<Option<i64>> {
        if !address.is_known_place() || !self.names_the_frame(memory.address) {
            return Continue(None);
        }
        let (subject, len) = (self.subject, i64::from(memory.bytes));
        if let (Value::Parent(start), Some(parent)) = (address, subject.parent) {
            // The main part is stopped at a call, where all of its pointer words have been written.
            let bytes = start.into()..i64::from(start) + len;
            let Some((hole, but)) = misfit(&bytes, kind, |at| parent.owner(at)) else {
                return Continue(None);
            };
            let name = subject.parent_name(&parent, bytes.start);
            return self.give_up(hole, None, bad_access(kind, &name, &but));
        }
        let bytes = self.frame_bytes(address, len)?;
        let Some((hole, but)) = misfit(&bytes, kind, |at| subject.owner(at)) else {
            return Continue(Some(bytes.start));
        };
        let place = Place::Word(bytes.start);
        self.give_up(hole, Some(place), bad_access(kind, &subject.name(place), &but))
    }

    /// The `len` bytes at `address`, which must be known, in the frame and above the stack pointer.
    pub(super) fn frame_bytes(&mut self, address: Value, len: i64) -> Step<Range<i64>> {
        let start = match (address, self.subject.parent) {
            (Value::Frame(offset), _) => i64::from(offset),
            (Value::Excused, _) => return Break(End::Here),
            (Value::Parent(at), Some(parent)) if parent.owner(at.into()) == Owner::Compiler => {
                let name = self.subject.parent_name(&parent, at.into());
                let sentence = format!("{name} is the main part's, and is in none of its slots");
                return self.give_up(HoleKind::StrayAccess, None, sentence);
            }
            _ => return self.missing_access(),
        };
        if start < self.stack_pointer()? || start + len > self.subject.extent.end {
            let place = Place::Word(start);
            let sentence = format!("{} is outside the frame", self.subject.name(place));
            return self.give_up(HoleKind::StrayAccess, Some(place), sentence);
        }
        Continue(start..start + len)
    }

    /// The stack pointer's offset, which is never below the words that are followed.
    #[inline]
    pub(super) fn stack_pointer(&mut self) -> Step<i64> {
        match self.state.regs[self.subject.isa.stack_pointer.index()] {
            Value::Frame(offset) => Continue(offset.into()),
            _ => self.bad_stack_pointer("differs between the paths that lead here".to_owned()),
        }
    }

    pub(super) fn move_stack_pointer(&mut self, to: Value) -> Step {
        let (old, extent) = (self.stack_pointer()?, &self.subject.extent);
        let Value::Frame(new) = to else {
            return self.bad_stack_pointer("is set to an unknown place".to_owned());
        };
        if i64::from(new) < extent.start && i64::from(new) < self.lowest_stack_pointer() {
            let (depth, size) = (new.unsigned_abs(), -extent.start);
            let why = format!("goes {depth} bytes deep, in a frame described as {size} bytes");
            return self.bad_stack_pointer(why);
        }
        if i64::from(new) > extent.end || new % 8 != 0 {
            return self.bad_stack_pointer("is not at a word of the frame".to_owned());
        }
        let alignment = self.subject.isa.stack_alignment;
        if new & (alignment - 1) != 0 {
            return self.bad_stack_pointer(format!("is not a multiple of {alignment}"));
        }
        if i64::from(new) < old {
            self.clear_below(old);
        }
        self.state.regs[self.subject.isa.stack_pointer.index()] = to;
        Continue(())
    }

    /// Forgets the words under a stack pointer, where callees and signal handlers write.
    pub(super) fn clear_below(&mut self, stack_pointer: i64) {
        let below = 0..self.subject.index(stack_pointer);
        self.state.words = self.forest.fill(self.state.words, below, Value::Unwritten);
    }

    #[cold]
    pub(super) fn bad_stack_pointer<T>(&mut self, why: String) -> Step<T> {
        let place = Place::Reg(self.subject.isa.stack_pointer);
        self.give_up(HoleKind::StackPointer, Some(place), format!("the stack pointer {why}"))
    }

    pub(super) fn word(&self, offset: i64) -> Read {
        let place = Place::Word(offset);
        Read { value: self.state.get(place, self.subject, self.forest), from: Some(place) }
    }

    pub(super) fn set_word(&mut self, offset: i64, read: Read) {
        self.state.words =
            self.forest.set(self.state.words, self.subject.index(offset), read.value);
        self.note_write(Place::Word(offset), read.from);
    }

    fn missing_access<T>(&self) -> Step<T> {
        let offset = self.subject.code.offset(self.inst);
        fail(Error::MissingFact { offset, needs: "an `Access`" })
    }
}

/// What is wrong with accessing `bytes` of a slot as `kind`, if anything is.
fn misfit(
    bytes: &Range<i64>,
    kind: Option<Kind>,
    owner: impl Fn(i64) -> Owner,
) -> Option<(HoleKind, String)> {
    Some(match samples(bytes).map(owner).find(|&owner| owner != Owner::Program(kind)) {
        None if kind.is_none() || is_word(bytes) => return None,
        None => (HoleKind::StrayAccess, "is not aligned".to_owned()),
        Some(Owner::Compiler) => (HoleKind::StrayAccess, "is in none of its slots".to_owned()),
        Some(Owner::Program(declared)) => {
            (HoleKind::WrongKindUsed, format!("is declared to be {}", a_kind(declared)))
        }
    })
}

fn bad_access(kind: Option<Kind>, name: &str, but: &str) -> String {
    format!("the program accesses {} at {name}, which {but}", a_kind(kind))
}

fn is_word(bytes: &Range<i64>) -> bool {
    bytes.start % 8 == 0 && bytes.end - bytes.start == 8
}

/// The first and last of `bytes`, and one from each word between them.
fn samples(bytes: &Range<i64>) -> impl Iterator<Item = i64> + use<> {
    let last = bytes.end - 1;
    (bytes.start..last).step_by(8).chain([last])
}

/// The offsets of the words that `bytes` touch.
fn words_of(bytes: Range<i64>) -> impl Iterator<Item = i64> {
    (bytes.start >> 3..(bytes.end + 7) >> 3).map(|word| 8 * word)
}

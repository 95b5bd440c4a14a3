//! The function under test, and the geometry of its frame.
//!
//! Stack offsets count from the caller's stack pointer, here and everywhere else in the verifier.
//! The frame is the described [`Frame::size`] below that, and the incoming arguments above it.
//! A funclet is a function like any other, but for its [`Parent`].

use std::ops::Range;

use rootwise_gcinfo::facts::{Convention, Fact, Facts, Passing, Slot};
use rootwise_gcinfo::{Base, Frame, GcMap, Location, Reg, RegSet};

use crate::Error;
use crate::code::effect::Owner;
use crate::code::{Blocks, Code, Isa};
use crate::part::Part;
use crate::value::Value;

/// A register, or the stack word at an offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Place {
    Reg(Reg),
    Word(i64),
}

/// The main part's frame, as a funclet sees it. Its offsets count from that part's caller.
#[derive(Clone, Copy)]
pub(crate) struct Parent<'a> {
    slots: &'a [Slot],
    /// Where the platform's frame pointer points.
    frame_pointer: i32,
    /// Where the funclet starts in the function.
    start: u32,
    /// If it is a catch, the offsets in the function that it may resume at, ascending.
    resumes: Option<&'a [u32]>,
}

impl<'a> Parent<'a> {
    /// The parent of `part`, if that is a funclet.
    pub(crate) fn of(
        part: &Part<'_>,
        main: &Part<'a>,
        resumes: Option<&'a [u32]>,
    ) -> Result<Option<Self>, Error> {
        if part.funclet.is_none() {
            return Ok(None);
        }
        let (facts, slots) = (part.facts, &main.facts.slots[..]);
        let why = if !facts.handlers.is_empty() || !facts.funclets.is_empty() {
            "only the main part has handlers and funclets"
        } else if !facts.slots.is_empty() && facts.slots != slots {
            "its slots are not the main part's"
        } else if facts.reserved != main.facts.reserved {
            "its reserved registers are not the main part's"
        } else {
            // A main part with no frame pointer has a hole of its own.
            let depth = main.map.frame.frame_pointer.map_or(0, |fp| fp.to_caller_sp);
            let frame_pointer = depth.saturating_neg();
            return Ok(Some(Self { slots, frame_pointer, start: part.start, resumes }));
        };
        Err(Error::MalformedFacts(why))
    }

    pub(crate) fn is_catch(&self) -> bool {
        self.resumes.is_some()
    }

    /// Whether the funclet may resume at an offset from its own start.
    pub(crate) fn resumes_at(&self, offset: i64) -> bool {
        let offset = u32::try_from(i64::from(self.start) + offset);
        offset.is_ok_and(|offset| self.resumes.unwrap_or_default().binary_search(&offset).is_ok())
    }

    /// Like [`Subject::owner`].
    pub(crate) fn owner(&self, offset: i64) -> Owner {
        owner(self.slots, offset)
    }
}

pub(crate) struct Subject<'a> {
    pub(crate) isa: &'static Isa,
    pub(crate) code: &'a Code,
    pub(crate) blocks: &'a Blocks,
    pub(crate) map: &'a GcMap,
    pub(crate) facts: &'a Facts,
    pub(crate) parent: Option<Parent<'a>>,
    /// The slots in this part's own frame. A funclet has none.
    pub(crate) slots: &'a [Slot],
    /// The offsets that belong to the function.
    pub(crate) extent: Range<i64>,
    /// The offset of the lowest word that is followed. Only a tail call goes below the extent.
    pub(crate) floor: i64,
    /// The registers whose values belong to the caller.
    pub(crate) preserved: RegSet,
    /// The registers that hold one value throughout: the host's, the platform's, and in a funclet
    /// the parent's frame pointer.
    pub(crate) reserved: RegSet,
}

impl<'a> Subject<'a> {
    pub(crate) fn new(
        isa: &'static Isa,
        code: &'a Code,
        blocks: &'a Blocks,
        &Part { map, facts, .. }: &Part<'a>,
        parent: Option<Parent<'a>>,
    ) -> Result<Self, Error> {
        let Convention { params, clobbers, popped, .. } = &facts.convention;
        let reserved = RegSet(facts.reserved.0 | isa.platform.0);
        let (reserved, slots) = match parent {
            Some(_) => (reserved.with(map.arch.frame_pointer()), &[][..]),
            None => (reserved, &facts.slots[..]),
        };
        let free = clobbers.0 | isa.linkage.0 | reserved.with(isa.stack_pointer).0;
        let preserved = RegSet(isa.registers().0 & !free);
        check_facts(isa, facts, preserved, reserved).map_err(Error::MalformedFacts)?;

        let ends = params.iter().map(|&(passing, _)| match passing {
            Passing::Reg(_) => 0,
            Passing::Stack(offset) => i64::from(offset) + 8,
        });
        let size = map.frame.size.max(Frame::leaf(map.arch).size);
        let extent = -i64::from(size)..ends.fold(i64::from(*popped), i64::max);
        let floor = extent.start - if code.first_tail_call().is_some() { isa.tail_room } else { 0 };
        Ok(Self {
            isa,
            code,
            blocks,
            map,
            facts,
            parent,
            slots,
            extent,
            floor,
            preserved,
            reserved,
        })
    }

    /// How much input there is: instructions, edges and root changes.
    pub(crate) fn size(&self) -> usize {
        self.code.end().index() + self.blocks.edge_count() + self.map.changes.len()
    }

    /// The number of words in the frame.
    pub(crate) fn word_count(&self) -> usize {
        ((self.extent.end - self.floor) / 8) as usize
    }

    /// The index of the word around `offset`, which is in the frame.
    pub(crate) fn index(&self, offset: i64) -> usize {
        ((offset - self.floor) / 8) as usize
    }

    /// The indices of the words that `bytes` touch, if they all are in the frame.
    pub(crate) fn indices(&self, bytes: Range<i64>) -> Option<Range<usize>> {
        (self.extent.start <= bytes.start && bytes.end <= self.extent.end)
            .then(|| self.index(bytes.start)..self.index(bytes.end + 7))
    }

    /// The offset of the word with this index.
    pub(crate) fn offset(&self, index: usize) -> i64 {
        self.floor + 8 * index as i64
    }

    /// Whose the byte at `offset` is and, if the program's, what its word was declared to hold.
    pub(crate) fn owner(&self, offset: i64) -> Owner {
        owner(self.slots, offset)
    }

    /// What a reserved register holds.
    pub(crate) fn reserved_value(&self, reg: Reg) -> Value {
        match self.parent {
            Some(parent) if reg == self.map.arch.frame_pointer() => {
                Value::Parent(parent.frame_pointer)
            }
            _ => Value::Scalar,
        }
    }

    /// Whether `reg` is the stack pointer, the described frame pointer or the parent's.
    pub(crate) fn is_frame_base(&self, reg: Reg) -> bool {
        reg == self.isa.stack_pointer
            || self.map.frame.frame_pointer.is_some_and(|fp| fp.reg == reg)
            || self.parent.is_some() && reg == self.map.arch.frame_pointer()
    }

    /// The offset that a walker takes `base` to stand at, if the frame has such a base.
    pub(crate) fn base(&self, base: Base) -> Option<i64> {
        match base {
            Base::CallerSp => Some(0),
            Base::StackPointer => Some(-i64::from(self.map.frame.size)),
            Base::FramePointer => {
                self.map.frame.frame_pointer.map(|fp| -i64::from(fp.to_caller_sp))
            }
        }
    }

    /// A place, in the terms that the code itself most likely uses.
    pub(crate) fn location(&self, place: Place) -> Location {
        let base = match self.map.frame.frame_pointer {
            Some(_) => Base::FramePointer,
            None => Base::StackPointer,
        };
        match place {
            Place::Reg(reg) => Location::Reg(reg),
            Place::Word(offset) => {
                Location::Stack { base, offset: (offset - self.base(base).unwrap_or(0)) as i32 }
            }
        }
    }

    /// A place, as a listing would show it.
    pub(crate) fn name(&self, place: Place) -> String {
        match self.location(place) {
            Location::Reg(reg) => match self.isa.names.get(reg.index()) {
                Some(&name) => name.to_owned(),
                None => format!("{reg:?}"),
            },
            Location::Stack { offset, .. } => {
                let base = self.map.frame.frame_pointer.map_or(self.isa.stack_pointer, |fp| fp.reg);
                self.address_name(base, offset.into())
            }
        }
    }

    /// An offset in the parent's frame, as a listing would show it.
    pub(crate) fn parent_name(&self, parent: &Parent<'_>, offset: i64) -> String {
        self.address_name(self.map.arch.frame_pointer(), offset - i64::from(parent.frame_pointer))
    }

    pub(crate) fn float_name(&self, reg: Reg) -> String {
        format!("{}{}", self.isa.float_prefix, reg.number())
    }

    fn address_name(&self, base: Reg, offset: i64) -> String {
        let (base, sign) = (self.name(Place::Reg(base)), if offset < 0 { '-' } else { '+' });
        match offset.unsigned_abs() {
            0 => format!("[{base}]"),
            small @ ..10 => format!("[{base}{sign}{small}]"),
            large => format!("[{base}{sign}{large:#x}]"),
        }
    }
}

fn owner(slots: &[Slot], offset: i64) -> Owner {
    let slot = slots[..slots.partition_point(|slot| i64::from(slot.offset) <= offset)].last();
    let Some(slot) = slot.filter(|slot| offset < end_of(slot)) else { return Owner::Compiler };
    let (within, runs) = ((offset - i64::from(slot.offset)) as u32, &slot.pointers);
    let run = runs[..runs.partition_point(|run| run.offset <= within)].last();
    Owner::Program(run.filter(|run| (within - run.offset) / 8 < run.words).map(|run| run.kind))
}

fn end_of(slot: &Slot) -> i64 {
    i64::from(slot.offset) + i64::from(slot.size)
}

/// Checks what the rest of the verifier takes for granted.
fn check_facts(
    isa: &Isa,
    facts: &Facts,
    preserved: RegSet,
    reserved: RegSet,
) -> Result<(), &'static str> {
    let require = |holds: bool, otherwise| if holds { Ok(()) } else { Err(otherwise) };
    let is_free =
        |reg| isa.registers().contains(reg) && !reserved.with(isa.stack_pointer).contains(reg);

    for convention in facts.callees.iter().chain([&facts.convention]) {
        let params_fit = convention.params.iter().all(|&(passing, _)| match passing {
            Passing::Reg(reg) => isa.registers().contains(reg),
            Passing::Stack(offset) => offset % 8 == 0,
        });
        require(params_fit && convention.popped % 8 == 0, "an argument is not a register or word")?;
        let is_clobbered = |&(reg, _): &_| is_free(reg) && convention.clobbers.contains(reg);
        require(convention.results.iter().all(is_clobbered), "a result's register is preserved")?;
    }
    let is_ours = |&(passing, _): &_| match passing {
        Passing::Reg(reg) => is_free(reg) && !preserved.contains(reg),
        Passing::Stack(_) => true,
    };
    require(facts.convention.params.iter().all(is_ours), "a parameter's register is preserved")?;
    let names_a_register = |&(_, fact): &_| match fact {
        Fact::Convert(reg, _) => is_free(reg),
        _ => true,
    };
    require(facts.notes.iter().all(names_a_register), "a conversion's register is not usable")?;
    let names_a_place = |&(_, fact): &_| match fact {
        Fact::Use(Location::Reg(reg)) => is_free(reg),
        Fact::Use(Location::Stack { base, offset }) => base == Base::CallerSp && offset % 8 == 0,
        _ => true,
    };
    require(
        facts.notes.iter().all(names_a_place),
        "a use names neither a usable register nor a word from the caller's stack pointer",
    )?;

    let is_before = |a: &Range<u32>, b: &Range<u32>| a.start <= b.start;
    require(facts.no_gc.is_sorted_by(is_before), "no-GC regions are out of order")?;
    let is_below = |a: &Slot, b: &Slot| end_of(a) <= b.offset.into();
    require(facts.slots.is_sorted_by(is_below), "slots overlap or are out of order")?;
    for slot in &facts.slots {
        let mut end = 0;
        for run in &slot.pointers {
            let is_aligned = run.offset % 8 == 0 && slot.offset % 8 == 0;
            require(is_aligned && end <= run.offset.into(), "a slot's pointers are misplaced")?;
            end = u64::from(run.offset) + 8 * u64::from(run.words);
        }
        require(end <= slot.size.into(), "a slot's pointers run past its end")?;
    }
    Ok(())
}

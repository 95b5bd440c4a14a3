//! The ways to damage a map. Each aims at a place where the program was seen to stop.

use std::collections::BTreeSet;
use std::ops::Range;

use fastrand::Rng;
use rootwise::Code;
use rootwise::gcinfo::{
    Base, Change, GcMap, Kind, Location, RegSet, ReturnAddress, Root, Run, Safepoint,
};

use super::Place;
use crate::disassembly::Disassembly;
use crate::maps::{is_stop, part, tracked_at};

const KINDS: [Kind; 3] = [Kind::Ref, Kind::Interior, Kind::Tagged];

/// A kind of damage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs, reason = "`name` says it")]
pub enum Damage {
    Drop,
    Late,
    Early,
    False,
    Kind,
    Shift,
    Shrink,
    Untracked,
    Unpin,
    Results,
    Frame,
    Unfinished,
    Protected,
    Handler,
    Fault,
}

impl Damage {
    /// Every kind.
    pub const ALL: &[Self] = &[
        Self::Drop,
        Self::Late,
        Self::Early,
        Self::False,
        Self::Kind,
        Self::Shift,
        Self::Shrink,
        Self::Untracked,
        Self::Unpin,
        Self::Results,
        Self::Frame,
        Self::Unfinished,
        Self::Protected,
        Self::Handler,
        Self::Fault,
    ];

    /// What it does.
    pub fn name(self) -> &'static str {
        match self {
            Self::Drop => "drop a root",
            Self::Late => "report a root late",
            Self::Early => "end a root early",
            Self::False => "add a false root",
            Self::Kind => "change a root's kind",
            Self::Shift => "shift a safepoint",
            Self::Shrink => "shrink a no-GC region",
            Self::Untracked => "change an untracked run",
            Self::Unpin => "unpin a root",
            Self::Results => "change a result mark",
            Self::Frame => "misdescribe the frame",
            Self::Unfinished => "mark a frame unfinished",
            Self::Protected => "change a protected range",
            Self::Handler => "change a handler",
            Self::Fault => "change a fault",
        }
    }
}

/// A main part or a funclet that runs, and its correct map.
pub(super) struct Site<'a> {
    pub(super) code: &'a Code,
    pub(super) funclet: Option<u32>,
    pub(super) map: GcMap,
    /// The map of the whole function.
    pub(super) whole: &'a GcMap,
    pub(super) disassembly: Disassembly<'a>,
    /// The stopping places at which it was stopped.
    reached: BTreeSet<u32>,
    /// Those at which it was making a call.
    pub(super) called: BTreeSet<u32>,
    pub(super) boundaries: Vec<u32>,
    /// The boundaries that are stopping places.
    stops: Vec<u32>,
    /// Each unbroken stretch of `stops` at which a tracked root is live.
    lives: Vec<(Root, Range<usize>)>,
}

impl<'a> Site<'a> {
    /// Without a run to say which stopping places were `reached`, they all count.
    pub(super) fn new(
        code: &'a Code,
        whole: &'a GcMap,
        funclet: Option<u32>,
        reached: Option<&BTreeSet<Place>>,
    ) -> Self {
        let (map, disassembly) =
            (part(whole, funclet).clone(), Disassembly::new(code, whole, funclet));
        let boundaries = disassembly.boundaries();
        let stops: Vec<_> = boundaries.iter().copied().filter(|&at| is_stop(&map, at)).collect();
        let index = |change: &Change| stops.partition_point(|&stop| stop < change.offset);
        let births = map.changes.iter().enumerate().filter(|(_, change)| change.live);
        let lives = births.map(|(n, birth)| {
            let death = map.changes[n + 1..].iter().find(|later| later.root == birth.root);
            (birth.root, index(birth)..death.map_or(stops.len(), index))
        });
        let lives = lives.filter(|(_, life)| !life.is_empty()).collect();
        let places =
            reached.cloned().unwrap_or_else(|| stops.iter().map(|&at| (at, true)).collect());
        let reached = places.iter().map(|place| place.0).collect();
        let called = places.iter().filter(|place| place.1).map(|place| place.0).collect();
        Self { code, funclet, map, whole, disassembly, reached, called, boundaries, stops, lives }
    }

    /// The whole function's damaged map and what was done to it, unless this attempt found nothing to damage.
    pub(super) fn damage(&self, damage: Damage, rng: &mut Rng) -> Option<(GcMap, String)> {
        let mut whole = self.whole.clone();
        let map = match self.funclet {
            Some(index) => &mut whole.funclets[index as usize].map,
            None => &mut whole,
        };
        let what = match damage {
            Damage::Drop => self.hide(map, rng, |life| life),
            Damage::Late => self.hide(map, rng, |life| life.start..life.start + 1),
            Damage::Early => self.hide(map, rng, |life| life.end - 1..life.end),
            Damage::False => self.invent(map, rng),
            Damage::Kind => self.change_kind(map, rng),
            Damage::Shift => self.shift_safepoint(map, rng),
            Damage::Shrink => self.shrink_region(map, rng),
            Damage::Untracked => change_run(map, rng),
            Damage::Unpin => unpin(map, rng),
            Damage::Results => self.flip_result(map, rng),
            Damage::Frame => misdescribe_frame(map, rng),
            Damage::Unfinished => self.unfinish(map, rng),
            Damage::Protected => self.change_range(map, rng),
            Damage::Handler => self.change_handler(&mut whole, rng),
            Damage::Fault => self.change_fault(map, rng),
        }?;
        let place = self.funclet.map(|index| format!(" of funclet {index}"));
        Some((whole, what + &place.unwrap_or_default()))
    }

    /// The next offset that a map can name.
    fn just_after(&self, offset: u32) -> u32 {
        offset + self.map.arch.code_unit()
    }

    /// The offsets of a part of some root's life, at which the program stopped.
    fn pick_life(
        &self,
        rng: &mut Rng,
        part: impl Fn(Range<usize>) -> Range<usize>,
    ) -> Option<(Root, Range<u32>)> {
        let parts = self.lives.iter().filter_map(|(root, life)| {
            let stops = self.stops.get(part(life.clone()))?;
            let is_reached = stops.iter().any(|stop| self.reached.contains(stop));
            is_reached.then(|| (*root, stops[0]..self.just_after(stops[stops.len() - 1])))
        });
        pick(rng, parts)
    }

    fn hide(
        &self,
        map: &mut GcMap,
        rng: &mut Rng,
        part: impl Fn(Range<usize>) -> Range<usize>,
    ) -> Option<String> {
        let (root, offsets) = self.pick_life(rng, part)?;
        set(map, root, offsets.clone(), false);
        Some(format!("{} is left out at {offsets:#x?}", describe(root)))
    }

    /// Either a root outlives its value by one stopping place, or any other location is reported.
    fn invent(&self, map: &mut GcMap, rng: &mut Rng) -> Option<String> {
        let (root, offset) = if rng.u8(..3) == 0 {
            let (root, offsets) = self.pick_life(rng, |life| life.end..life.end + 1)?;
            (root, offsets.start)
        } else {
            let kind = rng.choice(KINDS)?;
            let root = match rng.bool() {
                true => Root::reg(pick(rng, Disassembly::registers(map.arch))?, kind),
                false => {
                    // Spills and saved registers are at the top of the frame.
                    let words = (map.frame.size / 8).min(40) as i32;
                    let top = map.frame.frame_pointer?.to_caller_sp;
                    Root::stack(Base::FramePointer, top - 8 * rng.i32(0..=words), kind)
                }
            };
            (root, *rng.choice(&self.reached)?)
        };
        let is_free = tracked_at(map, offset).iter().all(|live| live.location != root.location);
        set(map, root, offset..self.just_after(offset), true);
        is_free.then(|| format!("{} is reported at {offset:#x}", describe(root)))
    }

    fn change_kind(&self, map: &mut GcMap, rng: &mut Rng) -> Option<String> {
        let (root, offsets) = self.pick_life(rng, |life| life)?;
        let kind = other_kind(rng, root.kind)?;
        set(map, root, offsets.clone(), false);
        set(map, Root { kind, ..root }, offsets.clone(), true);
        Some(format!("{} becomes {kind:?} at {offsets:#x?}", describe(root)))
    }

    pub(super) fn pick_safepoint<'m>(
        &self,
        map: &'m mut GcMap,
        rng: &mut Rng,
    ) -> Option<&'m mut Safepoint> {
        pick(rng, map.safepoints.iter_mut().filter(|call| self.reached.contains(&call.offset)))
    }

    /// By an instruction, or the least that a map can say. Its roots go with it.
    fn shift_safepoint(&self, map: &mut GcMap, rng: &mut Rng) -> Option<String> {
        let safepoint = self.pick_safepoint(map, rng)?;
        let from = safepoint.offset;
        let index = self.boundaries.binary_search(&from).ok()?;
        let next = self.boundaries.get(index + 1).copied().unwrap_or(from);
        let unit = self.map.arch.code_unit();
        let to = rng.choice([self.boundaries[index - 1], from - unit, from + unit, next])?;
        safepoint.offset = to;
        if !is_stop(&self.map, to) {
            self.copy_roots(map, from, to..to + unit);
        }
        Some(format!("the safepoint at {from:#x} moves to {to:#x}"))
    }

    /// Uncovers instructions at one end of a region. They get the roots of the place next to them.
    fn shrink_region(&self, map: &mut GcMap, rng: &mut Rng) -> Option<String> {
        if map.interruptible.is_empty() {
            return None;
        }
        let stop = |n: usize| is_stop(&self.map, self.boundaries[n]);
        let last = self.boundaries.len() - 1;
        let reached = (0..last).filter(|&n| self.reached.contains(&self.boundaries[n]));
        let sides = reached.flat_map(|n| [(n, 1), (n, -1)]);
        let covered = |(n, step): (usize, isize), distance: isize| {
            n.checked_add_signed(step * distance).filter(|&n| n < last && !stop(n))
        };
        let side = pick(rng, sides.filter(|&side| covered(side, 1).is_some()))?;
        let depth = rng.choice([1, 1, 2, 4])?;
        let uncovered: Vec<_> = (1..=depth).map_while(|distance| covered(side, distance)).collect();
        let (first, last) = (*uncovered.iter().min()?, *uncovered.iter().max()?);
        let offsets = self.boundaries[first]..self.just_after(self.boundaries[last]);

        let at = map.interruptible.partition_point(|range| range.start < offsets.start);
        map.interruptible.insert(at, offsets.clone());
        self.copy_roots(map, self.boundaries[side.0], offsets.clone());
        Some(format!("a collection may start at {offsets:#x?}"))
    }

    fn flip_result(&self, map: &mut GcMap, rng: &mut Rng) -> Option<String> {
        let safepoint = self.pick_safepoint(map, rng)?;
        let live = tracked_at(&self.map, safepoint.offset).into_iter();
        let registers = live.filter_map(|root| match root.location {
            Location::Reg(reg) => Some(reg),
            Location::Stack { .. } => None,
        });
        let reg = pick(rng, registers)?;
        safepoint.results = RegSet(safepoint.results.0 ^ RegSet::EMPTY.with(reg).0);
        Some(format!("the mark of register {} flips at {:#x}", reg.number(), safepoint.offset))
    }

    /// Makes the roots at `offsets` those that the correct map has at `model`.
    fn copy_roots(&self, map: &mut GcMap, model: u32, offsets: Range<u32>) {
        let (wanted, present) = (tracked_at(&self.map, model), tracked_at(map, offsets.start));
        for &root in wanted.symmetric_difference(&present) {
            set(map, root, offsets.clone(), wanted.contains(&root));
        }
    }
}

fn change_run(map: &mut GcMap, rng: &mut Rng) -> Option<String> {
    let run = rng.choice(&mut map.untracked)?;
    let before = *run;
    *run = match rng.u8(..5) {
        0 => Run { words: 0, ..before },
        1 => Run { words: before.words - 1, ..before },
        2 => Run { words: before.words + 1, ..before },
        3 => Run { offset: before.offset + rng.choice([-8, 8])?, ..before },
        _ => Run { kind: other_kind(rng, before.kind)?, ..before },
    };
    let show = |run: Run| format!("{} × {:?} at {}", run.words, run.kind, run.offset);
    Some(format!("the run of {} becomes {}", show(before), show(*run)))
}

fn unpin(map: &mut GcMap, rng: &mut Rng) -> Option<String> {
    let run = pick(rng, map.untracked.iter_mut().filter(|run| run.pinned))?;
    run.pinned = false;
    Some(format!("the run at {} is not pinned", run.offset))
}

fn misdescribe_frame(map: &mut GcMap, rng: &mut Rng) -> Option<String> {
    let (frame, word) = (&mut map.frame, rng.choice([-8, 8])?);
    if let Some((reg, offset)) = pick(rng, frame.saved_floats.iter()).filter(|_| rng.bool()) {
        frame.saved_floats.insert(reg, offset + word);
        return Some(format!("the save of float register {} moves by {word}", reg.number()));
    }
    let saved = pick(rng, frame.saved.iter());
    Some(match (rng.u8(..6), saved, frame.return_address, &mut frame.frame_pointer) {
        (0, _, ReturnAddress::Stack(offset), _) => {
            frame.return_address = ReturnAddress::Stack(offset + word);
            format!("the return address moves by {word}")
        }
        (0, _, ReturnAddress::Reg(_), _) => {
            let reg = pick(rng, Disassembly::registers(map.arch))?;
            frame.return_address = ReturnAddress::Reg(reg);
            format!("the return address moves to register {}", reg.number())
        }
        (1, _, _, Some(pointer)) => {
            pointer.to_caller_sp += word;
            format!("the frame pointer moves by {word}")
        }
        (2 | 3, Some((reg, offset)), ..) => {
            frame.saved.insert(reg, offset + word);
            format!("the save of register {} moves by {word}", reg.number())
        }
        (_, Some((reg, _)), ..) => {
            frame.saved = frame.saved.iter().filter(|save| save.0 != reg).collect();
            format!("the save of register {} is left out", reg.number())
        }
        (_, None, ..) => {
            frame.size = frame.size.checked_add_signed(word)?;
            format!("the frame grows by {word}")
        }
    })
}

/// Makes `root` live or dead at `offsets`, and leaves it as it was everywhere else.
fn set(map: &mut GcMap, root: Root, offsets: Range<u32>, live: bool) {
    let after =
        Change { offset: offsets.end, root, live: tracked_at(map, offsets.end).contains(&root) };
    map.changes.retain(|change| change.root != root || !offsets.contains(&change.offset));
    map.changes.push(Change { offset: offsets.start, root, live });
    map.changes.extend(Some(after).filter(|after| after.offset <= map.code_len));
    map.changes.sort_by_key(|change| change.offset);
}

pub(super) fn pick<T>(rng: &mut Rng, items: impl Iterator<Item = T>) -> Option<T> {
    rng.choice(items.collect::<Vec<_>>())
}

fn other_kind(rng: &mut Rng, kind: Kind) -> Option<Kind> {
    pick(rng, KINDS.into_iter().filter(|&other| other != kind))
}

fn describe(root: Root) -> String {
    match root.location {
        Location::Reg(reg) => format!("the {:?} in register {}", root.kind, reg.number()),
        Location::Stack { offset, .. } => format!("the {:?} at frame offset {offset}", root.kind),
    }
}

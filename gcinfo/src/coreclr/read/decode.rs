//! Decoding a blob to the owned model.

use alloc::vec::Vec;
use core::ops::Range;

use super::Blob;
use super::slots::Slots;
use super::states::{Chunks, Snapshots};
use crate::arch::ones;
use crate::coreclr::Header;
use crate::coreclr::format::{CHUNK, Target, safepoint_width};
use crate::format::WORD;
use crate::read::bits::Bits;
use crate::{
    Arch, Change, DecodeError, FramePointer, GcMap, Location, Reg, RegSet, Root, Run, Safepoint,
};

/// All that a blob says.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Decoded {
    /// What it says besides the map.
    pub header: Header,
    /// The map of the method and its funclets, as one part. It has safepoints or ranges, never both.
    ///
    /// It is canonical: two blobs that mean the same have equal maps. The results of a safepoint
    /// are the scratch registers that are live there. A blob does not describe the frame, so that is
    /// a leaf's, but for the register of its frame pointer.
    pub map: GcMap,
    /// The blob's length, in bytes.
    pub len: usize,
    /// Whether the header has the long form.
    pub is_fat: bool,
    /// The tracked slots, in the blob's order.
    pub tracked: Vec<Root>,
    /// The untracked slots, in the blob's order.
    pub untracked: Vec<Root>,
}

/// Pointers may share what they point at, so a short blob can stand for a huge map. Decoding stops
/// after reading this many bits and live slots from the pool, and at this many changes.
const MAX_WORK: u64 = 1 << 27;
const MAX_CHANGES: usize = 1 << 22;

/// Decodes the blob at the start of `bytes`. Success means that every
/// [lookup](Blob::lookup) in it succeeds and agrees with the map.
///
/// Any bytes may be given. A blob with over four million changes of liveness is refused.
pub fn decode(arch: Arch, bytes: &[u8]) -> Result<Decoded, DecodeError> {
    let blob = Blob::parse(arch, bytes)?;
    let mut map = GcMap::new(arch);
    map.code_len = blob.code_len();
    map.frame.frame_pointer = blob.frame_register.map(|reg| FramePointer { reg, to_caller_sp: 0 });

    let slots = Slots::new(&blob, read_stops(&blob, &mut map)?)?;
    let mut tracked = Vec::new();
    let bits = slots.finish(|slot| tracked.push(slot.root()))?;
    let mut sorted = tracked.clone();
    sorted.sort_unstable();
    if sorted.windows(2).any(|pair| pair[0] == pair[1]) {
        return Err(DecodeError::Corrupt("slot, which is listed twice"));
    }
    let untracked = tracked.split_off(slots.tracked as usize);
    map.untracked = runs(&untracked);

    let mut replay = Replay { roots: &tracked, ..Replay::default() };
    let end = match (slots.all, blob.safepoints, blob.ranges) {
        (0, ..) | (_, 0, 0) => bits.unread().start,
        (.., 0) => replay.safepoints(&blob, bits, &map.safepoints)?,
        _ => replay.ranges(&blob, bits, &map.interruptible)?,
    };
    map.changes = replay.changes;
    map.changes.sort_unstable_by_key(|change| (change.offset, change.live, change.root));
    find_results(&mut map);
    let (header, is_fat, len) = (blob.header, blob.is_fat, end.div_ceil(8) as usize);
    Ok(Decoded { header, map, len, is_fat, tracked, untracked })
}

/// Reads the safepoints or the ranges, and gives what follows them.
fn read_stops<'a>(blob: &Blob<'a>, map: &mut GcMap) -> Result<Bits<'a>, DecodeError> {
    let (mut bits, unit) = (blob.bits_from(blob.stops), blob.target.code_unit);
    let mut earliest = 0;
    for _ in 0..blob.safepoints {
        let units = bits.fixed(safepoint_width(blob.code_units)) as u32;
        bits.check()?;
        if !(earliest..blob.code_units).contains(&units) {
            return Err(DecodeError::Corrupt("safepoint"));
        }
        earliest = units + 1;
        map.safepoints.push(Safepoint { offset: units * unit, results: RegSet::EMPTY });
    }
    blob.read_ranges(&mut bits, |Range { start, end }| match map.interruptible.last_mut() {
        Some(last) if last.end == start * unit => last.end = end * unit,
        _ => map.interruptible.push(start * unit..end * unit),
    })?;
    Ok(bits)
}

/// The fewest runs that hold these stack roots.
fn runs(roots: &[Root]) -> Vec<Run> {
    let word = |&Root { location, kind, pinned }| match location {
        Location::Stack { base, offset } => Some(Run { base, offset, words: 1, kind, pinned }),
        Location::Reg(_) => None,
    };
    let class = |run: &Run| (run.base, run.pinned, run.kind);
    let mut runs: Vec<Run> = roots.iter().filter_map(word).collect();
    runs.sort_unstable_by_key(|run| (class(run), run.offset));
    runs.dedup_by(|next, run| {
        let end = i64::from(run.offset) + i64::from(run.words) * i64::from(WORD);
        let joins = class(next) == class(run) && end == next.offset.into();
        run.words += u32::from(joins);
        joins
    });
    runs
}

/// Makes the results of each safepoint the scratch registers that are live there, which the runtime
/// reports only once the call has returned. Each change must flip its root.
pub(super) fn find_results(map: &mut GcMap) {
    let scratch = RegSet(!Target::of(map.arch).preserved.0);
    let mut changes = map.changes.iter().peekable();
    let mut roots_in = [0; Reg::COUNT];
    for safepoint in &mut map.safepoints {
        while let Some(change) = changes.next_if(|change| change.offset <= safepoint.offset) {
            if let Location::Reg(reg) = change.root.location {
                roots_in[reg.index()] += if change.live { 1 } else { -1 };
            }
        }
        safepoint.results = scratch.iter().filter(|reg| roots_in[reg.index()] > 0).collect();
    }
}

/// Turns live sets into changes.
#[derive(Default)]
struct Replay<'a> {
    roots: &'a [Root],
    changes: Vec<Change>,
    /// The slots that were live after the last safepoint or record, ascending.
    live: Vec<u32>,
    /// The slots that the next one names, ascending, and the positions at which each is live.
    named: Vec<(u32, u64)>,
    work: u64,
}

impl Replay<'_> {
    /// Replays the live set of each safepoint, and returns where the blob ends.
    fn safepoints(
        &mut self,
        blob: &Blob<'_>,
        bits: Bits<'_>,
        safepoints: &[Safepoint],
    ) -> Result<u64, DecodeError> {
        let snapshots = Snapshots::read(blob, bits, self.roots.len() as u32)?;
        let mut end = 0;
        for (safepoint, index) in safepoints.iter().zip(0..) {
            let read = snapshots.visit(index, |slot| self.named.push((slot, u64::MAX)))?;
            end = end.max(read.end);
            self.step(read.end - read.start, |_| Some(safepoint.offset))?;
        }
        Ok(end)
    }

    /// Replays the record of each chunk, and returns where the blob ends.
    fn ranges(
        &mut self,
        blob: &Blob<'_>,
        bits: Bits<'_>,
        ranges: &[Range<u32>],
    ) -> Result<u64, DecodeError> {
        let unit = blob.target.code_unit;
        // For each range, the interruptible units up to its end.
        let mut total = 0;
        let mut add = |range: &Range<u32>| {
            total += (range.end - range.start) / unit;
            total
        };
        let ends: Vec<u32> = ranges.iter().map(&mut add).collect();
        let offset_of = |place| {
            let index = ends.partition_point(|&end| end <= place);
            ranges.get(index).map(|range| range.end - (ends[index] - place) * unit)
        };

        let count = total.div_ceil(CHUNK);
        let chunks = Chunks::read(blob, bits, self.roots.len() as u32, count)?;
        let mut end = chunks.end();
        for chunk in 0..if chunks.is_empty() { 0 } else { count } {
            let Some(record) = chunks.record(chunk) else { continue };
            let record_end = chunks.members(record, |slot, live| self.named.push((slot, live)))?;
            end = end.max(record_end);
            let read = record_end - record.unread().start;
            self.step(read, |position| offset_of(chunk * CHUNK + position))?;
        }
        Ok(end)
    }

    /// Records the changes that lead from `self.live` through `self.named`, which took `read` bits.
    fn step(
        &mut self,
        read: u64,
        offset_of: impl Fn(u32) -> Option<u32>,
    ) -> Result<(), DecodeError> {
        let Self { roots, changes, live, named, work } = self;
        let mut record = |slot: u32, was_live: bool, positions: u64| {
            for position in ones(positions ^ (positions << 1 | u64::from(was_live))) {
                let (root, live) = (roots[slot as usize], positions >> position & 1 != 0);
                changes.extend(offset_of(position).map(|offset| Change { offset, root, live }));
            }
        };
        let mut earlier = live.iter().copied().peekable();
        for &(slot, positions) in &*named {
            while let Some(dead) = earlier.next_if(|&it| it < slot) {
                record(dead, true, 0);
            }
            record(slot, earlier.next_if_eq(&slot).is_some(), positions);
        }
        earlier.for_each(|dead| record(dead, true, 0));

        *work += read + named.len() as u64;
        live.clear();
        live.extend(named.drain(..).filter(|(_, at)| at >> (CHUNK - 1) != 0).map(|(slot, _)| slot));
        if *work > MAX_WORK || changes.len() > MAX_CHANGES {
            return Err(DecodeError::TooLarge);
        }
        Ok(())
    }
}

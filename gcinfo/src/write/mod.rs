//! Encoding maps: check the map, reduce it to a timeline, deal that into tracks, write the bits.

pub(crate) mod bits;
mod frame;
mod roots;
mod tables;
pub(crate) mod timeline;
mod track;

use alloc::vec::Vec;

use self::bits::BitWriter;
use self::timeline::{Moment, Timeline};
use self::track::{Entries, Step, Track};
use crate::format::{ARCHES, HAS_TABLES, Key, Results, Span, Stops, TRACK_ROOTS, Tuning, order};
use crate::{EncodeError, GcMap, MAX_UNTRACKED, Root, VERSION, check};

/// Encodes maps. It keeps its buffers, so it stops allocating once it has seen its largest input.
#[derive(Debug, Default)]
pub struct Encoder {
    timeline: Timeline,
    untracked: Vec<Span>,
    /// The steps of each track. Those past the current function's last track are only kept buffers.
    steps: Vec<Vec<Step>>,
    entries: Entries,
    shared: tables::Shared,
    bits: BitWriter,
}

impl Encoder {
    /// An encoder with empty buffers.
    pub fn new() -> Self {
        Self::default()
    }

    /// Appends the encoding of `map` to `out`, which an error leaves as it was.
    pub fn encode(&mut self, map: &GcMap, out: &mut Vec<u8>) -> Result<(), EncodeError> {
        check::check_function(map)?;
        self.shared.measure(&map.handlers)?;
        self.write_funclets(map)?;

        let arch = ARCHES.iter().position(|&arch| arch == map.arch).expect("each has a number");
        self.bits.clear();
        self.bits.number((VERSION - 1).into(), 0);
        if tables::has_any(map) {
            self.bits.number(HAS_TABLES, 0);
        }
        self.bits.number(arch as u64, 0);
        self.write_part(map, true)?;
        self.bits.copy_to(out);
        Ok(())
    }

    fn write_funclets(&mut self, map: &GcMap) -> Result<(), EncodeError> {
        self.bits.clear();
        self.shared.ends.clear();
        for (funclet, index) in map.funclets.iter().zip(0..) {
            self.bits.flag(tables::has_any(&funclet.map));
            check::check_funclet(&funclet.map, map)
                .and_then(|()| self.write_part(&funclet.map, false))
                .map_err(|error| EncodeError::InFunclet(index, error.into()))?;
            let end = u32::try_from(self.bits.len()).map_err(|_| EncodeError::FuncletsTooLarge)?;
            self.shared.ends.push(end);
        }
        self.shared.maps.clear();
        self.shared.maps.append(&self.bits);
        Ok(())
    }

    fn write_part(&mut self, map: &GcMap, is_main: bool) -> Result<(), EncodeError> {
        self.timeline.build(map);
        self.merge_untracked(map)?;

        let units = |bytes| bytes / map.arch.code_unit();
        let stops = self.timeline.stops(map);
        let bits = &mut self.bits;
        bits.number(units(map.code_len).into(), order::CODE_LEN);
        bits.section(|bits| frame::write(bits, &map.frame, map.arch));
        roots::write_spans(bits, self.untracked.iter().copied());
        bits.flag(stops.safepoints);
        bits.flag(stops.ranges);
        if tables::has_any(map) {
            bits.number(map.unfinished.map_or(0, |offset| u64::from(units(offset)) + 1), 0);
            bits.section(|bits| {
                tables::write_own(bits, map);
                if is_main {
                    self.shared.write(bits, map);
                }
                tables::write_inlining(bits, map);
            });
        }
        if stops.any() {
            self.write_tracks(Tuning::of(map.arch), units(map.code_len), stops);
        }
        Ok(())
    }

    /// Sorts the untracked runs and joins those that touch or overlap.
    fn merge_untracked(&mut self, map: &GcMap) -> Result<(), EncodeError> {
        let tuning = Tuning::of(map.arch);
        let spans = &mut self.untracked;
        spans.clear();
        spans.extend(map.untracked.iter().filter(|run| run.words > 0).map(|run| {
            let first = Root { pinned: run.pinned, ..Root::stack(run.base, run.offset, run.kind) };
            Span { first: Key::of(first, tuning), len: run.words.into() }
        }));
        spans.sort_unstable_by_key(|span| span.first);
        spans.dedup_by(|next, span| {
            let joins = next.first <= span.end();
            if joins {
                span.len = span.len.max(next.end().0 - span.first.0);
            }
            joins
        });

        if spans.iter().map(|span| span.len).sum::<u64>() > MAX_UNTRACKED.into() {
            return Err(EncodeError::TooManyUntracked);
        }
        let tracked = &self.timeline.keys;
        for span in spans {
            let after = tracked.get(tracked.partition_point(|&key| key < span.first));
            if let Some(key) = after.filter(|&&key| key < span.end()) {
                return Err(EncodeError::TrackedAndUntracked(key.root(tuning)));
            }
        }
        Ok(())
    }

    fn write_tracks(&mut self, tuning: &'static Tuning, code_units: u32, stops: Stops) {
        // The last track is never full, which is how a reader knows it.
        let count = self.timeline.keys.len() / TRACK_ROOTS as usize + 1;
        self.deal_steps(count);

        let mut results = self.timeline.results;
        if stops.safepoints {
            self.bits.mask(results.ranks, 0);
        }
        if results.ranks != 0 {
            self.bits.flag(results.vary);
        }
        let mut keys = self.timeline.keys.chunks(TRACK_ROOTS as usize);
        for steps in &self.steps[..count] {
            let keys = keys.next().unwrap_or_default();
            let track = Track { tuning, code_units, stops, results, keys, steps };
            track.write(&mut self.bits, &mut self.entries);
            results = Results::default();
        }
    }

    /// Gives each flip to its root's track, and the stopping places to the first.
    fn deal_steps(&mut self, tracks: usize) {
        if self.steps.len() < tracks {
            self.steps.resize_with(tracks, Vec::new);
        }
        self.steps[..tracks].iter_mut().for_each(Vec::clear);
        for (moment, roots) in self.timeline.moments() {
            let mut flips = 0;
            for root in roots {
                let bit = 1 << (root % TRACK_ROOTS);
                match (root / TRACK_ROOTS) as usize {
                    0 => flips |= bit,
                    track => add_flip(&mut self.steps[track], moment.offset, bit),
                }
            }
            self.steps[0].push(Step { moment, flips });
        }
    }
}

fn add_flip(steps: &mut Vec<Step>, offset: u32, bit: u64) {
    match steps.last_mut() {
        Some(step) if step.moment.offset == offset => step.flips |= bit,
        _ => {
            steps.push(Step { moment: Moment { offset, edge: false, safepoint: None }, flips: bit })
        }
    }
}

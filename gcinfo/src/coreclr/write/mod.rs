//! Writing a blob: join the parts, reduce them to a timeline, number the slots, write the bits.

mod flatten;
mod header;
mod numbers;
mod sets;
mod slots;
mod states;

use alloc::vec::Vec;

use self::slots::SlotTable;
use self::states::{Chunks, Snapshots};
use super::Header;
use super::format::{Target, group, is_callees, safepoint_width};
use crate::check::aligned;
use crate::format::{LiveRegs, Tuning};
use crate::write::bits::BitWriter;
use crate::write::timeline::Timeline;
use crate::{Arch, EncodeError, GcMap, Location, RegSet};

/// Encodes maps as blobs. It keeps its buffers, so it stops allocating once it has seen its largest
/// input.
#[derive(Debug)]
pub struct Encoder {
    flat: GcMap,
    timeline: Timeline,
    slots: SlotTable,
    /// For each of the timeline's roots, whether it is live.
    live: Vec<bool>,
    snapshots: Snapshots,
    chunks: Chunks,
    bits: BitWriter,
}

impl Default for Encoder {
    fn default() -> Self {
        Self {
            flat: GcMap::new(Arch::X64),
            timeline: Timeline::default(),
            slots: SlotTable::default(),
            live: Vec::new(),
            snapshots: Snapshots::default(),
            chunks: Chunks::default(),
            bits: BitWriter::default(),
        }
    }
}

impl Encoder {
    /// Appends one blob for `map` and its funclets to `out`, which an error leaves as it was.
    ///
    /// - The blob's frame register is the main part's frame pointer. A funclet's stack roots are
    ///   written from its stack pointer.
    /// - A map with ranges is written with ranges only. A safepoint outside them gets a range of one
    ///   code unit. A map with funclets must have ranges.
    /// - Frames, handlers and the other tables are left out: the runtime takes those separately.
    ///
    /// What the format cannot say, or the runtime would not read as the map means it, is an error.
    pub fn encode(
        &mut self,
        map: &GcMap,
        header: &Header,
        out: &mut Vec<u8>,
    ) -> Result<(), EncodeError> {
        let target = Target::of(map.arch);
        flatten::flatten(map, target, &mut self.flat)?;
        self.timeline.build(&self.flat);
        self.slots.build(target, &self.timeline.keys, &self.flat.untracked)?;
        self.check_moments(target, header)?;

        let Self { flat, timeline, slots, bits, .. } = self;
        let has_ranges = !flat.interruptible.is_empty();
        if has_ranges {
            flat.safepoints.clear();
        }
        let report_only_leaf = header.report_only_leaf || !map.funclets.is_empty();
        bits.clear();
        header::write(bits, target, &Header { report_only_leaf, ..*header }, flat)?;
        write_stops(bits, target, flat);
        slots.write(bits, target);
        if slots.is_empty() {
            // Nothing can be live.
        } else if has_ranges {
            self.chunks.write(bits, target, timeline, slots)?;
        } else if !flat.safepoints.is_empty() {
            self.snapshots.write(bits, timeline, slots, flat.safepoints.len())?;
        }
        bits.copy_to(out);
        Ok(())
    }

    /// Checks that everything happens on a code unit, and that at each safepoint the runtime hides
    /// from a caller just the roots that the map does.
    fn check_moments(&mut self, target: &Target, header: &Header) -> Result<(), EncodeError> {
        let (tuning, keys) = (Tuning::of(target.arch), &self.timeline.keys);
        let scratch = tuning.ranks(RegSet(!target.preserved.0));
        let (mut regs, mut outgoing) = (LiveRegs::default(), 0);
        self.live.clear();
        self.live.resize(keys.len(), false);
        for (moment, flips) in self.timeline.moments() {
            let offset = moment.offset * target.arch.code_unit();
            aligned("code offset", offset, target.code_unit)?;
            for index in flips.map(|index| index as usize) {
                regs.flip(keys[index]);
                self.live[index] ^= true;
                let location = keys[index].root(tuning).location;
                if matches!(location, Location::Stack { .. })
                    && is_callees(location, target, header.outgoing_area_size)
                {
                    outgoing += if self.live[index] { 1 } else { -1 };
                }
            }
            let Some(results) = moment.safepoint else { continue };
            let why = if regs.ranks() & scratch & !results != 0 {
                "a root in a scratch register is no result of the call, so it would be ignored"
            } else if results & !scratch != 0 {
                "a result is in a callee-saved register, so it would be reported too soon"
            } else if outgoing > 0 {
                "a root is in the outgoing area, so it would be ignored"
            } else {
                continue;
            };
            return Err(EncodeError::InexpressibleSafepoint { offset, why });
        }
        Ok(())
    }
}

fn write_stops(bits: &mut BitWriter, target: &Target, flat: &GcMap) {
    let units = |bytes: u32| bytes >> target.code_unit.ilog2();
    let width = safepoint_width(units(flat.code_len));
    for safepoint in &flat.safepoints {
        bits.fixed(units(safepoint.offset).into(), width);
    }
    let mut end = 0;
    for range in &flat.interruptible {
        bits.groups(units(range.start - end).into(), group::RANGE);
        bits.groups((units(range.end - range.start) - 1).into(), group::RANGE);
        end = range.end;
    }
}

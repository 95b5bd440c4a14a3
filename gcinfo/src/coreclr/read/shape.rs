//! Cutting a blob's flat map into the parts of a function, so that a verifier can judge the blob.
//!
//! Nothing that the blob could get wrong may come from the shape. What the runtime would do with a
//! blob and the model cannot say is an error, never dropped.

use alloc::collections::BTreeSet;
use alloc::vec::Vec;
use core::ops::Range;

use super::decode::{Decoded, find_results};
use crate::DecodeError::{self, OtherShape};
use crate::coreclr::catches;
use crate::{Base, Change, Frame, Funclet, GcMap, Location, Root, Safepoint};

impl Decoded {
    /// The map as the runtime would see it, cut into parts like `shape`.
    ///
    /// Every root, range and untracked slot comes from the blob alone, and a caller gets no scratch
    /// register. `shape` gives only what a blob does not hold: the parts' bounds, their frames and
    /// their tables, and where the calls are in fully interruptible code. A call that the blob's
    /// ranges do not cover is no safepoint.
    pub fn in_shape_of(&self, shape: &GcMap) -> Result<GcMap, DecodeError> {
        self.check_outline(shape)?;
        let mut cutter = Cutter { whole: self, changes: &self.map.changes, live: BTreeSet::new() };
        let mut main = cutter.part(0, shape)?;
        main.untracked.clone_from(&self.map.untracked);
        for &Funclet { offset, ref map } in &shape.funclets {
            let map = cutter.part(offset, map)?;
            // There the frame register is the main part's, and the model's frame pointer is not.
            if map.changes.iter().any(|change| base(change.root) == Some(Base::FramePointer)) {
                return Err(OtherShape("a funclet tracks a word of the main part's frame"));
            }
            main.funclets.push(Funclet { offset, map });
        }
        match catches::first_misread(&main) {
            Some(_) => Err(OtherShape(catches::MISREAD)),
            None => Ok(main),
        }
    }

    fn check_outline(&self, shape: &GcMap) -> Result<(), DecodeError> {
        let flat = &self.map;
        let register = |map: &GcMap| map.frame.frame_pointer.map(|pointer| pointer.reg);
        let end = shape.funclets.iter().try_fold(shape.code_len, |end, funclet| {
            funclet.offset.checked_add(funclet.map.code_len).filter(|_| end <= funclet.offset)
        });
        let has_funclets = !shape.funclets.is_empty();
        let objection = if flat.arch != shape.arch {
            "the architecture differs"
        } else if Some(flat.code_len) != end {
            "the length of the code differs"
        } else if register(flat) != register(shape) {
            "the frame register differs"
        } else if has_funclets && flat.interruptible.is_empty() {
            "there are funclets, but no ranges"
        } else if has_funclets && flat.untracked.iter().any(|run| run.base != Base::FramePointer) {
            "a funclet would look for an untracked slot in its own frame"
        } else {
            return Ok(());
        };
        Err(OtherShape(objection))
    }
}

/// Goes through the flat map once, part by part.
struct Cutter<'a> {
    whole: &'a Decoded,
    /// The changes that `live` does not show yet.
    changes: &'a [Change],
    live: BTreeSet<Root>,
}

impl Cutter<'_> {
    fn part(&mut self, start: u32, shape: &GcMap) -> Result<GcMap, DecodeError> {
        let mut part = GcMap {
            code_len: shape.code_len,
            frame: shape.frame,
            handlers: shape.handlers.clone(),
            protected: shape.protected.clone(),
            faults: shape.faults.clone(),
            positions: shape.positions.clone(),
            inlining: shape.inlining.clone(),
            ..GcMap::new(shape.arch)
        };
        let (flat, code) = (&self.whole.map, start..start + shape.code_len);
        part.interruptible = ranges_within(&flat.interruptible, &code);
        if flat.interruptible.is_empty() {
            // Only a function of one part has safepoints in its blob.
            part.safepoints.clone_from(&flat.safepoints);
        } else {
            let is_covered = |call: &&Safepoint| {
                let next = part.interruptible.partition_point(|range| range.end <= call.offset);
                part.interruptible.get(next).is_some_and(|range| range.start <= call.offset)
            };
            part.safepoints = shape.safepoints.iter().filter(is_covered).copied().collect();
        }

        // A root that the part before left live dies at the first stopping place, if it is not
        // this part's too.
        let first_call = part.safepoints.first().map(|call| call.offset);
        if let Some(offset) = part.interruptible.first().map(|range| range.start).or(first_call) {
            while self.next_before(start + offset + 1).is_some() {}
            part.changes.extend(self.live.iter().map(|&root| Change { offset, root, live: true }));
            while let Some(change) = self.next_before(code.end) {
                part.changes.push(Change { offset: change.offset - start, ..change });
            }
        }
        find_results(&mut part);

        let outgoing = i64::from(self.whole.header.outgoing_area_size);
        let is_outgoing = |change: &Change| height(change.root, &part.frame) < Some(outgoing);
        let mut on_stack = part.changes.iter().filter(|change| base(change.root).is_some());
        if !part.safepoints.is_empty() && on_stack.any(is_outgoing) {
            return Err(OtherShape("a tracked slot is in the outgoing area, which callers ignore"));
        }
        Ok(part)
    }

    fn next_before(&mut self, end: u32) -> Option<Change> {
        let (&change, rest) = self.changes.split_first().filter(|(it, _)| it.offset < end)?;
        self.changes = rest;
        if change.live {
            self.live.insert(change.root);
        } else {
            self.live.remove(&change.root);
        }
        Some(change)
    }
}

/// What lies of `ranges` in `code`, with offsets from its start.
fn ranges_within(ranges: &[Range<u32>], code: &Range<u32>) -> Vec<Range<u32>> {
    let first = ranges.partition_point(|range| range.end <= code.start);
    (ranges[first..].iter().take_while(|range| range.start < code.end))
        .map(|range| range.start.saturating_sub(code.start)..range.end.min(code.end) - code.start)
        .filter(|range| !range.is_empty())
        .collect()
}

fn base(root: Root) -> Option<Base> {
    match root.location {
        Location::Stack { base, .. } => Some(base),
        Location::Reg(_) => None,
    }
}

/// How far a stack root is above the stack pointer.
fn height(root: Root, frame: &Frame) -> Option<i64> {
    let Location::Stack { base, offset } = root.location else { return None };
    Some(frame.height(base)? + i64::from(offset))
}

//! Which instructions are stopping places, and which claims hold at each.

use rootwise_gcinfo::{Change, Location, Reg, RegSet};

use super::reader::Reader;
use super::{Claims, exceptions};
use crate::HoleKind;
use crate::code::Inst;
use crate::report::Findings;
use crate::subject::Subject;
use crate::words::Forest;

/// What the GC info says about the offset at which an instruction starts.
#[derive(Clone, Copy)]
pub(crate) struct Point {
    /// The position of its claims in [`Points::claims`].
    claims: u32,
    /// The registers whose claims differ from those at the instruction before.
    pub(crate) changed: RegSet,
    /// The registers that await a call's results, if it is a safepoint.
    pub(crate) safepoint: Option<RegSet>,
    in_range: bool,
    /// Whether all of the instruction is in an interruptible range.
    pub(crate) outside_regions: bool,
}

/// Where [`Points::claims`] has those of the frame description, and those with the untracked roots.
const UNFINISHED: u32 = 0;
const PERMANENT: u32 = 1;

impl Point {
    /// Whether this is the safepoint at which the frame has no slots yet.
    pub(crate) fn is_unfinished(self) -> bool {
        self.claims == UNFINISHED
    }

    /// Whether a running thread may be stopped here.
    pub(crate) fn is_stop(self) -> bool {
        self.in_range || self.safepoint.is_some()
    }
}

/// The GC info, by instruction.
#[derive(Default)]
pub(crate) struct Points {
    points: Vec<Point>,
    claims: Vec<Claims>,
    /// Whether any root is addressed from the stack pointer.
    pub(crate) uses_stack_pointer: bool,
}

impl Points {
    pub(crate) fn at(&self, inst: Inst) -> Point {
        self.points[inst.index()]
    }

    pub(crate) fn claims(&self, point: Point) -> &Claims {
        &self.claims[point.claims as usize]
    }

    /// The claims that do not change from one stopping place to the next.
    pub(crate) fn permanent(&self) -> &Claims {
        &self.claims[PERMANENT as usize]
    }

    pub(crate) fn read(&mut self, subject: &Subject<'_>, forest: &mut Forest, out: &mut Findings) {
        self.place_stops(subject);
        exceptions::check(subject, out);
        let mut reader = Reader::new(subject, forest, out);
        let described = reader.whole_function(&self.points);

        self.claims.clear();
        self.claims.extend([described, reader.claims]);
        let mut changes = &subject.map.changes[..];
        for (point, inst) in self.points.iter_mut().zip((0..).map(Inst)) {
            let is_due = |change: &&Change| change.offset <= subject.code.offset(inst);
            let due = changes.iter().take_while(is_due).count();
            if due > 0 {
                changes[..due].iter().for_each(|change| reader.change(inst, change));
                point.changed = changes[..due].iter().filter_map(register).collect();
                self.claims.push(reader.claims);
                changes = &changes[due..];
            }
            point.claims = self.claims.len() as u32 - 1;
        }
        self.uses_stack_pointer = reader.uses_stack_pointer;

        if let Some(offset) = subject.map.unfinished {
            let inst = subject.code.inst_around(offset);
            if self.claims(self.at(inst)) != self.permanent() {
                let sentence = format!(
                    "the safepoint at {offset:#x} is in an unfinished frame, but has roots"
                );
                out.flat(HoleKind::Unfinished, inst, None, sentence);
            }
            self.points[inst.index()].claims = UNFINISHED;
        }
    }

    fn place_stops(&mut self, subject: &Subject<'_>) {
        let Subject { code, map, .. } = subject;
        let (mut safepoints, mut ranges) =
            (map.safepoints.iter().peekable(), map.interruptible.iter().peekable());
        self.points.clear();
        self.points.extend((0..=code.end().0).map(Inst).map(|inst| {
            let offset = code.offset(inst);
            while safepoints.next_if(|safepoint| safepoint.offset < offset).is_some() {}
            while ranges.next_if(|range| range.end <= offset).is_some() {}
            let safepoint = safepoints.peek().filter(|safepoint| safepoint.offset == offset);
            let range = ranges.peek().filter(|range| range.start <= offset && inst < code.end());
            Point {
                claims: PERMANENT,
                changed: RegSet::EMPTY,
                safepoint: safepoint.map(|safepoint| safepoint.results),
                in_range: range.is_some(),
                outside_regions: range.is_some_and(|range| range.end >= code.offset(inst.next())),
            }
        }));
    }
}

fn register(change: &Change) -> Option<Reg> {
    match change.root.location {
        Location::Reg(reg) => Some(reg),
        Location::Stack { .. } => None,
    }
}

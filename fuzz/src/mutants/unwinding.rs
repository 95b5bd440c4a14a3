//! Damage to what the unwinder reads. It aims at the places that were seen to throw.

use fastrand::Rng;
use rootwise::gcinfo::{GcMap, Handler, HandlerKind, Protected};

use super::damage::{Site, pick};
use crate::maps::first_handler;

impl Site<'_> {
    /// The return address of a collecting call that ran: most often one that can only throw.
    fn pick_throw(&self, rng: &mut Rng) -> Option<u32> {
        let must_throw = rng.u8(..4) > 0;
        let calls = self.disassembly.collecting_calls();
        let calls =
            calls.filter(|&(end, returns)| self.called.contains(&end) && !(must_throw && returns));
        pick(rng, calls.map(|call| call.0))
    }

    /// Gives a call another first handler or none, or moves an edge of its range by an instruction.
    pub(super) fn change_range(&self, map: &mut GcMap, rng: &mut Rng) -> Option<String> {
        let (call, handlers) = (self.pick_throw(rng)?, 0..self.whole.handlers.len() as u32);
        let (index, handler) =
            (map.protected.partition_point(|it| it.range.end < call), rng.choice(handlers)?);
        let beside = |offset: u32, step: isize| {
            let index = self.boundaries.binary_search(&offset).ok()?.checked_add_signed(step)?;
            self.boundaries.get(index).copied()
        };
        if first_handler(map, call - 1).is_none() {
            map.protected.insert(index, Protected { range: beside(call, -1)?..call, handler });
            return Some(format!("the call before {call:#x} gets handler {handler}"));
        }
        let (before, step) = (map.protected[index].clone(), rng.choice([-1, 1])?);
        let after = &mut map.protected[index];
        match rng.u8(..4) {
            0 => after.range.end = after.range.start,
            1 => after.handler = handler,
            2 => after.range.start = beside(after.range.start, step)?,
            _ => after.range.end = beside(after.range.end, step)?,
        }
        Some(format!("{before:x?} becomes {after:x?}"))
    }

    /// Changes a handler that an exception from this part would meet.
    pub(super) fn change_handler(&self, whole: &mut GcMap, rng: &mut Rng) -> Option<String> {
        let first = first_handler(&self.map, self.pick_throw(rng)? - 1);
        let chain = std::iter::successors(first, |&index| whole.handlers[index as usize].next);
        let index = pick(rng, chain)? as usize;
        let (before, funclet) = (whole.handlers[index], rng.u32(..whole.funclets.len() as u32));
        let link = rng.u32(..=whole.handlers.len() as u32).checked_sub(1);
        let kind = match (before.kind, rng.bool()) {
            (HandlerKind::Catch { class }, true) => {
                HandlerKind::Catch { class: Some(class.map_or(1, |class| class ^ 1)) }
            }
            (HandlerKind::Filter { .. }, true) => HandlerKind::Filter { filter: funclet },
            (HandlerKind::Catch { .. }, false) => HandlerKind::Fault,
            _ => HandlerKind::Catch { class: None },
        };
        whole.handlers[index] = match rng.u8(..5) {
            0 => Handler { funclet, ..before },
            1 => Handler { next: link, ..before },
            2 => Handler { outer: link, ..before },
            _ => Handler { kind, ..before },
        };
        Some(format!("{before:?} becomes {:?}", whole.handlers[index]))
    }

    /// Drops or moves a fault whose stub ran, or gives it the stub of another.
    pub(super) fn change_fault(&self, map: &mut GcMap, rng: &mut Rng) -> Option<String> {
        let has_run = |stub: u32| {
            let mut ends = self.disassembly.collecting_calls().map(|call| call.0);
            ends.find(|&end| end > stub).is_some_and(|end| self.called.contains(&end))
        };
        let index = pick(rng, (0..map.faults.len()).filter(|&it| has_run(map.faults[it].stub)))?;
        let before = map.faults[index];
        match rng.u8(..3) {
            0 => return Some(format!("{:x?} is left out", map.faults.remove(index))),
            1 => {
                map.faults[index].offset =
                    *self.boundaries.iter().find(|&&at| at > before.offset)?
            }
            _ => map.faults[index].stub = rng.choice(&map.faults)?.stub,
        }
        Some(format!("{before:x?} becomes {:x?}", map.faults[index]))
    }

    /// Says that the frame has no slots yet, at a call where it has.
    pub(super) fn unfinish(&self, map: &mut GcMap, rng: &mut Rng) -> Option<String> {
        let offset = self.pick_safepoint(map, rng)?.offset;
        map.unfinished = Some(offset);
        Some(format!("the frame is unfinished at {offset:#x}"))
    }
}

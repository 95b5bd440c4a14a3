//! A mark-and-sweep collector. Nothing moves, and no program can tell when it runs.

use super::Interpreter;
use super::memory::{Memory, region_of};
use super::region::{Kind, Region};
use super::tags::Tags;
use crate::Type;

/// What a region costs beyond its bytes.
const HEADER_BYTES: u64 = 8;

/// The least growth between collections.
const LEAST_GROWTH: u64 = 1 << 18;

/// How much memory is in use, and may be.
#[derive(Debug)]
pub(super) struct Budget {
    limit: u64,
    /// The bytes of objects, reachable or not.
    objects: u64,
    /// The bytes that may be added to any region before a collection is due.
    allowance: u64,
}

impl Budget {
    pub(super) fn new(limit: u64) -> Self {
        Self { limit, objects: 0, allowance: LEAST_GROWTH }
    }

    #[inline]
    pub(super) fn has_room(&self, size: u64) -> bool {
        self.objects + footprint(size) <= self.limit
    }

    #[inline]
    pub(super) fn charge(&mut self, region: &Region<'_>) {
        let mut cost = HEADER_BYTES;
        // A slot's bytes go with its frame; only its number waits for a collection.
        if let Kind::Object(_) = region.kind {
            cost = footprint(region.bytes.len() as u64);
            self.objects += cost;
        }
        self.allowance = self.allowance.saturating_sub(cost);
    }
}

#[inline]
fn footprint(size: u64) -> u64 {
    HEADER_BYTES + size.next_multiple_of(8)
}

impl Interpreter<'_> {
    /// Collects if that is due, or needed for an object of `size` bytes.
    ///
    /// Every pointer that a frame has computed is a root until it is overwritten, live or not.
    #[inline]
    pub(super) fn make_room(&mut self, size: u64) {
        if self.memory.budget.allowance == 0 || !self.memory.budget.has_room(size) {
            self.collect();
        }
    }

    #[cold]
    fn collect(&mut self) {
        let reached = vec![false; self.memory.regions.len()];
        let mut marker = Marker { tags: self.tags, reached, pending: Vec::new(), visits: 0 };
        (0..self.program.symbol_regions()).for_each(|number| marker.reach(number));
        self.stack
            .values()
            .chain(self.threads.values())
            .for_each(|(ty, bits)| marker.visit(ty, bits));
        while let Some(number) = marker.pending.pop() {
            self.memory.regions[number].for_each_pointer(|ty, bits| marker.visit(ty, bits));
        }
        self.memory.sweep(&marker.reached);
        // Growth in step with this collection's work keeps the total linear.
        let budget = &mut self.memory.budget;
        budget.allowance = LEAST_GROWTH.max(budget.objects).max(8 * marker.visits);
    }
}

struct Marker {
    tags: Tags,
    reached: Vec<bool>,
    pending: Vec<usize>,
    visits: u64,
}

impl Marker {
    fn reach(&mut self, number: usize) {
        if let Some(reached @ false) = self.reached.get_mut(number) {
            *reached = true;
            self.pending.push(number);
        }
    }

    fn visit(&mut self, ty: Type, bits: u64) {
        self.visits += 1;
        self.tags.region(ty, bits).into_iter().for_each(|number| self.reach(number));
    }
}

impl Tags {
    /// The number of the region that a value points into, if it is a pointer.
    pub(super) fn region(self, ty: Type, bits: u64) -> Option<usize> {
        match ty {
            Type::Ref | Type::Byref => Some(region_of(bits)),
            Type::Tagged => self.unwrap(bits).map(region_of),
            Type::I32 | Type::I64 | Type::F32 | Type::F64 | Type::V128 => None,
        }
    }
}

impl Memory<'_> {
    fn sweep(&mut self, reached: &[bool]) {
        for (number, region) in self.regions.iter_mut().enumerate().rev() {
            match region.kind {
                _ if reached[number] => continue,
                Kind::Object(_) => self.budget.objects -= footprint(region.bytes.len() as u64),
                Kind::DeadSlot(_) => {}
                _ => continue,
            }
            *region = Region::new(Kind::Free, Vec::new());
            self.free.push(number as u32);
        }
    }
}

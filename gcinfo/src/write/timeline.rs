//! Reducing a map to what can be seen from its stopping places.
//!
//! One sweep merges the changes, safepoints and range edges. A change only sets the state that its
//! root *should* have; at the next stopping place, the roots whose recorded state differs flip. So
//! changes that cancel or repeat vanish, and a root that never flips is left out altogether.

use alloc::vec::Vec;

use hashbrown::HashMap;

use crate::format::{CLASSES, Key, LiveRegs, Results, Stops, Tuning};
use crate::{GcMap, Reg};

/// The roots that are live somewhere, and every offset at which something happens.
#[derive(Debug, Default)]
pub(crate) struct Timeline {
    /// The roots, ascending.
    pub(crate) keys: Vec<Key>,
    pub(crate) results: Results,
    moments: Vec<(Moment, usize)>,
    /// The roots that flip, as indices into `roots`. Each moment says how many are its own.
    flips: Vec<u32>,

    roots: Vec<Tracked>,
    stack_ids: HashMap<Key, u32>,
    /// The roots that have been changed since the last stopping place.
    pending: Vec<u32>,
    /// Where the ranges start and end, once those that touch are joined.
    edges: Vec<u32>,
    order: Vec<(Key, u32)>,
}

/// What happens at one offset, apart from the flips.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Moment {
    /// In code units.
    pub(crate) offset: u32,
    /// Whether a range starts or ends.
    pub(crate) edge: bool,
    /// The ranks of the result registers, if this is a safepoint.
    pub(crate) safepoint: Option<u32>,
}

#[derive(Debug)]
struct Tracked {
    key: Key,
    should_live: bool,
    live: bool,
    ever_live: bool,
    /// Its place in [`Timeline::keys`].
    index: u32,
}

impl Timeline {
    pub(crate) fn build(&mut self, map: &GcMap) {
        self.join_ranges(map);
        self.sweep(map);
        self.number_roots();
    }

    pub(crate) fn stops(&self, map: &GcMap) -> Stops {
        Stops { safepoints: !map.safepoints.is_empty(), ranges: !self.edges.is_empty() }
    }

    /// Each moment, with the places in [`Self::keys`] of the roots that flip there.
    pub(crate) fn moments(&self) -> impl Iterator<Item = (Moment, impl Iterator<Item = u32>)> {
        let mut rest = &self.flips[..];
        self.moments.iter().map(move |&(moment, count)| {
            let flips;
            (flips, rest) = rest.split_at(count);
            (moment, flips.iter().map(|&id| self.roots[id as usize].index))
        })
    }

    fn join_ranges(&mut self, map: &GcMap) {
        self.edges.clear();
        for edge in map.interruptible.iter().flat_map(|range| [range.start, range.end]) {
            if self.edges.pop_if(|last| *last == edge).is_none() {
                self.edges.push(edge);
            }
        }
    }

    fn sweep(&mut self, map: &GcMap) {
        self.moments.clear();
        self.flips.clear();
        self.roots.clear();
        self.stack_ids.clear();
        self.pending.clear();

        let (tuning, shift) = (Tuning::of(map.arch), map.arch.code_unit().ilog2());
        let mut reg_ids = [[None; Reg::COUNT]; CLASSES];
        let (mut changes, mut safepoints) = (&map.changes[..], &map.safepoints[..]);
        let mut edges_passed = 0;
        let mut live_regs = LiveRegs::default();
        let (mut returned, mut carried) = (0, 0);
        loop {
            let never = u64::MAX;
            let next_edge = self.edges.get(edges_passed).map_or(never, |&edge| edge.into());
            let next_safepoint = safepoints.first().map_or(never, |first| first.offset.into());
            let next_change = match changes.first() {
                Some(change) if edges_passed % 2 == 1 => change.offset.into(),
                _ => never,
            };
            let next = next_edge.min(next_safepoint).min(next_change);
            let Ok(offset) = u32::try_from(next) else { break };

            while let [change, rest @ ..] = changes
                && change.offset <= offset
            {
                let id = self.intern(Key::of(change.root, tuning), &mut reg_ids);
                self.roots[id as usize].should_live = change.live;
                self.pending.push(id);
                changes = rest;
            }
            let edge = next_edge == next;
            edges_passed += usize::from(edge);
            let is_stop = edges_passed % 2 == 1 || next_safepoint == next;
            let flips = if is_stop { self.settle(&mut live_regs) } else { 0 };

            let safepoint = (next_safepoint == next).then(|| {
                let results = tuning.ranks(safepoints[0].results) & live_regs.ranks();
                returned |= results;
                carried |= live_regs.ranks() & !results;
                safepoints = &safepoints[1..];
                results
            });
            self.moments.push((Moment { offset: offset >> shift, edge, safepoint }, flips));
        }
        self.results = Results { ranks: returned, vary: returned & carried != 0 };
    }

    /// The index of a root in `self.roots`. Registers, the common case, need no hashing.
    fn intern(&mut self, key: Key, reg_ids: &mut [[Option<u32>; Reg::COUNT]; CLASSES]) -> u32 {
        let add = || {
            let root = Tracked { key, should_live: false, live: false, ever_live: false, index: 0 };
            self.roots.push(root);
            self.roots.len() as u32 - 1
        };
        match key.base() {
            None => *reg_ids[key.class()][key.rank() as usize].get_or_insert_with(add),
            Some(_) => *self.stack_ids.entry(key).or_insert_with(add),
        }
    }

    /// Flips the roots that are not as they should be, and returns how many there were.
    fn settle(&mut self, live_regs: &mut LiveRegs) -> usize {
        let before = self.flips.len();
        for &id in &self.pending {
            let root = &mut self.roots[id as usize];
            if root.live != root.should_live {
                (root.live, root.ever_live) = (root.should_live, true);
                live_regs.flip(root.key);
                self.flips.push(id);
            }
        }
        self.pending.clear();
        self.flips.len() - before
    }

    fn number_roots(&mut self) {
        let kept = self.roots.iter().zip(0..).filter(|(root, _)| root.ever_live);
        self.order.clear();
        self.order.extend(kept.map(|(root, id)| (root.key, id)));
        self.order.sort_unstable_by_key(|&(key, _)| key);
        self.keys.clear();
        for (&(key, id), index) in self.order.iter().zip(0..) {
            self.keys.push(key);
            self.roots[id as usize].index = index;
        }
    }
}

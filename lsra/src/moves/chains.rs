//! Copies from slot to slot that can be ordered, so that none needs a scratch slot.
//!
//! A copy may go once nothing else has yet to read its target. That may free its source in turn, and
//! so a chain unwinds from its end. Cycles stay. No load may have yet to read a target.

use super::{Moves, Place};
use crate::analysis::Liveness;

/// A slot that the parallel move overwrites.
#[derive(Clone, Copy)]
struct Target {
    slot: u32,
    /// The index of its store.
    writer: usize,
    readers: u32,
}

#[derive(Default)]
pub(super) struct Chains {
    /// By slot.
    targets: Vec<Target>,
}

impl Chains {
    fn find(&mut self, place: Place) -> Option<&mut Target> {
        let index = self.targets.binary_search_by_key(&place.slot()?, |target| target.slot).ok()?;
        Some(&mut self.targets[index])
    }
}

impl Moves {
    pub(super) fn emit_chains(&mut self, liveness: &Liveness) {
        let targets = &mut self.chains.targets;
        targets.clear();
        targets.extend(self.stores.iter().enumerate().filter_map(|(writer, store)| {
            Some(Target { slot: store.to.slot()?, writer, readers: 0 })
        }));
        targets.sort_unstable_by_key(|target| target.slot);
        for pending in &self.stores {
            self.chains.find(pending.from).into_iter().for_each(|target| target.readers += 1);
        }

        // These copies leave the free registers free, and finding one takes a pass over the stores.
        let mut spares = [[None; 2]; 2];
        for start in 0..self.chains.targets.len() {
            let mut next = Some(self.chains.targets[start]);
            while let Some(Target { writer, readers: 0, .. }) = next {
                let store = self.stores[writer];
                let info = liveness.values[store.value].info;
                let spare = spares[info.class as usize][usize::from(info.is_wide)]
                    .get_or_insert_with(|| (self.free(info) - self.unopened()).first());
                let (Some(spare), Some(source)) = (*spare, self.chains.find(store.from)) else {
                    break;
                };
                if store.from == store.to {
                    break;
                }
                source.readers -= 1;
                next = Some(*source);
                self.emit(store.value, store.from, Place::Reg(spare));
                self.emit(store.value, Place::Reg(spare), store.to);
                // A copy to itself stands for one that is done.
                self.stores[writer].from = store.to;
            }
        }
        self.stores.retain(|store| store.from != store.to);
    }
}

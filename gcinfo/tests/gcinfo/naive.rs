//! The lookup rules, applied directly to the model.

use std::collections::BTreeSet;

use rootwise_gcinfo::{Activation, GcMap, Location, Root};

/// Checks that `bytes` say what `map` does at each of `offsets`, which ascend.
#[track_caller]
pub(crate) fn assert_agrees(map: &GcMap, bytes: &[u8], offsets: impl IntoIterator<Item = u32>) {
    let mut untracked = BTreeSet::new();
    for run in &map.untracked {
        for word in 0..run.words as i32 {
            let root = Root::stack(run.base, run.offset + 8 * word, run.kind);
            untracked.insert(Root { pinned: run.pinned, ..root });
        }
    }
    let mut live = BTreeSet::new();
    let mut changes = map.changes.iter().peekable();
    for offset in offsets {
        while let Some(change) = changes.next_if(|change| change.offset <= offset) {
            if change.live {
                live.insert(change.root);
            } else {
                live.remove(&change.root);
            }
        }
        let safepoint = map.safepoints.iter().find(|safepoint| safepoint.offset == offset);
        let in_range = map.interruptible.iter().any(|range| range.contains(&offset));
        let is_stop = (safepoint.is_some() || in_range) && offset % map.arch.code_unit() == 0;

        let active = is_stop.then(|| {
            let mut roots: Vec<_> = live.iter().chain(&untracked).copied().collect();
            roots.sort();
            roots
        });
        let is_result = |root: &Root| match (root.location, safepoint) {
            (Location::Reg(reg), Some(safepoint)) => safepoint.results.contains(reg),
            _ => false,
        };
        let caller = active.clone().map(|all| all.into_iter().filter(|r| !is_result(r)).collect());
        assert_eq!(crate::lookup(bytes, offset, Activation::Active), Ok(active), "at {offset}");
        assert_eq!(crate::lookup(bytes, offset, Activation::Caller), Ok(caller), "at {offset}");
    }
}

//! The lookup rules, applied directly to the model.

use std::collections::BTreeSet;

use rootwise_gcinfo::{Activation, GcInfo, GcMap, Location, Root};

/// Checks that `bytes` say what `map` does at each of `offsets`, which ascend, in every part.
#[track_caller]
pub(crate) fn assert_agrees(map: &GcMap, bytes: &[u8], offsets: impl IntoIterator<Item = u32>) {
    let (info, offsets) = (GcInfo::parse(bytes).unwrap(), Vec::from_iter(offsets));
    assert_part_agrees(map, &info, &offsets);
    assert_eq!(info.funclet_count(), Ok(map.funclets.len() as u32));
    for (funclet, index) in map.funclets.iter().zip(0..) {
        let part = info.funclet(index).unwrap();
        assert_eq!((part.funclet, part.offset), (Some(index), funclet.offset));
        assert_eq!(part.info.funclet_count(), Ok(0));
        assert_part_agrees(&funclet.map, &part.info, &offsets);
    }
    for (handler, index) in map.handlers.iter().zip(0..) {
        assert_eq!(info.handler(index), Ok(*handler));
    }
    for &offset in &offsets {
        let holds = |start, map: &GcMap| (start..start + map.code_len).contains(&offset);
        let funclet = map.funclets.iter().position(|it| holds(it.offset, &it.map));
        let expected = if holds(0, map) { Some(None) } else { funclet.map(|it| Some(it as u32)) };
        assert_eq!(info.part_at(offset).unwrap().map(|part| part.funclet), expected, "at {offset}");
    }
}

#[track_caller]
fn assert_part_agrees(map: &GcMap, info: &GcInfo<'_>, offsets: &[u32]) {
    assert_eq!((info.code_len(), info.frame()), (map.code_len, Ok(map.frame)));
    assert_eq!(info.unfinished(), map.unfinished);
    for (call, index) in map.inlining.calls.iter().zip(0..) {
        assert_eq!(info.inlined_call(index).as_ref(), Ok(call));
        let name = &map.inlining.names[call.name.start as usize..call.name.end as usize];
        assert!(info.callee_name(call).unwrap().eq(name.bytes()));
    }
    let mut untracked = BTreeSet::new();
    for run in &map.untracked {
        for word in 0..run.words as i32 {
            let root = Root::stack(run.base, run.offset + 8 * word, run.kind);
            untracked.insert(Root { pinned: run.pinned, ..root });
        }
    }
    let mut live = BTreeSet::new();
    let mut changes = map.changes.iter().peekable();
    for &offset in offsets {
        let protected = map.protected.iter().find(|it| it.range.contains(&offset));
        assert_eq!(info.first_handler(offset), Ok(protected.map(|it| it.handler)), "at {offset}");
        let fault = map.faults.iter().find(|it| it.offset == offset);
        assert_eq!(info.fault_stub(offset), Ok(fault.map(|it| it.stub)), "at {offset}");
        let call = map.positions.iter().find(|it| it.offset == offset);
        assert_eq!(info.position(offset), Ok(call.map(|it| it.position)), "at {offset}");
        let stretch = map.inlining.stretches.iter().rfind(|it| it.offset <= offset);
        assert_eq!(info.inlined_at(offset), Ok(stretch.and_then(|it| it.call)), "at {offset}");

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
        if let Ok(Some(found)) = info.lookup(offset, Activation::Active) {
            assert_eq!(found.is_safepoint(), safepoint.is_some(), "at {offset}");
            assert_eq!(found.is_interruptible(), in_range, "at {offset}");
        }

        let active = is_stop.then(|| {
            let mut roots: Vec<_> = live.iter().chain(&untracked).copied().collect();
            roots.retain(|_| map.unfinished != Some(offset));
            roots.sort();
            roots
        });
        let is_result = |root: &Root| match (root.location, safepoint) {
            (Location::Reg(reg), Some(safepoint)) => safepoint.results.contains(reg),
            _ => false,
        };
        let caller = active.clone().map(|all| all.into_iter().filter(|r| !is_result(r)).collect());
        assert_eq!(crate::lookup_in(info, offset, Activation::Active), Ok(active), "at {offset}");
        assert_eq!(crate::lookup_in(info, offset, Activation::Caller), Ok(caller), "at {offset}");
    }
}

//! What a [`GcMap`] means, worked out plainly from the model.

use std::collections::BTreeSet;

use rootwise::gcinfo::{Activation, EncodeError, Encoder, GcMap, Location, Root};

pub(crate) fn encode(map: &GcMap) -> Result<Vec<u8>, EncodeError> {
    let mut bytes = Vec::new();
    Encoder::new().encode(map, &mut bytes).map(|()| bytes)
}

/// The main part and then each funclet: which funclet it is, where it starts, and its map.
pub(crate) fn parts(map: &GcMap) -> impl Iterator<Item = (Option<u32>, u32, &GcMap)> {
    let funclets = map.funclets.iter().zip(0..).map(|(it, n)| (Some(n), it.offset, &it.map));
    [(None, 0, map)].into_iter().chain(funclets)
}

pub(crate) fn part(map: &GcMap, funclet: Option<u32>) -> &GcMap {
    funclet.map_or(map, |index| &map.funclets[index as usize].map)
}

pub(crate) fn first_handler(map: &GcMap, offset: u32) -> Option<u32> {
    map.protected.iter().find(|it| it.range.contains(&offset)).map(|it| it.handler)
}

pub(crate) fn is_stop(map: &GcMap, offset: u32) -> bool {
    offset.is_multiple_of(map.arch.code_unit())
        && (map.safepoints.iter().any(|safepoint| safepoint.offset == offset)
            || map.interruptible.iter().any(|range| range.contains(&offset)))
}

/// The tracked roots that the changes leave live at `offset`.
pub(crate) fn tracked_at(map: &GcMap, offset: u32) -> BTreeSet<Root> {
    let mut live = BTreeSet::new();
    for change in map.changes.iter().take_while(|change| change.offset <= offset) {
        _ = if change.live { live.insert(change.root) } else { live.remove(&change.root) };
    }
    live
}

/// What a collector finds at `offset`, if that is a stopping place.
pub(crate) fn roots_at(map: &GcMap, offset: u32, activation: Activation) -> Option<BTreeSet<Root>> {
    let mut roots = is_stop(map, offset).then(|| tracked_at(map, offset))?;
    if map.unfinished == Some(offset) {
        return Some(BTreeSet::new());
    }
    if activation == Activation::Caller
        && let Some(call) = map.safepoints.iter().find(|safepoint| safepoint.offset == offset)
    {
        roots.retain(|it| !matches!(it.location, Location::Reg(reg) if call.results.contains(reg)));
    }
    for run in &map.untracked {
        let word =
            |n: u32| Root::stack(run.base, run.offset.wrapping_add_unsigned(8 * n), run.kind);
        roots.extend((0..run.words).map(|n| Root { pinned: run.pinned, ..word(n) }));
    }
    Some(roots)
}

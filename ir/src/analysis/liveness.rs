//! What is live into the blocks where an exception brings control.
//!
//! It follows 64 things at a time, backward from their reads, so the time is that of the blocks in
//! which each group is live, and no table is blocks × things.

use std::collections::BTreeSet;

use cranelift_entity::EntityRef;

use super::Grouped;
use crate::{Block, Error, Function, limits};

/// The number of a thing, and a block that mentions it.
pub(crate) type Mention = (usize, Block);

/// Each of `count` things that is live into a block that is `asked` about. `reads` are those that
/// come before any write in their block.
pub(crate) fn live_into(
    function: &Function,
    count: usize,
    reads: &[Mention],
    writes: &[Mention],
    asked: impl Fn(Block) -> bool,
) -> Result<Vec<Mention>, Error> {
    let edges = function.blocks().iter().flat_map(|&from| {
        function.edges(from).iter().map(move |edge| (function.target(edge).index(), from))
    });
    let predecessors = Grouped::new(function.block_bound(), edges);
    let groups = count.div_ceil(64);
    let by_group = |mentions: &[Mention]| {
        Grouped::new(groups, mentions.iter().map(|&(n, block)| (n / 64, (block, 1u64 << (n % 64)))))
    };
    let (reads, writes) = (by_group(reads), by_group(writes));

    let (mut live, mut written) =
        (vec![0u64; function.block_bound()], vec![0; function.block_bound()]);
    let (mut found, mut pending, mut touched) = (Vec::new(), BTreeSet::new(), Vec::new());
    for group in 0..groups {
        writes.get(group).iter().for_each(|&(block, bit)| written[block.index()] |= bit);
        let mut add = |block: Block, bits: u64, live: &mut [u64], pending: &mut BTreeSet<_>| {
            if bits & !live[block.index()] != 0 {
                touched.extend((live[block.index()] == 0).then_some(block));
                live[block.index()] |= bits;
                pending.insert(block);
            }
        };
        reads.get(group).iter().for_each(|&(block, bit)| add(block, bit, &mut live, &mut pending));
        // Later blocks first, so that a block usually gets all its bits at once.
        while let Some(block) = pending.pop_last() {
            for &from in predecessors.get(block.index()) {
                add(from, live[block.index()] & !written[from.index()], &mut live, &mut pending);
            }
        }
        for block in touched.drain(..) {
            let bits = std::mem::take(&mut live[block.index()]);
            let members = (0..64).take_while(|_| asked(block)).filter(|bit| bits >> bit & 1 != 0);
            found.extend(members.map(|bit| (64 * group + bit, block)));
        }
        writes.get(group).iter().for_each(|&(block, _)| written[block.index()] = 0);
        if found.len() > limits::HANDLER_VALUES {
            let cause = format!(
                "its handlers need over {} values in all; split it into smaller functions",
                limits::HANDLER_VALUES
            );
            return Err(Error::in_item(function.name(), cause));
        }
    }
    Ok(found)
}

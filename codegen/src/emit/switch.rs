//! A switch, as a binary search over single cases and jump tables.

use rootwise_ir::Case;

use super::{Branch, Emitter, Label, Note};
use crate::Target;

/// Fewer cases than this are quicker to compare one by one.
const TABLE_CASES: usize = 4;

/// A table has at most this many entries for each of its cases.
const TABLE_SPREAD: u64 = 4;

/// A jump table for the values from `low` on.
#[derive(Clone, Copy, Debug)]
pub struct Table {
    /// Where it is. Each entry is a 32-bit distance from here.
    pub label: Label,
    /// The value of the first entry.
    pub low: i64,
    /// How many entries there are.
    pub entries: u32,
}

/// How a target tests the value that it switches on.
pub trait Dispatch<T: Target> {
    /// Jumps if the value equals `case`.
    fn jump_if_equal(&self, e: &mut Emitter<'_, T>, case: i64, target: Label);

    /// Jumps unless the value is less than `bound`, signed.
    fn jump_if_at_least(&self, e: &mut Emitter<'_, T>, bound: i64, target: Label);

    /// Jumps through the table if it covers the value, and else to `outside`. Calls
    /// [`Emitter::note_jump_table`] just before the indirect jump.
    fn jump_through(&self, e: &mut Emitter<'_, T>, table: Table, outside: Label);
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Cluster {
    One(i64, Label),
    Table(Table),
}

impl<T: Target> Emitter<'_, T> {
    /// Emits the current terminator as a switch over `cases`, which are in ascending order.
    pub fn switch(&mut self, cases: &[Case], dispatch: &impl Dispatch<T>) {
        let mut clusters = std::mem::take(&mut self.out.clusters);
        clusters.clear();
        let mut rest = cases;
        while let [first, ..] = rest {
            let is_dense = |&(case, count): &(&Case, u64)| {
                case.value.abs_diff(first.value) < count * TABLE_SPREAD
            };
            let dense = rest.iter().zip(1..).take_while(is_dense).count();
            let (taken, cluster) = match dense >= TABLE_CASES {
                true => (dense, Cluster::Table(self.table(&rest[..dense]))),
                false => (1, Cluster::One(first.value, self.successor(first.edge as usize))),
            };
            clusters.push(cluster);
            rest = &rest[taken..];
        }
        self.search(&clusters, dispatch, true);
        self.out.clusters = clusters;
    }

    /// Tells the verifier that the next machine instruction jumps through `table`.
    pub fn note_jump_table(&mut self, table: Table) {
        self.note(Note::JumpTable(table));
    }

    fn table(&mut self, cases: &[Case]) -> Table {
        let (low, high) = (cases[0].value, cases[cases.len() - 1].value);
        let mut targets = vec![self.successor(0); high.abs_diff(low) as usize + 1];
        for case in cases {
            targets[case.value.abs_diff(low) as usize] = self.successor(case.edge as usize);
        }
        let entries = targets.len() as u32;
        Table { label: self.out.buffer.jump_table(targets.into_iter()), low, entries }
    }

    /// Recurses to the depth of the logarithm of the number of clusters.
    fn search(&mut self, clusters: &[Cluster], dispatch: &impl Dispatch<T>, ends_block: bool) {
        let default = self.successor(0);
        let is_single = |cluster: &Cluster| matches!(cluster, Cluster::One(..));
        if let [Cluster::Table(table)] = *clusters {
            dispatch.jump_through(self, table, default);
        } else if clusters.len() < TABLE_CASES && clusters.iter().all(is_single) {
            for cluster in clusters {
                if let Cluster::One(case, target) = *cluster {
                    dispatch.jump_if_equal(self, case, target);
                }
            }
            match ends_block {
                true => self.jump(default),
                false => self.out.buffer.branch(Branch::ALWAYS, default),
            }
        } else {
            let (below, above) = clusters.split_at(clusters.len() / 2);
            let (Cluster::One(bound, _) | Cluster::Table(Table { low: bound, .. })) = above[0];
            let upper_half = self.out.buffer.label();
            dispatch.jump_if_at_least(self, bound, upper_half);
            self.search(below, dispatch, false);
            self.out.buffer.bind(upper_half);
            self.search(above, dispatch, ends_block);
        }
    }
}

//! Where a jump to each block really goes, so that no jump leads to another.

use cranelift_entity::EntityRef;
use rootwise_lsra::{self as lsra, Effort, Origin, OutBlock, Step};

use super::{Emitter, Input, Label};
use crate::Target;
use crate::machine::Inst;

/// The one epilog that a part's other returns jump to. They all have their results in the same
/// registers, and no other root, so one map suits them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SharedEpilog {
    pub(crate) label: Label,
    owner: lsra::Inst,
}

/// The label of a block has the block's number.
#[inline]
pub(crate) fn own_label(block: OutBlock) -> Label {
    Label::new(block.index())
}

impl<T: Target> Emitter<'_, T> {
    /// Passes over each block that only jumps: to another block, a trap's stub or the epilog.
    pub(super) fn find_destinations(&mut self) {
        let Input { machine, allocation, options, parts, .. } = self.input;
        self.out.destinations.clear();
        self.out.destinations.extend(allocation.blocks().map(|_| self.out.buffer.label()));
        self.out.epilog = None;
        if options.effort == Effort::Low {
            return;
        }
        self.choose_epilog();
        for block in allocation.blocks().rev() {
            let steps = &allocation.steps()[allocation.block_steps(block)];
            let (Origin::Block(origin), &[Step::Inst(only)]) = (allocation.origin(block), steps)
            else {
                continue;
            };
            self.out.destinations[block.index()] = match machine.insts[only.index()] {
                Inst::Jump => match allocation.successors(origin)[0] {
                    // A later block's destination is final. An earlier block's is not known yet, but
                    // it stays in place unless it is empty too; leaving such a pair rules out cycles.
                    to if to > block || allocation.block_steps(to).len() > 1 => {
                        self.block_label(to)
                    }
                    _ => continue,
                },
                Inst::Trap(trap) => {
                    self.inst = only;
                    self.guard = parts.guard(machine.graph.blocks[origin].source);
                    self.trap(trap)
                }
                Inst::Return(_) if let Some(epilog) = self.out.epilog => epilog.label,
                _ => continue,
            };
        }
    }

    /// The most frequent return keeps its epilog.
    fn choose_epilog(&mut self) {
        let Input { machine, allocation, frame, .. } = self.input;
        if !frame.exists() || frame.saved().len() < T::SAVES_TO_SHARE_EPILOG {
            return;
        }
        let returns = allocation.blocks().filter_map(|block| {
            let Origin::Block(origin) = allocation.origin(block) else { return None };
            let data = &machine.graph.blocks[origin];
            let last = lsra::Inst::from_u32(data.insts.end - 1);
            let returns =
                data.edges.is_empty() && matches!(machine.insts[last.index()], Inst::Return(_));
            returns.then_some((data.frequency, block, last))
        });
        self.out.epilog = returns.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, block, owner)| {
            let is_alone = allocation.block_steps(block).len() == 1;
            let label = if is_alone { own_label(block) } else { self.out.buffer.label() };
            SharedEpilog { label, owner }
        });
    }

    pub(super) fn ret(&mut self) {
        match self.out.epilog {
            Some(SharedEpilog { label, owner }) if owner != self.inst => return self.jump(label),
            Some(SharedEpilog { label, .. }) => self.out.buffer.bind(label),
            None => {}
        }
        self.leave(|e| T::emit_epilog(e, None));
    }
}

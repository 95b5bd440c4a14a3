//! What the allocator is told of a part, besides its instructions: its values and its blocks.

use std::ops::Range;

use rootwise_ir::{self as ir, Op, Type};
use rootwise_lsra::{self as lsra, ValueInfo};

use super::{Lowering, Order, Placed};
use crate::machine::BlockData;
use crate::{Target, kinds};

#[inline]
pub(super) fn value_info(ty: Type, is_constant: bool) -> ValueInfo {
    let mut info = ValueInfo::new(kinds::class(ty), kinds::gc_kind(ty));
    (info.is_constant, info.is_wide) = (is_constant, ty == Type::V128);
    info
}

impl<T: Target> Lowering<'_, T> {
    pub(super) fn describe_blocks(&mut self, order: &Order, blocks: &[Placed], lengths: &[u32]) {
        let (function, parts) = (self.function, self.parts);
        self.machine.graph.blocks.reserve(blocks.len());
        let mut first_inst = 0;
        for (placed, length) in blocks.iter().zip(lengths.iter().rev()) {
            let first_edge = self.machine.graph.successors.len() as u32;
            let (own_edges, resumes) = match function.terminator(placed.block) {
                Op::Try(..) => (1, parts.resumes(placed.block)),
                Op::Leave(_) if parts.resumed_by(function, placed.block).is_some() => (0, &[][..]),
                _ => (usize::MAX, &[][..]),
            };
            let edges = function.edges(placed.block).iter().take(own_edges);
            let edges = edges.map(|edge| (function.target(edge), function.args(edge)));
            for (target, args) in edges.chain(resumes.iter().map(|it| (it.block, &[][..]))) {
                let args = self.list(args);
                self.machine.graph.successors.push(lsra::Block::from_u32(order.place(target)));
                self.machine.graph.arguments.push(args);
            }
            let is_entry = placed.block == self.part.entry;
            let params = self.list(if is_entry { &[] } else { function.params(placed.block) });
            let graph = &mut self.machine.graph;
            graph.blocks.push(BlockData {
                source: placed.block,
                insts: first_inst..first_inst + length,
                edges: first_edge..graph.successors.len() as u32,
                params,
                frequency: placed.frequency,
                is_resume: parts.is_resume(placed.block),
            });
            // Control comes to a resume as if from a call, even if nothing here can throw.
            self.machine.needs.calls |= !resumes.is_empty();
            first_inst += length;
        }
    }

    fn list(&mut self, values: &[ir::Value]) -> Range<u32> {
        let start = self.machine.graph.value_lists.len() as u32;
        for &value in values {
            let register = self.register(self.owner(value));
            self.machine.graph.value_lists.push(register);
        }
        start..self.machine.graph.value_lists.len() as u32
    }
}

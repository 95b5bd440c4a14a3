//! What the allocator is told of a part, besides its instructions: its values and its blocks.

use cranelift_entity::EntityRef;
use rootwise_ir::{self as ir, Constant, Function, Op, Type};
use rootwise_lsra::{self as lsra, ValueInfo};

use super::{Input, Lowering, Order, Placed, Usage, require_context};
use crate::machine::BlockData;
use crate::{Target, kinds};

/// Lists the values of a funclet, so that it costs nothing for those of the other parts.
pub(super) fn name_values(function: &Function, blocks: &[Placed], named: &mut Vec<ir::Value>) {
    for placed in blocks {
        named.extend_from_slice(function.params(placed.block));
        for &inst in function.insts(placed.block) {
            named.extend(function.results(inst).iter());
            function.for_each_operand(inst, |value| named.push(value));
        }
    }
    named.sort_unstable();
    named.dedup();
}

pub(super) fn describe_values(
    Input { function, host, part, .. }: Input<'_>,
    named: &[ir::Value],
    usage: &mut Vec<Usage>,
    infos: &mut Vec<ValueInfo>,
) -> Result<(), String> {
    let mut uses_context = false;
    infos.extend(named.iter().map(|&value| {
        uses_context |= function.constant(value) == Some(Constant::Context);
        value_info(function.ty(value), function.constant(value).is_some())
    }));
    let unused = named.iter().enumerate().map(|(number, &owner)| Usage {
        owner,
        register: lsra::Value::new(number),
        epoch: 0,
        uses: 0,
        wanted: false,
    });
    if part.is_funclet() {
        unused.for_each(|unused| usage[unused.owner.index()] = unused);
    } else {
        usage.clear();
        usage.extend(unused);
    }
    if uses_context { require_context(host) } else { Ok(()) }
}

#[inline]
pub(super) fn value_info(ty: Type, is_constant: bool) -> ValueInfo {
    ValueInfo {
        class: kinds::class(ty),
        kind: kinds::gc_kind(ty),
        is_constant,
        is_wide: ty == Type::V128,
    }
}

impl<T: Target> Lowering<'_, T> {
    pub(super) fn describe_blocks(&mut self, order: &Order, blocks: &[Placed], lengths: &[u32]) {
        let (function, graph) = (self.function, &mut self.machine.graph);
        let mut list = |values: &[ir::Value]| {
            let start = graph.value_lists.len() as u32;
            graph.value_lists.extend(values.iter().map(|value| self.usage[value.index()].register));
            start..graph.value_lists.len() as u32
        };
        let mut first_inst = 0;
        for (placed, length) in blocks.iter().zip(lengths.iter().rev()) {
            let first_edge = graph.successors.len() as u32;
            let (own_edges, resumes) = match function.terminator(placed.block) {
                Op::Try(..) => (1, self.parts.resumes(placed.block)),
                Op::Leave(_) if self.parts.resumed_by(function, placed.block).is_some() => {
                    (0, &[][..])
                }
                _ => (usize::MAX, &[][..]),
            };
            let edges = function.edges(placed.block).iter().take(own_edges);
            let edges = edges.map(|edge| (function.target(edge), function.args(edge)));
            for (target, args) in edges.chain(resumes.iter().map(|it| (it.block, &[][..]))) {
                graph.successors.push(lsra::Block::from_u32(order.place(target)));
                graph.arguments.push(list(args));
            }
            let is_entry = placed.block == self.part.entry;
            graph.blocks.push(BlockData {
                source: placed.block,
                insts: first_inst..first_inst + length,
                edges: first_edge..graph.successors.len() as u32,
                params: list(if is_entry { &[] } else { function.params(placed.block) }),
                loop_depth: placed.loop_depth,
                cold: placed.cold && !is_entry,
                is_resume: self.parts.is_resume(placed.block),
            });
            // Control comes to a resume as if from a call, even if nothing here can throw.
            self.machine.needs.calls |= !resumes.is_empty();
            first_inst += length;
        }
    }
}

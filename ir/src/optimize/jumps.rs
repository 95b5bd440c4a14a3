//! Jumps that need not be made.

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};

use super::flow::Flow;
use crate::{Block, Definition, Function, Op, Value};

/// How many blocks one jump is threaded through: one for each call that was inlined on its way.
const HOPS: usize = 4;

/// Where a jump brings a constant or a comparison to a block that only tests it, as an inlined
/// predicate does, puts the test in place of the jump. Says whether there was such a place.
pub(super) fn thread(function: &mut Function, flow: &Flow) -> bool {
    let mut is_hop = EntitySet::<Block>::new();
    is_hop.extend(flow.order().iter().copied().filter(|&it| only_passes_on(function, flow, it)));
    if is_hop.is_empty() {
        return false;
    }
    // What a block defines for others, a path that skips it would lack.
    for &block in flow.order() {
        for &inst in function.insts(block) {
            function.for_each_operand(inst, |value| {
                let home = match function.definition(value) {
                    Definition::Param(home) => Some(home),
                    Definition::Result(_) | Definition::Constant(_) => None,
                };
                home.filter(|&home| home != block).map(|home| is_hop.remove(home));
            });
        }
    }

    let mut has_changed = false;
    for &block in flow.order() {
        for _ in 0..HOPS {
            let Op::Jump(edges) = *function.terminator(block) else { break };
            let (target, args) = (function.target(edges.get(0)), function.args(edges.get(0)));
            if !is_hop.contains(target) || !args.iter().any(|&arg| is_decisive(function, arg)) {
                break;
            }
            let params = function.params(target).iter().copied();
            let passed: Vec<_> = params.zip(args.iter().copied()).collect();
            let test = function.duplicate(function.insts(target)[0]);
            let arg_of = |value| passed.iter().find(|it| it.0 == value).map_or(value, |it| it.1);
            function.map_operands_of(test, arg_of);
            function.schedule[function.blocks[block].insts.end as usize - 1] = test;
            has_changed = true;
        }
    }
    has_changed
}

fn only_passes_on(function: &Function, flow: &Flow, block: Block) -> bool {
    let (&[_], params @ ([_] | [_, _])) = (function.insts(block), function.params(block)) else {
        return false;
    };
    let is_brief = match *function.terminator(block) {
        Op::Branch(condition, _) => params.contains(&condition),
        Op::Jump(_) => true,
        _ => false,
    };
    let mut edges = function.edges(block).iter();
    is_brief
        && edges.all(|edge| function.args(edge).len() <= 8)
        && flow.entries_and_returns(block).1.is_empty()
        && !function.is_cold(block)
}

fn is_decisive(function: &Function, value: Value) -> bool {
    function.literal(value).is_some() || matches!(function.defining(value), Some(Op::Compare(..)))
}

/// Joins each block to the one before it, if that is its only way in and has no other way out.
pub(super) fn merge(function: &mut Function) {
    let mut arrivals = SecondaryMap::<Block, u32>::with_capacity(function.block_bound());
    for edge in function.blocks().iter().flat_map(|&block| function.edges(block).iter()) {
        arrivals[function.target(edge)] += 1;
    }
    let follower = |function: &Function, block| {
        let Op::Jump(edges) = *function.terminator(block) else { return None };
        Some(function.target(edges.get(0))).filter(|&next| {
            arrivals[next] == 1
                && function.params(next).is_empty()
                && function.is_cold(next) == function.is_cold(block)
        })
    };
    let mut follows = vec![false; function.block_bound()];
    for next in function.blocks().iter().filter_map(|&block| follower(function, block)) {
        follows[next.index()] = true;
    }
    if !follows.contains(&true) {
        return;
    }

    function.order.retain(|block| !follows[block.index()]);
    let mut schedule = Vec::with_capacity(function.schedule.len());
    for index in 0..function.order.len() {
        let (first, start) = (function.order[index], schedule.len() as u32);
        for block in std::iter::successors(Some(first), |&block| follower(function, block)) {
            schedule.truncate(schedule.len() - usize::from(block != first));
            schedule.extend_from_slice(function.insts(block));
        }
        function.blocks[first].insts = start..schedule.len() as u32;
    }
    function.schedule = schedule;
}

//! Jumps that need not be made.

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};

use crate::analysis::DepthFirst;
use crate::function::Aliases;
use crate::{Block, Definition, Function, Op, Type, Value};

/// How many blocks one jump is threaded through: one for each call that was inlined on its way.
const HOPS: usize = 4;

/// Where a jump brings a constant or a comparison to a block that only tests it, as an inlined
/// predicate does, puts the test in place of the jump.
pub(super) fn thread(function: &mut Function, walk: &mut DepthFirst) {
    let is_test = |&block: &Block| {
        matches!(function.terminator(block), Op::Branch(..)) && only_passes_on(function, block)
    };
    if !function.blocks().iter().any(is_test) {
        return;
    }
    walk.compute(function);
    let blocks = function.blocks().iter().copied();
    let mut is_hop = EntitySet::<Block>::new();
    is_hop.extend(blocks.filter(|&it| only_passes_on(function, it) && !walk.heads_loop(it)));
    // What a block defines for others, a path that skips it would lack.
    for &block in function.blocks() {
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

    for &block in walk.postorder() {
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
        }
    }
}

fn only_passes_on(function: &Function, block: Block) -> bool {
    let (&[_], params @ ([_] | [_, _])) = (function.insts(block), function.params(block)) else {
        return false;
    };
    let is_brief = match *function.terminator(block) {
        Op::Branch(condition, _) => params.contains(&condition),
        Op::Jump(_) => true,
        _ => false,
    };
    let mut edges = function.edges(block).iter();
    is_brief && edges.all(|edge| function.args(edge).len() <= 8) && !function.is_cold(block)
}

fn is_decisive(function: &Function, value: Value) -> bool {
    function.literal(value).is_some() || matches!(function.defining(value), Some(Op::Compare(..)))
}

/// Joins each block to the one before it, if that is its only way in and has no other way out. A
/// `byref` parameter is left to simplifying, which deals with what a slot's address makes impossible.
pub(super) fn merge(function: &mut Function) {
    let mut arrivals = SecondaryMap::<Block, u32>::with_capacity(function.block_bound());
    for edge in function.blocks().iter().flat_map(|&block| function.edges(block).iter()) {
        arrivals[function.target(edge)] += 1;
    }
    let follower = |function: &Function, block| {
        let Op::Jump(edges) = *function.terminator(block) else { return None };
        Some(function.target(edges.get(0))).filter(|&next| {
            arrivals[next] == 1
                && function.params(next).iter().all(|&it| function.ty(it) != Type::Byref)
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
    let mut aliases = Aliases::default();
    let mut schedule = Vec::with_capacity(function.schedule.len());
    for index in 0..function.order.len() {
        let (first, start) = (function.order[index], schedule.len() as u32);
        for block in std::iter::successors(Some(first), |&block| follower(function, block)) {
            if let Some(jump) = schedule.pop_if(|_| block != first) {
                let args = function.args(function.op(jump).edges().get(0));
                let pairs = function.params(block).iter().zip(args);
                pairs.for_each(|(&param, &arg)| aliases.set(param, arg));
            }
            schedule.extend_from_slice(function.insts(block));
        }
        function.blocks[first].insts = start..schedule.len() as u32;
    }
    function.schedule = schedule;
    if aliases.settle() {
        function.map_operands(|value| aliases.get(value));
    }
}

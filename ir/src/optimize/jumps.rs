//! Jumps that need not be made.

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use smallvec::SmallVec;

use crate::analysis::DepthFirst;
use crate::function::Aliases;
use crate::interpret::arithmetic;
use crate::{Block, Edges, Function, Op, Type, Value};

/// How many blocks one jump is threaded through: one for each call that was inlined on its way.
const HOPS: usize = 4;

/// Where a jump brings a constant or a comparison to a block that only tests it, as an inlined
/// predicate does, puts the test in place of the jump. Says whether it has, which may have left blocks
/// that nothing leads to.
pub(super) fn thread(function: &mut Function, walk: &mut DepthFirst) -> bool {
    let is_test = |block| {
        only_passes_on(function, block) && matches!(function.terminator(block), Op::Branch(..))
    };
    let may_be_decided = |&block: &Block| {
        let &Op::Jump(edges) = function.terminator(block) else { return false };
        let (target, args) = (function.target(edges.get(0)), function.args(edges.get(0)));
        let way = std::iter::successors(Some(target), |&it| match *function.terminator(it) {
            Op::Jump(edges) if only_passes_on(function, it) => Some(function.target(edges.get(0))),
            _ => None,
        });
        args.len() <= 2
            && args.iter().any(|&arg| is_decisive(function, arg))
            && way.take(HOPS).any(is_test)
    };
    if !function.blocks().iter().any(may_be_decided) {
        return false;
    }
    walk.compute(function);
    let blocks = function.blocks().iter().copied();
    let mut is_hop = EntitySet::<Block>::new();
    is_hop.extend(blocks.filter(|&it| only_passes_on(function, it) && !walk.heads_loop(it)));
    // What a block defines for others, a path that skips it would lack.
    let mut homes = SecondaryMap::<Value, Option<Block>>::new();
    for hop in is_hop.iter() {
        let defined =
            function.params(hop).iter().copied().chain(function.result(function.insts(hop)[0]));
        defined.for_each(|value| homes[value] = Some(hop));
    }
    for &block in function.blocks() {
        for &inst in function.insts(block) {
            function.for_each_operand(inst, |value| {
                homes[value].filter(|&home| home != block).map(|home| is_hop.remove(home));
            });
        }
    }

    let count = function.insts.len();
    for &block in walk.postorder() {
        (0..HOPS).all(|_| hop(function, block, &is_hop));
    }
    function.insts.len() > count
}

/// Takes the jump that ends `block` one block further, if it can.
fn hop(function: &mut Function, block: Block, is_hop: &EntitySet<Block>) -> bool {
    let Op::Jump(edges) = *function.terminator(block) else { return false };
    let (target, args) = (function.target(edges.get(0)), function.args(edges.get(0)));
    if !is_hop.contains(target) || !args.iter().any(|&arg| is_decisive(function, arg)) {
        return false;
    }
    let passed: SmallVec<[_; 2]> =
        function.params(target).iter().copied().zip(args.iter().copied()).collect();
    let arg_of = |value| passed.iter().find(|it| it.0 == value).map_or(value, |it| it.1);
    let (&last, first) = function.insts(target).split_last().expect("it has a terminator");
    let holds = match (first.first().map(|&inst| *function.op(inst)), *function.op(last)) {
        (Some(Op::Compare(condition, a, b)), _) => {
            let [Some(x), Some(y)] = [a, b].map(|it| function.literal(arg_of(it))) else {
                return false;
            };
            Some(arithmetic::compare(condition, Type::I64, x as u64, y as u64))
        }
        (_, Op::Branch(condition, _)) => function.literal(arg_of(condition)).map(|it| it != 0),
        _ => None,
    };
    let test = function.duplicate(last);
    function.map_operands_of(test, arg_of);
    if let (Some(holds), Op::Branch(_, edges)) = (holds, *function.op(test)) {
        function.insts[test].op = Op::Jump(Edges::new(edges.get(usize::from(!holds)), 1));
    }
    function.schedule[function.blocks[block].insts.end as usize - 1] = test;
    true
}

/// Whether a block only jumps on, or else tests a parameter, perhaps against an integer.
fn only_passes_on(function: &Function, block: Block) -> bool {
    let params @ ([_] | [_, _]) = function.params(block) else { return false };
    let passes =
        |value| function.edges(block).iter().any(|edge| function.args(edge).contains(&value));
    let is_brief = match (function.insts(block), *function.terminator(block)) {
        ([_], Op::Branch(condition, _)) => params.contains(&condition),
        ([_], Op::Jump(_)) => true,
        (&[first, _], Op::Branch(condition, _))
            if let Op::Compare(_, a, b) = *function.op(first) =>
        {
            function.result(first) == Some(condition)
                && params.contains(&a)
                && function.ty(a).is_int()
                && function.literal(b).is_some()
                && !passes(condition)
        }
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
    if function.blocks().len() == 1 {
        return;
    }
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

//! Loop inversion: a loop that tests at its top becomes a test, and a loop that tests at its bottom.
//!
//! ```text
//! head: branch c, body, done            guard: branch c, body, done
//! body: ...; jump head           =>     body:  ...; jump head
//!                                       head:  branch c, body, done
//! ```
//!
//! A round then takes one branch and not two, and since the body is sure to run once the loop is
//! entered, its invariant loads and checks can be hoisted.
//!
//! The header's values now have two definitions. Their other uses all lie under the header's children
//! in the dominator tree, and an edge into a child comes from the header or from under a child. So
//! each child takes all of them as parameters, and each such edge passes on those that it has. The
//! parameters that turn out idle are removed with all others.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;

use super::flow::Flow;
use crate::{Block, Effect, Function, Op, Value};

/// The most instructions in a header that is copied.
const LONGEST_HEADER: usize = 8;

/// The most arguments that are added for one loop.
const MOST_ARGUMENTS: usize = 512;

/// Says whether it inverted any loop.
pub(super) fn run(function: &mut Function, flow: &Flow) -> bool {
    let headers = flow.headers().iter().copied();
    let headers: Vec<_> = headers.filter(|&header| gains(function, flow, header)).collect();
    if headers.is_empty() {
        return false;
    }
    let mut is_inverted = vec![false; function.block_bound()];
    headers.iter().for_each(|header| is_inverted[header.index()] = true);
    pass_values_down(function, flow, &is_inverted);

    // The guard takes the header's place, and the header follows the last block that jumps to it.
    let mut guards = SecondaryMap::<Block, PackedOption<Block>>::new();
    let mut followers = SecondaryMap::<Block, PackedOption<Block>>::new();
    for &header in &headers {
        guards[header] = function.duplicate_block(header).into();
        let latch = flow.arrivals(header).iter().rfind(|it| jumps(function, it.from));
        followers[latch.expect("a jump closes the loop").from] = header.into();
    }
    for &header in &headers {
        let guard = guards[header].expect("it has one");
        for &entry in flow.entries_and_returns(header).0 {
            function.edges[entry.edge].target = guard;
        }
    }
    let placed =
        |&block: &Block| [guards[block].expand().or(Some(block)), followers[block].expand()];
    function.order = function.order.iter().flat_map(placed).flatten().collect();
    true
}

fn jumps(function: &Function, block: Block) -> bool {
    matches!(function.terminator(block), Op::Jump(_))
}

fn gains(function: &Function, flow: &Flow, header: Block) -> bool {
    let Op::Branch(_, edges) = *function.terminator(header) else { return false };
    let insts = function.insts(header);
    let stays = |edge| {
        let target = function.target(edge);
        target == header || flow.enclosing(target) == Some(header)
    };
    let arrivals = flow.children(header).map(|child| flow.arrivals(child).len());
    insts.len() <= LONGEST_HEADER
        && insts.iter().all(|&inst| function.op(inst).effect() != Effect::Ordered)
        && stays(edges.get(0)) != stays(edges.get(1))
        && flow.entries_and_returns(header).1.iter().any(|it| jumps(function, it.from))
        && flow.entries_and_returns(header).1.iter().all(|it| it.from != header)
        && !function.is_cold(header)
        && !flow.is_tangled(header)
        // A header's copy has edges that `flow` does not know, so none may lead to a new guard.
        && edges.iter().map(|edge| function.target(edge)).all(|target| {
            !flow.is_header(target) || flow.dominates(target, header)
        })
        && flow.children(header).all(|child| !flow.is_header(child))
        && arrivals.sum::<usize>() * values_of(function, header).len() <= MOST_ARGUMENTS
}

fn values_of(function: &Function, header: Block) -> SmallVec<[Value; 16]> {
    let results = function.insts(header).iter().filter_map(|&inst| function.result(inst));
    function.params(header).iter().copied().chain(results).collect()
}

fn pass_values_down(function: &mut Function, flow: &Flow, is_inverted: &[bool]) {
    let mut current = SecondaryMap::<Value, PackedOption<Value>>::new();
    let inverted_parent = |block| flow.parent(block).filter(|parent| is_inverted[parent.index()]);
    for &block in flow.order() {
        for value in inverted_parent(block).map(|it| values_of(function, it)).unwrap_or_default() {
            current[value] = function.add_param(block, function.ty(value)).into();
        }
        let renamed = |value| current[value].expand().unwrap_or(value);
        function.map_operands_in(block, renamed);
        for edge in function.edges(block).iter() {
            if let Some(header) = inverted_parent(function.target(edge)) {
                let values = values_of(function, header).into_iter().map(renamed);
                function.edges[edge].args.extend(values, &mut function.lists);
            }
        }
    }
}

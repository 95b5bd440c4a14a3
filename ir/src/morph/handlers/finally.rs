//! A `finally` becomes a `fault`, and a copy of it for each block that its body leaves to.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use hashbrown::HashMap;

use crate::analysis::{Dominators, Scope, ScopeKind, Scopes};
use crate::function::BlockData;
use crate::{Block, Clause, Edge, Error, Function, Op, Value, limits};

/// One `finally`, which holds no other.
#[derive(Default)]
struct Finally {
    blocks: Vec<Block>,
    /// The edges that leave its body, by their target.
    exits: BTreeMap<Block, Vec<Edge>>,
}

pub(crate) fn copy_finally_handlers(function: &mut Function) -> Result<(), Error> {
    let (mut scopes, most_insts) =
        (Scopes::default(), function.inst_count() + limits::FINALLY_COPIES);
    loop {
        scopes.compute(function)?;
        let innermost = find_innermost(function, &scopes);
        if innermost.is_empty() {
            return Ok(());
        }
        let mut copies = SecondaryMap::<Block, Vec<Block>>::new();
        for (scope, Finally { blocks, exits }) in innermost {
            for (target, edges) in exits {
                let copy = copy(function, &scopes, scope, &blocks, target);
                edges.into_iter().for_each(|edge| function.edges[edge].target = copy[0]);
                copies[scopes[scope].entry].extend(copy);
                if function.schedule.len() > most_insts {
                    let cause = format!(
                        "copies of its `finally` handlers take over {} instructions",
                        limits::FINALLY_COPIES
                    );
                    return Err(Error::in_item(function.name(), cause));
                }
            }
            if let Op::Try(clauses, _) = *function.terminator(scopes[scope].opener) {
                function.clauses[clauses] = [Clause::Fault].into();
            }
        }
        let with_copies = |&block: &Block| copies[block].iter().copied().chain([block]);
        function.order = function.order.iter().flat_map(with_copies).collect();
        // A handler that never ends leads nowhere.
        function.drop_unreachable(&Dominators::new(function));
    }
}

fn find_innermost(function: &Function, scopes: &Scopes) -> BTreeMap<Scope, Finally> {
    let mut nearest = SecondaryMap::<Scope, Option<Scope>>::new();
    let mut found = BTreeMap::new();
    for (scope, data) in scopes.iter().skip(1) {
        nearest[scope] = nearest[data.parent];
        if data.kind == ScopeKind::Handler(Clause::Finally) {
            nearest[scope].replace(scope).and_then(|outer| found.remove(&outer));
            found.insert(scope, Finally::default());
        }
    }
    for &block in function.blocks() {
        let scope = scopes.of(block);
        if let Some(finally) = nearest[scope].and_then(|it| found.get_mut(&it)) {
            finally.blocks.push(block);
        }
        if let Op::Leave(edges) = *function.terminator(block)
            && let Some(finally) = scopes.finally_of(scope).and_then(|it| found.get_mut(&it))
        {
            finally.exits.entry(function.target(edges.get(0))).or_default().push(edges.get(0));
        }
    }
    found
}

/// Copies the `blocks` of the handler `scope`, so that they go on to `target`. Gives the new blocks.
/// The first is their entry, and takes the arguments for `target`.
fn copy(
    function: &mut Function,
    scopes: &Scopes,
    scope: Scope,
    blocks: &[Block],
    target: Block,
) -> Vec<Block> {
    let mut values = HashMap::<Value, Value>::new();
    let mut places = HashMap::new();
    for &block in blocks {
        let (start, cold) = (function.schedule.len() as u32, function.is_cold(block));
        let new = function.blocks.push(BlockData { cold, ..BlockData::default() });
        for param in function.params(block).to_vec() {
            values.insert(param, function.add_param(new, function.ty(param)));
        }
        for index in function.blocks[block].insts.clone() {
            let inst = function.schedule[index as usize];
            let twin = function.duplicate(inst);
            function.schedule.push(twin);
            values.extend(function.results(inst).iter().zip(function.results(twin).iter()));
        }
        function.blocks[new].insts = start..function.schedule.len() as u32;
        places.insert(block, new);
    }

    let entry = places[&scopes[scope].entry];
    let args = function.copy_params(target, entry);
    for &block in blocks {
        let new = places[&block];
        function.map_operands_in(new, |value| values.get(&value).copied().unwrap_or(value));
        for edge in function.edges(new).iter() {
            function.edges[edge].target = places[&function.target(edge)];
        }
        if (function.terminator(new), scopes.of(block)) == (&Op::EndFinally, scope) {
            let last = *function.insts(new).last().expect("it has ended");
            function.insts[last].op = Op::Jump(function.add_edges([(target, &args[..])]));
        }
    }
    let rest = blocks.iter().map(|block| places[block]).filter(|&new| new != entry);
    [entry].into_iter().chain(rest).collect()
}

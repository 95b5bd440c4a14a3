//! Loop-invariant motion: what is the same in every round moves to a new block before the loop.
//!
//! Plain arithmetic may move from any block that runs in every round. Anything that is safe only
//! where it stands must be *sure* to run once the loop is entered: no branch or check that stays
//! behind comes before it. A check must not pass a store either.
//!
//! Each value that moves takes a register for the whole loop, so few do, and by one loop only.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, SecondaryMap};

use super::alias::{Classes, Reach};
use super::flow::Flow;
use crate::{Binary, Block, Effect, Function, Inst, Op, TagOp, Unary};

/// The most values that leave one loop.
const MOST_VALUES: u8 = 6;

/// Of a loop with more edges back to its header than this, only the header is looked at.
const LATCHES: usize = 8;

/// What has stayed in the loop, on the way from its start to some place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Passed {
    Nothing,
    Stores,
    #[default]
    WaysOut,
}

pub(super) fn run(function: &mut Function, flow: &Flow, reach: &Reach) {
    if flow.headers().is_empty() {
        return;
    }
    let written = reach.written_by_loops(function, flow);
    // The place of the first block in which each value is available on entry.
    let mut available = vec![0; function.value_bound()];
    let mut passed_by_end = vec![Passed::WaysOut; function.block_bound()];
    let mut moved_values = vec![0; function.block_bound()];
    let mut moved = Vec::new();
    for &block in flow.order() {
        let after = flow.place(block) + 1;
        function.params(block).iter().for_each(|param| available[param.index()] = after);
        let header = flow.innermost(block).filter(|&it| runs_each_round(function, flow, block, it));
        let Some(header) = header else {
            let results = function.insts(block).iter().flat_map(|&it| function.results(it).iter());
            results.for_each(|result| available[result.index()] = after);
            continue;
        };
        let mut passed = match flow.arrivals(block) {
            _ if header == block => Passed::Nothing,
            [only] if flow.innermost(only.from) == Some(header) => passed_by_end[only.from.index()],
            _ => Passed::WaysOut,
        };
        let (range, mut open_regions) = (function.blocks[block].insts.clone(), 0);
        let mut kept = range.start as usize;
        for index in range.clone() {
            let inst = function.schedule[index as usize];
            let (results, count) = (function.results(inst), &mut moved_values[header.index()]);
            let mut moves = open_regions == 0 && (results.is_empty() || *count < MOST_VALUES);
            function.for_each_operand(inst, |value| {
                moves &= available[value.index()] <= flow.place(header);
            });
            moves = moves && may_move(function, reach, inst, passed, written[header]);
            let from = if moves { flow.place(header) } else { after };
            results.iter().for_each(|result| available[result.index()] = from);
            if moves {
                *count += results.len() as u8;
                moved.push((header, inst));
                continue;
            }
            function.schedule[kept] = inst;
            kept += 1;
            let op = function.op(inst);
            open_regions += i32::from(*op == Op::NoGcBegin) - i32::from(*op == Op::NoGcEnd);
            passed = passed.max(match (*op, op.effect()) {
                (Op::Jump(_), _) | (_, Effect::None) => Passed::Nothing,
                (Op::Store(_, address, _), _) if !address.checked => Passed::Stores,
                _ => Passed::WaysOut,
            });
        }
        function.blocks[block].insts = range.start..kept as u32;
        passed_by_end[block.index()] = passed;
    }
    add_preheaders(function, flow, moved);
}

fn runs_each_round(function: &Function, flow: &Flow, block: Block, header: Block) -> bool {
    let latches = flow.entries_and_returns(header).1;
    !flow.is_tangled(header)
        && !function.is_cold(block)
        && (block == header
            || latches.len() <= LATCHES && latches.iter().all(|it| flow.dominates(block, it.from)))
}

fn may_move(
    function: &Function,
    reach: &Reach,
    inst: Inst,
    passed: Passed,
    written: Classes,
) -> bool {
    let op = function.op(inst);
    let is_sure =
        passed <= if op.effect() == Effect::Traps { Passed::Nothing } else { Passed::Stores };
    // Across a call a value is spilled, or takes a register that the prolog must save.
    let has_room = written != Classes::ALL;
    match *op {
        Op::Load(storage, address) => {
            is_sure && !written.meets(reach.of_access(function, inst, storage, address))
        }
        Op::CheckNull(_) | Op::CheckBounds(..) | Op::TrapIf(..) | Op::Divide { .. } => is_sure,
        Op::Checked(..)
        | Op::AddressOf(_)
        | Op::Distance(..)
        | Op::Tag(TagOp::UnwrapRef | TagOp::UnwrapBits | TagOp::WrapBits, _) => is_sure && has_room,
        Op::Binary(Binary::FloatDiv, ..) | Op::Unary(Unary::Sqrt, _) | Op::ThreadAddress(_) => true,
        Op::Unary(..)
        | Op::Binary(..)
        | Op::Select(..)
        | Op::Vector { .. }
        | Op::Tag(TagOp::WrapRef | TagOp::TagOf, _) => has_room,
        Op::Convert(..) => has_room && op.effect() == Effect::None,
        // A comparison is free where its user is. The rest have effects.
        _ => false,
    }
}

/// Gives each loop that instructions have left a block for them, which takes over its entries.
fn add_preheaders(function: &mut Function, flow: &Flow, mut moved: Vec<(Block, Inst)>) {
    if moved.is_empty() {
        return;
    }
    moved.sort_by_key(|&(header, _)| header);
    let mut preheaders = SecondaryMap::<Block, PackedOption<Block>>::new();
    for group in moved.chunk_by(|a, b| a.0 == b.0) {
        let (header, last) = group[group.len() - 1];
        let (preheader, entries) =
            (function.add_block_like(header), flow.entries_and_returns(header).0);
        let args = match entries {
            [only] => std::mem::take(&mut function.edges[only.edge].args)
                .as_slice(&function.lists)
                .to_vec(),
            _ => function.copy_params(header, preheader),
        };
        entries.iter().for_each(|entry| function.edges[entry.edge].target = preheader);
        let jump = Op::Jump(function.add_edges([(header, &args[..])]));
        let jump = function.add_inst(jump, &[], function.insts[last].position);
        function.fill_block(preheader, group.iter().map(|&(_, inst)| inst).chain([jump]));
        preheaders[header] = preheader.into();
    }
    let placed = |&block: &Block| preheaders[block].expand().into_iter().chain([block]);
    function.order = function.order.iter().flat_map(placed).collect();
}

//! What the builder and the passes keep true by construction, so that the validator takes it for granted.
//! Every index is already known to lie within its table.

use cranelift_entity::{EntityRef, EntitySet};

use crate::analysis::Dominators;
use crate::validate::{self, validate};
use crate::{Block, Constant, Definition, Effect, Function, Inst, Op, Param, Type, Value};

pub(super) fn check(function: &Function) -> Result<(), String> {
    let wrong = |part| format!("in `{}`: its {part} are not sound", function.name());
    let require = |holds: bool, part| if holds { Ok(()) } else { Err(wrong(part)) };
    require(has_sound_blocks(function), "blocks")?;
    require(has_sound_edges(function), "edges")?;
    require(has_sound_values(function), "values")?;
    require(has_sound_parameters(function), "parameters")?;
    require(function.slots().all(|(_, layout)| layout.tail().is_none()), "slots")?;
    let nests = function.inlined.iter().all(|(inner, it)| it.call.inlined < Some(inner));
    require(nests, "inlined calls")?;
    // The typing rules follow a pointer to its origin, so they need to know that there is one.
    let verdict = validate::flow(function, &Dominators::new(function));
    verdict.and_then(|()| validate(function)).map_err(|error| error.to_string())
}

fn scheduled(function: &Function) -> impl Iterator<Item = Inst> {
    function.blocks().iter().flat_map(|&block| function.insts(block)).copied()
}

/// Whether no item comes twice.
fn are_distinct<K: EntityRef>(mut items: impl Iterator<Item = K>) -> bool {
    let mut seen = EntitySet::new();
    items.all(|item| seen.insert(item))
}

fn has_sound_blocks(function: &Function) -> bool {
    let ends = |&block: &Block| {
        let mut ops = function.insts(block).iter().rev().map(|&inst| function.op(inst));
        ops.next().is_some_and(|last| last.effect() == Effect::EndsBlock)
            && ops.all(|op| op.effect() != Effect::EndsBlock)
    };
    function.blocks.values().all(|block| block.insts.end as usize <= function.schedule.len())
        && !function.blocks().is_empty()
        && are_distinct(function.blocks().iter().copied())
        && are_distinct(scheduled(function))
        && function.blocks().iter().all(ends)
}

fn has_sound_edges(function: &Function) -> bool {
    let mut listed = EntitySet::new();
    listed.extend(function.blocks().iter().copied());
    let has_enough = |&block: &Block| match *function.terminator(block) {
        Op::Jump(edges) | Op::Leave(edges) => edges.len() == 1,
        Op::Branch(_, edges) => edges.len() == 2,
        Op::Switch(_, cases, edges) => {
            function[cases].is_sorted_by_key(|case| case.value)
                && function[cases].iter().all(|case| (case.edge as usize) < edges.len())
        }
        Op::Try(clauses, edges) => {
            edges.len() == 1 + function[clauses].iter().map(|it| it.edges()).sum::<usize>()
        }
        _ => true,
    };
    let edges = || function.blocks().iter().flat_map(|&block| function.edges(block).iter());
    are_distinct(edges())
        && edges().all(|edge| listed.contains(function.target(edge)))
        && function.blocks().iter().all(has_enough)
}

/// Each value that is used is defined where it says that it is, and nowhere else.
fn has_sound_values(function: &Function) -> bool {
    let mut defined = EntitySet::new();
    let mut define = |value: Value, definition| {
        function.types.is_valid(value)
            && function.definition(value) == definition
            && defined.insert(value)
    };
    let defines_all = function.blocks().iter().all(|&block| {
        let is_struct = |param| block == function.entry() && function.constant(param).is_some();
        let mut params = function.params(block).iter().filter(|&&param| !is_struct(param));
        params.all(|&param| define(param, Definition::Param(block)))
            && function.insts(block).iter().all(|&inst| {
                function.results(inst).iter().all(|result| define(result, Definition::Result(inst)))
            })
    });
    let mut is_sound = defines_all
        && function.types.iter().all(|(value, &ty)| {
            function.constant(value).is_none_or(|constant| is_of_type(function, constant, ty))
        });
    for inst in scheduled(function) {
        function.for_each_operand(inst, |value| {
            is_sound &= match function.constant(value) {
                Some(Constant::Slot(slot)) => !function.slots[slot].is_removed,
                Some(_) => true,
                None => defined.contains(value),
            };
        });
    }
    is_sound
}

fn is_of_type(function: &Function, constant: Constant, ty: Type) -> bool {
    match constant {
        Constant::Bits(bits) if matches!(ty, Type::Ref | Type::Byref) => bits == 0,
        Constant::Bits(bits) => ty.bits() >= 64 || bits >> ty.bits() == 0,
        Constant::Vector(vector) => ty == Type::V128 && function[vector] >> 64 != 0,
        Constant::Symbol(_) | Constant::Context => ty == Type::I64,
        Constant::Slot(_) => ty == Type::Byref,
    }
}

/// Those of the entry block are the signature's, but that a struct's is the address of its own slot.
fn has_sound_parameters(function: &Function) -> bool {
    let (params, declared) = (function.params(function.entry()), &function.signature().params);
    let suits = |(&value, param): (&Value, &Param)| match (function.constant(value), &param.layout)
    {
        (Some(Constant::Slot(slot)), Some(layout)) => function[slot] == *layout,
        (None, None) => function.ty(value) == param.ty,
        _ => false,
    };
    params.len() == declared.len()
        && are_distinct(params.iter().copied())
        && params.iter().zip(declared).all(suits)
}

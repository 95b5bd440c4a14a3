//! Making handlers fit to be compiled apart, as funclets.
//!
//! A funclet shares its function's slots and nothing else. So before the sweep each `finally` is
//! copied onto the paths that leave its body normally, where it is ordinary code; and after the sweep
//! each value that would enter or leave a funclet goes through a slot.

mod finally;

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, SecondaryMap};
pub(super) use finally::copy_finally_handlers;

use crate::analysis::{Dominators, Scopes, live_into};
use crate::function::{BlockData, Position};
use crate::ssa::Variables;
use crate::{Block, Definition, Error, Function, Op, Value, Variable};

/// Gives a home to each value that is live where no register is: at the start of a funclet, or where
/// a catch resumes. It is written where it is defined and read back only there, so the paths that
/// throw nothing keep it in a register.
pub(super) fn separate_funclets(function: &mut Function) -> Result<(), Error> {
    let mut scopes = Scopes::default();
    scopes.compute(function)?;
    let mut is_entry = add_resume_blocks(function, &scopes);
    for (scope, data) in scopes.iter().skip(1) {
        is_entry[data.entry] |= data.part == scope;
    }

    // Where each value is defined: its block, and how many instructions come before it is.
    let mut places = SecondaryMap::<Value, Option<(Block, u32)>>::new();
    for &block in function.blocks() {
        function.params(block).iter().for_each(|&param| places[param] = Some((block, 0)));
        for (&inst, after) in function.insts(block).iter().zip(1..) {
            function.results(inst).iter().for_each(|result| places[result] = Some((block, after)));
        }
    }
    let mut reads = Vec::new();
    for &block in function.blocks() {
        for &inst in function.insts(block) {
            function.for_each_operand(inst, |value| {
                let is_far = places[value].is_some_and(|(home, _)| home != block);
                reads.extend(is_far.then_some((value.index(), block)));
            });
        }
    }
    let written = places.iter().filter_map(|(value, place)| Some((value.index(), (*place)?.0)));
    let writes: Vec<_> = written.collect();
    let crossing = live_into(function, function.value_bound(), &reads, &writes, |it| is_entry[it])?;

    let mut variables = Variables::default();
    let mut variable_of = SecondaryMap::<Value, PackedOption<Variable>>::new();
    let mut wanted = Vec::new();
    for (value, block) in crossing.into_iter().map(|(number, block)| (Value::new(number), block)) {
        let variable = variable_of[value].expand().unwrap_or_else(|| {
            let variable = variables.declared.push((function.ty(value), None));
            let (home, index) = places[value].expect("it is no constant");
            let position = match function.definition(value) {
                Definition::Result(inst) => function.insts[inst].position,
                Definition::Param(_) | Definition::Constant(_) => Position::default(),
            };
            variables.write(variable, value, (home, index), position);
            variable
        });
        variable_of[value] = variable.into();
        wanted.push((variable, block));
    }
    for (number, block) in reads {
        if let Some(variable) = variable_of[Value::new(number)].expand() {
            variables.read(function, variable, block, Position::default());
        }
    }
    for index in 0..function.order.len() {
        let block = function.order[index];
        function.map_operands_in(block, |value| {
            variable_of[value].expand().map_or(value, |variable| variables.latest(variable, block))
        });
    }
    variables.read_back(function, &wanted);
    variables.resolve(function, &Dominators::new(function))
}

/// Makes each `leave` of a catch go to a block of its own, with no arguments. Marks those blocks.
fn add_resume_blocks(function: &mut Function, scopes: &Scopes) -> SecondaryMap<Block, bool> {
    let mut is_resume = SecondaryMap::new();
    for block in std::mem::take(&mut function.order) {
        function.order.push(block);
        let last = *function.insts(block).last().expect("it has ended");
        if let Op::Leave(edges) = *function.op(last)
            && scopes[scopes.of(block)].kind.catches()
        {
            let jump = function.add_inst(Op::Jump(edges), &[], function.insts[last].position);
            let start = function.schedule.len() as u32;
            function.schedule.push(jump);
            let resume =
                function.blocks.push(BlockData { insts: start..start + 1, ..BlockData::default() });
            function.insts[last].op = Op::Leave(function.add_edges([(resume, &[][..])]));
            function.order.push(resume);
            is_resume[resume] = true;
        }
    }
    is_resume
}

//! Making handlers fit to be compiled apart, as funclets.
//!
//! A funclet shares its function's slots and nothing else. So before the sweep each `finally` is
//! copied onto the paths that leave its body normally, where it is ordinary code; and after the sweep
//! each value that would enter or leave a funclet goes through a slot.

mod finally;

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, SecondaryMap};
use hashbrown::HashMap;

pub(crate) use finally::copy_finally_handlers;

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

/// Makes each catch leave once for each block that it goes on to, by way of a new block with no
/// parameters. Marks those.
fn add_resume_blocks(function: &mut Function, scopes: &Scopes) -> SecondaryMap<Block, bool> {
    let (mut is_resume, mut exits) = (SecondaryMap::new(), HashMap::new());
    for block in std::mem::take(&mut function.order) {
        function.order.push(block);
        let (last, scope) =
            (*function.insts(block).last().expect("it has ended"), scopes.of(block));
        let (Op::Leave(edges), true) = (*function.op(last), scopes[scope].kind.catches()) else {
            continue;
        };
        let (target, position) = (function.target(edges.get(0)), function.insts[last].position);
        let exit = *exits.entry((scope, target)).or_insert_with(|| {
            let [exit, resume] = [(); 2].map(|()| function.blocks.push(BlockData::default()));
            let args = function.copy_params(target, exit);
            let leave = Op::Leave(function.add_edges([(resume, &[][..])]));
            let jump = Op::Jump(function.add_edges([(target, &args[..])]));
            for (block, op) in [(exit, leave), (resume, jump)] {
                let (inst, start) =
                    (function.add_inst(op, &[], position), function.schedule.len() as u32);
                function.schedule.push(inst);
                function.blocks[block].insts = start..start + 1;
                function.order.push(block);
            }
            is_resume[resume] = true;
            exit
        });
        function.edges[edges.get(0)].target = exit;
        function.insts[last].op = Op::Jump(edges);
    }
    is_resume
}

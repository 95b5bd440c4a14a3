//! Dead code: instructions and block parameters on which no effect depends, even round a loop.

use std::iter::successors;

use cranelift_entity::EntityRef;

use crate::entities::Lists;
use crate::{Address, Definition, Effect, Function, Op, Value, ValueList};

#[derive(Debug, Default)]
pub(super) struct Buffers {
    is_live: Vec<bool>,
    pending: Vec<Value>,
    /// The arguments of each parameter, as a list through `arguments`. Both count from 1.
    last_argument: Vec<u32>,
    arguments: Vec<(Value, u32)>,
    kept: Vec<Value>,
}

pub(super) fn remove(function: &mut Function, buffers: &mut Buffers) {
    mark(function, buffers);
    let Buffers { is_live, kept, .. } = buffers;
    let is_live = |value: Value| is_live[value.index()];

    for index in 0..function.order.len() {
        for edge in function.edges(function.order[index]).iter() {
            let pairs = function.params(function.target(edge)).iter().zip(function.args(edge));
            kept.clear();
            kept.extend(pairs.filter(|&(&param, _)| is_live(param)).map(|(_, &arg)| arg));
            shorten(&mut function.edges[edge].args, kept, &mut function.lists);
        }
    }
    for index in 1..function.order.len() {
        let block = function.order[index];
        kept.clear();
        kept.extend(function.params(block).iter().copied().filter(|&param| is_live(param)));
        shorten(&mut function.blocks[block].params, kept, &mut function.lists);
    }
    // Of these only the check is left, which the next access may then make.
    for &inst in &function.schedule {
        let data = &mut function.insts[inst];
        if let Op::AddressOf(Address { base, checked: true, .. }) = data.op
            && !data.first_result.expand().is_some_and(is_live)
        {
            (data.op, data.first_result) = (Op::CheckNull(base), None.into());
        }
    }
    function.retain_insts(|function, inst| {
        function.op(inst).effect() != Effect::None || function.result(inst).is_some_and(is_live)
    });
}

fn shorten(list: &mut ValueList, kept: &[Value], lists: &mut Lists) {
    if kept.len() < list.len(lists) {
        list.as_mut_slice(lists)[..kept.len()].copy_from_slice(kept);
        list.truncate(kept.len(), lists);
    }
}

fn mark(function: &Function, buffers: &mut Buffers) {
    let Buffers { is_live, pending, last_argument, arguments, .. } = buffers;
    is_live.clear();
    is_live.resize(function.value_bound(), false);
    last_argument.clear();
    last_argument.resize(function.value_bound(), 0);
    arguments.clear();
    for &block in function.blocks() {
        for edge in function.edges(block).iter() {
            for (&arg, param) in
                function.args(edge).iter().zip(function.params(function.target(edge)))
            {
                arguments.push((arg, last_argument[param.index()]));
                last_argument[param.index()] = arguments.len() as u32;
            }
        }
    }
    let argument = |number: u32| number.checked_sub(1).map(|index| arguments[index as usize]);

    let mut need = |value: Value, pending: &mut Vec<Value>| {
        if !std::mem::replace(&mut is_live[value.index()], true) {
            pending.push(value);
        }
    };
    for &inst in function.blocks().iter().flat_map(|&block| function.insts(block)) {
        let op = function.op(inst);
        if op.effect() != Effect::None {
            op.for_each_operand(&function.lists, |operand| need(operand, pending));
        }
        while let Some(value) = pending.pop() {
            match function.definition(value) {
                Definition::Result(inst) => {
                    function.op(inst).for_each_operand(&function.lists, |it| need(it, pending));
                }
                Definition::Param(_) => {
                    let last = argument(last_argument[value.index()]);
                    successors(last, |it| argument(it.1)).for_each(|(arg, _)| need(arg, pending));
                }
                Definition::Constant(_) => {}
            }
        }
    }
}

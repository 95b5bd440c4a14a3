//! The rules that relate blocks: edges match their targets, and definitions dominate uses.

use cranelift_entity::SecondaryMap;

use super::typing::check_values;
use crate::analysis::Dominators;
use crate::{Block, Definition, Error, Function, Inst, Op, Value};

pub(crate) fn flow(function: &Function, dominators: &Dominators) -> Result<(), Error> {
    let availability = Availability::new(function, dominators);
    for &block in function.blocks() {
        if !dominators.is_reachable(block) {
            return Err(Error::in_block(function, block, None, "the block is unreachable"));
        }
        for (index, &inst) in function.insts(block).iter().enumerate() {
            let mut outcome = check_edges(function, inst);
            function.for_each_operand(inst, |value| {
                if outcome.is_ok() {
                    outcome = availability.check(value, block, index);
                }
            });
            outcome.map_err(|cause| Error::at_inst(function, inst, cause))?;
        }
    }
    Ok(())
}

fn check_edges(function: &Function, inst: Inst) -> Result<(), String> {
    function.op(inst).edges().iter().try_for_each(|edge| {
        let target = function.target(edge);
        if target == function.entry() {
            return Err(
                "nothing may jump to the entry block; start the loop in a second one".into()
            );
        }
        if let Op::Try(_, edges) = *function.op(inst)
            && edge != edges.get(0)
            && !function.params(target).is_empty()
        {
            return Err("a handler's first block has no parameters; read `exception` in it".into());
        }
        let taker = std::fmt::from_fn(|f| write!(f, "block {}", function.describe_block(target)));
        let params = function.params(target).iter().map(|&param| function.ty(param));
        check_values(function, taker, function.args(edge), params)
    })
}

/// Answers whether a value has been defined on every path to a place.
pub(crate) struct Availability<'a> {
    function: &'a Function,
    dominators: &'a Dominators,
    places: SecondaryMap<Inst, Option<(Block, usize)>>,
}

impl<'a> Availability<'a> {
    pub(crate) fn new(function: &'a Function, dominators: &'a Dominators) -> Self {
        let mut places = SecondaryMap::new();
        places.resize(function.insts.len());
        for &block in function.blocks() {
            for (index, &inst) in function.insts(block).iter().enumerate() {
                places[inst] = Some((block, index));
            }
        }
        Self { function, dominators, places }
    }

    /// Checks a use of `value` by the instruction at `index` of `block`.
    pub(crate) fn check(&self, value: Value, block: Block, index: usize) -> Result<(), String> {
        let available = match self.function.definition(value) {
            Definition::Constant(_) => true,
            Definition::Param(home) => self.dominators.dominates(home, block),
            Definition::Result(inst) => self.places[inst].is_some_and(|(home, at)| {
                if home == block { at < index } else { self.dominators.dominates(home, block) }
            }),
        };
        match available {
            true => Ok(()),
            false => Err(format!(
                "{} is not defined on every path to this use",
                self.function.describe_value(value)
            )),
        }
    }
}

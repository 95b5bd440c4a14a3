//! What the reference host knows of its module's functions, for inlining.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use rootwise_ir::host::{Guard, Guess};
use rootwise_ir::{Function, Module, Signature, Symbol, limits};

/// With more candidates than this, none is likely.
const FEW: usize = 2;

#[derive(Debug, Default)]
pub(super) struct Bodies {
    /// The functions that the module names, and that may be small enough.
    small: HashMap<Symbol, Arc<Function>>,
    /// Those whose addresses it takes, which are all that an indirect call can reach.
    taken: HashMap<Arc<Signature>, Vec<Symbol>>,
}

impl Bodies {
    pub(super) fn of(module: &Module) -> Self {
        let named: HashSet<_> = module.functions.iter().flat_map(Function::symbols).collect();
        let named: Vec<_> =
            module.functions.iter().filter(|it| named.contains(it.name())).collect();
        let mut bodies = Self::default();
        let taken = if named.is_empty() { HashSet::new() } else { taken_addresses(module) };
        for function in named {
            let name = function.name();
            if function.inst_count() <= limits::INLINED_INSTS && !function.has_handlers() {
                bodies.small.insert(name.clone(), function.clone().into());
            }
            if taken.contains(name) {
                bodies.taken.entry(function.signature().clone()).or_default().push(name.clone());
            }
        }
        bodies
    }

    pub(super) fn get(&self, name: &Symbol) -> Option<Arc<Function>> {
        self.small.get(name).cloned()
    }

    pub(super) fn guesses(&self, signature: &Signature) -> Vec<Guess> {
        let callees =
            self.taken.get(signature).filter(|all| all.len() <= FEW).into_iter().flatten();
        callees.map(|callee| Guess::new(callee, Guard::Target)).collect()
    }
}

/// The symbols that are used otherwise than to call them.
fn taken_addresses(module: &Module) -> HashSet<&Symbol> {
    let mut taken = HashSet::new();
    for function in &module.functions {
        for &inst in function.blocks().iter().flat_map(|&block| function.insts(block)) {
            let mut target = function.op(inst).call().map(|call| call.target);
            function.for_each_operand(inst, |value| {
                if target.take_if(|target| *target == value).is_none() {
                    taken.extend(function.symbol_of(value));
                }
            });
        }
    }
    taken
}

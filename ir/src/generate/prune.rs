//! Dropping what `main` cannot reach.

use hashbrown::HashSet;

use crate::{Module, Symbol};

pub(super) fn prune(module: &mut Module) {
    let mut pending = vec![Symbol::from("main")];
    let mut reached = HashSet::new();
    while let Some(symbol) = pending.pop() {
        let function = module.function(symbol.as_str());
        if reached.insert(symbol)
            && let Some(function) = function
        {
            pending.extend(function.symbols().cloned());
        }
    }
    module.functions.retain(|function| reached.contains(function.name()));
    module.externs.retain(|import| reached.contains(&import.symbol));
    module.globals.retain(|global| reached.contains(&global.symbol));
    module.data.retain(|data| reached.contains(&data.symbol));
    module.heap_constants.retain(|constant| reached.contains(&constant.symbol));
}

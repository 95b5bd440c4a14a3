//! What some functions use, and so what the text must declare.

use std::fmt::Display;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use super::names::Names;
use crate::text::quoting::name;
use crate::{Extern, Function, Layout, Module, Op, Signature, Symbol};

pub(super) struct Survey<'m> {
    /// The distinct layouts, in the order of their first use.
    pub(super) layouts: Vec<&'m Layout>,
    layout_names: Names<&'m Layout>,
    /// The symbols that are used but not declared, in the order of their first use.
    pub(super) missing: Vec<Extern>,
    /// Every symbol, with its signature if it is declared as a function.
    symbols: HashMap<&'m Symbol, Option<&'m Arc<Signature>>>,
}

impl<'m> Survey<'m> {
    pub(super) fn new(module: &'m Module, functions: &'m [Function]) -> Self {
        let mut symbols = HashMap::new();
        symbols.extend(module.externs.iter().map(|e| (&e.symbol, e.signature.as_ref())));
        symbols.extend(module.globals.iter().map(|global| (&global.symbol, None)));
        symbols.extend(module.data.iter().map(|data| (&data.symbol, None)));
        symbols.extend(module.heap_constants.iter().map(|constant| (&constant.symbol, None)));
        symbols.extend(functions.iter().map(|f| (f.name(), Some(f.signature()))));

        let mut layouts: Vec<_> = module.heap_constants.iter().map(|c| &c.layout).collect();
        // A missing symbol is declared as a function if its every use is a call of one signature.
        let (mut order, mut inferred) = (Vec::new(), HashMap::new());
        for function in functions {
            layouts.extend(function.slots().map(|(_, layout)| layout));
            for &inst in function.blocks().iter().flat_map(|&block| function.insts(block)) {
                let op = function.op(inst);
                if let Op::New(layout, _) = *op {
                    layouts.push(&function[layout]);
                }
                function.for_each_operand(inst, |value| {
                    let Some(symbol) = function.symbol_of(value) else { return };
                    if symbols.contains_key(symbol) {
                        return;
                    }
                    let call = op.call().filter(|call| call.target == value);
                    let signature = call.map(|call| &function.signatures[call.signature]);
                    let known = inferred.entry(symbol).or_insert_with(|| {
                        order.push(symbol);
                        signature
                    });
                    *known = known.filter(|_| *known == signature);
                });
            }
        }
        let declare = |symbol: &Symbol| Extern {
            symbol: symbol.clone(),
            signature: inferred[symbol].cloned(),
        };
        let missing = order.into_iter().map(declare).collect();
        symbols.extend(inferred);

        let mut seen = HashSet::new();
        layouts.retain(|&layout| seen.insert(layout));
        let wishes = layouts.iter().map(|&layout| (layout, Some(layout.name())));
        let layout_names = Names::new(wishes, |layout| layout.name().to_string());
        Self { layouts, layout_names, missing, symbols }
    }

    pub(super) fn layout_name(&self, layout: &'m Layout) -> impl Display {
        name(self.layout_names.get(layout))
    }

    /// Whether the text declares `symbol` as a function with this signature.
    pub(super) fn declares(&self, symbol: &Symbol, signature: &Signature) -> bool {
        self.symbols[symbol].is_some_and(|declared| **declared == *signature)
    }
}

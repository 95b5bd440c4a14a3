//! What some functions use, and so what the text must declare.

use std::fmt::{self, Display};
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use super::annotated::Recorder;
use super::names::Names;
use crate::text::quoting::name;
use crate::{Element, Extern, Function, Layout, Module, Op, Signature, Storage, Symbol};

pub(super) struct Survey<'m> {
    /// The distinct layouts, in the order of their first use.
    pub(super) layouts: Vec<&'m Layout>,
    layout_names: Names<&'m Layout>,
    /// The symbols that are used but not declared, in the order of their first use.
    pub(super) missing: Vec<Extern>,
    /// Every symbol, with its signature if it is declared as a function.
    symbols: HashMap<&'m Symbol, Option<&'m Arc<Signature>>>,
    pub(super) recorder: Option<&'m Recorder>,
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
        let imported = module.externs.iter().filter_map(|import| import.signature.as_ref());
        layouts.extend(imported.flat_map(|signature| signature.layouts()));
        // A missing symbol is declared as a function if its every use is a call of one signature.
        let (mut order, mut inferred) = (Vec::new(), HashMap::new());
        for function in functions {
            layouts.extend(function.signature().layouts());
            layouts.extend(function.slots().map(|(_, layout)| layout));
            for &inst in function.blocks().iter().flat_map(|&block| function.insts(block)) {
                let op = function.op(inst);
                match *op {
                    Op::New(layout, _) => layouts.push(&function[layout]),
                    Op::Copy(layout, ..) | Op::Clear(layout, _) => layouts.push(&function[layout]),
                    _ => layouts
                        .extend(op.call().iter().flat_map(|it| function[it.signature].layouts())),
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
        let mut next = 0;
        while let Some(&outer) = layouts.get(next) {
            let elements = outer.fields().iter().map(|field| &field.element);
            for element in elements.chain(outer.tail().map(|tail| &tail.element)) {
                if let Element::Struct(inner) = element
                    && seen.insert(inner)
                {
                    layouts.push(inner);
                }
            }
            next += 1;
        }
        let wishes = layouts.iter().map(|&layout| (layout, Some(layout.name())));
        let layout_names = Names::new(wishes, |layout| layout.name().to_string());
        Self { layouts, layout_names, missing, symbols, recorder: None }
    }

    pub(super) fn layout_name(&self, layout: &'m Layout) -> impl Display {
        let own = self.layout_names.get(layout);
        // In a signature or a field, a bare `i64` is the type.
        fmt::from_fn(move |f| match Storage::from_name(own) {
            Some(_) => write!(f, "`{own}`"),
            None => name(own).fmt(f),
        })
    }

    /// Whether the text declares `symbol` as a function with this signature.
    pub(super) fn declares(&self, symbol: &Symbol, signature: &Signature) -> bool {
        self.symbols[symbol].is_some_and(|declared| **declared == *signature)
    }
}

//! Whether two modules are the same up to numbering and names, judged without the printer.

use std::collections::HashMap;

use rootwise_ir::{Address, Call, Constant, Edge, Function, Layout, Module, Op, Value};

/// Checks that `module` prints as text that parses to the same module and prints the same again.
#[track_caller]
pub(crate) fn assert_round_trip(module: &Module) {
    let text = module.to_string();
    let parsed = crate::parse(&text);
    assert_eq!(parsed.to_string(), text);
    assert!(parsed.externs.starts_with(&module.externs));
    assert_eq!((&parsed.globals, &parsed.data), (&module.globals, &module.data));
    let constants = |module: &Module| -> Vec<_> {
        let constants = module.heap_constants.iter();
        constants.map(|c| (c.symbol.clone(), layout(&c.layout), c.tail.clone())).collect()
    };
    assert_eq!(constants(&parsed), constants(module));
    assert_eq!(parsed.functions.len(), module.functions.len());
    for (parsed, function) in parsed.functions.iter().zip(&module.functions) {
        assert_eq!(structure(parsed), structure(function));
        let alone = crate::parse(&function.to_string());
        assert_eq!(structure(&alone.functions[0]), structure(function));
    }
}

fn layout(layout: &Layout) -> String {
    format!("{:?} {:?}", layout.fields(), layout.tail())
}

/// All that a function means, with its values and blocks numbered in order.
pub(crate) fn structure(f: &Function) -> Vec<String> {
    let blocks: HashMap<_, _> = f.blocks().iter().copied().zip(0..).collect();
    let defined = f.blocks().iter().flat_map(|&block| {
        let results = f.insts(block).iter().flat_map(|&inst| f.results(inst).iter());
        f.params(block).iter().copied().chain(results)
    });
    let numbers: HashMap<_, _> = defined.zip(0..).collect();
    let value = |v: Value| match f.constant(v) {
        Some(Constant::Symbol(symbol)) => format!("{:?}", f[symbol]),
        Some(Constant::Slot(slot)) => format!("slot {:?}", f.slots().position(|it| it.0 == slot)),
        Some(Constant::Vector(_)) => format!("{:?}", f.vector_literal(v)),
        Some(constant) => format!("{constant:?} {}", f.ty(v)),
        None => format!("{} {}", numbers[&v], f.ty(v)),
    };
    let values = |values: &[Value]| values.iter().copied().map(value).collect::<Vec<_>>();
    let edge = |edge: Edge| (blocks[&f.target(edge)], values(f.args(edge)));
    let address = |a: Address| (a.index().map(|index| index.1), a.offset(), a.is_checked());
    let call = |call: Call| &f[call.signature];

    let mut lines = vec![format!("{:?} {:?}", f.name(), f.signature())];
    lines
        .extend(f.slots().map(|(id, slot)| {
            format!("{} {} {}", layout(slot), f.is_pinned(id), f.is_exposed(id))
        }));
    for &block in f.blocks() {
        lines.push(format!("{:?} {}", values(f.params(block)), f.is_cold(block)));
        for &inst in f.insts(block) {
            let op = f.op(inst);
            let details = match *op {
                Op::Divide { checked, .. } => format!("{checked}"),
                Op::Load(storage, a) | Op::Store(storage, a, _) => {
                    format!("{storage} {:?}", address(a))
                }
                Op::Atomic { order, storage, address: a, .. } => {
                    format!("{order:?} {storage} {:?}", address(a))
                }
                Op::Fence(order) => format!("{order:?}"),
                Op::Try(clauses, edges) => {
                    format!("{:?} {:?}", &f[clauses], edges.iter().map(edge).collect::<Vec<_>>())
                }
                Op::AddressOf(a) => format!("{:?}", address(a)),
                Op::New(new, _) => layout(&f[new]),
                Op::Vector { lanes, .. } => format!("{lanes}"),
                Op::Copy(moved, ..) | Op::Clear(moved, _) => layout(&f[moved]),
                Op::TrapIf(_, trap) | Op::Trap(trap) => format!("{trap:?}"),
                Op::Call(c) | Op::TailCall(c) | Op::CallIf(_, c) => format!("{:?}", call(c)),
                Op::Bump { plan, refill, .. } => format!("{:?} {:?}", f[plan], call(refill)),
                // Cases may share edges or not, so it is where each one leads that counts.
                Op::Switch(tested, cases, edges) => {
                    let cases =
                        f[cases].iter().map(|c| (c.value, edge(edges.get(c.edge as usize))));
                    let cases: Vec<_> = cases.collect();
                    lines.push(format!("{} {:?} {cases:?}", value(tested), edge(edges.get(0))));
                    continue;
                }
                _ => format!("{:?}", op.edges().iter().map(edge).collect::<Vec<_>>()),
            };
            let mut mentioned: Vec<_> = f.results(inst).iter().collect();
            f.for_each_operand(inst, |operand| mentioned.push(operand));
            lines.push(format!("{} {details} {:?}", op.name(), values(&mentioned)));
        }
    }
    lines
}

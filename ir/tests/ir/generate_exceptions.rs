//! Generated programs nest their handlers in every way, and really throw.

use std::collections::{BTreeMap, BTreeSet};

use rootwise_ir::generate::Generator;
use rootwise_ir::internal::{Scope, ScopeKind, Scopes};
use rootwise_ir::interpret::Cause;
use rootwise_ir::{Clause, Function, Module, Trap, text};

use crate::generate_coverage::{PROGRAMS, functions};

const HANDLERS: [&str; 4] = ["catch", "filter", "finally", "fault"];

fn scopes(function: &Function) -> Scopes {
    let mut scopes = Scopes::default();
    scopes.compute(function).unwrap();
    scopes
}

fn name(kind: ScopeKind) -> &'static str {
    match kind {
        ScopeKind::Function => "function",
        ScopeKind::Protected => "body",
        ScopeKind::Filter => "filter",
        ScopeKind::Handler(Clause::Filter) => "catch",
        ScopeKind::Handler(clause) => clause.name(),
    }
}

#[test]
fn every_sort_of_region_holds_every_other_and_does_real_work() {
    let mut seen = BTreeSet::new();
    for function in functions() {
        let scopes = scopes(function);
        let within = |scope: Scope| name(scopes[scope].kind);
        seen.extend(scopes.iter().map(|(_, data)| (name(data.kind), within(data.parent))));
        for (index, &block) in function.blocks().iter().enumerate() {
            let here = within(scopes.of(block));
            let mut targets = function.edges(block).iter().map(|edge| function.target(edge));
            if targets.any(|target| target == block && index > 0) {
                seen.insert(("a loop", here));
            }
            for op in function.insts(block).iter().map(|&inst| function.op(inst)) {
                let callee = op.call().and_then(|call| function.symbol_of(call.target));
                seen.insert((callee.map_or(op.name(), |callee| callee.as_str()), here));
            }
        }
    }
    let work =
        ["body", "a loop", "new", "collect", "call_back", "f0", "throw", "copy", "to_pinned"];
    for outer in HANDLERS.into_iter().chain(["body"]) {
        for inner in HANDLERS.into_iter().chain(work) {
            assert!(seen.contains(&(inner, outer)), "no {outer} holds {inner}");
        }
    }
    assert!(seen.contains(&("rethrow", "body")) && seen.contains(&("rethrow", "catch")));
}

/// What a run reaches: each handler by its clause, as the text spells it, and each `throw` and
/// `rethrow`. It is told by a copy that prints a mark at each.
fn reached(module: &Module) -> Vec<String> {
    const FIRST_MARK: i64 = 0x6d61_726b << 16;
    let (mut marks, mut handlers, mut source) = (Vec::new(), BTreeMap::new(), String::new());
    let mut mark = |what: String| {
        marks.push(what);
        format!("call @print_i64({})\n", FIRST_MARK + marks.len() as i64 - 1)
    };
    for line in module.to_string().lines() {
        match line.split_whitespace().next().unwrap_or_default() {
            "}" => handlers.clear(),
            "try" => handlers.extend(line.split(", ").skip(1).map(|clause| {
                let (clause, block) = clause.rsplit_once(' ').unwrap();
                let clause = if clause.starts_with("filter") { "accepted" } else { clause };
                (format!("{block}:"), clause.to_owned())
            })),
            word @ ("throw" | "rethrow" | "end_filter") => source += &mark(word.into()),
            _ => {}
        }
        source += &format!("{line}\n");
        source.extend(handlers.remove(line.trim_start_matches("cold ")).map(&mut mark));
    }
    let printed = Generator::default().evaluate(&text::parse(&source).unwrap()).unwrap().printed;
    let marked =
        printed.into_iter().filter_map(|it| marks.get(it.wrapping_sub(FIRST_MARK) as usize));
    marked.cloned().collect()
}

#[test]
fn many_exceptions_are_thrown_and_most_are_caught() {
    let has_handlers = |module: &&Module| module.functions.iter().any(Function::has_handlers);
    let programs: Vec<_> = PROGRAMS.iter().filter(has_handlers).collect();
    assert!((450..=600).contains(&programs.len()), "{} programs have handlers", programs.len());

    let mut counts = BTreeMap::<String, usize>::new();
    for what in programs.iter().flat_map(|module| reached(module)) {
        *counts.entry(what).or_default() += 1;
    }
    println!("{counts:?}");
    let traps = Trap::ALL.iter().filter(|&&trap| trap != Trap::StackOverflow);
    let by_class = traps.map(|trap| trap.class()).chain([1]).map(|it| (format!("catch {it}"), 5));
    let common = [("catch", 1000), ("throw", 300), ("rethrow", 50), ("end_filter", 500)];
    let common = common.into_iter().chain([("accepted", 200), ("fault", 100), ("finally", 200)]);
    for (what, least) in by_class.chain(common.map(|(what, least)| (what.to_owned(), least))) {
        assert!(counts.get(&what).is_some_and(|&it| it >= least), "few reach `{what}`: {counts:?}");
    }

    let endings =
        programs.iter().filter_map(|it| Generator::default().evaluate(it).unwrap().uncaught);
    let (traps, thrown): (Vec<_>, Vec<_>) = endings.partition(|it| matches!(it.0, Cause::Trap(_)));
    assert!(!traps.is_empty() && !thrown.is_empty() && traps.len() + thrown.len() <= 60);
}

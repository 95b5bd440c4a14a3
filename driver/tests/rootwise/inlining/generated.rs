//! Generated programs, interpreted before and after inlining, which they must put to work.

use std::collections::BTreeMap;

use rootwise::ir::generate::Generator;
use rootwise::ir::internal::{DepthFirst, ScopeKind, Scopes};
use rootwise::ir::{Function, Module, Op};
use rootwise::reference::{self, ReferenceHost};

use super::guessing::Guessing;
use super::{after, callees, host};
use crate::support::{checked_options, parse};

/// What a run prints and ends with, and how many calls it makes.
fn interpret(module: &Module, host: &ReferenceHost) -> (String, u64) {
    let mut output = Vec::new();
    let outcome = reference::interpret(module, host, &[], &mut output);
    let (output, ending) = (String::from_utf8(output).unwrap(), outcome.result.err());
    let ending = ending.map(|failure| failure.to_string());
    let calls = outcome.profile.iter().map(|calls| calls.entered).sum();
    (format!("{output}\n{ending:?}\n{}", outcome.trace), calls)
}

/// What is remarkable about the calls that have been inlined into `function`.
fn traits(function: &Function, module: &Module) -> Vec<&'static str> {
    let (mut scopes, mut walk) = (Scopes::default(), DepthFirst::default());
    scopes.compute(function).unwrap();
    walk.compute(function);
    let mut found = Vec::new();
    for &block in function.blocks() {
        let last = *function.insts(block).last().unwrap();
        let Some(inlined) = function.source(last).inlined else { continue };
        let callee = module.function(function[inlined].callee.as_str()).unwrap();
        let ends = |is_such: fn(&Op) -> bool| {
            callee.blocks().iter().any(|&it| is_such(callee.terminator(it)))
        };
        let (signature, scope) = (callee.signature(), scopes[scopes.of(block)].kind);
        let all = [
            ("a slot with pointers", callee.slots().any(|(_, layout)| layout.has_pointers())),
            ("a struct argument", signature.params.iter().any(|param| param.layout.is_some())),
            ("a struct result", signature.struct_result().is_some()),
            ("a trap or a throw", ends(|op| matches!(op, Op::Throw(_) | Op::Trap(_)))),
            ("a tail call", ends(|op| matches!(op, Op::TailCall(_)))),
            ("a loop", function.edges(block).iter().any(|edge| walk.retreats(edge))),
            ("a call in another", function[inlined].call.inlined.is_some()),
            ("a call in a `try`", scope == ScopeKind::Protected),
            ("a call in a handler", matches!(scope, ScopeKind::Handler(_) | ScopeKind::Filter)),
        ];
        found.extend(all.into_iter().filter(|it| it.1).map(|it| it.0));
    }
    found
}

#[test]
fn generated_programs_do_the_same_once_inlined() {
    let mut programs_with = BTreeMap::<&str, u32>::new();
    for seed in 0..300 {
        let module = Generator::default().seeded(seed);
        let (host, mut options) = (host(&module), checked_options());
        options.stress = (seed % 3 != 0).then_some(0);
        let inlined = after("inline", &module, &host, options);
        let (result, calls) = interpret(&inlined, &host);
        assert_eq!(result, interpret(&module, &host).0, "seed {seed}");
        parse(&inlined.to_string());

        let mut found: Vec<_> =
            inlined.functions.iter().flat_map(|it| traits(it, &module)).collect();
        let ends_inlined = callees(&inlined, "main").iter().all(|it| !it.starts_with("relay"));
        found.extend((ends_inlined && result.contains("at relay")).then_some("a frame of a trace"));
        // Each guess that is ever right saves a call, and the first is wrong if the second is right.
        for (kept, name) in [(0, "a right guess"), (1, "a wrong guess")] {
            let fewer = Guessing::new(&host, |all| all.into_iter().take(kept).collect());
            let more_calls = interpret(&after("inline", &module, &fewer, options), &host).1;
            found.extend((more_calls > calls).then_some(name));
        }
        found.sort_unstable();
        found.dedup();
        found.into_iter().for_each(|name| *programs_with.entry(name).or_default() += 1);
    }
    assert_eq!(programs_with.len(), 12, "{programs_with:#?}");
    assert!(programs_with.values().all(|&count| count >= 5), "{programs_with:#?}");
}

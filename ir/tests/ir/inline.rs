//! Which calls are inlined, and what takes their place.

use std::sync::Arc;

use rootwise_ir::host::{CallSite, Guard, Guess, Host, Word};
use rootwise_ir::{
    Builder, Callee, Error, Function, Inline, InlineOptions, Module, Op, Signature, Symbol, Trap,
    validate,
};

use crate::generate_coverage::ops;
use crate::parse;
use crate::structure::assert_round_trip;

/// Gives every function of a module, and the same guesses for every indirect call.
struct Library<'a>(&'a Module, &'a [Guess]);

impl Host for Library<'_> {
    fn trap(&self, trap: Trap) -> Callee {
        unreachable!("inlining does not ask about {trap}")
    }

    fn inline_body(&self, callee: &Symbol, _: CallSite<'_>, _: usize) -> Option<Arc<Function>> {
        self.0.function(callee.as_str()).cloned().map(Arc::new)
    }

    fn favours_inlining(&self, callee: &Symbol) -> bool {
        callee.as_str() == "favoured"
    }

    fn likely_callees(&self, _: CallSite<'_>) -> Vec<Guess> {
        self.1.to_vec()
    }
}

/// The function `f` of `module`, after inlining.
fn inline(module: &Module, host: &Library<'_>, forced: bool) -> Result<Function, Error> {
    let (mut function, mut options) =
        (module.function("f").unwrap().clone(), InlineOptions::default());
    options.forced = forced;
    Inline::default().run(&mut function, host, options)?;
    validate(&function).unwrap();
    Ok(function)
}

fn inlined(source: &str, guesses: &[Guess]) -> Function {
    let mut module = parse(source);
    let function = inline(&module, &Library(&module, guesses), false).unwrap();
    module.functions.retain(|other| other.name() != function.name());
    module.functions.push(function.clone());
    assert_round_trip(&module);
    function
}

fn calls(function: &Function) -> usize {
    ops(function).filter(|op| matches!(op, Op::Call(_))).count()
}

#[test]
fn structs_are_copied_and_slots_are_cleared() {
    let source = "
        layout Pair { left: ref, count: i64 }
        extern func last(Pair) -> Pair
        func g(p: Pair, ends: i32) -> Pair {
            slot r: Pair
            branch ends, here, elsewhere
        here:
            return &r
        elsewhere:
            tail_call @last(&p)
        }
        func f(at: byref, ends: i32) {
            call @g(at, ends) into at
            return
        }";
    insta::assert_snapshot!(inlined(source, &[]));
}

const INDIRECT: &str = "
    func one(this: ref) -> i64 { return 1 }
    func two(this: ref) -> i64 { return 2 }
    func f(method: i64, object: ref) -> i64 { return (call method(object) as func(ref) -> i64) }";

fn by_type(callee: &str, argument: usize) -> Guess {
    Guess::new(callee, Guard::Type { argument, offset: -8, word: Word::Bits(77) })
}

#[test]
fn guards_are_tried_before_the_indirect_call() {
    let guesses = [by_type("one", 0), Guess::new("two", Guard::Target)];
    insta::assert_snapshot!(inlined(INDIRECT, &guesses));
}

#[test]
fn a_function_that_is_passed_by_name_is_inlined_too() {
    let source = "
        func double(x: i64) -> i64 { return (add x, x) }
        func apply(code: i64, x: i64) -> i64 { return (call code(x) as func(i64) -> i64) }
        func f(x: i64) -> i64 { return (call @apply(@double, x)) }";
    assert_eq!(calls(&inlined(source, &[])), 0);
}

/// A function `g` of `size` instructions.
fn callee(size: usize) -> String {
    let sums = "x = add x, x\n".repeat(size - 1);
    format!("layout Box {{ n: i64 }}\nfunc g(x: i64, p: byref) -> i64 {{\n{sums}return x\n}}\n")
}

#[test]
fn a_larger_body_needs_a_better_site() {
    for (site, largest) in [
        ("call @g(n, p)", 12),
        ("call @g(1, p)", 16),
        ("call @g(n, &s)", 24),
        ("jump loop\nloop: jump body\nbody: call @g(n, p)\nbranch c, loop, end\nend:", 60),
        ("jump loop\nloop: branch c, loop, end\nend: call @g(n, p)", 12),
        ("jump loop\ncold loop: call @g(1, &s)\nbranch c, loop, end\nend:", 4),
        ("branch c, bad, end\nbad: call @g(n, p)\ntrap assertion\nend:", 4),
        ("try a, catch b\na: leave end\nb: call @g(n, p)\nleave end\nend:", 4),
        ("try a, finally b\na: leave end\nb: call @g(n, p)\nend_finally\nend:", 12),
    ] {
        let site = site.replace(": ", ":\n");
        let caller =
            format!("func f(n: i64, p: byref, c: i32) {{\nslot s: Box\n{site}\nreturn\n}}");
        let left =
            [largest, largest + 1].map(|size| calls(&inlined(&(callee(size) + &caller), &[])));
        assert_eq!(left, [0, 1], "{site}");
    }
}

#[test]
fn favour_goes_only_so_far_outside_loops() {
    let left = |size, count| {
        let sites = "call @favoured(n, p)\n".repeat(count);
        let caller = format!("func f(n: i64, p: byref) {{\n{sites}return\n}}");
        calls(&inlined(&(callee(size).replace("func g", "func favoured") + &caller), &[]))
    };
    assert_eq!([left(72, 1), left(73, 1), left(40, 3), left(40, 4)], [0, 1, 0, 1]);
}

#[test]
fn some_bodies_are_never_inlined() {
    let cases: String = (0..5000).map(|n| format!("{n}: a, ")).collect();
    for body in [
        &format!("switch 0, a, [{cases}-1: a]\na:\nreturn"),
        "pinned slot s: Small\nreturn",
        "slot s: Large\nreturn",
        "try a, fault b\na:\nleave c\nb:\nend_finally\nc:\nreturn",
    ] {
        let module = parse(&format!(
            "layout Small {{ r: ref }}\nlayout Large {{ words: [i64; 10000] }}
             func g() {{\n{body}\n}}\nfunc f() {{\ncall @g()\nreturn\n}}"
        ));
        assert_eq!(calls(&inline(&module, &Library(&module, &[]), true).unwrap()), 1, "{body}");
    }
}

#[test]
fn growth_is_linear_and_recursion_ends() {
    let level = |name: &str, callee: &str, count| {
        format!("func {name}() {{\n{}return\n}}\n", format!("call @{callee}()\n").repeat(count))
    };
    // Unless it is forced, a body with more calls is too large.
    for (forced, width) in [(false, 2), (true, 10)] {
        let tower: String = (0..20)
            .map(|n| level(&format!("g{n}"), &format!("g{}", (n + 1) % 20), width))
            .collect();
        for count in [20, 3000] {
            let module = parse(&(level("f", "g0", count) + &tower));
            let size = inline(&module, &Library(&module, &[]), forced).unwrap().inst_count();
            assert!(
                (count + 400..6 * (400 + count)).contains(&size),
                "{count} calls became {size}"
            );
        }
    }
    assert_eq!(calls(&inlined(&level("f", "f", 2), &[])), 2);
    assert_eq!(calls(&inlined(&(level("f", "g", 1) + &level("g", "g", 2)), &[])), 1);
}

#[test]
fn a_wrong_answer_is_refused_at_its_call() {
    let refusal = |source: &str, library: &str, guesses: &[Guess]| {
        let error = inline(&parse(source), &Library(&parse(library), guesses), false).unwrap_err();
        (error.to_string(), error.position().map(|at| at as usize))
    };
    let outer = "extern func g()\nfunc f() {\ncall @g()\nreturn\n}";
    let inner = "func g() {\ncall 0(1) as func(i64)\nreturn\n}";
    assert_eq!(
        refusal(outer, "func g(x: i64) { return }", &[]),
        (
            "in `f`: the host's body of `g` has other parameters than this call".into(),
            outer.find("call")
        )
    );
    for (guess, cause) in [
        (by_type("g", 0), "the host's guard tests argument 0, whose type is i64"),
        (by_type("g", 1), "the host's guard tests argument 1, which this call lacks"),
    ] {
        let expected = (format!("in `g`, inlined into `f`: {cause}"), inner.find("call"));
        assert_eq!(refusal(outer, inner, &[guess]), expected);
    }
}

#[test]
fn a_body_keeps_what_was_inlined_into_it_and_any_position() {
    let calling = |name: &str, callee: Option<&str>, position| {
        let mut builder = Builder::new(name, Signature::new([], []));
        builder.set_position(position);
        match callee {
            Some(callee) => _ = builder.call(&Callee::new(callee, Signature::new([], [])), &[]),
            None => builder.poll(),
        }
        builder.ret(&[]);
        builder.finish().unwrap()
    };
    let (mut library, mut function) = (Module::default(), calling("h", None, u32::MAX));
    for (name, position) in [("g", 1 << 31), ("f", 0)] {
        let mut caller = calling(name, Some(function.name().as_str()), position);
        library.functions = vec![function];
        Inline::default()
            .run(&mut caller, &Library(&library, &[]), InlineOptions::default())
            .unwrap();
        function = caller;
    }
    let mut insts = function.blocks().iter().flat_map(|&block| function.insts(block));
    let poll = *insts.find(|&&inst| *function.op(inst) == Op::Poll).unwrap();
    let name = |inlined: Option<_>| {
        inlined.map_or("f", |it: rootwise_ir::InlinedRef| function[it].callee.as_str())
    };
    let places: Vec<_> =
        function.outward(function.source(poll)).map(|it| (name(it.inlined), it.position)).collect();
    assert_eq!(places, [("h", Some(u32::MAX)), ("g", Some(1 << 31)), ("f", Some(0))]);
}

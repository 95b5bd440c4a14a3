//! Each way in which a run ends early is an error that names the function.

use rootwise::Target;
use rootwise::ir::Module;
use rootwise::reference::GcStress;
use rootwise_fuzz::chosen_targets;

use crate::support::{Built, EVERY_STRESS, NO_STRESS, agreed_output, options, parse, runtime};

/// A program whose `main` gives its argument to a function `f` with this body.
fn program(body: &str) -> Module {
    parse(&format!(
        "extern c func print_str(i64, i64)
         extern c func call_back(i64, ref) -> ref
         layout Link {{ next: ref, padding: [i64; 100] }}
         layout Large {{ words: [i64; 100000] }}
         func f(n: i64) -> i64 {{\n{body}\n}}
         func again(r: ref) -> ref {{ return (call @call_back(@again, r)) }}
         func main(n: i64) -> i64 {{ return (call @f(n)) }}"
    ))
}

#[test]
fn failed_checks() {
    let cases = [
        ("return (load.i64 [(load.ref [(new Link)]) + Link.padding])", 0, "null reference"),
        ("check_bounds n, 3\nreturn 0", -1, "index out of range"),
        ("return (div 1, n)", 0, "division by zero"),
        ("return (div -0x8000000000000000, n)", -1, "arithmetic overflow"),
        ("return (umul.checked n, n)", 1 << 32, "arithmetic overflow"),
    ];
    for (body, argument, cause) in cases {
        let output = agreed_output(&program(body), &[argument], EVERY_STRESS);
        assert_eq!(output, format!("error: {cause} in `f`\n"), "{body}");
    }
}

#[test]
fn stack_overflow() {
    let small =
        "slot s: Link\nstore.i64 [&s + 8], n\nreturn (add (call @f(n)), (load.i64 [&s + 8]))";
    let large = "slot s: Large\nstore.i64 [&s], n\nreturn (add (call @f(n)), (load.i64 [&s]))";
    for (body, culprit) in [(small, "f"), (large, "f"), ("call @again(null)\nreturn 0", "again")] {
        for &target in chosen_targets() {
            let output = Built::new(&program(body), options(target), runtime(None)).run(&[0]);
            assert_eq!(output, format!("error: stack overflow in `{culprit}`\n"), "{target}");
        }
    }
}

#[test]
fn heap_exhaustion() {
    let list = "head = null\njump grow\ngrow:\nlink = new Link\nstore.ref [link], head\nhead = link\njump grow";
    assert_eq!(agreed_output(&program(list), &[0], NO_STRESS), "error: heap exhausted in `f`\n");
}

#[test]
fn the_step_budget_ends_a_loop() {
    let mut limited = runtime(Some(GcStress::Instruction));
    limited.step_budget = Some(1000);
    for &target in chosen_targets() {
        let output = Built::new(&program("jump a\na:\njump a"), options(target), limited).run(&[0]);
        assert_eq!(output, "error: still running in `f` when the step budget ran out\n");
    }
}

#[test]
fn code_reaches_only_its_own_memory() {
    static OURS: u64 = 7;
    let bodies = [
        "return (load.i64 [n])",
        "store.i64 [n], 0\nreturn 0",
        "store.i64 [(select (eq n, 1), n, @f)], 0\nreturn 0",
        "call @print_str(n, 8)\nreturn 0",
        "call n() as func()\nreturn 0",
    ];
    for (body, &target) in
        bodies.iter().flat_map(|it| chosen_targets().iter().map(move |t| (it, t)))
    {
        for stress in [None, Some(GcStress::Instruction)] {
            let module = program(body);
            let built = Built::new(&module, options(target), runtime(stress));
            for address in [0, &raw const OURS as i64, -0x1000_0000_0000_0000] {
                let output = built.run(&[address]);
                let is_fault = output.starts_with("error: invalid memory access");
                assert!(is_fault && output.ends_with("in `f`\n"), "{target}, {body}: {output}");
            }
        }
    }
}

#[test]
fn code_for_another_machine_is_refused() {
    let module = program("return n");
    let mut built = Built::new(&module, options(Target::Arm64), runtime(None));
    built.options.target = Target::Riscv64;
    let output = built.run(&[0]);
    assert!(output.contains("it is Arm64 code, and the machine is Riscv64"), "{output}");
}

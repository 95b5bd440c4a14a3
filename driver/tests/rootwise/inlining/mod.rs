//! Inlined code does what its calls did. The programs are in `tests/inlining`.

mod generated;
mod guessing;

use std::path::Path;

use rootwise::gcinfo::GcMap;
use rootwise::ir::host::Host;
use rootwise::ir::{Module, Op};
use rootwise::reference::{self, ReferenceHost};
use rootwise::{Compiler, Opt, Options, Pass};

use crate::support::{
    EVERY_STRESS, NO_STRESS, agreed_output, checked_options, parse, read, run, runtime,
};

fn program(name: &str) -> Module {
    read(&Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/inlining/{name}.rw")))
}

fn host(module: &Module) -> ReferenceHost {
    ReferenceHost::new(module, &runtime(None)).unwrap()
}

/// The module after `pass`.
fn after(pass: &str, module: &Module, host: &dyn Host, options: Options) -> Module {
    let pass = Pass::ALL.iter().find(|it| it.name() == pass).unwrap();
    let (mut compiler, mut rewritten) = (Compiler::new(options), module.clone());
    for function in &mut rewritten.functions {
        *function = compiler.ir_after(pass, function, host).unwrap().clone();
    }
    rewritten
}

/// The functions of `module` that its function `name` calls directly.
fn callees<'m>(module: &'m Module, name: &str) -> Vec<&'m str> {
    let function = module.function(name).unwrap();
    let insts = function.blocks().iter().flat_map(|&block| function.insts(block));
    let calls = insts.filter_map(|&inst| match function.op(inst) {
        Op::Call(call) => function.symbol_of(call.target).map(|callee| callee.as_str()),
        _ => None,
    });
    calls.filter(|callee| module.function(callee).is_some()).collect()
}

#[test]
fn a_trace_shows_each_inlined_frame() {
    let module = program("frames");
    let inlined = after("inline", &module, &host(&module), checked_options());
    assert_eq!(callees(&inlined, "main"), ["descend", "rethrows", "fails_in_handler"]);
    let frames = |args: [i64; 2]| {
        agreed_output(&module, &args, NO_STRESS);
        let trace = run(&module, &args, checked_options(), None).1.unwrap();
        let names: Vec<_> = trace.frames.iter().map(|frame| frame.function.as_str()).collect();
        (names.join(" "), trace.omitted)
    };
    let expected = [
        "quotient mean main",
        "main",
        "main",
        "copy_of main",
        "quotient mean main",
        "forwards_struct main",
        "fail main",
        "quotient descend step descend main",
        "quotient mean rethrows main",
        "quotient fails_in_handler main",
        "quotient main",
        "count_of main",
    ];
    for (way, expected) in (0..).zip(expected) {
        assert_eq!(frames([way, 1]), (expected.to_owned(), 0), "way {way}");
    }
    // Frames are left out by the same count, whether the stack itself has too many or not.
    assert_eq!([30, 31, 500].map(|depth| frames([7, depth]).1), [0, 1, 939]);
}

#[test]
fn an_object_knows_the_place_of_each_inlined_call() {
    let text = "func f(n: i64) -> i64 { return (div 1, n) }\n\
                func main(n: i64) -> i64 { return (call @f(n)) }";
    let module = parse(text);
    let code = Compiler::new(checked_options()).compile_module(&module, &host(&module)).unwrap();
    let names = code.iter().map(|code| GcMap::decode(&code.gc_info).unwrap().inlining.names);
    assert_eq!(names.collect::<Vec<_>>(), ["", "f"]);
    let trace = run(&module, &[0], checked_options(), None).1.unwrap();
    assert_eq!(
        reference::source_map("a.rw", text, &code[1..]).show(&trace),
        "  at f (a.rw:1:33)\n  at main (a.rw:2:36)\n"
    );
}

#[test]
fn an_overflow_names_the_function_whose_frame_did_not_fit() {
    let module = parse(
        "func first(n: i64) -> i64 { return (div 1, n) }
         func f(n: i64) -> i64 { return (add (call @first(n)), (call @f(n))) }
         func main() -> i64 { return (call @f(1)) }",
    );
    assert_eq!(run(&module, &[], checked_options(), None).0, "error: stack overflow in `f`\n");
}

#[test]
fn an_inlined_call_does_all_that_a_call_does() {
    let module = program("calls");
    assert_eq!(agreed_output(&module, &[0, 10], EVERY_STRESS), "364571");
    assert_eq!(run(&module, &[0, 3_000_001], checked_options(), None).0, "364570");

    let inlined = after("inline", &module, &host(&module), checked_options());
    for name in ["fresh_slots", "structs", "never_run"] {
        assert_eq!(callees(&inlined, name), [""; 0], "{name}");
    }
    parse(&inlined.to_string());
}

#[test]
fn an_inlined_slot_lets_go_of_its_object() {
    // The heap has room for one such array, and not for two.
    let module = parse(
        "layout Bytes { length: i64, items: [u8; length] }
         layout Cell { array: ref }
         func hold() {
             slot cell: Cell
             atomic_store.ref [&cell], (new Bytes, 9_000_000)
             return
         }
         func hold_and_go_on() {
             slot cell: Cell
             atomic_store.ref [&cell], (new Bytes, 9_000_000)
             tail_call @hold()
         }
         func main() -> i64 {
             call @hold_and_go_on()
             return (load.i64 [(new Bytes, 9_000_000)])
         }",
    );
    let inlined = after("inline", &module, &host(&module), checked_options());
    assert_eq!(callees(&inlined, "main"), [""; 0]);
    assert_eq!(run(&module, &[], checked_options(), None).0, "9000000\n");
}

#[test]
fn nothing_is_inlined_at_min_or_for_a_profiler_or_a_debugger() {
    let module = program("frames");
    let changes: [fn(&mut Options); 3] =
        [|it| it.opt = Opt::Min, |it| it.no_inline = true, |it| it.profiler_hooks = true];
    for change in changes {
        let mut options = checked_options();
        change(&mut options);
        let same = after("inline", &module, &host(&module), options);
        assert_eq!(same.to_string(), module.to_string());
    }
}

#[test]
fn a_function_that_fits_the_limits_alone_compiles() {
    // Each function may copy one of these, and not two.
    let doubling = |n| format!("layout L{n} {{ a: L{0}, b: L{0} }}\n", n - 1);
    let layouts: String = (1..=16).map(doubling).collect();
    let module = parse(&format!(
        "layout L0 {{ n: i64, m: i64, r: ref }}\n{layouts}
         func wipe(p: byref) {{ clear L16, p\nreturn }}
         func f(p: byref, q: byref) {{ call @wipe(p)\ncall @wipe(q)\nreturn }}"
    ));
    let (host, mut compiler) = (host(&module), Compiler::new(checked_options()));
    assert_eq!(callees(&after("inline", &module, &host, checked_options()), "f"), [""; 0]);
    let code = compiler.compile(module.function("f").unwrap(), &host).unwrap();
    assert!(code.relocations.iter().any(|it| it.symbol.as_str() == "wipe"));
}

//! `.eh_frame`, as GCC's unwinder and gdb read it.

use std::process::Stdio;
use std::thread;
use std::time::{Duration, Instant};

use object::{Object, ObjectSection, ObjectSymbol};
use rootwise::gcinfo::GcInfo;
use rootwise::{Interruptible, Target, UnwindStep};

use crate::embedding::compile;
use crate::support::{Bench, Ended, Form, linked_functions};

#[test]
fn the_unwinder_passes_through_compiled_code_and_the_runtime() {
    let source = "
        extern c func call_back(i64, ref) -> ref
        extern c func trace(i64, i64, i64) nogc
        layout Big { words: [i64; 2000] }
        func inner(p: ref) -> ref {
            slot big: Big
            store.i64 [&big], 1
            call @trace(@inner, @outer, @main)
            return p
        }
        func outer() -> ref { return (call @call_back(@inner, null)) }
        func main() { _ = call @outer()\n return }";
    let bench = Bench::new();
    bench.build("trace", source, "--no-inline");
    bench.write("trace.c", include_str!("trace.c"));
    for form in Form::ALL {
        bench.link(form, "-funwind-tables trace.o trace.c", "trace");
        assert_eq!(bench.run("trace").output(), "inner outer main C\n", "{form:?}");
    }
}

#[test]
fn veneers_are_not_unwound_as_the_code_before_them() {
    let source = "
        extern func near_work()
        func f() { call @near_work()\n call @near_work()\n call @near_work()\n return }";
    let code = &compile(source, Target::Riscv64, Interruptible::Partial)[0];
    let last = code.unwind.as_ref().unwrap().last().unwrap();
    let code_len = GcInfo::parse(&code.gc_info).unwrap().code_len();
    assert_eq!((last.offset, last.step), (code_len, UnwindStep::Veneers));

    let mut object = rootwise::object::Object::new(Target::Riscv64);
    object.add_function(code);
    let bytes = object.write().unwrap();
    let file = object::File::parse(&*bytes).unwrap();
    // Each entry has one, for its start.
    assert_eq!(file.section_by_name(".eh_frame").unwrap().relocations().count(), 2);
}

/// Functions with each kind of frame. `main` keeps a different value in each callee-saved register.
fn frames() -> String {
    let each = |count, item: &dyn Fn(u32) -> String, between| {
        (0..count).map(item).collect::<Vec<_>>().join(between)
    };
    let holding = |count, work: &str| {
        let loads = each(count, &|i| format!("a{i} = add n, {i}\nx{i} = from_int.f64 a{i}"), "\n");
        let uses = each(count, &|i| format!("n = add (add n, a{i}), (to_int.i64 x{i})"), "\n");
        format!("{loads}\n{work}\n{uses}\nreturn n")
    };
    let params = |count| each(count, &|i| format!(", p{i}: i64"), "");
    let arguments = |count| each(count, &|_| "n".into(), ", ");
    let tail = |name, own, callee, passed: u32| {
        let work = holding(2, "n = call @leaf(n)").replace("return n", "");
        let (own, passed) = (params(own), arguments(passed + 1));
        format!("func {name}(n: i64{own}) -> i64 {{ {work}tail_call @{callee}({passed}) }}\n")
    };
    let source = include_str!("frames.rw").to_owned()
        + &format!("func popper(n: i64{}) -> i64 {{ return (add n, p11) }}\n", params(12))
        + &format!("func big_popper(n: i64{}) -> i64 {{ return (add n, p599) }}\n", params(600))
        + &tail("to_more", 0, "popper", 12)
        + &tail("to_many", 9, "big_popper", 600)
        + &tail("to_as_many", 12, "popper", 12)
        + &tail("to_fewer", 600, "popper", 12)
        + &tail("to_none", 12, "leaf", 0)
        + &format!("func one(n: i64) -> i64 {{ {} }}\n", holding(1, "n = call @leaf(n)"))
        + &format!("func all(n: i64) -> i64 {{ {} }}\n", holding(13, "n = call @leaf(n)"));
    let plain =
        ["allocates", "one", "all", "two_exits", "large", "only_jumps", "in_runtime", "handled"]
            .map(|it| (it, 0));
    let tails =
        [("to_more", 0), ("to_many", 9), ("to_as_many", 12), ("to_fewer", 600), ("to_none", 12)];
    let call = |(name, more): (_, u32)| format!("n = call @{name}({})\n", arguments(more + 1));
    let calls: String = plain.into_iter().chain(tails).map(call).collect();
    source + &format!("func main(n: i64) -> i64 {{ {} }}\n", holding(12, &calls))
}

#[test]
#[ignore = "it needs gdb, so `scripts/test-all` runs it"]
fn gdb_finds_the_caller_from_every_instruction() {
    let bench = Bench::new();
    bench.build("frames", &frames(), "--no-inline");
    bench.link(Form::Static, "frames.o", "frames");

    let bytes = bench.read("frames");
    let mut script = format!("target = '{}'\ncompiled = {{}}\ntrampolines = []\n", bench.target);
    let functions = linked_functions(&bytes);
    let (c_main, compiled) = functions.split_last().unwrap();
    script += &format!("c_main = {}\n", c_main.address);
    for function in compiled {
        let (info, name) = (GcInfo::parse(function.gc_info).unwrap(), &function.name);
        script += &format!("compiled['{name}'] = ({}, {})\n", function.address, info.code_len());
        for index in 0..info.funclet_count().unwrap() {
            let part = info.funclet(index).unwrap();
            let (start, len) = (function.address + u64::from(part.offset), part.info.code_len());
            script += &format!("compiled['{name}.{index}'] = ({start}, {len})\n");
        }
    }
    for symbol in object::File::parse(&*bytes).unwrap().symbols() {
        if symbol.name().unwrap().contains("native4arch") && symbol.size() > 0 {
            script += &format!("trampolines.append(({}, {}))\n", symbol.address(), symbol.size());
        }
    }
    bench.write("unwind.py", script + include_str!("unwind.py"));

    let mut gdb = bench.tool(if bench.cross.is_some() { "gdb-multiarch" } else { "gdb" });
    gdb.args(["-nx", "-batch", "frames", "-ex"]);
    let qemu = bench.cross.map(|_| {
        let mut command = bench.command("frames 7");
        if bench.target == Target::Arm64 {
            // On a processor with SVE, gdb does not unwind the float registers.
            command.env("QEMU_CPU", "cortex-a72");
        }
        let qemu = command.env("QEMU_GDB", "gdb.socket").stdout(Stdio::null()).spawn().unwrap();
        let deadline = Instant::now() + Duration::from_secs(60);
        while !bench.path("gdb.socket").exists() && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(50));
        }
        qemu
    });
    gdb.arg(if qemu.is_some() { "target remote gdb.socket" } else { "starti 7" });
    let ended = Ended::of(gdb.args(["-x", "unwind.py"]));
    if let Some(mut qemu) = qemu {
        _ = qemu.kill();
        qemu.wait().unwrap();
    }
    let said = format!("{}{}", ended.stdout, ended.stderr);
    assert!(said.contains("no faults"), "{said}");
    assert!(said.contains("backtrace: called_back in_runtime main main\n"), "{said}");
    println!("{said}");
}

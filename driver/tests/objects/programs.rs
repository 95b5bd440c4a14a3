//! Whole programs with the static library, in each form that the linker can give them.

use std::fs;

use object::elf::{PF_X, PT_GNU_STACK};
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{LittleEndian, Object, ObjectSymbol};

use crate::support::{Bench, Ended, Form, repository};

const LIST: &str = "
    layout Link { next: ref, value: i64 }
    global head: ref
    global pushes: i64 = 100
    func main(n: i32) -> i64 {
        link = new Link
        store.ref [link + Link.next], (load.ref [@head])
        store.ref [@head], link
        store.i64 [@pushes], (add (load.i64 [@pushes]), (sext n))
        _ = new Link
        trap_if (ne (load.ref [(load.ref [@head]) + Link.next]), null), assertion
        return (load.i64 [@pushes])
    }";

fn make_loader(bench: &Bench) {
    bench.write("loader.c", include_str!("loader.c"));
    Ended::of(&mut bench.cc("loader.c -pthread -ldl -o loader")).output();
}

fn examples_run_under_collection(form: Form, flags: &str) {
    let bench = Bench::new();
    make_loader(&bench);
    for entry in fs::read_dir(repository().join("examples")).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        let argument = match name {
            "binary-trees" => "0",
            "fannkuch" => "4",
            "n-body" | "spectral-norm" => "2",
            _ => "",
        };
        bench.build(name, &fs::read_to_string(&path).unwrap(), flags);
        let expected = bench.rootwise(&format!("run --interpret {name}.rw {argument}")).output();
        let file = bench.link(form, &format!("{name}.o"), name);
        let line = format!("{name} {argument}");
        assert_eq!(bench.run(&line).output(), expected, "{name}");
        for stress in bench.stresses() {
            assert_eq!(bench.run_under(stress, &line), expected, "{name} under {stress}");
        }
        if form == Form::Shared {
            let line =
                format!("loader {} ./{file}", if argument.is_empty() { "-" } else { argument });
            assert_eq!(bench.run_under("safepoint", &line), expected.repeat(2), "{name}");
        }
    }
}

#[test]
fn examples_run_as_position_independent_executables() {
    examples_run_under_collection(Form::Pie, "--interruptible full");
}

#[test]
fn examples_run_as_static_executables() {
    examples_run_under_collection(Form::Static, "--opt min --stress 1");
}

#[test]
fn examples_run_as_shared_libraries() {
    examples_run_under_collection(Form::Shared, "--features lse,zba,zbb");
}

#[test]
fn generated_programs_do_what_the_interpreter_does() {
    let bench = Bench::new();
    for (seed, form) in (0..3).zip(Form::ALL.into_iter().cycle()) {
        let mut generate = bench.tool(env!("CARGO_BIN_EXE_rootwise"));
        let source = Ended::of(generate.args(["gen", "--seed", &seed.to_string()])).output();
        bench.build("random", &source, "--gc-stress safepoint");
        bench.link(form, "random.o", "random");
        assert_eq!(bench.run("random"), bench.rootwise("run --interpret random.rw"), "seed {seed}");
    }
}

#[test]
fn hooks_count_as_they_do_in_the_interpreter() {
    let bench = Bench::new();
    let source = fs::read_to_string(repository().join("examples/tail-calls.rw")).unwrap();
    bench.build("calls", &source, "--profiler-hooks --gc-stress safepoint");
    bench.link(Form::Shared, "calls.o", "calls");
    let expected = bench.rootwise("run --interpret --profiler-hooks calls.rw");
    assert!(expected.stderr.contains("main"), "{expected:?}");
    assert_eq!(bench.run("calls"), expected);
}

#[test]
fn exceptions_are_caught_and_traced_as_in_the_interpreter() {
    let bench = Bench::new();
    let programs = [("checks", ""), ("native", ""), ("overflow", "2"), ("uncaught", "3")];
    for ((name, argument), form) in programs.into_iter().zip(Form::ALL.into_iter().cycle()) {
        let path = repository().join(format!("driver/tests/exceptions/{name}.rw"));
        bench.build(name, &fs::read_to_string(path).unwrap(), "--gc-stress alloc");
        bench.link(form, &format!("{name}.o"), name);
        let expected = bench.rootwise(format!("run --interpret {name}.rw {argument}").trim_end());
        assert_eq!(expected.stderr.contains("at raise (uncaught.rw:12:5)"), name == "uncaught");
        assert_eq!(bench.run(format!("{name} {argument}").trim_end()), expected);
    }
}

#[test]
fn a_program_ends_as_it_does_under_run() {
    let bench = Bench::new();
    let source = fs::read_to_string(repository().join("scripts/cross-endings.rw")).unwrap();
    bench.build("endings", &source, "--no-inline");
    bench.link(Form::Pie, "endings.o", "endings");
    let endings = [
        "null reference in `null_field`",
        "division by zero in `divide`",
        "invalid memory access (address 0x8) in `wild_load`",
        "invalid memory access (address 0x10) in `wild_call`",
        "stack overflow in `small_frames`",
        "stack overflow in `huge_frames`",
        "heap exhausted in `hoard`",
        "assertion failed in `descend`",
    ];
    for (n, ending) in endings.into_iter().enumerate() {
        let mut command = bench.command(&format!("endings {n}"));
        Ended::of(command.env("ROOTWISE_HEAP_LIMIT", "4")).says(1, &format!("error: {ending}\n"));
    }
    let expected = bench.rootwise("run --interpret endings.rw 8").output();
    assert_eq!(bench.run_under("safepoint", "endings 8"), expected);

    bench.run("endings").says(2, "`main` takes 1 argument, but is given 0");
    bench.run("endings 1.5").says(2, "the argument \"1.5\" is not an i64");
    for name in ["ROOTWISE_GC_STRESS", "ROOTWISE_HEAP_LIMIT", "ROOTWISE_STATS"] {
        Ended::of(bench.command("endings 8").env(name, "9999")).says(2, name);
    }
    let full = fs::File::create("/dev/full").unwrap();
    Ended::of(bench.command("endings 8").stdout(full)).says(1, "cannot write the output");
}

#[test]
fn arguments_results_tags_and_stress_are_the_programs_own() {
    let source = "
        layout Box { value: i64 }
        layout Text { length: i64, bytes: [u8; length] }
        global held: tagged
        constant greeting: Text = \"hello, world\"
        func main(a: i32, b: i64, c: i64, d: i64, e: i64, f: i64, g: i64, h: i64, i: i32) -> i32, f32, i64, f64, i32 {
            box = new Box
            store.i64 [box], h
            store.tagged [@held], (wrap_ref box)
            _ = new Box
            kept = load.i64 [(unwrap_ref (load.tagged [@held]))]
            return a, 0.5, kept, 1e100, (add i, (load.u8 [(object @greeting) + 19]))
        }";
    let bench = Bench::new();
    bench.build("all", source, "--tags nan --gc-stress alloc");
    bench.link(Form::Pie, "all.o", "all");
    let ended = Ended::of(bench.command("all -1 2 3 4 5 6 7 -8 -1").env("ROOTWISE_STATS", "1"));
    assert!(ended.stderr.starts_with("3 collections"), "{ended:?}");
    assert_eq!(ended.output(), "-1\n0.5\n-8\n1e100\n99\n");
    bench.run("all 2147483648 2 3 4 5 6 7 8 9").says(2, "\"2147483648\" is not an i32");
}

#[test]
fn names_collide_with_none_of_cs() {
    let source = "
        extern c func print_i64(i64)
        extern c func collect_all(i64) -> i64 nogc
        extern c func getpid() -> i32 nogc
        extern counter
        global stdout: i64 = 3
        data malloc = i64 [4]
        func write() -> i64 { return (load.i64 [@stdout]) }
        func exit() -> i64 { return (load.i64 [@malloc]) }
        func collect() -> i64 { return 5 }
        func `a b@c\\n;é`() -> i64 { return (load.i64 [@counter]) }
        func main() -> i64, i32 {
            call @print_i64((add (call @write()), (call @exit())))
            n = call @collect_all((call @collect()))
            call @print_i64((call @`a b@c\\n;é`()))
            return n, (gt (call @getpid()), 0)
        }";
    let c = r#"
        #include <stdio.h>
        long counter = 10;
        long print_i64(long n) { return printf("[%ld]", n); }
        long collect_all(long n) { counter += n; return print_i64(n); }"#;
    let bench = Bench::new();
    bench.build("names", source, "");
    bench.write("helper.c", c);
    for form in Form::ALL {
        bench.link(form, "names.o helper.c -Wl,--gc-sections", "names");
        assert_eq!(bench.run("names").output(), "7[5]153\n1\n", "{form:?}");
    }
}

#[test]
fn a_library_binds_to_its_own_runtime_and_has_no_executable_stack() {
    let bench = Bench::new();
    make_loader(&bench);
    bench.build("a", LIST, "");
    bench.build("b", &LIST.replace("100", "200"), "");
    bench.link(Form::Shared, "a.o", "a");
    bench.link(Form::Shared, "b.o -Wl,--gc-sections,-Bsymbolic", "b");
    // Each run starts afresh, too.
    let mut command = bench.command("loader 5 ./a.so ./b.so");
    command.envs([("GLOBAL", "1"), ("ROOTWISE_GC_STRESS", "alloc")]);
    assert_eq!(Ended::of(&mut command).output(), "105\n105\n205\n205\n");
    Ended::of(bench.command("loader 5 ./b.so ./a.so").env("GLOBAL", "1")).says(2, "-Bsymbolic");

    let bytes = bench.read("a.so");
    let file = ElfFile64::<LittleEndian>::parse(&*bytes).unwrap();
    let names = file.dynamic_symbols().map(|symbol| symbol.name().unwrap());
    assert!(names.filter(|name| name.starts_with("rootwise_")).eq(["rootwise_main"]));
    let mut segments = file.elf_program_headers().iter();
    let stack = segments.find(|segment| segment.p_type(LittleEndian) == PT_GNU_STACK).unwrap();
    assert_eq!(stack.p_flags(LittleEndian) & PF_X, 0);
}

#[test]
fn c_may_have_its_own_main_but_cannot_enter_a_running_program() {
    let source = "extern c func again() -> i32 nogc\nfunc main() -> i32 { return (call @again()) }";
    let c = "
        int rootwise_main(int, char **);
        int again(void) { return rootwise_main(0, 0); }
        int main(void) { return 40 + again(); }";
    let bench = Bench::new();
    bench.build("again", source, "");
    bench.write("host.c", c);
    bench.link(Form::Pie, "again.o host.c", "again");
    let ended = bench.run("again");
    assert_eq!(ended.stdout, "2\n");
    ended.says(40, "error: the program is already running");
}

#[test]
fn wrong_objects_get_a_message() {
    let bench = Bench::new();
    bench.build("list", LIST, "");
    let twice = bench.try_link(Form::Pie, "list.o list.o", "twice");
    assert!(twice.status != Some(0) && twice.stderr.contains("rootwise_program"), "{twice:?}");

    bench.write("empty.c", "int rootwise_main(); int main() { return rootwise_main(0, 0); }");
    bench.link(Form::Pie, "empty.c", "empty");
    bench.run("empty").says(2, "no object from `rootwise build` is linked in");

    for (magic, subject) in [(b"RWGC", "the section `rootwise_gc`"), (b"RWPG", "the program")] {
        let mut bytes = bench.read("list.o");
        let start = bytes.windows(4).position(|found| found == magic).unwrap();
        bytes[start + 4] = 77;
        bench.write("future.o", bytes);
        bench.link(Form::Pie, "future.o", "future");
        bench.run("future 1").says(2, &format!("{subject} has version 77"));
    }
}

#[test]
fn c_may_leave_anything_in_its_copy_of_an_argument() {
    let source = "
        layout Large { object: ref, a: i64, b: i64 }
        extern c func spoil(Large) nogc
        extern c func collect()
        func main() -> i64 {
            slot large: Large
            clear Large, &large
            store.ref [&large], (new Large)
            store.i64 [(load.ref [&large]) + Large.a], 7
            call @spoil(&large)
            call @collect()
            return (load.i64 [(load.ref [&large]) + Large.a])
        }";
    let c = "struct large { char *object; long a, b; }; void spoil(struct large it) { it.object += 3; }";
    let bench = Bench::new();
    bench.write("spoil.c", c);
    for flags in ["", "--interruptible full"] {
        bench.build("main", source, flags);
        bench.link(Form::Pie, "main.o spoil.c", "main");
        assert_eq!(bench.run("main").output(), "7\n");
    }
}

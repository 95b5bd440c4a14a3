//! The writer alone, as a runtime other than ours would use it.

use rootwise::ir::host::Host;
use rootwise::ir::{Callee, Signature, Symbol, Trap, text};
use rootwise::object::{Data, Linkage, Object, ObjectError, Section};
use rootwise::runtime::vm::CodeMap;
use rootwise::{Code, Compiler, Interruptible, Options, Target};

use crate::support::{Bench, Ended, linked_functions};

/// A runtime of no context and no heap. Symbols that start with `near` are.
struct Bare;

impl Host for Bare {
    fn trap(&self, _: Trap) -> Callee {
        Callee::new("abort", Signature::new([], []).no_return().no_gc().c())
    }

    fn is_near(&self, symbol: &Symbol) -> bool {
        symbol.as_str().starts_with("near")
    }
}

pub(crate) fn compile(source: &str, target: Target, interruptible: Interruptible) -> Vec<Code> {
    let module = text::parse(source).unwrap_or_else(|error| panic!("{}", error.render("", source)));
    let mut options = Options::default();
    (options.target, options.verify, options.unwind) = (target, true, true);
    options.interruptible = interruptible;
    Compiler::new(options).compile_module(&module, &Bare).unwrap()
}

#[test]
fn several_objects_share_a_section_and_reach_each_other() {
    let first = "
        extern near_bytes
        extern far
        extern func second(i64 in hidden0) -> i64
        c func first(n: i64) -> i64 {
            store.u8 [@near_bytes + 1], 1
            store.u16 [@near_bytes + 2], 2
            store.i32 [@near_bytes + 4], 3
            store.f64 [@near_bytes + 8], 0.3
            return (add (load.i64 [@near_bytes]), (call @second((add n, (load.i64 [@far])))))
        }";
    let second = "
        func second(n: i64 in hidden0) -> i64 { return (mul n, 2) }
        func unused() { return }";
    let c = r#"
        #include <stdio.h>
        long far = 20, first(long);
        int main(void) { printf("%lx", first(1)); }"#;
    let bench = Bench::new();
    let [first, second] =
        [first, second].map(|source| compile(source, bench.target, Interruptible::Partial));
    let bytes = Symbol::from("near_bytes");
    let mut object = Object::new(bench.target);
    object.add_function(&first[0]);
    object.add_data(Data::new(&bytes, &[0; 16], Section::Writable));
    object.link("first", "first", Linkage::Public);
    object.link("far", "far", Linkage::Public);
    bench.write("first.o", object.write().unwrap());
    let mut object = Object::new(bench.target);
    second.iter().for_each(|code| object.add_function(code));
    object.link("second", "second", Linkage::Hidden);
    bench.write("second.o", object.write().unwrap());

    bench.write("main.c", c);
    Ended::of(&mut bench.cc("-shared first.o second.o -Wl,--gc-sections -o both.so")).output();
    Ended::of(&mut bench.cc("main.c ./both.so -o main")).output();
    assert_eq!(bench.run("main").output(), "30002012a");

    let file = bench.read("both.so");
    let (linked, map) = (linked_functions(&file), CodeMap::new());
    assert!(linked.iter().map(|function| function.name).eq(["first", "second", "unused"]));
    for (linked, code) in linked.iter().zip(first.iter().chain(&second)) {
        assert_eq!(linked.gc_info, code.gc_info);
        map.add(linked.name, linked.address, linked.gc_info).unwrap();
    }
    assert!(linked[1].onwards.starts_with(&second[0].bytes));
}

#[test]
fn mistakes_are_errors() {
    let source = "extern g\nfunc f() -> i64 { return @g }";
    let [code] = &compile(source, Target::Arm64, Interruptible::Partial)[..] else {
        unreachable!()
    };
    let error = |target, change: &dyn Fn(&mut Object<'_>)| {
        let mut object = Object::new(target);
        object.add_function(code);
        change(&mut object);
        object.write().unwrap_err().to_string()
    };
    assert_eq!(error(Target::X64, &|_| {}), "`f`: it was compiled for another target");
    assert_eq!(
        error(Target::Arm64, &|object| object.link("g", "g", Linkage::Local)),
        "`g`: it is local, but the object does not define it"
    );

    let mut object = Object::new(Target::Arm64);
    object.add_function(code);
    object.add_data(Data::new(&code.symbol, &[], Section::ReadOnly));
    assert_eq!(object.write(), Err(ObjectError::Duplicate("f".into())));

    let mut plain = code.clone();
    plain.unwind = None;
    let mut object = Object::new(Target::Arm64);
    object.add_function(&plain);
    assert!(object.write().unwrap_err().to_string().contains("Options::unwind"));
}

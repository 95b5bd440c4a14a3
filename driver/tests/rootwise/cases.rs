//! Small programs, each named for the rule that it shows.

use rootwise::ir::{Function, Module};
use rootwise::reference::ReferenceHost;
use rootwise::{Compiler, Features, Interruptible, Opt, Options, Target};

use crate::support::{
    EVERY_STRESS, agreed_output, checked_options, modes_of_every_target, parse, read, runtime,
};

/// A snapshot holds the assembly of the functions called `subject…`, and the program's output.
/// One called `…interruptible` is shown fully interruptible. Calls are shown as calls, unless the
/// file's name says `inlined`.
#[test]
fn assembly() {
    insta::glob!("../cases", "*.rw", |path| {
        let module = read(path);
        let output = agreed_output(&module, &[], EVERY_STRESS);
        let inlines = path.file_name().unwrap().to_str().unwrap().contains("inlined");
        for &target in Target::ALL {
            let [plain, extended] =
                [Features::NONE, Features::ALL].map(|it| subjects(&module, target, it, inlines));
            let mut snapshot = plain.concat();
            for (_, listing) in
                plain.iter().zip(&extended).filter(|(plain, listing)| plain != listing)
            {
                snapshot += &format!("with every feature, {listing}");
            }
            insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
                insta::assert_snapshot!(target.name(), format!("{snapshot}output:\n{output}"));
            });
        }
    });
}

fn subjects(module: &Module, target: Target, features: Features, inlines: bool) -> Vec<String> {
    let host = ReferenceHost::new(module, &runtime(None)).unwrap();
    let mut options = checked_options();
    (options.target, options.features, options.listing) = (target, features, true);
    options.no_inline = !inlines;
    let subjects = module.functions.iter().filter(|it| it.name().as_str().starts_with("subject"));
    let list = |function: &Function| {
        let mut options = options;
        if function.name().as_str().ends_with("interruptible") {
            options.interruptible = Interruptible::Full;
        }
        format!("{}\n", Compiler::new(options).compile(function, &host).unwrap().listing.unwrap())
    };
    subjects.map(list).collect()
}

/// Programs that once came out wrong.
#[test]
fn regressions() {
    insta::glob!("../regressions", "*.rw", |path| {
        let output = agreed_output(&read(path), &[], EVERY_STRESS);
        assert!(!output.is_empty(), "{} prints nothing to compare", path.display());
    });
}

/// A program or two for each kind of hole in docs/testing.md.
#[test]
fn kinds_of_hole() {
    let mut letters = String::new();
    insta::glob!("../kinds", "*.rw", |path| {
        let module = read(path);
        let output = agreed_output(&module, &[], EVERY_STRESS);
        assert!(output.trim().parse::<i64>().is_ok(), "{}: {output}", path.display());
        for host in [false, true].map(|is_linked| {
            let host = ReferenceHost::new(&module, &runtime(None)).unwrap();
            if is_linked { host.linked() } else { host }
        }) {
            for options in modes_of_every_target() {
                let compiled = Compiler::new(options).compile_module(&module, &host);
                compiled.unwrap_or_else(|error| panic!("{}, {options:?}: {error}", path.display()));
            }
        }
        letters += &path.file_name().unwrap().to_str().unwrap()[..1];
    });
    assert_eq!(letters, "abcdefghiijkl");
}

#[test]
fn a_fully_interruptible_loop_has_no_poll() {
    let module = read(&crate::support::example("fannkuch"));
    let host = ReferenceHost::new(&module, &runtime(None)).unwrap();
    let polls = |interruptible| {
        let mut options = checked_options();
        options.interruptible = interruptible;
        let code = Compiler::new(options).compile_module(&module, &host).unwrap();
        let relocations = code.iter().flat_map(|code| &code.relocations);
        relocations.filter(|relocation| relocation.symbol.as_str() == "rootwise_poll").count()
    };
    assert!(polls(Interruptible::Partial) > 0);
    assert_eq!(polls(Interruptible::Full), 0);
}

#[test]
fn what_morph_cannot_afford_is_refused() {
    let doubling = |n| format!("layout L{n} {{ a: L{0}, b: L{0} }}\n", n - 1);
    let layouts: String = (1..=16).map(doubling).collect();
    for (body, cause) in [
        ("copy L16, p, q\ncopy L16, q, p", "too many fields one by one"),
        ("call 1() as func() -> Huge into p", "needs a temporary `Huge`"),
    ] {
        let module = parse(&format!(
            "layout L0 {{ r: ref, n: i64 }}\nlayout Huge {{ r: ref, x: [i64; 20000000] }}\n\
             {layouts}func f(p: byref, q: byref) {{\n{body}\nreturn\n}}"
        ));
        let host = ReferenceHost::new(&module, &runtime(None)).unwrap();
        let error = Compiler::new(checked_options()).compile_module(&module, &host).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn what_only_promotion_makes_too_large_still_compiles() {
    let fields: String = (0..16).map(|field| format!("f{field}: i64\n")).collect();
    let each_field = |line: fn(usize, usize) -> String| -> String {
        (0..70 * 16).map(|index| line(index / 16, index % 16)).collect()
    };
    let slots: String = (0..70).map(|slot| format!("slot s{slot}: L\n")).collect();
    let stores =
        each_field(|slot, field| format!("store.i64 [&s{slot} + L.f{field}], (call @h())\n"));
    let loads =
        each_field(|slot, field| format!("n = add n, (load.i64 [&s{slot} + L.f{field}])\n"));
    let region = |n| {
        format!("try b{n}, catch h{n}\nb{n}:\ncall @g()\nleave d{n}\nh{n}:\nleave d{n}\nd{n}:\n")
    };
    let regions: String = (0..520).map(region).collect();
    let module = parse(&format!(
        "extern func g()\nextern func h() -> i64\nlayout L {{ {fields} }}\n\
         func f(n: i64) -> i64 {{\n{slots}{stores}{regions}{loads}return n\n}}"
    ));
    let host = ReferenceHost::new(&module, &runtime(None)).unwrap();
    let [min, full] = [Opt::Min, Opt::Full].map(|opt| {
        let mut options = Options::default();
        options.opt = opt;
        Compiler::new(options).compile_module(&module, &host).unwrap()
    });
    assert!(min == full, "it should have been compiled again as at `min`");
}

//! A replay is the compilation that was recorded, or the one that other options would have given.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use rootwise::ir::generate::Generator;
use rootwise::ir::host::*;
use rootwise::ir::{Callee, Function, Module, Signature, Symbol, Trap, Type};
use rootwise::record::Recorder;
use rootwise::reference::ReferenceHost;
use rootwise::{Compiler, Features, Opt, Options};
use tempfile::NamedTempFile;

use super::{names, read_all, record};
use crate::support::{example, modes_of_every_target, parse, read, runtime};

fn at_min() -> Options {
    let mut options = Options::default();
    options.opt = Opt::Min;
    options
}

/// Records at `min`, which asks least, and replays in every `step`th mode.
fn replays_as_it_would_compile(module: &Module, first: usize, step: usize) {
    let file = NamedTempFile::new().unwrap();
    record(&Recorder::open(&file).unwrap(), module, at_min());
    let (all, live) = (read_all(file.path()), ReferenceHost::new(module, &runtime(None)).unwrap());
    assert_eq!(all.len(), module.functions.len());
    for mut options in modes_of_every_target().skip(first % step).step_by(step) {
        (options.verify, options.check_passes) = (false, false);
        let mut compiler = Compiler::new(options);
        for (recorded, function) in all.iter().zip(&module.functions) {
            let host = recorded.host();
            let again = compiler.compile(recorded.function(), &host);
            assert_eq!(host.missing(), None, "{}, {options:?}", function.name());
            assert_eq!(again.unwrap(), compiler.compile(function, &live).unwrap());
        }
    }
    for (recorded, function) in all.iter().zip(&module.functions) {
        assert_eq!(recorded.function().to_string(), function.to_string());
    }
}

#[test]
fn every_program_replays_with_any_options() {
    let mut modules = ["structs", "vectors"].map(|name| read(&example(name))).to_vec();
    insta::glob!("../..", "{cases,kinds,inlining}/*.rw", |path| modules.push(read(path)));
    modules.extend((0..8).map(|seed| Generator::default().seeded(seed)));
    modules.iter().enumerate().for_each(|(index, it)| replays_as_it_would_compile(it, index, 5));
}

#[test]
fn the_options_that_shape_the_code_are_kept() {
    let (module, file) = (parse("func f() { return }"), NamedTempFile::new().unwrap());
    let recorder = Recorder::open(&file).unwrap().enriching(false);
    let mut modes: Vec<_> = modes_of_every_target().collect();
    (modes[0].interruptible_loops, modes[1].unwind, modes[2].listing) = (true, true, true);
    (modes[3].stress, modes[4].features) = (Some(u64::MAX), Features::ALL);
    modes.iter().for_each(|&options| record(&recorder, &module, options));
    let all = read_all(file.path());
    assert_eq!(all.len(), modes.len());
    for (recorded, mut options) in all.iter().zip(modes) {
        (options.verify, options.check_passes, options.listing) = (false, false, false);
        assert_eq!(recorded.options(), options);
    }
}

const CALLS: &str = "global counter: i64
    func leaf(p: ref, q: ref) { store.ref [p], q\n return }
    func f(p: ref, q: ref, target: i64) -> i64 {
        call @leaf(p, q)
        call target(p, q) as func(ref, ref)
        store.ref [q], (load.ref [p + 8])
        return (load.i64 [@counter])
    }";

/// Gives the answers that the reference host never does. It has the fault that enrichment must not bring
/// out: once it has been asked for a hook, it answers otherwise.
struct Fickle {
    leaf: Arc<Function>,
    questions: RefCell<Vec<String>>,
    has_changed: Cell<bool>,
}

impl Fickle {
    fn new(module: &Module) -> Self {
        let leaf = module.functions[0].clone().into();
        Self { leaf, questions: RefCell::default(), has_changed: false.into() }
    }

    fn asked(&self, question: impl std::fmt::Debug) -> bool {
        self.questions.borrow_mut().push(format!("{question:?}"));
        !self.has_changed.get()
    }
}

impl Host for Fickle {
    fn trap(&self, trap: Trap) -> Callee {
        self.asked(trap);
        NoRuntime.trap(trap)
    }

    fn has_context(&self) -> bool {
        true
    }

    fn is_near(&self, symbol: &Symbol) -> bool {
        self.asked(symbol)
    }

    fn call_cell(&self, callee: &Symbol) -> Option<Symbol> {
        self.asked(callee).then(|| format!("cell of {callee}").into())
    }

    fn barrier(&self, access: Access) -> Option<Barrier> {
        let routine = Callee::new("barrier", Signature::new([Type::Byref, Type::Ref], []).no_gc());
        match access.moment {
            Moment::BeforeStore => Some(Barrier::Store(routine)),
            Moment::AfterLoad => Some(Barrier::Call { routine, when: Some(ContextField(-8)) }),
            _ => None,
        }
        .filter(|_| self.asked(access))
    }

    fn hook(&self, _: Event, _: &Symbol) -> Option<Hook> {
        self.has_changed.set(true);
        None
    }

    fn inline_body(&self, callee: &Symbol, _: CallSite<'_>, most: usize) -> Option<Arc<Function>> {
        self.asked((callee, most)).then(|| self.leaf.clone())
    }

    fn likely_callees(&self, site: CallSite<'_>) -> Vec<Guess> {
        self.asked(site);
        let word = Word::Address("class".into());
        vec![Guess::new("leaf", Guard::Type { argument: 1, offset: -8, word })]
    }
}

#[test]
fn recording_changes_neither_the_code_nor_the_questions() {
    let (module, options) = (parse(CALLS), Options::default());
    let (function, alone) = (&module.functions[1], Fickle::new(&module));
    let compile = |host: &dyn Host| Compiler::new(options).compile(function, host).unwrap();
    let (code, questions) = (compile(&alone), alone.questions.take());
    for enriches in [false, true] {
        let (file, host) = (NamedTempFile::new().unwrap(), Fickle::new(&module));
        let recorder = Recorder::open(&file).unwrap().enriching(enriches);
        let witness = recorder.witness(function, options, &host);
        assert_eq!((compile(&witness), host.questions.take()), (code.clone(), questions.clone()));
        witness.finish().unwrap();
        // The fault is there, and has come too late to matter.
        assert_eq!(compile(&host) != code, enriches);
        let recorded = read_all(file.path()).remove(0);
        let host = recorded.host();
        assert_eq!((compile(&host), host.missing()), (code.clone(), None));
    }
}

#[test]
fn a_question_that_was_never_asked_is_missing() {
    let (module, file) = (parse(CALLS), NamedTempFile::new().unwrap());
    record(&Recorder::open(&file).unwrap().enriching(false), &module, at_min());
    let recorded = read_all(file.path()).remove(1);
    let [same, other] = [at_min(), Options::default()].map(|options| {
        let host = recorded.host();
        _ = Compiler::new(options).compile(recorded.function(), &host);
        host.missing().map(str::to_owned)
    });
    assert_eq!(same, None);
    assert_eq!(other.unwrap(), "favours_inlining(leaf)");
}

#[test]
fn threads_and_recorders_share_a_file_and_drop_duplicates() {
    let file = NamedTempFile::new().unwrap();
    let source: String =
        (0..40).map(|n| format!("func f{n}() -> i64 {{ return {n} }}\n")).collect();
    let (module, open) = (parse(&source), || Recorder::open(&file).unwrap().enriching(false));
    let recorders = [open(), open(), open()];
    std::thread::scope(|scope| {
        for recorder in recorders.iter().chain(&recorders) {
            scope.spawn(|| record(recorder, &module, Options::default()));
        }
    });
    record(&open(), &module, Options::default());
    assert_eq!(names(file.path()), (0..40).map(|n| format!("f{n}")).collect::<Vec<_>>());
    record(&open(), &module, at_min());
    assert_eq!(names(file.path()).len(), 80);
}

#[test]
fn a_compilation_that_panics_is_recorded() {
    struct Broken;
    impl Host for Broken {
        fn trap(&self, _: Trap) -> Callee {
            panic::resume_unwind(Box::new(()))
        }
    }
    let (module, file) = (parse("func f() { trap assertion }"), NamedTempFile::new().unwrap());
    let (recorder, function) = (Recorder::open(&file).unwrap(), &module.functions[0]);
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
        let witness = recorder.witness(function, Options::default(), &Broken);
        Compiler::new(Options::default()).compile(function, &witness)
    }));
    assert!(outcome.is_err());
    assert_eq!(names(file.path()), ["f"]);
}

//! The same input gives the same bytes and asks the host the same questions, whatever is dumped,
//! checked or was compiled before.
//!
//! Each test also leaves its record in a file, for `scripts/same-bytes` to compare between a debug
//! and a release build.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::sync::Arc;

use rootwise::ir::host::*;
use rootwise::ir::{Callee, Function, Layout, Module, Storage, Symbol, Trap};
use rootwise::reference::ReferenceHost;
use rootwise::{Compiler, Pass};

use crate::support::{example, modes_of_every_target, read, runtime};

/// Notes each question, and lets the reference host answer it.
struct Witness {
    host: ReferenceHost,
    questions: RefCell<BTreeSet<String>>,
    /// The planted fault: once it has met a vector, it gives other answers.
    has_met_vector: Cell<bool>,
}

impl Witness {
    fn asked(&self, question: std::fmt::Arguments<'_>) -> &ReferenceHost {
        self.questions.borrow_mut().insert(question.to_string());
        &self.host
    }

    /// A question that only a dump asks, and that ought to change nothing.
    fn describe(&self, layout: &Layout) {
        self.has_met_vector.set(self.has_met_vector.get() || layout.holds(Storage::V128));
    }
}

impl Host for Witness {
    fn trap(&self, trap: Trap) -> Callee {
        self.asked(format_args!("{trap}")).trap(trap)
    }

    fn throwing(&self) -> Option<Throwing> {
        self.asked(format_args!("throwing")).throwing()
    }

    fn null_fault_limit(&self) -> u32 {
        self.host.null_fault_limit()
    }

    fn has_context(&self) -> bool {
        self.host.has_context()
    }

    fn is_near(&self, symbol: &Symbol) -> bool {
        self.asked(format_args!("near {symbol}")).is_near(symbol) && !self.has_met_vector.get()
    }

    fn stack_limit(&self) -> Option<ContextField> {
        self.host.stack_limit()
    }

    fn allocation(&self, layout: &Layout) -> Result<Allocation, String> {
        self.asked(format_args!("new {}", layout.name())).allocation(layout)
    }

    fn barrier(&self, access: Access) -> Option<Barrier> {
        self.asked(format_args!("{access:?}")).barrier(access)
    }

    fn polls(&self) -> Option<Polls> {
        self.host.polls()
    }

    fn thread_local(&self, symbol: &Symbol) -> ThreadLocal {
        self.asked(format_args!("thread-local {symbol}")).thread_local(symbol)
    }

    fn hook(&self, event: Event, function: &Symbol) -> Option<Hook> {
        self.asked(format_args!("{event:?} {function}")).hook(event, function)
    }

    fn inline_body(
        &self,
        callee: &Symbol,
        site: CallSite<'_>,
        most: usize,
    ) -> Option<Arc<Function>> {
        self.asked(format_args!("{callee} {site:?} {most}")).inline_body(callee, site, most)
    }

    fn likely_callees(&self, site: CallSite<'_>) -> Vec<Guess> {
        self.asked(format_args!("{site:?}")).likely_callees(site)
    }
}

/// A line for each function in each mode: its name, and a hash of all that came of compiling it.
/// With `dumps`, one compiler lists, checks and times everything, and `dump` is called besides.
fn record(modules: &[Module], dumps: bool, dump: impl Fn(&Witness, &Function)) -> String {
    let mut lines = String::new();
    for mut options in modes_of_every_target() {
        (options.listing, options.time_passes) = (dumps, dumps);
        (options.verify, options.check_passes) = (dumps, dumps);
        let mut compiler = Compiler::new(options);
        for module in modules {
            let host = ReferenceHost::new(module, &runtime(None)).unwrap();
            let host =
                Witness { host, questions: RefCell::default(), has_met_vector: false.into() };
            for function in &module.functions {
                if dumps {
                    dump(&host, function);
                    let morph = Pass::ALL.iter().find(|pass| pass.name() == "morph").unwrap();
                    let morphed = compiler.ir_after(morph, function, &host).unwrap();
                    assert!(morphed.to_string().contains("func"));
                } else {
                    compiler = Compiler::new(options);
                }
                let (code, mut hasher) =
                    (compiler.compile(function, &host).unwrap(), DefaultHasher::new());
                let relocations = format!("{:?}", code.relocations);
                (code.bytes, code.gc_info, relocations, host.questions.take()).hash(&mut hasher);
                lines += &format!("{} {} {:016x}\n", options.target, code.symbol, hasher.finish());
            }
        }
    }
    lines
}

fn leave(name: &str, record: &str) {
    let build = if cfg!(debug_assertions) { "debug" } else { "release" };
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}-{build}.txt"));
    std::fs::write(path, record).unwrap();
}

#[test]
fn dumps_checks_and_earlier_functions_change_nothing() {
    let mut modules =
        ["structs", "return-buffer", "vectors"].map(|name| read(&example(name))).to_vec();
    insta::glob!("..", "{cases,kinds,regressions}/*.rw", |path| modules.push(read(path)));
    let [quiet, loud] = [false, true].map(|dumps| record(&modules, dumps, |_, _| {}));
    quiet.lines().zip(loud.lines()).for_each(|(quiet, loud)| assert_eq!(quiet, loud));
    leave("same-bytes", &loud);
}

/// A debug build's dump asks about more types than the compiler does, and that has a side effect.
#[test]
fn a_dump_with_a_side_effect_is_caught() {
    let modules = [crate::support::parse(
        "layout Simd { lanes: v128 }
         global counter: i64
         func f() -> i64 {
             slot unused: Simd
             return (load.i64 [@counter])
         }",
    )];
    let [quiet, loud] = [false, true].map(|dumps| {
        record(&modules, dumps, |host, function| {
            let slots = function.slots().filter(|_| cfg!(debug_assertions));
            slots.for_each(|(_, layout)| host.describe(layout));
        })
    });
    assert_eq!(quiet != loud, cfg!(debug_assertions));
    leave("planted", &loud);
}

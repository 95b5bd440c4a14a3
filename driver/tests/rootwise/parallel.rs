//! Several threads give what one does: the same code, and the same first error.

use std::collections::HashSet;
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use rayon::ThreadPoolBuilder;
use rootwise::ir::host::{Allocation, Host};
use rootwise::ir::{Callee, Layout, Module, Trap};
use rootwise::reference::ReferenceHost;
use rootwise::{Compiler, ParallelCompiler};

use crate::support::{checked_options, example, modes_of_every_target, parse, read, runtime};

#[test]
fn any_number_of_threads_gives_the_same_code() {
    let pools = [1, 2, 5].map(|n| ThreadPoolBuilder::new().num_threads(n).build().unwrap());
    let examples = ["structs", "exceptions", "tail-calls"].map(|name| read(&example(name)));
    for options in modes_of_every_target() {
        let mut parallel = ParallelCompiler::new(options);
        for module in examples.iter().chain([&Module::default()]) {
            let host = ReferenceHost::new(module, &runtime(None)).unwrap();
            let expected = Compiler::new(options).compile_module(module, &host).unwrap();
            for pool in &pools {
                let code = pool.install(|| parallel.compile_module(module, &host)).unwrap();
                assert!(code == expected, "{options:?}");
            }
        }
    }
}

/// Refuses every layout, but `First` only once another thread has asked for `Last`.
struct Reordering {
    host: ReferenceHost,
    asked: Mutex<HashSet<String>>,
    changed: Condvar,
}

impl Host for Reordering {
    fn trap(&self, trap: Trap) -> Callee {
        self.host.trap(trap)
    }

    fn allocation(&self, layout: &Layout) -> Result<Allocation, String> {
        let mut asked = self.asked.lock().unwrap();
        asked.insert(layout.name().to_string());
        self.changed.notify_all();
        if layout.name().as_str() == "First" {
            let patience = Duration::from_secs(60);
            let wait = self.changed.wait_timeout_while(asked, patience, |it| !it.contains("Last"));
            assert!(!wait.unwrap().1.timed_out(), "no other thread is compiling");
        }
        Err(format!("no `{}`", layout.name()))
    }
}

#[test]
fn the_first_error_is_reported_however_late_it_is_found() {
    let module = parse(
        "layout First { n: i64 }
         layout Second { n: i64 }
         layout Last { n: i64 }
         func fine() { return }
         func first() -> ref { return (new First) }
         func second() -> ref { return (new Second) }
         func last() -> ref { return (new Last) }",
    );
    let host = ReferenceHost::new(&module, &runtime(None)).unwrap();
    let host = Reordering { host, asked: Mutex::default(), changed: Condvar::new() };
    let pool = ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    let mut parallel = ParallelCompiler::new(checked_options());

    let error = pool.install(|| parallel.compile_module(&module, &host)).unwrap_err().to_string();
    let alone = Compiler::new(checked_options()).compile_module(&module, &host).unwrap_err();
    assert_eq!(error, alone.to_string());
    assert!(error.contains("no `First`"), "{error}");

    let each = parallel.compile_each(&module, &host).map(|result| result.is_ok());
    assert_eq!(each.collect::<Vec<_>>(), [true, false, false, false]);
}

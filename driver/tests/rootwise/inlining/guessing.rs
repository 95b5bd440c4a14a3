//! Guards, on a host that has other guesses than the reference one.

use std::sync::Arc;

use rootwise::ir::host::{
    Access, Allocation, Barrier, CallSite, ContextField, Guard, Guess, Host, Polls, TagScheme,
    ThreadLocal, Throwing, Word,
};
use rootwise::ir::{Callee, Function, Layout, Module, Symbol, Trap};
use rootwise::reference::{self, ReferenceHost};
use rootwise::{Compiler, Opt};

use super::{host, program};
use crate::support::{EVERY_STRESS, compile_modes, modes_of_every_target, runtime};

/// The reference host, whose guesses go through `revise`.
pub(super) struct Guessing<'a, F> {
    host: &'a ReferenceHost,
    revise: F,
}

impl<'a, F: Fn(Vec<Guess>) -> Vec<Guess>> Guessing<'a, F> {
    pub(super) fn new(host: &'a ReferenceHost, revise: F) -> Self {
        Self { host, revise }
    }
}

macro_rules! forward {
    ($($name:ident($($arg:ident: $ty:ty),*) -> $answer:ty;)*) => {$(
        fn $name(&self $(, $arg: $ty)*) -> $answer {
            self.host.$name($($arg),*)
        }
    )*};
}

impl<F: Fn(Vec<Guess>) -> Vec<Guess>> Host for Guessing<'_, F> {
    forward! {
        trap(trap: Trap) -> Callee;
        throwing() -> Option<Throwing>;
        null_fault_limit() -> u32;
        has_context() -> bool;
        is_near(symbol: &Symbol) -> bool;
        stack_limit() -> Option<ContextField>;
        allocation(layout: &Layout) -> Result<Allocation, String>;
        barrier(access: Access) -> Option<Barrier>;
        polls() -> Option<Polls>;
        thread_local(symbol: &Symbol) -> ThreadLocal;
        tags() -> TagScheme;
        inline_body(callee: &Symbol, site: CallSite<'_>, most: usize) -> Option<Arc<Function>>;
    }

    fn likely_callees(&self, site: CallSite<'_>) -> Vec<Guess> {
        (self.revise)(self.host.likely_callees(site))
    }
}

/// Ways to tell a square and a strip, in that order.
fn guards(module: &Module, host: &ReferenceHost) -> Vec<[Guard; 2]> {
    let header = |name: &str| {
        let mut layouts = module.functions.iter().flat_map(Function::layouts);
        host.allocation(layouts.find(|it| it.name().as_str() == name).unwrap()).unwrap().header
    };
    let words = [
        (-8, ["Square", "Strip"].map(header)),
        (0, [1, 2].map(Word::Bits)),
        (8, ["square_area", "strip_area"].map(|name| Word::Address(name.into()))),
    ];
    let by_type = words.iter().flat_map(|&(offset, ref words)| {
        [0, 1].map(|argument| words.clone().map(|word| Guard::Type { argument, offset, word }))
    });
    by_type.chain([[Guard::Target, Guard::Target]]).collect()
}

fn guesses(callees: [&str; 2], guards: &[Guard; 2]) -> Vec<Guess> {
    let guess = |(callee, guard): (&str, &Guard)| Guess::new(callee, guard.clone());
    callees.into_iter().zip(guards).map(guess).collect()
}

#[test]
fn a_guard_lets_through_only_what_was_guessed() {
    let module = program("shapes");
    for guards in guards(&module, &host(&module)) {
        // A host that mixes up its callees shows which path each call takes.
        let honest = (["square_area", "strip_area"], "9\n20\n1000\n1000\n1000\n");
        let mixed_up = (["strip_area", "square_area"], "3\n400\n1000\n1000\n1000\n");
        let cases =
            [honest, mixed_up].into_iter().take(if guards[0] == Guard::Target { 1 } else { 2 });
        for (callees, expected) in cases {
            for options in compile_modes()
                .filter(|it| it.opt == Opt::Full && !it.profiler_hooks && !it.no_inline)
            {
                for &stress in EVERY_STRESS {
                    let host = ReferenceHost::new(&module, &runtime(stress)).unwrap();
                    let guessing = Guessing::new(&host, |_| guesses(callees, &guards));
                    let code = Compiler::new(options).compile_module(&module, &guessing).unwrap();
                    let mut output = Vec::new();
                    // SAFETY: the code is this module's, and both callees suit both kinds of object.
                    unsafe { reference::run(&module, &host, &code, &[], &mut output) }
                        .result
                        .unwrap();
                    assert_eq!(output, expected.as_bytes(), "{guards:?}, {options:?}, {stress:?}");
                }
            }
        }
    }
}

#[test]
fn every_guard_verifies_on_every_target() {
    let (module, callees) = (program("shapes"), ["square_area", "strip_area"]);
    let host = host(&module);
    for guards in guards(&module, &host) {
        for options in modes_of_every_target() {
            let guessing = Guessing::new(&host, |_| guesses(callees, &guards));
            Compiler::new(options).compile(module.function("area").unwrap(), &guessing).unwrap();
        }
    }
}

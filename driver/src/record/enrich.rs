//! Asking what a replay with other options would ask.
//!
//! This cannot change the code: it begins once that is finished, and it has a compiler of its own.

use std::panic::{self, AssertUnwindSafe};

use rootwise_ir::host::{Access, Event, Host};
use rootwise_ir::{Function, Trap, limits};

use super::questions::Notebook;
use crate::{Compiler, Opt, Options, Pass};

/// A seed that forces inlining and makes tail calls of what it can.
const EAGER: u64 = 2;

pub(super) fn enrich(function: &Function, options: Options, host: &Notebook<'_>) {
    ask_of_any_function(function, host);

    // The passes over the IR know best what they ask. A target asks only about the symbols that they leave.
    let last = Pass::ALL.iter().rfind(|pass| pass.rewrites_ir()).expect("morph is one");
    let mut compiler = Compiler::new(options);
    let mut rehearse = |opt, no_inline, profiler_hooks, stress| {
        let plain = Options { target: options.target, ..Options::default() };
        compiler.set_options(Options { opt, no_inline, profiler_hooks, stress, ..plain });
        // A fault that only these options bring out is for the replay to report.
        _ = panic::catch_unwind(AssertUnwindSafe(|| {
            let rewritten = compiler.ir_after(last, function, host).into_iter();
            rewritten.flat_map(Function::symbols).for_each(|symbol| _ = host.is_near(symbol));
        }));
    };
    rehearse(Opt::Min, true, true, Some(EAGER));
    rehearse(Opt::Min, true, false, None);
    rehearse(Opt::Full, true, false, None);
    rehearse(Opt::Full, false, false, None);
    ask_for_larger_bodies(host);
    rehearse(Opt::Full, false, false, Some(0));
    rehearse(Opt::Full, false, false, Some(EAGER));
}

/// The questions that have few enough forms to ask them all.
fn ask_of_any_function(function: &Function, host: &dyn Host) {
    _ = (host.throwing(), host.null_fault_limit(), host.has_context(), host.needs_plain_frames());
    _ = (
        host.stack_limit(),
        host.polls(),
        host.tags(),
        host.throws_at_faults(),
        host.traces_stacks(),
    );
    Trap::ALL.iter().for_each(|&trap| _ = host.trap(trap));
    Access::all().into_iter().for_each(|access| _ = host.barrier(access));
    for event in [Event::Enter, Event::Leave, Event::TailCall] {
        host.hook(event, function.name());
    }
}

/// An inliner that has been tuned may want more at the calls that this one looked at.
fn ask_for_larger_bodies(host: &Notebook<'_>) {
    let calls: Vec<_> = host.answers.borrow().inline_body.answers.keys().cloned().collect();
    for (callee, site) in &calls {
        host.inline_body(callee, site.into(), limits::INLINED_INSTS);
        host.favours_inlining(callee);
    }
}

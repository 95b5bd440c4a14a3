//! The compilation of one method, from the runtime's offer to its answer.

use std::cell::RefCell;
use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe};

use rootwise::ir::Symbol;
use rootwise::{CompileError, Compiler, Interruptible, Opt, Options, Target};

use crate::host::Compilation;
use crate::install::Installer;
use crate::knowledge::Knowledge;
use crate::outcome::{Refusal, Result, decline, failed};
use crate::runtime::{Installed, JitFlags, MethodFlags, MethodInfo, Runtime};
use crate::settings::SETTINGS;
use crate::{import, log, record};

/// Buffers that outlast a compilation.
struct Tools {
    compiler: Compiler,
    installer: Installer,
    knowledge: Knowledge,
}

thread_local! {
    /// Those that are not in use. A question to the runtime may start another compilation.
    static SPARE: RefCell<Vec<Tools>> = const { RefCell::new(Vec::new()) };
}

pub(crate) fn compile(runtime: Runtime<'_>, info: &MethodInfo) -> Option<Installed> {
    let name = SETTINGS.needs_names().then(|| runtime.full_name(info.method).ok()).flatten();
    let name = Symbol::from(name.as_deref().unwrap_or("?"));
    let entry = log::Entry::start();
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
        // The thread may be ending, and running managed code as it does.
        let spare = SPARE.try_with(|spare| spare.borrow_mut().pop()).ok().flatten();
        let new = || Tools {
            compiler: Compiler::new(Options::default()),
            installer: Installer::default(),
            knowledge: Knowledge::default(),
        };
        let mut tools = spare.unwrap_or_else(new);
        let outcome = tools.compile(runtime, info, &name);
        _ = SPARE.try_with(|spare| spare.borrow_mut().push(tools));
        outcome
    }));
    let outcome = outcome.unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        Err(failed(format!("panic: {}", text.or(payload.downcast_ref().copied()).unwrap_or("?"))))
    });
    if let Some(entry) = entry {
        entry.finish(&name, info.cil().len(), &outcome.clone().map(|installed| installed.bytes()));
    }
    outcome.ok()
}

impl Tools {
    fn compile(
        &mut self,
        runtime: Runtime<'_>,
        info: &MethodInfo,
        name: &Symbol,
    ) -> Result<Installed> {
        if SETTINGS.only.as_ref().is_some_and(|only| !only.include(name.as_str())) {
            return decline("not named in ROOTWISE_ONLY");
        }
        let (flags, own_flags) = (runtime.jit_flags()?, runtime.method_flags(info.method)?);
        if own_flags.has(MethodFlags::SYNCHRONIZED) {
            return decline("a synchronized method");
        }
        let mut options = options(flags)?;
        // A class's constructor runs once.
        options.no_inline |=
            own_flags.has(MethodFlags::STATIC) && own_flags.has(MethodFlags::CONSTRUCTOR);
        options.listing = SETTINGS.dump.as_ref().is_some_and(|dump| dump.include(name.as_str()));
        self.knowledge.trim();
        let is_lasting = flags.has(JitFlags::MAY_FREEZE) && !info.module.is_dynamic();
        let knowledge = if is_lasting { &self.knowledge } else { &Knowledge::default() };
        let host = Compilation::new(runtime, knowledge, info.method, &options);
        let function = import::method(&host, name, &import::Body::of_root(&host, info)?)?;
        if function.has_handlers() {
            // The runtime may look up a frame at the start of its handler.
            options.interruptible = Interruptible::Full;
        }
        if options.listing {
            _ = writeln!(io::stderr(), "{function}");
        }

        self.compiler.set_options(options);
        record::recording(&function, options, &host, |answers| {
            let code = self.compiler.compile(&function, answers);
            host.take_refusal()?;
            let code = code.map_err(|error| match error {
                CompileError::Refused(error) => Refusal::Declined(error.cause().to_owned().into()),
                finding => failed(finding),
            })?;
            if let Some(listing) = &code.listing {
                _ = writeln!(io::stderr(), "{listing}");
            }
            self.installer.install(&host, info, &code)
        })
    }
}

fn options(flags: JitFlags) -> Result<Options> {
    let unsupported = [
        (JitFlags::EDIT_AND_CONTINUE, "edit and continue"),
        (JitFlags::ON_STACK_REPLACEMENT, "on-stack replacement"),
        (JitFlags::PROFILER_HOOKS, "a profiler's hooks"),
        (JitFlags::SECRET_PARAMETER, "an interop stub"),
        (JitFlags::CALLED_FROM_NATIVE_CODE, "called from native code"),
        (JitFlags::ASYNC, "runtime async"),
    ];
    if let Some(&(_, reason)) = unsupported.iter().find(|(flag, _)| flags.has(*flag)) {
        return decline(reason);
    }
    let is_min = flags.has(JitFlags::TIER_0 | JitFlags::MIN_OPT | JitFlags::DEBUGGABLE);
    let mut options = Options::default();
    options.target = Target::X64;
    options.opt = if is_min { Opt::Min } else { Opt::Full };
    options.no_inline = flags.has(JitFlags::NO_INLINING);
    // The runtime has no polls. It stops a thread by a signal, or as a call returns.
    options.interruptible_loops = true;
    (options.unwind, options.gc_map, options.verify) = (true, true, SETTINGS.verify);
    Ok(options)
}

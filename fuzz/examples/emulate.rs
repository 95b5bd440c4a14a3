//! `cargo run -p rootwise-fuzz --features emulator --example emulate -- FILE --target arm64`
//!
//! This is the `rootwise` command's own source, with another machine at the bottom.

#[path = "../../driver/src/cli"]
#[allow(dead_code, reason = "it has the other commands too")]
mod cli {
    pub(crate) mod arguments;
    pub(crate) mod commands;
    pub(crate) mod exit;
    pub(crate) mod only;
    pub(crate) mod run;
    pub(crate) mod source;
}

use std::process::ExitCode;

use clap::Parser;
use cli::{arguments, commands, exit, only, run, source};
use rootwise_fuzz::emulator;

/// Compile a program for any target, and run its `main` in an emulator, under a moving collector.
#[derive(Parser)]
#[command(name = "emulate")]
#[command(after_help = "Exit status: 0 success; 1 the program trapped, or a hole was found; \
                        2 bad input or usage.")]
struct Emulate {
    #[command(flatten)]
    run: arguments::Run,
}

fn main() -> ExitCode {
    let arguments = Emulate::parse().run;
    let (options, _) = arguments.options();
    exit::conclude(move |out| {
        run::run(&arguments, out, |module, host, code, args, out| {
            emulator::run(&options, module, host, code, args, out)
        })
    })
}

//! The `rootwise` command.

#![deny(unsafe_code)]

mod arguments;
mod build;
mod command;
mod commands;
mod exit;
mod gcinfo;
mod listings;
mod native;
mod only;
mod output;
mod page;
mod process;
mod replay;
mod run;
mod source;

use std::process::ExitCode;

use clap::Parser;
use command::{Cli, Command};
use rootwise::ir::generate::Generator;

fn main() -> ExitCode {
    let command = Cli::parse().command;
    if let Err(exit) = process::prepare() {
        return exit.report();
    }
    exit::conclude(move |out| match command {
        Command::Run(arguments) => native::run(&arguments, out),
        Command::Asm(arguments) if replay::is_recording(&arguments.file) => {
            replay::show::asm(&arguments, out)
        }
        Command::Asm(arguments) => listings::asm(&arguments, out),
        Command::Ir(arguments) if replay::is_recording(&arguments.file) => {
            replay::show::ir(&arguments, out)
        }
        Command::Ir(arguments) => listings::ir(&arguments, out),
        Command::Verify { files, compile } => commands::verify(&files, &compile, out),
        Command::Build(arguments) => build::build(&arguments),
        Command::Replay(arguments) => replay::replay(&arguments, out),
        Command::Diff(arguments) => replay::diff(&arguments, out),
        Command::Gcinfo(arguments) => gcinfo::run(&arguments, out),
        Command::Gen { seed, tags } => {
            Ok(write!(out, "{}", Generator::new(tags.scheme()).seeded(seed))?)
        }
    })
}

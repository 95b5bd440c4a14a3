//! The `rootwise` command.

#![deny(unsafe_code)]

mod arguments;
mod build;
mod commands;
mod exit;
mod gcinfo;
mod listings;
mod native;
mod output;
mod page;
mod process;
mod run;
mod source;

use std::process::ExitCode;

use arguments::{Cli, Command};
use clap::Parser;
use rootwise::ir::generate::Generator;

fn main() -> ExitCode {
    let command = Cli::parse().command;
    if let Err(exit) = process::prepare() {
        return exit.report();
    }
    exit::conclude(move |out| match command {
        Command::Run(arguments) => native::run(&arguments, out),
        Command::Asm(arguments) => listings::asm(&arguments, out),
        Command::Ir { file, after, compile } => listings::ir(&file, after, &compile, out),
        Command::Verify { files, compile } => commands::verify(&files, &compile, out),
        Command::Build(arguments) => build::build(&arguments),
        Command::Gcinfo(arguments) => gcinfo::run(&arguments, out),
        Command::Gen { seed, tags } => {
            Ok(write!(out, "{}", Generator::new(tags.scheme).seeded(seed))?)
        }
    })
}

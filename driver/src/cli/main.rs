//! The `rootwise` command.

#![deny(unsafe_code)]

mod arguments;
mod commands;
mod exit;
mod run;
mod source;

use std::io::{self, BufWriter, IsTerminal, Write};
use std::process::ExitCode;

use arguments::{Cli, Command};
use clap::Parser;
use exit::Exit;
use rootwise::ir::generate::Generator;

/// The stack that programs run on, whatever `ulimit -s` says.
const STACK_BYTES: usize = 64 << 20;

fn main() -> ExitCode {
    let command = Cli::parse().command;
    let worker = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(|| execute(command));
    let outcome = match worker {
        Ok(worker) => worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(error) => Err(Exit::failed(format!("cannot make a stack to run on: {error}"))),
    };
    outcome.map_or_else(Exit::report, |()| ExitCode::SUCCESS)
}

fn execute(command: Command) -> Result<(), Exit> {
    let stdout = io::stdout().lock();
    // Standard output is flushed at each line, which only a person watching needs.
    let buffer = if stdout.is_terminal() { 0 } else { 1 << 16 };
    let out = &mut BufWriter::with_capacity(buffer, stdout);
    let outcome = match command {
        Command::Run(arguments) => run::run(&arguments, out),
        Command::Asm { file, compile } => commands::asm(&file, &compile, out),
        Command::Ir { file, after, compile } => commands::ir(&file, after, &compile, out),
        Command::Verify { files, compile } => commands::verify(&files, &compile, out),
        Command::Gen { seed, tags } => {
            write!(out, "{}", Generator::new(tags.scheme).seeded(seed)).map_err(Exit::from)
        }
    };
    let flushed = out.flush();
    outcome.and(flushed.map_err(Exit::from))
}

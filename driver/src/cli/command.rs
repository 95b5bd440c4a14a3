//! The command line.

use std::path::PathBuf;

use clap::{Parser, Subcommand};

use crate::arguments::{Asm, Build, Compile, Ir, Run, Tags};
use crate::replay::{Diff, Replay};

/// A compiler back end for garbage-collected languages, with exact GC maps.
#[derive(Parser)]
#[command(name = "rootwise", version)]
#[command(
    after_help = "ROOTWISE_RECORD=FILE adds each compilation to a recording, for `replay`.\n\n\
    Exit status: 0 success; 1 the program trapped, or a hole was found; 2 bad input or usage."
)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Compile a program and run its `main` under a moving collector
    Run(Run),
    /// List the machine code, with its roots between the instructions
    #[command(after_help = "In the listing, `+` and `-` show a root becoming live or dead, and \
        `safepoint` gives the tracked roots at a return address, the call's results last. \
        `|` marks an instruction before which no collection may start.")]
    Asm(Asm),
    /// Print the IR in SSA form
    Ir(Ir),
    /// Compile, and prove the GC maps against the machine code
    Verify {
        /// .rw files, or - for standard input
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        #[command(flatten)]
        compile: Compile,
    },
    /// Compile a program to an ELF object, to be linked with the runtime's static library
    #[command(after_help = "To make a program: cargo build --release -p rootwise-runtime; \
        cc OUT.o target/release/librootwise_runtime.a -o PROGRAM")]
    Build(Build),
    /// Compile the functions of a recording again, with no runtime
    Replay(Replay),
    /// Compare the results of two replays
    Diff(Diff),
    /// Decode the GC info of an object, a linked program or a precompiled .NET assembly
    Gcinfo(crate::gcinfo::Arguments),
    /// Print a random program that ends and prints checksums of its results and its heap
    Gen {
        /// Which program
        #[arg(long, value_name = "N")]
        seed: u64,
        #[command(flatten)]
        tags: Tags,
    },
}

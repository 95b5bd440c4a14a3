//! The command lines of `replay` and `diff`.

use std::path::PathBuf;

use clap::Args;

use crate::arguments::Compile;
use crate::only::Only;

#[derive(Args)]
#[command(
    after_help = "An option of the compilation that is not given stays as it was recorded.\n\n\
    Exit status: 0 everything replayed; 1 a failure or a hole; 2 bad usage, or a damaged file; \
    3 only missing answers."
)]
pub(crate) struct Replay {
    /// A recording, or - for standard input. ROOTWISE_RECORD=FILE makes one
    pub(super) file: PathBuf,
    /// Write what came of each function, for `rootwise diff`
    #[arg(short, long, value_name = "RESULT")]
    pub(super) output: Option<PathBuf>,
    /// Leave the assembly out of RESULT, which is quicker and much smaller
    #[arg(long, requires = "output")]
    pub(super) no_listings: bool,
    /// Prove the GC maps against the machine code
    #[arg(long)]
    pub(super) verify: bool,
    /// Write a recording of just the functions that replay
    #[arg(long, value_name = "OUT")]
    pub(super) clean: Option<PathBuf>,
    #[command(flatten)]
    pub(super) only: Only,
    /// Take every Nth function, starting at the Ith
    #[arg(long, value_name = "I/N", value_parser = Shard::parse)]
    pub(super) shard: Option<Shard>,
    #[command(flatten)]
    pub(super) compile: Compile,
}

#[derive(Args)]
#[command(after_help = "Exit status: 0 they are identical; 1 they differ; 2 bad input or usage.")]
pub(crate) struct Diff {
    /// The result of one `rootwise replay -o`
    #[arg(value_name = "A")]
    pub(super) old: PathBuf,
    /// That of another
    #[arg(value_name = "B")]
    pub(super) new: PathBuf,
    /// How many gains, losses and other changes to show
    #[arg(long, value_name = "N", default_value_t = 5)]
    pub(super) top: usize,
    /// Leave out the assembly
    #[arg(long)]
    pub(super) no_listings: bool,
    /// Count it as a difference if the host was asked other questions
    #[arg(long)]
    pub(super) questions: bool,
    #[command(flatten)]
    pub(super) only: Only,
}

#[derive(Clone, Copy)]
pub(super) struct Shard {
    index: u64,
    count: u64,
}

impl Shard {
    fn parse(text: &str) -> Result<Self, &'static str> {
        let numbers = text.split_once('/').and_then(|(i, n)| i.parse().ok().zip(n.parse().ok()));
        match numbers {
            Some((index, count @ 1..)) if index <= count => Ok(Self { index, count }),
            _ => Err("write it like 2/4, with I from 1 to N"),
        }
    }

    /// Shard 0 is shard N, so that a script may count from either end.
    pub(super) fn includes(self, number: u64) -> bool {
        number % self.count == self.index % self.count
    }
}

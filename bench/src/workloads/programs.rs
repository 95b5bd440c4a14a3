//! The programs in `examples/` and `bench/programs/`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use rootwise::ir::{Module, text};

/// The argument of each program that takes one.
const SIZES: [(&str, Sizes); 11] = [
    ("ast-walk", Sizes { timed: 31, stressed: 8 }),
    ("binary-trees", Sizes { timed: 16, stressed: 0 }),
    ("bytecode", Sizes { timed: 15_000, stressed: 6 }),
    ("fannkuch", Sizes { timed: 10, stressed: 4 }),
    ("gcbench", Sizes { timed: 16, stressed: 3 }),
    ("hash-map", Sizes { timed: 3_000_000, stressed: 150 }),
    ("many-refs", Sizes { timed: 150_000, stressed: 3 }),
    ("merge-sort", Sizes { timed: 100_000, stressed: 30 }),
    ("n-body", Sizes { timed: 1_000_000, stressed: 2 }),
    ("quicksort", Sizes { timed: 1_000_000, stressed: 100 }),
    ("spectral-norm", Sizes { timed: 1_200, stressed: 3 }),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sizes {
    /// Enough for about a tenth of a second.
    pub timed: i64,
    /// Little enough to run under GC stress.
    pub stressed: i64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Program {
    pub name: String,
    /// None if it takes no argument, and so ends too soon to be timed.
    pub sizes: Option<Sizes>,
    path: PathBuf,
}

impl Program {
    /// Those that can be timed, and then the others.
    pub(super) fn all() -> Result<Vec<Self>> {
        let (bench, mut all) = (Path::new(env!("CARGO_MANIFEST_DIR")), Vec::new());
        for folder in [bench.with_file_name("examples"), bench.join("programs")] {
            let unlisted = || format!("cannot list {}", folder.display());
            for entry in fs::read_dir(&folder).with_context(unlisted)? {
                let path = entry.with_context(unlisted)?.path();
                if path.extension().is_some_and(|extension| extension == "rw") {
                    let name = path.file_stem().unwrap_or_default().display().to_string();
                    let sizes = SIZES.iter().find(|(own, _)| *own == name).map(|&(_, sizes)| sizes);
                    all.push(Self { name, sizes, path });
                }
            }
        }
        all.sort_by_key(|program| (program.sizes.is_none(), program.name.clone()));
        Ok(all)
    }

    pub(super) fn parse(&self) -> Result<Module> {
        let place = self.path.display().to_string();
        let source =
            fs::read_to_string(&self.path).with_context(|| format!("cannot read {place}"))?;
        text::parse(&source).map_err(|error| anyhow!(error.render(&place, &source)))
    }
}

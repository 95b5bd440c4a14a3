//! `--only`: choosing functions by name or number.

use clap::Args;
use rootwise::ir::Symbol;

use crate::exit::Exit;

#[derive(Args, Default)]
pub(crate) struct Only {
    /// Take just the functions with this name, in which * is any text; or #N, the Nth in the file.
    /// It may be given again
    #[arg(long = "only", value_name = "NAME")]
    patterns: Vec<String>,
}

impl Only {
    pub(crate) fn is_given(&self) -> bool {
        !self.patterns.is_empty()
    }

    /// Whether the function with this number, which counts from 1, is wanted.
    pub(crate) fn includes(&self, number: u64, name: &Symbol) -> bool {
        let is_numbered = |pattern: &str| pattern.strip_prefix('#') == Some(&number.to_string());
        !self.is_given()
            || self.patterns.iter().any(|it| is_numbered(it) || matches(it, name.as_str()))
    }

    /// Refuses a choice that has found nothing in `file`.
    pub(crate) fn check(&self, found: usize, file: &str) -> Result<(), Exit> {
        if found > 0 || !self.is_given() {
            return Ok(());
        }
        let names = Symbol::from(self.patterns.join("` or `"));
        Err(Exit::bad_input(format!("{file} has no function `{names}`; * stands for any text")))
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    let Some((first, others)) = pattern.split_once('*') else { return pattern == name };
    let (middle, last) = others.rsplit_once('*').unwrap_or(("", others));
    let inner = name.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    let after = |rest: &'_ str, part: &str| rest.find(part).map(|at| at + part.len());
    inner.is_some_and(|inner| {
        middle.split('*').try_fold(0, |at, part| Some(at + after(&inner[at..], part)?)).is_some()
    })
}

#[test]
fn a_star_is_any_text() {
    for pattern in ["List:Add", "*", "List:*", "*:Add", "*st*d*", "L**t:*Add"] {
        assert!(matches(pattern, "List:Add"), "{pattern}");
    }
    for pattern in ["", "List", "Add*", "*List", "*d*s*", "List:A*Add"] {
        assert!(!matches(pattern, "List:Add"), "{pattern}");
    }
}

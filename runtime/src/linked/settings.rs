//! What the command line and the environment choose about a run.

use std::borrow::Cow;
use std::env;

use super::entry::Failure;
use super::{Number, Program};
use crate::reference::{GcStress, RunOptions};
use crate::vm::Arguments;

pub(super) struct Settings {
    pub(super) arguments: Arguments,
    pub(super) options: RunOptions,
    pub(super) stats: bool,
}

impl Settings {
    pub(super) fn new(program: &Program<u64>, words: &[Cow<'_, str>]) -> Result<Self, Failure> {
        let mut options = RunOptions { tagging: program.tagging, ..RunOptions::default() };
        let modes = "none, alloc, safepoint or instruction";
        options.stress = variable("ROOTWISE_GC_STRESS", modes, stress)?.unwrap_or(program.stress);

        let most = RunOptions::MAX_HEAP_LIMIT >> 20;
        let limit = variable("ROOTWISE_HEAP_LIMIT", &format!("1 to {most}, in MiB"), |text| {
            text.parse().ok().filter(|mib| (1..=most).contains(mib))
        })?;
        options.heap_limit = limit.map_or(options.heap_limit, |mib| mib << 20);

        let stats = variable("ROOTWISE_STATS", "0 or 1", |text| {
            matches!(text, "0" | "1").then_some(text == "1")
        })?;
        let arguments = arguments(&program.parameters, words).map_err(Failure::BadInput)?;
        Ok(Self { arguments, options, stats: stats == Some(true) })
    }
}

fn stress(text: &str) -> Option<Option<GcStress>> {
    Some(match text {
        "none" => None,
        "alloc" => Some(GcStress::Alloc),
        "safepoint" => Some(GcStress::Safepoint),
        "instruction" => Some(GcStress::Instruction),
        _ => return None,
    })
}

/// An empty variable counts as unset.
fn variable<T>(
    name: &str,
    expected: &str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<Option<T>, Failure> {
    let Some(text) = env::var_os(name).filter(|text| !text.is_empty()) else { return Ok(None) };
    let value = text.to_str().and_then(parse);
    value.map(Some).ok_or_else(|| Failure::BadInput(format!("{name} is {text:?}, not {expected}")))
}

fn arguments(parameters: &[Number], words: &[Cow<'_, str>]) -> Result<Arguments, String> {
    let (wanted, given) = (parameters.len(), words.len());
    if wanted != given {
        let plural = if wanted == 1 { "" } else { "s" };
        return Err(format!("`main` takes {wanted} argument{plural}, but is given {given}"));
    }
    let mut arguments = Arguments::new();
    for (&parameter, word) in parameters.iter().zip(words) {
        let refuse = |ty| format!("the argument {word:?} is not an {ty}");
        match parameter {
            Number::I32 => arguments.i32(word.parse().map_err(|_| refuse("i32"))?),
            _ => arguments.integer(word.parse::<i64>().map_err(|_| refuse("i64"))? as u64),
        };
    }
    Ok(arguments)
}

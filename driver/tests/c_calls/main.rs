//! Calls in both directions, with the machine's C compiler as the judge of the C convention.
//!
//! Each seed gives a signature, and a caller and a callee for it in C and in the IR. A caller makes
//! the arguments and records the results; a callee does the reverse. Nothing here knows where a
//! value should travel: the two sides have only to agree.
//!
//! `ROOTWISE_SEEDS=A..B` chooses the seeds.

#![cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "riscv64")
))]

mod c_side;
mod case;
mod compiled_side;

use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::ops::Range;
use std::{env, mem};

use rootwise::{Features, Interruptible, Opt, Options};

use c_side::Library;
use case::Case;

#[test]
fn calls_agree_with_c_in_both_directions() {
    let cases: Vec<_> = seeds().map(Case::new).collect();
    assert!(!cases.is_empty(), "ROOTWISE_SEEDS is an empty range");
    for cases in cases.chunks(200) {
        let library = Library::build(cases);
        cases.iter().for_each(|case| check(case, &library));
    }
}

fn seeds() -> Range<u64> {
    let Ok(text) = env::var("ROOTWISE_SEEDS") else { return 0..120 };
    let range = text.split_once("..").and_then(|(a, b)| Some(a.parse().ok()?..b.parse().ok()?));
    range.unwrap_or_else(|| panic!("ROOTWISE_SEEDS is `{text}`, not a range such as 0..1000"))
}

fn options(seed: u64) -> Options {
    let (mut rng, mut options) = (fastrand::Rng::with_seed(!seed), Options::default());
    options.verify = true;
    options.opt = if rng.bool() { Opt::Min } else { Opt::Full };
    options.interruptible = if rng.bool() { Interruptible::Partial } else { Interruptible::Full };
    options.features = if rng.bool() { Features::NONE } else { Features::ALL };
    options.stress = (rng.u8(..4) == 0).then_some(seed);
    options
}

fn check(case: &Case, library: &Library) {
    let options = options(case.seed);
    let image = compiled_side::load(case, options, library);
    let address = |name: &str| match image.address(name) {
        Some(compiled) => compiled as u64,
        None => library.address(&format!("{name}_{}", case.seed)).unwrap(),
    };
    for (caller, callee) in
        [("c_caller", "callee"), ("c_junk_caller", "callee"), ("caller", "c_callee")]
    {
        let faults = run(case, library, address(caller), address(callee));
        assert!(
            faults.is_empty(),
            "{}\n{options:?}\nseed {}, `{caller}` calling `{callee}`:\n{}",
            compiled_side::source(case),
            case.seed,
            faults.join("\n")
        );
    }
}

/// Makes one call, and lists what went wrong.
fn run(case: &Case, library: &Library, caller: u64, callee: u64) -> Vec<String> {
    type Words = [Cell<u64>; 128];
    type Supervise = unsafe extern "C" fn(u64, u64) -> *const c_char;
    let [given, seen, supervise] =
        ["given", "seen", "supervise"].map(|name| library.address(name).unwrap());
    // SAFETY: these are their types in prelude.c, and only this thread has the library.
    let (given, seen, supervise) = unsafe {
        let supervise = mem::transmute::<u64, Supervise>(supervise);
        (&*(given as *const Words), &*(seen as *const Words), supervise)
    };
    for value in case.values() {
        given[value.index].set(value.word);
        seen[value.index].set(!value.recorded());
    }
    // SAFETY: both functions are this case's, and the result is a string literal.
    let broken_rule = unsafe { CStr::from_ptr(supervise(caller, callee)) };

    let wrong_values = case.values().filter_map(|value| {
        let (seen, expected) = (seen[value.index].get(), value.recorded());
        let (name, ty) = (value.name(), value.ty);
        (seen != expected).then(|| format!("{name}: {ty} gave {seen:#x}, not {expected:#x}"))
    });
    let broken_rule = (!broken_rule.is_empty()).then(|| broken_rule.to_string_lossy().into());
    wrong_values.chain(broken_rule).collect()
}

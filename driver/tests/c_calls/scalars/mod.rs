//! Scalar arguments and results, with junk above the narrow ones, and values kept across the call.

mod c_side;
mod case;
mod compiled_side;

use std::cell::Cell;

use case::Case;

use crate::load::{Library, load};
use crate::{options, seeds};

#[test]
fn calls_agree_with_c_in_both_directions() {
    for cases in seeds().map(Case::new).collect::<Vec<_>>().chunks(200) {
        let functions: String = cases.iter().map(c_side::functions).collect();
        let library = Library::build(&format!("scalars-{}", cases[0].seed), &functions);
        cases.iter().for_each(|case| check(case, &library));
    }
}

fn check(case: &Case, library: &Library) {
    let (options, source) = (options(case.seed), compiled_side::source(case));
    let image = load(&source, options, library);
    let address = |name| library.function(&image, name, case.seed);
    for (caller, callee) in
        [("c_caller", "callee"), ("c_junk_caller", "callee"), ("caller", "c_callee")]
    {
        let faults = run(case, library, address(caller), address(callee));
        assert!(
            faults.is_empty(),
            "{source}\n{options:?}\nseed {}, `{caller}` calling `{callee}`:\n{}",
            case.seed,
            faults.join("\n")
        );
    }
}

/// Makes one call, and lists what went wrong.
fn run(case: &Case, library: &Library, caller: u64, callee: u64) -> Vec<String> {
    // SAFETY: this is their type in prelude.c, and only this thread has the library.
    let words = |name| unsafe { &*(library.address(name).unwrap() as *const [Cell<u64>; 128]) };
    let (given, seen) = (words("given"), words("seen"));
    for value in case.values() {
        given[value.index].set(value.word);
        seen[value.index].set(!value.recorded());
    }
    // SAFETY: both functions are this case's.
    let broken_rule = unsafe { library.supervise(caller, callee) };

    let wrong_values = case.values().filter_map(|value| {
        let (seen, expected) = (seen[value.index].get(), value.recorded());
        let (name, ty) = (value.name(), value.ty);
        (seen != expected).then(|| format!("{name}: {ty} gave {seen:#x}, not {expected:#x}"))
    });
    wrong_values.chain(broken_rule).collect()
}

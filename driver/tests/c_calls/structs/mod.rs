//! Structs and vectors as arguments and results. Every byte of every field must arrive, and no byte
//! around them may change.

mod case;
mod shape;

use std::cell::Cell;

use case::Case;
use rootwise::ir::Module;

use crate::load::{Library, load};
use crate::{options, seeds};

/// The size of `given_bytes` and `seen_bytes` in prelude.c.
const BYTES: usize = 1 << 16;

#[test]
fn struct_calls_agree_with_c_in_both_directions() {
    for cases in seeds().map(Case::new).collect::<Vec<_>>().chunks(200) {
        let functions: String = cases.iter().map(Case::in_c).collect();
        let library = Library::build(&format!("structs-{}", cases[0].seed), &functions);
        cases.iter().for_each(|case| check(case, &library));
    }
}

fn check(case: &Case, library: &Library) {
    let (mut module, options) = (Module::default(), options(case.seed));
    module.functions.extend(case.in_ir());
    let source = module.to_string();
    let image = load(&source, options, library);
    let address = |name| library.function(&image, name, case.seed);
    for (caller, callee) in [("c_caller", "callee"), ("caller", "c_callee")] {
        if let Some(fault) = run(case, library, address(caller), address(callee)) {
            let (seed, in_c) = (case.seed, case.in_c());
            panic!(
                "{in_c}\n{source}\n{options:?}\nseed {seed}, `{caller}` calling `{callee}`: {fault}"
            );
        }
    }
}

/// Makes one call, and says what went wrong.
fn run(case: &Case, library: &Library, caller: u64, callee: u64) -> Option<String> {
    // SAFETY: this is their type in prelude.c, and only this thread has the library.
    let bytes = |name| unsafe { &*(library.address(name).unwrap() as *const [Cell<u8>; BYTES]) };
    let (given, seen) = (bytes("given_bytes"), bytes("seen_bytes"));
    let end = case.items().map(|item| item.offset + item.element.bytes()).max()? as usize + 16;
    let mut rng = fastrand::Rng::with_seed(case.seed);
    for (given, seen) in given[..end].iter().zip(seen) {
        given.set(rng.u8(..));
        seen.set(!given.get());
    }
    // SAFETY: both functions are this case's.
    let broken_rule = unsafe { library.supervise(caller, callee) };

    // Whether each byte must have arrived, or must not have. Padding may do either.
    let mut arrives = vec![Some(false); end];
    for item in case.items() {
        let own = &mut arrives[item.offset as usize..][..item.element.bytes() as usize];
        own.fill(None);
        for (offset, storage) in shape::values(&item.element) {
            own[offset as usize..][..storage.bytes() as usize].fill(Some(true));
        }
    }
    let expected = |at: usize| Some(if arrives[at]? { given[at].get() } else { !given[at].get() });
    let wrong = (0..end).find(|&at| expected(at).is_some_and(|byte| byte != seen[at].get()));
    broken_rule.or(wrong.map(|at| format!("the byte at {at} is wrong")))
}

//! Small programs, each named for the rule that it shows.

use rootwise::reference::ReferenceHost;
use rootwise::{Compiler, Interruptible};

use crate::support::{EVERY_STRESS, agreed_output, checked_options, compile_modes, read, runtime};

/// A snapshot holds the assembly of the functions called `subject…`, and the program's output.
#[test]
fn assembly() {
    insta::glob!("../cases", "*.rw", |path| {
        let module = read(path);
        let host = ReferenceHost::new(&module, &runtime(None)).unwrap();
        let mut options = checked_options();
        options.listing = true;
        let mut snapshot = String::new();
        for code in Compiler::new(options).compile_module(&module, &host).unwrap() {
            if code.symbol.as_str().starts_with("subject") {
                snapshot += &format!("{}\n", code.listing.unwrap());
            }
        }
        snapshot += &format!("output:\n{}", agreed_output(&module, &[], EVERY_STRESS));
        insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!("x64", snapshot);
        });
    });
}

/// Programs that once came out wrong.
#[test]
fn regressions() {
    insta::glob!("../regressions", "*.rw", |path| {
        let output = agreed_output(&read(path), &[], EVERY_STRESS);
        assert!(!output.is_empty(), "{} prints nothing to compare", path.display());
    });
}

#[test]
fn checks_listings_and_earlier_functions_change_no_byte() {
    let mut modules = Vec::new();
    insta::glob!("..", "{cases,regressions}/*.rw", |path| modules.push(read(path)));
    for mut options in compile_modes() {
        (options.listing, options.time_passes) = (true, true);
        let mut seasoned = Compiler::new(options);
        (options.listing, options.time_passes) = (false, false);
        (options.verify, options.check_passes) = (false, false);
        for module in &modules {
            let host = ReferenceHost::new(module, &runtime(None)).unwrap();
            for function in &module.functions {
                let loud = seasoned.compile(function, &host).unwrap();
                let quiet = Compiler::new(options).compile(function, &host).unwrap();
                assert_eq!(
                    (loud.bytes, loud.gc_info, loud.relocations),
                    (quiet.bytes, quiet.gc_info, quiet.relocations)
                );
            }
        }
    }
}

#[test]
fn a_fully_interruptible_loop_has_no_poll() {
    let module = read(&crate::support::example("fannkuch"));
    let host = ReferenceHost::new(&module, &runtime(None)).unwrap();
    let polls = |interruptible| {
        let mut options = checked_options();
        options.interruptible = interruptible;
        let code = Compiler::new(options).compile_module(&module, &host).unwrap();
        let relocations = code.iter().flat_map(|code| &code.relocations);
        relocations.filter(|relocation| relocation.symbol.as_str() == "rootwise_poll").count()
    };
    assert!(polls(Interruptible::Partial) > 0);
    assert_eq!(polls(Interruptible::Full), 0);
}

//! The `ir_text` target.

use std::io;

use rootwise::ir::generate::Generator;
use rootwise::ir::{Module, text};
use rootwise::reference::{self, ReferenceHost};
use rootwise::{CompileError, Compiler};

use crate::Settings;

/// Any text must be refused with a message, or else print and parse back, be interpreted, and be
/// compiled or refused cleanly. An input that starts with 0xff, as no text does, stands for the text
/// of a generated program.
pub fn ir_text(input: &[u8]) {
    if let [0xff, rest @ ..] = input {
        let module = Generator::default().module(rest);
        return assert_round_trip(&module);
    }
    let source = String::from_utf8_lossy(input);
    match text::parse(&source) {
        Ok(module) => {
            assert_round_trip(&module);
            compile_and_interpret(&module, Settings::rotating(input.len() as u64));
        }
        Err(error) => assert!(!error.to_string().is_empty()),
    }
}

fn assert_round_trip(module: &Module) {
    let reprint = |text: &str| match text::parse(text) {
        Ok(module) => module.to_string(),
        Err(error) => panic!("the printed module does not parse: {error}\n{text}"),
    };
    // The first reading may still tidy: it drops what only unreachable code had used.
    let printed = reprint(&module.to_string());
    assert_eq!(reprint(&printed), printed);
}

fn compile_and_interpret(module: &Module, settings: Settings) {
    let mut options = settings.runtime(None);
    (options.heap_limit, options.step_budget) = (1 << 20, Some(2000));
    let Ok(host) = ReferenceHost::new(module, &options) else { return };
    let arity = module.function("main").map_or(0, |main| main.signature().params.len());
    let _any_ending = reference::interpret(module, &host, &vec![3; arity], &mut io::sink());

    let mut unchecked = settings.compiler();
    (unchecked.verify, unchecked.check_passes) = (false, false);
    let [mut checked, mut unchecked] = [settings.compiler(), unchecked].map(Compiler::new);
    for function in &module.functions {
        match (checked.compile(function, &host), unchecked.compile(function, &host)) {
            (Ok(checked), Ok(unchecked)) => {
                let same = (checked.bytes, checked.gc_info) == (unchecked.bytes, unchecked.gc_info);
                assert!(same, "the checks change the code, with {settings}:\n{module}");
            }
            (Err(CompileError::Refused(_)), Err(_)) => {}
            (Err(error), _) | (_, Err(error)) => panic!("{error}\nwith {settings}:\n{module}"),
        }
    }
}

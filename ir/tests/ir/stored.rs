//! Text that a release has read. Every later one must give it the same meaning, so the files in
//! `stored/` never change: new syntax gets a new file.

use std::collections::HashSet;

use rootwise_ir::interpret::{Datum, Interpreter, NoExterns, Options};
use rootwise_ir::*;

use crate::parse;
use crate::structure::structure;

const RESULTS: &str = include_str!("stored/version-1-results.rw");
const FORMS: &str = include_str!("stored/version-1-forms.rw");

fn shown(datum: &Datum) -> String {
    match datum {
        Datum::I32(n) => n.to_string(),
        Datum::I64(n) => n.to_string(),
        Datum::F32(x) => format!("{x:?}"),
        Datum::F64(x) => format!("{x:?}"),
        Datum::V128(bits) => {
            [0, 32, 64, 96].map(|at| format!("{:x}", (bits >> at) as u32)).join(" ")
        }
        _ => panic!("{datum:?} is no number"),
    }
}

#[test]
fn stored_functions_give_their_stored_results() {
    let module = parse(RESULTS);
    let cases: Vec<_> = RESULTS.split("\n#= ").skip(1).collect();
    assert_eq!(cases.len(), 31);
    for case in cases {
        let (expected, function) = case.split_once("\nfunc ").unwrap();
        let (name, _) = function.split_once('(').unwrap();
        let mut interpreter = Interpreter::new(&module, Options::default()).unwrap();
        let results = interpreter.run(name, &[], &mut NoExterns).unwrap();
        assert_eq!(results.iter().map(shown).collect::<Vec<_>>().join(", "), expected, "{name}");
    }
}

/// The snapshot does not go through the printer, which could hide a mistake by sharing it.
#[test]
fn stored_forms_keep_their_structure() {
    let module = parse(FORMS);
    let mut lines: Vec<_> = module.externs.iter().map(|it| format!("{it:?}")).collect();
    lines.extend(module.globals.iter().map(|it| format!("{it:?}")));
    lines.extend(module.data.iter().map(|it| format!("{it:?}")));
    lines.extend(module.heap_constants.iter().map(|it| format!("{it:?}")));
    lines.extend(module.functions.iter().flat_map(structure));
    insta::assert_snapshot!(lines.join("\n"));
}

#[test]
fn every_named_operation_and_type_is_stored() {
    let text = [RESULTS, FORMS].concat();
    let code = text.lines().map(|line| line.split('#').next().unwrap());
    let words =
        code.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && !"._".contains(c)));
    let words: HashSet<_> = words.flat_map(|word| word.split('.').chain([word])).collect();
    macro_rules! names {
        ($($kind:ident)*) => { [$($kind::ALL.iter().map(|it| it.name()).collect::<Vec<_>>()),*] };
    }
    let scalar = names!(
        Atomic Binary Checked Condition Convention Conversion Division Lanes Order Storage TagOp Trap Type Unary
    );
    for name in scalar.concat() {
        assert!(words.contains(name), "`{name}` is in no stored file");
    }
    for op in VectorOp::ALL {
        let is_stored = |lanes| words.contains(&*format!("{op}.{lanes}"));
        assert!(Lanes::ALL.iter().any(is_stored), "`{op}` of vectors is in no stored file");
    }
}

//! What the verifier finds in code that is damaged after it is compiled.

use rootwise::gcinfo::{Encoder, GcMap};
use rootwise::html::Page;
use rootwise::reference::ReferenceHost;
use rootwise::{Code, CompileError, Compiler, Options, Target};
use serde_json::Value as Json;

use super::{data, items};
use crate::support::{parse, runtime};

const SOURCE: &str = "
    extern c func collect()
    layout Box { value: i64 }
    func sound() { return }
    func faulty(box: ref) -> i64 {
        try body, catch handler
    body:
        call @collect()
        leave done((load.i64.unchecked [box + Box.value]))
    handler:
        caught = exception
        call @collect()
        leave done((load.i64.unchecked [caught + Box.value]))
    done(n: i64):
        return n
    }";

/// The page, the error and the listing.
pub(super) fn damaged(
    target: Target,
    damage: impl Fn(&mut Code),
) -> (String, CompileError, String) {
    let module = parse(SOURCE);
    let host = ReferenceHost::new(&module, &runtime(None)).unwrap();
    let mut options = Options::default();
    options.target = target;
    let (compiler, mut page, mut listing) = (&mut Compiler::new(options), Page::new(""), None);
    page.add(compiler, &module.functions[0], &host).unwrap();
    let added = page.add_altered(compiler, &module.functions[1], &host, |code| {
        damage(code);
        listing = code.listing.clone();
    });
    (page.to_string(), added.unwrap_err(), listing.unwrap().to_string())
}

pub(super) fn forget_roots(in_funclet: bool) -> impl Fn(&mut Code) {
    move |code| {
        let mut map = GcMap::decode(&std::mem::take(&mut code.gc_info)).unwrap();
        if in_funclet { &mut map.funclets[0].map } else { &mut map }.changes.clear();
        Encoder::new().encode(&map, &mut code.gc_info).unwrap();
    }
}

/// The error, and each note on the page with the instruction that it is on.
fn notes(target: Target, damage: impl Fn(&mut Code)) -> (CompileError, Vec<(String, String)>) {
    let (page, error, listing) = damaged(target, damage);
    let data = data(&page);
    let [finding] = items(&data[2]["findings"]) else { panic!("{error}") };
    assert!(error.to_string().contains(finding[0].as_str().unwrap()));
    let placed = |note: &Json| {
        let offset = format!("{:6x} ", note[0].as_u64().unwrap());
        let line = listing.lines().find(|line| line.starts_with(&offset)).unwrap();
        (note[1].as_str().unwrap().to_owned(), line[9..].to_owned())
    };
    (error, items(&finding[1]).iter().map(placed).collect())
}

#[test]
fn a_lost_root_is_shown_at_the_call_that_loses_it_and_at_its_use() {
    for &target in Target::ALL {
        for in_funclet in [false, true] {
            let (error, notes) = notes(target, forget_roots(in_funclet));
            let CompileError::Holes { holes, .. } = error else { panic!("{error}") };
            assert_eq!(holes[0].funclet.is_some(), in_funclet);
            let [.., (lost, call), (used, load)] = &notes[..] else { panic!("{notes:?}") };
            assert!(lost.ends_with("is not reported during this call"), "{notes:?}");
            assert!(call.contains("collect") && load.ends_with([']', ')']), "{notes:?}");
            assert_eq!(used, "used as an address here");
        }
    }
}

#[test]
fn code_that_cannot_be_verified_is_shown_where_the_verifier_stops() {
    let (error, notes) =
        notes(Target::default(), |code| code.facts.as_mut().unwrap().notes.clear());
    assert!(matches!(error, CompileError::Unverifiable { .. }), "{error}");
    assert!(notes[0].0 == "the verifier stops here" && notes[0].1.contains("collect"), "{notes:?}");
}

//! What a replay says of a faulty compiler, which no recording should be able to show.

use clap::Parser;
use rootwise::gcinfo::{Encoder, GcMap};
use rootwise::html::Page;
use rootwise::ir::host::NoRuntime;
use rootwise::ir::text;
use rootwise::record::{Recorder, Recording};

use super::*;
use crate::command::{Cli, Command};

const SOURCE: &str = "
    extern func collect()
    func holds(p: ref) -> ref {
        call @collect()
        return p
    }
    func empty() { return }";

/// Gives the output of a replay that finds something, and the functions that `--clean` keeps.
fn findings(compile: Compile) -> (String, Vec<String>) {
    let folder = tempfile::tempdir().unwrap();
    let [file, kept] = ["in", "kept"].map(|name| format!("{}/{name}", folder.path().display()));
    let (recorder, options) = (Recorder::open(&file).unwrap(), Options::default());
    for function in &text::parse(SOURCE).unwrap().functions {
        let witness = recorder.witness(function, options, &NoRuntime);
        Compiler::new(options).compile(function, &witness).unwrap();
        witness.finish().unwrap();
    }
    let line = Cli::parse_from(["rootwise", "replay", &file, "--verify", "--clean", &kept]);
    let Command::Replay(arguments) = line.command else { panic!() };
    let mut out = Vec::new();
    assert!(matches!(replay_with(compile, &arguments, &mut out), Err(Exit::Found)));
    let kept = Recording::open(kept).unwrap().map(|it| it.unwrap().function().name().to_string());
    (String::from_utf8(out).unwrap(), kept.collect())
}

#[test]
fn a_lost_root_is_a_hole() {
    let (out, kept) = findings(|compiler, function, host| {
        Page::new("").add_altered(compiler, function, host, |code| {
            let mut map = GcMap::decode(&std::mem::take(&mut code.gc_info)).unwrap();
            map.changes.clear();
            Encoder::new().encode(&map, &mut code.gc_info).unwrap();
        })
    });
    assert!(out.contains("#1 holds: the GC map of `holds` is wrong"), "{out}");
    assert!(out.ends_with("2 functions, 0 failed, 0 missing, 1 holes\n"), "{out}");
    assert_eq!(kept, ["empty"]);
}

#[test]
fn code_that_cannot_be_verified_is_a_hole() {
    let (out, kept) = findings(|compiler, function, host| {
        Page::new("").add_altered(compiler, function, host, |code| code.gc_info.clear())
    });
    assert!(out.contains("#2 empty: `empty` cannot be verified"), "{out}");
    assert!(out.ends_with("2 functions, 0 failed, 0 missing, 2 holes\n"), "{out}");
    assert!(kept.is_empty(), "{kept:?}");
}

#[test]
fn a_panic_fails_its_own_function_alone() {
    let (out, kept) = findings(|compiler, function, host| {
        assert!(function.name().to_string() != "holds", "planted");
        compiler.compile(function, host)
    });
    let expected = "failed: #1 holds: the compiler panicked: planted\n\
        2 functions, 1 failed, 0 missing, 0 holes\n";
    assert_eq!((&*out, kept), (expected, vec!["empty".to_owned()]));
}

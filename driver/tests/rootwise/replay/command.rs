//! `ROOTWISE_RECORD`, `replay` and `diff`, as a script sees them.

use std::fs;
use std::process::Command;

use rootwise::ir::host::NoRuntime;
use rootwise::record::Recorder;
use rootwise::{Compiler, Options};
use tempfile::TempDir;

use super::names;
use crate::support::parse;

const PROGRAM: &str = "extern func collect()
func get(p: ref) -> ref { return (load.ref [p]) }
func get_both(p: ref) -> ref {
    q = call @get(p)
    call @collect()
    return (call @get(q))
}
func main() -> i64 { return 7 }";

/// A folder with that program as `p.rw`, and its recording as `r`.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        fs::write(folder.path("p.rw"), PROGRAM).unwrap();
        folder.output("ROOTWISE_RECORD=r $0 verify p.rw --target x64");
        folder
    }

    fn path(&self, name: &str) -> std::path::PathBuf {
        self.0.path().join(name)
    }

    /// The exit status, standard output and standard error of a script in which `$0` is the command.
    fn run(&self, script: &str) -> (i32, String, String) {
        let mut command = Command::new("sh");
        command.args(["-c", script, env!("CARGO_BIN_EXE_rootwise")]).current_dir(&self.0);
        let (output, text) = (command.output().unwrap(), |bytes| String::from_utf8(bytes).unwrap());
        (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
    }

    #[track_caller]
    fn output(&self, script: &str) -> String {
        let (status, out, err) = self.run(script);
        assert_eq!((status, &*err), (0, ""), "{script}: {out}");
        out
    }

    /// Gives the output.
    #[track_caller]
    fn refuses(&self, script: &str, cause: &str) -> String {
        let (status, out, err) = self.run(script);
        assert!(status == 2 && err.contains(cause), "{script}: {status} {err}");
        out
    }
}

fn clean(functions: usize) -> String {
    format!("{functions} functions, 0 failed, 0 missing, 0 holes\n")
}

#[test]
fn a_recording_replays_with_any_options_or_in_part() {
    let folder = Folder::new();
    for (flags, count) in [
        ("r", 3),
        ("- <r", 3),
        ("r --verify --check-passes --target arm64 --features lse --opt min", 3),
        ("r --verify --target riscv64 --stress 2 --interruptible loops --profiler-hooks", 3),
        ("r --only get", 1),
        ("r --only 'get*' --only '#3'", 3),
        ("r --shard 1/2", 2),
        ("r --shard 2/2", 1),
        ("r --shard 0/2", 1),
        ("r --shard 4/4", 0),
    ] {
        assert_eq!(folder.output(&format!("$0 replay {flags}")), clean(count), "{flags}");
    }
    let timings = folder.run("$0 replay r --time-passes --verify").2;
    assert!(timings.contains(" ms  lsra") && timings.contains(" ms  verify"), "{timings}");
}

#[test]
fn every_command_that_compiles_records() {
    let folder = Folder::new();
    fs::write(folder.path("main.rw"), "func main() { return }").unwrap();
    for command in ["run", "build -o out", "asm", "asm --html out", "ir --after morph"] {
        let plain = folder.output(&format!("$0 {command} main.rw"));
        let script = format!("rm -f new; ROOTWISE_RECORD=new $0 {command} main.rw");
        assert_eq!(folder.output(&script), plain);
        assert_eq!(names(&folder.path("new")), ["main"]);
    }
    folder.output("ROOTWISE_RECORD=r $0 asm p.rw --target x64");
    assert_eq!(names(&folder.path("r")), ["get", "get_both", "main"]);
    folder.refuses(
        "ROOTWISE_RECORD=p.rw $0 asm p.rw",
        "cannot record to p.rw: it is not a recording",
    );
    assert_eq!(fs::read_to_string(folder.path("p.rw")).unwrap(), PROGRAM);
}

#[test]
fn a_recorded_function_is_shown_as_its_source_would_be() {
    let folder = Folder::new();
    for command in ["asm --target x64", "asm --target arm64 --no-inline", "ir --after optimize"] {
        let [source, file, stream] = ["p.rw", "r", "- <r"]
            .map(|input| folder.output(&format!("$0 {command} --only get_both {input}")));
        assert!(file.contains("get_both") && !file.contains("main"), "{file}");
        assert_eq!([&source, &stream], [&file; 2]);
    }
    assert!(folder.output("$0 asm r --only get_both --html -").contains("get_both"));
    folder.refuses("$0 ir r --only both", "r has no function `both`");
}

#[test]
fn a_recorded_option_stays_until_it_is_overridden() {
    let folder = Folder::new();
    folder.output("ROOTWISE_RECORD=odd $0 verify p.rw --target arm64 --no-inline --stress 1");
    let same = |a, b| assert_eq!(folder.output(a), folder.output(b));
    same("$0 asm odd", "$0 asm p.rw --target arm64 --no-inline --stress 1");
    same("$0 asm odd --no-inline=false --stress none", "$0 asm p.rw --target arm64");
}

#[test]
fn what_is_missing_is_told_apart_from_what_fails_and_cleaning_drops_both() {
    let folder = Folder::new();
    folder.output("ROOTWISE_ENRICH=0 ROOTWISE_RECORD=poor $0 verify p.rw --no-inline");
    assert_eq!(folder.output("$0 replay poor"), clean(3));
    assert_eq!(folder.run("$0 replay poor --no-inline=false").0, 3);

    let module = parse("layout Box { x: i64 }\nfunc boxes() -> ref { return (new Box) }");
    let (recorder, options) = (Recorder::open(folder.path("poor")).unwrap(), Options::default());
    let witness = recorder.witness(&module.functions[0], options, &NoRuntime);
    Compiler::new(options).compile(&module.functions[0], &witness).unwrap_err();
    witness.finish().unwrap();

    let (status, out, _) = folder.run("$0 replay poor --no-inline=false --clean kept");
    let lines: Vec<_> = out.lines().collect();
    assert_eq!(lines[0], "missing: #2 get_both: no answer to favours_inlining(get)");
    assert!(lines[1].starts_with("failed: #4 boxes: ") && lines[1].contains("no way to allocate"));
    assert_eq!((status, lines[2]), (1, "4 functions, 1 failed, 1 missing, 0 holes"));
    assert_eq!(names(&folder.path("kept")), ["get", "main"]);
}

#[test]
fn diff_shows_totals_functions_and_assembly() {
    let folder = Folder::new();
    folder.output("$0 replay r -o a --no-inline; $0 replay r -o b");
    let (status, out, _) = folder.run("$0 diff a b");
    assert_eq!(status, 1);
    insta::assert_snapshot!(out);

    folder.output("RAYON_NUM_THREADS=1 $0 replay r -o one; cmp b one");
    folder.output("$0 replay r -o quiet --no-listings --verify; $0 replay r -o part --shard 1/2");
    assert!(folder.output("$0 diff b quiet --questions").ends_with("3 functions, 0 differ\n"));
    assert!(folder.output("$0 diff a b --only main").ends_with("1 functions, 0 differ\n"));
    let (status, out, _) = folder.run("$0 diff b part");
    assert!(status == 1 && out.contains("Only in A: 1\n  #2 get_both\n"), "{out}");
}

#[test]
fn diff_sees_a_change_of_a_callee_alone() {
    let folder = Folder::new();
    fs::write(folder.path("q.rw"), PROGRAM.replace("collect", "recycle")).unwrap();
    folder.output(
        "ROOTWISE_RECORD=s $0 verify q.rw --target x64; $0 replay r -o a; $0 replay s -o b",
    );
    let (status, out, _) = folder.run("$0 diff a b");
    assert!(status == 1 && out.contains("same size: 1") && out.contains("call recycle"), "{out}");
}

#[test]
fn a_long_diff_is_cut_short_unless_it_is_asked_for() {
    let folder = Folder::new();
    for name in ["g", "h"] {
        let calls = format!("call @{name}()\n").repeat(100);
        let source = format!("extern func {name}()\nfunc f() {{\n{calls}return }}");
        fs::write(folder.path("q.rw"), source).unwrap();
        folder.output(&format!(
            "ROOTWISE_RECORD=s{name} $0 verify q.rw; $0 replay s{name} -o {name}"
        ));
    }
    let [short, whole] = ["$0 diff g h", "$0 diff g h --only '#1'"].map(|it| folder.run(it).1);
    assert!(short.contains("... --only '#1' shows the rest") && short.lines().count() < 140);
    assert_eq!(whole.lines().filter(|line| line.ends_with(" h")).count(), 100);
}

/// Only arm64 has a register that keeps a float across a call.
#[test]
fn diff_counts_spills() {
    let folder = Folder::new();
    let source = "extern func g()\nfunc f(x: f64) -> f64 { call @g()\n return x }";
    fs::write(folder.path("q.rw"), source).unwrap();
    folder.output("ROOTWISE_RECORD=s $0 verify q.rw");
    folder.output("$0 replay s -o a --target arm64; $0 replay s -o b --target x64");
    let out = folder.run("$0 diff a b").1;
    let spills = out.lines().find_map(|line| line.trim().strip_prefix("spills")).unwrap();
    assert_eq!(spills.split_whitespace().collect::<Vec<_>>(), ["0", "2", "+2"]);
}

#[test]
fn a_bad_file_or_flag_gets_a_message() {
    let folder = Folder::new();
    folder.output("$0 replay r -o result");
    let altered = |from: &str, alter: fn(&mut Vec<u8>)| {
        let mut bytes = fs::read(folder.path(from)).unwrap();
        alter(&mut bytes);
        fs::write(folder.path("bad"), bytes).unwrap();
    };
    altered("r", |bytes| _ = bytes.pop());
    let out = folder.refuses("$0 replay bad --clean kept", "truncated, after 2 whole entries");
    assert_eq!([out, folder.output("$0 replay kept")], [clean(2), clean(2)]);
    altered("r", |bytes| bytes[60] ^= 1);
    assert_eq!(folder.refuses("$0 replay bad", "corrupt: entry 1 fails its check"), clean(2));
    assert!(folder.refuses("$0 asm bad", "corrupt").contains("main:"));
    altered("r", |bytes| bytes[8] += 1);
    folder.refuses("$0 replay bad", "newer version of Rootwise: its format is version 2");
    altered("result", |bytes| _ = bytes.pop());
    folder.refuses("$0 diff result bad", "cannot read bad: it is truncated");

    folder.refuses("$0 replay p.rw", "cannot read p.rw: it is not a recording");
    folder.refuses("$0 replay result", "it is not a recording");
    folder.refuses("$0 diff r r", "it is not a result of `rootwise replay -o`");
    folder.refuses("$0 replay r -o r", "it is the input");
    folder.refuses("$0 replay r -o x --clean ./x", "need different files");
    folder.refuses("$0 replay r --shard 3/2", "with I from 1 to N");
    folder.refuses("$0 replay r --tags nan", "--tags describes the runtime");
    folder.refuses("$0 replay r --only nothing -o x", "no function `nothing`");
    assert!(!folder.path("x").exists());
}

//! The `rootwise` command, as a script sees it.

use std::io::Write;
use std::process::{Command, Stdio};

use rootwise::{Feature, Features, Target};

use crate::support::example;

/// The exit status, standard output and standard error.
pub(crate) fn rootwise(args: &[&str], input: &[u8]) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rootwise"));
    command.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    // A command that refuses its arguments need not read its input.
    _ = child.stdin.take().unwrap().write_all(input);
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().expect("no signal"), text(output.stdout), text(output.stderr))
}

const DIVIDE: &[u8] = b"func main(a: i64, b: i32) -> i64 {\n    return (div a, (sext b))\n}\n";

#[test]
fn run_passes_arguments_and_prints_results() {
    for flags in [
        &[][..],
        &["--interpret"],
        &["--opt", "min", "--stress", "7", "--verify", "--check-passes"],
    ] {
        let run = |args: &[&str]| rootwise(&[&["run", "-"], args, flags].concat(), DIVIDE);
        assert_eq!(run(&["-42", "6"]), (0, "-7\n".into(), String::new()));
        assert_eq!(
            run(&["1", "0"]),
            (
                1,
                String::new(),
                "error: division by zero in `main`\n  at main (<stdin>:2:13)\n".into()
            )
        );
    }
}

#[test]
fn stats_go_to_standard_error() {
    let path = example("interior");
    let args = ["run", path.to_str().unwrap(), "--gc-stress", "instruction", "--stats"];
    let (status, out, err) = rootwise(&args, b"");
    assert_eq!((status, out.ends_with("interior pointers\n")), (0, true));
    assert!(err.contains("objects moved") && err.contains("with a collection"), "{err}");
}

#[test]
fn bad_input_names_the_place_and_the_cause() {
    let cases: [(&[&str], &[u8]); 11] = [
        (&["run", "-"], b"func main() {\n    x = add null, 8\n    return\n}"),
        (&["run", "-"], b"func start() { return }"),
        (&["run", "-", "1"], DIVIDE),
        (&["run", "-", "1", "3000000000"], DIVIDE),
        (&["run", "-"], b"func main(object: ref) { return }"),
        (
            &["run", "-"],
            b"extern c func puts(i64)\nfunc main() {\n    call @puts(0)\n    return\n}",
        ),
        (
            &["run", "-"],
            b"extern c func collect() nogc\nfunc main() {\n    call @collect()\n    return\n}",
        ),
        (&["asm", "-"], b"func rootwise_poll() { return }"),
        (&["asm", "-"], b"func f(a: i64 in argument2, b: i64 in result1) { return }"),
        (&["verify", "-"], b"func f() -> tagged {\n    return 9\n}"),
        (&["ir", "-"], b"# one\n# caf\xe9\n"),
    ];
    let mut messages = String::new();
    for (args, input) in cases {
        let (status, out, err) = rootwise(args, input);
        assert_eq!((status, out.as_str()), (2, ""), "{err}");
        messages += &format!("$ rootwise {}\n{err}\n", args.join(" "));
    }
    insta::assert_snapshot!(messages);
}

#[test]
fn usage_errors_have_status_2() {
    for args in
        [&["run"][..], &["run", "-", "x"], &["ir", "-", "--after", "lsra"], &["asm", "no.rw"]]
    {
        assert_eq!(rootwise(args, b"").0, 2, "{args:?}");
    }
}

#[test]
fn the_interpreter_shows_undefined_behaviour_in_place() {
    let source = b"layout L { x: i64 }\nfunc main() {\n    p = addr [(new L) + 16]\n    return\n}";
    let (status, _, err) = rootwise(&["run", "-", "--interpret"], source);
    assert_eq!(status, 1);
    assert!(err.contains("<stdin>:3:") && err.contains("p = addr"), "{err}");
}

#[test]
fn the_interpreter_refuses_to_guess_where_slots_lie() {
    let source = b"layout L { x: i64 }
        func main() -> i32 {\nslot a: L\nslot b: L\nreturn (eq (addr [&b + 8]), &a)\n}";
    let (status, _, err) = rootwise(&["run", "-", "--interpret"], source);
    assert!(status == 1 && err.contains("the end of one slot is compared"), "{err}");
}

#[test]
fn printed_ir_is_input_again() {
    let path = example("binary-trees");
    let (_, printed, _) = rootwise(&["ir", path.to_str().unwrap()], b"");
    assert_eq!(
        rootwise(&["run", "-", "6"], printed.as_bytes()),
        rootwise(&["run", path.to_str().unwrap(), "6"], b"")
    );

    let (_, morphed, _) = rootwise(&["ir", path.to_str().unwrap(), "--after", "morph"], b"");
    assert!(morphed.contains(" bump ") && !morphed.contains(" new "), "{morphed}");
    assert_eq!(rootwise(&["ir", "-"], morphed.as_bytes()).0, 0);
}

#[test]
fn generated_programs_verify_and_run() {
    let (_, program, _) = rootwise(&["gen", "--seed", "5"], b"");
    let functions =
        program.lines().filter(|line| line.ends_with('{') && line.contains("func ")).count();
    let verdict = format!("{functions} functions verified, 0 holes\n");
    assert_eq!(rootwise(&["verify", "-"], program.as_bytes()), (0, verdict, String::new()));
    let native = rootwise(&["run", "-"], program.as_bytes());
    assert!(!native.1.is_empty());
    assert_eq!(native, rootwise(&["run", "-", "--interpret"], program.as_bytes()));
}

#[test]
fn a_closed_pipe_ends_an_endless_program_quietly() {
    let source = "extern c func print_i64(i64)
                  func main() {\njump again\nagain:\ncall @print_i64(1)\njump again\n}";
    let mut command = Command::new(env!("CARGO_BIN_EXE_rootwise"));
    command.args(["run", "-"]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    drop(child.stdout.take());
    child.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]));
}

#[test]
fn features_are_named_one_by_one_or_as_those_of_this_machine() {
    let source = b"func f(p: ref) -> i64 { return (popcount (atomic_add.i64 [p], 1)) }";
    for (target, feature) in [("arm64", Feature::Lse), ("riscv64", Feature::Zbb)] {
        let listing =
            |list| rootwise(&["asm", "-", "--target", target, "--features", list], source);
        let (plain, extended) = (listing("none"), listing(feature.name()));
        assert_eq!(plain, rootwise(&["asm", "-", "--target", target], source));
        assert_ne!(plain, extended);
        assert_eq!(listing("native"), if Features::host().has(feature) { extended } else { plain });
        assert_eq!(listing("lse,none,zbb"), listing(feature.name()));
    }
}

#[test]
fn running_for_another_machine_gives_the_command_that_emulates_it() {
    for target in Target::ALL.iter().filter(|&&target| Some(target) != Target::HOST) {
        let message = format!(
            "error: this machine cannot run {target} code; in Rootwise's source tree, use `cargo \
             run -p rootwise-fuzz --features emulator --example emulate -- 'it'\\''s $x.rw' -4 \
             --target {target}`\n"
        );
        let args = ["run", "it's $x.rw", "-4", "--target", target.name()];
        assert_eq!(rootwise(&args, b""), (2, String::new(), message));
        let args = ["run", "-", "8", "2", "--target", target.name(), "--interpret"];
        assert_eq!(rootwise(&args, DIVIDE), (0, "4\n".into(), String::new()));
    }
}

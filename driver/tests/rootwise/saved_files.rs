//! Files as editors save them, and pipes as shells join them, through every command.

use std::process::{Command, Stdio};
use std::{fs, io};

use crate::cli::rootwise;
use crate::support::example;

const PROGRAM: &str = "\
# Größe, 大きさ
extern c func print_i64(i64)

func moitié(число: i64) -> i64 {
    return (div 84, число) # déjà
}

func main() {
    call @print_i64((call @moitié(2)))
    call @moitié(0)
    return
}
";

const COMMANDS: [&[&str]; 5] = [&["ir"], &["asm"], &["verify"], &["run"], &["run", "--interpret"]];

/// An exit status, standard output and standard error.
type Ending = (i32, String, String);

/// What each command makes of some standard input, and the object.
fn results(input: &[u8]) -> (Vec<Ending>, Option<Vec<u8>>) {
    let folder = tempfile::tempdir().unwrap();
    let object = folder.path().join("out.o");
    let build = ["build", "-o", object.to_str().unwrap()];
    let commands = COMMANDS.into_iter().chain([&build[..]]);
    let results = commands.map(|words| rootwise(&[words, &["-"]].concat(), input)).collect();
    (results, fs::read(&object).ok())
}

#[test]
fn what_cannot_be_seen_changes_no_byte() {
    let unfinished = PROGRAM.replace("div 84, число) # déjà", "div 84, число) +");
    for (text, place) in [(PROGRAM, "(<stdin>:5:13)"), (&unfinished, "<stdin>:5:28")] {
        let clean = results(text.as_bytes());
        assert!(clean.0[3].2.contains(place), "{:?}", clean.0[3]);
        assert_eq!(clean.1.is_some(), text == PROGRAM);
        for saved in [
            format!("\u{feff}{}", text.replace('\n', "\r\n")),
            text.replace('\n', " \t\u{a0}\n") + "\n\n",
            text.trim_end().to_owned(),
        ] {
            assert!(results(saved.as_bytes()) == clean, "{saved:?}");
        }
    }
}

#[test]
fn other_spaces_and_accents_change_no_result() {
    let clean = results(PROGRAM.as_bytes()).0;
    assert_eq!(clean[3].1, "42");
    for saved in [
        PROGRAM.replace(' ', "\t"),
        PROGRAM.replace(' ', "\u{a0}"),
        PROGRAM.replacen('é', "e\u{301}", 2),
    ] {
        assert_eq!(results(saved.as_bytes()).0, clean, "{saved:?}");
    }
}

#[test]
fn another_encoding_is_named_as_the_cause() {
    let utf16 =
        |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
    let plain = "func main() { return }\n";
    let cases: [(Vec<u8>, _); 6] = [
        (utf16(&format!("\u{feff}{plain}"), u16::to_le_bytes), "line 1 is not UTF-8"),
        (utf16(PROGRAM, u16::to_le_bytes), "line 1 is not UTF-8"),
        (utf16(plain, u16::to_le_bytes), "must be UTF-8, not UTF-16"),
        (utf16(plain, u16::to_be_bytes), "must be UTF-8, not UTF-16"),
        (b"\r\n# caf\xe9\r\n".into(), "line 2 is not UTF-8"),
        (PROGRAM.replace('\n', "\r").into(), "not a lone CR"),
    ];
    for (input, cause) in cases {
        let (status, _, message) = rootwise(&["run", "-"], &input);
        assert!(status == 2 && message.contains(cause), "{cause}: {message}");
    }
}

#[test]
fn closed_pipes_leave_the_exit_status_alone() {
    let status = |words: &[&str]| {
        let closed = || io::pipe().unwrap().1;
        let mut command = Command::new(env!("CARGO_BIN_EXE_rootwise"));
        command.args(words).stdin(Stdio::null()).stdout(closed()).stderr(closed());
        command.status().unwrap().code()
    };
    let path = example("structs");
    for words in COMMANDS {
        let with = |file| status(&[words, &[file, "--time-passes"]].concat());
        assert_eq!(
            [path.to_str().unwrap(), "missing.rw"].map(with),
            [Some(0), Some(2)],
            "{words:?}"
        );
    }
    assert_eq!(status(&["gen", "--seed", "1"]), Some(0));
    assert_eq!(status(&["--help"]), Some(0));
    assert_eq!(status(&["--unknown"]), Some(2));
}

//! What the commands print: colour, names and operands.

use std::fs::{self, File};
use std::io::Read;
use std::os::fd::FromRawFd;
use std::process::Command;
use std::ptr::null_mut;

use object::{Object, ObjectSection, ObjectSymbol};
use rootwise::Target;
use rootwise::reference::ReferenceHost;

use crate::cli::rootwise;
use crate::support::{checked_options, example, parse, runtime};

macro_rules! name {
    ($letter:literal) => {
        concat!("`", $letter, r"\x1b[2J\n\u{202e}\u{9b}</script><!--<img src=x onerror=alert(1)>`")
    };
}

/// It divides by zero, in a function whose every name would command a terminal or a browser.
#[rustfmt::skip]
pub(crate) const HOSTILE: &str = concat!(
    "layout ", name!("L"), " { ", name!("x"), ": i64 }\n",
    "func ", name!("f"), "(", name!("v"), ": i64) -> i64 {\n",
    "    keep_alive (new ", name!("L"), ")\n",
    "    jump ", name!("b"), "\n",
    name!("b"), ":\n",
    "    `n\\u{2067}` = div 1, ", name!("v"), "\n",
    "    branch (eq `n\\u{2067}`, 0), ", name!("b"), ", done\n",
    "done:\n",
    "    return 0\n",
    "}\n",
    "func main() -> i64 { return (call @", name!("f"), "(0)) }\n",
);

/// Those names after their first letters: as they are, and as messages and listings show them.
const MEANT: &str = "\x1b[2J\n\u{202e}\u{9b}</script><!--<img src=x onerror=alert(1)>";
pub(crate) const SHOWN: &str =
    r"\u{1b}[2J\n\u{202e}\u{9b}</script><!--<img src=x onerror=alert(1)>";

#[test]
fn names_stay_text_in_listings_messages_and_traces() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a\x1b[2J\n\u{202e}.rw");
    let path = path.to_str().unwrap();
    let (missing, broken) = (
        format!("{path}/no"),
        HOSTILE.replace("func main", "layout T { t: `\\x1b[2J` }\nfunc main"),
    );
    let cases: [(&[&str], &str, i32); 10] = [
        (&["asm", path], HOSTILE, 0),
        (&["ir", path], HOSTILE, 0),
        (&["ir", path, "--after", "morph"], HOSTILE, 0),
        (&["run", path], HOSTILE, 1),
        (&["run", path, "--interpret"], HOSTILE, 1),
        (&["run", path, "--profiler-hooks"], HOSTILE, 1),
        (&["run", path], &broken, 2),
        (&["run", &missing], "", 2),
        (&["build", path, "-o", &missing], HOSTILE, 2),
        (&["asm", path, "--html", &missing], HOSTILE, 2),
    ];
    for (args, source, expected) in cases {
        fs::write(path, source).unwrap();
        let (status, out, err) = rootwise(args, b"");
        let text = out + &err;
        assert!(status == expected && text.contains("[2J"), "{args:?}: {text}");
        assert!(!text.contains(['\x1b', '\u{9b}', '\u{202e}', '\u{2067}']), "{args:?}: {text}");
        assert!(!text.contains("[2J\n"), "{args:?}: {text}");
    }
}

/// Each symbol of an object's code, by address.
fn symbols(source: &str, target: &str) -> Vec<(usize, String)> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.o");
    let args = ["build", "-", "-o", path.to_str().unwrap(), "--target", target];
    assert_eq!(rootwise(&args, source.as_bytes()), (0, String::new(), String::new()));
    let bytes = fs::read(path).unwrap();
    let file = object::File::parse(&*bytes).unwrap();
    let text = file.section_by_name(".text").unwrap();
    let own = file.symbols().filter(|symbol| symbol.section_index() == Some(text.index()));
    let mut symbols: Vec<_> =
        own.map(|it| (it.address() as usize, it.name().unwrap().to_owned())).collect();
    symbols.sort();
    symbols
}

#[test]
fn names_are_whole_in_symbols_and_none_is_a_mapping_symbol() {
    let source = format!("{HOSTILE}func `$d`() {{ return }}");
    for (target, dollar) in [("x64", "$d"), ("arm64", r"\$d"), ("riscv64", r"\$d")] {
        let names: Vec<_> = symbols(&source, target).into_iter().map(|it| it.1).collect();
        assert!(
            names.contains(&format!("f{MEANT}")) && names.contains(&dollar.into()),
            "{names:?}"
        );
    }
}

#[test]
fn mapping_symbols_call_code_what_the_listing_does() {
    let source = "
        extern c func collect()
        func main() -> f64 {
            try body, catch handler
        body:
            call @collect()\ncall @collect()\ncall @collect()
            leave done(0.123456789)
        handler:
            call @collect()\ncall @collect()\ncall @collect()
            leave done(9.87654321)
        done(x: f64):
            return x
        }";
    for target in ["arm64", "riscv64"] {
        let symbols = symbols(source, target);
        let listing = rootwise(&["asm", "-", "--target", target], source.as_bytes()).1;
        assert!(listing.contains("a funclet") && listing.contains(".quad"), "{listing}");
        assert_eq!(listing.contains(".via_collect:"), target == "riscv64", "{listing}");
        for line in listing.lines() {
            let offset = line.get(..6).and_then(|it| usize::from_str_radix(it.trim(), 16).ok());
            let Some(offset) = offset else { continue };
            let mapping = symbols.iter().rfind(|(at, name)| *at <= offset && name.starts_with('$'));
            let expected = if line.contains(".quad") { "$d" } else { "$x" };
            assert_eq!(mapping.unwrap().1, expected, "{target}: {line}");
        }
    }
}

#[test]
fn thread_local_sequences_name_their_operands() {
    let module = parse(
        "thread_local n: i64 = 0\nfunc f() -> i64 { return (load.i64 [(thread_address @n)]) }",
    );
    let host = ReferenceHost::new(&module, &runtime(None)).unwrap().linked();
    for (target, expected) in [
        (Target::X64, "lea rdi, [n@tlsgd]; call __tls_get_addr"),
        (
            Target::Arm64,
            "adrp x0, :tlsdesc:n; ldr x2, [x0, :tlsdesc_lo12:n]; add x0, x0, :tlsdesc_lo12:n; blr x2",
        ),
        (
            Target::Riscv64,
            "auipc a0, %tls_gd_pcrel_hi(n); addi a0, a0, %lo(n); \
             auipc ra, %hi(__tls_get_addr); jalr %lo(__tls_get_addr)(ra)",
        ),
    ] {
        let mut options = checked_options();
        (options.target, options.listing) = (target, true);
        let code = rootwise::Compiler::new(options).compile(&module.functions[0], &host).unwrap();
        let listing = code.listing.unwrap().to_string();
        let insts: Vec<_> = listing.lines().filter_map(|line| line.get(9..)).collect();
        assert!(insts.join("; ").contains(expected), "{listing}");
    }
}

/// What a command writes to a terminal.
fn on_a_terminal(args: &[&str], settings: &[(&str, &str)]) -> String {
    let (mut near, mut far) = (0, 0);
    // SAFETY: the pointers are valid or null, and nothing else owns the descriptors that it opens.
    let (mut screen, terminal) = unsafe {
        assert_eq!(libc::openpty(&mut near, &mut far, null_mut(), null_mut(), null_mut()), 0);
        (File::from_raw_fd(near), File::from_raw_fd(far))
    };
    let mut command = Command::new(env!("CARGO_BIN_EXE_rootwise"));
    for name in ["NO_COLOR", "CLICOLOR", "CLICOLOR_FORCE", "CI"] {
        command.env_remove(name);
    }
    command.args(args).env("TERM", "xterm").envs(settings.iter().copied());
    let mut child = command.stdout(terminal).spawn().unwrap();
    drop(command);
    // A terminal that nobody has open any more ends with an error.
    let mut bytes = Vec::new();
    _ = screen.read_to_end(&mut bytes);
    assert!(child.wait().unwrap().success());
    String::from_utf8(bytes).unwrap().replace("\r\n", "\n")
}

#[test]
fn colour_is_for_a_terminal_only_and_changes_no_text() {
    let path = example("exceptions");
    for command in ["asm", "ir"] {
        let args = [command, path.to_str().unwrap()];
        let (piped, coloured) = (rootwise(&args, b"").1, on_a_terminal(&args, &[]));
        assert!(!piped.contains('\x1b') && coloured.contains("\x1b[32m"));
        assert_eq!(anstream::adapter::strip_str(&coloured).to_string(), piped);
        assert_eq!(on_a_terminal(&args, &[("NO_COLOR", "1")]), piped);
        assert_eq!(on_a_terminal(&args, &[("TERM", "dumb")]), piped);
    }
}

//! What other tools see of loaded code.

use std::process::{self, Command};
use std::{env, fs};

use rootwise::Opt;

use crate::{call_with, compile, loader};

const NESTED: &str = "
    func `inner\\nline`(n: i64) -> i64 {
        call @hook()
        return n
    }
    func outer(n: i64) -> i64 { return (mul n, (call @`inner\\nline`(n))) }";

#[test]
fn perf_gets_a_line_for_each_version() {
    let (loader, code) = (loader(|options| options.perf = true), compile(NESTED, Opt::Min));
    let mut expected = String::new();
    for _ in 0..3 {
        loader.add(&code).unwrap();
        let result = call_with(&loader, "outer", 3, &mut |stack| {
            for (frame, code) in stack.frames(loader.code_map()).zip(&code) {
                let start = frame.unwrap().function().entry();
                assert!(!expected.contains(&format!("{start:x} ")), "an address is used twice");
                expected += &format!("{start:x} {:x} {}\n", code.bytes.len(), code.symbol);
            }
            // SAFETY: this is the only thread, and no frame is kept.
            unsafe { loader.sweep([stack]) }.unwrap();
        });
        assert_eq!(result, Ok(9));
    }
    let path = format!("/tmp/perf-{}.map", process::id());
    assert_eq!(fs::read_to_string(&path).unwrap(), expected);
    assert_eq!(expected.lines().count(), 6);
    fs::remove_file(path).unwrap();
}

#[test]
fn no_page_is_ever_writable_and_executable() {
    let (loader, code) = (loader(|_| {}), compile(NESTED, Opt::Min));
    std::thread::scope(|scope| {
        let adding = scope.spawn(|| (0..500).for_each(|_| loader.add(&code).unwrap()));
        loop {
            let maps = fs::read_to_string("/proc/self/maps").unwrap();
            assert!(!maps.contains(" rwx"), "{maps}");
            if adding.is_finished() {
                break;
            }
        }
    });
}

/// Runs itself under gdb, which stops where compiled code calls the hook.
#[test]
#[ignore = "it needs gdb, so `scripts/test-all` runs it"]
fn gdb_names_and_unwinds_loaded_code() {
    if env::var_os("ROOTWISE_UNDER_GDB").is_some() {
        let loader = loader(|options| options.gdb = true);
        for source in ["func freed() { return }", NESTED, NESTED] {
            loader.add(&compile(source, Opt::Min)).unwrap();
        }
        loader.remove("freed");
        // SAFETY: no thread is running the loader's code.
        assert_eq!(unsafe { loader.sweep([]) }, Ok(3));
        // SAFETY: gdb takes the signal.
        call_with(&loader, "outer", 3, &mut |_| _ = unsafe { libc::raise(libc::SIGINT) }).unwrap();
        return;
    }
    let mut gdb = Command::new("gdb");
    gdb.env("ROOTWISE_UNDER_GDB", "1").args(["-nx", "-batch"]);
    for command in ["run", "backtrace", "info address outer", "info address freed"] {
        gdb.args(["-ex", command]);
    }
    let output = gdb.arg("--args").arg(env::current_exe().unwrap()).args(["--ignored", "gdb"]);
    let output = output.output().unwrap();
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    let places = [r" in inner\nline ()", " in outer ()", "call_with", "Symbol \"outer\""];
    let found =
        places.map(|place| said.find(place).unwrap_or_else(|| panic!("no {place}: {said}")));
    assert!(found.is_sorted() && said.contains("No symbol \"freed\""), "{said}");
}

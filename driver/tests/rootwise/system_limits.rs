//! The command under `ulimit`.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use rootwise::ir::limits;

use crate::support::example;

/// 256 MiB of address space.
const LITTLE_MEMORY: &str = "ulimit -v 262144";

/// The exit status and standard error of a script in `folder`, in which `$0` is the command.
fn shell(folder: &Path, script: &str) -> (i32, String) {
    let mut command = Command::new("sh");
    command.args(["-c", script, env!("CARGO_BIN_EXE_rootwise")]).current_dir(folder);
    let output = command.env("RAYON_NUM_THREADS", "8").output().unwrap();
    (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
}

#[track_caller]
fn fails(folder: &Path, script: &str, status: i32, cause: &str) {
    let ending = shell(folder, script);
    assert!(ending.0 == status && ending.1.contains(cause), "{script}: {ending:?}");
}

#[test]
fn a_program_runs_in_little_memory() {
    let script = format!("{LITTLE_MEMORY}; $0 run --verify structs.rw");
    assert_eq!(shell(example("structs").parent().unwrap(), &script), (0, String::new()));
}

#[test]
fn a_huge_file_is_refused_unread_and_an_endless_one_at_the_limit() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    File::create(folder.join("huge.rw")).unwrap().set_len(limits::SOURCE_BYTES as u64 + 1).unwrap();
    fails(folder, &format!("{LITTLE_MEMORY}; $0 ir huge.rw"), 2, "the limit of 128 MiB");
    fails(folder, "ulimit -v 524288; $0 ir - < huge.rw", 2, "the limit of 128 MiB");
}

#[test]
fn running_out_of_memory_or_threads_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    File::create(folder.join("large.rw")).unwrap().set_len(limits::SOURCE_BYTES as u64).unwrap();
    fails(folder, &format!("{LITTLE_MEMORY}; $0 ir large.rw"), 1, "error: out of memory");
    // Each would have a stack of 1 GiB.
    let script = format!("{LITTLE_MEMORY}; RUST_MIN_STACK=1073741824 $0 asm large.rw");
    fails(folder, &script, 1, "error: cannot start threads");
}

#[test]
fn a_failed_build_leaves_no_file_and_spoils_none() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let program = fs::read_to_string(example("structs")).unwrap();
    fs::write(folder.join("good.rw"), &program).unwrap();
    // Only the compiler refuses this, after it has made the code of the other functions.
    fs::write(folder.join("bad.rw"), program + "func last() -> tagged { return 9 }").unwrap();
    fs::write(folder.join("old.o"), "old").unwrap();
    for object in ["new.o", "old.o"] {
        fails(folder, &format!("ulimit -f 1; $0 build good.rw -o {object}"), 2, "File too large");
        fails(folder, &format!("$0 build bad.rw -o {object}"), 2, "return 9");
    }
    assert_eq!(fs::read(folder.join("old.o")).unwrap(), b"old");
    assert_eq!(fs::read_dir(folder).unwrap().count(), 3);
}

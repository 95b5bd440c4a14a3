//! What `rootwise build` writes, and what it refuses.

use std::fs;

use crate::support::{Bench, repository};

#[test]
fn the_same_input_gives_the_same_bytes() {
    let bench = Bench::new();
    let source = fs::read_to_string(repository().join("examples/n-body.rw")).unwrap();
    // The file's name is input too: stack traces show it.
    let [plain, checked] = ["", "--check-passes --time-passes"].map(|flags| {
        bench.build("same", &source, flags);
        bench.read("same.o")
    });
    assert!(plain == checked);
}

#[test]
fn a_refused_program_leaves_the_old_file() {
    let main = "func main() { call @f()\n return }";
    let refusals = [
        ("func f() { return }".to_owned(), "there is no such function"),
        ("func main(p: ref) { return }".to_owned(), "it must take integers"),
        (format!("extern c func f()\n{main}"), "if C defines it, declare it `nogc`"),
        ("func `a\\0b`() { return }\nfunc main() { return }".to_owned(), "cannot hold a NUL"),
        (
            "extern `a@V1`\nfunc main() -> i64 { return @`a@V1` }".to_owned(),
            "cannot be empty or hold an `@`",
        ),
        (
            "extern rootwise_program\nfunc main() -> i64 { return @rootwise_program }".to_owned(),
            "the runtime has no `rootwise_program`",
        ),
        (
            "extern c func collect() nogc\nfunc main() { call @collect()\n return }".to_owned(),
            "the runtime's `collect` is `extern c func collect()`",
        ),
    ];
    let bench = Bench::new();
    bench.write("out.o", "old");
    for (source, message) in refusals {
        bench.write("in.rw", source);
        bench.rootwise("build in.rw -o out.o").says(2, message);
    }
    bench.write("in.rw", "func main() { return }");
    bench.rootwise("build in.rw -o missing/out.o").says(2, "cannot write missing/out.o");
    bench.rootwise("build in.rw -o .").says(2, "cannot write .");
    bench.rootwise("build in.rw -o ./in.rw").says(2, "it is the input");
    assert_eq!(bench.read("out.o"), b"old");
    assert_eq!(fs::read_dir(bench.path("")).unwrap().count(), 2);
}

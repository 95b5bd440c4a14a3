//! A folder in which to build, link and run.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{env, fs};

use object::{Object, ObjectSection};
use rootwise::Target;
use tempfile::TempDir;

/// What a link makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    Pie,
    Static,
    Shared,
}

impl Form {
    pub(crate) const ALL: [Self; 3] = [Self::Pie, Self::Static, Self::Shared];

    fn flag(self) -> &'static str {
        match self {
            Self::Pie => "-pie",
            Self::Static => "-static",
            Self::Shared => "-shared",
        }
    }
}

/// How a process ended.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Ended {
    pub(crate) status: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Ended {
    pub(crate) fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let Output { status, stdout, stderr } = output;
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: status.code(), stdout: text(stdout), stderr: text(stderr) }
    }

    /// The output of a process that must have succeeded.
    #[track_caller]
    pub(crate) fn output(self) -> String {
        assert_eq!(self.status, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    /// Checks that it failed with this status and said this.
    #[track_caller]
    pub(crate) fn says(self, status: i32, message: &str) {
        assert!(self.status == Some(status) && self.stderr.contains(message), "{self:#?}");
    }
}

pub(crate) struct Bench {
    pub(crate) target: Target,
    /// The processor's name in GNU tools, unless it is this machine's.
    pub(crate) cross: Option<&'static str>,
    folder: TempDir,
}

impl Bench {
    pub(crate) fn new() -> Self {
        let (target, cross) = match env::var("ROOTWISE_CROSS").as_deref() {
            Ok("arm64") => (Target::Arm64, Some("aarch64")),
            Ok("riscv64") => (Target::Riscv64, Some("riscv64")),
            Ok(other) => panic!("ROOTWISE_CROSS is `{other}`, not arm64 or riscv64"),
            Err(_) => (Target::HOST.unwrap(), None),
        };
        Self { target, cross, folder: TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap() }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// A program of this machine's, to be run in the folder.
    pub(crate) fn tool(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.folder).env("LC_ALL", "C");
        command
    }

    pub(crate) fn rootwise(&self, words: &str) -> Ended {
        let mut command = self.tool(env!("CARGO_BIN_EXE_rootwise"));
        Ended::of(command.args(words.split_whitespace()).args(["--target", self.target.name()]))
    }

    /// Saves a program as `NAME.rw`, and builds `NAME.o`.
    #[track_caller]
    pub(crate) fn build(&self, name: &str, source: &str, flags: &str) {
        self.write(&format!("{name}.rw"), source);
        self.rootwise(&format!("build {name}.rw -o {name}.o --verify {flags}")).output();
    }

    pub(crate) fn cc(&self, words: &str) -> Command {
        let mut command = self.tool(&match self.cross {
            Some(processor) => format!("{processor}-linux-gnu-gcc"),
            None => env::var("CC").unwrap_or_else(|_| "cc".into()),
        });
        // Leaving out debug information makes a link several times quicker.
        command.args(["-fPIC", "-Wl,--strip-debug,-z,text,-rpath,$ORIGIN"]);
        command.args(words.split_whitespace());
        command
    }

    /// Links these files with the runtime.
    pub(crate) fn try_link(&self, form: Form, inputs: &str, output: &str) -> Ended {
        Ended::of(self.cc(inputs).arg(self.runtime()).args([form.flag(), "-o", output]))
    }

    /// Makes the executable `output`. If its code is in a shared library, that is `OUTPUT.so`.
    /// Gives the name of the file that has the code.
    #[track_caller]
    pub(crate) fn link(&self, form: Form, inputs: &str, output: &str) -> String {
        let file = if form == Form::Shared { format!("{output}.so") } else { output.to_owned() };
        let linked = self.try_link(form, inputs, &file);
        // A static link warns of parts of Rust's standard library that the runtime never calls.
        assert!(form == Form::Static || linked.stderr.is_empty(), "{}", linked.stderr);
        linked.output();
        if form == Form::Shared {
            Ended::of(&mut self.cc(&format!("./{file} -o {output}"))).output();
        }
        file
    }

    /// The static library of the build that made this test: the newest of any in its folder.
    fn runtime(&self) -> PathBuf {
        let folder = match self.cross {
            Some(_) => env::var_os("ROOTWISE_CROSS_DEPS").expect("ROOTWISE_CROSS_DEPS").into(),
            None => env::current_exe().unwrap().with_file_name(""),
        };
        let is_runtime = |path: &PathBuf| {
            let name = path.file_name().unwrap().to_string_lossy();
            name.starts_with("librootwise_runtime") && name.ends_with(".a")
        };
        let files = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
        let newest =
            files.filter(is_runtime).max_by_key(|it| it.metadata().unwrap().modified().ok());
        newest.unwrap_or_else(|| panic!("{} has no static library", folder.display()))
    }

    /// A program of the target's, with its arguments.
    pub(crate) fn command(&self, line: &str) -> Command {
        let line = match self.cross {
            Some(processor) => format!("qemu-{processor} -L /usr/{processor}-linux-gnu ./{line}"),
            None => format!("env ./{line}"),
        };
        let mut words = line.split_whitespace();
        let mut command = self.tool(words.next().unwrap());
        command.args(words);
        command
    }

    pub(crate) fn run(&self, line: &str) -> Ended {
        Ended::of(&mut self.command(line))
    }

    /// Runs under GC stress, checks that objects moved, and gives the output.
    #[track_caller]
    pub(crate) fn run_under(&self, stress: &str, line: &str) -> String {
        let settings = [("ROOTWISE_GC_STRESS", stress), ("ROOTWISE_STATS", "1")];
        let ended = Ended::of(self.command(line).envs(settings));
        let has_moved = |line: &str| line.ends_with(" objects moved") && !line.contains(", 0 ");
        assert!(ended.stderr.lines().any(has_moved), "`{line}` under {stress}: {ended:#?}");
        ended.output()
    }

    /// All that the target can do.
    pub(crate) fn stresses(&self) -> &'static [&'static str] {
        &["alloc", "safepoint", "instruction"][..if self.target == Target::X64 { 3 } else { 2 }]
    }
}

pub(crate) fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// A function of a linked file, as its GC info section describes it.
pub(crate) struct Linked<'a> {
    pub(crate) name: &'a str,
    pub(crate) address: u64,
    pub(crate) gc_info: &'a [u8],
    /// The bytes from its start to the end of `.text`.
    pub(crate) onwards: &'a [u8],
}

pub(crate) fn linked_functions(file: &[u8]) -> Vec<Linked<'_>> {
    let file = object::File::parse(file).unwrap();
    let [text, gc] = [".text", "rootwise_gc"].map(|name| file.section_by_name(name).unwrap());
    let functions = rootwise::gcinfo::section::functions(gc.data().unwrap(), gc.address());
    let linked = functions.map(Result::unwrap).map(|function| Linked {
        name: function.name,
        address: function.address,
        gc_info: function.gc_info,
        onwards: &text.data().unwrap()[(function.address - text.address()) as usize..],
    });
    linked.collect()
}

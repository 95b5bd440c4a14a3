//! Both languages' functions, compiled and loaded.

use std::ffi::{CStr, CString, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{self, Command};
use std::{env, fs, mem};

use rootwise::ir::host::NoRuntime;
use rootwise::ir::{Symbol, text};
use rootwise::jit::Image;
use rootwise::{Compiler, Options};

/// A shared object, which stays loaded.
pub(crate) struct Library(*mut c_void);

impl Library {
    /// Builds with `$CC`, or else `cc`. The source stays behind if that fails.
    pub(crate) fn build(name: &str, functions: &str) -> Self {
        let name = format!("c-calls-{}-{name}", process::id());
        let source = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name).with_extension("c");
        let object = source.with_extension("so");
        fs::write(&source, include_str!("prelude.c").to_owned() + functions).unwrap();

        let cc = env::var("CC").unwrap_or_else(|_| "cc".into());
        let mut command = Command::new(&cc);
        command.args(["-O2", "-Wno-psabi", "-fomit-frame-pointer", "-shared", "-fPIC", "-o"]);
        let status = command.args([&object, &source]).status();
        assert!(status.as_ref().is_ok_and(|status| status.success()), "`{cc}`: {status:?}");

        let path = CString::new(object.as_os_str().as_bytes()).unwrap();
        // SAFETY: the object has no initialisers.
        let handle = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW) };
        assert!(!handle.is_null(), "`{cc}` made an object that this machine cannot load");
        [source, object].iter().try_for_each(fs::remove_file).unwrap();
        Self(handle)
    }

    pub(crate) fn address(&self, symbol: &str) -> Option<u64> {
        let symbol = CString::new(symbol).unwrap();
        // SAFETY: the handle is open, and the name is a C string.
        let address = unsafe { libc::dlsym(self.0, symbol.as_ptr()) };
        (!address.is_null()).then_some(address as u64)
    }

    /// The address of a function of the case with this seed, in either language.
    pub(crate) fn function(&self, image: &Image, name: &str, seed: u64) -> u64 {
        let in_c = || self.address(&format!("{name}_{seed}")).unwrap();
        image.address(name).unwrap_or_else(in_c)
    }

    /// Has `caller` call `callee`, and says which rule of the convention was broken, if any.
    ///
    /// # Safety
    /// They must be functions of one case.
    pub(crate) unsafe fn supervise(&self, caller: u64, callee: u64) -> Option<String> {
        type Supervise = unsafe extern "C" fn(u64, u64) -> *const c_char;
        // SAFETY: this is its type in prelude.c, and it returns a string literal.
        let rule = unsafe {
            let supervise = mem::transmute::<u64, Supervise>(self.address("supervise").unwrap());
            CStr::from_ptr(supervise(caller, callee))
        };
        (!rule.is_empty()).then(|| rule.to_string_lossy().into())
    }
}

/// The host reserves no context register, so that every callee-saved register is in use.
pub(crate) fn load(source: &str, options: Options, library: &Library) -> Image {
    let module =
        text::parse(source).unwrap_or_else(|error| panic!("{}", error.render("case", source)));
    let code = Compiler::new(options).compile_module(&module, &NoRuntime);
    let code = code.unwrap_or_else(|error| panic!("{source}\n{options:?}: {error}"));
    // The library need not depend on C's.
    let address = |symbol: &Symbol| match symbol.as_str() {
        "abort" => Some(libc::abort as *const () as u64),
        name => library.address(name),
    };
    Image::load(&code, &[], &address).unwrap()
}

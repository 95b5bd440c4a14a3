//! The C functions of each case, built into a shared object by the C compiler.

use std::ffi::{CString, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{self, Command};
use std::{env, fs};

use rootwise::ir::Type;

use crate::case::{Case, Value, lines, list};

/// A shared object, which stays loaded.
pub(crate) struct Library(*mut c_void);

impl Library {
    /// Builds with `$CC`, or else `cc`. The source stays behind if that fails.
    pub(crate) fn build(cases: &[Case]) -> Self {
        let name = format!("c-calls-{}-{}", process::id(), cases[0].seed);
        let source = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name).with_extension("c");
        let object = source.with_extension("so");
        let functions: String = cases.iter().map(functions).collect();
        fs::write(&source, include_str!("prelude.c").to_owned() + &functions).unwrap();

        let cc = env::var("CC").unwrap_or_else(|_| "cc".into());
        let mut command = Command::new(&cc);
        command.args(["-O2", "-fomit-frame-pointer", "-shared", "-fPIC", "-o"]);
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
}

/// `c_callee`, `c_caller` and `c_junk_caller`. The last passes narrow values as wide ones, and the
/// first returns them so.
fn functions(case: &Case) -> String {
    let Case { seed, params, results, .. } = case;
    let result = format!("result_{seed}");
    let (definition, wide_result, returned) = match &results[..] {
        [] => ("void".into(), result.clone(), String::new()),
        [one] => (one.ty.to_string(), widened(one.ty).to_string(), make_wide(one)),
        [a, b, ..] => (
            format!("struct {{ {} a; {} b; }}", a.ty, b.ty),
            result.clone(),
            format!("({result}){{{}, {}}}", make(a), make(b)),
        ),
    };
    let caller = |types: String, arguments: String| {
        let call = format!("(({result} (*)({}))callee)({arguments});", or_void(types));
        match &results[..] {
            [] => call,
            [one] => format!("{result} r = {call} {}", record(one, "r")),
            [a, b, ..] => format!("{result} r = {call} {} {}", record(a, "r.a"), record(b, "r.b")),
        }
    };
    format!(
        "typedef {definition} {result};
        {wide_result} c_callee_{seed}({named}) {{ {record_params} DISTURB(); return {returned}; }}
        void c_caller_{seed}(void *callee) {{ {exact} }}
        void c_junk_caller_{seed}(void *callee) {{ {wide} }}\n",
        named = or_void(list(params, |value| format!("{} {}", value.ty, value.name()))),
        record_params = lines(params, |value| record(value, &value.name())),
        exact = caller(list(params, |value| value.ty), list(params, make)),
        wide = caller(list(params, |value| widened(value.ty)), list(params, make_wide)),
    )
}

fn make(value: &Value) -> String {
    format!("make_{}({})", value.ty, value.index)
}

fn make_wide(value: &Value) -> String {
    match value.ty {
        Type::I32 | Type::F32 => format!("make_wide_{}({})", value.ty, value.index),
        _ => make(value),
    }
}

fn record(value: &Value, expression: &str) -> String {
    format!("record_{}({}, {expression});", value.ty, value.index)
}

fn or_void(params: String) -> String {
    if params.is_empty() { "void".into() } else { params }
}

fn widened(ty: Type) -> Type {
    match ty {
        Type::I32 => Type::I64,
        Type::F32 => Type::F64,
        _ => ty,
    }
}

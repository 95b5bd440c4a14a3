//! What the runtime finds in the library: `getJit`, and the object that it gives.

use std::ffi::c_void;
use std::io::{self, Write};
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::{mem, process};

use super::{MethodInfo, Runtime};

/// The version of the interface: 7a8cbc56-9e19-4321-80b9-a0d2c578c945, that of .NET 10.
const VERSION: u128 = u128::from_le_bytes([
    0x56, 0xbc, 0x8c, 0x7a, 0x19, 0x9e, 0x21, 0x43, 0x80, 0xb9, 0xa0, 0xd2, 0xc5, 0x78, 0xc9, 0x45,
]);

const COMPILED: u32 = 0;
const SKIPPED: u32 = 0x8000_0004;

#[repr(C)]
struct Jit(&'static Methods);

#[repr(C)]
struct Methods {
    compile: extern "C" fn(
        &Jit,
        NonNull<*const *const c_void>,
        &MethodInfo,
        u32,
        &mut u64,
        &mut u32,
    ) -> u32,
    shut_down: extern "C" fn(&Jit, *const c_void),
    version: extern "C" fn(&Jit, &mut [u8; 16]),
    set_system: extern "C" fn(&Jit, u32),
}

#[unsafe(export_name = "getJit")]
extern "C" fn get_jit() -> &'static Jit {
    if version_of_own_compiler().is_some_and(|found| found != VERSION) {
        let message =
            "rootwise: this runtime is not .NET 10, the one version whose JIT interface is known";
        _ = writeln!(io::stderr(), "{message}");
        process::exit(2);
    }
    &Jit(&Methods { compile, shut_down, version, set_system })
}

/// The runtime would refuse another version too, but without saying why.
fn version_of_own_compiler() -> Option<u128> {
    let mut version = [0; 16];
    // SAFETY: the library is already loaded, and every version's object has its first three methods.
    unsafe {
        let library = NonNull::new(libc::dlopen(
            c"libclrjit.so".as_ptr(),
            libc::RTLD_LAZY | libc::RTLD_NOLOAD,
        ))?;
        let get_jit = libc::dlsym(library.as_ptr(), c"getJit".as_ptr());
        let jit = mem::transmute::<*mut c_void, Option<extern "C" fn() -> Option<&'static Jit>>>(
            get_jit,
        )?()?;
        (jit.0.version)(jit, &mut version);
    }
    Some(u128::from_le_bytes(version))
}

extern "C" fn compile(
    _: &Jit,
    object: NonNull<*const *const c_void>,
    info: &MethodInfo,
    _: u32,
    entry: &mut u64,
    size: &mut u32,
) -> u32 {
    let Some(installed) = crate::method::compile(Runtime { object, lifetime: PhantomData }, info)
    else {
        return SKIPPED;
    };
    (*entry, *size) = (installed.entry(), installed.bytes() as u32);
    COMPILED
}

extern "C" fn shut_down(_: &Jit, _: *const c_void) {}

extern "C" fn version(_: &Jit, version: &mut [u8; 16]) {
    *version = VERSION.to_le_bytes();
}

extern "C" fn set_system(_: &Jit, _: u32) {}

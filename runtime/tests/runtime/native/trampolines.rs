//! The trampolines, under a VM that has nothing to do with the reference runtime.

use std::cell::Cell;
use std::os::unix::process::ExitStatusExt;
use std::panic::{self, AssertUnwindSafe};
use std::process::ExitStatus;

use rootwise_gcinfo::{Arch, Kind};
use rootwise_runtime::vm::{
    self, Arguments, Call, CodeMap, Exit, Fault, Native, Results, Stack, Vm, native_address,
};

use super::{MACHINE, Program};

const CONTEXT: u64 = 0xc0ffee;

struct Toy {
    program: Program,
    log: Vec<String>,
    /// What [`Nest`] calls at the bottom.
    innermost: u64,
}

impl Toy {
    fn new() -> Self {
        Self { program: Program::new((MACHINE.notes)()), log: Vec::new(), innermost: 0 }
    }

    fn call(
        &mut self,
        name: &str,
        arguments: &Arguments,
        beneath: &Stack,
    ) -> Result<Results, String> {
        let call = Call::new(self.program.starts[name], CONTEXT, arguments, beneath);
        // SAFETY: each test passes what its function takes, and only natives for `Toy`.
        unsafe { vm::enter(self, call) }
    }

    /// Runs `hold` with the root 1000, re-entering it `depth` times before it calls `N`.
    fn nest<N: Native<Self>>(&mut self, depth: u64) -> Result<u64, String> {
        self.innermost = native_address::<Self, N>();
        let arguments = Arguments::from_iter([native_address::<Self, Nest>(), 1000, depth]);
        Ok(self.call("hold", &arguments, &Stack::EMPTY)?.integers[0])
    }
}

impl Vm for Toy {
    type Error = String;

    fn code(&self) -> &CodeMap {
        &self.program.code
    }

    fn fault(&mut self, fault: Fault, pc: u64) -> String {
        format!("{fault} in {}", self.code().find(pc).unwrap().name())
    }
}

macro_rules! native {
    ($name:ident, |$toy:pat_param, $exit:pat_param| $body:expr) => {
        struct $name;
        impl Native<Toy> for $name {
            fn call($toy: &mut Toy, $exit: &Exit<'_>) -> Result<(), String> {
                $body
            }
        }
    };
}

native!(Fail, |_, _| Err("no".into()));

native!(Nest, |toy, exit| {
    let (kept, depth) = ([Cell::new(0)], exit.integer_argument(2));
    let next = if depth == 1 { toy.innermost } else { native_address::<Toy, Nest>() };
    let arguments = Arguments::from_iter([next, 1000, depth - 1]);
    let inner = toy.call("hold", &arguments, &exit.stack().keeping(&kept, Kind::Ref));
    toy.log.push(format!("back at {depth}"));
    exit.set_integer_result(0, inner?.integers[0] + kept[0].get());
    Ok(())
});

#[test]
fn arguments_and_results_use_every_register_and_the_stack() {
    let mut arguments: Arguments = (1..=7).collect();
    for bits in 10..=18 {
        arguments.float(bits);
    }
    let results = Toy::new().call("shuffle", arguments.integer(8), &Stack::EMPTY).unwrap();
    assert_eq!(results.integers, [6, 5, 4, 3, 2, 1, 7, 8]);
    assert_eq!(results.floats, [17, 11, 12, 13, 14, 15, 16, 10]);
}

#[test]
fn narrow_and_overflowing_arguments_go_where_rustc_looks() {
    #[rustfmt::skip]
    extern "C" fn digits(
        a: f32, b: f64, c: f64, d: f64, e: f64, f: f64, g: f64, h: f64, i: f32, j: i32, k: f64,
        l: i64, m: i64, n: i64, o: i64, p: i64, q: f32, r: i32, s: f64,
    ) -> i64 {
        let floats = [a.into(), b, c, d, e, f, g, h, i.into(), k, q.into(), s];
        let integers = [-i64::from(j), l, m, n, o, p, -i64::from(r)];
        floats.map(|x| x as i64).into_iter().chain(integers).fold(0, |sum, x| sum * 10 + x)
    }
    let mut arguments = Arguments::new();
    arguments.f32(1.0);
    for n in 2..=8 {
        arguments.float(f64::from(n).to_bits());
    }
    arguments.f32(9.0).i32(-4).float(1f64.to_bits());
    for n in 5..=9 {
        arguments.integer(n);
    }
    arguments.f32(2.0).i32(-1).float(3f64.to_bits());
    let call = Call::new(digits as *const () as u64, CONTEXT, &arguments, &Stack::EMPTY);
    // SAFETY: these are its arguments.
    let results = unsafe { vm::enter(&mut Toy::new(), call) }.unwrap();
    assert_eq!(results.integers[0], 1_234_567_891_234_567_891);
}

#[test]
fn narrow_results_are_extended_and_boxed() {
    native!(Narrow, |_, exit| {
        exit.set_i32_result(0, -2);
        exit.set_f32_result(1, 1.0);
        Ok(())
    });
    let arguments = Arguments::from_iter([native_address::<Toy, Narrow>()]);
    let results = Toy::new().call("save", &arguments, &Stack::EMPTY).unwrap();
    assert_eq!((results.integers[0] as i64, results.floats[1]), (-2, 0xffff_ffff_3f80_0000));
}

#[test]
fn code_gets_its_context_and_an_aligned_stack() {
    for count in 6..12 {
        let results = Toy::new().call("environment", &(0..count).collect(), &Stack::EMPTY).unwrap();
        assert_eq!(results.integers[..2], [CONTEXT, 0]);
    }
}

/// What `with_registers` loads: word n holds 100 + n.
fn numbered() -> Vec<u64> {
    (100..100 + MACHINE.words).collect()
}

/// The numbered registers, after a call to `callee`.
fn registers_after(toy: &mut Toy, callee: u64) -> Vec<u64> {
    let mut words = numbered();
    let arguments = Arguments::from_iter([callee, words.as_mut_ptr() as u64]);
    toy.call("with_registers", &arguments, &Stack::EMPTY).unwrap();
    words
}

#[test]
fn a_native_reads_its_arguments_and_changes_only_its_results() {
    native!(Look, |toy, exit| {
        let integers = (0..MACHINE.arguments.len()).map(|n| exit.integer_argument(n) - 100);
        assert_eq!(integers.collect::<Vec<_>>(), MACHINE.arguments);
        assert_eq!([0, 1].map(|n| exit.hidden_argument(n) - 100), MACHINE.hidden);
        assert_eq!([0, 7].map(|n| exit.float_argument(n) as usize - 100), MACHINE.float_arguments);
        toy.log.push(exit.stack_argument(0).to_string());
        exit.set_integer_result(1, 1);
        exit.set_float_result(0, 2);
        Ok(())
    });
    let (mut toy, mut expected) = (Toy::new(), numbered());
    (expected[MACHINE.second_result], expected[MACHINE.float_arguments[0]]) = (1, 2);
    assert_eq!(registers_after(&mut toy, native_address::<Toy, Look>()), expected);
    assert_eq!(toy.log, ["77"]);
}

#[test]
fn clobbering_spares_only_the_callee_saved_registers() {
    native!(Clobber, |_, exit| {
        exit.clobber_scratch();
        Ok(())
    });
    let after = registers_after(&mut Toy::new(), native_address::<Toy, Clobber>());
    for (n, word) in (0..).zip(after) {
        assert_eq!(word == 100 + n, MACHINE.kept.contains(&n), "word {n}");
    }
}

#[cfg(target_arch = "x86_64")]
#[test]
fn a_native_aligns_the_stack() {
    native!(Aligned, |_, exit| {
        let aligned = std::hint::black_box(0u128);
        exit.set_integer_result(0, std::hint::black_box(&raw const aligned) as u64 % 16);
        Ok(())
    });
    let arguments = Arguments::from_iter([native_address::<Toy, Aligned>()]);
    assert_eq!(Toy::new().call("misaligned", &arguments, &Stack::EMPTY).unwrap().integers[0], 0);
}

#[test]
fn abandoning_code_restores_the_callee_saved_registers() {
    extern "C" fn abandon<const BY_FAULT: bool>() {
        let callee = if BY_FAULT { 0 } else { native_address::<Toy, Fail>() };
        assert!(Toy::new().call("wreck", &Arguments::from_iter([callee]), &Stack::EMPTY).is_err());
    }
    for callee in [abandon::<false> as *const (), abandon::<true> as *const ()] {
        let after = registers_after(&mut Toy::new(), callee as u64);
        for &n in MACHINE.kept {
            assert_eq!(after[n as usize], 100 + n, "word {n}");
        }
    }
}

#[test]
fn a_fault_names_its_cause_and_function() {
    let error = |name, argument| {
        Toy::new().call(name, &Arguments::from_iter([argument]), &Stack::EMPTY).unwrap_err()
    };
    assert_eq!(error("load", 8), "invalid memory access (address 0x8) in load");
    assert_eq!(error("save", 16), "invalid memory access (address 0x10) in save");
    assert_eq!(error("halt", 0), "illegal instruction in halt");
    assert_eq!(error("undefined", 0), "illegal instruction in undefined");
    // The collector's poison, of which each processor reports a different part.
    assert!(error("load", 0xdead_dead_dead_dea8).starts_with("invalid memory access"));
}

#[test]
fn stepping_is_refused_where_there_is_no_trap_flag() {
    let (mut toy, arguments) = (Toy::new(), Arguments::new());
    let mut call = Call::new(toy.program.starts["environment"], CONTEXT, &arguments, &Stack::EMPTY);
    call.single_step = true;
    // SAFETY: it takes no arguments.
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| unsafe { vm::enter(&mut toy, call) }));
    assert_eq!(outcome.is_ok(), vm::CAN_SINGLE_STEP);
}

#[test]
fn the_walk_crosses_native_gaps_and_updates_every_root() {
    native!(Bump, |toy, exit| {
        let stack = exit.stack();
        assert_eq!(stack.frames(toy.code()).count(), 3 * 6);
        stack.for_each_root(toy.code(), |slot| slot.word.set(slot.word.get() + 1)).unwrap();
        exit.set_integer_result(0, 0);
        Ok(())
    });
    assert_eq!(Toy::new().nest::<Bump>(5), Ok(6 * 1001 + 5));
}

#[test]
fn an_error_returns_through_each_entry_in_turn() {
    let mut toy = Toy::new();
    assert_eq!(toy.nest::<Fail>(2), Err("no".into()));
    assert_eq!(toy.log, ["back at 1", "back at 2"]);
}

#[test]
fn a_panic_continues_from_the_entry() {
    native!(Panic, |_, _| panic!("oops"));
    let mut toy = Toy::new();
    let payload = panic::catch_unwind(AssertUnwindSafe(|| toy.nest::<Panic>(2))).unwrap_err();
    assert_eq!(payload.downcast_ref(), Some(&"oops"));
    assert!(toy.call("environment", &Arguments::new(), &Stack::EMPTY).is_ok());
}

#[test]
fn a_signal_in_rust_code_is_passed_on() {
    native!(Crash, |toy, _| {
        // SAFETY: `innermost` ends the process with no other effect.
        unsafe { std::mem::transmute::<u64, extern "C" fn(u64)>(toy.innermost)(8) };
        Ok(())
    });
    let halt = if MACHINE.arch == Arch::X64 { libc::SIGILL } else { libc::SIGTRAP };
    let cases = [("load", libc::SIGSEGV), ("undefined", libc::SIGILL), ("halt", halt)];
    let breakpoint = cfg!(target_arch = "x86_64").then_some(("breakpoint", libc::SIGTRAP));
    let mut toy = Toy::new();
    // The child must find the handlers installed, and no other thread half-way through that.
    toy.call("environment", &Arguments::new(), &Stack::EMPTY).unwrap();
    for (function, signal) in cases.into_iter().chain(breakpoint) {
        toy.innermost = toy.program.starts[function];
        let (arguments, mut status) = (Arguments::from_iter([native_address::<Toy, Crash>()]), 0);
        // SAFETY: the child takes no lock, and ends without returning. The pointers are valid.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
                // qemu reports the signal that ends its guest.
                libc::close(libc::STDERR_FILENO);
                let _ = toy.call("save", &arguments, &Stack::EMPTY);
                libc::_exit(0);
            }
            assert_eq!(libc::waitpid(child, &mut status, 0), child);
        }
        assert_eq!(ExitStatus::from_raw(status).signal(), Some(signal), "{function}");
    }
}

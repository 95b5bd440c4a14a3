//! The trampolines, under a VM that has nothing to do with the reference runtime.

use std::cell::Cell;
use std::os::unix::process::ExitStatusExt;
use std::panic::{self, AssertUnwindSafe};
use std::process::Command;

use rootwise_gcinfo::Kind;
use rootwise_runtime::vm::{
    self, Arguments, Call, CodeMap, Exit, Fault, Native, Results, Stack, Vm, native_address,
};

use super::{Program, assemble};

assemble!(TRAMPOLINE_NOTES, "trampolines.s", junk = const 0xbad);

const CONTEXT: u64 = 0xc0ffee;

struct Toy {
    program: Program,
    log: Vec<String>,
    /// What [`Nest`] calls at the bottom.
    innermost: u64,
}

impl Toy {
    fn new() -> Self {
        Self { program: Program::new(notes()), log: Vec::new(), innermost: 0 }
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

    fn fault(&mut self, fault: Fault, _: u64) -> String {
        fault.to_string()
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
fn code_gets_its_context_and_an_aligned_stack() {
    for count in 6..10 {
        let results = Toy::new().call("environment", &(0..count).collect(), &Stack::EMPTY).unwrap();
        assert_eq!(results.integers[..2], [CONTEXT, 0]);
    }
}

/// The registers after a call to `N`, before which word n of them held 100 + n.
fn registers_after<N: Native<Toy>>(toy: &mut Toy) -> Vec<u64> {
    let mut words: Vec<u64> = (100..148).collect();
    let arguments = Arguments::from_iter([native_address::<Toy, N>(), words.as_mut_ptr() as u64]);
    toy.call("with_registers", &arguments, &Stack::EMPTY).unwrap();
    words
}

#[test]
fn a_native_reads_its_arguments_and_changes_only_its_results() {
    native!(Look, |toy, exit| {
        let integers: Vec<_> = (0..6).map(|n| exit.integer_argument(n)).collect();
        let hidden = [exit.hidden_argument(0), exit.hidden_argument(1)];
        let (float, word) = (exit.float_argument(7), exit.stack_argument(0));
        toy.log.push(format!("{integers:?} {hidden:?} {float} {word}"));
        exit.set_integer_result(1, 1);
        exit.set_float_result(0, 2);
        Ok(())
    });
    let (mut toy, mut expected) = (Toy::new(), (100..148).collect::<Vec<_>>());
    (expected[2], expected[16], expected[17]) = (1, 2, 0);
    assert_eq!(registers_after::<Look>(&mut toy), expected);
    assert_eq!(toy.log, ["[107, 106, 102, 101, 108, 109] [111, 110] 130 77"]);
}

#[test]
fn clobbering_spares_only_the_callee_saved_registers() {
    native!(Clobber, |_, exit| {
        exit.clobber_scratch();
        Ok(())
    });
    let mut kept = registers_after::<Clobber>(&mut Toy::new());
    kept.retain(|&word| word < 148);
    assert_eq!(kept, [103, 104, 105, 112, 113, 114, 115]);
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
    native!(Fail, |_, _| Err("no".into()));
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

/// Runs itself again in a child process, which is to die.
#[test]
fn a_signal_in_rust_code_is_passed_on() {
    const VARIABLE: &str = "ROOTWISE_TEST_SIGNAL";
    native!(Crash, |_, _| {
        let none = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: the limit is valid, and each instruction ends this process with no other effect.
        unsafe {
            libc::setrlimit(libc::RLIMIT_CORE, &none);
            match std::env::var(VARIABLE).unwrap().parse().unwrap() {
                libc::SIGSEGV => std::arch::asm!("cmp byte ptr [0], 0"),
                libc::SIGILL => std::arch::asm!("ud2"),
                _ => std::arch::asm!("int3"),
            }
        }
        Ok(())
    });
    if std::env::var_os(VARIABLE).is_some() {
        panic!("survived: {:?}", Toy::new().nest::<Crash>(1));
    }
    for signal in [libc::SIGSEGV, libc::SIGILL, libc::SIGTRAP] {
        let mut child = Command::new(std::env::current_exe().unwrap());
        child.arg("a_signal_in_rust_code_is_passed_on").env(VARIABLE, signal.to_string());
        assert_eq!(child.output().unwrap().status.signal(), Some(signal));
    }
}

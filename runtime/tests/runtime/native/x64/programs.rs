//! Small programs on the reference runtime, in every stress mode.

use std::io::{self, Write};
use std::sync::atomic::{AtomicU64, Ordering};

use rootwise_runtime::reference::{
    Calls, Cause, Context, GcStress, Header, Routine, RunError, RunOptions, Runtime, ShapeTable,
    Stats, Trap,
};
use rootwise_runtime::vm::Arguments;

use crate::native::{Program, assemble};
use crate::shapes::{shape, tail};

const CALLED: [Routine; 6] = [
    Routine::Allocate,
    Routine::AllocateTail,
    Routine::Poll,
    Routine::Collect,
    Routine::CallBack,
    Routine::Trap(Trap::StackOverflow),
];
static ROUTINES: [AtomicU64; CALLED.len()] = [const { AtomicU64::new(0) }; CALLED.len()];

assemble!(
    PROGRAM_NOTES,
    "programs.s",
    routines = sym ROUTINES,
    allocate = const 0,
    allocate_tail = const 1,
    poll = const 2,
    collect = const 3,
    call_back = const 4,
    stack_overflow = const 5,
    cursor = const Context::CURSOR,
    limit = const Context::LIMIT,
    stack_limit = const Context::STACK_LIMIT,
    poll_flag = const Context::POLL,
    cards = const Context::CARDS,
    card_shift = const Context::CARD_SHIFT,
    node = const Header::of_index(0).unwrap().word(),
    bytes = const Header::of_index(1).unwrap().word(),
    empty = const Header::of_index(2).unwrap().word(),
);

const MODES: [Option<GcStress>; 4] =
    [None, Some(GcStress::Alloc), Some(GcStress::Safepoint), Some(GcStress::Instruction)];

struct Run {
    program: Program,
    options: RunOptions,
    stats: Stats,
    profile: Vec<Calls>,
}

impl Run {
    fn new(stress: Option<GcStress>) -> Self {
        for (cell, routine) in ROUTINES.iter().zip(CALLED) {
            cell.store(routine.address(), Ordering::Relaxed);
        }
        let mut options = RunOptions::default();
        (options.stress, options.heap_limit) = (stress, 1 << 20);
        Self {
            program: Program::new(notes()),
            options,
            stats: Stats::default(),
            profile: Vec::new(),
        }
    }

    /// With the first note `from` in `function` changed to `to`.
    fn mutant(stress: GcStress, function: &str, from: &str, to: &'static str) -> Self {
        let (run, mut notes) = (Self::new(Some(stress)), notes());
        let start = run.program.starts[function];
        notes.iter_mut().find(|&&mut (at, text)| at >= start && text == from).unwrap().1 = to;
        Self { program: Program::new(notes), ..run }
    }

    fn call_into(
        &mut self,
        out: &mut (dyn Write + Send),
        name: &str,
        arguments: &Arguments,
    ) -> Result<u64, RunError> {
        let mut shapes = ShapeTable::new();
        for shape in [shape(16, &[(0, 2)], None), shape(8, &[], tail(1, None)), shape(0, &[], None)]
        {
            shapes.add(shape).unwrap();
        }
        let mut runtime = Runtime::new(&self.program.code, &shapes, self.options, out)?;
        // SAFETY: the code is written for these shapes. Where a test breaks it, it only reads
        // through the bad pointers.
        let results = unsafe { runtime.call(self.program.starts[name], arguments) };
        (self.stats, self.profile) = (runtime.stats(), runtime.profile());
        Ok(results?.integers[0])
    }

    fn call(&mut self, name: &str, arguments: &[u64]) -> Result<u64, String> {
        let arguments = arguments.iter().copied().collect();
        self.call_into(&mut io::sink(), name, &arguments).map_err(|error| error.to_string())
    }
}

#[test]
fn trees_survive_minor_and_major_collections() {
    let mut run = Run::new(None);
    assert_eq!(run.call("trees", &[12, 200, 12]), Ok(201 * 8191));
    assert!(run.stats.collections > 100, "{:?}", run.stats);
}

#[test]
fn each_stress_mode_collects_where_it_says() {
    let [none, alloc, safepoint, instruction] = MODES.map(|mode| {
        let mut run = Run::new(mode);
        assert_eq!(run.call("trees", &[3, 4, 2]), Ok(67));
        run.stats
    });
    assert_eq!([none.collections, alloc.collections, safepoint.collections], [0, 67, 67 + 4]);
    let slow_allocations = instruction.collections - 4 - instruction.instructions_with_collection;
    assert!((5..30).contains(&slow_allocations), "{slow_allocations} of 67 took the slow path");
    assert!(instruction.instructions_with_collection > instruction.instructions / 3);
    assert_eq!(safepoint.instructions, 0);
}

#[test]
fn stepping_counts_each_compiled_instruction_once() {
    let mut run = Run::new(Some(GcStress::Instruction));
    run.call("relay", &[0, 0, Routine::PrintI64.address()]).unwrap();
    assert_eq!((run.stats.instructions, run.stats.instructions_with_collection), (11, 1));
}

#[test]
fn threads_step_independently() {
    let stats = || {
        let mut run = Run::new(Some(GcStress::Instruction));
        assert_eq!(run.call("trees", &[4, 4, 4]), Ok(155));
        run.stats
    };
    let expected = stats();
    for thread in [(); 4].map(|()| std::thread::spawn(stats)) {
        assert_eq!(thread.join().unwrap(), expected);
    }
}

#[test]
fn a_byref_anywhere_in_an_object_keeps_it() {
    for mode in MODES {
        let garbage = if mode.is_none() { 2000 } else { 1 };
        for length in [0, 3, 40_000, 100_000] {
            for offset in [0, 1, 8 + length / 2, 8 + length] {
                assert_eq!(Run::new(mode).call("interior", &[length, offset, garbage]), Ok(length));
            }
        }
        assert_eq!(Run::new(mode).call("empty", &[]), Ok(1));
    }
}

#[test]
fn a_byref_outside_the_heap_is_left_alone() {
    let (local, boxed) = (0u64, Box::new(0u64));
    for mode in MODES {
        for word in [0, 24, &raw const local as u64, &raw const *boxed as u64] {
            assert_eq!(Run::new(mode).call("outside", &[word]), Ok(0));
        }
    }
}

#[test]
fn a_marked_card_keeps_young_objects() {
    for mode in MODES {
        let garbage = if mode.is_none() { 2000 } else { 1 };
        assert_eq!(Run::new(mode).call("graft", &[garbage]), Ok(15));
    }
}

#[test]
fn roots_survive_a_call_back() {
    for mode in MODES {
        assert_eq!(Run::new(mode).call("round_trip", &[]), Ok(15 + 7));
    }
}

#[test]
fn a_pinned_register_keeps_its_tree() {
    for stress in MODES.into_iter().flatten() {
        let mut run = Run::mutant(stress, "trees", "+ rbx ref", "+ rbx pinned");
        assert_eq!(run.call("trees", &[3, 4, 2]), Ok(67));
    }
}

#[test]
fn hooks_count_and_destroy_only_what_they_declare() {
    for mode in MODES {
        for (hook, destroys, line) in [
            (Routine::Enter, false, "hooked: 1 entered, 0 left, 0 left by tail call"),
            (Routine::Leave, true, "hooked: 0 entered, 1 left, 0 left by tail call"),
        ] {
            let (mut run, mut out) = (Run::new(mode), [0u64; 5]);
            assert_eq!(run.call("hooked", &[hook.address(), out.as_mut_ptr() as u64]), Ok(7));
            let own = run.program.starts["hooked"];
            let taken = if destroys && mode.is_some() { 0xbad0_bad0_bad0_bad1 } else { own };
            assert_eq!(out, [u64::MAX, u64::MAX, own, taken, taken]);
            assert_eq!(run.profile.iter().map(Calls::to_string).collect::<Vec<_>>(), [line]);
            if mode == Some(GcStress::Safepoint) {
                assert_eq!(run.stats.collections, 7 + 1);
            }
        }
    }
}

#[test]
fn the_tail_call_hook_is_a_plain_function() {
    for mode in MODES {
        let (mut run, hook) = (Run::new(mode), Routine::TailCall.address());
        let count = run.program.starts["count"];
        assert_eq!(run.call("relay", &[count, 0, hook]).unwrap() == 5, mode.is_none());
        assert_eq!(run.profile[0].to_string(), "count: 0 entered, 0 left, 1 left by tail call");
        assert_eq!(run.stats.collections > 0, mode >= Some(GcStress::Safepoint));
        let error = run.call("relay", &[count + 1, 0, hook]).unwrap_err();
        assert!(error.ends_with("which is not a function in `relay`"), "{error}");
    }
}

#[test]
fn wrong_maps_are_caught() {
    for (stress, function, from, to, entry, expected) in [
        (GcStress::Alloc, "make", "+ rsi ref", "", "trees", "stale pointer"),
        (GcStress::Alloc, "trees", "+ rbx ref", "", "trees", "invalid memory access"),
        (
            GcStress::Alloc,
            "trees",
            "+ rbx ref",
            "+ r14 ref",
            "trees",
            "junk pointer 0x2 in r14 of `trees` at offset 0x",
        ),
        (
            GcStress::Instruction,
            "trees",
            "- rdi ref",
            "",
            "trees",
            "names rdi, which is out of reach",
        ),
        (
            GcStress::Alloc,
            "interior",
            "+ rbx byref",
            "+ rbx ref",
            "interior",
            "in rbx of `interior`",
        ),
        (GcStress::Alloc, "pair", "call", "", "round_trip", "no GC map for `pair`"),
        (GcStress::Alloc, "pair", "+ rbx ref", "+ rdi ref", "round_trip", "junk pointer 0xbad0"),
        (GcStress::Instruction, "count", "+ rdi ref", "", "trees", "in `count`"),
    ] {
        let error = Run::mutant(stress, function, from, to).call(entry, &[2, 2, 2]).unwrap_err();
        assert!(error.contains(expected), "`{from}` as `{to}` in {function}: {error}");
    }
}

#[test]
fn failures_name_their_cause_and_function() {
    for mode in MODES {
        let error = |name, arguments: &[u64]| Run::new(mode).call(name, arguments).unwrap_err();
        let relay = |a, b, routine: Routine| error("relay", &[a, b, routine.address()]);
        for &routine in Routine::ALL {
            if let Routine::Trap(trap) = routine {
                assert_eq!(relay(0, 0, routine), format!("{trap} in `relay`"));
            }
        }
        assert_eq!(error("read", &[8]), "invalid memory access (address 0x8) in `read`");
        assert_eq!(error("relay", &[0, 0, 0]), "invalid memory access (address 0x0) in `relay`");
        assert_eq!(error("divide", &[0]), "arithmetic fault in `divide`");
        assert_eq!(error("illegal", &[]), "illegal instruction in `illegal`");
        assert_eq!(error("interior", &[u64::MAX]), "bad length in `interior`");
        assert_eq!(relay(8, u64::MAX, Routine::PrintStr), "bad length in `relay`");
        assert_eq!(
            relay(8, 1, Routine::PrintBytes),
            "invalid memory access (address 0x8) in `relay`"
        );
        assert_eq!(
            relay(8, 0, Routine::CallBack),
            "a routine was given 0x8, which is not a function in `relay`"
        );
        let illegal = Run::new(mode).program.starts["illegal"];
        assert_eq!(relay(illegal, 0, Routine::CallBack), "illegal instruction in `illegal`");
    }
}

#[test]
fn exhausting_the_stack_or_the_heap_is_an_error() {
    assert_eq!(Run::new(None).call("make", &[1 << 40]).unwrap_err(), "stack overflow in `make`");
    let expected = "heap exhausted (the limit is 1048576 bytes) in `make`";
    assert_eq!(Run::new(None).call("make", &[30]).unwrap_err(), expected);
}

#[test]
fn the_step_budget_ends_a_runaway_program() {
    let mut run = Run::new(Some(GcStress::Instruction));
    run.options.step_budget = Some(500);
    assert_eq!(
        run.call("spin", &[]).unwrap_err(),
        "still running after 500 instructions in `spin`"
    );
    assert_eq!(run.stats.instructions_with_collection, 500);
}

#[test]
fn the_library_prints_and_under_stress_destroys_scratch_registers() {
    let text = "a string";
    for mode in MODES {
        let mut out = Vec::new();
        for (routine, a, b) in [
            (Routine::PrintI64, -12i64 as u64, 0),
            (Routine::PrintChar, 0xbad << 32 | 32, 0),
            (Routine::PrintF64, 0xbad << 32 | 2, 0),
            (Routine::PrintStr, text.as_ptr() as u64, 5),
            (Routine::PrintBytes, 0, 0),
        ] {
            let mut arguments = Arguments::from_iter([a, b, routine.address()]);
            let r8 = Run::new(mode).call_into(&mut out, "relay", arguments.float(1.5f64.to_bits()));
            assert_eq!(r8.unwrap() == 5, mode.is_none());
        }
        assert_eq!(out, b"-12 1.50a str");
    }
}

#[test]
fn a_failed_write_ends_the_run() {
    let arguments = Arguments::from_iter([1234, 0, Routine::PrintI64.address()]);
    let error = Run::new(None).call_into(&mut &mut [0; 2][..], "relay", &arguments).unwrap_err();
    assert!(matches!(error.cause, Cause::Output(_)), "{error}");
}

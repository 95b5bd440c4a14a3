//! Programs of several threads. One whose thread cannot be stopped never ends.

use std::io::sink;

use rootwise::Interruptible::{Full, Partial};
use rootwise::ir::host::{Access, Allocation, Barrier, Host, Polls};
use rootwise::ir::{Callee, Layout, Module, Trap};
use rootwise::reference::{self, Failure, GcStress, ReferenceHost, Stats};
use rootwise::runtime::vm::CAN_SINGLE_STEP;
use rootwise::{Compiler, Opt, Options, Target};

use crate::support::{
    EVERY_STRESS, NO_STRESS, agreed_output, checked_options, compile_modes, example, parse, read,
    runtime,
};

/// Where a thread would take too many steps to collect at each.
const WITHOUT_STEPPING: &[Option<GcStress>] =
    &[None, Some(GcStress::Alloc), Some(GcStress::Safepoint)];

/// `await` returns once some thread has set `ready`.
const PRELUDE: &str = "
    extern c func spawn(i64, ref) -> i64
    extern c func join(i64) -> ref
    extern c func sleep(i64)
    extern c func collect()
    extern c func call_back(i64, ref) -> ref
    extern c func print_i64(i64)
    layout Link { next: ref, value: i64 }
    global ready: i32

    func link(next: ref, value: i64) -> ref {
        link = new Link
        store.ref [link + Link.next], next
        store.i64 [link + Link.value], value
        return link
    }
    func value(link: ref) -> i64 { return (load.i64 [link + Link.value]) }
    func await() {
        jump wait
    wait:
        call @sleep(50)
        branch (atomic_load.i32 [@ready]), done, wait
    done:
        return
    }
    func sleeper(held: ref) -> ref {
        atomic_store.i32 [@ready], 1
        jump sleep
    sleep:
        call @sleep(1_000_000_000_000)
        jump sleep
    }
";

fn program(source: &str) -> Module {
    parse(&format!("{PRELUDE}{source}"))
}

#[track_caller]
fn check(source: &str, expected: &str, stresses: &[Option<GcStress>]) {
    assert_eq!(agreed_output(&program(source), &[], stresses), expected);
}

fn run(module: &Module, options: Options) -> Result<Stats, Failure> {
    let host = ReferenceHost::new(module, &runtime(None)).unwrap();
    let code = Compiler::new(options).compile_module(module, &host).unwrap();
    // SAFETY: the code is this module's, which does nothing undefined.
    let outcome = unsafe { reference::run(module, &host, &code, &[], &mut sink()) };
    outcome.result.map(|()| outcome.stats)
}

#[test]
fn the_example_is_stopped_by_polls_or_by_signals() {
    let module = read(&example("threads"));
    for options in compile_modes() {
        let Stats { collections, collections_by_signal, threads_started, .. } =
            run(&module, options).unwrap();
        let by_signal = if options.interruptible == Full { 120 } else { 0 };
        assert_eq!((threads_started, collections, collections_by_signal), (3, 120, by_signal));
    }
}

#[test]
fn a_thread_can_be_stopped_whatever_it_spins_in() {
    for body in [
        "jump spin\nspin:\njump spin",
        "jump spin\nspin:\nstore.ref [held], held\njump spin",
        "jump spin\nspin:\nnogc.begin\nstore.i64 [(to_raw held) + 8], 1\nnogc.end\njump spin",
        "jump spin\nspin:\nheld = exchange.ref [held], held\nheld = load.ref [@own]\njump spin",
        "jump spin\nspin:\nnew Link\njump spin",
        "jump spin\nspin:\ncall @value(held)\njump spin",
        "tail_call @ping(held)",
        "call @branch_out(60)\nreturn held",
    ] {
        let source = format!(
            "global own: ref
            func ping(held: ref) -> ref {{ tail_call @pong(held) }}
            func pong(held: ref) -> ref {{ tail_call @ping(held) }}
            func branch_out(depth: i64) {{
                branch (eq depth, 0), done, deeper
            deeper:
                call @branch_out((sub depth, 1))
                call @branch_out((sub depth, 1))
                jump done
            done:
                return
            }}
            func spinner(held: ref) -> ref {{\natomic_store.i32 [@ready], 1\n{body}\n}}
            func main() -> i64 {{
                store.ref [@own], (call @link(null, 1))
                call @spawn(@spinner, (load.ref [@own]))
                call @await()
                call @collect()
                call @collect()
                return (call @value((load.ref [@own])))
            }}"
        );
        println!("{body}");
        check(&source, "1\n", NO_STRESS);
    }
}

#[test]
fn a_blocked_thread_holds_up_neither_a_collection_nor_the_end() {
    let source = "
        func main() -> i64 {
            held = call @link(null, 7)
            call @spawn(@sleeper, held)
            call @await()
            call @collect()
            return (call @value(held))
        }";
    check(source, "7\n", EVERY_STRESS);
}

#[test]
fn the_frames_under_callbacks_move_while_their_thread_is_blocked() {
    let source = "
        func collector(held: ref) -> ref {
            call @collect()
            return held
        }
        func descend(list: ref) -> ref {
            depth = call @value(list)
            branch (eq depth, 0), bottom, deeper
        bottom:
            return (call @join((call @spawn(@collector, list))))
        deeper:
            below = call @call_back(@descend, (call @link(list, (sub depth, 1))))
            trap_if (ne (load.ref [below + Link.next]), list), assertion
            call @print_i64((call @value(list)))
            return list
        }
        func main() -> i64 {
            return (call @value((call @join((call @spawn(@descend, (call @link(null, 3))))))))
        }";
    check(source, "1233\n", EVERY_STRESS);
}

#[test]
fn threads_start_and_end_while_another_collects() {
    let source = "
        thread_local calls: i64 = 100
        thread_local held: ref
        func collector(unused: ref) -> ref {
            jump again
        again:
            atomic_store.i32 [@ready], 1
            call @collect()
            jump again
        }
        # Its thread-locals must start afresh, though it may get the memory of the last thread.
        func extend(list: ref) -> ref {
            trap_if (ne (load.ref [(thread_address @held)]), null), assertion
            store.ref [(thread_address @held)], list
            calls = atomic_add.i64 [(thread_address @calls)], 1
            call @sleep(0)
            return (call @link((load.ref [(thread_address @held)]), (add (call @value(list)), calls)))
        }
        func main() -> i64 {
            call @spawn(@collector, null)
            call @await()
            list = call @link(null, 0)
            jump more
        more:
            call @spawn(@extend, list)
            list = call @join((call @spawn(@extend, list)))
            branch (lt (call @value(list)), 400), more, done
        done:
            return (call @value((load.ref [list + Link.next])))
        }";
    check(source, "300\n", EVERY_STRESS);
}

#[test]
fn threads_fill_the_nursery_side_by_side() {
    let source = "
        layout Words { length: i64, items: [i64; length] }
        # Keeps a list, and one word of its last array, among garbage of many sizes.
        func churn(list: ref) -> ref {
            n = 0
            last = addr [list + Link.value]
            jump more
        more:
            words = new Words, (add (urem (mul n, 37), 9000), 1)
            trap_if (ne (load.i64 [words + Words.items]), 0), assertion
            list = call @link(list, (add (call @value(list)), (load.i64 [last])))
            last = addr [words + Words.items]
            n = add n, 1
            store.i64 [last], n
            branch (lt n, 300), more, done
        done:
            return list
        }
        func main() -> i64, i64, i64 {
            a = call @spawn(@churn, (call @link(null, 0)))
            b = call @spawn(@churn, (call @link(null, 1)))
            own = call @value((call @churn((call @link(null, 2)))))
            return (call @value((call @join(a)))), (call @value((call @join(b)))), own
        }";
    let sum = (0..300).sum::<i64>();
    check(source, &format!("{sum}\n{}\n{}\n", sum + 2, sum + 4), NO_STRESS);
    assert!(run(&program(source), checked_options()).unwrap().collections >= 3);
}

#[test]
fn exceptions_are_thrown_while_other_threads_collect() {
    let source = "
        layout Error { class: i64, list: ref }
        func raise(list: ref) -> ref {
            try body, finally cleanup
        body:
            error = new Error
            store.i64 [error + Error.class], 7
            store.ref [error + Error.list], list
            throw error
        cleanup:
            call @sleep(0)
            end_finally
        }
        # Adds a link in a catch of its own exception, and another in that of a null check.
        func grow(list: ref) -> ref {
            jump more
        more:
            try body, filter test caught
        body:
            call @call_back(@raise, list)
            trap unreachable
        test:
            call @collect()
            end_filter (eq (load.ref [(exception) + Error.list]), list)
        caught:
            list = call @link((load.ref [(exception) + Error.list]), (add (call @value(list)), 1))
            leave faulting
        faulting:
            try read, catch -1 faulted
        read:
            call @value(null)
            trap unreachable
        faulted:
            list = call @link(list, (add (call @value(list)), 1))
            leave next
        next:
            branch (lt (call @value(list)), 12), more, done
        done:
            return list
        }
        func main() -> i64, i64 {
            other = call @spawn(@grow, (call @link(null, 1)))
            own = call @grow((call @link(null, 0)))
            return (call @value(own)), (call @value((call @join(other))))
        }";
    check(source, "12\n13\n", EVERY_STRESS);
}

#[test]
fn the_end_of_the_run_is_no_exception() {
    let source = "
        func guarded(held: ref) -> ref {
            try body, catch caught
        body:
            try inner, finally cleanup
        inner:
            call @call_back(@sleeper, held)
            trap unreachable
        cleanup:
            call @print_i64(1)
            end_finally
        caught:
            call @print_i64(2)
            leave done
        done:
            return held
        }
        func main() {
            call @spawn(@guarded, null)
            call @await()
            return
        }";
    check(source, "", EVERY_STRESS);
}

#[test]
fn an_error_in_any_thread_ends_the_program() {
    let failures = [
        ("return (load.ref [(load.ref [held])])", "null reference in `fail`", WITHOUT_STEPPING),
        ("return (call @link((call @fail(held)), 0))", "stack overflow in `fail`", NO_STRESS),
        ("throw (new Huge, 7)", "uncaught exception of class 7 in `fail`", EVERY_STRESS),
        ("new Huge, 1_000_000_000\nreturn held", "heap exhausted in `fail`", WITHOUT_STEPPING),
    ];
    let waits = [
        "call @join((call @spawn(@fail, held)))",
        "call @spawn(@fail, held)\ncall @sleeper(held)",
        "call @spawn(@fail, held)\ncall @call_back(@spinner, held)",
        "call @spawn(@spinner, held)\ncall @fail(held)",
    ];
    for ((body, error, stresses), wait) in failures.into_iter().zip(waits) {
        let source = format!(
            "layout Huge {{ length: i64, items: [i64; length] }}
            func fail(held: ref) -> ref {{\n{body}\n}}
            func spinner(held: ref) -> ref {{\njump spin\nspin:\njump spin\n}}
            func main() {{
                held = new Link
                call @spawn(@sleeper, held)
                {wait}
                return
            }}"
        );
        check(&source, &format!("error: {error}\n"), stresses);
    }
}

#[test]
fn a_thread_is_joined_once_and_by_another() {
    for (body, error) in [
        ("call @join(0)", "0 to join in `main`"),
        ("call @join(1)", "1 to join in `main`"),
        ("call @join(-1)", "-1 to join in `main`"),
        ("call @join((call @spawn(@same, null)))\ncall @join(1)", "1 to join in `main`"),
        ("call @spawn(@own, null)\ncall @sleeper(null)", "1 to join in `own`"),
    ] {
        let module = program(&format!(
            "func same(held: ref) -> ref {{ return held }}
            func own(held: ref) -> ref {{ return (call @join(1)) }}
            func main() {{\n{body}\nreturn\n}}"
        ));
        let failure = run(&module, checked_options()).unwrap_err();
        assert_eq!(failure.to_string(), format!("there is no thread {error}"));
    }
}

/// The reference host, with its polls on or off.
struct Polling<'a>(&'a ReferenceHost, bool);

impl Host for Polling<'_> {
    fn trap(&self, trap: Trap) -> Callee {
        self.0.trap(trap)
    }

    fn has_context(&self) -> bool {
        true
    }

    fn allocation(&self, layout: &Layout) -> Result<Allocation, String> {
        self.0.allocation(layout)
    }

    fn barrier(&self, access: Access) -> Option<Barrier> {
        self.0.barrier(access)
    }

    fn polls(&self) -> Option<Polls> {
        self.0.polls().filter(|_| self.1)
    }
}

#[test]
fn a_fully_interruptible_loop_executes_no_more_instructions_than_one_with_polls_off() {
    let module = parse(
        "layout Link { next: ref, value: i64 }
        constant first: Link
        extern c func print_i64(i64)
        func main(n: i64) -> i64 {
            # The call gives it a frame either way.
            call @print_i64(n)
            at = object @first
            store.ref [at + Link.next], at
            jump round
        round:
            value = addr [at + Link.value]
            at = exchange.ref [at + Link.next], (load.ref [at + Link.next])
            store.ref [at + Link.next], at
            store.i64 [value], (add (load.i64 [value]), n)
            n = sub n, 1
            branch (ne n, 0), round, done
        done:
            return (load.i64 [value])
        }",
    );
    let host = ReferenceHost::new(&module, &runtime(Some(GcStress::Instruction))).unwrap();
    let levels = |&target| [Opt::Min, Opt::Full].map(|opt| (target, opt));
    for (target, opt) in Target::ALL.iter().flat_map(levels) {
        let ways = [(Partial, false), (Partial, true), (Full, true)];
        let [off, polled, full] = ways.map(|(interruptible, polls)| {
            let mut options = checked_options();
            (options.target, options.opt, options.interruptible) = (target, opt, interruptible);
            Compiler::new(options).compile_module(&module, &Polling(&host, polls)).unwrap()
        });
        // Which settles it for the targets that cannot be stepped here.
        assert_eq!(full[0].bytes, off[0].bytes, "{target}, {opt:?}");
        if CAN_SINGLE_STEP && Some(target) == Target::HOST {
            let [off, polled, full] = [off, polled, full].map(|code| {
                // SAFETY: the code is this module's, and leaves out only checks that would pass.
                let outcome = unsafe { reference::run(&module, &host, &code, &[50], &mut sink()) };
                outcome.result.map(|()| outcome.stats.instructions).unwrap()
            });
            assert!(500 < full && full <= off && off + 100 <= polled, "{off}, {polled}, {full}");
        }
    }
}

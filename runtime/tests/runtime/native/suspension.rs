//! Stopping threads, under a VM whose collector only adds one to each root.
//!
//! Each test forces its order of events. Where a thread must be kept waiting, it is given time to
//! go wrong, which can let a fault pass but cannot fail good code.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Barrier};
use std::thread::{self, scope};
use std::time::{Duration, Instant};

use rootwise_gcinfo::Kind;
use rootwise_runtime::vm::{
    self, Arguments, Call, CodeMap, Fault, Halted, Mutator, STOP_REQUESTED, Stack, Stopped,
    ThreadData, Vm, World,
};

use super::{MACHINE, Program};

#[derive(Debug, Default)]
struct Flag(AtomicU32);

impl ThreadData for Flag {
    fn poll_flag(&self) -> &AtomicU32 {
        &self.0
    }
}

fn attach(world: &Arc<World<Flag>>) -> Mutator<Flag> {
    Mutator::attach(world, Flag::default()).unwrap()
}

fn wait_until(holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        if start.elapsed() > Duration::from_secs(120) {
            // A panic would wait for threads that may never end.
            eprintln!("a thread has waited in vain");
            std::process::abort();
        }
        thread::yield_now();
    }
}

fn wait_until_asked(mutator: &Mutator<Flag>) {
    wait_until(|| mutator.data().0.load(SeqCst) & STOP_REQUESTED != 0);
}

fn give_time_to_go_wrong() {
    thread::sleep(Duration::from_millis(20));
}

/// Adds one to each root, and returns how many there were.
fn collect(stopped: &Stopped<'_, Flag>, code: &CodeMap) -> usize {
    let mut count = 0;
    for thread in stopped.threads() {
        let visited = thread.stack.for_each_root(code, |slot| {
            slot.word.update(|root| root + 1);
            count += 1;
        });
        visited.unwrap();
    }
    count
}

fn collect_kept(stopped: &Stopped<'_, Flag>) -> usize {
    collect(stopped, &CodeMap::new())
}

/// Runs `body` with a stack whose one root starts at 1000, and returns what that root has become.
fn with_root(body: impl FnOnce(&Stack<'_>)) -> u64 {
    let root = [Cell::new(1000)];
    body(&Stack::EMPTY.keeping(&root, Kind::Ref));
    root[0].get()
}

struct Interruptible<'a> {
    code: &'a CodeMap,
    mutator: Mutator<Flag>,
    /// How many signals have found it in compiled code: each has to look the place up.
    signals: &'a AtomicU32,
}

impl Vm for Interruptible<'_> {
    type Error = Halted;

    fn code(&self) -> &CodeMap {
        self.signals.fetch_add(1, SeqCst);
        self.code
    }

    fn fault(&mut self, fault: Fault, _: u64) -> Halted {
        panic!("{fault}")
    }

    fn interrupt(&mut self, stack: &Stack<'_>) -> Result<(), Halted> {
        self.mutator.interrupted(stack)
    }
}

/// Stops a thread that runs `linger`, which leaves its no-GC region only once it has declined five
/// signals. Returns what `linger` does.
fn stop_lingering(work: impl FnOnce(&Stopped<'_, Flag>, &CodeMap)) -> Result<u64, Halted> {
    let (world, Program { code, starts }) = (Arc::default(), &Program::new((MACHINE.notes)()));
    let (gate, signals) = (&[AtomicU32::new(0), AtomicU32::new(0)], &AtomicU32::new(0));
    let [has_entered, stage] = gate;
    scope(|scope| {
        let lingerer = scope.spawn(|| {
            let mut vm = Interruptible { code, mutator: attach(&world), signals };
            let arguments = Arguments::from_iter([gate.as_ptr() as u64, 1000]);
            let call = Call::new(starts["linger"], 0, &arguments, &Stack::EMPTY);
            // SAFETY: these are its arguments, and it calls nothing.
            unsafe { vm::enter(&mut vm, call) }.map(|results| results.integers[0])
        });
        wait_until(|| has_entered.load(SeqCst) == 1);
        scope.spawn(|| {
            wait_until(|| signals.load(SeqCst) >= 5 || stage.load(SeqCst) > 0);
            stage.fetch_max(1, SeqCst);
        });
        let stop = attach(&world).stop(&Stack::EMPTY, |stopped| {
            assert_eq!(stage.swap(2, SeqCst), 1, "it was stopped inside the region");
            work(stopped, code);
        });
        stop.unwrap();
        lingerer.join().unwrap()
    })
}

#[test]
fn a_signal_is_sent_again_until_the_thread_has_left_its_no_gc_region() {
    let root = stop_lingering(|stopped, code| {
        assert_eq!(stopped.threads().iter().filter(|thread| thread.by_signal).count(), 1);
        assert_eq!(collect(stopped, code), 1);
    });
    assert_eq!(root, Ok(1001));
}

#[test]
fn a_halt_abandons_the_code_that_a_signal_stopped() {
    assert_eq!(stop_lingering(|stopped, _| stopped.halt()), Err(Halted));
}

#[test]
fn a_stop_waits_for_a_poll() {
    let (world, attached, has_polled) = (Arc::default(), Barrier::new(2), AtomicBool::new(false));
    scope(|scope| {
        let poller = scope.spawn(|| {
            let mutator = attach(&world);
            attached.wait();
            wait_until_asked(&mutator);
            give_time_to_go_wrong();
            has_polled.store(true, SeqCst);
            let root = with_root(|stack| mutator.poll(stack).unwrap());
            (root, mutator.data().0.load(SeqCst))
        });
        attached.wait();
        let seen = attach(&world).stop(&Stack::EMPTY, |stopped| {
            let by_signal = stopped.threads().iter().any(|thread| thread.by_signal);
            (has_polled.load(SeqCst), by_signal, collect_kept(stopped))
        });
        assert_eq!(seen, Ok((true, false, 1)));
        assert_eq!(poller.join().unwrap(), (1001, 0));
    });
}

#[test]
fn native_code_does_not_hold_up_a_stop_and_returns_only_after_it() {
    let (world, meeting) = (Arc::default(), Barrier::new(2));
    scope(|scope| {
        let blocked = scope.spawn(|| {
            let mutator = attach(&world);
            // SAFETY: waiting touches no root.
            with_root(|stack| unsafe {
                mutator.in_native(stack, |_| (0..2).for_each(|_| _ = meeting.wait())).unwrap();
            })
        });
        meeting.wait();
        let roots = attach(&world).stop(&Stack::EMPTY, |stopped| {
            meeting.wait();
            give_time_to_go_wrong();
            collect_kept(stopped)
        });
        assert_eq!((roots, blocked.join().unwrap()), (Ok(1), 1001));
    });
}

#[test]
fn a_call_back_in_waits_for_a_stop_and_then_counts_as_running() {
    let (world, meeting, stops) = (Arc::default(), Barrier::new(2), AtomicU32::new(0));
    scope(|scope| {
        let caller = scope.spawn(|| {
            let (mutator, inner) = (attach(&world), [Cell::new(2000)]);
            let callback = |beneath: &Stack<'_>| {
                assert_eq!(stops.load(SeqCst), 1);
                meeting.wait();
                wait_until_asked(&mutator);
                mutator.poll(&beneath.keeping(&inner, Kind::Ref)).unwrap();
            };
            let outer = with_root(|stack| {
                // SAFETY: outside the callback it only waits.
                let returned = unsafe {
                    mutator.in_native(stack, |native| {
                        (0..2).for_each(|_| _ = meeting.wait());
                        native.call_in(callback).unwrap();
                        (0..2).for_each(|_| _ = meeting.wait());
                    })
                };
                returned.unwrap();
            });
            (outer, inner[0].get())
        });
        meeting.wait();
        let mutator = attach(&world);
        let before = mutator.stop(&Stack::EMPTY, |stopped| {
            meeting.wait();
            give_time_to_go_wrong();
            stops.store(1, SeqCst);
            collect_kept(stopped)
        });
        let [during, after] = [(); 2].map(|()| {
            meeting.wait();
            mutator.stop(&Stack::EMPTY, collect_kept)
        });
        meeting.wait();
        assert_eq!([before, during, after], [Ok(1), Ok(2), Ok(1)]);
        assert_eq!(caller.join().unwrap(), (1003, 2001));
    });
}

#[test]
fn a_thread_that_ends_releases_the_stop_that_waits_for_it() {
    let (world, attached) = (Arc::default(), Barrier::new(2));
    scope(|scope| {
        scope.spawn(|| {
            let mutator = attach(&world);
            attached.wait();
            wait_until_asked(&mutator);
        });
        attached.wait();
        assert_eq!(attach(&world).stop(&Stack::EMPTY, |stopped| stopped.threads().len()), Ok(1));
    });
}

#[test]
fn a_thread_that_starts_during_a_stop_waits_for_its_end() {
    let (world, has_ended) = (Arc::default(), AtomicBool::new(false));
    scope(|scope| {
        let newcomer = attach(&world).stop(&Stack::EMPTY, |_| {
            let newcomer = scope.spawn(|| (attach(&world), has_ended.load(SeqCst)).1);
            give_time_to_go_wrong();
            has_ended.store(true, SeqCst);
            newcomer
        });
        assert!(newcomer.unwrap().join().unwrap());
    });
}

#[test]
fn threads_that_come_go_and_stop_each_other_never_run_during_a_stop() {
    let (world, running, stops) = (Arc::default(), AtomicU32::new(0), AtomicU32::new(0));
    let run = || {
        running.fetch_add(1, SeqCst);
        thread::yield_now();
        running.fetch_sub(1, SeqCst);
    };
    let work = |stopped: &Stopped<'_, Flag>| {
        assert_eq!(running.fetch_add(1, SeqCst), 0);
        collect_kept(stopped);
        stops.fetch_add(1, SeqCst);
        assert_eq!(running.fetch_sub(1, SeqCst), 1);
    };
    let visit = || {
        let mutator = attach(&world);
        let before = stops.load(SeqCst);
        let root = with_root(|stack| {
            run();
            mutator.poll(stack).unwrap();
            // SAFETY: outside the callback it does nothing.
            unsafe { mutator.in_native(stack, |it| it.call_in(|_| run()).unwrap()) }.unwrap();
            mutator.stop(stack, work).unwrap();
        });
        assert_eq!(root - 1000, u64::from(stops.load(SeqCst) - before), "a stop missed the root");
    };
    scope(|scope| (0..4).for_each(|_| _ = scope.spawn(|| (0..50).for_each(|_| visit()))));
    assert_eq!(stops.into_inner(), 200);
}

#[test]
fn a_halted_world_admits_nobody_until_it_is_reopened() {
    let world = Arc::default();
    let mutator = attach(&world);
    mutator.stop(&Stack::EMPTY, |stopped| stopped.halt()).unwrap();
    assert_eq!(mutator.stop(&Stack::EMPTY, |_| ()), Err(Halted));
    let can_attach = || {
        let attach = || Mutator::attach(&world, Flag::default()).is_ok();
        scope(|scope| scope.spawn(attach).join().unwrap())
    };
    assert!(!can_attach());
    world.reopen();
    assert!(can_attach());
}

#[test]
fn a_panic_in_a_stop_ends_it() {
    let mutator = attach(&Arc::default());
    let fail = || mutator.stop(&Stack::EMPTY, |_| panic::resume_unwind(Box::new(())));
    assert!(panic::catch_unwind::<_, Result<(), _>>(AssertUnwindSafe(fail)).is_err());
    assert_eq!(mutator.stop(&Stack::EMPTY, collect_kept), Ok(0));
}

//! The unwinder on made-up stacks. Funclets are scripts, which may make frames and throw in turn.

use std::cell::Cell;

use rootwise_gcinfo::{
    Activation, Arch, Fault, FramePointer, Funclet, GcMap, Handler, HandlerKind, Kind, Position,
    Protected, Reg, RegSet, ReturnAddress, Safepoint,
};
use rootwise_runtime::vm::{
    CodeMap, FuncletCall, Handlers, Resumption, Segment, Stack, Thrown, Trace, Unwinding, WalkError,
};

use crate::encode;

const ARCH: Arch = Arch::Arm64;
const ENTRY: u64 = 0xe000;
/// Every frame saves these, and then puts its own number in them.
const SAVED: Reg = Reg::new(19);
const SAVED_FLOAT: Reg = Reg::new(8);
const FRAME_BYTES: u64 = 48;
/// The length of each part. It has a call for each handler that may protect one, and a bare one.
const PART: u32 = 0x100;
const SITES: u32 = 16;

const ANY: HandlerKind = HandlerKind::Catch { class: None };
const FAULT: HandlerKind = HandlerKind::Fault;

const fn class(class: i64) -> HandlerKind {
    HandlerKind::Catch { class: Some(class) }
}

const fn filter(filter: u32) -> HandlerKind {
    HandlerKind::Filter { filter }
}

/// The functions, which have the same handlers and funclets.
const F: u64 = 0x1_0000;
const G: u64 = 0x2_0000;

/// A part, in a call that this handler protects.
type Site = (u64, Option<u32>);

fn return_offset(handler: Option<u32>) -> u32 {
    8 * handler.unwrap_or(SITES - 1) + 8
}

fn part(handlers: usize) -> GcMap {
    let (mut map, reg) = (GcMap::new(ARCH), ARCH.frame_pointer());
    map.code_len = PART;
    map.frame.size = FRAME_BYTES as u32;
    map.frame.return_address = ReturnAddress::Stack(-8);
    map.frame.saved = [(reg, -16), (SAVED, -24)].into_iter().collect();
    map.frame.saved_floats.insert(SAVED_FLOAT, -32);
    for site in 0..SITES {
        let offset = return_offset(Some(site));
        map.safepoints.push(Safepoint { offset, results: RegSet::EMPTY });
        map.positions.push(Position { offset, position: site });
        if (site as usize) < handlers {
            map.protected.push(Protected { range: offset - 4..offset, handler: site });
        }
    }
    map
}

/// What a funclet does. An exception is its own class.
#[derive(Clone, Copy)]
enum Act {
    /// Returns: a filter this answer, and a catch an address in the frame that has it.
    Finish(u64),
    /// Throws from a call that this handler protects. If that is caught, it finishes.
    Throw(u64, Option<u32>),
    Rethrow(Option<u32>),
    /// Adds 100 to every root, as a collector might, and then finishes.
    Move,
    Trace,
    ResumeAt(u64),
}

const DONE: Act = Act::Finish(1);

struct Machine<'a> {
    code: &'a CodeMap,
    memory: &'a [Cell<u64>],
    acts: &'a [Act],
    sp: u64,
    /// The part and frame pointer of each frame, from the outermost.
    frames: Vec<(u64, u64)>,
    log: Vec<String>,
}

enum Ended {
    Resumed(Box<Resumption>),
    Left(Unwinding),
}

#[derive(Debug, PartialEq)]
enum Stop {
    Uncaught(u64, Trace),
    Walk(WalkError),
}

impl From<WalkError> for Stop {
    fn from(error: WalkError) -> Self {
        Self::Walk(error)
    }
}

impl Machine<'_> {
    /// Enters compiled code that makes these frames, outermost first, and then calls `native`.
    fn enter(
        &mut self,
        sites: &[Site],
        mut fp: u64,
        beneath: &Stack<'_>,
        native: impl FnOnce(&mut Self, &Stack<'_>) -> Result<Option<Unwinding>, Stop>,
    ) -> Result<Option<Ended>, Stop> {
        let (memory, top, depth, mut pc) = (self.memory, self.sp, self.frames.len(), ENTRY);
        let index = |address: u64| (address - memory.as_ptr() as u64) as usize / 8;
        for &(part, handler) in sites {
            let number = self.frames.len() as u64;
            let saved = [2000 + number, 1000 + number, fp, pc];
            memory[index(self.sp - 32)..].iter().zip(saved).for_each(|(word, it)| word.set(it));
            if part == F || part == G {
                fp = self.sp - 16;
            }
            pc = part + u64::from(return_offset(handler));
            self.sp -= FRAME_BYTES;
            self.frames.push((part, fp));
        }
        let registers = [const { Cell::new(0) }; Reg::COUNT];
        registers[ARCH.frame_pointer().index()].set(fp);
        registers[SAVED.index()].set(1000 + self.frames.len() as u64);
        let stack = beneath.with_segment(Segment {
            arch: ARCH,
            registers: &registers,
            pc,
            sp: self.sp,
            activation: Activation::Caller,
            memory: &memory[index(self.sp)..index(top)],
            entry: ENTRY,
        });
        let unwinding = native(self, &stack)?;
        self.sp = top;
        self.frames.truncate(depth);
        let Some(unwinding) = unwinding else { return Ok(None) };
        let resumption = unwinding.resumption(&stack, self.code)?;
        if let Some(Resumption { integers, .. }) = &resumption {
            self.log.push(format!("resume frame {}", integers[SAVED.index()].unwrap() - 1000));
        }
        Ok(Some(resumption.map(Box::new).map_or(Ended::Left(unwinding), Ended::Resumed)))
    }

    /// Throws, or else rethrows.
    fn throw(&mut self, stack: &Stack<'_>, new: Option<u64>) -> Result<Option<Unwinding>, Stop> {
        let thrown = match new {
            Some(exception) => stack.throw(self.code, self, exception, Kind::Ref)?,
            None => stack.rethrow(self.code, self)?,
        };
        match thrown {
            Thrown::Unwinding(unwinding) => Ok(Some(unwinding)),
            Thrown::Uncaught { exception, trace } => Err(Stop::Uncaught(exception, trace)),
        }
    }

    fn throw_from(&mut self, sites: &[Site], exception: u64) -> Result<Option<Ended>, Stop> {
        self.enter(sites, 0, &Stack::EMPTY, |this, stack| this.throw(stack, Some(exception)))
    }
}

impl Handlers for Machine<'_> {
    type Error = Stop;

    fn matches(&mut self, exception: u64, class: i64) -> bool {
        exception.cast_signed() == class
    }

    fn call(&mut self, funclet: FuncletCall<'_>) -> Result<Option<u64>, Stop> {
        let index = self.code.find(funclet.address).unwrap().funclet().unwrap();
        let mut owners = (1..).zip(&self.frames).filter(|(_, it)| it.1 == funclet.frame_pointer);
        let (main, _) = owners.next().unwrap();
        self.log.push(format!("funclet {index} of frame {main} on {}", funclet.exception.get()));

        let act = self.acts[index as usize];
        let handler = if let Act::Throw(_, it) | Act::Rethrow(it) = act { it } else { None };
        let sites = [(funclet.address, handler)];
        let ended = self.enter(&sites, funclet.frame_pointer, funclet.beneath, |this, stack| {
            match act {
                Act::Throw(exception, _) => return this.throw(stack, Some(exception)),
                Act::Rethrow(_) => return this.throw(stack, None),
                Act::Move => stack.for_each_root(this.code, |it| it.word.update(|n| n + 100))?,
                Act::Trace => this.log.push(stack.trace(this.code).to_string()),
                Act::Finish(_) | Act::ResumeAt(_) => {}
            }
            Ok(None)
        })?;
        // The `try` lies in the innermost part of the function that is running.
        let owner = self.frames.iter().rfind(|it| it.1 == funclet.frame_pointer).unwrap().0;
        Ok(match (ended, act) {
            (Some(Ended::Left(_)), _) => None,
            (_, Act::Finish(0)) => Some(1 << 32),
            (_, Act::ResumeAt(pc)) => Some(pc),
            _ => Some(owner + 4),
        })
    }
}

/// Handler `n` has funclet `n`, and is given as its kind, `next` and `outer`. Gives the log.
fn with_machine(
    handlers: &[(HandlerKind, Option<u32>, Option<u32>)],
    acts: &[Act],
    test: impl FnOnce(&mut Machine<'_>),
) -> Vec<String> {
    let mut map = part(handlers.len());
    map.frame.frame_pointer = Some(FramePointer { reg: ARCH.frame_pointer(), to_caller_sp: 16 });
    for (funclet, &(kind, next, outer)) in (0..).zip(handlers) {
        map.handlers.push(Handler { kind, funclet, next, outer });
    }
    for index in 1..=acts.len() as u32 {
        map.funclets.push(Funclet { offset: PART * index, map: part(handlers.len()) });
    }
    let code = CodeMap::new();
    code.add("f", F, &encode(&map)).unwrap();
    code.add("g", G, &encode(&map)).unwrap();
    let memory = vec![Cell::new(0); 1 << 14];
    let (sp, frames, log) = (memory.as_ptr_range().end as u64, Vec::new(), Vec::new());
    let mut machine = Machine { code: &code, memory: &memory, acts, sp, frames, log };
    test(&mut machine);
    machine.log
}

fn caught(
    handlers: &[(HandlerKind, Option<u32>, Option<u32>)],
    acts: &[Act],
    sites: &[Site],
) -> Vec<String> {
    with_machine(handlers, acts, |machine| {
        assert!(matches!(machine.throw_from(sites, 7), Ok(Some(Ended::Resumed(_)))));
    })
}

fn stopped(
    handlers: &[(HandlerKind, Option<u32>, Option<u32>)],
    acts: &[Act],
    sites: &[Site],
) -> (Stop, Vec<String>) {
    let mut stop = None;
    let log = with_machine(handlers, acts, |machine| stop = machine.throw_from(sites, 7).err());
    (stop.unwrap(), log)
}

fn uncaught(stop: Stop) -> (u64, String) {
    let Stop::Uncaught(exception, trace) = stop else { panic!("{stop:?}") };
    (exception, trace.to_string())
}

#[test]
fn every_filter_runs_before_any_fault_handler() {
    let handlers = [
        (FAULT, Some(1), Some(1)),
        (filter(5), None, None),
        (class(8), Some(3), Some(4)),
        (filter(6), Some(4), Some(4)),
        (FAULT, None, None),
    ];
    let acts = [DONE, DONE, DONE, DONE, DONE, Act::Finish(0), DONE];
    assert_eq!(
        caught(&handlers, &acts, &[(F, Some(4)), (F, Some(2)), (G, Some(0)), (G, None)]),
        [
            "funclet 5 of frame 3 on 7",
            "funclet 6 of frame 2 on 7",
            "funclet 0 of frame 3 on 7",
            "funclet 3 of frame 2 on 7",
            "resume frame 2",
        ]
    );
}

#[test]
fn a_frame_resumes_with_the_registers_that_it_had_at_its_call() {
    with_machine(&[(class(7), None, None)], &[DONE], |machine| {
        let top = machine.sp;
        let ended = machine.throw_from(&[(G, None), (F, Some(0)), (G, None), (G, None)], 7);
        let Ok(Some(Ended::Resumed(it))) = ended else { panic!() };
        assert_eq!((it.pc, it.sp), (F + 4, top - 2 * FRAME_BYTES));
        assert_eq!(it.integers[ARCH.frame_pointer().index()], Some(top - FRAME_BYTES - 16));
        assert_eq!((it.integers[SAVED.index()], it.integers[0]), (Some(1002), None));
        assert_eq!((it.floats[SAVED_FLOAT.index()], it.floats[9]), (Some(2002), None));
    });
}

#[test]
fn an_exception_is_a_root_in_both_passes() {
    let handlers = [(FAULT, Some(1), Some(1)), (filter(2), None, None)];
    assert_eq!(
        caught(&handlers, &[Act::Move, DONE, Act::Move], &[(F, Some(0))]),
        [
            "funclet 2 of frame 1 on 7",
            "funclet 0 of frame 1 on 107",
            "funclet 1 of frame 1 on 207",
            "resume frame 1",
        ]
    );
}

#[test]
fn an_uncaught_exception_runs_only_filters() {
    let handlers = [(FAULT, Some(1), Some(1)), (filter(2), None, None)];
    let (stop, log) = stopped(&handlers, &[DONE, DONE, Act::Finish(0)], &[(F, Some(0)), (G, None)]);
    assert_eq!(log, ["funclet 2 of frame 1 on 7"]);
    assert_eq!(uncaught(stop), (7, "  at g (position 15)\n  at f (position 0)\n".into()));
}

#[test]
fn an_exception_that_escapes_a_filter_is_dropped() {
    // The filter's own fault handler runs, and the catch that would take anything is not asked.
    let handlers = [(filter(3), Some(1), None), (ANY, None, None), (FAULT, None, None)];
    assert_eq!(
        caught(&handlers, &[DONE, DONE, DONE, Act::Throw(9, Some(2))], &[(F, Some(0))]),
        [
            "funclet 3 of frame 1 on 7",
            "funclet 2 of frame 1 on 9",
            "funclet 1 of frame 1 on 7",
            "resume frame 1",
        ]
    );
}

#[test]
fn an_exception_from_a_catch_skips_its_siblings_and_the_frames_already_left() {
    let handlers = [
        (class(7), Some(1), Some(2)),
        (ANY, Some(2), Some(2)),
        (class(9), None, None),
        (class(9), None, None),
    ];
    let acts = [Act::Throw(9, None), DONE, DONE, DONE];
    assert_eq!(
        caught(&handlers, &acts, &[(F, Some(0)), (G, Some(3))]),
        ["funclet 0 of frame 1 on 7", "funclet 2 of frame 1 on 9", "resume frame 1"]
    );
}

#[test]
fn an_exception_from_a_fault_handler_replaces_the_first_and_may_be_caught_sooner() {
    let handlers = [(FAULT, None, None), (class(9), None, None), (class(7), None, None)];
    let acts = [Act::Throw(9, None), DONE, DONE];
    assert_eq!(
        caught(&handlers, &acts, &[(F, Some(2)), (G, Some(1)), (G, Some(0))]),
        ["funclet 0 of frame 3 on 7", "funclet 1 of frame 2 on 9", "resume frame 2"]
    );
}

#[test]
fn a_handler_can_catch_within_itself() {
    let handlers = [(FAULT, Some(1), Some(1)), (class(7), None, None), (class(9), None, None)];
    assert_eq!(
        caught(&handlers, &[Act::Throw(9, Some(2)), DONE, DONE], &[(F, Some(0))]),
        [
            "funclet 0 of frame 1 on 7",
            "funclet 2 of frame 1 on 9",
            "resume frame 2",
            "funclet 1 of frame 1 on 7",
            "resume frame 1",
        ]
    );
}

#[test]
fn a_rethrow_keeps_the_first_trace_and_a_new_throw_starts_at_its_funclet() {
    let (handlers, sites) = ([(ANY, None, None)], [(F, None), (F, Some(0)), (G, None)]);
    let trace = "  at g (position 15)\n  at f (position 0)\n  at f (position 15)\n";
    assert_eq!(uncaught(stopped(&handlers, &[Act::Rethrow(None)], &sites).0), (7, trace.into()));
    let trace = "  at f (position 15)\n  at f (position 15)\n";
    assert_eq!(uncaught(stopped(&handlers, &[Act::Throw(9, None)], &sites).0), (9, trace.into()));
    assert_eq!(caught(&handlers, &[Act::Trace], &sites)[1], trace);
}

#[test]
fn a_function_appears_once_however_its_funclets_have_nested() {
    let handlers = [(class(7), Some(2), Some(2)), (class(8), None, None), (class(9), None, None)];
    let acts = [Act::Throw(8, Some(1)), Act::Throw(9, None), Act::Rethrow(None)];
    let (stop, _) = stopped(&handlers, &acts, &[(G, None), (F, Some(0))]);
    assert_eq!(uncaught(stop), (9, "  at f (position 15)\n  at g (position 15)\n".into()));
}

#[test]
fn a_rethrow_from_a_nested_fault_handler_finds_the_catch_around_it() {
    let handlers = [(class(7), None, None), (FAULT, None, None), (ANY, None, None)];
    let acts = [Act::Throw(9, Some(1)), Act::Rethrow(None), DONE];
    assert_eq!(
        caught(&handlers, &acts, &[(G, Some(2)), (F, Some(0))]),
        [
            "funclet 0 of frame 2 on 7",
            "funclet 1 of frame 2 on 9",
            "funclet 2 of frame 1 on 7",
            "resume frame 1",
        ]
    );
}

#[test]
fn a_long_chain_of_rethrows_does_not_nest_and_its_trace_keeps_both_ends() {
    let mut sites = vec![(F, Some(0)); 2000];
    (sites[0], sites[1999]) = ((G, None), (G, Some(0)));
    let (stop, log) = stopped(&[(ANY, None, None)], &[Act::Rethrow(None)], &sites);
    let (_, trace) = uncaught(stop);
    let lines: Vec<_> = trace.lines().collect();
    assert_eq!((log.len(), lines.len()), (1999, 2 * Trace::KEPT + 1));
    assert_eq!(
        [lines[0], lines[32], lines[64]],
        ["  at g (position 0)", "  ... 1936 more", "  at g (position 15)"]
    );
}

#[test]
fn an_exception_crosses_native_frames_and_empty_segments() {
    let log = with_machine(&[(ANY, None, None), (FAULT, None, None)], &[DONE, DONE], |machine| {
        let passed_on = |ended| match ended {
            Some(Ended::Left(unwinding)) => Some(unwinding),
            _ => panic!("the frame that catches lies further out"),
        };
        let ended = machine.enter(&[(F, Some(0))], 0, &Stack::EMPTY, |this, stack| {
            let inner = this.enter(&[(G, Some(1))], 0, stack, |this, stack| {
                this.enter(&[], 0, stack, |this, stack| this.throw(stack, Some(7))).map(passed_on)
            });
            inner.map(passed_on)
        });
        assert!(matches!(ended, Ok(Some(Ended::Resumed(_)))));
    });
    assert_eq!(log, ["funclet 1 of frame 2 on 7", "funclet 0 of frame 1 on 7", "resume frame 1"]);
}

#[test]
fn wrong_code_is_an_error() {
    let (stop, _) = stopped(&[(ANY, None, None)], &[Act::ResumeAt(G)], &[(F, Some(0))]);
    assert_eq!(stop, Stop::Walk(WalkError::BadResume { function: "f".into(), pc: G }));
    let handlers = [(FAULT, Some(1), Some(1)), (ANY, None, None)];
    let (stop, _) = stopped(&handlers, &[Act::Rethrow(None), DONE], &[(F, Some(0))]);
    assert_eq!(stop, Stop::Walk(WalkError::NothingCaught));
}

#[test]
fn only_a_listed_access_near_null_is_a_null_check() {
    let (mut map, mut funclet) = (part(0), part(0));
    funclet.faults.push(Fault { offset: 4, stub: 40 });
    map.funclets.push(Funclet { offset: PART, map: funclet });
    let (code, start) = (CodeMap::new(), F + u64::from(PART));
    code.add("f", F, &encode(&map)).unwrap();
    assert_eq!(code.null_stub(start + 4, 4095), Some(start + 40));
    for (pc, address) in [(start + 4, 4096), (start + 8, 0), (F + 4, 0), (G, 0)] {
        assert_eq!(code.null_stub(pc, address), None);
    }
}

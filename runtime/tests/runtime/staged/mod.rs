//! Both collectors, called from a made-up frame that has roots of every kind, pinned and not.

mod graphs;
mod pinning;

use std::cell::Cell;
use std::ops::Range;

use rootwise_gcinfo::{
    Activation, Arch, Base, Change, GcMap, Kind, RegSet, ReturnAddress, Root, Safepoint,
};
use rootwise_runtime::reference::{
    Caller, GcStress, Header, PointerKind, Pointers, Routine, RunError, RunOptions, Runtime,
    ShapeTable, Tail,
};
use rootwise_runtime::vm::{CodeMap, FuncletCall, Resumption, Segment, Stack};

use crate::shapes::{shape, tail};

/// Every object starts with a length, a scalar and a ref. These are its elements.
const BYTES: Header = Header::of_index(0).unwrap();
const REFS: Header = Header::of_index(1).unwrap();
/// A scalar, then a tagged word.
const PAIRS: Header = Header::of_index(2).unwrap();
/// Two refs, a scalar, a tagged word and a scalar: a size that divides no card.
const RECORDS: Header = Header::of_index(3).unwrap();

/// The word of an object that holds that ref.
const NEXT: usize = 2;

/// The frame's words are the roots, then the return address.
const ROOTS: usize = 48;
const RETURN_ADDRESS: u64 = 0x1010;
const ENTRY: u64 = 0xe000;

/// Roots 0 to 2 are an unpinned ref, byref and tagged word, 3 to 5 are pinned ones, and so on.
fn kind_of(root: usize) -> Kind {
    [Kind::Ref, Kind::Interior, Kind::Tagged][root % 3]
}

fn is_pinned(root: usize) -> bool {
    root % 6 >= 3
}

/// A runtime, and the frame that calls it.
struct Stage<'a> {
    runtime: Runtime<'a>,
    roots: &'a [Cell<u64>],
    stack: Stack<'a>,
}

fn options(stress: Option<GcStress>, heap_limit: u64) -> RunOptions {
    let mut options = RunOptions::default();
    (options.stress, options.heap_limit) = (stress, heap_limit);
    options
}

fn with_stage(options: RunOptions, test: impl FnOnce(&mut Stage<'_>)) {
    let structs = |element_size, runs: &[(u32, u32, PointerKind)]| {
        let pointers = runs.iter().map(|&(offset, count, kind)| Pointers { offset, count, kind });
        Some(Tail { element_size, pointers: pointers.collect(), length_offset: 0 })
    };
    let mut shapes = ShapeTable::new();
    for tail in [
        tail(1, None),
        tail(8, Some(PointerKind::Ref)),
        structs(16, &[(8, 1, PointerKind::Tagged)]),
        structs(40, &[(24, 1, PointerKind::Tagged), (0, 2, PointerKind::Ref)]),
    ] {
        shapes.add(shape(24, &[(8 * NEXT as u32, 1)], tail)).unwrap();
    }

    let mut map = GcMap::new(Arch::X64);
    (map.code_len, map.frame.size) = (16, 8 * ROOTS as u32 + 8);
    map.frame.return_address = ReturnAddress::Stack(-8);
    map.safepoints.push(Safepoint { offset: 16, results: RegSet::EMPTY });
    map.changes.extend((0..ROOTS).map(|n| {
        let root = Root::stack(Base::StackPointer, 8 * n as i32, kind_of(n));
        Change { offset: 0, root: Root { pinned: is_pinned(n), ..root }, live: true }
    }));
    let code = CodeMap::new();
    code.add("staged", RETURN_ADDRESS - 16, &crate::encode(&map)).unwrap();

    let memory: Vec<_> = [0; ROOTS].into_iter().chain([ENTRY]).map(Cell::new).collect();
    let stack = Stack::EMPTY.with_segment(Segment {
        arch: Arch::X64,
        registers: &[],
        pc: RETURN_ADDRESS,
        sp: memory.as_ptr() as u64,
        activation: Activation::Caller,
        memory: &memory,
        entry: ENTRY,
    });
    let mut output = Vec::new();
    let runtime = Runtime::new(&code, &shapes, options, &mut output).unwrap();
    test(&mut Stage { runtime, roots: &memory[..ROOTS], stack });
}

impl Stage<'_> {
    fn call(&mut self, routine: Routine, hidden: [u64; 2]) -> Result<u64, RunError> {
        let call = Call { stack: self.stack, hidden, result: Cell::new(0) };
        // SAFETY: the tests call only routines that take no address.
        unsafe { self.runtime.serve(routine, &call) }.map(|()| call.result.get())
    }

    fn try_allocate(&mut self, header: Header, length: usize) -> Result<u64, RunError> {
        self.call(Routine::AllocateTail, [header.word() as u64, length as u64])
    }

    fn allocate(&mut self, header: Header, length: usize) -> u64 {
        self.try_allocate(header, length).unwrap()
    }

    fn collect(&mut self) -> Result<(), RunError> {
        self.call(Routine::Collect, [0; 2]).map(drop)
    }

    /// Allocates garbage until that has caused a collection.
    fn fill_nursery(&mut self) {
        let before = self.runtime.stats().collections;
        while self.runtime.stats().collections == before {
            self.allocate(BYTES, 20_000);
        }
    }

    fn fields(&self, object: u64) -> &[Cell<u64>] {
        self.runtime.fields(object).expect("the ref is current")
    }

    fn store(&self, object: u64, word: usize, value: u64) {
        let field = &self.fields(object)[word];
        field.set(value);
        self.runtime.write_barrier(field);
    }
}

/// A call to a routine that takes only hidden arguments.
struct Call<'a> {
    stack: Stack<'a>,
    hidden: [u64; 2],
    result: Cell<u64>,
}

impl Caller for Call<'_> {
    fn stack(&self) -> &Stack<'_> {
        &self.stack
    }

    fn return_address(&self) -> u64 {
        RETURN_ADDRESS
    }

    fn hidden_argument(&self, n: usize) -> u64 {
        self.hidden[n]
    }

    fn set_result(&self, value: u64) {
        self.result.set(value);
    }

    fn clobber_scratch(&self) {}

    fn integer_argument(&self, _: usize) -> u64 {
        unreachable!()
    }

    fn float_argument(&self, _: usize) -> u64 {
        unreachable!()
    }

    fn result_argument(&self) -> u64 {
        unreachable!()
    }

    fn set_hidden_argument(&self, _: usize, _: u64) {
        unreachable!()
    }

    fn can_read(&self, _: Range<u64>) -> bool {
        unreachable!()
    }

    unsafe fn call_back(
        &self,
        _: &mut Runtime<'_>,
        _: u64,
        _: u64,
        _: &Stack<'_>,
    ) -> Result<u64, RunError> {
        unreachable!()
    }

    unsafe fn call_funclet(
        &self,
        _: &mut Runtime<'_>,
        _: FuncletCall<'_>,
    ) -> Result<u64, RunError> {
        unreachable!()
    }

    fn resume(&self, _: &Resumption) {
        unreachable!()
    }
}

//! One run of a program: its heap, its extra roots and its output.

use std::cell::Cell;
use std::io::Write;
use std::ptr::NonNull;

use rootwise_gcinfo::Kind;

use super::heap::Heap;
use super::profile::Profile;
use super::{Calls, Cause, Header, Options, PointerKind, RunError, ShapeTable, Stats};
use crate::vm::{CodeMap, Slot, Stack};

/// A heap, and the state that compiled code runs against. Each belongs to one thread.
///
/// A runtime can be used again after an error, unless the cause is a [`Hole`](super::Hole).
pub struct Runtime<'a> {
    pub(super) code: &'a CodeMap,
    pub(super) options: Options,
    pub(super) output: &'a mut dyn Write,
    pub(super) heap: Heap<'a>,
    pub(super) stats: Stats,
    pub(super) profile: Profile,
    shapes: &'a ShapeTable,
    cells: Vec<(&'a Cell<u64>, Kind)>,
}

impl<'a> Runtime<'a> {
    /// A runtime with an empty heap. The library prints to `output`, and never flushes it.
    pub fn new(
        code: &'a CodeMap,
        shapes: &'a ShapeTable,
        options: Options,
        output: &'a mut dyn Write,
    ) -> Result<Self, RunError> {
        let heap = Heap::new(shapes, &options)?;
        let (stats, profile, cells) = Default::default();
        Ok(Self { code, options, output, heap, stats, profile, shapes, cells })
    }

    /// Makes a global or a heap constant a root, which every collection reads and updates.
    pub fn add_root(&mut self, cell: &'a Cell<u64>, kind: PointerKind) {
        let kind = match kind {
            PointerKind::Ref => Kind::Ref,
            PointerKind::Tagged => Kind::Tagged,
        };
        self.cells.push((cell, kind));
    }

    /// [`add_root`](Self::add_root), for a cell that is known by its address.
    ///
    /// # Safety
    /// The word must be aligned, stay valid for as long as the runtime, and be reached meanwhile by
    /// no other thread and no Rust reference but to a `Cell`.
    pub unsafe fn add_root_at(&mut self, cell: NonNull<u64>, kind: PointerKind) {
        // SAFETY: as the caller promises; a `Cell` has the layout of its content.
        self.add_root(unsafe { cell.cast().as_ref() }, kind);
    }

    /// Gives compiled code the block of this thread's thread-local variables, at
    /// [`Context::THREAD_LOCALS`](super::Context::THREAD_LOCALS). Each of its cells that holds a
    /// pointer must also be given to [`add_root`](Self::add_root).
    pub fn set_thread_locals(&mut self, address: u64) {
        self.heap.context().thread_locals.set(address);
    }

    /// Allocates a heap constant whose tail holds these bytes, and makes `cell` its root.
    pub fn add_constant(
        &mut self,
        cell: &'a Cell<u64>,
        header: Header,
        tail: &[u8],
    ) -> Result<(), RunError> {
        let word = header.word() as u64;
        let shape = self.shapes.get(word).ok_or(Cause::UnknownShape(word))?;
        let length = shape.tail.as_ref().map_or(0, |own| tail.len() / own.element_size as usize);
        let object = self.allocate(header, length as u64)?;
        let fields = self.fields(object).expect("the object is new");
        for (at, &byte) in (shape.size as usize..8 * fields.len()).zip(tail) {
            fields[at / 8].update(|word| word | u64::from(byte) << (8 * (at % 8)));
        }
        cell.set(object);
        self.add_root(cell, PointerKind::Ref);
        Ok(())
    }

    /// Allocates a zeroed object and returns its ref. `length` counts only if the shape has a tail.
    ///
    /// This may collect. Until the next allocation or call, the object stays in place and stores to
    /// it need no barrier; to outlast them, it must be reachable from a root.
    pub fn allocate(&mut self, header: Header, length: u64) -> Result<u64, RunError> {
        Ok(self.allocate_on(&Stack::EMPTY, header.word() as u64, length)?)
    }

    /// The fields and elements of an object, as words; `None` unless `object` is a current ref.
    pub fn fields(&self, object: u64) -> Option<&[Cell<u64>]> {
        self.heap.fields(object)
    }

    /// Records that Rust code has stored a pointer in `field`, as compiled code's barrier does.
    pub fn write_barrier(&self, field: &Cell<u64>) {
        self.heap.write_barrier(field);
    }

    /// Runs a full collection.
    pub fn collect(&mut self) -> Result<(), RunError> {
        Ok(self.collect_on(&Stack::EMPTY)?)
    }

    /// The options that it was made with.
    pub fn options(&self) -> Options {
        self.options
    }

    /// What has happened so far.
    pub fn stats(&self) -> Stats {
        self.stats
    }

    /// The counts of each function that has called a profiler hook, sorted by name.
    pub fn profile(&self) -> Vec<Calls> {
        self.profile.sorted()
    }

    pub(super) fn allocate_on(
        &mut self,
        stack: &Stack<'_>,
        header: u64,
        length: u64,
    ) -> Result<u64, Cause> {
        let request = self.heap.request(header, length)?;
        if let Some(object) = self.heap.allocate(&request) {
            return Ok(object);
        }
        self.make_room(stack, Some(request.bytes))?;
        Ok(self.heap.allocate(&request).expect("the collection has made room"))
    }

    pub(super) fn collect_on(&mut self, stack: &Stack<'_>) -> Result<(), Cause> {
        self.make_room(stack, None)
    }

    /// Collects enough for an object of `bytes`, or everything.
    fn make_room(&mut self, stack: &Stack<'_>, bytes: Option<u64>) -> Result<(), Cause> {
        #[cfg(feature = "watch")]
        if self.options.stress.is_some() {
            self.heap.settle()?;
            super::watch::show(stack.frames(self.code).flatten(), &self.heap);
        }
        let mut roots = Vec::new();
        stack.for_each_root(self.code, |slot| roots.push(slot))?;
        roots.extend(self.cells.iter().map(|&(word, kind)| Slot::of_vm(word, kind)));
        self.heap.collect(&roots, bytes, &mut self.stats)
    }
}

//! One thread's hold on a program: its heap, its extra roots and its output.

use std::cell::Cell;
use std::io::Write;
use std::ptr;
use std::rc::Rc;
use std::sync::Arc;

use super::overflow::Reserve;
use super::profile::Profile;
use super::threads::{Local, Shared, ThreadLocals, lock};
use super::{
    Calls, Cause, Context, Header, PointerKind, RunError, RunOptions, ShapeTable, Stats, Variable,
};
use crate::vm::{CodeMap, Mutator, Stack};

/// A heap, and the state that compiled code runs against.
///
/// It stays on the thread that made it. Each thread that the program starts gets a runtime of its
/// own, on the same heap, and lasts no longer than the call from outside.
///
/// A runtime can be used again after an error, unless the cause is a [`Hole`](super::Hole).
pub struct Runtime<'a> {
    pub(super) code: &'a CodeMap,
    pub(super) options: RunOptions,
    pub(super) shared: Arc<Shared<'a>>,
    // The rest is this thread's own. Whatever of that a collection must see is in the `Local`, or is
    // kept on the thread's `Stack`.
    pub(super) mutator: Rc<Mutator<Local>>,
    /// Its number, while it runs on this processor. The main thread's is zero.
    pub(super) number: Option<u64>,
    pub(super) profile: Profile,
    pub(super) reserve: Reserve,
    pub(super) is_in_handler: bool,
}

impl<'a> Runtime<'a> {
    /// A runtime with an empty heap. The library prints to `output`, and never flushes it.
    pub fn new(
        code: &'a CodeMap,
        shapes: &'a ShapeTable,
        options: RunOptions,
        output: &'a mut (dyn Write + Send),
    ) -> Result<Self, RunError> {
        Ok(Self::attach(Arc::new(Shared::new(code, shapes, options, output)?))?)
    }

    /// The calling thread's runtime.
    pub(super) fn attach(shared: Arc<Shared<'a>>) -> Result<Self, Cause> {
        let local = Local::default();
        if let Some(variables) = shared.thread_locals.get() {
            local.make_variables(variables);
        }
        let mutator = Rc::new(Mutator::attach(&shared.world, local)?);
        mutator.data().context().cards.set(lock(&shared.heap).cards());
        let Shared { code, options, .. } = *shared;
        let (profile, reserve) = (Profile::default(), Reserve::Closed);
        Ok(Self {
            code,
            options,
            shared,
            mutator,
            number: None,
            profile,
            reserve,
            is_in_handler: false,
        })
    }

    pub(super) fn context(&self) -> &Context {
        self.mutator.data().context()
    }

    /// Makes a global or a heap constant a root, which every collection reads and updates.
    pub fn add_root(&mut self, cell: &'a Cell<u64>, kind: PointerKind) {
        lock(&self.shared.globals).0.push((cell, kind));
    }

    /// Gives every thread a block of these variables, a word each, whose address is at
    /// [`Context::THREAD_LOCALS`].
    ///
    /// # Panics
    /// If it is called twice.
    pub fn set_thread_locals(&mut self, variables: &[Variable]) {
        self.place_thread_locals(ThreadLocals::InBlock(variables.to_vec()));
    }

    pub(crate) fn place_thread_locals(&mut self, variables: ThreadLocals) {
        assert!(self.shared.thread_locals.get().is_none(), "the thread-locals are set already");
        self.mutator.data().make_variables(self.shared.thread_locals.get_or_init(|| variables));
    }

    /// Allocates a heap constant whose tail holds these bytes, and makes `cell` its root.
    pub fn add_constant(
        &mut self,
        cell: &'a Cell<u64>,
        header: Header,
        tail: &[u8],
    ) -> Result<(), RunError> {
        let word = header.word() as u64;
        let shape = self.shared.shapes.get(word).ok_or(Cause::UnknownShape(word))?;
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
        let fields = ptr::from_ref(lock(&self.shared.heap).fields(object)?);
        // SAFETY: only a collection unmaps an object, and none can run while `self` is borrowed.
        Some(unsafe { &*fields })
    }

    /// Records that Rust code has stored a pointer in `field`, as compiled code's barrier does.
    pub fn write_barrier(&self, field: &Cell<u64>) {
        lock(&self.shared.heap).write_barrier(field);
    }

    /// Runs a full collection.
    pub fn collect(&mut self) -> Result<(), RunError> {
        Ok(self.collect_on(&Stack::EMPTY)?)
    }

    /// The options that it was made with.
    pub fn options(&self) -> RunOptions {
        self.options
    }

    /// What has happened so far.
    pub fn stats(&self) -> Stats {
        self.shared.stats()
    }

    /// The counts of each function that has called a profiler hook on any thread, sorted by name.
    pub fn profile(&self) -> Vec<Calls> {
        let mut all = lock(&self.shared.profile).clone();
        all.add(&self.profile);
        all.sorted()
    }
}

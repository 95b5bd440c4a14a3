//! What each thread has of its own, and a collection must see: its context and its thread-locals.

use std::cell::{Cell, OnceCell};
use std::ops::Range;
use std::ptr;
use std::sync::atomic::AtomicU32;

use crate::reference::{Context, PointerKind};
use crate::vm::{Slot, ThreadData};

const PAGE_WORDS: usize = 512;

/// An aligned word that the program reads and writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variable {
    /// The pointer that it holds, if it is a root.
    pub kind: Option<PointerKind>,
    /// Its value at the start of a run.
    pub initial: u64,
}

/// A program's thread-local variables.
pub(crate) enum ThreadLocals {
    /// The words of a block that the runtime makes for each thread.
    InBlock(Vec<Variable>),
    /// Each has a function that gives its address on the calling thread, for as long as that lives.
    Linked(Vec<(extern "C" fn() -> u64, Variable)>),
}

/// Whole pages, so that an emulator can expose them and nothing else.
#[derive(Default)]
#[repr(C, align(4096))]
struct Pages<T>(T);

#[derive(Default)]
pub(in crate::reference) struct Local {
    context: Pages<Context>,
    variables: OnceCell<Variables>,
    /// The last object that the allocation routine gave it, and where that call returns.
    pub(in crate::reference) newest: Cell<u64>,
    pub(in crate::reference) newest_returns_to: Cell<Option<u64>>,
}

struct Variables {
    block: Vec<Pages<[Cell<u64>; PAGE_WORDS]>>,
    /// The addresses of those that hold pointers.
    roots: Vec<(u64, PointerKind)>,
}

impl ThreadData for Local {
    fn poll_flag(&self) -> &AtomicU32 {
        &self.context().poll
    }
}

impl Local {
    pub(in crate::reference) fn context(&self) -> &Context {
        &self.context.0
    }

    /// Gives the calling thread, whose this is, its thread-locals with their initial values.
    pub(in crate::reference) fn make_variables(&self, all: &ThreadLocals) {
        let mut block = Vec::new();
        let placed: Vec<_> = match all {
            ThreadLocals::InBlock(variables) => {
                let pages = variables.len().div_ceil(PAGE_WORDS);
                block.resize_with(pages, || Pages([const { Cell::new(0) }; PAGE_WORDS]));
                let start = block.as_ptr() as u64;
                self.context().thread_locals.set(start);
                (start..).step_by(8).zip(variables.iter().copied()).collect()
            }
            ThreadLocals::Linked(variables) => {
                variables.iter().map(|&(find, variable)| (find(), variable)).collect()
            }
        };
        placed.iter().for_each(|&(address, variable)| self.word(address).set(variable.initial));
        let roots = placed.iter().filter_map(|&(address, it)| Some((address, it.kind?))).collect();
        self.variables.get_or_init(|| Variables { block, roots });
    }

    pub(in crate::reference) fn roots(&self) -> impl Iterator<Item = Slot<'_>> {
        let roots = self.variables.get().into_iter().flat_map(|variables| &variables.roots);
        roots.map(|&(address, kind)| Slot::of_vm(self.word(address), kind.into()))
    }

    /// The pages that the thread's compiled code may touch.
    pub(in crate::reference) fn memory(&self) -> impl Iterator<Item = Range<u64>> {
        fn addresses<T: ?Sized>(value: &T) -> Range<u64> {
            let start = ptr::from_ref(value).addr() as u64;
            start..start + size_of_val(value) as u64
        }
        let block = self.variables.get().map(|variables| addresses(&variables.block[..]));
        [addresses(&self.context)].into_iter().chain(block.filter(|block| !block.is_empty()))
    }

    fn word(&self, address: u64) -> &Cell<u64> {
        // SAFETY: it is a word of our block, or a thread-local of the thread that holds `self`.
        unsafe { &*(address as *const Cell<u64>) }
    }
}

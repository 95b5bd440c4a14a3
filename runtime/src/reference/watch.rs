//! A view of each frame just before a stress collection, for tools that test GC maps.

use std::cell::RefCell;

use rootwise_gcinfo::{Activation, Kind, Location};

use super::heap::Heap;
use crate::vm::StackFrame;

type Watcher = Box<dyn FnMut(&Stop<'_>)>;

thread_local! {
    static WATCHER: RefCell<Option<Watcher>> = const { RefCell::new(None) };
}

/// Calls `run`, and shows `watcher` every frame of every stress collection that this thread makes
/// meanwhile.
pub fn watch<T>(watcher: impl FnMut(&Stop<'_>) + 'static, run: impl FnOnce() -> T) -> T {
    struct Restore(Option<Watcher>);
    impl Drop for Restore {
        fn drop(&mut self) {
            WATCHER.set(self.0.take());
        }
    }
    let _restore = Restore(WATCHER.replace(Some(Box::new(watcher))));
    run()
}

pub(super) fn show<'a>(frames: impl Iterator<Item = StackFrame<'a>>, heap: &Heap<'_>) {
    WATCHER.with_borrow_mut(|watcher| {
        if let Some(watcher) = watcher {
            frames.for_each(|frame| watcher(&Stop { frame: &frame, heap }));
        }
    });
}

/// A frame at a stopping place.
pub struct Stop<'a> {
    frame: &'a StackFrame<'a>,
    heap: &'a Heap<'a>,
}

/// What a word holds, when it is read as a root of some kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Held {
    /// Null.
    Null,
    /// A tagged word that is no ref.
    Immediate,
    /// A scalar, or an address outside the heap.
    Outside,
    /// The start of an object.
    Object,
    /// Another address in an object, or one past its end.
    Inside,
    /// Read as interior, an address in an object that the last collection found pinned.
    Pinned,
    /// An address in the heap at which no object is now.
    Stale,
}

impl Stop<'_> {
    /// The name of the function.
    pub fn function(&self) -> &str {
        self.frame.function().name()
    }

    /// Which of its funclets the frame belongs to, if any.
    pub fn funclet(&self) -> Option<u32> {
        self.frame.function().funclet()
    }

    /// The code offset at which it will continue, from the start of that funclet or function.
    pub fn offset(&self) -> u32 {
        self.frame.offset()
    }

    /// Whether it was interrupted, or is making a call.
    pub fn activation(&self) -> Activation {
        self.frame.activation()
    }

    /// What a location holds, reported or not. A scratch register of a caller gives `None`.
    pub fn held(&self, location: Location, kind: Kind) -> Option<Held> {
        self.heap.held(self.frame.word(location).ok()?, kind)
    }
}

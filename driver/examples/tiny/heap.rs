//! A copying collector with two generations.
//!
//! The word before an object is its header: the offset of its items, or, once it has been copied, the
//! value that leads to the copy. Only the second is odd.

use std::cell::Cell;
use std::collections::HashSet;
use std::ops::Range;

use rootwise::gcinfo::Kind;
use rootwise::runtime::vm::{self, CodeMap, Stack};

use crate::Result;
use crate::host::{LENGTH, TAGS};

/// What compiled code reaches through its context register.
#[repr(C)]
#[derive(Default)]
pub(crate) struct Context {
    pub(crate) cursor: Cell<u64>,
    pub(crate) limit: Cell<u64>,
    pub(crate) stack_limit: u64,
}

#[derive(Default)]
pub(crate) struct Heap {
    nursery: Space,
    nursery_words: usize,
    old: Space,
    /// The words of old objects that may lead to young ones.
    remembered: HashSet<u64>,
}

#[derive(Default)]
struct Space {
    words: Vec<Cell<u64>>,
    used: usize,
}

/// The word at an address that compiled code or the collector has found in the heap.
fn word<'a>(address: u64) -> &'a Cell<u64> {
    // SAFETY: every caller has the address of a word of a space that is not dropped meanwhile.
    unsafe { &*(address as *const Cell<u64>) }
}

impl Context {
    /// It has no room, so the first allocation makes a nursery.
    pub(crate) fn new() -> Self {
        Self { stack_limit: vm::stack_limit(), ..Self::default() }
    }
}

impl Heap {
    pub(crate) fn new(nursery_words: usize) -> Self {
        Self { nursery_words, ..Self::default() }
    }

    /// The write barrier.
    pub(crate) fn remember(&mut self, address: u64) {
        let is_young = |address| self.nursery.addresses().contains(&address);
        let value = word(address).get();
        if TAGS.is_ref(value) && is_young(value) && !is_young(address) {
            self.remembered.insert(address);
        }
    }

    /// Starts a new nursery with this object. The old one must have been collected.
    pub(crate) fn allocate(&mut self, context: &Context, header: u64, length: u64) -> u64 {
        let words = (1 + header / 8 + length) as usize;
        self.nursery = Space::new(words.max(self.nursery_words));
        let Range { start, end } = self.nursery.addresses();
        let object = start + 8;
        word(start).set(header);
        word(object + LENGTH as u64).set(length);
        // Both count in refs, which lie a word past their headers.
        context.cursor.set(object + 8 * words as u64);
        context.limit.set(end + 8);
        object
    }

    /// Empties the nursery, and the old space too if the survivors might not fit there.
    pub(crate) fn collect(&mut self, stack: &Stack<'_>, code: &CodeMap) -> Result<()> {
        let mut doomed = vec![std::mem::take(&mut self.nursery)];
        let most = self.old.used + doomed[0].words.len();
        if most > self.old.words.len() {
            doomed.push(std::mem::replace(&mut self.old, Space::new(2 * most)));
            self.remembered.clear();
        }
        let (mut scanned, to) = (self.old.used, &mut self.old);

        stack.for_each_root(code, |root| match root.kind {
            Kind::Ref if root.word.get() == 0 => {}
            Kind::Ref => root.word.set(to.rescue(root.word.get() + 1, &doomed) - 1),
            Kind::Tagged => root.word.set(to.rescue(root.word.get(), &doomed)),
            Kind::Interior => unreachable!("Tiny makes no byrefs"),
        })?;
        for item in self.remembered.drain().map(word) {
            item.set(to.rescue(item.get(), &doomed));
        }
        while scanned < to.used {
            let object = to.addresses().start + 8 * (scanned as u64 + 1);
            let items = items(object);
            scanned += 1 + (items.end - object) as usize / 8;
            items.step_by(8).map(word).for_each(|item| item.set(to.rescue(item.get(), &doomed)));
        }
        // So that a stale pointer could not go unnoticed.
        doomed.iter().flat_map(|space| &space.words).for_each(|word| word.set(!0));
        std::hint::black_box(doomed);
        Ok(())
    }
}

impl Space {
    fn new(words: usize) -> Self {
        Self { words: vec![Cell::new(0); words], used: 0 }
    }

    fn addresses(&self) -> Range<u64> {
        let Range { start, end } = self.words.as_ptr_range();
        start as u64..end as u64
    }

    /// Gives what a value must become, having copied its object here if that was doomed.
    fn rescue(&mut self, value: u64, doomed: &[Self]) -> u64 {
        let (object, header) = (value.wrapping_sub(1), value.wrapping_sub(9));
        if !TAGS.is_ref(value) || !doomed.iter().any(|space| space.addresses().contains(&header)) {
            return value;
        }
        if !TAGS.is_ref(word(header).get()) {
            let copy = self.addresses().start + 8 * (self.used as u64 + 1);
            for address in (header..items(object).end).step_by(8) {
                self.words[self.used].set(word(address).get());
                self.used += 1;
            }
            word(header).set(copy + 1);
        }
        word(header).get()
    }
}

/// The addresses of an object's items.
fn items(object: u64) -> Range<u64> {
    let start = object + word(object - 8).get();
    start..start + 8 * word(object + LENGTH as u64).get()
}

//! Functions and hosts' answers as bytes, for recordings. `docs/replay.md` describes the encoding.
//!
//! The text form will not do for that. It numbers values anew and forgets what is dead, and either can
//! change the code. A function that is read here has the very tables that were written.
//!
//! What a release has written, every later one must read. So a tag keeps its meaning, and a new variant
//! takes a new one. A new field needs a new version of the file, since the old ones lack it.
//!
//! The bytes are not trusted. Nothing is allocated on the strength of a count, every index is checked as it
//! is read, and a function is validated before anyone gets it.

#[macro_use]
mod macros;

mod answers;
mod function;
mod operations;
mod plain;
mod shapes;
mod soundness;

use std::hash::Hash;
use std::sync::Arc;

pub use answers::Site;
use hashbrown::HashMap;

use crate::{Function, Layout, Signature, Symbol};

/// Something with an encoding, which takes at least one byte.
pub trait Stored: Sized {
    /// Writes it.
    fn put(&self, to: &mut Writer);

    /// Reads it.
    fn get(from: &mut Reader<'_>) -> Result<Self, Unreadable>;
}

/// Why some bytes were not read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unreadable {
    /// They have this, which only a later release could know.
    Unknown(String),
    /// No release writes such bytes.
    Invalid(String),
}

fn invalid<T>(cause: impl ToString) -> Result<T, Unreadable> {
    Err(Unreadable::Invalid(cause.to_string()))
}

/// Appends to some bytes. It writes each name, layout, signature and shared body once.
#[derive(Default)]
pub struct Writer {
    bytes: Vec<u8>,
    symbols: HashMap<Symbol, usize>,
    layouts: HashMap<Layout, usize>,
    signatures: HashMap<Arc<Signature>, usize>,
    bodies: HashMap<Body, usize>,
    tables: function::Tables,
}

/// A body is known by its address, which it keeps while it is held.
#[derive(Clone)]
struct Body(Arc<Function>);

impl PartialEq for Body {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Body {}

impl Hash for Body {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}

impl Writer {
    /// Writes `item`.
    pub fn put(&mut self, item: &impl Stored) {
        item.put(self);
    }

    /// Writes what is read back as a `Vec`.
    pub fn put_all<'a, T: Stored + 'a>(&mut self, items: impl ExactSizeIterator<Item = &'a T>) {
        self.put(&items.len());
        items.for_each(|item| self.put(item));
    }

    /// All that has been written.
    pub fn finish(self) -> Vec<u8> {
        self.bytes
    }

    /// Writes the number of `item`, or else zero and its `contents`. It then has the next number.
    fn put_once<T: Clone + Eq + Hash>(
        &mut self,
        item: &T,
        table: fn(&mut Self) -> &mut HashMap<T, usize>,
        contents: impl FnOnce(&mut Self),
    ) {
        let known = table(self).get(item).copied();
        self.put(&known.unwrap_or(0));
        if known.is_none() {
            contents(self);
            let table = table(self);
            table.insert(item.clone(), table.len() + 1);
        }
    }
}

/// Reads what a [`Writer`] wrote, in the same order.
#[derive(Default)]
pub struct Reader<'a> {
    rest: &'a [u8],
    symbols: Vec<Symbol>,
    layouts: Vec<Layout>,
    signatures: Vec<Arc<Signature>>,
    bodies: Vec<Arc<Function>>,
    /// How many layouts are being read, one within another.
    depth: usize,
    tables: function::Tables,
}

impl<'a> Reader<'a> {
    /// Starts on `bytes`.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, ..Self::default() }
    }

    /// Reads the next item.
    pub fn get<T: Stored>(&mut self) -> Result<T, Unreadable> {
        T::get(self)
    }

    /// Checks that nothing is left.
    pub fn finish(self) -> Result<(), Unreadable> {
        if self.rest.is_empty() { Ok(()) } else { invalid("it has bytes after its end") }
    }

    fn take(&mut self, count: usize) -> Result<&'a [u8], Unreadable> {
        self.rest.split_off(..count).map_or_else(|| invalid("it ends too soon"), Ok)
    }

    fn get_many<T: Stored, All: FromIterator<T>>(
        &mut self,
        count: usize,
    ) -> Result<All, Unreadable> {
        (0..count).map(|_| self.get()).collect()
    }

    fn get_once<T: Clone>(
        &mut self,
        table: fn(&mut Self) -> &mut Vec<T>,
        contents: impl FnOnce(&mut Self) -> Result<T, Unreadable>,
    ) -> Result<T, Unreadable> {
        let Some(index) = self.get::<usize>()?.checked_sub(1) else {
            return contents(self).inspect(|item| table(self).push(item.clone()));
        };
        table(self).get(index).cloned().map_or_else(|| invalid("it refers to what it lacks"), Ok)
    }
}

impl Stored for Arc<Function> {
    fn put(&self, to: &mut Writer) {
        to.put_once(&Body(self.clone()), |to| &mut to.bodies, |to| to.put(&**self));
    }

    fn get(from: &mut Reader<'_>) -> Result<Self, Unreadable> {
        from.get_once(|from| &mut from.bodies, |from| from.get().map(Self::new))
    }
}

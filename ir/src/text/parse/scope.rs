//! Looking names up, and saying what was probably meant when that fails.

use std::borrow::Cow;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;

use crate::Symbol;
use crate::text::error::{Fault, Parsed};
use crate::text::lexer::{Cursor, Kind};
use crate::text::quoting::Name;

/// The names of one kind of thing.
pub(super) struct Scope<'s, T> {
    kind: &'static str,
    entries: HashMap<Cow<'s, str>, T>,
}

impl<'s, T> Scope<'s, T> {
    pub(super) fn new(kind: &'static str) -> Self {
        Self { kind, entries: HashMap::new() }
    }

    pub(super) fn declare(&mut self, name: &Name<'s>, meaning: T) -> Parsed<()> {
        match self.entries.entry(name.text.clone()) {
            Entry::Occupied(_) => {
                Err(name.fault(format!("{} `{name}` is declared twice", self.kind)))
            }
            Entry::Vacant(entry) => {
                entry.insert(meaning);
                Ok(())
            }
        }
    }

    pub(super) fn entry(&mut self, name: &Name<'s>) -> &mut T
    where
        T: Default,
    {
        self.entries.entry(name.text.clone()).or_default()
    }

    pub(super) fn get_mut(&mut self, name: &Name<'_>) -> &mut T {
        self.entries.get_mut(&*name.text).expect("it has been declared")
    }

    pub(super) fn find(&self, name: &str) -> Option<&T> {
        self.entries.get(name)
    }

    pub(super) fn get(&self, name: &Name<'_>) -> Parsed<&T> {
        let known = || self.entries.keys().map(|known| &**known);
        self.find(&name.text).ok_or_else(|| unknown(self.kind, name, known()))
    }
}

pub(super) fn unknown<'a>(
    kind: &str,
    name: &Name<'_>,
    known: impl Iterator<Item = &'a str>,
) -> Fault {
    match known.filter(|known| is_slip(&name.text, known)).min() {
        Some(meant) => {
            name.fault(format!("unknown {kind} `{name}`; did you mean `{}`?", Symbol::from(meant)))
        }
        None => name.fault(format!("unknown {kind} `{name}`")),
    }
}

/// Whether two names differ only in case, or in one added, dropped, changed or swapped character
/// among others that agree.
fn is_slip(typed: &str, meant: &str) -> bool {
    fn agreeing(pairs: impl Iterator<Item = (char, char)>) -> usize {
        pairs.take_while(|(a, b)| a == b).map(|(c, _)| c.len_utf8()).sum()
    }
    let prefix = agreeing(typed.chars().zip(meant.chars()));
    let (a, b) = (&typed[prefix..], &meant[prefix..]);
    let suffix = agreeing(a.chars().rev().zip(b.chars().rev()));
    let [a, b] = [a, b].map(|rest| rest[..rest.len() - suffix].chars().take(3).collect::<Vec<_>>());
    match (&a[..], &b[..]) {
        _ if typed.eq_ignore_ascii_case(meant) => true,
        ([] | [_], [] | [_]) => prefix + suffix > 1,
        ([a0, a1], [b0, b1]) => (a0, a1) == (b1, b0),
        _ => false,
    }
}

impl Cursor<'_> {
    /// Reads the name of one of `all`, which are each `what`.
    pub(super) fn one_of<T: Copy>(
        &mut self,
        what: &str,
        all: &[T],
        name: fn(T) -> &'static str,
    ) -> Parsed<T> {
        match all.iter().find(|&&one| self.kind == Kind::Word && name(one) == self.text) {
            Some(&one) => {
                self.advance();
                Ok(one)
            }
            None => Err(self.expected(&format!("{what} ({})", listed(all, name)))),
        }
    }
}

pub(super) fn listed<T: Copy>(all: &[T], name: fn(T) -> &'static str) -> String {
    all.iter().map(|&one| name(one)).collect::<Vec<_>>().join(", ")
}

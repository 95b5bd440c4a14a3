//! Protected regions and handlers, and which of them an offset lies in.

use std::cmp::Reverse;
use std::ops::Range;

use crate::runtime::{Clause, ClauseKind, Token};

/// A protected region, with all of its handlers.
pub(crate) struct Try {
    pub(crate) body: Range<u32>,
    pub(crate) handlers: Vec<(Catcher, u32)>,
}

/// When a handler runs.
#[derive(Clone, Copy)]
pub(crate) enum Catcher {
    Class(Token),
    /// The filter starts here.
    Filter(u32),
    Finally,
    Fault,
}

/// A stretch of code that is entered and left only in certain ways.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Scope {
    /// The body of the `try` with this index.
    Body(usize),
    /// The handler or filter that starts here.
    Handler(u32),
}

#[derive(Default)]
pub(crate) struct Regions {
    pub(crate) tries: Vec<Try>,
    /// Each comes after those around it.
    scopes: Vec<(Range<u32>, Scope)>,
}

impl Regions {
    /// The clauses are listed from the inside out.
    pub(crate) fn new(clauses: &[Clause]) -> Self {
        let (mut tries, mut scopes) = (Vec::<Try>::new(), Vec::new());
        let range = |[start, length]: [u32; 2]| start..start.saturating_add(length);
        let catches = |catcher| matches!(catcher, Catcher::Class(_) | Catcher::Filter(_));
        for clause in clauses {
            let (body, handler) = (range(clause.body), range(clause.handler));
            let catcher = match clause.kind() {
                ClauseKind::FILTER => Catcher::Filter(clause.detail),
                ClauseKind::FINALLY => Catcher::Finally,
                ClauseKind::FAULT => Catcher::Fault,
                _ => Catcher::Class(Token(clause.detail)),
            };
            if let Catcher::Filter(start) = catcher {
                scopes.push((start..handler.start, Scope::Handler(start)));
            }
            scopes.push((handler.clone(), Scope::Handler(handler.start)));
            let sibling = tries.iter_mut().rfind(|other| other.body == body);
            match sibling.filter(|other| catches(other.handlers[0].0) && catches(catcher)) {
                Some(shared) => shared.handlers.push((catcher, handler.start)),
                None => {
                    scopes.push((body.clone(), Scope::Body(tries.len())));
                    tries.push(Try { body, handlers: vec![(catcher, handler.start)] });
                }
            }
        }
        scopes.reverse();
        scopes.sort_by_key(|(range, _)| Reverse(range.len()));
        Self { tries, scopes }
    }

    /// The scopes that an offset lies in, the outermost first.
    pub(crate) fn around(&self, offset: u32) -> Vec<Scope> {
        self.scopes
            .iter()
            .filter(|(range, _)| range.contains(&offset))
            .map(|&(_, scope)| scope)
            .collect()
    }

    /// The offsets at which a scope starts or ends.
    pub(crate) fn boundaries(&self) -> impl Iterator<Item = u32> {
        self.scopes.iter().flat_map(|(range, _)| [range.start, range.end])
    }
}

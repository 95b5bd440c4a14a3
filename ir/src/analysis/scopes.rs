//! Which protected region or handler each block is in.
//!
//! Nothing declares this. Each edge of a `try` enters a *scope*, and `leave` goes back to the one
//! around it, so every path to a block must agree on where it is.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, entity_impl};

use crate::{Block, Clause, Error, Function, Op, limits};

/// The function as a whole, a protected region, a filter or a handler. Those of one `try` are
/// numbered in the order of its edges, and after the scope that it is in.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Scope(u32);
entity_impl!(Scope, "scope");

impl Scope {
    /// The outermost.
    pub const FUNCTION: Self = Self(0);

    /// The next edge's. For a filter, that is its handler.
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

/// What a [`Scope`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScopeKind {
    /// The function, outside every `try`.
    Function,
    /// The body of a `try`.
    Protected,
    /// The test of a [`Clause::Filter`].
    Filter,
    /// The handler of this clause.
    Handler(Clause),
}

impl ScopeKind {
    /// Whether it is a handler that takes an exception, and ends with `leave`.
    pub fn catches(self) -> bool {
        matches!(self, Self::Handler(Clause::Catch(_) | Clause::Filter))
    }
}

/// What is known of a [`Scope`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct ScopeData {
    /// What it is.
    pub kind: ScopeKind,
    /// Its first block.
    pub entry: Block,
    /// The block that its `try` ends.
    pub opener: Block,
    /// The scope of that block.
    pub parent: Scope,
    /// The body of its `try`.
    pub body: Scope,
    /// The nearest scope, this one included, that is not the body of a `try`. Each of those is
    /// compiled apart, as the function's main part or as a *funclet*.
    pub part: Scope,
    depth: u16,
}

/// The scopes of one function.
#[derive(Clone, Debug, Default)]
pub struct Scopes {
    scopes: PrimaryMap<Scope, ScopeData>,
    of_block: SecondaryMap<Block, PackedOption<Scope>>,
    pending: Vec<Block>,
}

impl Scopes {
    /// Finds the scopes of `function`, or why its blocks do not nest. With no `try`, that takes no time.
    pub fn compute(&mut self, function: &Function) -> Result<(), Error> {
        let (entry, whole) = (function.entry(), Scope::FUNCTION);
        self.scopes.clear();
        self.of_block.clear();
        self.pending.clear();
        self.scopes.push(ScopeData {
            kind: ScopeKind::Function,
            entry,
            opener: entry,
            parent: whole,
            body: whole,
            part: whole,
            depth: 0,
        });
        if function.has_handlers() {
            self.of_block[entry] = whole.into();
            self.pending.push(entry);
        }
        while let Some(block) = self.pending.pop() {
            self.follow(function, block).map_err(|cause| {
                Error::at_inst(
                    function,
                    *function.insts(block).last().expect("it has ended"),
                    cause,
                )
            })?;
        }
        Ok(())
    }

    fn follow(&mut self, function: &Function, block: Block) -> Result<(), String> {
        let (here, op) = (self.of(block), function.terminator(block));
        let mut scope = if let Op::Leave(_) = op { self[here].parent } else { here };
        if let Op::Try(clauses, edges) = *op {
            let ScopeData { depth, part, .. } = self[here];
            if usize::from(depth) == limits::SCOPES {
                return Err(format!("regions and handlers nest {} deep at most", limits::SCOPES));
            }
            let handlers = function[clauses].iter().flat_map(|&clause| {
                [ScopeKind::Filter, ScopeKind::Handler(clause)].into_iter().skip(2 - clause.edges())
            });
            scope = self.scopes.next_key();
            for (kind, edge) in [ScopeKind::Protected].into_iter().chain(handlers).zip(edges.iter())
            {
                self.scopes.push(ScopeData {
                    kind,
                    entry: function.target(edge),
                    opener: block,
                    parent: here,
                    body: scope,
                    part: if kind == ScopeKind::Protected { part } else { self.scopes.next_key() },
                    depth: depth + 1,
                });
            }
        }
        for target in op.edges().iter().map(|edge| function.target(edge)) {
            let is_handlers =
                |known: Scope| self[known].part == known && self[known].entry == target;
            match self.of_block[target].expand() {
                None => self.pending.push(target),
                Some(known) if known != scope && matches!(op, Op::Try(..)) => {
                    return Err(format!(
                        "the body and each handler of a `try` need a block of their own, which {} is not",
                        function.describe_block(target)
                    ));
                }
                Some(known) if known != scope => {
                    return Err(format!(
                        "{} would be in two regions; only `try` enters one, and `leave` ends it",
                        function.describe_block(target)
                    ));
                }
                Some(known) if is_handlers(known) && known != Scope::FUNCTION => {
                    return Err("nothing may jump to a handler's first block".to_owned());
                }
                Some(_) => {}
            }
            self.of_block[target] = scope.into();
            if let Op::Try(..) = op {
                scope = scope.next();
            }
        }
        Ok(())
    }

    /// The innermost scope of a block.
    #[inline]
    pub fn of(&self, block: Block) -> Scope {
        self.of_block[block].expand().unwrap_or(Scope::FUNCTION)
    }

    /// Every scope, each after those around it.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (Scope, &ScopeData)> + ExactSizeIterator {
        self.scopes.iter()
    }

    /// `scope` and those around it, from the inside out, less the function itself.
    pub fn outward(&self, scope: Scope) -> impl Iterator<Item = Scope> {
        std::iter::successors(Some(scope), |&inner| Some(self[inner].parent))
            .take_while(|&scope| scope != Scope::FUNCTION)
    }

    /// The filters and handlers that follow `scope` in its `try`.
    pub fn following(&self, scope: Scope) -> impl Iterator<Item = Scope> {
        let later = (scope.index() + 1..self.scopes.len()).map(Scope::new);
        later.take_while(move |&other| self[other].body == self[scope].body)
    }

    /// The `finally` that runs when `scope` is left, if it is the body of one.
    pub(crate) fn finally_of(&self, scope: Scope) -> Option<Scope> {
        let handler = self.following(scope).next()?;
        (self[handler].kind == ScopeKind::Handler(Clause::Finally)).then_some(handler)
    }
}

impl std::ops::Index<Scope> for Scopes {
    type Output = ScopeData;

    #[inline]
    fn index(&self, scope: Scope) -> &ScopeData {
        &self.scopes[scope]
    }
}

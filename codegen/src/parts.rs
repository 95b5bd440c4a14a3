//! A function's parts: its main part, and a *funclet* for each filter and handler.
//!
//! Morph has seen to it that they share nothing but slots, so each goes through the phases alone,
//! like a function of its own. A part comes after the one that holds its `try`, so a catch knows the
//! offset at which it resumes. In that earlier part, the block there counts as a successor of the
//! `try`: no value is live into it, and the allocator knows that it inherits no register.

use std::sync::{Arc, LazyLock};

use cranelift_entity::SecondaryMap;
use rootwise_gcinfo::{Handler, HandlerKind};
use rootwise_ir::internal::{Scope, ScopeKind, Scopes};
use rootwise_ir::{Block, Clause, Error, Function, Op, Signature, Type};

static CATCH: LazyLock<Arc<Signature>> = LazyLock::new(|| in_c(&[Type::Ref], &[Type::I64]));
static FILTER: LazyLock<Arc<Signature>> = LazyLock::new(|| in_c(&[Type::Ref], &[Type::I32]));
static FAULT: LazyLock<Arc<Signature>> = LazyLock::new(|| in_c(&[], &[]));

fn in_c(params: &[Type], results: &[Type]) -> Arc<Signature> {
    Signature::new(params.iter().copied(), results.iter().copied()).c().into()
}

/// The part that is being compiled.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Part<'a> {
    pub(crate) kind: ScopeKind,
    pub(crate) entry: Block,
    pub(crate) signature: &'a Signature,
    /// Its offset in the function's bytes.
    pub(crate) start: u32,
}

impl<'a> Part<'a> {
    pub(crate) fn main(function: &'a Function) -> Self {
        let (entry, signature) = (function.entry(), function.signature());
        Self { kind: ScopeKind::Function, entry, signature, start: 0 }
    }

    pub(crate) fn is_funclet(&self) -> bool {
        self.kind != ScopeKind::Function
    }
}

/// A block at which a catch ends up.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Resume {
    /// The block that the `try` ends.
    opener: Block,
    pub(crate) block: Block,
    pub(crate) handler: u32,
}

#[derive(Debug, Default)]
pub(crate) struct Parts {
    scopes: Scopes,
    handlers: Vec<Handler>,
    /// For the body of a `try`, its first handler; for a handler, itself.
    handler_of: SecondaryMap<Scope, Option<u32>>,
    /// By opener.
    resumes: Vec<Resume>,
    is_resume: SecondaryMap<Block, bool>,
    /// Where each is in the function's bytes, once its part has been emitted.
    pub(crate) resume_offsets: SecondaryMap<Block, u32>,
}

impl Parts {
    pub(crate) fn compute(&mut self, function: &Function) -> Result<(), Error> {
        self.scopes.compute(function)?;
        self.handlers.clear();
        self.handler_of.clear();
        self.resumes.clear();
        self.is_resume.clear();
        if function.has_handlers() {
            self.number_handlers().map_err(|cause| Error::in_item(function.name(), cause))?;
            self.find_resumes(function);
        }
        Ok(())
    }

    fn number_handlers(&mut self) -> Result<(), &'static str> {
        let mut funclets = 0;
        for (scope, data) in self.scopes.iter() {
            let index = self.handlers.len() as u32;
            let kind = match data.kind {
                ScopeKind::Function => continue,
                ScopeKind::Protected => {
                    self.handler_of[scope] = Some(index);
                    continue;
                }
                ScopeKind::Filter => {
                    funclets += 1;
                    continue;
                }
                ScopeKind::Handler(Clause::Catch(class)) => HandlerKind::Catch { class },
                ScopeKind::Handler(Clause::Filter) => HandlerKind::Filter { filter: funclets - 1 },
                ScopeKind::Handler(Clause::Fault) => HandlerKind::Fault,
                ScopeKind::Handler(Clause::Finally) => {
                    return Err("`finally` has not been morphed");
                }
            };
            let outer = self.protecting(data.parent);
            let next = self.scopes.following(scope).next().map_or(outer, |_| Some(index + 1));
            self.handlers.push(Handler { kind, funclet: funclets, next, outer });
            self.handler_of[scope] = Some(index);
            funclets += 1;
        }
        Ok(())
    }

    fn find_resumes(&mut self, function: &Function) {
        for &from in function.blocks() {
            if let Some(block) = self.resumed_by(function, from) {
                let scope = self.scopes.of(from);
                let handler = self.handler_of[scope].expect("a catch is a handler");
                self.resumes.push(Resume { opener: self.scopes[scope].opener, block, handler });
                self.is_resume[block] = true;
            }
        }
        self.resumes.sort_by_key(|resume| resume.opener);
    }

    fn protecting(&self, scope: Scope) -> Option<u32> {
        self.handler_of[scope].filter(|_| self.scopes[scope].kind == ScopeKind::Protected)
    }

    /// The part that `block` is in, which is to start at this offset.
    pub(crate) fn part<'a>(&self, function: &'a Function, block: Block, start: u32) -> Part<'a> {
        let data = &self.scopes[self.owner(block)];
        let signature = match data.kind {
            ScopeKind::Function | ScopeKind::Protected => return Part::main(function),
            ScopeKind::Filter => &FILTER,
            ScopeKind::Handler(Clause::Catch(_) | Clause::Filter) => &CATCH,
            ScopeKind::Handler(Clause::Finally | Clause::Fault) => &FAULT,
        };
        Part { kind: data.kind, entry: data.entry, signature, start }
    }

    /// Names the part that `block` is in. Parts are laid out in the order of these names.
    #[inline]
    pub(crate) fn owner(&self, block: Block) -> Scope {
        self.scopes[self.scopes.of(block)].part
    }

    /// The first handler in its own part for what `block` throws.
    #[inline]
    pub(crate) fn guard(&self, block: Block) -> Option<u32> {
        self.protecting(self.scopes.of(block))
    }

    /// Where the function goes on, if `block` ends a catch.
    pub(crate) fn resumed_by(&self, function: &Function, block: Block) -> Option<Block> {
        let Op::Leave(edges) = *function.terminator(block) else { return None };
        self.scopes[self.scopes.of(block)].kind.catches().then(|| function.target(edges.get(0)))
    }

    #[inline]
    pub(crate) fn is_resume(&self, block: Block) -> bool {
        self.is_resume[block]
    }

    /// Those of the `try` that ends `block`.
    pub(crate) fn resumes(&self, block: Block) -> &[Resume] {
        let later = &self.resumes[self.resumes.partition_point(|resume| resume.opener < block)..];
        &later[..later.partition_point(|resume| resume.opener == block)]
    }

    pub(crate) fn handlers(&self) -> &[Handler] {
        &self.handlers
    }

    /// The first block of each funclet.
    pub(crate) fn funclet_entries(&self) -> impl Iterator<Item = Block> {
        let funclets = self.scopes.iter().skip(1).filter(|(scope, data)| data.part == *scope);
        funclets.map(|(_, data)| data.entry)
    }
}

//! Blocks, the edges between them, and protected regions.
//!
//! What is on the stack crosses an edge in a variable, or in a slot, for each depth and type. The first
//! edge into a block decides the types. If a later one brings a wider type, the import starts again.

use std::collections::BTreeSet;
use std::mem;

use hashbrown::HashMap;
use rootwise::ir::{
    Block, Builder, Condition, Destination, Handler, Layout, Type, Value, Variable,
};

use super::Importer;
use super::stack::{Item, new_slot};
use crate::cil::{Catcher, Op, Scope};
use crate::outcome::{Result, decline, invalid};
use crate::runtime::{Helper, Lookup, Token, TokenUse};
use crate::types::Ty;

#[derive(Default)]
pub(super) struct Flow {
    /// By the index of an instruction.
    starts: Vec<Start>,
    pending: BTreeSet<usize>,
    /// Those around the current block, the outermost first.
    scopes: Vec<Scope>,
    /// The block that enters each `try`, and those that leave a scope for an offset.
    entries: HashMap<usize, Block>,
    exits: HashMap<(Scope, u32), Block>,
    variables: HashMap<(usize, Type), Variable>,
    slots: HashMap<(usize, Layout), Value>,
    /// The type that an instruction has been found to need at a depth of the stack.
    widened: HashMap<(usize, usize), Type>,
}

#[derive(Clone)]
enum Start {
    None,
    Unreached,
    Reached(Block, Vec<Carrier>),
}

#[derive(Clone)]
enum Carrier {
    Variable(Variable, Type),
    Slot(Value, Layout),
}

impl Flow {
    pub(super) fn starts_block(&self, index: usize) -> bool {
        !matches!(self.starts.get(index), None | Some(Start::None))
    }

    /// What to start the next attempt with.
    pub(super) fn again(self) -> Self {
        Self { widened: self.widened, ..Self::default() }
    }
}

impl Importer<'_> {
    pub(super) fn find_blocks(&mut self) -> Result<()> {
        self.flow.starts = vec![Start::None; self.body.code.len() + 1];
        for (index, instruction) in self.body.code.iter().enumerate() {
            for &target in instruction.op.targets() {
                let target = self.index_of(target)?;
                self.flow.starts[target] = Start::Unreached;
            }
            if !instruction.op.targets().is_empty() || matches!(instruction.op, Op::Switch(_)) {
                self.flow.starts[index + 1] = Start::Unreached;
            }
        }
        for offset in
            self.body.regions.boundaries().filter(|&offset| offset as usize != self.body.cil_bytes)
        {
            let index = self.index_of(offset)?;
            self.flow.starts[index] = Start::Unreached;
        }
        Ok(())
    }

    fn index_of(&self, offset: u32) -> Result<usize> {
        let found = self.body.code.binary_search_by_key(&offset, |instruction| instruction.offset);
        found.map_err(|_| invalid("a jump to no instruction"))
    }

    pub(super) fn switch_to(&mut self, block: Block) {
        self.output.current = block;
        self.b.switch_to(block);
    }

    /// Gives the index of its first instruction.
    pub(super) fn start_next_block(&mut self) -> Option<usize> {
        let first = self.flow.pending.pop_first()?;
        let Start::Reached(block, carriers) = self.flow.starts[first].clone() else {
            unreachable!("it is pending")
        };
        self.switch_to(block);
        self.flow.scopes = self.body.regions.around(self.body.code[first].offset);
        let item = |carrier| match carrier {
            Carrier::Variable(variable, _) => Item::Value(self.b.get(variable)),
            Carrier::Slot(at, layout) => Item::Struct { at, layout, temporary: Some(at) },
        };
        self.stack.clear();
        self.stack.extend(carriers.into_iter().map(item));
        Some(first)
    }

    pub(super) fn ends_with_throw(&self, first: usize) -> bool {
        let is_last = |&index: &usize| {
            self.body.code[index].op.ends_block() || self.flow.starts_block(index + 1)
        };
        let last = (first..self.body.code.len()).find(is_last);
        last.is_some_and(|last| matches!(self.body.code[last].op, Op::Throw))
    }

    /// Hands the stack on, and gives the block to go to for the instruction at `offset`.
    pub(super) fn edge(&mut self, offset: u32) -> Result<Block> {
        let around = self.body.regions.around(offset);
        match around.strip_prefix(&self.flow.scopes[..]) {
            Some(entered) => self.enter(offset, entered),
            None => Err(invalid("a jump out of a protected region")),
        }
    }

    fn enter(&mut self, offset: u32, entered: &[Scope]) -> Result<Block> {
        let Some((&outermost, inner)) = entered.split_first() else {
            return self.carry_to(self.index_of(offset)?);
        };
        let starts_here = |&index: &usize| {
            self.body.regions.tries[index].body.start == offset && self.stack.is_empty()
        };
        let Some(index) = (if let Scope::Body(index) = outermost { Some(index) } else { None })
            .filter(starts_here)
        else {
            return decline("a jump into the middle of a protected region");
        };
        if let Some(&known) = self.flow.entries.get(&index) {
            return Ok(known);
        }
        let entry = self.elsewhere(|this| {
            let body = this.enter(offset, inner)?;
            // A loop may lead back to the first instruction, and a `try` needs a block of its own.
            let body = this.elsewhere(|this| this.end(|b| b.jump(body)))?;
            let handlers = this.body.regions.tries[index].handlers.iter();
            let handlers = handlers.map(|&(catcher, start)| this.handler(catcher, start));
            let handlers = handlers.collect::<Result<Vec<_>>>()?;
            this.end(|b| b.enter_try(body, &handlers))
        })?;
        self.flow.entries.insert(index, entry);
        Ok(entry)
    }

    /// Fills in a new block, with an empty stack, and comes back.
    fn elsewhere(&mut self, fill: impl FnOnce(&mut Self) -> Result<()>) -> Result<Block> {
        let (before, block, stack) = (self.output.current, self.b.block(), mem::take(self.stack));
        self.switch_to(block);
        fill(self)?;
        self.switch_to(before);
        *self.stack = stack;
        Ok(block)
    }

    fn handler(&mut self, catcher: Catcher, start: u32) -> Result<Handler> {
        let takes_exception = matches!(catcher, Catcher::Class(_) | Catcher::Filter(_));
        let code = self.handler_entry(start, takes_exception)?;
        Ok(match catcher {
            Catcher::Class(token) => match self.shared_class_test(token)? {
                Some(test) => Handler::Filter(test, code),
                None => Handler::Catch(Some(token.0.into()), code),
            },
            Catcher::Filter(test) => Handler::Filter(self.handler_entry(test, true)?, code),
            Catcher::Finally => Handler::Finally(code),
            Catcher::Fault => Handler::Fault(code),
        })
    }

    fn handler_entry(&mut self, start: u32, takes_exception: bool) -> Result<Block> {
        let around = self.body.regions.around(start);
        let own = around.iter().position(|&scope| scope == Scope::Handler(start));
        let entered = &around[own.ok_or_else(|| invalid("an empty handler"))? + 1..];
        self.elsewhere(|this| {
            this.stack.extend(takes_exception.then(|| Item::Value(this.b.exception())));
            let first = this.enter(start, entered)?;
            this.end(|b| b.jump(first))
        })
    }

    /// A filter for a class that depends on type arguments, and so has no token of its own.
    fn shared_class_test(&mut self, token: Token) -> Result<Option<Block>> {
        let class = self.resolve(token, TokenUse::CAST)?;
        if let Lookup::Fixed(_) = self.runtime.lookup(&class, false, self.body.method)?.decode()? {
            return Ok(None);
        }
        let test = self.elsewhere(|this| {
            let (thrown, handle) = (this.b.exception(), this.handle(&class)?);
            let (found, null) = (
                this.ask(Helper::IS_INSTANCE, &[handle, thrown], Type::Ref),
                this.b.zero(Type::Ref),
            );
            let accepts = this.b.compare(Condition::Ne, found, null);
            this.end(|b| b.end_filter(accepts))
        });
        test.map(Some)
    }

    fn carry_to(&mut self, first: usize) -> Result<Block> {
        for depth in 0..self.stack.len() {
            self.stack[depth] = self.realised(self.stack[depth].clone())?;
        }
        if !matches!(self.flow.starts[first], Start::Reached(..)) {
            let carriers = (0..self.stack.len()).map(|depth| self.carrier(first, depth)).collect();
            self.flow.starts[first] = Start::Reached(self.b.block(), carriers);
            self.flow.pending.insert(first);
        }
        let Start::Reached(block, carriers) = self.flow.starts[first].clone() else {
            unreachable!("it has just been")
        };
        if carriers.len() != self.stack.len() {
            return Err(invalid("paths that meet with stacks of different depths"));
        }
        for (depth, carrier) in carriers.into_iter().enumerate() {
            let item = self.stack[depth].clone();
            match carrier {
                Carrier::Variable(variable, ty) => {
                    let value = self.carried(&item, ty, (first, depth))?;
                    self.b.set(variable, value);
                }
                Carrier::Slot(to, layout) => {
                    let from = self.operand(&item, &Ty::Struct(layout.clone()))?;
                    if from != to {
                        self.b.copy(&layout, to, from);
                        self.stack[depth] = Item::Struct { at: to, layout, temporary: Some(to) };
                    }
                }
            }
        }
        Ok(block)
    }

    fn carrier(&mut self, first: usize, depth: usize) -> Carrier {
        let ty = match self.stack[depth] {
            Item::Struct { ref layout, .. } => {
                let at = self
                    .flow
                    .slots
                    .entry((depth, layout.clone()))
                    .or_insert_with(|| new_slot(self.b, layout));
                return Carrier::Slot(*at, layout.clone());
            }
            Item::Int(ty, _) => ty,
            Item::Value(value) => self.ty(value),
            Item::Method(..) | Item::FieldHandle(_) | Item::TypeHandle(_) | Item::Type(_) => {
                unreachable!("it has been realised")
            }
        };
        let ty = self.flow.widened.get(&(first, depth)).copied().unwrap_or(ty);
        let variable =
            self.flow.variables.entry((depth, ty)).or_insert_with(|| self.b.unnamed_variable(ty));
        Carrier::Variable(*variable, ty)
    }

    fn carried(&mut self, item: &Item, to: Type, place: (usize, usize)) -> Result<Value> {
        let own = self.value(item).map(|value| self.ty(value))?;
        match (to, own) {
            (Type::I32, Type::I64 | Type::Byref)
            | (Type::I64, Type::Byref)
            | (Type::F32, Type::F64) => {
                self.flow.widened.insert(place, own);
                self.output.must_restart = true;
                Ok(self.b.zero(to))
            }
            _ => self.value_as(item, to),
        }
    }

    #[allow(clippy::unnecessary_wraps, reason = "it is how most blocks end")]
    pub(super) fn end(&mut self, terminator: impl FnOnce(&mut Builder)) -> Result<()> {
        terminator(self.b);
        Ok(())
    }

    pub(super) fn jump(&mut self, offset: u32) -> Result<()> {
        self.edge(offset).and_then(|block| self.end(|b| b.jump(block)))
    }

    fn following(&self) -> Result<u32> {
        self.body
            .code
            .get(self.next)
            .map(|next| next.offset)
            .ok_or_else(|| invalid("it runs past its end"))
    }

    /// Goes to `offset` if the truth of `condition` is `sense`.
    pub(super) fn branch(&mut self, condition: Item, sense: bool, offset: u32) -> Result<()> {
        let [then, otherwise] =
            if sense { [offset, self.following()?] } else { [self.following()?, offset] };
        if let Item::Int(_, known) = condition {
            return self.jump(if known != 0 { then } else { otherwise });
        }
        let (condition, then, otherwise) =
            (self.value(&condition)?, self.edge(then)?, self.edge(otherwise)?);
        self.end(|b| b.branch(condition, then, otherwise))
    }

    pub(super) fn switch(&mut self, offsets: &[u32]) -> Result<()> {
        let (value, default) = (self.pop_value()?, self.edge(self.following()?)?);
        let blocks = offsets.iter().map(|&offset| self.edge(offset)).collect::<Result<Vec<_>>>()?;
        self.end(|b| b.switch(value, (0..).zip(blocks.into_iter().map(Destination::from)), default))
    }

    /// The IR leaves one scope at a time. Those on the way to one place share their blocks, and so
    /// their copy of any `finally`.
    pub(super) fn leave(&mut self, offset: u32) -> Result<()> {
        self.stack.clear();
        let (here, there) = (self.flow.scopes.clone(), self.body.regions.around(offset));
        let shared = here.iter().zip(&there).take_while(|(a, b)| a == b).count();
        let mut next = self.enter(offset, &there[shared..])?;
        let Some((_, outer)) = here[shared..].split_last() else {
            return self.end(|b| b.jump(next));
        };
        for &scope in outer {
            next = match self.flow.exits.get(&(scope, offset)) {
                Some(&known) => known,
                None => self.elsewhere(|this| this.end(|b| b.leave(next)))?,
            };
            self.flow.exits.insert((scope, offset), next);
        }
        self.end(|b| b.leave(next))
    }

    pub(super) fn ret(&mut self) -> Result<()> {
        let mut result = None;
        if let Some(passed) = &self.body.prototype.result {
            let item = self.pop()?;
            // A caller counts on a small result being extended.
            result = Some(match passed.ty {
                Ty::Scalar(storage) => self.value_for(&item, storage)?,
                ref ty => self.operand(&item, ty)?,
            });
        }
        self.end(|b| b.ret(result.as_slice()))
    }

    /// Gives `usual`, unless `slowly` must find the value. `usual` may go to the block that it is given.
    pub(super) fn unless_rare(
        &mut self,
        usual: impl FnOnce(&mut Self, Block) -> Value,
        slowly: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        let (rare, join) = (self.b.block(), self.b.block());
        let value = usual(self, rare);
        self.b.jump(Destination(join, &[value]));
        self.switch_to(rare);
        self.b.set_cold(rare);
        let value = slowly(self);
        self.b.jump(Destination(join, &[value]));
        self.switch_to(join);
        self.b.block_param(join, self.ty(value))
    }

    /// Goes to `other` if `a` and `b` stand in this relation, and else goes on.
    pub(super) fn divert_if<'t>(
        &mut self,
        condition: Condition,
        [a, b]: [Value; 2],
        other: impl Into<Destination<'t>>,
    ) {
        let (holds, rest) = (self.b.compare(condition, a, b), self.b.block());
        self.b.branch(holds, other, rest);
        self.switch_to(rest);
    }
}

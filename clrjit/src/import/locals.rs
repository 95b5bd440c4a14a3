//! Arguments and local variables.

use rootwise::ir::{Address, Storage, Type, Value, Variable};

use super::Importer;
use super::stack::{Item, new_slot};
use crate::cil::{Action, Local, Mentions, Op};
use crate::outcome::{Result, decline, invalid};
use crate::runtime::BodyFlags;
use crate::types::{Ty, by_words};

/// The most that `localloc` may take of a frame.
const MOST_RESERVED: i64 = 64 << 10;

#[derive(Clone)]
pub(super) enum Home {
    Variable(Variable, Storage),
    Slot(Value, Ty),
    /// It is assigned once, before any use, and this is what it holds from then on.
    Fixed(Option<Item>, Storage),
    /// An accessor's argument that is only read, at this depth of the stack.
    Stack(usize),
}

impl Importer<'_> {
    /// An accessor has its arguments on the stack, from `base` on.
    pub(super) fn declare_locals(&mut self, base: Option<usize>) -> Result<()> {
        let body = self.body;
        let hidden = usize::from(body.prototype.takes_context());
        self.homes.reserve(body.mentions.len());
        for (index, (ty, &own)) in body.argument_types().zip(&body.mentions).enumerate() {
            let home = match base {
                Some(base) => self.accessor_argument(base + index, &ty, own)?,
                None => {
                    // The generic context comes after `this`.
                    let is_this = index == 0 && body.this.is_some();
                    let value = self.b.param(if is_this { 0 } else { index + hidden });
                    self.argument(value, &ty, own)?
                }
            };
            self.homes.push(home);
        }
        for ((ty, is_pinned), &own) in body.variables.iter().zip(&body.mentions[self.homes.len()..])
        {
            // A handler may be entered before the store, and sees only variables and slots.
            let is_assigned = own.is_assigned_first && body.regions.tries.is_empty();
            let home = match *ty {
                _ if own.span.is_none() => Home::Fixed(None, Storage::I32),
                Ty::Scalar(storage)
                    if is_assigned && own.stores == 1 && !own.is_addressed && !is_pinned =>
                {
                    Home::Fixed(None, storage)
                }
                _ => self.home(ty, own, *is_pinned),
            };
            match home {
                _ if is_assigned => {}
                Home::Variable(variable, storage) => {
                    let zero = self.b.zero(storage.ty());
                    self.b.set(variable, zero);
                }
                // An accessor's slots are used again each time.
                Home::Slot(at, _)
                    if base.is_some()
                        || body.flags.has(BodyFlags::ZEROES_LOCALS) && !is_all_pointers(ty) =>
                {
                    self.clear(ty, at);
                }
                Home::Slot(..) | Home::Fixed(..) | Home::Stack(_) => {}
            }
            self.homes.push(home);
        }
        Ok(())
    }

    /// A caller need not have extended a small argument.
    fn argument(&mut self, value: Value, ty: &Ty, own: Mentions) -> Result<Home> {
        let mut home = match *ty {
            Ty::Struct(_) => return Ok(Home::Slot(value, ty.clone())),
            Ty::Scalar(storage) if own.is_only_read() && self.body.regions.tries.is_empty() => {
                Home::Fixed(None, storage)
            }
            Ty::Scalar(_) => self.home(ty, own, false),
        };
        if own.span.is_some() {
            self.assign(&mut home, Item::Value(value))?;
        }
        Ok(home)
    }

    fn accessor_argument(&mut self, depth: usize, ty: &Ty, own: Mentions) -> Result<Home> {
        if own.is_only_read() {
            if own.span.is_none() {
                self.give_up_argument(depth);
            }
            return Ok(Home::Stack(depth));
        }
        let (item, mut home) = (self.give_up_argument(depth), self.home(ty, own, false));
        self.assign(&mut home, item).map(|()| home)
    }

    /// Takes it from the stack, so that it is not settled for nothing.
    fn give_up_argument(&mut self, depth: usize) -> Item {
        std::mem::replace(&mut self.stack[depth], Item::Int(Type::I32, 0))
    }

    fn home(&mut self, ty: &Ty, own: Mentions, is_pinned: bool) -> Home {
        let slot = match *ty {
            _ if is_pinned => self.b.pinned_slot(&ty.layout()),
            Ty::Scalar(storage) if !own.is_addressed => {
                return Home::Variable(self.b.unnamed_variable(storage.ty()), storage);
            }
            _ => self.b.slot(&ty.layout()),
        };
        Home::Slot(self.b.slot_address(slot), ty.clone())
    }

    fn index_of_local(&self, local: Local) -> Result<usize> {
        let index =
            local.index(self.body.prototype.arguments()).filter(|&it| it < self.homes.len());
        index.ok_or_else(|| invalid("a local that is not declared"))
    }

    pub(super) fn local(&mut self, action: Action, local: Local) -> Result<()> {
        let index = self.index_of_local(local)?;
        match (action, self.homes[index].clone()) {
            (Action::Load, Home::Variable(variable, _)) => self.push_with(|b| b.get(variable)),
            (Action::Load, Home::Slot(at, ty)) => {
                self.push_loaded(&ty, Address::from(at).unchecked(), false)
            }
            (Action::Load, Home::Fixed(item, _)) => self.push(item.expect("its store comes first")),
            (Action::Load, Home::Stack(depth)) => {
                let here = self.body.code[self.next - 1].offset;
                let is_last = self.body.mentions[index].span.is_some_and(|(_, last)| last == here);
                let item =
                    if is_last { self.give_up_argument(depth) } else { self.stack[depth].clone() };
                self.push(item)
            }
            (Action::Address, Home::Slot(at, _)) => self.push(Item::Value(at)),
            (Action::Address, _) => unreachable!("it would have been given a slot"),
            (Action::Store, mut home) => {
                self.pop().and_then(|item| self.assign(&mut home, item))?;
                self.homes[index] = home;
                Ok(())
            }
        }
    }

    fn assign(&mut self, home: &mut Home, item: Item) -> Result<()> {
        match *home {
            Home::Variable(variable, storage) => {
                self.value_for(&item, storage).map(|it| self.b.set(variable, it))
            }
            Home::Slot(at, ref ty) => self.store(ty, Address::from(at).unchecked(), &item, false),
            Home::Fixed(ref mut held, storage) => {
                self.passed_as(item, &Ty::Scalar(storage)).map(|it| *held = Some(it))
            }
            Home::Stack(_) => unreachable!("it is only read"),
        }
    }

    /// If the next instruction stores a large struct in a local, skips it and gives the address of that.
    /// A handler must not see it half written.
    pub(super) fn take_store_of(&mut self, ty: &Ty) -> Option<Value> {
        let &Op::Local(Action::Store, local) = self.peek()? else { return None };
        let Home::Slot(at, ref own) = self.homes[self.index_of_local(local).ok()?] else {
            return None;
        };
        let suits = own == ty && !ty.is_small() && self.body.regions.tries.is_empty();
        self.next += usize::from(suits);
        suits.then_some(at)
    }

    /// A frame has a fixed size. So the size must be known, and the instruction run only once.
    pub(super) fn reserve_stack(&mut self) -> Result<()> {
        let here = self.body.code[self.next - 1].offset;
        let repeats = self.body.code[self.next..]
            .iter()
            .any(|later| later.op.targets().iter().any(|&to| to <= here));
        let bytes = match self.pop()? {
            Item::Int(_, 0) => return self.push(Item::Int(Type::I64, 0)),
            Item::Int(_, bytes @ 1..=MOST_RESERVED) if !repeats => bytes as u32,
            _ => return decline("`stackalloc` of a size that varies, or in a loop"),
        };
        let layout = by_words(bytes.next_multiple_of(8), &[], &[])?;
        let at = new_slot(self.b, &layout);
        if self.body.flags.has(BodyFlags::ZEROES_LOCALS) {
            self.b.clear(&layout, at);
        }
        self.coerced(at, Type::I64).and_then(|address| self.push(Item::Value(address)))
    }
}

/// A slot's pointers start as null.
fn is_all_pointers(ty: &Ty) -> bool {
    match ty {
        Ty::Scalar(storage) => storage.is_pointer(),
        Ty::Struct(layout) => {
            layout.pointers().iter().map(|run| 8 * run.words).sum::<u32>() == layout.size()
        }
    }
}

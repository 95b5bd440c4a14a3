//! Arguments and local variables.

use rootwise::ir::{Address, Storage, Symbol, Type, Value, Variable};

use super::Importer;
use super::stack::Item;
use crate::cil::{Action, Local, Op};
use crate::outcome::{Result, decline, invalid};
use crate::runtime::BodyFlags;
use crate::types::{Ty, by_words};

/// The most that `localloc` may take of a frame.
const MOST_RESERVED: i64 = 64 << 10;

#[derive(Default)]
pub(super) struct Locals {
    /// Those of the arguments, `this` included, and then those of the variables.
    homes: Vec<Home>,
    arguments: usize,
}

#[derive(Clone)]
enum Home {
    Variable(Variable, Storage),
    Slot(Value, Ty),
}

impl Locals {
    fn index(&self, local: Local) -> Option<usize> {
        match local {
            Local::Argument(index) => Some(index.into()).filter(|&index| index < self.arguments),
            Local::Variable(index) => Some(self.arguments + usize::from(index)),
        }
    }
}

impl Importer<'_> {
    pub(super) fn declare_locals(&mut self, this: Option<Type>) -> Result<()> {
        self.locals.arguments = usize::from(this.is_some()) + self.prototype.params.len();
        let variables = self.runtime.kinds(&self.info.locals).collect::<Result<Vec<_>>>()?;
        let mut is_addressed = vec![false; self.locals.arguments + variables.len()];
        for instruction in self.code {
            if let Op::Local(Action::Address, local) = instruction.op
                && let Some(flag) =
                    self.locals.index(local).and_then(|index| is_addressed.get_mut(index))
            {
                *flag = true;
            }
        }
        let (names, mut is_addressed) =
            (["argument", "local"].map(Symbol::from), is_addressed.into_iter());
        let mut is_next_addressed = || is_addressed.next() == Some(true);

        let first = usize::from(this.is_some()) + usize::from(self.prototype.takes_context);
        let declared =
            (first..).zip(&self.prototype.params).map(|(index, param)| (index, param.ty.clone()));
        for (index, ty) in this.map(|ty| (0, Ty::Scalar(ty.into()))).into_iter().chain(declared) {
            let (value, is_addressed) = (self.b.param(index), is_next_addressed());
            let home = match ty {
                Ty::Struct(_) => Home::Slot(value, ty),
                // A caller need not have extended a small argument.
                Ty::Scalar(_) => {
                    let home = self.home(&names[0], ty, is_addressed, false);
                    self.assign(&home, &Item::Value(value)).map(|()| home)?
                }
            };
            self.locals.homes.push(home);
        }
        for (kind, is_pinned) in variables {
            let ty = self.host.types.of_kind(kind)?;
            let is_pinned = is_pinned && ty.has_pointers();
            let home = self.home(&names[1], ty, is_next_addressed(), is_pinned);
            match home {
                Home::Variable(variable, storage) => {
                    let zero = self.b.zero(storage.ty());
                    self.b.set(variable, zero);
                }
                Home::Slot(at, ref ty)
                    if self.info.flags.has(BodyFlags::ZEROES_LOCALS) && !is_all_pointers(ty) =>
                {
                    self.clear(ty, at);
                }
                Home::Slot(..) => {}
            }
            self.locals.homes.push(home);
        }
        Ok(())
    }

    fn home(&mut self, name: &Symbol, ty: Ty, is_addressed: bool, is_pinned: bool) -> Home {
        let slot = match ty {
            _ if is_pinned => self.b.pinned_slot(&ty.layout()),
            Ty::Scalar(storage) if !is_addressed => {
                return Home::Variable(self.b.variable(name, storage.ty()), storage);
            }
            _ => self.b.slot(&ty.layout()),
        };
        Home::Slot(self.b.slot_address(slot), ty)
    }

    pub(super) fn local(&mut self, action: Action, local: Local) -> Result<()> {
        let home = self.locals.index(local).and_then(|index| self.locals.homes.get(index));
        match (action, home.ok_or_else(|| invalid("a local that is not declared"))?.clone()) {
            (Action::Load, Home::Variable(variable, _)) => self.push_with(|b| b.get(variable)),
            (Action::Load, Home::Slot(at, ty)) => {
                self.push_loaded(&ty, Address::from(at).unchecked(), false)
            }
            (Action::Address, Home::Slot(at, _)) => self.push(Item::Value(at)),
            (Action::Address, Home::Variable(..)) => {
                unreachable!("it would have been given a slot")
            }
            (Action::Store, home) => self.pop().and_then(|item| self.assign(&home, &item)),
        }
    }

    fn assign(&mut self, home: &Home, item: &Item) -> Result<()> {
        match *home {
            Home::Variable(variable, storage) => {
                self.value_for(item, storage).map(|it| self.b.set(variable, it))
            }
            Home::Slot(at, ref ty) => self.store(ty, Address::from(at).unchecked(), item, false),
        }
    }

    /// A frame has a fixed size. So the size must be known, and the instruction run only once.
    pub(super) fn reserve_stack(&mut self) -> Result<()> {
        let here = self.code[self.next - 1].offset;
        let repeats = self.code[self.next..]
            .iter()
            .any(|later| later.op.targets().iter().any(|&to| to <= here));
        let bytes = match self.pop()? {
            Item::Int(_, 0) => return self.push(Item::Int(Type::I64, 0)),
            Item::Int(_, bytes @ 1..=MOST_RESERVED) if !repeats => bytes as u32,
            _ => return decline("`stackalloc` of a size that varies, or in a loop"),
        };
        let layout = by_words(bytes.next_multiple_of(8), &[], &[])?;
        let slot = self.b.slot(&layout);
        let at = self.b.slot_address(slot);
        if self.info.flags.has(BodyFlags::ZEROES_LOCALS) {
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

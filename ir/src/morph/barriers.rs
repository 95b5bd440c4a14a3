//! Loads and stores of pointers, with the host's barriers around them.
//!
//! An access and its barriers share one no-GC region, so the collector sees both or neither.

use smallvec::SmallVec;

use super::{Interruptible, Job, Refusal, Rewriter, Routine};
use crate::analysis::{Origin, Region};
use crate::host::{Access, Barrier, CardTable, ContextField, Moment};
use crate::{Address, Binary, Conversion, Effect, Inst, Op, Scale, Storage, TagOp, Type, Value};

/// A barrier, once the function's tables know its routine.
#[derive(Clone, Copy)]
enum Action {
    Card(CardTable),
    Call { routine: Routine, takes_value: bool, when: Option<ContextField> },
    Store(Routine),
}

/// The values that an access takes out of memory and puts into it.
#[derive(Clone, Copy)]
pub(super) struct Moved {
    pub(super) loaded: Option<Value>,
    pub(super) stored: Option<Value>,
}

/// The host's answers so far.
#[derive(Default)]
pub(super) struct Answers(SmallVec<[(Access, Option<Action>); 12]>);

impl Rewriter<'_> {
    pub(super) fn load(
        &mut self,
        inst: Inst,
        storage: Storage,
        at: Address,
    ) -> Result<(), Refusal> {
        let moved = Moved { loaded: self.function.result(inst), stored: None };
        self.access(inst, storage, at, moved, |at| Op::Load(storage, at))
    }

    pub(super) fn store(
        &mut self,
        inst: Inst,
        storage: Storage,
        at: Address,
        value: Value,
    ) -> Result<(), Refusal> {
        let moved = Moved { loaded: None, stored: Some(value) };
        self.access(inst, storage, at, moved, |at| Op::Store(storage, at, value))
    }

    /// An exchange gets the barriers of a load and of a store, even if its comparison fails.
    #[inline]
    pub(super) fn access(
        &mut self,
        inst: Inst,
        storage: Storage,
        address: Address,
        Moved { loaded, stored }: Moved,
        op: impl Fn(Address) -> Op,
    ) -> Result<(), Refusal> {
        let (mut before, mut after) = ([None; 2], [None; 2]);
        if let Storage::Ref | Storage::Tagged = storage
            && self.job == Job::Everything
            && let Origin { region: Region::Outside(place), root, .. } =
                Origin::of_address(self.function, address)
        {
            let (ty, looks) = (storage.ty(), self.options.spare_barriers);
            let is_fresh = looks && self.is_fresh(root);
            let stores_no_object = looks && stored.is_some_and(|it| self.holds_no_object(it));
            let mut ask = |moment, value: Option<Value>| -> Result<_, Refusal> {
                let Some(value) = value else { return Ok(None) };
                let access = Access { moment, place, ty, is_fresh, stores_no_object };
                Ok(self.action(access)?.zip(Some(value)))
            };
            before = [ask(Moment::BeforeLoad, loaded)?, ask(Moment::BeforeStore, stored)?];
            after = [ask(Moment::AfterLoad, loaded)?, ask(Moment::AfterStore, stored)?];
        }
        if before.iter().chain(&after).all(Option::is_none) {
            self.replace(inst, op(address));
            return Ok(());
        }

        // The word's address is an ordinary byref, so it needs no place in the region.
        let word = self.word_address(address);
        let op = op(Address::from(word).unchecked());
        let is_replaced = matches!(before[1], Some((Action::Store(_), _)));
        if is_replaced && !matches!(op, Op::Store(..)) {
            return Err(format!(
                "the host's barrier makes a plain store, so `{}` cannot have it",
                op.name()
            ));
        }
        self.effect(Op::NoGcBegin);
        before.into_iter().flatten().for_each(|(action, value)| self.perform(action, word, value));
        if !is_replaced {
            self.replace(inst, op);
        }
        after.into_iter().flatten().for_each(|(action, value)| self.perform(action, word, value));
        self.effect(Op::NoGcEnd);
        Ok(())
    }

    /// Whether `object` was allocated at the last stopping place. In fully interruptible code, the next
    /// instruction is one too.
    fn is_fresh(&mut self, object: Value) -> bool {
        let Some((_, checked)) = self.newest.as_mut().filter(|it| it.0 == object) else {
            return false;
        };
        let since =
            &self.buffers.schedule[std::mem::replace(checked, self.buffers.schedule.len())..];
        let may_stop = |&inst: &Inst| {
            let op = self.function.op(inst);
            op.effect() == Effect::EndsBlock
                || op.call().is_some_and(|call| self.function[call.signature].collects)
        };
        self.newest.take_if(|_| since.iter().any(may_stop));
        self.newest.is_some() && self.options.interruptible == Interruptible::Partial
    }

    /// Whether a pointer is null or an immediate. A `tagged` constant can be nothing else.
    fn holds_no_object(&self, pointer: Value) -> bool {
        self.function.constant(pointer).is_some()
            || matches!(self.function.defining(pointer), Some(Op::Tag(TagOp::WrapBits, _)))
    }

    fn action(&mut self, access: Access) -> Result<Option<Action>, Refusal> {
        let Access { moment, ty, .. } = access;
        if let Some(&(_, known)) = self.barriers.0.iter().find(|it| it.0 == access) {
            return Ok(known);
        }
        let action = match self.host.barrier(access) {
            None => None,
            Some(Barrier::Card(cards)) => Some(Action::Card(cards)),
            Some(Barrier::Call { routine, .. } | Barrier::Store(routine))
                if routine.signature.collects =>
            {
                return Err(format!("the host's barrier `{}` must not collect", routine.symbol));
            }
            Some(Barrier::Store(routine)) if moment != Moment::BeforeStore => {
                return Err(format!(
                    "the host's barrier `{}` stores, so it must come before a store",
                    routine.symbol
                ));
            }
            Some(Barrier::Store(routine)) => {
                Some(Action::Store(self.import(routine, &[Type::Byref, ty], &[])?))
            }
            Some(Barrier::Call { routine, when }) => {
                let takes_value =
                    routine.signature.params.len() > 1 && moment != Moment::BeforeLoad;
                let params = &[Type::Byref, ty][..1 + usize::from(takes_value)];
                Some(Action::Call {
                    routine: self.import(routine, params, &[])?,
                    takes_value,
                    when,
                })
            }
        };
        self.barriers.0.push((access, action));
        Ok(action)
    }

    fn word_address(&mut self, mut address: Address) -> Value {
        if self.function.ty(address.base) == Type::I64 {
            address.base = self.convert(Conversion::FromRaw, Type::Byref, address.base);
        }
        match (self.function.ty(address.base), address.index(), address.offset()) {
            (Type::Byref, None, 0) => address.base,
            _ => self.emit(Op::AddressOf(address), Type::Byref),
        }
    }

    fn perform(&mut self, action: Action, word: Value, value: Value) {
        match action {
            Action::Card(cards) => self.mark_card(cards, word),
            Action::Store(routine) => {
                let call = self.call(routine, &[word, value]);
                self.effect(Op::Call(call));
            }
            Action::Call { routine, takes_value, when } => {
                let call = self.call(routine, &[word, value][..1 + usize::from(takes_value)]);
                let op = match when {
                    Some(flag) => Op::CallIf(self.load_context(Storage::I32, flag), call),
                    None => Op::Call(call),
                };
                self.effect(op);
            }
        }
    }

    fn mark_card(&mut self, cards: CardTable, word: Value) {
        let raw = self.convert(Conversion::ToRaw, Type::I64, word);
        let card = if cards.wraps {
            let low = self.convert(Conversion::Narrow, Type::I32, raw);
            let card = self.with_int(Binary::Shr, low, cards.shift.into());
            self.convert(Conversion::ZeroExtend, Type::I64, card)
        } else {
            self.with_int(Binary::Shr, raw, cards.shift.into())
        };
        let table = self.load_context(Storage::I64, cards.table);
        let dirty = self.int(Type::I32, cards.dirty.into());
        let mark = Address::from(table).indexed(card, Scale::One).unchecked();
        self.effect(Op::Store(Storage::U8, mark, dirty));
    }
}

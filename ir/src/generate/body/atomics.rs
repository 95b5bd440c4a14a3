//! Atomic accesses and fences.

use super::Body;
use crate::generate::kinds::Kind;
use crate::{Atomic, Order, Storage};

const WORDS: &[Storage] = &[Storage::Ref, Storage::Tagged, Storage::I32, Storage::I64];
const NARROW: &[Storage] = &[Storage::I8, Storage::U8, Storage::I16, Storage::U16];

impl Body<'_, '_, '_> {
    /// The result is often the only root of its object, and is used after a safepoint.
    pub(super) fn atomic(&mut self) {
        if self.choices.one_in(8) {
            let order = self.choices.pick(&Order::ALL[1..]);
            return self.emit().fence(order);
        }
        let op = self.choices.pick(Atomic::ALL);
        let element = match op {
            Atomic::Load | Atomic::Store if self.choices.one_in(3) => self.choices.pick(NARROW),
            Atomic::Add | Atomic::And | Atomic::Or => self.choices.pick(&WORDS[2..]),
            _ => self.choices.pick(WORDS),
        };
        let orders: Vec<_> = Order::ALL.iter().copied().filter(|order| order.suits(op)).collect();
        let (order, kind) = (self.choices.pick(&orders), Kind::held_by(element));

        let address = self.place(element);
        let mut operands: Vec<_> = (0..op.operands()).map(|_| self.value(kind)).collect();
        if op == Atomic::CompareExchange && self.choices.one_in(2) {
            operands[0] = self.emit().load(element, address);
        }
        let old = self.emit().atomic(op, element, address, &operands, order);
        self.perhaps_safepoint();
        if let Some(old) = old.filter(|_| !self.choices.one_in(4)) {
            self.observe(kind, old);
        }
        self.observe_at(element, address);
    }
}

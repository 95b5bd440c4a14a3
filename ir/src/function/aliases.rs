//! Values that have been found to stand for others, whose uses are updated in one walk at the end.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;

use crate::Value;

#[derive(Debug, Default)]
pub(crate) struct Aliases(SecondaryMap<Value, PackedOption<Value>>);

impl Aliases {
    pub(crate) fn clear(&mut self) {
        self.0.clear();
    }

    pub(crate) fn set(&mut self, old: Value, new: Value) {
        self.0[old] = self.get(new).into();
    }

    /// What a value stands for, once they are [settled](Self::settle).
    #[inline]
    pub(crate) fn get(&self, value: Value) -> Value {
        self.0[value].expand().unwrap_or(value)
    }

    /// An alias may lead to a value that got one later. This makes each lead to the last, and says
    /// whether there are any.
    pub(crate) fn settle(&mut self) -> bool {
        for first in self.0.keys() {
            let chain = std::iter::successors(Some(first), |&value| self.0[value].expand());
            let (last, mut value) = (chain.last().expect("it has a first"), first);
            while let Some(next) = self.0[value].expand() {
                (self.0[value], value) = (last.into(), next);
            }
        }
        !self.0.is_empty()
    }
}

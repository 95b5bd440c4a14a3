//! Names for people to read. They need not be unique, and the compiler never looks at them.

use cranelift_entity::{EntityRef, SecondaryMap};
use hashbrown::HashMap;

use crate::{Block, Slot, Symbol, Value};

#[derive(Clone, Debug, Default)]
pub(crate) struct Names {
    pub(crate) values: Table<Value>,
    pub(crate) blocks: Table<Block>,
    pub(crate) slots: Table<Slot>,
}

/// Each name is kept once, since all the values of a variable have its name.
#[derive(Clone, Debug)]
pub(crate) struct Table<K: EntityRef> {
    /// They count from 1.
    numbers: SecondaryMap<K, u32>,
    names: Vec<Symbol>,
    known: HashMap<Symbol, u32>,
}

impl<K: EntityRef> Default for Table<K> {
    fn default() -> Self {
        Self { numbers: SecondaryMap::new(), names: Vec::new(), known: HashMap::new() }
    }
}

impl<K: EntityRef> Table<K> {
    pub(crate) fn get(&self, key: K) -> Option<&Symbol> {
        self.numbers[key].checked_sub(1).map(|index| &self.names[index as usize])
    }

    pub(crate) fn set(&mut self, key: K, name: &Symbol) {
        self.numbers[key] = *self.known.entry_ref(name).or_insert_with(|| {
            self.names.push(name.clone());
            self.names.len() as u32
        });
    }
}

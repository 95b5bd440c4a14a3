//! Dense side tables whose memory outlives a function.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut, Range};

use cranelift_entity::EntityRef;

/// A row for each key. Unlike a `SecondaryMap`, it never grows on access.
pub(crate) struct Table<K, V> {
    rows: Vec<V>,
    key: PhantomData<K>,
}

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        Self { rows: Vec::new(), key: PhantomData }
    }
}

impl<K: EntityRef, V: Clone> Table<K, V> {
    pub(crate) fn reset(&mut self, len: usize, row: V) {
        refill(&mut self.rows, len, row);
    }

    pub(crate) fn reset_with(&mut self, len: usize, row: impl FnMut(K) -> V) {
        self.rows.clear();
        self.rows.extend((0..len).map(K::new).map(row));
    }

    pub(crate) fn len(&self) -> usize {
        self.rows.len()
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, key: K) -> Option<&mut V> {
        self.rows.get_mut(key.index())
    }
}

impl<K: EntityRef, V> Index<K> for Table<K, V> {
    type Output = V;

    #[inline]
    fn index(&self, key: K) -> &V {
        &self.rows[key.index()]
    }
}

impl<K: EntityRef, V> IndexMut<K> for Table<K, V> {
    #[inline]
    fn index_mut(&mut self, key: K) -> &mut V {
        &mut self.rows[key.index()]
    }
}

/// Replaces a vector's contents with `len` copies of `item`, keeping its memory.
pub(crate) fn refill<T: Clone>(vector: &mut Vec<T>, len: usize, item: T) {
    vector.clear();
    vector.resize(len, item);
}

/// Row `index` of a ragged table that is stored flat, given where each row starts.
#[inline]
pub(crate) fn span(starts: &[u32], index: usize) -> Range<usize> {
    starts[index] as usize..starts[index + 1] as usize
}

//! Many short lists in two flat vectors.

/// Items grouped by a dense key, each group in the order of its arrival.
#[derive(Debug)]
pub(crate) struct Grouped<T> {
    ends: Vec<u32>,
    items: Vec<T>,
}

impl<T> Default for Grouped<T> {
    fn default() -> Self {
        Self { ends: Vec::new(), items: Vec::new() }
    }
}

impl<T: Copy> Grouped<T> {
    /// Groups `pairs`, whose keys are less than `keys`, by a counting sort.
    pub(crate) fn new(keys: usize, pairs: impl Iterator<Item = (usize, T)> + Clone) -> Self {
        let mut grouped = Self::default();
        grouped.refill(keys, pairs);
        grouped
    }

    /// The same, in the memory that it has.
    pub(crate) fn refill(&mut self, keys: usize, pairs: impl Iterator<Item = (usize, T)> + Clone) {
        let Self { ends, items } = self;
        ends.clear();
        ends.resize(keys + 1, 0);
        items.clear();
        items.reserve(pairs.size_hint().0.max(keys));
        pairs.clone().for_each(|(key, item)| {
            ends[key + 1] += 1;
            items.push(item);
        });
        for key in 0..keys {
            ends[key + 1] += ends[key];
        }
        pairs.for_each(|(key, item)| {
            items[ends[key] as usize] = item;
            ends[key] += 1;
        });
    }

    #[inline]
    pub(crate) fn get(&self, key: usize) -> &[T] {
        let start = key.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        &self.items[start as usize..self.ends[key] as usize]
    }
}

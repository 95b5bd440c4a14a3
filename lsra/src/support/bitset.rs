//! Bit sets that cost time in proportion to their occupied words, not to their universe.

/// The members of a set that lie in `64 * chunk..64 * (chunk + 1)`.
#[derive(Clone, Copy, Default)]
pub(crate) struct Word {
    pub(crate) chunk: u32,
    pub(crate) bits: u64,
}

impl Word {
    /// The word whose only member is `member`.
    #[inline]
    pub(crate) fn of(member: u32) -> Self {
        Self { chunk: member / 64, bits: 1 << (member % 64) }
    }

    #[inline]
    fn members(mut self) -> impl Iterator<Item = u32> {
        std::iter::from_fn(move || {
            let bit = (self.bits != 0).then(|| self.bits.trailing_zeros())?;
            self.bits &= self.bits - 1;
            Some(self.chunk * 64 + bit)
        })
    }
}

/// A dense set that remembers which of its words it has touched.
#[derive(Default)]
pub(crate) struct BitSet {
    /// Each chunk's bits, and whether it is listed in `touched`.
    words: Vec<(u64, bool)>,
    touched: Vec<u32>,
}

impl BitSet {
    /// Empties the set, and makes room for the members below `universe`.
    pub(crate) fn reset(&mut self, universe: usize) {
        self.clear();
        self.words.resize(universe.div_ceil(64), (0, false));
    }

    #[inline]
    pub(crate) fn clear(&mut self) {
        while let Some(chunk) = self.touched.pop() {
            self.words[chunk as usize] = (0, false);
        }
    }

    #[inline]
    pub(crate) fn add(&mut self, word: Word) {
        let (bits, listed) = &mut self.words[word.chunk as usize];
        *bits |= word.bits;
        if !std::mem::replace(listed, true) {
            self.touched.push(word.chunk);
        }
    }

    #[inline]
    pub(crate) fn add_all(&mut self, words: &[Word]) {
        words.iter().for_each(|&word| self.add(word));
    }

    #[inline]
    pub(crate) fn insert(&mut self, member: u32) {
        self.add(Word::of(member));
    }

    #[inline]
    pub(crate) fn remove(&mut self, member: u32) {
        let word = Word::of(member);
        self.words[word.chunk as usize].0 &= !word.bits;
    }

    /// The members of `word` that are in this set too.
    #[inline]
    pub(crate) fn intersect(&self, word: Word) -> Word {
        Word { bits: word.bits & self.words[word.chunk as usize].0, ..word }
    }

    #[inline]
    pub(crate) fn contains(&self, member: u32) -> bool {
        self.intersect(Word::of(member)).bits != 0
    }

    /// Visits the members that `other` lacks.
    #[inline]
    pub(crate) fn for_each_not_in(&self, other: &Self, mut visit: impl FnMut(u32)) {
        for &chunk in &self.touched {
            let bits = self.words[chunk as usize].0 & !other.words[chunk as usize].0;
            Word { chunk, bits }.members().for_each(&mut visit);
        }
    }
}

//! A region filled with objects from its start, in which any word's object can be found.
//!
//! The space is divided into equal granules, and records for each the object that covers its first
//! word. A search starts there, so it reads at most one granule.

use std::cell::{Cell, RefCell};

use super::object::{Model, Object, Words};
use super::region::Region;
use crate::reference::Cause;

/// Positions and lengths are in words.
pub(super) struct Space {
    region: Region,
    granule: usize,
    used: Cell<usize>,
    /// The end of the last granule that an object has reached.
    reached: Cell<usize>,
    /// For each granule up to there, the header of the object that covers its first word.
    covering: RefCell<Vec<u32>>,
}

impl Space {
    pub(super) fn new(bytes: u64, granule_bytes: u64) -> Result<Self, Cause> {
        // The last word stays unused, so that one past the end of an object is never the start of
        // some other mapping.
        let region = Region::new((bytes + 8).next_multiple_of(granule_bytes))?;
        region.prefer_huge_pages();
        let (used, reached, covering) = Default::default();
        Ok(Self { region, granule: granule_bytes as usize / 8, used, reached, covering })
    }

    pub(super) fn region(&self) -> &Region {
        &self.region
    }

    /// All the words, used or not.
    pub(super) fn words(&self) -> &Words {
        self.region.words()
    }

    pub(super) fn used(&self) -> &Words {
        &self.words()[..self.used.get()]
    }

    pub(super) fn used_bytes(&self) -> u64 {
        8 * self.used.get() as u64
    }

    /// How far objects may be added without the space being told of each.
    pub(super) fn reached(&self) -> usize {
        self.reached.get()
    }

    /// Accounts for such objects, or for words that are left to them.
    pub(super) fn set_used(&self, used: usize) {
        self.used.set(used.min(self.reached.get()));
    }

    /// Takes the words for the next object, which must fit.
    #[inline(always)]
    pub(super) fn bump(&self, len: usize) -> &Words {
        let start = self.used.replace(self.used.get() + len);
        while self.reached.get() < start + len {
            self.covering.borrow_mut().push(start as u32);
            self.reached.set(self.reached.get() + self.granule);
        }
        &self.words()[start..start + len]
    }

    pub(super) fn clear(&self) {
        self.used.set(0);
        self.reached.set(0);
        self.covering.borrow_mut().clear();
    }

    /// The position of a header, at most a granule and an object before the used word at `index`.
    pub(super) fn header_near(&self, index: usize) -> usize {
        self.covering.borrow()[index / self.granule] as usize
    }

    /// The object that holds the word at `index`, if that is used and the space is not corrupt.
    pub(super) fn object_at<'a>(&self, model: Model<'a>, index: usize) -> Option<Object<'_, 'a>> {
        let used = self.used();
        used.get(index)?;
        let mut position = self.header_near(index);
        loop {
            let object = model.object(&used[position..])?;
            position += object.words.len();
            if position > index {
                return Some(object);
            }
        }
    }
}

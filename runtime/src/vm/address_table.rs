//! From an address to the value that owns it, for readers that may be signal handlers.
//!
//! A tree like a page table leads from each *granule* of 16 bytes to its one owner. A reader takes no
//! lock, and touches only nodes, which last as long as the table, and the owner of the address that
//! it asks about. So a value can be removed and freed while other threads look up others, with no
//! epochs or counts. The price is a word for each granule that has ever been owned.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::{array, fmt, ptr};

/// The bytes that share an owner.
pub(super) const GRANULE: u64 = 16;

/// The bits of an address that each level takes. Six levels and a granule make 64.
const LEVEL_BITS: u32 = 10;
const FAN_OUT: usize = 1 << LEVEL_BITS;

struct Leaf<T>([AtomicPtr<T>; FAN_OUT]);
struct Branch<Child>([OnceLock<Box<Child>>; FAN_OUT]);
type Root<T> = Branch<Branch<Branch<Branch<Branch<Leaf<T>>>>>>;

trait Node<T> {
    /// How many low bits of a granule's number it looks at.
    const BITS: u32;

    fn empty() -> Box<Self>;

    fn entry(&self, granule: u64) -> Option<&AtomicPtr<T>>;

    fn make_entry(&self, granule: u64) -> &AtomicPtr<T>;
}

impl<T> Node<T> for Leaf<T> {
    const BITS: u32 = LEVEL_BITS;

    fn empty() -> Box<Self> {
        Box::new(Self(array::from_fn(|_| AtomicPtr::default())))
    }

    fn entry(&self, granule: u64) -> Option<&AtomicPtr<T>> {
        Some(self.make_entry(granule))
    }

    fn make_entry(&self, granule: u64) -> &AtomicPtr<T> {
        &self.0[granule as usize % FAN_OUT]
    }
}

impl<T, Child: Node<T>> Node<T> for Branch<Child> {
    const BITS: u32 = Child::BITS + LEVEL_BITS;

    #[cold]
    fn empty() -> Box<Self> {
        Box::new(Self(array::from_fn(|_| OnceLock::new())))
    }

    fn entry(&self, granule: u64) -> Option<&AtomicPtr<T>> {
        self.0[(granule >> Child::BITS) as usize % FAN_OUT].get()?.entry(granule)
    }

    fn make_entry(&self, granule: u64) -> &AtomicPtr<T> {
        let child = &self.0[(granule >> Child::BITS) as usize % FAN_OUT];
        child.get_or_init(Child::empty).make_entry(granule)
    }
}

/// Values that own disjoint ranges of addresses.
pub(super) struct AddressTable<T> {
    root: Box<Root<T>>,
    /// Each value by its start, with its end. Only writers use it.
    owners: Mutex<BTreeMap<u64, (u64, Arc<T>)>>,
}

impl<T> AddressTable<T> {
    /// Adds a value, whose range is not empty and starts on a granule. If another value overlaps it,
    /// gives that one instead.
    pub(super) fn insert(&self, range: Range<u64>, value: T) -> Result<(), Arc<T>> {
        let mut owners = self.owners.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, (end, other))) = owners.range(..range.end).next_back()
            && *end > range.start
        {
            return Err(Arc::clone(other));
        }
        let value = Arc::new(value);
        self.point(range.clone(), Arc::as_ptr(&value));
        owners.insert(range.start, (range.end, value));
        Ok(())
    }

    /// Drops the value whose range has this start, and says whether there was one.
    ///
    /// # Safety
    /// No reference to that value may be in use, and no thread may be looking for it.
    pub(super) unsafe fn remove(&self, start: u64) -> bool {
        let mut owners = self.owners.lock().unwrap_or_else(PoisonError::into_inner);
        owners.remove(&start).inspect(|&(end, _)| self.point(start..end, ptr::null())).is_some()
    }

    /// The owner of the granule that holds `address`.
    #[inline]
    pub(super) fn get(&self, address: u64) -> Option<&T> {
        let owner = self.root.entry(address / GRANULE)?.load(Ordering::Acquire);
        // SAFETY: `owners` holds the value until `remove`, whose caller has ruled this use out.
        unsafe { owner.as_ref() }
    }

    fn point(&self, range: Range<u64>, owner: *const T) {
        for granule in range.start / GRANULE..range.end.div_ceil(GRANULE) {
            self.root.make_entry(granule).store(owner.cast_mut(), Ordering::Release);
        }
    }
}

impl<T> Default for AddressTable<T> {
    fn default() -> Self {
        Self { root: Root::empty(), owners: Mutex::default() }
    }
}

impl<T: fmt::Debug> fmt::Debug for AddressTable<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.owners.fmt(f)
    }
}

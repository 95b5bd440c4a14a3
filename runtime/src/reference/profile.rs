//! What the profiler hooks count.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fmt;
use std::hash::{BuildHasherDefault, Hasher};

use super::Cause;
use crate::vm::{CodeMap, Printable};

/// How often a function has called each profiler hook. Displays as one line of a report.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Calls {
    /// Its name.
    pub function: String,
    /// How often it began.
    pub entered: u64,
    /// How often it returned.
    pub left: u64,
    /// How often it ended in a tail call.
    pub tail_called: u64,
}

impl fmt::Display for Calls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { function, entered, left, tail_called } = self;
        let function = Printable(function);
        write!(f, "{function}: {entered} entered, {left} left, {tail_called} left by tail call")
    }
}

/// The counts, by the address of each function.
#[derive(Clone, Default)]
pub(super) struct Profile(HashMap<u64, Calls, BuildHasherDefault<AddressHasher>>);

impl Profile {
    /// The counts of the function at `address`. Only its first call searches the code map.
    #[inline]
    pub(super) fn of(&mut self, code: &CodeMap, address: u64) -> Result<&mut Calls, Cause> {
        Ok(match self.0.entry(address) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let function = code.find(address).filter(|found| found.entry() == address);
                let function = function.ok_or(Cause::NotAFunction(address))?.name().into();
                new.insert(Calls { function, ..Calls::default() })
            }
        })
    }

    /// Adds another thread's counts.
    pub(super) fn add(&mut self, other: &Self) {
        for (&address, more) in &other.0 {
            let new = || Calls { function: more.function.clone(), ..Calls::default() };
            let calls = self.0.entry(address).or_insert_with(new);
            calls.entered += more.entered;
            calls.left += more.left;
            calls.tail_called += more.tail_called;
        }
    }

    pub(super) fn sorted(&self) -> Vec<Calls> {
        let mut all: Vec<_> = self.0.iter().collect();
        all.sort_unstable_by_key(|&(address, calls)| (&calls.function, address));
        all.into_iter().map(|(_, calls)| calls.clone()).collect()
    }
}

/// One multiplication, since the keys are the loader's choice and no adversary's.
#[derive(Default)]
struct AddressHasher(u64);

impl Hasher for AddressHasher {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
    }

    fn write_u64(&mut self, word: u64) {
        self.0 = (self.0 ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(32);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

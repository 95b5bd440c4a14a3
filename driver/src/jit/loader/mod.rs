//! Code that comes and goes while the program runs.
//!
//! Every symbol has an *entry*: a veneer that jumps through a cell. Calls go there, and it is the
//! address of a function. So replacing a function is one atomic store, and no instruction that a
//! thread could be running ever changes. The old version is *retired*: it stays in the code map, and
//! the frames that are in it go on to their end.
//!
//! No thread can be stopped in a veneer, or between a call and the first instruction of its callee.
//! So once every thread is stopped, a retired version with no frame can never be entered again.

mod entries;
mod free_list;
mod gdb;
mod pages;
mod perf;

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::{Mutex, MutexGuard};

use rootwise_gcinfo::Arch;
use rootwise_ir::Symbol;
use rootwise_runtime::vm::{CodeMap, Stack, WalkError};

use self::entries::Entries;
use self::free_list::FreeList;
use self::pages::Pages;
use super::LoadError;
use crate::{Code, Reach, Target};

const TARGET: Target = Target::HOST.expect("this module is built only where code can run");

/// The settings of a [`Loader`]. Start from the default and set the fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LoaderOptions {
    /// The bytes of addresses to reserve for code: 128 MiB by default, which is also the most on
    /// arm64; elsewhere up to 1 GiB. It is rounded up to a multiple of 64 KiB, or of four pages if that
    /// is more. A quarter of it is kept for the entries of symbols.
    pub capacity: usize,
    /// Whether to name each function in `/tmp/perf-PID.map`, which `perf report` reads.
    pub perf: bool,
    /// Whether to tell gdb of each function. It can then name their frames, and unwind those that
    /// were compiled with [`Options::unwind`](crate::Options::unwind).
    pub gdb: bool,
}

impl Default for LoaderOptions {
    fn default() -> Self {
        Self { capacity: 128 << 20, perf: false, gdb: false }
    }
}

/// Holds a VM's compiled functions. Any thread may add, replace and remove them while others run.
///
/// Dropping it frees all the code.
#[derive(Debug)]
pub struct Loader {
    options: LoaderOptions,
    code_map: CodeMap,
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    current: HashMap<Symbol, Version>,
    retired: Vec<Version>,
    entries: Entries,
    free: FreeList,
    /// Freed while `perf` is on. It cannot tell two functions at one address apart, so these are
    /// used again only when there is no other room.
    resting: Vec<Range<u64>>,
    pages: Pages,
}

/// One compilation of a function, in memory.
#[derive(Debug)]
struct Version {
    place: Range<u64>,
    /// The symbols whose entries it holds on to, its own first.
    uses: Vec<Symbol>,
    gdb: Option<gdb::Registration>,
}

impl Loader {
    /// Reserves the addresses. Memory is taken only as it is needed.
    pub fn new(options: LoaderOptions) -> Result<Self, LoadError> {
        // Every call must reach every entry.
        let most = if TARGET.arch() == Arch::Arm64 { 128 << 20 } else { 1 << 30 };
        if options.capacity > most {
            return Err(LoadError::Capacity(most));
        }
        let quarter = options.capacity.div_ceil(4).max(1).next_multiple_of(pages::least_unit());
        let pages = Pages::reserve(4 * quarter, quarter)?;
        let Range { start, end } = pages.code();
        let veneers = start..start + quarter as u64;
        let state = State {
            current: HashMap::new(),
            retired: Vec::new(),
            free: FreeList::new(veneers.end..end),
            entries: Entries::new(veneers),
            resting: Vec::new(),
            pages,
        };
        Ok(Self { options, code_map: CodeMap::new(), state: Mutex::new(state) })
    }

    /// Gives the address of something outside the loader: a routine of the runtime, or data. The host
    /// must not call such a symbol [near](rootwise_ir::host::Host::is_near).
    pub fn import(&self, symbol: impl Into<Symbol>, address: u64) -> Result<(), LoadError> {
        let State { entries, pages, .. } = &mut *self.lock();
        entries.import(&symbol.into(), address, pages)
    }

    /// Loads functions, which may name each other, imports and earlier functions. An error loads none.
    ///
    /// One with the name of an earlier function replaces it, for every call from now on. That
    /// version is retired: frames that are in it go on, until [`sweep`](Self::sweep) finds none.
    /// The new version must have the signature that the callers of the old one expect.
    pub fn add(&self, functions: &[Code]) -> Result<(), LoadError> {
        let state = &mut *self.lock();
        state.check(functions)?;
        let (mut versions, mut mapped) = (Vec::with_capacity(functions.len()), 0);
        let loaded = self.write(state, functions, &mut versions).and_then(|()| {
            for (code, version) in functions.iter().zip(&versions) {
                self.code_map.add(&code.symbol.to_string(), version.place.start, &code.gc_info)?;
                mapped += 1;
            }
            Ok(())
        });
        if let Err(error) = loaded {
            // Any thread may have looked those up, so only a sweep can free them.
            state.retired.extend(versions.drain(..mapped));
            versions.into_iter().for_each(|version| self.release(state, version));
            return Err(error);
        }
        // New names first, so that no thread can reach one that leads nowhere.
        versions.sort_by_key(|version| state.current.contains_key(&version.uses[0]));
        for version in versions {
            let symbol = version.uses[0].clone();
            state.entries.redirect(&symbol, version.place.start, &state.pages);
            state.retired.extend(state.current.insert(symbol, version));
        }
        Ok(())
    }

    /// Retires a function with none to replace it, and says whether there was one. A call of it
    /// faults, until one of that name is added again.
    pub fn remove(&self, symbol: &str) -> bool {
        let state = &mut *self.lock();
        let Some(version) = state.current.remove(symbol) else { return false };
        state.entries.redirect(&version.uses[0], 0, &state.pages);
        state.retired.push(version);
        true
    }

    /// Frees each retired version that has no frame on these stacks, and gives how many it freed.
    ///
    /// # Safety
    /// These must be the stacks of all threads that are running the loader's code, and those must
    /// stay stopped. No other thread may look up a retired version in the [`code_map`](Self::code_map)
    /// meanwhile. Nothing that was found there for one may be used afterwards, nor the
    /// [`address`](Self::address) of a removed function.
    #[allow(unsafe_code, reason = "this unmaps code")]
    pub unsafe fn sweep<'a>(
        &'a self,
        stacks: impl IntoIterator<Item = &'a Stack<'a>>,
    ) -> Result<usize, WalkError> {
        let frames = stacks.into_iter().flat_map(|stack| stack.frames(&self.code_map));
        let running: HashSet<u64> =
            frames.map(|frame| Ok(frame?.function().entry())).collect::<Result<_, _>>()?;
        let state = &mut *self.lock();
        let is_dead = |version: &mut Version| !running.contains(&version.place.start);
        let dead: Vec<_> = state.retired.extract_if(.., is_dead).collect();
        let count = dead.len();
        for version in dead {
            // SAFETY: it has no frame and no entry leads to it, and the caller promises the rest.
            unsafe { self.code_map.remove(version.place.start) };
            self.release(state, version);
        }
        Ok(count)
    }

    /// Where to call a function. This stays the same when the function is replaced, and is what
    /// compiled code gets for its symbol.
    pub fn address(&self, symbol: &str) -> Option<u64> {
        let state = self.lock();
        state.current.get_key_value(symbol).map(|(symbol, _)| state.entries.veneer(symbol))
    }

    /// Every version that has not been freed, for the stack walker.
    pub fn code_map(&self) -> &CodeMap {
        &self.code_map
    }

    /// Puts the functions in memory, where nothing leads to them yet. Even after an error, `versions`
    /// has all that was taken.
    fn write(
        &self,
        state: &mut State,
        functions: &[Code],
        versions: &mut Vec<Version>,
    ) -> Result<(), LoadError> {
        let mut contents = Vec::with_capacity(functions.len());
        for code in functions {
            let place = state.place(code)?;
            let version = versions.push_mut(Version { place, uses: Vec::new(), gdb: None });
            let mut seen = HashSet::new();
            let named = code.relocations.iter().map(|relocation| &relocation.symbol);
            for symbol in [&code.symbol].into_iter().chain(named).filter(|&it| seen.insert(it)) {
                state.entries.hold(symbol, &mut state.pages)?;
                version.uses.push(symbol.clone());
            }
            let start = version.place.start;
            contents.push((start, state.relocated(code, start)?));
        }
        state.pages.write(&mut contents)?;
        let placed = || functions.iter().zip(versions.iter().map(|version| version.place.start));
        if self.options.perf {
            perf::name(placed()).map_err(LoadError::PerfMap)?;
        }
        if self.options.gdb {
            for (code, version) in functions.iter().zip(versions) {
                version.gdb = Some(gdb::Registration::new(TARGET, code, version.place.start));
            }
        }
        Ok(())
    }

    /// Gives up what a version holds. It must be out of every thread's reach, and not in the code map.
    fn release(&self, state: &mut State, Version { place, uses, gdb }: Version) {
        drop(gdb);
        uses.iter().for_each(|symbol| state.entries.release(symbol));
        if self.options.perf { state.resting.push(place) } else { state.give_back(place) }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("the loader does not panic")
    }
}

impl State {
    fn check(&self, functions: &[Code]) -> Result<(), LoadError> {
        let mut own = HashSet::new();
        for Code { symbol, arch, .. } in functions {
            if *arch != TARGET.arch() {
                return Err(LoadError::WrongTarget(symbol.clone()));
            } else if !own.insert(symbol) || self.entries.is_import(symbol) {
                return Err(LoadError::Duplicate(symbol.clone()));
            }
        }
        for code in functions {
            for relocation in &code.relocations {
                let (symbol, reach) = (&relocation.symbol, relocation.kind.reach());
                let is_import = self.entries.is_import(symbol);
                let error = match reach {
                    Reach::ThreadLocal => LoadError::ThreadLocal,
                    Reach::Direct if is_import => LoadError::OutOfReach,
                    _ if is_import || own.contains(symbol) || self.current.contains_key(symbol) => {
                        continue;
                    }
                    _ => LoadError::Undefined,
                };
                return Err(error(code.symbol.clone(), symbol.clone()));
            }
        }
        Ok(())
    }

    fn place(&mut self, code: &Code) -> Result<Range<u64>, LoadError> {
        let bytes = code.bytes.len().max(1).next_multiple_of(Code::ALIGNMENT) as u64;
        let found = self.free.take(bytes).or_else(|| {
            std::mem::take(&mut self.resting).into_iter().for_each(|place| self.give_back(place));
            self.free.take(bytes)
        });
        found.ok_or_else(|| LoadError::Full(code.symbol.clone()))
    }

    fn give_back(&mut self, place: Range<u64>) {
        let unused = self.free.give(place.clone());
        self.pages.discard(place, unused);
    }

    fn relocated(&self, code: &Code, start: u64) -> Result<Vec<u8>, LoadError> {
        let mut bytes = code.bytes.clone();
        for relocation in &code.relocations {
            let target = match relocation.kind.reach() {
                Reach::Cell => self.entries.address_cell(&relocation.symbol, &self.pages),
                _ => self.entries.veneer(&relocation.symbol),
            };
            let place = &mut bytes[relocation.offset as usize..];
            let at = start + u64::from(relocation.offset);
            let target = target.wrapping_add_signed(relocation.addend.into());
            let too_far = |_| LoadError::OutOfReach(code.symbol.clone(), relocation.symbol.clone());
            relocation.kind.apply(place, at, target).map_err(too_far)?;
        }
        Ok(bytes)
    }
}

//! From an address to the function that holds it.

use std::ops::Range;
use std::sync::Arc;

use rootwise_gcinfo::{Activation, DecodeError, Frame, GcInfo, LiveRoots, section};

use super::WalkError;
use super::address_table::{AddressTable, GRANULE};

/// A fault below this address comes from a null pointer and a small offset.
const NULL_PAGE: u64 = 4096;

/// The compiled functions of a VM, by address.
///
/// Any thread may add one at any time. A lookup takes constant time and no lock, so a signal handler
/// may make one.
#[derive(Debug, Default)]
pub struct CodeMap {
    /// The parts of each function, in ascending order.
    functions: AddressTable<Vec<Function>>,
}

/// The main part of a compiled function, or one of its funclets, placed in memory.
#[derive(Debug)]
pub struct Function {
    whole: Arc<Whole>,
    funclet: Option<u32>,
    code: Range<u64>,
    /// Decoded once, since every walk needs it.
    pub(super) frame: Frame,
    pub(super) has_inlined_calls: bool,
}

/// What the parts of a function share.
#[derive(Debug)]
struct Whole {
    name: Box<str>,
    entry: u64,
    gc_info: Box<[u8]>,
    funclets: u32,
}

/// Why a function cannot join a [`CodeMap`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CodeMapError {
    /// The named function's GC info does not decode.
    #[error("bad GC info for `{0}`: {1}")]
    GcInfo(String, DecodeError),
    /// A part of the named function is empty, out of order, or runs past the end of the address space.
    #[error("`{0}` occupies no valid range of addresses")]
    Range(String),
    /// The named function does not start at a multiple of 16.
    #[error("`{0}` does not start at a multiple of {GRANULE}")]
    Misaligned(String),
    /// The first function's code overlaps the second's.
    #[error("the code of `{0}` overlaps `{1}`")]
    Overlap(String, String),
    /// A section of GC info cannot be read.
    #[error(transparent)]
    Section(#[from] section::Error),
}

impl CodeMap {
    /// A map of no functions.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the function whose code begins at `start`, a multiple of 16, with its funclets. Its encoded
    /// GC info gives their lengths. An error adds nothing.
    pub fn add(&self, name: &str, start: u64, gc_info: &[u8]) -> Result<(), CodeMapError> {
        let bad_info = |error| CodeMapError::GcInfo(name.into(), error);
        let main = GcInfo::parse(gc_info).map_err(bad_info)?;
        let funclets = main.funclet_count().map_err(bad_info)?;
        let whole = Whole { name: name.into(), entry: start, gc_info: gc_info.into(), funclets };
        let whole = Arc::new(whole);
        let mut parts: Vec<Function> = Vec::new();
        let mut add_part = |funclet, offset: u32, info: GcInfo<'_>| {
            let start = start.checked_add(offset.into());
            let code = start
                .and_then(|start| Some(start..start.checked_add(info.code_len().into())?))
                .filter(|code| parts.last().is_none_or(|last| last.code.end <= code.start))
                .filter(|code| !code.is_empty())
                .ok_or_else(|| CodeMapError::Range(name.into()))?;
            let frame = info.frame().map_err(bad_info)?;
            let has_inlined_calls = info.has_inlined_calls().map_err(bad_info)?;
            parts.push(Function {
                whole: Arc::clone(&whole),
                funclet,
                code,
                frame,
                has_inlined_calls,
            });
            Ok::<_, CodeMapError>(())
        };
        add_part(None, 0, main)?;
        for index in 0..funclets {
            let part = main.funclet(index).map_err(bad_info)?;
            add_part(part.funclet, part.offset, part.info)?;
        }

        if !start.is_multiple_of(GRANULE) {
            return Err(CodeMapError::Misaligned(name.into()));
        }
        let inserted = self.functions.insert(start..parts[parts.len() - 1].code.end, parts);
        inserted.map_err(|other| CodeMapError::Overlap(name.into(), other[0].name().into()))
    }

    /// Forgets the function that begins at `start`, and says whether there was one.
    ///
    /// # Safety
    /// No [`Function`] that was found for it may be used again, and no other thread may be looking up an
    /// address in it. They may look up any other.
    pub unsafe fn remove(&self, start: u64) -> bool {
        // SAFETY: as the caller promises.
        unsafe { self.functions.remove(start) }
    }

    /// Adds the functions of a linked [`section`], whose first byte has this address. After an error,
    /// those before it have been added.
    pub fn add_section(&self, bytes: &[u8], address: u64) -> Result<(), CodeMapError> {
        section::functions(bytes, address).try_for_each(|function| {
            let section::Function { name, address, gc_info, .. } = function?;
            self.add(name, address, gc_info)
        })
    }

    /// The function or funclet that holds the byte at `address`.
    pub fn find(&self, address: u64) -> Option<&Function> {
        let parts = self.functions.get(address)?;
        let part = parts.get(parts.partition_point(|part| part.code.end <= address))?;
        part.code.contains(&address).then_some(part)
    }

    /// The function that made a call. A call that never returns may be its last instruction.
    pub fn find_caller(&self, return_address: u64) -> Option<&Function> {
        self.find(return_address.wrapping_sub(1))
    }

    /// Where to go on after the instruction at `pc` has faulted at `address`, if that was a null
    /// check. Only the program counter is to be changed. A signal handler may call this.
    pub fn null_stub(&self, pc: u64, address: u64) -> Option<u64> {
        let function = self.find(pc).filter(|_| address < NULL_PAGE)?;
        let stub = function.info().ok()?.fault_stub(function.offset(pc)).ok()??;
        Some(function.code.start + u64::from(stub))
    }

    pub(super) fn find_stopped(&self, pc: u64, activation: Activation) -> Option<&Function> {
        match activation {
            Activation::Active => self.find(pc),
            Activation::Caller => self.find_caller(pc),
        }
    }
}

impl Function {
    /// The name that it was added under. A funclet has its function's.
    pub fn name(&self) -> &str {
        &self.whole.name
    }

    /// The address at which the whole function starts.
    pub fn entry(&self) -> u64 {
        self.whole.entry
    }

    /// Which funclet this is; `None` for a main part.
    pub fn funclet(&self) -> Option<u32> {
        self.funclet
    }

    /// The addresses of this part's code.
    pub fn code(&self) -> Range<u64> {
        self.code.clone()
    }

    /// The encoded GC info of the whole function.
    pub fn gc_info(&self) -> &[u8] {
        &self.whole.gc_info
    }

    /// This part's GC info.
    #[inline(always)]
    pub fn info(&self) -> Result<GcInfo<'_>, DecodeError> {
        let main = self.main_info()?;
        self.funclet.map_or(Ok(main), |index| Ok(main.funclet(index)?.info))
    }

    #[inline(always)]
    pub(super) fn main_info(&self) -> Result<GcInfo<'_>, DecodeError> {
        GcInfo::parse(self.gc_info())
    }

    pub(super) fn has_handlers(&self) -> bool {
        self.whole.funclets > 0
    }

    pub(super) fn bad_info(&self) -> impl FnOnce(DecodeError) -> WalkError {
        |error| WalkError::GcInfo { function: self.name().into(), error }
    }

    /// The offset of an address within the code, or at its end.
    pub(super) fn offset(&self, pc: u64) -> u32 {
        (pc - self.code.start) as u32
    }

    /// The roots at `pc`, or `None` if that is not a stopping place.
    pub(super) fn roots(
        &self,
        pc: u64,
        activation: Activation,
    ) -> Result<Option<LiveRoots<'_>>, DecodeError> {
        self.info()?.lookup(self.offset(pc), activation)
    }
}

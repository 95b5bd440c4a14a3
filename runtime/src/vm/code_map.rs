//! From an address to the function that holds it.

use std::ops::Range;

use rootwise_gcinfo::{Activation, DecodeError, Frame, GcInfo, LiveRoots, section};

/// The compiled functions of a VM, by address.
#[derive(Debug, Default)]
pub struct CodeMap {
    /// Ascending and disjoint.
    functions: Vec<Function>,
}

/// A compiled function, placed in memory.
#[derive(Debug)]
pub struct Function {
    name: Box<str>,
    code: Range<u64>,
    gc_info: Box<[u8]>,
    /// Decoded once, since every walk needs it.
    pub(super) frame: Frame,
}

/// Why a function cannot join a [`CodeMap`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CodeMapError {
    /// The named function's GC info does not decode.
    #[error("bad GC info for `{0}`: {1}")]
    GcInfo(String, DecodeError),
    /// The named function is empty, or runs past the end of the address space.
    #[error("`{0}` occupies no valid range of addresses")]
    Range(String),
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

    /// Adds the function whose code begins at `start`. Its encoded GC info gives its length.
    pub fn add(&mut self, name: &str, start: u64, gc_info: &[u8]) -> Result<(), CodeMapError> {
        let (len, frame) = GcInfo::parse(gc_info)
            .and_then(|info| Ok((info.code_len(), info.frame()?)))
            .map_err(|error| CodeMapError::GcInfo(name.into(), error))?;
        let end = start.checked_add(len.into()).filter(|&end| end > start);
        let code = start..end.ok_or_else(|| CodeMapError::Range(name.into()))?;

        let at = self.first_ending_after(start);
        if let Some(next) = self.functions.get(at).filter(|next| next.code.start < code.end) {
            return Err(CodeMapError::Overlap(name.into(), next.name().into()));
        }
        let function = Function { name: name.into(), code, gc_info: gc_info.into(), frame };
        self.functions.insert(at, function);
        Ok(())
    }

    /// Adds the functions of a linked [`section`], whose first byte has this address. After an error,
    /// those before it have been added.
    pub fn add_section(&mut self, bytes: &[u8], address: u64) -> Result<(), CodeMapError> {
        section::functions(bytes, address).try_for_each(|function| {
            let section::Function { name, address, gc_info, .. } = function?;
            self.add(name, address, gc_info)
        })
    }

    /// The function that holds the byte at `address`.
    pub fn find(&self, address: u64) -> Option<&Function> {
        let function = self.functions.get(self.first_ending_after(address))?;
        function.code.contains(&address).then_some(function)
    }

    /// The function that made a call. A call that never returns may be its last instruction.
    pub fn find_caller(&self, return_address: u64) -> Option<&Function> {
        self.find(return_address.wrapping_sub(1))
    }

    fn first_ending_after(&self, address: u64) -> usize {
        self.functions.partition_point(|function| function.code.end <= address)
    }
}

impl Function {
    /// The name that it was added under.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The addresses of its code.
    pub fn code(&self) -> Range<u64> {
        self.code.clone()
    }

    /// Its encoded GC info.
    pub fn gc_info(&self) -> &[u8] {
        &self.gc_info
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
        GcInfo::parse(&self.gc_info)?.lookup(self.offset(pc), activation)
    }
}

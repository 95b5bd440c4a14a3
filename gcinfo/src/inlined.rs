//! The frames that a stack trace shows, though inlining has removed them from the stack.

use core::ops::Range;

/// A call whose callee's code stands in its caller's. Each part numbers its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InlinedCall {
    /// The callee's name, as bytes of the part's names.
    pub name: Range<u32>,
    /// The front end's number for the place of the call.
    pub position: Option<u32>,
    /// The inlined call that this one lies in. Its index is lower.
    pub outer: Option<u32>,
}

/// Says which inlined call the real calls lie in, from one return address up to the next stretch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stretch {
    /// The first return address.
    pub offset: u32,
    /// The innermost inlined call; `None` for the function's own code.
    pub call: Option<u32>,
}

/// What has been inlined into one part.
#[cfg(feature = "alloc")]
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Inlining {
    /// By strictly ascending offset. What comes before the first is the function's own code.
    pub stretches: alloc::vec::Vec<Stretch>,
    /// The calls that those name, and the ones around them.
    pub calls: alloc::vec::Vec<InlinedCall>,
    /// The callees' names, end to end.
    pub names: alloc::string::String,
}

#[cfg(feature = "alloc")]
impl Inlining {
    pub(crate) const NONE: Self = Self {
        stretches: alloc::vec::Vec::new(),
        calls: alloc::vec::Vec::new(),
        names: alloc::string::String::new(),
    };

    pub(crate) fn clear(&mut self) {
        self.stretches.clear();
        self.calls.clear();
        self.names.clear();
    }
}

impl InlinedCall {
    /// Its row: the name's start and length, whether it has a position, that, and `outer` + 1.
    #[cfg(feature = "alloc")]
    pub(crate) fn row(&self) -> [u32; 5] {
        let Self { name, position, outer } = self;
        let (len, outer) = (name.end - name.start, outer.map_or(0, |index| index + 1));
        [name.start, len, position.is_some().into(), position.unwrap_or(0), outer]
    }

    pub(crate) fn from_row([start, len, has_position, position, outer]: [u32; 5]) -> Option<Self> {
        let (name, position) =
            (start..start.checked_add(len)?, (has_position != 0).then_some(position));
        Some(Self { name, position, outer: outer.checked_sub(1) })
    }
}

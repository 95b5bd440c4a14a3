//! How a tagged word holds a ref.

/// A tagged word is a ref, possibly null, when `word & mask == tag`. The pointer is `word ^ tag`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tagging {
    mask: u64,
    tag: u64,
}

impl Tagging {
    /// The default: mask 7 and tag 1, so that a zero word is an immediate.
    pub const LOW_BITS: Self = Self { mask: 7, tag: 1 };

    /// The scheme with this mask and tag, unless the tag has a bit outside the mask, or the mask
    /// has one that the address of an object may need (3 to 46).
    pub const fn new(mask: u64, tag: u64) -> Option<Self> {
        const ADDRESS_BITS: u64 = (1 << 47) - 8;
        if tag & !mask == 0 && mask & ADDRESS_BITS == 0 { Some(Self { mask, tag }) } else { None }
    }

    /// The bits that tell a ref from an immediate.
    pub const fn mask(self) -> u64 {
        self.mask
    }

    /// Their value in a ref.
    pub const fn tag(self) -> u64 {
        self.tag
    }

    /// The ref in `word`, unless it is an immediate.
    pub const fn pointer(self, word: u64) -> Option<u64> {
        if word & self.mask == self.tag { Some(word ^ self.tag) } else { None }
    }
}

impl Default for Tagging {
    fn default() -> Self {
        Self::LOW_BITS
    }
}

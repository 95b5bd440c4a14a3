//! CoreCLR's numbers: groups of value bits, lowest first, each followed by a bit for "more".

use crate::read::bits::Bits;

/// No field needs more value bits than this.
const MAX_BITS: u32 = 40;

/// What a longer number reads as: too large for any use, yet safe to add and to scale.
const TOO_LARGE: u64 = 1 << 50;

impl Bits<'_> {
    /// An unsigned number in groups of `width` value bits.
    #[inline(always)]
    pub(super) fn groups(&mut self, width: u32) -> u64 {
        self.groups_and_len(width).0
    }

    /// A number in two's complement, whose sign is its last value bit.
    #[inline(always)]
    pub(super) fn signed_groups(&mut self, width: u32) -> i64 {
        let (value, len) = self.groups_and_len(width);
        (value << (u64::BITS - len)) as i64 >> (u64::BITS - len)
    }

    #[inline(always)]
    fn groups_and_len(&mut self, width: u32) -> (u64, u32) {
        let (mut value, mut len) = (0, 0);
        while len < MAX_BITS {
            let group = self.fixed(width + 1);
            value |= (group & !(1 << width)) << len;
            len += width;
            if group >> width == 0 {
                return (value, len);
            }
        }
        (TOO_LARGE, u64::BITS)
    }
}

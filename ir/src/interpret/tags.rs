//! Tagged words, in the host's encoding.

use super::Cause;
use super::memory::{OFFSET_BITS, REGION_BITS};
use super::stop::fault;
use crate::TagOp;
use crate::host::TagScheme;

/// A [`TagScheme`], and where under it a word has room for an object's number.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tags {
    scheme: TagScheme,
    /// How far right of its place in an address the number lies.
    shift: u32,
}

impl Tags {
    pub(super) fn new(scheme: TagScheme) -> Result<Self, Cause> {
        let number = u64::MAX << OFFSET_BITS;
        match (0..=OFFSET_BITS).find(|shift| (number >> shift) & scheme.mask == 0) {
            Some(shift) if scheme.ref_tag & !scheme.mask == 0 => Ok(Self { scheme, shift }),
            Some(_) => Err(Cause::Refused("the tag of a ref has bits outside the mask".into())),
            None => Err(Cause::Refused(
                format!("the tag mask must leave {REGION_BITS} adjacent bits for an address")
                    .into(),
            )),
        }
    }

    /// The `ref` in a word, if it holds one.
    #[inline]
    pub(super) fn unwrap(self, word: u64) -> Option<u64> {
        self.scheme.is_ref(word).then(|| (word ^ self.scheme.ref_tag) << self.shift)
    }

    /// A constant may be an immediate or a wrapped null, but objects move.
    pub(super) fn check_constant(self, word: u64) -> Result<u64, Cause> {
        match self.scheme.is_ref(word) && word != self.scheme.ref_tag {
            true => fault!("the tagged constant {word:#x} has the tag of a ref"),
            false => Ok(word),
        }
    }

    #[inline]
    pub(super) fn apply(self, op: TagOp, a: u64) -> Result<u64, Cause> {
        let is_ref = self.scheme.is_ref(a);
        match op {
            TagOp::IsRef => Ok(is_ref.into()),
            TagOp::TagOf => Ok(a & self.scheme.mask),
            TagOp::WrapRef => Ok((a >> self.shift) ^ self.scheme.ref_tag),
            TagOp::UnwrapRef => {
                self.unwrap(a).map_or_else(|| fault!("`{op}` is given the immediate {a:#x}"), Ok)
            }
            TagOp::WrapBits if is_ref => {
                fault!("`{op}` is given {a:#x}, which has the tag of a ref")
            }
            TagOp::UnwrapBits if is_ref => fault!("`{op}` is given a word that holds a ref"),
            TagOp::WrapBits | TagOp::UnwrapBits => Ok(a),
        }
    }
}

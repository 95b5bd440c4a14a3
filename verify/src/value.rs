//! What the verifier knows about one register or stack word.
//!
//! The usable values are ordered by how little is known, and paths meet in the least one above
//! both. Anything else meets as junk.
//!
//! ```text
//! Zero < NullBased < Scalar < Derived      Zero < Ref < Interior
//!           Loaded < Scalar                Zero < Tagged
//!           Resume < Scalar
//!
//! NullBased < InFrame < Anywhere           Frame(n) < InFrame
//! NullBased < Interior < Anywhere         Parent(n) < InFrame
//! ```
//!
//! Address arithmetic is monotone in this order, which is why `NullBased` exists: zero plus eight
//! may be an integer or a field of null, and a loop's first round must not decide which.

use rootwise_gcinfo::{Kind, Reg};

use crate::words::Packed;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Value {
    /// A stack word that some path has not written.
    Unwritten,
    /// What a call clobbered, or what paths disagree about.
    Junk,
    /// What a collection may have left out of date.
    Stale(Was),
    /// Computed from a bad value. It passes for anything, since its cause is already a finding.
    Excused,
    /// Null, the integer zero and a harmless tagged word, all at once.
    Zero,
    /// Zero plus integers: an integer, or an interior pointer off null.
    NullBased,
    /// An integer loaded since the last stopping place, as an allocation cursor must be.
    Loaded,
    /// In a catch, the address of one of its resumes.
    Resume,
    Scalar,
    Ref,
    Interior,
    Tagged,
    /// The caller's stack pointer plus this many bytes.
    Frame(i32),
    /// In a funclet, the stack pointer of the main part's caller plus this many bytes.
    Parent(i32),
    /// Some address in the frame, or in the parent's. Like the frame, it does not move.
    InFrame,
    /// An interior pointer that is in the frame on some path.
    Anywhere,
    /// An integer that depends on where an object is.
    Derived,
    /// The caller's value of this register, which may be a pointer.
    Saved(Reg),
    /// The caller's value of this float register.
    SavedFloat(Reg),
    ReturnAddress,
}

/// What a stale value was before the collection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Was {
    Pointer(Kind),
    Derived,
    Saved,
}

use Value::*;

impl Value {
    /// Any value of a kind, where `None` is a scalar.
    pub(crate) fn of(kind: Option<Kind>) -> Self {
        match kind {
            None => Scalar,
            Some(Kind::Ref) => Ref,
            Some(Kind::Interior) => Interior,
            Some(Kind::Tagged) => Tagged,
        }
    }

    /// The address at an offset in the frame, which no frame has if it is out of range.
    pub(crate) fn frame(offset: i64) -> Self {
        offset.try_into().map_or(Junk, Frame)
    }

    /// Whether this may stand where a value of `kind` is expected.
    pub(crate) fn fits(self, kind: Option<Kind>) -> bool {
        match (self, kind) {
            (Zero | Excused, _) => true,
            (_, None) => self.is_integer(),
            (_, Some(Kind::Ref)) => self == Ref,
            (_, Some(Kind::Interior)) => self.may_be_address(),
            (_, Some(Kind::Tagged)) => self == Tagged,
        }
    }

    /// Whether an instruction may do more with this than copy it.
    pub(crate) fn is_usable(self) -> bool {
        !matches!(self, Unwritten | Junk | Stale(_) | Saved(_) | SavedFloat(_) | ReturnAddress)
    }

    fn is_dead(self) -> bool {
        matches!(self, Unwritten | Junk | Stale(_))
    }

    fn is_integer(self) -> bool {
        matches!(self, Zero | NullBased | Loaded | Resume | Scalar)
    }

    fn is_address(self) -> bool {
        matches!(self, Ref | Interior) || self.may_be_in_frame()
    }

    /// Whether some path made this from the stack pointer. One that came through the program's
    /// memory or a callee is not seen.
    pub(crate) fn may_be_in_frame(self) -> bool {
        matches!(self, Frame(_) | Parent(_) | InFrame | Anywhere)
    }

    /// Whether this is one known address in the frame, or in the parent's.
    pub(crate) fn is_known_place(self) -> bool {
        matches!(self, Frame(_) | Parent(_))
    }

    fn may_be_address(self) -> bool {
        self.is_address() || matches!(self, Zero | NullBased)
    }

    /// What a location holds if it may hold either. Of two dead values the first stays: both are
    /// true of some path, and a change would only send the analysis round a loop again.
    #[inline]
    pub(crate) fn join(self, other: Self) -> Self {
        match (self, other) {
            _ if self == other || self.is_dead() => self,
            _ if other.is_dead() => other,
            (Excused, value) | (value, Excused) => value,
            (a, b) if !a.is_usable() || !b.is_usable() => Junk,
            (Zero | NullBased, Zero | NullBased) => NullBased,
            (a, b) if a.is_integer() && b.is_integer() => Scalar,
            (Derived, value) | (value, Derived) if value.is_integer() => Derived,
            (Zero, value @ (Ref | Tagged)) | (value @ (Ref | Tagged), Zero) => value,
            (a, b) if !a.may_be_address() || !b.may_be_address() => Junk,
            (a, b) if !a.may_be_in_frame() && !b.may_be_in_frame() => Interior,
            (Ref | Interior | Anywhere, _) | (_, Ref | Interior | Anywhere) => Anywhere,
            _ => InFrame,
        }
    }

    /// What this is after a collection that was not told about it.
    #[inline]
    pub(crate) fn unreported(self) -> Self {
        match self {
            Ref => Stale(Was::Pointer(Kind::Ref)),
            Interior | Anywhere => Stale(Was::Pointer(Kind::Interior)),
            Tagged => Stale(Was::Pointer(Kind::Tagged)),
            Derived => Stale(Was::Derived),
            Saved(_) => Stale(Was::Saved),
            Loaded => Scalar,
            Unwritten | Junk | Stale(_) | Excused | Zero | NullBased | Resume | Scalar
            | Frame(_) | Parent(_) | InFrame | SavedFloat(_) | ReturnAddress => self,
        }
    }

    /// The sum of a usable value and a constant.
    pub(crate) fn offset(self, bytes: i32) -> Self {
        match self {
            _ if bytes == 0 => self,
            Frame(offset) => offset.checked_add(bytes).map_or(InFrame, Frame),
            Parent(offset) => offset.checked_add(bytes).map_or(InFrame, Parent),
            _ => self.sum(Scalar),
        }
    }

    /// The sum of two usable values.
    pub(crate) fn sum(self, other: Self) -> Self {
        let (base, offset) = if other.is_integer() { (self, other) } else { (other, self) };
        match (base, offset) {
            (Excused, _) | (_, Excused) => Excused,
            _ if !offset.is_integer() => Derived,
            (Ref | Interior, _) => Interior,
            (Frame(_) | Parent(_) | InFrame, _) => InFrame,
            (Anywhere, _) => Anywhere,
            (Tagged | Derived, _) => Derived,
            (Zero | NullBased, _) | (_, Zero | NullBased) => NullBased,
            _ => Scalar,
        }
    }

    /// The difference of two usable values. Whatever may be null counts as a pointer here.
    pub(crate) fn difference(self, other: Self) -> Self {
        match other {
            _ if self.may_be_address() && other.may_be_address() => Scalar,
            Loaded | Resume | Scalar => self.sum(other),
            _ => self.mix(other),
        }
    }

    /// The result of any other arithmetic on two usable values.
    pub(crate) fn mix(self, other: Self) -> Self {
        match (self, other) {
            (Excused, _) | (_, Excused) => Excused,
            _ if self.is_integer() && other.is_integer() => Scalar,
            _ => Derived,
        }
    }
}

/// A value in a stack word. It forgets the details that only a register needs.
impl Packed for Value {
    #[inline]
    fn pack(self) -> u8 {
        match self {
            Unwritten => 0,
            Junk => 1,
            Stale(Was::Pointer(Kind::Ref)) => 2,
            Stale(Was::Pointer(Kind::Interior)) => 3,
            Stale(Was::Pointer(Kind::Tagged)) => 4,
            Stale(Was::Derived) => 5,
            Stale(Was::Saved) => 6,
            Excused => 7,
            Zero => 8,
            NullBased => 9,
            Loaded | Scalar => 10,
            Ref => 11,
            Interior => 12,
            Tagged => 13,
            Frame(_) | Parent(_) | InFrame => 14,
            Derived => 15,
            ReturnAddress => 16,
            Anywhere => 17,
            Resume => 18,
            Saved(reg) => 19 + reg.number(),
            SavedFloat(reg) => 51 + reg.number(),
        }
    }

    #[inline]
    fn unpack(byte: u8) -> Self {
        const PLAIN: [Value; 19] = [
            Unwritten,
            Junk,
            Stale(Was::Pointer(Kind::Ref)),
            Stale(Was::Pointer(Kind::Interior)),
            Stale(Was::Pointer(Kind::Tagged)),
            Stale(Was::Derived),
            Stale(Was::Saved),
            Excused,
            Zero,
            NullBased,
            Scalar,
            Ref,
            Interior,
            Tagged,
            InFrame,
            Derived,
            ReturnAddress,
            Anywhere,
            Resume,
        ];
        match byte {
            ..19 => PLAIN[usize::from(byte)],
            19..51 => Saved(Reg::new(byte - 19)),
            51.. => SavedFloat(Reg::new(byte - 51)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const USABLE: [Value; 14] = [
        Zero,
        NullBased,
        Loaded,
        Resume,
        Scalar,
        Ref,
        Interior,
        Tagged,
        Frame(-8),
        Frame(-16),
        Parent(-16),
        InFrame,
        Anywhere,
        Derived,
    ];

    fn pairs() -> impl Iterator<Item = (Value, Value)> {
        USABLE.into_iter().flat_map(|a| USABLE.map(|b| (a, b)))
    }

    #[test]
    fn the_order_of_paths_does_not_matter() {
        for ((a, b), c) in pairs().flat_map(|pair| USABLE.map(|c| (pair, c))) {
            assert_eq!(a.join(b), b.join(a));
            assert_eq!(a.join(b).join(c), a.join(b.join(c)), "{a:?}, {b:?}, {c:?}");
        }
    }

    #[test]
    fn a_join_fits_only_where_both_sides_do() {
        for (a, b) in pairs() {
            for kind in [None, Some(Kind::Ref), Some(Kind::Interior), Some(Kind::Tagged)] {
                assert_eq!(a.join(b).fits(kind), a.fits(kind) && b.fits(kind), "{a:?}, {b:?}");
            }
            if [a, b].iter().any(|value| value.unreported().is_dead()) {
                assert!(a.join(b).unreported().is_dead(), "{a:?}, {b:?}");
            }
        }
    }

    #[test]
    fn adding_an_integer_is_monotone() {
        for (low, high) in pairs().filter(|&(low, high)| low.join(high) == high) {
            let (low, high) = (low.sum(Scalar), high.sum(Scalar));
            assert_eq!(low.join(high), high);
        }
    }

    #[test]
    fn a_stack_word_forgets_only_detail() {
        for byte in 0..19 + 2 * Reg::COUNT as u8 {
            assert_eq!(Value::unpack(byte).pack(), byte);
        }
        for value in USABLE {
            let spilled = Value::unpack(value.pack());
            assert_eq!(value.join(spilled), spilled);
        }
    }
}

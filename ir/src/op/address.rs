//! The one way to name memory.

use cranelift_entity::packed_option::PackedOption;

use crate::Value;

/// What an index is multiplied by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scale {
    /// 1.
    One,
    /// 2.
    Two,
    /// 4.
    Four,
    /// 8.
    Eight,
}

impl Scale {
    /// The scale that multiplies by `factor`.
    pub const fn from_factor(factor: u32) -> Option<Self> {
        match factor {
            1 => Some(Self::One),
            2 => Some(Self::Two),
            4 => Some(Self::Four),
            8 => Some(Self::Eight),
            _ => None,
        }
    }

    /// The factor.
    pub const fn factor(self) -> u32 {
        1 << self.log2()
    }

    /// The shift that multiplies by it.
    pub const fn log2(self) -> u8 {
        self as u8
    }
}

/// `base + (index * scale + offset)`.
///
/// The integers are summed first and the base is added once, so no intermediate pointer leaves
/// its object. The base is a `ref`, a `byref`, or an `i64` for memory outside the heap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub(crate) base: Value,
    pub(crate) index: PackedOption<Value>,
    pub(crate) scale: Scale,
    pub(crate) offset: i32,
    pub(crate) checked: bool,
}

impl Address {
    /// `base + offset`. Using it traps if the base is a null `ref` or `byref`.
    pub fn new(base: Value, offset: i32) -> Self {
        Self { base, index: None.into(), scale: Scale::One, offset, checked: true }
    }

    /// The same plus an `i64` index times `scale`.
    pub fn indexed(self, index: Value, scale: Scale) -> Self {
        Self { index: index.into(), scale, ..self }
    }

    /// The same with no null check: the front end vouches for the base.
    pub fn unchecked(self) -> Self {
        Self { checked: false, ..self }
    }

    /// The base.
    #[inline]
    pub fn base(self) -> Value {
        self.base
    }

    /// The index and its scale.
    #[inline]
    pub fn index(self) -> Option<(Value, Scale)> {
        self.index.map(|index| (index, self.scale))
    }

    /// The constant offset.
    #[inline]
    pub fn offset(self) -> i32 {
        self.offset
    }

    /// Whether a null base traps.
    #[inline]
    pub fn is_checked(self) -> bool {
        self.checked
    }
}

impl From<Value> for Address {
    fn from(base: Value) -> Self {
        Self::new(base, 0)
    }
}

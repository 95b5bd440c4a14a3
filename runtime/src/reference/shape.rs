//! The sizes of objects, and where their pointers are.

use rootwise_gcinfo::Kind;

/// What a pointer word outside a frame holds. Only frames hold byrefs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PointerKind {
    /// Null or the start of an object.
    Ref,
    /// A ref or an immediate, by the [`Tagging`](super::Tagging).
    Tagged,
}

impl From<PointerKind> for Kind {
    fn from(kind: PointerKind) -> Self {
        match kind {
            PointerKind::Ref => Self::Ref,
            PointerKind::Tagged => Self::Tagged,
        }
    }
}

/// The layout of an object. Offsets count from its ref.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Shape {
    /// The bytes of the fixed part, without the header.
    pub size: u32,
    /// The pointer words in the fixed part.
    pub pointers: Vec<Pointers>,
    /// The elements that follow it, from offset `size`.
    pub tail: Option<Tail>,
}

/// Adjacent pointer words of one kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pointers {
    /// The offset of the first, a multiple of 8.
    pub offset: u32,
    /// The number of words.
    pub count: u32,
    /// What each holds.
    pub kind: PointerKind,
}

/// The variable part of an object.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tail {
    /// The bytes of one element: at least 1, and a multiple of 8 if it holds pointers.
    pub element_size: u32,
    /// The pointer words in each element. Offsets count from its start.
    pub pointers: Vec<Pointers>,
    /// The offset of the `i64` in the fixed part that counts them, a multiple of 8.
    pub length_offset: u32,
}

/// Why a [`Shape`] is refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ShapeError {
    /// A pointer or the length is not at a multiple of 8.
    #[error("the word at offset {0} is misaligned")]
    Misaligned(u32),
    /// Pointers or the length reach past the fixed part, or pointers past their element.
    #[error("the words at offset {0} do not fit their part of the object")]
    OutOfBounds(u32),
    /// A word is described twice.
    #[error("the word at offset {0} is described twice")]
    Overlap(u32),
    /// Elements are empty, or hold pointers and are no multiple of 8 bytes.
    #[error("these elements cannot take {0} bytes each")]
    ElementSize(u32),
    /// The table is full.
    #[error("there are more than 2^30 shapes")]
    TooMany,
}

/// Checks that runs of words, each an offset and a count, are aligned and apart within `size` bytes.
fn check_runs(mut runs: Vec<(u32, u32)>, size: u32) -> Result<(), ShapeError> {
    runs.sort_unstable();
    let mut end = 0;
    for (offset, count) in runs {
        if offset % 8 != 0 {
            return Err(ShapeError::Misaligned(offset));
        }
        if u64::from(offset) < end {
            return Err(ShapeError::Overlap(offset));
        }
        end = u64::from(offset) + 8 * u64::from(count);
        if end > size.into() {
            return Err(ShapeError::OutOfBounds(offset));
        }
    }
    Ok(())
}

impl Shape {
    fn validate(&self) -> Result<(), ShapeError> {
        let runs = |of: &[Pointers]| of.iter().map(|run| (run.offset, run.count)).collect();
        let mut fixed: Vec<_> = runs(&self.pointers);
        if let Some(Tail { element_size, ref pointers, length_offset }) = self.tail {
            if element_size == 0 || !pointers.is_empty() && element_size % 8 != 0 {
                return Err(ShapeError::ElementSize(element_size));
            }
            check_runs(runs(pointers), element_size)?;
            fixed.push((length_offset, 1));
            if !pointers.is_empty() {
                fixed.push((self.size, 0));
            }
        }
        check_runs(fixed, self.size)
    }

    /// Whether the first eight bytes are there, and are no pointer.
    pub(super) fn starts_with_scalar(&self) -> bool {
        self.size >= 8 && self.pointers.iter().all(|run| run.offset > 0 || run.count == 0)
    }

    /// The bytes that an object takes, header included. `length` counts only if there is a tail.
    pub fn allocation_size(&self, length: u32) -> u64 {
        let element_size = self.tail.as_ref().map_or(0, |tail| tail.element_size);
        let fields = u64::from(self.size) + u64::from(element_size) * u64::from(length);
        fields.next_multiple_of(8) + 8
    }
}

/// The word before an object, which names its shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Header(u32);

impl Header {
    /// The header of the objects that failed checks throw. No table is long enough to give it.
    pub(super) const TRAP_WORD: u64 = 1 << 31 | 1;

    /// The header of the shape that is added to a table at this index, if a table can be so long.
    pub const fn of_index(index: usize) -> Option<Self> {
        // Odd, so that the collector can replace it with a forwarding address.
        if index < 1 << 30 { Some(Self((index as u32) << 1 | 1)) } else { None }
    }

    /// The index of its shape.
    pub const fn index(self) -> usize {
        self.0 as usize >> 1
    }

    /// The value of the word, which is positive.
    pub const fn word(self) -> i32 {
        self.0.cast_signed()
    }
}

/// The shapes of a program. It exists before any heap, so that code can be compiled against it.
#[derive(Clone, Debug, Default)]
pub struct ShapeTable {
    shapes: Vec<Shape>,
}

impl ShapeTable {
    /// A table of no shapes.
    pub fn new() -> Self {
        Self::default()
    }

    /// Appends a shape, and returns the header of its index.
    pub fn add(&mut self, shape: Shape) -> Result<Header, ShapeError> {
        shape.validate()?;
        let header = Header::of_index(self.shapes.len()).ok_or(ShapeError::TooMany)?;
        self.shapes.push(shape);
        Ok(header)
    }

    /// The shapes, by index.
    pub fn shapes(&self) -> &[Shape] {
        &self.shapes
    }

    /// The shape that a header word names.
    pub(super) fn get(&self, word: u64) -> Option<&Shape> {
        static TRAP: Shape = Shape { size: 8, pointers: Vec::new(), tail: None };
        self.shapes.get(Self::index(word)).or_else(|| (word == Header::TRAP_WORD).then_some(&TRAP))
    }

    /// The index in a header word. An even word gives one that no table reaches.
    pub(super) fn index(word: u64) -> usize {
        (word ^ 1).rotate_right(1) as usize
    }
}

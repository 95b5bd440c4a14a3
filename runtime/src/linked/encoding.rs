//! The stored form of a [`Program`].
//!
//! It is `"RWPG"`, the version, the size of the whole, and then the fields in the order in which
//! `Program` declares them.
//!
//! | | Is stored as |
//! |---|---|
//! | A number | Four bytes, or eight for a `u64`; little-endian and unaligned |
//! | An address | Its signed distance from the four bytes that hold it |
//! | A list, or bytes | A count, then the items |
//! | An optional `Tail` | A list of none or one |
//! | One of a few choices | Its index in the table of them below |
//! | A tagging | The mask, then the tag |
//! | A source map | The bytes of its file's name, then a list of position, line and column |
//! | Any other struct, or a pair | Its fields |

use super::{Constant, Number, Program};
use crate::reference::{
    GcStress, Place, PointerKind, Pointers, Shape, SourceMap, Tagging, Tail, Variable,
};

/// The version of the stored form. It also stands for all that compiled code assumes of the
/// runtime: the context, the object model and the routines.
pub const VERSION: u32 = 1;

const MAGIC: [u8; 4] = *b"RWPG";
const HEAD_BYTES: usize = 12;

const STRESSES: [Option<GcStress>; 4] =
    [None, Some(GcStress::Alloc), Some(GcStress::Safepoint), Some(GcStress::Instruction)];
const NUMBERS: [Number; 4] = [Number::I32, Number::I64, Number::F32, Number::F64];
const KINDS: [Option<PointerKind>; 3] = [None, Some(PointerKind::Ref), Some(PointerKind::Tagged)];

/// Why bytes are not a [`Program`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ProgramError {
    /// They are in a version that this crate does not know.
    #[error("the program has version {0}, but this runtime knows only version {VERSION}")]
    UnknownVersion(u32),
    /// The field just before this offset is impossible, or the next runs past the end.
    #[error("the program's description is corrupt near offset {0}")]
    Corrupt(usize),
}

/// A [`Program`], as an object holds it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Encoded<A> {
    /// The contents.
    pub bytes: Vec<u8>,
    /// The offset of each field that needs the distance to an address.
    pub distances: Vec<(usize, A)>,
}

impl<A: Clone> Program<A> {
    /// The stored form, unless it would pass 2 GiB.
    pub fn encode(&self) -> Option<Encoded<A>> {
        let mut out = Encoded { bytes: MAGIC.to_vec(), distances: Vec::new() };
        out.number(VERSION);
        out.number(0);
        out.word(self.tagging.mask());
        out.word(self.tagging.tag());
        out.choice(&STRESSES, self.stress);
        out.address(&self.main);
        out.list(&self.parameters, |out, &number| out.choice(&NUMBERS, number));
        out.list(&self.results, |out, &number| out.choice(&NUMBERS, number));
        out.list(&self.shapes, Encoded::shape);
        out.list(&self.globals, Encoded::variable);
        out.list(&self.thread_locals, Encoded::variable);
        out.list(&self.constants, |out, (cell, Constant { shape, tail })| {
            out.address(cell);
            out.number(*shape);
            out.list(tail, |out, &byte| out.bytes.push(byte));
        });
        out.list(self.source.file.as_bytes(), |out, &byte| out.bytes.push(byte));
        out.list(&self.source.places, |out, &Place { position, line, column }| {
            [position, line, column].into_iter().for_each(|number| out.number(number));
        });
        let size = i32::try_from(out.bytes.len()).ok()?;
        out.bytes[HEAD_BYTES - 4..HEAD_BYTES].copy_from_slice(&size.to_le_bytes());
        Some(out)
    }
}

impl<A: Clone> Encoded<A> {
    fn number(&mut self, number: u32) {
        self.bytes.extend(number.to_le_bytes());
    }

    fn word(&mut self, word: u64) {
        self.bytes.extend(word.to_le_bytes());
    }

    fn address(&mut self, address: &A) {
        self.distances.push((self.bytes.len(), address.clone()));
        self.number(0);
    }

    fn choice<T: PartialEq>(&mut self, table: &[T], chosen: T) {
        self.number(table.iter().position(|it| *it == chosen).expect("a table is whole") as u32);
    }

    fn list<T>(&mut self, items: &[T], mut write: impl FnMut(&mut Self, &T)) {
        self.number(items.len() as u32);
        items.iter().for_each(|item| write(self, item));
    }

    fn shape(&mut self, Shape { size, pointers, tail }: &Shape) {
        self.number(*size);
        self.list(pointers, Self::pointers);
        self.list(tail.as_slice(), |out, Tail { element_size, pointers, length_offset }| {
            out.number(*element_size);
            out.list(pointers, Self::pointers);
            out.number(*length_offset);
        });
    }

    fn pointers(&mut self, &Pointers { offset, count, kind }: &Pointers) {
        self.number(offset);
        self.number(count);
        self.choice(&KINDS, Some(kind));
    }

    fn variable(&mut self, (address, Variable { kind, initial }): &(A, Variable)) {
        self.address(address);
        self.choice(&KINDS, *kind);
        self.word(*initial);
    }
}

impl Program<u64> {
    /// The size of the stored form that starts with these bytes.
    #[allow(dead_code, reason = "only a host that can run a program has a use for it")]
    pub(crate) fn stored_size(head: &[u8; HEAD_BYTES]) -> Result<usize, ProgramError> {
        Reader { bytes: head, address: 0, offset: 0 }.head()
    }

    /// Reads the stored form, once linked. Its first byte has this address.
    pub fn decode(bytes: &[u8], address: u64) -> Result<Self, ProgramError> {
        let from = &mut Reader { bytes, address, offset: 0 };
        let size = from.head()?;
        let program = Self {
            tagging: Tagging::new(from.word()?, from.word()?).ok_or(from.corrupt())?,
            stress: from.choice(&STRESSES)?,
            main: from.address()?,
            parameters: from.list(|from| from.choice(&NUMBERS[..2]))?,
            results: from.list(|from| from.choice(&NUMBERS))?,
            shapes: from.list(Reader::shape)?,
            globals: from.list(Reader::variable)?,
            thread_locals: from.list(Reader::variable)?,
            constants: from.list(|from| {
                let (cell, shape) = (from.address()?, from.number()?);
                Ok((cell, Constant { shape, tail: from.bytes()? }))
            })?,
            source: SourceMap {
                file: String::from_utf8(from.bytes()?).map_err(|_| from.corrupt())?,
                places: from.list(|from| {
                    let (position, line) = (from.number()?, from.number()?);
                    Ok(Place { position, line, column: from.number()? })
                })?,
            },
        };
        if from.offset == size { Ok(program) } else { Err(from.corrupt()) }
    }
}

type Read<T> = Result<T, ProgramError>;

struct Reader<'a> {
    bytes: &'a [u8],
    address: u64,
    offset: usize,
}

impl Reader<'_> {
    fn corrupt(&self) -> ProgramError {
        ProgramError::Corrupt(self.offset)
    }

    fn take<const N: usize>(&mut self) -> Read<[u8; N]> {
        let taken = self.bytes[self.offset..].first_chunk().ok_or(self.corrupt())?;
        self.offset += N;
        Ok(*taken)
    }

    fn head(&mut self) -> Read<usize> {
        if self.take()? != MAGIC {
            return Err(self.corrupt());
        }
        match self.number()? {
            VERSION => Ok(self.number()? as usize),
            other => Err(ProgramError::UnknownVersion(other)),
        }
    }

    fn number(&mut self) -> Read<u32> {
        self.take().map(u32::from_le_bytes)
    }

    fn word(&mut self) -> Read<u64> {
        self.take().map(u64::from_le_bytes)
    }

    fn address(&mut self) -> Read<u64> {
        let here = self.address.wrapping_add(self.offset as u64);
        Ok(here.wrapping_add_signed(self.number()?.cast_signed().into()))
    }

    fn choice<T: Copy>(&mut self, table: &[T]) -> Read<T> {
        table.get(self.number()? as usize).copied().ok_or(self.corrupt())
    }

    fn list<T>(&mut self, mut read: impl FnMut(&mut Self) -> Read<T>) -> Read<Vec<T>> {
        (0..self.number()?).map(|_| read(self)).collect()
    }

    fn bytes(&mut self) -> Read<Vec<u8>> {
        self.list(|from| Ok(from.take::<1>()?[0]))
    }

    fn shape(&mut self) -> Read<Shape> {
        let (size, pointers) = (self.number()?, self.list(Self::pointers)?);
        let mut tails = self.list(|from| {
            let (element_size, pointers) = (from.number()?, from.list(Self::pointers)?);
            Ok(Tail { element_size, pointers, length_offset: from.number()? })
        })?;
        let tail = tails.pop();
        if tails.is_empty() { Ok(Shape { size, pointers, tail }) } else { Err(self.corrupt()) }
    }

    fn pointers(&mut self) -> Read<Pointers> {
        let (offset, count) = (self.number()?, self.number()?);
        Ok(Pointers { offset, count, kind: self.choice(&KINDS)?.ok_or(self.corrupt())? })
    }

    fn variable(&mut self) -> Read<(u64, Variable)> {
        Ok((self.address()?, Variable { kind: self.choice(&KINDS)?, initial: self.word()? }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Stored words, linked at address 1000: every later release must read them.
    #[rustfmt::skip]
    const VERSION_1: &[u32] = &[
        0x4750_5752, 1, 188,
        7, 0, 1, 0, 2, 968,
        1, 0, 2, 1, 3,
        1, 16, 1, 8, 1, 1, 1, 8, 1, 0, 1, 2, 0,
        1, 1888, 0, 5, 1,
        1, 2868, 1, 0, 0,
        1, 3848, 0, 0,
        4, 0x7772_2e61, 1, 4, 2, 3,
    ];

    fn stored() -> Vec<u8> {
        VERSION_1.iter().flat_map(|word| word.to_le_bytes()).collect()
    }

    fn program() -> Program<u64> {
        let one = |offset, kind| vec![Pointers { offset, count: 1, kind }];
        let tail =
            Tail { element_size: 8, pointers: one(0, PointerKind::Tagged), length_offset: 0 };
        Program {
            tagging: Tagging::LOW_BITS,
            stress: Some(GcStress::Safepoint),
            main: 2000,
            parameters: vec![Number::I32],
            results: vec![Number::I64, Number::F64],
            shapes: vec![Shape { size: 16, pointers: one(8, PointerKind::Ref), tail: Some(tail) }],
            globals: vec![(3000, Variable { kind: None, initial: 1 << 32 | 5 })],
            thread_locals: vec![(4000, Variable { kind: Some(PointerKind::Ref), initial: 0 })],
            constants: vec![(5000, Constant { shape: 0, tail: Vec::new() })],
            source: SourceMap::new("a.rw", "a\nbcd", [4]),
        }
    }

    #[test]
    fn version_1_is_read_and_written() {
        assert_eq!(Program::decode(&stored(), 1000), Ok(program()));
        let Encoded { mut bytes, distances } = program().encode().unwrap();
        for (at, address) in distances {
            bytes[at..][..4].copy_from_slice(&(address as u32 - 1000 - at as u32).to_le_bytes());
        }
        assert_eq!(bytes, stored());
    }

    #[test]
    fn damage_is_an_error() {
        let mut bytes = stored();
        assert!((0..bytes.len()).all(|len| Program::decode(&bytes[..len], 0).is_err()));
        bytes[4] = 9;
        assert_eq!(Program::decode(&bytes, 0), Err(ProgramError::UnknownVersion(9)));
    }
}

//! The section of an object file that holds the GC info of its functions.
//!
//! Each object gives one *unit*, and a linker puts them end to end. Numbers are little-endian and
//! take four bytes. No address is absolute, so the section needs no relocation when it is loaded.
//!
//! ```text
//! unit:     "RWGC", version, count of functions, the functions
//! function: distance from this field to the code, length of the name, length of the GC info,
//!           the name in UTF-8, the GC info, zeros up to a multiple of 4
//! ```

#[cfg(feature = "alloc")]
use alloc::vec::Vec;

/// The section's name. It is a C identifier, so a linker defines `__start_rootwise_gc` and
/// `__stop_rootwise_gc` around it.
pub const NAME: &str = "rootwise_gc";

/// The version of a unit's layout. Each function's GC info has a version of its own.
pub const VERSION: u32 = 1;

/// What the address and the size of a unit are multiples of.
pub const ALIGNMENT: usize = 4;

const MAGIC: [u8; 4] = *b"RWGC";

/// A function in the section.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Function<'a> {
    /// Its name, for messages.
    pub name: &'a str,
    /// The address of its code.
    pub address: u64,
    /// Its encoded GC info.
    pub gc_info: &'a [u8],
}

/// Why bytes are not such a section.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A unit is in a version that this crate does not know.
    #[error("the section `{NAME}` has version {0}, but this reader knows only version {VERSION}")]
    UnknownVersion(u32),
    /// The field at this offset is impossible, or runs past the end.
    #[error("the section `{NAME}` is corrupt at offset {0}")]
    Corrupt(usize),
}

/// The functions of a linked section, whose first byte has this address. An error ends them.
pub fn functions(bytes: &[u8], address: u64) -> impl Iterator<Item = Result<Function<'_>, Error>> {
    let mut reader = Some(Reader { bytes, address, offset: 0, left_in_unit: 0 });
    core::iter::from_fn(move || {
        let function = reader.as_mut()?.function().transpose();
        reader.take_if(|_| !matches!(function, Some(Ok(_))));
        function
    })
}

struct Reader<'a> {
    bytes: &'a [u8],
    address: u64,
    offset: usize,
    left_in_unit: u32,
}

impl<'a> Reader<'a> {
    fn function(&mut self) -> Result<Option<Function<'a>>, Error> {
        while self.left_in_unit == 0 {
            if self.offset == self.bytes.len() {
                return Ok(None);
            }
            self.unit()?;
        }
        self.left_in_unit -= 1;
        let start = self.offset;
        let distance = self.number()?.cast_signed();
        let address = self.address.wrapping_add(start as u64).wrapping_add_signed(distance.into());
        let (name_len, info_len) = (self.number()?, self.number()?);
        let name = str::from_utf8(self.take(name_len as usize)?).or(Err(Error::Corrupt(start)))?;
        let gc_info = self.take(info_len as usize)?;
        self.take(self.offset.next_multiple_of(ALIGNMENT) - self.offset)?;
        Ok(Some(Function { name, address, gc_info }))
    }

    fn unit(&mut self) -> Result<(), Error> {
        let start = self.offset;
        if self.take(MAGIC.len())? != MAGIC {
            return Err(Error::Corrupt(start));
        }
        match self.number()? {
            VERSION => self.left_in_unit = self.number()?,
            other => return Err(Error::UnknownVersion(other)),
        }
        Ok(())
    }

    fn number(&mut self) -> Result<u32, Error> {
        Ok(u32::from_le_bytes(self.take(4)?.try_into().expect("four bytes were taken")))
    }

    fn take(&mut self, len: usize) -> Result<&'a [u8], Error> {
        let taken = self.bytes[self.offset..].get(..len).ok_or(Error::Corrupt(self.offset))?;
        self.offset += len;
        Ok(taken)
    }
}

/// One object's part of the section.
#[cfg(feature = "alloc")]
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Unit {
    /// Its contents.
    pub bytes: Vec<u8>,
    /// For each function, the offset of the field that needs the distance to its code.
    pub distances: Vec<usize>,
}

#[cfg(feature = "alloc")]
impl Unit {
    /// The unit for functions with these names and this GC info, unless it would pass 2 GiB.
    pub fn new<'a>(functions: impl ExactSizeIterator<Item = (&'a str, &'a [u8])>) -> Option<Self> {
        let (mut bytes, mut distances) = (MAGIC.to_vec(), Vec::new());
        bytes.extend([VERSION, functions.len() as u32].into_iter().flat_map(u32::to_le_bytes));
        for (name, gc_info) in functions {
            distances.push(bytes.len());
            let numbers = [0, name.len() as u32, gc_info.len() as u32];
            bytes.extend(numbers.into_iter().flat_map(u32::to_le_bytes));
            bytes.extend(name.as_bytes().iter().chain(gc_info));
            bytes.resize(bytes.len().next_multiple_of(ALIGNMENT), 0);
        }
        i32::try_from(bytes.len()).is_ok().then_some(Self { bytes, distances })
    }
}

#[cfg(all(test, feature = "alloc"))]
mod tests {
    use super::*;

    /// Stored bytes: every later release must read them.
    const VERSION_1: &[u8] =
        b"RWGC\x01\0\0\0\x01\0\0\0\xf4\xfe\xff\xff\x02\0\0\0\x01\0\0\0go\x07\0";

    #[test]
    fn units_are_read_end_to_end() {
        let empty = Unit::new([].into_iter()).unwrap().bytes;
        let bytes = [VERSION_1, &empty, VERSION_1].concat();
        let go = |address| Ok(Function { name: "go", address, gc_info: &[7] });
        assert!(functions(&bytes, 0x1000).eq([go(0xf00), go(0xf00 + 28 + 12)]));
    }

    #[test]
    fn a_unit_is_written_as_it_is_stored() {
        let mut unit = Unit::new([("go", &[7][..])].into_iter()).unwrap();
        unit.bytes[unit.distances[0]..][..4].copy_from_slice(&(-268i32).to_le_bytes());
        assert_eq!(unit.bytes, VERSION_1);
    }

    #[test]
    fn damage_is_an_error() {
        for len in 1..VERSION_1.len() {
            let read: Vec<_> = functions(&VERSION_1[..len], 0).collect();
            assert!(matches!(read[..], [Err(Error::Corrupt(_))]), "{len}: {read:?}");
        }
        assert!(functions(b"RWGC\x02\0\0\0", 0).eq([Err(Error::UnknownVersion(2))]));
        assert!(functions(b"\x7fELF\x01\0\0\0", 0).eq([Err(Error::Corrupt(0))]));
    }
}

//! A file of compressed entries, each of which stands alone. `docs/replay.md` has its layout.
//!
//! There is no index and no trailer, so the file is whole after each entry. An entry's head has a check of
//! its own, so a damaged length is never taken for a file that ends early.

use std::io::{self, Read};

use miniz_oxide::{deflate, inflate};
use rootwise_ir::internal::stored::{Reader, Stored, Unreadable, Writer};
use twox_hash::XxHash3_128;

use super::Error;

/// The most bytes in an entry, whether compressed or not.
const LARGEST: usize = 1 << 28;

/// Higher levels take twice the time to save a few percent.
const LEVEL: u8 = 4;

/// The same for equal bytes, and in practice for no others.
pub fn digest(bytes: &[u8]) -> u128 {
    XxHash3_128::oneshot(bytes)
}

/// `fields`, and then the low bytes of their digest.
fn checked(fields: &[&[u8]]) -> Vec<u8> {
    let mut bytes = fields.concat();
    bytes.extend((digest(&bytes) as u32).to_le_bytes());
    bytes
}

/// Reads up to `count` bytes. Memory grows only with what is really there.
fn read(input: &mut impl Read, count: usize, to: &mut Vec<u8>) -> io::Result<usize> {
    input.take(count as u64).read_to_end(to)
}

fn word(bytes: &[u8], at: usize) -> u32 {
    u32::from_le_bytes(*bytes[at..].first_chunk().expect("the caller has read it"))
}

/// A kind of file.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    /// What each starts with.
    pub magic: [u8; 8],
    /// The version that is written. All from 1 to it are read.
    pub version: u32,
    /// What one is called, with its article.
    pub noun: &'static str,
}

impl Format {
    pub(super) const HEADER_BYTES: usize = 16;

    /// What comes before the entries.
    pub fn header(&self) -> Vec<u8> {
        checked(&[&self.magic, &self.version.to_le_bytes()])
    }

    pub(super) fn read_header(&self, input: &mut impl Read) -> Result<(), Error> {
        let mut header = Vec::new();
        let length = read(input, Self::HEADER_BYTES, &mut header)?;
        if header.iter().zip(self.magic).any(|(&found, expected)| found != expected) {
            return Err(Error::Foreign { expected: self.noun });
        } else if length < Self::HEADER_BYTES {
            return Err(Error::Truncated { whole: 0 });
        }
        // The version comes before the check, which a later one may make in another way.
        let (version, newest) = (word(&header, 8), self.version);
        if version > newest {
            let cause =
                format!("its format is version {version}, and this one reads up to {newest}");
            Err(Error::Newer { cause })
        } else if header != (Self { version, ..*self }).header() {
            Err(Error::Corrupt { cause: "its header fails its check".to_owned() })
        } else {
            Ok(())
        }
    }
}

/// What comes before an entry's compressed bytes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Head {
    pub(super) packed: u32,
    unpacked: u32,
    /// That of the unpacked bytes.
    pub(super) digest: u128,
}

impl Head {
    pub(super) const BYTES: usize = 28;

    fn to_bytes(self) -> Vec<u8> {
        let Self { packed, unpacked, digest } = self;
        checked(&[&packed.to_le_bytes(), &unpacked.to_le_bytes(), &digest.to_le_bytes()])
    }

    /// Reads the one that follows `whole` entries, unless the file ends there.
    pub(super) fn read(input: &mut impl Read, whole: u64) -> Result<Option<Self>, Error> {
        let mut bytes = Vec::with_capacity(Self::BYTES);
        match read(input, Self::BYTES, &mut bytes)? {
            0 => return Ok(None),
            1..Self::BYTES => return Err(Error::Truncated { whole }),
            _ => {}
        }
        let digest = u128::from_le_bytes(*bytes[8..].first_chunk().expect("it has been read"));
        let head = Self { packed: word(&bytes, 0), unpacked: word(&bytes, 4), digest };
        if bytes != head.to_bytes() || head.packed.max(head.unpacked) as usize > LARGEST {
            let cause = format!("nothing can be read from entry {} on", whole + 1);
            return Err(Error::Corrupt { cause });
        }
        Ok(Some(head))
    }
}

/// One entry, still compressed.
#[derive(Clone, Debug)]
pub struct Entry {
    /// Its place in the file that it was read from, counting from 1.
    pub number: u64,
    head: Head,
    /// The head too.
    bytes: Vec<u8>,
}

impl Entry {
    /// The entry of what `write` writes.
    pub fn pack(write: impl FnOnce(&mut Writer)) -> io::Result<Self> {
        let mut writer = Writer::default();
        write(&mut writer);
        Self::of_bytes(&writer.finish())
    }

    /// The entry of these bytes.
    pub fn of_bytes(unpacked: &[u8]) -> io::Result<Self> {
        let packed = deflate::compress_to_vec(unpacked, LEVEL);
        if packed.len().max(unpacked.len()) > LARGEST {
            let limit = LARGEST >> 20;
            return Err(io::Error::other(format!("an entry passes the limit of {limit} MiB")));
        }
        let digest = digest(unpacked);
        let head = Head { packed: packed.len() as u32, unpacked: unpacked.len() as u32, digest };
        Ok(Self { number: 0, head, bytes: [head.to_bytes(), packed].concat() })
    }

    /// What a file holds of it.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The same for equal contents, and in practice for no others.
    pub fn digest(&self) -> u128 {
        self.head.digest
    }

    /// Its size, compressed and not, which is what working on it costs.
    pub fn weight(&self) -> usize {
        self.bytes.len() + self.head.unpacked as usize
    }

    /// The bytes that it was made of.
    pub fn contents(&self) -> Result<Vec<u8>, Error> {
        let (packed, limit) = (&self.bytes[Head::BYTES..], self.head.unpacked as usize);
        let unpacked = inflate::decompress_to_vec_with_limit(packed, limit).ok();
        unpacked.filter(|bytes| digest(bytes) == self.head.digest).ok_or_else(|| Error::Corrupt {
            cause: format!("entry {} fails its check", self.number),
        })
    }

    /// What it holds.
    pub fn unpack<T: Stored>(&self) -> Result<T, Error> {
        self.read(|mut reader| reader.get().and_then(|item| reader.finish().and(Ok(item))))
    }

    /// The first thing that it holds.
    pub fn peek<T: Stored>(&self) -> Result<T, Error> {
        self.read(|mut reader| reader.get())
    }

    fn read<T>(&self, get: impl FnOnce(Reader<'_>) -> Result<T, Unreadable>) -> Result<T, Error> {
        let number = self.number;
        get(Reader::new(&self.contents()?)).map_err(|fault| match fault {
            Unreadable::Unknown(what) => {
                Error::Newer { cause: format!("entry {number} has {what}") }
            }
            Unreadable::Invalid(why) => Error::Corrupt { cause: format!("entry {number}: {why}") },
        })
    }
}

/// The entries of a file, in order. An error is the last item.
#[derive(Debug)]
pub struct Entries<R> {
    input: Option<R>,
    whole: u64,
}

impl<R: Read> Entries<R> {
    /// Reads the header.
    pub fn new(format: &Format, mut input: R) -> Result<Self, Error> {
        format.read_header(&mut input)?;
        Ok(Self { input: Some(input), whole: 0 })
    }

    fn read(&mut self) -> Result<Option<Entry>, Error> {
        let (Some(mut input), whole) = (self.input.take(), self.whole) else { return Ok(None) };
        let Some(head) = Head::read(&mut input, whole)? else { return Ok(None) };
        let mut bytes = head.to_bytes();
        if read(&mut input, head.packed as usize, &mut bytes)? < head.packed as usize {
            return Err(Error::Truncated { whole });
        }
        (self.input, self.whole) = (Some(input), whole + 1);
        Ok(Some(Entry { number: self.whole, head, bytes }))
    }
}

impl<R: Read> Iterator for Entries<R> {
    type Item = Result<Entry, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().transpose()
    }
}

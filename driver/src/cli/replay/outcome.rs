//! What came of replaying one function. A *result* is a file of these.

use std::fmt::{self, Write};

use rootwise::ir::Symbol;
use rootwise::ir::internal::stored::{Reader, Stored, Unreadable, Writer};
use rootwise::record::internal::{Format, digest};
use rootwise::{Code, Highlight, Listing, Relocation};

/// An entry is an [`Outcome`], and then its assembly or its message.
pub(super) const RESULT: Format =
    Format { magic: *b"\x89RWres\r\n", version: 1, noun: "a result of `rootwise replay -o`" };

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Status {
    Compiled,
    Failed,
    Missing,
    Holes,
}

impl Status {
    const ALL: [Self; 4] = [Self::Compiled, Self::Failed, Self::Missing, Self::Holes];
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Compiled => "compiled",
            Self::Failed => "failed",
            Self::Missing => "missing",
            Self::Holes => "holes",
        })
    }
}

/// What is measured, in the order of [`Outcome::sizes`].
pub(super) const MEASURES: [&str; 3] = ["code bytes", "GC info bytes", "spills"];

pub(super) struct Outcome {
    pub(super) name: Symbol,
    /// The number and the digest of its entry in the recording.
    pub(super) number: u64,
    pub(super) source: u128,
    pub(super) status: Status,
    pub(super) sizes: [u64; MEASURES.len()],
    /// A digest of all that an embedder gets, or else of the message.
    pub(super) product: u128,
    /// A digest of what the host was asked.
    pub(super) questions: u128,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{} {}", self.number, self.name)
    }
}

impl Stored for Outcome {
    fn put(&self, to: &mut Writer) {
        let Self { name, number, source, status, sizes, product, questions } = self;
        to.put(&(name.clone(), *number, *source, status.to_string()));
        to.put(&(sizes.to_vec(), *product, *questions));
    }

    fn get(from: &mut Reader<'_>) -> Result<Self, Unreadable> {
        let (name, number, source, status): (_, _, _, String) = from.get()?;
        let (sizes, product, questions): (Vec<u32>, _, _) = from.get()?;
        let status = Status::ALL.into_iter().find(|known| known.to_string() == status);
        let status = status.ok_or_else(|| Unreadable::Unknown("another status".to_owned()))?;
        let sizes = std::array::from_fn(|index| sizes.get(index).map_or(0, |&size| size.into()));
        Ok(Self { name, number, source, status, sizes, product, questions })
    }
}

pub(super) fn sizes(code: &Code) -> [u64; MEASURES.len()] {
    [code.bytes.len() as u64, code.gc_info.len() as u64, code.spills.into()]
}

pub(super) fn product(code: &Code) -> u128 {
    let mut rest = format!("{:?} {:?} {:?}", code.arch, code.exposed_slots, code.unwind);
    for Relocation { offset, kind, symbol, addend, .. } in &code.relocations {
        _ = write!(rest, " {offset} {kind:?} {symbol} {addend}");
    }
    digest(
        [&code.bytes, &code.gc_info, rest.as_bytes()]
            .map(digest)
            .map(u128::to_le_bytes)
            .as_flattened(),
    )
}

/// A listing with no offsets, even in its labels, so that a change shows only where it is.
pub(super) fn unplaced(listing: &Listing) -> String {
    let mut text = String::new();
    for (highlight, piece) in listing.pieces() {
        text += match highlight {
            Highlight::Offset => "      ",
            Highlight::Label | Highlight::Address if piece.starts_with('.') => {
                unplaced_label(piece)
            }
            _ => piece,
        };
    }
    text
}

/// `.slow.84` and `.L1f` end with their offsets.
fn unplaced_label(label: &str) -> &str {
    let stem = label.trim_end_matches(|c: char| matches!(c, '0'..='9' | 'a'..='f'));
    match stem.strip_suffix('.') {
        Some(name) if !name.is_empty() => name,
        _ if stem == ".L" => stem,
        _ => label,
    }
}

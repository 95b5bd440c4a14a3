//! Names and strings: reading their escapes, and writing them.

use std::borrow::Cow;
use std::fmt::{self, Display, Write};

use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::error::{Fault, Parsed};
use super::lexer::{Cursor, Kind, word_length};
use crate::Symbol;
use crate::entities::disturbs;

/// The words that mean something else where a variable could stand.
pub(super) const RESERVED: [&str; 13] = [
    "exception",
    "null",
    "inf",
    "nan",
    "context",
    "sizeof",
    "_",
    "i8x16",
    "i16x8",
    "i32x4",
    "i64x2",
    "f32x4",
    "f64x2",
];

/// The letter after a backslash, and the character that the two stand for.
const ESCAPES: [(char, char); 5] =
    [('n', '\n'), ('t', '\t'), ('r', '\r'), ('0', '\0'), ('\\', '\\')];

/// What the characters between escapes stand for: [`exact`] or [`composed`].
type Spelling = fn(&str) -> Cow<'_, str>;

pub(super) fn exact(text: &str) -> Cow<'_, str> {
    text.into()
}

/// Unicode's form NFC. An editor may save `é` as one character or as two, which look the same.
pub(super) fn composed(text: &str) -> Cow<'_, str> {
    if is_composed(text) { text.into() } else { text.nfc().collect() }
}

fn is_composed(text: &str) -> bool {
    text.is_ascii() || is_nfc(text)
}

/// A name as it was read.
#[derive(Clone, Debug)]
pub(super) struct Name<'s> {
    pub(super) text: Cow<'s, str>,
    pub(super) at: usize,
}

impl Name<'_> {
    pub(super) fn symbol(&self) -> Symbol {
        Symbol::from(&*self.text)
    }

    pub(super) fn fault(&self, message: impl Into<String>) -> Fault {
        Fault::new(self.at, message)
    }
}

impl Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.symbol().fmt(f)
    }
}

impl<'s> Cursor<'s> {
    /// Reads a name; `wanted` says of what.
    pub(super) fn name(&mut self, wanted: &str) -> Parsed<Name<'s>> {
        let at = self.at;
        let text = match self.kind {
            Kind::Word => composed(self.text),
            Kind::QuotedName => Cow::Owned(self.unquoted_text(composed)?),
            _ => return Err(self.expected(wanted)),
        };
        self.advance();
        Ok(Name { text, at })
    }

    pub(super) fn unquoted_text(&self, spelling: Spelling) -> Parsed<String> {
        let bytes = self.unquoted(spelling)?;
        String::from_utf8(bytes).map_err(|_| self.fault("these bytes are not UTF-8"))
    }

    /// The bytes that the present token, which is quoted, stands for.
    pub(super) fn unquoted(&self, spelling: Spelling) -> Parsed<Vec<u8>> {
        let inside = &self.text[1..self.text.len() - 1];
        let (mut rest, mut bytes) = (inside, Vec::new());
        while let Some((plain, escape)) = rest.split_once('\\') {
            bytes.extend_from_slice(spelling(plain).as_bytes());
            rest = unescape(escape, &mut bytes).ok_or_else(|| {
                let known = r"\n, \t, \r, \0, \\, \xNN, \u{N}, and a backslash before a quote";
                let at = self.at + inside.len() - escape.len();
                Fault::new(at, format!("unknown escape; there are {known}"))
            })?;
        }
        bytes.extend_from_slice(spelling(rest).as_bytes());
        Ok(bytes)
    }
}

/// Appends what the escape at the start of `text` stands for, and gives the text after it.
fn unescape<'s>(text: &'s str, bytes: &mut Vec<u8>) -> Option<&'s str> {
    let hex =
        |digits: &str| u32::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'));
    let mut chars = text.chars();
    let (c, rest) = match (chars.next()?, chars.as_str()) {
        ('x', rest) => {
            let (digits, rest) = rest.split_at_checked(2)?;
            bytes.push(hex(digits)? as u8);
            return Some(rest);
        }
        ('u', rest) => {
            let (digits, rest) = rest.strip_prefix('{')?.split_once('}')?;
            (char::from_u32(hex(digits)?)?, rest)
        }
        (quote @ ('"' | '\'' | '`'), rest) => (quote, rest),
        (letter, rest) => (ESCAPES.iter().find(|escape| escape.0 == letter)?.1, rest),
    };
    bytes.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes());
    Some(rest)
}

/// Writes a name, in backquotes if it needs them.
pub(super) fn name(text: &str) -> impl Display {
    let is_word = !text.is_empty() && word_length(text) == text.len() && !RESERVED.contains(&text);
    fmt::from_fn(move |f| match is_composed(text) {
        true if is_word && !text.contains(disturbs) => f.write_str(text),
        true => quote(f, text.as_bytes(), '`', char::is_alphanumeric),
        // Only escapes keep it from being composed when it is read.
        false => quote(f, text.as_bytes(), '`', |_| false),
    })
}

/// Writes a string.
pub(super) fn string(bytes: &[u8]) -> impl Display {
    fmt::from_fn(move |f| quote(f, bytes, '"', char::is_alphanumeric))
}

/// `is_shown` picks the characters beyond ASCII that need no escape.
fn quote(
    f: &mut fmt::Formatter<'_>,
    bytes: &[u8],
    quote: char,
    is_shown: fn(char) -> bool,
) -> fmt::Result {
    f.write_char(quote)?;
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            match ESCAPES.iter().find(|escape| escape.1 == c) {
                Some((letter, _)) => write!(f, "\\{letter}")?,
                None if c == quote => write!(f, "\\{c}")?,
                None if c.is_ascii_control() => write!(f, "\\x{:02x}", u32::from(c))?,
                None if c.is_ascii() || is_shown(c) => f.write_char(c)?,
                None => write!(f, "{}", c.escape_unicode())?,
            }
        }
        chunk.invalid().iter().try_for_each(|byte| write!(f, "\\x{byte:02x}"))?;
    }
    f.write_char(quote)
}

//! Tokens, made one at a time.

use super::error::{Fault, Parsed};
use crate::{Symbol, limits};

pub(super) const BYTE_ORDER_MARK: char = '\u{feff}';

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// A keyword, or a name that needs no quotes.
    Word,
    QuotedName,
    Number,
    String,
    Character,
    Punctuation,
    Newline,
    End,
    /// Text that is no token, and why.
    Invalid(&'static str),
}

/// A place in the source, and the token there. Copy it to look ahead.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cursor<'s> {
    source: &'s str,
    pub(super) kind: Kind,
    pub(super) text: &'s str,
    pub(super) at: usize,
    /// How many round and square brackets are open. Inside them a newline is only space.
    depth: u32,
}

/// Refuses what is no `.rw` text as a whole, before some token can take the blame.
pub(super) fn check_text(source: &str) -> Parsed<()> {
    let is_lone = |&at: &usize| !source[at..].starts_with("\r\n");
    if source.len() > limits::SOURCE_BYTES {
        let cause = format!("the text is longer than the limit of {} bytes", limits::SOURCE_BYTES);
        Err(Fault::new(0, cause))
    } else if let Some(at) = source.find('\0') {
        Err(Fault::new(at, "the text holds a NUL byte; it must be UTF-8, not UTF-16"))
    } else if let Some(at) = source.match_indices('\r').map(|(at, _)| at).find(is_lone) {
        Err(Fault::new(at, "a line must end with LF or CRLF, not a lone CR"))
    } else {
        Ok(())
    }
}

/// Whether `c` may be part of a word. The rule uses no table that grows with Unicode, so a file
/// means the same in every release. It leaves out the block of typographic quotes and dashes.
fn is_word_char(c: char) -> bool {
    match c {
        '\0'..='\x7f' => c.is_ascii_alphanumeric() || c == '_',
        // The joiners, which Persian and the Indic scripts need.
        '\u{200c}' | '\u{200d}' => true,
        '\u{2000}'..='\u{206f}' | BYTE_ORDER_MARK => false,
        _ => !c.is_whitespace() && !c.is_control(),
    }
}

fn length_while(text: &str, holds: impl Fn(char) -> bool) -> usize {
    text.find(|c| !holds(c)).unwrap_or(text.len())
}

/// The length of the word that starts `text`, with any suffixes such as `.1`.
pub(super) fn word_length(text: &str) -> usize {
    if !text.starts_with(|c: char| is_word_char(c) && !c.is_ascii_digit()) {
        return 0;
    }
    let mut length = length_while(text, is_word_char);
    while let [b'.', b'0'..=b'9', ..] = text.as_bytes()[length..] {
        length += 1 + length_while(&text[length + 1..], |c| c.is_ascii_digit());
    }
    length
}

/// Takes everything that looks like part of the number, so that `12ab` is one bad token.
fn number_length(text: &str) -> usize {
    let part = |text| length_while(text, |c| is_word_char(c) || c == '.');
    let length = part(text);
    match text.as_bytes()[length - 1..] {
        [b'e' | b'E', b'+' | b'-', ..] if !text.starts_with("0x") => {
            length + 1 + part(&text[length + 1..])
        }
        _ => length,
    }
}

fn quoted(text: &str, kind: Kind) -> (Kind, usize) {
    let bytes = text.as_bytes();
    let mut is_escaped = false;
    for (index, &byte) in bytes.iter().enumerate().skip(1).take_while(|&(_, &byte)| byte != b'\n') {
        if byte == bytes[0] && !is_escaped {
            return (kind, index + 1);
        }
        is_escaped = byte == b'\\' && !is_escaped;
    }
    (Kind::Invalid("this quote is not closed on its line"), 1)
}

/// The kind and length of the token that starts `text`.
fn token(text: &str) -> (Kind, usize) {
    match text.as_bytes() {
        [] => (Kind::End, 0),
        [b'\n', ..] => (Kind::Newline, 1),
        [b'\r', b'\n', ..] => (Kind::Newline, 2),
        [b'0'..=b'9', ..] => (Kind::Number, number_length(text)),
        [b'"', ..] => quoted(text, Kind::String),
        [b'\'', ..] => quoted(text, Kind::Character),
        [b'`', ..] => quoted(text, Kind::QuotedName),
        [b'-', b'>', ..] => (Kind::Punctuation, 2),
        _ => match word_length(text) {
            0 => (Kind::Punctuation, text.ceil_char_boundary(1)),
            length => (Kind::Word, length),
        },
    }
}

impl<'s> Cursor<'s> {
    pub(super) fn new(source: &'s str) -> Self {
        let at = if source.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len_utf8() } else { 0 };
        let mut cursor = Self { source, kind: Kind::Newline, text: "", at, depth: 0 };
        cursor.advance();
        cursor
    }

    pub(super) fn advance(&mut self) {
        match self.text {
            "(" | "[" => self.depth += 1,
            ")" | "]" => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
        loop {
            let mut rest = &self.source[self.end()..];
            rest = rest.trim_start_matches(|c: char| c.is_whitespace() && c != '\n' && c != '\r');
            if rest.starts_with('#') {
                rest = rest.trim_start_matches(|c| !matches!(c, '\n' | '\r'));
            }
            let (kind, length) = token(rest);
            (self.kind, self.text, self.at) =
                (kind, &rest[..length], self.source.len() - rest.len());
            if kind != Kind::Newline || self.depth == 0 {
                return;
            }
        }
    }

    /// The cursor at the next token.
    pub(super) fn ahead(mut self) -> Self {
        self.advance();
        self
    }

    /// The cursor after the bracket that closes this one.
    pub(super) fn past_brackets(self) -> Self {
        let mut after = self.ahead();
        while after.depth > self.depth && after.kind != Kind::End {
            after.advance();
        }
        after
    }

    fn end(&self) -> usize {
        self.at + self.text.len()
    }

    pub(super) fn is_in_brackets(&self) -> bool {
        self.depth > 0
    }

    pub(super) fn is_name(&self) -> bool {
        matches!(self.kind, Kind::Word | Kind::QuotedName)
    }

    /// Whether the token ends a statement or an item.
    pub(super) fn ends_line(&self) -> bool {
        matches!(self.kind, Kind::Newline | Kind::End) || self.text == "}"
    }

    pub(super) fn skip_newlines(&mut self) {
        while self.kind == Kind::Newline {
            self.advance();
        }
    }

    /// Passes the keyword or punctuation `text`, if it is next.
    pub(super) fn eat(&mut self, text: &str) -> bool {
        let is_next = self.text == text;
        if is_next {
            self.advance();
        }
        is_next
    }

    pub(super) fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    pub(super) fn expect_line_end(&self) -> Parsed<()> {
        if self.ends_line() { Ok(()) } else { Err(self.expected("the end of the line")) }
    }

    /// Passes words that are joined by dots with no space, and gives them as one.
    pub(super) fn dotted_word(&mut self) -> &'s str {
        let (start, mut end) = (self.at, self.at);
        while self.at == end && (self.kind == Kind::Word || self.text == ".") {
            end = self.end();
            self.advance();
        }
        &self.source[start..end]
    }

    /// Reads items up to and past `close`, with commas between them and perhaps after the last.
    pub(super) fn each(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Parsed<()>,
    ) -> Parsed<()> {
        while !self.eat(close) {
            item(self)?;
            if !self.eat(",") && self.text != close {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
        }
        Ok(())
    }

    /// The same, and keeps the items, up to a limit.
    pub(super) fn list<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        self.each(close, |cursor| {
            cursor.expect_room(&items)?;
            item(cursor).map(|item| items.push(item))
        })?;
        Ok(items)
    }

    /// Refuses to add to a list that is full.
    pub(super) fn expect_room<T>(&self, items: &[T]) -> Parsed<()> {
        match items.len() {
            most @ limits::FUNCTION_PARTS => {
                Err(self.fault(format!("the list passes the limit of {most} items")))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn fault(&self, message: impl Into<String>) -> Fault {
        Fault::new(self.at, message)
    }

    /// The fault of finding this token where `wanted` should be.
    pub(super) fn expected(&self, wanted: &str) -> Fault {
        let found = match self.kind {
            Kind::Invalid(cause) => return self.fault(cause),
            Kind::Newline => "the end of the line".to_owned(),
            Kind::End => "the end of the file".to_owned(),
            Kind::Punctuation if !self.text.is_ascii() => {
                format!("the character {}", self.text.escape_unicode())
            }
            _ => format!("`{}`", Symbol::from(self.text)),
        };
        self.fault(format!("expected {wanted}, but found {found}"))
    }
}

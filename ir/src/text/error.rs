//! Faults in text, and showing them in place.

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use super::lexer::BYTE_ORDER_MARK;
use super::parse::declaration_of;
use crate::Error;

/// The most characters shown on each side of a fault.
const CONTEXT: usize = 60;

/// The most characters kept at each end of a message, which may quote a name of any length.
const MESSAGE_END: usize = 200;

/// A fault in `.rw` text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{line}:{column}: {message}")]
#[non_exhaustive]
pub struct ParseError {
    /// The line, from 1.
    pub line: usize,
    /// The character in that line, from 1.
    pub column: usize,
    /// The cause.
    pub message: String,
}

impl ParseError {
    /// Finds a later phase's error in the `source` that its module was parsed from: at the
    /// instruction, or else at the declaration of the item at fault.
    pub fn locate(error: &Error, source: &str) -> Self {
        let declaration = || declaration_of(error.item(), source).unwrap_or(0);
        Fault::from_ir(error, declaration).in_source(source)
    }

    /// The cause, `file:line:column`, and the source line with a caret. There is no final newline.
    pub fn render(&self, file_name: &str, source: &str) -> String {
        let source = source.strip_prefix(BYTE_ORDER_MARK).unwrap_or(source);
        let line = source.lines().nth(self.line.saturating_sub(1)).unwrap_or_default();
        let (excerpt, caret) = excerpt(line, self.column.saturating_sub(1));
        let shown_column = excerpt[..caret.start].chars().count() + 1;
        let snippet = Snippet::source(&excerpt)
            .path(file_name)
            .line_start(self.line)
            .annotation(AnnotationKind::Primary.span(caret));
        let report = Level::ERROR.primary_title(&self.message).element(snippet);
        // The excerpt is already short, however wide its characters are.
        let rendered = Renderer::plain().term_width(16 * CONTEXT).render(&[report]);
        // The renderer counts columns from the start of the excerpt, not of the line.
        let place = |column| format!(":{}:{column}\n", self.line);
        rendered.replacen(&place(shown_column), &place(self.column), 1)
    }
}

/// The part of `line` around the character at `column`, and the bytes of that character in it.
fn excerpt(line: &str, column: usize) -> (String, std::ops::Range<usize>) {
    let boundary = |column| line.char_indices().nth(column).map_or(line.len(), |(at, _)| at);
    let [start, at, next, end] =
        [column.saturating_sub(CONTEXT), column, column + 1, column + CONTEXT].map(boundary);
    let before = if start > 0 { "..." } else { "" };
    let after = if end < line.len() { "..." } else { "" };
    let shifted = |offset| offset - start + before.len();
    (format!("{before}{}{after}\n", &line[start..end]), shifted(at)..shifted(next))
}

/// A fault at a byte offset.
#[derive(Debug)]
pub(super) struct Fault {
    at: usize,
    message: String,
}

pub(super) type Parsed<T> = Result<T, Fault>;

impl Fault {
    /// The same, with some advice after the cause.
    pub(super) fn noting(self, advice: &str) -> Self {
        Self { message: format!("{} ({advice})", self.message), ..self }
    }

    pub(super) fn new(at: usize, message: impl Into<String>) -> Self {
        Self { at, message: message.into() }
    }

    pub(super) fn from_ir(error: &Error, declaration: impl FnOnce() -> usize) -> Self {
        match error.position() {
            Some(position) => Self::new(position as usize, error.cause()),
            None => Self::new(declaration(), error.to_string()),
        }
    }

    pub(super) fn in_source(self, source: &str) -> ParseError {
        let before = &source[..source.floor_char_boundary(self.at)];
        let before = before.strip_prefix(BYTE_ORDER_MARK).unwrap_or(before);
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        ParseError {
            line: before.matches('\n').count() + 1,
            column: before[line_start..].chars().count() + 1,
            message: shortened(self.message),
        }
    }
}

fn shortened(mut message: String) -> String {
    let boundaries = || message.char_indices().map(|(at, _)| at);
    if let (Some(head), Some(tail)) =
        (boundaries().nth(MESSAGE_END), boundaries().nth_back(MESSAGE_END))
        && head < tail
    {
        message.replace_range(head..tail, "...");
    }
    message
}

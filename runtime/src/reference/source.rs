//! Showing the positions of a trace as places in a file.

use std::fmt;

use crate::vm::{Printable, Trace};

/// The places of some positions, which are byte offsets in one file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SourceMap {
    pub(crate) file: String,
    /// By ascending position.
    pub(crate) places: Vec<Place>,
}

/// Lines and characters count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    pub position: u32,
    pub line: u32,
    pub column: u32,
}

impl SourceMap {
    /// Finds these positions in the text of a file.
    pub fn new(file: &str, text: &str, positions: impl IntoIterator<Item = u32>) -> Self {
        let mut positions: Vec<_> = positions.into_iter().collect();
        positions.sort_unstable();
        positions.dedup();
        let mut characters = text.char_indices().filter(|&it| it != (0, '\u{feff}')).peekable();
        let (mut line, mut column) = (1, 1);
        let place = |position: u32| {
            while let Some((_, passed)) = characters.next_if(|&(at, _)| at < position as usize) {
                (line, column) = if passed == '\n' { (line + 1, 1) } else { (line, column + 1) };
            }
            Place { position, line, column }
        };
        Self { file: file.into(), places: positions.into_iter().map(place).collect() }
    }

    /// The lines of a trace, with `file:line:column` for each position that is known.
    pub fn show(&self, trace: &Trace) -> String {
        let describe = |position| {
            fmt::from_fn(move |f| {
                match self.places.binary_search_by_key(&position, |place| place.position) {
                    Ok(index) => {
                        let Place { line, column, .. } = self.places[index];
                        write!(f, "{}:{line}:{column}", Printable(&self.file))
                    }
                    Err(_) => write!(f, "position {position}"),
                }
            })
        };
        trace.display(describe).to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vm::TraceFrame;

    #[test]
    fn columns_count_characters_and_no_byte_order_mark() {
        let frame = |position| TraceFrame { function: "f\n".into(), position };
        let frames = [Some(10), Some(4), None, Some(5)].map(frame).into();
        let trace = Trace { frames, omitted: 0 };
        assert_eq!(
            SourceMap::new("a.rw", "\u{feff}ab\r\né c", [10, 4, 10]).show(&trace),
            "  at f\\n (a.rw:2:3)\n  at f\\n (a.rw:1:2)\n  at f\\n\n  at f\\n (position 5)\n"
        );
    }
}

//! A function's bytes, map and facts, cut into its main part and its funclets.

use rootwise_gcinfo::GcMap;
use rootwise_gcinfo::facts::Facts;

use crate::Error;

/// A piece of code with a frame of its own. Its offsets count from its own start.
#[derive(Clone, Copy)]
pub(crate) struct Part<'a> {
    /// Which funclet this is, unless it is the main part.
    pub(crate) funclet: Option<u32>,
    /// Where it starts in the function.
    pub(crate) start: u32,
    /// Its instructions and then its data.
    pub(crate) bytes: &'a [u8],
    pub(crate) map: &'a GcMap,
    pub(crate) facts: &'a Facts,
}

impl<'a> Part<'a> {
    /// The main part, and then each funclet. A part that `code` is too short for lacks its bytes.
    pub(crate) fn all(
        code: &'a [u8],
        map: &'a GcMap,
        facts: &'a Facts,
    ) -> Result<impl Iterator<Item = Self> + Clone, Error> {
        if map.funclets.len() != facts.funclets.len() {
            return Err(Error::MalformedFacts("they and the GC info have different funclets"));
        }
        let bytes = move |start: u32, next: u32| {
            let end = map.funclets.get(next as usize).map_or(usize::MAX, |it| it.offset as usize);
            code.get(start as usize..end.min(code.len())).unwrap_or_default()
        };
        let main = Self { funclet: None, start: 0, bytes: bytes(0, 0), map, facts };
        let funclets = map.funclets.iter().zip(&facts.funclets).zip(0..);
        Ok(std::iter::once(main).chain(funclets.map(move |((funclet, facts), index)| Self {
            funclet: Some(index),
            start: funclet.offset,
            bytes: bytes(funclet.offset, index + 1),
            map: &funclet.map,
            facts,
        })))
    }

    /// Says which funclet an error is about.
    pub(crate) fn blame(&self, cause: Error) -> Error {
        match self.funclet {
            Some(funclet) => Error::InFunclet { funclet, cause: Box::new(cause) },
            None => cause,
        }
    }
}

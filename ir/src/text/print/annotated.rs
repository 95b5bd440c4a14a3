//! Text that knows what it mentions, for colouring it and for linking it to other views.

use std::cell::RefCell;
use std::fmt::{self, Display, Write};

use super::survey::Survey;
use super::{function, write_module};
use crate::{Block, Function, Inst, Module, Value};

/// What a stretch of [`Annotated`] text names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mention {
    /// A value, where it is defined.
    Definition(Value),
    /// A value that is not a constant, where it is used.
    Use(Value),
    /// A constant.
    Constant(Value),
    /// A block, at its start.
    Label(Block),
    /// A block, at the end of an edge.
    Target(Block),
    /// An instruction's operation.
    Operation(Inst),
}

/// Printed IR, in pieces.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Annotated {
    text: String,
    /// Where each piece ends.
    pieces: Vec<(Option<Mention>, usize)>,
}

impl Annotated {
    /// The text that a module displays as.
    pub fn module(module: &Module) -> Self {
        Self::record(module, &module.functions, |f, survey| {
            write_module(f, module, &module.functions, survey)
        })
    }

    /// The text of a function, without the declarations of what it uses.
    pub fn function(function: &Function) -> Self {
        Self::record(&Module::default(), std::slice::from_ref(function), |f, survey| {
            function::write(f, function, survey)
        })
    }

    /// The text in order. Only a piece that mentions nothing holds line breaks.
    pub fn pieces(&self) -> impl Iterator<Item = (Option<Mention>, &str)> {
        self.pieces.iter().scan(0, |start, &(mention, end)| {
            Some((mention, &self.text[std::mem::replace(start, end)..end]))
        })
    }

    fn record(
        module: &Module,
        functions: &[Function],
        write: impl Fn(&mut fmt::Formatter<'_>, &Survey<'_>) -> fmt::Result,
    ) -> Self {
        let (recorder, mut survey) = (Recorder::default(), Survey::new(module, functions));
        survey.recorder = Some(&recorder);
        let text = fmt::from_fn(|f| write(f, &survey));
        write!(&recorder, "{text}").expect("a string accepts any text");
        recorder.end_piece(None);
        recorder.0.take()
    }
}

/// Takes the printer's output, and is told on the side where its pieces end.
#[derive(Default)]
pub(super) struct Recorder(RefCell<Annotated>);

impl Recorder {
    fn end_piece(&self, mention: Option<Mention>) {
        let Annotated { text, pieces } = &mut *self.0.borrow_mut();
        pieces.push((mention, text.len()));
    }
}

impl Write for &Recorder {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.borrow_mut().text.write_str(text)
    }
}

impl Survey<'_> {
    /// Displays as `text`.
    pub(super) fn mention(&self, mention: Mention, text: impl Display) -> impl Display {
        fmt::from_fn(move |f| {
            self.recorder.inspect(|recorder| recorder.end_piece(None));
            text.fmt(f)?;
            self.recorder.inspect(|recorder| recorder.end_piece(Some(mention)));
            Ok(())
        })
    }
}

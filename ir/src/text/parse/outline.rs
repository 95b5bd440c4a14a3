//! How a line of a function starts, and what the function's lines declare.

use crate::Type;
use crate::builder::{Part, Size};
use crate::function::SlotKind;
use crate::text::error::{Fault, Parsed};
use crate::text::lexer::{Cursor, Kind};
use crate::text::quoting::{Name, RESERVED};

pub(super) struct Label<'s> {
    pub(super) name: Name<'s>,
    pub(super) params: Vec<(Name<'s>, Type)>,
    pub(super) is_cold: bool,
}

pub(super) struct Slot<'s> {
    pub(super) name: Name<'s>,
    pub(super) layout: Name<'s>,
    pub(super) kind: SlotKind,
}

/// The variable that takes a result, with its annotation; `None` for `_`.
pub(super) type Destination<'s> = Option<(Name<'s>, Option<Type>)>;

/// A line, up to its operation if it has one.
pub(super) enum Head<'s> {
    Label(Label<'s>),
    Slot(Slot<'s>),
    Statement(Vec<Destination<'s>>),
}

/// What a function declares, in the order of its text.
#[derive(Default)]
pub(super) struct Outline<'s> {
    pub(super) labels: Vec<Label<'s>>,
    /// Whether the first label comes before any statement, and so names the entry block.
    pub(super) labels_entry: bool,
    pub(super) slots: Vec<Slot<'s>>,
    pub(super) assigned: Vec<(Name<'s>, Option<Type>)>,
}

impl<'s> Outline<'s> {
    /// Passes over a body, braces included.
    pub(super) fn read(cursor: &mut Cursor<'s>) -> Parsed<Self> {
        let (mut outline, open, mut has_statement) = (Self::default(), *cursor, false);
        // The builder counts these too, but only after the whole outline has been kept.
        let mut size = Size::default();
        cursor.expect("{")?;
        loop {
            cursor.skip_newlines();
            if cursor.eat("}") {
                return Ok(outline);
            }
            if cursor.kind == Kind::End || (cursor.is_func() && cursor.ahead().is_name()) {
                return Err(open.fault("this `{` is never closed"));
            }
            let at = cursor.at;
            let mut grow =
                |part, count| size.add(part, count).map_err(|cause| Fault::new(at, cause));
            match cursor.head()? {
                Head::Label(label) => {
                    grow(Part::Block, 1)?;
                    grow(Part::BlockParameter, label.params.len())?;
                    outline.labels_entry |= !has_statement;
                    outline.labels.push(label);
                }
                Head::Slot(slot) => {
                    grow(Part::Slot, 1)?;
                    outline.slots.push(slot);
                }
                Head::Statement(destinations) => {
                    grow(Part::Instruction, destinations.is_empty().into())?;
                    grow(Part::Assignment, destinations.iter().flatten().count())?;
                    has_statement = true;
                    outline.assigned.extend(destinations.into_iter().flatten());
                    cursor.skip_statement()?;
                }
            }
        }
    }
}

impl<'s> Cursor<'s> {
    pub(super) fn head(&mut self) -> Parsed<Head<'s>> {
        let second = self.ahead();
        if !self.is_name() {
            return Err(self.expected("an operation, an assignment or a label"));
        }
        let head = match (self.text, second.text) {
            ("slot", _) | ("pinned" | "exposed", "slot") if second.is_name() => self.slot()?,
            ("cold", _) if second.is_name() => {
                self.advance();
                self.label(true)?
            }
            (_, ":") if second.ahead().ends_line() => self.label(false)?,
            (_, "(") if second.ahead().is_name() && second.ahead().is_param() => {
                self.label(false)?
            }
            (_, ":" | "," | "=") => return self.destinations().map(Head::Statement),
            _ => return Ok(Head::Statement(Vec::new())),
        };
        self.expect_line_end().and(Ok(head))
    }

    /// Tells a label's `(x: i64` from an operand in parentheses.
    fn is_param(&self) -> bool {
        self.ahead().text == ":" && !self.is_literal()
    }

    pub(super) fn variable_name(&mut self) -> Parsed<Name<'s>> {
        if RESERVED.contains(&self.text) {
            return Err(
                self.fault(format!("`{}` is reserved, so it cannot name a variable", self.text))
            );
        }
        self.name("a variable")
    }

    fn slot(&mut self) -> Parsed<Head<'s>> {
        let kind = match () {
            () if self.eat("pinned") => SlotKind::Pinned,
            () if self.eat("exposed") => SlotKind::Exposed,
            () => SlotKind::Plain,
        };
        self.advance();
        let name = self.name("the slot's name")?;
        self.expect(":")?;
        Ok(Head::Slot(Slot { name, layout: self.name("a layout")?, kind }))
    }

    fn label(&mut self, is_cold: bool) -> Parsed<Head<'s>> {
        let (name, mut params) = (self.name("a label")?, Vec::new());
        if self.eat("(") {
            params = self.list(")", |cursor| {
                let name = cursor.variable_name()?;
                cursor.expect(":")?;
                Ok((name, cursor.ty()?))
            })?;
        }
        self.expect(":")?;
        Ok(Head::Label(Label { name, params, is_cold }))
    }

    fn destinations(&mut self) -> Parsed<Vec<Destination<'s>>> {
        self.list("=", |cursor| {
            if cursor.eat("_") {
                return Ok(None);
            }
            let name = cursor.variable_name()?;
            if !cursor.eat(":") {
                return Ok(Some((name, None)));
            }
            if !matches!(cursor.ahead().text, "," | "=") && Type::from_name(cursor.text).is_none() {
                return Err(cursor.fault("a label needs a line of its own"));
            }
            Ok(Some((name, Some(cursor.ty()?))))
        })
    }

    fn skip_statement(&mut self) -> Parsed<()> {
        let mut open = *self;
        while !self.ends_line() {
            if let Kind::Invalid(cause) = self.kind {
                return Err(self.fault(cause));
            }
            if !self.is_in_brackets() {
                open = *self;
            }
            self.advance();
        }
        match self.is_in_brackets() {
            true => Err(open.fault(format!("this `{}` is never closed", open.text))),
            false => Ok(()),
        }
    }
}

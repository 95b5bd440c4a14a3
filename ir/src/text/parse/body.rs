//! A function's blocks, statements and variables.

use std::rc::Rc;
use std::sync::Arc;

use super::items::{Declarations, Definition};
use super::outline::{self, Destination, Head, Label, Outline};
use super::scope::Scope;
use crate::function::SlotKind;
use crate::text::error::{Fault, Parsed};
use crate::text::lexer::Cursor;
use crate::text::quoting::Name;
use crate::{Block, Builder, Function, Signature, Slot, Type, Value, Variable};

type Params = Rc<[(Value, Type)]>;

/// The state of reading one function.
pub(super) struct Body<'d, 's> {
    pub(super) builder: Builder,
    pub(super) signature: Arc<Signature>,
    pub(super) declarations: &'d Declarations<'s>,
    pub(super) labels: Scope<'s, (Block, Params)>,
    pub(super) slots: Scope<'s, Slot>,
    /// A variable with no annotation is `None` until its first assignment gives it a type.
    variables: Scope<'s, Option<(Variable, Type)>>,
    /// How many operands in parentheses are open.
    pub(super) nesting: usize,
}

pub(super) fn function<'s>(
    Definition { name, signature, params, outline, body: mut cursor }: Definition<'s>,
    declarations: &Declarations<'s>,
) -> Parsed<Function> {
    let mut body = Body {
        builder: Builder::new(name.symbol(), signature.clone()),
        signature,
        declarations,
        labels: Scope::new("label"),
        slots: Scope::new("slot"),
        variables: Scope::new("variable"),
        nesting: 0,
    };
    body.check(name.at)?;
    let values: Vec<_> = (0..params.len()).map(|index| body.builder.param(index)).collect();
    let mut variables = Vec::new();
    for (name, value) in params.into_iter().zip(values) {
        match body.builder.slot_of(value) {
            Some(slot) => body.declare_slot(&name, slot)?,
            None => variables.push((name, value)),
        }
    }
    body.bind_params(variables.into_iter())?;
    body.declare(outline)?;
    body.lines(&mut cursor)?;
    body.builder.finish().map_err(|error| Fault::from_ir(&error, || name.at))
}

impl<'s> Body<'_, 's> {
    /// Runs one step of the builder on behalf of the text at `at`.
    pub(super) fn build<T>(
        &mut self,
        at: usize,
        step: impl FnOnce(&mut Builder) -> T,
    ) -> Parsed<T> {
        self.builder.set_position(at as u32);
        let built = step(&mut self.builder);
        self.check(at).and(Ok(built))
    }

    fn check(&self, at: usize) -> Parsed<()> {
        self.builder.error().map_or(Ok(()), |error| Err(Fault::from_ir(error, || at)))
    }

    pub(super) fn type_of(&self, value: Value) -> Type {
        self.builder.ty(value).expect("every value came from this builder")
    }

    fn declare_slot(&mut self, name: &Name<'s>, slot: Slot) -> Parsed<()> {
        self.builder.name_slot(slot, name.symbol());
        self.slots.declare(name, slot)
    }

    fn declare(&mut self, outline: Outline<'s>) -> Parsed<()> {
        for outline::Slot { name, layout, kind } in &outline.slots {
            let (layout, _) = self.declarations.layouts.get(layout)?;
            let slot = self.build(name.at, |b| match kind {
                SlotKind::Plain => b.slot(layout),
                SlotKind::Pinned => b.pinned_slot(layout),
                SlotKind::Exposed => b.exposed_slot(layout),
            })?;
            self.declare_slot(name, slot)?;
        }
        for (index, Label { name, params, is_cold }) in outline.labels.iter().enumerate() {
            let is_entry = index == 0 && outline.labels_entry;
            let block = if is_entry { self.builder.entry() } else { self.builder.block() };
            self.builder.name_block(block, name.symbol());
            if *is_cold {
                self.builder.set_cold(block);
            }
            let values = params.iter().map(|(name, ty)| {
                self.annotate(name, *ty)?;
                self.build(name.at, |b| (b.block_param(block, *ty), *ty))
            });
            let values = values.collect::<Parsed<_>>()?;
            self.labels.declare(name, (block, values))?;
        }
        for (name, annotation) in &outline.assigned {
            self.variables.entry(name);
            annotation.map(|ty| self.annotate(name, ty)).transpose()?;
        }
        Ok(())
    }

    fn lines(&mut self, cursor: &mut Cursor<'s>) -> Parsed<()> {
        const ENDINGS: &str = "a jump, a return or another terminator";
        loop {
            cursor.skip_newlines();
            if cursor.text == "}" {
                let unended = || cursor.fault(format!("the last block must end with {ENDINGS}"));
                return self.builder.is_ended().then_some(()).ok_or_else(unended);
            }
            let start = *cursor;
            match cursor.head()? {
                Head::Slot(..) => {}
                Head::Label(Label { name, params, .. }) => {
                    let (block, values) = self.labels.get(&name)?.clone();
                    if block != self.builder.entry() && !self.builder.is_ended() {
                        let cause = format!("the block before `{name}` must end with {ENDINGS}");
                        return Err(start.fault(cause));
                    }
                    self.builder.switch_to(block);
                    let pairs = params.into_iter().zip(values.iter());
                    self.bind_params(pairs.map(|((name, _), &(value, _))| (name, value)))?;
                }
                Head::Statement(_) if self.builder.is_ended() => {
                    return Err(start.fault("the block has ended, so this line needs a label"));
                }
                Head::Statement(destinations) => self.statement(cursor, &destinations)?,
            }
        }
    }

    fn statement(&mut self, cursor: &mut Cursor<'s>, to: &[Destination<'s>]) -> Parsed<()> {
        let start = *cursor;
        let wanted = match to {
            [Some((name, _))] => self.variables.get(name)?.map(|(_, ty)| ty),
            _ => None,
        };
        let results = match to.is_empty() || cursor.is_operation() {
            true => self.operation(cursor, wanted)?,
            false => vec![self.value(cursor, wanted)?],
        };
        cursor.expect_line_end()?;
        if !to.is_empty() && to.len() != results.len() {
            let (given, taken) = (results.len(), to.len());
            let plural = if given == 1 { "" } else { "s" };
            return Err(start.fault(format!("this gives {given} result{plural}, not {taken}")));
        }
        let mut pairs = to.iter().zip(results);
        pairs.try_for_each(|(to, value)| to.as_ref().map_or(Ok(()), |to| self.assign(&to.0, value)))
    }

    fn bind_params(&mut self, mut params: impl Iterator<Item = (Name<'s>, Value)>) -> Parsed<()> {
        let mut seen = Scope::new("parameter");
        params.try_for_each(|(name, value)| {
            seen.declare(&name, ())?;
            self.assign(&name, value)
        })
    }

    /// The variable called `name`, which gets the type `ty` if it has none yet.
    fn variable(&mut self, name: &Name<'s>, ty: Type) -> (Variable, Type) {
        let declare = || (self.builder.variable(name.symbol(), ty), ty);
        *self.variables.entry(name).get_or_insert_with(declare)
    }

    fn annotate(&mut self, name: &Name<'s>, ty: Type) -> Parsed<()> {
        match self.variable(name, ty) {
            (_, known) if known == ty => Ok(()),
            (_, known) => Err(name.fault(format!("`{name}` has type {known} elsewhere, not {ty}"))),
        }
    }

    fn assign(&mut self, name: &Name<'s>, value: Value) -> Parsed<()> {
        let (variable, _) = self.variable(name, self.type_of(value));
        self.build(name.at, |b| b.set(variable, value))
    }

    pub(super) fn read(&mut self, name: &Name<'s>) -> Parsed<Value> {
        let hint = |fault| match name.text.as_ref() {
            text if self.slots.find(text).is_some() => {
                name.fault(format!("`{name}` is a slot; its address is `&{name}`"))
            }
            text if self.declarations.symbols.find(text).is_some() => {
                name.fault(format!("`{name}` is a symbol; write `@{name}`"))
            }
            _ => fault,
        };
        let Some((variable, _)) = *self.variables.get(name).map_err(hint)? else {
            return Err(name.fault(format!(
                "`{name}` is read above its first assignment; if control passes that first, \
                 annotate it with its type, as in `{name}: i64 = ...`"
            )));
        };
        self.build(name.at, |b| b.get(variable))
    }
}

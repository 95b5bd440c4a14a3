//! Layouts, which may name one another in any order.

use super::scope::{Scope, listed};
use crate::text::error::Parsed;
use crate::text::lexer::{Cursor, Kind};
use crate::text::quoting::Name;
use crate::{Element, Layout, Storage, limits};

/// Each layout, with the offset of each of its fields.
pub(super) type Layouts<'s> = Scope<'s, (Layout, Scope<'s, u32>)>;

/// A layout as it was written.
pub(super) struct Draft<'s> {
    name: Name<'s>,
    members: Vec<Member<'s>>,
}

struct Member<'s> {
    name: Name<'s>,
    element: Result<Storage, Name<'s>>,
    extent: Extent<'s>,
}

enum Extent<'s> {
    Fixed { count: u32, offset: Option<u32> },
    Tail { length: Name<'s> },
}

impl<'s> Draft<'s> {
    /// Reads from the word `layout` to the closing brace.
    pub(super) fn read(cursor: &mut Cursor<'s>) -> Parsed<Self> {
        cursor.advance();
        let (name, mut members) = (cursor.name("the layout's name")?, Vec::new());
        cursor.expect("{")?;
        cursor.skip_newlines();
        while !cursor.eat("}") {
            cursor.expect_room(&members)?;
            let field = cursor.name("a field or `}`")?;
            if let Some(Member { extent: Extent::Tail { .. }, .. }) = members.last() {
                return Err(field.fault("nothing can follow a layout's tail"));
            }
            cursor.expect(":")?;
            members.push(Member::read(cursor, field)?);
            if !cursor.eat(",") && !cursor.ends_line() {
                return Err(cursor.expected("`,` or `}`"));
            }
            cursor.skip_newlines();
        }
        Ok(Self { name, members })
    }
}

impl<'s> Member<'s> {
    /// Reads what follows a field's colon.
    fn read(cursor: &mut Cursor<'s>, name: Name<'s>) -> Parsed<Self> {
        let is_array = cursor.eat("[");
        let element = match Storage::from_name(cursor.text).filter(|_| cursor.kind == Kind::Word) {
            Some(_) => Ok(cursor.storage()?),
            None => Err(cursor.name("a memory type or a layout")?),
        };
        let mut count = 1;
        if is_array {
            cursor.expect(";")?;
            if cursor.is_name() {
                let extent = Extent::Tail { length: cursor.name("the length's field")? };
                return cursor.expect("]").and(Ok(Self { name, element, extent }));
            }
            count = cursor.integer("a count")?;
            cursor.expect("]")?;
        }
        let offset = cursor.eat("at").then(|| cursor.integer("an offset")).transpose()?;
        Ok(Self { name, element, extent: Extent::Fixed { count, offset } })
    }
}

/// Makes each layout, after those that it holds.
pub(super) fn resolve<'s>(drafts: &[Draft<'s>]) -> Parsed<Layouts<'s>> {
    let mut resolver =
        Resolver { drafts: Scope::new("layout"), done: Scope::new("layout"), open: Vec::new() };
    drafts.iter().try_for_each(|draft| resolver.drafts.declare(&draft.name, draft))?;
    drafts.iter().try_for_each(|draft| resolver.layout(&draft.name).map(drop))?;
    Ok(resolver.done)
}

/// What to say of a name that is no layout, where a type could stand too.
pub(super) fn types_are<T: Copy>(all: &[T], name: fn(T) -> &'static str) -> String {
    format!("the types are {}", listed(all, name))
}

struct Resolver<'d, 's> {
    drafts: Scope<'s, &'d Draft<'s>>,
    done: Layouts<'s>,
    /// The layouts that wait for the present one.
    open: Vec<&'d str>,
}

impl<'s> Resolver<'_, 's> {
    fn layout(&mut self, name: &Name<'s>) -> Parsed<Layout> {
        if let Some((layout, _)) = self.done.find(&name.text) {
            return Ok(layout.clone());
        }
        let draft = self.drafts.get(name);
        let draft =
            *draft.map_err(|fault| fault.noting(&types_are(Storage::ALL, Storage::name)))?;
        if self.open.contains(&&*name.text) {
            return Err(name.fault(format!("`{name}` holds itself; use a `ref`")));
        } else if self.open.len() == limits::NESTING {
            return Err(name.fault(format!("layouts nest {} deep at most", limits::NESTING)));
        }

        self.open.push(&draft.name.text);
        let mut builder = Layout::builder(name.symbol());
        for Member { name, element, extent } in &draft.members {
            let element = match element {
                Ok(storage) => Element::Value(*storage),
                Err(inner) => Element::Struct(self.layout(inner)?),
            };
            builder = match *extent {
                Extent::Fixed { count, offset: None } => {
                    builder.array(name.symbol(), element, count)
                }
                Extent::Fixed { count, offset: Some(offset) } => {
                    builder.array_at(name.symbol(), element, count, offset)
                }
                Extent::Tail { ref length } => {
                    builder.tail(name.symbol(), element, length.symbol())
                }
            };
        }
        self.open.pop();

        let fields = draft.members.iter().map(|member| &member.name);
        let layout = builder.finish().map_err(|error| {
            let field = fields.clone().rfind(|field| field.text == error.field.as_str());
            field.unwrap_or(&draft.name).fault(error.to_string())
        })?;
        let mut offsets = Scope::new("field");
        let starts = layout.fields().iter().map(|field| field.offset).chain([layout.size()]);
        fields.zip(starts).try_for_each(|(field, start)| offsets.declare(field, start))?;
        self.done.declare(&draft.name, (layout.clone(), offsets)).and(Ok(layout))
    }
}

//! The top level of a file.

use std::sync::Arc;

use super::layouts::{self, Draft, Layouts};
use super::outline::Outline;
use super::scope::Scope;
use crate::text::error::Parsed;
use crate::text::lexer::{Cursor, Kind, check_text};
use crate::text::quoting::{Name, exact};
use crate::{Convention, Data, Extern, Global, HeapConstant, Module, Signature, Storage};

const ITEMS: &str = "func, extern, layout, global, thread_local, data or constant";

/// A file after the first pass.
pub(super) struct Items<'s> {
    /// Complete, but for its functions.
    pub(super) module: Module,
    pub(super) declarations: Declarations<'s>,
    pub(super) definitions: Vec<Definition<'s>>,
}

/// What a function's body can refer to outside itself.
pub(super) struct Declarations<'s> {
    pub(super) symbols: Scope<'s, Declared>,
    pub(super) layouts: Layouts<'s>,
}

pub(super) struct Declared {
    pub(super) at: usize,
    pub(super) meaning: Meaning,
}

pub(super) enum Meaning {
    Function(Arc<Signature>),
    Data { size: usize },
    Other,
}

/// A function whose body is yet to be read.
pub(super) struct Definition<'s> {
    pub(super) name: Name<'s>,
    pub(super) signature: Arc<Signature>,
    pub(super) params: Vec<Name<'s>>,
    pub(super) outline: Outline<'s>,
    pub(super) body: Cursor<'s>,
}

/// A signature that names layouts, so that it must be read again once they are known.
struct Waiting<'s> {
    name: Name<'s>,
    convention: Convention,
    start: Cursor<'s>,
    owner: Owner,
}

/// An index into `Items::definitions` or `Module::externs`.
enum Owner {
    Definition(usize),
    Extern(usize),
}

impl<'s> Items<'s> {
    pub(super) fn read(source: &'s str) -> Parsed<Self> {
        check_text(source)?;
        let declarations =
            Declarations { symbols: Scope::new("symbol"), layouts: Scope::new("layout") };
        let mut items = Self { module: Module::default(), declarations, definitions: Vec::new() };
        let (mut constants, mut drafts, mut waiting) = (Vec::new(), Vec::new(), Vec::new());
        let cursor = &mut Cursor::new(source);
        cursor.skip_newlines();
        while cursor.kind != Kind::End {
            match cursor.text {
                "extern" => waiting.extend(items.import(cursor)?),
                "layout" => drafts.push(Draft::read(cursor)?),
                "global" | "thread_local" => items.global(cursor)?,
                "data" => items.data(cursor)?,
                "constant" => constants.push(items.constant(cursor)?),
                _ if cursor.is_func() => waiting.extend(items.function(cursor)?),
                _ => return Err(cursor.expected(ITEMS)),
            }
            cursor.expect_line_end()?;
            cursor.skip_newlines();
        }
        items.declarations.layouts = layouts::resolve(&drafts)?;
        waiting.into_iter().try_for_each(|header| items.complete(header))?;
        for (name, layout, tail) in constants {
            let layout = items.declarations.layouts.get(&layout)?.0.clone();
            items.module.heap_constants.push(HeapConstant { symbol: name.symbol(), layout, tail });
        }
        Ok(items)
    }

    fn declare(&mut self, name: &Name<'s>, meaning: Meaning) -> Parsed<()> {
        self.declarations.symbols.declare(name, Declared { at: name.at, meaning })
    }

    fn function(&mut self, cursor: &mut Cursor<'s>) -> Parsed<Option<Waiting<'s>>> {
        let convention = cursor.func()?;
        let (name, start) = (cursor.name("the function's name")?, *cursor);
        let (signature, params) = cursor.signature(convention, None)?;
        let unnamed = || name.fault("each parameter needs a name, as in `x: i64`");
        let params = params.into_iter().collect::<Option<_>>().ok_or_else(unnamed)?;
        let (signature, owner) = (Arc::new(signature), Owner::Definition(self.definitions.len()));
        self.declare(&name, Meaning::Function(signature.clone()))?;
        let waits = signature.layouts().next().is_some();
        let body = cursor.ahead();
        let outline = Outline::read(cursor)?;
        self.definitions.push(Definition { name: name.clone(), signature, params, outline, body });
        Ok(waits.then_some(Waiting { name, convention, start, owner }))
    }

    fn import(&mut self, cursor: &mut Cursor<'s>) -> Parsed<Option<Waiting<'s>>> {
        cursor.advance();
        let is_function = cursor.is_func() && !cursor.ahead().ends_line();
        let convention = is_function.then(|| cursor.func()).transpose()?;
        let (name, start) = (cursor.name("the symbol's name")?, *cursor);
        let signature = convention.map(|it| cursor.signature(it, None)).transpose()?;
        let signature = signature.map(|(signature, _)| Arc::new(signature));
        self.declare(&name, signature.clone().map_or(Meaning::Other, Meaning::Function))?;
        let waits = signature.as_ref().is_some_and(|it| it.layouts().next().is_some());
        let owner = Owner::Extern(self.module.externs.len());
        self.module.externs.push(Extern { symbol: name.symbol(), signature });
        Ok(convention.filter(|_| waits).map(|convention| Waiting {
            name,
            convention,
            start,
            owner,
        }))
    }

    fn complete(
        &mut self,
        Waiting { name, convention, mut start, owner }: Waiting<'s>,
    ) -> Parsed<()> {
        let signature = Arc::new(start.signature(convention, Some(&self.declarations.layouts))?.0);
        match owner {
            Owner::Definition(index) => self.definitions[index].signature = signature.clone(),
            Owner::Extern(index) => self.module.externs[index].signature = Some(signature.clone()),
        }
        self.declarations.symbols.get_mut(&name).meaning = Meaning::Function(signature);
        Ok(())
    }

    fn global(&mut self, cursor: &mut Cursor<'s>) -> Parsed<()> {
        let per_thread = cursor.text == "thread_local";
        cursor.advance();
        let name = cursor.name("the global's name")?;
        cursor.expect(":")?;
        let ty = cursor.ty()?;
        let initial = if cursor.eat("=") { cursor.literal()?.bits(ty.into())? } else { 0 };
        self.module.globals.push(Global { symbol: name.symbol(), ty, initial, per_thread });
        self.declare(&name, Meaning::Other)
    }

    fn data(&mut self, cursor: &mut Cursor<'s>) -> Parsed<()> {
        cursor.advance();
        let name = cursor.name("the data's name")?;
        cursor.expect("=")?;
        let bytes = contents(cursor)?;
        self.declare(&name, Meaning::Data { size: bytes.len() })?;
        self.module.data.push(Data { symbol: name.symbol(), bytes });
        Ok(())
    }

    /// Gives the constant's name, its layout's name and its contents.
    fn constant(&mut self, cursor: &mut Cursor<'s>) -> Parsed<(Name<'s>, Name<'s>, Vec<u8>)> {
        cursor.advance();
        let name = cursor.name("the constant's name")?;
        cursor.expect(":")?;
        let layout = cursor.name("a layout")?;
        let tail = if cursor.eat("=") { contents(cursor)? } else { Vec::new() };
        self.declare(&name, Meaning::Other)?;
        Ok((name, layout, tail))
    }
}

/// Reads a string, or a list such as `f64 [0.5, 2]`, as bytes.
fn contents(cursor: &mut Cursor<'_>) -> Parsed<Vec<u8>> {
    if cursor.kind == Kind::String {
        return cursor.unquoted(exact).inspect(|_| cursor.advance());
    }
    let storage = Storage::from_name(cursor.text);
    let storage =
        storage.ok_or_else(|| cursor.expected("a string, or a list such as `i32 [1, 2]`"))?;
    cursor.advance();
    cursor.expect("[")?;
    let mut bytes = Vec::new();
    cursor.each("]", |cursor| {
        let element = cursor.literal()?.bits(storage)?.to_le_bytes();
        bytes.extend_from_slice(&element[..storage.bytes() as usize]);
        Ok(())
    })?;
    Ok(bytes)
}

//! The top level of a file.

use std::sync::Arc;

use super::outline::Outline;
use super::scope::Scope;
use crate::text::error::{Fault, Parsed};
use crate::text::lexer::{Cursor, Kind};
use crate::text::quoting::Name;
use crate::{
    Data, Extern, Global, HeapConstant, Layout, LayoutBuilder, Module, Signature, Storage, limits,
};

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
    pub(super) layouts: Scope<'s, (Layout, Offsets<'s>)>,
}

type Offsets<'s> = Scope<'s, u32>;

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

impl<'s> Items<'s> {
    pub(super) fn read(source: &'s str) -> Parsed<Self> {
        if source.len() > limits::SOURCE_BYTES {
            let cause =
                format!("the text is longer than the limit of {} bytes", limits::SOURCE_BYTES);
            return Err(Fault::new(0, cause));
        }
        let declarations =
            Declarations { symbols: Scope::new("symbol"), layouts: Scope::new("layout") };
        let mut items = Self { module: Module::default(), declarations, definitions: Vec::new() };
        let mut constants = Vec::new();
        let cursor = &mut Cursor::new(source);
        cursor.skip_newlines();
        while cursor.kind != Kind::End {
            match cursor.text {
                "extern" => items.import(cursor)?,
                "layout" => items.layout(cursor)?,
                "global" => items.global(cursor)?,
                "data" => items.data(cursor)?,
                "constant" => constants.push(items.constant(cursor)?),
                _ if cursor.is_func() => items.function(cursor)?,
                _ => return Err(cursor.expected("func, extern, layout, global, data or constant")),
            }
            cursor.expect_line_end()?;
            cursor.skip_newlines();
        }
        for (name, layout, tail) in constants {
            let layout = items.declarations.layouts.get(&layout)?.0.clone();
            items.module.heap_constants.push(HeapConstant { symbol: name.symbol(), layout, tail });
        }
        Ok(items)
    }

    fn declare(&mut self, name: &Name<'s>, meaning: Meaning) -> Parsed<()> {
        self.declarations.symbols.declare(name, Declared { at: name.at, meaning })
    }

    fn function(&mut self, cursor: &mut Cursor<'s>) -> Parsed<()> {
        let convention = cursor.func()?;
        let name = cursor.name("the function's name")?;
        let (signature, params) = cursor.signature(convention)?;
        let unnamed = || name.fault("each parameter needs a name, as in `x: i64`");
        let params = params.into_iter().collect::<Option<_>>().ok_or_else(unnamed)?;
        let signature = Arc::new(signature);
        self.declare(&name, Meaning::Function(signature.clone()))?;
        let body = cursor.ahead();
        let outline = Outline::read(cursor)?;
        self.definitions.push(Definition { name, signature, params, outline, body });
        Ok(())
    }

    fn import(&mut self, cursor: &mut Cursor<'s>) -> Parsed<()> {
        cursor.advance();
        let is_function = cursor.is_func() && !cursor.ahead().ends_line();
        let convention = is_function.then(|| cursor.func()).transpose()?;
        let name = cursor.name("the symbol's name")?;
        let signature = convention.map(|convention| cursor.signature(convention)).transpose()?;
        let signature = signature.map(|(signature, _)| Arc::new(signature));
        self.declare(&name, signature.clone().map_or(Meaning::Other, Meaning::Function))?;
        self.module.externs.push(Extern { symbol: name.symbol(), signature });
        Ok(())
    }

    fn global(&mut self, cursor: &mut Cursor<'s>) -> Parsed<()> {
        cursor.advance();
        let name = cursor.name("the global's name")?;
        cursor.expect(":")?;
        let ty = cursor.ty()?;
        let initial = if cursor.eat("=") { cursor.literal()?.bits(ty.into())? } else { 0 };
        self.module.globals.push(Global { symbol: name.symbol(), ty, initial });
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

    fn layout(&mut self, cursor: &mut Cursor<'s>) -> Parsed<()> {
        cursor.advance();
        let name = cursor.name("the layout's name")?;
        cursor.expect("{")?;
        cursor.skip_newlines();
        let (mut builder, mut fields, mut has_tail) =
            (Layout::builder(name.symbol()), vec![], false);
        while !cursor.eat("}") {
            let field = cursor.name("a field or `}`")?;
            if has_tail {
                return Err(field.fault("nothing can follow a layout's tail"));
            }
            cursor.expect(":")?;
            (builder, has_tail) = member(cursor, builder, &field)?;
            fields.push(field);
            if !cursor.eat(",") && !cursor.ends_line() {
                return Err(cursor.expected("`,` or `}`"));
            }
            cursor.skip_newlines();
        }

        let layout = builder.finish().map_err(|error| {
            let field = fields.iter().rfind(|field| field.text == error.field.as_str());
            field.unwrap_or(&name).fault(error.to_string())
        })?;
        let mut offsets = Scope::new("field");
        let starts = layout.fields().iter().map(|field| field.offset).chain([layout.size()]);
        fields.iter().zip(starts).try_for_each(|(field, start)| offsets.declare(field, start))?;
        self.declarations.layouts.declare(&name, (layout, offsets))
    }
}

/// Reads what follows a field's colon, and says whether the field is a tail.
fn member(
    cursor: &mut Cursor<'_>,
    builder: LayoutBuilder,
    name: &Name<'_>,
) -> Parsed<(LayoutBuilder, bool)> {
    let is_array = cursor.eat("[");
    let (storage, mut count) = (cursor.storage()?, 1);
    if is_array {
        cursor.expect(";")?;
        if cursor.is_name() {
            let length = cursor.name("the length's field")?;
            cursor.expect("]")?;
            return Ok((builder.tail(name.symbol(), storage, length.symbol()), true));
        }
        count = cursor.integer("a count")?;
        cursor.expect("]")?;
    }
    let builder = match cursor.eat("at") {
        true => builder.array_at(name.symbol(), storage, count, cursor.integer("an offset")?),
        false => builder.array(name.symbol(), storage, count),
    };
    Ok((builder, false))
}

/// Reads a string, or a list such as `f64 [0.5, 2]`, as bytes.
fn contents(cursor: &mut Cursor<'_>) -> Parsed<Vec<u8>> {
    if cursor.kind == Kind::String {
        return cursor.unquoted().inspect(|_| cursor.advance());
    }
    let storage = Storage::from_name(cursor.text);
    let storage =
        storage.ok_or_else(|| cursor.expected("a string, or a list such as `i32 [1, 2]`"))?;
    cursor.advance();
    cursor.expect("[")?;
    let mut bytes = Vec::new();
    cursor.list("]", |cursor| {
        let element = cursor.literal()?.bits(storage)?.to_le_bytes();
        bytes.extend_from_slice(&element[..storage.bytes() as usize]);
        Ok(())
    })?;
    Ok(bytes)
}

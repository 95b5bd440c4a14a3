//! Types and signatures.

use super::layouts::{Layouts, types_are};
use crate::text::error::Parsed;
use crate::text::lexer::{Cursor, Kind};
use crate::text::quoting::Name;
use crate::{Convention, Layout, Param, Role, Signature, Storage, Type};

/// A signature, with the name of each parameter that has one.
pub(super) type Named<'s> = (Signature, Vec<Option<Name<'s>>>);

impl<'s> Cursor<'s> {
    pub(super) fn ty(&mut self) -> Parsed<Type> {
        self.one_of("a type", Type::ALL, Type::name)
    }

    pub(super) fn storage(&mut self) -> Parsed<Storage> {
        self.one_of("a memory type", Storage::ALL, Storage::name)
    }

    /// Whether `func` is next, perhaps after a convention.
    pub(super) fn is_func(&self) -> bool {
        let has_convention = Convention::from_name(self.text).is_some();
        (if has_convention { self.ahead().text } else { self.text }) == "func"
    }

    /// Reads `func`, and the convention before it.
    pub(super) fn func(&mut self) -> Parsed<Convention> {
        let convention = Convention::from_name(self.text).inspect(|_| self.advance());
        self.expect("func")?;
        Ok(convention.unwrap_or(Convention::Rootwise))
    }

    /// Reads a signature from its opening parenthesis. Until `layouts` are known, an empty one
    /// stands for each.
    pub(super) fn signature(
        &mut self,
        convention: Convention,
        layouts: Option<&Layouts<'s>>,
    ) -> Parsed<Named<'s>> {
        self.expect("(")?;
        let params = self.list(")", |cursor| {
            let mut name = None;
            if cursor.ahead().text == ":" {
                name = Some(cursor.variable_name()?);
                cursor.advance();
            }
            Ok((cursor.param(layouts)?, name))
        })?;
        let (params, names): (Vec<_>, _) = params.into_iter().unzip();

        let mut results = Vec::new();
        while self.eat(if results.is_empty() { "->" } else { "," }) {
            self.expect_room(&results)?;
            results.push(self.param(layouts)?);
        }
        let mut signature = Signature { convention, ..Signature::of(params, results) };
        loop {
            signature = if self.eat("nogc") {
                signature.no_gc()
            } else if self.eat("noreturn") {
                signature.no_return()
            } else if self.eat("clobbers") {
                self.expect("(")?;
                signature.clobbering(self.list(")", Self::role)?)
            } else {
                return Ok((signature, names));
            };
        }
    }

    fn param(&mut self, layouts: Option<&Layouts<'s>>) -> Parsed<Param> {
        let param = if self.is_name() && (self.kind != Kind::Word || !is_memory_type(self.text)) {
            let name = self.name("a layout")?;
            match layouts.map(|layouts| layouts.get(&name)).transpose() {
                Ok(Some((layout, _))) => layout.into(),
                Ok(None) => (&Layout::builder("").finish().expect("it has no fields")).into(),
                Err(fault) => return Err(fault.noting(&types_are(Type::ALL, Type::name))),
            }
        } else {
            Param::from(self.ty()?)
        };
        Ok(if self.eat("in") { Param::fixed(param, self.role()?) } else { param })
    }

    fn role(&mut self) -> Parsed<Role> {
        const WANTED: &str = "a register (argumentN, resultN, hiddenN, floatN, buffer) or `stack`";
        let number = self.text.trim_start_matches(|c: char| c.is_ascii_lowercase()).parse().ok();
        let numbered = number
            .map(|n| [Role::Argument, Role::Result, Role::Hidden, Role::Float].map(|role| role(n)));
        let mut roles = numbered.into_iter().flatten().chain([Role::Buffer, Role::Stack]);
        let role = roles.find(|role| role.to_string() == self.text);
        let role = role.ok_or_else(|| self.expected(WANTED))?;
        self.advance();
        Ok(role)
    }
}

fn is_memory_type(word: &str) -> bool {
    Storage::from_name(word).is_some()
}

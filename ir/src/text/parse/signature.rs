//! Types and signatures.

use crate::text::error::Parsed;
use crate::text::lexer::Cursor;
use crate::text::quoting::Name;
use crate::{Convention, Param, Role, Signature, Storage, Type};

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

    /// Reads a signature from its opening parenthesis.
    pub(super) fn signature(&mut self, convention: Convention) -> Parsed<Named<'s>> {
        self.expect("(")?;
        let params = self.list(")", |cursor| {
            let mut name = None;
            if cursor.ahead().text == ":" {
                name = Some(cursor.variable_name()?);
                cursor.advance();
            }
            Ok((cursor.param()?, name))
        })?;
        let (params, names): (Vec<_>, _) = params.into_iter().unzip();

        let mut results = Vec::new();
        while self.eat(if results.is_empty() { "->" } else { "," }) {
            results.push(self.param()?);
        }
        let mut signature = Signature { convention, ..Signature::with_registers(params, results) };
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

    fn param(&mut self) -> Parsed<Param> {
        let ty = self.ty()?;
        Ok(if self.eat("in") { Param::fixed(ty, self.role()?) } else { ty.into() })
    }

    fn role(&mut self) -> Parsed<Role> {
        let number = self.text.trim_start_matches(|c: char| c.is_ascii_lowercase()).parse().ok();
        let roles = number.map(|n| [Role::Argument(n), Role::Result(n), Role::Hidden(n)]);
        let role = roles.into_iter().flatten().find(|role| role.to_string() == self.text);
        let role = role.ok_or_else(|| self.expected("a register (argumentN, resultN, hiddenN)"))?;
        self.advance();
        Ok(role)
    }
}

//! A callee, its arguments and its signature.

use std::sync::Arc;

use super::body::Body;
use super::items::Meaning;
use crate::text::error::Parsed;
use crate::text::lexer::Cursor;
use crate::{Callee, Signature, Type, Value};

impl<'s> Body<'_, 's> {
    /// Reads a direct or an indirect call.
    pub(super) fn any_call(
        &mut self,
        cursor: &mut Cursor<'s>,
    ) -> Parsed<(Value, Arc<Signature>, Vec<Value>)> {
        if cursor.text == "@" {
            let (callee, args) = self.direct_call(cursor)?;
            return Ok((self.builder.symbol(callee.symbol), callee.signature, args));
        }
        let target = self.value(cursor, Some(Type::I64))?;
        let (signature, args) = self.call_tail(cursor, None)?;
        Ok((target, signature, args))
    }

    /// Reads `into byref`, if the callee returns a struct.
    pub(super) fn destination(
        &mut self,
        cursor: &mut Cursor<'s>,
        signature: &Signature,
    ) -> Parsed<Option<Value>> {
        match (signature.struct_result(), cursor.text) {
            (Some(_), "into") => {
                cursor.advance();
                self.value(cursor, Some(Type::Byref)).map(Some)
            }
            (Some(_), _) => Err(cursor.expected("where the struct goes, as in `into &s`")),
            (None, "into") => Err(cursor.fault("the callee does not return a struct")),
            (None, _) => Ok(None),
        }
    }

    pub(super) fn direct_call(&mut self, cursor: &mut Cursor<'s>) -> Parsed<(Callee, Vec<Value>)> {
        let (name, declared) = match self.symbol(cursor)? {
            (name, Meaning::Function(signature)) => (name, Some(signature.clone())),
            (name, Meaning::Data { .. } | Meaning::Other) => (name, None),
        };
        let (signature, args) = self.call_tail(cursor, declared)?;
        Ok((Callee::new(name.symbol(), signature), args))
    }

    /// Reads `(arguments)` and any `as signature`. The signature types the arguments, so it is
    /// read first.
    fn call_tail(
        &mut self,
        cursor: &mut Cursor<'s>,
        declared: Option<Arc<Signature>>,
    ) -> Parsed<(Arc<Signature>, Vec<Value>)> {
        if cursor.text != "(" {
            return Err(cursor.expected("`(`"));
        }
        let mut after = cursor.past_brackets();
        let signature = if after.eat("as") {
            let convention = after.func()?;
            Arc::new(after.signature(convention, Some(&self.declarations.layouts))?.0)
        } else {
            let wanted = "the callee's signature, as in `as func(i64) -> i64`";
            declared.ok_or_else(|| after.expected(wanted))?
        };
        let args = self.arguments(cursor, signature.param_types())?;
        *cursor = after;
        Ok((signature, args))
    }
}

//! Operands and addresses.

use super::body::Body;
use super::items::Meaning;
use crate::text::error::{Fault, Parsed};
use crate::text::lexer::{Cursor, Kind};
use crate::text::literal::Literal;
use crate::text::quoting::{Name, RESERVED};
use crate::{Address, Op, Scale, Type, Value, limits};

/// An operand, before its place has given a literal its type.
#[derive(Clone, Copy)]
enum Operand<'s> {
    Value(Value),
    Literal(Literal<'s>),
}

impl Cursor<'_> {
    /// Tells an operation from a lone operand. One that has a result always has an operand too, but
    /// for `exception`, which is both.
    pub(super) fn is_operation(&self) -> bool {
        let mut after = *self;
        after.dotted_word();
        self.kind == Kind::Word
            && !RESERVED.contains(&self.text)
            && !after.ends_line()
            && !matches!(after.text, ")" | ":" | "," | "+" | "*" | "/")
            && !self.is_quoted_field()
    }

    fn is_quoted_field(&self) -> bool {
        self.ahead().text == "." && self.ahead().ahead().kind == Kind::QuotedName
    }
}

impl<'s> Body<'_, 's> {
    /// Reads an operand. A literal takes the type `wanted`, if there is one.
    pub(super) fn value(&mut self, cursor: &mut Cursor<'s>, wanted: Option<Type>) -> Parsed<Value> {
        let operand = self.operand(cursor, wanted)?;
        self.typed(operand, wanted)
    }

    /// Reads two operands of one type. A literal takes that of the other, or else `wanted`.
    pub(super) fn pair(
        &mut self,
        cursor: &mut Cursor<'s>,
        wanted: Option<Type>,
    ) -> Parsed<[Value; 2]> {
        let a = self.operand(cursor, wanted)?;
        let wanted = self.known_type(a).or(wanted);
        cursor.expect(",")?;
        let b = self.operand(cursor, wanted)?;
        let is_float =
            |operand| matches!(operand, Operand::Literal(x) if x.default_type().is_float());
        let float = (is_float(a) || is_float(b)).then_some(Type::F64);
        let ty = self.known_type(b).or(wanted).or(float);
        Ok([self.typed(a, ty)?, self.typed(b, ty)?])
    }

    /// Reads operands in parentheses, for parameters of the given types.
    pub(super) fn arguments(
        &mut self,
        cursor: &mut Cursor<'s>,
        mut types: impl Iterator<Item = Type>,
    ) -> Parsed<Vec<Value>> {
        cursor.expect("(")?;
        cursor.list(")", |cursor| self.value(cursor, types.next()))
    }

    /// Reads `@name`.
    pub(super) fn symbol(&self, cursor: &mut Cursor<'s>) -> Parsed<(Name<'s>, &Meaning)> {
        cursor.expect("@")?;
        let name = cursor.name("a symbol")?;
        let declared = self.declarations.symbols.get(&name);
        let declared =
            declared.map_err(|fault| fault.noting("a host's function needs an `extern`"))?;
        Ok((name, &declared.meaning))
    }

    /// Reads an integer, a field's offset or a size, which must fit `T`; `what` names it.
    pub(super) fn integer<T: TryFrom<i128>>(
        &mut self,
        cursor: &mut Cursor<'s>,
        what: &str,
    ) -> Parsed<T> {
        self.literal(cursor)?.ok_or_else(|| cursor.expected(what))?.to_integer(what)
    }

    /// Reads `[base + index*scale + offset]`, where any number of offsets are summed.
    pub(super) fn address(&mut self, cursor: &mut Cursor<'s>, is_checked: bool) -> Parsed<Address> {
        let start = *cursor;
        cursor.expect("[")?;
        let base = self.value(cursor, None)?;
        let (mut index, mut offset) = (None, 0i128);
        while !cursor.eat("]") {
            if cursor.eat("-") {
                offset -= self.integer::<i128>(cursor, "a constant offset")?;
                continue;
            } else if !cursor.eat("+") {
                return Err(cursor.expected("`+`, `-` or `]`"));
            }
            let term = *cursor;
            match self.operand(cursor, Some(Type::I64))? {
                Operand::Literal(literal) if cursor.text != "*" => {
                    offset += literal.to_integer::<i128>("an offset")?;
                }
                _ if index.is_some() => return Err(term.fault("an address has one index at most")),
                operand => {
                    index = Some((self.typed(operand, Some(Type::I64))?, self.scale(cursor)?))
                }
            }
        }
        let too_far = |_| start.fault(format!("the offset {offset} does not fit a signed i32"));
        let address = Address::new(base, offset.try_into().map_err(too_far)?);
        let address = index.map_or(address, |(index, scale)| address.indexed(index, scale));
        Ok(if is_checked { address } else { address.unchecked() })
    }

    fn scale(&mut self, cursor: &mut Cursor<'s>) -> Parsed<Scale> {
        if !cursor.eat("*") {
            return Ok(Scale::One);
        }
        let start = *cursor;
        let scale = Scale::from_factor(self.integer(cursor, "a scale")?);
        scale.ok_or_else(|| start.fault("a scale is 1, 2, 4 or 8; use `mul` for any other"))
    }

    fn known_type(&self, operand: Operand<'s>) -> Option<Type> {
        match operand {
            Operand::Value(value) => Some(self.type_of(value)),
            Operand::Literal(_) => None,
        }
    }

    fn typed(&mut self, operand: Operand<'s>, wanted: Option<Type>) -> Parsed<Value> {
        match operand {
            Operand::Value(value) => Ok(value),
            Operand::Literal(literal) => {
                let ty = wanted.unwrap_or(literal.default_type());
                Ok(self.builder.bits(ty, literal.bits(ty.into())?))
            }
        }
    }

    fn operand(&mut self, cursor: &mut Cursor<'s>, wanted: Option<Type>) -> Parsed<Operand<'s>> {
        let value = if let Some(literal) = self.literal(cursor)? {
            if !cursor.eat(":") {
                return Ok(Operand::Literal(literal));
            }
            self.typed(Operand::Literal(literal), Some(cursor.ty()?))?
        } else if let Some(bits) = cursor.vector()? {
            self.builder.v128(bits)
        } else if cursor.text == "@" {
            let (name, _) = self.symbol(cursor)?;
            self.builder.symbol(name.symbol())
        } else if cursor.eat("&") {
            let slot = *self.slots.get(&cursor.name("a slot")?)?;
            self.builder.slot_address(slot)
        } else if cursor.eat("context") {
            self.builder.context()
        } else if cursor.text == Op::Exception.name() {
            self.operation(cursor, wanted)?[0]
        } else if cursor.text == "(" {
            self.nested(cursor, wanted)?
        } else {
            self.read(&cursor.name("an operand")?)?
        };
        Ok(Operand::Value(value))
    }

    /// Reads a literal, `Layout.field` or `sizeof(...)`, if one is next.
    pub(super) fn literal(&self, cursor: &mut Cursor<'s>) -> Parsed<Option<Literal<'s>>> {
        let at = cursor.at;
        let bytes = if cursor.is_literal() {
            return cursor.literal().map(Some);
        } else if cursor.eat("sizeof") {
            cursor.expect("(")?;
            let size = self.size(cursor)?;
            cursor.expect(")").and(Ok(size))?
        } else if cursor.is_name() && cursor.ahead().text == "." {
            let (_, offsets) = self.declarations.layouts.get(&cursor.name("a layout")?)?;
            cursor.advance();
            (*offsets.get(&cursor.name("a field")?)?).into()
        } else {
            return Ok(None);
        };
        Ok(Some(Literal::from_size(at, bytes)))
    }

    fn size(&self, cursor: &mut Cursor<'s>) -> Parsed<u64> {
        if cursor.text == "@" {
            return match self.symbol(cursor)? {
                (_, &Meaning::Data { size }) => Ok(size as u64),
                (name, _) => Err(name.fault(format!("`{name}` is not data, so it has no size"))),
            };
        }
        let name = cursor.name("a layout or `@data`")?;
        let hint = |fault| match self.declarations.symbols.find(&name.text) {
            Some(_) => name.fault(format!("`{name}` is a symbol; write `@{name}`")),
            None => fault,
        };
        Ok(self.declarations.layouts.get(&name).map_err(hint)?.0.size().into())
    }

    /// Reads an operation in parentheses.
    fn nested(&mut self, cursor: &mut Cursor<'s>, wanted: Option<Type>) -> Parsed<Value> {
        let at = cursor.at;
        if self.nesting == limits::NESTING {
            let cause =
                format!("parentheses nest {} deep at most; use a variable", limits::NESTING);
            return Err(Fault::new(at, cause));
        }
        cursor.advance();
        self.nesting += 1;
        let results = self.operation(cursor, wanted)?;
        self.nesting -= 1;
        cursor.expect(")")?;
        match results[..] {
            [value] => Ok(value),
            _ => Err(Fault::new(at, format!("an operand needs 1 result, not {}", results.len()))),
        }
    }
}

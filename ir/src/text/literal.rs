//! Literals, which have no bits until they are given a type.

use std::fmt::{self, Display};

use super::error::{Fault, Parsed};
use super::lexer::{Cursor, Kind};
use super::quoting::{composed, exact};
use super::vector::vector;
use crate::{Lanes, Storage, Type};

#[derive(Clone, Copy, Debug)]
pub(super) struct Literal<'s> {
    pub(super) at: usize,
    is_negative: bool,
    magnitude: Magnitude<'s>,
}

#[derive(Clone, Copy, Debug)]
enum Magnitude<'s> {
    Null,
    Integer(u64),
    /// Kept as text, because rounding to `f64` and then to `f32` can differ from rounding once.
    Decimal(&'s str),
    Infinity,
    /// With its fraction bits, unless it is the plain quiet NaN.
    Nan(Option<u64>),
}

/// The masks of a float's three fields.
struct FloatFormat {
    sign: u64,
    exponent: u64,
    fraction: u64,
}

impl FloatFormat {
    fn of(ty: Type) -> Self {
        let digits = if ty == Type::F32 { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS };
        let (sign, fraction) = (1 << (ty.bits() - 1), (1 << (digits - 1)) - 1);
        Self { sign, exponent: sign - 1 - fraction, fraction }
    }

    fn quiet(&self) -> u64 {
        self.fraction.div_ceil(2)
    }
}

impl<'s> Cursor<'s> {
    pub(super) fn is_literal(&self) -> bool {
        matches!(self.kind, Kind::Number | Kind::Character)
            || matches!(self.text, "-" | "null" | "inf" | "nan")
    }

    pub(super) fn literal(&mut self) -> Parsed<Literal<'s>> {
        let (at, is_negative) = (self.at, self.eat("-"));
        let mut magnitude = match (self.kind, self.text) {
            (Kind::Number, _) => self.number()?,
            (Kind::Character, _) => Magnitude::Integer(self.character()?.into()),
            (_, "null") if !is_negative => Magnitude::Null,
            (_, "inf") => Magnitude::Infinity,
            (_, "nan") => Magnitude::Nan(None),
            _ => return Err(self.expected("a number")),
        };
        self.advance();
        if matches!(magnitude, Magnitude::Nan(_)) && self.eat("(") {
            let (Kind::Number, Ok(Magnitude::Integer(fraction))) = (self.kind, self.number())
            else {
                return Err(self.expected("the NaN's fraction bits"));
            };
            magnitude = Magnitude::Nan(Some(fraction));
            self.advance();
            self.expect(")")?;
        }
        Ok(Literal { at, is_negative, magnitude })
    }

    /// Reads an integer that fits `T`; `what` names it.
    pub(super) fn integer<T: TryFrom<i128>>(&mut self, what: &str) -> Parsed<T> {
        self.literal()?.to_integer(what)
    }

    fn character(&self) -> Parsed<char> {
        let text = self.unquoted_text(exact)?;
        let one = text.parse().or_else(|_| composed(&text).parse());
        one.map_err(|_| self.fault("single quotes hold exactly one character"))
    }

    fn number(&self) -> Parsed<Magnitude<'s>> {
        let plain = self.text.replace('_', "");
        let (digits, radix) = plain.strip_prefix("0x").map_or((&*plain, 10), |hex| (hex, 16));
        if !digits.is_empty() && digits.chars().all(|c| c.is_digit(radix)) {
            let too_wide = |_| self.fault("this integer does not fit 64 bits");
            return u64::from_str_radix(digits, radix).map(Magnitude::Integer).map_err(too_wide);
        }
        match plain.parse::<f64>() {
            Ok(_) => Ok(Magnitude::Decimal(self.text)),
            Err(_) => Err(self.fault(format!("`{}` is not a number", self.text))),
        }
    }
}

impl Literal<'_> {
    pub(super) fn from_size(at: usize, bytes: u64) -> Self {
        Self { at, is_negative: false, magnitude: Magnitude::Integer(bytes) }
    }

    /// Its type where nothing else gives it one.
    pub(super) fn default_type(self) -> Type {
        match self.magnitude {
            Magnitude::Null => Type::Ref,
            Magnitude::Integer(_) => Type::I64,
            Magnitude::Decimal(_) | Magnitude::Infinity | Magnitude::Nan(_) => Type::F64,
        }
    }

    pub(super) fn to_integer<T: TryFrom<i128>>(self, what: &str) -> Parsed<T> {
        let Magnitude::Integer(magnitude) = self.magnitude else {
            return Err(Fault::new(self.at, format!("{what} must be an integer")));
        };
        let value = if self.is_negative { -i128::from(magnitude) } else { magnitude.into() };
        T::try_from(value).map_err(|_| Fault::new(self.at, format!("{value} does not fit {what}")))
    }

    /// Its bits when held as `storage`, zero-extended. An integer may be signed or unsigned.
    pub(super) fn bits(self, storage: Storage) -> Parsed<u64> {
        let ty = storage.ty();
        let fault = |cause: String| Fault::new(self.at, cause);
        match (self.magnitude, ty) {
            (Magnitude::Null, Type::Ref | Type::Byref) => Ok(0),
            (Magnitude::Null, _) => Err(fault(format!("expected {storage}, but found `null`"))),
            (_, Type::Ref | Type::Byref) => Err(fault(format!("the only literal {ty} is `null`"))),
            (_, Type::V128) => Err(fault("expected a v128, such as `i32x4(1, 2, 3, 4)`".into())),
            (_, Type::F32 | Type::F64) => {
                let sign = if self.is_negative { FloatFormat::of(ty).sign } else { 0 };
                let bits = self.magnitude.float_bits(ty).map(|bits| bits | sign);
                bits.ok_or_else(|| fault(format!("this number does not fit {ty}")))
            }
            (Magnitude::Integer(_), _) => {
                let (value, width) = (self.to_integer::<i128>("")?, 8 * storage.bytes());
                match (-1 << (width - 1)..1 << width).contains(&value) {
                    true => Ok(value as u64 & (u64::MAX >> (64 - width))),
                    false => Err(fault(format!("{value} does not fit {storage}"))),
                }
            }
            _ => Err(fault(format!("expected {storage}, but found a float"))),
        }
    }
}

impl Magnitude<'_> {
    /// A decimal is rounded, but not to infinity; an integer must be exact.
    fn float_bits(self, ty: Type) -> Option<u64> {
        let format = FloatFormat::of(ty);
        let rounded = |text: &str| match ty {
            Type::F32 => text.parse::<f32>().ok().map(|float| float.to_bits().into()),
            _ => text.parse::<f64>().ok().map(f64::to_bits),
        };
        match self {
            Self::Null => None,
            Self::Integer(value) => {
                let odd_part = value.unbounded_shr(value.trailing_zeros());
                rounded(&value.to_string()).filter(|_| odd_part / 2 <= format.fraction)
            }
            Self::Decimal(text) => {
                rounded(&text.replace('_', "")).filter(|&bits| bits != format.exponent)
            }
            Self::Infinity => Some(format.exponent),
            Self::Nan(fraction) => {
                let fraction = fraction.unwrap_or(format.quiet());
                (1..=format.fraction).contains(&fraction).then_some(format.exponent | fraction)
            }
        }
    }
}

/// Writes the literal that has these `bits` as a `ty`. `context` is the type that the parser will
/// expect in its place, if any; the literal names its own where that would be wrong.
pub(super) fn literal(ty: Type, bits: u64, context: Option<Type>) -> impl Display {
    fmt::from_fn(move |f| {
        let (written, default) = match ty {
            Type::I32 => (write!(f, "{}", bits as i32), Type::I64),
            Type::I64 if (bits as i64).unsigned_abs() < 1 << 48 => {
                (write!(f, "{}", bits as i64), Type::I64)
            }
            Type::I64 | Type::Tagged => (write!(f, "{bits:#x}"), Type::I64),
            Type::F32 | Type::F64 => (write_float(f, ty, bits), Type::F64),
            Type::Ref | Type::Byref => (f.write_str("null"), Type::Ref),
            Type::V128 => return vector(Lanes::I64x2, bits.into()).fmt(f),
        };
        written?;
        if ty == context.unwrap_or(default) { Ok(()) } else { write!(f, ":{ty}") }
    })
}

fn write_float(f: &mut fmt::Formatter<'_>, ty: Type, bits: u64) -> fmt::Result {
    let format = FloatFormat::of(ty);
    let sign = if bits & format.sign == 0 { "" } else { "-" };
    match (bits & format.exponent == format.exponent, bits & format.fraction) {
        // These are the shortest digits that read back as the same float.
        (false, _) if ty == Type::F32 => write!(f, "{:?}", f32::from_bits(bits as u32)),
        (false, _) => write!(f, "{:?}", f64::from_bits(bits)),
        (true, 0) => write!(f, "{sign}inf"),
        (true, fraction) if fraction == format.quiet() => write!(f, "{sign}nan"),
        (true, fraction) => write!(f, "{sign}nan({fraction:#x})"),
    }
}

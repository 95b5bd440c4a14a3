//! What each pure operation computes.
//!
//! Operands and results are raw bits, zero-extended from the width of their type, as in
//! [`Constant::Bits`](crate::Constant::Bits). The types are ones that the validator accepts.

use crate::{Binary, Checked, Condition, Conversion, Division, Trap, Type, Unary};

/// The low bits that fit `ty`.
#[inline]
pub(crate) fn wrap(ty: Type, bits: u64) -> u64 {
    bits & (u64::MAX >> (64 - ty.bits()))
}

/// The bits read as a signed integer.
#[inline]
pub(crate) fn signed(ty: Type, bits: u64) -> i64 {
    if ty.bits() == 32 { i64::from(bits as i32) } else { bits as i64 }
}

#[inline]
fn sign_bit(ty: Type) -> u64 {
    1 << (ty.bits() - 1)
}

/// Singles are computed as doubles. A double has more than twice their digits, so rounding twice
/// gives the same sum, difference, product, quotient and square root as rounding once.
#[inline]
fn float(ty: Type, bits: u64) -> f64 {
    if ty == Type::F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
}

#[inline]
fn float_bits(ty: Type, value: f64) -> u64 {
    if ty == Type::F32 { (value as f32).to_bits().into() } else { value.to_bits() }
}

#[inline]
pub(crate) fn unary(op: Unary, ty: Type, a: u64) -> u64 {
    let spare = 64 - ty.bits();
    let on_float = |f: fn(f64) -> f64| float_bits(ty, f(float(ty, a)));
    let bits = match op {
        Unary::Neg if ty.is_float() => a ^ sign_bit(ty),
        Unary::Neg => a.wrapping_neg(),
        Unary::Not => !a,
        Unary::Clz => (a.leading_zeros() - spare).into(),
        Unary::Ctz => a.trailing_zeros().min(ty.bits()).into(),
        Unary::Popcount => a.count_ones().into(),
        Unary::ByteSwap => a.swap_bytes() >> spare,
        Unary::SignExtend8 => a as i8 as u64,
        Unary::SignExtend16 => a as i16 as u64,
        Unary::Abs => a & !sign_bit(ty),
        Unary::Sqrt => on_float(f64::sqrt),
        Unary::Floor => on_float(f64::floor),
        Unary::Ceil => on_float(f64::ceil),
        Unary::Trunc => on_float(f64::trunc),
        Unary::Nearest => on_float(f64::round_ties_even),
    };
    wrap(ty, bits)
}

/// `ty` is that of the first operand.
#[inline]
pub(crate) fn binary(op: Binary, ty: Type, a: u64, b: u64) -> u64 {
    let width = ty.bits();
    let count = b as u32 & (width - 1);
    let rest = count.wrapping_neg() & (width - 1);
    let on_floats = |f: fn(f64, f64) -> f64| float_bits(ty, f(float(ty, a), float(ty, b)));
    let bits = match op {
        Binary::Add if ty.is_float() => on_floats(|x, y| x + y),
        Binary::Sub if ty.is_float() => on_floats(|x, y| x - y),
        Binary::Mul if ty.is_float() => on_floats(|x, y| x * y),
        Binary::Add => a.wrapping_add(b),
        Binary::Sub => a.wrapping_sub(b),
        Binary::Mul => a.wrapping_mul(b),
        Binary::MulHigh => {
            ((i128::from(signed(ty, a)) * i128::from(signed(ty, b))) >> width) as u64
        }
        Binary::UnsignedMulHigh => ((u128::from(a) * u128::from(b)) >> width) as u64,
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::Shl => a << count,
        Binary::Shr => a >> count,
        Binary::Sar => (signed(ty, a) >> count) as u64,
        Binary::Rotl => (a << count) | (a >> rest),
        Binary::Rotr => (a >> count) | (a << rest),
        Binary::FloatDiv => on_floats(|x, y| x / y),
        Binary::Min => on_floats(|x, y| unless_nan(x, y, std::cmp::min_by(x, y, f64::total_cmp))),
        Binary::Max => on_floats(|x, y| unless_nan(x, y, std::cmp::max_by(x, y, f64::total_cmp))),
        Binary::CopySign => (a & !sign_bit(ty)) | (b & sign_bit(ty)),
    };
    wrap(ty, bits)
}

fn unless_nan(x: f64, y: f64, result: f64) -> f64 {
    if x.is_nan() || y.is_nan() { f64::NAN } else { result }
}

pub(crate) fn checked(op: Checked, ty: Type, a: u64, b: u64) -> Result<u64, Trap> {
    let (x, y) = (signed(ty, a), signed(ty, b));
    let fits_signed = |n: Option<i64>| n.filter(|&n| signed(ty, n as u64) == n).map(|n| n as u64);
    let fits_unsigned = |n: Option<u64>| n.filter(|&n| wrap(ty, n) == n);
    let bits = match op {
        Checked::Add => fits_signed(x.checked_add(y)),
        Checked::Sub => fits_signed(x.checked_sub(y)),
        Checked::Mul => fits_signed(x.checked_mul(y)),
        Checked::UnsignedAdd => fits_unsigned(a.checked_add(b)),
        Checked::UnsignedSub => fits_unsigned(a.checked_sub(b)),
        Checked::UnsignedMul => fits_unsigned(a.checked_mul(b)),
    };
    bits.map(|bits| wrap(ty, bits)).ok_or(Trap::Overflow)
}

/// Whether the operands are the least signed integer and -1, whose quotient does not fit.
#[inline]
pub(crate) fn quotient_overflows(ty: Type, a: u64, b: u64) -> bool {
    a == sign_bit(ty) && signed(ty, b) == -1
}

#[inline]
pub(crate) fn divide(op: Division, ty: Type, a: u64, b: u64) -> Result<u64, Trap> {
    let bits = match op {
        _ if b == 0 => return Err(Trap::DivisionByZero),
        Division::Div if quotient_overflows(ty, a, b) => return Err(Trap::Overflow),
        Division::Div => (signed(ty, a) / signed(ty, b)) as u64,
        Division::Rem => signed(ty, a).wrapping_rem(signed(ty, b)) as u64,
        Division::UnsignedDiv => a / b,
        Division::UnsignedRem => a % b,
    };
    Ok(wrap(ty, bits))
}

#[inline]
pub(crate) fn compare(condition: Condition, ty: Type, a: u64, b: u64) -> bool {
    use std::cmp::Ordering::{Equal, Greater, Less};
    let order = match ty.is_float() {
        true => float(ty, a).partial_cmp(&float(ty, b)),
        false => Some(signed(ty, a).cmp(&signed(ty, b))),
    };
    match condition {
        Condition::Eq => order == Some(Equal),
        Condition::Ne => order != Some(Equal),
        Condition::Lt => order == Some(Less),
        Condition::Le => matches!(order, Some(Less | Equal)),
        Condition::Gt => order == Some(Greater),
        Condition::Ge => matches!(order, Some(Greater | Equal)),
        Condition::UnsignedLt => a < b,
        Condition::UnsignedLe => a <= b,
        Condition::UnsignedGt => a > b,
        Condition::UnsignedGe => a >= b,
    }
}

/// Rust's casts from floats saturate and turn NaN into 0, as the IR's do. An integer goes straight
/// to a single, because by way of a double it could round the other way.
#[inline]
pub(crate) fn convert(op: Conversion, from: Type, to: Type, a: u64) -> u64 {
    let narrow = to.bits() == 32;
    let bits = match op {
        Conversion::SignExtend => signed(from, a) as u64,
        Conversion::FromSigned if narrow => (signed(from, a) as f32).to_bits().into(),
        Conversion::FromSigned => (signed(from, a) as f64).to_bits(),
        Conversion::FromUnsigned if narrow => (a as f32).to_bits().into(),
        Conversion::FromUnsigned => (a as f64).to_bits(),
        Conversion::ToSigned if narrow => float(from, a) as i32 as u64,
        Conversion::ToSigned => float(from, a) as i64 as u64,
        Conversion::ToUnsigned if narrow => (float(from, a) as u32).into(),
        Conversion::ToUnsigned => float(from, a) as u64,
        Conversion::Promote | Conversion::Demote => float_bits(to, float(from, a)),
        Conversion::ZeroExtend
        | Conversion::Narrow
        | Conversion::Bitcast
        | Conversion::ToRaw
        | Conversion::ToPinned
        | Conversion::FromRaw => a,
    };
    wrap(to, bits)
}

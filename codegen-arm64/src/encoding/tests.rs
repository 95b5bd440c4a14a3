//! Every form, at the edges of its operands, as an outside decoder reads it.

use std::collections::HashSet;

use rootwise_codegen::emit::Branch;
use rootwise_codegen::ir::{Storage, Type};
use rootwise_codegen::lsra::RegClass;
use yaxpeax_arm::armv8::a64::{self, Instruction, Operand, SizeCode};

use super::Size::{S32, S64};
use super::*;
use crate::disassemble::decode;
use crate::registers::{SP, ZR};

/// Each size, with the letters of its integer and float registers.
const SIZES: [(Size, char, char); 2] = [(S32, 'w', 's'), (S64, 'x', 'd')];

const SUMS: [(Sum, &str); 4] =
    [(Sum::Add, "add"), (Sum::Adds, "adds"), (Sum::Sub, "sub"), (Sum::Subs, "subs")];
const SHIFTS: [(Shift, &str); 4] =
    [(Shift::Lsl, "lsl"), (Shift::Lsr, "lsr"), (Shift::Asr, "asr"), (Shift::Ror, "ror")];

/// Each condition, with its name and its opposite's.
#[rustfmt::skip]
const CONDS: [(Cond, &str, &str); 14] = [
    (Cond::Eq, "eq", "ne"), (Cond::Ne, "ne", "eq"), (Cond::Hs, "hs", "lo"), (Cond::Lo, "lo", "hs"),
    (Cond::Mi, "mi", "pl"), (Cond::Pl, "pl", "mi"), (Cond::Vs, "vs", "vc"), (Cond::Vc, "vc", "vs"),
    (Cond::Hi, "hi", "ls"), (Cond::Ls, "ls", "hi"), (Cond::Ge, "ge", "lt"), (Cond::Lt, "lt", "ge"),
    (Cond::Gt, "gt", "le"), (Cond::Le, "le", "gt"),
];

const fn x(number: u8) -> Reg {
    Reg::int(number)
}

/// With register 1 as the destination and 2 as the source.
fn unary(op: Opcode) -> Opcode {
    op.d(x(1)).n(x(2))
}

/// The same, with 3 as the second source.
fn binary(op: Opcode) -> Opcode {
    unary(op).m(x(3))
}

/// Asserts that a word reads as this formatted text.
macro_rules! reads {
    ($op:expr, $($text:tt)+) => {
        assert_eq!(decode(&$op.bytes()).to_string(), format!($($text)+))
    };
}

fn hex(value: i64) -> String {
    format!("{}{:#x}", if value < 0 { "-" } else { "" }, value.unsigned_abs())
}

#[test]
fn fixed_words_and_register_fields() {
    reads!(Opcode::NOP, "nop");
    reads!(Opcode::BRK_1, "brk #0x1");
    reads!(Opcode::RET, "ret");
    reads!(Opcode::B, "b $+0x0");
    reads!(Opcode::BL, "bl $+0x0");
    for r in 0..31 {
        let (other, madd) = (30 - r, Opcode::multiply_add(false, S64));
        reads!(Opcode::BR.n(x(r)), "br x{r}");
        reads!(Opcode::BLR.n(x(r)), "blr x{r}");
        reads!(Opcode::ADRP.d(x(r)), "adrp x{r}, $+0x0");
        reads!(madd.d(x(r)).n(x(other)).m(x(r)).a(x(other)), "madd x{r}, x{other}, x{r}, x{other}");
    }
}

#[test]
fn sums() {
    let opposites = ["sub", "subs", "add", "adds"];
    for ((op, name), opposite) in SUMS.into_iter().zip(opposites) {
        for (size, r, _) in SIZES {
            let with = |constant| Opcode::sum_immediate(op, size, constant).map(unary);
            let edges = [
                (1, "0x1"),
                (0xfff, "0xfff"),
                (0x1000, "0x1, lsl #12"),
                (0xff_f000, "0xfff, lsl #12"),
            ];
            for (constant, text) in edges {
                reads!(with(constant).unwrap(), "{name} {r}1, {r}2, #{text}");
                reads!(with(-constant).unwrap(), "{opposite} {r}1, {r}2, #{text}");
            }
            reads!(with(0).unwrap(), "{name} {r}1, {r}2, #0x0");
            for constant in [0x1001, -0x1001, 0xff_f001, 0x100_0000, 1 << 32, i64::MAX, i64::MIN] {
                assert_eq!(with(constant), None, "{constant:#x}");
            }

            reads!(binary(Opcode::sum(op, size)), "{name} {r}1, {r}2, {r}3");
            for &(shift, by) in &SHIFTS[..3] {
                for amount in [1, size.bits() - 1] {
                    let shifted = Opcode::sum(op, size).shifted(shift, amount);
                    reads!(binary(shifted), "{name} {r}1, {r}2, {r}3, {by} #{amount}");
                }
            }
        }
        reads!(binary(Opcode::sum_extended(op, Extend::Whole, 4)), "{name} x1, x2, x3, lsl #4");
        for (extend, text) in [(Extend::Uxtw, "w3, uxtw"), (Extend::Sxtw, "w3, sxtw")] {
            reads!(binary(Opcode::sum_extended(op, extend, 0)), "{name} x1, x2, {text}");
            reads!(binary(Opcode::sum_extended(op, extend, 4)), "{name} x1, x2, {text} #4");
        }
    }
    let on_stack = Opcode::sum_extended(Sum::Add, Extend::Whole, 3).d(SP).n(SP).m(x(3));
    reads!(on_stack, "add sp, sp, x3, lsl #3");
    reads!(Opcode::sum_immediate(Sum::Add, S64, -16).unwrap().d(SP).n(SP), "sub sp, sp, #0x10");
    reads!(Opcode::sum(Sum::Subs, S64).d(ZR).n(x(2)).m(ZR), "cmp x2, xzr");
}

#[test]
fn logical_instructions() {
    use Bitwise::*;
    for (op, name, inverted) in
        [(And, "and", "bic"), (Orr, "orr", "orn"), (Eor, "eor", "eon"), (Ands, "ands", "bics")]
    {
        for (size, r, _) in SIZES {
            let masked = Opcode::bitwise_immediate(op, size, 0xff0).unwrap();
            reads!(unary(masked), "{name} {r}1, {r}2, #0xff0");
            let plain = Opcode::bitwise(op, size);
            for (op, name) in [(plain, name), (plain.inverted(), inverted)] {
                reads!(binary(op), "{name} {r}1, {r}2, {r}3");
                for ((shift, by), amount) in pairs(SHIFTS, [1, size.bits() - 1]) {
                    let shifted = binary(op.shifted(shift, amount));
                    reads!(shifted, "{name} {r}1, {r}2, {r}3, {by} #{amount}");
                }
            }
        }
    }
}

fn pairs<A: Copy, B>(
    first: impl IntoIterator<Item = A>,
    second: impl IntoIterator<Item = B> + Clone,
) -> impl Iterator<Item = (A, B)> {
    first.into_iter().flat_map(move |a| second.clone().into_iter().map(move |b| (a, b)))
}

fn immediate(operand: Operand) -> u64 {
    match operand {
        Operand::Immediate(value) => value.into(),
        Operand::Imm64(value) => value,
        _ => panic!("{operand} is no immediate"),
    }
}

/// Every repetition of a rotated run of ones, as the manual defines a bitmask immediate.
fn bitmasks(bits: u32) -> HashSet<u64> {
    let elements = (1..=bits.ilog2()).map(|log| 1 << log);
    let masks = elements.flat_map(|element| {
        pairs(1..element, 0..element).map(move |(ones, rotation)| {
            (0..bits).filter(|bit| (bit + rotation) % element < ones).map(|bit| 1 << bit).sum()
        })
    });
    masks.collect()
}

#[test]
fn exactly_the_bitmasks_are_immediates() {
    for (size, count) in [(S32, 1302), (S64, 5334)] {
        let (masks, all) = (bitmasks(size.bits().into()), u64::MAX >> (64 - size.bits()));
        assert_eq!(masks.len(), count);
        let encode = |mask| Opcode::bitwise_immediate(Bitwise::And, size, mask);
        for &mask in &masks {
            assert_eq!(immediate(decode(&encode(mask).unwrap().bytes()).operands[2]), mask);
            assert_eq!(encode(mask | !all), encode(mask), "a `w` form ignores the upper half");
            for near in (0..size.bits()).map(|bit| mask ^ 1 << bit) {
                assert_eq!(encode(near).is_some(), masks.contains(&near), "{near:#x}");
            }
        }
        for pattern in (0..=0xffff).map(|half| (half * 0x0001_0001_0001_0001) & all) {
            assert_eq!(encode(pattern).is_some(), masks.contains(&pattern), "{pattern:#x}");
        }
    }
}

#[test]
fn shifts_and_bit_fields() {
    for (size, r, _) in SIZES {
        let bits = size.bits();
        for (shift, name) in SHIFTS {
            reads!(binary(Opcode::shift(shift, size)), "{name} {r}1, {r}2, {r}3");
            for amount in 0..bits {
                let op = unary(Opcode::shift_immediate(shift, size, amount));
                match (shift, amount) {
                    (Shift::Ror, _) => reads!(op.m(x(2)), "ror {r}1, {r}2, #{amount:#x}"),
                    (Shift::Lsl, 0) => reads!(op, "lsr {r}1, {r}2, #0x0"),
                    _ => reads!(op, "{name} {r}1, {r}2, #{amount:#x}"),
                }
            }
        }
        for (signed, name) in [(false, "ubfx"), (true, "sbfx")] {
            for (low, width) in [(0, 1), (0, bits - 1), (1, bits - 2), (bits - 2, 1)] {
                let op = unary(Opcode::extract(signed, size, low, width));
                reads!(op, "{name} {r}1, {r}2, #{low:#x}, #{width:#x}");
            }
        }
        reads!(unary(Opcode::extract(true, size, 0, 8)), "sxtb {r}1, w2");
        reads!(unary(Opcode::extract(true, size, 0, 16)), "sxth {r}1, w2");
    }
    reads!(unary(Opcode::extract(true, S64, 0, 32)), "sxtw x1, w2");
}

#[test]
fn products_quotients_and_counts() {
    for (size, r, _) in SIZES {
        reads!(binary(Opcode::mul(size)), "mul {r}1, {r}2, {r}3");
        reads!(binary(Opcode::multiply_add(false, size)).a(x(4)), "madd {r}1, {r}2, {r}3, {r}4");
        reads!(binary(Opcode::multiply_add(true, size)).a(x(4)), "msub {r}1, {r}2, {r}3, {r}4");
        reads!(binary(Opcode::divide(true, size)), "sdiv {r}1, {r}2, {r}3");
        reads!(binary(Opcode::divide(false, size)), "udiv {r}1, {r}2, {r}3");
        reads!(unary(Opcode::rbit(size)), "rbit {r}1, {r}2");
        reads!(unary(Opcode::rev(size)), "rev {r}1, {r}2");
        reads!(unary(Opcode::clz(size)), "clz {r}1, {r}2");
    }
    reads!(binary(Opcode::multiply_wide(Wide::Smull)), "smull x1, w2, w3");
    reads!(binary(Opcode::multiply_wide(Wide::Umull)), "umull x1, w2, w3");
    reads!(binary(Opcode::multiply_wide(Wide::Smulh)), "smulh x1, x2, x3");
    reads!(binary(Opcode::multiply_wide(Wide::Umulh)), "umulh x1, x2, x3");
}

#[test]
fn conditions() {
    for ((cond, name, opposite), (size, r, f)) in pairs(CONDS, SIZES) {
        reads!(binary(Opcode::csel(size, cond)), "csel {r}1, {r}2, {r}3, {name}");
        reads!(binary(Opcode::fcsel(size, cond)), "fcsel {f}1, {f}2, {f}3, {name}");
        reads!(Opcode::cset(cond).d(x(1)), "cset w1, {name}");
        reads!(Opcode::cset(!cond).d(x(1)), "cset w1, {opposite}");
    }
}

/// What the instructions of [`moves`] leave in a register that held junk.
fn run_moves(bits: u64) -> u64 {
    moves(bits).fold(0x0123_4567_89ab_cdef, |held, op| {
        let Instruction { opcode, operands: [dst, first, second, _] } = decode(&op.bytes());
        let result = match (opcode, first) {
            (a64::Opcode::MOVZ, Operand::ImmShift(half, by)) => u64::from(half) << by,
            (a64::Opcode::MOVN, Operand::ImmShift(half, by)) => !(u64::from(half) << by),
            (a64::Opcode::MOVK, Operand::ImmShift(half, by)) => {
                held & !(0xffff << by) | u64::from(half) << by
            }
            (a64::Opcode::ORR, Operand::Register(_, 31)) => immediate(second),
            _ => panic!("{opcode} {first} makes no constant"),
        };
        match dst {
            Operand::Register(SizeCode::X, 0) | Operand::RegisterOrSP(SizeCode::X, 0) => result,
            _ => result & 0xffff_ffff,
        }
    })
}

#[test]
fn moves_make_their_constant_in_few_steps() {
    let halves = [0, 1, 0x7fff, 0x8000, 0xfffe, 0xffff];
    let words = pairs(halves, halves).map(|(high, low)| high << 16 | low).collect::<Vec<u64>>();
    let edges = pairs(&words, &words).map(|(high, low)| high << 32 | low);
    let mut rng = fastrand::Rng::with_seed(1);
    for bits in edges.chain((0..2000).map(|_| rng.u64(..) >> rng.u8(..64))) {
        assert_eq!(run_moves(bits), bits, "{bits:#x}");
        let unlike = |half| (0..4).filter(|i| (bits >> (16 * i)) as u16 != half).count();
        assert!(moves(bits).count() <= unlike(0).min(unlike(0xffff)).max(1), "{bits:#x}");
    }
    for mask in bitmasks(32).into_iter().chain(bitmasks(64)) {
        assert_eq!((run_moves(mask), moves(mask).count()), (mask, 1), "{mask:#x}");
    }
}

#[test]
fn floats() {
    use FloatBinary::*;
    use FloatUnary::*;
    let name = |op: &dyn std::fmt::Debug| format!("{op:?}").to_lowercase();
    for (size, _, f) in SIZES {
        for op in [Fmov, Fabs, Fneg, Fsqrt, Frintn, Frintp, Frintm, Frintz] {
            reads!(unary(Opcode::float_unary(op, size)), "{} {f}1, {f}2", name(&op));
        }
        for op in [Fmul, Fdiv, Fadd, Fsub, Fmax, Fmin] {
            reads!(binary(Opcode::float_binary(op, size)), "{} {f}1, {f}2, {f}3", name(&op));
        }
        reads!(Opcode::fcmp(size).n(x(2)).m(x(31)), "fcmp {f}2, {f}31");
        reads!(Opcode::fcmp_zero(size).n(x(2)), "fcmp {f}2, #0.0");
        for ((signed, s), (integer, r, _)) in pairs([(true, 's'), (false, 'u')], SIZES) {
            reads!(unary(Opcode::from_integer(signed, integer, size)), "{s}cvtf {f}1, {r}2");
            reads!(unary(Opcode::to_integer(signed, integer, size)), "fcvtz{s} {r}1, {f}2");
        }
    }
    reads!(unary(Opcode::float_unary(FcvtToSingle, S64)), "fcvt s1, d2");
    reads!(unary(Opcode::float_unary(FcvtToDouble, S32)), "fcvt d1, s2");
    reads!(unary(Opcode::bitcast(Type::F32)), "fmov s1, w2");
    reads!(unary(Opcode::bitcast(Type::F64)), "fmov d1, x2");
    reads!(unary(Opcode::bitcast(Type::I32)), "fmov w1, s2");
    reads!(unary(Opcode::bitcast(Type::I64)), "fmov x1, d2");
    reads!(Opcode::FLOAT_ZERO.d(x(1)), "movi d1, #0x0");
    reads!(unary(Opcode::CNT), "cnt v1.8b, v2.8b");
    reads!(unary(Opcode::ADDV), "addv b1, v2.8b");
    reads!(binary(Opcode::BIT), "bit v1.8b, v2.8b, v3.8b");
}

#[test]
fn exactly_256_floats_are_immediates() {
    let magnitudes = pairs(16..32, -3..=4).map(|(n, e)| f64::from(n) / 16.0 * 2f64.powi(e));
    let values: Vec<f64> = magnitudes.flat_map(|value| [value, -value]).collect();
    for (size, _, f) in SIZES {
        let bits = |v: f64| if size == S32 { (v as f32).to_bits().into() } else { v.to_bits() };
        for &value in &values {
            let op = Opcode::fmov_immediate(size, bits(value)).unwrap();
            reads!(op.d(x(1)), "fmov {f}1, #{value:?}");
            assert_eq!(Opcode::fmov_immediate(size, bits(value) + 1), None);
        }
        // Every sign and exponent, with more bits of fraction than fit.
        let tops = (0..1 << 17).map(|top| top << (size.bits() - 17));
        assert_eq!(tops.filter_map(|bits| Opcode::fmov_immediate(size, bits)).count(), 256);
    }
}

/// Each access, with its size, its mnemonic and the letter of its register.
fn accesses() -> [(Access, i32, &'static str, char); 18] {
    let (load, store) = (Access::load, Access::store);
    [
        (load(Storage::I8), 1, "ldrsb", 'w'),
        (load(Storage::U8), 1, "ldrb", 'w'),
        (load(Storage::I16), 2, "ldrsh", 'w'),
        (load(Storage::U16), 2, "ldrh", 'w'),
        (load(Storage::I32), 4, "ldr", 'w'),
        (load(Storage::I64), 8, "ldr", 'x'),
        (load(Storage::Ref), 8, "ldr", 'x'),
        (load(Storage::Byref), 8, "ldr", 'x'),
        (load(Storage::Tagged), 8, "ldr", 'x'),
        (load(Storage::F32), 4, "ldr", 's'),
        (load(Storage::F64), 8, "ldr", 'd'),
        (Access::LOAD_SIGNED_WORD, 4, "ldrsw", 'x'),
        (store(1, RegClass::Int), 1, "strb", 'w'),
        (store(2, RegClass::Int), 2, "strh", 'w'),
        (store(4, RegClass::Int), 4, "str", 'w'),
        (store(8, RegClass::Int), 8, "str", 'x'),
        (store(4, RegClass::Float), 4, "str", 's'),
        (store(8, RegClass::Float), 8, "str", 'd'),
    ]
}

#[test]
fn accesses_at_an_offset() {
    for (access, bytes, name, r) in accesses() {
        let at = |offset| access.at(Mode::Offset(SP, offset)).map(|op| op.d(x(1)));
        reads!(at(0).unwrap(), "{name} {r}1, [sp]");
        for scaled in [bytes, 4095 * bytes] {
            reads!(at(scaled).unwrap(), "{name} {r}1, [sp, #{scaled:#x}]");
        }
        for offset in [-256, -1, 1, 255].into_iter().filter(|&n| n < 0 || bytes > 1) {
            let name = name.replacen('r', "ur", 1);
            reads!(at(offset).unwrap(), "{name} {r}1, [sp, #{}]", hex(offset.into()));
        }
        for offset in [i32::MIN, -257, 4096 * bytes, i32::MAX] {
            assert_eq!(at(offset), None, "{name} at {offset}");
        }
        assert_eq!(at(257).is_some(), bytes == 1);

        for offset in [-256, 255] {
            let (op, by) = (|how| access.stepping(x(2), offset, how).d(x(1)), hex(offset.into()));
            reads!(op(Writeback::Before), "{name} {r}1, [x2, #{by}]!");
            reads!(op(Writeback::After), "{name} {r}1, [x2], #{by}");
        }
        reads!(access.stepping(x(2), 8, Writeback::Never).d(x(1)), "{name} {r}1, [x2, #0x8]");
    }
}

#[test]
fn accesses_at_an_index() {
    let extends = [
        (Extend::Whole, "x3", "x3, lsl"),
        (Extend::Uxtw, "w3, uxtw", "w3, uxtw"),
        (Extend::Sxtw, "w3, sxtw #0", "w3, sxtw"),
    ];
    for ((access, bytes, name, r), (extend, plain, scaled)) in pairs(accesses(), extends) {
        let at = |shift| access.at(Mode::Indexed(SP, x(3), extend, shift)).map(|op| op.d(x(1)));
        reads!(at(0).unwrap(), "{name} {r}1, [sp, {plain}]");
        for shift in 1..=4 {
            match 1 << shift == bytes {
                true => reads!(at(shift).unwrap(), "{name} {r}1, [sp, {scaled} #{shift}]"),
                false => assert_eq!(at(shift), None),
            }
        }
    }
}

#[test]
fn pairs_of_registers() {
    let classes = [([x(30), x(0)], "x30, x0"), ([Reg::float(0), Reg::float(31)], "d0, d31")];
    for ((loads, name), (regs, both)) in pairs([(true, "ldp"), (false, "stp")], classes) {
        let pair = |offset, writeback| Opcode::pair(loads, regs, SP, offset, writeback);
        for offset in [-512, -8, 8, 504] {
            let (op, by) = (|writeback| pair(offset, writeback).unwrap(), hex(offset.into()));
            reads!(op(Writeback::Never), "{name} {both}, [sp, #{by}]");
            reads!(op(Writeback::Before), "{name} {both}, [sp, #{by}]!");
            reads!(op(Writeback::After), "{name} {both}, [sp], #{by}");
        }
        for offset in [-520, -4, 4, 512] {
            assert_eq!(pair(offset, Writeback::Never), None, "{offset}");
        }
    }
}

/// The instructions of a jump in the form that has `size` bytes.
fn encoded(jump: Jump, distance: i64, size: u8) -> Vec<Instruction> {
    let mut bytes = Vec::new();
    jump.encode(distance, size, &mut bytes);
    assert_eq!(bytes.len(), size.into());
    bytes.as_chunks().0.iter().map(decode).collect()
}

const FARTHEST: i64 = Jump::LIMIT as i64 - 4;

#[test]
fn jumps_in_each_form() {
    let text = |jump, distance, size| {
        encoded(jump, distance, size).iter().map(Instruction::to_string).collect::<Vec<_>>()
    };
    let to = |distance: i64| format!("${}{}", if distance < 0 { "" } else { "+" }, hex(distance));
    for distance in [-FARTHEST - 4, -4, 0, 4, FARTHEST] {
        assert_eq!(Jump::Always.size(distance), 4);
        assert_eq!(text(Jump::Always, distance, 4), [format!("b {}", to(distance))]);
    }

    // Each with its reach, its text and its opposite's.
    let mut jumps = Vec::from(CONDS.map(|(cond, name, opposite)| {
        (Jump::If(cond), 1 << 20, format!("b.{name}"), format!("b.{opposite}"))
    }));
    for (zero, z, not) in [(true, "z", "nz"), (false, "nz", "z")] {
        for (size, r, _) in SIZES {
            let jump = Jump::IfWord { reg: x(30), size, zero };
            jumps.push((jump, 1 << 20, format!("cb{z} {r}30,"), format!("cb{not} {r}30,")));
        }
        for (bit, r) in [(0, 'w'), (31, 'w'), (32, 'x'), (63, 'x')] {
            let (jump, what) =
                (Jump::IfBit { reg: x(30), bit, zero }, format!("{r}30, #{bit:#x},"));
            jumps.push((jump, 1 << 15, format!("tb{z} {what}"), format!("tb{not} {what}")));
        }
    }
    for (jump, reach, name, opposite) in jumps {
        for distance in [-FARTHEST, -reach - 4, -reach, -4, 0, 4, reach - 4, reach, FARTHEST] {
            let far = [format!("{opposite} $+0x8"), format!("b {}", to(distance - 4))];
            assert_eq!(text(jump, distance, 8), far);
            if (-reach..reach).contains(&distance) {
                assert_eq!(jump.size(distance), 4, "{name} {distance}");
                assert_eq!(text(jump, distance, 4), [format!("{name} {}", to(distance))]);
            } else {
                assert_eq!(jump.size(distance), 8, "{name} {distance}");
            }
        }
    }
}

#[test]
fn an_address_is_reached_by_its_own_form_and_every_longer_one() {
    let jump = Jump::Address(x(16));
    let edges = [4, 1 << 20, FARTHEST - 4].into_iter().chain((1..=8).map(|n| n * 0xff_f000));
    let mut distances: Vec<_> = pairs(edges, -4..=4).map(|(edge, by)| edge + by).collect();
    distances.sort();
    assert!(distances.is_sorted_by_key(|&distance| jump.size(distance)));
    assert_eq!([(1 << 20) - 1, 1 << 20].map(|distance| jump.size(distance)), [4, 8]);

    for distance in distances {
        for size in (jump.size(distance)..=jump.size(FARTHEST)).step_by(4) {
            let reached = encoded(jump, distance, size).into_iter().fold(0, |held, inst| {
                match (inst.to_string().split_once(", ").unwrap().0, inst.operands) {
                    ("adr x16", [_, Operand::PCOffset(offset), ..]) => offset,
                    ("add x16", [_, Operand::RegisterOrSP(_, 16), added, _]) => match added {
                        Operand::ImmShift(pages, by) => held + (i64::from(pages) << by),
                        _ => held + immediate(added) as i64,
                    },
                    _ => panic!("{inst} makes no address"),
                }
            });
            assert_eq!(reached, distance, "in {size} bytes");
        }
    }
}

#[test]
fn atomics() {
    use rootwise_codegen::ir::Order::*;
    reads!(Opcode::DMB_ISH, "dmb ish");
    reads!(Opcode::DMB_ISHLD, "dmb ishld");
    let widths =
        [(Storage::I8, "b w"), (Storage::U16, "h w"), (Storage::I32, " w"), (Storage::Ref, " x")];
    for (storage, width) in widths {
        reads!(unary(Opcode::ldar(storage)), "ldar{width}1, [x2]");
        reads!(unary(Opcode::stlr(storage)), "stlr{width}1, [x2]");
    }
    let orders = [
        (Relaxed, "", ""),
        (Acquire, "a", ""),
        (Release, "", "l"),
        (AcquireRelease, "a", "l"),
        (Sequential, "a", "l"),
    ];
    let updates =
        [(Lse::Ldadd, "ldadd"), (Lse::Ldclr, "ldclr"), (Lse::Ldset, "ldset"), (Lse::Swp, "swp")];
    for (order, a, l) in orders {
        for (storage, r) in [(Storage::I32, 'w'), (Storage::I64, 'x')] {
            reads!(unary(Opcode::load_exclusive(storage, order)), "ld{a}xr {r}1, [x2]");
            reads!(binary(Opcode::store_exclusive(storage, order)), "st{l}xr w3, {r}1, [x2]");
            reads!(binary(Opcode::cas(storage, order)), "cas{a}{l} {r}3, {r}1, [x2]");
            for (op, name) in updates {
                reads!(binary(Opcode::lse(op, storage, order)), "{name}{a}{l} {r}3, {r}1, [x2]");
            }
        }
    }
}

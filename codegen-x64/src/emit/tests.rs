//! Every form, at the edges of its operands, as an outside decoder reads it.

use std::sync::LazyLock;

use iced_x86::{Decoder, DecoderOptions, Formatter, IntelFormatter, MemorySizeOptions, NumberBase};
use rootwise_codegen::emit::Transfer;
use rootwise_codegen::emit::{Branch, assemble};
use rootwise_codegen::ir::host::Host;
use rootwise_codegen::ir::{Builder, Callee, Function, Scale, Signature, Symbol};

use super::*;
use crate::inst::Size::{S32, S64};
use crate::inst::{Half, Shift, SseBits, Test, TestOp};

#[rustfmt::skip]
const CONDITIONS: [(Cc, &str, &str); 14] = [
    (Cc::Overflow, "o", "no"), (Cc::NoOverflow, "no", "o"),
    (Cc::Below, "b", "ae"), (Cc::AboveOrEqual, "ae", "b"),
    (Cc::Equal, "e", "ne"), (Cc::NotEqual, "ne", "e"),
    (Cc::BelowOrEqual, "be", "a"), (Cc::Above, "a", "be"),
    (Cc::Parity, "p", "np"), (Cc::NoParity, "np", "p"),
    (Cc::Less, "l", "ge"), (Cc::GreaterOrEqual, "ge", "l"),
    (Cc::LessOrEqual, "le", "g"), (Cc::Greater, "g", "le"),
];

const IMMEDIATES: [i32; 7] = [i32::MIN, -129, -128, 1, 127, 128, i32::MAX];

/// Where the code runs, so that every target is a positive number.
const ORIGIN: i64 = 1 << 32;

struct Bare;

impl Host for Bare {
    fn trap(&self, _: Trap) -> Callee {
        unreachable!("nothing here traps")
    }
}

/// The bytes that `script` emits, with every symbol at the address `symbol`.
pub(super) fn linked(symbol: i64, script: impl FnOnce(&mut Assembler<'_, '_>)) -> Vec<u8> {
    static EMPTY: LazyLock<Function> = LazyLock::new(|| {
        let mut b = Builder::new("empty", Signature::new([], []));
        b.ret(&[]);
        b.finish().unwrap()
    });
    let (mut bytes, relocations) = assemble(&EMPTY, &Bare, |e| script(&mut Assembler(e)));
    for relocation in relocations {
        let at = ORIGIN + i64::from(relocation.offset);
        let target = symbol + i64::from(relocation.addend);
        let place = &mut bytes[relocation.offset as usize..];
        relocation.kind.apply(place, at as u64, target as u64).unwrap();
    }
    bytes
}

/// Intel's syntax, in signed decimal.
pub(super) fn text(bytes: &[u8]) -> String {
    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_space_after_operand_separator(true);
    options.set_number_base(NumberBase::Decimal);
    options.set_signed_immediate_operands(true);
    options.set_show_branch_size(false);
    options.set_memory_size_options(MemorySizeOptions::Always);
    let insts = Decoder::with_ip(64, bytes, ORIGIN as u64, DecoderOptions::NONE).into_iter();
    let lines = insts.map(|inst| {
        let mut line = String::new();
        formatter.format(&inst, &mut line);
        line.replace(" ptr", "")
    });
    lines.collect::<Vec<_>>().join("; ")
}

/// Asserts that a call of the assembler's gives this formatted text, and gives its length in bytes.
macro_rules! reads {
    ($method:ident($($arg:expr),*), $($text:tt)+) => {{
        let bytes = linked(0, |asm| asm.$method($($arg),*));
        assert_eq!(text(&bytes), format!($($text)+));
        bytes.len()
    }};
}

/// The name of the low `bits` of an integer register.
pub(super) fn name(reg: Reg, bits: u8) -> String {
    const FIRST: [&str; 8] = ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"];
    match (FIRST.get(usize::from(reg.number())), bits) {
        (Some(word), 8) => format!("{}l", word.trim_end_matches('x')),
        (Some(word), 16) => word.to_string(),
        (Some(word), 32) => format!("e{word}"),
        (Some(word), _) => format!("r{word}"),
        (None, 8) => format!("r{}b", reg.number()),
        (None, 16) => format!("r{}w", reg.number()),
        (None, 32) => format!("r{}d", reg.number()),
        (None, _) => format!("r{}", reg.number()),
    }
}

fn registers() -> impl Iterator<Item = Reg> + Clone {
    (0..16).map(Reg::int)
}

fn pairs<A: Copy, B>(
    first: impl IntoIterator<Item = A>,
    second: impl IntoIterator<Item = B> + Clone,
) -> impl Iterator<Item = (A, B)> {
    first.into_iter().flat_map(move |a| second.clone().into_iter().map(move |b| (a, b)))
}

/// Each size, with two registers on either side of each edge that a prefix has.
fn operands() -> impl Iterator<Item = (Size, Reg, Reg)> {
    let edges = [0, 3, 4, 7, 8, 15].map(Reg::int);
    pairs(pairs([S32, S64], edges), edges).map(|((size, a), b)| (size, a, b))
}

fn xmm(reg: Reg) -> Reg {
    Reg::float(reg.number())
}

#[test]
fn every_address_in_its_shortest_form() {
    let indexes = pairs(registers().filter(|index| index.number() != 4), 0..4).map(Some);
    for (base, index) in pairs(registers(), indexes.chain([None]).collect::<Vec<_>>()) {
        for displacement in [0, -128, 127, -129, 128, i32::MIN, i32::MAX] {
            let mut address = name(base, 64);
            match index {
                None => {}
                Some((index, 0)) => address += &format!("+{}", name(index, 64)),
                Some((index, shift)) => address += &format!("+{}*{}", name(index, 64), 1 << shift),
            }
            if displacement != 0 {
                address += &format!("{displacement:+}");
            }
            let place = Place::Memory { base, index, displacement };
            let len = reads!(mov(S64, RDX, place), "mov rdx, qword [{address}]");

            let sib = index.is_some() || matches!(address.get(..3), Some("rsp" | "r12"));
            let displacement = match displacement {
                0 if !matches!(address.get(..3), Some("rbp" | "r13")) => 0,
                -128..128 => 1,
                _ => 4,
            };
            assert_eq!(len, 3 + usize::from(sib) + displacement, "{address}");
        }
    }
}

#[test]
fn a_symbol_is_reached_past_any_immediate() {
    let symbol: &'static Symbol = Box::leak(Box::new("symbol".into()));
    for at in [ORIGIN - (1 << 30), ORIGIN + (1 << 30)] {
        let (field, is) = (Place::Symbol(symbol, -8), at - 8);
        for (storage, width) in
            [(Storage::I8, "byte"), (Storage::I16, "word"), (Storage::I64, "qword")]
        {
            let bytes = linked(at, |asm| asm.store_imm(storage, field, 1));
            assert_eq!(text(&bytes), format!("mov {width} [{is}], 1"));
        }
        let bytes = linked(at, |asm| {
            asm.lea(S64, Reg::int(15), field);
            asm.mov(S64, RDX, Place::Cell(symbol));
            asm.call_symbol(Transfer::Call, symbol);
        });
        assert_eq!(text(&bytes), format!("lea r15, [{is}]; mov rdx, qword [{at}]; call {at}"));
    }
}

#[test]
fn a_literal_is_reached_after_the_code() {
    let bytes = linked(0, |asm| asm.constant(Reg::float(8), Type::F64, Constant::Bits(u64::MAX)));
    assert_eq!(text(&bytes[..9]), format!("movsd xmm8, qword [{}]", ORIGIN + 16));
    assert_eq!(bytes[16..], [0xff; 8]);
}

#[test]
fn instructions_of_one_register_or_none() {
    reads!(nop(), "nop");
    reads!(ud2(), "ud2");
    reads!(ret(0), "ret");
    reads!(ret(0x7ff0), "ret 32752");
    for reg in registers() {
        let (r, e) = (name(reg, 64), name(reg, 32));
        reads!(push(reg), "push {r}");
        reads!(pop(reg), "pop {r}");
        reads!(call_register(Transfer::Jump, reg), "jmp {r}");
        reads!(call_register(Transfer::Call, reg), "call {r}");
        reads!(mov_imm(reg, 0), "xor {e}, {e}");
        for low in [1, i32::MAX, i32::MIN, -1] {
            reads!(mov_imm(reg, (low as u32).into()), "mov {e}, {low}");
        }
        for (value, bytes) in
            [(-1, 7), (-1 << 31, 7), ((-1 << 31) - 1, 10), (1 << 32, 10), (i64::MIN, 10)]
        {
            assert_eq!(reads!(mov_imm(reg, value as u64), "mov {r}, {value}"), bytes);
        }
    }
}

#[test]
fn loads_and_stores() {
    use Storage::*;
    for (size, a, b) in operands() {
        let (at, mem) = (Place::at(b, 8), format!("[{}+8]", name(b, 64)));
        let (r, e, f) = (name(a, size.bits()), name(a, 32), a.number());
        for (signed, unsigned, width, bits) in [(I8, U8, "byte", 8), (I16, U16, "word", 16)] {
            reads!(load(signed, size, a, at), "movsx {r}, {width} {mem}");
            reads!(load(unsigned, size, a, at), "movzx {e}, {width} {mem}");
            reads!(load(signed, size, a, b.into()), "movsx {r}, {}", name(b, bits));
            reads!(load(unsigned, size, a, b.into()), "movzx {e}, {}", name(b, bits));
            for storage in [signed, unsigned] {
                reads!(store(storage, at, a), "mov {width} {mem}, {}", name(a, bits));
                for edge in [-1 << (bits - 1), (1 << (bits - 1)) - 1] {
                    reads!(store_imm(storage, at, edge), "mov {width} {mem}, {edge}");
                }
            }
        }
        let (words, float, width, s) = match size {
            S32 => (&[I32][..], F32, "dword", 's'),
            S64 => (&[I64, Ref, Byref, Tagged][..], F64, "qword", 'd'),
        };
        for &storage in words {
            reads!(load(storage, size, a, at), "mov {r}, {width} {mem}");
            reads!(store(storage, at, a), "mov {width} {mem}, {r}");
            reads!(store_imm(storage, at, i32::MIN), "mov {width} {mem}, -2147483648");
        }
        reads!(load(float, size, xmm(a), at), "movs{s} xmm{f}, {width} {mem}");
        reads!(store(float, at, xmm(a)), "movs{s} {width} {mem}, xmm{f}");
        reads!(movsxd(a, at), "movsxd {}, dword {mem}", name(a, 64));
        reads!(lea(size, a, at), "lea {r}, {mem}");
    }
}

#[test]
fn integer_arithmetic() {
    let name_of = |op: &dyn std::fmt::Debug| format!("{op:?}").to_lowercase();
    for (size, a, b) in operands() {
        let (x, y) = (name(a, size.bits()), name(b, size.bits()));
        let (dst, rhs, then) = (a.into(), b.into(), Then::Nothing);
        let (lhs, src) = (dst, dst);
        for op in [Alu::Add, Alu::Or, Alu::And, Alu::Sub, Alu::Xor, Alu::Cmp] {
            let alu = |rhs| Inst::Alu { op, size, dst, lhs, rhs, then };
            let len = reads!(inst(&alu(Rmi::Rm(rhs))), "{} {x}, {y}", name_of(&op));
            for n in IMMEDIATES.into_iter().filter(|_| a == b) {
                let more = reads!(inst(&alu(Rmi::Imm(n))), "{} {x}, {n}", name_of(&op)) - len;
                assert_eq!(more, if (-128..128).contains(&n) { 1 } else { 4 });
            }
        }
        reads!(inst(&Inst::Mul { size, dst, lhs, rhs, then }), "imul {x}, {y}");
        for n in IMMEDIATES.into_iter().filter(|_| a != b) {
            reads!(inst(&Inst::MulImm { size, dst, lhs: rhs, rhs: n, then }), "imul {x}, {y}, {n}");
        }
        let extend = if size == S32 { "cdq" } else { "cqo" };
        for (signed, i, extend) in [(true, "i", extend), (false, "", "xor edx, edx")] {
            let half = Half::Rax;
            reads!(inst(&Inst::WideMul { signed, size, half, dst, lhs, rhs, then }), "{i}mul {y}");
            reads!(
                inst(&Inst::Divide { signed, size, half, dst, lhs, rhs }),
                "{extend}; {i}div {y}"
            );
        }
        for op in [Shift::Rol, Shift::Ror, Shift::Shl, Shift::Shr, Shift::Sar] {
            let shift = |count| Inst::Shift { op, size, dst, src, count };
            reads!(inst(&shift(Ri::Reg(Reg::int(1).into()))), "{} {x}, cl", name_of(&op));
            for n in [0, 1, 2, i32::from(size.bits()) - 1] {
                reads!(inst(&shift(Ri::Imm(n))), "{} {x}, {n}", name_of(&op));
            }
        }
        for (op, name) in
            [(InPlace::Not, "not"), (InPlace::Neg, "neg"), (InPlace::ByteSwap, "bswap")]
        {
            reads!(in_place(op, size, a), "{name} {x}");
        }
        reads!(read_as(Read::Popcount, size, a, rhs), "popcnt {x}, {y}");
        reads!(read_as(Read::SignExtend32, S64, a, rhs), "movsxd {}, {}", name(a, 64), name(b, 32));

        let (e, bits) = (name(a, 32), size.bits());
        reads!(
            count_zeros(false, size, a, b, RDX),
            "mov edx, {bits}; bsf {x}, {y}; cmove {e}, edx"
        );
        let (absent, top) = if size == S32 { (63, 31) } else { (127, 63) };
        reads!(
            count_zeros(true, size, a, b, RDX),
            "mov edx, {absent}; bsr {x}, {y}; cmove {e}, edx; xor {e}, {top}"
        );
    }
}

#[test]
fn an_address_is_computed_by_the_shortest_instruction() {
    let [rax, rcx, rdx] = [0, 1, 2].map(Reg::int);
    let sum = Mem::at(rax, 0).indexed(rcx, Scale::One);
    reads!(compute_address(S64, rax, Mem::at(rax, 0)), "");
    reads!(compute_address(S32, rax, Mem::at(rax, 0)), "mov eax, eax");
    reads!(compute_address(S64, rdx, Mem::at(rax, 0)), "mov rdx, rax");
    reads!(compute_address(S64, rax, Mem::at(rax, 8)), "add rax, 8");
    reads!(compute_address(S64, rax, sum), "add rax, rcx");
    reads!(compute_address(S64, rcx, sum), "add rcx, rax");
    reads!(compute_address(S64, rdx, sum), "lea rdx, [rax+rcx]");
    reads!(compute_address(S64, rax, sum.indexed(rcx, Scale::Eight)), "lea rax, [rax+rcx*8]");
}

#[test]
fn floats() {
    for (size, a, b) in operands() {
        let (s, other, d) = if size == S32 { ('s', 'd', 'd') } else { ('d', 's', 'q') };
        let (x, y) = (format!("xmm{}", a.number()), format!("xmm{}", b.number()));
        let (dst, src) = (xmm(a).into(), xmm(b).into());
        let (lhs, rhs) = (dst, Rm::Var(src));
        #[rustfmt::skip]
        let ops = [
            (Sse::Add, "add"), (Sse::Sub, "sub"), (Sse::Mul, "mul"), (Sse::Div, "div"),
            (Sse::Min, "min"), (Sse::Equal, "cmpeq"),
        ];
        for (op, name) in ops {
            reads!(inst(&Inst::Sse { op, size, dst, lhs, rhs }), "{name}s{s} {x}, {y}");
        }
        for (op, name) in [(SseBits::And, "and"), (SseBits::Or, "or"), (SseBits::Xor, "xor")] {
            reads!(inst(&Inst::SseBits { op, dst, lhs, rhs: src }), "{name}ps {x}, {y}");
        }
        reads!(movaps(xmm(a), xmm(b)), "movaps {x}, {y}");
        reads!(in_place(InPlace::Sqrt, size, xmm(a)), "sqrts{s} {x}, {x}");
        reads!(in_place(InPlace::ChangePrecision, size, xmm(a)), "cvts{s}2s{other} {x}, {x}");
        reads!(in_place(InPlace::Round(11), size, xmm(a)), "rounds{s} {x}, {x}, 11");
        let test = Test { op: TestOp::Float, size, rm: rhs, ri: Ri::Reg(dst), cc: Cc::Above };
        reads!(test(test), "ucomis{s} {x}, {y}");

        let (int, r) = (b.into(), name(b, size.bits()));
        reads!(inst(&Inst::Transfer { size, dst, src: int }), "mov{d} {x}, {r}");
        reads!(inst(&Inst::Transfer { size, dst: int, src: dst }), "mov{d} {r}, {x}");
        for width in [S32, S64] {
            let r = name(b, width.bits());
            reads!(read_as(Read::Truncate(size), width, b, Rm::Var(dst)), "cvtts{s}2si {r}, {x}");
            let from_int = Read::FromInt(width);
            reads!(
                read_as(from_int, size, xmm(a), b.into()),
                "xorps {x}, {x}; cvtsi2s{s} {x}, {r}"
            );
        }
    }
}

#[test]
fn tests_and_conditions() {
    for (size, a, b) in operands() {
        let (x, y) = (name(a, size.bits()), name(b, size.bits()));
        let test = |op, ri| Test { op, size, rm: a.into(), ri, cc: Cc::Equal };
        reads!(test(test(TestOp::Compare, Ri::Reg(b.into()))), "cmp {x}, {y}");
        reads!(test(test(TestOp::Compare, Ri::Imm(0))), "test {x}, {x}");
        reads!(test(test(TestOp::Bits, Ri::Reg(b.into()))), "test {x}, {y}");
        for n in IMMEDIATES {
            reads!(test(test(TestOp::Compare, Ri::Imm(n))), "cmp {x}, {n}");
            let x = if (0..128).contains(&n) { &name(a, 8) } else { &x };
            reads!(test(test(TestOp::Bits, Ri::Imm(n))), "test {x}, {n}");
        }
        for (cc, holds, opposite) in CONDITIONS {
            reads!(cmov(!cc, size, a, b), "cmov{opposite} {x}, {y}");
            let (test, e) = (Test { cc, ..test(TestOp::Compare, Ri::Imm(1)) }, name(b, 32));
            reads!(set_if(test, b), "xor {e}, {e}; cmp {x}, 1; set{holds} {}", name(b, 8));
        }
    }
}

#[test]
fn jumps_in_each_form() {
    const FAR: i64 = Jump::LIMIT as i64;
    let conditional = CONDITIONS.map(|(cc, name, _)| (Jump(Some(cc)), name, 6));
    for (jump, name, long) in conditional.into_iter().chain([(Jump::ALWAYS, "mp", 5)]) {
        for distance in [-FAR, -127, -126, 0, 2, 129, 130, FAR] {
            let sizes = if (-126..130).contains(&distance) { &[2, long][..] } else { &[long] };
            assert_eq!(jump.size(distance), sizes[0]);
            for &size in sizes {
                let mut bytes = Vec::new();
                jump.encode(distance, size, &mut bytes);
                assert_eq!(text(&bytes), format!("j{name} {}", ORIGIN + distance));
                assert_eq!(bytes.len(), size.into());
            }
        }
    }
}

#[test]
fn locked_instructions() {
    reads!(mfence(), "mfence");
    for (size, base, reg) in operands() {
        let (mem, width) = (Mem::at(base, 8), if size == S32 { "dword" } else { "qword" });
        let (at, r) = (format!("[{}+8]", name(base, 64)), name(reg, size.bits()));
        reads!(fetch_add(size, mem, reg), "lock xadd {width} {at}, {r}");
        reads!(compare_exchange(size, mem, reg), "lock cmpxchg {width} {at}, {r}");
        for (op, text) in [(Alu::Add, "add"), (Alu::And, "and"), (Alu::Or, "or")] {
            reads!(locked_alu(op, size, mem, Ri::Reg(reg.into())), "lock {text} {width} {at}, {r}");
            for n in IMMEDIATES {
                reads!(locked_alu(op, size, mem, Ri::Imm(n)), "lock {text} {width} {at}, {n}");
            }
        }
        let widths = [
            (Storage::I8, "byte"),
            (Storage::U16, "word"),
            (Storage::I32, "dword"),
            (Storage::Ref, "qword"),
        ];
        for (storage, width) in widths {
            let r = name(reg, 8 * storage.bytes() as u8);
            reads!(exchange(storage, mem, reg), "xchg {width} {at}, {r}");
        }
    }
}

//! Every form, at the edges of its operands, as an outside decoder reads it.

use std::collections::HashSet;
use std::sync::LazyLock;

use riscv_isa::Instruction::{self, *};
use rootwise_codegen::emit::Branch;
use rootwise_codegen::ir::{Storage, Type};
use rootwise_codegen::lsra::RegClass;

use super::Size::{S32, S64};
use super::*;

/// The decoder knows `rev8` only as part of Zbkb.
static ISA: LazyLock<riscv_isa::Target> =
    LazyLock::new(|| "RV64IMAFDCZicsr_Zifencei_Zba_Zbb_Zbkb".parse().unwrap());

const IMMEDIATES: [i64; 5] = [-2048, -1, 0, 1, 2047];

const fn x(number: u8) -> Reg {
    Reg::int(number)
}

/// With register 1 as the destination and 2 as the source.
fn unary(op: Opcode) -> Opcode {
    op.rd(x(1)).rs1(x(2))
}

/// The same, with 3 as the second source.
fn binary(op: Opcode) -> Opcode {
    unary(op).rs2(x(3))
}

/// The instructions in `bytes`, each with its offset. A compressed one is expanded.
fn decode_all(bytes: &[u8]) -> Vec<(i64, Instruction)> {
    let (mut insts, mut offset) = (Vec::new(), 0);
    while offset < bytes.len() {
        let (inst, _, len) = crate::disassemble::decode(&bytes[offset..], &ISA).unwrap();
        insts.push((offset as i64, inst));
        offset += len;
    }
    insts
}

fn decode(bytes: &[u8]) -> Instruction {
    let [(_, inst)] = decode_all(bytes)[..] else { panic!("{bytes:02x?} is not one instruction") };
    inst
}

/// Asserts that a word reads as this formatted text.
macro_rules! reads {
    ($op:expr, $($text:tt)+) => {
        assert_eq!(decode(&$op.bytes()).to_string(), format!($($text)+))
    };
}

fn pairs<A: Copy, B>(
    first: impl IntoIterator<Item = A>,
    second: impl IntoIterator<Item = B> + Clone,
) -> impl Iterator<Item = (A, B)> {
    first.into_iter().flat_map(move |a| second.clone().into_iter().map(move |b| (a, b)))
}

#[test]
fn register_operations() {
    use Opcode as O;
    #[rustfmt::skip]
    let with_words = [
        (O::ADD, "add"), (O::SUB, "sub"), (O::SLL, "sll"), (O::SRL, "srl"), (O::SRA, "sra"),
        (O::MUL, "mul"), (O::DIV, "div"), (O::DIVU, "divu"), (O::REM, "rem"), (O::REMU, "remu"),
        (O::ROL, "rol"), (O::ROR, "ror"),
    ];
    #[rustfmt::skip]
    let others = [
        (O::SLT, "slt"), (O::SLTU, "sltu"), (O::MULH, "mulh"), (O::MULHU, "mulhu"),
        (O::AND, "and"), (O::OR, "or"), (O::XOR, "xor"),
        (O::AND.inverted(), "andn"), (O::OR.inverted(), "orn"), (O::XOR.inverted(), "xnor"),
        (O::MIN, "min"), (O::MINU, "minu"), (O::MAX, "max"), (O::MAXU, "maxu"),
        (O::ADD_UW, "add.uw"), (O::shift_add(0), "add"), (O::shift_add(1), "sh1add"),
        (O::shift_add(2), "sh2add"), (O::shift_add(3), "sh3add"),
    ];
    for (op, name) in with_words {
        reads!(binary(op.sized(S32)), "{name}w x1, x2, x3");
        assert_eq!(op.sized(S32).commutes(), name == "add");
    }
    for (op, name) in with_words.into_iter().chain(others) {
        reads!(binary(op.sized(S64)), "{name} x1, x2, x3");
        reads!(op.rd(x(31)).rs1(x(0)).rs2(x(31)), "{name} x31, x0, x31");
        reads!(op.rd(x(0)).rs1(x(31)).rs2(x(0)), "{name} x0, x31, x0");
        assert_eq!(op.commutes(), ["add", "and", "or", "xor"].contains(&name));
    }
    for (op, name) in [(O::CLZ, "clz"), (O::CTZ, "ctz"), (O::CPOP, "cpop")] {
        reads!(unary(op), "{name} x1, x2");
        reads!(unary(op.sized(S32)), "{name}w x1, x2");
    }
    reads!(unary(O::SEXT_B), "sext.b x1, x2");
    reads!(unary(O::SEXT_H), "sext.h x1, x2");
    reads!(unary(O::ZEXT_H), "zext.h x1, x2");
    reads!(unary(O::REV8), "rev8 x1, x2");
    assert_eq!(decode(&super::UNIMP), Instruction::UNIMP);
}

#[test]
fn immediate_operations() {
    use Opcode as O;
    #[rustfmt::skip]
    let ops = [
        (O::ADD, "addi"), (O::ADD.sized(S32), "addiw"), (O::SLT, "slti"), (O::SLTU, "sltiu"),
        (O::AND, "andi"), (O::OR, "ori"), (O::XOR, "xori"),
    ];
    for value in IMMEDIATES {
        for (op, name) in ops {
            reads!(unary(op.by(value)), "{name} x1, x2, {value}");
        }
        reads!(unary(O::ADDI.immediate(value)), "addi x1, x2, {value}");
        reads!(unary(O::JALR.immediate(value)), "jalr x1, {value}(x2)");
    }
    assert_eq!([-2049, -2048, 2047, 2048].map(is_immediate), [false, true, true, false]);

    let shifts = [(O::SLL, "slli"), (O::SRL, "srli"), (O::SRA, "srai"), (O::ROR, "rori")];
    for ((op, name), (size, w)) in pairs(shifts, [(S32, "w"), (S64, "")]) {
        for amount in 0..size.bits() {
            reads!(unary(op.sized(size).by(amount.into())), "{name}{w} x1, x2, {amount}");
        }
    }
    for (value, upper) in [(0x1000, 1), (0x7fff_f000, 0x7ffff), (-1 << 31, 0x80000), (-1, 0xfffff)]
    {
        reads!(O::LUI.rd(x(31)).upper(value), "lui x31, {upper}");
        reads!(O::AUIPC.rd(x(31)).upper(value), "auipc x31, {upper}");
    }
}

/// Asserts the rounding mode too. The decoder drops it, so it is read from bits 12 to 14.
#[track_caller]
fn rounds(op: Opcode, text: String, mode: &str) {
    reads!(op, "{text}");
    let modes = ["rne", "rtz", "rdn", "rup", "rmm", "", "", "dyn"];
    assert_eq!(modes[usize::from(op.bytes()[1] >> 4) % 8], mode, "{text}");
}

#[test]
fn floats() {
    use Float::*;
    use Rounding::*;
    for (size, f) in [(S32, 's'), (S64, 'd')] {
        let word = |op| binary(Opcode::float(op, size));
        let name = |op| format!("f{op:?}.{f}").to_lowercase();
        for op in [Add, Sub, Mul, Div] {
            rounds(word(op), format!("{} f1, f2, f3", name(op)), "dyn");
        }
        rounds(unary(Opcode::float(Sqrt, size)), format!("fsqrt.{f} f1, f2"), "dyn");
        for op in [Sgnj, Sgnjn, Sgnjx, Min, Max] {
            reads!(word(op), "{} f1, f2, f3", name(op));
        }
        for op in [Le, Lt, Eq] {
            reads!(word(op), "{} x1, f2, f3", name(op));
        }

        let integers = [(true, S32, "w"), (false, S32, "wu"), (true, S64, "l"), (false, S64, "lu")];
        for (signed, integer, i) in integers {
            let mode = if (integer, size) == (S32, S64) { "rne" } else { "dyn" };
            let op = Opcode::from_integer(signed, integer, size);
            rounds(unary(op), format!("fcvt.{f}.{i} f1, x2"), mode);
            for (mode, name) in
                [(NearestEven, "rne"), (TowardZero, "rtz"), (Down, "rdn"), (Up, "rup")]
            {
                let op = Opcode::to_integer(signed, integer, size, mode);
                rounds(unary(op), format!("fcvt.{i}.{f} x1, f2"), name);
            }
        }
    }
    rounds(unary(Opcode::change_precision(S32)), "fcvt.s.d f1, f2".into(), "dyn");
    rounds(unary(Opcode::change_precision(S64)), "fcvt.d.s f1, f2".into(), "rne");
    reads!(unary(Opcode::bitcast(Type::F32)), "fmv.w.x f1, x2");
    reads!(unary(Opcode::bitcast(Type::F64)), "fmv.d.x f1, x2");
    reads!(unary(Opcode::bitcast(Type::I32)), "fmv.x.w x1, f2");
    reads!(unary(Opcode::bitcast(Type::I64)), "fmv.x.d x1, f2");
}

/// Each access, with its text up to the number of its register.
fn accesses() -> [(Access, &'static str); 18] {
    let (load, store) = (Access::load, Access::store);
    [
        (load(Storage::I8), "lb x"),
        (load(Storage::U8), "lbu x"),
        (load(Storage::I16), "lh x"),
        (load(Storage::U16), "lhu x"),
        (load(Storage::I32), "lw x"),
        (load(Storage::I64), "ld x"),
        (load(Storage::Ref), "ld x"),
        (load(Storage::Byref), "ld x"),
        (load(Storage::Tagged), "ld x"),
        (load(Storage::F32), "flw f"),
        (load(Storage::F64), "fld f"),
        (Access::LOAD_UNSIGNED_WORD, "lwu x"),
        (store(1, RegClass::Int), "sb x"),
        (store(2, RegClass::Int), "sh x"),
        (store(4, RegClass::Int), "sw x"),
        (store(8, RegClass::Int), "sd x"),
        (store(4, RegClass::Float), "fsw f"),
        (store(8, RegClass::Float), "fsd f"),
    ]
}

#[test]
fn loads_and_stores() {
    for ((access, name), (reg, base)) in pairs(accesses(), [(1, 31), (31, 2)]) {
        for offset in [-2048, -33, -32, -1, 0, 31, 32, 2047] {
            reads!(access.at(x(reg), x(base), offset), "{name}{reg}, {offset}(x{base})");
        }
    }
}

/// The instruction, with `c.mv` as the `addi` that we write for a move.
fn canonical(inst: Instruction) -> Instruction {
    match inst {
        ADD { rd, rs1: 0, rs2 } => ADDI { rd, rs1: rs2, imm: 0 },
        _ => inst,
    }
}

/// Whether the compressed form of this instruction is a hint or is reserved.
fn is_set_aside(inst: Instruction) -> bool {
    match inst {
        ADDI { rd: 0, rs1: 0, imm: 0 } => false,
        ADDI { rd: 0, .. } | ADDIW { rd: 0, .. } | ADD { rd: 0, .. } | SLLI { rd: 0, .. } => true,
        LUI { rd: 0, .. } | LUI { imm: 0, .. } | LW { rd: 0, .. } | LD { rd: 0, .. } => true,
        SLLI { shamt: 0, .. } | SRLI { shamt: 0, .. } | SRAI { shamt: 0, .. } => true,
        JALR { rs1: 0, .. } => true,
        _ => false,
    }
}

/// A word is compressed if some halfword decodes to the same, and then to such a one.
#[test]
fn compression_is_right_and_complete() {
    let halves = (0..=u16::MAX).filter(|half| half % 4 != 3);
    let short: HashSet<_> = halves
        .map(|half| canonical(decode(&half.to_le_bytes())))
        .filter(|&inst| !is_set_aside(inst))
        .map(|inst| inst.to_string())
        .collect();
    let mut used = HashSet::new();
    let mut check = |op: Opcode| {
        let whole = decode(&op.bytes());
        match op.compressed() {
            Some(half) => {
                assert_eq!(canonical(decode(&half)), canonical(whole));
                assert!(!is_set_aside(whole), "{whole}");
                used.insert(whole.to_string());
            }
            None => assert!(!short.contains(&whole.to_string()), "{whole} has a short form"),
        }
    };

    use Opcode as O;
    let edges = [0, 1, 2, 7, 8, 15, 16, 31].map(x);
    let near_powers = pairs(0..11, [-16, -8, -4, -1, 0, 1]).map(|(log, by)| (1 << log) + by);
    let mut values: Vec<i64> = near_powers.flat_map(|n| [n, -n]).chain(IMMEDIATES).collect();
    values.sort();
    values.dedup();
    for (a, b) in pairs(edges, edges) {
        let words = [O::ADD, O::SUB, O::SLL, O::MUL].map(|op| op.sized(S32));
        let others = [O::SLT, O::MUL, O::MIN, O::ADD_UW, O::AND.inverted(), O::shift_add(2)];
        for op in [O::ADD, O::SUB, O::AND, O::OR, O::XOR].into_iter().chain(words).chain(others) {
            edges.iter().for_each(|&dst| check(op.rd(dst).rs1(a).rs2(b)));
        }
        for op in [O::CLZ, O::SEXT_B, O::ZEXT_H, O::REV8] {
            check(op.rd(a).rs1(b));
        }
        let shifts = [O::SLL, O::SRL, O::SRA, O::ROR];
        for (op, amount) in pairs(shifts, [0, 1, 2, 4, 8, 16, 31, 32, 63]) {
            check(op.by(amount).rd(a).rs1(b));
            check(op.sized(S32).by(amount % 32).rd(a).rs1(b));
        }
        for &value in &values {
            for op in [O::ADD, O::ADD.sized(S32), O::AND, O::OR] {
                check(op.by(value).rd(a).rs1(b));
            }
            check(O::JALR.immediate(value).rd(a).rs1(b));
            check(O::LUI.rd(a).upper(value << 12));
            accesses().iter().for_each(|(access, _)| check(access.at(a, b, value as i32)));
        }
    }
    let mnemonics: HashSet<_> = used.iter().filter_map(|text| text.split(' ').next()).collect();
    assert_eq!(mnemonics.len(), 21, "all of RV64DC but its branches and traps: {mnemonics:?}");
}

/// What a recipe leaves in its register.
fn run(recipe: Recipe) -> i64 {
    recipe.steps(x(9)).fold(0x0123_4567_89ab_cdef, |held, op| match decode(&op.bytes()) {
        LUI { rd: 9, imm } => ((imm << 12) as i32).into(),
        ADDI { rd: 9, rs1: 0, imm } => imm.into(),
        ADDI { rd: 9, rs1: 9, imm } => held.wrapping_add(imm.into()),
        ADDIW { rd: 9, rs1: 9, imm } => (held as i32).wrapping_add(imm).into(),
        SLLI { rd: 9, rs1: 9, shamt } => held << shamt,
        SRLI { rd: 9, rs1: 9, shamt } => (held as u64 >> shamt) as i64,
        inst => panic!("{inst} makes no constant"),
    })
}

#[test]
fn recipes_make_their_constant_in_few_steps() {
    let steps = |value: i64| {
        let recipe = Recipe::find(value)?;
        assert_eq!(run(recipe), value, "{value:#x}");
        assert_eq!(recipe.steps(x(9)).count(), recipe.len().into());
        Some(recipe.len())
    };
    let near = [-4097, -4096, -2049, -2048, -2047, -1, 0, 1, 2047, 2048, 4095, 4096];
    let edges = pairs(0..64, near).map(|(log, by)| (1i64 << log).wrapping_add(by));
    let mut rng = fastrand::Rng::with_seed(1);
    let sparse = (0..10_000).map(|_| {
        (rng.i64(..) >> rng.u8(..64) << rng.u8(..64))
            .wrapping_add(rng.i64(-2048..2048) * rng.i64(0..2))
    });
    for value in edges.chain(sparse).flat_map(|value| [value, !value]) {
        let made = steps(value);
        if let Ok(word) = i32::try_from(value) {
            let is_one_part = (-2048..2048).contains(&word) || word % 4096 == 0;
            assert_eq!(made, Some(if is_one_part { 1 } else { 2 }), "{value:#x}");
        }
    }
    for bit in 32..64 {
        assert_eq!([1 << bit, !(-1 << bit), -1 << bit].map(steps), [Some(2); 3], "bit {bit}");
    }
    assert_eq!(steps(0x1234_5678_9abc_def1), None);
}

/// The unconditional jump that `insts` make: where it goes from the start of the code.
fn destination(insts: &[(i64, Instruction)]) -> i64 {
    match *insts {
        [(at, JAL { rd: 0, offset })] => at + i64::from(offset),
        [(at, AUIPC { rd: 6, imm }), (_, JALR { rd: 0, rs1: 6, offset })] => {
            at + i64::from((imm << 12) as i32) + i64::from(offset)
        }
        _ => panic!("{insts:?} is no jump"),
    }
}

/// Tries each of `forms`, which gives a size and the distances that it reaches, shortest first. A
/// form is tried at the ends of them all and at each bit of a distance, wherever it reaches.
fn try_forms(jump: Jump, forms: &[(u8, i64, i64)], check: impl Fn(i64, u8, &[(i64, Instruction)])) {
    let ends = forms.iter().flat_map(|&(_, first, last)| [first - 2, first, last, last + 2]);
    let bits =
        (1..30).flat_map(|bit| [1 << bit, -1 << bit, (1 << bit) + 0x7fe, (1 << bit) + 0x800]);
    for distance in ends.chain(bits).chain([0]) {
        let reaching = forms.iter().filter(|(_, first, last)| (first..=last).contains(&&distance));
        for (index, &(size, ..)) in reaching.enumerate() {
            assert!(index > 0 || jump.size(distance) == size, "{jump:?} to {distance}");
            let mut bytes = Vec::new();
            jump.encode(distance, size, &mut bytes);
            assert_eq!(bytes.len(), size.into());
            check(distance, size, &decode_all(&bytes));
        }
    }
}

#[test]
fn jumps_in_each_form() {
    const MIB: i64 = 1 << 20;
    const FAR: i64 = Jump::LIMIT as i64;
    let forms = [(2, -2048, 2046), (4, -MIB, MIB - 2), (8, -FAR, FAR)];
    try_forms(Jump::Always, &forms, |distance, _, insts| assert_eq!(destination(insts), distance));

    let forms = [(2, -256, 254), (4, -4096, 4094), (8, 4 - MIB, MIB + 2), (12, -FAR, FAR)];
    #[rustfmt::skip]
    let conds = [
        (Cond::Eq, "beq", "bne"), (Cond::Lt, "blt", "bge"), (Cond::Ltu, "bltu", "bgeu"),
        (Cond::Ne, "bne", "beq"), (Cond::Ge, "bge", "blt"), (Cond::Geu, "bgeu", "bltu"),
    ];
    let registers = [(7, 0), (8, 0), (15, 0), (16, 0), (8, 31), (31, 8)];
    for ((cond, name, opposite), (a, b)) in pairs(conds, registers) {
        let compresses = matches!((name, a, b), ("beq" | "bne", 8 | 15, 0));
        let forms = if compresses { &forms[..] } else { &forms[1..] };
        try_forms(Jump::If(cond, x(a), x(b)), forms, |distance, size, insts| match insts {
            [(_, only)] => assert_eq!(only.to_string(), format!("{name} x{a}, x{b}, {distance}")),
            _ => {
                assert_eq!(insts[0].1.to_string(), format!("{opposite} x{a}, x{b}, {size}"));
                assert_eq!(destination(&insts[1..]), distance);
            }
        });
    }
}

#[test]
fn atomics() {
    use rootwise_codegen::ir::Order::*;
    reads!(Opcode::FENCE_ACQUIRE, "fence r, rw");
    reads!(Opcode::FENCE_RELEASE, "fence rw, w");
    reads!(Opcode::FENCE_ALL, "fence rw, rw");
    let amos = [(Amo::Add, "add"), (Amo::Swap, "swap"), (Amo::Or, "or"), (Amo::And, "and")];
    for (size, s) in [(S32, 'w'), (S64, 'd')] {
        reads!(unary(Opcode::load_reserved(size, Relaxed)), "lr.{s} x1, (x2)");
        reads!(binary(Opcode::store_conditional(size, Relaxed)), "sc.{s} x1, x3, (x2)");
        for (op, name) in amos {
            reads!(binary(Opcode::amo(op, size, Relaxed)), "amo{name}.{s} x1, x3, (x2)");
        }
    }
    // The bits aq and rl of an AMO, of `lr` and of `sc`.
    for (order, expected) in [
        (Relaxed, [(0, 0), (0, 0), (0, 0)]),
        (Acquire, [(1, 0), (1, 0), (0, 0)]),
        (Release, [(0, 1), (0, 0), (0, 1)]),
        (AcquireRelease, [(1, 1), (1, 0), (0, 1)]),
        (Sequential, [(1, 1), (1, 1), (0, 1)]),
    ] {
        let ops = [
            Opcode::amo(Amo::Swap, S64, order),
            Opcode::load_reserved(S64, order),
            Opcode::store_conditional(S64, order),
        ];
        let bits = ops.map(|op| match decode(&op.bytes()) {
            AMOSWAP_D { aq, rl, .. } | LR_D { aq, rl, .. } | SC_D { aq, rl, .. } => (aq, rl),
            other => panic!("{other}"),
        });
        assert_eq!(bits, expected, "{order}");
    }
}

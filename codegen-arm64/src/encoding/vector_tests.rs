//! Every vector instruction, as an outside decoder reads it.

use rootwise_codegen::ir::{Lanes, Storage};
use rootwise_codegen::lsra::RegClass;

use super::*;
use crate::disassemble::decode;

/// Asserts that a word reads as this formatted text, with 1 as its destination and 2 as its source.
macro_rules! reads {
    ($op:expr, $($text:tt)+) => {{
        let word = $op.d(Reg::int(1)).n(Reg::int(2)).bytes();
        assert_eq!(decode(&word).to_string(), format!($($text)+))
    }};
}

const INTEGERS: &[Lanes] = Lanes::ALL.split_at(4).0;
const FLOATS: &[Lanes] = Lanes::ALL.split_at(4).1;
const THIRD: Reg = Reg::int(31);

fn letter(lanes: Lanes) -> char {
    ['b', 'h', 's', 'd', 's', 'd'][lanes as usize]
}

fn shape(lanes: Lanes) -> String {
    format!("{}{}", lanes.count(), letter(lanes))
}

/// An instruction's mnemonic, and the lanes that the architecture gives it.
fn described(op: impl std::fmt::Debug) -> (String, &'static [Lanes]) {
    let name = format!("{op:?}").to_lowercase();
    let lanes = match &*name {
        name if name.starts_with('f') || name.ends_with("cvtf") => FLOATS,
        "mul" | "smax" | "umax" | "smin" | "umin" | "addv" | "umaxv" => &INTEGERS[..3],
        _ => INTEGERS,
    };
    (name, lanes)
}

#[test]
fn arithmetic() {
    for &op in Neon2::ALL {
        let (name, all) = described(op);
        for (&lanes, s) in all.iter().map(|lanes| (lanes, shape(*lanes))) {
            reads!(Opcode::neon2(op, lanes).m(THIRD), "{name} v1.{s}, v2.{s}, v31.{s}");
        }
    }
    for &op in Neon1::ALL {
        let (name, all) = described(op);
        for (&lanes, s) in all.iter().map(|lanes| (lanes, shape(*lanes))) {
            let word = Opcode::neon1(op, lanes);
            match op {
                Neon1::Addv | Neon1::Umaxv => reads!(word, "{name} {}1, v2.{s}", letter(lanes)),
                Neon1::Cmeq | Neon1::Cmlt => reads!(word, "{name} v1.{s}, v2.{s}, #0x0"),
                _ => reads!(word, "{name} v1.{s}, v2.{s}"),
            }
        }
    }
}

#[test]
fn bytes() {
    for &op in NeonBytes::ALL {
        let name = described(op).0;
        let source = if name.starts_with("tb") { "{v2.16b}" } else { "v2.16b" };
        reads!(Opcode::neon_bytes(op).m(THIRD), "{name} v1.16b, {source}, v31.16b");
    }
    reads!(Opcode::MVN, "mvn v1.16b, v2.16b");
    for start in [1, 15] {
        reads!(Opcode::ext(start).m(THIRD), "ext v1.16b, v2.16b, v31.16b, #{start:#x}");
    }
    for byte in [0, 0x1f, 0x20, 0xff] {
        let word = Opcode::movi(byte).d(THIRD).bytes();
        assert_eq!(decode(&word).to_string(), format!("movi v31.16b, #{byte:#x}"));
    }
}

#[test]
fn shifts() {
    for &lanes in INTEGERS {
        for (n, s) in [1, lanes.bits() as u8 - 1].map(|n| (n, shape(lanes))) {
            reads!(Opcode::shift_lanes_left(lanes, n), "shl v1.{s}, v2.{s}, #{n:#x}");
            reads!(Opcode::shift_lanes_right(true, lanes, n), "sshr v1.{s}, v2.{s}, #{n:#x}");
            reads!(Opcode::shift_lanes_right(false, lanes, n), "ushr v1.{s}, v2.{s}, #{n:#x}");
        }
    }
}

#[test]
fn changes_of_width() {
    reads!(Opcode::FCVTL, "fcvtl v1.2d, v2.2s");
    reads!(Opcode::FCVTN, "fcvtn v1.2s, v2.2d");
    for pair in INTEGERS.windows(2) {
        let (narrow, wide) = (pair[0], shape(pair[1]));
        let half = format!("{}{}", narrow.count() / 2, letter(narrow));
        for (upper, two, s) in [(false, "", half), (true, "2", shape(narrow))] {
            reads!(Opcode::widen(true, narrow, upper), "sshll{two} v1.{wide}, v2.{s}, #0x0");
            reads!(Opcode::widen(false, narrow, upper), "ushll{two} v1.{wide}, v2.{s}, #0x0");
            reads!(Opcode::narrow(true, narrow, upper), "sqxtn{two} v1.{s}, v2.{wide}");
            reads!(Opcode::narrow(false, narrow, upper), "sqxtun{two} v1.{s}, v2.{wide}");
        }
    }
}

#[test]
fn single_lanes() {
    for &lanes in Lanes::ALL {
        let (s, l, r) = (shape(lanes), letter(lanes), if lanes.bits() == 64 { 'x' } else { 'w' });
        reads!(Opcode::dup_general(lanes), "dup v1.{s}, {r}2");
        for at in [0, lanes.count() as u8 - 1] {
            // The decoder gives this `dup` the alias of its scalar form.
            reads!(Opcode::dup_lane(lanes, at), "mov v1.{s}, v2.{l}[{at}]");
            let source = if lanes.is_float() { format!("v2.{l}[0]") } else { format!("{r}2") };
            reads!(Opcode::ins(lanes, at), "mov v1.{l}[{at}], {source}");
            let name = if lanes.bits() < 32 { "umov" } else { "mov" };
            reads!(Opcode::umov(lanes, at), "{name} {r}1, v2.{l}[{at}]");
        }
    }
}

#[test]
fn accesses() {
    let base = Reg::int(2);
    for (access, name) in
        [(Access::load(Storage::V128), "ld"), (Access::store(16, RegClass::Float), "st")]
    {
        let at = |offset| access.at(Mode::Offset(base, offset));
        reads!(at(0xfff0).unwrap(), "{name}r q1, [x2, #0xfff0]");
        reads!(at(8).unwrap(), "{name}ur q1, [x2, #0x8]");
        reads!(at(-256).unwrap(), "{name}ur q1, [x2, #-0x100]");
        assert_eq!([0x108, 0x1_0000, -257].map(at), [None; 3]);
        let indexed = |shift| access.at(Mode::Indexed(base, Reg::int(3), Extend::Whole, shift));
        reads!(indexed(0).unwrap(), "{name}r q1, [x2, x3]");
        assert_eq!(indexed(3), None);
    }
}

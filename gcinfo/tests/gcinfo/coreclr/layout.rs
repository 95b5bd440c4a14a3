//! The bits themselves, worked out from the format's description.

use rootwise_gcinfo::coreclr::{ContextKind, GenericsContext, Header, decode};
use rootwise_gcinfo::{
    Arch, Base, Change, FramePointer, GcMap, Kind, Reg, RegSet, Root, Run, Safepoint,
};

use super::{birth, bits, encode};

#[track_caller]
fn assert_written_as(map: &GcMap, header: &Header, stream: &str) {
    let bytes = bits(stream);
    assert_eq!(encode(map, header), bytes);
    let decoded = decode(map.arch, &[&bytes[..], &[0xff; 9]].concat()).unwrap();
    assert_eq!((&decoded.map, &decoded.header, decoded.len), (map, header, bytes.len()));
}

fn function(arch: Arch, code_len: u32, frame_register: Option<u8>, calls: &[u32]) -> GcMap {
    let mut map = GcMap::new(arch);
    map.code_len = code_len;
    map.frame.frame_pointer =
        frame_register.map(|reg| FramePointer { reg: Reg::new(reg), to_caller_sp: 0 });
    map.safepoints.extend(calls.iter().map(|&offset| Safepoint { offset, results: RegSet::EMPTY }));
    map
}

#[test]
fn x64_with_a_generics_context_and_nothing_tracked() {
    let mut map = function(Arch::X64, 300, Some(5), &[12]);
    let (base, kind) = (Base::FramePointer, Kind::Ref);
    map.untracked.push(Run { base, offset: -16, words: 2, kind, pinned: false });
    let mut header = Header::default();
    header.generics_context = Some(GenericsContext { kind: ContextKind::This, offset: -8 });
    header.prolog_size = 9;
    let head = "1 0000111000 001101001 100000000 000100 1111110 0000 0000 100 00";
    let slots = "0 1 000 0110  01 0111110 00  01 10000";
    assert_written_as(&map, &header, &format!("{head} 001100000 {slots} 0"));
}

#[test]
fn arm64_with_a_safepoint() {
    let mut map = function(Arch::Arm64, 40, Some(29), &[12]);
    map.changes.push(birth(12, Root::reg(Reg::new(19), Kind::Interior)));
    let (base, kind) = (Base::FramePointer, Kind::Ref);
    map.untracked.push(Run { base, offset: 16, words: 1, kind, pinned: true });
    let slots = "1 1000 1 000 10  1101 0100 10  01 0100000 01";
    assert_written_as(&map, &Header::default(), &format!("0 1 010100000 1000 1100 {slots} 0 1"));
}

#[test]
fn riscv64_with_a_range() {
    let mut map = function(Arch::Riscv64, 24, Some(2), &[]);
    map.interruptible.push(4..16);
    map.changes.push(birth(8, Root::reg(Reg::new(9), Kind::Ref)));
    let head = "1 0000001000 011000000 100 0000 0000 10";
    let (range, slots) = ("1000000 0100000", "1 1000 0  1001 1000 00");
    let chunks = "1000 1 0000  0 1  1  1 100000 0";
    assert_written_as(&map, &Header::default(), &format!("{head} {range} {slots} {chunks}"));
}

#[test]
fn safepoints_share_their_sets_as_runs() {
    let mut map = function(Arch::X64, 8, None, &[1, 2, 3, 4]);
    let word = |index: i32| Root::stack(Base::StackPointer, 8 * index, Kind::Ref);
    map.changes.extend((0..20).map(|index| birth(1, word(index))));
    map.changes.extend((0..20).map(|index| Change { offset: 4, root: word(index), live: false }));
    let head = "0 0 000100000 001100  100 010 110 001";
    let slots = format!("0 1 001101100 00  10 0000000 00 {}", "10 10000 ".repeat(19));
    // All twenty: runs of 0 and 20, with the widths swapped. None: one run of 20, swapped too.
    let (pointers, pool) = ("1 1100 0000 0000 0000 1111", "11 000 11001 10000  11 001101100");
    let stream = format!("{head} {slots} {pointers}");
    let padding = stream.chars().filter(char::is_ascii_digit).count().wrapping_neg() % 8;
    assert_written_as(
        &map,
        &Header::default(),
        &format!("{stream} {} {pool}", "0".repeat(padding)),
    );
}

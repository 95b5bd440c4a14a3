//! Bytes that version 1 wrote. Every release must read them as the same maps.

use rootwise_gcinfo::{
    Arch, Base, Change, FramePointer, GcMap, Kind, Reg, RegSet, ReturnAddress, Root, Run, Safepoint,
};

use crate::encode;

/// The example in `docs/gc-info.md`.
#[test]
fn the_documented_example_has_the_documented_bytes() {
    let [rax, rbx] = [0, 3].map(|number| Root::reg(Reg::new(number), Kind::Ref));
    let mut map = GcMap::new(Arch::X64);
    map.code_len = 53;
    map.safepoints.push(Safepoint { offset: 18, results: RegSet(1) });
    map.safepoints.push(Safepoint { offset: 52, results: RegSet::EMPTY });
    for (offset, live) in [(18, true), (52, false)] {
        map.changes.extend([rax, rbx].map(|root| Change { offset, root, live }));
    }
    let fields = "1 1 01 101010 0 0 1 0 010 0 010 101 1 1 101 1 1110 11 01 01001 00";
    let bits: Vec<u8> = fields.bytes().filter(|&c| c != b' ').map(|c| c - b'0').collect();
    let byte = |bits: &[u8]| bits.iter().rfold(0, |byte, bit| byte << 1 | bit);
    let bytes: Vec<u8> = bits.chunks(8).map(byte).collect();
    assert_eq!(encode(&map), bytes);
    assert_eq!(GcMap::decode(&bytes), Ok(map));
}

/// A map that uses every register, gap rank and kind of field. It must never change.
fn sample(arch: Arch, interruptible: bool) -> GcMap {
    let mut map = GcMap::new(arch);
    let reg = arch.frame_pointer();
    let to_caller_sp = if arch == Arch::Riscv64 { 0 } else { 16 };
    let pushed = Reg::new(if arch == Arch::X64 { 13 } else { 20 });
    map.frame.frame_pointer = Some(FramePointer { reg, to_caller_sp });
    map.frame.return_address = ReturnAddress::Stack(-8);
    map.frame.saved =
        [(reg, -16), (pushed, if interruptible { -24 } else { -48 })].into_iter().collect();
    (map.frame.size, map.frame.popped) = (512, 16);
    let run = Run { base: Base::CallerSp, offset: 0, words: 2, kind: Kind::Tagged, pinned: true };
    map.untracked = vec![run, Run { offset: 40, ..run }];

    let mut scratch = Vec::new();
    for step in 0..70 {
        let offset = map.code_len;
        let root = match step {
            0..32 => Root::reg(Reg::new(step), Kind::Ref),
            32..36 => Root::reg(Reg::new(step - 32), Kind::Interior),
            _ => Root::stack(Base::FramePointer, -8 * i32::from(step), Kind::Ref),
        };
        map.changes.push(Change { offset, root, live: true });
        scratch.extend((step < 36).then_some(root));
        if step == 40 {
            map.changes.extend(scratch.iter().map(|&root| Change { offset, root, live: false }));
        }
        if !interruptible || step % 9 == 0 {
            map.safepoints.push(Safepoint { offset, results: RegSet(u32::from(step % 2)) });
        }
        map.code_len += (1 + u32::from(step) % 35) * arch.code_unit();
    }
    map.interruptible.extend(interruptible.then_some(0..map.code_len));
    map
}

#[test]
fn version_1_still_opens() {
    let mut lines = include_str!("version-1.hex").lines();
    for arch in [Arch::X64, Arch::Arm64, Arch::Riscv64] {
        for interruptible in [false, true] {
            let line = lines.next().unwrap();
            let byte = |at| u8::from_str_radix(&line[at..at + 2], 16).unwrap();
            let stored: Vec<u8> = (0..line.len()).step_by(2).map(byte).collect();
            let expected = GcMap::decode(&encode(&sample(arch, interruptible))).unwrap();
            assert_eq!(GcMap::decode(&stored), Ok(expected), "{arch:?}, {interruptible}");
        }
    }
}

//! Bytes that version 1 wrote. Every release must read them as the same maps.

use rootwise_gcinfo::{
    Arch, Base, Change, FramePointer, Funclet, GcMap, Handler, HandlerKind, Kind, Reg, RegSet,
    ReturnAddress, Root, Run, Safepoint,
};

use crate::encode;
use crate::naive::assert_agrees;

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

/// The rest of what a part can say: a leaf or a frame with no pointer, every class and base of root,
/// several ranges, results that vary or do not, and a class of 64 bits. It must never change.
fn small_sample(arch: Arch) -> GcMap {
    let unit = arch.code_unit();
    let mut leaf = GcMap::new(arch);
    leaf.code_len = 40 * unit;
    let mut map = leaf.clone();
    map.frame.size = 96;
    map.frame.saved_floats = [(Reg::new(8), -32), (Reg::new(15), -24)].into_iter().collect();
    let kinds = [Kind::Ref, Kind::Interior, Kind::Tagged];
    for (class, kind) in (0..6).zip(kinds.into_iter().cycle()) {
        let (pinned, word, at) = (class >= 3, 8 * i32::from(class), u32::from(class) * unit);
        let roots = [
            Root::reg(Reg::new(10 + class), kind),
            Root::stack(Base::StackPointer, word, kind),
            Root::stack(Base::CallerSp, word, kind),
        ];
        for root in roots.map(|root| Root { pinned, ..root }) {
            map.changes.push(Change { offset: 3 * at, root, live: true });
            map.changes.push(Change { offset: 5 * at + 9 * unit, root, live: false });
        }
        map.untracked.push(Run {
            base: Base::CallerSp,
            offset: 64 + 2 * word,
            words: 1,
            kind,
            pinned,
        });
    }
    map.changes.sort_by_key(|change| change.offset);
    let returning = |at: u32| Safepoint { offset: at * unit, results: RegSet(1 << 10) };
    map.safepoints = [2, 8, 17, 30].map(returning).into();

    let mut ranged = map.clone();
    ranged.untracked.clear();
    ranged.interruptible = vec![unit..12 * unit, 15 * unit..38 * unit];
    ranged.safepoints[1].results = RegSet(3 << 11);
    map.funclets =
        vec![Funclet { offset: 40 * unit, map: ranged }, Funclet { offset: 96 * unit, map: leaf }];
    let kind = HandlerKind::Catch { class: Some(i64::MIN + 0x1_0000_0005) };
    map.handlers.push(Handler { kind, funclet: 1, next: None, outer: None });
    map
}

/// Checks that each line of a stored file is its map, whether it is decoded or read in place.
#[track_caller]
pub(crate) fn assert_stored(file: &str, maps: &[GcMap]) {
    assert_eq!(file.lines().count(), maps.len());
    for (line, map) in file.lines().zip(maps) {
        let byte = |at| u8::from_str_radix(&line[at..at + 2], 16).unwrap();
        let stored: Vec<u8> = (0..line.len()).step_by(2).map(byte).collect();
        let end = map.funclets.last().map_or(map.code_len, |it| it.offset + it.map.code_len);
        assert_agrees(map, &stored, 0..=end);
        assert_eq!(GcMap::decode(&stored).unwrap(), GcMap::decode(&encode(map)).unwrap());
    }
}

#[test]
fn version_1_still_opens() {
    let arches = [Arch::X64, Arch::Arm64, Arch::Riscv64];
    let large = arches.map(|arch| [sample(arch, false), sample(arch, true)]);
    assert_stored(include_str!("version-1.hex"), large.as_flattened());
    assert_stored(include_str!("version-1-small.hex"), &arches.map(small_sample));
}

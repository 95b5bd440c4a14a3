//! Handlers, funclets, faults, positions and inlined calls, one small case each.

use rootwise_gcinfo::Activation::Caller;
use rootwise_gcinfo::{
    Arch, Base, Encoder, Fault, Funclet, GcInfo, GcMap, Handler, HandlerKind, InlinedCall, Kind,
    Position, Protected, Reg, RegSet, Run, Safepoint, Stretch,
};

use crate::stored::assert_stored;
use crate::{encode, lookup};

const FAULT: Handler = Handler { kind: HandlerKind::Fault, funclet: 0, next: None, outer: None };

fn part(code_len: u32, calls: &[u32]) -> GcMap {
    let mut map = GcMap::new(Arch::Arm64);
    map.code_len = code_len;
    map.safepoints.extend(calls.iter().map(|&offset| Safepoint { offset, results: RegSet::EMPTY }));
    map.positions.extend(calls.iter().map(|&offset| Position { offset, position: 700 + offset }));
    map
}

/// A map with every kind of table and handler. It must never change.
fn sample() -> GcMap {
    let mut map = part(64, &[12, 24, 40]);
    let run = Run { base: Base::CallerSp, offset: -32, words: 1, kind: Kind::Ref, pinned: false };
    map.untracked.push(run);
    map.unfinished = Some(12);
    map.frame.saved_floats.insert(Reg::new(9), -24);
    map.protected.push(Protected { range: 16..24, handler: 0 });
    map.faults.push(Fault { offset: 16, stub: 36 });
    let kinds = [
        HandlerKind::Catch { class: Some(-3) },
        HandlerKind::Filter { filter: 1 },
        HandlerKind::Catch { class: None },
    ];
    let link = |(kind, next)| Handler { kind, funclet: 0, next: Some(next), outer: Some(3) };
    map.handlers.extend(kinds.into_iter().zip(1..).map(link).chain([FAULT]));
    map.funclets = [64, 96].map(|offset| Funclet { offset, map: part(20, &[8]) }).into();
    map
}

/// The same with inlined calls, in the main part and in a funclet.
fn inlined_sample() -> GcMap {
    let mut map = sample();
    let inlining = &mut map.inlining;
    inlining.stretches =
        vec![Stretch { offset: 8, call: Some(1) }, Stretch { offset: 20, call: None }];
    inlining.calls = vec![
        InlinedCall { name: 0..3, position: Some(5), outer: None },
        InlinedCall { name: 3..5, position: None, outer: Some(0) },
    ];
    inlining.names = "mapπ".into();
    map.funclets[1].map.inlining = map.inlining.clone();
    map
}

#[test]
fn tables_of_version_1_still_open() {
    assert_stored(include_str!("version-1-tables.hex"), &[sample(), inlined_sample()]);
}

#[test]
fn an_unfinished_frame_has_no_roots_at_all() {
    let bytes = encode(&sample());
    assert_eq!(lookup(&bytes, 12, Caller), Ok(Some(vec![])));
    assert_eq!(lookup(&bytes, 24, Caller).unwrap().unwrap().len(), 1);
}

#[test]
fn a_call_is_protected_if_its_last_byte_is() {
    let bytes = encode(&sample());
    let info = GcInfo::parse(&bytes).unwrap();
    let handlers = [15, 16, 23, 24].map(|offset| info.first_handler(offset).unwrap());
    assert_eq!(handlers, [None, Some(0), Some(0), None]);
}

#[test]
fn a_long_chain_of_handlers_needs_no_recursion() {
    let mut map = sample();
    map.handlers = (1..=100_000).map(|next| Handler { next: Some(next), ..FAULT }).collect();
    map.handlers.push(FAULT);
    assert_eq!(GcMap::decode(&encode(&map)), Ok(map));
}

#[test]
fn malformed_tables_are_refused_with_their_cause() {
    #[track_caller]
    fn refused(damage: impl FnOnce(&mut GcMap), message: &str) {
        let mut map = inlined_sample();
        damage(&mut map);
        let (mut encoder, mut out) = (Encoder::new(), Vec::new());
        assert_eq!(encoder.encode(&map, &mut out).unwrap_err().to_string(), message);
        encoder.encode(&sample(), &mut out).unwrap();
        assert_eq!(out, encode(&sample()), "an error leaves nothing behind");
    }
    refused(|m| m.handlers[3].next = Some(1), "handler 1 comes after itself");
    refused(|m| m.handlers[3].outer = Some(3), "handler 3 comes after itself");
    refused(|m| m.handlers[0].outer = Some(4), "there is no handler 4");
    refused(|m| m.protected[0].handler = 9, "there is no handler 9");
    refused(|m| m.handlers[0].funclet = 2, "there is no funclet 2");
    refused(|m| m.funclets.truncate(1), "there is no funclet 1");
    refused(|m| m.funclets[0].offset = 60, "the funclet at offset 60 is out of order");
    refused(|m| m.funclets[1].offset = u32::MAX - 3, "the funclets are too large");
    refused(|m| m.faults[0].stub = 64, "the fault stub at offset 64 is past the end of the code");
    refused(|m| m.positions.reverse(), "the position at offset 24 is out of order");
    refused(|m| m.inlining.calls.truncate(1), "there is no inlined call 1");
    refused(|m| m.inlining.calls[1].name.end = 4, "there is no name for inlined call 1");
    refused(|m| m.inlining.stretches.reverse(), "the inlined stretch at offset 8 is out of order");
    refused(
        |m| m.inlining.calls[1].outer = Some(1),
        "inlined call 1 does not come after the one that it lies in",
    );
    refused(|m| m.unfinished = Some(8), "the unfinished frame at offset 8 is not at a safepoint");
    refused(
        |m| m.protected.push(Protected { range: 20..28, handler: 0 }),
        "the protected range edge at offset 20 is out of order",
    );
    refused(
        |m| m.funclets[1].map.handlers.push(FAULT),
        "in funclet 1: only the main part may have handlers and funclets",
    );
    refused(
        |m| m.funclets[0].map.arch = Arch::X64,
        "in funclet 0: the architecture is not the main part's",
    );
    refused(
        |m| m.funclets[1].map.code_len = 4,
        "in funclet 1: the safepoint at offset 8 is past the end of the code",
    );
}

//! How a function becomes one blob and back, and what is refused, one small case each.

use std::collections::BTreeSet;

use rootwise_gcinfo::Activation::{Active, Caller};
use rootwise_gcinfo::coreclr::{ContextKind, Decoded, Encoder, GenericsContext, Header, decode};
use rootwise_gcinfo::{
    Arch, Base, FramePointer, Funclet, GcMap, Handler, HandlerKind, Kind, Reg, RegSet, Root, Run,
    Safepoint,
};

use super::{birth, encode, lookup};

const RAX: Root = Root::reg(Reg::new(0), Kind::Ref);
const R12: Root = Root::reg(Reg::new(12), Kind::Ref);
const RUN: Run =
    Run { base: Base::CallerSp, offset: -32, words: 1, kind: Kind::Ref, pinned: false };

fn word(base: Base, offset: i32) -> Root {
    Root::stack(base, offset, Kind::Ref)
}

/// A part with a call that returns to 8, its result in rax, and r12 live across it.
fn part(frame_register: u8) -> GcMap {
    let mut map = GcMap::new(Arch::X64);
    (map.code_len, map.frame.size) = (16, 48);
    map.frame.frame_pointer =
        Some(FramePointer { reg: Reg::new(frame_register), to_caller_sp: 16 });
    map.safepoints.push(Safepoint { offset: 8, results: RegSet(1) });
    map.changes.extend([birth(4, R12), birth(8, RAX)]);
    map
}

/// Two such parts, each with a range that ends at its return address.
fn with_funclet() -> GcMap {
    let (mut map, mut funclet) = (part(5), part(3));
    map.interruptible.push(4..8);
    map.untracked.push(RUN);
    funclet.interruptible.push(2..8);
    funclet.changes[0].root = word(Base::FramePointer, -8);
    map.funclets.push(Funclet { offset: 32, map: funclet });
    let kind = HandlerKind::Catch { class: None };
    map.handlers.push(Handler { kind, funclet: 0, next: None, outer: None });
    map
}

fn through_blob(map: &GcMap) -> Decoded {
    decode(map.arch, &encode(map, &Header::default())).unwrap()
}

#[test]
fn parts_are_joined_and_each_safepoint_lies_in_a_range() {
    let decoded = through_blob(&with_funclet());
    assert!(decoded.header.report_only_leaf && decoded.map.safepoints.is_empty());
    assert_eq!((decoded.map.code_len, decoded.map.interruptible), (48, vec![4..9, 34..41]));
}

#[test]
fn a_funclet_has_its_own_words_from_its_stack_pointer_and_the_slots_from_the_frame_register() {
    let bytes = encode(&with_funclet(), &Header::default());
    let at = |offset, activation| lookup(Arch::X64, &bytes, offset, activation).unwrap().unwrap();
    let (slot, own) = (word(Base::FramePointer, -16), word(Base::StackPointer, 24));
    assert_eq!(at(8, Active), BTreeSet::from([RAX, R12, slot]));
    assert_eq!(at(34, Active), BTreeSet::from([slot]));
    assert_eq!(at(40, Active), BTreeSet::from([RAX, own, slot]));
    assert_eq!(at(40, Caller), BTreeSet::from([own, slot]));
}

#[test]
fn what_the_format_cannot_say_is_refused_with_its_cause() {
    #[track_caller]
    fn refused(mut map: GcMap, damage: impl FnOnce(&mut GcMap, &mut Header), cause: &str) {
        let (sound, mut header) = (map.clone(), Header::default());
        damage(&mut map, &mut header);
        let (mut encoder, mut out) = (Encoder::default(), Vec::new());
        let message = encoder.encode(&map, &header, &mut out).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
        encoder.encode(&sound, &Header::default(), &mut out).unwrap();
        assert_eq!(out, encode(&sound, &Header::default()), "an error leaves nothing behind");
    }
    for map in [part(5), with_funclet()] {
        let refused =
            |damage: fn(&mut GcMap, &mut Header), cause| refused(map.clone(), damage, cause);
        refused(|m, _| m.changes[0].root.kind = Kind::Tagged, "a tagged root");
        refused(|m, _| m.untracked.push(Run { kind: Kind::Tagged, ..RUN }), "a tagged root");
        refused(|m, _| m.changes[0].root = Root::reg(Reg::new(4), Kind::Ref), "in this register");
        refused(|m, _| m.safepoints[0].results = RegSet::EMPTY, "8: a root in a scratch register");
        refused(|m, _| m.safepoints[0].results.0 |= 1 << 12, "8: a result is in a callee-saved");
        refused(|m, _| m.safepoints[0].offset = 16, "16: it is at the very end of its part");
        refused(|m, _| m.unfinished = Some(8), "8: the frame is unfinished");
        refused(|m, _| m.changes.reverse(), "the change at offset 4 is out of order");
        refused(
            |m, h| (m.changes[0].root, h.outgoing_area_size) = (word(Base::StackPointer, 8), 16),
            "8: a root is in the outgoing area",
        );
        refused(
            |_, h| {
                h.generics_context = Some(GenericsContext { kind: ContextKind::This, offset: 8 })
            },
            "with no prolog",
        );
        refused(|_, h| h.reverse_pinvoke_offset = Some(4), "offset (4) is not a multiple of 8");
    }
    refused(part(5), |m, _| *m = GcMap::new(Arch::X64), "a function with no code");
    refused(part(5), |m, _| m.arch = Arch::Riscv64, "in this register");
    refused(
        part(5),
        |m, _| (m.arch, m.changes) = (Arch::Riscv64, Vec::new()),
        "a frame that is based on this register",
    );
    refused(
        part(8),
        |m, _| (m.arch, m.changes, m.safepoints[0].offset) = (Arch::Riscv64, Vec::new(), 6),
        "the code offset (6) is not a multiple of 4 bytes",
    );
    refused(
        with_funclet(),
        |m, _| (m.interruptible, m.funclets[0].map.interruptible) = Default::default(),
        "funclets in code that is not fully interruptible",
    );
    refused(with_funclet(), |m, _| m.funclets[0].map.changes[0].offset = 2, "a catch whose first");
    refused(with_funclet(), |m, _| m.funclets[0].map = GcMap::new(m.arch), "a catch whose first");
    refused(with_funclet(), |m, _| m.frame.frame_pointer = None, "but no frame pointer");
    refused(
        with_funclet(),
        |m, _| m.funclets[0].map.untracked.push(RUN),
        "in funclet 0: CoreCLR's format cannot describe untracked roots outside the main part",
    );
    refused(
        with_funclet(),
        |m, _| m.changes[0].root = word(Base::FramePointer, -16),
        "both tracked and untracked",
    );
}

#[test]
fn a_call_that_the_blob_leaves_out_is_no_safepoint() {
    for mut shape in [part(5), with_funclet()] {
        let decoded = through_blob(&shape);
        shape.safepoints.push(Safepoint { offset: 12, results: RegSet::EMPTY });
        shape.safepoints[0].results = RegSet::EMPTY;
        let calls = decoded.in_shape_of(&shape).unwrap().safepoints;
        assert_eq!(calls, [Safepoint { offset: 8, results: RegSet(1) }]);
    }
}

#[test]
fn a_blob_that_the_runtime_would_misread_fits_no_shape() {
    #[track_caller]
    fn misfit(damage: impl FnOnce(&mut Decoded), cause: &str) {
        let mut decoded = through_blob(&with_funclet());
        damage(&mut decoded);
        let message = decoded.in_shape_of(&with_funclet()).unwrap_err().to_string();
        assert_eq!(message, format!("GC info does not fit the function: {cause}"));
    }
    misfit(
        |it| it.map.changes.retain(|change| change.offset != 34),
        "a catch whose first stopping place is missing, or has roots outside the scratch registers",
    );
    misfit(|it| it.map.code_len = 47, "the length of the code differs");
    misfit(|it| it.map.frame.frame_pointer = None, "the frame register differs");
    misfit(|it| it.map.interruptible.clear(), "there are funclets, but no ranges");
    misfit(
        |it| it.map.untracked[0] = RUN,
        "a funclet would look for an untracked slot in its own frame",
    );
    misfit(
        |it| it.map.changes.push(birth(40, word(Base::FramePointer, -8))),
        "a funclet tracks a word of the main part's frame",
    );
    misfit(
        |it| it.header.outgoing_area_size = 32,
        "a tracked slot is in the outgoing area, which callers ignore",
    );
}

//! What one part's GC info tells the unwinder, against the facts and the places of the calls.

use rootwise_gcinfo::Fault;

use crate::HoleKind;
use crate::code::effect::Effect;
use crate::code::{Inst, NullCheck};
use crate::report::Findings;
use crate::subject::{Place, Subject};

/// The most instructions that a stub may take to make its call.
const STUB_LEN: u32 = 16;

pub(super) fn check(subject: &Subject<'_>, out: &mut Findings) {
    frame_pointer(subject, out);
    funclet(subject, out);
    calls(subject, out);
    faults(subject, out);
    unfinished(subject, out);
}

/// The unwinder hands every funclet what the main part has in the platform's frame pointer.
fn frame_pointer(subject: &Subject<'_>, out: &mut Findings) {
    let (map, reg) = (subject.map, subject.map.arch.frame_pointer());
    if !map.funclets.is_empty() && map.frame.frame_pointer.is_none_or(|fp| fp.reg != reg) {
        let name = subject.name(Place::Reg(reg));
        let sentence = format!("the function has funclets, but its frame pointer is not {name}");
        out.flat(HoleKind::StackPointer, Inst(0), Some(Place::Reg(reg)), sentence);
    }
}

fn funclet(subject: &Subject<'_>, out: &mut Findings) {
    if subject.parent.is_none() {
        return;
    }
    if !subject.map.untracked.is_empty() {
        let sentence = "it has untracked roots, which only the main part may".to_owned();
        out.flat(HoleKind::BadFunclet, Inst(0), None, sentence);
    }
    if let Some(jump) = subject.code.first_tail_call() {
        let sentence = "it makes a tail call, but the unwinder needs its frame".to_owned();
        out.flat(HoleKind::BadFunclet, jump, None, sentence);
    }
}

fn calls(subject: &Subject<'_>, out: &mut Findings) {
    for &(call, declared) in &subject.code.collecting_calls {
        let found = first_handler(subject, call);
        if found != declared {
            let (offset, found, declared) =
                (subject.code.offset(call), name(found), name(declared));
            let sentence = format!(
                "the GC info gives the call at {offset:#x} {found}, \
                 but the program gives it {declared}"
            );
            out.flat(HoleKind::WrongHandler, call, None, sentence);
        }
    }
}

fn faults(subject: &Subject<'_>, out: &mut Findings) {
    let Subject { code, map, .. } = subject;
    for &Fault { offset, .. } in &map.faults {
        if code.null_checks.binary_search_by_key(&offset, |it| code.offset(it.inst)).is_err() {
            let sentence = format!("the fault table lists {offset:#x}, which is no null check");
            out.flat(HoleKind::WrongFault, code.inst_around(offset), None, sentence);
        }
    }
    for check in &code.null_checks {
        if let Err(but) = null_check(subject, check) {
            let offset = code.offset(check.inst);
            let sentence = format!("the access at {offset:#x} is its own null check, but {but}");
            out.flat(HoleKind::WrongFault, check.inst, None, sentence);
        }
    }
}

fn null_check(subject: &Subject<'_>, check: &NullCheck) -> Result<(), String> {
    let code = subject.code;
    let stub = check.stub.ok_or("the fault table leaves it out")?;
    let leaves = |effect: &Effect| {
        effect.ends_the_path() || matches!(effect, Effect::Branch { .. } | Effect::Call(_))
    };
    let run = (code.inst_around(stub).0..code.end().0).take(STUB_LEN as usize);
    let exit = run.map(Inst).find(|&inst| code.effects(inst).iter().any(leaves));
    let Some(call) = exit.filter(|&inst| code.always_throws(inst)) else {
        return Err(format!("its stub at {stub:#x} does not run straight to a call that throws"));
    };
    let (what, found) = match [check.inst, call].map(|inst| first_handler(subject, inst)) {
        [found, _] if found != check.handler => ("it", found),
        [_, found] if found != check.handler => ("its stub", found),
        _ => return Ok(()),
    };
    let (found, declared) = (name(found), name(check.handler));
    Err(format!("the GC info gives {what} {found}, where the program has {declared}"))
}

/// No slot is reported during that call, so no code of the frame may run afterwards.
fn unfinished(subject: &Subject<'_>, out: &mut Findings) {
    let Some(offset) = subject.map.unfinished else { return };
    let call = subject.code.inst_around(offset.saturating_sub(1));
    let but = if !subject.code.always_throws(call) {
        "follows no call that always throws"
    } else if subject.blocks.starts_at(call.next()) {
        "other code goes on from there"
    } else if first_handler(subject, call).is_some() {
        "has a handler, which would need the frame"
    } else {
        return;
    };
    let sentence = format!("the safepoint at {offset:#x} is in an unfinished frame, but {but}");
    out.flat(HoleKind::Unfinished, call, None, sentence);
}

/// The handler that the unwinder would try first for an exception from `inst`.
fn first_handler(subject: &Subject<'_>, inst: Inst) -> Option<u32> {
    let (ranges, last_byte) = (&subject.map.protected, subject.code.offset(inst.next()) - 1);
    let next = ranges.get(ranges.partition_point(|protected| protected.range.end <= last_byte))?;
    next.range.contains(&last_byte).then_some(next.handler)
}

fn name(handler: Option<u32>) -> String {
    handler.map_or_else(|| "no handler".to_owned(), |index| format!("handler {index}"))
}

//! Random functions that CoreCLR's format can describe.

use arbitrary::{Arbitrary, Result, Unstructured};

use super::format::{CONTEXT_KINDS, Target};
use super::{EditAndContinue, GenericsContext, Header, catches};
use crate::format::{ARCHES, WORD};
use crate::{Arch, Base, FramePointer, GcMap, HandlerKind, Kind, Location, RegSet};

/// A map and a header that always encode. Every field of the header comes back from the blob, and
/// each word of a frame has one spelling among the tracked roots.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sample {
    /// The map.
    pub map: GcMap,
    /// The header.
    pub header: Header,
}

/// The frame keeps the words near each base apart, and above the outgoing area.
const FRAME_SIZE: u32 = 2048;
const SPACING: i32 = 512;
const NEAR: core::ops::Range<i32> = -400..100;

impl Arbitrary<'_> for Sample {
    fn arbitrary(u: &mut Unstructured<'_>) -> Result<Self> {
        let target = Target::of(*u.choose(&ARCHES)?);
        let mut header = if u.ratio(1, 2)? { header(u, target)? } else { Header::default() };
        let code = if u.ratio(1, 8)? { u.int_in_range(0..=31)? } else { 0 };
        let reg = target.frame_register(code).or(target.frame_register(1)).expect("1 is a code");

        // Offsets that suit arm64 suit riscv64's larger code unit too.
        let like = if target.arch == Arch::X64 { Arch::X64 } else { Arch::Arm64 };
        let mut map = crate::generate::function(u, like)?;
        if map.code_len == 0 || map.interruptible.iter().all(|range| range.is_empty()) {
            map.code_len = map.code_len.max(target.code_unit);
            map.funclets.clear();
            map.handlers.clear();
            map.protected.clear();
        }
        let has_funclets = !map.funclets.is_empty();
        header.report_only_leaf |= has_funclets && target.arch == Arch::X64;
        if has_funclets || map.frame.frame_pointer.is_some() {
            map.frame.frame_pointer = Some(FramePointer { reg, to_caller_sp: 0 });
        }
        tame(&mut map, target, has_funclets);
        for funclet in &mut map.funclets {
            funclet.map.untracked.clear();
            tame(&mut funclet.map, target, true);
        }
        while let Some(funclet) = catches::first_misread(&map) {
            let own = map.handlers.iter_mut().filter(|handler| handler.funclet == funclet);
            own.for_each(|handler| handler.kind = HandlerKind::Fault);
        }
        Ok(Self { map, header })
    }
}

/// Removes from a part what the format cannot say.
fn tame(part: &mut GcMap, target: &Target, is_rebased: bool) {
    (part.arch, part.unfinished, part.frame.size) = (target.arch, None, FRAME_SIZE);
    if let Some(pointer) = &mut part.frame.frame_pointer {
        pointer.to_caller_sp = SPACING;
    }
    let code_len = part.code_len;
    part.safepoints.retain(|safepoint| safepoint.offset < code_len);
    part.safepoints.iter_mut().for_each(|it| it.results = RegSet(!target.preserved.0));

    let place = |base, offset: &mut i32, may_be_far: bool| {
        let is_near = NEAR.contains(offset);
        *offset += if is_near && base == Base::StackPointer { SPACING } else { 0 };
        is_near || may_be_far && !is_rebased && offset.unsigned_abs() > FRAME_SIZE
    };
    part.untracked.retain_mut(|it| it.kind != Kind::Tagged && place(it.base, &mut it.offset, true));
    part.changes.retain_mut(|change| match &mut change.root.location {
        _ if change.root.kind == Kind::Tagged => false,
        Location::Reg(reg) => target.slots.contains(*reg),
        Location::Stack { base, offset } => place(*base, offset, *offset > 0),
    });
}

fn header(u: &mut Unstructured<'_>, target: &Target) -> Result<Header> {
    let number = |u: &mut Unstructured<'_>| Ok(u.arbitrary::<u32>()? >> u.int_in_range(2..=31)?);
    let word = |u: &mut Unstructured<'_>| {
        let offset = u.arbitrary::<i32>()? >> u.int_in_range(0..=31)? & -WORD;
        Ok(u.ratio(1, 3)?.then_some(offset))
    };
    let (kind, by_target) = (*u.choose(&CONTEXT_KINDS)?, u.ratio(1, 4)?);
    let mut header = Header {
        generics_context: word(u)?.map(|offset| GenericsContext { kind, offset }),
        gs_cookie_offset: word(u)?,
        reverse_pinvoke_offset: word(u)?,
        outgoing_area_size: u.int_in_range(0..=12)? * WORD as u32,
        varargs: u.ratio(1, 4)?,
        report_only_leaf: by_target && target.arch == Arch::X64,
        has_tail_calls: by_target && target.arch != Arch::X64,
        ..Header::default()
    };
    if header.generics_context.is_some() || header.gs_cookie_offset.is_some() {
        header.prolog_size = number(u)?.max(1) * target.code_unit;
    }
    if header.gs_cookie_offset.is_some() {
        header.epilog_size = number(u)? * target.code_unit;
    }
    if u.ratio(1, 4)? {
        let frame_size = if target.arch == Arch::Arm64 { number(u)? } else { 0 };
        header.edit_and_continue = Some(EditAndContinue { preserved_size: number(u)?, frame_size });
    }
    Ok(header)
}

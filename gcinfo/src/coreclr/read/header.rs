//! Reading the header, in its slim or its fat form.

use super::Blob;
use crate::coreclr::format::{CONTEXT_KINDS, Target, flag, group};
use crate::coreclr::{EditAndContinue, GenericsContext, Header};
use crate::format::WORD;
use crate::read::bits::{Bits, Section};
use crate::{Arch, DecodeError, Reg};

#[inline(always)]
pub(super) fn read<'a>(target: &'static Target, bytes: &'a [u8]) -> Result<Blob<'a>, DecodeError> {
    let mut bits = Bits::new(bytes, Section::rest(bytes, 0));
    let is_fat = bits.flag();
    let flags = if is_fat { bits.fixed(flag::WIDTH) } else { bits.fixed(1) * flag::FRAME_REGISTER };
    let code_len = unsigned(&mut bits, group::CODE_LEN, target.code_unit, "code length")?;
    if code_len == 0 {
        return Err(bits.corrupt("code length"));
    }
    let (header, frame_register) = if is_fat {
        read_fat(&mut bits, target, flags)?
    } else {
        (Header::default(), (flags != 0).then(|| target.arch.frame_pointer()))
    };
    let safepoints = unsigned(&mut bits, target.safepoint_count_group, 1, "safepoint count")?;
    let ranges =
        if is_fat { unsigned(&mut bits, group::RANGE_COUNT, 1, "range count")? } else { 0 };
    bits.check()?;
    if safepoints > 0 && ranges > 0 {
        return Err(DecodeError::Corrupt("mix of safepoints and ranges"));
    }
    let (code_units, stops) = (code_len >> target.code_unit.ilog2(), bits.unread().start);
    Ok(Blob {
        bytes,
        target,
        header,
        is_fat,
        code_units,
        frame_register,
        safepoints,
        ranges,
        stops,
    })
}

/// The fields between the code length and the counts, and among them the frame register.
#[inline(always)]
fn read_fat(
    bits: &mut Bits<'_>,
    target: &Target,
    flags: u64,
) -> Result<(Header, Option<Reg>), DecodeError> {
    let has = |flag| flags & flag != 0;
    if has(flag::RETIRED) {
        return Err(bits.corrupt("header flags"));
    }
    let mut header = Header {
        varargs: has(flag::VARARGS),
        report_only_leaf: has(flag::FUNCLETS_OR_TAIL_CALLS) && target.arch == Arch::X64,
        has_tail_calls: has(flag::FUNCLETS_OR_TAIL_CALLS) && target.arch != Arch::X64,
        ..Header::default()
    };
    let context = (flags >> flag::CONTEXT_SHIFT & 3).checked_sub(1);
    if has(flag::GS_COOKIE) || context.is_some() {
        let size = (bits.groups(group::PROLOG) + 1) * u64::from(target.code_unit);
        header.prolog_size = size.try_into().map_err(|_| bits.corrupt("prolog size"))?;
    }
    if has(flag::GS_COOKIE) {
        header.epilog_size = unsigned(bits, group::EPILOG, target.code_unit, "epilog size")?;
        header.gs_cookie_offset = Some(stack_offset(bits)?);
    }
    if let Some(number) = context {
        let (kind, offset) = (CONTEXT_KINDS[number as usize], stack_offset(bits)?);
        header.generics_context = Some(GenericsContext { kind, offset });
    }
    let mut frame_register = None;
    if has(flag::FRAME_REGISTER) {
        let reg = target.frame_register(bits.groups(target.frame_register_group));
        frame_register = Some(reg.ok_or_else(|| bits.corrupt("frame register"))?);
    }
    if has(flag::EDIT_AND_CONTINUE) {
        let mut size = || unsigned(bits, group::EDIT_AND_CONTINUE, 1, "edit-and-continue size");
        let preserved_size = size()?;
        let frame_size = if target.arch == Arch::Arm64 { size()? } else { 0 };
        header.edit_and_continue = Some(EditAndContinue { preserved_size, frame_size });
    }
    if has(flag::REVERSE_PINVOKE) {
        header.reverse_pinvoke_offset = Some(stack_offset(bits)?);
    }
    header.outgoing_area_size = unsigned(bits, group::OUTGOING_AREA, WORD as u32, "outgoing area")?;
    Ok((header, frame_register))
}

/// A field that is stored in units of `scale`.
#[inline(always)]
fn unsigned(
    bits: &mut Bits<'_>,
    group: u32,
    scale: u32,
    field: &'static str,
) -> Result<u32, DecodeError> {
    u32::try_from(bits.groups(group) * u64::from(scale)).map_err(|_| bits.corrupt(field))
}

#[inline(always)]
fn stack_offset(bits: &mut Bits<'_>) -> Result<i32, DecodeError> {
    let offset = bits.signed_groups(group::STACK_WORD) * i64::from(WORD);
    offset.try_into().map_err(|_| bits.corrupt("stack offset"))
}

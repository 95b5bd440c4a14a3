//! Writing the header, in the slim form if that says it all.

use crate::EncodeError::{self, Inexpressible};
use crate::check::aligned;
use crate::coreclr::Header;
use crate::coreclr::format::{CONTEXT_KINDS, Target, flag, group};
use crate::format::WORD;
use crate::write::bits::BitWriter;
use crate::{Arch, GcMap, Reg};

pub(super) fn write(
    bits: &mut BitWriter,
    target: &Target,
    header: &Header,
    flat: &GcMap,
) -> Result<(), EncodeError> {
    let register = flat.frame.frame_pointer.map(|it| register_code(target, it.reg)).transpose()?;
    let flags = flags(target, header);
    let is_fat = flags != 0
        || register > Some(0)
        || header.outgoing_area_size > 0
        || !flat.interruptible.is_empty();
    bits.flag(is_fat);
    if is_fat {
        bits.fixed(flags | register.map_or(0, |_| flag::FRAME_REGISTER), flag::WIDTH);
    } else {
        bits.flag(register.is_some());
    }
    bits.groups((flat.code_len / target.code_unit).into(), group::CODE_LEN);
    if is_fat {
        write_fat(bits, target, header, register)?;
    }
    bits.groups(flat.safepoints.len() as u64, target.safepoint_count_group);
    if is_fat {
        bits.groups(flat.interruptible.len() as u64, group::RANGE_COUNT);
    }
    Ok(())
}

fn register_code(target: &Target, reg: Reg) -> Result<u64, EncodeError> {
    let code = (0..Reg::COUNT as u64).find(|&code| target.frame_register(code) == Some(reg));
    code.ok_or(Inexpressible("a frame that is based on this register"))
}

/// All the flags but the frame register's.
fn flags(target: &Target, header: &Header) -> u64 {
    let context = header.generics_context.map(|context| context.kind);
    let context = CONTEXT_KINDS.iter().position(|&kind| Some(kind) == context);
    let by_target = match target.arch {
        Arch::X64 => header.report_only_leaf,
        Arch::Arm64 | Arch::Riscv64 => header.has_tail_calls,
    };
    let when = |is_set: bool, flag: u64| if is_set { flag } else { 0 };
    context.map_or(0, |index| index as u64 + 1) << flag::CONTEXT_SHIFT
        | when(header.varargs, flag::VARARGS)
        | when(header.gs_cookie_offset.is_some(), flag::GS_COOKIE)
        | when(by_target, flag::FUNCLETS_OR_TAIL_CALLS)
        | when(header.edit_and_continue.is_some(), flag::EDIT_AND_CONTINUE)
        | when(header.reverse_pinvoke_offset.is_some(), flag::REVERSE_PINVOKE)
}

/// The fields between the code length and the counts.
fn write_fat(
    bits: &mut BitWriter,
    target: &Target,
    header: &Header,
    register: Option<u64>,
) -> Result<(), EncodeError> {
    let units =
        |what, bytes: u32, unit| aligned(what, bytes, unit).map(|()| u64::from(bytes / unit));
    let stack_offset = |bits: &mut BitWriter, what, offset: i32| {
        bits.signed_groups((offset / WORD).into(), group::STACK_WORD);
        aligned(what, offset, WORD as u32)
    };
    if header.gs_cookie_offset.is_some() || header.generics_context.is_some() {
        let size = units("prolog size", header.prolog_size, target.code_unit)?.checked_sub(1);
        let size = size.ok_or(Inexpressible("a generics context or a cookie with no prolog"))?;
        bits.groups(size, group::PROLOG);
    }
    if let Some(offset) = header.gs_cookie_offset {
        bits.groups(units("epilog size", header.epilog_size, target.code_unit)?, group::EPILOG);
        stack_offset(bits, "cookie offset", offset)?;
    }
    if let Some(context) = header.generics_context {
        stack_offset(bits, "generics context offset", context.offset)?;
    }
    if let Some(code) = register {
        bits.groups(code, target.frame_register_group);
    }
    if let Some(sizes) = header.edit_and_continue {
        bits.groups(sizes.preserved_size.into(), group::EDIT_AND_CONTINUE);
        if target.arch == Arch::Arm64 {
            bits.groups(sizes.frame_size.into(), group::EDIT_AND_CONTINUE);
        }
    }
    if let Some(offset) = header.reverse_pinvoke_offset {
        stack_offset(bits, "reverse P/Invoke offset", offset)?;
    }
    let outgoing = units("outgoing area size", header.outgoing_area_size, WORD as u32)?;
    bits.groups(outgoing, group::OUTGOING_AREA);
    Ok(())
}

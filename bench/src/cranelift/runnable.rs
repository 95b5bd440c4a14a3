//! Cranelift's x64 code in the form of ours, so that the same loader, stack walker and collector
//! can take it.
//!
//! Its roots are all in its frames, which all have frame pointers. So the walker needs to know of no
//! other saved register. Its maps do not tell a ref from a byref, so each root is an interior one.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};
use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::ir::ExternalName;
use cranelift_codegen::{CompiledCode, FinalizedMachReloc, FinalizedRelocTarget};
use rootwise::gcinfo::{
    Arch, Base, Change, Encoder, FramePointer, GcMap, Kind, RegSet, Root, Run, Safepoint,
};
use rootwise::ir::{Function, Symbol};
use rootwise::runtime::reference::Routine;
use rootwise::{Code, Relocation, RelocationKind};

use super::Input;
use super::translate::Names;
use crate::measure::Sample;

/// The return address and the saved frame pointer.
const LINK_BYTES: i32 = 16;

const ALLOCATORS: [Routine; 2] = [Routine::Allocate, Routine::AllocateTail];

/// Compiles `input`. Each result starts as a copy of `model`, which is any x64 code of ours.
pub fn runnable(input: &Input<'_>, model: &Code) -> Result<Vec<Code>> {
    let code = |symbol: &Symbol, bytes: &[u8], relocations, map: &GcMap| {
        let mut code = model.clone();
        (code.symbol, code.bytes, code.relocations) = (symbol.clone(), bytes.into(), relocations);
        code.gc_info.clear();
        Encoder::new().encode(map, &mut code.gc_info)?;
        anyhow::Ok(code)
    };
    let (mut cranelift, mut all) = (input.compiler()?, Vec::new());
    for function in &input.functions {
        let names = cranelift.load(function, &mut Sample::default())?;
        let compiled = cranelift.compile(function)?;
        let relocations = compiled.buffer.relocs().iter().map(|it| relocation(it, &names));
        let (relocations, map) =
            (relocations.collect::<Result<_>>()?, map(function, compiled, &names)?);
        all.push(code(function.name(), compiled.code_buffer(), relocations, &map)?);
    }
    for routine in ALLOCATORS {
        let (bytes, call, map) = adapter(routine);
        all.push(code(&adapter_symbol(routine), &bytes, vec![call], &map)?);
    }
    Ok(all)
}

fn relocation(theirs: &FinalizedMachReloc, names: &Names) -> Result<Relocation> {
    let (Reloc::X86CallPCRel4, FinalizedRelocTarget::ExternalName(ExternalName::User(name))) =
        (theirs.kind, &theirs.target)
    else {
        bail!("Cranelift's code needs {theirs:?}");
    };
    let symbol = &names.symbols[name];
    let allocator = ALLOCATORS.into_iter().find(|routine| routine.symbol() == symbol.as_str());
    Ok(Relocation {
        offset: theirs.offset,
        kind: RelocationKind::X64Call,
        symbol: allocator.map_or_else(|| symbol.clone(), adapter_symbol),
        addend: theirs.addend.try_into()?,
    })
}

/// A map with no roots, for code that keeps `bytes` below its frame pointer.
fn framed(code_len: usize, bytes: u32) -> GcMap {
    let (mut map, reg) = (GcMap::new(Arch::X64), Arch::X64.frame_pointer());
    map.code_len = code_len as u32;
    map.frame.size = bytes + LINK_BYTES as u32;
    map.frame.frame_pointer = Some(FramePointer { reg, to_caller_sp: LINK_BYTES });
    map.frame.saved.insert(reg, -LINK_BYTES);
    map
}

fn map(function: &Function, compiled: &CompiledCode, names: &Names) -> Result<GcMap> {
    let buffer = &compiled.buffer;
    let layout = buffer.frame_layout().context("Cranelift gave no frame layout")?;
    let mut map = framed(buffer.data().len(), layout.frame_to_fp_offset);
    let from_fp = |from_sp: u32| from_sp as i32 - layout.frame_to_fp_offset as i32;

    // A call with no live roots has no stack map.
    let (mut stack_maps, mut live) = (buffer.user_stack_maps().iter().peekable(), BTreeSet::new());
    for offset in buffer.call_sites().map(|call| call.ret_addr) {
        let entries =
            stack_maps.next_if(|it| it.0 == offset).into_iter().flat_map(|it| it.2.entries());
        let now: BTreeSet<_> = entries
            .map(|(_, at)| Root::stack(Base::FramePointer, from_fp(at), Kind::Interior))
            .collect();
        let changed = now.symmetric_difference(&live);
        map.changes.extend(changed.map(|&root| Change { offset, root, live: now.contains(&root) }));
        map.safepoints.push(Safepoint { offset, results: RegSet::EMPTY });
        live = now;
    }

    for (slot, contents) in function.slots() {
        let start = layout.stackslots[names.slots[&slot]].offset;
        map.untracked.extend(contents.pointers().iter().map(|run| Run {
            base: Base::FramePointer,
            offset: from_fp(start + run.offset),
            words: run.words,
            kind: Kind::Interior,
            pinned: function.is_pinned(slot),
        }));
    }
    Ok(map)
}

fn adapter_symbol(routine: Routine) -> Symbol {
    format!("{} for Cranelift", routine.symbol()).into()
}

/// Code that calls an allocation routine, whose registers Cranelift cannot name. It is a
/// `preserve_all` function of the result's address, the header and any length.
fn adapter(routine: Routine) -> (Vec<u8>, Relocation, GcMap) {
    let before: &[u8] = &[
        0x55, 0x48, 0x89, 0xe5, // push rbp; mov rbp, rsp
        0x41, 0x52, 0x41, 0x53, 0x50, 0x50, // push r10; push r11; push rax; push rax
        0x49, 0x89, 0xf3, 0x49, 0x89, 0xd2, // mov r11, rsi; mov r10, rdx
        0xe8, 0, 0, 0, 0, // call routine
    ];
    let after: &[u8] = &[
        0x48, 0x89, 0x07, // mov [rdi], rax
        0x58, 0x58, 0x41, 0x5b, 0x41, 0x5a, // pop rax; pop rax; pop r11; pop r10
        0x5d, 0xc3, // pop rbp; ret
    ];
    let (bytes, returns_to) = ([before, after].concat(), before.len() as u32);
    let mut map = framed(bytes.len(), 32);
    map.safepoints.push(Safepoint { offset: returns_to, results: RegSet::EMPTY });
    let (kind, symbol) = (RelocationKind::X64Call, routine.symbol().into());
    (bytes, Relocation { offset: returns_to - 4, kind, symbol, addend: -4 }, map)
}

//! Unwind steps as DWARF call frame information. DWARF's CFA is the caller's stack pointer.

use gimli::write::{
    Address, CallFrameInstruction as Instruction, CommonInformationEntry, EhFrame, EndianVec,
    FrameDescriptionEntry, FrameTable, RelocateWriter, Relocation, RelocationTarget,
};
use gimli::{Encoding, Format, LittleEndian, Register};

use crate::{CallerValue, Code, Target, Unwind, UnwindStep};

/// A field that needs the distance to a place in a function.
pub(super) struct Distance {
    pub(super) field: usize,
    pub(super) function: usize,
    pub(super) offset: i64,
}

/// The section, for a linker to complete.
pub(super) fn write(target: Target, functions: &[&Code]) -> (Vec<u8>, Vec<Distance>) {
    let relative = gimli::DW_EH_PE_pcrel | gimli::DW_EH_PE_sdata4;
    let address = |symbol, offset: u32| Address::Symbol { symbol, addend: offset.into() };
    let mut out = EhFrame(Output { bytes: EndianVec::new(LittleEndian), distances: Vec::new() });
    let table = table(target, functions, relative, address);
    table.write_eh_frame(&mut out).expect("frames are made of words");
    (out.0.bytes.into_vec(), out.0.distances)
}

/// An entry for each main part and each funclet, and one for the veneers of each. `address` is given
/// the index of a function and an offset in it.
pub(super) fn table(
    target: Target,
    functions: &[&Code],
    address_encoding: gimli::DwEhPe,
    address: impl Fn(usize, u32) -> Address,
) -> FrameTable {
    let encoding = Encoding { format: Format::Dwarf32, version: 1, address_size: 8 };
    let (unit, returns) =
        (target.arch().code_unit() as u8, register(target, CallerValue::ReturnAddress));
    let mut common = CommonInformationEntry::new(encoding, unit, -8, returns);
    common.fde_address_encoding = address_encoding;
    if target.arch().link_register().is_some() {
        common.add_instruction(Instruction::Cfa(stack_pointer(target), 0));
    } else {
        common.add_instruction(Instruction::Cfa(stack_pointer(target), 8));
        common.add_instruction(Instruction::Offset(returns, -8));
    }

    let mut table = FrameTable::default();
    let common = table.add_cie(common);
    for (index, code) in functions.iter().enumerate() {
        let steps = code.unwind.as_deref().unwrap_or_default();
        let is_start = |it: &Unwind| matches!(it.step, UnwindStep::Funclet | UnwindStep::Veneers);
        let ends = steps.iter().filter(|it| is_start(it)).map(|next| next.offset);
        let mut start = 0;
        for (steps, end) in steps.split(is_start).zip(ends.chain([code.bytes.len() as u32])) {
            let mut entry = FrameDescriptionEntry::new(address(index, start), end - start);
            for unwind in steps.iter().filter(|it| !matches!(it.step, UnwindStep::Reserved(_))) {
                entry.add_instruction(unwind.offset - start, instruction(target, unwind.step));
            }
            table.add_fde(common, entry);
            start = end;
        }
    }
    table
}

fn instruction(target: Target, step: UnwindStep) -> Instruction {
    match step {
        UnwindStep::StackPointer(offset) => Instruction::Cfa(stack_pointer(target), offset),
        UnwindStep::FramePointer(reg, offset) => {
            Instruction::Cfa(register(target, CallerValue::General(reg)), offset)
        }
        UnwindStep::Saved(value, offset) => Instruction::Offset(register(target, value), offset),
        UnwindStep::Restored(value) => Instruction::Restore(register(target, value)),
        UnwindStep::Remember => Instruction::RememberState,
        UnwindStep::Recall => Instruction::RestoreState,
        _ => unreachable!("the targets and the driver are released together"),
    }
}

fn stack_pointer(target: Target) -> Register {
    match target {
        Target::X64 => gimli::X86_64::RSP,
        Target::Arm64 => gimli::AArch64::SP,
        Target::Riscv64 => gimli::RiscV::SP,
    }
}

fn register(target: Target, value: CallerValue) -> Register {
    use CallerValue::{Float, General, ReturnAddress};
    /// DWARF has x64's first eight in an order of its own.
    const X64: [u16; 16] = [0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15];
    let nth = |first: Register, n: u8| Register(first.0 + u16::from(n));
    match (target, value) {
        (Target::X64, ReturnAddress) => gimli::X86_64::RA,
        (Target::Arm64, ReturnAddress) => gimli::AArch64::X30,
        (Target::Riscv64, ReturnAddress) => gimli::RiscV::RA,
        (Target::X64, General(reg)) => Register(X64[reg.index()]),
        (Target::Arm64 | Target::Riscv64, General(reg)) => Register(reg.number().into()),
        (Target::X64, Float(n)) => nth(gimli::X86_64::XMM0, n),
        (Target::Arm64, Float(n)) => nth(gimli::AArch64::V0, n),
        (Target::Riscv64, Float(n)) => nth(gimli::RiscV::F0, n),
    }
}

struct Output {
    bytes: EndianVec<LittleEndian>,
    distances: Vec<Distance>,
}

impl RelocateWriter for Output {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    /// Only the start of a part is an address.
    fn relocate(&mut self, Relocation { offset: field, target, addend, .. }: Relocation) {
        if let RelocationTarget::Symbol(function) = target {
            self.distances.push(Distance { field, function, offset: addend });
        }
    }
}

//! The contents of an image, before it has an address.

use std::collections::HashMap;

use rootwise_gcinfo::Arch;
use rootwise_ir::Symbol;

use super::LoadError;
use crate::{Code, Reach};

/// The size of a veneer's code, which its cell follows.
const VENEER_BYTES: usize = 16;

/// Code that jumps to the address in the word after it. It overwrites only what any call may.
fn veneer(arch: Arch) -> [u8; VENEER_BYTES] {
    let words: [u32; 4] = match arch {
        // jmp [rip+10]
        Arch::X64 => [0x000a_25ff, 0xcccc_0000, 0xcccc_cccc, 0xcccc_cccc],
        // ldr x16, .+16; br x16
        Arch::Arm64 => [0x5800_0090, 0xd61f_0200, 0, 0],
        // auipc t1, 0; ld t1, 16(t1); jr t1
        Arch::Riscv64 => [0x0000_0317, 0x0103_3303, 0x0003_0067, 0],
        _ => unreachable!("no target makes code for {arch:?}"),
    };
    std::array::from_fn(|byte| words[byte / 4].to_le_bytes()[byte % 4])
}

#[derive(Default)]
pub(super) struct Layout {
    pub(super) bytes: Vec<u8>,
    pub(super) offsets: HashMap<Symbol, usize>,
    /// Where each veneer is, and its symbol's address if that is imported.
    veneers: HashMap<Symbol, (usize, Option<u64>)>,
}

impl Layout {
    pub(super) fn add_veneer(&mut self, arch: Arch, symbol: &Symbol, imported: Option<u64>) {
        self.veneers.entry(symbol.clone()).or_insert_with(|| {
            let start = self.bytes.len().next_multiple_of(Code::ALIGNMENT);
            self.bytes.resize(start, 0);
            self.bytes.extend(veneer(arch).into_iter().chain([0; 8]));
            (start, imported)
        });
    }

    pub(super) fn fill_cells(&mut self, base: u64) {
        for (symbol, &(veneer, imported)) in &self.veneers {
            let address = imported.unwrap_or_else(|| base + self.offsets[symbol] as u64);
            self.bytes[veneer + VENEER_BYTES..][..8].copy_from_slice(&address.to_le_bytes());
        }
    }

    pub(super) fn place(
        &mut self,
        symbol: &Symbol,
        bytes: &[u8],
        alignment: usize,
    ) -> Result<(), LoadError> {
        let start = self.align(alignment);
        if self.offsets.insert(symbol.clone(), start).is_some() {
            return Err(LoadError::Duplicate(symbol.clone()));
        }
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }

    /// Pads the bytes, and gives their new length.
    pub(super) fn align(&mut self, alignment: usize) -> usize {
        self.bytes.resize(self.bytes.len().next_multiple_of(alignment), 0);
        self.bytes.len()
    }

    /// Offsets stand for addresses here, since the image will start on a page.
    pub(super) fn relocate(&mut self, code: &Code) -> Result<(), LoadError> {
        let start = self.offsets[&code.symbol];
        code.relocations.iter().try_for_each(|relocation| {
            let place = start + relocation.offset as usize;
            let veneer = || self.veneers[&relocation.symbol].0;
            let target = match relocation.kind.reach() {
                Reach::Cell => veneer() + VENEER_BYTES,
                Reach::Direct | Reach::Call | Reach::ThreadLocal => {
                    self.offsets.get(&relocation.symbol).copied().unwrap_or_else(veneer)
                }
            };
            let target = (target as u64).wrapping_add_signed(relocation.addend.into());
            let applied = relocation.kind.apply(&mut self.bytes[place..], place as u64, target);
            applied
                .map_err(|_| LoadError::OutOfReach(code.symbol.clone(), relocation.symbol.clone()))
        })
    }
}

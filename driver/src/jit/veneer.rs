//! Code that jumps to the address in a cell. It overwrites only what any call may.

use rootwise_gcinfo::Arch;

use crate::RelocationKind;

pub(super) const BYTES: usize = 16;

/// The veneer that runs at `at`. Its cell is aligned, and within 2 GiB.
pub(super) fn through(arch: Arch, at: u64, cell: u64) -> [u8; BYTES] {
    let (words, kind, field, cell): ([u32; 4], _, _, _) = match arch {
        // jmp [rip+cell], whose distance counts from the instruction's end.
        Arch::X64 => {
            let words = [0x0000_25ff, 0xcccc_0000, 0xcccc_cccc, 0xcccc_cccc];
            (words, RelocationKind::CellRelative32, 2, cell - 4)
        }
        // adrp x16, cell; ldr x16, [x16, cell]; br x16
        Arch::Arm64 => {
            ([0x9000_0010, 0xf940_0210, 0xd61f_0200, 0], RelocationKind::Arm64Cell, 0, cell)
        }
        // auipc t1, cell; ld t1, cell(t1); jr t1
        Arch::Riscv64 => {
            ([0x0000_0317, 0x0003_3303, 0x0003_0067, 0], RelocationKind::Riscv64Cell, 0, cell)
        }
        _ => unreachable!("no target makes code for {arch:?}"),
    };
    let mut bytes = std::array::from_fn(|byte| words[byte / 4].to_le_bytes()[byte % 4]);
    let place: &mut [u8] = &mut bytes;
    kind.apply(&mut place[field..], at + field as u64, cell).expect("the cell is near");
    bytes
}

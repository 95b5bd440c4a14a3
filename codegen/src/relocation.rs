//! How addresses get into code.

#[cfg(test)]
mod tests;

use std::fmt;

use rootwise_ir::Symbol;

use crate::emit::fits;

/// A place in the code that needs an address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Relocation {
    /// Where it is, from the start of the code.
    pub offset: u32,
    /// How the address is written.
    pub kind: RelocationKind,
    /// Whose address.
    pub symbol: Symbol,
    /// What to add to the address.
    pub addend: i32,
}

/// How an address is written into code. On arm64 and riscv64 the place is a whole instruction, or
/// several in a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RelocationKind {
    /// Its 32-bit distance from the place itself.
    Relative32,
    /// The same for a [cell](Reach::Cell).
    CellRelative32,
    /// The same in an x64 [call](Reach::Call) or jump.
    X64Call,
    /// The general-dynamic sequence for a [thread-local](Reach::ThreadLocal): `lea`, then a call of
    /// `__tls_get_addr`.
    X64ThreadLocal,
    /// `adrp`, then an `add`, a load or a store.
    Arm64Address,
    /// `adrp`, then the `ldr` of a [cell](Reach::Cell).
    Arm64Cell,
    /// `bl`, a [call](Reach::Call).
    Arm64Call,
    /// `b`, a tail [call](Reach::Call).
    Arm64Jump,
    /// The descriptor sequence for a [thread-local](Reach::ThreadLocal): `mrs`, `adrp`, `ldr`, `add`,
    /// `blr` and `add`.
    Arm64ThreadLocal,
    /// `auipc`, then an `addi`, a load or a store.
    Riscv64Address,
    /// `auipc`, then the `ld` of a [cell](Reach::Cell).
    Riscv64Cell,
    /// `auipc`, then the `jalr` of a [call](Reach::Call).
    Riscv64Call,
    /// The general-dynamic sequence for a [thread-local](Reach::ThreadLocal): `auipc` and `addi`,
    /// then the `auipc` and `jalr` of a call of `__tls_get_addr`.
    Riscv64ThreadLocal,
}

/// Which address a [`Relocation`] needs, before its addend is added.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reach {
    /// The symbol's own.
    Direct,
    /// That of an aligned word that holds the symbol's, as in a global offset table.
    Cell,
    /// The symbol's own, or that of a veneer that jumps there.
    Call,
    /// None: the symbol is thread-local, and only an ELF linker can complete the place.
    ThreadLocal,
}

/// An address is too far from the code that names it, or not aligned as its instruction needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OutOfReach;

impl fmt::Display for OutOfReach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the address is too far from the code, or not aligned")
    }
}

impl std::error::Error for OutOfReach {}

impl RelocationKind {
    /// Which address it needs.
    pub const fn reach(self) -> Reach {
        match self {
            Self::Relative32 | Self::Arm64Address | Self::Riscv64Address => Reach::Direct,
            Self::CellRelative32 | Self::Arm64Cell | Self::Riscv64Cell => Reach::Cell,
            Self::X64Call | Self::Arm64Call | Self::Arm64Jump | Self::Riscv64Call => Reach::Call,
            Self::X64ThreadLocal | Self::Arm64ThreadLocal | Self::Riscv64ThreadLocal => {
                Reach::ThreadLocal
            }
        }
    }

    /// The size of the place.
    pub const fn bytes(self) -> u32 {
        match self {
            Self::Relative32 | Self::CellRelative32 | Self::X64Call => 4,
            Self::Arm64Call | Self::Arm64Jump => 4,
            Self::Arm64Address | Self::Arm64Cell => 8,
            Self::Riscv64Address | Self::Riscv64Cell | Self::Riscv64Call => 8,
            Self::X64ThreadLocal | Self::Riscv64ThreadLocal => 16,
            Self::Arm64ThreadLocal => 24,
        }
    }

    /// Writes the address `target`, addend included, at the start of `place`, which will run at the
    /// address `at`. Both may be off by the same multiple of 4096.
    ///
    /// # Panics
    ///
    /// If `place` is shorter than [`bytes`](Self::bytes).
    pub fn apply(self, place: &mut [u8], at: u64, target: u64) -> Result<(), OutOfReach> {
        let (words, distance) = (place.as_chunks_mut().0, target.wrapping_sub(at) as i64);
        match self {
            Self::Relative32 | Self::CellRelative32 | Self::X64Call => {
                set(&mut words[0], 0, 32, signed(distance, 32)?);
            }
            Self::X64ThreadLocal | Self::Arm64ThreadLocal | Self::Riscv64ThreadLocal => {
                return Err(OutOfReach);
            }
            Self::Arm64Call | Self::Arm64Jump => {
                set(&mut words[0], 0, 26, signed(scaled(distance, 2)?, 26)?)
            }
            Self::Arm64Address | Self::Arm64Cell => {
                let pages = signed((target >> 12) as i64 - (at >> 12) as i64, 21)?;
                // A load or store counts its offset in units of its size.
                let second = u32::from_le_bytes(words[1]);
                let scale = if second >> 27 & 1 != 0 { second >> 30 } else { 0 };
                set(&mut words[1], 10, 12, scaled((target % 4096) as i64, scale)? as u32);
                set(&mut words[0], 29, 2, pages);
                set(&mut words[0], 5, 19, pages >> 2);
            }
            Self::Riscv64Address | Self::Riscv64Cell | Self::Riscv64Call => {
                // The low part is signed, so the high part is rounded to the nearest.
                set(&mut words[0], 12, 20, signed(distance.saturating_add(0x800) >> 12, 20)?);
                let is_store = words[1][0] & 0x7b == 0x23;
                set(&mut words[1], if is_store { 7 } else { 20 }, 5, distance as u32);
                set(&mut words[1], 25, 7, distance as u32 >> 5);
            }
        }
        Ok(())
    }
}

fn signed(value: i64, bits: u32) -> Result<u32, OutOfReach> {
    fits(value, bits).then_some(value as u32).ok_or(OutOfReach)
}

fn scaled(value: i64, log2: u32) -> Result<i64, OutOfReach> {
    (value.trailing_zeros() >= log2).then_some(value >> log2).ok_or(OutOfReach)
}

/// Replaces `width` bits of `word`, from bit `low` up, with the low bits of `value`.
fn set(word: &mut [u8; 4], low: u32, width: u32, value: u32) {
    let mask = u32::MAX >> (32 - width) << low;
    *word = (u32::from_le_bytes(*word) & !mask | value << low & mask).to_le_bytes();
}

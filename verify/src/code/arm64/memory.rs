//! Loads and stores: single, paired or of a group of vectors, and perhaps writing the address back.

use rootwise_gcinfo::Reg;
use yaxpeax_arm::armv8::a64::{Opcode, SIMDSizeCode, SizeCode};

use super::{Field, SP, Translator, is_plain, numbered};
use crate::Error;
use crate::code::effect::{Address, Effect, Memory, Op, Operand};
use crate::code::risc::whole;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Transfer {
    Load,
    Store,
}

/// A register that is loaded or stored.
#[derive(Clone, Copy, PartialEq)]
enum Data {
    General(Option<Reg>),
    Float(u32),
    /// Vectors with consecutive numbers, or a lane of each.
    Group {
        first: u32,
        count: u32,
    },
}

/// An address, and what is added to its base before and after the access.
struct Mode {
    address: Address,
    before: Option<i32>,
    after: Option<i32>,
}

impl Translator<'_, '_> {
    /// Moves one register: all of it, or `bytes`.
    pub(super) fn transfer(&mut self, transfer: Transfer, bytes: Option<u8>) -> Result<(), Error> {
        let (data, size) = self.data(0)?;
        let mode = self.mode(1, &[data])?;
        let memory = self.out.memory(mode.address, bytes.unwrap_or(size))?;
        self.access(transfer, &mode, &[(data, memory)]);
        Ok(())
    }

    /// Moves two registers. A fact about the access holds for both.
    pub(super) fn transfer_pair(
        &mut self,
        transfer: Transfer,
        bytes: Option<u8>,
    ) -> Result<(), Error> {
        let ((first, size), (second, _)) = (self.data(0)?, self.data(1)?);
        // The architecture leaves the outcome open.
        if transfer == Transfer::Load && self.inst.operands[0] == self.inst.operands[1] {
            return Err(self.unknown());
        }
        let mode = self.mode(2, &[first, second])?;
        let low = self.out.memory(mode.address, bytes.unwrap_or(size))?;
        let mut high = low;
        high.address.offset += i32::from(low.bytes);
        let mut parts = [(first, low), (second, high)];
        // Both addresses come from the base as it was, so that is loaded last.
        if first == Data::General(mode.address.base) {
            parts.reverse();
        }
        self.access(transfer, &mode, &parts);
        Ok(())
    }

    /// Moves up to four vectors, or one lane of each.
    pub(super) fn transfer_group(&mut self, transfer: Transfer) -> Result<(), Error> {
        use Opcode::{LD1R, LD2R, LD3R, LD4R};

        let replicates = matches!(self.inst.opcode, LD1R | LD2R | LD3R | LD4R);
        let (first, count, each) = match self.inst.operands[0] {
            Field::SIMDRegisterGroup(_, first, lane, count) if replicates => (first, count, lane),
            Field::SIMDRegisterGroup(vector, first, _, count) => (first, count, vector),
            Field::SIMDRegisterGroupLane(first, lane, count, _) => (first, count, lane),
            _ => return Err(self.unknown()),
        };
        let (mode, step) = match self.inst.operands[1] {
            Field::RegPostIndexReg(base, step) => {
                (Mode { address: at(base, 0), before: None, after: None }, numbered(step))
            }
            _ => (self.mode(1, &[])?, None),
        };
        let memory = self.out.memory(mode.address, width(each) * count)?;
        let group = Data::Group { first: first.into(), count: count.into() };
        self.access(transfer, &mode, &[(group, memory)]);
        if step.is_some() {
            self.out.compute(Op::Add, mode.address.base, whole(mode.address.base), whole(step));
        }
        Ok(())
    }

    /// An exclusive store, or one of LSE's instructions. Each names two registers, then its memory.
    pub(super) fn atomic(&mut self) -> Result<(), Error> {
        let (first, second, (_, bytes)) = (self.reg(0)?, self.reg(1)?, self.data(1)?);
        let address = self.mode(2, &[])?.address;
        let memory = self.out.memory(address, bytes)?;
        match self.inst.opcode {
            // The architecture leaves the outcome open.
            Opcode::STXR | Opcode::STLXR if first == second || first == address.base => {
                return Err(self.unknown());
            }
            Opcode::STXR | Opcode::STLXR => self.out.store_if_reserved(memory, first, second),
            Opcode::SWP(_) => self.out.swap(memory, second, first),
            Opcode::CAS(_) => {
                let (expected, new) = (whole(first), whole(second));
                self.out.push(Effect::Exchange { memory, expected, new, old: first });
            }
            _ => self.out.fetch(memory, second, first),
        }
        Ok(())
    }

    #[inline]
    fn access(&mut self, transfer: Transfer, mode: &Mode, parts: &[(Data, Memory)]) {
        let base = mode.address.base;
        if let Some(bytes) = mode.before {
            self.out.offset(base, base, bytes);
        }
        for &(data, memory) in parts {
            let (dst, src) = (memory, Operand::Memory(memory));
            match (transfer, data) {
                (Transfer::Load, Data::General(reg)) => self.out.copy(reg, src),
                (Transfer::Load, Data::Float(number)) => self.out.load_float(number, memory),
                (Transfer::Load, Data::Group { first, count }) => {
                    self.out.push(Effect::Escape(src));
                    (first..first + count).for_each(|number| self.out.write_float(number));
                }
                (Transfer::Store, Data::General(reg)) => {
                    self.out.push(Effect::Store { dst, src: whole(reg) });
                }
                (Transfer::Store, Data::Float(number)) => self.out.store_float(number, memory),
                (Transfer::Store, Data::Group { .. }) => {
                    self.out.push(Effect::Store { dst, src: Operand::Scalar });
                }
            }
        }
        if let Some(bytes) = mode.after {
            self.out.offset(base, base, bytes);
        }
    }

    /// An operand, and its size in bytes.
    #[inline]
    fn data(&self, index: usize) -> Result<(Data, u8), Error> {
        Ok(match self.inst.operands[index] {
            Field::Register(SizeCode::X, number) => (Data::General(numbered(number)), 8),
            Field::Register(SizeCode::W, number) => (Data::General(numbered(number)), 4),
            Field::SIMDRegister(size, number) => (Data::Float(number.into()), width(size)),
            _ => return Err(self.unknown()),
        })
    }

    #[inline]
    fn mode(&self, index: usize, data: &[Data]) -> Result<Mode, Error> {
        let (address, before, after) = match self.inst.operands[index] {
            Field::RegPreIndex(base, offset, false) => (at(base, offset), None, None),
            Field::RegPreIndex(base, offset, true) => (at(base, 0), Some(offset), None),
            Field::RegPostIndex(base, offset) => (at(base, 0), None, Some(offset)),
            Field::RegRegOffset(base, index, size, style, amount) => {
                let (index, scaled) = (numbered(index), !is_plain(style, amount, size));
                (Address { index, scaled, ..at(base, 0) }, None, None)
            }
            Field::PCOffset(_) => (Address::new(None, 0), None, None),
            _ => return Err(self.unknown()),
        };
        // The architecture leaves it open what becomes of a base that is also the data.
        if before.or(after).is_some() && data.contains(&Data::General(address.base)) {
            return Err(self.unknown());
        }
        Ok(Mode { address, before, after })
    }
}

/// An address from the register with a number, where 31 is the stack pointer.
fn at(base: u16, offset: i32) -> Address {
    Address::at(numbered(base).unwrap_or(SP), offset)
}

fn width(size: SIMDSizeCode) -> u8 {
    match size {
        SIMDSizeCode::B => 1,
        SIMDSizeCode::H => 2,
        SIMDSizeCode::S => 4,
        SIMDSizeCode::D => 8,
        SIMDSizeCode::Q => 16,
    }
}

//! SSE, up to 4.1, on scalars and vectors alike.
//!
//! These instructions are too many to list, and regular enough not to need it. Of those that name
//! an xmm register, only `maskmovdqu` touches a general register or memory that it does not name.
//! A general register or memory is only written if it comes first, and only read if second. A test
//! holds every encoding to the decoder's own account of what it reads and writes.

use iced_x86::CpuidFeature::{SSE, SSE2, SSE3, SSE4_1, SSSE3};
use iced_x86::Mnemonic::{Cvtsd2si, Cvtss2si, Cvttsd2si, Cvttss2si, Maskmovdqu};

use super::Translator;
use crate::Error;
use crate::code::effect::{Effect, Operand};

impl Translator<'_, '_> {
    pub(super) fn vector(&mut self) -> Result<(), Error> {
        let inst = self.inst;
        let is_regular = match inst.mnemonic() {
            Maskmovdqu => false,
            // From memory, these name no xmm register.
            Cvtss2si | Cvtsd2si | Cvttss2si | Cvttsd2si => true,
            _ => inst.op0_register().is_xmm() || inst.op1_register().is_xmm(),
        };
        if !is_regular || !matches!(inst.cpuid_features(), [SSE | SSE2 | SSE3 | SSSE3 | SSE4_1]) {
            return Err(self.unknown());
        }
        let dst = self.operand(0)?;
        self.escape(1)?;
        match dst {
            Operand::Reg(dst) => self.out.push(Effect::Copy { dst, src: Operand::Scalar }),
            Operand::Memory(dst) => self.out.push(Effect::Store { dst, src: Operand::Scalar }),
            Operand::Mixed(..) | Operand::Zero | Operand::Scalar => {}
        }
        Ok(())
    }
}

//! Data processing on float and vector registers: all of it in ARMv8.0 but the cryptography.
//!
//! These instructions have a group of encodings to themselves, in which none touches memory. A few
//! write a general register as their first operand, or read one as their second. Comparisons that
//! set the flags write no register, and all the rest write the vector in their lowest five bits.

use yaxpeax_arm::armv8::a64::Opcode;

use super::{Translator, general};
use crate::Error;
use crate::code::effect::Operand;

/// Many opcodes have the name of one on general registers, so the encoding must tell them apart.
pub(super) fn is_in_group(word: u32) -> bool {
    word >> 25 & 0b111 == 0b111
}

impl Translator<'_, '_> {
    pub(super) fn vector(&mut self, word: u32) -> Result<(), Error> {
        use Opcode::{FCCMP, FCCMPE, FCMP, FCMPE};

        match self.inst.operands.map(general) {
            _ if !is_listed(self.inst.opcode) => return Err(self.unknown()),
            _ if matches!(self.inst.opcode, FCMP | FCMPE | FCCMP | FCCMPE) => {}
            [None, None, None, None] => self.out.write_float(word & 31),
            [Some((dst, _)), None, None, None] => self.out.copy(dst, Operand::Scalar),
            [None, Some((src, _)), None, None] => {
                self.out.escape(src);
                self.out.write_float(word & 31);
            }
            _ => return Err(self.unknown()),
        }
        Ok(())
    }
}

#[rustfmt::skip]
fn is_listed(opcode: Opcode) -> bool {
    use Opcode::*;

    matches!(
        opcode,
        // Moves and permutations.
        FMOV | MOVI | MVNI | DUP | INS | SMOV | UMOV | EXT | TBL | TBX | ZIP1 | ZIP2 | UZP1 | UZP2
        | TRN1 | TRN2 | REV16 | REV32 | REV64
        // Bits.
        | AND | BIC | ORR | ORN | EOR | NOT | BSL | BIT | BIF | CNT | CLZ | CLS | RBIT
        // Shifts.
        | SHL | SSHR | USHR | SSHL | USHL | SLI | SRI | SSRA | USRA | SRSHR | URSHR | SRSRA | URSRA
        | SRSHL | URSHL | SQSHL | UQSHL | SQSHLU | SQRSHL | UQRSHL
        // Integer arithmetic.
        | ADD | SUB | NEG | ABS | MUL | MLA | MLS | PMUL | SMAX | SMIN | UMAX | UMIN | SABD | UABD
        | SABA | UABA | SHADD | UHADD | SRHADD | URHADD | SHSUB | UHSUB | SQADD | UQADD | SQSUB
        | UQSUB | SUQADD | USQADD | SQABS | SQNEG | SQDMULH | SQRDMULH | URECPE | URSQRTE
        // Integer comparisons.
        | CMEQ | CMGE | CMGT | CMHI | CMHS | CMLE | CMLT | CMTST
        // Widening.
        | SSHLL | SSHLL2 | USHLL | USHLL2 | SHLL | SHLL2 | SADDL | SADDL2 | UADDL | UADDL2 | SADDW
        | SADDW2 | UADDW | UADDW2 | SSUBL | SSUBL2 | USUBL | USUBL2 | SSUBW | SSUBW2 | USUBW
        | USUBW2 | SABDL | SABDL2 | UABDL | UABDL2 | SABAL | SABAL2 | UABAL | UABAL2 | SMULL
        | SMULL2 | UMULL | UMULL2 | PMULL | PMULL2 | SMLAL | SMLAL2 | UMLAL | UMLAL2 | SMLSL
        | SMLSL2 | UMLSL | UMLSL2 | SQDMULL | SQDMULL2 | SQDMLAL | SQDMLAL2 | SQDMLSL | SQDMLSL2
        // Narrowing.
        | XTN | XTN2 | SQXTN | SQXTN2 | UQXTN | UQXTN2 | SQXTUN | SQXTUN2 | SHRN | SHRN2 | RSHRN
        | RSHRN2 | SQSHRN | SQSHRN2 | UQSHRN | UQSHRN2 | SQRSHRN | SQRSHRN2 | UQRSHRN | UQRSHRN2
        | SQSHRUN | SQSHRUN2 | SQRSHRUN | SQRSHRUN2 | ADDHN | ADDHN2 | RADDHN | RADDHN2 | SUBHN
        | SUBHN2 | RSUBHN | RSUBHN2
        // Pairs of lanes, and all lanes.
        | ADDP | SADDLP | UADDLP | SADALP | UADALP | SMAXP | SMINP | UMAXP | UMINP | FADDP | FMAXP
        | FMINP | FMAXNMP | FMINNMP | ADDV | SADDLV | UADDLV | SMAXV | SMINV | UMAXV | UMINV
        | FMAXV | FMINV | FMAXNMV | FMINNMV
        // Float arithmetic.
        | FABS | FNEG | FSQRT | FADD | FSUB | FABD | FMUL | FMULX | FNMUL | FDIV | FMADD | FMSUB
        | FNMADD | FNMSUB | FMLA | FMLS | FMAX | FMIN | FMAXNM | FMINNM | FRECPE | FRECPS | FRECPX
        | FRSQRTE | FRSQRTS | FRINTA | FRINTI | FRINTM | FRINTN | FRINTP | FRINTX | FRINTZ
        // Float comparisons.
        | FCMP | FCMPE | FCCMP | FCCMPE | FCSEL | FCMEQ | FCMGE | FCMGT | FCMLE | FCMLT | FACGE
        | FACGT
        // Conversions.
        | SCVTF | UCVTF | FCVT | FCVTL | FCVTL2 | FCVTN | FCVTN2 | FCVTXN | FCVTXN2 | FCVTAS
        | FCVTAU | FCVTMS | FCVTMU | FCVTNS | FCVTNU | FCVTPS | FCVTPU | FCVTZS | FCVTZU
    )
}

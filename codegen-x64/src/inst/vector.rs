//! The packed instructions, from SSE to SSE4.1. Their operands are always registers, since one in
//! memory would have to be aligned.

use rootwise_codegen::machine::{Operands, Var};

/// Where an opcode's operands go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    /// The destination is `reg`, and the source is `r/m`.
    Plain,
    /// The other way round.
    Reversed,
    /// The destination is `r/m`, and `reg` has these bits of the opcode.
    Extended(u8),
}

/// How an instruction is spelled in bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Spelling {
    /// The mandatory prefix, or zero.
    pub(crate) prefix: u8,
    /// What follows `0f`: one byte, or `38` or `3a` and another.
    pub(crate) opcode: u16,
    pub(crate) form: Form,
}

macro_rules! packed {
    ($($form:expr => { $($name:ident $prefix:literal $opcode:literal,)* })*) => {
        /// A packed instruction, named by its mnemonic. `By` marks a shift by an immediate.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Packed {
            $($($name,)*)*
        }

        impl Packed {
            #[cfg(test)]
            pub(crate) const ALL: &[Self] = &[$($(Self::$name,)*)*];

            pub(crate) fn spelling(self) -> Spelling {
                match self {
                    $($(Self::$name => Spelling { prefix: $prefix, opcode: $opcode, form: $form },)*)*
                }
            }
        }
    };
}

packed! {
    Form::Plain => {
        Paddb 0x66 0xfc, Paddw 0x66 0xfd, Paddd 0x66 0xfe, Paddq 0x66 0xd4,
        Psubb 0x66 0xf8, Psubw 0x66 0xf9, Psubd 0x66 0xfa, Psubq 0x66 0xfb,
        Paddsb 0x66 0xec, Paddsw 0x66 0xed, Paddusb 0x66 0xdc, Paddusw 0x66 0xdd,
        Psubsb 0x66 0xe8, Psubsw 0x66 0xe9, Psubusb 0x66 0xd8, Psubusw 0x66 0xd9,
        Pmullw 0x66 0xd5, Pmulld 0x66 0x3840, Pmuludq 0x66 0xf4,
        Pabsb 0x66 0x381c, Pabsw 0x66 0x381d, Pabsd 0x66 0x381e,
        Pminsb 0x66 0x3838, Pminsw 0x66 0xea, Pminsd 0x66 0x3839,
        Pmaxsb 0x66 0x383c, Pmaxsw 0x66 0xee, Pmaxsd 0x66 0x383d,
        Pminub 0x66 0xda, Pminuw 0x66 0x383a, Pminud 0x66 0x383b,
        Pmaxub 0x66 0xde, Pmaxuw 0x66 0x383e, Pmaxud 0x66 0x383f,
        Pcmpeqb 0x66 0x74, Pcmpeqw 0x66 0x75, Pcmpeqd 0x66 0x76, Pcmpeqq 0x66 0x3829,
        Pcmpgtb 0x66 0x64, Pcmpgtw 0x66 0x65, Pcmpgtd 0x66 0x66,
        Pand 0x66 0xdb, Pandn 0x66 0xdf, Por 0x66 0xeb, Pxor 0x66 0xef,
        Psllw 0x66 0xf1, Pslld 0x66 0xf2, Psllq 0x66 0xf3,
        Psrlw 0x66 0xd1, Psrld 0x66 0xd2, Psrlq 0x66 0xd3,
        Psraw 0x66 0xe1, Psrad 0x66 0xe2,

        Addps 0 0x58, Addpd 0x66 0x58, Subps 0 0x5c, Subpd 0x66 0x5c,
        Mulps 0 0x59, Mulpd 0x66 0x59, Divps 0 0x5e, Divpd 0x66 0x5e,
        Minps 0 0x5d, Minpd 0x66 0x5d, Maxps 0 0x5f,
        Sqrtps 0 0x51, Sqrtpd 0x66 0x51, Roundps 0x66 0x3a08, Roundpd 0x66 0x3a09,
        Cmpps 0 0xc2, Cmppd 0x66 0xc2,

        Cvtdq2ps 0 0x5b, Cvttps2dq 0xf3 0x5b, Cvtps2pd 0 0x5a, Cvtpd2ps 0x66 0x5a,
        Pmovsxbw 0x66 0x3820, Pmovsxwd 0x66 0x3823, Pmovsxdq 0x66 0x3825,
        Pmovzxbw 0x66 0x3830, Pmovzxwd 0x66 0x3833, Pmovzxdq 0x66 0x3835,
        Packsswb 0x66 0x63, Packssdw 0x66 0x6b, Packuswb 0x66 0x67, Packusdw 0x66 0x382b,

        Pshufb 0x66 0x3800, Pshuflw 0xf2 0x70, Pshufd 0x66 0x70, Shufps 0 0xc6, Palignr 0x66 0x3a0f,
        Punpcklbw 0x66 0x60, Punpcklwd 0x66 0x61, Punpckldq 0x66 0x62, Punpcklqdq 0x66 0x6c,
        Punpckhbw 0x66 0x68, Punpckhwd 0x66 0x69, Punpckhdq 0x66 0x6a,
        Pinsrb 0x66 0x3a20, Pinsrw 0x66 0xc4, Pinsrd 0x66 0x3a22, Pinsrq 0x66 0x3a22,
        Insertps 0x66 0x3a21, Movsd 0xf2 0x10,
        Pmovmskb 0x66 0xd7, Movmskps 0 0x50, Movmskpd 0x66 0x50, Pextrw 0x66 0xc5,
    }
    Form::Reversed => { Pextrb 0x66 0x3a14, Pextrd 0x66 0x3a16, Pextrq 0x66 0x3a16, }
    Form::Extended(6) => { PsllwBy 0x66 0x71, PslldBy 0x66 0x72, PsllqBy 0x66 0x73, }
    Form::Extended(2) => { PsrlwBy 0x66 0x71, PsrldBy 0x66 0x72, PsrlqBy 0x66 0x73, }
    Form::Extended(4) => { PsrawBy 0x66 0x71, PsradBy 0x66 0x72, }
}

/// One packed instruction.
#[derive(Clone, Copy, Debug)]
pub struct Vector {
    pub op: Packed,
    pub dst: Var,
    /// What the destination starts as, if the instruction reads it.
    pub lhs: Option<Var>,
    pub rhs: Option<Var>,
    pub immediate: Option<u8>,
}

impl Vector {
    pub(super) fn operands(&mut self, visit: &mut impl Operands) {
        self.rhs.iter_mut().for_each(|rhs| visit.read(rhs));
        match &mut self.lhs {
            Some(lhs) => visit.modify(&mut self.dst, lhs),
            None => visit.write(&mut self.dst),
        }
    }
}

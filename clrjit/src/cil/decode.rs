//! From bytes to instructions.

use rootwise::ir::{Binary, Checked, Condition, Division, Storage};

use super::Action::{Address, Load, Store};
use super::Local::{Argument, Variable};
use super::Number::{Float, Signed, Unsigned};
use super::{Arithmetic, Comparison, Conversion, Instruction, Number, Op, Prefixes, TypeName};
use crate::outcome::{Result, invalid};
use crate::runtime::Token;

/// The types of the opcodes from `ldind.i1` on, and from `ldelem.i1` on.
const LOADED: [Storage; 11] = {
    use Storage::*;
    [I8, U8, I16, U16, I32, I32, I64, I64, F32, F64, Ref]
};

/// The conditions of the branches from `beq` on.
const TESTED: [Condition; 10] = {
    use Condition::*;
    [Eq, Ge, Gt, Le, Lt, Ne, UnsignedGe, UnsignedGt, UnsignedLe, UnsignedLt]
};

pub(crate) fn decode(cil: &[u8]) -> Result<Vec<Instruction>> {
    let (mut reader, mut instructions) =
        (Reader { cil, rest: cil }, Vec::with_capacity(cil.len() / 2));
    while !reader.rest.is_empty() {
        instructions.push(
            reader.instruction().ok_or_else(|| invalid("an unknown or truncated instruction"))?,
        );
    }
    Ok(instructions)
}

const THROW: u8 = 0x7a;

/// Whether a method has no way to return.
pub(crate) fn only_throws(cil: &[u8]) -> bool {
    let may_return = |it: &Instruction| matches!(it.op, Op::Return | Op::Unsupported(_));
    cil.last() == Some(&THROW) && decode(cil).is_ok_and(|code| !code.iter().any(may_return))
}

struct Reader<'a> {
    cil: &'a [u8],
    rest: &'a [u8],
}

impl Reader<'_> {
    fn offset(&self) -> u32 {
        (self.cil.len() - self.rest.len()) as u32
    }

    fn bytes<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (bytes, rest) = self.rest.split_first_chunk()?;
        self.rest = rest;
        Some(*bytes)
    }

    fn byte(&mut self) -> Option<u8> {
        self.bytes().map(u8::from_le_bytes)
    }

    fn index(&mut self) -> Option<u16> {
        self.bytes().map(u16::from_le_bytes)
    }

    fn int(&mut self) -> Option<i32> {
        self.bytes().map(i32::from_le_bytes)
    }

    fn token(&mut self) -> Option<Token> {
        self.bytes().map(u32::from_le_bytes).map(Token)
    }

    fn target(&mut self, is_short: bool) -> Option<u32> {
        let distance = if is_short { (self.byte()? as i8).into() } else { self.int()? };
        self.offset().checked_add_signed(distance)
    }

    fn instruction(&mut self) -> Option<Instruction> {
        let (offset, mut prefixes, mut is_tail_call) = (self.offset(), Prefixes::default(), false);
        let op = loop {
            match self.byte()? {
                0xfe => match self.byte()? {
                    // Neither alignment nor a check that may be skipped changes anything.
                    0x12 | 0x19 => _ = self.byte()?,
                    0x13 => prefixes.is_volatile = true,
                    0x14 => is_tail_call = true,
                    0x16 => prefixes.constraint = Some(self.token()?),
                    0x1e => prefixes.is_read_only = true,
                    second => break self.long_op(second)?,
                },
                first => break self.op(first)?,
            }
        };
        let op = if is_tail_call { Op::Unsupported("an explicit tail call") } else { op };
        Some(Instruction { offset, op, prefixes })
    }

    fn op(&mut self, opcode: u8) -> Option<Op> {
        let from = |first: u8| usize::from(opcode - first);
        let scalar = TypeName::Scalar;
        let wrapping = |op| Op::Arithmetic(Arithmetic::Wrapping(op));
        Some(match opcode {
            0x00 => Op::Nothing,
            0x01 => Op::Unsupported("a breakpoint"),
            0x02..=0x05 => Op::Local(Load, Argument(from(0x02) as u16)),
            0x06..=0x09 => Op::Local(Load, Variable(from(0x06) as u16)),
            0x0a..=0x0d => Op::Local(Store, Variable(from(0x0a) as u16)),
            0x0e..=0x10 => {
                Op::Local([Load, Address, Store][from(0x0e)], Argument(self.byte()?.into()))
            }
            0x11..=0x13 => {
                Op::Local([Load, Address, Store][from(0x11)], Variable(self.byte()?.into()))
            }
            0x14 => Op::Null,
            0x15..=0x1e => Op::I32(from(0x15) as i32 - 1),
            0x1f => Op::I32((self.byte()? as i8).into()),
            0x20 => Op::I32(self.int()?),
            0x21 => Op::I64(i64::from_le_bytes(self.bytes()?)),
            0x22 => Op::F32(f32::from_le_bytes(self.bytes()?)),
            0x23 => Op::F64(f64::from_le_bytes(self.bytes()?)),
            0x25 => Op::Duplicate,
            0x26 => Op::Pop,
            0x27 => self.token().map(|_| Op::Unsupported("`jmp`"))?,
            0x28 => Op::Call(self.token()?),
            0x29 => Op::IndirectCall(self.token()?),
            0x2a => Op::Return,
            0x2b..=0x44 => match (from(0x2b) % 13, self.target(opcode < 0x38)?) {
                (0, target) => Op::Jump(target),
                (test @ (1 | 2), target) => Op::JumpIf(test == 2, target),
                (test, target) => Op::JumpIfCompares(Comparison(TESTED[test - 3]), target),
            },
            0x45 => {
                let count = self.int()? as u32;
                let end = self.offset().checked_add(count.checked_mul(4)?)?;
                Op::Switch(
                    (0..count)
                        .map(|_| end.checked_add_signed(self.int()?))
                        .collect::<Option<_>>()?,
                )
            }
            0x46..=0x50 => Op::LoadIndirect(scalar(LOADED[from(0x46)])),
            0x51..=0x57 => Op::StoreIndirect(scalar(LOADED[[10, 0, 2, 4, 6, 8, 9][from(0x51)]])),
            0x58..=0x5a => wrapping([Binary::Add, Binary::Sub, Binary::Mul][from(0x58)]),
            0x5b..=0x5e => {
                use Division::*;
                Op::Arithmetic(Arithmetic::Divide([Div, UnsignedDiv, Rem, UnsignedRem][from(0x5b)]))
            }
            0x5f..=0x64 => {
                use Binary::*;
                wrapping([And, Or, Xor, Shl, Sar, Shr][from(0x5f)])
            }
            0x65 => Op::Negate,
            0x66 => Op::Not,
            0x67..=0x6a => convert(Signed(8 << from(0x67)), false, false),
            0x6b | 0x6c => convert(Float(32 << from(0x6b)), false, false),
            0x6d | 0x6e => convert(Unsigned(32 << from(0x6d)), false, false),
            0x6f => Op::VirtualCall(self.token()?),
            0x70 => Op::CopyObject(self.token()?),
            0x71 => Op::LoadIndirect(TypeName::Token(self.token()?)),
            0x72 => Op::String(self.token()?),
            0x73 => Op::New(self.token()?),
            0x74 => Op::Cast(self.token()?),
            0x75 => Op::IsInstance(self.token()?),
            0x76 => convert(Float(64), false, true),
            0x79 => Op::UnboxAddress(self.token()?),
            THROW => Op::Throw,
            0x7b..=0x7d => Op::Field([Load, Address, Store][from(0x7b)], self.token()?),
            0x7e..=0x80 => Op::StaticField([Load, Address, Store][from(0x7e)], self.token()?),
            0x81 => Op::StoreIndirect(TypeName::Token(self.token()?)),
            0x82..=0x85 => convert(Signed(8 << from(0x82)), true, true),
            0x86..=0x89 => convert(Unsigned(8 << from(0x86)), true, true),
            0x8a => convert(Signed(64), true, true),
            0x8b => convert(Unsigned(64), true, true),
            0x8c => Op::Box(self.token()?),
            0x8d => Op::NewArray(self.token()?),
            0x8e => Op::Length,
            0x8f => Op::Element(Address, TypeName::Token(self.token()?)),
            0x90..=0x9a => Op::Element(Load, scalar(LOADED[from(0x90)])),
            0x9b..=0xa2 => {
                Op::Element(Store, scalar(LOADED[[7, 0, 2, 4, 6, 8, 9, 10][from(0x9b)]]))
            }
            0xa3 => Op::Element(Load, TypeName::Token(self.token()?)),
            0xa4 => Op::Element(Store, TypeName::Token(self.token()?)),
            0xa5 => Op::Unbox(self.token()?),
            0xb3..=0xba => {
                convert([Signed, Unsigned][from(0xb3) % 2](8 << (from(0xb3) / 2)), true, false)
            }
            0xc2 | 0xc6 => self.token().map(|_| Op::Unsupported("a typed reference"))?,
            0xc3 => Op::CheckFinite,
            0xd0 => Op::Handle(self.token()?),
            0xd1 | 0xd2 => convert(Unsigned(16 >> from(0xd1)), false, false),
            0xd3 | 0xd4 => convert(Signed(64), opcode == 0xd4, false),
            0xd5 | 0xe0 => convert(Unsigned(64), opcode == 0xd5, false),
            0xd6..=0xdb => {
                use Checked::*;
                let op = [Add, UnsignedAdd, Mul, UnsignedMul, Sub, UnsignedSub][from(0xd6)];
                Op::Arithmetic(Arithmetic::Checked(op))
            }
            0xdc => Op::EndFinally,
            0xdd | 0xde => Op::Leave(self.target(opcode == 0xde)?),
            0xdf => Op::StoreIndirect(scalar(Storage::I64)),
            _ => return None,
        })
    }

    /// Those that follow `0xfe`.
    fn long_op(&mut self, opcode: u8) -> Option<Op> {
        let from = |first: u8| usize::from(opcode - first);
        Some(match opcode {
            0x00 => Op::Unsupported("variable arguments"),
            0x01..=0x05 => {
                use Condition::*;
                Op::Compare(Comparison([Eq, Gt, UnsignedGt, Lt, UnsignedLt][from(0x01)]))
            }
            0x06 => Op::MethodAddress(self.token()?),
            0x07 => Op::VirtualAddress(self.token()?),
            0x09..=0x0b => Op::Local([Load, Address, Store][from(0x09)], Argument(self.index()?)),
            0x0c..=0x0e => Op::Local([Load, Address, Store][from(0x0c)], Variable(self.index()?)),
            0x0f => Op::ReserveStack,
            0x11 => Op::EndFilter,
            0x15 => Op::ClearObject(self.token()?),
            0x17 => Op::CopyBytes,
            0x18 => Op::FillBytes,
            0x1a => Op::Rethrow,
            0x1c => Op::SizeOf(self.token()?),
            0x1d => Op::Unsupported("a typed reference"),
            _ => return None,
        })
    }
}

fn convert(to: Number, is_checked: bool, is_from_unsigned: bool) -> Op {
    Op::Convert(Conversion { to, is_checked, is_from_unsigned })
}

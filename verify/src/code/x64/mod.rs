//! x64, decoded by iced-x86. An instruction that is not listed here is refused.

mod loops;
mod print;
mod thread_local;
mod vector;

use iced_x86::{Decoder, DecoderError, DecoderOptions, Instruction, Mnemonic, OpKind, Register};
use rootwise_gcinfo::{Reg, RegSet};

use super::effect::{Address, Effect, Memory, Op, Operand, Owner};
use super::{Builder, Isa};
use crate::Error;

pub(super) static ISA: Isa = Isa {
    names: &[
        "rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12",
        "r13", "r14", "r15",
    ],
    float_prefix: "xmm",
    stack_pointer: RSP,
    argument: RDI,
    result: RAX,
    // rbx, rbp and r12 to r15.
    callee_saved: RegSet(1 << 3 | 1 << 5 | 0xf << 12),
    callee_saved_floats: RegSet::EMPTY,
    stack_alignment: 8,
    platform: RegSet::EMPTY,
    linkage: RegSet::EMPTY,
    scratch: None,
    // The return address, and the caller's value of the register that the copies go through.
    tail_room: 16,
    thread_local: thread_local::SEQUENCE,
    translate,
    print: print::instruction,
};

const RAX: Reg = Reg::new(0);
const RDX: Reg = Reg::new(2);
const RSP: Reg = Reg::new(4);
const RBP: Reg = Reg::new(5);
const RDI: Reg = Reg::new(7);

/// The word that the stack pointer points at.
const TOP: Memory = Memory { address: Address::at(RSP, 0), bytes: 8, owner: Owner::Compiler };

fn decoder(text: &[u8], offset: u32) -> Decoder<'_> {
    Decoder::with_ip(64, &text[offset as usize..], offset.into(), DecoderOptions::NONE)
}

fn translate(text: &[u8], out: &mut Builder<'_>) -> Result<(), Error> {
    let (mut decoder, mut inst) = (decoder(text, 0), Instruction::default());
    while decoder.can_decode() {
        decoder.decode_out(&mut inst);
        if decoder.last_error() == DecoderError::NoMoreBytes {
            return Err(Error::Truncated { offset: text.len() as u32 });
        }
        out.start(inst.ip32())?;
        match out.thread_local(&ISA.thread_local, thread_local::is_known)? {
            Some(len) => decoder = self::decoder(text, inst.ip32() + len),
            None => Translator { text, inst: &inst, out }.translate()?,
        }
    }
    Ok(())
}

/// The general register that `register` is, or is part of.
fn general(register: Register) -> Option<Reg> {
    register.is_gpr().then(|| Reg::new(register.full_register().number() as u8))
}

struct Translator<'t, 'a> {
    text: &'t [u8],
    inst: &'t Instruction,
    out: &'t mut Builder<'a>,
}

impl Translator<'_, '_> {
    fn translate(&mut self) -> Result<(), Error> {
        use Mnemonic::*;

        let inst = self.inst;
        match inst.mnemonic() {
            Nop => self.out.nop(),
            Endbr64 | Mfence => {}
            Ud2 | Int3 => self.out.push(Effect::Halt),

            Mov if inst.op0_kind() == OpKind::Memory => self.store()?,
            Mov => {
                let (dst, src) = (self.destination()?, self.operand(1)?);
                if matches!(src, Operand::Zero | Operand::Scalar) {
                    self.out.may_be_relaxed_load();
                }
                match self.is_whole() || src == Operand::Zero {
                    true => self.out.push(Effect::Copy { dst, src }),
                    false => self.mix(dst, src, Operand::Scalar),
                }
            }
            Cmova | Cmovae | Cmovb | Cmovbe | Cmove | Cmovg | Cmovge | Cmovl | Cmovle | Cmovne
            | Cmovno | Cmovnp | Cmovns | Cmovo | Cmovp | Cmovs => {
                let (dst, src) = (self.destination()?, self.operand(1)?);
                match self.is_whole() {
                    true => self.out.push(Effect::Select { dst, a: Operand::Reg(dst), b: src }),
                    false => self.mix(dst, Operand::Reg(dst), src),
                }
            }
            Xchg | Xadd | Cmpxchg if inst.op0_kind() == OpKind::Memory => self.exchange()?,
            Lea => self.lea()?,
            Push if inst.stack_pointer_increment() == -8 && inst.op0_kind() != OpKind::Memory => {
                let src = self.operand(0)?;
                self.add(RSP, -8);
                self.out.push(Effect::Store { dst: TOP, src });
            }
            Pop => self.pop(self.destination()?),
            Leave if inst.stack_pointer_increment() == 0 && inst.len() == 1 => {
                self.out.push(Effect::Copy { dst: RSP, src: Operand::Reg(RBP) });
                self.pop(RBP);
            }

            Add | Sub | And | Or | Xor | Adc | Sbb | Shl | Shr | Sar | Rol | Ror | Not | Neg
            | Inc | Dec | Bswap => self.modify()?,
            // `bsf` and `bsr` leave their destination undefined, so it does not count as read.
            Movzx | Movsx | Movsxd | Bsf | Bsr | Lzcnt | Tzcnt | Popcnt => self.unary()?,
            Imul if inst.op_count() == 3 => self.unary()?,
            Imul if inst.op_count() == 2 => self.modify()?,
            Imul | Mul => self.wide(false)?,
            Idiv | Div => self.wide(true)?,
            Cdq | Cqo => self.mix(RDX, Operand::Reg(RAX), Operand::Scalar),
            Seta | Setae | Setb | Setbe | Sete | Setg | Setge | Setl | Setle | Setne | Setno
            | Setnp | Setns | Seto | Setp | Sets => self.modify()?,
            Cmp | Test => {
                for operand in [self.operand(0)?, self.operand(1)?] {
                    if let Operand::Reg(_) | Operand::Memory(_) = operand {
                        self.out.push(Effect::Compare(operand));
                    }
                }
            }

            Jne if loops::summarise(self.text, inst, self.out) => {}
            Ja | Jae | Jb | Jbe | Je | Jg | Jge | Jl | Jle | Jne | Jno | Jnp | Jns | Jo | Jp
            | Js => self.out.branch(inst.near_branch_target() as i64),
            Jmp if inst.is_jmp_short_or_near() => {
                self.out.may_be_relaxed_load();
                self.out.jump(inst.near_branch_target() as i64)?;
            }
            Jmp if inst.is_jmp_near_indirect() => {
                self.escape(0)?;
                self.out.jump_indirectly()?;
            }
            Call if inst.is_call_near() => {
                self.out.may_be_relaxed_load();
                self.out.call()?;
            }
            Call if inst.is_call_near_indirect() => {
                self.escape(0)?;
                self.out.call()?;
            }
            Ret => {
                let rise = inst.stack_pointer_increment() as u32;
                self.out.push(Effect::Return { address: Operand::Memory(TOP), rise });
            }
            _ => self.vector()?,
        }
        Ok(())
    }

    fn store(&mut self) -> Result<(), Error> {
        let (dst, src) = (self.memory()?, self.operand(1)?);
        self.out.push(Effect::Store { dst, src });
        Ok(())
    }

    fn exchange(&mut self) -> Result<(), Error> {
        let (memory, src) = (self.memory()?, self.operand(1)?);
        let Operand::Reg(reg) = src else { return Err(self.unknown()) };
        let (expected, new, old) = match self.inst.mnemonic() {
            Mnemonic::Xchg => (Operand::Zero, src, reg),
            Mnemonic::Xadd => (src, Operand::Scalar, reg),
            _ => (Operand::Reg(RAX), src, RAX),
        };
        self.out.push(Effect::Exchange { memory, expected, new, old: Some(old) });
        Ok(())
    }

    fn lea(&mut self) -> Result<(), Error> {
        let (dst, address) = (self.destination()?, self.address()?);
        if self.inst.is_ip_rel_memory_operand() {
            self.out.may_be_relaxed_load();
        }
        let operand = |reg: Option<Reg>| reg.map_or(Operand::Scalar, Operand::Reg);
        match self.is_whole() {
            true if self.inst.is_ip_rel_memory_operand() => {
                self.out.code_address(Some(dst), self.inst.ip_rel_memory_address() as i64);
            }
            true => self.out.push(Effect::Offset { dst, address }),
            false => self.mix(dst, operand(address.base), operand(address.index)),
        }
        Ok(())
    }

    fn pop(&mut self, dst: Reg) {
        self.out.push(Effect::Copy { dst, src: Operand::Memory(TOP) });
        self.add(RSP, 8);
    }

    /// An instruction that reads and writes its first operand, and reads the second if it has one.
    fn modify(&mut self) -> Result<(), Error> {
        let (inst, whole) = (self.inst, self.is_whole());
        let a = self.operand(0)?;
        let b = if inst.op_count() > 1 { self.operand(1)? } else { Operand::Scalar };
        let dst = match a {
            Operand::Reg(dst) => dst,
            Operand::Memory(dst) => {
                self.out.push(Effect::Escape(a));
                self.out.push(Effect::Escape(b));
                self.out.push(Effect::Store { dst, src: Operand::Scalar });
                return Ok(());
            }
            Operand::Mixed(..) | Operand::Zero | Operand::Scalar => return Err(self.unknown()),
        };
        let constant = || i32::try_from(inst.try_immediate(1).ok()? as i64).ok();
        let mut compute = |op| self.out.push(Effect::Compute { op, dst, a, b });
        match inst.mnemonic() {
            Mnemonic::Xor | Mnemonic::Sub if a == b && inst.op0_register().size() >= 4 => {
                self.out.push(Effect::Copy { dst, src: Operand::Zero });
            }
            Mnemonic::Add if whole => match constant() {
                Some(bytes) => self.add(dst, bytes),
                None => compute(Op::Add),
            },
            Mnemonic::Sub if whole => match constant().filter(|&bytes| bytes != 0) {
                Some(bytes) if bytes != i32::MIN => self.add(dst, -bytes),
                _ => compute(Op::Subtract),
            },
            _ => compute(Op::Mix),
        }
        Ok(())
    }

    /// An instruction that computes its first operand from its second, and perhaps a constant.
    fn unary(&mut self) -> Result<(), Error> {
        let (dst, src) = (self.destination()?, self.operand(1)?);
        self.mix(dst, src, Operand::Scalar);
        Ok(())
    }

    /// A multiplication into `rdx:rax`, or a division of it.
    fn wide(&mut self, reads_rdx: bool) -> Result<(), Error> {
        if self.inst.op0_register().size().max(self.inst.memory_size().size()) < 4 {
            return Err(self.unknown());
        }
        let src = self.operand(0)?;
        self.mix(RAX, Operand::Reg(RAX), src);
        if reads_rdx {
            self.mix(RAX, Operand::Reg(RAX), Operand::Reg(RDX));
        }
        self.mix(RDX, Operand::Reg(RAX), Operand::Scalar);
        Ok(())
    }

    fn escape(&mut self, index: u32) -> Result<(), Error> {
        let operand = self.operand(index)?;
        if operand != Operand::Scalar {
            self.out.push(Effect::Escape(operand));
        }
        Ok(())
    }

    fn add(&mut self, dst: Reg, bytes: i32) {
        self.out.push(Effect::Offset { dst, address: Address::at(dst, bytes) });
    }

    fn mix(&mut self, dst: Reg, a: Operand, b: Operand) {
        self.out.push(Effect::Compute { op: Op::Mix, dst, a, b });
    }

    /// Whether the first operand is a 64-bit general register.
    fn is_whole(&self) -> bool {
        self.inst.op0_register().is_gpr64()
    }

    /// The first operand, which must be a general register that is overwritten entirely.
    fn destination(&self) -> Result<Reg, Error> {
        let register = self.inst.op0_register();
        general(register).filter(|_| register.size() >= 4).ok_or_else(|| self.unknown())
    }

    #[inline]
    fn operand(&mut self, index: u32) -> Result<Operand, Error> {
        match self.inst.op_kind(index) {
            OpKind::Register => match self.inst.op_register(index) {
                register if register.is_xmm() => Ok(Operand::Scalar),
                register => general(register).map(Operand::Reg).ok_or_else(|| self.unknown()),
            },
            OpKind::Memory => self.memory().map(Operand::Memory),
            _ => match self.inst.try_immediate(index) {
                Ok(0) => Ok(Operand::Zero),
                Ok(_) => Ok(Operand::Scalar),
                Err(_) => Err(self.unknown()),
            },
        }
    }

    fn memory(&mut self) -> Result<Memory, Error> {
        let address = self.address()?;
        self.out.memory(address, self.inst.memory_size().size() as u8)
    }

    fn address(&self) -> Result<Address, Error> {
        let inst = self.inst;
        let part = |register: Register| match register {
            Register::None | Register::RIP => Ok(None),
            _ if register.is_gpr64() => Ok(general(register)),
            _ => Err(self.unknown()),
        };
        if inst.has_segment_prefix() {
            return Err(self.unknown());
        }
        Ok(Address {
            base: part(inst.memory_base())?,
            index: part(inst.memory_index())?,
            scaled: inst.memory_index_scale() > 1,
            offset: inst.memory_displacement32() as i32,
        })
    }

    #[cold]
    fn unknown(&self) -> Error {
        let offset = self.inst.ip32();
        Error::UnknownInstruction { offset, text: print::instruction(self.text, offset, None) }
    }
}

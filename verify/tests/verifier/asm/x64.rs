//! x64, assembled by iced-x86.

use std::collections::HashMap;
use std::ops::{Deref, DerefMut};

pub(crate) use iced_x86::code_asm::*;
use iced_x86::{BlockEncoderOptions, Register};
use rootwise_gcinfo::facts::{Convention, Fact, Passing};
use rootwise_gcinfo::{Arch, FramePointer, Kind, Location, Reg};
use rootwise_verify::Hole;

pub(crate) use super::*;

#[track_caller]
pub(crate) fn catches(kind: HoleKind, build: impl Fn(&mut Function, Fault)) -> Hole {
    one_hole(kind, |fault| assemble(|f| build(f, fault)))
}

#[track_caller]
pub(crate) fn passes(build: impl FnOnce(&mut Function)) {
    assemble(build).passes();
}

pub(crate) fn assemble(build: impl FnOnce(&mut Function)) -> Assembled {
    let x64 = X64 {
        code: CodeAssembler::new(64).unwrap(),
        saved: Vec::new(),
        locals: 0,
        labels: HashMap::new(),
        tables: Vec::new(),
    };
    let mut f = Function::new(Arch::X64, x64, r15);
    build(&mut f);

    let X64 { code, labels, tables, .. } = &mut f.assembler;
    f.tables =
        tables.iter().map(|table| table.iter().map(|label| labels[label]).collect()).collect();
    let options = BlockEncoderOptions::RETURN_NEW_INSTRUCTION_OFFSETS;
    let encoded = code.assemble_options(0, options).unwrap().inner;
    f.finish(encoded.code_buffer, &encoded.new_instruction_offsets)
}

const CALL: [u8; 5] = [0xe8, 0, 0, 0, 0];
pub(crate) const JUMP: [u8; 5] = [0xe9, 0, 0, 0, 0];
const ARGUMENTS: [AsmRegister64; 6] = [rdi, rsi, rdx, rcx, r8, r9];

pub(crate) fn reg(register: AsmRegister64) -> Reg {
    Reg::new(Register::from(register).number() as u8)
}

/// The System V convention, for a function that may collect.
pub(crate) fn signature(params: &[Option<Kind>], result: Option<Kind>) -> Convention {
    let place = |n: usize| match ARGUMENTS.get(n) {
        Some(&register) => Passing::Reg(reg(register)),
        None => Passing::Stack(8 * (n - ARGUMENTS.len()) as u32),
    };
    let mut convention = Convention::default();
    convention.params = params.iter().enumerate().map(|(n, &kind)| (place(n), kind)).collect();
    convention.results = result.iter().map(|&kind| (reg(rax), Some(kind))).collect();
    convention.clobbers = ARGUMENTS.into_iter().chain([rax, r10, r11]).map(reg).collect();
    (convention.collects, convention.returns) = (true, true);
    convention
}

pub(crate) type Function = Listing<X64>;

pub(crate) struct X64 {
    code: CodeAssembler,
    saved: Vec<AsmRegister64>,
    locals: i32,
    labels: HashMap<CodeLabel, u32>,
    tables: Vec<Vec<CodeLabel>>,
}

impl Assembler for X64 {
    type Register = AsmRegister64;

    fn reg(&self, register: AsmRegister64) -> Reg {
        reg(register)
    }

    fn signature(&self, params: &[Option<Kind>], result: Option<Kind>) -> Convention {
        signature(params, result)
    }

    fn frame_record(&self) -> i32 {
        0
    }

    fn here(&self) -> u32 {
        self.instructions().len() as u32
    }

    fn call_instruction(&mut self) {
        self.db(&CALL).unwrap();
    }
}

impl Place<X64> for AsmRegister64 {
    fn location(self, _: &X64) -> Location {
        Location::Reg(reg(self))
    }
}

impl Function {
    pub(crate) fn labels<const N: usize>(&mut self) -> [CodeLabel; N] {
        [(); N].map(|()| self.create_label())
    }

    pub(crate) fn label(&mut self, mut label: CodeLabel) -> Line {
        let here = self.here();
        self.labels.insert(label, here);
        self.set_label(&mut label)
    }

    /// Makes and describes a frame with these registers saved below rbp, and then `locals` bytes.
    pub(crate) fn prolog(&mut self, saved: &[AsmRegister64], locals: i32) -> Line {
        self.describe_frame(saved, locals)?;
        self.push(rbp)?;
        self.mov(rbp, rsp)?;
        saved.iter().try_for_each(|&register| self.push(register))?;
        if locals > 0 { self.sub(rsp, locals) } else { Ok(()) }
    }

    pub(crate) fn describe_frame(&mut self, saved: &[AsmRegister64], locals: i32) -> Line {
        (self.saved, self.locals) = (saved.to_vec(), locals);
        let frame = &mut self.map.frame;
        frame.size = 16 + 8 * saved.len() as u32 + locals as u32;
        frame.frame_pointer = Some(FramePointer { reg: reg(rbp), to_caller_sp: 16 });
        frame.saved = [rbp].iter().chain(saved).zip(2..).map(|(&r, n)| (reg(r), -8 * n)).collect();
        Ok(())
    }

    pub(crate) fn epilog(&mut self) -> Line {
        self.drop_frame()?;
        self.ret()
    }

    pub(crate) fn drop_frame(&mut self) -> Line {
        if self.locals > 0 {
            self.assembler.code.add(rsp, self.assembler.locals)?;
        }
        self.saved.clone().into_iter().rev().try_for_each(|register| self.pop(register))?;
        self.pop(rbp)
    }

    /// Jumps to one of `targets`, by an address that the code is trusted to have left in `to`.
    pub(crate) fn switch(&mut self, to: AsmRegister64, targets: &[CodeLabel]) -> Line {
        let (table, entries) = (self.assembler.tables.len() as u32, targets.len() as u32);
        self.assembler.tables.push(targets.to_vec());
        self.fact(Fact::JumpTable { table, entries })?;
        self.jmp(to)
    }
}

impl Deref for X64 {
    type Target = CodeAssembler;

    fn deref(&self) -> &CodeAssembler {
        &self.code
    }
}

impl DerefMut for X64 {
    fn deref_mut(&mut self) -> &mut CodeAssembler {
        &mut self.code
    }
}

//! The few instructions that arm64 and riscv64 both have, so that one test serves both.

use rootwise_gcinfo::facts::{Convention, Fact, Passing};
use rootwise_gcinfo::{Arch, FramePointer, Kind, Location, Reg, ReturnAddress};
use rootwise_verify::Hole;

pub(crate) use self::Role::*;
pub(crate) use super::*;

pub(crate) const ARCHES: [Arch; 2] = [Arch::Arm64, Arch::Riscv64];

/// Asserts, for both architectures, that only the fault makes a hole, and exactly one, of `kind`.
#[track_caller]
pub(crate) fn catches(kind: HoleKind, build: impl Fn(&mut Function, Fault)) {
    for arch in ARCHES {
        catches_on(arch, kind, &build);
    }
}

#[track_caller]
pub(crate) fn catches_on(arch: Arch, kind: HoleKind, build: impl Fn(&mut Function, Fault)) -> Hole {
    one_hole(kind, |fault| assemble(arch, |f| build(f, fault)))
}

pub(crate) fn assemble(arch: Arch, build: impl FnOnce(&mut Function)) -> Assembled {
    let mut f = Function::new(arch, Risc::new(arch), Context);
    build(&mut f);
    let (code, starts) = (f.code.clone(), f.starts.clone());
    f.finish(code, &starts)
}

/// A register, by what it is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    Zero,
    A0,
    A1,
    /// One that a callee preserves.
    Saved,
    Context,
    Scratch,
    /// The other register that a veneer may use.
    Veneer,
    Platform,
    Link,
    Fp,
    Sp,
}

/// The position of an instruction.
#[derive(Clone, Copy)]
pub(crate) struct Label(u32);

pub(crate) type Function = Listing<Risc>;

pub(crate) struct Risc {
    pub(crate) arch: Arch,
    pub(super) code: Vec<u8>,
    pub(super) starts: Vec<u32>,
}

impl Assembler for Risc {
    type Register = Role;

    fn reg(&self, role: Role) -> Reg {
        Reg::new(match role {
            Zero => self.pick(31, 0),
            A0 => self.pick(0, 10),
            A1 => self.pick(1, 11),
            Saved => self.pick(19, 9),
            Context => self.pick(28, 27),
            Scratch => self.pick(16, 6),
            Veneer => self.pick(17, 28),
            Platform => self.pick(18, 3),
            Link => self.pick(30, 1),
            Fp => self.pick(29, 8),
            Sp => self.pick(31, 2),
        })
    }

    fn signature(&self, params: &[Option<Kind>], result: Option<Kind>) -> Convention {
        let first = self.reg(A0);
        let argument = |(&kind, n)| (Passing::Reg(Reg::new(n)), kind);
        let mut convention = Convention::default();
        convention.params = params.iter().zip(first.number()..).map(argument).collect();
        convention.results = result.iter().map(|&kind| (first, Some(kind))).collect();
        convention.clobbers.0 = self.pick(0x0003_ffff, 0xf003_fce0);
        (convention.collects, convention.returns) = (true, true);
        convention
    }

    fn frame_record(&self) -> i32 {
        self.pick(0, -16)
    }

    fn here(&self) -> u32 {
        self.starts.len() as u32
    }

    fn call_instruction(&mut self) {
        self.either(0x9400_0000, 0x0000_00ef).unwrap();
    }
}

impl Place<Risc> for Role {
    fn location(self, risc: &Risc) -> Location {
        Location::Reg(risc.reg(self))
    }
}

impl Risc {
    pub(super) fn new(arch: Arch) -> Self {
        Self { arch, code: Vec::new(), starts: Vec::new() }
    }

    pub(crate) fn pick<T>(&self, arm64: T, riscv64: T) -> T {
        if self.arch == Arch::Arm64 { arm64 } else { riscv64 }
    }

    /// An instruction, by its encoding.
    pub(crate) fn inst(&mut self, bits: u32) -> Line {
        let len = self.pick(4, if bits & 3 == 3 { 4 } else { 2 });
        self.starts.push(self.code.len() as u32);
        self.code.extend(&bits.to_le_bytes()[..len]);
        Ok(())
    }

    pub(crate) fn either(&mut self, arm64: u32, riscv64: u32) -> Line {
        self.inst(self.pick(arm64, riscv64))
    }

    fn numbers<const N: usize>(&self, roles: [Role; N]) -> [u32; N] {
        roles.map(|role| self.reg(role).number().into())
    }

    pub(crate) fn nop(&mut self) -> Line {
        self.either(0xd503_201f, 0x0001)
    }

    pub(crate) fn halt(&mut self) -> Line {
        self.either(0xd420_0020, 0x0000)
    }

    pub(crate) fn ret(&mut self) -> Line {
        self.either(0xd65f_03c0, 0x8082)
    }

    pub(crate) fn mov(&mut self, dst: Role, src: Role) -> Line {
        let [d, s] = self.numbers([dst, src]);
        self.either(0xaa00_03e0 | s << 16 | d, 0x13 | s << 15 | d << 7)
    }

    /// Sets a register in two instructions.
    pub(crate) fn constant(&mut self, dst: Role, value: i32) -> Line {
        let ([d], bits) = (self.numbers([dst]), value as u32);
        let (movz, movn) = (0xd2a0_0000 | bits >> 16 << 5, 0x92a0_0000 | !bits >> 16 << 5);
        let lui = 0x37 | bits.wrapping_add(0x800) & !0xfff;
        self.either(if value < 0 { movn } else { movz } | d, lui | d << 7)?;
        self.either(0xf280_0000 | (bits & 0xffff) << 5 | d, 0x1b | bits << 20 | d << 15 | d << 7)
    }

    pub(crate) fn addi(&mut self, dst: Role, src: Role, bytes: i32) -> Line {
        let [d, s] = self.numbers([dst, src]);
        let arm64 = if bytes < 0 { 0xd100_0000 } else { 0x9100_0000 } | bytes.unsigned_abs() << 10;
        self.either(arm64 | s << 5 | d, 0x13 | (bytes as u32) << 20 | s << 15 | d << 7)
    }

    pub(crate) fn add(&mut self, dst: Role, a: Role, b: Role) -> Line {
        let [d, a, b] = self.numbers([dst, a, b]);
        self.either(0x8b20_6000 | b << 16 | a << 5 | d, 0x33 | b << 20 | a << 15 | d << 7)
    }

    pub(crate) fn sub(&mut self, dst: Role, a: Role, b: Role) -> Line {
        let [d, a, b] = self.numbers([dst, a, b]);
        self.either(0xcb20_6000 | b << 16 | a << 5 | d, 0x4000_0033 | b << 20 | a << 15 | d << 7)
    }

    pub(crate) fn xor(&mut self, dst: Role, a: Role, b: Role) -> Line {
        let [d, a, b] = self.numbers([dst, a, b]);
        self.either(0xca00_0000 | b << 16 | a << 5 | d, 0x4033 | b << 20 | a << 15 | d << 7)
    }

    pub(crate) fn load(&mut self, dst: Role, base: Role, offset: i32) -> Line {
        let ([d, b], n) = (self.numbers([dst, base]), offset as u32);
        self.either(
            0xf840_0000 | (n & 0x1ff) << 12 | b << 5 | d,
            0x3003 | n << 20 | b << 15 | d << 7,
        )
    }

    pub(crate) fn store(&mut self, src: Role, base: Role, offset: i32) -> Line {
        let ([s, b], n) = (self.numbers([src, base]), offset as u32);
        let riscv64 = 0x3023 | n >> 5 << 25 | s << 20 | b << 15 | (n & 31) << 7;
        self.either(0xf800_0000 | (n & 0x1ff) << 12 | b << 5 | s, riscv64)
    }

    pub(crate) fn label(&self) -> Label {
        Label(self.here())
    }

    /// Branches back to a label unless the register is zero.
    pub(crate) fn bnez(&mut self, reg: Role, Label(inst): Label) -> Line {
        self.bnez_by(reg, self.starts[inst as usize] as i32 - self.code.len() as i32)
    }

    pub(crate) fn bnez_by(&mut self, reg: Role, bytes: i32) -> Line {
        let ([r], n) = (self.numbers([reg]), bytes as u32);
        let distance = n & 1 << 31 | (n & 0x7e0) << 20 | (n & 0x1e) << 7 | (n & 0x800) >> 4;
        self.either(0xb500_0000 | (n >> 2 & 0x7_ffff) << 5 | r, 0x1063 | distance | r << 15)
    }
}

impl Function {
    /// Saves the frame pointer and the return address, and reserves `locals` bytes below them.
    pub(crate) fn prolog(&mut self, locals: i32) -> Line {
        let (fp, to_caller_sp) = (self.reg(Fp), 16 + self.frame_record());
        let frame = &mut self.map.frame;
        frame.size = 16 + locals as u32;
        frame.frame_pointer = Some(FramePointer { reg: fp, to_caller_sp });
        frame.return_address = ReturnAddress::Stack(-8);
        frame.saved.insert(fp, -16);
        asm!(self: addi Sp, Sp, -16; store Link, Sp, 8; store Fp, Sp, 0;);
        asm!(self: addi Fp, Sp, 16 - to_caller_sp;);
        if locals > 0 {
            asm!(self: constant Scratch, locals; sub Sp, Sp, Scratch;);
        }
        Ok(())
    }

    pub(crate) fn epilog(&mut self) -> Line {
        self.drop_frame()?;
        self.ret()
    }

    pub(crate) fn drop_frame(&mut self) -> Line {
        let record = self.frame_record();
        asm!(self: addi Sp, Fp, record; load Link, Sp, 8; load Fp, Sp, 0; addi Sp, Sp, 16;);
        Ok(())
    }

    /// Jumps to one of `targets`, by an address that the code is trusted to have left in `to`.
    pub(crate) fn switch(&mut self, to: Role, targets: &[Label]) -> Line {
        let (table, entries) = (self.tables.len() as u32, targets.len() as u32);
        self.tables.push(targets.iter().map(|label| label.0).collect());
        self.fact(Fact::JumpTable { table, entries })?;
        let [r] = self.numbers([to]);
        self.either(0xd61f_0000 | r << 5, 0x8002 | r << 7)
    }
}

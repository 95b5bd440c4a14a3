//! The few instructions that all three architectures have, and functions with funclets.

use rootwise_gcinfo::facts::{Convention, Fact, Resume};
use rootwise_gcinfo::{Arch, FramePointer, Funclet, Handler, HandlerKind, Kind, Location};
use rootwise_gcinfo::{Protected, Reg, ReturnAddress};
use rootwise_verify::Hole;

use super::risc::Risc;
pub(crate) use super::risc::Role::{self, *};
pub(crate) use super::*;

pub(crate) const ARCHES: [Arch; 3] = [Arch::X64, Arch::Arm64, Arch::Riscv64];

/// Asserts, for each architecture, that only the fault makes a hole, and exactly one, of `kind`.
#[track_caller]
pub(crate) fn catches(kind: HoleKind, assemble: impl Fn(Arch, Fault) -> Assembled) -> [Hole; 3] {
    ARCHES.map(|arch| catches_on(arch, kind, &assemble))
}

#[track_caller]
pub(crate) fn catches_on(
    arch: Arch,
    kind: HoleKind,
    assemble: impl Fn(Arch, Fault) -> Assembled,
) -> Hole {
    one_hole(kind, |fault| assemble(arch, fault))
}

/// A main part.
pub(crate) fn assemble(arch: Arch, build: impl FnOnce(&mut Function)) -> Assembled {
    part(arch, 0, Fp, build)
}

fn part(arch: Arch, start: u32, fp: Role, build: impl FnOnce(&mut Function)) -> Assembled {
    let mut f = Function::new(arch, Portable { risc: Risc::new(arch), start, fp }, Context);
    build(&mut f);
    let (code, starts) = (f.risc.code.clone(), f.risc.starts.clone());
    f.finish(code, &starts)
}

impl Assembled {
    /// Appends a funclet that takes and returns nothing.
    pub(crate) fn funclet(mut self, build: impl FnOnce(&mut Function)) -> Self {
        let offset = self.code.len().next_multiple_of(16) as u32;
        let Self { code, map, facts } = part(self.map.arch, offset, Saved, build);
        self.code.resize(offset as usize, 0);
        self.code.extend(code);
        self.map.funclets.push(Funclet { offset, map });
        self.facts.funclets.push(facts);
        self
    }

    /// Appends a catch or a filter.
    pub(crate) fn catch(self, build: impl FnOnce(&mut Function)) -> Self {
        self.funclet(|f| {
            f.takes(&[Some(Ref)]).unwrap();
            f.facts.convention.results = vec![(f.reg(f.result()), SCALAR)];
            build(f);
        })
    }

    /// Appends a catch that does nothing but return an offset in the function.
    pub(crate) fn catch_to(self, resume: u32) -> Self {
        self.catch(|f| asm!(f: resume_at resume; ret;))
    }

    /// Adds a handler to both the map and the facts.
    pub(crate) fn handler(
        mut self,
        kind: HandlerKind,
        funclet: u32,
        next: Option<u32>,
        outer: Option<u32>,
    ) -> Self {
        let handler = Handler { kind, funclet, next, outer };
        self.map.handlers.push(handler);
        self.facts.handlers.push(handler);
        self
    }

    /// The offset of one of the main part's resumes.
    pub(crate) fn resume(&self, index: usize) -> u32 {
        self.facts.resumes[index].offset
    }
}

pub(crate) type Function = Listing<Portable>;

pub(crate) struct Portable {
    /// It holds x64's bytes too.
    pub(crate) risc: Risc,
    /// Where the part starts in the function.
    start: u32,
    /// The part's own frame pointer.
    fp: Role,
}

impl Assembler for Portable {
    type Register = Role;

    fn reg(&self, role: Role) -> Reg {
        use x64::{r11, r15, rax, rbp, rbx, rdi, rsi, rsp};

        x64::reg(match role {
            _ if !self.is_x64() => return self.risc.reg(role),
            A0 => rdi,
            A1 => rsi,
            Saved => rbx,
            Context => r15,
            Scratch => r11,
            Veneer => rax,
            Fp => rbp,
            Sp => rsp,
            Zero | Platform | Link => panic!("x64 has no {role:?}"),
        })
    }

    fn signature(&self, params: &[Option<Kind>], result: Option<Kind>) -> Convention {
        match self.is_x64() {
            true => x64::signature(params, result),
            false => self.risc.signature(params, result),
        }
    }

    fn frame_record(&self) -> i32 {
        if self.is_x64() { 0 } else { self.risc.frame_record() }
    }

    fn here(&self) -> u32 {
        self.risc.here()
    }

    fn call_instruction(&mut self) {
        match self.is_x64() {
            true => self.bytes(&[0xe8, 0, 0, 0, 0]).unwrap(),
            false => self.risc.call_instruction(),
        }
    }
}

impl Place<Portable> for Role {
    fn location(self, assembler: &Portable) -> Location {
        Location::Reg(assembler.reg(self))
    }
}

impl Portable {
    fn is_x64(&self) -> bool {
        self.risc.arch == Arch::X64
    }

    /// The register of a C function's result.
    pub(crate) fn result(&self) -> Role {
        if self.is_x64() { Veneer } else { A0 }
    }

    /// One x64 instruction.
    fn bytes(&mut self, bytes: &[u8]) -> Line {
        self.risc.starts.push(self.risc.code.len() as u32);
        self.risc.code.extend(bytes);
        Ok(())
    }

    /// A 64-bit x64 instruction on a register and `[base + offset]`.
    fn on_memory(&mut self, opcode: u8, reg: Role, base: Role, offset: i32) -> Line {
        let [r, b] = [reg, base].map(|role| self.reg(role).number());
        let head = [0x48 | r >> 3 << 2 | b >> 3, opcode, 0x84 | (r & 7) << 3, 0x20 | b & 7];
        self.bytes([head, offset.to_le_bytes()].as_flattened())
    }

    pub(crate) fn halt(&mut self) -> Line {
        if self.is_x64() { self.bytes(&[0xcc]) } else { self.risc.halt() }
    }

    pub(crate) fn ret(&mut self) -> Line {
        if self.is_x64() { self.bytes(&[0xc3]) } else { self.risc.ret() }
    }

    /// A jump that is yet to be linked.
    pub(crate) fn jump(&mut self) -> Line {
        if self.is_x64() { self.bytes(&x64::JUMP) } else { self.risc.either(0x1400_0000, 0x6f) }
    }

    pub(crate) fn mov(&mut self, dst: Role, src: Role) -> Line {
        let [d, s] = [dst, src].map(|role| self.reg(role).number());
        match self.is_x64() {
            true => self.bytes(&[0x48 | d >> 3 << 2 | s >> 3, 0x8b, 0xc0 | (d & 7) << 3 | s & 7]),
            false => self.risc.mov(dst, src),
        }
    }

    pub(crate) fn addi(&mut self, dst: Role, src: Role, bytes: i32) -> Line {
        match self.is_x64() {
            true => self.on_memory(0x8d, dst, src, bytes),
            false => self.risc.addi(dst, src, bytes),
        }
    }

    pub(crate) fn load(&mut self, dst: Role, base: Role, offset: i32) -> Line {
        match self.is_x64() {
            true => self.on_memory(0x8b, dst, base, offset),
            false => self.risc.load(dst, base, offset),
        }
    }

    pub(crate) fn store(&mut self, src: Role, base: Role, offset: i32) -> Line {
        match self.is_x64() {
            true => self.on_memory(0x89, src, base, offset),
            false => self.risc.store(src, base, offset),
        }
    }

    /// Loads the word at an offset from where a frame pointer is saved.
    pub(crate) fn load_local(&mut self, dst: Role, fp: Role, offset: i32) -> Line {
        self.load(dst, fp, offset + self.frame_record())
    }

    pub(crate) fn store_local(&mut self, src: Role, fp: Role, offset: i32) -> Line {
        self.store(src, fp, offset + self.frame_record())
    }

    /// Puts the address of an offset in the function into the result's register.
    pub(crate) fn resume_at(&mut self, offset: u32) -> Line {
        let distance = offset.wrapping_sub(self.start + self.risc.code.len() as u32);
        match self.risc.arch {
            Arch::X64 => self
                .bytes(&[&[0x48, 0x8d, 0x05], &(distance as i32 - 7).to_le_bytes()[..]].concat()),
            Arch::Arm64 => {
                // What `adr` cannot reach is subtracted afterwards, a megabyte at a time.
                let megabytes = (distance as i32).unsigned_abs() >> 20;
                let near = distance.wrapping_add(megabytes << 20);
                self.risc.inst(0x1000_0000 | (near & 3) << 29 | (near >> 2 & 0x7_ffff) << 5)?;
                (0..megabytes).try_for_each(|_| self.risc.inst(0xd144_0000))
            }
            _ => {
                self.risc.inst(0x517 | distance.wrapping_add(0x800) & !0xfff)?;
                self.risc.addi(A0, A0, (distance << 20) as i32 >> 20)
            }
        }
    }

    /// A branch by `bytes` from its own start, unless the register is zero.
    fn branch(&mut self, reg: Role, bytes: i32) -> Line {
        if !self.is_x64() {
            return self.risc.bnez_by(reg, bytes);
        }
        let r = self.reg(reg).number();
        self.bytes(&[0x48 | r >> 3 << 2 | r >> 3, 0x85, 0xc0 | (r & 7) << 3 | r & 7])?;
        self.bytes(&[&[0x0f, 0x85], &(bytes - 9).to_le_bytes()[..]].concat())
    }
}

impl Function {
    /// Saves the part's frame pointer and the return address, and reserves `locals` bytes below.
    pub(crate) fn prolog(&mut self, locals: i32) -> Line {
        let (fp, to_caller_sp) = (self.fp, 16 + self.frame_record());
        let reg = self.reg(fp);
        let frame = &mut self.map.frame;
        frame.size = 16 + locals as u32;
        frame.frame_pointer = Some(FramePointer { reg, to_caller_sp });
        frame.return_address = ReturnAddress::Stack(-8);
        frame.saved.insert(reg, -16);
        match self.is_x64() {
            true => asm!(self: addi Sp, Sp, -8;),
            false => asm!(self: addi Sp, Sp, -16; store Link, Sp, 8;),
        }
        asm!(self: store fp, Sp, 0; addi fp, Sp, 16 - to_caller_sp; addi Sp, Sp, -locals;);
        Ok(())
    }

    pub(crate) fn epilog(&mut self) -> Line {
        self.drop_frame()?;
        self.ret()
    }

    pub(crate) fn drop_frame(&mut self) -> Line {
        let (fp, record) = (self.fp, self.frame_record());
        asm!(self: addi Sp, fp, record; load fp, Sp, 0;);
        match self.is_x64() {
            true => asm!(self: addi Sp, Sp, 8;),
            false => asm!(self: load Link, Sp, 8; addi Sp, Sp, 16;),
        }
        Ok(())
    }

    /// Code that is jumped over unless the register is zero.
    pub(crate) fn if_zero(&mut self, reg: Role, then: impl FnOnce(&mut Self)) -> Line {
        let at = self.risc.code.len();
        self.branch(reg, 0)?;
        then(self);
        let mut patch = Portable { risc: Risc::new(self.risc.arch), ..self.assembler };
        patch.branch(reg, (self.risc.code.len() - at) as i32)?;
        self.risc.code[at..][..patch.risc.code.len()].copy_from_slice(&patch.risc.code);
        Ok(())
    }

    /// The map and the facts both give the next instruction this first handler.
    pub(crate) fn guard(&mut self, handler: u32) -> Line {
        self.protect(handler)?;
        self.fact(Fact::Throws(handler))
    }

    /// Only the map does.
    pub(crate) fn protect(&mut self, handler: u32) -> Line {
        self.map.protected.push(Protected { range: self.here()..self.here() + 1, handler });
        Ok(())
    }

    /// The handler's catch may resume here.
    pub(crate) fn resume(&mut self, handler: u32) -> Line {
        self.facts.resumes.push(Resume { offset: self.here(), handler });
        Ok(())
    }

    /// The next instruction is its own null check, and goes to the next [stub](Self::stub).
    pub(crate) fn may_fault(&mut self) -> Line {
        self.map.faults.push(rootwise_gcinfo::Fault { offset: self.here(), stub: u32::MAX });
        self.fact(Fact::MayFault)
    }

    pub(crate) fn stub(&mut self) -> Line {
        let here = self.here();
        self.map.faults.iter_mut().for_each(|fault| fault.stub = fault.stub.min(here));
        Ok(())
    }

    /// A call that collects, and never returns.
    pub(crate) fn throw(&mut self) -> Line {
        let mut callee = self.signature(&[], None);
        callee.returns = false;
        self.invoke(callee)
    }
}

//! The callee-saved float registers, which an unwinder restores. x64 has none.

use rootwise_gcinfo::Reg;

use super::*;

const RISC: [Arch; 2] = [Arch::Arm64, Arch::Riscv64];

/// Register 8 is callee-saved on both, as is 9. Register 1 is not.
impl Function {
    fn store_float(&mut self, number: u32, offset: u32) -> Line {
        let riscv64 = 0x0001_3027 | number << 20 | offset << 7;
        self.risc.either(0xfc00_03e0 | offset << 12 | number, riscv64)
    }

    fn load_float(&mut self, number: u32, offset: u32) -> Line {
        let riscv64 = 0x0001_3007 | offset << 20 | number << 7;
        self.risc.either(0xfc40_03e0 | offset << 12 | number, riscv64)
    }

    fn add_floats(&mut self, dst: u32) -> Line {
        self.risc.either(0x1e60_2800 | dst, 0x0200_0053 | dst << 7)
    }

    /// Describes a register as saved this far above the stack pointer.
    fn describe_float(&mut self, number: u8, offset: i32) -> Line {
        self.map.frame.saved_floats.insert(Reg::new(number), offset - self.map.frame.size as i32);
        Ok(())
    }
}

#[track_caller]
fn mislays_a_float(assemble: impl Fn(Arch, Fault) -> Assembled) {
    for arch in RISC {
        catches_on(arch, HoleKind::SavedRegister, &assemble);
    }
}

#[test]
fn a_float_that_is_overwritten_is_restored() {
    mislays_a_float(|arch, fault| {
        assemble(
            arch,
            |f| asm!(f: if_zero Context, |f| asm!(f: add_floats fault.pick(1, 8);); ret;),
        )
    });
    for (number, offset) in [(9, 0), (8, 8)] {
        mislays_a_float(|arch, fault| {
            let (number, offset) = fault.pick((8, 0), (number, offset));
            assemble(arch, |f| {
                asm!(f: prolog 16; store_float 8, 0; store_float 9, 8; add_floats 8;);
                asm!(f: load_float number, offset; load_float 9, 8; epilog;);
            })
        });
    }
}

#[test]
fn a_float_that_is_overwritten_at_a_call_is_described() {
    mislays_a_float(|arch, fault| {
        assemble(arch, |f| {
            asm!(f: prolog 16; store_float 8, 0; add_floats 8; poll; load_float 8, 0; epilog;);
            if !fault.0 {
                asm!(f: describe_float 8, 0;);
            }
        })
    });
}

#[test]
fn a_float_is_where_it_is_described() {
    mislays_a_float(|arch, fault| {
        assemble(arch, |f| {
            asm!(f: prolog 16; describe_float 8, fault.pick(0, 8););
            asm!(f: store_float 8, 0; store_float 9, 8; poll; epilog;);
        })
    });
    mislays_a_float(|arch, fault| {
        assemble(arch, |f| {
            asm!(f: prolog 16; describe_float 8, 0; add_floats fault.pick(1, 8););
            asm!(f: store_float 8, 0; throw; halt;);
        })
    });
    catches_on(Arch::X64, HoleKind::SavedRegister, |arch, fault| {
        assemble(arch, |f| {
            asm!(f: prolog 16; poll; epilog;);
            if fault.0 {
                asm!(f: describe_float 8, 0;);
            }
        })
    });
}

#[test]
fn a_saved_float_is_restored_after_a_resume_too() {
    mislays_a_float(|arch, fault| {
        caught(assemble(arch, |f| {
            asm!(f: prolog 16; describe_float 8, 0; store_float 8, 0; add_floats 8;);
            asm!(f: guard 0; poll; load_float 8, 0; epilog; resume 0;);
            if !fault.0 {
                asm!(f: load_float 8, 0;);
            }
            asm!(f: epilog;);
        }))
    });
}

#[test]
fn a_funclet_preserves_the_floats() {
    mislays_a_float(|arch, fault| catching(arch, |f| asm!(f: add_floats fault.pick(1, 9);)));
}

#[test]
fn every_way_of_writing_a_float_counts() {
    for (arch, text, bits, writes) in [
        (Arch::Arm64, "fmov d8, x28", 0x9e67_0388, true),
        (Arch::Arm64, "movi v15.2d, #0", 0x6f00_e40f, true),
        (Arch::Arm64, "ldr q8, [x28]", 0x3dc0_0388, true),
        (Arch::Arm64, "ldp d7, d8, [x28]", 0x6d40_2387, true),
        (Arch::Arm64, "ld1 {v6.2d, v7.2d, v8.2d}, [x28]", 0x4c40_6f86, true),
        (Arch::Arm64, "ld1 {v6.2d, v7.2d}, [x28]", 0x4c40_af86, false),
        (Arch::Arm64, "fcmp d0, #0.0", 0x1e60_2008, false),
        (Arch::Arm64, "fmov x8, d8", 0x9e66_0108, false),
        (Arch::Riscv64, "fmv.d.x fs2, s11", 0xf20d_8953, true),
        (Arch::Riscv64, "flw fs11, [s11]", 0x000d_ad87, true),
        (Arch::Riscv64, "fmv.d.x fa7, s11", 0xf20d_88d3, false),
    ] {
        let function = assemble(arch, |f| {
            if text.ends_with(']') {
                asm!(f: access SCALAR;);
            }
            f.risc.inst(bits).unwrap();
            asm!(f: ret;);
        });
        let kinds: Vec<_> = function.verify().unwrap().iter().map(|hole| hole.kind).collect();
        assert_eq!(kinds, Vec::from_iter(writes.then_some(HoleKind::SavedRegister)), "{text}");
    }
}

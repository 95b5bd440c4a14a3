//! Exchanges, on each instruction set.

#[test]
fn x64_exchanges_give_a_root_and_take_the_kind_of_their_memory() {
    use crate::asm::x64::*;
    let exchanges: [fn(&mut Function); 2] =
        [|f| asm!(f: xchg qword_ptr(rdi), rax;), |f| asm!(f: cmpxchg qword_ptr(rdi), rax;)];
    for exchange in exchanges {
        catches(HoleKind::Unreported, |f, fault| {
            asm!(f: takes &[Some(Interior)]; returns Ref; xor eax, eax; access Ref;);
            exchange(f);
            asm!(f: root rax, fault.pick(Some(Ref), UNREPORTED); allow_stops; nop; forbid_stops; ret;);
        });
        catches(HoleKind::WrongKindUsed, |f, fault| {
            asm!(f: takes &[Some(Interior), fault.pick(Some(Ref), SCALAR)]; mov rax, rsi; access Ref;);
            exchange(f);
            asm!(f: ret;);
        });
    }
    catches(HoleKind::WrongKindUsed, |f, fault| {
        asm!(f: takes &[Some(Interior)]; xor eax, eax; access fault.pick(SCALAR, Some(Ref)););
        asm!(f: xadd qword_ptr(rdi), rax; ret;);
    });
}

#[test]
fn load_store_exchanges_give_a_root_and_take_the_kind_of_their_memory() {
    use crate::asm::risc::*;
    // Each puts what the memory at `A0` held in `A1`, and may store `A1` there: `swpal` and `casal`,
    // or `amoswap.d`.
    for (arm64, riscv64) in [(0xf8e1_8001, 0x08b5_35af), (0xc8e1_fc01, 0x0eb5_35af)] {
        catches(HoleKind::Unreported, |f, fault| {
            asm!(f: takes &[Some(Interior), Some(Ref)]; returns Ref; access Ref;);
            asm!(f: either arm64, riscv64; root A1, fault.pick(Some(Ref), UNREPORTED););
            asm!(f: allow_stops; nop; forbid_stops; mov A0, A1; ret;);
        });
        catches(HoleKind::WrongKindUsed, |f, fault| {
            asm!(f: takes &[Some(Interior), fault.pick(Some(Ref), SCALAR)]; access Ref;);
            asm!(f: either arm64, riscv64; ret;);
        });
    }
    // `ldadd` or `amoadd.d`, of zero.
    catches(HoleKind::WrongKindUsed, |f, fault| {
        asm!(f: takes &[Some(Interior)]; access fault.pick(SCALAR, Some(Ref)););
        asm!(f: either 0xf83f_0001, 0x0005_35af; ret;);
    });
}

#[test]
fn an_exclusive_store_overwrites_its_status_register() {
    use crate::asm::risc::*;
    // `stxr w1, xzr, [x0]`, or `sc.d a1, zero, (a0)`.
    catches(HoleKind::ScalarReported, |f, fault| {
        asm!(f: takes &[Some(Interior), Some(Ref)]; access Ref; either 0xc801_7c1f, 0x1805_35af;);
        asm!(f: root A1, fault.pick(UNREPORTED, Some(Ref)); allow_stops; nop; forbid_stops; ret;);
    });
}

#[test]
fn no_thread_stops_between_an_exclusive_load_and_its_store() {
    use crate::asm::risc::*;
    // `ldxr x1, [x0]` or `lr.d a1, (a0)`, and then the store above.
    catches(HoleKind::CollectsInNoGc, |f, fault| {
        asm!(f: takes &[Some(Interior)]; root A0, Interior; allow_stops;);
        asm!(f: access SCALAR; either 0xc85f_7c01, 0x1005_35af;);
        if fault.pick(true, false) {
            asm!(f: forbid_stops;);
        }
        asm!(f: access SCALAR; either 0xc801_7c1f, 0x1805_35af;);
        if fault.pick(false, true) {
            asm!(f: forbid_stops;);
        }
        asm!(f: ret;);
    });
}

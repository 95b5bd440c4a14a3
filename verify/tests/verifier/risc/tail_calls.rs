//! Tail calls with a link register.

use rootwise_gcinfo::facts::{Convention, Passing};

use crate::asm::risc::*;

/// `b`, or `auipc t1; jr t1`, with a distance that leads out of the function.
fn jump(f: &mut Function, callee: Convention) {
    if f.pick(false, true) {
        asm!(f: inst 0x0000_5317;);
    }
    asm!(f: tail_call callee; either 0x1400_4000, 0x0403_0067;);
}

/// Passes `words` copies of a ref on the stack, from a frame with a slot. `late` runs once the
/// link register and the frame pointer are back.
fn pass_refs(f: &mut Function, own_words: u32, words: u32, late: impl FnOnce(&mut Function)) {
    let (outgoing, source) = ((8 * words).next_multiple_of(16) as i32, f.signature(&[], Some(Ref)));
    asm!(f:
        pops own_words, SCALAR;
        prolog 16 + outgoing;
        slot -16, 2, SCALAR;
        invoke source;
        root A0, Ref;
    );
    let far = |f: &mut Function, at| asm!(f: constant Scratch, at; add Scratch, Sp, Scratch;);
    let offsets = (0..words as i32).map(|word| 8 * word);
    for at in offsets.clone() {
        far(f, at);
        asm!(f: store A0, Scratch, 0;);
    }
    far(f, outgoing + 16);
    asm!(f: load Link, Scratch, 8; load Fp, Scratch, 0;);
    late(f);
    let rise = 32 + f.map.frame.popped as i32;
    for at in offsets.rev() {
        far(f, at);
        asm!(f: load Veneer, Scratch, 0;);
        far(f, at + rise);
        asm!(f: store Veneer, Scratch, 0;);
    }
    asm!(f: constant Scratch, rise; add Sp, Sp, Scratch;);
}

#[test]
fn the_callee_may_take_any_number_of_stack_arguments() {
    for (own_words, words) in [(0, 0), (0, 1), (0, 9), (5, 2), (4, 4), (4096, 1), (3, 4096)] {
        for arch in ARCHES {
            let function = assemble(arch, |f| {
                pass_refs(f, own_words, words, |_| {});
                jump(f, f.popping(words, Some(Ref)));
            });
            function.passes();
        }
    }
}

#[test]
fn a_stack_argument_has_its_kind() {
    catches(HoleKind::WrongKindUsed, |f, fault| {
        pass_refs(f, 0, 3, |_| {});
        let mut callee = f.popping(3, Some(Ref));
        callee.params[2].1 = fault.pick(Some(Interior), SCALAR);
        jump(f, callee);
    });
}

#[test]
fn the_link_register_and_the_frame_pointer_are_back() {
    for (hole, lost) in [(HoleKind::ReturnAddress, Link), (HoleKind::SavedRegister, Fp)] {
        catches(hole, |f, fault| {
            pass_refs(f, 0, 3, |f| asm!(f: mov fault.pick(A1, lost), Zero;));
            jump(f, f.popping(3, Some(Ref)));
        });
    }
}

#[test]
fn no_thread_stops_once_the_frame_pointer_is_back() {
    catches(HoleKind::StackPointer, |f, fault| {
        pass_refs(f, 0, 0, |f| {
            let last = f.here() - fault.pick(1, 0);
            let after_call = f.map.safepoints[0].offset;
            f.map.interruptible.push(after_call - 1..last + 1);
        });
        jump(f, f.popping(0, SCALAR));
    });
}

#[test]
fn a_veneer_destroys_an_argument_in_its_registers() {
    catches(HoleKind::JunkUsed, |f, fault| {
        let (register, mut callee) = (fault.pick(A1, Veneer), f.signature(&[], None));
        callee.params.push((Passing::Reg(f.reg(register)), SCALAR));
        asm!(f: mov register, Zero;);
        jump(f, callee);
    });
}

#[test]
fn an_indirect_target_is_a_scalar() {
    catches(HoleKind::WrongKindUsed, |f, fault| {
        let callee = f.signature(&[], None);
        // br x0, or jr a0
        asm!(f: takes &[fault.pick(SCALAR, Some(Ref))]; tail_call callee;);
        asm!(f: either 0xd61f_0000, 0x8502;);
    });
}

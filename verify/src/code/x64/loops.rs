//! The two counted loops of a large frame's prolog, whose effects depend on their counts.
//!
//! ```text
//!         mov ecx, PAGES                  mov ecx, WORDS
//!   again: sub rsp, PAGE            again: mov qword [rbp + rcx*8 + OFFSET], 0
//!         mov [rsp], ecx                  sub ecx, 1
//!         sub ecx, 1                      jne again
//!         jne again
//! ```
//!
//! All that such a loop does is credited to its `jne`. A stopping place inside it therefore sees
//! the frame as it was before, with nothing reserved or zeroed, which errs on the safe side.

use iced_x86::{Code, Instruction, Mnemonic, OpKind, Register};

use super::{RSP, decoder, general};
use crate::code::Builder;
use crate::code::effect::{Address, Effect, Operand};

/// Translates the loop that the instruction `jne` closes, if it is one of the two.
pub(super) fn summarise(text: &[u8], jne: &Instruction, out: &mut Builder<'_>) -> bool {
    [1, 2].into_iter().any(|body_len| try_summarise(text, jne, body_len, out).is_some())
}

fn try_summarise(
    text: &[u8],
    jne: &Instruction,
    body_len: usize,
    out: &mut Builder<'_>,
) -> Option<()> {
    let start = out.plain_run(body_len + 2)?;
    // The `mov` that sets the counter takes five or six bytes.
    if !(5..=6).contains(&jne.near_branch_target().wrapping_sub(start.into())) {
        return None;
    }
    let insts: Vec<_> = decoder(text, start).into_iter().take(body_len + 2).collect();
    let [set, body @ .., step] = &insts[..] else { return None };
    let (counter, count) = (set.op0_register(), i32::try_from(set.immediate32()).ok()?);
    let counts_down = set.code() == Code::Mov_r32_imm32
        && set.next_ip() == jne.near_branch_target()
        && count > 0
        && counter != Register::ESP
        && subtracted(step, counter) == Some(1);
    if !counts_down {
        return None;
    }

    let effect = match body {
        [store] => zeroing(store, counter.full_register(), count)?,
        [reserve, touch] => probing(reserve, touch, count)?,
        _ => return None,
    };
    out.summarise(body_len + 1);
    out.push(effect);
    out.push(Effect::Copy { dst: general(counter)?, src: Operand::Zero });
    Some(())
}

fn zeroing(store: &Instruction, counter: Register, count: i32) -> Option<Effect> {
    let base = store.memory_base();
    let zeroes_a_word = store.code() == Code::Mov_rm64_imm32
        && store.immediate32() == 0
        && !store.has_segment_prefix()
        && (store.memory_index(), store.memory_index_scale()) == (counter, 8)
        && base != counter;
    let offset = (store.memory_displacement32() as i32).checked_add(8)?;
    zeroes_a_word.then_some(Effect::ZeroWords { base: general(base)?, offset, words: count as u32 })
}

fn probing(reserve: &Instruction, touch: &Instruction, count: i32) -> Option<Effect> {
    let page = subtracted(reserve, Register::RSP).filter(|&page| page >= 8)?;
    let touches_the_top = touch.mnemonic() == Mnemonic::Mov
        && touch.op0_kind() == OpKind::Memory
        && !touch.has_segment_prefix()
        && (touch.memory_base(), touch.memory_index()) == (Register::RSP, Register::None)
        && touch.memory_displacement32() == 0;
    let address = Address::at(RSP, -page.checked_mul(count)?);
    touches_the_top.then_some(Effect::Offset { dst: RSP, address })
}

/// The constant that `inst` subtracts from `register`, if that is what it does.
fn subtracted(inst: &Instruction, register: Register) -> Option<i32> {
    let subtracts = inst.mnemonic() == Mnemonic::Sub && inst.op0_register() == register;
    subtracts.then(|| inst.try_immediate(1).ok()).flatten().map(|constant| constant as i32)
}

//! The three forms of a thread-local sequence. A linker rewrites the first to either of the others.
//! Each lies between `mrs x1, tpidr_el0` and `add x0, x1, x0`.
//!
//! ```text
//! descriptor               initial-exec             local-exec
//!   adrp x0, PAGE            adrp x0, PAGE            movz x0, HIGH, lsl 16
//!   ldr x2, [x0, LOW]        ldr x0, [x0, LOW]        movk x0, LOW
//!   add x0, x0, LOW          nop                      nop
//!   blr x2                   nop                      nop
//! ```

use rootwise_gcinfo::{Reg, RegSet};
use yaxpeax_arm::armv8::a64::{Opcode, SizeCode};

use super::{Field, IP0, IP1, LR, NOP, decode, general, immediate};
use crate::code::ThreadLocal;

const X0: Reg = Reg::new(0);
const X1: Reg = Reg::new(1);
const X2: Reg = Reg::new(2);

/// A descriptor's function preserves all else. A lazy one is reached through a linker's stub.
pub(super) const SEQUENCE: ThreadLocal = ThreadLocal {
    len: 24,
    first_len: 4,
    result: X0,
    clobbers: RegSet::EMPTY.with(X0).with(X1).with(X2).with(IP0).with(IP1).with(LR),
};

/// `mrs x1, tpidr_el0` and `add x0, x1, x0`, which no linker changes.
const READ_THREAD_POINTER: u32 = 0xd53b_d041;
const ADD_THREAD_POINTER: u32 = 0x8b00_0020;

pub(super) fn is_known(bytes: &[u8]) -> bool {
    use Opcode::{ADD, ADR, ADRP, BLR, LDR, MOVK, MOVZ};

    let words: Vec<_> = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
    let [READ_THREAD_POINTER, high, low, third, fourth, ADD_THREAD_POINTER] = words[..] else {
        return false;
    };
    // A linker may use `adr` for `adrp`, to avoid a processor's erratum.
    let finds_page = [ADRP, ADR].into_iter().any(|opcode| rest(high, opcode, X0).is_some());
    let loads = |dst| matches!(rest(low, LDR, dst), Some([Field::RegPreIndex(0, _, false), _]));
    if [third, fourth] == [NOP; 2] {
        let is_constant = rest(high, MOVZ, X0).is_some() && rest(low, MOVK, X0).is_some();
        return is_constant || finds_page && loads(X0);
    }
    let adds = |[page, low]: [Field; 2]| is_whole(page, X0) && immediate(low).is_some();
    finds_page
        && loads(X2)
        && rest(third, ADD, X0).is_some_and(adds)
        && rest(fourth, BLR, X2).is_some()
}

/// The second and third operands of an instruction, if it has this opcode and first operand.
fn rest(word: u32, opcode: Opcode, first: Reg) -> Option<[Field; 2]> {
    let inst = decode(word)?;
    let [a, b, c, _] = inst.operands;
    (inst.opcode == opcode && is_whole(a, first)).then_some([b, c])
}

fn is_whole(field: Field, reg: Reg) -> bool {
    general(field) == Some((Some(reg), SizeCode::X))
}

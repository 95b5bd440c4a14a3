//! The general-dynamic sequence for a thread-local variable, in which a linker changes only the
//! immediates.
//!
//! ```text
//!   auipc a0, HIGH
//!   addi a0, a0, LOW
//!   auipc ra, HIGH
//!   jalr ra, LOW(ra)         # __tls_get_addr
//! ```

use riscv_isa::Instruction::{ADDI, AUIPC, JALR};
use rootwise_gcinfo::{Reg, RegSet};

use super::decode::decode;
use crate::code::ThreadLocal;

const RA: u32 = 1;
const A0: u32 = 10;

pub(super) const SEQUENCE: ThreadLocal = ThreadLocal {
    len: 16,
    first_len: 4,
    result: Reg::new(A0 as u8),
    // All that a C function may destroy: ra, t0 to t6 and a0 to a7.
    clobbers: RegSet(0xf003_fce2),
};

pub(super) fn is_known(bytes: &[u8]) -> bool {
    let at = |offset| decode(&bytes[offset..]).filter(|decoded| decoded.len == 4)?.inst;
    matches!(
        [0, 4, 8, 12].map(at),
        [
            Some(AUIPC { rd: A0, .. }),
            Some(ADDI { rd: A0, rs1: A0, .. }),
            Some(AUIPC { rd: RA, .. }),
            Some(JALR { rd: RA, rs1: RA, .. }),
        ]
    )
}

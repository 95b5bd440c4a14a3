//! The verifier on hand-assembled code with hand-made maps. No compiler is involved.

#[macro_use]
mod asm;

mod atomics;
mod calls;
mod conversions;
mod corruption;
mod errors;
mod exceptions;
mod frames;
mod lifetimes;
mod linking;
mod reports;
mod risc;
mod roots;
mod scale;
mod slots;
mod tail_calls;
mod vectors;

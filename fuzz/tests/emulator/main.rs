//! Whole programs on every target, under the emulator. `scripts/campaign programs` runs these.

mod endings;
mod exceptions;
mod faults;
mod frames;
mod hostility;
mod large;
mod programs;
mod structs;
mod support;
mod vectors;

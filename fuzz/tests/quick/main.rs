//! Seeded, quick versions of the fuzzers.

mod forms;
mod mutants;
mod targets;
mod vectors;

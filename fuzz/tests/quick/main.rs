//! Seeded, quick versions of the fuzzers.

mod mutants;
mod targets;
mod x64_forms;

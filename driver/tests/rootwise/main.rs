//! The whole pipeline, from text to running code.

mod cases;
mod cli;
mod embedding;
mod examples;
mod exceptions;
mod hosts;
mod inlining;
mod parallel;
mod same_bytes;
mod support;
mod threads;
mod traps;

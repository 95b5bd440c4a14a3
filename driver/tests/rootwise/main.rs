//! The whole pipeline, from text to running code.

mod cases;
mod cli;
mod embedding;
mod examples;
mod hosts;
mod same_bytes;
mod support;
mod traps;

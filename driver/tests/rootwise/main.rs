//! The whole pipeline, from text to running code.

mod cases;
mod cli;
mod embedding;
mod examples;
mod hosts;
mod support;
mod traps;

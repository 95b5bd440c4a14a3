//! The whole pipeline, from text to running code.

mod cases;
mod cli;
mod coreclr;
mod docs;
mod embedding;
mod examples;
mod exceptions;
mod gcinfo;
mod hosts;
mod inlining;
mod listings;
mod page;
mod parallel;
mod replay;
mod same_bytes;
mod saved_files;
mod support;
mod system_limits;
mod threads;
mod traps;

//! The allocator, through its public API.

mod errors;
mod large;
mod machine;
mod quality;
mod random;

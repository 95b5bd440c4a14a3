//! Rootwise's x64 target.

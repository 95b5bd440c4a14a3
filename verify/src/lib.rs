//! The machine-code verifier.

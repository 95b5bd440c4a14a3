//! A typed SSA IR for garbage-collected languages, with its builder, text form, interpreter and morph.

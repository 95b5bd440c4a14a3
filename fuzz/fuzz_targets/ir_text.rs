//! See [`rootwise_fuzz::targets::ir_text`].

#![cfg_attr(fuzzing, no_main)]

rootwise_fuzz::target!(ir_text);

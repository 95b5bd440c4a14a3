//! See [`rootwise_fuzz::targets::gc_liveness`].

#![cfg_attr(fuzzing, no_main)]

rootwise_fuzz::target!(gc_liveness);

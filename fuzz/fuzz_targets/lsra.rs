//! See [`rootwise_fuzz::targets::lsra`].

#![cfg_attr(fuzzing, no_main)]

rootwise_fuzz::target!(lsra);

//! See [`rootwise_fuzz::targets::gcinfo`].

#![cfg_attr(fuzzing, no_main)]

rootwise_fuzz::target!(gcinfo);

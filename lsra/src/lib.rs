//! A linear-scan register allocator that says where every GC root is.

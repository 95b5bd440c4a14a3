//! What Rootwise's targets share: lowering, frames, the code buffer and GC maps.

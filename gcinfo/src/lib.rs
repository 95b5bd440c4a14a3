//! GC maps and frame descriptions: the model, a compact encoding and a no_std decoder.

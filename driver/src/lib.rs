//! A compiler back end for garbage-collected languages, with exact GC maps.

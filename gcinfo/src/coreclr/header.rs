//! What a blob says besides the map.

/// What a blob says besides the map. Sizes and offsets are bytes; those on the stack are multiples
/// of 8, and those in the code multiples of the format's code unit.
///
/// Start from the default and set the fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Header {
    /// Where code that generic methods share keeps its type arguments.
    pub generics_context: Option<GenericsContext>,
    /// Where the stack guard's cookie is, from the caller's stack pointer.
    pub gs_cookie_offset: Option<i32>,
    /// The code offset from which the context and the cookie are valid. It is stored only with one
    /// of those, and must then not be zero.
    pub prolog_size: u32,
    /// How far before the end of the code the cookie stops being valid. Stored only with a cookie.
    pub epilog_size: u32,
    /// Where a method that native code calls keeps its transition record. It counts from the same
    /// register as the context.
    pub reverse_pinvoke_offset: Option<i32>,
    /// The size of the stack arguments just above the stack pointer. Tracked roots there are the
    /// callee's to report while a call is in progress.
    pub outgoing_area_size: u32,
    /// Whether the method takes variable arguments.
    pub varargs: bool,
    /// On x64 only: whether the method has funclets. The encoder also sets it if the map has any.
    pub report_only_leaf: bool,
    /// On all but x64: whether the method makes tail calls, so that it must not be hijacked.
    pub has_tail_calls: bool,
    /// What a debugger needs to replace the method while it runs.
    pub edit_and_continue: Option<EditAndContinue>,
}

/// The stack word from which the runtime finds a shared method's type arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GenericsContext {
    /// What the word holds.
    pub kind: ContextKind,
    /// In bytes from the frame pointer, or from the stack pointer if there is none.
    pub offset: i32,
}

/// What a [`GenericsContext`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ContextKind {
    /// The exact class.
    MethodTable,
    /// The exact method.
    MethodDesc,
    /// The receiver, whose class tells.
    This,
}

/// The parts of a frame that stay as they are when a debugger replaces its method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EditAndContinue {
    /// The size of the preserved area.
    pub preserved_size: u32,
    /// The size of the fixed frame. Only arm64 stores it.
    pub frame_size: u32,
}

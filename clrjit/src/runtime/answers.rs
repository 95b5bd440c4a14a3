//! The structures that the runtime fills in. Fields that nothing here reads are only given room.

use std::mem::offset_of;
use std::slice;

use rootwise::ir::Storage;

use super::{
    Argument, BodyFlags, CallKind, Class, ClassFlags, ClauseKind, Context, ContextSource,
    Convention, Field, FieldFlags, FieldKind, Helper, Method, MethodFlags, Module, ThisChange,
    Token, TokenUse,
};
use crate::outcome::{Result, decline};

/// A type, as far as code cares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Void,
    Scalar(Storage),
    Struct(Class),
}

impl Kind {
    pub(super) fn decode(number: u32, class: Option<Class>) -> Result<Self> {
        Ok(Self::Scalar(match (number, class) {
            (0x1, _) => return Ok(Self::Void),
            (0x4, _) => Storage::I8,
            (0x2 | 0x5, _) => Storage::U8,
            (0x6, _) => Storage::I16,
            (0x3 | 0x7, _) => Storage::U16,
            (0x8 | 0x9, _) => Storage::I32,
            (0xa..=0xd | 0x11, _) => Storage::I64,
            (0xe, _) => Storage::F32,
            (0xf, _) => Storage::F64,
            (0x10 | 0x14, _) => Storage::Ref,
            (0x12, _) => Storage::Byref,
            (0x13, Some(class)) => return Ok(Self::Struct(class)),
            (0x15, _) => return decline("a typed reference"),
            _ => return decline(format!("a type of kind {number:#x}")),
        }))
    }
}

/// A method's parameters and result, or its local variables.
#[repr(C)]
pub(crate) struct SignatureInfo {
    pub(crate) convention: Convention,
    result_class: Option<Class>,
    _declared_result_class: u64,
    result_kind: u8,
    _flags: u8,
    pub(super) count: u16,
    _padding: u32,
    class_argument_count: u32,
    class_arguments: *const Class,
    method_argument_count: u32,
    method_arguments: *const Class,
    pub(super) first: Option<Argument>,
    _bytes: [u64; 5],
}

impl SignatureInfo {
    pub(crate) fn count(&self) -> u16 {
        self.count
    }

    pub(crate) fn result(&self) -> Result<Kind> {
        Kind::decode(self.result_kind.into(), self.result_class)
    }

    /// The type arguments of the method's class.
    pub(crate) fn class_arguments(&self) -> &[Class] {
        // SAFETY: the runtime has pointed it at so many.
        unsafe { array(self.class_arguments, self.class_argument_count) }
    }

    /// The method's own.
    pub(crate) fn method_arguments(&self) -> &[Class] {
        // SAFETY: likewise.
        unsafe { array(self.method_arguments, self.method_argument_count) }
    }
}

/// # Safety
/// Unless there are none, so many must lie at `start` for `'a`.
unsafe fn array<'a, T>(start: *const T, count: u32) -> &'a [T] {
    // SAFETY: as the caller promises.
    if count == 0 { &[] } else { unsafe { slice::from_raw_parts(start, count as usize) } }
}

/// A method with its body.
#[repr(C)]
pub(crate) struct MethodInfo {
    pub(crate) method: Method,
    pub(crate) module: Module,
    cil: *const u8,
    cil_bytes: u32,
    _deepest_stack: u32,
    pub(crate) clause_count: u32,
    pub(crate) flags: BodyFlags,
    _region: u32,
    pub(crate) signature: SignatureInfo,
    pub(crate) locals: SignatureInfo,
}

impl MethodInfo {
    pub(crate) fn cil(&self) -> &[u8] {
        // SAFETY: the runtime keeps a body for as long as its caller is being compiled.
        unsafe { array(self.cil, self.cil_bytes) }
    }
}

/// A handler with the code that it protects. We are given lengths, and give back ends.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(crate) struct Clause {
    pub(super) flags: u32,
    pub(crate) body: [u32; 2],
    pub(crate) handler: [u32; 2],
    /// The token of a catch's class, or the start of a filter.
    pub(crate) detail: u32,
}

impl Clause {
    const SAME_BODY: u32 = 0x10;

    /// `is_sibling` says that it belongs to the same `try` as the clause before it.
    pub(crate) fn new(
        kind: ClauseKind,
        is_sibling: bool,
        body: [u32; 2],
        handler: [u32; 2],
        detail: u32,
    ) -> Self {
        Self { flags: kind.0 | if is_sibling { Self::SAME_BODY } else { 0 }, body, handler, detail }
    }

    pub(crate) fn kind(&self) -> ClauseKind {
        ClauseKind(self.flags & 7)
    }
}

/// A token, and what it means.
#[derive(Clone)]
#[repr(C)]
pub(crate) struct Resolved {
    pub(super) context: Context,
    pub(super) module: Module,
    pub(super) token: Token,
    pub(super) purpose: TokenUse,
    pub(super) class: Option<Class>,
    pub(crate) method: Option<Method>,
    pub(crate) field: Option<Field>,
    pub(super) specifications: [u64; 4],
}

impl Resolved {
    pub(crate) fn purpose(&self) -> TokenUse {
        self.purpose
    }

    /// The class that it names, or that of its member.
    pub(crate) fn class(&self) -> Class {
        self.class.expect("every token has one")
    }
}

/// Where something is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Location {
    At(u64),
    InCell(u64),
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct RawLocation {
    pub(super) indirections: u32,
    pub(super) address: u64,
}

impl RawLocation {
    pub(super) fn decode(self) -> Result<Location> {
        match self.indirections {
            0 => Ok(Location::At(self.address)),
            1 => Ok(Location::InCell(self.address)),
            _ => decline("an address behind two cells"),
        }
    }
}

/// How code finds a handle.
pub(crate) enum Lookup<'a> {
    Fixed(Location),
    /// Shared generic code finds it from its context.
    InDictionary(ContextSource, &'a Path),
}

/// The way from a generic context to an entry of its dictionary.
#[repr(C)]
pub(crate) struct Path {
    /// What the helper takes after the context.
    pub(crate) key: u64,
    pub(crate) helper: Helper,
    steps: u16,
    may_be_empty: u8,
    size_offset: u16,
    offsets: [i64; 4],
    is_relative: [u8; 2],
}

impl Path {
    /// The offset of each load in turn, or `None` if only the helper can find the entry.
    pub(crate) fn offsets(&self) -> Option<&[i64]> {
        self.offsets.get(..self.steps.into()).filter(|_| self.is_relative == [0; 2])
    }

    /// Whether the entry is null until the helper has filled it in.
    pub(crate) fn may_be_empty(&self) -> bool {
        self.may_be_empty != 0
    }

    /// Where the last table has its size in bytes, if it may be too short to have the entry.
    pub(crate) fn size_offset(&self) -> Option<i32> {
        (self.size_offset != u16::MAX).then_some(self.size_offset.into())
    }
}

#[repr(C)]
pub(crate) struct RawLookup {
    pub(super) is_in_dictionary: u8,
    pub(super) source: ContextSource,
    _private: [u64; 2],
    /// Or else a location.
    path: Path,
}

impl RawLookup {
    pub(crate) fn decode(&self) -> Result<Lookup<'_>> {
        if self.is_in_dictionary == 0 {
            // SAFETY: the two share their place, and any bits are a location.
            let location = unsafe { *(&raw const self.path).cast::<RawLocation>() };
            return location.decode().map(Lookup::Fixed);
        }
        match self.source {
            ContextSource::THIS | ContextSource::METHOD | ContextSource::CLASS => {
                Ok(Lookup::InDictionary(self.source, &self.path))
            }
            _ => decline("a generic lookup that cannot be inlined"),
        }
    }
}

/// Whether the caller may use a member, and what would throw if not.
#[repr(C)]
pub(super) struct Permission {
    pub(super) is_denied: u32,
    _thrower: [u64; 9],
}

/// How to call a method.
#[repr(C)]
pub(crate) struct CallInfo {
    pub(super) method: Option<Method>,
    pub(crate) flags: MethodFlags,
    pub(crate) class_flags: ClassFlags,
    pub(crate) signature: SignatureInfo,
    pub(super) permission: Permission,
    pub(crate) this_change: ThisChange,
    pub(crate) kind: CallKind,
    checks_null: u8,
    pub(super) context: Option<Context>,
    context_is_shared: u8,
    /// The address, or the cell, if the kind needs one.
    pub(crate) lookup: RawLookup,
    _ahead_of_time: [u64; 8],
}

impl CallInfo {
    pub(crate) fn method(&self) -> Method {
        self.method.expect("`call_info` has checked")
    }

    pub(crate) fn context(&self) -> Context {
        self.context.expect("`call_info` has checked")
    }

    /// Whether that context only stands for the real one, which must be looked up.
    pub(crate) fn context_is_shared(&self) -> bool {
        self.context_is_shared != 0
    }

    pub(crate) fn checks_null(&self) -> bool {
        self.checks_null != 0
    }
}

/// Which method a class has in the place of a virtual one.
#[repr(C)]
pub(super) struct Override<'a> {
    pub(super) method: Method,
    pub(super) class: Class,
    pub(super) context: Context,
    pub(super) token: &'a Resolved,
    pub(super) found: Option<Method>,
    pub(super) found_context: Option<Context>,
    pub(super) _details: [u64; 32],
}

/// How to reach a field.
#[repr(C)]
pub(crate) struct FieldInfo {
    pub(crate) kind: FieldKind,
    pub(crate) flags: FieldFlags,
    pub(crate) helper: Helper,
    pub(crate) offset: i32,
    type_kind: u32,
    class: Option<Class>,
    pub(super) permission: Permission,
    location: RawLocation,
    _spare: [u64; 4],
}

impl FieldInfo {
    pub(crate) fn ty(&self) -> Result<Kind> {
        Kind::decode(self.type_kind, self.class)
    }

    /// That of a static field whose kind has one.
    pub(crate) fn location(&self) -> Result<Location> {
        self.location.decode()
    }
}

/// A struct, or a field within it.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct LayoutNode {
    pub(super) vector_class: u64,
    _field: u64,
    _parent: u32,
    pub(super) offset: u32,
    _bytes: u32,
    _field_count: u32,
    pub(super) kind: u32,
    pub(super) keeps_padding: u8,
}

/// How the System V convention passes a struct of up to 16 bytes.
#[derive(Default)]
#[repr(C)]
pub(super) struct Registers {
    pub(super) are_used: u8,
    pub(super) count: u8,
    pub(super) classes: [u8; 2],
    _sizes_and_offsets: [u8; 4],
}

const _: () = {
    assert!(size_of::<SignatureInfo>() == 112 && offset_of!(SignatureInfo, first) == 64);
    assert!(offset_of!(MethodInfo, signature) == 48 && offset_of!(MethodInfo, locals) == 160);
    assert!(size_of::<Resolved>() == 80 && size_of::<RawLookup>() == 88);
    assert!(offset_of!(CallInfo, kind) == 212 && offset_of!(CallInfo, lookup) == 240);
    assert!(offset_of!(FieldInfo, location) == 112 && size_of::<LayoutNode>() == 40);
};

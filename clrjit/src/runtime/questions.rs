//! What can be asked about methods, classes and fields.

use std::ffi::{CStr, c_char, c_void};
use std::mem::{self, MaybeUninit};
use std::ptr;

use rootwise::ir::{Leaf, Storage};

use super::*;
use crate::outcome::invalid;

/// Declares virtual methods by their indices. Those that are private take or give raw forms.
macro_rules! virtual_methods {
    ($($(#[$doc:meta])* $index:literal => $visibility:vis fn $name:ident($($arg:ident: $ty:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(unused_parens, reason = "a method may have no result")]
        impl Runtime<'_> {$(
            $(#[$doc])*
            #[allow(clippy::too_many_arguments, reason = "they are the runtime's")]
            $visibility fn $name(self, $($arg: $ty),*) -> Result<($($result)?)> {
                type Slot = unsafe extern "C-unwind" fn(*mut c_void, $($ty),*) $(-> $result)?;
                // SAFETY: that is the method's type, and what it may write to is borrowed mutably.
                self.trapped(|| unsafe { self.slot::<Slot>($index)(self.object.as_ptr().cast(), $($arg),*) })
            }
        )*}
    };
}
pub(super) use virtual_methods;

virtual_methods! {
    0x02 => pub(crate) fn method_flags(method: Method) -> MethodFlags;
    0x05 => fn get_method_info(method: Method, info: &mut MaybeUninit<MethodInfo>, context: Context) -> bool;
    /// Whether two methods differ at most in their type arguments.
    0x06 => pub(crate) fn have_one_definition(a: Method, b: Method) -> bool;
    0x08 => fn can_inline(root: Method, callee: Method) -> i32;
    0x0d => fn get_clause(method: Method, index: u32, clause: &mut Clause);
    0x0e => pub(crate) fn class_of(method: Method) -> Class;
    0x0f => fn get_table_offsets(method: Method, chunk: &mut i32, entry: &mut i32, is_relative: &mut u8);
    0x10 => fn resolve_virtual_method(question: &mut Override<'_>) -> bool;
    /// The class of `Comparer<T>.Default`, or of `EqualityComparer<T>.Default`.
    0x13 => pub(crate) fn default_comparer(compared: Class) -> Option<Class>;
    0x14 => pub(crate) fn default_equality_comparer(compared: Class) -> Option<Class>;
    0x1f => fn resolve_token(token: &mut Resolved);
    0x20 => fn find_signature(module: Module, token: Token, context: Context, signature: &mut SignatureInfo);
    /// `RuntimeTypeHandle`, or its like for a method or a field.
    0x22 => pub(crate) fn handle_class(token: &Resolved) -> Class;
    0x25 => fn class_kind(class: Class) -> u32;
    0x26 => fn get_class_name(class: Class, namespace: &mut *const c_char) -> *const c_char;
    0x29 => fn print_class_name(class: Class, buffer: *mut u8, room: usize, needed: &mut usize) -> usize;
    0x2b => pub(crate) fn class_flags(class: Class) -> ClassFlags;
    0x2f => fn get_initialized_flag(class: Class, flags: &mut RawLocation, offset: &mut i32) -> bool;
    0x30 => pub(crate) fn statics_record(class: Class) -> u64;
    0x31 => pub(crate) fn thread_statics_record(class: Class) -> u64;
    0x33 => pub(crate) fn size_of(class: Class) -> u32;
    0x37 => fn get_pointer_words(class: Class, words: *mut u8) -> u32;
    0x3a => fn get_type_layout(class: Class, nodes: *mut LayoutNode, count: &mut usize) -> u32;
    0x3c => fn get_allocator(class: Class, has_effects: &mut u8) -> Helper;
    0x3d => pub(crate) fn array_allocator(array: Class) -> Helper;
    0x3e => pub(crate) fn cast_helper(class: &Resolved, throws: bool) -> Helper;
    0x41 => pub(crate) fn box_helper(class: Class) -> Helper;
    0x42 => pub(crate) fn unbox_helper(class: Class) -> Helper;
    /// The address of a class's `Type`, or zero if that may move.
    0x43 => pub(crate) fn type_object(class: Class) -> u64;
    /// What must be done before a method runs or uses a field. No method means the root.
    0x49 => pub(crate) fn initialization(field: Option<Field>, method: Option<Method>, context: Context) -> Initialization;
    0x50 => fn compare_types(a: Class, b: Class) -> i32;
    /// Whether whatever has this static type has just this type.
    0x52 => pub(crate) fn is_exact(class: Class) -> bool;
    0x57 => fn get_child_type(array: Class, element: &mut Option<Class>) -> u32;
    0x59 => pub(crate) fn rank_of(array: Class) -> u32;
    0x5a => pub(crate) fn array_method(method: Method) -> ArrayMethod;
    0x5c => fn can_access_class(class: &Resolved, caller: Method, thrower: &mut [u64; 9]) -> u32;
    0x61 => fn get_field_info(field: &Resolved, caller: Method, purpose: FieldUse, info: &mut FieldInfo);
    0x62 => pub(crate) fn thread_statics_index(field: Field, has_refs: bool) -> u32;
    0x6f => fn next_argument(argument: Argument) -> Argument;
    0x70 => fn argument_kind(signature: &SignatureInfo, argument: Argument, class: &mut Option<Class>) -> u32;
    0x79 => fn print_method_name(method: Method, buffer: *mut u8, room: usize, needed: &mut usize) -> usize;
    0x7a => fn get_method_name(method: Method, class: &mut *const c_char, namespace: &mut *const c_char, outer: *mut c_void, outer_room: usize) -> *const c_char;
    0x7c => fn get_registers(class: Class, registers: &mut Registers) -> bool;
    0x81 => fn get_helper(helper: Helper, entry: &mut RawLocation, method: Option<&mut Option<Method>>);
    0x82 => fn get_entry_point(method: Method, entry: &mut RawLocation, access: u32);
    0x83 => fn get_fixed_entry_point(method: Method, is_unchecked: bool, entry: &mut RawLocation);
    0x89 => fn embed_handle(token: &Resolved, of_class: bool, caller: Method, lookup: &mut Padded<RawLookup>);
    0x8a => fn locate_own_class(method: Method, lookup: &mut RawLookup);
    0x90 => fn get_call_info(method: &Resolved, constraint: Option<&Resolved>, caller: Method, purpose: MethodUse, info: &mut CallInfo);
    0x91 => fn get_static_content(field: Field, buffer: &mut [u8; 8], bytes: i32, offset: i32, is_fixed_only: bool) -> bool;
    0x93 => fn get_static_class(field: Field, is_speculative: Option<&mut bool>) -> Option<Class>;
    0x95 => fn get_string(module: Module, token: Token, address: &mut u64) -> u32;
    0x96 => fn get_empty_string(address: &mut u64) -> u32;
    0x98 => fn get_delegate_constructor(plain: Method, class: Class, target: Method, more: &mut [u64; 4]) -> Method;
    0xad => fn relocation_hint(address: u64) -> u16;
    0xaf => fn get_jit_flags(flags: &mut [u64; 3], bytes: u32) -> u32;
}

/// An answer that goes on past what is read of it.
#[repr(C)]
struct Padded<T>(T, [u64; 4]);

/// What the runtime fills in, starting from zeros.
fn filled<T: Answer>(fill: impl FnOnce(&mut T) -> Result<()>) -> Result<T> {
    // SAFETY: as `Answer` says.
    let mut answer = unsafe { mem::zeroed() };
    fill(&mut answer).map(|()| answer)
}

/// A structure for which zeros are valid.
trait Answer {}
impl Answer for CallInfo {}
impl Answer for FieldInfo {}
impl Answer for Padded<RawLookup> {}
impl Answer for RawLocation {}
impl Answer for RawLookup {}
impl Answer for SignatureInfo {}

/// The parts of a name in the metadata.
pub(crate) struct Name<'a> {
    pub(crate) namespace: &'a str,
    pub(crate) class: &'a str,
    pub(crate) member: &'a str,
}

/// # Safety
/// It must be null, or a C string that lasts for `'a`.
unsafe fn text<'a>(start: *const c_char) -> &'a str {
    // SAFETY: as the caller promises.
    if start.is_null() { "" } else { unsafe { CStr::from_ptr(start) }.to_str().unwrap_or("") }
}

fn permitted(is_denied: u32) -> Result<()> {
    if is_denied == 0 { Ok(()) } else { decline("a member that it may not use") }
}

/// Methods.
impl<'a> Runtime<'a> {
    pub(crate) fn jit_flags(self) -> Result<JitFlags> {
        let mut flags = [0; 3];
        self.get_jit_flags(&mut flags, 24).map(|_| JitFlags(flags[0]))
    }

    /// `Namespace.Class:Method`.
    pub(crate) fn full_name(self, method: Method) -> Result<String> {
        fn printed(print: impl Fn(*mut u8, usize, &mut usize) -> Result<usize>) -> Result<String> {
            let (mut buffer, mut needed) = (vec![0; 256], 0);
            loop {
                let length = print(buffer.as_mut_ptr(), buffer.len(), &mut needed)?;
                if needed <= buffer.len() {
                    return Ok(String::from_utf8_lossy(&buffer[..length]).into_owned());
                }
                buffer.resize(needed, 0);
            }
        }
        let class = self.class_of(method)?;
        let class =
            printed(|buffer, room, needed| self.print_class_name(class, buffer, room, needed))?;
        let name =
            printed(|buffer, room, needed| self.print_method_name(method, buffer, room, needed))?;
        Ok(format!("{class}:{name}"))
    }

    pub(crate) fn method_name(self, method: Method) -> Result<Name<'a>> {
        let (mut class, mut namespace) = (ptr::null(), ptr::null());
        let member =
            self.get_method_name(method, &mut class, &mut namespace, ptr::null_mut(), 0)?;
        // SAFETY: they lie in the metadata of a module that is in use.
        Ok(unsafe { Name { namespace: text(namespace), class: text(class), member: text(member) } })
    }

    /// The body of a method that is written in CIL.
    pub(crate) fn body_of(self, method: Method, context: Context) -> Result<Option<MethodInfo>> {
        let mut info = MaybeUninit::zeroed();
        // SAFETY: the runtime has filled it in if it says so.
        Ok(self.get_method_info(method, &mut info, context)?.then(|| unsafe { info.assume_init() }))
    }

    pub(crate) fn may_inline(self, root: Method, callee: Method) -> Result<bool> {
        self.can_inline(root, callee).map(|answer| answer == 0)
    }

    /// A method's clauses, inner ones first.
    pub(crate) fn clauses(self, info: &MethodInfo) -> Result<Vec<Clause>> {
        let mut clauses = vec![Clause::default(); info.clause_count as usize];
        (0..)
            .zip(&mut clauses)
            .try_for_each(|(index, clause)| self.get_clause(info.method, index, clause))?;
        Ok(clauses)
    }

    /// The type of each parameter or local variable, and whether it is pinned.
    pub(crate) fn kinds(
        self,
        signature: &SignatureInfo,
    ) -> impl Iterator<Item = Result<(Kind, bool)>> {
        let mut last = None;
        (0..signature.count).map(move |_| {
            let next =
                last.map_or(Ok(signature.first), |last| self.next_argument(last).map(Some))?;
            let (argument, mut class) =
                (*last.insert(next.ok_or_else(|| invalid("a signature"))?), None);
            let kind = self.argument_kind(signature, argument, &mut class)?;
            Ok((Kind::decode(kind & 0x3f, class)?, kind & 0x40 != 0))
        })
    }

    pub(crate) fn resolve(
        self,
        module: Module,
        context: Context,
        token: Token,
        purpose: TokenUse,
    ) -> Result<Resolved> {
        let (class, method, field, specifications) = Default::default();
        let mut resolved =
            Resolved { context, module, token, purpose, class, method, field, specifications };
        self.resolve_token(&mut resolved).map(|()| resolved)
    }

    /// The signature of an indirect call.
    pub(crate) fn signature(
        self,
        module: Module,
        context: Context,
        token: Token,
    ) -> Result<SignatureInfo> {
        filled(|signature| self.find_signature(module, token, context, signature))
    }

    pub(crate) fn call_info(
        self,
        method: &Resolved,
        constraint: Option<&Resolved>,
        caller: Method,
        purpose: MethodUse,
    ) -> Result<CallInfo> {
        let mut info =
            filled(|info| self.get_call_info(method, constraint, caller, purpose, info))?;
        permitted(info.permission.is_denied)?;
        info.method = info.method.or(method.method);
        info.context = info.context.or(info.method.map(Context::of_method));
        if info.method.is_some() { Ok(info) } else { Err(invalid("a call of no method")) }
    }

    /// What a virtual call runs for an object of `class`, with the context of that.
    pub(crate) fn override_in(
        self,
        class: Class,
        call: &CallInfo,
        token: &Resolved,
    ) -> Result<Option<(Method, Context)>> {
        let (found, found_context, _details) = (None, None, [0; 32]);
        let (method, context) = (call.method(), call.context());
        let mut question =
            Override { method, class, context, token, found, found_context, _details };
        let is_known = self.resolve_virtual_method(&mut question)?;
        Ok(question
            .found
            .zip(question.found_context)
            .filter(|it| is_known && it.1.class().is_some()))
    }

    /// The offset of a chunk in a class's table of virtual methods, and of a method in that.
    pub(crate) fn table_offsets(self, method: Method) -> Result<[i32; 2]> {
        let (mut chunk, mut entry, mut is_relative) = (0, 0, 0);
        self.get_table_offsets(method, &mut chunk, &mut entry, &mut is_relative)?;
        if is_relative == 0 && chunk >= 0 {
            Ok([chunk, entry])
        } else {
            decline("an unusual table of methods")
        }
    }

    /// Where to call a method. A cell's content may be freed, once the method has been compiled again.
    pub(crate) fn entry_point(self, method: Method) -> Result<Location> {
        filled(|entry| self.get_entry_point(method, entry, 0))?.decode()
    }

    /// An address of a method that stays good. Only a delegate's constructor checks its use.
    pub(crate) fn fixed_entry_point(
        self,
        method: Method,
        is_for_delegate: bool,
    ) -> Result<Location> {
        filled(|entry| self.get_fixed_entry_point(method, !is_for_delegate, entry))?.decode()
    }

    pub(crate) fn helper(self, helper: Helper) -> Result<Location> {
        filled(|entry| self.get_helper(helper, entry, None))?.decode()
    }

    /// An address of a helper that stays good.
    pub(crate) fn fixed_helper(self, helper: Helper) -> Result<Location> {
        let mut method = None;
        let entry = filled(|entry| self.get_helper(helper, entry, Some(&mut method)))?.decode()?;
        match (entry, method) {
            (Location::InCell(_), Some(method)) => self.fixed_entry_point(method, true),
            _ => Ok(entry),
        }
    }

    /// A faster constructor for a delegate of `target`, and what it takes after the usual arguments.
    pub(crate) fn delegate_constructor(
        self,
        plain: Method,
        class: Class,
        target: Method,
        caller: Method,
    ) -> Result<(Method, Vec<u64>)> {
        let mut more = [caller.address(), 0, 0, 0];
        let constructor = self.get_delegate_constructor(plain, class, target, &mut more)?;
        Ok((constructor, more[1..].iter().copied().filter(|&word| word != 0).collect()))
    }

    /// Whether code will reach an address by a distance of 32 bits.
    pub(crate) fn is_near(self, address: u64) -> Result<bool> {
        self.relocation_hint(address).map(|hint| hint == memory::RELATIVE_32)
    }
}

/// Classes and fields.
impl<'a> Runtime<'a> {
    pub(crate) fn kind_of(self, class: Class) -> Result<Kind> {
        Kind::decode(self.class_kind(class)?, Some(class))
    }

    pub(crate) fn element_of(self, array: Class) -> Result<Kind> {
        let mut class = None;
        Kind::decode(self.get_child_type(array, &mut class)?, class)
    }

    /// That of the object which a static field holds for good.
    pub(crate) fn constant_class(self, field: Field) -> Result<Option<Class>> {
        self.get_static_class(field, None)
    }

    pub(crate) fn class_name(self, class: Class) -> Result<Name<'a>> {
        let mut namespace = ptr::null();
        let class = self.get_class_name(class, &mut namespace)?;
        // SAFETY: they lie in the metadata of a module that is in use.
        Ok(unsafe { Name { namespace: text(namespace), class: text(class), member: "" } })
    }

    pub(crate) fn check_access(self, class: &Resolved, caller: Method) -> Result<()> {
        permitted(self.can_access_class(class, caller, &mut [0; 9])?)
    }

    /// Whether two types are the same, if that is known before shared code has its type arguments.
    pub(crate) fn are_equal(self, a: Class, b: Class) -> Result<Option<bool>> {
        self.compare_types(a, b).map(|answer| (answer != 0).then_some(answer > 0))
    }

    pub(crate) fn may_be_same(self, a: Class, b: Class) -> Result<bool> {
        Ok(a == b || self.are_equal(a, b)? != Some(false))
    }

    /// The pointers in a struct, by ascending offset.
    pub(crate) fn pointers_in(self, class: Class) -> Result<Vec<Leaf>> {
        let mut words = vec![0u8; self.size_of(class)?.div_ceil(8) as usize];
        self.get_pointer_words(class, words.as_mut_ptr())?;
        let leaf = |(offset, kind)| Leaf {
            offset,
            storage: if kind == 1 { Storage::Ref } else { Storage::Byref },
        };
        Ok((0..).step_by(8).zip(words).filter(|&(_, kind)| kind != 0).map(leaf).collect())
    }

    /// The scalars in a struct, unless they are many, or the bytes between them matter too.
    pub(crate) fn leaves_of(self, class: Class) -> Result<Option<Vec<Leaf>>> {
        let mut nodes = [LayoutNode::default(); 32];
        let mut count = nodes.len();
        let is_whole = self.get_type_layout(class, nodes.as_mut_ptr(), &mut count)? == 0;
        let nodes = &nodes[..if is_whole { count } else { 0 }];
        if !is_whole || nodes.iter().any(|node| node.keeps_padding != 0 || node.vector_class != 0) {
            return Ok(None);
        }
        let leaf = |node: &LayoutNode| match Kind::decode(node.kind, None) {
            Ok(Kind::Scalar(storage)) => Some(Leaf { offset: node.offset, storage }),
            _ => None,
        };
        Ok(Some(nodes.iter().filter_map(leaf).collect()))
    }

    /// For a struct that travels in registers, whether each word takes a float register.
    pub(crate) fn float_words(self, class: Class) -> Result<Option<Vec<bool>>> {
        let mut registers = Registers::default();
        self.get_registers(class, &mut registers)?;
        let is_float = |class: &u8| match class {
            4..=6 => Ok(false),
            7 => Ok(true),
            _ => decline("a struct with a word of padding"),
        };
        let classes = registers.classes.iter().take(registers.count.into());
        (registers.are_used != 0).then(|| classes.map(is_float).collect()).transpose()
    }

    pub(crate) fn allocator(self, class: Class) -> Result<Helper> {
        self.get_allocator(class, &mut 0)
    }

    /// The address of an `i32` whose lowest bit is set once a class has been initialised.
    pub(crate) fn initialized_flag(self, class: Class) -> Result<Option<u64>> {
        let (mut flags, mut offset) = (RawLocation::default(), 0);
        let is_known = self.get_initialized_flag(class, &mut flags, &mut offset)?;
        Ok((is_known && flags.indirections == 0)
            .then(|| flags.address.wrapping_add_signed(offset.into())))
    }

    /// How `caller` finds what a token names, or else the class of that member.
    pub(crate) fn lookup(
        self,
        token: &Resolved,
        of_class: bool,
        caller: Method,
    ) -> Result<RawLookup> {
        filled(|lookup| self.embed_handle(token, of_class, caller, lookup)).map(|padded| padded.0)
    }

    /// Where a method finds its own class, if it is shared.
    pub(crate) fn own_class_source(self, method: Method) -> Result<Option<ContextSource>> {
        let lookup = filled(|lookup| self.locate_own_class(method, lookup))?;
        Ok((lookup.is_in_dictionary != 0).then_some(lookup.source))
    }

    pub(crate) fn field_info(
        self,
        field: &Resolved,
        caller: Method,
        purpose: FieldUse,
    ) -> Result<FieldInfo> {
        let info = filled(|info| self.get_field_info(field, caller, purpose, info))?;
        permitted(info.permission.is_denied).map(|()| info)
    }

    /// What a static field holds for good. For a ref, that is null or an object that never moves.
    pub(crate) fn constant_content(self, field: Field, storage: Storage) -> Result<Option<u64>> {
        let mut bytes = [0; 8];
        let is_known =
            self.get_static_content(field, &mut bytes, storage.bytes().min(8) as i32, 0, true)?;
        Ok(is_known.then(|| u64::from_le_bytes(bytes)))
    }

    /// A string literal: an object that never moves, or a cell that the collector updates.
    pub(crate) fn string(self, module: Module, token: Token) -> Result<Location> {
        let mut address = 0;
        RawLocation { indirections: self.get_string(module, token, &mut address)?, address }
            .decode()
    }

    pub(crate) fn empty_string(self) -> Result<Location> {
        let mut address = 0;
        RawLocation { indirections: self.get_empty_string(&mut address)?, address }.decode()
    }
}

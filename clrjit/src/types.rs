//! The runtime's types and signatures, as the IR's.

use std::cell::RefCell;
use std::fmt::Write;
use std::sync::Arc;

use hashbrown::HashMap;
use rootwise::ir::{Layout, Leaf, Param, Role, Signature, Storage, Type};

use crate::outcome::{Refusal, Result, decline, invalid};
use crate::runtime::{Class, ClassFlags, Convention, Kind, Runtime, SignatureInfo};

pub(crate) const SMALL_BYTES: u32 = 32;

/// The type of a place in memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Ty {
    Scalar(Storage),
    Struct(Layout),
}

impl Ty {
    pub(crate) fn bytes(&self) -> u32 {
        match self {
            Self::Scalar(storage) => storage.bytes(),
            Self::Struct(layout) => layout.size(),
        }
    }

    pub(crate) fn has_pointers(&self) -> bool {
        match self {
            Self::Scalar(storage) => storage.is_pointer(),
            Self::Struct(layout) => layout.has_pointers(),
        }
    }

    /// Whether it is likely to live in registers.
    pub(crate) fn is_small(&self) -> bool {
        self.bytes() <= SMALL_BYTES
    }

    /// That of a slot that holds one.
    pub(crate) fn layout(&self) -> Layout {
        match *self {
            Self::Scalar(storage) => {
                layout_of(&[(Leaf { offset: 0, storage }, 1)]).expect("one field is valid")
            }
            Self::Struct(ref layout) => layout.clone(),
        }
    }
}

/// A parameter or a result.
#[derive(Clone, Debug)]
pub(crate) struct Passed {
    pub(crate) ty: Ty,
    /// For a struct, a layout that travels as the runtime says that it does.
    param: Param,
    /// Whether it is a struct that takes no registers.
    is_in_memory: bool,
}

/// What a method takes and gives.
pub(crate) struct Prototype {
    pub(crate) convention: Convention,
    pub(crate) params: Vec<Passed>,
    pub(crate) result: Option<Passed>,
    last_signature: RefCell<Option<(Use, Arc<Signature>)>>,
}

/// What a signature depends on besides its method.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Use {
    pub(crate) this: Option<Type>,
    /// Whether the address of an interface call's cell goes along.
    pub(crate) has_cell: bool,
    pub(crate) returns: bool,
}

impl Use {
    pub(crate) fn plain(this: Option<Type>) -> Self {
        Self { this, has_cell: false, returns: true }
    }
}

impl Prototype {
    pub(crate) fn has_this(&self) -> bool {
        self.convention.has(Convention::HAS_THIS)
    }

    /// Whether it is shared generic code that is told its class or its method.
    pub(crate) fn takes_context(&self) -> bool {
        self.convention.has(Convention::TAKES_CONTEXT)
    }

    /// How many items a call takes from the stack.
    pub(crate) fn arguments(&self) -> usize {
        usize::from(self.has_this()) + self.params.len()
    }

    /// The runtime's convention is C's. It passes `this`, a return buffer, the context and then the
    /// declared parameters.
    pub(crate) fn signature(&self, how: Use) -> Arc<Signature> {
        let mut last = self.last_signature.borrow_mut();
        last.take_if(|(other, _)| *other != how);
        let new = || {
            let hidden = how.this.into_iter().chain(self.takes_context().then_some(Type::I64));
            let cell = how.has_cell.then(|| Param::fixed(Type::I64, Role::Hidden(0)));
            let params =
                hidden.map(Param::from).chain(self.params.iter().map(|it| it.param.clone()));
            let result = self.result.as_ref().map(|result| match result.is_in_memory {
                true => {
                    Param::fixed(result.param.clone(), Role::Argument(how.this.is_some().into()))
                }
                false => result.param.clone(),
            });
            let signature = Signature::of(params.chain(cell), result).c();
            (how, Arc::new(if how.returns { signature } else { signature.no_return() }))
        };
        last.get_or_insert_with(new).1.clone()
    }
}

/// The structs that have been met.
#[derive(Default)]
pub(crate) struct Structs {
    layouts: RefCell<HashMap<Class, Layout>>,
    passed: RefCell<HashMap<Class, Passed>>,
}

impl Structs {
    pub(crate) fn len(&self) -> usize {
        self.layouts.borrow().len()
    }
}

pub(crate) struct Types<'a> {
    runtime: Runtime<'a>,
    known: &'a Structs,
}

impl<'a> Types<'a> {
    pub(crate) fn new(runtime: Runtime<'a>, known: &'a Structs) -> Self {
        Self { runtime, known }
    }

    pub(crate) fn of_class(&self, class: Class) -> Result<Ty> {
        self.of_kind(self.runtime.kind_of(class)?)
    }

    pub(crate) fn of_kind(&self, kind: Kind) -> Result<Ty> {
        match kind {
            Kind::Void => Err(invalid("a value of type void")),
            Kind::Scalar(storage) => Ok(Ty::Scalar(storage)),
            Kind::Struct(class) => self.layout(class).map(Ty::Struct),
        }
    }

    pub(crate) fn prototype(&self, signature: &SignatureInfo) -> Result<Prototype> {
        let convention = signature.convention;
        if convention.has(Convention::UNUSUAL) {
            return decline("a call of native code, or with variable arguments");
        } else if convention.has(Convention::EXPLICIT_THIS | Convention::ASYNC) {
            return decline("an unusual calling convention");
        }
        let params: Vec<_> =
            self.runtime.kinds(signature).map(|it| self.passed(it?.0)).collect::<Result<_>>()?;
        if params.iter().any(|param| param.is_in_memory && param.ty.bytes() <= 16) {
            return decline("a small struct that is passed on the stack");
        }
        let result = Some(signature.result()?).filter(|&kind| kind != Kind::Void);
        Ok(Prototype {
            convention,
            last_signature: RefCell::default(),
            params,
            result: result.map(|kind| self.passed(kind)).transpose()?,
        })
    }

    pub(crate) fn passed(&self, kind: Kind) -> Result<Passed> {
        match (kind, self.of_kind(kind)?) {
            (Kind::Struct(class), Ty::Struct(layout)) => {
                remembered(&self.known.passed, class, || self.classify(class, layout))
            }
            (_, ty) => {
                let Ty::Scalar(storage) = ty else { unreachable!("only a struct has a layout") };
                Ok(Passed { ty, param: storage.ty().into(), is_in_memory: false })
            }
        }
    }

    fn classify(&self, class: Class, layout: Layout) -> Result<Passed> {
        let float_words = if layout.size() <= 16 { self.runtime.float_words(class)? } else { None };
        let travelling = match &float_words {
            Some(words) if !travels_as(&layout, words) => {
                by_words(layout.size(), &pointers(&layout), words)?
            }
            _ => layout.clone(),
        };
        Ok(Passed {
            ty: Ty::Struct(layout),
            param: (&travelling).into(),
            is_in_memory: float_words.is_none(),
        })
    }

    fn layout(&self, class: Class) -> Result<Layout> {
        remembered(&self.known.layouts, class, || {
            let (runtime, flags) = (self.runtime, self.runtime.class_flags(class)?);
            if flags.has(ClassFlags::INTRINSIC) {
                let name = runtime.class_name(class)?;
                if name.namespace == "System.Runtime.Intrinsics" || name.class == "Vector`1" {
                    return decline("a vector type");
                }
            }
            let size = runtime.size_of(class)?;
            let leaves = if size <= Layout::SMALL { runtime.leaves_of(class)? } else { None };
            let mut leaves: Vec<_> = leaves.into_iter().flatten().map(|leaf| (leaf, 1)).collect();
            leaves.extend(filler(&leaves, size).map(|leaf| (leaf, 1)));
            match layout_of(&leaves).ok().filter(|it| it.size() == size && !leaves.is_empty()) {
                Some(layout) => Ok(layout),
                None if flags.has(ClassFlags::HAS_REFS | ClassFlags::BYREF_LIKE) => {
                    by_words(size, &runtime.pointers_in(class)?, &[])
                }
                None => by_words(size, &[], &[]),
            }
        })
    }
}

fn remembered<T: Clone>(
    known: &RefCell<HashMap<Class, T>>,
    class: Class,
    find: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let found = known.borrow().get(&class).cloned();
    found
        .map_or_else(|| find().inspect(|new| _ = known.borrow_mut().insert(class, new.clone())), Ok)
}

/// A last field, if the runtime has made a struct larger than its alignment calls for.
fn filler(leaves: &[(Leaf, u32)], size: u32) -> Option<Leaf> {
    let end = leaves.iter().map(|(leaf, _)| leaf.end()).max()?;
    let alignment = leaves.iter().map(|(leaf, _)| leaf.storage.bytes()).max()?;
    let fits = |it: &Storage| end + it.bytes() <= size && size.is_multiple_of(it.bytes());
    let storage = [Storage::I32, Storage::U16, Storage::U8].into_iter().find(fits)?;
    (end.next_multiple_of(alignment) < size && size - end < 8)
        .then(|| Leaf { offset: size - storage.bytes(), storage })
}

fn pointers(layout: &Layout) -> Vec<Leaf> {
    layout
        .leaves()
        .unwrap_or_default()
        .iter()
        .copied()
        .filter(|leaf| leaf.storage.is_pointer())
        .collect()
}

/// Whether the C convention gives each word of a small struct the register that the runtime does.
fn travels_as(layout: &Layout, float_words: &[bool]) -> bool {
    let leaves = layout.leaves().unwrap_or_default();
    let agrees = |(word, &is_float): (u32, &bool)| {
        let mut own = leaves.iter().filter(|leaf| leaf.offset / 8 == word).peekable();
        own.peek().is_some() && own.all(|leaf| leaf.storage.ty().is_float()) == is_float
    };
    leaves.iter().all(|leaf| leaf.is_aligned()) && (0..).zip(float_words).all(agrees)
}

/// A layout of just these pointers, in which every other byte matters. Those words that are said to
/// be floats are.
pub(crate) fn by_words(size: u32, pointers: &[Leaf], float_words: &[bool]) -> Result<Layout> {
    let integer = [Storage::I64, Storage::I32, Storage::U8]
        .into_iter()
        .find(|it| size.is_multiple_of(it.bytes()));
    let (mut runs, mut pointers): (Vec<(Leaf, u32)>, _) = (Vec::new(), pointers.iter().peekable());
    for offset in (0..size).step_by(8) {
        let storage = match pointers.next_if(|leaf| leaf.offset == offset) {
            Some(pointer) => pointer.storage,
            None if float_words.get(offset as usize / 8) == Some(&true) => Storage::F32,
            None => integer.expect("bytes divide anything"),
        };
        let count = (size - offset).min(8) / storage.bytes();
        match runs.last_mut().filter(|(leaf, _)| leaf.storage == storage) {
            Some((_, so_far)) => *so_far += count,
            None => runs.push((Leaf { offset, storage }, count)),
        }
    }
    layout_of(&runs)
        .and_then(|it| if it.size() == size { Ok(it) } else { decline("an oddly packed struct") })
}

/// It is named for its fields, so that types of one shape share a layout.
fn layout_of(runs: &[(Leaf, u32)]) -> Result<Layout> {
    let mut name = String::from("S");
    for (leaf, count) in runs.iter().take(8) {
        _ = if *count == 1 {
            write!(name, "_{}", leaf.storage)
        } else {
            write!(name, "_{}x{count}", leaf.storage)
        };
    }
    let fields =
        runs.iter().enumerate().fold(Layout::builder(name), |layout, (index, &(leaf, count))| {
            layout.array_at(format!("f{index}"), leaf.storage, count, leaf.offset)
        });
    fields
        .finish()
        .map_err(|error| Refusal::Declined(format!("a struct's field {}", error.cause).into()))
}

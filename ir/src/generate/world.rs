//! What all the functions of a program share: shapes of objects, symbols, and each other.

use std::sync::Arc;

use super::choices::Choices;
use super::kinds::{Kind, RUN, SCALARS, ShapeId, Span, elements};
use crate::host::TagScheme;
use crate::{
    Builder, Callee, Data, Element, Extern, Global, HeapConstant, Layout, LayoutBuilder, Module,
    Signature, Storage, Symbol, Trap, Type,
};

/// Every object starts with an `i64` to read, so that any ref can be put to the test.
pub(super) const STAMP: i32 = 0;
/// Then comes a ref, which links objects of all shapes.
pub(super) const NEXT: i32 = 8;
/// Then, in an array, its length.
pub(super) const LENGTH: i32 = 16;

/// The `i64` global that each function adds its checksum to.
pub(super) const CHECKSUM: &str = "checksum";
/// An `i64` global for hiding a value from the compiler.
pub(super) const OPAQUE: &str = "opaque";
/// Read-only numbers.
pub(super) const TABLE: &str = "table";
pub(super) const TABLE_BYTES: i32 = 64;

/// Adjacent elements in a layout.
#[derive(Clone, Copy, Debug)]
pub(super) struct Run {
    pub(super) offset: i32,
    pub(super) element: Storage,
    pub(super) count: i32,
}

/// A layout, and the parts of it that programs may read and write.
#[derive(Clone, Debug)]
pub(super) struct Shape {
    pub(super) layout: Layout,
    /// An array's tail comes last. It has at least [`RUN`] elements, and fewer than twice that.
    pub(super) runs: Vec<Run>,
}

impl Shape {
    /// Adds some runs to `layout`. They lie after `gap` bytes that nothing touches.
    pub(super) fn record(
        choices: &mut Choices<'_, '_>,
        mut layout: LayoutBuilder,
        gap: u32,
    ) -> Self {
        if gap > 0 {
            layout = layout.array("gap", Storage::U8, gap);
        }
        for n in 0..choices.within(1..=4) {
            layout = layout.array(format!("f{n}"), choices.element(), choices.count() as u32);
        }
        Self::new(layout)
    }

    fn new(layout: LayoutBuilder) -> Self {
        let layout = layout.finish().expect("the layout is valid");
        let run = |offset: u32, element: &Element, count| match *element {
            Element::Value(element) => Run { offset: offset as i32, element, count },
            Element::Struct(_) => unreachable!("a shape holds no structs"),
        };
        let fields =
            layout.fields().iter().filter(|f| !matches!(f.name.as_str(), "gap" | "length"));
        let tail = layout.tail().map(|tail| run(layout.size(), &tail.element, RUN));
        let runs = fields.map(|f| run(f.offset, &f.element, f.count as i32)).chain(tail).collect();
        Self { layout, runs }
    }

    /// The cell of the heap constant that has this shape.
    pub(super) fn constant(&self) -> Symbol {
        format!("the_{}", self.layout.name()).into()
    }
}

/// How to call a generated function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Interface {
    pub(super) signature: Arc<Signature>,
    pub(super) params: Vec<Kind>,
    pub(super) results: Vec<Kind>,
    /// Whether an `i32` comes before `params`, to say how many times it calls itself.
    pub(super) recurses: bool,
}

/// A function that later ones may call.
#[derive(Clone, Debug)]
pub(super) struct Routine {
    pub(super) name: Symbol,
    pub(super) interface: Interface,
    /// The most instructions in one activation, with all that it calls but itself.
    pub(super) steps: u64,
}

pub(super) struct World {
    pub(super) tags: TagScheme,
    /// An array of each element, then the records.
    pub(super) shapes: Vec<Shape>,
    /// The few shapes that this program prefers, so that its variables have kinds in common.
    favourites: Vec<ShapeId>,
    pub(super) routines: Vec<Routine>,
    pub(super) print: Callee,
    pub(super) collect: Callee,
    pub(super) call_back: Callee,
    /// A function that never returns.
    pub(super) fail: Callee,
}

/// The global that holds a value of type `ty`.
pub(super) fn global(ty: Type) -> Symbol {
    format!("global_{ty}").into()
}

impl World {
    pub(super) fn new(choices: &mut Choices<'_, '_>, tags: TagScheme) -> Self {
        let object = |name: String| {
            Layout::builder(name).field("stamp", Storage::I64).field("next", Storage::Ref)
        };
        let array = |element: Storage| {
            let fields = object(format!("Array_{element}")).field("length", Storage::I64);
            Shape::new(fields.tail("items", element, "length"))
        };
        let mut shapes: Vec<_> = elements().map(array).collect();
        let mut favourites = vec![Self::array_of(choices.element())];
        for n in 0..choices.within(1..=2) {
            favourites.push(ShapeId(shapes.len()));
            let gap = choices.weighted(&[(26, 0), (5, 104), (1, 4072)]);
            shapes.push(Shape::record(choices, object(format!("Record{n}")), gap));
        }

        let print = Signature::new([Type::I64], []).c();
        let call_back = Signature::new([Type::I64, Type::Ref], [Type::Ref]).c();
        Self {
            tags,
            shapes,
            favourites,
            routines: Vec::new(),
            print: Callee::new("print_i64", if choices.one_in(2) { print.no_gc() } else { print }),
            collect: Callee::new("collect", Signature::new([], []).c()),
            call_back: Callee::new("call_back", call_back),
            fail: Callee::new("fail", Signature::new([], []).no_return()),
        }
    }

    pub(super) fn array_of(element: Storage) -> ShapeId {
        ShapeId(elements().position(|other| other == element).expect("objects can hold it"))
    }

    pub(super) fn shape(&self, ShapeId(index): ShapeId) -> &Shape {
        &self.shapes[index]
    }

    pub(super) fn any_shape(&self, choices: &mut Choices<'_, '_>) -> ShapeId {
        choices.pick(&self.favourites)
    }

    /// The runs of the preferred shapes and of arrays that have at least `count` of `element`.
    pub(super) fn runs_of(&self, element: Storage, count: i32) -> Vec<(ShapeId, Run)> {
        let shapes = self.favourites.iter().copied().chain([Self::array_of(element)]);
        let runs = shapes.flat_map(|id| self.shape(id).runs.iter().map(move |&run| (id, run)));
        runs.filter(|(_, run)| run.element == element && run.count >= count).collect()
    }

    pub(super) fn any_kind(&self, choices: &mut Choices<'_, '_>) -> Kind {
        match choices.one_in(2) {
            true => self.pointer_kind(choices),
            false => Kind::Scalar(choices.pick(SCALARS)),
        }
    }

    pub(super) fn pointer_kind(&self, choices: &mut Choices<'_, '_>) -> Kind {
        match choices.below(7) {
            0 | 1 => Kind::Object(self.any_shape(choices)),
            2 => Kind::Ref,
            3 => Kind::Tagged,
            _ => Kind::Span(Span {
                element: choices.element(),
                count: choices.count(),
                past: choices.one_in(3),
                durable: choices.one_in(3),
            }),
        }
    }

    /// Kinds for `count` values. They are often of one class, to exhaust its registers.
    pub(super) fn kinds(&self, choices: &mut Choices<'_, '_>, count: usize) -> Vec<Kind> {
        let (class, only) = (choices.below(8), self.any_kind(choices));
        let kind = |_| match class {
            0..=2 => self.any_kind(choices),
            3 | 4 => self.pointer_kind(choices),
            5 => Kind::Scalar(choices.pick(&[Type::F64, Type::F32])),
            _ if choices.one_in(4) => self.any_kind(choices),
            _ => only,
        };
        (0..count).map(kind).collect()
    }

    /// A module that declares all that a function might mention.
    pub(super) fn declarations(&self, choices: &mut Choices<'_, '_>) -> Module {
        let import = |callee: &Callee| Extern {
            symbol: callee.symbol.clone(),
            signature: Some(callee.signature.clone()),
        };
        let externs = [&self.print, &self.collect, &self.call_back].map(import).into();

        let counter = |name: &str| Global {
            symbol: name.into(),
            ty: Type::I64,
            initial: 0,
            per_thread: false,
        };
        let mut globals = vec![counter(CHECKSUM), counter(OPAQUE)];
        for &ty in Type::SCALARS.iter().filter(|&&ty| ty != Type::Byref) {
            let initial = if ty.is_pointer() { 0 } else { choices.number(ty) };
            globals.push(Global { symbol: global(ty), ty, initial, per_thread: false });
        }

        let words = (0..TABLE_BYTES / 8).map(|_| choices.number(Type::I64));
        let table: Vec<u8> = words.flat_map(u64::to_le_bytes).collect();
        let constant = |shape: &Shape| {
            let tail = shape.layout.tail().map_or(Vec::new(), |tail| {
                let bytes = &table[..RUN as usize * tail.element.bytes() as usize];
                if tail.element.has_pointers() { vec![0; bytes.len()] } else { bytes.to_vec() }
            });
            HeapConstant { symbol: shape.constant(), layout: shape.layout.clone(), tail }
        };
        let heap_constants = self.shapes.iter().map(constant).collect();

        let mut fail = Builder::new(&self.fail.symbol, self.fail.signature.clone());
        fail.trap(Trap::Assertion);
        let functions = vec![fail.finish().expect("a lone trap is valid")];
        let data = vec![Data { symbol: TABLE.into(), bytes: table }];
        Module { functions, externs, globals, data, heap_constants }
    }
}

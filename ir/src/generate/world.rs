//! What all the functions of a program share: shapes of objects, structs, symbols, and each other.

use super::choices::Choices;
use super::interface::Interface;
use super::kinds::{Kind, RUN, SCALARS, ShapeId, Span, StructId, elements};
use super::structs::{self, Struct};
use crate::host::TagScheme;
use crate::{
    Builder, Callee, Data, Element, Extern, Global, HeapConstant, Layout, LayoutBuilder, Module,
    Param, Signature, Storage, Symbol, Trap, Type,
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

/// The most structs in one list of values.
const LISTED_STRUCTS: usize = 3;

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
    /// Its structs are in none. An array's tail comes last. It has at least [`RUN`] elements, and fewer than twice that.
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

    /// Adds a struct, a byte just after it and, unless they are large, a tail of more.
    fn holder(layout: LayoutBuilder, held: &Struct) -> Self {
        let layout = (layout.field("length", Storage::I64))
            .field("held", &held.layout)
            .field("guard", Storage::U8);
        Self::new(if held.is_modest() {
            layout.tail("items", &held.layout, "length")
        } else {
            layout
        })
    }

    fn new(layout: LayoutBuilder) -> Self {
        let layout = layout.finish().expect("the layout is valid");
        let run = |offset: u32, element: &Element, count| match *element {
            Element::Value(element) => Some(Run { offset: offset as i32, element, count }),
            Element::Struct(_) => None,
        };
        let fields =
            layout.fields().iter().filter(|f| !matches!(f.name.as_str(), "gap" | "length"));
        let tail = layout.tail().map(|tail| run(layout.size(), &tail.element, RUN));
        let runs = fields.map(|f| run(f.offset, &f.element, f.count as i32)).chain(tail);
        Self { runs: runs.flatten().collect(), layout }
    }

    /// The cell of the heap constant that has this shape.
    pub(super) fn constant(&self) -> Symbol {
        format!("the_{}", self.layout.name()).into()
    }
}

/// A function that later ones may call.
#[derive(Clone, Debug)]
pub(super) struct Routine {
    pub(super) name: Symbol,
    pub(super) interface: Interface,
    /// Whether exceptions may escape it.
    pub(super) throws: bool,
    pub(super) cost: Cost,
}

/// The most that one activation does, with all that it calls but itself.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cost {
    pub(super) steps: u64,
    /// How many exceptions escape a `finally` or `fault`.
    pub(super) restarts: u64,
}

impl Cost {
    pub(super) fn max(self, other: Self) -> Self {
        Self { steps: self.steps.max(other.steps), restarts: self.restarts.max(other.restarts) }
    }
}

pub(super) struct World {
    pub(super) tags: TagScheme,
    /// An array of each element, then the records, then the holders of structs.
    pub(super) shapes: Vec<Shape>,
    /// The few shapes that this program prefers, so that its variables have kinds in common.
    favourites: Vec<ShapeId>,
    /// The first is modest.
    pub(super) structs: Vec<Struct>,
    /// The globals of which each thread has its own.
    pub(super) thread_locals: Vec<Symbol>,
    pub(super) has_handlers: bool,
    /// An object that has no class, in the few programs that throw one.
    pub(super) classless: Option<Layout>,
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

/// Whether some [`global`] is accessed as `element`.
pub(super) fn has_global(element: Storage) -> bool {
    global_types().any(|ty| element == ty.into())
}

/// The types that have a [`global`].
pub(super) fn global_types() -> impl Iterator<Item = Type> {
    Type::SCALARS.iter().copied().filter(|&ty| ty != Type::Byref)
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

        let mut structs = Vec::new();
        for n in 0..choices.weighted(&[(1, 1), (2, 2), (2, 3)]) {
            let mut held = Struct::new(choices, &structs);
            if !held.layout.holds(Storage::Byref) {
                held.holder = Some(ShapeId(shapes.len()));
                shapes.push(Shape::holder(object(format!("Holder{n}")), &held));
            }
            favourites.extend(held.holder.filter(|_| held.is_modest() && choices.one_in(3)));
            structs.push(held);
        }
        let cells = global_types().map(global).chain([CHECKSUM.into()]);
        let thread_locals = cells.filter(|_| choices.one_in(4)).collect();

        let print = Signature::new([Type::I64], []).c();
        let call_back = Signature::new([Type::I64, Type::Ref], [Type::Ref]).c();
        Self {
            tags,
            shapes,
            favourites,
            structs,
            thread_locals,
            has_handlers: choices.below(3) > 0,
            classless: choices.one_in(6).then(|| {
                let first = choices.pick(&[Storage::Ref, Storage::Tagged]);
                Shape::new(Layout::builder("Classless").field("first", first)).layout
            }),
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

    pub(super) fn structure(&self, StructId(index): StructId) -> &Struct {
        &self.structs[index]
    }

    /// One of the structs that are `wanted`, of which there is at least one.
    pub(super) fn any_struct(
        &self,
        choices: &mut Choices<'_, '_>,
        wanted: impl Fn(&Struct) -> bool,
    ) -> StructId {
        choices.pick(&structs::ids(&self.structs, wanted))
    }

    /// How a value of some kind is passed.
    pub(super) fn param(&self, kind: Kind) -> Param {
        match kind {
            Kind::Struct(id) => (&self.structure(id).layout).into(),
            _ => kind.ty().into(),
        }
    }

    /// Whether [`Kind::durable`] has any values.
    pub(super) fn can_be_durable(&self, kind: Kind) -> bool {
        !matches!(kind, Kind::Record { id, .. } if self.structure(id).holder.is_none())
    }

    /// The nearest kind that can be one result among several.
    pub(super) fn result_like(&self, kind: Kind) -> Kind {
        let kind = if let Kind::Struct(id) = kind { Kind::record(id) } else { kind };
        if self.can_be_durable(kind) { kind.durable() } else { Kind::Byref }
    }

    /// The runs of the preferred shapes and of arrays that have at least `count` of `element`.
    pub(super) fn runs_of(&self, element: Storage, count: i32) -> Vec<(ShapeId, Run)> {
        let shapes = self.favourites.iter().copied().chain([Self::array_of(element)]);
        let runs = shapes.flat_map(|id| self.shape(id).runs.iter().map(move |&run| (id, run)));
        runs.filter(|(_, run)| run.element == element && run.count >= count).collect()
    }

    pub(super) fn any_kind(&self, choices: &mut Choices<'_, '_>) -> Kind {
        match choices.below(10) {
            0..=3 => Kind::Scalar(choices.pick(SCALARS)),
            4..=7 => self.pointer_kind(choices),
            8 => Kind::Scalar(Type::V128),
            _ => Kind::Struct(self.any_struct(choices, Struct::is_modest)),
        }
    }

    pub(super) fn pointer_kind(&self, choices: &mut Choices<'_, '_>) -> Kind {
        match choices.below(8) {
            0 | 1 => Kind::Object(self.any_shape(choices)),
            2 => Kind::Ref,
            3 => Kind::Tagged,
            4 => match Kind::record(self.any_struct(choices, Struct::is_modest)) {
                kind if self.can_be_durable(kind) && choices.one_in(3) => kind.durable(),
                kind => kind,
            },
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
            5 => Kind::Scalar(choices.weighted(&[(3, Type::F64), (3, Type::F32), (1, Type::V128)])),
            _ if choices.one_in(4) => self.any_kind(choices),
            _ => only,
        };
        let mut structs = 0;
        let ration = |kind| {
            let is_dear = matches!(kind, Kind::Struct(_) | Kind::Record { .. });
            structs += usize::from(is_dear);
            if is_dear && structs > LISTED_STRUCTS { Kind::Ref } else { kind }
        };
        (0..count).map(kind).map(ration).collect()
    }

    /// A module that declares all that a function might mention.
    pub(super) fn declarations(&self, choices: &mut Choices<'_, '_>) -> Module {
        let import = |callee: &Callee| Extern {
            symbol: callee.symbol.clone(),
            signature: Some(callee.signature.clone()),
        };
        let externs = [&self.print, &self.collect, &self.call_back].map(import).into();

        let cell = |symbol: Symbol, ty, initial| Global {
            per_thread: self.thread_locals.contains(&symbol),
            symbol,
            ty,
            initial,
        };
        let mut globals = [CHECKSUM, OPAQUE].map(|name| cell(name.into(), Type::I64, 0)).to_vec();
        for ty in global_types() {
            let initial = if ty.is_pointer() { 0 } else { choices.number(ty) };
            globals.push(cell(global(ty), ty, initial));
        }

        let words = (0..TABLE_BYTES / 8).map(|_| choices.number(Type::I64));
        let table: Vec<u8> = words.flat_map(u64::to_le_bytes).collect();
        let constant = |shape: &Shape| {
            let tail = shape.layout.tail().map_or(Vec::new(), |tail| {
                let bytes = if tail.element.has_pointers() { &[0] } else { &table[..] };
                let length = RUN as usize * tail.element.bytes() as usize;
                bytes.iter().copied().cycle().take(length).collect()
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

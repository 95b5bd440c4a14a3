//! Random structs, unions and packed structs, as layouts and as C declarations.

use std::fmt::Write;

use fastrand::Rng;
use rootwise::ir::Storage::{self, *};
use rootwise::ir::{Element, Layout};

const INTEGERS: &[Storage] = &[I8, U8, I16, U16, I32, I64];
const SCALARS: &[Storage] = &[I8, U8, I16, U16, I32, I64, F32, F64, F32, F64];
const ANY: &[Storage] = &[U8, I16, I32, I64, F32, F64, F32, F64, Ref, Ref, Byref, Tagged, V128];

/// Makes the structs of one case, and keeps their declarations.
pub(super) struct Shapes<'a> {
    pub(super) rng: &'a mut Rng,
    pub(super) seed: u64,
    pub(super) count: usize,
    pub(super) in_c: String,
}

impl Shapes<'_> {
    pub(super) fn any(&mut self) -> Layout {
        // Most of the rules are about small structs, and floats among them.
        let mixes: [&[Storage]; 9] =
            [ANY, ANY, ANY, &[F32], &[F64], &[F32, F64], &[F32, I32, U8], INTEGERS, &[V128]];
        let mix = mixes[self.rng.usize(..mixes.len())];
        self.aggregate(mix, 2)
    }

    fn aggregate(&mut self, mix: &[Storage], depth: u32) -> Layout {
        let fields = [1, 1, 2, 2, 2, 2, 3, 3, 4, 5][self.rng.usize(..10)];
        match self.rng.u8(..12) {
            0 => {
                let scalars: Vec<_> = mix.iter().copied().filter(|it| !it.is_pointer()).collect();
                let members = (0..fields.min(3)).map(|_| self.member(&scalars, depth)).collect();
                self.declare("union", members)
            }
            // After one byte, the next field is misaligned.
            1 => {
                let wide = SCALARS[self.rng.usize(2..SCALARS.len())];
                let mut members = vec![(U8.into(), 1), (wide.into(), 1)];
                members.extend((2..fields).map(|_| self.member(SCALARS, depth)));
                self.declare("struct __attribute__((packed))", members)
            }
            _ => {
                let members = (0..fields).map(|_| self.member(mix, depth)).collect();
                self.declare("struct", members)
            }
        }
    }

    fn member(&mut self, mix: &[Storage], depth: u32) -> (Element, u32) {
        let count = if self.rng.u8(..6) == 0 { self.rng.u32(2..=4) } else { 1 };
        match depth > 0 && self.rng.u8(..7) == 0 {
            true => (Element::Struct(self.aggregate(mix, depth - 1)), count.min(2)),
            false => (mix[self.rng.usize(..mix.len())].into(), count),
        }
    }

    /// The C compiler confirms each size, alignment and offset.
    fn declare(&mut self, keyword: &str, members: Vec<(Element, u32)>) -> Layout {
        self.count += 1;
        let name = format!("S{}_{}", self.seed, self.count);
        let (mut builder, mut body, mut end) = (Layout::builder(name.as_str()), String::new(), 0);
        let declared = members.len();
        for (index, (element, count)) in members.iter().cloned().enumerate() {
            let (field, bytes) = (format!("f{index}"), element.bytes() * count);
            let array = if count == 1 && index % 2 == 0 { "" } else { &format!("[{count}]") };
            write!(body, "{} {field}{array}; ", type_name(&element)).unwrap();
            builder = match keyword {
                "struct" => builder.array(field, element, count),
                "union" => builder.array_at(field, element, count, 0),
                _ => builder.array_at(field, element, count, end),
            };
            end += bytes;
        }
        // Only an overlap makes a layout a union.
        if let ("union", [(only, count)]) = (keyword, &members[..]) {
            builder = builder.array_at("again", only.clone(), *count, 0);
        }
        let layout = builder.finish().unwrap();
        let (size, alignment) = (layout.size(), layout.alignment());
        let mut facts = format!("sizeof({name}) == {size} && _Alignof({name}) == {alignment}");
        for field in &layout.fields()[..declared] {
            write!(facts, " && __builtin_offsetof({name}, {}) == {}", field.name, field.offset)
                .unwrap();
        }
        writeln!(self.in_c, "typedef {keyword} {{ {body}}} {name};").unwrap();
        writeln!(self.in_c, "_Static_assert({facts}, \"{name}\");").unwrap();
        layout
    }
}

pub(super) fn type_name(element: &Element) -> &str {
    match element {
        Element::Value(storage) => storage.name(),
        Element::Struct(layout) => layout.name().as_str(),
    }
}

/// Each value in `element`, with its offset. It is worked out here, and not taken from the layout.
pub(super) fn values(element: &Element) -> Vec<(u32, Storage)> {
    let layout = match element {
        Element::Value(storage) => return vec![(0, *storage)],
        Element::Struct(layout) => layout,
    };
    let mut all = Vec::new();
    for field in layout.fields() {
        for index in 0..field.count {
            let start = field.offset + index * field.element.bytes();
            all.extend(values(&field.element).into_iter().map(|(at, it)| (start + at, it)));
        }
    }
    all
}

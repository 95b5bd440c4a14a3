//! Layouts of structs, at the edges where conventions and copies change.
//!
//! Only scalars overlap. So two structs of one layout are the same struct or lie apart, and any may
//! be copied onto any other.

use super::choices::Choices;
use super::kinds::{ShapeId, StructId, elements};
use crate::{Element, Layout, LayoutBuilder, Leaf, Storage};

/// A larger struct is dear to move, so few programs have one and few statements touch it.
pub(super) const MODEST_BYTES: u32 = 400;

/// The most values of one struct that programs read and write.
const PROBES: usize = 6;

#[derive(Clone, Debug)]
pub(super) struct Struct {
    pub(super) layout: Layout,
    /// The values that programs read and write, among them the first and the last.
    pub(super) probes: Vec<Leaf>,
    /// The shape of the objects that hold it, unless it has a byref.
    pub(super) holder: Option<ShapeId>,
}

impl Struct {
    /// A struct that may contain `earlier` ones.
    pub(super) fn new(choices: &mut Choices<'_, '_>, earlier: &[Self]) -> Self {
        let name = format!("Struct{}", earlier.len());
        let inner = choices.among(earlier.iter().filter(|it| it.is_modest())).map(|it| &it.layout);
        let mut plan = Plan { choices, layout: Layout::builder(name.as_str()), fields: 0, inner };
        plan = plan.choices.weighted::<fn(_) -> _>(&[
            (16, Plan::mixed),
            (10, Plan::pair),
            (8, Plan::homogeneous),
            (6, Plan::odd),
            (5, Plan::packed),
            (5, Plan::union),
            (8, Plan::long),
            (4 * usize::from(!earlier.is_empty()), Plan::huge),
            (40 * usize::from(inner.is_some()), Plan::nested),
        ])(plan);
        let layout = plan.layout.finish().expect("the layout is valid");
        Self { probes: probes(choices, &layout), layout, holder: None }
    }

    pub(super) fn is_modest(&self) -> bool {
        self.layout.size() <= MODEST_BYTES
    }

    /// Whether writing the probes writes it all.
    pub(super) fn is_all_probes(&self) -> bool {
        self.layout.leaves() == Some(&self.probes)
    }

    /// About how many instructions it takes to move.
    pub(super) fn weight(&self) -> u64 {
        (self.layout.size() / 8).into()
    }
}

/// Whether `outer` is `wanted`, or has it inside.
pub(super) fn contains(outer: &Layout, wanted: &Layout) -> bool {
    outer == wanted || outer.fields().iter().any(|field| leads_to(&field.element, wanted))
}

pub(super) fn leads_to(element: &Element, wanted: &Layout) -> bool {
    matches!(element, Element::Struct(inner) if contains(inner, wanted))
}

/// The ids of the structs that are `wanted`.
pub(super) fn ids(all: &[Struct], wanted: impl Fn(&Struct) -> bool) -> Vec<StructId> {
    (0..all.len()).filter(|&index| wanted(&all[index])).map(StructId).collect()
}

fn probes(choices: &mut Choices<'_, '_>, layout: &Layout) -> Vec<Leaf> {
    if let Some(leaves) = layout.leaves().filter(|leaves| leaves.len() <= PROBES) {
        return leaves.to_vec();
    }
    let mut probes = vec![leaf(layout, &mut |_| 0), leaf(layout, &mut |count| count - 1)];
    probes.extend((2..PROBES).map(|_| leaf(layout, &mut |count| choices.below(count))));
    probes.sort_unstable_by_key(|leaf| (leaf.offset, leaf.storage as u8));
    probes.dedup();
    probes
}

/// The value that is reached if `choose` picks each field and each element on the way.
fn leaf(layout: &Layout, choose: &mut dyn FnMut(usize) -> usize) -> Leaf {
    let field = &layout.fields()[choose(layout.fields().len())];
    let offset = field.offset + choose(field.count as usize) as u32 * field.element.bytes();
    match &field.element {
        &Element::Value(storage) => Leaf { offset, storage },
        Element::Struct(inner) => {
            let leaf = leaf(inner, choose);
            Leaf { offset: offset + leaf.offset, ..leaf }
        }
    }
}

/// A layout in the making.
struct Plan<'a, 'input, 'data> {
    choices: &'a mut Choices<'input, 'data>,
    layout: LayoutBuilder,
    fields: usize,
    inner: Option<&'a Layout>,
}

impl Plan<'_, '_, '_> {
    fn add(self, element: impl Into<Element>, count: u32) -> Self {
        let layout = self.layout.array(format!("f{}", self.fields), element, count);
        Self { layout, fields: self.fields + 1, ..self }
    }

    fn add_at(self, element: impl Into<Element>, offset: u32) -> Self {
        let layout = self.layout.array_at(format!("f{}", self.fields), element, 1, offset);
        Self { layout, fields: self.fields + 1, ..self }
    }

    fn add_any(self) -> Self {
        let element = if self.choices.one_in(10) { Storage::Byref } else { self.choices.element() };
        let count = self.choices.weighted(&[(6, 1), (1, 2), (1, 3)]);
        self.add(element, count)
    }

    fn perhaps_add_any(self) -> Self {
        if self.choices.one_in(2) { self.add_any() } else { self }
    }

    fn number(&mut self) -> Storage {
        self.choices.among(elements().filter(|it| !it.is_pointer())).expect("there are numbers")
    }

    fn mixed(self) -> Self {
        (0..self.choices.within(1..=4)).fold(self, |plan, _| plan.add_any())
    }

    /// A float and something else, which conventions split between classes of register.
    fn pair(self) -> Self {
        let mut both = [self.choices.pick(&[Storage::F64, Storage::F32]), self.choices.element()];
        both.rotate_left(self.choices.below(2));
        self.add(both[0], 1).add(both[1], 1)
    }

    /// Floats or vectors of one type, up to one more than travel in registers.
    fn homogeneous(self) -> Self {
        let element = self.choices.pick(&[Storage::F32, Storage::F64, Storage::V128]);
        let count = self.choices.within(1..=5) as u32;
        match self.choices.one_in(2) {
            true => self.add(element, count),
            false => (0..count).fold(self, |plan, _| plan.add(element, 1)),
        }
    }

    /// A size that no one access has.
    fn odd(self) -> Self {
        let (element, counts): (_, &[u32]) = match self.choices.below(4) {
            0 | 1 => (Storage::U8, &[3, 5, 6, 7, 9, 11, 13, 15, 17, 23]),
            2 => (Storage::I16, &[3, 5, 7, 9]),
            _ => (Storage::I32, &[3, 5]),
        };
        let count = self.choices.pick(counts);
        self.add(element, count)
    }

    /// Numbers with no regard for alignment, and gaps that nothing explains.
    fn packed(mut self) -> Self {
        let mut end = 0;
        for _ in 0..self.choices.within(2..=3) {
            let element = match self.inner {
                Some(inner) if !inner.has_pointers() && self.choices.one_in(3) => inner.into(),
                _ => Element::from(self.number()),
            };
            let offset = end + self.choices.weighted(&[(5, 0), (2, 1), (1, 8)]);
            end = offset + element.bytes();
            self = self.add_at(element, offset);
        }
        self.perhaps_add_any()
    }

    fn union(mut self) -> Self {
        for _ in 0..self.choices.within(2..=3) {
            let (element, offset) = (self.number(), self.choices.pick(&[0, 0, 0, 4, 4, 8, 1, 2]));
            self = self.add_at(element, offset);
        }
        self.perhaps_add_any()
    }

    /// On either side of what is unrolled, of what is promoted, and of what lists its leaves.
    fn long(self) -> Self {
        let (element, counts): (_, &[u32]) = match self.choices.below(3) {
            0 => (Storage::U8, &[16, 17, 64, 71, 72, 127, 128, 129, 143, 144, 159]),
            1 => (self.choices.pick(&[Storage::I64, Storage::F64, Storage::I32]), &[8, 9, 16, 17]),
            _ => (self.choices.pick(&[Storage::Ref, Storage::Tagged]), &[7, 8, 9, 15, 16, 17]),
        };
        let count = self.choices.pick(counts);
        self.add(element, count).perhaps_add_any()
    }

    fn nested(self) -> Self {
        let inner = self.inner.expect("it is chosen only if there is one");
        let count = self.choices.pick(&[1, 1, 1, 2, 2, 3, 8, 9]).min(MODEST_BYTES / inner.size());
        self.perhaps_add_any().add(inner, count).perhaps_add_any()
    }

    /// On either side of what a loop moves without a poll. Loops over rows have loops inside.
    fn huge(self) -> Self {
        let element = match self.choices.below(4) {
            0 => self.choices.element().into(),
            _ => {
                let [pointers, bytes] = [[9, 1, 2], [149, 150, 3]].map(|it| self.choices.pick(&it));
                let row = Layout::builder(format!("Row_{pointers}_{bytes}"))
                    .array("pointers", Storage::Ref, pointers)
                    .array("bytes", Storage::U8, bytes);
                Element::Struct(row.finish().expect("the layout is valid"))
            }
        };
        let count = self.choices.pick(&[4400, 4400, 4400, 4096]) / element.bytes();
        self.add(element, count).perhaps_add_any()
    }
}

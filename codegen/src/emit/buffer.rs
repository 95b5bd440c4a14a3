//! The code buffer: bytes, labels, branches and the data that follows the code.
//!
//! A branch's size depends on offsets that depend on other branches, so branches are kept beside
//! the bytes until the end, and nothing learns an offset before then. A place in the code is a
//! [`Mark`]: so many bytes and so many branches from the start.
//!
//! Relaxation starts with every branch at its longest and shrinks those that can. Shrinking only
//! brings targets nearer, so the sizes are valid after any round, and a fixed number of rounds
//! keeps the cost linear.

use std::ops::Range;

use cranelift_entity::{PrimaryMap, entity_impl};
use hashbrown::HashMap;
use rootwise_ir::Symbol;

use crate::{Relocation, RelocationKind};

/// A jump to a label, or some other use of one, in whichever form reaches.
pub trait Branch: Copy + Send {
    /// The jump that is always taken.
    const ALWAYS: Self;

    /// The most bytes that a function may take, so that the longest forms reach across it.
    const LIMIT: u32 = 1 << 30;

    /// The size of the shortest form that reaches `distance` bytes from its own start, and so any
    /// nearer target in the same direction.
    fn size(self, distance: i64) -> u8;

    /// Whether a far form may jump to its own end, as the opposite branch over a longer jump does.
    fn may_skip(self) -> bool {
        false
    }

    /// Appends the form that has `size` bytes.
    fn encode(self, distance: i64, size: u8, out: &mut Vec<u8>);
}

/// Whether `value` is a signed number of `width` bits.
#[inline]
pub const fn fits(value: i64, width: u32) -> bool {
    matches!(value >> (width - 1), 0 | -1)
}

/// A name for a place in the code or its data, which may be used before it is bound.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Label(u32);
entity_impl!(Label, "label");

/// A place in the code, before offsets are known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Mark {
    bytes: u32,
    branches: u32,
}

impl Mark {
    /// The place so many bytes earlier, within the branch that it follows.
    pub(crate) fn back(self, bytes: u8) -> Self {
        Self { bytes: self.bytes.wrapping_sub(bytes.into()), ..self }
    }
}

#[derive(Debug)]
struct PendingBranch<B> {
    /// How many bytes precede it, not counting branches.
    at: u32,
    target: Label,
    branch: B,
    size: u8,
}

/// A field that needs the address of `T`: a label, or a symbol.
#[derive(Debug)]
struct Fixup<T> {
    at: Mark,
    kind: RelocationKind,
    target: T,
    addend: i32,
}

/// Machine code under construction.
#[derive(Debug)]
pub struct Buffer<B> {
    bytes: Vec<u8>,
    branches: Vec<PendingBranch<B>>,
    labels: PrimaryMap<Label, Option<Mark>>,
    last_label: Option<Mark>,
    fixups: Vec<Fixup<Label>>,
    relocations: Vec<Fixup<Symbol>>,
    /// The upper half of a vector has no label.
    literals: Vec<(Option<Label>, u64)>,
    literal_labels: HashMap<u64, Label>,
    wide_literal_labels: HashMap<u128, Label>,
    /// Each jump table's stretch of `table_entries`.
    tables: Vec<(Label, Range<usize>)>,
    table_entries: Vec<Label>,
    /// The bytes that the first n branches take, once they are sized.
    branch_bytes: Vec<u32>,
    /// Where the instructions end, and then the veneers.
    text_end: Mark,
    veneers_end: u32,
}

impl<B> Default for Buffer<B> {
    fn default() -> Self {
        Self {
            bytes: Vec::new(),
            branches: Vec::new(),
            labels: PrimaryMap::new(),
            last_label: None,
            fixups: Vec::new(),
            relocations: Vec::new(),
            literals: Vec::new(),
            literal_labels: HashMap::new(),
            wide_literal_labels: HashMap::new(),
            tables: Vec::new(),
            table_entries: Vec::new(),
            branch_bytes: Vec::new(),
            text_end: Mark { bytes: 0, branches: 0 },
            veneers_end: 0,
        }
    }
}

impl<B: Branch> Buffer<B> {
    /// Appends a byte.
    #[inline]
    pub fn byte(&mut self, byte: u8) {
        self.bytes.push(byte);
    }

    /// Appends bytes.
    #[inline]
    pub fn bytes<const N: usize>(&mut self, bytes: [u8; N]) {
        self.bytes.extend_from_slice(&bytes);
    }

    /// Makes a label.
    #[inline]
    pub fn label(&mut self) -> Label {
        self.labels.push(None)
    }

    /// Makes a label for a place so many bytes before the first.
    pub(crate) fn label_before(&mut self, distance: u32) -> Label {
        self.labels.push(Some(Mark { bytes: distance.wrapping_neg(), branches: 0 }))
    }

    /// Binds a label to the next instruction.
    #[inline]
    pub fn bind(&mut self, label: Label) {
        self.last_label = Some(self.mark());
        self.labels[label] = self.last_label;
    }

    /// Appends a branch.
    #[inline]
    pub fn branch(&mut self, branch: B, target: Label) {
        let (at, size) = (self.bytes.len() as u32, branch.size((B::LIMIT - 1).into()));
        self.branches.push(PendingBranch { at, target, branch, size });
    }

    /// Says that the field which starts here needs a label's address plus `addend`.
    pub fn refer_to_label(&mut self, kind: RelocationKind, target: Label, addend: i32) {
        self.fixups.push(Fixup { at: self.mark(), kind, target, addend });
    }

    /// Says that the field which starts here needs a symbol's address plus `addend`.
    pub fn refer_to_symbol(&mut self, kind: RelocationKind, target: &Symbol, addend: i32) {
        self.relocations.push(Fixup { at: self.mark(), kind, target: target.clone(), addend });
    }

    /// The label of eight aligned bytes that hold `bits`.
    pub fn literal(&mut self, bits: u64) -> Label {
        *self.literal_labels.entry(bits).or_insert_with(|| {
            let label = self.labels.push(None);
            self.literals.push((Some(label), bits));
            label
        })
    }

    /// The label of sixteen bytes, aligned to eight, that hold `bits`.
    pub fn wide_literal(&mut self, bits: u128) -> Label {
        *self.wide_literal_labels.entry(bits).or_insert_with(|| {
            let label = self.labels.push(None);
            self.literals.extend([(Some(label), bits as u64), (None, (bits >> 64) as u64)]);
            label
        })
    }

    /// The label of a table of 32-bit distances from its own start to each of `targets`.
    pub(crate) fn jump_table(&mut self, targets: impl Iterator<Item = Label>) -> Label {
        let (label, start) = (self.label(), self.table_entries.len());
        self.table_entries.extend(targets);
        self.tables.push((label, start..self.table_entries.len()));
        label
    }

    #[inline]
    pub(crate) fn mark(&self) -> Mark {
        Mark { bytes: self.bytes.len() as u32, branches: self.branches.len() as u32 }
    }

    /// Whether a jump can arrive at the next instruction, as far as is known yet.
    pub(crate) fn is_at_label(&self) -> bool {
        let skips_to_here = |last: &PendingBranch<B>| {
            last.at as usize == self.bytes.len() && last.branch.may_skip()
        };
        self.last_label == Some(self.mark()) || self.branches.last().is_some_and(skips_to_here)
    }

    /// Says that only veneers follow.
    pub(crate) fn end_text(&mut self) {
        self.text_end = self.mark();
    }

    pub(crate) fn clear(&mut self) {
        self.bytes.clear();
        self.branches.clear();
        self.labels.clear();
        self.last_label = None;
        self.fixups.clear();
        self.relocations.clear();
        self.literals.clear();
        self.literal_labels.clear();
        self.wide_literal_labels.clear();
        self.tables.clear();
        self.table_entries.clear();
    }

    /// Sizes the branches in so many rounds, and appends the code and its data to `out`, whose end is aligned.
    pub(crate) fn finish(
        &mut self,
        rounds: u32,
        out: &mut Vec<u8>,
        relocations: &mut Vec<Relocation>,
    ) -> Result<(), String> {
        let start = out.len();
        let data_bytes = 8 + 8 * self.literals.len() + 4 * self.table_entries.len();
        let branch_bytes: usize =
            self.branches.iter().map(|pending| usize::from(pending.size)).sum();
        if start + self.bytes.len() + branch_bytes + data_bytes > B::LIMIT as usize {
            return Err(format!("its code passes the limit of {} bytes", B::LIMIT));
        }
        // The data is at its farthest, too, until its padding is known.
        self.place_data(Mark { bytes: self.bytes.len() as u32 + 8, ..self.mark() });
        self.sum_branches();
        for _ in 0..rounds {
            if !self.shrink_branches() {
                break;
            }
            self.sum_branches();
        }
        self.veneers_end = self.offset(self.mark());
        let data_start = match (self.literals.is_empty(), self.tables.is_empty()) {
            (true, true) => self.veneers_end,
            (true, false) => self.veneers_end.next_multiple_of(4),
            (false, _) => self.veneers_end.next_multiple_of(8),
        };
        // With no branches counted, a mark is a final offset.
        self.place_data(Mark { bytes: data_start, branches: 0 });

        out.reserve(self.veneers_end as usize + data_bytes);
        let mut copied = 0;
        for &PendingBranch { at, target, branch, size } in &self.branches {
            out.extend_from_slice(&self.bytes[copied..at as usize]);
            branch.encode(self.distance(target, (out.len() - start) as u32), size, out);
            copied = at as usize;
        }
        out.extend_from_slice(&self.bytes[copied..]);
        out.resize(start + data_start as usize, 0);
        self.append_data(out);

        for &Fixup { at, kind, target, addend } in &self.fixups {
            let place = start + self.offset(at) as usize;
            let distance = self.distance(target, self.offset(at)) + i64::from(addend);
            kind.apply(
                &mut out[place..],
                place as u64,
                (place as u64).wrapping_add_signed(distance),
            )
            .expect("the size was limited");
        }
        relocations.extend(self.relocations.drain(..).map(|Fixup { at, kind, target, addend }| {
            let offset = start as u32 + at.bytes + self.branch_bytes[at.branches as usize];
            Relocation { offset, kind, symbol: target, addend }
        }));
        Ok(())
    }

    /// How far a label lies after an offset.
    #[inline]
    fn distance(&self, label: Label, from: u32) -> i64 {
        self.label_offset(label).wrapping_sub(from).cast_signed().into()
    }

    fn sum_branches(&mut self) {
        self.branch_bytes.clear();
        self.branch_bytes.push(0);
        let mut total = 0;
        self.branch_bytes.extend(self.branches.iter().map(|pending| {
            total += u32::from(pending.size);
            total
        }));
    }

    fn shrink_branches(&mut self) -> bool {
        let mut shrank = false;
        for index in 0..self.branches.len() {
            let PendingBranch { at, target, branch, size } = self.branches[index];
            let start = at + self.branch_bytes[index];
            self.branches[index].size = branch.size(self.distance(target, start));
            shrank |= self.branches[index].size < size;
        }
        shrank
    }

    fn place_data(&mut self, mut next: Mark) {
        let literals = self.literals.iter().map(|&(label, _)| (label, 8));
        let tables =
            self.tables.iter().map(|(label, entries)| (Some(*label), 4 * entries.len() as u32));
        for (label, bytes) in literals.chain(tables) {
            label.into_iter().for_each(|label| self.labels[label] = Some(next));
            next.bytes += bytes;
        }
    }

    fn append_data(&self, out: &mut Vec<u8>) {
        out.extend(self.literals.iter().flat_map(|(_, bits)| bits.to_le_bytes()));
        for (label, targets) in self.tables() {
            let distance = |&to| self.label_offset(to) as i32 - self.label_offset(label) as i32;
            out.extend(targets.iter().flat_map(|target| distance(target).to_le_bytes()));
        }
    }
}

/// What is known once the buffer is finished.
impl<B> Buffer<B> {
    #[inline]
    pub(crate) fn offset(&self, mark: Mark) -> u32 {
        mark.bytes.wrapping_add(self.branch_bytes[mark.branches as usize])
    }

    #[inline]
    pub(crate) fn label_offset(&self, label: Label) -> u32 {
        self.offset(self.labels[label].expect("every label that is used gets bound"))
    }

    /// The size of the instructions, without the veneers and the data.
    pub(crate) fn text_len(&self) -> u32 {
        self.offset(self.text_end)
    }

    pub(crate) fn veneers_end(&self) -> u32 {
        self.veneers_end
    }

    pub(crate) fn literals(&self) -> &[(Option<Label>, u64)] {
        &self.literals
    }

    pub(crate) fn tables(&self) -> impl Iterator<Item = (Label, &[Label])> {
        self.tables.iter().map(|(label, entries)| (*label, &self.table_entries[entries.clone()]))
    }
}

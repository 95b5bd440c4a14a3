//! Block copies and clears.
//!
//! Each pointer moves whole, as a value of its own type and with its barriers, so a collection may
//! start anywhere in a copy: no pointer is ever in a vector or an integer, and no address is
//! adjusted, since a loop advances only an index. Only the scalars in between move in wider chunks.

use super::homes::{Home, integers};
use super::{Refusal, Rewriter};
use crate::limits;
use crate::{Binary, Condition, Element, Field, Layout, Leaf, Op, Scale, Storage, Type, Value};

/// More elements than this are moved by a loop.
const UNROLLED: u32 = 8;

/// A loop that moves more bytes than this polls.
const UNPOLLED_BYTES: u32 = 4096;

/// Where bytes go, and where they come from unless they are zero.
#[derive(Clone, Copy)]
struct Ends {
    to: Home,
    from: Option<Home>,
    /// What the loops around add to both, in bytes.
    index: Option<Value>,
    moves_scalars: bool,
    moves_pointers: bool,
}

impl Ends {
    fn new(to: Home, from: Option<Home>) -> Self {
        Self { to, from, index: None, moves_scalars: true, moves_pointers: true }
    }

    fn at(self, bytes: u32) -> Self {
        Self { to: self.to.at(bytes), from: self.from.map(|from| from.at(bytes)), ..self }
    }

    fn indexed(self, index: Value) -> Self {
        let add = |home: Home| home.with_address(|address| address.indexed(index, Scale::One));
        Self { to: add(self.to), from: self.from.map(add), index: Some(index), ..self }
    }
}

type Body<'b, 'a> = &'b dyn Fn(&mut Rewriter<'a>, Ends) -> Result<(), Refusal>;

impl<'a> Rewriter<'a> {
    /// Copies a struct, or clears it if there is nothing to copy `from`.
    pub(super) fn copy(
        &mut self,
        layout: &Layout,
        to: Home,
        from: Option<Home>,
    ) -> Result<(), Refusal> {
        let ends = Ends::new(to, from);
        self.moves_left += limits::FREE_MOVES;
        let is_promoted = |home| matches!(home, Home::Variables(..));
        match layout.leaves().filter(|_| is_promoted(to) || from.is_some_and(is_promoted)) {
            Some(leaves) => self.move_leaves(leaves.iter().copied(), ends),
            None => self.move_struct(layout, ends),
        }
    }

    /// Clears a struct's pointers, and leaves its scalars.
    pub(super) fn clear_pointers(&mut self, layout: &Layout, to: Home) -> Result<(), Refusal> {
        self.moves_left += limits::FREE_MOVES;
        self.move_struct(layout, Ends { moves_scalars: false, ..Ends::new(to, None) })
    }

    /// The other way round.
    pub(super) fn clear_scalars(&mut self, layout: &Layout, to: Home) -> Result<(), Refusal> {
        self.moves_left += limits::FREE_MOVES;
        self.move_struct(layout, Ends { moves_pointers: false, ..Ends::new(to, None) })
    }

    fn move_struct(&mut self, layout: &Layout, ends: Ends) -> Result<(), Refusal> {
        let mut done = 0;
        for field @ Field { offset, element, count, .. } in layout.pointer_fields() {
            self.move_scalars(offset - done, ends.at(done))?;
            if ends.moves_pointers || matches!(element, Element::Struct(_)) {
                self.repeat(
                    *count,
                    element.bytes(),
                    ends.at(*offset),
                    &|this, ends| match element {
                        Element::Value(storage) => this.move_value(*storage, ends),
                        Element::Struct(inner) => this.move_struct(inner, ends),
                    },
                )?;
            }
            done = field.end();
        }
        self.move_scalars(layout.size() - done, ends.at(done))
    }

    fn move_scalars(&mut self, bytes: u32, ends: Ends) -> Result<(), Refusal> {
        if !ends.moves_scalars {
            return Ok(());
        }
        let chunk = if self.platform.has_vectors() { Storage::V128 } else { Storage::I64 };
        let (chunks, rest) = (bytes / chunk.bytes(), bytes % chunk.bytes());
        self.repeat(chunks, chunk.bytes(), ends, &|this, ends| this.move_value(chunk, ends))?;
        self.move_leaves(integers(rest), ends.at(bytes - rest))
    }

    fn move_leaves(
        &mut self,
        mut all: impl Iterator<Item = Leaf>,
        ends: Ends,
    ) -> Result<(), Refusal> {
        all.try_for_each(|leaf| self.move_value(leaf.storage, ends.at(leaf.offset)))
    }

    fn move_value(&mut self, storage: Storage, ends: Ends) -> Result<(), Refusal> {
        self.moves_left = self.moves_left.checked_sub(1).ok_or(
            "this function copies too many fields one by one; an array would be copied by a loop",
        )?;
        let value = match ends.from {
            Some(from) => self.read(from, storage)?,
            None => self.zero(storage.ty()),
        };
        self.write(ends.to, storage, value)
    }

    /// Does `body` for each of `count` elements, `stride` bytes apart.
    fn repeat(
        &mut self,
        count: u32,
        stride: u32,
        ends: Ends,
        body: Body<'_, 'a>,
    ) -> Result<(), Refusal> {
        let bytes = count * stride;
        // A no-GC region ends in its own block. The validator has bounded what it may copy.
        if count == 1 || (count <= UNROLLED && bytes <= Layout::SMALL) || self.open_regions > 0 {
            return (0..count).try_for_each(|index| body(self, ends.at(index * stride)));
        }
        let (start, end) = match ends.index {
            Some(outer) => (outer, self.with_int(Binary::Add, outer, bytes.into())),
            None => (self.zero(Type::I64), self.int(Type::I64, bytes.into())),
        };
        let (again, done) = (self.new_block(), self.new_block());
        let index = self.function.add_param(again, Type::I64);
        let enter = self.function.add_edges([(again, &[start][..])]);
        self.effect(Op::Jump(enter));

        self.continue_in(again);
        if bytes > UNPOLLED_BYTES && self.adds_polls {
            self.poll()?;
        }
        body(self, ends.indexed(index))?;
        let next = self.with_int(Binary::Add, index, stride.into());
        let goes_on = self.compare(Condition::UnsignedLt, next, end);
        let edges = self.function.add_edges([(again, &[next][..]), (done, &[])]);
        self.effect(Op::Branch(goes_on, edges));
        self.continue_in(done);
        Ok(())
    }
}

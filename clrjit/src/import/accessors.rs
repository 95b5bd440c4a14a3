//! Accessors, which are imported in the place of their calls.
//!
//! Most calls that are worth inlining are of a getter, a setter, a small constructor or a wrapper. Such
//! an *accessor* has no control flow, so its instructions can simply go on with the caller's stack. That
//! takes a fraction of the inliner's time, and leaves nothing to clean up: no struct is copied to be
//! passed or returned, and no generic context is looked up unless it is used.
//!
//! The arguments stay on the stack, under the accessor's own items, so that a borrowed struct among
//! them is still [settled](Importer::settle) before any write.

use std::cell::Cell;

use rootwise::ir::Type;

use super::calls::Site;
use super::generics::{Frame, Hidden};
use super::stack::{Item, underflow, wrapped};
use super::{Body, Importer};
use crate::knowledge::Callee;
use crate::outcome::{Result, invalid};
use crate::types::Ty;

/// The most accessors one within another.
const DEPTH: u32 = 5;

impl Importer<'_> {
    /// The body of `callee`, if it is to be expanded here.
    pub(super) fn accessor<'c>(&self, callee: &'c Callee) -> Option<&'c Body> {
        let is_wanted = self.output.expands && !self.is_throwing && self.frame.depth < DEPTH;
        let source = is_wanted.then(|| callee.source(self.host)).flatten()?;
        let suits = source.may_be_accessor && !callee.resists_expansion.get();
        suits.then(|| callee.body(self.host)).flatten().filter(|body| body.has_light_locals())
    }

    /// Replaces the arguments, which are on the stack from `base` on, by the result.
    pub(super) fn expand_accessor(
        &mut self,
        site: &Site,
        callee: &Callee,
        body: &Body,
        base: usize,
    ) -> Result<()> {
        for (ty, index) in body.argument_types().zip(base..) {
            self.stack[index] = self.passed_as(self.stack[index].clone(), &ty)?;
        }
        let this = body.this.map(|_| self.value(&self.stack[base].clone())).transpose()?;
        if let Some(this) = this.filter(|_| site.checks_null()) {
            self.b.check_null(this);
        }

        let (hidden, depth) = (Hidden::OfCall(site, self.frame), self.frame.depth + 1);
        let frame = Frame { body, this, hidden, depth, known_context: Cell::new(None) };
        let mut inner = Importer::new(self.host, &frame, self.b, self.stack, self.output);
        inner.run_accessor(base).inspect_err(|_| {
            // The innermost is at fault. It will be called instead.
            if !std::mem::replace(&mut self.output.must_restart, true) {
                callee.resists_expansion.set(true);
            }
        })
    }

    fn run_accessor(&mut self, base: usize) -> Result<()> {
        let (body, floor) = (self.body, self.stack.len());
        self.declare_locals(Some(base))?;
        self.initialize_own_class()?;
        while self.next + 1 < body.code.len() && !self.b.is_ended() {
            self.step()?;
            if self.stack.len() < floor {
                return Err(underflow());
            }
        }
        if self.b.is_ended() {
            return Ok(());
        } else if self.stack.len() != floor + body.prototype.result.iter().len() {
            return Err(invalid("a return that leaves the stack uneven"));
        }
        let result = body
            .prototype
            .result
            .as_ref()
            .map(|it| self.pop().and_then(|item| self.passed_as(item, &it.ty)));
        self.stack.truncate(base);
        self.stack.extend(result.transpose()?);
        Ok(())
    }

    /// What an item would be after a call or a return.
    pub(super) fn passed_as(&mut self, item: Item, ty: &Ty) -> Result<Item> {
        Ok(match (self.realised(item)?, ty) {
            (Item::Int(_, value), &Ty::Scalar(storage))
                if matches!(storage.ty(), Type::I32 | Type::I64) =>
            {
                Item::Int(storage.ty(), wrapped(value, storage))
            }
            (item, &Ty::Scalar(storage)) => Item::Value(self.value_for(&item, storage)?),
            (item, Ty::Struct(layout)) => {
                let temporary =
                    if let Item::Struct { temporary, .. } = item { temporary } else { None };
                Item::Struct { at: self.operand(&item, ty)?, layout: layout.clone(), temporary }
            }
        })
    }
}

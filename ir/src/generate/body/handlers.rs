//! Catches, filters, and the *cleanups*: `finally` and `fault`.
//!
//! Each puts a mark of its own in the checksum, and most collect before they read anything.

use super::Body;
use super::regions::{CLASSES, Join, Region};
use crate::generate::kinds::Kind;
use crate::generate::world::STAMP;
use crate::{Address, Block, Condition, Handler, Storage, Type, Value};

impl Body<'_, '_, '_> {
    /// The body made so many `restarts`, and the variables from `first` on are there for handlers.
    pub(super) fn write_handlers(
        &mut self,
        handlers: &[Handler],
        restarts: u64,
        first: usize,
        join: &Join,
    ) {
        // Each filter, the handler, and the code after a `finally` may read back every variable.
        let variables = self.locals.len() + self.exits.len() + 2;
        self.homing += (self.repeats + restarts) * ((handlers.len() + 1) * variables) as u64;
        let (mut blocks, mut classes) = (Vec::new(), Vec::new());
        for &handler in handlers {
            let (class, block) = match handler {
                Handler::Finally(block) | Handler::Fault(block) => {
                    return self.cleanup(block, first);
                }
                Handler::Catch(class, block) => (class, block),
                Handler::Filter(test, block) => {
                    self.repeats += restarts;
                    self.sparingly(3, |body| body.filter(test, first));
                    self.repeats -= restarts;
                    (None, block)
                }
            };
            blocks.push(block);
            classes.push(class);
        }
        self.alternatives(&blocks, |body, index| body.catch(classes[index], first, join));
    }

    fn catch(&mut self, class: Option<i64>, first: usize, join: &Join) {
        // A failed check's object is too small to be a `Kind::Ref`. One that is may change class.
        let is_kept = class.is_some_and(|it| CLASSES.contains(&it)) && self.choices.one_in(2);
        let catching = Some(class.filter(|_| !is_kept));
        self.within(Region { catching, ..self.region.inner() }, |body| {
            let exception = body.exception(is_kept);
            if let Some(exception) = exception.filter(|_| is_kept) {
                body.adopt(Kind::Ref, exception);
            }
            body.handle(first);
            if let Some(exception) = exception {
                body.observe_exception(exception, class);
            }
            if body.choices.one_in(2) {
                body.pass_on(exception);
            }
            body.leave_for(join);
        });
    }

    /// Whatever escapes a filter is dropped, so anything may be thrown in one.
    fn filter(&mut self, block: Block, first: usize) {
        self.builder.switch_to(block);
        let caught = Vec::from_iter(self.choices.one_in(3).then_some(None));
        self.sealed(caught, |body| {
            let exception = body.exception(false);
            body.handle(first);
            let class = exception.and_then(|exception| body.observe_exception(exception, None));
            let accepts = match class {
                Some(class) if body.choices.one_in(2) => {
                    let condition = body.choices.pick(&[Condition::Lt, Condition::Ge]);
                    let zero = body.builder.i64(0);
                    body.emit().compare(condition, class, zero)
                }
                _ => body.condition(),
            };
            body.emit().end_filter(accepts);
        });
    }

    fn cleanup(&mut self, block: Block, first: usize) {
        self.builder.switch_to(block);
        let is_leaky =
            !self.region.caught.is_empty() && self.may_restart() && self.choices.one_in(3);
        self.restarts += if is_leaky { self.repeats } else { 0 };
        let caught = if is_leaky { self.region.caught.clone() } else { Vec::new() };
        self.sealed(caught, |body| {
            body.handle(first);
            body.emit().end_finally();
        });
    }

    fn sealed(&mut self, caught: Vec<Option<i64>>, fill: impl FnOnce(&mut Self)) {
        let exits = std::mem::take(&mut self.exits);
        self.within(Region { caught, is_sealed: true, ..Region::default() }, fill);
        self.exits = exits;
    }

    /// What any handler does. A few do nothing, and so may need no frame.
    fn handle(&mut self, first: usize) {
        if self.choices.one_in(10) {
            return;
        }
        let mark = self.builder.i64(self.position.into());
        self.observe(Kind::Scalar(Type::I64), mark);
        if !self.is_leaf && !self.choices.one_in(4) {
            self.safepoint();
        }
        self.observe_locals(first);
        self.reassign(first);
        self.sparingly(2, |body| {
            let count = body.choices.below(3);
            body.statements(count);
        });
        // The frame may be about to end, and its own sum with it.
        self.publish();
        if self.choices.one_in(2) {
            self.risk();
        }
    }

    fn exception(&mut self, is_needed: bool) -> Option<Value> {
        (is_needed || !self.choices.one_in(4)).then(|| self.emit().exception())
    }

    /// Gives its class, if it is sure to have one.
    fn observe_exception(&mut self, exception: Value, class: Option<i64>) -> Option<Value> {
        if class.is_none() && self.world.classless.is_some() {
            self.emit().keep_alive(exception);
            return None;
        }
        let class = self.emit().load(Storage::I64, Address::new(exception, STAMP));
        self.observe(Kind::Scalar(Type::I64), class);
        Some(class)
    }
}

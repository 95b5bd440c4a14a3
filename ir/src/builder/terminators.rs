//! One method for each way to end a block.

use std::sync::Arc;

use hashbrown::HashMap;

use super::{Builder, Part};
use crate::{Block, Callee, Case, Clause, Edges, Op, Signature, Trap, Value};

/// A block to go to, with arguments for the parameters that [`Builder::block_param`] gave it.
///
/// A [`Block`] converts to one with no arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Destination<'a>(pub Block, pub &'a [Value]);

impl From<Block> for Destination<'_> {
    fn from(block: Block) -> Self {
        Self(block, &[])
    }
}

/// A [`Clause`] with its blocks, which have no parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Handler {
    /// Catches the exceptions of a class, or all of them.
    Catch(Option<i64>, Block),
    /// The second block catches those that the first accepts.
    Filter(Block, Block),
    /// Runs however the body is left.
    Finally(Block),
    /// Runs if an exception leaves the body.
    Fault(Block),
}

/// Terminators.
impl Builder {
    /// Goes to `target`.
    pub fn jump<'a>(&mut self, target: impl Into<Destination<'a>>) {
        if let Some(edges) = self.add_edges(&[target.into()]) {
            self.append(Op::Jump(edges));
        }
    }

    /// Goes to `then` if `condition` is not zero, else to `otherwise`.
    pub fn branch<'a>(
        &mut self,
        condition: Value,
        then: impl Into<Destination<'a>>,
        otherwise: impl Into<Destination<'a>>,
    ) {
        if let Some(edges) = self.add_edges(&[then.into(), otherwise.into()]) {
            self.append(Op::Branch(condition, edges));
        }
    }

    /// Goes to the case that equals the signed integer `value`, else to `default`.
    pub fn switch<'a>(
        &mut self,
        value: Value,
        cases: impl IntoIterator<Item = (i64, Destination<'a>)>,
        default: impl Into<Destination<'a>>,
    ) {
        let mut cases: Vec<_> = cases.into_iter().collect();
        if !self.grow(Part::Argument, cases.len()) {
            return;
        }
        cases.sort_by_key(|&(value, _)| value);

        // Cases that go the same way share an edge.
        let mut targets = vec![default.into()];
        let mut known: HashMap<_, u32> = HashMap::from([(targets[0], 0)]);
        let mut edge_to = |target| {
            *known.entry(target).or_insert_with(|| {
                targets.push(target);
                targets.len() as u32 - 1
            })
        };
        let cases = cases.into_iter().map(|(value, target)| Case { value, edge: edge_to(target) });
        let cases = self.function.cases.push(cases.collect());
        if let Some(edges) = self.add_edges(&targets) {
            self.append(Op::Switch(value, cases, edges));
        }
    }

    /// Returns `values`. A struct is given as a byref to it.
    pub fn ret(&mut self, values: &[Value]) {
        let values = self.add_list(values);
        self.append(Op::Return(values));
    }

    /// Ends this function's frame, and calls one with the same convention and results in its stead.
    pub fn tail_call(&mut self, callee: &Callee, args: &[Value]) {
        let target = self.symbol(&callee.symbol);
        self.tail_call_indirect(target, &callee.signature, args);
    }

    /// The same for the function at the `i64` address `target`.
    pub fn tail_call_indirect(
        &mut self,
        target: Value,
        signature: &Arc<Signature>,
        args: &[Value],
    ) {
        let call = self.prepare_call(target, signature, args);
        self.append(Op::TailCall(call));
    }

    /// Traps.
    pub fn trap(&mut self, trap: Trap) {
        self.append(Op::Trap(trap));
    }

    /// Enters a protected region at `body`. It has catches and filters, which are tried in order, or
    /// else one `finally` or `fault`. The region is every block up to a [`leave`](Self::leave).
    pub fn enter_try<'a>(&mut self, body: impl Into<Destination<'a>>, handlers: &[Handler]) {
        let mut targets = vec![body.into()];
        let clauses = handlers.iter().map(|&handler| {
            let (clause, block) = match handler {
                Handler::Catch(class, block) => (Clause::Catch(class), block),
                Handler::Filter(test, block) => {
                    targets.push(test.into());
                    (Clause::Filter, block)
                }
                Handler::Finally(block) => (Clause::Finally, block),
                Handler::Fault(block) => (Clause::Fault, block),
            };
            targets.push(block.into());
            clause
        });
        let clauses = self.function.clauses.push(clauses.collect());
        if let Some(edges) = self.add_edges(&targets) {
            self.append(Op::Try(clauses, edges));
        }
    }

    /// Goes to `target`, just outside the innermost protected region or catch.
    pub fn leave<'a>(&mut self, target: impl Into<Destination<'a>>) {
        if let Some(edges) = self.add_edges(&[target.into()]) {
            self.append(Op::Leave(edges));
        }
    }

    /// Ends a `finally` or `fault` handler.
    pub fn end_finally(&mut self) {
        self.append(Op::EndFinally);
    }

    /// Ends a filter, which accepts the exception if `condition` is not zero.
    pub fn end_filter(&mut self, condition: Value) {
        self.append(Op::EndFilter(condition));
    }

    /// Throws a `ref`.
    pub fn throw(&mut self, exception: Value) {
        self.append(Op::Throw(exception));
    }

    /// Throws the exception that is being caught, with its first stack trace.
    pub fn rethrow(&mut self) {
        self.append(Op::Rethrow);
    }

    fn add_edges(&mut self, targets: &[Destination<'_>]) -> Option<Edges> {
        let is_known = targets.iter().all(|&Destination(target, args)| {
            self.knows_block(target)
                && self.grow(Part::Argument, args.len())
                && args.iter().all(|&arg| self.knows_value(arg))
        });
        is_known.then(|| self.function.add_edges(targets.iter().map(|it| (it.0, it.1))))
    }
}

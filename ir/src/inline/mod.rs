//! Inlining, and guarded devirtualisation. `docs/inlining.md` has the rules.
//!
//! One sweep takes blocks from a stack, and looks for a call worth replacing. It cuts the block there,
//! copies the callee's blocks into the function, and stacks those and the rest of the block, so the
//! callee's own calls have their turn next. Nothing of the caller is moved or rewritten:
//!
//! - The two halves of a block keep their stretch of the schedule, with a jump where the call was.
//! - The call's results become the parameters of the second half, so their uses stay as they are.
//! - The arguments stand in for the callee's parameters while it is copied.

mod cycles;
mod guard;
mod import;
mod policy;
mod splice;

use std::sync::Arc;

use hashbrown::HashMap;

use self::cycles::Cycles;
use self::policy::{Budget, Heat};
use crate::analysis::{Dominators, Scopes};
use crate::function::{BlockData, Position};
use crate::host::{CallSite, Guard, Host};
use crate::{
    Block, Call, Clobbers, Definition, Error, Function, Inst, Op, Signature, Symbol, Type, Value,
};

/// What [`Inline`] is asked to do. Start from the default and set the fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct InlineOptions {
    /// Whether to inline all that the budget allows, even where it gains nothing, as a test.
    pub forced: bool,
}

/// The inlining pass. Keep one to reuse its buffers.
#[derive(Debug, Default)]
pub struct Inline {
    pending: Vec<Pending>,
    order: Vec<Block>,
    /// The function itself, and then each body that has been inlined.
    nests: Vec<Nest>,
    cycles: Cycles,
    scopes: Scopes,
    tables: import::Tables,
    /// What the values and blocks of the body that is being copied have become.
    values: Vec<Value>,
    blocks: Vec<Block>,
    /// The block parameters that only hide a symbol, and those symbols.
    hidden: HashMap<Value, Value>,
    /// Where the calls that were tail calls were written. They now have their caller's call's source.
    tail_calls: HashMap<Inst, Position>,
}

/// A block that is yet to have its turn.
#[derive(Clone, Copy, Debug)]
struct Pending {
    block: Block,
    /// The body that it came from; `None` if it is not to be looked at.
    nest: Option<usize>,
    heat: Heat,
}

/// One copy of a body.
#[derive(Debug)]
struct Nest {
    callee: Symbol,
    /// The copy that held its call.
    outer: usize,
    depth: u32,
    /// Whether it has been given a byref, and so may now break the rules for naming a slot.
    has_byrefs: bool,
}

/// A call that may be replaced.
#[derive(Clone, Copy)]
struct Site {
    inst: Inst,
    call: Call,
    nest: usize,
    heat: Heat,
}

/// A body that is to replace a call, if any guard holds.
struct Choice {
    body: Arc<Function>,
    guard: Option<(Symbol, Guard)>,
}

impl Inline {
    /// Replaces calls in `function` by the bodies that `host` gives.
    /// After an error the function is of no further use.
    pub fn run(
        &mut self,
        function: &mut Function,
        host: &dyn Host,
        options: InlineOptions,
    ) -> Result<(), Error> {
        if !function.signatures.values().any(|signature| may_be_compiled(signature)) {
            return Ok(());
        }
        self.start(function)?;
        let budget = Budget::new(function, options.forced);
        let mut inliner = Inliner { function, host, buffers: self, budget, has_dead_code: false };
        while let Some(pending) = inliner.buffers.pending.pop() {
            inliner.buffers.order.push(pending.block);
            inliner.visit(pending)?;
        }
        let has_dead_code = inliner.has_dead_code;
        std::mem::swap(&mut function.order, &mut self.order);
        if has_dead_code {
            function.drop_unreachable(&Dominators::new(function));
        }
        Ok(())
    }

    fn start(&mut self, function: &Function) -> Result<(), Error> {
        self.pending.clear();
        self.order.clear();
        self.nests.clear();
        self.tables.clear();
        self.hidden.clear();
        self.tail_calls.clear();
        let callee = function.name().clone();
        self.nests.push(Nest { callee, outer: 0, depth: 0, has_byrefs: false });

        self.cycles.compute(function);
        self.scopes.compute(function)?;
        self.pending.extend(function.blocks().iter().rev().map(|&block| {
            let heat = Heat::of(function, block, &self.cycles).in_scope(&self.scopes, block);
            Pending { block, nest: Some(0), heat }
        }));
        Ok(())
    }
}

/// Only a routine of the host promises not to collect, or chooses what it overwrites. So no call in a
/// no-GC region is ever replaced.
fn may_be_compiled(signature: &Signature) -> bool {
    signature.collects && signature.clobbers == Clobbers::Volatile
}

/// The state of one sweep.
struct Inliner<'a> {
    function: &'a mut Function,
    host: &'a dyn Host,
    buffers: &'a mut Inline,
    budget: Budget,
    has_dead_code: bool,
}

impl Inliner<'_> {
    /// Goes through a block as far as the first call that it replaces.
    fn visit(&mut self, Pending { block, nest, heat }: Pending) -> Result<(), Error> {
        let Some(nest) = nest else { return Ok(()) };
        let has_byrefs = self.buffers.nests[nest].has_byrefs;
        for index in self.function.blocks[block].insts.clone() {
            let inst = self.function.schedule[index as usize];
            let op = self.function.op(inst);
            if has_byrefs && self.function.is_impossible(op) {
                self.function.end_at_impossible(block, index);
                self.has_dead_code = true;
                break;
            }
            if let Op::Call(call) = *op {
                let site = Site { inst, call, nest, heat };
                let (choices, is_complete) = self.choose(site)?;
                if !choices.is_empty() {
                    self.replace(block, index, site, &choices, is_complete);
                    break;
                }
            }
        }
        Ok(())
    }

    /// The bodies for a call, and whether they are all that it is likely to run.
    fn choose(&mut self, site: Site) -> Result<(Vec<Choice>, bool), Error> {
        let (function, Call { target, signature, args }) = (&*self.function, site.call);
        let Some(most_insts) = self.allowance(site) else { return Ok(Default::default()) };
        let written = self.buffers.tail_calls.get(&site.inst);
        let source = written.map_or(function.source(site.inst), |&it| function.unpack(it));
        let (caller, signature) = (function.owner(source), &function[signature]);
        let question = CallSite { caller, position: source.position, signature };
        let fault = |cause| Error::in_item(function.name(), cause).at_source(function, source);

        let known = self.buffers.hidden.get(&target).copied();
        let (direct, guesses) = match function.symbol_of(known.unwrap_or(target)) {
            Some(callee) => (Some((callee.clone(), None)), Vec::new()),
            None => (None, self.host.likely_callees(question)),
        };
        let (mut choices, mut is_complete) = (Vec::new(), guesses.len() <= policy::GUESSES);
        let guesses = guesses.into_iter().take(policy::GUESSES);
        for (callee, guard) in
            direct.into_iter().chain(guesses.map(|it| (it.callee, Some(it.guard))))
        {
            if let Some(guard) = &guard {
                guard::check(function, guard, args, signature).map_err(fault)?;
            }
            let body = (!self.recurses(site.nest, &callee))
                .then(|| self.host.inline_body(&callee, question, most_insts))
                .flatten()
                .filter(|body| !self.is_futile(body));
            match body.map(|body| (check_signature(signature, &body), body)) {
                // An indirect call of the wrong function is no error on a path that never runs.
                Some((Err(cause), _)) if known.is_none() => return Err(fault(cause)),
                Some((Ok(()), body)) if self.budget.admit(&body, site.heat, most_insts) => {
                    choices.push(Choice { body, guard: guard.map(|guard| (callee, guard)) });
                }
                _ => is_complete = false,
            }
        }
        Ok((choices, is_complete))
    }

    /// Puts `choices` in the place of the call at `index` of the schedule.
    fn replace(
        &mut self,
        block: Block,
        index: u32,
        site: Site,
        choices: &[Choice],
        is_complete: bool,
    ) {
        let (first, rest) = self.cut(block, index, site);
        let first_new = self.buffers.pending.len();
        let mut next = first;
        for Choice { body, guard } in choices {
            let mut entry = next;
            if let Some((callee, guard)) = guard {
                (entry, next) = self.test(next, site, callee, guard);
            }
            self.splice(entry, site, body, rest);
        }
        if next != first {
            self.function.blocks[next].cold |= is_complete;
            let (start, position) = (self.next_index(), self.function.insts[site.inst].position);
            self.call_and_go(site.call, position, &[], rest);
            self.close(next, start, None, site.heat);
        }
        self.buffers.pending.push(Pending { block: rest, nest: Some(site.nest), heat: site.heat });
        self.buffers.pending[first_new..].reverse();
    }

    /// Cuts a block at a call. Gives the empty block that the first half jumps to, and the second half.
    fn cut(&mut self, block: Block, mut index: u32, site: Site) -> (Block, Block) {
        let function = &mut *self.function;
        let end = function.blocks[block].insts.end;
        // An `exception` must stay in its handler's first block.
        if self.buffers.scopes[self.buffers.scopes.of(block)].entry == block
            && let later = &mut function.schedule[index as usize..end as usize]
            && let Some(at) = later.iter().position(|&it| function.insts[it].op == Op::Exception)
        {
            later[..=at].rotate_right(1);
            index += 1;
        }
        let (first, rest) = (self.block_like(block), self.block_like(block));
        let function = &mut *self.function;
        function.blocks[block].insts.end = index + 1;
        function.blocks[rest].insts = index + 1..end;
        for result in function.results(site.inst).iter() {
            function.definitions.set(result, Definition::Param(rest));
            function.blocks[rest].params.push(result, &mut function.lists);
        }
        function.insts[site.inst].first_result = None.into();
        function.insts[site.inst].op = Op::Jump(function.add_edges([(first, &[][..])]));
        (first, rest)
    }

    /// A new block that is as cold as `other`.
    fn block_like(&mut self, other: Block) -> Block {
        let cold = self.function.is_cold(other);
        self.function.blocks.push(BlockData { cold, ..BlockData::default() })
    }

    /// Where the next instruction will be in the schedule.
    fn next_index(&self) -> u32 {
        self.function.schedule.len() as u32
    }

    /// Gives `block` the instructions from `start` on, and the next turn. Says where they end.
    fn close(&mut self, block: Block, start: u32, nest: Option<usize>, heat: Heat) -> u32 {
        self.function.blocks[block].insts = start..self.next_index();
        self.buffers.pending.push(Pending { block, nest, heat });
        self.next_index()
    }

    fn schedule(&mut self, op: Op, results: &[Type], position: Position) -> Inst {
        let inst = self.function.add_inst(op, results, position);
        self.function.schedule.push(inst);
        inst
    }

    fn effect(&mut self, op: Op, position: Position) {
        self.schedule(op, &[], position);
    }
}

fn check_signature(used: &Signature, body: &Function) -> Result<(), String> {
    let real = body.signature();
    let mismatch = match () {
        () if used.params != real.params => "has other parameters than this call",
        () if used.results != real.results => "has other results than this call",
        () if used.convention != real.convention => "has another convention than this call",
        () if real.returns && !used.returns => "may return, and this call must not",
        () => return Ok(()),
    };
    Err(format!("the host's body of `{}` {mismatch}", body.name()))
}

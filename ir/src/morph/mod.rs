//! Morph: from what front ends like to write to what targets can lower.
//!
//! Structs, allocation, barriers, checks, polls and hooks become primitives, as the [`Host`] and the
//! [`Platform`] describe them. Rare paths become `trap_if`, `call_if` and `bump`, which targets move
//! out of line, so morph is one sweep, and adds a block only for the loop of a long copy.
//!
//! An instruction that has a result is usually rewritten in place and keeps it. Where it is not, the
//! result gets an *alias*, and one more walk at the end updates its uses.

mod allocation;
mod barriers;
mod calls;
mod checks;
mod copies;
mod emit;
mod handlers;
mod homes;
mod slots;
mod staging;

use std::sync::Arc;

use cranelift_entity::SecondaryMap;
use hashbrown::HashMap;

use self::barriers::Moved;
pub(crate) use self::handlers::copy_finally_handlers;
use crate::analysis::{DepthFirst, Dominators};
use crate::function::{Aliases, Position};
use crate::host::{Host, ThreadLocal};
use crate::ssa::Variables;
use crate::{
    Address, Binary, Block, Condition, Constant, Error, Function, Inst, Layout, LayoutRef, Op,
    Platform, Signature, SignatureRef, Slot, Storage, TagOp, Type, Value, Variable, host, limits,
};

/// Where a collection may stop compiled code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Interruptible {
    /// At calls and polls.
    #[default]
    Partial,
    /// At any instruction outside a no-GC region. Loops need no polls.
    Full,
}

/// What [`Morph`] is asked to do. Start from the default and set the fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MorphOptions {
    /// Where a collection may stop the code.
    pub interruptible: Interruptible,
    /// Whether to make variables of the fields of small slots whose addresses go nowhere.
    pub promote: bool,
    /// Whether to look for [accesses](host::Access) that may do without a barrier.
    pub spare_barriers: bool,
    /// Whether to call the host's [hooks](Host::hook).
    pub profiler_hooks: bool,
    /// Whether to make a tail call of each call that can be one. Its caller is then missing from
    /// the stack.
    pub eager_tail_calls: bool,
}

/// The morph pass. Keep one to reuse its buffers.
#[derive(Debug, Default)]
pub struct Morph {
    walk: DepthFirst,
    dominators: Dominators,
    order: Vec<Block>,
    schedule: Vec<Inst>,
    aliases: Aliases,
    non_null: Vec<checks::NonNull>,
    allocations: SecondaryMap<LayoutRef, Option<allocation::Plan>>,
    flat: SecondaryMap<SignatureRef, Option<Arc<calls::Flat>>>,
    temporaries: HashMap<Layout, calls::Temporaries>,
    usage: SecondaryMap<Slot, slots::Usage>,
    /// The variable of a promoted slot's first leaf. Those of the others follow.
    promoted: SecondaryMap<Slot, Option<Variable>>,
    /// The instruction of the entry block that is the first to mention each slot.
    first_use: SecondaryMap<Slot, Option<Inst>>,
}

impl Morph {
    /// Rewrites `function` for `host`. After an error the function is of no further use.
    pub fn run(
        &mut self,
        function: &mut Function,
        host: &dyn Host,
        platform: &dyn Platform,
        options: MorphOptions,
    ) -> Result<(), Error> {
        check_constants(function, host).map_err(|cause| Error::in_item(function.name(), cause))?;
        self.rewrite(function, host, platform, options, Job::Everything)?;
        if function.has_handlers() { handlers::separate_funclets(function) } else { Ok(()) }
    }

    /// Only makes variables of slots, so that [`Optimize`](crate::Optimize) sees their values. Large
    /// ones that are passed or returned by value wait for [`run`](Self::run).
    pub fn promote(
        &mut self,
        function: &mut Function,
        host: &dyn Host,
        platform: &dyn Platform,
    ) -> Result<(), Error> {
        if function.slots.is_empty() {
            return Ok(());
        }
        let options = MorphOptions { promote: true, ..MorphOptions::default() };
        self.rewrite(function, host, platform, options, Job::Promotion)
    }

    fn rewrite(
        &mut self,
        function: &mut Function,
        host: &dyn Host,
        platform: &dyn Platform,
        options: MorphOptions,
        job: Job,
    ) -> Result<(), Error> {
        if function.has_handlers() {
            copy_finally_handlers(function)?;
        }
        self.reset(function);
        let polls = if job == Job::Everything { host.polls() } else { None };
        let adds_polls = polls.is_some() && options.interruptible == Interruptible::Partial;
        let polls_on_entry = adds_polls && polls.as_ref().is_some_and(|polls| polls.on_entry);
        if adds_polls {
            self.walk.compute(function);
        }
        let mut rewriter = Rewriter {
            block: function.entry(),
            block_start: 0,
            current: function.insts(function.entry())[0],
            signature: function.signature.clone(),
            slot_bytes: function.slot_bytes(),
            function,
            host,
            platform,
            options,
            job,
            buffers: self,
            position: Position::default(),
            open_regions: 0,
            moves_left: limits::MOVES,
            adds_polls,
            polls: checks::PollState::new(polls),
            barriers: barriers::Answers::default(),
            newest: None,
            variables: Variables::default(),
            reveals_slots: false,
            own_flat: None,
            own_buffer: None,
            zeros: [None; Type::ALL.len()],
            context: None,
        };
        rewriter.sweep(polls_on_entry)?;

        let Rewriter { mut variables, reveals_slots, .. } = rewriter;
        std::mem::swap(&mut function.schedule, &mut self.schedule);
        std::mem::swap(&mut function.order, &mut self.order);
        if self.aliases.settle() {
            let meant = |value| self.aliases.get(value);
            function.map_operands(meant);
            variables.map_writes(meant);
        }
        if variables.has_placeholders() {
            self.dominators.compute(function);
            variables.resolve_with_handlers(function, &self.dominators)?;
        }
        if reveals_slots {
            function.trap_the_impossible();
        }
        Ok(())
    }

    fn reset(&mut self, function: &Function) {
        self.order.clear();
        self.schedule.clear();
        self.aliases.clear();
        self.allocations.clear();
        self.flat.clear();
        self.temporaries.clear();
        self.usage.clear();
        self.promoted.clear();
        self.first_use.clear();
        self.non_null.clear();
        self.non_null.resize(function.value_bound(), checks::NonNull::Unknown);
    }
}

/// Refuses the constants that mean nothing, or something dangerous, to this host.
fn check_constants(function: &Function, host: &dyn Host) -> Result<(), String> {
    for (value, &ty) in function.types.iter().filter(|&(_, &ty)| ty == Type::Tagged) {
        if let Some(Constant::Bits(word)) = function.constant(value)
            && let tags = host.tags()
            && tags.is_ref(word)
            && word != tags.ref_tag
        {
            return Err(format!("the {ty} constant {word:#x} has the tag of a ref"));
        }
    }
    Ok(())
}

/// What one sweep is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Job {
    Promotion,
    Everything,
}

/// What is wrong with the host's answer.
type Refusal = String;

/// A routine of the host, once the function's tables know it.
#[derive(Clone, Copy, Debug)]
struct Routine {
    target: Value,
    signature: SignatureRef,
}

/// The state of one sweep. It appends each block's new instructions to `buffers.schedule`.
struct Rewriter<'a> {
    function: &'a mut Function,
    host: &'a dyn Host,
    platform: &'a dyn Platform,
    options: MorphOptions,
    job: Job,
    buffers: &'a mut Morph,
    block: Block,
    /// Where that block starts in the new schedule.
    block_start: u32,
    /// The instruction being rewritten, and its position, which its expansion inherits.
    current: Inst,
    position: Position,
    open_regions: i32,
    moves_left: usize,
    slot_bytes: u64,
    adds_polls: bool,
    polls: checks::PollState,
    barriers: barriers::Answers,
    /// The last object allocated, and how far in the schedule it is known to be fresh.
    newest: Option<(Value, usize)>,
    variables: Variables,
    /// Whether a slot's address may come back from a promoted one, as its name.
    reveals_slots: bool,
    /// The function's signature as it was, and what has become of it if it was not flat.
    signature: Arc<Signature>,
    own_flat: Option<Arc<calls::Flat>>,
    own_buffer: Option<Value>,
    zeros: [Option<Value>; Type::ALL.len()],
    context: Option<Value>,
}

impl Rewriter<'_> {
    fn sweep(&mut self, polls_on_entry: bool) -> Result<(), Error> {
        let entry = self.function.blocks[self.block].insts.clone();
        self.position = self.function.insts[self.current].position;
        self.enter().map_err(|cause| Error::in_item(self.function.name(), cause))?;
        self.options.eager_tail_calls &= self.frame_is_private();
        self.block(self.function.entry(), entry, polls_on_entry)?;
        for index in 1..self.function.order.len() {
            self.block = self.function.order[index];
            let heads_loop = self.adds_polls && self.buffers.walk.heads_loop(self.block);
            self.block(self.block, self.function.blocks[self.block].insts.clone(), heads_loop)?;
        }
        Ok(())
    }

    fn enter(&mut self) -> Result<(), Refusal> {
        if self.job == Job::Promotion {
            self.survey_slots();
            self.promote_slots();
            return self.stage_params();
        }
        self.flatten_signatures()?;
        self.survey_slots();
        if self.options.promote {
            self.promote_slots();
        }
        self.find_first_uses();
        self.receive_params()?;
        self.hook(host::Event::Enter)
    }

    /// Rewrites what `block` had in the `old` schedule.
    fn block(
        &mut self,
        block: Block,
        old: std::ops::Range<u32>,
        starts_with_poll: bool,
    ) -> Result<(), Error> {
        for index in old.clone() {
            self.current = self.function.schedule[index as usize];
            self.position = self.function.insts[self.current].position;
            let tail_call = (self.options.eager_tail_calls && index + 2 == old.end)
                .then(|| self.in_tail_position(self.function.schedule[index as usize + 1]))
                .flatten();
            let polled = if starts_with_poll && index == old.start { self.poll() } else { Ok(()) };
            let done = polled.and_then(|()| match tail_call {
                Some(call) => self.tail_call(call),
                None => self.inst(self.current),
            });
            done.map_err(|cause| {
                let index = Some((index - old.start) as usize);
                Error::in_block(self.function, block, index, cause)
                    .at_packed(self.function, self.position)
            })?;
            if tail_call.is_some() {
                break;
            }
        }
        self.end_block();
        Ok(())
    }

    fn inst(&mut self, inst: Inst) -> Result<(), Refusal> {
        match *self.function.op(inst) {
            Op::Load(storage, address) if let Some(home) = self.variables_at(address) => {
                let value = self.read(home, storage)?;
                self.alias(self.function.results(inst).get(0), value);
            }
            Op::Store(storage, address, value) if let Some(home) = self.variables_at(address) => {
                let value = self.coerce(value, storage);
                self.write(home, storage, value)?;
            }
            Op::AddressOf(address) if self.variables_at(address).is_some() => {}
            Op::Call(call) if self.job == Job::Promotion => self.stage_call(inst, call)?,
            Op::Return(values) if self.job == Job::Promotion => self.stage_return(inst, values)?,
            _ if self.job == Job::Promotion && !self.copies_variables(inst) => {
                self.buffers.schedule.push(inst);
            }
            Op::Load(storage, address) => {
                let address = self.guard(address);
                self.load(inst, storage, address)?;
            }
            Op::Store(storage, address, value) => {
                let address = self.guard(address);
                self.store(inst, storage, address, value)?;
            }
            Op::Atomic { op, order, storage, address, operands } => {
                let (address, stored) = (self.guard(address), self.function.list(operands).last());
                let moved = Moved { loaded: self.function.result(inst), stored: stored.copied() };
                let op = |address| Op::Atomic { op, order, storage, address, operands };
                self.access(inst, storage, address, moved, op)?;
            }
            Op::AddressOf(address) => {
                if address.is_checked() || self.function.ty(address.base()) == Type::Ref {
                    self.never_null(inst);
                }
                let address = self.guard(address);
                self.replace(inst, Op::AddressOf(address));
            }
            Op::HeapConstant(cell) => {
                self.never_null(inst);
                self.load(inst, Storage::Ref, Address::from(cell).unchecked())?;
            }
            Op::New(layout, length) => {
                self.never_null(inst);
                self.allocate(inst, layout, length)?;
            }
            Op::Copy(layout, to, from) => {
                let (to, from) = (self.home(to), self.home(from));
                self.copy(&self.function[layout].clone(), to, Some(from))?;
            }
            Op::Clear(layout, at) => {
                let (layout, to) = (self.function[layout].clone(), self.home(at));
                match self.is_untouched(at) {
                    true => self.clear_scalars(&layout, to)?,
                    false => self.copy(&layout, to, None)?,
                }
            }
            Op::ThreadAddress(symbol) => self.thread_address(inst, symbol),
            Op::Call(call) => self.call_flat(inst, call)?,
            Op::TailCall(call) => self.tail_call(call)?,
            Op::Return(values) => self.ret(inst, values)?,
            op @ (Op::NoGcBegin | Op::NoGcEnd) => {
                self.open_regions += if op == Op::NoGcBegin { 1 } else { -1 };
                self.buffers.schedule.push(inst);
            }
            Op::Divide { op, args, checked: true } => self.divide(inst, op, args),
            Op::CheckNull(pointer) => self.check_null(pointer),
            Op::CheckBounds(index, length) => self.check_bounds(index, length),
            Op::Poll => self.poll()?,
            Op::Throw(exception) => self.throw(Some(exception))?,
            Op::Rethrow => self.throw(None)?,
            Op::Tag(TagOp::IsRef, word) => {
                let tag = self.emit(Op::Tag(TagOp::TagOf, word), Type::I64);
                let ref_tag = self.int(Type::I64, self.host.tags().ref_tag as i64);
                self.replace(inst, Op::Compare(Condition::Eq, tag, ref_tag));
            }
            Op::Unary(..)
            | Op::Binary(..)
            | Op::Checked(..)
            | Op::Divide { checked: false, .. }
            | Op::Compare(..)
            | Op::Convert(..)
            | Op::Tag(..)
            | Op::Select(..)
            | Op::Vector { .. }
            | Op::Fence(_)
            | Op::Distance(..)
            | Op::TrapIf(..)
            | Op::KeepAlive(_)
            | Op::CallIf(..)
            | Op::Bump { .. }
            | Op::Jump(_)
            | Op::Branch(..)
            | Op::Switch(..)
            | Op::Exception
            | Op::Try(..)
            | Op::Leave(_)
            | Op::EndFinally
            | Op::EndFilter(_)
            | Op::Trap(_) => self.buffers.schedule.push(inst),
        }
        Ok(())
    }

    fn thread_address(&mut self, inst: Inst, symbol: Value) {
        let name = self.function.symbol_of(symbol).expect("the validator asks for a symbol");
        match self.host.thread_local(name) {
            ThreadLocal::Elf => self.buffers.schedule.push(inst),
            ThreadLocal::InBlock { block, offset } => {
                let start = self.load_context(Storage::I64, block);
                let offset = self.int(Type::I64, offset.into());
                self.replace(inst, Op::Binary(Binary::Add, start, offset));
            }
        }
    }
}

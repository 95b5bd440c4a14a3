//! Instruction selection, as far as it is the same on every target.
//!
//! A forward sweep counts uses. A backward sweep then lowers each instruction that has an effect or
//! a result that was asked for. A target may [`fold`](Lowering::fold) an operand's definition into
//! its user, as a load into an addition or a comparison into a branch. Nobody then asks for that
//! operand, so its definition is skipped when the sweep reaches it, just as dead code is.
//!
//! Folding moves work later. It is allowed only within an *epoch*: a stretch of one block with no
//! store, call, allocation or edge of a no-GC region. So a load never passes a write, and nothing
//! leaves its region.
//!
//! Calls, returns, branches, traps, allocation, regions and raw conversions are lowered here;
//! the rest goes to
//! [`Target::lower`].

mod address;
mod atomic;
mod calls;
mod faults;
mod graph;
mod order;
mod vector;

use cranelift_entity::EntityRef;
use rootwise_gcinfo::facts;
use rootwise_ir::host::Host;
use rootwise_ir::internal::Effect;
use rootwise_ir::{
    self as ir, Binary, Constant, Conversion, Error, Function, Op, TagOp, Trap, Type, Values,
};
use rootwise_lsra as lsra;

pub use address::Address;
pub use atomic::AtomicAccess;
pub use faults::Probe;
use graph::value_info;
pub(crate) use order::{Order, Placed};
pub use vector::Shuffle;

use crate::abi::Placement;
use crate::machine::{Inst, MachineFunction, Source, Var};
use crate::parts::{Part, Parts};
use crate::{Features, Options, Target};

/// The virtual register of an IR value. Values get theirs as they are asked for, so the allocator's
/// tables have no rows for what was folded or dropped.
#[derive(Clone, Copy, Debug, Default)]
enum Name {
    #[default]
    None,
    Own(lsra::Value),
    /// It has that of this value, from which a free conversion made it.
    Shared(ir::Value),
}

/// What the sweeps know about one IR value.
#[derive(Clone, Copy, Debug, Default)]
struct Usage {
    name: Name,
    /// That of the instruction that defines it; zero for other values.
    epoch: u32,
    /// Saturates.
    uses: u8,
    /// Whether an instruction lowered so far reads its register.
    wanted: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Buffers {
    usage: Vec<Usage>,
    placement: Placement,
    /// How many instructions each block has, last block first.
    lengths: Vec<u32>,
    arrivals: Vec<(ir::Value, Var)>,
}

impl Buffers {
    /// Each value that has the virtual register of another, and that other.
    pub(crate) fn shared(&self) -> impl Iterator<Item = (ir::Value, ir::Value)> {
        self.usage.iter().enumerate().filter_map(|(index, usage)| match usage.name {
            Name::Shared(owner) => Some((ir::Value::new(index), owner)),
            Name::None | Name::Own(_) => None,
        })
    }
}

/// What a target lowers one instruction with.
pub struct Lowering<'a, T: Target> {
    function: &'a Function,
    host: &'a dyn Host,
    options: &'a Options,
    parts: &'a Parts,
    part: Part<'a>,
    null_fault_limit: u32,
    throws_at_faults: bool,
    uses_context: bool,
    machine: &'a mut MachineFunction<T>,
    usage: &'a mut [Usage],
    placement: &'a mut Placement,
    /// The floats that the current call or entry gets as integers, and those integers.
    arrivals: &'a mut Vec<(ir::Value, Var)>,
    epoch: u32,
    /// That of the current block.
    frequency: f32,
    /// Why the current instruction cannot be lowered.
    refusal: Option<String>,
}

/// What to lower.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a> {
    pub(crate) function: &'a Function,
    pub(crate) host: &'a dyn Host,
    pub(crate) options: &'a Options,
    pub(crate) parts: &'a Parts,
    pub(crate) part: Part<'a>,
    pub(crate) order: &'a Order,
    pub(crate) blocks: &'a [Placed],
}

/// Lowers one part. The main part must come first.
pub(crate) fn run<T: Target>(
    input: Input<'_>,
    buffers: &mut Buffers,
    machine: &mut MachineFunction<T>,
) -> Result<(), Error> {
    let Input { function, host, options, parts, part, order, blocks } = input;
    let Buffers { usage, placement, lengths, arrivals } = buffers;
    let fault = |cause: String| Error::in_item(function.name(), cause);
    machine.clear();
    if !part.is_funclet() {
        if !ir::Platform::has_vectors(T::ABI) && function.has_vectors() {
            return Err(fault("it has a `v128`, so this target needs it scalarized".to_owned()));
        }
        usage.clear();
        usage.resize(function.value_bound(), Usage::default());
        machine.reserve(function.inst_count());
    }
    calls::check_own_signature(T::ABI, part.signature, placement).map_err(fault)?;

    let null_fault_limit = faults::limit(host);
    let mut cx = Lowering {
        function,
        host,
        options,
        parts,
        part,
        null_fault_limit,
        throws_at_faults: null_fault_limit > 0 && host.throws_at_faults(),
        uses_context: false,
        machine,
        usage,
        placement,
        arrivals,
        epoch: 0,
        frequency: 0.0,
        refusal: None,
    };
    for placed in blocks {
        cx.count_uses(placed.block);
    }
    lengths.clear();
    for placed in blocks.iter().rev() {
        let start = cx.machine.insts.len();
        cx.frequency = placed.frequency;
        cx.block(placed.block)?;
        if placed.block == part.entry {
            cx.entry();
            cx.came_from(function.insts(part.entry)[0]);
        }
        lengths.push((cx.machine.insts.len() - start) as u32);
    }
    cx.machine.insts.reverse();
    cx.machine.origins.reverse();
    cx.describe_blocks(order, blocks, lengths);
    if cx.machine.graph.values.len() > Var::LIMIT {
        return Err(fault(format!("it has more than {} values", Var::LIMIT)));
    } else if cx.uses_context {
        require_context(host).map_err(fault)?;
    }
    if function.has_handlers() {
        // The next part has none of these values but the constants.
        for &source in &cx.machine.sources {
            if let Source::Named(value) = source {
                cx.usage[value.index()] = Usage::default();
            }
        }
    }
    cx.machine.collect_operands();
    Ok(())
}

/// [`Target::is_free`] for a target whose `i32`s may have anything in the upper half of a register,
/// but whose 32-bit instructions clear that half. Narrowing is then always free, and widening is
/// free after such an instruction.
pub fn is_free_if_writes_clear(
    function: &Function,
    conversion: Conversion,
    operand: ir::Value,
) -> bool {
    match (conversion, function.definition(operand)) {
        (Conversion::Narrow, _) | (Conversion::ZeroExtend, ir::Definition::Constant(_)) => true,
        (Conversion::ZeroExtend, ir::Definition::Result(inst)) => matches!(
            function.op(inst),
            Op::Unary(..) | Op::Binary(..) | Op::Checked(..) | Op::Compare(..) | Op::Load(..)
        ),
        _ => false,
    }
}

pub(crate) fn require_context(host: &dyn Host) -> Result<(), String> {
    match host.has_context() {
        true => Ok(()),
        false => Err("it needs a context register, but the host reserves none".to_owned()),
    }
}

/// What a target may ask and do.
impl<'a, T: Target> Lowering<'a, T> {
    /// The function being lowered.
    #[inline]
    pub fn function(&self) -> &'a Function {
        self.function
    }

    /// The extensions that it may use.
    #[inline]
    pub fn features(&self) -> Features {
        self.options.features
    }

    /// Whether a collection may start between any two machine instructions.
    #[inline]
    pub fn is_fully_interruptible(&self) -> bool {
        self.options.interruptible == ir::Interruptible::Full
    }

    /// The type of a value.
    #[inline]
    pub fn ty(&self, value: ir::Value) -> Type {
        self.function.ty(value)
    }

    /// A constant's bits, sign-extended from its width.
    #[inline]
    pub fn literal(&self, value: ir::Value) -> Option<i64> {
        self.function.literal(value)
    }

    /// Appends an instruction that computes an intermediate value.
    #[inline]
    pub fn step(&mut self, ty: Type, make: impl FnOnce(Var) -> T::Inst) -> Var {
        let dst = self.temp(ty);
        self.push(make(dst));
        dst
    }

    /// Appends an instruction to those for the current operation.
    #[inline]
    pub fn push(&mut self, inst: T::Inst) {
        self.machine.insts.push(Inst::Isa(inst));
    }

    /// Appends a trap that is taken if `test` holds.
    #[inline]
    pub fn trap_if(&mut self, test: T::Test, trap: Trap) {
        self.machine.insts.push(Inst::TrapIf(test, trap));
    }

    /// The virtual register that holds `value`. Asking is what gets its definition lowered.
    #[inline]
    pub fn var(&mut self, value: ir::Value) -> Var {
        self.want(value).into()
    }

    /// The virtual register for an instruction's first result, or a placeholder if it has none.
    #[inline]
    pub fn result(&mut self, inst: ir::Inst) -> Var {
        self.function.result(inst).map_or(Var::TEMP, |result| self.register(result).into())
    }

    /// The operation that defines `value`, if the current instruction is its only user and may do
    /// that work itself. If it then does, it must not ask for the value's [`var`](Self::var).
    #[inline]
    pub fn fold(&self, value: ir::Value) -> Option<&'a Op> {
        let Usage { epoch, uses, .. } = self.usage[value.index()];
        if (epoch, uses) != (self.epoch, 1) {
            return None;
        }
        match self.function.definition(value) {
            ir::Definition::Result(inst) => Some(self.function.op(inst)),
            ir::Definition::Param(_) | ir::Definition::Constant(_) => None,
        }
    }

    /// Whether no later instruction reads `value`, which makes it the better one to overwrite.
    #[inline]
    pub fn is_last_use(&self, value: ir::Value) -> bool {
        !self.usage[value.index()].wanted
    }

    /// A new virtual register.
    pub fn temp(&mut self, ty: Type) -> Var {
        self.make(ty, None)
    }

    /// A virtual register that holds the bits of this scalar wherever it is read.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Var {
        self.make(ty, Some(bits))
    }

    /// The arithmetic of a tag operation that [`Target::lower`] is given: `or`, `xor` or `and`, with
    /// a constant that is not zero. It must be one machine instruction whose first source is the
    /// word, so that no half-tagged word is ever in a register. The conversion follows it.
    pub fn tag_arithmetic(&self, op: TagOp) -> (Binary, u64, facts::Conversion) {
        let tags = self.host.tags();
        match op {
            TagOp::WrapRef => (Binary::Or, tags.ref_tag, facts::Conversion::WrapRef),
            TagOp::UnwrapRef => (Binary::Xor, tags.ref_tag, facts::Conversion::UnwrapRef),
            TagOp::TagOf => (Binary::And, tags.mask, facts::Conversion::UnwrapBits),
            TagOp::IsRef | TagOp::WrapBits | TagOp::UnwrapBits => {
                unreachable!("morph or the shared lowering handles this")
            }
        }
    }
}

impl<T: Target> Lowering<'_, T> {
    fn make(&mut self, ty: Type, bits: Option<u64>) -> Var {
        let source = bits.map_or(Source::Temporary, |bits| {
            self.machine.made.push((ty, bits));
            Source::Made(self.machine.made.len() as u32 - 1)
        });
        self.machine.add_value(value_info(ty, bits.is_some()), source).into()
    }

    /// The value whose register `value` has.
    #[inline]
    fn owner(&self, value: ir::Value) -> ir::Value {
        if let Name::Shared(owner) = self.usage[value.index()].name { owner } else { value }
    }

    #[inline]
    fn want(&mut self, value: ir::Value) -> lsra::Value {
        let owner = self.owner(value);
        self.usage[owner.index()].wanted = true;
        self.register(owner)
    }

    #[inline]
    fn register(&mut self, value: ir::Value) -> lsra::Value {
        match self.usage[value.index()].name {
            Name::Own(register) => register,
            Name::None => self.name(value),
            Name::Shared(_) => unreachable!("a free conversion is not lowered"),
        }
    }

    fn name(&mut self, value: ir::Value) -> lsra::Value {
        let constant = self.function.constant(value);
        self.uses_context |= constant == Some(Constant::Context);
        let info = value_info(self.ty(value), constant.is_some());
        let register = self.machine.add_value(info, Source::Named(value));
        self.usage[value.index()].name = Name::Own(register);
        register
    }

    /// Says where the instructions since the last such call come from.
    #[inline]
    fn came_from(&mut self, source: ir::Inst) {
        self.machine.origins.resize(self.machine.insts.len(), source);
    }

    fn count_uses(&mut self, block: ir::Block) {
        self.epoch += 1;
        let mut previous = None;
        for &inst in self.function.insts(block) {
            let check = previous.replace(inst);
            self.function.for_each_operand(inst, |value| {
                let uses = &mut self.usage[value.index()].uses;
                *uses = uses.saturating_add(1);
            });
            let op = self.function.op(inst);
            match (op.effect(), self.function.result(inst)) {
                (Effect::Ordered, _) => self.epoch += 1,
                (Effect::Traps | Effect::EndsBlock, _) | (Effect::None, None) => {}
                (Effect::None, Some(_)) if check.is_some_and(|it| self.can_fault(it, op)) => {}
                (Effect::None, Some(result)) => {
                    let result = result.index();
                    self.usage[result].epoch = self.epoch;
                    if let Op::Convert(conversion, _, operand) = *op
                        && T::is_free(self.function, conversion, operand)
                    {
                        self.usage[result].name = Name::Shared(self.owner(operand));
                    }
                }
            }
        }
    }

    /// Appends a block's instructions in reverse.
    fn block(&mut self, block: ir::Block) -> Result<(), Error> {
        let mut insts = self.function.insts(block).iter().copied().rev().peekable();
        while let Some(inst) = insts.next() {
            let op = self.function.op(inst);
            match op.effect() {
                Effect::None => {
                    if self
                        .function
                        .result(inst)
                        .is_none_or(|result| !self.usage[result.index()].wanted)
                    {
                        continue;
                    }
                }
                Effect::Ordered => self.epoch -= 1,
                Effect::Traps if self.probe(op) => {
                    self.came_from(inst);
                    continue;
                }
                Effect::Traps => self.machine.needs.aside_edges += 1,
                Effect::EndsBlock => {
                    for edge in op.edges().iter() {
                        self.function.args(edge).iter().for_each(|&arg| _ = self.want(arg));
                    }
                }
            }
            let start = self.machine.insts.len();
            match op {
                Op::Trap(_) if insts.peek().is_some_and(|&it| self.never_returns(it)) => {
                    self.machine.insts.push(Inst::Halt)
                }
                Op::Leave(_) if let Some(resume) = self.parts.resumed_by(self.function, block) => {
                    self.machine.insts.push(Inst::Resume(resume))
                }
                _ => self.inst(inst, op),
            }
            let check = insts.next_if(|&check| self.can_fault(check, op));
            if check.is_some() {
                self.let_fault();
            }
            self.came_from(check.unwrap_or(inst));
            if let several @ [_, _, ..] = &mut self.machine.insts[start..] {
                several.reverse();
            }
            if let Some(cause) = &self.refusal {
                return Err(Error::at_inst(self.function, inst, cause));
            }
        }
        self.epoch -= 1;
        Ok(())
    }

    fn never_returns(&self, inst: ir::Inst) -> bool {
        matches!(self.function.op(inst), Op::Call(call) if !self.function[call.signature].returns)
    }

    #[inline]
    fn inst(&mut self, inst: ir::Inst, op: &Op) {
        let tag_is_zero = matches!(op, Op::Tag(..)) && self.host.tags().ref_tag == 0;
        let mut retype = |operand, conversion| {
            let src = self.var(operand);
            Inst::Convert { dst: self.result(inst), src, conversion }
        };
        let shared = match *op {
            Op::Convert(Conversion::ToRaw, _, a) => retype(a, facts::Conversion::ToRaw),
            Op::Convert(Conversion::ToPinned, _, a) => retype(a, facts::Conversion::ToPinned),
            Op::Convert(Conversion::FromRaw, _, a) => retype(a, facts::Conversion::FromRaw),
            Op::Tag(TagOp::WrapBits, a) => retype(a, facts::Conversion::WrapBits),
            Op::Tag(TagOp::UnwrapBits, a) => retype(a, facts::Conversion::UnwrapBits),
            Op::Tag(TagOp::WrapRef, a) if tag_is_zero => retype(a, facts::Conversion::WrapRef),
            Op::Tag(TagOp::UnwrapRef, a) if tag_is_zero => retype(a, facts::Conversion::UnwrapRef),
            Op::Call(call) => return self.call(inst, call),
            Op::TailCall(call) => return self.tail_call(call),
            Op::CallIf(condition, call) => {
                self.machine.needs.aside_edges += 2;
                Inst::CallIf(T::test(self, condition), self.call_site(call, Values::default()))
            }
            Op::TrapIf(condition, trap) => Inst::TrapIf(T::test(self, condition), trap),
            Op::Branch(condition, _) => Inst::Branch(T::test(self, condition)),
            Op::Bump { plan, size, refill } => match self.bump(inst, plan, size, refill) {
                Some(bump) => Inst::Bump(bump),
                None => return,
            },
            Op::ThreadAddress(symbol)
                if let Some(Constant::Symbol(symbol)) = self.function.constant(symbol) =>
            {
                self.machine.needs.calls = true;
                Inst::ThreadAddress(self.result(inst), symbol)
            }
            Op::KeepAlive(pointer) if self.function.constant(pointer).is_some() => return,
            Op::KeepAlive(pointer) => Inst::KeepAlive(self.var(pointer)),
            Op::NoGcBegin => Inst::NoGcBegin,
            Op::NoGcEnd => Inst::NoGcEnd,
            Op::Jump(_) | Op::Try(..) | Op::Leave(_) => Inst::Jump,
            // The entry defines it.
            Op::Exception => return,
            Op::EndFinally => self.ret(&[]),
            Op::EndFilter(accepts) => self.ret(&[accepts]),
            Op::Return(values) => self.ret(self.function.list(values)),
            Op::Trap(trap) => {
                self.machine.needs.aside_edges += 1;
                Inst::Trap(trap)
            }
            _ if op.needs_morph() => {
                return self.refusal = Some(format!("`{}` has not been morphed", op.name()));
            }
            _ => return T::lower(self, inst),
        };
        self.machine.insts.push(shared);
    }
}

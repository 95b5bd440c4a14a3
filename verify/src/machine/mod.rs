//! The abstract machine, which runs a block's effects on [`Value`]s.
//!
//! The argument for the whole verifier is an invariant of this machine: on every execution, with a
//! collection at any choice of stopping places, each location holds what its value says. A
//! collection updates exactly the locations that the map claims, so a pointer anywhere else turns
//! stale. Nothing is known about liveness, and nothing need be: a stale value is harmless until an
//! instruction or a later map depends on it, and that is where the finding is made.

mod arithmetic;
mod calls;
mod exceptions;
mod floats;
mod memory;
mod state;
mod stops;
mod tail_calls;

use std::ops::ControlFlow::{self, Break, Continue};

use rootwise_gcinfo::facts::Conversion;
use rootwise_gcinfo::{Kind, Location, Reg, RegSet};

use self::arithmetic::Recent;
pub(crate) use self::state::State;
use crate::claims::{Claim, Points};
use crate::code::effect::{Effect, Operand, Owner};
use crate::code::{Block, Inst};
use crate::report::{Event, Findings, Role};
use crate::subject::{Place, Subject};
use crate::value::Value;
use crate::words::{Forest, Words};
use crate::{Error, HoleKind};

/// The steps allowed to any function, and for each item of its [`Subject::size`].
const BASE_BUDGET: usize = 1 << 22;
const BUDGET_PER_ITEM: usize = 128;

const NOTHING_COLLECTED: (Words<Value>, Words<Claim>) = (Words::BLANK, Words::BLANK);

/// Why a path ends inside a block.
enum End {
    /// Control goes no further, or a finding has left nothing to go on with.
    Here,
    Error(Box<Error>),
}

type Step<T = ()> = ControlFlow<End, T>;

/// A value, and where it was read from if that is a place that the machine follows.
#[derive(Clone, Copy)]
struct Read {
    value: Value,
    from: Option<Place>,
}

impl From<Value> for Read {
    fn from(value: Value) -> Self {
        Self { value, from: None }
    }
}

pub(crate) struct Machine<'a> {
    pub(crate) subject: &'a Subject<'a>,
    points: &'a Points,
    pub(crate) forest: &'a mut Forest,
    pub(crate) findings: &'a mut Findings,
    /// The steps that may be taken in all, and those taken so far.
    budget: usize,
    steps: usize,
    /// Whether collections apply [`Claim::decide`].
    decides_zeros: bool,
    inst: Inst,
    state: State,
    /// What more the running block has shown about each register.
    recent: [Recent; Reg::COUNT],
    /// The words of slots that the running block has taken over for a tail call.
    reclaimed: Words<bool>,
    /// The registers whose values or claims may have changed since the last collection. Another
    /// collection would leave the rest as they are.
    unsettled: RegSet,
    /// The frame that the last collection left, and the claims that it went by.
    collected: (Words<Value>, Words<Claim>),
}

impl<'a> Machine<'a> {
    pub(crate) fn new(
        subject: &'a Subject<'a>,
        points: &'a Points,
        forest: &'a mut Forest,
        findings: &'a mut Findings,
    ) -> Self {
        Self {
            subject,
            points,
            forest,
            findings,
            budget: BASE_BUDGET + BUDGET_PER_ITEM * subject.size(),
            steps: 0,
            decides_zeros: false,
            inst: Inst(0),
            state: State::BLANK,
            recent: [Recent::Nothing; Reg::COUNT],
            reclaimed: Words::BLANK,
            unsettled: RegSet::EMPTY,
            collected: NOTHING_COLLECTED,
        }
    }

    /// From now on, each collection settles what kind of value a zero is.
    pub(crate) fn decide_zeros(&mut self) {
        (self.decides_zeros, self.collected) = (true, NOTHING_COLLECTED);
    }

    /// Forgets the findings and what has been checked, so that running blocks again makes the
    /// findings again, with their histories.
    pub(crate) fn start_journal(&mut self) {
        *self.findings = Findings::with_journal();
        self.forest.forget_zips();
        self.collected = NOTHING_COLLECTED;
        self.steps = 0;
        if !self.subject.blocks.resumes().is_empty() {
            let resumed = self.resume_state();
            self.findings.record(|| Event::Resumes(Box::new(resumed)));
        }
    }

    /// Runs a block from `entry`, calling `leave` for each edge out of it.
    pub(crate) fn run(
        &mut self,
        block: Block,
        entry: State,
        leave: &mut impl FnMut(Block, &State, &mut Forest),
    ) -> Result<(), Error> {
        (self.state, self.unsettled) = (entry, self.subject.isa.registers());
        self.recent.fill(Recent::Nothing);
        self.reclaimed = Words::BLANK;
        match self.block(block, leave) {
            Continue(()) | Break(End::Here) => Ok(()),
            Break(End::Error(error)) => Err(*error),
        }
    }

    fn block(&mut self, block: Block, leave: &mut impl FnMut(Block, &State, &mut Forest)) -> Step {
        let Subject { code, blocks, .. } = self.subject;
        let insts = blocks.insts(block);
        self.inst = insts.start;
        self.findings.record(|| Event::Enter(block));
        for inst in (insts.start.0..insts.end.0).map(Inst) {
            self.inst = inst;
            self.spend(1)?;
            self.stop_before_instruction()?;
            for effect in code.effects(inst) {
                self.effect(effect, leave)?;
            }
        }
        if insts.end == code.end() {
            return fail(Error::Truncated { offset: code.offset(code.end()) });
        }
        self.leave(block.next(), leave);
        Continue(())
    }

    #[inline]
    fn effect(
        &mut self,
        effect: &Effect,
        leave: &mut impl FnMut(Block, &State, &mut Forest),
    ) -> Step {
        match *effect {
            Effect::Copy { dst, src } => {
                let read = self.read(src)?;
                self.write(dst, read)
            }
            Effect::Discard(src) => self.read(src).map_continue(drop),
            Effect::Constant { dst, value } => self.constant(dst, value),
            Effect::CodeAddress { dst, offset } => self.code_address(dst, offset.into()),
            Effect::Select { dst, a, b } => {
                let (a, b) = (self.read(a)?, self.read(b)?);
                let value = a.value.join(b.value);
                let source = [a, b].into_iter().find(|read| read.value == value);
                self.write(dst, source.unwrap_or(value.into()))
            }
            Effect::Store { dst, src } => {
                let read = self.read(src)?;
                self.store(dst, read)
            }
            Effect::Exchange { memory, expected, new, old } => {
                self.exchange(memory, expected, new, old)
            }
            Effect::Offset { dst, address } => self.offset(dst, address),
            Effect::Compute { op, dst, a, b } => self.compute(op, dst, a, b),
            Effect::Compare(operand) => self.operand(operand, Role::Compared).map_continue(drop),
            Effect::Escape(Operand::Memory(memory)) if memory.owner == Owner::Compiler => {
                self.escape_own(memory)
            }
            Effect::Escape(operand) => {
                let read = self.read(operand)?;
                self.expect_bits(read, Role::Bits);
                Continue(())
            }
            Effect::Convert { dst, src, conversion } => {
                let read = self.read(src)?;
                let value = self.convert(read, conversion)?;
                self.write(dst, value.into())
            }
            Effect::WriteFloat(reg) => self.overwrite_float(reg),
            Effect::StoreFloat { dst, src } => self.store_float(dst, src),
            Effect::LoadFloat { dst, src } => self.load_float(dst, src),
            Effect::ZeroWords { base, offset, words } => self.zero_words(base, offset, words),
            Effect::Repeat { counter, round } => self.repeat(counter, round),
            Effect::Call(callee) => self.call(&self.subject.facts.callees[callee as usize]),
            Effect::TailCall(callee) => {
                self.tail_call(&self.subject.facts.callees[callee as usize])
            }
            Effect::ThreadLocal => self.thread_local(),
            Effect::KeepAlive(location) => self.keep_alive(location),
            Effect::Branch { first, count } => {
                for &target in self.subject.blocks.targets(first, count) {
                    self.spend(1)?;
                    self.leave(target, leave);
                }
                Continue(())
            }
            Effect::Return { address, rise } => self.ret(address, rise),
            Effect::Halt => Break(End::Here),
        }
    }

    fn leave(&mut self, to: Block, leave: &mut impl FnMut(Block, &State, &mut Forest)) {
        self.findings.record(|| Event::Leave(to, Box::new(self.state)));
        leave(to, &self.state, self.forest);
    }

    fn convert(&mut self, read: Read, conversion: Conversion) -> Step<Value> {
        let value = read.value;
        let is = |kind| value.fits(Some(kind));
        let (is_allowed, result) = match conversion {
            Conversion::ToRaw => (is(Kind::Interior), Value::Derived),
            Conversion::ToPinned => (is(Kind::Interior), Value::Scalar),
            Conversion::FromRaw => (value.fits(None) || value == Value::Derived, Value::Interior),
            Conversion::Allocated => (matches!(value, Value::Loaded | Value::Excused), Value::Ref),
            Conversion::WrapRef => (is(Kind::Ref), Value::Tagged),
            Conversion::UnwrapRef => (is(Kind::Tagged), Value::Ref),
            Conversion::WrapBits => (value.fits(None), Value::Tagged),
            Conversion::UnwrapBits => (is(Kind::Tagged), Value::Scalar),
            _ => {
                let offset = self.subject.code.offset(self.inst.next());
                return fail(Error::MisplacedFact { offset });
            }
        };
        self.require(is_allowed, read, Role::Converted(conversion));
        Continue(result)
    }

    /// A pointer is still current only if every map so far has reported it.
    fn keep_alive(&mut self, location: Location) -> Step {
        let read = match location {
            Location::Reg(reg) => self.reg(reg),
            Location::Stack { offset, .. } => {
                let bytes = self.frame_bytes(Value::Frame(offset), 8)?;
                self.load_own(bytes)?
            }
        };
        let is = |kind| read.value.fits(Some(kind));
        self.require(is(Kind::Interior) || is(Kind::Tagged), read, Role::KeptAlive);
        Continue(())
    }

    #[inline]
    fn reg(&self, reg: Reg) -> Read {
        Read { value: self.state.regs[reg.index()], from: Some(Place::Reg(reg)) }
    }

    #[inline(always)]
    fn read(&mut self, operand: Operand) -> Step<Read> {
        match operand {
            Operand::Reg(reg) => Continue(self.reg(reg)),
            Operand::Mixed(a, b) => Continue(self.mixed(a, b).into()),
            Operand::Memory(memory) => self.load(memory),
            Operand::Zero => Continue(Value::Zero.into()),
            Operand::Scalar => Continue(Value::Scalar.into()),
        }
    }

    fn mixed(&mut self, a: Reg, b: Reg) -> Value {
        let [a, b] = [a, b].map(|reg| self.usable(self.reg(reg), Role::Operand));
        a.mix(b)
    }

    /// Reads a value that the instruction does more with than copy it.
    #[inline(always)]
    fn operand(&mut self, operand: Operand, role: Role) -> Step<Value> {
        let read = self.read(operand)?;
        Continue(self.usable(read, role))
    }

    #[inline(always)]
    fn usable(&mut self, read: Read, role: Role) -> Value {
        self.require(read.value.is_usable(), read, role);
        if read.value.is_usable() { read.value } else { Value::Excused }
    }

    /// Requires an integer, which may be a raw address since no collection comes before its use.
    fn expect_bits(&mut self, read: Read, role: Role) {
        self.require(read.value.fits(None) || read.value == Value::Derived, read, role);
    }

    #[inline(always)]
    fn require(&mut self, holds: bool, read: Read, role: Role) {
        if !holds {
            self.findings.bad_value(self.inst, read.from, read.value, role);
        }
    }

    #[inline(always)]
    fn write(&mut self, reg: Reg, read: Read) -> Step {
        if reg == self.subject.isa.stack_pointer {
            return self.move_stack_pointer(read.value);
        }
        if self.subject.reserved.contains(reg) {
            return self.overwrite_reserved(reg);
        }
        self.state.regs[reg.index()] = read.value;
        self.recent[reg.index()] = Recent::Nothing;
        self.unsettled = self.unsettled.with(reg);
        self.note_write(Place::Reg(reg), read.from);
        Continue(())
    }

    #[cold]
    fn overwrite_reserved(&mut self, reg: Reg) -> Step {
        let place = Place::Reg(reg);
        let role = match self.subject.reserved_value(reg) {
            Value::Parent(_) => "the main part's frame pointer",
            _ => "reserved",
        };
        let sentence = format!("{} is {role}, but is overwritten", self.subject.name(place));
        self.give_up(HoleKind::SavedRegister, Some(place), sentence)
    }

    #[inline(always)]
    fn note_write(&mut self, place: Place, from: Option<Place>) {
        self.findings.record(|| Event::Write { inst: self.inst, place, from });
    }

    /// Makes a finding after which the state would mean nothing, and ends the path.
    #[cold]
    fn give_up<T>(&mut self, kind: HoleKind, place: Option<Place>, sentence: String) -> Step<T> {
        self.findings.flat(kind, self.inst, place, sentence);
        Break(End::Here)
    }

    #[inline]
    fn spend(&mut self, steps: usize) -> Step {
        self.steps += steps;
        match self.steps + self.forest.size() > self.budget {
            true => fail(Error::TooComplex { steps: self.budget }),
            false => Continue(()),
        }
    }
}

#[cold]
fn fail<T>(error: Error) -> Step<T> {
    Break(End::Error(Box::new(error)))
}

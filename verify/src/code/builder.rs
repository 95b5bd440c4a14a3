//! What a decoder writes its effects with. It hands out each fact once, and misses none.

use rootwise_gcinfo::facts::{Convention, Conversion, Fact, Facts};
use rootwise_gcinfo::{Fault, Kind, Location, Reg, RegSet};

use super::effect::{Address, Effect, Memory, Operand, Owner};
use super::{Code, Inst, Isa, NullCheck, Start, Teardown};
use crate::Error;
use crate::part::Part;

pub(super) struct Builder<'a> {
    code: &'a mut Code,
    bytes: &'a [u8],
    len: u32,
    facts: &'a Facts,
    faults: &'a [Fault],
    pub(super) callee_saved_floats: RegSet,
    /// How many notes lie at or before the current instruction.
    noted: usize,
    offset: u32,
    unclaimed: Unclaimed,
    /// The first handler that the facts give the current instruction.
    handler: Option<u32>,
    /// The bytes that further jump tables may take up. Tables do not overlap, so this bounds them.
    table_room: usize,
    /// The last exclusive load, if no exclusive store has followed it.
    reserved: Option<Inst>,
}

/// The facts about the current instruction that its decoder has not asked for yet.
#[derive(Default, PartialEq)]
struct Unclaimed {
    access: Option<Option<Kind>>,
    callee: Option<u32>,
    tail_callee: Option<u32>,
    table: Option<(u32, u32)>,
    kept_alive: Option<Location>,
    thread_local: bool,
    throws: bool,
    may_fault: bool,
}

impl<'a> Builder<'a> {
    pub(super) fn new(code: &'a mut Code, isa: &Isa, part: &Part<'a>) -> Self {
        code.starts.clear();
        code.effects.clear();
        code.targets.clear();
        code.sealed.clear();
        code.teardowns.clear();
        code.thread_locals.clear();
        code.reservations.clear();
        code.collecting_calls.clear();
        code.null_checks.clear();
        let &Part { bytes, map, facts, .. } = part;
        Self {
            code,
            bytes,
            len: map.code_len,
            facts,
            faults: &map.faults,
            callee_saved_floats: isa.callee_saved_floats,
            noted: 0,
            offset: 0,
            unclaimed: Unclaimed::default(),
            handler: None,
            table_room: bytes.len() - map.code_len as usize,
            reserved: None,
        }
    }

    /// Ends the current instruction, and starts the one at `offset`.
    #[inline]
    pub(super) fn start(&mut self, offset: u32) -> Result<(), Error> {
        if self.unclaimed != Unclaimed::default() {
            return Err(self.misplaced());
        }
        self.handler = None;
        while let Some(&(at, fact)) = self.facts.notes.get(self.noted)
            && at <= offset
        {
            self.noted += 1;
            if at < offset || !self.accept(fact) {
                return Err(Error::MisplacedFact { offset: at });
            }
        }
        let (effect, target) = (self.code.effects.len() as u32, self.code.targets.len() as u32);
        self.code.starts.push(Start { offset, effect, target });
        self.offset = offset;
        // A fault undoes all of its instruction, so the edge leaves first.
        if self.unclaimed.may_fault
            && let Some(stub) = self.stub()
        {
            self.branch(stub.into());
        }
        Ok(())
    }

    /// Where the fault table sends the current instruction.
    fn stub(&self) -> Option<u32> {
        let index = self.faults.binary_search_by_key(&self.offset, |fault| fault.offset).ok()?;
        Some(self.faults[index].stub)
    }

    pub(super) fn finish(mut self) -> Result<(), Error> {
        self.start(self.len)?;
        match self.facts.notes.get(self.noted) {
            Some(&(offset, _)) => Err(Error::MisplacedFact { offset }),
            None if self.unclaimed != Unclaimed::default() => Err(self.misplaced()),
            None => Ok(()),
        }
    }

    #[inline]
    pub(super) fn push(&mut self, effect: Effect) {
        self.code.effects.push(effect);
    }

    /// The current instruction's memory operand.
    #[inline]
    pub(super) fn memory(&mut self, address: Address, bytes: u8) -> Result<Memory, Error> {
        let owner = match self.unclaimed.access.take() {
            Some(Some(_)) if bytes != 8 => return Err(self.misplaced()),
            Some(kind) => Owner::Program(kind),
            None => Owner::Compiler,
        };
        if self.unclaimed.may_fault && owner != Owner::Compiler {
            (self.unclaimed.may_fault, self.unclaimed.throws) = (false, false);
            let (inst, handler, stub) = (self.current(), self.handler, self.stub());
            self.code.null_checks.push(NullCheck { inst, handler, stub });
        }
        Ok(Memory { address, bytes, owner })
    }

    pub(super) fn call(&mut self) -> Result<(), Error> {
        let callee = self.unclaimed.callee.take().ok_or_else(|| self.missing("a `Call`"))?;
        self.push(Effect::Call(callee));
        let &Convention { collects, returns, .. } = self.convention(callee)?;
        if collects {
            self.unclaimed.throws = false;
            self.code.collecting_calls.push((self.current(), self.handler));
        }
        if !returns {
            self.push(Effect::Halt);
        }
        Ok(())
    }

    fn tail_call(&mut self, callee: u32) -> Result<(), Error> {
        self.convention(callee)?;
        self.push(Effect::TailCall(callee));

        let is_earlier = |&&(at, fact): &&_| at < self.offset && !matches!(fact, Fact::Convert(..));
        let noted = self.facts.notes[..self.noted].iter().rfind(is_earlier).map(|&(at, _)| at);
        let leaves = |effect: &_| matches!(effect, Effect::Branch { .. }) || effect.ends_the_path();
        let is_outside = |&inst: &Inst| {
            Some(self.code.offset(inst)) == noted || self.code.effects(inst).iter().any(leaves)
        };
        let jump = self.current();
        let first = (0..jump.0).map(Inst).rfind(is_outside).map_or(Inst(0), Inst::next);
        self.code.teardowns.push(Teardown { insts: first..jump.next(), callee });
        Ok(())
    }

    /// Translates the current instruction as a whole thread-local sequence, and gives its length,
    /// if the facts say that it starts one. `is_known` must then accept the sequence's bytes.
    #[inline]
    pub(super) fn thread_local(
        &mut self,
        sequence: &super::ThreadLocal,
        is_known: fn(&[u8]) -> bool,
    ) -> Result<Option<u32>, Error> {
        if !std::mem::take(&mut self.unclaimed.thread_local) {
            return Ok(None);
        }
        let rest = &self.bytes[self.offset as usize..self.len as usize];
        if !rest.get(..sequence.len as usize).is_some_and(is_known) {
            return Err(self.misplaced());
        }
        self.push(Effect::ThreadLocal);
        self.code.thread_locals.push(self.current());
        Ok(Some(sequence.len))
    }

    /// Says that the current instruction is an exclusive load.
    pub(super) fn reserve(&mut self) {
        self.reserved = Some(self.current());
    }

    /// Says that it is an exclusive store.
    pub(super) fn end_reservation(&mut self) {
        let end = self.current().next();
        self.code.reservations.extend(self.reserved.take().map(|load| load.next()..end));
    }

    /// Sets a register, unless it is the zero register, to an address relative to the code.
    pub(super) fn code_address(&mut self, dst: Option<Reg>, offset: i64) {
        match (dst, i32::try_from(offset)) {
            (Some(dst), Ok(offset)) => self.push(Effect::CodeAddress { dst, offset }),
            _ => self.copy(dst, Operand::Scalar),
        }
    }

    pub(super) fn nop(&mut self) {
        if let Some(location) = self.unclaimed.kept_alive.take() {
            self.push(Effect::KeepAlive(location));
        }
    }

    pub(super) fn has_access(&self) -> bool {
        self.unclaimed.access.is_some()
    }

    /// Lets the current instruction have the fact of a scalar load that a linker replaced with it.
    /// Its effects are still its own, so nothing comes to depend on that fact.
    pub(super) fn may_be_relaxed_load(&mut self) {
        self.unclaimed.access.take_if(|kind| kind.is_none());
    }

    /// May go to the code offset `target`.
    pub(super) fn branch(&mut self, target: i64) {
        self.push(Effect::Branch { first: self.code.targets.len() as u32, count: 1 });
        self.code.targets.push(target);
    }

    /// Goes to the code offset `target`, unless the jump is a tail call.
    pub(super) fn jump(&mut self, target: i64) -> Result<(), Error> {
        if let Some(callee) = self.unclaimed.tail_callee.take() {
            return self.tail_call(callee);
        }
        self.branch(target);
        self.push(Effect::Halt);
        Ok(())
    }

    /// Goes to one of the entries of the current instruction's jump table, unless it is a tail call.
    pub(super) fn jump_indirectly(&mut self) -> Result<(), Error> {
        if let Some(callee) = self.unclaimed.tail_callee.take() {
            return self.tail_call(callee);
        }
        let (table, count) =
            self.unclaimed.table.take().ok_or_else(|| self.missing("a `JumpTable`"))?;
        let size = (count as usize).saturating_mul(4);
        let entries = self.bytes.get(table as usize..).and_then(|rest| rest.get(..size));
        let entries = entries.ok_or(Error::Truncated { offset: self.bytes.len() as u32 })?;
        if table < self.len || size > self.table_room {
            return Err(Error::MalformedFacts("a jump table overlaps the code or another table"));
        }
        self.table_room -= size;

        self.push(Effect::Branch { first: self.code.targets.len() as u32, count });
        self.push(Effect::Halt);
        let target = |&entry| i64::from(table) + i64::from(i32::from_le_bytes(entry));
        self.code.targets.extend(entries.as_chunks().0.iter().map(target));
        Ok(())
    }

    /// The offset of the instruction `count` before the current one, if there is such an
    /// instruction and no later one has a fact.
    pub(super) fn plain_run(&self, count: usize) -> Option<u32> {
        let first = self.code.starts[self.code.starts.len().checked_sub(count + 1)?].offset;
        self.facts.notes[..self.noted].last().is_none_or(|&(at, _)| at <= first).then_some(first)
    }

    /// The effects from offset `head` on, if it is `count` instructions before the current one.
    pub(super) fn effects_since(&self, head: i64, count: usize) -> Option<&[Effect]> {
        let start = self.code.starts[self.code.starts.len().checked_sub(count + 1)?];
        (i64::from(start.offset) == head).then(|| &self.code.effects[start.effect as usize..])
    }

    /// Takes back the effects of the `count` instructions before the current one, which closes a
    /// loop of them and will stand for all of it. None of them may branch.
    pub(super) fn summarise(&mut self, count: usize) {
        let end = self.code.starts.len();
        let head = end - 1 - count;
        let effect = self.code.starts[head].effect;
        self.code.effects.truncate(effect as usize);
        self.code.starts[head..].iter_mut().for_each(|start| start.effect = effect);
        self.code.sealed.push(Inst(head as u32)..Inst(end as u32));
    }

    /// Lets control reach the current instruction only from the one before.
    pub(super) fn seal(&mut self) {
        let current = self.current();
        self.code.sealed.push(current..current.next());
    }

    fn current(&self) -> Inst {
        Inst(self.code.starts.len() as u32 - 1)
    }

    fn convention(&self, callee: u32) -> Result<&Convention, Error> {
        let convention = self.facts.callees.get(callee as usize);
        convention.ok_or(Error::MalformedFacts("a call names no callee"))
    }

    /// Takes in a fact about the instruction that is about to start, if it can be about that.
    fn accept(&mut self, fact: Fact) -> bool {
        let unclaimed = &mut self.unclaimed;
        match fact {
            Fact::Access(kind) => unclaimed.access.replace(kind).is_none(),
            Fact::Call(callee) => unclaimed.callee.replace(callee).is_none(),
            Fact::TailCall(callee) => unclaimed.tail_callee.replace(callee).is_none(),
            Fact::ThreadLocal => !std::mem::replace(&mut unclaimed.thread_local, true),
            Fact::Throws(handler) => {
                unclaimed.throws = true;
                self.handler.replace(handler).is_none()
            }
            Fact::MayFault => !std::mem::replace(&mut unclaimed.may_fault, true),
            Fact::Use(location) => unclaimed.kept_alive.replace(location).is_none(),
            Fact::JumpTable { table, entries } => {
                unclaimed.table.replace((table, entries)).is_none()
            }
            Fact::Convert(reg, conversion) => self.convert(reg, conversion),
            _ => false,
        }
    }

    /// Appends a conversion to the instruction before. If that added, removed or masked a tag, the
    /// conversion replaces the arithmetic, so that what gets checked is the word that went in.
    fn convert(&mut self, reg: Reg, conversion: Conversion) -> bool {
        use Conversion::{UnwrapBits, UnwrapRef, WrapRef};

        let Some(previous) = self.code.starts.last() else { return false };
        let mut src = Operand::Reg(reg);
        if matches!(conversion, WrapRef | UnwrapRef | UnwrapBits)
            && let [effect] | [Effect::Branch { .. }, effect] =
                &mut self.code.effects[previous.effect as usize..]
        {
            match *effect {
                Effect::Offset { dst, address: Address { base: Some(word), index: None, .. } }
                    if dst == reg =>
                {
                    src = Operand::Reg(word);
                    self.code.effects.pop();
                }
                Effect::Compute { dst, a, b, .. } if dst == reg => {
                    (src, *effect) = (a, Effect::Escape(b));
                }
                _ => {}
            }
        }
        self.push(Effect::Convert { dst: reg, src, conversion });
        true
    }

    fn missing(&self, needs: &'static str) -> Error {
        Error::MissingFact { offset: self.offset, needs }
    }

    fn misplaced(&self) -> Error {
        Error::MisplacedFact { offset: self.offset }
    }
}

//! Morphed IR to Cranelift's, one instruction at a time.
//!
//! Starting after morph gives both compilers the same allocation, barrier, check and poll
//! sequences. Where there is a choice, the translation takes the one that is better for
//! Cranelift; `docs/performance.md` lists them.

mod arithmetic;
mod calls;
mod control;
mod faults;
mod memory;
mod regions;
mod values;
mod vectors;

use std::collections::HashMap;

use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{
    self as clif, InstBuilder, StackSlotData, StackSlotKind, UserExternalNameRef,
};
use cranelift_frontend::FunctionBuilder;
use regions::{Region, SeparateWords};
use rootwise::Target;
use rootwise::ir::host::Host;
use rootwise::ir::{Block, Function, Inst, Op, SignatureRef, Slot, Symbol, Type, Value};
use values::{Form, word_type};

/// What a function has that has no translation.
#[derive(Debug, thiserror::Error)]
#[error("there is no translation of `{0}`")]
pub struct Unsupported(&'static str);

/// What Cranelift's names for things stand for.
pub struct Names {
    pub symbols: HashMap<UserExternalNameRef, Symbol>,
    pub slots: HashMap<Slot, clif::StackSlot>,
}

struct Translator<'a, 'b> {
    source: &'a Function,
    target: Target,
    b: &'a mut FunctionBuilder<'b>,
    forms: SecondaryMap<Value, Option<Form>>,
    /// The constants made since the last call or the start of the block.
    constants: HashMap<Value, clif::Value>,
    blocks: HashMap<Block, clif::Block>,
    slots: HashMap<Slot, clif::StackSlot>,
    separate_words: SeparateWords,
    /// Where allocation routines leave their results.
    result_slot: Option<clif::StackSlot>,
    /// The last null check that was left to the hardware, and the access that makes it.
    faulting: Option<(Inst, Inst)>,
    signatures: HashMap<SignatureRef, clif::SigRef>,
    callees: HashMap<(&'a Symbol, SignatureRef), clif::FuncRef>,
    names: HashMap<&'a Symbol, UserExternalNameRef>,
}

/// Builds the translation of `source`, up to but not including `FunctionBuilder::finalize`.
pub fn translate(
    source: &Function,
    host: &dyn Host,
    target: Target,
    builder: &mut FunctionBuilder<'_>,
) -> Result<Names, Unsupported> {
    if source.has_handlers() {
        return Err(Unsupported("try"));
    } else if source.has_vectors() && !target.platform().is_some_and(|it| it.has_vectors()) {
        return Err(Unsupported("v128"));
    }
    builder.make_stack_map_alias_region(Box::new(|regions, _, slot, _| {
        Some(Region::Spill(slot).intern(regions))
    }));
    let mut translator = Translator {
        source,
        target,
        b: builder,
        forms: SecondaryMap::new(),
        constants: HashMap::new(),
        blocks: HashMap::new(),
        slots: HashMap::new(),
        separate_words: SeparateWords::of(source),
        result_slot: None,
        faulting: None,
        signatures: HashMap::new(),
        callees: HashMap::new(),
        names: HashMap::new(),
    };
    translator.declare_blocks()?;
    for block in control::reverse_postorder(source) {
        translator.enter(translator.blocks[&block]);
        if block == source.entry() {
            translator.declare_slots();
        }
        translator.insts(source.insts(block), host.null_fault_limit())?;
    }
    let Translator { names, slots, .. } = translator;
    let symbols = names.into_iter().map(|(symbol, name)| (name, symbol.clone())).collect();
    builder.seal_all_blocks();
    Ok(Names { symbols, slots })
}

fn new_slot(builder: &mut FunctionBuilder<'_>, bytes: u32) -> clif::StackSlot {
    builder.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, bytes, 3))
}

impl Translator<'_, '_> {
    /// Makes the signature, and the blocks with their parameters.
    fn declare_blocks(&mut self) -> Result<(), Unsupported> {
        let source = self.source;
        self.b.func.signature = calls::signature(source.signature());
        for &block in source.blocks() {
            let new = self.b.create_block();
            self.blocks.insert(block, new);
            if source.is_cold(block) && block != source.entry() {
                self.b.set_cold_block(new);
            }
            for &param in source.params(block) {
                let word = self.b.append_block_param(new, word_type(self.type_of(param)?));
                self.define(param, word);
            }
        }
        Ok(())
    }

    /// Makes the slots, and zeroes their pointers, which are roots throughout.
    fn declare_slots(&mut self) {
        for (slot, layout) in self.source.slots() {
            let new = new_slot(self.b, layout.size());
            self.slots.insert(slot, new);
            for run in layout.pointers() {
                let flags = self.flags(Region::POINTERS_IN_SLOTS);
                let (start, null) =
                    (self.b.ins().stack_addr(I64, new, 0), self.b.ins().iconst(I64, 0));
                for word in 0..run.words {
                    self.b.ins().store(flags, null, start, (run.offset + 8 * word) as i32);
                }
            }
        }
    }

    fn insts(&mut self, insts: &[Inst], null_fault_limit: u32) -> Result<(), Unsupported> {
        for (index, &inst) in insts.iter().enumerate() {
            let implicit = faults::implicit_check(self.source, &insts[index..], null_fault_limit);
            if let Some((pointer, check, access)) = implicit {
                self.forms[self.source.results(inst).get(0)] = Some(Form::IsNull(pointer));
                self.faulting = Some((check, access));
            } else if self.faulting.is_none_or(|(check, _)| check != inst) {
                self.inst(inst)?;
            }
        }
        Ok(())
    }

    fn inst(&mut self, inst: Inst) -> Result<(), Unsupported> {
        let (op, results) = (*self.source.op(inst), self.source.results(inst));
        results.iter().try_for_each(|result| self.type_of(result).map(drop))?;
        let word = match op {
            Op::Unary(op, a) => self.unary(op, a),
            Op::Binary(op, a, b) => self.binary(op, a, b),
            Op::Checked(op, a, b) => self.checked(op, a, b),
            Op::Divide { op, args, checked: false } => self.divide(op, args),
            Op::Convert(op, to, a) => self.convert(op, to, a),
            Op::Select(condition, a, b) => self.select(condition, a, b),
            Op::Vector { op, lanes, operands } => {
                self.vector(op, lanes, self.source.list(operands))?
            }
            Op::Load(storage, address) => self.load(inst, storage, address),
            Op::AddressOf(address) => self.address(address),
            Op::Distance(a, b) => {
                let (a, b) = (self.word(a), self.word(b));
                self.b.ins().isub(a, b)
            }
            Op::Bump { plan, size, refill } => self.bump(plan, size, refill),
            _ => return self.general(inst, op),
        };
        self.define(results.get(0), word);
        Ok(())
    }

    /// Translates an instruction that has no result, or defines its own.
    fn general(&mut self, inst: Inst, op: Op) -> Result<(), Unsupported> {
        let results = self.source.results(inst);
        match op {
            Op::Compare(condition, a, b) => {
                self.forms[results.get(0)] = Some(Form::Flag(self.compare(condition, a, b)));
            }
            Op::Store(storage, address, value) => self.store(inst, storage, address, value),
            Op::Atomic { op, storage, address, operands, .. } => {
                if let Some(old) = self.atomic(op, storage, address, self.source.list(operands))? {
                    self.define(results.get(0), old);
                }
            }
            Op::Fence(_) => _ = self.b.ins().fence(),
            // Any use keeps it in the maps, which are made before this dead one is dropped.
            Op::KeepAlive(pointer) => {
                let pointer = self.word(pointer);
                self.b.ins().bnot(pointer);
            }
            Op::Call(call) => {
                let words = self.call(call);
                results.iter().zip(words).for_each(|(result, word)| self.define(result, word));
            }
            Op::CallIf(condition, call) => self.call_if(condition, call),
            Op::TailCall(call) => self.tail_call(call),
            // Cranelift's code stops only at calls.
            Op::NoGcBegin | Op::NoGcEnd => {}
            Op::TrapIf(condition, trap) => self.trap_if(condition, trap),
            Op::Trap(trap) => self.trap(trap),
            Op::Jump(edges) => self.jump(edges.get(0)),
            Op::Branch(condition, edges) => self.branch(condition, edges),
            Op::Switch(value, cases, edges) => self.switch(value, cases, edges),
            Op::Return(values) => {
                let words = self.words(self.source.list(values));
                self.b.ins().return_(&words);
            }
            _ => return Err(Unsupported(op.name())),
        }
        Ok(())
    }

    /// A stack map has no way to tell a tagged word from a pointer.
    fn type_of(&self, value: Value) -> Result<Type, Unsupported> {
        Some(self.source.ty(value)).filter(|&ty| ty != Type::Tagged).ok_or(Unsupported("tagged"))
    }

    fn enter(&mut self, block: clif::Block) {
        self.b.switch_to_block(block);
        self.constants.clear();
    }

    fn is_float(&self, value: Value) -> bool {
        self.source.ty(value).is_float()
    }
}

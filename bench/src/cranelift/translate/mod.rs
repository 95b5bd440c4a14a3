//! Morphed IR to Cranelift's, one instruction at a time.
//!
//! Starting after morph gives both compilers the same allocation, barrier, check and poll
//! sequences. Where there is a choice, the translation takes the one that is less work for
//! Cranelift; `docs/performance.md` lists them.

mod arithmetic;
mod calls;
mod control;
mod memory;
mod values;

use std::collections::HashMap;

use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::{self as clif, InstBuilder, StackSlotData, StackSlotKind};
use cranelift_frontend::FunctionBuilder;
use rootwise::Target;
use rootwise::ir::host::TagScheme;
use rootwise::ir::{Block, Function, Inst, Op, SignatureRef, Slot, Storage, Symbol, Value};
use values::Form;

/// Why a function has no translation.
#[derive(Debug, thiserror::Error)]
pub enum Unsupported {
    #[error("it keeps a byref in memory, where there is no room for a base and an offset")]
    ByrefInMemory,
    #[error("it has pointers in a stack slot, which Cranelift's front end does not map")]
    PointersInSlot,
    #[error("it gets a byref through the C convention, which passes no base")]
    ByrefFromC,
    #[error("there is no translation of `{0}`")]
    Operation(&'static str),
}

struct Translator<'a, 'b> {
    source: &'a Function,
    tags: TagScheme,
    target: Target,
    b: &'a mut FunctionBuilder<'b>,
    forms: SecondaryMap<Value, Option<Form>>,
    /// The constants made since the last call or the start of the block.
    constants: HashMap<Value, clif::Value>,
    blocks: HashMap<Block, clif::Block>,
    slots: HashMap<Slot, clif::StackSlot>,
    signatures: HashMap<SignatureRef, clif::SigRef>,
    callees: HashMap<(&'a Symbol, SignatureRef), clif::FuncRef>,
    names: HashMap<&'a Symbol, clif::ExternalName>,
}

/// Builds the translation of `source`, up to but not including `FunctionBuilder::finalize`.
pub fn translate(
    source: &Function,
    tags: TagScheme,
    target: Target,
    builder: &mut FunctionBuilder<'_>,
) -> Result<(), Unsupported> {
    if source.has_vectors() {
        return Err(Unsupported::Operation("v128"));
    } else if source.has_handlers() {
        return Err(Unsupported::Operation("try"));
    }
    let mut translator = Translator {
        source,
        tags,
        target,
        b: builder,
        forms: SecondaryMap::new(),
        constants: HashMap::new(),
        blocks: HashMap::new(),
        slots: HashMap::new(),
        signatures: HashMap::new(),
        callees: HashMap::new(),
        names: HashMap::new(),
    };
    translator.declare()?;
    for block in control::reverse_postorder(source) {
        translator.enter(translator.blocks[&block]);
        source.insts(block).iter().try_for_each(|&inst| translator.inst(inst))?;
    }
    builder.seal_all_blocks();
    Ok(())
}

impl Translator<'_, '_> {
    /// Makes the signature, the slots, and the blocks with their parameters.
    fn declare(&mut self) -> Result<(), Unsupported> {
        let source = self.source;
        self.b.func.signature = calls::own_signature(source.signature())?;
        for (slot, layout) in source.slots() {
            if layout.has_pointers() {
                return Err(Unsupported::PointersInSlot);
            }
            let data = StackSlotData::new(StackSlotKind::ExplicitSlot, layout.size(), 3);
            self.slots.insert(slot, self.b.create_sized_stack_slot(data));
        }
        for &block in source.blocks() {
            let new = self.b.create_block();
            self.blocks.insert(block, new);
            if source.is_cold(block) && block != source.entry() {
                self.b.set_cold_block(new);
            }
            for &param in source.params(block) {
                let types = values::parts(source.ty(param));
                let parts: Vec<_> = types.map(|ty| self.b.append_block_param(new, ty)).collect();
                self.define_from(param, &mut parts.into_iter());
            }
        }
        Ok(())
    }

    fn inst(&mut self, inst: Inst) -> Result<(), Unsupported> {
        let op = *self.source.op(inst);
        let form = match op {
            Op::Load(Storage::Byref, _) | Op::Store(Storage::Byref, ..) => {
                return Err(Unsupported::ByrefInMemory);
            }
            Op::Unary(op, a) => Form::Word(self.unary(op, a)),
            Op::Binary(op, a, b) => Form::Word(self.binary(op, a, b)),
            Op::Checked(op, a, b) => Form::Word(self.checked(op, a, b)),
            Op::Divide { op, args, checked: false } => Form::Word(self.divide(op, args)),
            Op::Compare(condition, a, b) => Form::Flag(self.compare(condition, a, b)),
            Op::Convert(op, to, a) => self.convert(op, to, a),
            Op::Tag(op, a) => Form::Word(self.tag(op, a)?),
            Op::Load(storage, address) => Form::Word(self.load(storage, address)),
            Op::AddressOf(address) => Form::Interior(self.address(address)),
            Op::Distance(a, b) => {
                let (a, b) = (self.word(a), self.word(b));
                Form::Word(self.b.ins().isub(a, b))
            }
            Op::Bump { plan, size, refill } => Form::Word(self.bump(plan, size, refill)?),
            _ => return self.general(inst, op),
        };
        self.define(self.source.results(inst).get(0), form);
        Ok(())
    }

    /// Translates an instruction that has no result, or defines its own.
    fn general(&mut self, inst: Inst, op: Op) -> Result<(), Unsupported> {
        match op {
            Op::Store(storage, address, value) => self.store(storage, address, value),
            Op::Select(condition, a, b) => {
                self.select(self.source.results(inst).get(0), condition, a, b);
            }
            Op::Call(call) => {
                let mut parts = self.call(call)?.into_iter();
                for result in self.source.results(inst).iter() {
                    self.define_from(result, &mut parts);
                }
            }
            Op::CallIf(condition, call) => self.call_if(condition, call)?,
            // Cranelift's code stops only at calls.
            Op::NoGcBegin | Op::NoGcEnd => {}
            Op::TrapIf(condition, trap) => self.trap_if(condition, trap),
            Op::Trap(trap) => self.trap(trap),
            Op::Jump(edges) => self.jump(edges.get(0)),
            Op::Branch(condition, edges) => self.branch(condition, edges),
            Op::Switch(value, cases, edges) => self.switch(value, cases, edges),
            Op::Return(values) => {
                let parts = self.parts_of(self.source.list(values));
                self.b.ins().return_(&parts);
            }
            _ => return Err(Unsupported::Operation(op.name())),
        }
        Ok(())
    }

    fn enter(&mut self, block: clif::Block) {
        self.b.switch_to_block(block);
        self.constants.clear();
    }

    fn is_float(&self, value: Value) -> bool {
        self.source.ty(value).is_float()
    }
}

//! Loads, stores, atomics and inline allocation.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self as clif, AtomicRmwOp, InstBuilder, MemFlagsData};
use rootwise::ir::{Address, Atomic, BumpRef, Call, Inst, Storage, Trap, Type, Value};

use super::control::trap_code;
use super::regions::Region;
use super::values::word_type;
use super::{Translator, Unsupported};

impl Translator<'_, '_> {
    /// The base plus the scaled index.
    fn without_offset(&mut self, address: Address) -> clif::Value {
        let base = self.word(address.base());
        let Some((index, scale)) = address.index() else { return base };
        let mut scaled = self.word(index);
        if scale.log2() != 0 {
            let shift = self.b.ins().iconst(I64, i64::from(scale.log2()));
            scaled = self.b.ins().ishl(scaled, shift);
        }
        self.b.ins().iadd(base, scaled)
    }

    pub(super) fn address(&mut self, address: Address) -> clif::Value {
        let start = self.without_offset(address);
        if address.offset() == 0 {
            return start;
        }
        let offset = self.b.ins().iconst(I64, i64::from(address.offset()));
        self.b.ins().iadd(start, offset)
    }

    fn access(&mut self, inst: Inst, storage: Storage, address: Address) -> MemFlagsData {
        let faults = self.faulting.is_some_and(|(_, access)| access == inst);
        let flags = self.flags_at(storage, address);
        // An aligned vector access needs 16 bytes of alignment, which ours never promise.
        let flags = match storage {
            Storage::V128 => MemFlagsData::new().with_alias_region(flags.alias_region()),
            _ => flags,
        };
        flags.with_trap_code(faults.then(|| trap_code(Trap::NullReference)))
    }

    pub(super) fn load(&mut self, inst: Inst, storage: Storage, address: Address) -> clif::Value {
        let (flags, offset) = (self.access(inst, storage, address), address.offset());
        let base = self.without_offset(address);
        let ins = self.b.ins();
        match storage {
            Storage::I8 => ins.sload8(I32, flags, base, offset),
            Storage::U8 => ins.uload8(I32, flags, base, offset),
            Storage::I16 => ins.sload16(I32, flags, base, offset),
            Storage::U16 => ins.uload16(I32, flags, base, offset),
            _ => ins.load(word_type(storage.ty()), flags, base, offset),
        }
    }

    pub(super) fn store(&mut self, inst: Inst, storage: Storage, address: Address, value: Value) {
        let (flags, offset) = (self.access(inst, storage, address), address.offset());
        let (base, word) = (self.without_offset(address), self.word(value));
        let ins = self.b.ins();
        match (storage.bytes(), self.source.ty(value)) {
            (1, _) => ins.istore8(flags, word, base, offset),
            (2, _) => ins.istore16(flags, word, base, offset),
            (4, Type::I64) => ins.istore32(flags, word, base, offset),
            _ => ins.store(flags, word, base, offset),
        };
    }

    /// Cranelift's atomics are all sequentially consistent.
    pub(super) fn atomic(
        &mut self,
        op: Atomic,
        storage: Storage,
        address: Address,
        operands: &[Value],
    ) -> Result<Option<clif::Value>, Unsupported> {
        let mut types = operands.iter().map(|&operand| self.source.ty(operand));
        if storage.bytes() < 4 || types.any(|ty| ty != storage.ty()) {
            return Err(Unsupported("a narrow atomic"));
        }
        let (ty, flags) = (word_type(storage.ty()), MemFlagsData::trusted());
        let (at, operands) = (self.address(address), self.words(operands));
        let ins = self.b.ins();
        let op = match op {
            Atomic::Load => return Ok(Some(ins.atomic_load(ty, flags, at))),
            Atomic::Store => {
                ins.atomic_store(flags, operands[0], at);
                return Ok(None);
            }
            Atomic::CompareExchange => {
                return Ok(Some(ins.atomic_cas(flags, at, operands[0], operands[1])));
            }
            Atomic::Exchange => AtomicRmwOp::Xchg,
            Atomic::Add => AtomicRmwOp::Add,
            Atomic::And => AtomicRmwOp::And,
            Atomic::Or => AtomicRmwOp::Or,
            _ => return Err(Unsupported(op.name())),
        };
        Ok(Some(ins.atomic_rmw(ty, flags, op, at, operands[0])))
    }

    pub(super) fn bump(&mut self, plan: BumpRef, size: Value, refill: Call) -> clif::Value {
        let plan = self.source[plan];
        let in_context = self.flags(Region::Context);
        let [fast, slow, done] = [(); 3].map(|()| self.b.create_block());
        let result = self.b.append_block_param(done, I64);
        self.b.set_cold_block(slow);

        let (context, size) = (self.context(), self.word(size));
        let object = self.b.ins().load(I64, in_context, context, plan.cursor.0);
        let end = self.b.ins().iadd(object, size);
        let limit = self.b.ins().load(I64, in_context, context, plan.limit.0);
        let is_full = self.b.ins().icmp(IntCC::UnsignedGreaterThan, end, limit);
        self.b.ins().brif(is_full, slow, &[], fast, &[]);

        self.enter(fast);
        self.b.ins().store(in_context, end, context, plan.cursor.0);
        let length =
            plan.length_offset.map(|at| (self.separate_words.region(false, at / 8), at as i32));
        let places = [(Region::Allocation, plan.header_offset)].into_iter().chain(length);
        for (&value, (region, offset)) in self.source.list(refill.args).iter().zip(places) {
            let (flags, word) = (self.flags(region), self.word(value));
            self.b.ins().store(flags, word, object, offset);
        }
        self.b.ins().jump(done, &[object.into()]);

        self.enter(slow);
        let object = self.call(refill)[0];
        self.b.ins().jump(done, &[object.into()]);
        self.enter(done);
        result
    }
}

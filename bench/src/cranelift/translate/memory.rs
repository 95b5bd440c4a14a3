//! Loads, stores and inline allocation.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder, MemFlagsData};
use rootwise::ir::{Address, BumpRef, Call, Storage, Type, Value};

use super::values::{Interior, word_type};
use super::{Translator, Unsupported};

/// Morph has made every check explicit, so no access needs a trap record.
const TRUSTED: MemFlagsData = MemFlagsData::trusted();

impl Translator<'_, '_> {
    pub(super) fn address(&mut self, address: Address) -> Interior {
        let mut at = self.interior(address.base());
        if let Some((index, scale)) = address.index() {
            let mut scaled = self.word(index);
            if let Some(shift) = self.nonzero(scale.log2().into()) {
                scaled = self.b.ins().ishl(scaled, shift);
            }
            at.offset = Some(self.sum([at.offset, Some(scaled)]));
        }
        if let Some(displacement) = at.displacement.checked_add(address.offset()) {
            return Interior { displacement, ..at };
        }
        let excess = self.nonzero(address.offset());
        Interior { offset: Some(self.sum([at.offset, excess])), ..at }
    }

    fn operand(&mut self, address: Address) -> (clif::Value, i32) {
        let at = self.address(address);
        (self.sum([at.base, at.offset]), at.displacement)
    }

    pub(super) fn load(&mut self, storage: Storage, address: Address) -> clif::Value {
        let (base, offset) = self.operand(address);
        let ins = self.b.ins();
        match storage {
            Storage::I8 => ins.sload8(I32, TRUSTED, base, offset),
            Storage::U8 => ins.uload8(I32, TRUSTED, base, offset),
            Storage::I16 => ins.sload16(I32, TRUSTED, base, offset),
            Storage::U16 => ins.uload16(I32, TRUSTED, base, offset),
            _ => ins.load(word_type(storage.ty()), TRUSTED, base, offset),
        }
    }

    pub(super) fn store(&mut self, storage: Storage, address: Address, value: Value) {
        let (base, offset) = self.operand(address);
        let word = self.word(value);
        let ins = self.b.ins();
        match (storage.bytes(), self.source.ty(value)) {
            (1, _) => ins.istore8(TRUSTED, word, base, offset),
            (2, _) => ins.istore16(TRUSTED, word, base, offset),
            (4, Type::I64) => ins.istore32(TRUSTED, word, base, offset),
            _ => ins.store(TRUSTED, word, base, offset),
        };
    }

    pub(super) fn bump(
        &mut self,
        plan: BumpRef,
        size: Value,
        refill: Call,
    ) -> Result<clif::Value, Unsupported> {
        let plan = self.source[plan];
        let [fast, slow, done] = [(); 3].map(|()| self.b.create_block());
        let result = self.b.append_block_param(done, I64);
        self.b.set_cold_block(slow);

        let (context, size) = (self.context(), self.word(size));
        let object = self.b.ins().load(I64, TRUSTED, context, plan.cursor.0);
        let end = self.b.ins().iadd(object, size);
        let limit = self.b.ins().load(I64, TRUSTED, context, plan.limit.0);
        let is_full = self.b.ins().icmp(IntCC::UnsignedGreaterThan, end, limit);
        self.b.ins().brif(is_full, slow, &[], fast, &[]);

        self.enter(fast);
        self.b.ins().store(TRUSTED, end, context, plan.cursor.0);
        let offsets = [Some(plan.header_offset), plan.length_offset.map(|offset| offset as i32)];
        for (&value, offset) in self.source.list(refill.args).iter().zip(offsets.iter().flatten()) {
            let word = self.word(value);
            self.b.ins().store(TRUSTED, word, object, *offset);
        }
        self.b.ins().jump(done, &[object.into()]);

        self.enter(slow);
        let object = self.call(refill)?[0];
        self.b.ins().jump(done, &[object.into()]);
        self.enter(done);
        Ok(result)
    }
}

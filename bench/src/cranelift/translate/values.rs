//! What each of our values becomes.

use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::types::{F32, F64, I8X16, I32, I64};
use cranelift_codegen::ir::{self as clif, GlobalValueData, InstBuilder};
use rootwise::ir::{Constant, Type, Value};

use super::Translator;

#[derive(Clone, Copy, Debug)]
pub(super) enum Form {
    Word(clif::Value),
    /// The `i8` of a comparison. It is widened only where it is used as a number.
    Flag(clif::Value),
    /// The test of a null check that a fault stands in for. It is made only if something else uses it.
    IsNull(Value),
}

pub(super) fn word_type(ty: Type) -> clif::Type {
    match ty {
        Type::I32 => I32,
        Type::I64 | Type::Ref | Type::Byref | Type::Tagged => I64,
        Type::F32 => F32,
        Type::F64 => F64,
        Type::V128 => I8X16,
    }
}

impl Translator<'_, '_> {
    pub(super) fn define(&mut self, value: Value, word: clif::Value) {
        if matches!(self.source.ty(value), Type::Ref | Type::Byref) {
            self.b.declare_value_needs_stack_map(word);
        }
        self.forms[value] = Some(Form::Word(word));
    }

    pub(super) fn word(&mut self, value: Value) -> clif::Value {
        let word = self.condition(value);
        match self.forms[value] {
            Some(Form::Flag(_) | Form::IsNull(_)) => self.b.ins().uextend(I32, word),
            Some(Form::Word(_)) | None => word,
        }
    }

    pub(super) fn words(&mut self, values: &[Value]) -> Vec<clif::Value> {
        values.iter().map(|&value| self.word(value)).collect()
    }

    /// A value in whatever width it has.
    pub(super) fn condition(&mut self, value: Value) -> clif::Value {
        match self.forms[value] {
            Some(Form::Word(word) | Form::Flag(word)) => word,
            Some(Form::IsNull(pointer)) => {
                let (pointer, null) = (self.word(pointer), self.b.ins().iconst(I64, 0));
                self.b.ins().icmp(clif::condcodes::IntCC::Equal, pointer, null)
            }
            None => self.constants.get(&value).copied().unwrap_or_else(|| {
                let word = self.constant(value);
                self.constants.insert(value, word);
                word
            }),
        }
    }

    fn constant(&mut self, value: Value) -> clif::Value {
        let source = self.source;
        match source.constant(value).expect("definitions come first in reverse postorder") {
            Constant::Bits(bits) => match source.ty(value) {
                Type::F32 => self.b.ins().f32const(Ieee32::with_bits(bits as u32)),
                Type::F64 => self.b.ins().f64const(Ieee64::with_bits(bits)),
                Type::V128 => self.vector_constant(value),
                ty => self.b.ins().iconst(word_type(ty), bits as i64),
            },
            Constant::Symbol(symbol) => {
                let name = self.name(&source[symbol]);
                let data =
                    GlobalValueData::Symbol { name, offset: 0.into(), colocated: true, tls: false };
                let global = self.b.create_global_value(data);
                self.b.ins().symbol_value(I64, global)
            }
            Constant::Slot(slot) => self.b.ins().stack_addr(I64, self.slots[&slot], 0),
            Constant::Vector(_) => self.vector_constant(value),
            Constant::Context => self.context(),
        }
    }

    /// Cranelift has no pinned register on riscv64. The frame pointer stands in, at the same cost.
    pub(super) fn context(&mut self) -> clif::Value {
        match self.target {
            rootwise::Target::Riscv64 => self.b.ins().get_frame_pointer(I64),
            _ => self.b.ins().get_pinned_reg(I64),
        }
    }
}

//! What each of our values becomes.

use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::types::{F32, F64, I32, I64};
use cranelift_codegen::ir::{self as clif, GlobalValueData, InstBuilder};
use rootwise::ir::{Constant, Type, Value};

use super::Translator;

#[derive(Clone, Copy, Debug)]
pub(super) enum Form {
    Word(clif::Value),
    /// The `i8` of a comparison. It is widened only where it is used as a number.
    Flag(clif::Value),
    Interior(Interior),
}

/// A byref, as `base + offset + displacement`. Cranelift has no interior pointers, so only the
/// base is a root, and the sum is made where it is used.
#[derive(Clone, Copy, Debug)]
pub(super) struct Interior {
    /// Absent or null for an address outside the heap, which is then all offset.
    pub base: Option<clif::Value>,
    pub offset: Option<clif::Value>,
    pub displacement: i32,
}

impl Interior {
    pub fn raw(address: clif::Value) -> Self {
        Self { base: None, offset: Some(address), displacement: 0 }
    }
}

pub(super) fn word_type(ty: Type) -> clif::Type {
    match ty {
        Type::I32 => I32,
        Type::I64 | Type::Ref | Type::Byref | Type::Tagged => I64,
        Type::F32 => F32,
        Type::F64 => F64,
        Type::V128 => clif::types::I8X16,
    }
}

/// The words that carry a value along an edge or through a call: for a byref, base and offset.
pub(super) fn parts(ty: Type) -> impl Iterator<Item = clif::Type> {
    std::iter::repeat_n(word_type(ty), if ty == Type::Byref { 2 } else { 1 })
}

impl Translator<'_, '_> {
    pub(super) fn define(&mut self, value: Value, form: Form) {
        if let (Type::Ref | Type::Tagged, Form::Word(word)) = (self.source.ty(value), form) {
            self.b.declare_value_needs_stack_map(word);
        }
        self.forms[value] = Some(form);
    }

    /// Defines `value` as the next of `words`, or the next two for a byref.
    pub(super) fn define_from(
        &mut self,
        value: Value,
        words: &mut impl Iterator<Item = clif::Value>,
    ) {
        let first = words.next().expect("there is a word for each part");
        if self.source.ty(value) != Type::Byref {
            return self.define(value, Form::Word(first));
        }
        self.b.declare_value_needs_stack_map(first);
        let interior = Interior { base: Some(first), offset: words.next(), displacement: 0 };
        self.define(value, Form::Interior(interior));
    }

    /// A value in one word; for a byref, its present address.
    pub(super) fn word(&mut self, value: Value) -> clif::Value {
        match self.form(value) {
            Form::Word(word) => word,
            Form::Flag(flag) => self.b.ins().uextend(I32, flag),
            Form::Interior(at) => {
                let displacement = self.nonzero(at.displacement);
                self.sum([at.base, at.offset, displacement])
            }
        }
    }

    pub(super) fn condition(&mut self, value: Value) -> clif::Value {
        match self.forms[value] {
            Some(Form::Flag(flag)) => flag,
            _ => self.word(value),
        }
    }

    /// A `ref`, a `byref` or a raw address.
    pub(super) fn interior(&mut self, value: Value) -> Interior {
        match self.form(value) {
            Form::Interior(interior) => interior,
            Form::Word(object) if self.source.ty(value) == Type::Ref => {
                Interior { base: Some(object), offset: None, displacement: 0 }
            }
            Form::Word(address) | Form::Flag(address) => Interior::raw(address),
        }
    }

    /// The [`parts`] of each value, end to end.
    pub(super) fn parts_of(&mut self, values: &[Value]) -> Vec<clif::Value> {
        let mut words = Vec::new();
        for &value in values {
            if self.source.ty(value) == Type::Byref {
                let at = self.interior(value);
                let displacement = self.nonzero(at.displacement);
                words.extend([self.sum([at.base]), self.sum([at.offset, displacement])]);
            } else {
                words.push(self.word(value));
            }
        }
        words
    }

    /// The sum of the `i64` terms that are present.
    pub(super) fn sum<const N: usize>(&mut self, terms: [Option<clif::Value>; N]) -> clif::Value {
        let sum = terms.into_iter().flatten().reduce(|a, b| self.b.ins().iadd(a, b));
        sum.unwrap_or_else(|| self.b.ins().iconst(I64, 0))
    }

    pub(super) fn nonzero(&mut self, number: i32) -> Option<clif::Value> {
        (number != 0).then(|| self.b.ins().iconst(I64, i64::from(number)))
    }

    fn form(&mut self, value: Value) -> Form {
        let Some(constant) = self.source.constant(value) else {
            return self.forms[value].expect("definitions come first in reverse postorder");
        };
        if let Some(&word) = self.constants.get(&value) {
            return Form::Word(word);
        }
        let word = self.constant(self.source.ty(value), constant);
        self.constants.insert(value, word);
        Form::Word(word)
    }

    fn constant(&mut self, ty: Type, constant: Constant) -> clif::Value {
        match constant {
            Constant::Bits(bits) => match ty {
                Type::F32 => self.b.ins().f32const(Ieee32::with_bits(bits as u32)),
                Type::F64 => self.b.ins().f64const(Ieee64::with_bits(bits)),
                _ => self.b.ins().iconst(word_type(ty), bits as i64),
            },
            Constant::Symbol(symbol) => {
                let source = self.source;
                let name = self.name(&source[symbol]);
                let data =
                    GlobalValueData::Symbol { name, offset: 0.into(), colocated: true, tls: false };
                let global = self.b.create_global_value(data);
                self.b.ins().symbol_value(I64, global)
            }
            Constant::Slot(slot) => self.b.ins().stack_addr(I64, self.slots[&slot], 0),
            Constant::Vector(_) => unreachable!("functions with vectors are refused"),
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

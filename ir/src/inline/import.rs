//! Entering what a body refers to in its caller's tables. Equal things stay one entry, as the builder
//! leaves them.

use std::hash::Hash;
use std::sync::Arc;

use cranelift_entity::{EntityRef, PrimaryMap};
use hashbrown::HashMap;

use crate::{
    Call, Constant, Function, Layout, LayoutRef, Op, Signature, SignatureRef, StructRef, Symbol,
    SymbolRef, Type, Value, VectorRef,
};

/// Finds the entries of one table. It reads the table when first asked.
#[derive(Debug)]
struct Index<K, V>(HashMap<V, K>);

impl<K, V> Default for Index<K, V> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<K: EntityRef, V: Clone + Eq + Hash> Index<K, V> {
    fn intern(&mut self, table: &mut PrimaryMap<K, V>, item: &V) -> K {
        if self.0.is_empty() {
            self.0.extend(table.iter().map(|(key, item)| (item.clone(), key)));
        }
        if let Some(&known) = self.0.get(item) {
            return known;
        }
        *self.0.entry(item.clone()).or_insert(table.push(item.clone()))
    }
}

#[derive(Debug, Default)]
pub(super) struct Tables {
    constants: HashMap<(Type, Constant), Value>,
    symbols: Index<SymbolRef, Symbol>,
    signatures: Index<SignatureRef, Arc<Signature>>,
    layouts: Index<LayoutRef, Layout>,
    structs: Index<StructRef, Layout>,
    vectors: Index<VectorRef, u128>,
}

impl Tables {
    pub(super) fn clear(&mut self) {
        self.constants.clear();
        self.symbols.0.clear();
        self.signatures.0.clear();
        self.layouts.0.clear();
        self.structs.0.clear();
        self.vectors.0.clear();
    }

    pub(super) fn constant(&mut self, to: &mut Function, ty: Type, constant: Constant) -> Value {
        if self.constants.is_empty() {
            let values = to.types.iter();
            self.constants
                .extend(values.filter_map(|(it, &ty)| Some(((ty, to.constant(it)?), it))));
        }
        *self.constants.entry((ty, constant)).or_insert_with(|| to.add_constant(ty, constant))
    }

    pub(super) fn symbol(&mut self, to: &mut Function, symbol: &Symbol) -> Value {
        let symbol = self.symbols.intern(&mut to.symbols, symbol);
        self.constant(to, Type::I64, Constant::Symbol(symbol))
    }

    pub(super) fn vector(&mut self, to: &mut Function, bits: u128) -> Value {
        let vector = self.vectors.intern(&mut to.vectors, &bits);
        self.constant(to, Type::V128, Constant::Vector(vector))
    }

    pub(super) fn struct_layout(&mut self, to: &mut Function, layout: &Layout) -> StructRef {
        self.structs.intern(&mut to.structs, layout)
    }

    /// Makes an operation of `body` refer to the tables of `to`. Values and edges are left as they are.
    pub(super) fn adopt(&mut self, to: &mut Function, body: &Function, op: &mut Op) {
        let mut adopt_call = |to: &mut Function, Call { signature, .. }: &mut Call| {
            *signature = self.signatures.intern(&mut to.signatures, &body.signatures[*signature]);
        };
        match op {
            Op::Call(call) | Op::TailCall(call) | Op::CallIf(_, call) => adopt_call(to, call),
            Op::Bump { plan, refill, .. } => {
                *plan = to.bumps.push(body[*plan]);
                adopt_call(to, refill);
            }
            Op::New(layout, _) => *layout = self.layouts.intern(&mut to.layouts, &body[*layout]),
            Op::Copy(layout, ..) | Op::Clear(layout, _) => {
                *layout = self.struct_layout(to, &body[*layout]);
            }
            Op::Switch(_, cases, _) => *cases = to.cases.push(body.cases[*cases].clone()),
            Op::Unary(..)
            | Op::Binary(..)
            | Op::Checked(..)
            | Op::Divide { .. }
            | Op::Compare(..)
            | Op::Convert(..)
            | Op::Tag(..)
            | Op::Select(..)
            | Op::Vector { .. }
            | Op::Load(..)
            | Op::Store(..)
            | Op::Atomic { .. }
            | Op::Fence(_)
            | Op::AddressOf(_)
            | Op::Distance(..)
            | Op::HeapConstant(_)
            | Op::ThreadAddress(_)
            | Op::KeepAlive(_)
            | Op::CheckNull(_)
            | Op::CheckBounds(..)
            | Op::TrapIf(..)
            | Op::Poll
            | Op::NoGcBegin
            | Op::NoGcEnd
            | Op::Jump(_)
            | Op::Branch(..)
            | Op::Return(_)
            | Op::Trap(_)
            | Op::Throw(_) => {}
            Op::Exception
            | Op::Try(..)
            | Op::Leave(_)
            | Op::EndFinally
            | Op::EndFilter(_)
            | Op::Rethrow => unreachable!("a body with handlers is not inlined"),
        }
    }
}

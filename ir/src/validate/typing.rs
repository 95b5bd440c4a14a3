//! What each operation takes and gives.

use smallvec::{SmallVec, smallvec};

use crate::analysis::{Origin, Region};
use crate::host::Place;
use crate::{
    Address, Atomic, Binary, Clause, Condition, Constant, Conversion, Function, Layout, Op, Order,
    Storage, TagOp, Type, Unary, Value, VectorOp, limits,
};

pub(super) type Types = SmallVec<[Type; limits::RESULTS]>;

/// A set of types, with the words that name it in an error.
#[derive(Clone, Copy)]
pub(super) struct Class(pub(super) &'static [Type], pub(super) &'static str);

const INT: Class = Class(&[Type::I32, Type::I64], "an integer");
const FLOAT: Class = Class(&[Type::F32, Type::F64], "a float");
const NUMBER: Class = Class(&[Type::I32, Type::I64, Type::F32, Type::F64], "an integer or a float");
const ORDERED: Class = Class(&[Type::I32, Type::I64, Type::Byref], "an integer or a byref");
const NULLABLE: Class = Class(&[Type::Ref, Type::Byref], "a ref or a byref");
const POINTER: Class = Class(&[Type::Ref, Type::Byref, Type::Tagged], "a pointer");
const BASE: Class = Class(&[Type::Ref, Type::Byref, Type::I64], "a ref, byref or i64 as its base");
const INDEX: Class = Class(&[Type::I64], "an i64 as its index");
const CONDITION: Class = Class(&[Type::I32], "an i32 as its condition");
const I64: Class = Class(&[Type::I64], "an i64");
const REF: Class = Class(&[Type::Ref], "a ref");
const BYREF: Class = Class(&[Type::Byref], "a byref");
const TAGGED: Class = Class(&[Type::Tagged], "a tagged word");
const SCALAR: Class = Class(Type::SCALARS, "two scalars");
const ANY: Class = Class(Type::ALL, "any value");

/// The types of an operation's results, or what is wrong with its operands.
pub(crate) fn result_types(function: &Function, op: &Op) -> Result<Types, String> {
    let rules = Rules { function, name: op.name() };
    let one = |ty| Ok(smallvec![ty]);
    match *op {
        Op::Unary(op, a) => one(rules.expect(a, unary_class(op))?),
        Op::Binary(op, a, count) if op.is_shift() => {
            rules.expect(count, INT)?;
            one(rules.expect(a, INT)?)
        }
        Op::Binary(op, a, b) => one(rules.pair(a, b, binary_class(op))?),
        Op::Checked(_, a, b) | Op::Divide { args: [a, b], .. } => one(rules.pair(a, b, INT)?),
        Op::Compare(condition, a, b) => {
            rules.pair(a, b, compared_class(condition)).and(one(Type::I32))
        }
        Op::Convert(op, to, a) => rules.conversion(op, function.ty(a), to).and(one(to)),
        Op::Tag(op, a) => {
            let (from, to) = tag_types(op);
            rules.expect(a, from).and(one(to))
        }
        Op::Select(condition, a, b) => {
            rules.expect(condition, CONDITION)?;
            one(rules.pair(a, b, ANY)?)
        }
        Op::Vector { op, lanes, operands } => {
            one(super::vector::result_type(function, op, lanes, function.list(operands))?)
        }
        Op::Load(storage, address) => rules.access(storage, address).and(one(storage.ty())),
        Op::Store(storage, address, value) => rules.store(storage, address, value).and(none()),
        Op::Atomic { op, order, storage, address, operands } => {
            rules.atomic(op, order, storage, address)?;
            let taken = std::iter::repeat_n(storage.ty(), op.operands());
            check_values(
                function,
                format_args!("`{op}.{storage}`"),
                function.list(operands),
                taken,
            )?;
            if op.reads() { one(storage.ty()) } else { none() }
        }
        Op::Fence(Order::Relaxed) => Err("a `relaxed` fence would order nothing".to_owned()),
        Op::Fence(_) => none(),
        Op::AddressOf(address) => rules.address_of(address).and(one(Type::Byref)),
        Op::Distance(a, b) => rules.pair(a, b, BYREF).and(one(Type::I64)),
        Op::HeapConstant(cell) => rules.symbol(cell).and(one(Type::Ref)),
        Op::New(layout, length) => {
            let (layout, name) = (&function[layout], function[layout].name());
            match (layout.tail(), length) {
                _ if layout.holds(Storage::Byref) => {
                    Err(format!("`{name}` holds a byref, so it can be a slot but not an object"))
                }
                (Some(_), None) => Err(format!("`{name}` has a tail, so `new` needs a length")),
                (None, Some(_)) => Err(format!("`{name}` has no tail, so `new` takes no length")),
                (Some(_), Some(length)) => rules.expect(length, I64).and(one(Type::Ref)),
                (None, None) => one(Type::Ref),
            }
        }
        Op::Copy(layout, to, from) => {
            rules.struct_at(to, &function[layout])?;
            rules.struct_at(from, &function[layout]).and(none())
        }
        Op::Clear(layout, at) => rules.struct_at(at, &function[layout]).and(none()),
        Op::ThreadAddress(symbol) => rules.symbol(symbol).and(one(Type::I64)),
        Op::KeepAlive(pointer) => rules.expect(pointer, POINTER).and(none()),
        Op::CheckNull(pointer) => rules.expect(pointer, NULLABLE).and(none()),
        Op::CheckBounds(index, length) => rules.pair(index, length, INT).and(none()),
        Op::TrapIf(condition, _) | Op::Branch(condition, _) | Op::EndFilter(condition) => {
            rules.expect(condition, CONDITION).and(none())
        }
        Op::Call(call) => rules.call(call),
        Op::TailCall(call) => rules.tail_call(call).and(none()),
        Op::CallIf(condition, call) => {
            rules.expect(condition, CONDITION)?;
            rules.routine(call, &[])
        }
        Op::Bump { plan, size, refill } => {
            rules.expect(size, I64)?;
            let words = 1 + usize::from(function[plan].length_offset.is_some());
            let args = function.list(refill.args);
            rules.values("its refill routine", args, std::iter::repeat_n(Type::I64, words))?;
            if function.constant(args[0]).is_none_or(|header| header == Constant::Context) {
                return Err("`bump` needs a number or a symbol as its header".to_owned());
            }
            if function[plan].length_offset.is_some_and(|offset| offset > limits::LAYOUT_BYTES) {
                return Err("`bump` puts the length past the largest layout".to_owned());
            }
            rules.routine(refill, &[Type::Ref])
        }
        Op::Switch(value, cases, _) => {
            let (ty, cases) = (rules.expect(value, INT)?, &function[cases]);
            if let Some(pair) = cases.windows(2).find(|pair| pair[0].value == pair[1].value) {
                return Err(format!("`switch` has two cases for {}", pair[0].value));
            }
            match cases.iter().find(|case| ty == Type::I32 && i32::try_from(case.value).is_err()) {
                Some(case) => Err(format!("case {} does not fit a signed i32", case.value)),
                None => none(),
            }
        }
        Op::Return(_) if !function.signature().returns => {
            Err("the function is declared never to return".to_owned())
        }
        Op::Return(values) => {
            let expected = function.signature().result_types();
            rules.values("`return`", function.list(values), expected)?;
            rules.structs_at(function.list(values), &function.signature().results).and(none())
        }
        Op::Try(clauses, _) => match &function[clauses] {
            [] => Err("`try` needs a handler".to_owned()),
            all @ [_, _, ..]
                if all.iter().any(|it| matches!(it, Clause::Finally | Clause::Fault)) =>
            {
                Err("a `finally` or `fault` needs a `try` of its own".to_owned())
            }
            _ => none(),
        },
        Op::Exception => one(Type::Ref),
        Op::Throw(exception) => rules.expect(exception, REF).and(none()),
        Op::Poll | Op::NoGcBegin | Op::NoGcEnd | Op::Jump(_) | Op::Trap(_) => none(),
        Op::Leave(_) | Op::EndFinally | Op::Rethrow => none(),
    }
}

fn none() -> Result<Types, String> {
    Ok(Types::new())
}

fn unary_class(op: Unary) -> Class {
    use Unary::*;
    match op {
        Neg => NUMBER,
        Not | Clz | Ctz | Popcount | ByteSwap | SignExtend8 | SignExtend16 => INT,
        Abs | Sqrt | Floor | Ceil | Trunc | Nearest => FLOAT,
    }
}

fn binary_class(op: Binary) -> Class {
    use Binary::*;
    match op {
        Add | Sub | Mul => NUMBER,
        MulHigh | UnsignedMulHigh | And | Or | Xor | Shl | Shr | Sar | Rotl | Rotr => INT,
        FloatDiv | Min | Max | CopySign => FLOAT,
    }
}

fn compared_class(condition: Condition) -> Class {
    use Condition::*;
    match condition {
        Eq | Ne => SCALAR,
        Lt | Le | Gt | Ge => NUMBER,
        UnsignedLt | UnsignedLe | UnsignedGt | UnsignedGe => ORDERED,
    }
}

fn tag_types(op: TagOp) -> (Class, Type) {
    match op {
        TagOp::IsRef => (TAGGED, Type::I32),
        TagOp::TagOf | TagOp::UnwrapBits => (TAGGED, Type::I64),
        TagOp::WrapRef => (REF, Type::Tagged),
        TagOp::UnwrapRef => (TAGGED, Type::Ref),
        TagOp::WrapBits => (I64, Type::Tagged),
    }
}

impl Conversion {
    /// Whether this conversion leads from the type `from` to the type `to`.
    pub(crate) fn converts(self, from: Type, to: Type) -> bool {
        use Type::*;
        match self {
            Self::SignExtend | Self::ZeroExtend => (from, to) == (I32, I64),
            Self::Narrow => (from, to) == (I64, I32),
            Self::FromSigned | Self::FromUnsigned => from.is_int() && to.is_float(),
            Self::ToSigned | Self::ToUnsigned => from.is_float() && to.is_int(),
            Self::Promote => (from, to) == (F32, F64),
            Self::Demote => (from, to) == (F64, F32),
            Self::Bitcast => {
                matches!((from, to), (I32, F32) | (F32, I32) | (I64, F64) | (F64, I64))
            }
            Self::ToRaw | Self::ToPinned => matches!((from, to), (Ref | Byref, I64)),
            Self::FromRaw => (from, to) == (I64, Byref),
        }
    }
}

/// Checks that `values` have the `expected` types; `taker` names what receives them.
pub(super) fn check_values(
    function: &Function,
    taker: impl std::fmt::Display,
    values: &[Value],
    expected: impl Iterator<Item = Type> + Clone,
) -> Result<(), String> {
    fn list(types: impl Iterator<Item = Type>) -> String {
        types.map(Type::name).collect::<Vec<_>>().join(", ")
    }
    let found = values.iter().map(|&value| function.ty(value));
    match found.clone().eq(expected.clone()) {
        true => Ok(()),
        false => Err(format!("{taker} takes ({}), but is given ({})", list(expected), list(found))),
    }
}

pub(super) struct Rules<'a> {
    pub(super) function: &'a Function,
    pub(super) name: &'static str,
}

impl Rules<'_> {
    pub(super) fn expect(&self, value: Value, Class(types, words): Class) -> Result<Type, String> {
        let (name, ty) = (self.name, self.function.ty(value));
        if types.contains(&ty) {
            return Ok(ty);
        }
        let hint = match ty {
            Type::Ref | Type::Byref if matches!(name, "add" | "sub") => {
                "; use `addr` or `distance`, so that the collector can follow the pointer"
            }
            Type::F32 | Type::F64 if name == "div" => "; use `fdiv`",
            Type::V128 if VectorOp::from_name(name).is_some() => "; name its lanes, as in `.i32x4`",
            _ => "",
        };
        Err(format!("`{name}` takes {words}, but is given a value of type {ty}{hint}"))
    }

    fn pair(&self, a: Value, b: Value, class: Class) -> Result<Type, String> {
        match (self.expect(a, class)?, self.expect(b, class)?) {
            (a, b) if a == b => Ok(a),
            (a, b) => Err(format!("`{}` takes two values of one type, not {a} and {b}", self.name)),
        }
    }

    pub(super) fn values(
        &self,
        taker: &str,
        values: &[Value],
        expected: impl Iterator<Item = Type> + Clone,
    ) -> Result<(), String> {
        check_values(self.function, taker, values, expected)
    }

    pub(super) fn symbol(&self, value: Value) -> Result<(), String> {
        match self.function.symbol_of(value) {
            Some(_) => Ok(()),
            None => Err(format!("`{}` needs a symbol", self.name)),
        }
    }

    fn conversion(&self, op: Conversion, from: Type, to: Type) -> Result<(), String> {
        match op.converts(from, to) {
            true => Ok(()),
            false => Err(format!("`{op}` does not convert {from} to {to}")),
        }
    }

    fn address(&self, address: Address) -> Result<Type, String> {
        if let Some((index, _)) = address.index() {
            self.expect(index, INDEX)?;
        }
        let base = self.expect(address.base(), BASE)?;
        if base == Type::Ref && address.index().is_none() && address.offset() < 0 {
            // The collector would take such an address for a pointer into the previous object.
            return Err(format!("offset {} lies before the object's start", address.offset()));
        }
        Ok(base)
    }

    fn address_of(&self, address: Address) -> Result<(), String> {
        self.expect(address.base(), NULLABLE)?;
        self.address(address)?;
        self.within_slot(address, None)
    }

    fn access(&self, storage: Storage, address: Address) -> Result<(), String> {
        if self.address(address)? != Type::Byref && storage == Storage::Byref {
            return Err("only a stack slot can hold a byref".to_owned());
        }
        self.within_slot(address, Some(storage))
    }

    fn store(&self, storage: Storage, address: Address, value: Value) -> Result<(), String> {
        let ty = self.function.ty(value);
        if ty != storage.ty() && (ty, storage.ty()) != (Type::I64, Type::I32) {
            return Err(format!("`store.{storage}` is given a value of type {ty}"));
        }
        self.access(storage, address)
    }

    fn atomic(
        &self,
        op: Atomic,
        order: Order,
        storage: Storage,
        address: Address,
    ) -> Result<(), String> {
        let is_word = matches!(storage, Storage::I32 | Storage::I64);
        let is_pointer = matches!(storage, Storage::Ref | Storage::Tagged);
        let (is_allowed, allowed) = match op {
            Atomic::Load | Atomic::Store => {
                (storage.ty().is_int() || is_pointer, "an integer, a ref or a tagged word")
            }
            Atomic::Exchange | Atomic::CompareExchange => {
                (is_word || is_pointer, "an i32, an i64, a ref or a tagged word")
            }
            Atomic::Add | Atomic::And | Atomic::Or => (is_word, "an i32 or an i64"),
        };
        // An object starts on a word, and so does a slot.
        let is_aligned_base = self.function.ty(address.base()) == Type::Ref
            || matches!(self.function.constant(address.base()), Some(Constant::Slot(_)));
        let offset = address.offset();
        if !is_allowed {
            Err(format!("`{op}` works on {allowed}, not on {storage}"))
        } else if !order.suits(op) {
            Err(format!("`{op}` cannot be `{order}`"))
        } else if is_aligned_base
            && address.index().is_none()
            && offset % storage.bytes() as i32 != 0
        {
            Err(format!("`{op}.{storage}` at offset {offset} is not aligned"))
        } else {
            self.access(storage, address)
        }
    }

    /// Holds a constant offset into a slot to the slot's layout.
    fn within_slot(&self, address: Address, access: Option<Storage>) -> Result<(), String> {
        let (Some(Constant::Slot(slot)), None) =
            (self.function.constant(address.base()), address.index())
        else {
            return Ok(());
        };
        let (layout, offset) = (&self.function[slot], i64::from(address.offset()));
        let (name, size) = (layout.name(), layout.padded_size());
        if offset < 0 || offset + i64::from(access.map_or(0, Storage::bytes)) > size.into() {
            return Err(format!(
                "offset {offset} reaches outside `{name}`, which has {size} bytes"
            ));
        }
        match access.filter(|&access| !layout.admits(offset as u64, access)) {
            Some(access) => Err(format!(
                "offset {offset} of `{name}` does not hold {access}; a pointer must be accessed \
                 whole, under its own type"
            )),
            None => Ok(()),
        }
    }

    /// Holds a struct to what is known of the memory that it lies in.
    pub(super) fn struct_at(&self, pointer: Value, layout: &Layout) -> Result<(), String> {
        layout.check_struct().map_err(|cause| format!("{cause}, so it is no struct"))?;
        self.expect(pointer, Class(BYREF.0, "a byref to each struct"))?;
        let Origin { region, offset, .. } = Origin::of(self.function, pointer);
        match (region, offset) {
            (Region::Outside(Place::Heap), _) if layout.holds(Storage::Byref) => {
                Err("only a stack slot can hold a byref".to_owned())
            }
            (Region::Stack(slot), Some(offset))
                if !u64::try_from(offset)
                    .is_ok_and(|offset| self.function[slot].admits_struct(offset, layout)) =>
            {
                Err(format!(
                    "offset {offset} of `{}` does not hold a `{}`: that must fit, with its \
                     pointers in the same words",
                    self.function[slot].name(),
                    layout.name()
                ))
            }
            _ => Ok(()),
        }
    }
}

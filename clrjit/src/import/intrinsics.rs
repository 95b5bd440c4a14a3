//! Methods of the core library that become instructions.
//!
//! Any other that is marked as an intrinsic is called. Its body is either a true one, or else a call of
//! itself that a compiler must expand; that body is declined, and so the runtime's compiler makes it.

use std::rc::Rc;

use rootwise::ir::{Address, Atomic, Binary, Condition, Conversion, Order, Storage, Type, Unary};

use super::Importer;
use super::arrays::{ELEMENTS, LENGTH};
use super::stack::Item;
use crate::cil::Comparison;
use crate::outcome::{Result, decline};
use crate::runtime::{
    CallInfo, CallKind, Class, ClassFlags, FieldKind, FieldUse, Kind, Location, Name, Resolved,
    ThisChange,
};
use crate::types::Ty;

/// Where a string has its characters, and a span its length.
const CHARACTERS: i32 = 12;
const SPAN_LENGTH: i32 = 8;

impl Importer<'_> {
    /// Says whether it has imported the call.
    pub(super) fn intrinsic(&mut self, call: &CallInfo) -> Result<bool> {
        let name = self.runtime.method_name(call.method())?;
        if name.namespace.starts_with("System.Runtime.Intrinsics") {
            return decline("a hardware intrinsic");
        } else if matches!(name.class, "StubHelpers" | "AsyncHelpers")
            || name.member.starts_with("SetNextCall")
        {
            return decline("an intrinsic for the runtime's stubs");
        }
        let is_of_type = matches!(self.stack.last(), Some(Item::Type(_))) && name.class == "Type";
        let is_plain =
            (call.kind == CallKind::DIRECT || is_of_type) && call.this_change == ThisChange::NONE;
        match if is_plain { self.expand(&name, call) } else { None } {
            Some(outcome) => outcome.map(|()| true),
            None if self.runtime.have_one_definition(call.method(), self.body.method)? => {
                decline("an intrinsic that a compiler must expand")
            }
            None => Ok(false),
        }
    }

    fn expand(&mut self, name: &Name<'_>, call: &CallInfo) -> Option<Result<()>> {
        let (types, count) = (call.signature.method_arguments(), call.signature.count());
        let result = match call.signature.result() {
            Ok(Kind::Scalar(storage)) => Some(storage),
            _ => None,
        };
        Some(match (name.namespace, name.class, name.member) {
            ("System.Runtime.CompilerServices", "Unsafe", member) => {
                return self.of_unsafe(member, types, result);
            }
            (
                "System.Runtime.CompilerServices",
                "RuntimeHelpers",
                "IsReferenceOrContainsReferences",
            ) => self
                .host
                .types
                .of_class(*types.first()?)
                .and_then(|ty| self.push_truth(ty.has_pointers())),
            ("System.Runtime.CompilerServices", "RuntimeHelpers", "GetMethodTable") => self
                .pop_as(Type::Ref)
                .and_then(|object| self.push_with(|b| b.load(Storage::I64, object))),
            ("System.Runtime.InteropServices", "MemoryMarshal", "GetArrayDataReference")
                if types.len() == 1 =>
            {
                self.pop_as(Type::Ref).and_then(|array| {
                    self.push_with(|b| b.address_of(Address::new(array, ELEMENTS)))
                })
            }
            ("System", "Span`1" | "ReadOnlySpan`1", "get_Item") => {
                self.span_item(*call.signature.class_arguments().first()?)
            }
            ("System", "Span`1" | "ReadOnlySpan`1", "get_Length") => self.length_at(SPAN_LENGTH),
            ("System", "String", "get_Length") => self.length_at(LENGTH),
            ("System", "String", "get_Chars") => self.character(),
            ("System.Runtime.CompilerServices", "RuntimeHelpers", "CreateSpan") => {
                return self.constant_span(call).transpose();
            }
            ("System", "Type" | "RuntimeType" | "RuntimeTypeHandle", member) => {
                return self.of_type(member);
            }
            ("System", "GC", "KeepAlive") => {
                self.pop_as(Type::Ref).map(|object| self.b.keep_alive(object))
            }
            ("System", "Math" | "MathF", member) if count == 1 && result?.ty().is_float() => {
                let op = match member {
                    "Abs" => Unary::Abs,
                    "Sqrt" => Unary::Sqrt,
                    "Floor" => Unary::Floor,
                    "Ceiling" => Unary::Ceil,
                    "Truncate" => Unary::Trunc,
                    "Round" => Unary::Nearest,
                    _ => return None,
                };
                self.pop_as(result?.ty()).and_then(|value| self.push_with(|b| b.unary(op, value)))
            }
            ("System.Numerics", "BitOperations", member) => return self.on_bits(member, call),
            ("System.Buffers.Binary", "BinaryPrimitives", "ReverseEndianness")
                if result?.bytes() >= 4 =>
            {
                self.pop_as(result?.ty())
                    .and_then(|value| self.push_with(|b| b.unary(Unary::ByteSwap, value)))
            }
            ("System.Threading", "Volatile", "ReadBarrier" | "WriteBarrier") => {
                self.fence(Order::AcquireRelease)
            }
            ("System.Threading", "Interlocked", "MemoryBarrier") => self.fence(Order::Sequential),
            // The runtime has routines for objects, with their barriers.
            ("System.Threading", "Interlocked", member) if types.is_empty() => {
                let storage = result.filter(|it| matches!(it, Storage::I32 | Storage::I64))?;
                match member {
                    "CompareExchange" => self.atomic(Atomic::CompareExchange, storage),
                    "Exchange" => self.atomic(Atomic::Exchange, storage),
                    "ExchangeAdd" => self.atomic(Atomic::Add, storage),
                    _ => return None,
                }
            }
            _ => return None,
        })
    }

    fn push_truth(&mut self, holds: bool) -> Result<()> {
        self.push(Item::Int(Type::I32, holds.into()))
    }

    fn of_type(&mut self, member: &str) -> Option<Result<()>> {
        let (answer, operands) = match (member, &self.stack[..]) {
            ("GetTypeFromHandle", [.., Item::TypeHandle(class)]) => (Item::Type(class.clone()), 1),
            ("get_TypeHandle", [.., Item::Type(class)]) => (Item::TypeHandle(class.clone()), 1),
            ("ToIntPtr", [.., Item::TypeHandle(class)]) => match self.handle(&class.clone()) {
                Ok(handle) => (Item::Value(handle), 1),
                Err(refusal) => return Some(Err(refusal)),
            },
            ("get_IsValueType", [.., Item::Type(class)]) => {
                let is_value =
                    self.runtime.class_flags(class.class()).ok()?.has(ClassFlags::VALUE_TYPE);
                (Item::Int(Type::I32, is_value.into()), 1)
            }
            ("op_Equality" | "op_Inequality", [.., Item::Type(a), Item::Type(b)]) => {
                let Some(are_equal) = self.runtime.are_equal(a.class(), b.class()).ok()? else {
                    let condition =
                        if member == "op_Equality" { Condition::Eq } else { Condition::Ne };
                    return Some(self.compare_handles(condition, [a.clone(), b.clone()]));
                };
                (Item::Int(Type::I32, (are_equal == (member == "op_Equality")).into()), 2)
            }
            _ => return None,
        };
        self.stack.truncate(self.stack.len() - operands);
        Some(self.push(answer))
    }

    /// A span of the data that a field has in its image.
    fn constant_span(&mut self, call: &CallInfo) -> Result<Option<()>> {
        let (Some(Item::FieldHandle(field)), &[element]) =
            (self.stack.last(), call.signature.method_arguments())
        else {
            return Ok(None);
        };
        let (types, info) = (
            &self.host.types,
            self.runtime.field_info(field, self.body.method, FieldUse::ADDRESS)?,
        );
        let (FieldKind::IN_IMAGE, Ty::Scalar(element)) = (info.kind, types.of_class(element)?)
        else {
            return Ok(None);
        };
        let (Location::At(start), false) = (info.location()?, element.is_pointer()) else {
            return Ok(None);
        };
        if !start.is_multiple_of(element.bytes().into()) {
            return Ok(None);
        }
        let (span, length) = (
            types.of_kind(call.signature.result()?)?,
            types.of_kind(info.ty()?)?.bytes() / element.bytes(),
        );
        self.stack.pop();
        let (at, start, length) =
            (self.temporary(&span.layout()), self.b.i64(start as i64), self.b.i32(length as i32));
        let start = self.coerced(start, Type::Byref)?;
        self.b.store(Storage::Byref, at, start);
        self.b.store(Storage::I32, Address::new(at, SPAN_LENGTH), length);
        let span = self.contents_of(at, &span);
        self.push(span).map(Some)
    }

    /// Compares the two types on the stack without making their objects.
    fn compare_handles(&mut self, condition: Condition, [a, b]: [Rc<Resolved>; 2]) -> Result<()> {
        self.stack.truncate(self.stack.len() - 2);
        let (a, b) = (self.handle(&a)?, self.handle(&b)?);
        self.push_with(|builder| builder.compare(condition, a, b))
    }

    /// Those that take native pointers have bodies that do.
    fn of_unsafe(
        &mut self,
        member: &str,
        types: &[Class],
        result: Option<Storage>,
    ) -> Option<Result<()>> {
        let size =
            |this: &Self, class| this.host.types.of_class(class).map(|ty| i64::from(ty.bytes()));
        let gives_byref = result == Some(Storage::Byref);
        Some(match (member, types) {
            ("As", [_]) => Ok(()),
            ("As", &[from, to]) => self.reinterpret(from, to),
            ("AsRef", [_]) => self.pop_as(Type::Byref).and_then(|at| self.push(Item::Value(at))),
            ("AsPointer", [_]) => self.pop_as(Type::I64).and_then(|at| self.push(Item::Value(at))),
            ("NullRef", [_]) => self.push_with(|b| b.zero(Type::Byref)),
            ("SkipInit", [_]) => self.pop().map(drop),
            ("SizeOf", &[class]) => {
                size(self, class).and_then(|size| self.push(Item::Int(Type::I32, size)))
            }
            ("Add", &[class]) if gives_byref => {
                size(self, class).and_then(|size| self.advance(size))
            }
            ("AddByteOffset", [_]) if gives_byref => self.advance(1),
            ("AreSame", [_]) => {
                self.compare(Comparison(Condition::Eq)).and_then(|holds| self.push(holds))
            }
            _ => return None,
        })
    }

    fn advance(&mut self, stride: i64) -> Result<()> {
        let (count, pointer) = (self.pop()?, self.pop_as(Type::Byref)?);
        self.advanced(pointer, &count, stride).and_then(|at| self.push(Item::Value(at)))
    }

    /// The IR holds a slot to its layout, and takes pointers and scalars to be apart. A cast that says
    /// otherwise hides where its pointer came from, and what was known of memory.
    fn reinterpret(&mut self, from: Class, to: Class) -> Result<()> {
        let (mut at, from, to) = (
            self.pop_as(Type::Byref)?,
            self.host.types.of_class(from)?,
            self.host.types.of_class(to)?,
        );
        let pointer_at = |ty: &Ty, offset: u32| match ty {
            Ty::Scalar(storage) => Some(*storage).filter(|storage| storage.is_pointer()),
            Ty::Struct(layout) => layout.pointer_at(offset.into()),
        };
        let mut shared = (0..from.bytes().min(to.bytes())).step_by(8);
        let agree = to.has_pointers()
            && shared.all(|offset| pointer_at(&from, offset) == pointer_at(&to, offset));
        if from.has_pointers() && !agree {
            self.b.begin_no_gc();
            let raw = self.b.convert(Conversion::ToRaw, Type::I64, at);
            at = self.b.convert(Conversion::FromRaw, Type::Byref, raw);
            self.b.end_no_gc();
            self.order(true);
        }
        self.push(Item::Value(at))
    }

    fn length_at(&mut self, offset: i32) -> Result<()> {
        self.pop_base()
            .and_then(|base| self.push_with(|b| b.load(Storage::I32, Address::new(base, offset))))
    }

    fn character(&mut self) -> Result<()> {
        let (index, string) = (self.pop_as(Type::I32)?, self.pop_as(Type::Ref)?);
        let length = self.b.load(Storage::I32, Address::new(string, LENGTH));
        let address = self.within(Address::new(string, CHARACTERS), index, length, 2);
        self.push_with(|b| b.load(Storage::U16, address))
    }

    fn span_item(&mut self, element: Class) -> Result<()> {
        let (index, span) = (self.pop_as(Type::I32)?, self.pop_as(Type::Byref)?);
        let length = self.b.load(Storage::I32, Address::new(span, SPAN_LENGTH));
        let start = self.b.load(Storage::Byref, Address::from(span).unchecked());
        let address =
            self.within(start.into(), index, length, self.host.types.of_class(element)?.bytes());
        self.push_with(|b| b.address_of(address))
    }

    fn on_bits(&mut self, member: &str, call: &CallInfo) -> Option<Result<()>> {
        let Ok((Kind::Scalar(storage), _)) = self.runtime.kinds(&call.signature).next()? else {
            return None;
        };
        let op = match member {
            "PopCount" => Unary::Popcount,
            "LeadingZeroCount" | "Log2" => Unary::Clz,
            "TrailingZeroCount" => Unary::Ctz,
            "RotateLeft" | "RotateRight" => {
                let op = if member == "RotateLeft" { Binary::Rotl } else { Binary::Rotr };
                let operands =
                    self.pop_as(Type::I32).and_then(|by| Ok((self.pop_as(storage.ty())?, by)));
                return Some(
                    operands.and_then(|(value, by)| self.push_with(|b| b.binary(op, value, by))),
                );
            }
            _ => return None,
        };
        Some(self.pop_as(storage.ty()).and_then(|mut value| {
            // The logarithm of zero is said to be zero.
            if member == "Log2" {
                value = self.with_int(Binary::Or, value, 1);
            }
            let mut count = self.b.unary(op, value);
            if member == "Log2" {
                count = self.with_int(Binary::Xor, count, (storage.ty().bits() - 1).into());
            }
            self.coerced(count, Type::I32).and_then(|count| self.push(Item::Value(count)))
        }))
    }

    fn fence(&mut self, order: Order) -> Result<()> {
        self.settle();
        self.b.fence(order);
        Ok(())
    }

    fn atomic(&mut self, op: Atomic, storage: Storage) -> Result<()> {
        // The value that is expected comes last in .NET, and first in the IR.
        let operands =
            (0..op.operands()).map(|_| self.pop_as(storage.ty())).collect::<Result<Vec<_>>>()?;
        let at = self.pop_as(Type::Byref)?;
        self.settle();
        self.push_with(|b| {
            b.atomic(op, storage, at, &operands, Order::Sequential).expect("each of these reads")
        })
    }
}

//! Instructions.

mod address;
mod atomic;
mod handler;
mod kinds;
mod vector;

use crate::entities::Lists;
pub use address::{Address, Scale};
pub use atomic::{Atomic, Order};
pub use handler::Clause;
pub use kinds::{Binary, Checked, Condition, Conversion, Division, TagOp, Trap, Unary};
pub use vector::{Lanes, VectorOp, VectorOperand};

use crate::host::ContextField;
use crate::{
    BumpRef, CasesRef, ClausesRef, Edges, LayoutRef, SignatureRef, Storage, StructRef, Type, Value,
    ValueList,
};

/// A callee and its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Call {
    /// The callee's address, an `i64`. A symbol constant makes the call direct.
    pub target: Value,
    /// How to call it.
    pub signature: SignatureRef,
    /// The arguments. If the result is a struct, a [`Op::Call`] has one more: where that goes.
    pub args: ValueList,
}

/// Where an inline allocation reads and writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct BumpPlan {
    /// Holds the next object's `ref`. The memory there is zero.
    pub cursor: ContextField,
    /// Holds the greatest value that the cursor may take.
    pub limit: ContextField,
    /// Where the header word goes, from the `ref`.
    pub header_offset: i32,
    /// Where the length goes, from the `ref`, if the object has a tail.
    pub length_offset: Option<u32>,
}

/// What an instruction does. A condition is an `i32` that holds when it is not zero.
///
/// [`Morph`](crate::Morph) removes `New`, `HeapConstant`, `Copy`, `Clear`, `CheckNull`,
/// `CheckBounds`, `Poll`, `Throw`, `Rethrow` and `is_ref`, takes structs out of signatures, and leaves
/// every address and division unchecked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Op {
    /// Arithmetic on one value.
    Unary(Unary, Value),
    /// Arithmetic on two values.
    Binary(Binary, Value, Value),
    /// Arithmetic that traps on overflow.
    Checked(Checked, Value, Value),
    /// Integer division.
    Divide {
        /// Which.
        op: Division,
        /// The dividend and the divisor.
        args: [Value; 2],
        /// If false, the front end vouches that the divisor is not zero, nor -1 under the least
        /// signed dividend.
        checked: bool,
    },
    /// A comparison.
    Compare(Condition, Value, Value),
    /// A conversion to the given type.
    Convert(Conversion, Type, Value),
    /// An operation on a tagged word.
    Tag(TagOp, Value),
    /// The second value if the first holds, else the third.
    Select(Value, Value, Value),
    /// An operation on vectors.
    Vector {
        /// Which.
        op: VectorOp,
        /// How it divides them.
        lanes: Lanes,
        /// As [`VectorOp::operands`] lists them.
        operands: ValueList,
    },

    /// Reads memory.
    Load(Storage, Address),
    /// Writes memory. An integer wider than the storage is cut short.
    Store(Storage, Address, Value),
    /// Accesses memory indivisibly.
    Atomic {
        /// How.
        op: Atomic,
        /// How it is ordered with other accesses.
        order: Order,
        /// What the memory holds.
        storage: Storage,
        /// Where. It must be a multiple of the storage's size.
        address: Address,
        /// As many as [`Atomic::operands`].
        operands: ValueList,
    },
    /// Orders the accesses before it with those after it.
    Fence(Order),
    /// An address as a `byref`. It must lie between its object's start and one past its end.
    AddressOf(Address),
    /// The first byref minus the second, as an `i64`. Both point into one object.
    Distance(Value, Value),
    /// The object in the immutable cell at a symbol's address; never null.
    HeapConstant(Value),
    /// A zeroed object, with an `i64` length if its layout has a tail. May collect.
    New(LayoutRef, Option<Value>),
    /// Copies a struct to the first byref from the second. They are equal, or the structs are apart.
    Copy(StructRef, Value, Value),
    /// Zeroes the struct at a byref.
    Clear(StructRef, Value),
    /// The address of this thread's copy of a symbol, an `i64`.
    ThreadAddress(Value),
    /// Keeps a pointer's object alive up to here.
    KeepAlive(Value),

    /// Traps if a `ref` or `byref` is null.
    CheckNull(Value),
    /// Traps unless an index is less than a length, both unsigned.
    CheckBounds(Value, Value),
    /// Traps if a condition holds.
    TrapIf(Value, Trap),
    /// Lets a waiting collection run.
    Poll,
    /// The `ref` that a filter or a catch is running for. It stands in the first block of one.
    Exception,

    /// A call.
    Call(Call),
    /// A call with no results, made out of line and only if a condition holds.
    CallIf(Value, Call),
    /// Opens a region in which no collection starts. Regions nest, and end in their own block.
    NoGcBegin,
    /// Closes the innermost no-GC region.
    NoGcEnd,
    /// Allocates `size` bytes by advancing a cursor, or else by calling `refill`.
    Bump {
        /// Where to read and write.
        plan: BumpRef,
        /// How far the cursor advances, an `i64`.
        size: Value,
        /// Returns the finished object. Its arguments are the header word, a constant, and the
        /// length if there is one; the inline path stores the same two.
        refill: Call,
    },

    /// Follows its one edge.
    Jump(Edges),
    /// Follows the first edge if the condition holds, else the second.
    Branch(Value, Edges),
    /// Follows the edge of the case that equals an integer, else the first edge.
    Switch(Value, CasesRef, Edges),
    /// Returns values.
    Return(ValueList),
    /// Ends this function's frame, and then calls one that returns in its stead.
    TailCall(Call),
    /// Traps.
    Trap(Trap),
    /// Follows its first edge into a protected region. The others lead to the clauses' filters and
    /// handlers.
    Try(ClausesRef, Edges),
    /// Follows its one edge out of a protected region or a catch, once any `finally` has run.
    Leave(Edges),
    /// Ends a `finally` or `fault` handler.
    EndFinally,
    /// Ends a filter, which accepts the exception if the condition holds.
    EndFilter(Value),
    /// Throws a `ref`. Null traps instead.
    Throw(Value),
    /// Throws the exception of the catch that it stands in, with its first stack trace.
    Rethrow,
}

/// The one list of an instruction's operands, for both the reading and the rewriting walk.
macro_rules! walk_operands {
    ($op:expr, $value:ident, $optional:ident, $list:ident) => {
        match $op {
            Op::Unary(_, a)
            | Op::Convert(_, _, a)
            | Op::Tag(_, a)
            | Op::HeapConstant(a)
            | Op::Clear(_, a)
            | Op::ThreadAddress(a)
            | Op::KeepAlive(a)
            | Op::CheckNull(a)
            | Op::TrapIf(a, _)
            | Op::EndFilter(a)
            | Op::Throw(a)
            | Op::Branch(a, _)
            | Op::Switch(a, _, _) => $value!(a),
            Op::Binary(_, a, b)
            | Op::Checked(_, a, b)
            | Op::Divide { args: [a, b], .. }
            | Op::Compare(_, a, b)
            | Op::Distance(a, b)
            | Op::Copy(_, a, b)
            | Op::CheckBounds(a, b) => {
                $value!(a);
                $value!(b);
            }
            Op::Select(a, b, c) => {
                $value!(a);
                $value!(b);
                $value!(c);
            }
            Op::Load(_, Address { base, index, .. })
            | Op::AddressOf(Address { base, index, .. }) => {
                $value!(base);
                $optional!(index);
            }
            Op::Store(_, Address { base, index, .. }, stored) => {
                $value!(base);
                $optional!(index);
                $value!(stored);
            }
            Op::Atomic { address: Address { base, index, .. }, operands, .. } => {
                $value!(base);
                $optional!(index);
                $list!(operands);
            }
            Op::New(_, Some(length)) => $value!(length),
            Op::New(_, None) => {}
            Op::Call(Call { target, args, .. }) | Op::TailCall(Call { target, args, .. }) => {
                $value!(target);
                $list!(args);
            }
            Op::CallIf(a, Call { target, args, .. })
            | Op::Bump { size: a, refill: Call { target, args, .. }, .. } => {
                $value!(a);
                $value!(target);
                $list!(args);
            }
            Op::Return(values) | Op::Vector { operands: values, .. } => $list!(values),
            Op::Fence(_) | Op::Poll | Op::NoGcBegin | Op::NoGcEnd | Op::Jump(_) | Op::Trap(_) => {}
            Op::Exception | Op::Try(..) | Op::Leave(_) | Op::EndFinally | Op::Rethrow => {}
        }
    };
}

impl Op {
    /// Visits each operand, apart from the arguments on edges.
    #[inline]
    pub(crate) fn for_each_operand(&self, lists: &Lists, mut visit: impl FnMut(Value)) {
        macro_rules! value(($v:ident) => { visit(*$v) });
        macro_rules! optional(($v:ident) => { if let Some(v) = $v.expand() { visit(v) } });
        macro_rules! list(($l:ident) => { $l.as_slice(lists).iter().for_each(|&v| visit(v)) });
        walk_operands!(self, value, optional, list)
    }

    /// Replaces each operand, apart from the arguments on edges.
    pub(crate) fn map_operands(&mut self, lists: &mut Lists, map: impl Fn(Value) -> Value) {
        macro_rules! value(($v:ident) => { *$v = map(*$v) });
        macro_rules! optional(($v:ident) => { *$v = $v.map(&map).into() });
        macro_rules! list(($l:ident) => { for v in $l.as_mut_slice(lists) { value!(v) } });
        walk_operands!(self, value, optional, list)
    }

    /// Its list of operands, if it has one. No two instructions share a list.
    pub(crate) fn list_mut(&mut self) -> Option<&mut ValueList> {
        let mut found = None;
        macro_rules! skip(($v:ident) => { _ = $v });
        macro_rules! list(($l:ident) => { found = Some($l) });
        walk_operands!(self, skip, skip, list);
        found
    }

    pub(crate) fn edges_mut(&mut self) -> Option<&mut Edges> {
        match self {
            Self::Jump(edges)
            | Self::Branch(_, edges)
            | Self::Switch(_, _, edges)
            | Self::Try(_, edges)
            | Self::Leave(edges) => Some(edges),
            _ => None,
        }
    }

    /// The outgoing edges; none, unless this is a jump, a branch, a switch, a `try` or a `leave`.
    #[inline]
    pub fn edges(&self) -> Edges {
        { *self }.edges_mut().copied().unwrap_or_default()
    }

    fn address_mut(&mut self) -> Option<&mut Address> {
        match self {
            Self::Load(_, address)
            | Self::Store(_, address, _)
            | Self::Atomic { address, .. }
            | Self::AddressOf(address) => Some(address),
            _ => None,
        }
    }

    /// The address that it accesses or computes.
    #[inline]
    pub(crate) fn address(&self) -> Option<Address> {
        { *self }.address_mut().copied()
    }

    /// The same operation, at another address.
    pub(crate) fn with_address(mut self, address: Address) -> Self {
        *self.address_mut().expect("it has an address") = address;
        self
    }

    /// Whether it has a meaning only with a `try`.
    pub(crate) fn needs_try(&self) -> bool {
        use Op::{EndFilter, EndFinally, Exception, Leave, Rethrow, Try};
        matches!(self, Try(..) | Leave(_) | EndFinally | EndFilter(_) | Exception | Rethrow)
    }

    /// The call that this instruction makes or may make.
    #[inline]
    pub fn call(&self) -> Option<Call> {
        match *self {
            Self::Call(call)
            | Self::TailCall(call)
            | Self::CallIf(_, call)
            | Self::Bump { refill: call, .. } => Some(call),
            _ => None,
        }
    }

    /// What the instruction does besides giving results.
    #[inline]
    #[doc(hidden)]
    pub fn effect(&self) -> Effect {
        match *self {
            // What a raw address means depends on when it is taken or used.
            Self::Convert(Conversion::ToRaw | Conversion::ToPinned | Conversion::FromRaw, ..) => {
                Effect::Ordered
            }
            Self::Divide { checked: true, .. }
            | Self::Load(_, Address { checked: true, .. })
            | Self::AddressOf(Address { checked: true, .. })
            | Self::Checked(..)
            | Self::CheckNull(_)
            | Self::CheckBounds(..)
            | Self::TrapIf(..) => Effect::Traps,
            Self::Unary(..)
            | Self::Binary(..)
            | Self::Divide { checked: false, .. }
            | Self::Compare(..)
            | Self::Convert(..)
            | Self::Tag(..)
            | Self::Select(..)
            | Self::Vector { .. }
            | Self::Load(..)
            | Self::AddressOf(_)
            | Self::Distance(..)
            | Self::ThreadAddress(_)
            | Self::HeapConstant(_) => Effect::None,
            Self::Store(..)
            | Self::Atomic { .. }
            | Self::Fence(_)
            | Self::Copy(..)
            | Self::Clear(..)
            | Self::KeepAlive(_)
            | Self::New(..)
            | Self::Poll
            | Self::Exception
            | Self::Call(_)
            | Self::CallIf(..)
            | Self::NoGcBegin
            | Self::NoGcEnd
            | Self::Bump { .. } => Effect::Ordered,
            Self::Jump(_)
            | Self::Branch(..)
            | Self::Switch(..)
            | Self::Return(_)
            | Self::TailCall(_)
            | Self::Trap(_)
            | Self::Try(..)
            | Self::Leave(_)
            | Self::EndFinally
            | Self::EndFilter(_)
            | Self::Throw(_)
            | Self::Rethrow => Effect::EndsBlock,
        }
    }

    /// Whether this is one of the operations that [`Morph`](crate::Morph) removes.
    #[inline]
    #[doc(hidden)]
    pub fn needs_morph(&self) -> bool {
        match *self {
            Self::Load(_, address)
            | Self::Store(_, address, _)
            | Self::Atomic { address, .. }
            | Self::AddressOf(address) => address.checked,
            Self::Divide { checked, .. } => checked,
            Self::HeapConstant(_)
            | Self::New(..)
            | Self::Copy(..)
            | Self::Clear(..)
            | Self::CheckNull(_)
            | Self::CheckBounds(..)
            | Self::Poll
            | Self::Throw(_)
            | Self::Rethrow
            | Self::Tag(TagOp::IsRef, _) => true,
            _ => false,
        }
    }

    /// The mnemonic, without any type suffix.
    pub fn name(&self) -> &'static str {
        match *self {
            Self::Unary(op, _) => op.name(),
            Self::Binary(op, ..) => op.name(),
            Self::Checked(op, ..) => op.name(),
            Self::Divide { op, .. } => op.name(),
            Self::Compare(condition, ..) => condition.name(),
            Self::Convert(op, ..) => op.name(),
            Self::Tag(op, _) => op.name(),
            Self::Select(..) => "select",
            Self::Vector { op, .. } => op.name(),
            Self::Load(..) => "load",
            Self::Store(..) => "store",
            Self::Atomic { op, .. } => op.name(),
            Self::Fence(_) => "fence",
            Self::AddressOf(_) => "addr",
            Self::Distance(..) => "distance",
            Self::HeapConstant(_) => "object",
            Self::New(..) => "new",
            Self::Copy(..) => "copy",
            Self::Clear(..) => "clear",
            Self::ThreadAddress(_) => "thread_address",
            Self::KeepAlive(_) => "keep_alive",
            Self::CheckNull(_) => "check_null",
            Self::CheckBounds(..) => "check_bounds",
            Self::TrapIf(..) => "trap_if",
            Self::Poll => "poll",
            Self::Call(_) => "call",
            Self::CallIf(..) => "call_if",
            Self::NoGcBegin => "nogc.begin",
            Self::NoGcEnd => "nogc.end",
            Self::Bump { .. } => "bump",
            Self::Jump(_) => "jump",
            Self::Branch(..) => "branch",
            Self::Switch(..) => "switch",
            Self::Return(_) => "return",
            Self::TailCall(_) => "tail_call",
            Self::Trap(_) => "trap",
            Self::Exception => "exception",
            Self::Try(..) => "try",
            Self::Leave(_) => "leave",
            Self::EndFinally => "end_finally",
            Self::EndFilter(_) => "end_filter",
            Self::Throw(_) => "throw",
            Self::Rethrow => "rethrow",
        }
    }
}

/// What an instruction does besides giving results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Nothing, though it may read memory. It can be dropped if its results are unused.
    None,
    /// It may trap.
    Traps,
    /// It may write memory, collect or bound a no-GC region. Nothing moves across it.
    Ordered,
    /// It is a terminator.
    EndsBlock,
}

#[test]
fn an_instruction_stays_small() {
    assert_eq!(size_of::<Op>(), 24);
}

//! Instructions and constants.

use super::{Reader, Stored, Unreadable, Writer};
use crate::function::{EdgeData, SlotData, SlotKind};
use crate::{
    Address, Atomic, Binary, BumpPlan, Call, Case, Checked, Clause, Condition, Constant,
    Conversion, Definition, Division, Inlined, Lanes, Op, Order, Scale, TagOp, Trap, Unary,
    VectorOp,
};

spelled!(Unary, Binary, Checked, Division, Condition, Conversion, TagOp, Trap);
spelled!(Atomic, Order, VectorOp, Lanes);

fields! {
    Address { base, index, scale, offset, checked }
    Call { target, signature, args }
    Case { value, edge }
    BumpPlan { cursor, limit, header_offset, length_offset }
    Inlined { callee, call }
    EdgeData { target, args }
    SlotData { layout, kind, is_removed }
}

variants! {
    Op {
        0 => Unary(op, a),
        1 => Binary(op, a, b),
        2 => Checked(op, a, b),
        3 => Divide { op, args, checked },
        4 => Compare(condition, a, b),
        5 => Convert(op, ty, a),
        6 => Tag(op, a),
        7 => Select(condition, a, b),
        8 => Vector { op, lanes, operands },
        9 => Load(storage, address),
        10 => Store(storage, address, value),
        11 => Atomic { op, order, storage, address, operands },
        12 => Fence(order),
        13 => AddressOf(address),
        14 => Distance(a, b),
        15 => HeapConstant(cell),
        16 => New(layout, length),
        17 => Copy(layout, destination, source),
        18 => Clear(layout, destination),
        19 => ThreadAddress(symbol),
        20 => KeepAlive(pointer),
        21 => CheckNull(pointer),
        22 => CheckBounds(index, length),
        23 => TrapIf(condition, trap),
        24 => Poll,
        25 => Exception,
        26 => Call(call),
        27 => CallIf(condition, call),
        28 => NoGcBegin,
        29 => NoGcEnd,
        30 => Bump { plan, size, refill },
        31 => Jump(edges),
        32 => Branch(condition, edges),
        33 => Switch(value, cases, edges),
        34 => Return(values),
        35 => TailCall(call),
        36 => Trap(trap),
        37 => Try(clauses, edges),
        38 => Leave(edges),
        39 => EndFinally,
        40 => EndFilter(condition),
        41 => Throw(exception),
        42 => Rethrow,
    }
    Scale {
        0 => One,
        1 => Two,
        2 => Four,
        3 => Eight,
    }
    Clause {
        0 => Catch(class),
        1 => Filter,
        2 => Finally,
        3 => Fault,
    }
    Definition {
        0 => Result(inst),
        1 => Param(block),
        2 => Constant(constant),
    }
    Constant {
        0 => Bits(bits),
        1 => Vector(vector),
        2 => Symbol(symbol),
        3 => Slot(slot),
        4 => Context,
    }
    SlotKind {
        0 => Plain,
        1 => Pinned,
        2 => Exposed,
    }
}

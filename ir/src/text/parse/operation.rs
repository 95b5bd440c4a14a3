//! One operation: its mnemonic, then the operands of its shape.

use std::sync::LazyLock;

use cranelift_entity::EntityRef;
use hashbrown::HashMap;

use super::body::Body;
use super::scope::{listed, unknown};
use crate::host::ContextField;
use crate::text::error::{Fault, Parsed};
use crate::text::lexer::{Cursor, Kind};
use crate::text::quoting::Name;
use crate::{
    Atomic, Binary, Block, BumpPlan, BumpRef, Call, CasesRef, Checked, Clause, ClausesRef,
    Condition, Conversion, Destination, Division, Edges, Handler, Lanes, LayoutRef, Op, Order,
    SignatureRef, Storage, StructRef, TagOp, Trap, Type, Unary, Value, ValueList, VectorOp,
};

/// One operation of each name, with operands that mean nothing. [`Op::name`] does the spelling.
static SHAPES: LazyLock<HashMap<&str, Op>> = LazyLock::new(|| {
    let (v, edges, list) = (Value::new(0), Edges::default(), ValueList::new());
    let call = Call { target: v, signature: SignatureRef::new(0), args: list };
    let mut ops = vec![
        Op::Select(v, v, v),
        Op::Load(Storage::I64, v.into()),
        Op::Store(Storage::I64, v.into(), v),
        Op::Fence(Order::Sequential),
        Op::AddressOf(v.into()),
        Op::Distance(v, v),
        Op::HeapConstant(v),
        Op::New(LayoutRef::new(0), None),
        Op::Copy(StructRef::new(0), v, v),
        Op::Clear(StructRef::new(0), v),
        Op::ThreadAddress(v),
        Op::KeepAlive(v),
        Op::CheckNull(v),
        Op::CheckBounds(v, v),
        Op::TrapIf(v, Trap::Assertion),
        Op::Poll,
        Op::Call(call),
        Op::CallIf(v, call),
        Op::NoGcBegin,
        Op::NoGcEnd,
        Op::Bump { plan: BumpRef::new(0), size: v, refill: call },
        Op::Jump(edges),
        Op::Branch(v, edges),
        Op::Switch(v, CasesRef::new(0), edges),
        Op::Return(list),
        Op::TailCall(call),
        Op::Trap(Trap::Assertion),
        Op::Exception,
        Op::Try(ClausesRef::new(0), edges),
        Op::Leave(edges),
        Op::EndFinally,
        Op::EndFilter(v),
        Op::Throw(v),
        Op::Rethrow,
    ];
    ops.extend(Unary::ALL.iter().map(|&op| Op::Unary(op, v)));
    ops.extend(Binary::ALL.iter().map(|&op| Op::Binary(op, v, v)));
    ops.extend(Checked::ALL.iter().map(|&op| Op::Checked(op, v, v)));
    ops.extend(Division::ALL.iter().map(|&op| Op::Divide { op, args: [v, v], checked: true }));
    ops.extend(Condition::ALL.iter().map(|&condition| Op::Compare(condition, v, v)));
    ops.extend(Conversion::ALL.iter().map(|&op| Op::Convert(op, Type::I64, v)));
    let (order, storage, address) = (Order::Sequential, Storage::I64, v.into());
    ops.extend(Atomic::ALL.iter().map(|&op| Op::Atomic {
        op,
        order,
        storage,
        address,
        operands: list,
    }));
    ops.extend(TagOp::ALL.iter().map(|&op| Op::Tag(op, v)));
    // A scalar operation replaces the vector operation of its name.
    VectorOp::ALL.iter().map(|&op| vector_shape(op)).chain(ops).map(|op| (op.name(), op)).collect()
});

fn vector_shape(op: VectorOp) -> Op {
    Op::Vector { op, lanes: Lanes::I8x16, operands: ValueList::new() }
}

/// `name[.type][.unchecked]`.
struct Mnemonic<'s> {
    at: usize,
    shape: Op,
    ty: Option<&'s str>,
    is_checked: bool,
}

impl<'s> Mnemonic<'s> {
    fn read(cursor: &mut Cursor<'s>) -> Parsed<Self> {
        if cursor.kind != Kind::Word {
            return Err(cursor.expected("an operation"));
        }
        let (at, word) = (cursor.at, cursor.dotted_word());
        let stem = word.strip_suffix(".unchecked").unwrap_or(word);
        let (name, ty) = match stem.split_once('.') {
            Some((name, ty)) if !SHAPES.contains_key(stem) => (name, Some(ty)),
            _ => (stem, None),
        };
        let Some(&shape) = SHAPES.get(name) else {
            return Err(unknown(
                "operation",
                &Name { text: name.into(), at },
                SHAPES.keys().copied(),
            ));
        };
        let on_lanes = ty.and_then(Lanes::from_name).and(VectorOp::from_name(name));
        let shape = on_lanes.map_or(shape, vector_shape);
        let is_access = matches!(shape, Op::Load(..) | Op::Store(..) | Op::Atomic { .. });
        let takes_type = is_access || matches!(shape, Op::Convert(..) | Op::Vector { .. });
        let has_check = is_access || matches!(shape, Op::AddressOf(_) | Op::Divide { .. });
        let is_checked = stem == word;
        match ty.filter(|_| !takes_type).or((!is_checked && !has_check).then_some("unchecked")) {
            Some(suffix) => Err(Fault::new(at, format!("`{name}` takes no suffix `.{suffix}`"))),
            None => Ok(Self { at, shape, ty, is_checked }),
        }
    }

    fn storage(&self) -> Parsed<Storage> {
        self.ty.and_then(Storage::from_name).ok_or_else(|| self.needs(Storage::ALL, Storage::name))
    }

    fn lanes(&self, op: VectorOp) -> Parsed<Lanes> {
        self.ty.and_then(Lanes::from_name).ok_or_else(|| self.needs(op.lanes(), Lanes::name))
    }

    /// What a conversion gives: its suffix, or else the only type that it can.
    fn converted(&self, op: Conversion, from: Type) -> Parsed<Type> {
        let possible: Vec<_> =
            Type::ALL.iter().copied().filter(|&to| op.converts(from, to)).collect();
        match (self.ty.map(Type::from_name), &possible[..]) {
            (Some(Some(to)), _) | (None, &[to]) => Ok(to),
            (_, []) => Err(Fault::new(self.at, format!("`{op}` does not convert from {from}"))),
            _ => Err(self.needs(&possible, Type::name)),
        }
    }

    fn needs<T: Copy>(&self, suffixes: &[T], name: fn(T) -> &'static str) -> Fault {
        let (op, all) = (self.shape.name(), listed(suffixes, name));
        Fault::new(self.at, format!("write `{op}.TYPE`, where the type is one of {all}"))
    }
}

type Edge = (Block, Vec<Value>);

fn target((block, args): &Edge) -> Destination<'_> {
    Destination(*block, args)
}

fn order(cursor: &mut Cursor<'_>) -> Parsed<Order> {
    cursor.one_of("an order", Order::ALL, Order::name)
}

impl<'s> Body<'_, 's> {
    /// Reads and appends an operation, and gives its results. `wanted` is the type that its place
    /// expects, which types its literals if nothing else does.
    pub(super) fn operation(
        &mut self,
        c: &mut Cursor<'s>,
        wanted: Option<Type>,
    ) -> Parsed<Vec<Value>> {
        let mnemonic = Mnemonic::read(c)?;
        let Mnemonic { at, shape, is_checked, .. } = mnemonic;
        // Evaluates the operands in order, and then calls the builder with them.
        macro_rules! emit {
            ($(let $operand:pat = $read:expr;)* => $method:ident $args:tt) => {{
                $(let $operand = $read?;)*
                self.build(at, |builder| builder.$method $args.into_results())
            }};
        }
        match shape {
            Op::Unary(op, _) => emit!(let a = self.value(c, wanted); => unary(op, a)),
            Op::Binary(op, ..) if op.is_shift() => emit! {
                let a = self.leading(c, wanted);
                let count = self.value(c, Some(self.type_of(a)));
                => binary(op, a, count)
            },
            Op::Binary(op, ..) => emit!(let [a, b] = self.pair(c, wanted); => binary(op, a, b)),
            Op::Checked(op, ..) => emit!(let [a, b] = self.pair(c, wanted); => checked(op, a, b)),
            Op::Divide { op, .. } if is_checked => {
                emit!(let [a, b] = self.pair(c, wanted); => divide(op, a, b))
            }
            Op::Divide { op, .. } => {
                emit!(let [a, b] = self.pair(c, wanted); => divide_unchecked(op, a, b))
            }
            Op::Compare(op, ..) => emit!(let [a, b] = self.pair(c, None); => compare(op, a, b)),
            Op::Convert(op, ..) => emit! {
                let a = self.value(c, None);
                let to = mnemonic.converted(op, self.type_of(a));
                => convert(op, to, a)
            },
            Op::Tag(op, _) => emit!(let a = self.value(c, None); => tag(op, a)),
            Op::Select(..) => emit! {
                let condition = self.condition(c);
                let [a, b] = self.pair(c, wanted);
                => select(condition, a, b)
            },
            Op::Vector { op, .. } => emit! {
                let lanes = mnemonic.lanes(op);
                let operands = self.vector_operands(c, op, lanes);
                => vector(op, lanes, &operands)
            },
            Op::Load(..) => emit! {
                let storage = mnemonic.storage();
                let address = self.address(c, is_checked);
                => load(storage, address)
            },
            Op::Store(..) => emit! {
                let storage = mnemonic.storage();
                let address = self.address(c, is_checked);
                let () = c.expect(",");
                let value = self.value(c, Some(storage.ty()));
                => store(storage, address, value)
            },
            Op::Atomic { op, .. } => emit! {
                let storage = mnemonic.storage();
                let address = self.address(c, is_checked);
                let operands = self.following(c, op.operands(), storage.ty());
                let order = if c.eat(",") { order(c) } else { Ok(Order::Sequential) };
                => atomic(op, storage, address, &operands, order)
            },
            Op::Fence(_) => emit!(let order = order(c); => fence(order)),
            Op::AddressOf(_) => emit!(let to = self.address(c, is_checked); => address_of(to)),
            Op::Distance(..) => {
                emit!(let [a, b] = self.pair(c, Some(Type::Byref)); => distance(a, b))
            }
            Op::HeapConstant(_) => {
                emit!(let (cell, _) = self.symbol(c); => heap_constant(cell.symbol()))
            }
            Op::New(..) => emit! {
                let (layout, _) = self.declarations.layouts.get(&c.name("a layout")?);
                let length = c.eat(",").then(|| self.value(c, Some(Type::I64))).transpose();
                => new_object(layout, length)
            },
            Op::Copy(..) => emit! {
                let (layout, _) = self.declarations.layouts.get(&c.name("a layout")?);
                let ends = self.following(c, 2, Type::Byref);
                => copy(layout, ends[0], ends[1])
            },
            Op::Clear(..) => emit! {
                let (layout, _) = self.declarations.layouts.get(&c.name("a layout")?);
                let at = self.following(c, 1, Type::Byref);
                => clear(layout, at[0])
            },
            Op::ThreadAddress(_) => {
                emit!(let (name, _) = self.symbol(c); => thread_address(name.symbol()))
            }
            Op::KeepAlive(_) => emit!(let pointer = self.value(c, None); => keep_alive(pointer)),
            Op::CheckNull(_) => emit!(let pointer = self.value(c, None); => check_null(pointer)),
            Op::CheckBounds(..) => emit!(let [i, n] = self.pair(c, None); => check_bounds(i, n)),
            Op::TrapIf(..) => emit! {
                let condition = self.condition(c);
                let trap = c.one_of("a trap", Trap::ALL, Trap::name);
                => trap_if(condition, trap)
            },
            Op::Poll => emit!(=> poll()),
            Op::Call(_) => emit! {
                let (callee, signature, mut args) = self.any_call(c);
                let () = self.destination(c, &signature).map(|into| args.extend(into));
                => call_indirect(callee, &signature, &args)
            },
            Op::TailCall(_) => emit! {
                let (callee, signature, args) = self.any_call(c);
                => tail_call_indirect(callee, &signature, &args)
            },
            Op::CallIf(..) => emit! {
                let condition = self.condition(c);
                let (callee, args) = self.direct_call(c);
                => call_if(condition, &callee, &args)
            },
            Op::NoGcBegin => emit!(=> begin_no_gc()),
            Op::NoGcEnd => emit!(=> end_no_gc()),
            Op::Bump { .. } => emit! {
                let size = self.leading(c, Some(Type::I64));
                let plan = self.bump_plan(c);
                let (refill, args) = self.direct_call(c);
                => bump(plan, size, &refill, &args)
            },
            Op::Jump(_) => emit!(let edge = self.edge(c); => jump(target(&edge))),
            Op::Branch(..) => emit! {
                let condition = self.condition(c);
                let then = self.edge(c);
                let () = c.expect(",");
                let otherwise = self.edge(c);
                => branch(condition, target(&then), target(&otherwise))
            },
            Op::Switch(..) => emit! {
                let value = self.leading(c, None);
                let default = self.edge(c);
                let cases = self.cases(c);
                => switch(value, cases.iter().map(|case| (case.0, target(&case.1))), target(&default))
            },
            Op::Return(_) => emit!(let values = self.returned(c); => ret(&values)),
            Op::Trap(_) => {
                emit!(let trap = c.one_of("a trap", Trap::ALL, Trap::name); => trap(trap))
            }
            Op::Exception => emit!(=> exception()),
            Op::Try(..) => emit! {
                let body = self.edge(c);
                let handlers = self.handlers(c);
                => enter_try(target(&body), &handlers)
            },
            Op::Leave(_) => emit!(let edge = self.edge(c); => leave(target(&edge))),
            Op::EndFinally => emit!(=> end_finally()),
            Op::EndFilter(_) => {
                emit!(let test = self.value(c, Some(Type::I32)); => end_filter(test))
            }
            Op::Throw(_) => emit!(let object = self.value(c, Some(Type::Ref)); => throw(object)),
            Op::Rethrow => emit!(=> rethrow()),
        }
    }

    /// Reads an operand and the comma after it.
    fn leading(&mut self, cursor: &mut Cursor<'s>, wanted: Option<Type>) -> Parsed<Value> {
        let value = self.value(cursor, wanted)?;
        cursor.expect(",").and(Ok(value))
    }

    /// Reads so many operands, each after a comma.
    fn following(&mut self, cursor: &mut Cursor<'s>, count: usize, ty: Type) -> Parsed<Vec<Value>> {
        (0..count).map(|_| cursor.expect(",").and_then(|()| self.value(cursor, Some(ty)))).collect()
    }

    fn vector_operands(
        &mut self,
        cursor: &mut Cursor<'s>,
        op: VectorOp,
        lanes: Lanes,
    ) -> Parsed<Vec<Value>> {
        let mut values = Vec::new();
        for operand in op.operands() {
            if !values.is_empty() {
                cursor.expect(",")?;
            }
            values.push(self.value(cursor, Some(operand.ty(lanes)))?);
        }
        Ok(values)
    }

    fn condition(&mut self, cursor: &mut Cursor<'s>) -> Parsed<Value> {
        self.leading(cursor, Some(Type::I32))
    }

    /// Reads `[cursor: N, limit: N, header: N, length: N]` and the comma after it.
    fn bump_plan(&mut self, c: &mut Cursor<'s>) -> Parsed<BumpPlan> {
        let entry = |c: &mut Cursor<'s>, before, key| {
            [before, key, ":"].into_iter().try_for_each(|token| c.expect(token))?;
            self.literal(c)?.ok_or_else(|| c.expected("an offset"))
        };
        let cursor = ContextField(entry(c, "[", "cursor")?.to_integer("an offset")?);
        let limit = ContextField(entry(c, ",", "limit")?.to_integer("an offset")?);
        let header_offset = entry(c, ",", "header")?.to_integer("an offset")?;
        let length_offset = match c.text {
            "," => Some(entry(c, ",", "length")?.to_integer("an offset")?),
            _ => None,
        };
        c.expect("]")?;
        c.expect(",").and(Ok(BumpPlan { cursor, limit, header_offset, length_offset }))
    }

    fn edge(&mut self, cursor: &mut Cursor<'s>) -> Parsed<Edge> {
        let (block, params) = self.labels.get(&cursor.name("a label")?)?.clone();
        match cursor.text {
            "(" => Ok((block, self.arguments(cursor, params.iter().map(|param| param.1))?)),
            _ => Ok((block, Vec::new())),
        }
    }

    fn cases(&mut self, cursor: &mut Cursor<'s>) -> Parsed<Vec<(i64, Edge)>> {
        cursor.expect(",")?;
        cursor.expect("[")?;
        cursor.list("]", |cursor| {
            let value = self.integer(cursor, "a case")?;
            cursor.expect(":")?;
            Ok((value, self.edge(cursor)?))
        })
    }

    /// Reads the clauses of a `try`, each after a comma.
    fn handlers(&mut self, c: &mut Cursor<'s>) -> Parsed<Vec<Handler>> {
        const CLAUSES: &[Clause] =
            &[Clause::Catch(None), Clause::Filter, Clause::Finally, Clause::Fault];
        let label = |c: &mut Cursor<'s>| Parsed::Ok(self.labels.get(&c.name("a label")?)?.0);
        let mut handlers = Vec::new();
        while c.eat(",") {
            handlers.push(match c.one_of("a handler", CLAUSES, Clause::name)? {
                Clause::Catch(_) => {
                    let class = self.literal(c)?.map(|class| class.to_integer("a class"));
                    Handler::Catch(class.transpose()?, label(c)?)
                }
                Clause::Filter => Handler::Filter(label(c)?, label(c)?),
                Clause::Finally => Handler::Finally(label(c)?),
                Clause::Fault => Handler::Fault(label(c)?),
            });
        }
        Ok(handlers)
    }

    fn returned(&mut self, cursor: &mut Cursor<'s>) -> Parsed<Vec<Value>> {
        let mut values = Vec::new();
        while if values.is_empty() { !cursor.ends_line() } else { cursor.eat(",") } {
            let wanted = self.signature.results.get(values.len()).map(|result| result.ty);
            values.push(self.value(cursor, wanted)?);
        }
        Ok(values)
    }
}

/// What a builder method returns, as a list of results.
trait IntoResults {
    fn into_results(self) -> Vec<Value>;
}

impl IntoResults for () {
    fn into_results(self) -> Vec<Value> {
        Vec::new()
    }
}

impl IntoResults for Value {
    fn into_results(self) -> Vec<Value> {
        vec![self]
    }
}

impl IntoResults for Option<Value> {
    fn into_results(self) -> Vec<Value> {
        self.into_iter().collect()
    }
}

impl IntoResults for Vec<Value> {
    fn into_results(self) -> Vec<Value> {
        self
    }
}

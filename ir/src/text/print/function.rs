//! One function as text. Every value has its own name and is assigned once.

use std::fmt::{self, Display, Formatter};

use super::names::Names;
use super::survey::Survey;
use super::{Mention, commas, header};
use crate::function::SlotKind;
use crate::text::literal::literal;
use crate::text::quoting::name;
use crate::text::vector::vector;
use crate::{
    Address, Block, BumpPlan, Call, Clause, Constant, Edge, Function, Inst, Lanes, Op, Scale, Slot,
    Type, Value,
};

struct Printer<'a, 'm> {
    function: &'m Function,
    survey: &'a Survey<'m>,
    values: Names<Value>,
    blocks: Names<Block>,
    slots: Names<Slot>,
}

pub(super) fn write<'m>(
    f: &mut Formatter<'_>,
    function: &'m Function,
    survey: &Survey<'m>,
) -> fmt::Result {
    let values = function.blocks().iter().flat_map(|&block| {
        let results = function.insts(block).iter().flat_map(|&inst| function.results(inst).iter());
        function.params(block).iter().copied().chain(results)
    });
    let blocks = function.blocks().iter().map(|&block| (block, function.block_name(block)));
    let slots = function.slots().map(|(slot, _)| (slot, function.slot_name(slot)));
    let printer = Printer {
        function,
        survey,
        values: Names::new(values.map(|v| (v, function.value_name(v))), |v| v.to_string()),
        blocks: Names::new(blocks, |block| block.to_string()),
        slots: Names::new(slots, |slot| slot.to_string()),
    };
    printer.function(f)
}

impl Printer<'_, '_> {
    fn function(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let function = self.function;
        let params = function.params(function.entry());
        let slot_of = |param| match function.constant(param) {
            Some(Constant::Slot(slot)) => Some(slot),
            _ => None,
        };
        let param_name = |&param: &Value| {
            fmt::from_fn(move |f| match slot_of(param) {
                Some(slot) => name(self.slots.get(slot)).fmt(f),
                None => self.value(Mention::Definition, param).fmt(f),
            })
        };
        let names: Vec<_> = params.iter().map(param_name).collect();
        let param_name = |index: usize| Some(&names[index] as &dyn Display);
        let symbol = name(function.name().as_str());
        writeln!(f, "{} {{", header(function.signature(), self.survey, Some(&symbol), param_name))?;
        // The parameters' slots come first.
        for (slot, layout) in
            function.slots().skip(params.iter().filter_map(|&it| slot_of(it)).count())
        {
            let kind = match function.slots[slot].kind {
                SlotKind::Plain => "",
                SlotKind::Pinned => "pinned ",
                SlotKind::Exposed => "exposed ",
            };
            let (slot, layout) = (name(self.slots.get(slot)), self.survey.layout_name(layout));
            writeln!(f, "    {kind}slot {slot}: {layout}")?;
        }
        for &block in function.blocks() {
            self.label(f, block)?;
            function.insts(block).iter().try_for_each(|&inst| self.inst(f, inst))?;
        }
        writeln!(f, "}}")
    }

    fn label(&self, f: &mut Formatter<'_>, block: Block) -> fmt::Result {
        let (is_entry, is_cold) = (block == self.function.entry(), self.function.is_cold(block));
        if is_entry && !is_cold && self.function.block_name(block).is_none() {
            return Ok(());
        }
        write!(f, "{}{}", if is_cold { "cold " } else { "" }, self.block(Mention::Label, block))?;
        let params = self.function.params(block);
        if !is_entry && !params.is_empty() {
            write!(f, "({})", commas(params.iter().map(|&param| self.definition(param))))?;
        }
        writeln!(f, ":")
    }

    fn inst(&self, f: &mut Formatter<'_>, inst: Inst) -> fmt::Result {
        let (op, results) = (self.function.op(inst), self.function.results(inst));
        f.write_str("    ")?;
        if !results.is_empty() {
            write!(f, "{} = ", commas(results.iter().map(|result| self.definition(result))))?;
        }
        self.survey.mention(Mention::Operation(inst), op.name()).fmt(f)?;
        self.operands(f, op)?;
        writeln!(f)
    }

    /// Everything after the operation's name.
    fn operands(&self, f: &mut Formatter<'_>, op: &Op) -> fmt::Result {
        let function = self.function;
        let plain = |value| self.operand(value, None);
        let typed = |value, ty| self.operand(value, Some(ty));
        let condition = |value| typed(value, Type::I32);
        match *op {
            Op::Unary(_, a)
            | Op::Tag(_, a)
            | Op::HeapConstant(a)
            | Op::ThreadAddress(a)
            | Op::KeepAlive(a)
            | Op::CheckNull(a) => {
                write!(f, " {}", plain(a))
            }
            Op::Binary(op, a, count) if op.is_shift() => {
                write!(f, " {}, {}", plain(a), typed(count, function.ty(a)))
            }
            Op::Binary(_, a, b)
            | Op::Checked(_, a, b)
            | Op::Compare(_, a, b)
            | Op::Distance(a, b)
            | Op::CheckBounds(a, b) => write!(f, " {}", self.pair(a, b)),
            Op::Divide { args: [a, b], checked, .. } => {
                write!(f, "{} {}", check_suffix(checked), self.pair(a, b))
            }
            Op::Convert(op, to, a) => {
                if Type::ALL.iter().any(|&other| other != to && op.converts(function.ty(a), other))
                {
                    write!(f, ".{to}")?;
                }
                write!(f, " {}", plain(a))
            }
            Op::Select(test, a, b) => write!(f, " {}, {}", condition(test), self.pair(a, b)),
            Op::Vector { op, lanes, operands } => {
                let operand = |&value| {
                    fmt::from_fn(move |f| match function.vector_literal(value) {
                        Some(bits) => vector(op.source(lanes), bits).fmt(f),
                        None => typed(value, function.ty(value)).fmt(f),
                    })
                };
                write!(f, ".{lanes} {}", commas(function.list(operands).iter().map(operand)))
            }
            Op::Load(storage, address) => write!(f, ".{storage}{}", self.address(address)),
            Op::Store(storage, address, value) => {
                write!(f, ".{storage}{}, {}", self.address(address), typed(value, storage.ty()))
            }
            Op::Atomic { order, storage, address, operands, .. } => {
                write!(f, ".{storage}{}", self.address(address))?;
                for &operand in function.list(operands) {
                    write!(f, ", {}", typed(operand, storage.ty()))?;
                }
                write!(f, ", {order}")
            }
            Op::Fence(order) => write!(f, " {order}"),
            Op::AddressOf(address) => write!(f, "{}", self.address(address)),
            Op::New(layout, length) => {
                write!(f, " {}", self.survey.layout_name(&function[layout]))?;
                length.map_or(Ok(()), |length| write!(f, ", {}", plain(length)))
            }
            Op::Copy(layout, to, from) => {
                let layout = self.survey.layout_name(&function[layout]);
                write!(f, " {layout}, {}", self.arguments(&[to, from]))
            }
            Op::Clear(layout, at) => {
                let layout = self.survey.layout_name(&function[layout]);
                write!(f, " {layout}, {}", self.arguments(&[at]))
            }
            Op::TrapIf(test, trap) => write!(f, " {}, {trap}", condition(test)),
            Op::Poll
            | Op::NoGcBegin
            | Op::NoGcEnd
            | Op::Exception
            | Op::EndFinally
            | Op::Rethrow => Ok(()),
            Op::Call(call) | Op::TailCall(call) => write!(f, " {}", self.call(call)),
            Op::CallIf(test, call) => write!(f, " {}, {}", condition(test), self.call(call)),
            Op::Bump { plan, size, refill } => {
                write!(f, " {}, {}, {}", plain(size), bump_plan(function[plan]), self.call(refill))
            }
            Op::Jump(edges) | Op::Leave(edges) => write!(f, " {}", self.edge(edges.get(0))),
            Op::Branch(test, edges) => {
                write!(f, " {}, {}", condition(test), commas(edges.iter().map(|e| self.edge(e))))
            }
            Op::Switch(value, cases, edges) => {
                let cases = function[cases].iter().map(|case| {
                    let edge = self.edge(edges.get(case.edge as usize));
                    fmt::from_fn(move |f| write!(f, "{}: {edge}", case.value))
                });
                write!(f, " {}, {}, [{}]", plain(value), self.edge(edges.get(0)), commas(cases))
            }
            Op::Return(values) if values.is_empty() => Ok(()),
            Op::Return(values) => write!(f, " {}", self.arguments(function.list(values))),
            Op::Trap(trap) => write!(f, " {trap}"),
            Op::Try(clauses, edges) => {
                write!(f, " {}", self.edge(edges.get(0)))?;
                let mut edges = edges.iter().skip(1);
                function[clauses].iter().try_for_each(|&clause| {
                    write!(f, ", {}", clause.name())?;
                    if let Clause::Catch(Some(class)) = clause {
                        write!(f, " {class}")?;
                    }
                    edges
                        .by_ref()
                        .take(clause.edges())
                        .try_for_each(|it| write!(f, " {}", self.edge(it)))
                })
            }
            Op::EndFilter(test) => write!(f, " {}", condition(test)),
            Op::Throw(exception) => write!(f, " {}", typed(exception, Type::Ref)),
        }
    }

    fn value(&self, how: fn(Value) -> Mention, value: Value) -> impl Display {
        self.survey.mention(how(value), name(self.values.get(value)))
    }

    fn block(&self, how: fn(Block) -> Mention, block: Block) -> impl Display {
        self.survey.mention(how(block), name(self.blocks.get(block)))
    }

    fn definition(&self, value: Value) -> impl Display {
        fmt::from_fn(move |f| {
            write!(f, "{}: {}", self.value(Mention::Definition, value), self.function.ty(value))
        })
    }

    /// `context` is the type that the parser gives a literal in this place, if any.
    fn operand(&self, value: Value, context: Option<Type>) -> impl Display {
        let constant = self.function.constant(value);
        let text = fmt::from_fn(move |f| match constant {
            None => name(self.values.get(value)).fmt(f),
            Some(Constant::Bits(bits)) => literal(self.function.ty(value), bits, context).fmt(f),
            Some(Constant::Vector(bits)) => vector(Lanes::I64x2, self.function[bits]).fmt(f),
            Some(Constant::Symbol(symbol)) => {
                write!(f, "@{}", name(self.function[symbol].as_str()))
            }
            Some(Constant::Slot(slot)) => write!(f, "&{}", name(self.slots.get(slot))),
            Some(Constant::Context) => f.write_str("context"),
        });
        let how = if constant.is_some() { Mention::Constant } else { Mention::Use };
        self.survey.mention(how(value), text)
    }

    fn pair(&self, a: Value, b: Value) -> impl Display {
        let ty = self.function.ty(a);
        let of_b = self.function.literal(b).is_none().then_some(ty);
        commas([(a, of_b), (b, Some(ty))].into_iter().map(|(v, context)| self.operand(v, context)))
    }

    /// Values whose types are known from what receives them.
    fn arguments(&self, values: &[Value]) -> impl Display {
        commas(values.iter().map(|&value| self.operand(value, Some(self.function.ty(value)))))
    }

    fn address(&self, address: Address) -> impl Display {
        fmt::from_fn(move |f| {
            let base = self.operand(address.base(), None);
            write!(f, "{} [{base}", check_suffix(address.is_checked()))?;
            if let Some((index, scale)) = address.index() {
                write!(f, " + {}", self.operand(index, None))?;
                // Without a scale, a literal would read as an offset.
                if scale != Scale::One || self.function.literal(index).is_some() {
                    write!(f, "*{}", scale.factor())?;
                }
            }
            match address.offset() {
                0 => f.write_str("]"),
                offset @ 1.. => write!(f, " + {offset}]"),
                offset => write!(f, " - {}]", offset.unsigned_abs()),
            }
        })
    }

    fn call(&self, Call { target, signature, args }: Call) -> impl Display {
        fmt::from_fn(move |f| {
            let (signature, args) = (&self.function[signature], self.function.list(args));
            let (args, destination) = args.split_at(signature.params.len().min(args.len()));
            write!(f, "{}({})", self.operand(target, None), self.arguments(args))?;
            match self.function.symbol_of(target) {
                Some(symbol) if self.survey.declares(symbol, signature) => Ok(()),
                _ => write!(f, " as {}", header(signature, self.survey, None, |_| None)),
            }?;
            if destination.is_empty() {
                Ok(())
            } else {
                write!(f, " into {}", self.arguments(destination))
            }
        })
    }

    fn edge(&self, edge: Edge) -> impl Display {
        let target = self.block(Mention::Target, self.function.target(edge));
        fmt::from_fn(move |f| match self.function.args(edge) {
            [] => target.fmt(f),
            args => write!(f, "{target}({})", self.arguments(args)),
        })
    }
}

fn check_suffix(is_checked: bool) -> &'static str {
    if is_checked { "" } else { ".unchecked" }
}

fn bump_plan(BumpPlan { cursor, limit, header_offset, length_offset }: BumpPlan) -> impl Display {
    fmt::from_fn(move |f| {
        write!(f, "[cursor: {}, limit: {}, header: {header_offset}", cursor.0, limit.0)?;
        length_offset.map_or(Ok(()), |offset| write!(f, ", length: {offset}"))?;
        f.write_str("]")
    })
}

//! Copying a body to where its call was, with all that the call and the frame would have done.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::policy::Heat;
use super::{Inliner, Nest, Site};
use crate::function::{BlockData, EdgeData, Position};
use crate::{
    Block, Call, Constant, Definition, Edges, Function, Inlined, InlinedRef, Inst, Op, Slot,
    Source, Trap, Type, Value,
};

type Few<T> = SmallVec<[T; 8]>;

/// What stands for the frame of an inlined call.
struct Frame<'b> {
    body: &'b Function,
    /// The call's own record. Those that the body has follow it.
    inlined: InlinedRef,
    /// The position of the call.
    call: Position,
    /// A `clear` for each slot with pointers, those of the parameters first.
    clears: Few<Op>,
    /// Where a struct result goes, and the block that takes any others.
    destination: Option<Value>,
    rest: Block,
}

impl Frame<'_> {
    fn source(&self, Source { position, inlined }: Source) -> Source {
        let index = self.inlined.index() + inlined.map_or(0, |own| 1 + own.index());
        Source { position, inlined: Some(InlinedRef::new(index)) }
    }
}

impl Inliner<'_> {
    /// Writes `body` from the empty block `first` on, so that it returns to `rest`.
    pub(super) fn splice(&mut self, first: Block, site: Site, body: &Function, rest: Block) {
        let args = Few::from_slice(self.function.list(site.call.args));
        let (nest, outer) = (self.buffers.nests.len(), site.nest);
        self.buffers.nests.push(Nest {
            callee: body.name().clone(),
            outer,
            depth: self.buffers.nests[outer].depth + 1,
            has_byrefs: args.iter().any(|&arg| self.function.ty(arg) == Type::Byref),
        });
        let frame = self.frame(site, body, &args, rest);
        let has_names = args.iter().any(|&arg| self.is_name(arg));
        let entry = if has_names { self.block_like(first) } else { first };
        let (mut twin, mut start) = (self.function.insts.next_key(), self.next_index());
        self.declare(body, entry);
        let names = self.enter(&frame, &args, entry);
        if has_names {
            self.jump(entry, &names, frame.call);
            start = self.close(first, start, Some(nest), site.heat);
        }

        self.buffers.cycles.compute(body);
        for &block in body.blocks() {
            for &inst in body.insts(block) {
                self.copy(&frame, inst, twin);
                twin = Inst::new(twin.index() + 1);
            }
            let heat = Heat::of(body, block, &self.buffers.cycles).called_from(site.heat);
            start = self.close(self.buffers.blocks[block.index()], start, Some(nest), heat);
        }
        let returns = |&block: &Block| match *body.terminator(block) {
            Op::TailCall(call) => body[call.signature].returns,
            op => matches!(op, Op::Return(_)),
        };
        self.has_dead_code |= !body.blocks().iter().any(returns);
    }

    /// Gives the function the body's slots and constants, and a record of the call.
    fn frame<'b>(
        &mut self,
        site: Site,
        body: &'b Function,
        args: &[Value],
        rest: Block,
    ) -> Frame<'b> {
        let (function, tables) = (&mut *self.function, &mut self.buffers.tables);
        let own = Inlined { callee: body.name().clone(), call: function.source(site.inst) };
        let mut frame = Frame {
            body,
            inlined: function.inlined.push(own),
            call: function.insts[site.inst].position,
            clears: Few::new(),
            destination: args.get(body.signature().params.len()).copied(),
            rest,
        };
        for Inlined { callee, call } in body.inlined.values() {
            function.inlined.push(Inlined { callee: callee.clone(), call: frame.source(*call) });
        }

        let first_slot = function.slots.len();
        body.slots.values().for_each(|slot| _ = function.slots.push(slot.clone()));
        let address = |slot: Slot| Constant::Slot(Slot::new(first_slot + slot.index()));
        for (slot, layout) in body.slots().filter(|(_, layout)| layout.has_pointers()) {
            let address = tables.constant(function, Type::Byref, address(slot));
            frame.clears.push(Op::Clear(tables.struct_layout(function, layout), address));
        }
        self.buffers.values.clear();
        self.buffers.values.extend(body.types.iter().map(
            |(value, &ty)| match body.constant(value) {
                // `declare` or `enter` will say, unless nothing that runs defines it.
                None => value,
                Some(Constant::Symbol(symbol)) => tables.symbol(function, &body[symbol]),
                Some(Constant::Vector(vector)) => tables.vector(function, body[vector]),
                Some(Constant::Slot(slot)) => tables.constant(function, ty, address(slot)),
                Some(same @ (Constant::Bits(_) | Constant::Context)) => {
                    tables.constant(function, ty, same)
                }
            },
        ));
        frame
    }

    /// Makes a twin of each block, and of each instruction in turn, since a use may be listed before
    /// its definition. The instructions do nothing yet.
    fn declare(&mut self, body: &Function, entry: Block) {
        let (function, values) = (&mut *self.function, &mut self.buffers.values);
        self.buffers.blocks.clear();
        self.buffers.blocks.resize(body.block_bound(), entry);
        for &block in body.blocks() {
            if block != body.entry() {
                let cold = body.is_cold(block) || function.is_cold(entry);
                let twin = function.blocks.push(BlockData { cold, ..BlockData::default() });
                self.buffers.blocks[block.index()] = twin;
                for &param in body.params(block) {
                    values[param.index()] = function.add_param(twin, body.ty(param));
                }
            }
            for &inst in body.insts(block) {
                let twin = function.add_inst(Op::Poll, &[], Position::default());
                for result in body.results(inst).iter() {
                    values[result.index()] =
                        function.add_value(body.ty(result), Definition::Result(twin));
                }
                function.insts[twin].first_result =
                    body.result(inst).map(|it| values[it.index()]).into();
            }
        }
    }

    /// Does what a call does before its callee's first instruction. Gives the arguments for `entry`.
    fn enter(&mut self, frame: &Frame<'_>, args: &[Value], entry: Block) -> Few<Value> {
        let (body, mut passed, mut filled) = (frame.body, Few::new(), 0);
        let params = body.params(body.entry()).iter().zip(&body.signature().params);
        for ((&param, taker), &arg) in params.zip(args) {
            if let Some(layout) = &taker.layout {
                filled += usize::from(layout.has_pointers());
                let layout = self.buffers.tables.struct_layout(self.function, layout);
                self.effect(Op::Copy(layout, self.buffers.values[param.index()], arg), frame.call);
            } else if self.is_name(arg) {
                let stand_in = self.function.add_param(entry, taker.ty);
                self.buffers.values[param.index()] = stand_in;
                self.buffers.hidden.extend(self.function.symbol_of(arg).map(|_| (stand_in, arg)));
                passed.push(arg);
            } else {
                self.buffers.values[param.index()] = arg;
            }
        }
        frame.destination.into_iter().for_each(|to| self.effect(Op::CheckNull(to), frame.call));
        frame.clears[filled..].iter().for_each(|&clear| self.effect(clear, frame.call));
        passed
    }

    /// Whether a module holds each use of `value` to a declaration, even on a path that never runs.
    /// Such an argument goes through a block's parameter.
    fn is_name(&self, value: Value) -> bool {
        match self.function.definition(value) {
            Definition::Constant(constant) => matches!(constant, Constant::Symbol(_)),
            Definition::Result(inst) => matches!(self.function.op(inst), Op::ThreadAddress(_)),
            Definition::Param(_) => false,
        }
    }

    fn copy(&mut self, frame: &Frame<'_>, inst: Inst, twin: Inst) {
        let (body, function, buffers) = (frame.body, &mut *self.function, &mut *self.buffers);
        let (mut op, meant) = (*body.op(inst), |value: Value| buffers.values[value.index()]);
        buffers.tables.adopt(function, body, &mut op);
        if let Some(list) = op.list_mut() {
            *list = function.add_list(body.list(*list));
        }
        op.map_operands(&mut function.lists, meant);
        if let Some(edges) = op.edges_mut() {
            let first = function.edges.next_key();
            for edge in edges.iter() {
                let target = buffers.blocks[body.target(edge).index()];
                let args: Few<_> = body.args(edge).iter().map(|&arg| meant(arg)).collect();
                let args = function.add_list(&args);
                function.edges.push(EdgeData { target, args });
            }
            *edges = Edges::new(first, edges.len());
        }
        let position = function.pack(frame.source(body.source(inst)));
        match op {
            Op::Return(values) => {
                self.ret(frame, &Few::from_slice(self.function.list(values)), position)
            }
            Op::TailCall(call) => self.tail_call(frame, call, position),
            _ => {
                (function.insts[twin].op, function.insts[twin].position) = (op, position);
                function.schedule.push(twin);
            }
        }
    }

    fn ret(&mut self, frame: &Frame<'_>, mut values: &[Value], position: Position) {
        if let Some((layout, to)) = frame.body.signature().struct_result().zip(frame.destination) {
            let layout = self.buffers.tables.struct_layout(self.function, layout);
            self.effect(Op::Copy(layout, to, values[0]), position);
            values = &[];
        }
        frame.clears.iter().for_each(|&clear| self.effect(clear, position));
        self.jump(frame.rest, values, position);
    }

    /// The frame checks the structs, and is then gone: the call is made from where the inlined one was.
    fn tail_call(&mut self, frame: &Frame<'_>, mut call: Call, position: Position) {
        let (takers, args) = (&self.function[call.signature].params, self.function.list(call.args));
        let structs = args.iter().zip(takers).filter(|(_, taker)| taker.layout.is_some());
        let structs: Few<_> = structs.map(|(&arg, _)| arg).collect();
        structs.iter().for_each(|&arg| self.effect(Op::CheckNull(arg), position));
        // Only a struct can still be in a slot.
        let (before, after) =
            frame.clears.split_at(if structs.is_empty() { frame.clears.len() } else { 0 });
        before.iter().for_each(|&clear| self.effect(clear, position));
        call.args.extend(frame.destination, &mut self.function.lists);
        let inst = self.call_and_go(call, frame.call, after, frame.rest);
        self.buffers.tail_calls.insert(inst, position);
    }

    /// Makes a call. If that returns, does what comes `after` and takes its results to `rest`.
    pub(super) fn call_and_go(
        &mut self,
        call: Call,
        position: Position,
        after: &[Op],
        rest: Block,
    ) -> Inst {
        let types = self.function.params(rest).iter().map(|&param| self.function.ty(param));
        let inst = self.schedule(Op::Call(call), &types.collect::<Few<_>>(), position);
        if self.function[call.signature].returns {
            after.iter().for_each(|&op| self.effect(op, position));
            self.jump(rest, &self.function.results(inst).iter().collect::<Few<_>>(), position);
        } else {
            self.effect(Op::Trap(Trap::Unreachable), position);
        }
        inst
    }

    fn jump(&mut self, target: Block, args: &[Value], position: Position) {
        let edges = self.function.add_edges([(target, args)]);
        self.effect(Op::Jump(edges), position);
    }
}

//! Calls, parameters and returns: their structs and vectors become the pieces that the
//! [`Platform`](crate::Platform) names, and a profiler's hooks go around them.
//!
//! A callee writes its *return buffer* with no barriers, so a buffer that holds pointers must be on
//! the stack, where it is a slot and so a root. A caller whose destination may be anywhere else
//! passes a temporary, and copies it with barriers afterwards. A temporary's pointers are cleared
//! once its call is over: they would keep their objects alive, and C may leave anything in its copy
//! of an argument.

use std::sync::Arc;

use smallvec::SmallVec;

use super::homes::Home;
use super::slots::Usage;
use super::{Refusal, Rewriter};
use crate::analysis::{Origin, Region};
use crate::function::SlotKind;
use crate::host::{Event, Word};
use crate::{
    Address, Call, Constant, Convention, Flattened, Inst, Layout, Op, Param, Piece, Role,
    SignatureRef, Storage, Type, Value, ValueList, limits,
};

type Few<T> = SmallVec<[T; 8]>;

/// A [`Flattened`] signature, once the function's tables know it.
#[derive(Debug)]
pub(super) struct Flat {
    signature: SignatureRef,
    pub(super) params: Vec<Piece>,
    results: Vec<Piece>,
}

/// An argument, a parameter or a result, before it is taken apart or after it is put together.
#[derive(Clone, Copy)]
enum Whole<'s> {
    Value(Value),
    Struct(Home, &'s Layout),
}

impl Rewriter<'_> {
    /// Flattens the function's own signature, and those that it calls with.
    pub(super) fn flatten_signatures(&mut self) -> Result<(), Refusal> {
        for id in self.function.signatures.keys() {
            if !self.function[id].is_flat() {
                let flattened = self.platform.flatten(&self.function[id])?;
                self.buffers.flat[id] = Some(self.enter_flat(flattened));
            }
        }
        if !self.signature.is_flat() {
            let flat = self.enter_flat(self.platform.flatten(&self.signature)?);
            self.function.signature = self.function.signatures[flat.signature].clone();
            self.own_flat = Some(flat);
        }
        Ok(())
    }

    fn enter_flat(&mut self, Flattened { signature, params, results }: Flattened) -> Arc<Flat> {
        Arc::new(Flat {
            signature: self.function.signatures.push(signature.into()),
            params,
            results,
        })
    }

    /// Makes the entry block take the pieces, and puts the parameters together from them.
    pub(super) fn receive_params(&mut self) -> Result<(), Refusal> {
        let Some(flat) = self.own_flat.clone() else { return Ok(()) };
        let (signature, entry) = (self.signature.clone(), self.block);
        let params = std::mem::take(&mut self.function.blocks[entry].params);
        let wholes = self.wholes(params, &signature.params);
        let mut values = Few::new();
        for (index, &piece) in flat.params.iter().enumerate() {
            let ty = self.function[flat.signature].params[index].ty;
            values.push(match piece {
                Piece::Whole(index) => {
                    let param = self.function.list(params)[index];
                    self.function.blocks[entry].params.push(param, &mut self.function.lists);
                    param
                }
                _ => self.function.add_param(entry, ty),
            });
        }
        let buffer = flat.params.iter().position(|&piece| piece == Piece::Buffer);
        self.own_buffer = buffer.map(|index| values[index]);
        self.join(&flat.params, &values, &wholes)
    }

    /// The same call, with its callee's address just read from any cell that the host has for it.
    fn through_cell(&mut self, call: Call) -> Call {
        let callee = self.function.symbol_of(call.target);
        let Some(cell) = callee.and_then(|callee| self.host.call_cell(callee)) else { return call };
        let cell = Address::from(self.word(Word::Address(cell))).unchecked();
        Call { target: self.emit(Op::Load(Storage::I64, cell), Type::I64), ..call }
    }

    pub(super) fn call_flat(&mut self, inst: Inst, call: Call) -> Result<(), Refusal> {
        let Some(flat) = self.buffers.flat[call.signature].clone() else {
            let call = self.through_cell(call);
            self.replace(inst, Op::Call(call));
            return Ok(());
        };
        let signature = self.function.signatures[call.signature].clone();
        let args = self.wholes(call.args, &signature.params);
        let mut results: Few<_> = self.function.results(inst).iter().map(Whole::Value).collect();
        let (mut buffer, mut detour) = (None, None);
        if let Some(layout) = signature.struct_result() {
            let destination = self.function.list(call.args)[args.len()];
            let home = self.home(destination);
            results.push(Whole::Struct(home, layout));
            if flat.params.contains(&Piece::Buffer) {
                let is_direct = self.can_be_buffer(destination, layout, signature.convention);
                buffer = Some(if is_direct { destination } else { self.temporary(layout)? });
                detour = buffer.filter(|_| !is_direct).map(|temporary| (layout, home, temporary));
            }
        }

        let callee = self.function.signatures[flat.signature].clone();
        let args = self.split(&flat.params, &callee.params, &args, buffer)?;
        let copy = |(piece, &arg): (&Piece, &Value)| match *piece {
            Piece::Copy(of) => signature.params[of].layout.as_ref().map(|layout| (layout, arg)),
            _ => None,
        };
        let copies = flat.params.iter().zip(self.function.list(args)).filter_map(copy);
        let copies: Few<_> = copies.filter(|(layout, _)| layout.has_pointers()).collect();
        let shields = !callee.collects && !copies.is_empty();

        if shields {
            self.effect(Op::NoGcBegin);
            self.open_regions += 1;
        }
        let op = Op::Call(self.through_cell(Call { signature: flat.signature, args, ..call }));
        let types: Few<_> = callee.result_types().collect();
        let flat_call = self.function.add_inst(op, &types, self.position);
        self.buffers.schedule.push(flat_call);
        for (layout, copy) in copies {
            let home = self.home(copy);
            self.clear_pointers(layout, home)?;
        }
        if shields {
            self.effect(Op::NoGcEnd);
            self.open_regions -= 1;
        }

        let values: Few<_> = self.function.results(flat_call).iter().collect();
        self.join(&flat.results, &values, &results)?;
        detour.map_or(Ok(()), |(layout, home, temporary)| {
            let from = self.home(temporary);
            self.copy(layout, home, Some(from))?;
            self.clear_pointers(layout, from)
        })
    }

    /// Whether a callee may write its result straight to `destination`.
    fn can_be_buffer(&self, destination: Value, layout: &Layout, convention: Convention) -> bool {
        let Origin { region, offset, .. } = Origin::of(self.function, destination);
        match (convention, region) {
            // Ours write it only as they return, so it may be in sight of them meanwhile.
            (Convention::Rootwise, Region::Stack(_)) => true,
            (Convention::Rootwise, Region::Outside(_)) => !layout.has_pointers(),
            // C may assume that it is aligned, and that nothing else leads to it.
            (Convention::C, Region::Stack(slot)) => {
                let alignment = layout.alignment();
                self.buffers.usage[slot] != Usage::Escapes
                    && self.function[slot].alignment().max(8) >= alignment
                    && offset.unwrap_or(1) % i64::from(alignment) == 0
            }
            (Convention::C, Region::Outside(_)) => false,
        }
    }

    pub(super) fn ret(&mut self, inst: Inst, mut values: ValueList) -> Result<(), Refusal> {
        if let Some(flat) = self.own_flat.clone() {
            let (signature, own) = (self.signature.clone(), self.function.signature.clone());
            let wholes = self.wholes(values, &signature.results);
            if let (Some(buffer), &[Whole::Struct(from, layout)]) = (self.own_buffer, &wholes[..]) {
                self.copy(layout, Home::Buffer(Address::from(buffer).unchecked()), Some(from))?;
            }
            values = self.split(&flat.results, &own.results, &wholes, self.own_buffer)?;
        }
        self.hook(Event::Leave)?;
        self.replace(inst, Op::Return(values));
        Ok(())
    }

    pub(super) fn tail_call(&mut self, mut call: Call) -> Result<(), Refusal> {
        if let Some(flat) = self.buffers.flat[call.signature].clone() {
            if flat.params.iter().any(|piece| matches!(piece, Piece::Copy(_))) {
                return Err("C passes one of these structs by reference on this target, so this \
                            cannot be a tail call; use Rootwise's convention"
                    .to_owned());
            }
            let [signature, callee] =
                [call.signature, flat.signature].map(|id| self.function.signatures[id].clone());
            let args = self.wholes(call.args, &signature.params);
            call.args = self.split(&flat.params, &callee.params, &args, self.own_buffer)?;
            call.signature = flat.signature;
        }
        self.hook(Event::TailCall)?;
        // Tail calls can go round for ever, as a loop can.
        if self.adds_polls {
            self.poll()?;
        }
        let call = self.through_cell(call);
        self.effect(Op::TailCall(call));
        Ok(())
    }

    /// The current call, if it could as well be a tail call that takes the place of `next`.
    pub(super) fn in_tail_position(&self, next: Inst) -> Option<Call> {
        let inst = self.current;
        let (&Op::Call(call), &Op::Return(values)) =
            (self.function.op(inst), self.function.op(next))
        else {
            return None;
        };
        let (own, callee) = (&self.signature, &self.function[call.signature]);
        let is_plain = |param: &Param| !matches!(param.register, Some(Role::Result(_)));
        let fits = [own.convention, callee.convention] == [Convention::Rootwise; 2]
            && own.results == callee.results
            && own.struct_result().is_none()
            && callee.params.iter().all(is_plain)
            && self.function.results(inst).iter().eq(self.function.list(values).iter().copied());
        fits.then_some(call)
    }

    fn wholes<'s>(&mut self, values: ValueList, params: &'s [Param]) -> Few<Whole<'s>> {
        let whole = |(index, param): (usize, &'s Param)| {
            let value = self.function.list(values)[index];
            let in_home = |layout| Whole::Struct(self.home(value), layout);
            param.layout.as_ref().map_or(Whole::Value(value), in_home)
        };
        params.iter().enumerate().map(whole).collect()
    }

    /// Gives the `pieces` of `wholes`, which have the types of `flat`.
    fn split(
        &mut self,
        pieces: &[Piece],
        flat: &[Param],
        wholes: &[Whole<'_>],
        buffer: Option<Value>,
    ) -> Result<ValueList, Refusal> {
        let mut values = Few::new();
        for (&piece, &Param { ty, .. }) in pieces.iter().zip(flat) {
            values.push(match (piece, piece.whole().map(|index| wholes[index])) {
                (Piece::Whole(_), Some(Whole::Value(value))) => value,
                (Piece::Bytes { offset, .. }, Some(Whole::Value(vector))) => {
                    self.half_of(vector, offset)
                }
                (Piece::Bytes { offset, bytes, .. }, Some(Whole::Struct(home, _))) => {
                    self.read_bytes(home.at(offset), bytes, ty)?
                }
                (Piece::Copy(_), Some(Whole::Struct(home, layout))) => {
                    let copy = self.temporary(layout)?;
                    let to = self.home(copy);
                    self.copy(layout, to, Some(home)).map(|()| copy)?
                }
                (Piece::Buffer, _) if let Some(buffer) = buffer => buffer,
                (Piece::Padding, _) => self.zero(Type::I64),
                _ => return Err(mismatch(piece)),
            });
        }
        Ok(self.function.add_list(&values))
    }

    /// Makes `wholes` from the `values` of their `pieces`.
    fn join(
        &mut self,
        pieces: &[Piece],
        values: &[Value],
        wholes: &[Whole<'_>],
    ) -> Result<(), Refusal> {
        for (index, (&piece, &value)) in pieces.iter().zip(values).enumerate() {
            match (piece, piece.whole().map(|index| wholes[index])) {
                (Piece::Whole(_), Some(Whole::Value(whole))) if whole != value => {
                    self.alias(whole, value);
                }
                (Piece::Bytes { offset: 8, .. }, Some(Whole::Value(whole))) => {
                    let vector = self.vector_of(values[index - 1], value);
                    self.alias(whole, vector);
                }
                (Piece::Whole(_) | Piece::Bytes { offset: 0, .. }, Some(Whole::Value(_)))
                | (Piece::Buffer | Piece::Padding, _) => {}
                (Piece::Bytes { offset, bytes, .. }, Some(Whole::Struct(home, _))) => {
                    self.write_bytes(home.at(offset), bytes, value)?;
                }
                (Piece::Copy(_), Some(Whole::Struct(home, layout))) => {
                    let from = Home::Memory(Address::from(value).unchecked());
                    self.copy(layout, home, Some(from))?;
                }
                _ => return Err(mismatch(piece)),
            }
        }
        Ok(())
    }

    /// The address of a slot that the current call has to itself.
    pub(super) fn temporary(&mut self, layout: &Layout) -> Result<Value, Refusal> {
        let pool = self.buffers.temporaries.entry(layout.clone()).or_default();
        if pool.user.replace(self.current) != Some(self.current) {
            pool.taken = 0;
        }
        if pool.taken == pool.addresses.len() {
            self.slot_bytes += u64::from(layout.padded_size());
            if self.slot_bytes > limits::SLOT_BYTES.into() {
                return Err(format!(
                    "this call needs a temporary `{}`, and slots may take {} bytes at most",
                    layout.name(),
                    limits::SLOT_BYTES
                ));
            }
            let slot = self.function.add_slot(layout, SlotKind::Plain);
            pool.addresses.push(self.function.add_constant(Type::Byref, Constant::Slot(slot)));
        }
        pool.taken += 1;
        Ok(pool.addresses[pool.taken - 1])
    }

    pub(super) fn hook(&mut self, event: Event) -> Result<(), Refusal> {
        if self.options.profiler_hooks
            && let Some(hook) = self.host.hook(event, self.function.name())
        {
            let routine = self.import(hook.routine, &[Type::I64], &[])?;
            let handle = self.word(hook.handle);
            let call = self.call(routine, &[handle]);
            self.effect(Op::Call(call));
        }
        Ok(())
    }
}

/// The slots of one layout that calls use in turn.
#[derive(Debug, Default)]
pub(super) struct Temporaries {
    addresses: Vec<Value>,
    /// The last call that needed any, and how many it has.
    user: Option<Inst>,
    taken: usize,
}

fn mismatch(piece: Piece) -> Refusal {
    format!("the platform's {piece:?} does not suit the signature")
}

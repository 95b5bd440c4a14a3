//! Giving each symbol of a module its address, and each function its constants.

use cranelift_entity::EntityRef;
use hashbrown::HashMap;

use super::memory::{Memory, OFFSET_BITS, region_of};
use super::region::Kind;
use super::tags::Tags;
use super::{Cause, Stop};
use crate::analysis::Scopes;
use crate::{
    Constant, Extern, Function, Global, HeapConstant, Module, Slot, Storage, Symbol, Type, Value,
};

/// A function, ready to be entered.
#[derive(Debug)]
pub(super) struct Body<'m> {
    pub(super) function: &'m Function,
    /// Its place in [`Program::bodies`].
    pub(super) index: usize,
    pub(super) scopes: Scopes,
    /// A new frame's values: the constants, and zero for the rest.
    pub(super) registers: Vec<u64>,
    /// The upper halves of the same, if the function has vectors.
    pub(super) uppers: Vec<u64>,
    /// The constants that differ between calls: the addresses of slots.
    pub(super) slots: Vec<(Value, Slot)>,
}

/// What lies at a code address.
pub(super) enum Code<'m> {
    /// An index into [`Program::bodies`].
    Body(usize),
    Extern(&'m Extern),
}

/// A module whose functions take the regions after null, and whose externs take the next.
#[derive(Debug)]
pub(super) struct Program<'m> {
    module: &'m Module,
    pub(super) bodies: Vec<Body<'m>>,
    /// Each with the address of the first thread's.
    pub(super) thread_locals: Vec<(&'m Global, u64)>,
    symbol_regions: usize,
}

impl<'m> Program<'m> {
    pub(super) fn load(
        module: &'m Module,
        memory: &mut Memory<'m>,
        tags: Tags,
    ) -> Result<Self, Stop> {
        let mut addresses = HashMap::new();
        let mut define = |symbol: &'m Symbol, address: Result<u64, Cause>| {
            addresses.insert(symbol, address.map_err(|cause| Stop::in_item(symbol, cause))?);
            Ok::<(), Stop>(())
        };
        for name in module.functions.iter().map(Function::name) {
            define(name, memory.add(Kind::Function(name), Vec::new()))?;
        }
        for Extern { symbol, .. } in &module.externs {
            define(symbol, memory.add(Kind::Extern(symbol), Vec::new()))?;
        }
        for global in &module.globals {
            define(&global.symbol, add_global(memory, global))?;
        }
        for data in &module.data {
            define(&data.symbol, memory.add(Kind::Data(&data.symbol), data.bytes.clone()))?;
        }
        for constant in &module.heap_constants {
            define(&constant.symbol, add_heap_constant(memory, constant))?;
        }

        let bodies = module.functions.iter().enumerate().map(|(index, function)| {
            prepare(function, index, &addresses, tags)
                .map_err(|cause| Stop::in_item(function.name(), cause))
        });
        let bodies = bodies.collect::<Result<_, _>>()?;
        let per_thread = module.globals.iter().filter(|global| global.per_thread);
        let thread_locals = per_thread.map(|global| (global, addresses[&global.symbol])).collect();
        Ok(Self { module, bodies, thread_locals, symbol_regions: memory.regions.len() })
    }

    /// How many regions there were after loading. They last as long as the program.
    pub(super) fn symbol_regions(&self) -> usize {
        self.symbol_regions
    }

    pub(super) fn find(&self, name: &str) -> Option<usize> {
        self.bodies.iter().position(|body| body.function.name().as_str() == name)
    }

    #[inline]
    pub(super) fn code_at(&self, address: u64) -> Option<Code<'m>> {
        let index = region_of(address).checked_sub(1)?;
        match index.checked_sub(self.bodies.len()) {
            _ if address.trailing_zeros() < OFFSET_BITS => None,
            None => Some(Code::Body(index)),
            Some(index) => self.module.externs.get(index).map(Code::Extern),
        }
    }
}

pub(super) fn add_global<'m>(memory: &mut Memory<'m>, global: &'m Global) -> Result<u64, Cause> {
    let storage = Storage::from(global.ty);
    let bytes = global.initial.to_le_bytes()[..storage.bytes() as usize].to_vec();
    memory.add(Kind::Global(&global.symbol, storage), bytes)
}

/// Makes the object, and gives the address of its cell.
fn add_heap_constant<'m>(
    memory: &mut Memory<'m>,
    constant: &'m HeapConstant,
) -> Result<u64, Cause> {
    let HeapConstant { symbol, layout, tail } = constant;
    let length = layout.tail().map_or(0, |of| tail.len() as u64 / u64::from(of.element.bytes()));
    let object = memory.add_object(layout, length)?;
    memory.regions[region_of(object)].bytes[layout.padded_size() as usize..].copy_from_slice(tail);
    memory.add(Kind::Cell(symbol), object.to_le_bytes().to_vec())
}

fn prepare<'m>(
    function: &'m Function,
    index: usize,
    addresses: &HashMap<&Symbol, u64>,
    tags: Tags,
) -> Result<Body<'m>, Cause> {
    let mut slots = Vec::new();
    let first_value = |value| match function.constant(value) {
        None => Ok(0),
        Some(Constant::Bits(word)) if function.ty(value) == Type::Tagged => {
            tags.check_constant(word)
        }
        Some(Constant::Bits(bits)) => Ok(bits),
        Some(Constant::Vector(vector)) => Ok(function[vector] as u64),
        Some(Constant::Symbol(symbol)) => Ok(addresses[&function[symbol]]),
        Some(Constant::Context) => Err(Cause::needs_host("`context`")),
        Some(Constant::Slot(slot)) => {
            slots.push((value, slot));
            Ok(0)
        }
    };
    let values = (0..function.value_bound()).map(Value::new);
    let registers = values.clone().map(first_value).collect::<Result<_, _>>()?;
    let upper = |value| function.vector_literal(value).map_or(0, |bits| (bits >> 64) as u64);
    let uppers = if function.has_vectors() { values.map(upper).collect() } else { Vec::new() };
    let mut scopes = Scopes::default();
    scopes.compute(function).expect("the function is valid");
    Ok(Body { function, index, scopes, registers, uppers, slots })
}

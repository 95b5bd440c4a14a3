//! A function: the size of each of its tables, and then their contents.

use std::sync::Arc;

use cranelift_entity::packed_option::{PackedOption, ReservedValue};
use cranelift_entity::{EntityRef, PrimaryMap};

use super::{Reader, Stored, Unreadable, Writer, invalid, soundness};
use crate::entities::Lists;
use crate::function::{BlockData, InstData, NameTable, Names};
use crate::{
    Block, BumpRef, CasesRef, ClausesRef, Edge, Edges, Function, InlinedRef, Inst, LayoutRef,
    SignatureRef, Slot, Source, StructRef, Symbol, SymbolRef, Value, ValueList, VectorRef,
};

/// What is known of the function that is being written or read.
#[derive(Default)]
pub(super) struct Tables {
    sizes: [u32; TABLES],
    /// An index is written as its distance from the last one into its table, which compresses well.
    last: [u32; TABLES],
    last_position: u32,
    lists: Lists,
}

fn put_step(to: &mut Writer, number: u32, last: impl FnOnce(&mut Tables) -> &mut u32) {
    let last = std::mem::replace(last(&mut to.tables), number);
    to.put(&(number.wrapping_sub(last) as i32));
}

fn get_step(
    from: &mut Reader<'_>,
    last: impl FnOnce(&mut Tables) -> &mut u32,
) -> Result<u32, Unreadable> {
    let (step, last) = (from.get()?, last(&mut from.tables));
    *last = last.wrapping_add_signed(step);
    Ok(*last)
}

/// An index into one of a function's tables.
trait Index: EntityRef + Stored {
    const TABLE: usize;
}

macro_rules! tables {
    ($($number:literal => $index:ident in $table:ident,)*) => {
        const TABLES: usize = [$($number),*].len();

        fn sizes(function: &Function) -> [u32; TABLES] {
            [$(function.$table.len() as u32),*]
        }

        $(
            impl Index for $index {
                const TABLE: usize = $number;
            }

            impl Stored for $index {
                fn put(&self, to: &mut Writer) {
                    put_step(to, self.as_u32(), |tables| &mut tables.last[$number]);
                }

                fn get(from: &mut Reader<'_>) -> Result<Self, Unreadable> {
                    match get_step(from, |tables| &mut tables.last[$number])? {
                        index if index < from.tables.sizes[$number] => Ok(Self::from_u32(index)),
                        _ => invalid(concat!("an index is past a function's ", stringify!($table))),
                    }
                }
            }
        )*
    };
}

tables! {
    0 => Value in types,
    1 => Inst in insts,
    2 => Block in blocks,
    3 => Edge in edges,
    4 => Slot in slots,
    5 => SymbolRef in symbols,
    6 => SignatureRef in signatures,
    7 => LayoutRef in layouts,
    8 => StructRef in structs,
    9 => CasesRef in cases,
    10 => ClausesRef in clauses,
    11 => BumpRef in bumps,
    12 => VectorRef in vectors,
    13 => InlinedRef in inlined,
}

impl Stored for Function {
    fn put(&self, to: &mut Writer) {
        // The sources are written with their instructions.
        let Self {
            name,
            signature,
            order,
            blocks,
            schedule,
            insts,
            edges,
            types,
            definitions,
            lists,
            slots,
            symbols,
            signatures,
            layouts,
            structs,
            cases,
            clauses,
            bumps,
            vectors,
            inlined,
            sources: _,
            names,
        } = self;
        to.put(name);
        to.put(signature);
        to.tables = Tables { lists: lists.clone(), ..Tables::default() };
        sizes(self).iter().for_each(|size| to.put(size));
        to.put(order);
        to.put(schedule);
        to.put(blocks);
        to.put(edges);
        to.put(slots);
        to.put(symbols);
        to.put(signatures);
        to.put(layouts);
        to.put(structs);
        to.put(cases);
        to.put(clauses);
        to.put(bumps);
        to.put(vectors);
        to.put(inlined);
        types.iter().for_each(|(value, &ty)| to.put(&(ty, definitions.get(value))));
        insts.iter().for_each(|(inst, it)| to.put(&(it.op, it.first_result, self.source(inst))));
        put_names(to, &names.values, types.keys());
        put_names(to, &names.blocks, blocks.keys());
        put_names(to, &names.slots, slots.keys());
    }

    fn get(from: &mut Reader<'_>) -> Result<Self, Unreadable> {
        let mut function = Self::empty(from.get()?, from.get()?);
        from.tables = Tables::default();
        for table in 0..TABLES {
            from.tables.sizes[table] = from.get()?;
            if from.tables.sizes[table] as usize > from.rest.len() {
                return invalid("a table is larger than what holds it");
            }
        }
        (function.order, function.schedule, function.blocks, function.edges) = from.get()?;
        (function.slots, function.symbols, function.signatures, function.layouts) = from.get()?;
        (function.structs, function.cases, function.clauses, function.bumps) = from.get()?;
        (function.vectors, function.inlined) = from.get()?;
        for _ in 0..from.tables.sizes[Value::TABLE] {
            function.add_value(from.get()?, from.get()?);
        }
        for _ in 0..from.tables.sizes[Inst::TABLE] {
            let (op, first_result, source) = from.get()?;
            let position = function.pack(source);
            function.insts.push(InstData { op, first_result, position });
        }
        let (values, blocks, slots) = (get_names(from)?, get_names(from)?, get_names(from)?);
        function.names = Arc::new(Names { values, blocks, slots });
        function.lists = std::mem::take(&mut from.tables).lists;
        soundness::check(&function).or_else(invalid)?;
        Ok(function)
    }
}

fn put_names<K: Index>(to: &mut Writer, names: &NameTable<K>, keys: impl Iterator<Item = K>) {
    to.put(&keys.filter_map(|key| Some((key, names.get(key)?.clone()))).collect::<Vec<_>>());
}

fn get_names<K: Index>(from: &mut Reader<'_>) -> Result<NameTable<K>, Unreadable> {
    let mut names = NameTable::default();
    from.get::<Vec<(K, Symbol)>>()?.iter().for_each(|(key, name)| names.set(*key, name));
    Ok(names)
}

impl<K: Index, V: Stored> Stored for PrimaryMap<K, V> {
    fn put(&self, to: &mut Writer) {
        self.values().for_each(|item| to.put(item));
    }

    fn get(from: &mut Reader<'_>) -> Result<Self, Unreadable> {
        from.get_many::<V, _>(from.tables.sizes[K::TABLE] as usize)
    }
}

impl<K: Index + ReservedValue> Stored for PackedOption<K> {
    fn put(&self, to: &mut Writer) {
        to.put(&self.expand());
    }

    fn get(from: &mut Reader<'_>) -> Result<Self, Unreadable> {
        from.get::<Option<K>>().map(Self::from)
    }
}

impl Stored for ValueList {
    fn put(&self, to: &mut Writer) {
        let lists = std::mem::take(&mut to.tables.lists);
        to.put_all(self.as_slice(&lists).iter());
        to.tables.lists = lists;
    }

    fn get(from: &mut Reader<'_>) -> Result<Self, Unreadable> {
        Ok(Self::from_slice(&from.get::<Vec<Value>>()?, &mut from.tables.lists))
    }
}

impl Stored for Edges {
    fn put(&self, to: &mut Writer) {
        to.put(&(Edges::get(*self, 0), self.len()));
    }

    fn get(from: &mut Reader<'_>) -> Result<Self, Unreadable> {
        let (first, count): (Edge, usize) = from.get()?;
        match (1..=from.tables.sizes[Edge::TABLE] as usize - first.index()).contains(&count) {
            true => Ok(Self::new(first, count)),
            false => invalid("an instruction has edges that its function lacks"),
        }
    }
}

impl Stored for BlockData {
    fn put(&self, to: &mut Writer) {
        let Self { params, insts, cold } = self;
        to.put(&(*params, insts.start, insts.len(), *cold));
    }

    fn get(from: &mut Reader<'_>) -> Result<Self, Unreadable> {
        let (params, start, length, cold): (_, u32, _, _) = from.get()?;
        Ok(Self { params, insts: start..start.saturating_add(length), cold })
    }
}

impl Stored for Source {
    fn put(&self, to: &mut Writer) {
        let Self { position, inlined } = *self;
        to.put(&(inlined, position.is_some()));
        position.into_iter().for_each(|it| put_step(to, it, |tables| &mut tables.last_position));
    }

    fn get(from: &mut Reader<'_>) -> Result<Self, Unreadable> {
        let (inlined, has_position): (_, bool) = from.get()?;
        let position = has_position.then(|| get_step(from, |tables| &mut tables.last_position));
        Ok(Self { position: position.transpose()?, inlined })
    }
}

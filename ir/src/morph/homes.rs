//! Reading and writing the values of a struct, whether it is in memory or in variables.

use smallvec::{SmallVec, smallvec};

use super::{Refusal, Rewriter};
use crate::analysis::{Origin, Region};
use crate::{Address, Binary, Conversion, Definition, Leaf, Op, Slot, Storage, Type, Unary, Value};

/// An offset below this can have that of any field added to it.
const NEAR: i64 = 1 << 24;

/// Where a struct, or a part of one, is.
#[derive(Clone, Copy, Debug)]
pub(super) enum Home {
    /// At this offset in a promoted slot.
    Variables(Slot, u32),
    /// In memory, with whatever barriers that needs.
    Memory(Address),
    /// In the function's own return buffer. One with pointers is on a stack, so it needs no barrier.
    Buffer(Address),
}

impl Home {
    /// What lies so many bytes further on.
    pub(super) fn at(self, bytes: u32) -> Self {
        match self {
            Self::Variables(slot, offset) => Self::Variables(slot, offset + bytes),
            _ => self.with_address(|at| Address { offset: at.offset + bytes as i32, ..at }),
        }
    }

    pub(super) fn with_address(self, change: impl FnOnce(Address) -> Address) -> Self {
        match self {
            Self::Variables(..) => self,
            Self::Memory(address) => Self::Memory(change(address)),
            Self::Buffer(address) => Self::Buffer(change(address)),
        }
    }
}

impl Rewriter<'_> {
    /// The home of the struct at `pointer`, which is checked for null.
    pub(super) fn home(&mut self, pointer: Value) -> Home {
        self.variables_at(pointer.into()).unwrap_or_else(|| {
            self.check_null(pointer);
            let Origin { root, offset, .. } = Origin::of(self.function, pointer);
            Home::Memory(match offset {
                Some(offset @ 0..NEAR) => Address::new(root, offset as i32).unchecked(),
                _ => Address::from(pointer).unchecked(),
            })
        })
    }

    /// The home at `address`, if that is in a promoted slot.
    #[inline]
    pub(super) fn variables_at(&self, address: Address) -> Option<Home> {
        if self.buffers.promoted.is_empty() {
            return None;
        }
        let Origin { region: Region::Stack(slot), offset, .. } =
            Origin::of_address(self.function, address)
        else {
            return None;
        };
        // An address with no known offset is one that nothing uses.
        self.buffers.promoted[slot].map(|_| Home::Variables(slot, offset.unwrap_or(0) as u32))
    }

    pub(super) fn read(&mut self, home: Home, storage: Storage) -> Result<Value, Refusal> {
        match home {
            Home::Variables(slot, offset) => {
                let (leaf, variable) = self.leaf_at(slot, offset);
                let held = self.variables.read(self.function, variable, self.block, self.position);
                Ok(match leaf.storage {
                    own if own == storage => held,
                    Storage::V128 => self.half_of(held, offset - leaf.offset),
                    _ => self.coerce(held, storage),
                })
            }
            Home::Memory(at) | Home::Buffer(at) => {
                let op = Op::Load(storage, at);
                let inst = self.function.add_inst(op, &[storage.ty()], self.position);
                self.load(inst, storage, at)?;
                Ok(self.function.results(inst).get(0))
            }
        }
    }

    /// For variables, `value` must be what a load of `storage` would give.
    pub(super) fn write(
        &mut self,
        home: Home,
        storage: Storage,
        value: Value,
    ) -> Result<(), Refusal> {
        match home {
            Home::Variables(slot, offset) => {
                let (leaf, variable) = self.leaf_at(slot, offset);
                let value = match leaf.storage {
                    own if own == storage => value,
                    Storage::V128 => {
                        let old = self.read(Home::Variables(slot, leaf.offset), Storage::V128)?;
                        self.with_half(old, offset - leaf.offset, value)
                    }
                    own => self.coerce(value, own),
                };
                let index = self.buffers.schedule.len() as u32 - self.block_start;
                self.variables.write(variable, value, (self.block, index), self.position);
            }
            Home::Memory(at) => {
                let inst =
                    self.function.add_inst(Op::Store(storage, at, value), &[], self.position);
                self.store(inst, storage, at, value)?;
            }
            Home::Buffer(at) => self.effect(Op::Store(storage, at, value)),
        }
        Ok(())
    }

    /// Gathers the `bytes` at `home` into a value of type `ty`, as a [`Piece`](crate::Piece) has them.
    pub(super) fn read_bytes(
        &mut self,
        home: Home,
        bytes: u32,
        ty: Type,
    ) -> Result<Value, Refusal> {
        let parts = self.parts(home, bytes, ty);
        if parts[..] == [Leaf { offset: 0, storage: ty.into() }] {
            return self.read(home, ty.into());
        }
        let mut word = None;
        for Leaf { offset, storage } in parts {
            let value = self.read(home.at(offset), storage)?;
            let mut bits = self.zero_extended(value, storage);
            if offset > 0 {
                bits = self.with_int(Binary::Shl, bits, (8 * offset).into());
            }
            word = Some(
                word.map_or(bits, |low| self.emit(Op::Binary(Binary::Or, low, bits), Type::I64)),
            );
        }
        Ok(match word {
            Some(word) => self.coerce(word, ty.into()),
            None => self.zero(ty),
        })
    }

    /// The reverse of [`read_bytes`](Self::read_bytes).
    pub(super) fn write_bytes(
        &mut self,
        home: Home,
        bytes: u32,
        value: Value,
    ) -> Result<(), Refusal> {
        for Leaf { offset, storage } in self.parts(home, bytes, self.function.ty(value)) {
            let mut part = value;
            if offset > 0 {
                let word = self.coerce(value, Storage::I64);
                part = self.with_int(Binary::Shr, word, (8 * offset).into());
            }
            // A store cuts an integer short by itself.
            if matches!(home, Home::Variables(..)) {
                part = self.coerce(part, storage);
            }
            self.write(home.at(offset), storage, part)?;
        }
        Ok(())
    }

    /// The accesses that together reach `bytes` at `home`, and no byte beyond.
    fn parts(&self, home: Home, bytes: u32, ty: Type) -> SmallVec<[Leaf; 8]> {
        let Home::Variables(slot, start) = home else {
            return match 8 * bytes == ty.bits() {
                true => smallvec![Leaf { offset: 0, storage: ty.into() }],
                false => integers(bytes).collect(),
            };
        };
        let leaves = self.function[slot].leaves().expect("the slot is promoted").iter();
        let touched = leaves.filter(|leaf| leaf.end() > start && leaf.offset < start + bytes);
        let part = |leaf: &Leaf| match leaf.storage.bytes() > bytes {
            true => Leaf { offset: 0, storage: Storage::I64 },
            false => Leaf { offset: leaf.offset - start, ..*leaf },
        };
        touched.map(part).collect()
    }

    /// What a load of `to` gives, once `value` has been stored in its place.
    pub(super) fn coerce(&mut self, mut value: Value, to: Storage) -> Value {
        let from = self.function.ty(value);
        if from != to.ty() {
            if from.is_float() {
                value = self.convert(Conversion::Bitcast, integer(from), value);
            }
            if from.bits() > to.ty().bits() {
                value = self.convert(Conversion::Narrow, Type::I32, value);
            }
            if to.ty().is_float() {
                value = self.convert(Conversion::Bitcast, to.ty(), value);
            }
        }
        let was_loaded = matches!(self.function.definition(value), Definition::Result(inst)
            if matches!(*self.function.op(inst), Op::Load(storage, _) if storage == to));
        match to {
            _ if was_loaded || matches!(self.function.literal(value), Some(0..0x80)) => value,
            Storage::I8 => self.emit(Op::Unary(Unary::SignExtend8, value), Type::I32),
            Storage::I16 => self.emit(Op::Unary(Unary::SignExtend16, value), Type::I32),
            Storage::U8 => self.with_int(Binary::And, value, 0xff),
            Storage::U16 => self.with_int(Binary::And, value, 0xffff),
            _ => value,
        }
    }

    /// The bits that a value of `storage` has in memory, as an `i64`.
    fn zero_extended(&mut self, value: Value, storage: Storage) -> Value {
        let bits = match storage {
            Storage::I8 => self.coerce(value, Storage::U8),
            Storage::I16 => self.coerce(value, Storage::U16),
            _ => self.coerce(value, integer(storage.ty()).into()),
        };
        match self.function.ty(bits) {
            Type::I32 => self.convert(Conversion::ZeroExtend, Type::I64, bits),
            _ => bits,
        }
    }
}

/// The integer type that is as wide as `ty`.
fn integer(ty: Type) -> Type {
    if ty.bits() == 32 { Type::I32 } else { Type::I64 }
}

/// The fewest integers that make up so many bytes, which are less than 16.
pub(super) fn integers(bytes: u32) -> impl Iterator<Item = Leaf> {
    [Storage::I64, Storage::I32, Storage::U16, Storage::U8].into_iter().filter_map(move |storage| {
        let offset = bytes & !(2 * storage.bytes() - 1);
        (bytes & storage.bytes() != 0).then_some(Leaf { offset, storage })
    })
}

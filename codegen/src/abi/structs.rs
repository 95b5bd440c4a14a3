//! How structs and vectors travel: the [`Platform`] that morph asks.
//!
//! The rules are those of the System V x86-64 psABI, AAPCS64 and the RISC-V psABI. Each answer is a
//! list of scalars which the rules for scalars put in the same registers and stack words.

use rootwise_ir::{
    Convention, Flattened, Layout, Leaf, Param, Piece, Platform, Role, Signature, Storage, Type,
};
use rootwise_lsra::RegClass;

use super::{Abi, Handout};
use crate::kinds;

/// The ways in which platforms differ over structs. All pass one of at most 16 bytes in registers if
/// they can, and return a larger one through a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StructRules {
    /// Each word goes in a float register if it holds only floats. A larger struct, or one with a
    /// misaligned field, is copied to the stack. A callee gives back its return buffer's address.
    SystemV,
    /// Up to four floats or vectors of one type go in a register each, and anything else as integer
    /// words. Once a struct has not fitted, no later argument gets a register of that class. A
    /// larger struct is passed by reference.
    Aapcs64,
    /// One or two floats, or a float and an integer, go in a register each if those are free.
    /// Anything else goes as integer words, the last of which may overflow to the stack. A larger
    /// struct is passed by reference.
    RiscV,
}

/// A struct, or a vector as if it were a struct's one field.
#[derive(Clone, Copy)]
struct Shape<'a> {
    layout: Option<&'a Layout>,
    size: u32,
    alignment: u32,
    /// None, if there are too many to matter.
    leaves: &'a [Leaf],
}

/// Some bytes of a shape, and the type as which they travel.
#[derive(Clone, Copy)]
struct Part {
    offset: u32,
    bytes: u32,
    ty: Type,
}

impl From<Leaf> for Part {
    fn from(Leaf { offset, storage }: Leaf) -> Self {
        let ty = if storage.ty() == Type::I32 { Type::I64 } else { storage.ty() };
        Self { offset, bytes: storage.bytes(), ty }
    }
}

impl<'a> Shape<'a> {
    fn of(param: &'a Param) -> Option<Self> {
        const VECTOR: &[Leaf] = &[Leaf { offset: 0, storage: Storage::V128 }];
        match &param.layout {
            Some(layout) => Some(Self {
                layout: Some(layout),
                size: layout.size(),
                alignment: layout.alignment(),
                leaves: layout.leaves().unwrap_or_default(),
            }),
            None if param.ty == Type::V128 && param.register.is_none() => {
                Some(Self { layout: None, size: 16, alignment: 16, leaves: VECTOR })
            }
            None => None,
        }
    }

    fn leaves_in_word(self, start: u32) -> impl Iterator<Item = &'a Leaf> + Clone {
        self.leaves.iter().filter(move |leaf| leaf.offset < start + 8 && leaf.end() > start)
    }

    /// Its words, as integers and pointers. Each leaves out what padding it can.
    fn words(self) -> impl Iterator<Item = Part> {
        (0..self.size).step_by(8).map(move |offset| {
            let used = self.leaves_in_word(offset).map(|leaf| leaf.end() - offset).max();
            let bytes = used.map_or(8, u32::next_power_of_two).min(8).min(self.size - offset);
            let pointer = self.layout.and_then(|layout| layout.pointer_at(offset.into()));
            Part { offset, bytes, ty: pointer.map_or(Type::I64, Storage::ty) }
        })
    }

    /// The parts that take a register each, or `None` if it never travels in registers.
    fn in_registers(self, rules: StructRules) -> Option<Vec<Part>> {
        let as_words = || (self.size <= 16).then(|| self.words().collect());
        match rules {
            StructRules::SystemV => self.by_class_of_word(),
            StructRules::Aapcs64 => self.homogeneous().or_else(as_words),
            StructRules::RiscV => self.float_pair().or_else(as_words),
        }
    }

    fn by_class_of_word(self) -> Option<Vec<Part>> {
        if self.size > 16 || !self.leaves.iter().all(|leaf| leaf.is_aligned()) {
            return None;
        }
        let is_float = |leaf: &Leaf| kinds::class(leaf.storage.ty()) == RegClass::Float;
        let is_vector = |leaf: &Leaf| leaf.storage == Storage::V128;
        if self.leaves.iter().any(is_vector)
            && self.leaves.iter().all(is_float)
            && self.leaves_in_word(8).all(is_vector)
        {
            return Some(vec![Part { offset: 0, bytes: 16, ty: Type::V128 }]);
        }
        let used = self.words().filter(|word| self.leaves_in_word(word.offset).next().is_some());
        let classed = used.map(|word| match self.leaves_in_word(word.offset).all(is_float) {
            true => Part { ty: if word.bytes == 4 { Type::F32 } else { Type::F64 }, ..word },
            false => word,
        });
        Some(classed.collect())
    }

    fn homogeneous(self) -> Option<Vec<Part>> {
        let first = self.leaves.first()?.storage;
        let tiles = |(leaf, index): (&Leaf, u32)| {
            *leaf == Leaf { offset: index * first.bytes(), storage: first }
        };
        (kinds::class(first.ty()) == RegClass::Float
            && self.leaves.len() <= 4
            && self.leaves.len() as u32 * first.bytes() == self.size
            && self.leaves.iter().zip(0..).all(tiles))
        .then(|| self.leaves.iter().map(|&leaf| leaf.into()).collect())
    }

    /// To C, a `ref` or `byref` is a pointer, which is no integer; a tagged word is one.
    fn float_pair(self) -> Option<Vec<Part>> {
        let types = || self.leaves.iter().map(|leaf| leaf.storage.ty());
        (self.leaves.len() <= 2
            && !self.layout?.overlaps()
            && types().any(Type::is_float)
            && types().all(|ty| ty.is_float() || ty.is_int() || ty == Type::Tagged))
        .then(|| self.leaves.iter().map(|&leaf| leaf.into()).collect())
    }
}

/// One side of a flattened signature.
#[derive(Default)]
struct Side {
    params: Vec<Param>,
    pieces: Vec<Piece>,
}

impl Side {
    fn push(&mut self, piece: Piece, param: Param) {
        self.pieces.push(piece);
        self.params.push(param);
    }
}

/// What `part` is of the parameter or result with this index.
fn piece(index: usize, shape: Shape<'_>, Part { offset, bytes, ty }: Part) -> Piece {
    match shape.layout.is_none() && ty == Type::V128 {
        true => Piece::Whole(index),
        false => Piece::Bytes { of: index, offset, bytes },
    }
}

/// The arguments so far, and what they have left for the rest.
struct Arguments<'a> {
    side: Side,
    rules: StructRules,
    registers: Handout<'a>,
    /// For each class, whether its remaining registers are out of bounds.
    is_closed: [bool; 2],
    stack_words: usize,
}

impl Arguments<'_> {
    fn scalar(&mut self, piece: Piece, mut param: Param) {
        if param.register.is_none() && self.is_closed[kinds::class(param.ty) as usize] {
            param.register = Some(Role::Stack);
        }
        if self.registers.argument(&param).is_none() {
            self.stack_words += 1;
        }
        self.side.push(piece, param);
    }

    fn has_room(&self, parts: &[Part]) -> bool {
        [RegClass::Int, RegClass::Float].into_iter().all(|class| {
            let wanted = parts.iter().filter(|part| kinds::class(part.ty) == class).count();
            wanted == 0 || (!self.is_closed[class as usize] && wanted <= self.registers.left(class))
        })
    }

    fn aggregate(&mut self, index: usize, shape: Shape<'_>, convention: Convention) {
        let mut parts = shape.in_registers(self.rules);
        match (self.rules, &parts) {
            (StructRules::Aapcs64, Some(wanted)) => {
                let class = kinds::class(wanted[0].ty);
                let is_odd = self.registers.left(class) % 2 == 1;
                if class == RegClass::Int
                    && shape.alignment == 16
                    && is_odd
                    && self.has_room(wanted)
                {
                    self.scalar(Piece::Padding, Type::I64.into());
                }
                self.is_closed[class as usize] |= !self.has_room(wanted);
            }
            (StructRules::RiscV, Some(wanted)) if !self.has_room(wanted) => {
                parts = (shape.size <= 16).then(|| shape.words().collect());
            }
            _ => {}
        }
        let may_straddle =
            self.rules == StructRules::RiscV && self.registers.left(RegClass::Int) > 0;
        match parts {
            Some(parts) if may_straddle || self.has_room(&parts) => {
                parts.into_iter().for_each(|it| self.scalar(piece(index, shape, it), it.ty.into()));
            }
            None if self.rules != StructRules::SystemV && convention == Convention::C => {
                self.scalar(Piece::Copy(index), Type::Byref.into());
            }
            _ => {
                if shape.alignment == 16 && self.stack_words % 2 == 1 {
                    self.scalar(Piece::Padding, Param::fixed(Type::I64, Role::Stack));
                }
                for mut word in shape.words() {
                    // A double is then loaded and stored as what it is.
                    let double = Leaf { offset: word.offset, storage: Storage::F64 };
                    if shape.leaves_in_word(word.offset).eq([&double]) {
                        word.ty = Type::F64;
                    }
                    self.scalar(piece(index, shape, word), Param::fixed(word.ty, Role::Stack));
                }
            }
        }
    }
}

impl Abi {
    /// Gives the results, and the register of the return buffer if there is one.
    fn flatten_results(&self, results: &[Param]) -> (Side, Option<Role>) {
        let mut side = Side::default();
        for (index, result) in results.iter().enumerate() {
            let Some(shape) = Shape::of(result) else {
                side.push(Piece::Whole(index), result.clone());
                continue;
            };
            let Some(parts) =
                shape.in_registers(self.structs).filter(|_| result.register.is_none())
            else {
                if self.structs == StructRules::SystemV {
                    side.push(Piece::Buffer, Type::Byref.into());
                }
                return (side, result.register.or(Some(Role::Buffer)));
            };
            // Fixed, these escape the rules for two results of C's, which are words.
            let mut floats = (0..).map(Role::Float);
            for part in parts {
                let mut param = Param::from(part.ty);
                if shape.layout.is_some() && kinds::class(part.ty) == RegClass::Float {
                    param.register = floats.next();
                }
                side.push(piece(index, shape, part), param);
            }
        }
        (side, None)
    }
}

impl Platform for Abi {
    fn flatten(&self, signature: &Signature) -> Result<Flattened, String> {
        let (results, buffer) = self.flatten_results(&signature.results);
        let buffer = buffer.map(|register| Param::fixed(Type::Byref, register));
        let mut arguments = Arguments {
            side: Side::default(),
            rules: self.structs,
            registers: Handout::new(self, self.arguments, buffer.iter().chain(&signature.params))?,
            is_closed: [false; 2],
            stack_words: 0,
        };
        buffer.into_iter().for_each(|buffer| arguments.scalar(Piece::Buffer, buffer));
        for (index, param) in signature.params.iter().enumerate() {
            match Shape::of(param) {
                Some(shape) => arguments.aggregate(index, shape, signature.convention),
                None => arguments.scalar(Piece::Whole(index), param.clone()),
            }
        }
        let mut signature = signature.clone();
        (signature.params, signature.results) = (arguments.side.params, results.params);
        Ok(Flattened::new(signature, arguments.side.pieces, results.pieces))
    }

    fn has_vectors(&self) -> bool {
        self.structs != StructRules::RiscV
    }
}

//! What Cranelift is told of aliasing: what our optimiser works out, as far as disjoint regions can
//! say it.
//!
//! Each call is a fence to its alias analysis, so regions are sound under a moving collector.
//! `readonly` is not, for any word of an object: such a load may sink past a call, and read through
//! the stale address.

use cranelift_codegen::ir::{
    AliasRegion, AliasRegionData, AliasRegionSet, MemFlagsData, StackSlot,
};
use rootwise::ir::{Address, Constant, Definition, Function, Op, Storage, Type, Value};
use rootwise::runtime::reference::Context;

use super::Translator;

/// No word of an object from this one on has a region of its own.
const MOST_WORDS: u32 = 24;

/// Memory that no access to another region touches.
#[derive(Clone, Copy, Debug)]
pub(super) enum Region {
    /// The allocation cursor and limit, and the poll flag.
    Context,
    Cards,
    /// What only the runtime and an allocation touch: a header, or the slot of a routine's result.
    Allocation,
    /// One word of every object. That of [`MOST_WORDS`] stands for all other memory.
    Word {
        is_pointer: bool,
        word: u32,
    },
    /// Where the front end keeps a root across calls.
    Spill(StackSlot),
}

impl Region {
    pub(super) const POINTERS_IN_SLOTS: Self = Self::Word { is_pointer: true, word: MOST_WORDS };

    pub(super) fn intern(self, regions: &mut AliasRegionSet) -> AliasRegion {
        let (user_id, description) = match self {
            Self::Context => (0, "context"),
            Self::Cards => (1, "cards"),
            Self::Allocation => (2, "allocation"),
            Self::Word { is_pointer: false, word } => (3 + 2 * word, "scalars"),
            Self::Word { is_pointer: true, word } => (4 + 2 * word, "pointers"),
            Self::Spill(slot) => (5 + 2 * MOST_WORDS + slot.as_u32(), "spill"),
        };
        regions.insert(AliasRegionData { user_id, description: description.into() })
    }
}

/// What an access touches.
enum Reach {
    Context,
    Cards,
    /// A symbol or a slot.
    NoObject,
    Word(u32),
    /// Any word of an object from this one on, or other memory.
    From(u32),
}

/// No workload has a negative index, as a front end would know from its bounds checks.
fn reach(function: &Function, storage: Storage, mut address: Address) -> Reach {
    let (mut offset, mut is_indexed) = (0, false);
    loop {
        let base = address.base();
        offset += i64::from(address.offset());
        is_indexed |= address.index().is_some();
        let word = (offset / 8).clamp(0, MOST_WORDS.into()) as u32;
        let is_one_word = !is_indexed && offset % 8 + i64::from(storage.bytes()) <= 8;
        return match (function.constant(base), definition(function, base)) {
            (Some(Constant::Context), _) => Reach::Context,
            (Some(Constant::Symbol(_) | Constant::Slot(_)), _) => Reach::NoObject,
            (_, Some(Op::Load(_, from))) if is_card_table_field(function, from) => Reach::Cards,
            (_, Some(Op::AddressOf(inner))) => {
                address = inner;
                continue;
            }
            _ if function.ty(base) != Type::Ref => Reach::From(0),
            _ if is_one_word => Reach::Word(word),
            _ => Reach::From(word),
        };
    }
}

fn definition(function: &Function, value: Value) -> Option<Op> {
    let Definition::Result(inst) = function.definition(value) else { return None };
    Some(*function.op(inst))
}

fn is_card_table_field(function: &Function, address: Address) -> bool {
    function.constant(address.base()) == Some(Constant::Context)
        && address.offset() == Context::CARDS
}

/// For scalars and for pointers, how many words of an object are accessed only by their own offsets.
pub(super) struct SeparateWords([u32; 2]);

impl SeparateWords {
    pub(super) fn of(function: &Function) -> Self {
        let mut counts = [MOST_WORDS; 2];
        for &inst in function.blocks().iter().flat_map(|&block| function.insts(block)) {
            if let Op::Load(storage, address) | Op::Store(storage, address, _) = *function.op(inst)
                && let Reach::From(word) = reach(function, storage, address)
            {
                let count = &mut counts[usize::from(storage.is_pointer())];
                *count = word.min(*count);
            }
        }
        Self(counts)
    }

    pub(super) fn region(&self, is_pointer: bool, word: u32) -> Region {
        let is_separate = word < self.0[usize::from(is_pointer)];
        Region::Word { is_pointer, word: if is_separate { word } else { MOST_WORDS } }
    }
}

impl Translator<'_, '_> {
    /// The flags of an access that cannot fault.
    pub(super) fn flags(&mut self, region: Region) -> MemFlagsData {
        let region = region.intern(&mut self.b.func.dfg.alias_regions);
        MemFlagsData::trusted().with_alias_region(Some(region))
    }

    pub(super) fn flags_at(&mut self, storage: Storage, address: Address) -> MemFlagsData {
        if is_card_table_field(self.source, address) {
            return MemFlagsData::trusted().with_readonly().with_can_move();
        }
        let word = match reach(self.source, storage, address) {
            Reach::Context => return self.flags(Region::Context),
            Reach::Cards => return self.flags(Region::Cards),
            Reach::Word(word) => word,
            Reach::NoObject | Reach::From(_) => MOST_WORDS,
        };
        self.flags(self.separate_words.region(storage.is_pointer(), word))
    }
}

//! What Cranelift is told of aliasing.
//!
//! Each call is a fence to its alias analysis, so regions are sound under a moving collector.
//! `readonly` is not, for any word of an object: such a load may sink past a call, and read through
//! the stale address.

use cranelift_codegen::ir::{
    AliasRegion, AliasRegionData, AliasRegionSet, MemFlagsData, StackSlot,
};
use rootwise::ir::{Address, Constant, Definition, Op, Storage, Value};
use rootwise::runtime::reference::Context;

use super::Translator;

/// Memory that no access to another region touches.
#[derive(Clone, Copy, Debug)]
pub(super) enum Region {
    Scalars,
    Pointers,
    Cards,
    /// The allocation cursor and limit, and the poll flag.
    Context,
    /// Where the front end keeps a root across calls.
    Spill(StackSlot),
}

impl Region {
    pub(super) fn intern(self, regions: &mut AliasRegionSet) -> AliasRegion {
        let (user_id, description) = match self {
            Self::Scalars => (0, "scalars"),
            Self::Pointers => (1, "pointers"),
            Self::Cards => (2, "cards"),
            Self::Context => (3, "context"),
            Self::Spill(slot) => (4 + slot.as_u32(), "spill"),
        };
        regions.insert(AliasRegionData { user_id, description: description.into() })
    }
}

impl Translator<'_, '_> {
    /// The flags of an access that cannot fault.
    pub(super) fn flags(&mut self, region: Region) -> MemFlagsData {
        let region = region.intern(&mut self.b.func.dfg.alias_regions);
        MemFlagsData::trusted().with_alias_region(Some(region))
    }

    pub(super) fn flags_at(&mut self, storage: Storage, address: Address) -> MemFlagsData {
        if self.is_card_table_field(address) {
            return MemFlagsData::trusted().with_readonly().with_can_move();
        }
        self.flags(match storage {
            _ if self.is_context(address.base()) => Region::Context,
            _ if self.is_card_table(address.base()) => Region::Cards,
            Storage::Ref | Storage::Byref | Storage::Tagged => Region::Pointers,
            _ => Region::Scalars,
        })
    }

    fn is_context(&self, value: Value) -> bool {
        matches!(self.source.constant(value), Some(Constant::Context))
    }

    fn is_card_table_field(&self, address: Address) -> bool {
        self.is_context(address.base()) && address.offset() == Context::CARDS
    }

    fn is_card_table(&self, value: Value) -> bool {
        let Definition::Result(inst) = self.source.definition(value) else { return false };
        matches!(*self.source.op(inst), Op::Load(_, from) if self.is_card_table_field(from))
    }
}

//! The reference runtime, as the compiler sees it.

use std::collections::{HashMap, HashSet};

use rootwise_ir::host::{
    Access, Allocation, Barrier, BumpRegion, CardTable, ContextField, Header, Host, Moment, Place,
    Polls, TagScheme,
};
use rootwise_ir::{Callee, Error, Function, Layout, Module, Storage, Symbol, Trap};
use rootwise_runtime::reference::{
    self as runtime, Context, PointerKind, Pointers, Routine, Shape, ShapeTable,
};

use super::library::{callee, check_definitions, runtime_trap};
use super::{GcStress, RunOptions};

/// An object's header is the word before its first field.
const HEADER_BYTES: u32 = 8;

/// The [`Host`] for one module on the reference runtime.
#[derive(Debug)]
pub struct ReferenceHost {
    pub(super) options: RunOptions,
    pub(super) shapes: ShapeTable,
    pub(super) headers: HashMap<Layout, runtime::Header>,
    externs: HashSet<Symbol>,
    traps: Vec<Callee>,
    allocate: Callee,
    allocate_tail: Callee,
    poll: Callee,
}

impl ReferenceHost {
    /// Gives a header to each layout that `module` allocates, for a run with these options.
    pub fn new(module: &Module, options: &RunOptions) -> Result<Self, Error> {
        check_definitions(module)?;
        let (mut shapes, mut headers) = (ShapeTable::new(), HashMap::new());
        let constants = module.heap_constants.iter().map(|constant| &constant.layout);
        for layout in module.functions.iter().flat_map(Function::layouts).chain(constants) {
            if !headers.contains_key(layout) {
                let header = shapes.add(shape(layout));
                let header =
                    header.map_err(|cause| Error::in_item(layout.name(), cause.to_string()))?;
                headers.insert(layout.clone(), header);
            }
        }
        Ok(Self {
            options: *options,
            shapes,
            headers,
            externs: module.externs.iter().map(|import| import.symbol.clone()).collect(),
            traps: Trap::ALL
                .iter()
                .map(|&trap| callee(Routine::Trap(runtime_trap(trap))))
                .collect(),
            allocate: callee(Routine::Allocate),
            allocate_tail: callee(Routine::AllocateTail),
            poll: callee(Routine::Poll),
        })
    }
}

pub(super) fn pointer_kind(storage: Storage) -> Option<PointerKind> {
    match storage {
        Storage::Ref => Some(PointerKind::Ref),
        Storage::Tagged => Some(PointerKind::Tagged),
        _ => None,
    }
}

fn shape(layout: &Layout) -> Shape {
    let pointers = layout.fields().iter().filter_map(|field| {
        Some(Pointers {
            offset: field.offset,
            count: field.count,
            kind: pointer_kind(field.storage)?,
        })
    });
    let tail = layout.tail().map(|tail| runtime::Tail {
        element_size: tail.element.bytes(),
        pointers: Vec::from_iter(pointer_kind(tail.element).map(|kind| Pointers {
            offset: 0,
            count: 1,
            kind,
        })),
        length_offset: tail.length_offset,
    });
    Shape { size: layout.size(), pointers: pointers.collect(), tail }
}

impl Host for ReferenceHost {
    fn trap(&self, trap: Trap) -> Callee {
        self.traps[trap as usize].clone()
    }

    fn has_context(&self) -> bool {
        true
    }

    fn is_near(&self, symbol: &Symbol) -> bool {
        !self.externs.contains(symbol)
    }

    fn stack_limit(&self) -> Option<ContextField> {
        Some(ContextField(Context::STACK_LIMIT))
    }

    fn allocation(&self, layout: &Layout) -> Result<Allocation, String> {
        let unknown = || format!("`{}` is not a layout of the host's module", layout.name());
        let header = self.headers.get(layout).ok_or_else(unknown)?;
        let routine = if layout.tail().is_some() { &self.allocate_tail } else { &self.allocate };
        Ok(Allocation {
            header: Header::Bits(header.word() as u64),
            routine: routine.clone(),
            inline: Some(BumpRegion {
                cursor: ContextField(Context::CURSOR),
                limit: ContextField(Context::LIMIT),
                header_offset: -(HEADER_BYTES as i32),
                overhead: HEADER_BYTES,
            }),
        })
    }

    fn barrier(&self, access: Access) -> Option<Barrier> {
        // Globals are roots of every collection, so they need no card.
        (access.moment == Moment::AfterStore && access.place != Place::Raw).then_some(
            Barrier::Card(CardTable {
                table: ContextField(Context::CARDS),
                shift: Context::CARD_SHIFT as u8,
                wraps: true,
                dirty: 1,
            }),
        )
    }

    fn polls(&self) -> Option<Polls> {
        // With a poll in every callee, stress puts the map of every call to the test.
        let on_entry = self.options.stress >= Some(GcStress::Safepoint);
        Some(Polls { flag: ContextField(Context::POLL), routine: self.poll.clone(), on_entry })
    }

    fn tags(&self) -> TagScheme {
        TagScheme { mask: self.options.tagging.mask(), ref_tag: self.options.tagging.tag() }
    }
}

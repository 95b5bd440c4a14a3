//! The reference runtime, as the compiler sees it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use rootwise_ir::host::{
    Access, Allocation, Barrier, BumpRegion, CallSite, CardTable, ContextField, Event, Guess, Hook,
    Host, Moment, Place, Polls, TagScheme, ThreadLocal, Throwing, Word,
};
use rootwise_ir::{self as ir, Callee, Error, Function, Layout, Module, Storage, Symbol, Trap};
use rootwise_runtime::reference::{
    self as runtime, Context, PointerKind, Pointers, Routine, Shape, ShapeTable,
};

use super::bodies::Bodies;
use super::library::{callee, check_definitions, runtime_trap};
use super::{GcStress, RunOptions};

/// An object's header is the word before its first field.
const HEADER_BYTES: u32 = 8;

/// Linux maps nothing below this, and nor does the emulator.
const NULL_PAGE: u32 = 4096;

/// The [`Host`] for one module on the reference runtime.
#[derive(Debug)]
pub struct ReferenceHost {
    pub(super) options: RunOptions,
    pub(super) shapes: ShapeTable,
    pub(super) headers: HashMap<Layout, runtime::Header>,
    /// Where each thread-local is in a thread's block, unless a linker is to place them.
    pub(super) thread_locals: HashMap<Symbol, i32>,
    externs: HashSet<Symbol>,
    traps: Vec<Callee>,
    allocate: Callee,
    allocate_tail: Callee,
    poll: Callee,
    /// Whether the module may start a thread.
    spawns: bool,
    /// By [`Event`].
    hooks: [Callee; 3],
    bodies: Bodies,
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
            thread_locals: (module.globals.iter().filter(|global| global.per_thread))
                .map(|global| global.symbol.clone())
                .zip((0..).step_by(8))
                .collect(),
            externs: module.externs.iter().map(|import| import.symbol.clone()).collect(),
            traps: Trap::ALL
                .iter()
                .map(|&trap| callee(Routine::Trap(runtime_trap(trap))))
                .collect(),
            allocate: callee(Routine::Allocate),
            allocate_tail: callee(Routine::AllocateTail),
            poll: callee(Routine::Poll),
            spawns: module.externs.iter().any(|it| it.symbol.as_str() == Routine::Spawn.symbol()),
            hooks: [Routine::Enter, Routine::Leave, Routine::TailCall].map(callee),
            bodies: Bodies::of(module),
        })
    }

    /// The same for code that goes to a linker, which then places the thread-locals.
    #[must_use]
    pub fn linked(self) -> Self {
        Self { thread_locals: HashMap::new(), ..self }
    }
}

pub(super) fn pointer_kind(storage: Storage) -> Option<PointerKind> {
    match storage {
        Storage::Ref => Some(PointerKind::Ref),
        Storage::Tagged => Some(PointerKind::Tagged),
        // The validator keeps byrefs out of objects and globals.
        Storage::Byref => None,
        Storage::I8 | Storage::U8 | Storage::I16 | Storage::U16 | Storage::I32 | Storage::I64 => {
            None
        }
        Storage::F32 | Storage::F64 | Storage::V128 => None,
    }
}

fn shape(layout: &Layout) -> Shape {
    let pointers = |runs: &[ir::Pointers]| {
        let own = runs.iter().filter_map(|run| {
            Some(Pointers {
                offset: run.offset,
                count: run.words,
                kind: pointer_kind(run.storage)?,
            })
        });
        own.collect()
    };
    let tail = layout.tail().map(|tail| runtime::Tail {
        element_size: tail.element.bytes(),
        pointers: pointers(tail.element.pointers()),
        length_offset: tail.length_offset,
    });
    Shape { size: layout.padded_size(), pointers: pointers(layout.pointers()), tail }
}

impl Host for ReferenceHost {
    fn trap(&self, trap: Trap) -> Callee {
        self.traps[trap as usize].clone()
    }

    fn throwing(&self) -> Option<Throwing> {
        Some(Throwing::new(callee(Routine::Throw), callee(Routine::Rethrow)))
    }

    fn null_fault_limit(&self) -> u32 {
        NULL_PAGE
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
        Ok(Allocation::new(Word::Bits(header.word() as u64), routine.clone()).bumping(BumpRegion {
            cursor: ContextField(Context::CURSOR),
            limit: ContextField(Context::LIMIT),
            header_offset: -(HEADER_BYTES as i32),
            overhead: HEADER_BYTES,
        }))
    }

    fn barrier(&self, access: Access) -> Option<Barrier> {
        // Globals are roots of every collection, and a fresh object is young or has its cards marked.
        let is_harmless = access.place == Place::Raw || access.is_fresh || access.stores_no_object;
        (access.moment == Moment::AfterStore && !is_harmless).then_some(Barrier::Card(CardTable {
            table: ContextField(Context::CARDS),
            shift: Context::CARD_SHIFT as u8,
            wraps: true,
            dirty: 1,
        }))
    }

    fn polls(&self) -> Option<Polls> {
        // With a poll in every callee, stress puts the map of every call to the test, and no
        // thread's recursion holds up another's collection.
        let on_entry = self.spawns || self.options.stress >= Some(GcStress::Safepoint);
        Some(Polls::new(ContextField(Context::POLL), self.poll.clone()).on_entry(on_entry))
    }

    fn thread_local(&self, symbol: &Symbol) -> ThreadLocal {
        let block = ContextField(Context::THREAD_LOCALS);
        let in_block = |&offset| ThreadLocal::InBlock { block, offset };
        self.thread_locals.get(symbol).map_or(ThreadLocal::Elf, in_block)
    }

    fn hook(&self, event: Event, function: &Symbol) -> Option<Hook> {
        let routine = self.hooks.get(event as usize)?.clone();
        Some(Hook::new(routine, Word::Address(function.clone())))
    }

    fn tags(&self) -> TagScheme {
        TagScheme { mask: self.options.tagging.mask(), ref_tag: self.options.tagging.tag() }
    }

    fn inline_body(&self, callee: &Symbol, _: CallSite<'_>, _: usize) -> Option<Arc<Function>> {
        self.bodies.get(callee)
    }

    fn likely_callees(&self, site: CallSite<'_>) -> Vec<Guess> {
        self.bodies.guesses(site.signature)
    }
}

//! Generated programs, compiled and verified for hosts that answer unlike the reference one.

use std::sync::Arc;

use rootwise::gcinfo::{Encoder, GcMap};
use rootwise::ir::generate::Generator;
use rootwise::ir::host::{
    Access, Allocation, Barrier, BumpRegion, CallSite, CardTable, ContextField, Guard, Guess, Host,
    Moment, Place, Polls, Throwing, Word,
};
use rootwise::ir::{Callee, Function, Layout, Module, Param, Role, Signature, Symbol, Trap, Type};
use rootwise::{Code, CompileError, Compiler, Options, Target};

use crate::support::{checked_options, modes_of_every_target, parse};

/// Each bit of the number decides one of the host's answers.
pub(crate) struct Varied<'a>(pub(crate) u64, pub(crate) &'a Module);

impl Varied<'_> {
    fn chooses(&self, bit: u32) -> bool {
        self.0 >> bit & 1 == 1
    }

    /// An ordinary C function, or one with hidden arguments that preserves nearly everything.
    fn signature(&self, bit: u32, params: &[Type], results: &[Type]) -> Signature {
        if self.chooses(bit) {
            return Signature::new(params.iter().copied(), results.iter().copied()).c();
        }
        let hidden = params.iter().zip(0..).map(|(&ty, n)| Param::fixed(ty, Role::Hidden(n)));
        Signature::of(hidden, results.iter().map(|&ty| ty.into()))
            .clobbering([Role::Hidden(1), Role::Argument(3)])
    }

    fn field(&self, bit: u32, offset: i32) -> Option<ContextField> {
        let far = if self.chooses(20) { 0 } else { -70_000 };
        (self.has_context() && self.chooses(bit)).then_some(ContextField(offset + far))
    }
}

impl Host for Varied<'_> {
    fn trap(&self, trap: Trap) -> Callee {
        let signature = Signature::new([], []).c().no_return();
        Callee::new(trap.name(), if self.chooses(0) { signature } else { signature.no_gc() })
    }

    fn throwing(&self) -> Option<Throwing> {
        let routine = |name, params| Callee::new(name, self.signature(21, params, &[]).no_return());
        Some(Throwing::new(routine("throw", &[Type::Ref]), routine("rethrow", &[])))
    }

    fn null_fault_limit(&self) -> u32 {
        u32::from(self.chooses(22)) << if self.chooses(23) { 16 } else { 4 }
    }

    fn has_context(&self) -> bool {
        self.chooses(1) || self.chooses(2)
    }

    fn is_near(&self, _: &Symbol) -> bool {
        self.chooses(3)
    }

    fn call_cell(&self, callee: &Symbol) -> Option<Symbol> {
        self.chooses(26).then(|| format!("{callee}.cell").into())
    }

    fn needs_plain_frames(&self) -> bool {
        self.chooses(27)
    }

    fn throws_at_faults(&self) -> bool {
        self.chooses(28)
    }

    fn traces_stacks(&self) -> bool {
        self.chooses(29)
    }

    fn favours_inlining(&self, _: &Symbol) -> bool {
        self.chooses(30)
    }

    fn stack_limit(&self) -> Option<ContextField> {
        self.field(4, -8)
    }

    fn allocation(&self, layout: &Layout) -> Result<Allocation, String> {
        let params = &[Type::I64; 2][..1 + usize::from(layout.tail().is_some())];
        let header = match self.chooses(5) {
            true => Word::Address(layout.name().clone()),
            false => Word::Bits(1 << 40),
        };
        let inline = self.field(6, 1000).map(|cursor| BumpRegion {
            cursor,
            limit: ContextField(if self.chooses(19) { 1008 } else { 1 << 20 }),
            header_offset: -16,
            overhead: 20,
        });
        let routine = Callee::new("allocate", self.signature(7, params, &[Type::Ref]));
        let mut allocation = Allocation::new(header, routine);
        allocation.inline = inline;
        Ok(allocation)
    }

    fn barrier(&self, Access { moment, place, ty, .. }: Access) -> Option<Barrier> {
        if !self.chooses(8 + moment as u32) || (place == Place::Raw && self.chooses(12)) {
            return None;
        }
        if let Some(table) = self.field(13, 16).filter(|_| moment == Moment::AfterStore) {
            return Some(Barrier::Card(CardTable { table, shift: 11, wraps: false, dirty: 0xff }));
        }
        let params = &[Type::Byref, ty][..1 + usize::from(moment != Moment::BeforeLoad)];
        let routine = Callee::new("barrier", self.signature(14, params, &[]).no_gc());
        Some(Barrier::Call { routine, when: self.field(15, 24) })
    }

    fn polls(&self) -> Option<Polls> {
        let routine = Callee::new("poll", self.signature(16, &[], &[]));
        Some(Polls::new(self.field(17, 32)?, routine).on_entry(self.chooses(18)))
    }

    fn inline_body(&self, callee: &Symbol, _: CallSite<'_>, _: usize) -> Option<Arc<Function>> {
        self.1.function(callee.as_str()).filter(|_| self.chooses(24)).cloned().map(Arc::new)
    }

    fn likely_callees(&self, CallSite { signature, .. }: CallSite<'_>) -> Vec<Guess> {
        let receiver =
            signature.param_types().position(|ty| matches!(ty, Type::Ref | Type::Tagged));
        let offset = if self.chooses(25) { -16 } else { 8 };
        let guess = |callee: &Symbol| {
            let by_type =
                |argument| Guard::Type { argument, offset, word: Word::Address(callee.clone()) };
            Guess::new(callee, receiver.map_or(Guard::Target, by_type))
        };
        let alike = self.1.functions.iter().filter(|it| **it.signature() == *signature);
        alike.map(Function::name).map(guess).collect()
    }
}

#[test]
fn any_host_gets_code_that_verifies() {
    let mut compilers: Vec<_> = modes_of_every_target().map(Compiler::new).collect();
    for (seed, turn) in (0..540u64).zip((0..compilers.len()).cycle()) {
        let module = Generator::default().seeded(seed);
        let host = Varied(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32, &module);
        if let Err(error) = compilers[turn].compile_module(&module, &host) {
            panic!("seed {seed}, host {:#b}: {error}", host.0);
        }
    }
}

/// What a runtime with an unwinder and a barrier of its own may ask for.
struct Foreign;

impl Host for Foreign {
    fn trap(&self, trap: Trap) -> Callee {
        Callee::new(trap.name(), Signature::new([], []).c().no_return())
    }

    fn is_near(&self, _: &Symbol) -> bool {
        true
    }

    fn call_cell(&self, callee: &Symbol) -> Option<Symbol> {
        Some(format!("{callee}.cell").into())
    }

    fn needs_plain_frames(&self) -> bool {
        true
    }

    fn null_fault_limit(&self) -> u32 {
        2048
    }

    fn throws_at_faults(&self) -> bool {
        true
    }

    fn traces_stacks(&self) -> bool {
        false
    }

    fn barrier(&self, access: Access) -> Option<Barrier> {
        let routine =
            Callee::new("assign", Signature::new([Type::Byref, Type::Ref], []).c().no_gc());
        (access.moment == Moment::BeforeStore).then_some(Barrier::Store(routine))
    }
}

fn foreign(source: &str) -> Result<Code, CompileError> {
    let mut options = checked_options();
    (options.target, options.listing, options.interruptible_loops) = (Target::X64, true, true);
    Compiler::new(options).compile(&parse(source).functions[0], &Foreign)
}

#[test]
fn a_foreign_runtime_gets_its_cells_its_barrier_and_its_slot() {
    let code = foreign(
        "layout Word { value: i64 }
        extern func next(ref) -> ref
        func link(node: ref, handle: i64) {
            slot other: Word
            exposed slot seen: Word
            store.i64 [&seen], handle
            store.ref [node + 8], (call @next(node))
            return
        }",
    );
    let code = code.unwrap();
    assert_eq!(code.exposed_slots, [-32]);
    insta::assert_snapshot!(code.listing.unwrap());

    let atomic = foreign("func f(p: ref) {\nexchange.ref [p], p\nreturn\n}").unwrap_err();
    assert!(atomic.to_string().contains("`exchange` cannot have it"), "{atomic}");
}

#[test]
fn plain_frames_are_made_in_the_prolog_and_end_in_no_call() {
    let code = foreign("func f(a: i64, b: i64) -> i64 { return (add.checked a, b) }").unwrap();
    let map = GcMap::decode(&code.gc_info).unwrap();
    assert!(map.frame.frame_pointer.is_some() && map.safepoints[0].offset < map.code_len);
}

#[test]
fn a_runtime_that_throws_at_faults_needs_stubs_only_under_handlers() {
    let map = |body: &str| {
        let code = foreign(&format!("func f(p: ref, q: ref) -> i64 {{\n{body}\n}}")).unwrap();
        GcMap::decode(&code.gc_info).unwrap()
    };
    let checks = "check_null q\nn = load.i64 [p + 8]";
    let leaf = map(&format!("{checks}\nreturn n"));
    assert!(
        leaf.frame.frame_pointer.is_none() && leaf.faults.is_empty() && leaf.safepoints.is_empty()
    );
    let guarded = map(&format!(
        "try a, catch b\na:\n{checks}\nleave c(n)\nb:\nleave c(0)\nc(m: i64):\nreturn m"
    ));
    assert_eq!((guarded.faults.len(), guarded.safepoints.len()), (2, 1));
}

#[test]
fn a_map_can_be_had_without_its_encoding() {
    let module = parse("extern func g()\nfunc f(p: ref) -> ref {\ncall @g()\nreturn p\n}");
    let [encoded, plain] = [false, true].map(|gc_map| {
        let mut options = Options::default();
        options.gc_map = gc_map;
        Compiler::new(options).compile(&module.functions[0], &Foreign).unwrap()
    });
    let mut again = Vec::new();
    Encoder::new().encode(&plain.gc_map.unwrap(), &mut again).unwrap();
    assert_eq!((again, plain.gc_info, plain.bytes), (encoded.gc_info, Vec::new(), encoded.bytes));
}

#[test]
fn only_a_function_with_a_loop_becomes_fully_interruptible() {
    let ranges = |body: &str| {
        let code =
            foreign(&format!("func f(n: i64) {{\njump again\nagain:\n{body}\ndone:\nreturn\n}}"));
        GcMap::decode(&code.unwrap().gc_info).unwrap().interruptible.len()
    };
    assert_eq!(ranges("jump done"), 0);
    assert_eq!(ranges("n = sub n, 1\nbranch (eq n, 0), done, again"), 1);
}

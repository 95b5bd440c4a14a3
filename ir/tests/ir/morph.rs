//! What morph makes of each kind of answer from a host.

use rootwise_ir::generate::Generator;
use rootwise_ir::host::{
    Access, Allocation, Barrier, BumpRegion, CardTable, ContextField, Host, Moment, Place, Polls,
    TagScheme, Throwing, Word,
};
use rootwise_ir::text::ParseError;
use rootwise_ir::{
    Callee, Error, Flattened, Interruptible, Layout, Module, Morph, MorphOptions, Op, Param, Piece,
    Platform, Role, Signature, TagOp, Trap, Type, validate,
};

use crate::parse;
use crate::structure::assert_round_trip;

/// A host whose answers are its fields.
pub(crate) struct TestHost {
    allocation: fn(&Layout) -> Result<Allocation, String>,
    barrier: fn(Access) -> Option<Barrier>,
    polls: Option<Polls>,
    tags: TagScheme,
}

impl Host for TestHost {
    fn trap(&self, trap: Trap) -> Callee {
        Callee::new(trap.name(), Signature::new([], []).no_return())
    }

    fn throwing(&self) -> Option<Throwing> {
        let throw = Callee::new("throw", Signature::new([Type::Ref], []).no_return());
        Some(Throwing::new(throw, Callee::new("rethrow", Signature::new([], []).no_return())))
    }

    fn has_context(&self) -> bool {
        true
    }

    fn allocation(&self, layout: &Layout) -> Result<Allocation, String> {
        (self.allocation)(layout)
    }

    fn barrier(&self, access: Access) -> Option<Barrier> {
        (self.barrier)(access)
    }

    fn polls(&self) -> Option<Polls> {
        self.polls.clone()
    }

    fn tags(&self) -> TagScheme {
        self.tags
    }
}

pub(crate) const PLAIN: TestHost =
    TestHost { allocation: by_call, barrier: |_| None, polls: None, tags: TagScheme::LOW_BITS };

fn by_call(layout: &Layout) -> Result<Allocation, String> {
    let routine = match layout.tail() {
        Some(_) => Callee::new("new_array", Signature::new([Type::I64; 2], [Type::Ref])),
        None => Callee::new("new_object", Signature::new([Type::I64], [Type::Ref])),
    };
    let header = Word::Address(format!("class_{}", layout.name()).into());
    Ok(Allocation::new(header, routine))
}

fn by_bump(layout: &Layout) -> Result<Allocation, String> {
    let (cursor, limit) = (ContextField(0), ContextField(8));
    let region = BumpRegion { cursor, limit, header_offset: -8, overhead: 8 };
    Ok(Allocation::new(Word::Bits(77), by_call(layout)?.routine).bumping(region))
}

fn cards(access: Access) -> Option<Barrier> {
    let wraps = access.place == Place::Unknown;
    let table = CardTable { table: ContextField(16), shift: 9, wraps, dirty: 1 };
    (access.moment == Moment::AfterStore && access.place != Place::Raw)
        .then_some(Barrier::Card(table))
}

fn calls(Access { moment, ty, .. }: Access) -> Option<Barrier> {
    let takes_value = matches!(moment, Moment::AfterLoad | Moment::AfterStore);
    let params = [Type::Byref].into_iter().chain(takes_value.then_some(ty));
    let signature = Signature::new(params, []).no_gc().clobbering([Role::Hidden(0)]);
    let when = (moment == Moment::BeforeStore).then_some(ContextField(24));
    Some(Barrier::Call { routine: Callee::new(format!("{moment:?}_{ty}"), signature), when })
}

fn polls(on_entry: bool) -> Option<Polls> {
    let routine = Callee::new("wait", Signature::new([], []).clobbering([]));
    Some(Polls::new(ContextField(32), routine).on_entry(on_entry))
}

/// A platform that passes each struct word by word, and returns each through a buffer.
pub(crate) struct InMemory;

impl Platform for InMemory {
    fn flatten(&self, original: &Signature) -> Result<Flattened, String> {
        let mut params = Vec::new();
        for (of, param) in original.params.iter().enumerate() {
            let Some(layout) = &param.layout else {
                params.push((Piece::Whole(of), param.clone()));
                continue;
            };
            params.extend((0..layout.size()).step_by(8).map(|offset| {
                let ty = layout.pointer_at(offset.into()).map_or(Type::I64, |it| it.ty());
                (Piece::Bytes { of, offset, bytes: 8.min(layout.size() - offset) }, ty.into())
            }));
        }
        let mut signature = original.clone();
        if signature.results.pop_if(|result| result.layout.is_some()).is_some() {
            params.push((Piece::Buffer, Param::from(Type::Byref)));
        }
        let (params, results) =
            (params.into_iter(), (0..signature.results.len()).map(Piece::Whole));
        let pieces;
        (pieces, signature.params) = params.unzip();
        Ok(Flattened::new(signature, pieces, results.collect()))
    }

    fn has_vectors(&self) -> bool {
        true
    }
}

/// Morphs a module, and checks that the result is valid, low-level and printable.
fn morph(mut module: Module, host: &TestHost, mode: Interruptible) -> Result<Module, Error> {
    let (mut morph, mut options) = (Morph::default(), MorphOptions::default());
    (options.interruptible, options.promote) = (mode, mode == Interruptible::Full);
    for function in &mut module.functions {
        morph.run(function, host, &InMemory, options)?;
        validate(function).unwrap();
        for &inst in function.blocks().iter().flat_map(|&block| function.insts(block)) {
            let is_high_level = match *function.op(inst) {
                Op::New(..) | Op::HeapConstant(_) | Op::Poll | Op::Tag(TagOp::IsRef, _) => true,
                Op::CheckNull(_) | Op::CheckBounds(..) | Op::Copy(..) | Op::Clear(..) => true,
                Op::Load(_, a)
                | Op::Store(_, a, _)
                | Op::Atomic { address: a, .. }
                | Op::AddressOf(a) => a.is_checked(),
                Op::Divide { checked, .. } => checked,
                _ => false,
            };
            assert!(!is_high_level, "{:?} is left in\n{function}", function.op(inst));
        }
    }
    assert_round_trip(&module);
    Ok(module)
}

fn morphed(source: &str, host: TestHost) -> Module {
    morph(parse(source), &host, Interruptible::Partial).unwrap()
}

const ALLOCATIONS: &str = "
    layout Pair { a: ref, b: i32 }
    layout Bytes { length: i64, items: [u8; length] }
    layout Shorts { length: i64, items: [i16; length] }
    layout Refs { length: i64, items: [ref; length] }
    func f(n: i64) {
        pair = new Pair
        three = new Bytes, 3
        bytes = new Bytes, n
        shorts = new Shorts, n
        refs = new Refs, n
        negative = new Refs, -1
        return
    }";

#[test]
fn allocation_by_call() {
    insta::assert_snapshot!(morphed(ALLOCATIONS, PLAIN));
}

#[test]
fn inline_allocation_rounds_sizes_to_words() {
    insta::assert_snapshot!(morphed(ALLOCATIONS, TestHost { allocation: by_bump, ..PLAIN }));
}

#[test]
fn cards_are_marked_for_pointers_outside_the_stack() {
    let source = "
        layout Cell { value: ref }
        global root: ref
        func f(p: ref, q: byref, i: i64, word: tagged) {
            slot cell: Cell
            store.ref [p + i*8 + 8], p
            store.tagged.unchecked [q], word
            store.i64 [p], i
            store.ref [@root], p
            store.ref [(addr [&cell])], p
            return
        }";
    insta::assert_snapshot!(morphed(source, TestHost { barrier: cards, ..PLAIN }));
}

const ACCESSES: &str = "
    extern cell
    func f(p: ref) {
        word = load.tagged [p + 8]
        store.tagged [p + 16], word
        constant = object @cell
        return
    }";

#[test]
fn barrier_calls_share_a_region_with_their_access() {
    insta::assert_snapshot!(morphed(ACCESSES, TestHost { barrier: calls, ..PLAIN }));
}

const LOOPS: &str = "
    func f(go: i32) {
        poll
        branch go, ping, pong
    ping:
        branch go, pong, spin
    pong:
        jump ping
    spin:
        jump spin
    }";

#[test]
fn every_cycle_polls() {
    insta::assert_snapshot!(morphed(LOOPS, TestHost { polls: polls(false), ..PLAIN }));
}

#[test]
fn polls_depend_on_the_host_and_the_mode() {
    let count = |polls, mode| {
        let module = morph(parse(LOOPS), &TestHost { polls, ..PLAIN }, mode).unwrap();
        module.to_string().matches("call_if").count()
    };
    assert_eq!(count(None, Interruptible::Partial), 0);
    assert_eq!(count(polls(true), Interruptible::Full), 1);
    assert_eq!(count(polls(true), Interruptible::Partial), 4);
}

#[test]
fn checks_become_conditional_traps() {
    let source = "
        func nulls(p: ref, q: byref, raw: i64) {
            check_bounds raw, (load.i64 [p])
            again = load.i64 [p + 8]
            field = addr [q + 8]
            outside = load.i64 [raw]
            jump later
        later:
            through_field = load.i64 [field]
            check_null p
            return
        }
        func divisions(a: i32, b: i32) {
            quotient = div a, b
            remainder = rem a, b
            unsigned = udiv a, b
            third = div a, 3
            return
        }
        func tags(word: tagged) -> i32 { return (is_ref word) }";
    insta::assert_snapshot!(morphed(source, TestHost { tags: TagScheme::NAN_BOX, ..PLAIN }));
}

#[test]
fn wrong_answers_are_refused_in_place() {
    fn barrier(signature: Signature) -> Option<Barrier> {
        Some(Barrier::Call { routine: Callee::new("barrier", signature), when: None })
    }
    let refusal = |source, host| {
        let error = morph(parse(source), &host, Interruptible::Partial).unwrap_err();
        ParseError::locate(&error, source).to_string()
    };
    let lengthless = |_: &Layout| by_call(&Layout::builder("Empty").finish().unwrap());
    let misplaced =
        |_| barrier(Signature::of([Param::fixed(Type::Byref, Role::Float(0))], []).no_gc());
    let stuck = Callee::new("wait", Signature::new([], []).no_return());
    let refusals = [
        refusal(ALLOCATIONS, TestHost { allocation: |_| Err("no heap".into()), ..PLAIN }),
        refusal(ALLOCATIONS, TestHost { allocation: lengthless, ..PLAIN }),
        refusal(
            ACCESSES,
            TestHost { barrier: |_| barrier(Signature::new([Type::Byref], [])), ..PLAIN },
        ),
        refusal(
            ACCESSES,
            TestHost { barrier: |_| barrier(Signature::new([], []).no_gc()), ..PLAIN },
        ),
        refusal(
            LOOPS,
            TestHost { polls: polls(false).map(|p| Polls::new(p.flag, stuck)), ..PLAIN },
        ),
        refusal(ACCESSES, TestHost { barrier: misplaced, ..PLAIN }),
        refusal("func f() -> tagged { return 9 }", PLAIN),
    ];
    insta::assert_snapshot!(refusals.join("\n"));
}

#[test]
fn generated_programs_morph_to_valid_text() {
    let hosts = [
        TestHost { allocation: by_bump, barrier: cards, polls: polls(false), ..PLAIN },
        TestHost { barrier: calls, polls: polls(true), ..PLAIN },
    ];
    for seed in 0..60 {
        let host = &hosts[seed as usize % 2];
        morph(Generator::default().seeded(seed), host, Interruptible::Partial).unwrap();
    }
}

#[test]
fn an_exchange_has_the_barriers_of_a_load_and_of_a_store() {
    let source =
        "func f(p: ref, new: ref) -> ref { return (compare_exchange.ref [p + 8], null, new) }";
    insta::assert_snapshot!(morphed(source, TestHost { barrier: calls, ..PLAIN }));
}

/// The names of the slots that promotion leaves in `f`. A temporary has none.
fn slots_left(lines: &str) -> Vec<String> {
    let source = format!(
        "layout Big {{ a: ref, b: ref, c: i64 }}
         layout Plain {{ a: i64, b: i64, c: i64 }}
         layout Outer {{ n: i64, inner: [Big; 2] }}
         layout Union {{ a: i64, b: f64 at 0 }}
         layout Wide {{ v: v128, n: i32 }}
         extern func big() -> Big
         extern func plain() -> Plain
         extern c func c_plain() -> Plain
         extern func by_value(Big)
         extern func by_address(byref)
         func f(p: ref, q: byref, i: i64) {{ \n {} \n return }}",
        lines.replace(" ; ", "\n")
    );
    let mut module = parse(&source);
    module.externs.iter_mut().for_each(|import| import.signature = None);
    let module = morph(module, &TestHost { barrier: cards, ..PLAIN }, Interruptible::Full).unwrap();
    let f = &module.functions[0];
    f.slots()
        .map(|(slot, _)| f.slot_name(slot).map_or("temporary".into(), |it| it.to_string()))
        .collect()
}

#[test]
fn a_slot_is_promoted_if_its_address_only_names_fields() {
    for lines in [
        "slot s: Big ; store.ref [&s + 8], p ; store.f64 [(addr [&s + 8]) + 8], 1.0",
        "slot s: Outer ; copy Big, (addr [&s + 32]), q ; call @by_value((addr [&s + 8]))",
        "slot s: Wide ; clear Wide, &s ; store.v128 [q], (load.v128 [&s])",
    ] {
        assert_eq!(slots_left(lines), [""; 0], "{lines}");
    }
    for lines in [
        "slot s: Big ; call @by_address((addr [&s + 16]))",
        "slot s: Big ; x = select 1, &s, q",
        "slot s: Plain ; store.i64 [&s + i*8], 1",
        "slot s: Plain ; store.i32 [&s], 1",
        "slot s: Plain ; atomic_add.i64 [&s], 1",
        "slot s: Union ; store.i64 [&s], 1",
        "pinned slot s: Big ; store.ref [&s], p",
    ] {
        assert_eq!(slots_left(lines), ["s"], "{lines}");
    }
}

#[test]
fn a_return_buffer_is_a_temporary_only_if_it_must_be() {
    for lines in [
        "slot s: Big ; call @big() into &s",
        "slot s: Big ; call @big() into (addr [&s])",
        "slot s: Big ; x = &s ; call @by_address(x) ; call @big() into x",
        "slot s: Outer ; call @big() into (addr [&s + Outer.inner])",
        "slot s: Outer ; call @big() into (addr [(addr [&s + Outer.inner]) + sizeof(Big)])",
        "slot s: Outer ; call @big() into (addr [&s + (mul i, sizeof(Big)) + Outer.inner])",
        "slot s: Plain ; call @c_plain() into &s",
    ] {
        assert_eq!(slots_left(lines), ["s"], "{lines}");
    }
    assert_eq!(slots_left("call @plain() into (addr [p]) ; call @plain() into q"), [""; 0]);
    for lines in [
        "call @big() into (addr [p + 8])",
        "call @big() into (addr [p + i*8]) ; call @big() into q",
        "call @c_plain() into q",
    ] {
        assert_eq!(slots_left(lines), ["temporary"], "{lines}");
    }
    let seen_by_c = "slot s: Plain ; call @by_address(&s) ; call @c_plain() into &s";
    assert_eq!(slots_left(seen_by_c), ["s", "temporary"]);
}

#[test]
fn structs_become_pieces_variables_and_typed_copies() {
    let source = "
        layout Small { a: i8, b: f32, p: ref }
        layout Long { items: [Small; 300] }
        func f(small: Small, out: ref) -> Small {
            jump again
        again:
            store.i8 [&small], (add (load.u8 [&small]), 1)
            branch (load.i8 [&small]), again, done
        done:
            call @f(&small, out) into (addr [out + 8])
            return &small
        }
        func g(to: byref) {
            clear Long, to
            return
        }";
    let host = TestHost { barrier: cards, ..PLAIN };
    insta::assert_snapshot!(morph(parse(source), &host, Interruptible::Full).unwrap());
}

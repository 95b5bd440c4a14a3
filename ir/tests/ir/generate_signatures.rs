//! The generator produces the structs, signatures and tail calls at which conventions change.

use std::collections::BTreeSet;

use rootwise_ir::*;

use crate::generate_coverage::{PROGRAMS, frame_bytes, functions, ops};

#[track_caller]
fn assert_common(name: &str, found: impl Iterator) {
    let count = found.take(3).count();
    assert!(count == 3, "only {count} have {name}");
}

fn leaves(layout: &Layout) -> &[Leaf] {
    layout.leaves().unwrap_or_default()
}

fn nested(layout: &Layout) -> impl Iterator<Item = &Field> {
    layout.fields().iter().filter(|field| matches!(field.element, Element::Struct(_)))
}

#[test]
fn structs_of_every_sort_are_copied_passed_and_returned() {
    type Sort = (&'static str, fn(&Layout) -> bool);
    let sorts: &[Sort] = &[
        ("a ref", |it| it.holds(Storage::Ref)),
        ("a tagged word", |it| it.holds(Storage::Tagged)),
        ("a byref", |it| it.holds(Storage::Byref)),
        ("a vector", |it| it.holds(Storage::V128)),
        ("an odd size", |it| it.size() % 2 == 1 && it.size() > 1),
        ("12 bytes", |it| it.size() == 12),
        ("padding", |it| leaves(it).windows(2).any(|pair| pair[0].end() < pair[1].offset)),
        ("an overlap", Layout::overlaps),
        ("a misaligned field", |it| leaves(it).iter().any(|leaf| !leaf.is_aligned())),
        ("three or four floats", |it| {
            matches!(leaves(it).len(), 3 | 4)
                && leaves(it).iter().all(|it| it.storage.ty().is_float())
        }),
        (
            "a float and an integer",
            |it| matches!(leaves(it), [a, b] if a.storage.ty().is_float() && b.storage.ty().is_int()),
        ),
        ("an array of structs", |it| nested(it).any(|field| field.count > 1)),
        ("too many leaves to promote", |it| leaves(it).len() > 16),
        ("too many bytes to unroll", |it| it.size() > Layout::SMALL),
        ("loops in a loop that polls", |it| it.size() > 4096 && nested(it).next().is_some()),
    ];
    for (name, is_sort) in sorts {
        let copies =
            |f: &&Function| ops(f).any(|op| matches!(*op, Op::Copy(it, ..) if is_sort(&f[it])));
        assert_common(&format!("a copy with {name}"), functions().filter(copies));
        let passed = functions().flat_map(|f| f.signature().layouts());
        assert_common(&format!("a signature with {name}"), passed.filter(|it| is_sort(it)));
    }
}

/// What a byref was made from.
fn origin(function: &Function, pointer: Value) -> &'static str {
    match (function.ty(pointer), function.definition(pointer)) {
        (Type::Ref, _) => "object",
        (_, Definition::Constant(Constant::Slot(_))) => "slot",
        (_, Definition::Result(inst)) if let Op::AddressOf(at) = *function.op(inst) => {
            match origin(function, at.base()) {
                "slot" => "field of a slot",
                "object" if at.index().is_some() => "element",
                other => other,
            }
        }
        _ => "unknown",
    }
}

#[test]
fn structs_move_between_all_places() {
    let (mut copies, mut results, mut onto_arguments) = (BTreeSet::new(), BTreeSet::new(), 0);
    for (function, op) in functions().flat_map(|f| ops(f).map(move |op| (f, op))) {
        match *op {
            Op::Copy(_, to, from) => _ = copies.insert([to, from].map(|it| origin(function, it))),
            Op::Call(call) if function[call.signature].struct_result().is_some() => {
                let (into, args) = function.list(call.args).split_last().unwrap();
                results
                    .insert((function[call.signature].convention.name(), origin(function, *into)));
                onto_arguments += usize::from(args.contains(into));
            }
            _ => {}
        }
    }
    assert_eq!((copies.len(), results.len()), (5 * 5, 2 * 5), "{copies:?} {results:?}");
    assert!(onto_arguments >= 20);
}

#[test]
fn every_role_is_taken() {
    let family = |param: &Param| Some(param.register?.to_string().replace(char::is_numeric, ""));
    let families = |side: fn(&Signature) -> &[Param]| {
        let all: BTreeSet<_> =
            functions().flat_map(|f| side(f.signature())).filter_map(family).collect();
        Vec::from_iter(all).join(" ")
    };
    assert_eq!(families(|it| &it.params), "argument buffer float hidden result stack");
    assert_eq!(families(|it| &it.results), "argument buffer float hidden result");
    let results = functions().flat_map(|f| &f.signature().results);
    assert_common(
        "a fixed buffer",
        results.filter(|it| it.layout.is_some() && it.register.is_some()),
    );
}

#[test]
fn tail_calls_are_of_every_sort() {
    /// At least so many words of arguments are on the stack of every target.
    fn stacked(signature: &Signature) -> usize {
        let integers = signature.param_types().filter(|ty| ty.is_int() || ty.is_pointer());
        integers.count().saturating_sub(8)
    }
    type Sort = (&'static str, fn(&Function, &Signature) -> bool);
    let sorts: &[Sort] = &[
        ("more stack arguments", |f, to| stacked(to) > stacked(f.signature()) + 1),
        ("fewer stack arguments", |f, to| stacked(to) + 1 < stacked(f.signature())),
        ("as many stack arguments", |f, to| stacked(to) > 0 && **f.signature() == *to),
        ("C's stack arguments", |_, to| stacked(to) > 0 && to.convention == Convention::C),
        ("a struct argument", |_, to| to.params.iter().any(|param| param.layout.is_some())),
        ("a struct result", |_, to| to.struct_result().is_some()),
        ("a hidden register", |_, to| {
            to.params.iter().any(|it| it.register == Some(Role::Hidden(0)))
        }),
        ("little before them", |f, _| f.inst_count() <= 4 && f.slots().next().is_none()),
        ("a large frame", |f, _| frame_bytes(f) > 4096),
    ];
    for (name, is_sort) in sorts {
        let has = |f: &&Function| {
            ops(f).any(|op| matches!(op, Op::TailCall(call) if is_sort(f, &f[call.signature])))
        };
        assert_common(&format!("tail calls with {name}"), functions().filter(has));
    }
}

#[test]
fn thread_locals_are_of_every_type() {
    let globals = PROGRAMS.iter().flat_map(|module| &module.globals);
    let types: BTreeSet<_> = globals.filter(|it| it.per_thread).map(|it| it.ty.name()).collect();
    assert_eq!(Vec::from_iter(types), ["f32", "f64", "i32", "i64", "ref", "tagged"]);
}

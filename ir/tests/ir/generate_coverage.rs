//! The generator produces every form of instruction that the validator accepts, and the shapes of
//! function that strain a compiler.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use rootwise_ir::generate::Generator;
use rootwise_ir::*;

pub(crate) static PROGRAMS: LazyLock<Vec<Module>> =
    LazyLock::new(|| (0..800).map(|seed| Generator::default().seeded(seed)).collect());

pub(crate) fn functions() -> impl Iterator<Item = &'static Function> {
    PROGRAMS.iter().flat_map(|module| &module.functions)
}

pub(crate) fn ops(function: &Function) -> impl Iterator<Item = &Op> {
    function.blocks().iter().flat_map(|&block| function.insts(block)).map(|&inst| function.op(inst))
}

/// The ways in which an instruction differs from others of its name, as far as a target may care.
///
/// A new [`Op`] needs an arm here, an entry in [`catalogue`], and a place in the generator.
fn forms(function: &Function, op: &Op) -> Vec<String> {
    let (name, ty) = (op.name(), |value| function.ty(value));
    let addressed = |address: Address| {
        let scale = address.index().map(|(_, scale)| scale);
        format!("{name} [{}, {scale:?}], checked: {}", ty(address.base()), address.is_checked())
    };
    let form = match *op {
        Op::Unary(_, a)
        | Op::Tag(_, a)
        | Op::CheckNull(a)
        | Op::KeepAlive(a)
        | Op::Switch(a, ..) => {
            format!("{name} {}", ty(a))
        }
        Op::Binary(_, a, b)
        | Op::Checked(_, a, b)
        | Op::Compare(_, a, b)
        | Op::Select(_, a, b)
        | Op::Distance(a, b)
        | Op::CheckBounds(a, b) => format!("{name} {}, {}", ty(a), ty(b)),
        Op::Divide { args: [a, _], checked, .. } => format!("{name} {}, checked: {checked}", ty(a)),
        Op::Convert(_, to, a) => format!("{name} {} to {to}", ty(a)),
        Op::Load(storage, address) => return vec![format!("load.{storage}"), addressed(address)],
        Op::Store(storage, address, value) => {
            return vec![format!("store.{storage} {}", ty(value)), addressed(address)];
        }
        Op::Atomic { order, storage, .. } => {
            return vec![format!("{name}.{storage}"), format!("{name} {order}")];
        }
        Op::Vector { lanes, .. } => format!("{name}.{lanes}"),
        Op::Fence(order) => format!("{name} {order}"),
        Op::AddressOf(address) => addressed(address),
        Op::New(_, length) => format!("new, with a length: {}", length.is_some()),
        Op::TrapIf(_, trap) | Op::Trap(trap) => format!("{name} {trap}"),
        Op::Call(call) | Op::TailCall(call) | Op::CallIf(_, call) => {
            let is_direct = function.symbol_of(call.target).is_some();
            format!("{name} {}, direct: {is_direct}", function[call.signature].convention)
        }
        Op::Try(clauses, _) => {
            let form = |clause: &Clause| match clause {
                Clause::Catch(class) => format!("catch, with a class: {}", class.is_some()),
                _ => clause.name().to_owned(),
            };
            return function[clauses].iter().map(form).collect();
        }
        Op::HeapConstant(_)
        | Op::Copy(..)
        | Op::Clear(..)
        | Op::ThreadAddress(_)
        | Op::Poll
        | Op::NoGcBegin
        | Op::NoGcEnd
        | Op::Jump(_)
        | Op::Branch(..)
        | Op::Exception
        | Op::Leave(_)
        | Op::EndFinally
        | Op::EndFilter(_)
        | Op::Throw(_)
        | Op::Rethrow
        | Op::Return(_) => name.to_owned(),
        Op::Bump { .. } => panic!("only morph makes `bump`"),
        _ => panic!("`{name}` needs an arm here"),
    };
    vec![form]
}

/// Tries every operation on every pair of types, and lists the forms that are valid.
fn catalogue() -> BTreeSet<String> {
    let mut valid = BTreeSet::new();
    let array = Layout::builder("A").field("n", Storage::I64).tail("t", Storage::U8, "n");
    let layouts = [Layout::builder("L").field("n", Storage::I64), array]
        .map(|layout| layout.finish().unwrap());
    for (&first, &second) in Type::ALL.iter().flat_map(|a| Type::ALL.iter().map(move |b| (a, b))) {
        let mut attempt = |write: &dyn Fn(&mut Builder, Value, Value, Value)| {
            let mut f = Builder::new("f", Signature::new([first, second, Type::I32], []));
            let [a, b, flag] = [0, 1, 2].map(|index| f.param(index));
            write(&mut f, a, b, flag);
            if !f.is_ended() {
                f.ret(&[]);
            }
            if let Ok(function) = f.finish() {
                valid.extend(ops(&function).flat_map(|op| forms(&function, op)));
            }
        };
        Unary::ALL.iter().for_each(|&op| attempt(&|f, a, _, _| _ = f.unary(op, a)));
        Binary::ALL.iter().for_each(|&op| attempt(&|f, a, b, _| _ = f.binary(op, a, b)));
        Checked::ALL.iter().for_each(|&op| attempt(&|f, a, b, _| _ = f.checked(op, a, b)));
        Condition::ALL.iter().for_each(|&op| attempt(&|f, a, b, _| _ = f.compare(op, a, b)));
        TagOp::ALL.iter().for_each(|&op| attempt(&|f, a, _, _| _ = f.tag(op, a)));
        for &op in Division::ALL {
            attempt(&|f, a, b, _| _ = (f.divide(op, a, b), f.divide_unchecked(op, a, b)));
        }
        for &op in Conversion::ALL {
            attempt(&|f, a, _, _| _ = (f.begin_no_gc(), f.convert(op, second, a), f.end_no_gc()));
        }
        for &storage in Storage::ALL {
            attempt(&|f, a, _, _| _ = f.load(storage, a));
            attempt(&|f, a, b, _| f.store(storage, a, b));
            for (&op, &order) in
                Atomic::ALL.iter().flat_map(|op| Order::ALL.iter().map(move |it| (op, it)))
            {
                attempt(&|f, a, b, _| {
                    _ = f.atomic(op, storage, a, &[b; 2][..op.operands()], order)
                });
            }
        }
        Order::ALL.iter().for_each(|&order| attempt(&|f, _, _, _| f.fence(order)));
        for factor in [0, 1, 2, 4, 8] {
            for check in [|address| address, Address::unchecked] {
                let at = |a, b| {
                    let address = check(Address::new(a, 0));
                    Scale::from_factor(factor).map_or(address, |scale| address.indexed(b, scale))
                };
                attempt(&|f, a, b, _| _ = f.load(Storage::I32, at(a, b)));
                attempt(&|f, a, b, flag| f.store(Storage::I32, at(a, b), flag));
                attempt(&|f, a, b, _| _ = f.address_of(at(a, b)));
            }
        }
        for &trap in Trap::ALL {
            attempt(&|f, _, _, flag| _ = (f.trap_if(flag, trap), f.trap(trap)));
        }
        for &convention in Convention::ALL {
            let mut signature = Signature::new([], []);
            signature.convention = convention;
            let callee = Callee::new("g", signature);
            attempt(&|f, _, _, flag| _ = (f.call(&callee, &[]), f.call_if(flag, &callee, &[])));
            attempt(&|f, a, _, _| _ = f.call_indirect(a, &callee.signature, &[]));
            attempt(&|f, _, _, _| {
                *f = Builder::new("f", callee.signature.clone());
                f.tail_call(&callee, &[]);
            });
            attempt(&|f, _, _, _| {
                *f = Builder::new("f", callee.signature.clone());
                let target = f.i64(0);
                f.tail_call_indirect(target, &callee.signature, &[]);
            });
        }
        attempt(&|f, a, b, flag| _ = f.select(flag, a, b));
        attempt(&|f, a, b, _| _ = f.distance(a, b));
        attempt(&|f, a, b, _| f.check_bounds(a, b));
        attempt(&|f, a, _, _| f.check_null(a));
        attempt(&|f, a, _, _| f.keep_alive(a));
        attempt(&|f, a, b, _| _ = (f.copy(&layouts[0], a, b), f.clear(&layouts[0], a)));
        attempt(&|f, _, _, _| _ = f.thread_address("cell"));
        attempt(&|f, _, _, _| {
            _ = (f.heap_constant("cell"), f.poll(), f.new_object(&layouts[0], None))
        });
        attempt(&|f, a, _, _| _ = f.new_object(&layouts[1], Some(a)));
        attempt(&|f, a, _, flag| {
            let [second, third] = [f.block(), f.block()];
            f.switch(a, [], second);
            f.switch_to(second);
            f.branch(flag, second, third);
            f.switch_to(third);
            f.jump(second);
        });
        attempt(&|f, a, _, flag| {
            let [body, one, test, accepted, any, done] = [(); 6].map(|()| f.block());
            let catches =
                [(Some(1), one), (None, any)].map(|(class, at)| Handler::Catch(class, at));
            f.enter_try(body, &[catches[0], Handler::Filter(test, accepted), catches[1]]);
            _ = (f.switch_to(body), f.throw(a), f.switch_to(test), f.end_filter(flag));
            _ = (f.switch_to(one), f.exception(), f.rethrow());
            [accepted, any].into_iter().for_each(|block| _ = (f.switch_to(block), f.leave(done)));
            f.switch_to(done);
        });
        for handler in [Handler::Finally, Handler::Fault] {
            attempt(&|f, _, _, _| {
                let [body, cleanup, done] = [(); 3].map(|()| f.block());
                f.enter_try(body, &[handler(cleanup)]);
                _ = (f.switch_to(body), f.leave(done), f.switch_to(cleanup), f.end_finally());
                f.switch_to(done);
            });
        }
    }
    valid.extend(
        VectorOp::ALL.iter().flat_map(|op| op.lanes().iter().map(move |it| format!("{op}.{it}"))),
    );
    valid
}

#[test]
fn every_form_of_every_instruction_is_produced() {
    let produced: BTreeSet<_> =
        functions().flat_map(|f| ops(f).flat_map(|op| forms(f, op))).collect();
    let valid = catalogue();
    let (missing, unlisted) = (&valid - &produced, &produced - &valid);
    assert!(missing.is_empty(), "the generator never produces {missing:#?}");
    assert!(unlisted.is_empty(), "the catalogue lacks {unlisted:#?}");
}

#[test]
fn arithmetic_takes_constants_and_loads_on_either_side() {
    let mut seen = BTreeSet::new();
    for function in functions() {
        let source = |value| match function.definition(value) {
            Definition::Constant(_) => "constant",
            Definition::Result(inst) if matches!(function.op(inst), Op::Load(..)) => "load",
            Definition::Result(_) | Definition::Param(_) => "other",
        };
        for op in ops(function) {
            if let Op::Binary(_, a, b) | Op::Compare(_, a, b) = *op {
                seen.extend([(op.name(), 0, source(a)), (op.name(), 1, source(b))]);
            }
        }
    }
    assert_eq!(seen.len(), (Binary::ALL.len() + Condition::ALL.len()) * 2 * 3);
}

/// Merges each block that has one predecessor into it. Only an irreducible graph has edges left.
fn is_irreducible(function: &Function) -> bool {
    let leaving =
        |&from| function.edges(from).iter().map(move |edge| (from, function.target(edge)));
    let mut edges: BTreeSet<_> = function.blocks().iter().flat_map(leaving).collect();
    loop {
        edges.retain(|(from, to)| from != to);
        let is_only_way_in = |&&(from, to): &&_| !edges.iter().any(|&(a, b)| b == to && a != from);
        let Some(&(from, to)) = edges.iter().find(is_only_way_in) else { return !edges.is_empty() };
        let merged = |block| if block == to { from } else { block };
        edges = edges.iter().map(|&(a, b)| (merged(a), merged(b))).collect();
    }
}

pub(crate) fn frame_bytes(function: &Function) -> u32 {
    function.slots().map(|(_, layout)| layout.size()).sum()
}

fn calls(function: &Function, name: &str) -> bool {
    let mut callees = ops(function).filter_map(|op| function.symbol_of(op.call()?.target));
    callees.any(|callee| callee.as_str() == name)
}

#[test]
fn hard_shapes_are_common() {
    type Shape = (&'static str, fn(&Function) -> bool);
    let shapes: &[Shape] = &[
        ("an irreducible loop", is_irreducible),
        ("a cold block", |f| f.blocks().iter().any(|&block| f.is_cold(block))),
        ("many block parameters", |f| f.blocks()[1..].iter().any(|&b| f.params(b).len() >= 12)),
        ("a frame past 4 KiB", |f| (4096..65_536).contains(&frame_bytes(f))),
        ("a frame past 64 KiB", |f| frame_bytes(f) > 65_536),
        ("a byref in a slot", |f| f.slots().any(|(_, layout)| layout.holds(Storage::Byref))),
        ("a slot's address in a slot", |f| {
            let is_slot = |value| matches!(f.constant(value), Some(Constant::Slot(_)));
            ops(f)
                .any(|op| matches!(*op, Op::Store(_, at, it) if is_slot(at.base()) && is_slot(it)))
        }),
        ("a pointer on the stack", |f| {
            f.signature().param_types().filter(|ty| !ty.is_float()).skip(8).any(Type::is_pointer)
        }),
        ("a tiny body", |f| (2..=4).contains(&f.inst_count()) && f.slots().next().is_none()),
        ("an exposed slot", |f| f.slots().any(|(slot, _)| f.is_exposed(slot))),
        ("a pinned slot", |f| f.slots().any(|(slot, _)| f.is_pinned(slot))),
        ("a vector around a join", |f| {
            f.blocks()[1..].iter().flat_map(|&b| f.params(b)).any(|&it| f.ty(it) == Type::V128)
        }),
        ("a vector parameter", |f| f.signature().param_types().any(|ty| ty == Type::V128)),
        ("a vector result", |f| f.signature().result_types().any(|ty| ty == Type::V128)),
        ("many results", |f| f.signature().results.len() >= 6),
        ("a returned byref", |f| f.signature().result_types().any(|ty| ty == Type::Byref)),
        ("recursion", |f| calls(f, f.name().as_str())),
        ("a call back", |f| calls(f, "call_back")),
        ("a call that never returns", |f| calls(f, "fail")),
        ("a leaf", |f| {
            f.inst_count() > 20
                && !ops(f).any(|op| op.call().is_some() || matches!(op, Op::New(..)))
        }),
    ];
    for (name, has_shape) in shapes {
        let count = functions().filter(|function| has_shape(function)).take(20).count();
        assert!(count == 20, "only {count} functions have {name}");
    }
}

//! Printing and then parsing gives the same module.

use rootwise_ir::generate::Generator;
use rootwise_ir::{
    Binary, Builder, Callee, Checked, Condition, Conversion, Division, Function, Layout, Module,
    Signature, Storage, TagOp, Type, Unary, Value,
};

use crate::parse;
use crate::structure::assert_round_trip;

pub(crate) const FEATURES: &str = include_str!("programs/features.rw");

fn module_of(functions: impl IntoIterator<Item = Function>) -> Module {
    let mut module = Module::default();
    module.functions.extend(functions);
    module
}

#[test]
fn every_feature_prints_as_it_was_written() {
    let module = parse(FEATURES);
    assert_eq!(module.to_string(), FEATURES);
    assert_round_trip(&module);
}

#[test]
fn generated_programs() {
    for seed in 0..60 {
        assert_round_trip(&Generator::default().seeded(seed));
    }
}

/// Tries an operation on every mix of types, as literals and as parameters.
fn on_all_operands(name: &str, operation: impl Fn(&mut Builder, Value, Value) -> Value) {
    let operands = || (0..Type::ALL.len()).flat_map(|index| [(index, false), (index, true)]);
    let mut valid = 0;
    for pair in operands().flat_map(|a| operands().map(move |b| [a, b])) {
        let mut b = Builder::new("f", Signature::new(Type::ALL.iter().copied(), []));
        let [x, y] =
            pair.map(|(i, is_zero)| if is_zero { b.zero(Type::ALL[i]) } else { b.param(i) });
        b.begin_no_gc();
        operation(&mut b, x, y);
        b.end_no_gc();
        b.ret(&[]);
        if let Ok(function) = b.finish() {
            assert_round_trip(&module_of([function]));
            valid += 1;
        }
    }
    assert!(valid > 0, "`{name}` takes no operands at all");
    let reference = include_str!("../../../docs/ir.md");
    let is_documented =
        [" ", "`", ".T"].iter().any(|end| reference.contains(&format!("`{name}{end}")));
    assert!(is_documented, "docs/ir.md lacks `{name}`");
}

#[test]
fn every_operation_on_every_type() {
    for &op in Unary::ALL {
        on_all_operands(op.name(), |b, x, _| b.unary(op, x));
    }
    for &op in Binary::ALL {
        on_all_operands(op.name(), |b, x, y| b.binary(op, x, y));
    }
    for &op in Checked::ALL {
        on_all_operands(op.name(), |b, x, y| b.checked(op, x, y));
    }
    for &op in Division::ALL {
        on_all_operands(op.name(), |b, x, y| b.divide(op, x, y));
        on_all_operands(op.name(), |b, x, y| b.divide_unchecked(op, x, y));
    }
    for &op in Condition::ALL {
        on_all_operands(op.name(), |b, x, y| b.compare(op, x, y));
    }
    for &op in Conversion::ALL {
        on_all_operands(op.name(), |b, x, y| b.convert(op, b.ty(y).unwrap(), x));
    }
    for &op in TagOp::ALL {
        on_all_operands(op.name(), |b, x, _| b.tag(op, x));
    }
    on_all_operands("select", |b, x, y| b.select(x, y, y));
    on_all_operands("distance", |b, x, y| b.distance(x, y));
    for &storage in Storage::ALL {
        on_all_operands("store", |b, x, y| {
            b.store(storage, x, y);
            b.load(storage, x)
        });
    }
}

#[test]
fn literals_keep_every_bit() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut b = Builder::new("f", Signature::new([], []));
    for round in 0..4000 {
        // Runs of ones and zeros reach infinities, NaNs, subnormals and the extreme integers.
        let run = (u64::MAX >> random.u32(..64)) << random.u32(..64);
        let bits = [run, run | random.u64(..), run & random.u64(..)][round % 3];
        for ty in [Type::I32, Type::I64, Type::F32, Type::F64, Type::Tagged] {
            let literal = b.bits(ty, bits);
            b.compare(Condition::Eq, literal, literal);
        }
    }
    b.ret(&[]);
    assert_round_trip(&module_of([b.finish().unwrap()]));
}

#[test]
fn any_text_can_name_anything() {
    let awkward = ["", " ", "1", "a b", "a.b", "a.1", "`", "\\", "\n\0", "\u{feff}", "“", "#", "}"];
    let keywords =
        "_ null inf nan context sizeof c func extern slot cold as in at nogc add i64 v1 b1";
    for name in awkward.into_iter().chain(keywords.split(' ')).chain(["größe", "合計", "क्रम"])
    {
        let layout = Layout::builder(name).field(name, Storage::I64);
        let layout = layout.tail("items", Storage::U8, name).finish().unwrap();
        let mut b = Builder::new("f", Signature::new([Type::I64], [Type::I64]));
        let slot = b.slot(&Layout::builder(name).finish().unwrap());
        b.name_slot(slot, name);
        let (x, address) = (b.param(0), b.slot_address(slot));
        b.name_value(x, name);
        b.name_block(b.entry(), name);
        b.check_null(address);
        b.new_object(&layout, Some(x));
        let (symbol, variable) = (b.symbol(name), b.variable(name, Type::I64));
        b.set(variable, symbol);
        for is_cold in [false, true] {
            let (block, old) = (b.block(), b.get(variable));
            b.name_block(block, name);
            is_cold.then(|| b.set_cold(block));
            b.jump(block);
            b.switch_to(block);
            let new = b.unary(Unary::Neg, old);
            b.set(variable, new);
        }
        b.ret(&[x]);
        let mut named = Builder::new(name, Signature::new([], []));
        named.ret(&[]);

        let module = module_of([b.finish().unwrap(), named.finish().unwrap()]);
        assert_round_trip(&module);
        let parsed = &parse(&module.to_string()).functions[0];
        let param = parsed.params(parsed.entry())[0];
        assert_eq!(parsed.value_name(param).unwrap().as_str(), name);
    }
}

#[test]
fn a_function_declares_what_it_uses() {
    let mut b = Builder::new("f", Signature::new([], []));
    let zero = b.i64(0);
    b.call(&Callee::new("plain", Signature::new([Type::I64], []).c()), &[zero]);
    b.call(&Callee::new("varied", Signature::new([Type::I64], [])), &[zero]);
    b.call(&Callee::new("varied", Signature::new([], [])), &[]);
    b.call(&Callee::new("f", Signature::new([], [])), &[]);
    b.heap_constant("cell");
    for storage in [Storage::I64, Storage::Ref, Storage::I64] {
        b.new_object(&Layout::builder("Box").field("x", storage).finish().unwrap(), None);
    }
    b.ret(&[]);
    let function = b.finish().unwrap();
    insta::assert_snapshot!(function);
    assert_round_trip(&module_of([function]));
}

//! The optimiser: what it makes of small functions, and that it never changes what a program does.

mod programs;

use fastrand::Rng;
use rootwise_ir::generate::Generator;
use rootwise_ir::interpret::{Datum, Interpreter, NoExterns, Options};
use rootwise_ir::{Module, Morph, Op, Optimize, validate};

use crate::morph::{InMemory, PLAIN};
use crate::parse;
use crate::structure::assert_round_trip;

fn optimized(module: &Module) -> Module {
    let (mut module, mut morph, mut optimize) =
        (module.clone(), Morph::default(), Optimize::default());
    for function in &mut module.functions {
        morph.promote(function, &PLAIN, &InMemory).unwrap();
        validate(function).unwrap_or_else(|error| panic!("after promotion: {error}"));
        optimize.run(function, &PLAIN).unwrap();
        validate(function).unwrap_or_else(|error| panic!("after optimising: {error}"));
    }
    module
}

/// The seeds of a property test. `ROOTWISE_SEEDS` asks for more.
fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("ROOTWISE_SEEDS").map_or(usual, |count| count.parse().expect("a number"))
}

/// Runs `f` of both modules on each row of arguments.
fn assert_agree(before: &Module, after: &Module, rows: impl Iterator<Item = Vec<Datum>>) {
    let mut interpreters =
        [before, after].map(|it| Interpreter::new(it, Options::default()).unwrap());
    for args in rows {
        let [expected, found] = interpreters.each_mut().map(|interpreter| {
            interpreter
                .run("f", &args, &mut NoExterns)
                .map_err(|stop| (stop.cause().clone(), stop.position()))
        });
        assert!(
            !matches!(expected, Err((rootwise_ir::interpret::Cause::Fault(_), _))),
            "{expected:?} in\n{before}"
        );
        assert_eq!(found, expected, "for {args:?} in\n{before}\nwhich became\n{after}");
    }
}

/// Each file is named for the rule that it shows.
#[test]
fn rules() {
    insta::glob!("rules/*.rw", |path| {
        let module = optimized(&parse(&std::fs::read_to_string(path).unwrap()));
        assert_round_trip(&module);
        let functions: Vec<_> = module.functions.iter().map(|it| it.to_string()).collect();
        insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(functions.join("\n"));
        });
    });
}

#[test]
fn generated_programs_do_the_same() {
    let generator = Generator::default();
    for seed in seeds(150) {
        let module = generator.seeded(seed);
        let [before, after] = [&module, &optimized(&module)].map(|it| {
            let outcome =
                generator.evaluate(it).unwrap_or_else(|stop| panic!("seed {seed}: {stop}"));
            (outcome.printed, outcome.uncaught)
        });
        assert_eq!(after, before, "seed {seed}");
    }
}

/// The interpreter also checks each promise that the optimiser makes by leaving out a check.
#[test]
fn tempting_functions_do_the_same() {
    for seed in seeds(1500) {
        let (module, mut rng) = (parse(&programs::program(seed)), Rng::with_seed(seed));
        let rows = (0..24).map(|_| {
            let bits = if rng.bool() { 32 } else { 64 };
            let numbers = [(); 3].map(|()| programs::number(&mut rng, bits));
            numbers.into_iter().chain([rng.i64(0..6)]).map(Datum::I64).collect()
        });
        assert_agree(&module, &optimized(&module), rows);
    }
}

#[test]
fn division_by_a_constant_is_exact_and_divides_nothing() {
    let mut rng = Rng::with_seed(1);
    for (ty, bits) in [("i32", 32), ("i64", 64)] {
        let wrapped = |number: i64| number << (64 - bits) >> (64 - bits);
        let powers =
            (2..bits).flat_map(|log| (-1..=1).map(move |near| (1i64 << log).wrapping_add(near)));
        let random: Vec<_> = (0..60).map(|_| rng.i64(..) >> rng.u32(..64)).collect();
        let divisors =
            (1..=25).chain(powers).chain(random).flat_map(|it: i64| [it, it.wrapping_neg()]);
        for divisor in divisors.map(wrapped).filter(|&it| it != 0 && it != -1) {
            let module = parse(&format!(
                "func f(x: {ty}) -> {ty}, {ty}, {ty}, {ty}, {ty}, {ty} {{
                    return (div x, {0}), (rem x, {0}), (udiv x, {0}), (urem x, {0}), (div (shr x, 1), {0}), (rem (shr x, 9), {0})
                }}",
                divisor
            ));
            let after = optimized(&module);
            let function = &after.functions[0];
            assert!(
                !function
                    .insts(function.entry())
                    .iter()
                    .any(|&it| matches!(function.op(it), Op::Divide { .. }))
            );

            // A wrong multiplier shows first beside the multiples that are furthest from zero.
            let (most, size) =
                (i128::from(i64::MAX >> (64 - bits)), i128::from(divisor.unsigned_abs()));
            let unsigned = i128::from(divisor).rem_euclid(1 << bits);
            let edges = [0, most, -most - 1, size, -size, most / size * size, -most / size * size];
            let edges = edges
                .into_iter()
                .chain([(2 * most + 1) / unsigned * unsigned, most / size * size * 2]);
            let dividends = edges.flat_map(|edge| (-2..=2).map(move |near| (edge + near) as i64));
            let datum = |x: i64| if bits == 32 { Datum::I32(x as i32) } else { Datum::I64(x) };
            assert_agree(&module, &after, dividends.map(|x| vec![datum(x)]));
        }
    }
}

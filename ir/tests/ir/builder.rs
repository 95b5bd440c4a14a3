//! Mistakes that only a caller of the builder can make.

use rootwise_ir::{
    Address, Binary, Builder, Callee, Condition, Destination, Global, Layout, Module, Scale,
    Signature, Storage, Trap, Type, Unary, validate, validate_module,
};

fn builder() -> Builder {
    Builder::new("f", Signature::new([Type::I64], []))
}

/// The error from a function that does `mistake` and returns.
fn error_of(mistake: impl FnOnce(&mut Builder)) -> String {
    let mut b = builder();
    mistake(&mut b);
    if !b.is_ended() {
        b.ret(&[]);
    }
    b.finish().unwrap_err().to_string()
}

#[test]
fn the_first_mistake_is_kept_with_its_place() {
    let mut b = builder();
    b.poll();
    b.set_position(77);
    b.param(1);
    b.set_position(78);
    b.bits(Type::Ref, 8);
    let error = b.finish().unwrap_err();
    assert_eq!((error.item().as_str(), error.position()), ("f", Some(77)));
    let expected = "in `f`, block `b0`, instruction 2: there is no parameter 1; there are 1";
    assert_eq!(error.to_string(), expected);
}

#[test]
fn blocks_end_once() {
    assert!(builder().finish().unwrap_err().cause().contains("does not end with a jump"));
    let unfilled = error_of(|b| {
        let block = b.block();
        b.jump(block);
    });
    assert!(unfilled.contains("block `b1`: the block does not end"));
    let overfilled = error_of(|b| {
        b.trap(Trap::Assertion);
        b.poll();
    });
    assert!(overfilled.contains("already ended"));
}

#[test]
fn a_pointer_cannot_be_made_from_bits() {
    assert!(error_of(|b| _ = b.bits(Type::Byref, 8)).contains("the only constant byref is null"));
}

#[test]
fn indices_of_another_function_are_refused() {
    let mut other = builder();
    let value = (0..100).map(|n| other.i64(n)).last().unwrap();
    let (block, variable) = (other.block(), other.variable("x", Type::I64));
    let slot = other.slot(&Layout::builder("Empty").finish().unwrap());
    let callee = Callee::new("g", Signature::new([Type::I64], []));
    let mistakes: [&dyn Fn(&mut Builder); _] = [
        &|b| _ = b.unary(Unary::Neg, value),
        &|b| _ = b.call(&callee, &[value]),
        &|b| b.ret(&[value]),
        &|b| b.jump(Destination(b.entry(), &[value])),
        &|b| b.name_value(value, "x"),
        &|b| b.jump(block),
        &|b| b.switch_to(block),
        &|b| b.set_cold(block),
        &|b| _ = b.block_param(block, Type::I64),
        &|b| b.name_block(block, "x"),
        &|b| _ = b.get(variable),
        &|b| b.set(variable, value),
        &|b| _ = b.slot_address(slot),
        &|b| b.name_slot(slot, "x"),
    ];
    for mistake in mistakes {
        assert!(error_of(mistake).contains("belongs to another function"));
    }
    assert_eq!(builder().ty(value), None);
}

#[test]
fn a_module_declares_each_symbol_once() {
    let mut b = builder();
    b.heap_constant("cell");
    b.ret(&[]);
    let mut module = Module::default();
    module.functions.push(b.finish().unwrap());
    assert_eq!(validate_module(&module).unwrap_err().cause(), "`cell` is not declared");
    let mut global = Global::new("f", Type::I32);
    global.initial = 1 << 32;
    module.globals.push(global);
    assert_eq!(
        validate_module(&module).unwrap_err().cause(),
        "the first value does not fit an i32"
    );
    module.globals[0].initial = 0;
    assert_eq!(validate_module(&module).unwrap_err().cause(), "the name is declared twice");
}

#[test]
fn any_sequence_of_calls_gives_an_error_or_a_valid_function() {
    let (mut accepted, mut refused) = (0, 0);
    for seed in 0..100_000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut b = builder();
        let blocks = [b.entry(), b.block(), b.block(), b.block()];
        let variables = [b.variable("x", Type::I64), b.variable("y", Type::I64)];
        let mut values = vec![b.param(0), b.i64(1)];
        for _ in 0..random.usize(..14) {
            let [x, y] = [(); 2].map(|()| *random.choice(&values).unwrap());
            let [here, there] = [(); 2].map(|()| blocks[random.usize(..4)]);
            let variable = variables[random.usize(..2)];
            match random.u8(..14) {
                0 => values.push(b.binary(Binary::Add, x, y)),
                1 => values.push(b.load(Storage::I64, Address::from(x).indexed(y, Scale::Two))),
                2 => values.push(b.block_param(here, Type::I64)),
                3 | 4 => values.push(b.get(variable)),
                5..8 => b.set(variable, x),
                8 => b.jump(Destination(here, &[x][..random.usize(..2)])),
                9 => b.switch(x, [(0, here.into()), (1, there.into())], here),
                10 => {
                    let condition = b.compare(Condition::Lt, x, y);
                    b.branch(condition, here, there);
                }
                _ => b.switch_to(here),
            }
            if b.is_ended() && random.u8(..8) > 0 {
                b.switch_to(here);
            }
        }
        for block in blocks.into_iter().filter(|_| random.u8(..16) > 0) {
            b.switch_to(block);
            if !b.is_ended() {
                b.ret(&[]);
            }
        }
        match b.finish() {
            Ok(function) => {
                assert_eq!(validate(&function), Ok(()), "seed {seed}");
                assert!(!function.to_string().contains("undefined"), "seed {seed}:\n{function}");
                accepted += usize::from(function.blocks().len() > 1);
            }
            Err(_) => refused += 1,
        }
    }
    assert!(accepted > 1000 && refused > 1000, "{accepted} {refused}");
}

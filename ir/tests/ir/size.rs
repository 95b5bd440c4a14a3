//! The limits on a function's size, through the builder and in text.

use std::sync::Arc;

use rootwise_ir::limits::{ARGUMENTS, FUNCTION_PARTS};
use rootwise_ir::{Builder, Callee, Destination, Layout, Signature, Type};

use crate::refused;

fn builder() -> Builder {
    Builder::new("f", Signature::new([Type::I64], []))
}

/// Checks that `step` can be taken `room` times, and no more.
#[track_caller]
fn fills(mut b: Builder, room: usize, cause: &str, step: impl Fn(&mut Builder)) {
    (0..room).for_each(|_| step(&mut b));
    assert_eq!(b.error(), None);
    step(&mut b);
    let error = b.finish().unwrap_err();
    assert!(error.cause().contains(cause), "{error}");
}

#[test]
fn the_builder_counts_each_kind_of_part() {
    let empty = Layout::builder("Empty").finish().unwrap();
    fills(builder(), FUNCTION_PARTS, "1048576 instructions", |b| b.poll());
    fills(builder(), FUNCTION_PARTS - 1, "1048576 blocks", |b| _ = b.block());
    fills(builder(), FUNCTION_PARTS, "1048576 slots", |b| _ = b.slot(&empty));
    fills(builder(), FUNCTION_PARTS, "1048576 variables", |b| _ = b.variable("v", Type::I64));

    let mut b = builder();
    let block = b.block();
    fills(b, FUNCTION_PARTS, "1048576 block parameters", |b| _ = b.block_param(block, Type::I64));

    let mut b = builder();
    let (variable, value) = (b.variable("v", Type::I64), b.param(0));
    fills(b, FUNCTION_PARTS, "1048576 assignments", |b| b.set(variable, value));
}

#[test]
fn calls_edges_and_switches_share_a_limit() {
    let callee = Callee::new("g", Arc::new(Signature::new([Type::I64; 1024], [])));
    let mut b = builder();
    let args = [b.param(0); 1024];
    let in_new_block = |b: &mut Builder, end: &dyn Fn(&mut Builder, Destination<'_>)| {
        let next = b.block();
        end(b, next.into());
        b.switch_to(next);
    };
    fills(b, ARGUMENTS / 4096, "4194304 arguments and cases", |b| {
        b.call(&callee, &args);
        in_new_block(b, &|b, next| b.switch(args[0], (0..2048).map(|case| (case, next)), next));
        let next = b.block();
        b.jump(Destination(next, &args));
        b.switch_to(next);
    });
}

#[test]
fn text_is_refused_where_it_passes_a_limit() {
    let most = |item: &str| item.repeat(FUNCTION_PARTS);
    // The unclosed brace shows that nothing more is read.
    refused(&format!("func f() {{\n{}^poll", most("poll\n")), "1048576 instructions");
    refused(&format!("extern func f({}^i64", most("i64,")), "1048576 items");
}

//! The example programs, interpreted.

use rootwise_ir::interpret::{Cause, Datum, Externs, Guest, Interpreter, Options, Reply};

use crate::parse;
use crate::structure::assert_round_trip;

struct Printed(String);

impl Externs for Printed {
    fn call(&mut self, symbol: &str, args: &[Datum], guest: Guest<'_>) -> Result<Reply, Cause> {
        self.0 += &match (symbol, args) {
            ("print_i64", &[Datum::I64(n)]) => n.to_string(),
            ("print_f64", &[Datum::F64(x), Datum::I32(digits)]) => {
                format!("{x:.0$}", digits as usize)
            }
            ("print_char", &[Datum::I32(c)]) => char::from(c as u8).to_string(),
            ("print_str" | "print_bytes", &[address, Datum::I64(length)]) => {
                String::from_utf8(guest.bytes(address, length)?.to_vec()).unwrap()
            }
            ("collect", []) => String::new(),
            _ => panic!("the runtime has no {symbol}{args:?}"),
        };
        Ok(Reply::Return(Vec::new()))
    }
}

fn output(source: &str, argument: Option<i64>) -> String {
    let (module, mut printed) = (parse(source), Printed(String::new()));
    assert_round_trip(&module);
    let mut interpreter = Interpreter::new(&module, Options::default()).unwrap();
    interpreter.run("main", argument.map(Datum::I64).as_slice(), &mut printed).unwrap();
    printed.0
}

#[test]
fn binary_trees() {
    let source = include_str!("../../../examples/binary-trees.rw");
    for n in [0, 7, 10] {
        let (max, nodes) = (n.max(6), |depth: i64| (2 << depth) - 1);
        let mut expected =
            format!("stretch tree of depth {}\t check: {}\n", max + 1, nodes(max + 1));
        for depth in (4..=max).step_by(2) {
            let trees = 1 << (max - depth + 4);
            expected +=
                &format!("{trees}\t trees of depth {depth}\t check: {}\n", trees * nodes(depth));
        }
        expected += &format!("long lived tree of depth {max}\t check: {}\n", nodes(max));
        assert_eq!(output(source, Some(n)), expected);
    }
}

#[test]
fn fannkuch() {
    let source = include_str!("../../../examples/fannkuch.rw");
    for (n, checksum, most) in [(0, 0, 0), (1, 0, 0), (2, -1, 1), (7, 228, 16), (8, 1616, 22)] {
        assert_eq!(output(source, Some(n)), format!("{checksum}\nPfannkuchen({n}) = {most}\n"));
    }
}

#[test]
fn spectral_norm() {
    let source = include_str!("../../../examples/spectral-norm.rw");
    assert_eq!(output(source, Some(1)), "1.000000000\n");
    assert_eq!(output(source, Some(100)), "1.274219991\n");
}

#[test]
fn n_body() {
    let source = include_str!("../../../examples/n-body.rw");
    assert_eq!(output(source, Some(0)), "-0.169075164\n-0.169075164\n");
    assert_eq!(output(source, Some(1000)), "-0.169075164\n-0.169087605\n");
}

#[test]
fn interior() {
    let source = include_str!("../../../examples/interior.rw");
    assert_eq!(output(source, None), "385\n2870\n55\n140\n42\ninterior pointers\n");
}

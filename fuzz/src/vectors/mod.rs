//! Programs that try every vector operation on every shape of lanes. Each prints digests of its
//! results, so a wrong bit changes its output.

mod inputs;
mod pressure;

use std::fmt::Write;

use rootwise::ir::{Lanes, Module, Type, VectorOp, VectorOperand, text};

/// `fold_bits` takes a vector into a digest. The others first make all NaNs alike.
const PRELUDE: &str = "
extern c func print_i64(i64)
extern c func print_char(i32)
extern c func collect()

func fold_bits(digest: i64, v: v128) -> i64 {
    digest = rotl (mul (xor digest, (extract.i64x2 v, 0)), 0x9e3779b97f4a7c15), 29
    return (rotl (mul (xor digest, (extract.i64x2 v, 1)), 0x9e3779b97f4a7c15), 29)
}
func fold_f32x4(digest: i64, v: v128) -> i64 {
    return (call @fold_bits(digest, (or.f32x4 v, (ne.f32x4 v, v))))
}
func fold_f64x2(digest: i64, v: v128) -> i64 {
    return (call @fold_bits(digest, (or.f64x2 v, (ne.f64x2 v, v))))
}
func show(digest: i64) {
    call @print_i64(digest)
    call @print_char('\\n')
    return
}
";

fn module(source: &str) -> Module {
    let source = format!("{PRELUDE}{source}");
    text::parse(&source).unwrap_or_else(|error| panic!("{}", error.render("vectors", &source)))
}

/// A program that holds many vectors at once: across calls, collections and loops, in a large
/// frame, and as arguments and results.
pub fn pressure() -> Module {
    module(&pressure::source())
}

/// The program for one operation. It prints a line for each of the operation's lanes.
pub fn program(op: VectorOp) -> Module {
    let (mut source, mut main) = (String::new(), String::new());
    let mut random = fastrand::Rng::with_seed(op as u64);
    for &lanes in op.lanes() {
        let vectors = inputs::vectors(op.source(lanes), &mut random);
        let words = vectors.iter().map(|&bits| format!("{}, {}", bits as u64, bits >> 64));
        let (words, end) = (words.collect::<Vec<_>>().join(", "), 16 * vectors.len());
        let (outer, inner) = trials(op, lanes, &vectors, &mut random);
        let (outer, inner) = (folded(op, lanes, &outer), folded(op, lanes, &inner));
        // Each `a` meets each `b`, and outlives it. `n` takes every count, and some negative ones.
        let next_b = if inner.is_empty() { end } else { 16 };
        _ = write!(
            source,
            "data in_{lanes} = i64 [{words}]
             func on_{lanes}() -> i64 {{
                 digest = 0
                 n: i32 = -70
                 i = 0
                 jump outer
             outer:
                 a = load.v128 [@in_{lanes} + i]
                 c = load.v128 [@in_{lanes} + (sub {end}, i) - 16]
                 {outer}
                 j = 0
                 jump inner
             inner:
                 b = load.v128 [@in_{lanes} + j]
                 {inner}
                 n = add n, 1
                 j = add j, {next_b}
                 branch (lt j, {end}), inner, next
             next:
                 i = add i, 16
                 branch (lt i, {end}), outer, done
             done:
                 return digest
             }}\n"
        );
        _ = writeln!(main, "call @show((call @on_{lanes}()))");
    }
    module(&format!("{source}func main() {{\n{main}return\n}}"))
}

/// The operands to try: those that need only `a` and `c`, and those for each `b` and `n` too.
fn trials(
    op: VectorOp,
    lanes: Lanes,
    vectors: &[u128],
    random: &mut fastrand::Rng,
) -> (Vec<String>, Vec<String>) {
    use VectorOperand::{Count, Lane, Pattern, Scalar, Vector};
    let constant = |bits: u128| format!("i64x2({}, {})", bits as u64, bits >> 64);
    let k = constant(vectors[random.usize(..vectors.len())]);
    let scalar = |of: &str| format!("(extract.{lanes} {of}, 1)");
    let each_lane = 0..lanes.count();
    let literals = if lanes.is_float() { ["-0.0", "1.5"] } else { ["-1", "0x1234"] };
    match op.operands() {
        [Scalar] => ([scalar("a"), literals[0].into(), literals[1].into()].into(), vec![]),
        [Vector, Lane] => (each_lane.map(|at| format!("a, {at}")).collect(), vec![]),
        [Vector, Lane, Scalar] => {
            let both =
                |at| [format!("a, {at}, {}", scalar("c")), format!("c, {at}, {}", literals[0])];
            (each_lane.flat_map(both).collect(), vec![])
        }
        [Vector, Count] => {
            let counts = -1..=lanes.bits() as i32 + 1;
            (counts.map(|count| format!("a, {count}")).collect(), vec!["b, n".into()])
        }
        [Vector, Vector, Pattern] => {
            let patterns = inputs::patterns(random).into_iter().map(constant);
            (patterns.flat_map(|p| [format!("a, c, {p}"), format!("a, a, {p}")]).collect(), vec![])
        }
        [Vector, Vector, Vector] => {
            (vec!["a, a, c".into(), format!("{k}, a, c")], vec!["b, a, c".into()])
        }
        [Vector, Vector] => {
            let zero = constant(0);
            let outer = ["a, a".into(), format!("a, {k}"), format!("{k}, a"), format!("{zero}, c")];
            (outer.into(), vec!["a, b".into()])
        }
        _ => (vec!["a".into(), k, "c".into()], vec![]),
    }
}

/// The lines that take each trial's result into the digest.
fn folded(op: VectorOp, lanes: Lanes, trials: &[String]) -> String {
    use VectorOp::*;
    let may_make_nan = lanes.is_float()
        && (matches!(op, Add | Sub | Mul | FloatDiv | Min | Max | Sqrt | Promote | Demote)
            || matches!(op, Floor | Ceil | Trunc | Nearest));
    let fold = if may_make_nan { lanes.name() } else { "bits" };
    let line = |operands: &String| {
        let result = format!("({op}.{lanes} {operands})");
        let vector = match op.result(lanes) {
            Type::V128 => result,
            // As a number, and as a condition.
            Type::I32 => format!("(insert.i32x4 (select {result}, a, c), 0, {result})"),
            _ => format!("(splat.{lanes} {result})"),
        };
        format!("digest = call @fold_{fold}(digest, {vector})\n")
    };
    trials.iter().map(line).collect()
}

//! Code and frames beyond the reach of every short branch and offset.

use std::fmt::Write;

use rootwise::gcinfo::GcInfo;
use rootwise::reference::GcStress;
use rootwise_fuzz::chosen_targets;

use crate::support::{Built, EVERY_STRESS, agreed_output, interpret, options, parse, runtime};

#[test]
fn a_function_of_over_2_mb() {
    // The loop, its exits and the traps all span the body, as does the way from the switch and the
    // float to their data, and from the catch to where it resumes. A ref is live throughout.
    let mut body = String::new();
    for n in 0..68_000_u64 {
        let [a, b, c] = [1, 2, 3].map(|k| (3 * n + k).wrapping_mul(0x9e37_79b9_7f4a_7c15) as i64);
        writeln!(body, "x = add (xor (mul x, {a}), {b}), {c}").unwrap();
        if n % 8000 == 0 {
            body += "store.i64 [cell], (add (load.i64 [cell]), (udiv x, turns))\ncall @collect()\n";
        }
    }
    let module = parse(&format!(
        "extern c func collect()
         layout Cell {{ value: i64 }}
         func main(turns: i64) -> i64 {{
             cell = new Cell
             x = turns
             try fail, catch caught
         fail:
             call @collect()
             branch (eq turns, 1), thrown, passed
         thrown:
             throw cell
         passed:
             leave again
         caught:
             x = 7
             leave again
         again:
             x = add x, (to_int.i64 (mul (from_int.f64 turns), 1234.567))
             branch (ne (and turns, 64), 0), done, choose
         choose:
             switch turns, done, [1: work, 2: work, 3: done, 4: work, 5: work]
         work:
             {body}
             turns = sub turns, 1
             jump again
         done:
             return (add x, (load.i64 [cell]))
         }}"
    ));
    let expected = interpret(&module, &[1]);
    for &target in chosen_targets() {
        for stress in [Some(GcStress::Safepoint), Some(GcStress::Instruction)] {
            let built = Built::new(&module, options(target), runtime(stress));
            let instructions = GcInfo::parse(&built.code[0].gc_info).unwrap().code_len();
            assert!(instructions > 2 << 20, "{target}: only {instructions} bytes");
            assert_eq!(built.run(&[1]), expected, "{target}, {stress:?}");
        }
    }
}

#[test]
fn a_frame_of_over_1_mb_with_refs_at_both_ends() {
    let module = parse(
        "extern c func collect()
         layout Box { value: i64 }
         layout Wide { first: ref, padding: [i64; 140000], last: ref }
         func box(value: i64) -> ref {
             b = new Box
             store.i64 [b], value
             return b
         }
         func main() -> i64, i64 {
             slot wide: Wide
             store.ref [&wide + Wide.first], (call @box(1))
             try body, catch caught
         body:
             throw (call @box(2))
         caught:
             store.ref [&wide + Wide.last], (exception)
             call @collect()
             store.ref [&wide + Wide.first], (load.ref [&wide + Wide.first])
             leave done
         done:
             first = load.ref [&wide + Wide.first]
             last = load.ref [&wide + Wide.last]
             return (load.i64 [first]), (load.i64 [last])
         }",
    );
    assert_eq!(agreed_output(&module, &[], EVERY_STRESS), "1\n2\n");
}

//! Frames on both sides of each limit at which a prolog, an epilog or an access changes its form.

use rootwise::reference::GcStress;
use rootwise_fuzz::chosen_targets;

use crate::support::{Built, options, parse, runtime};

/// A program that sums boxes: a 1 that comes as a stack argument and is kept at both ends of a slot
/// of `words` words, and `live` 100s that are kept in variables across a call.
fn program(words: u32, live: usize) -> String {
    let names = |prefix, count| (0..count).map(move |n| format!("{prefix}{n}"));
    let boxes = names("r", live).map(|name| format!("{name} = call @box(100)\n"));
    let sums = names("r", live).map(|name| format!("sum = add sum, (load.i64 [{name}])\n"));
    let (boxes, sums): (String, String) = (boxes.collect(), sums.collect());
    let last = 8 * (words - 1);
    let fields =
        if words > 1 { format!("first: ref, last: ref at {last}") } else { "only: ref".into() };
    format!(
        "extern c func collect()
         layout Box {{ value: i64 }}
         layout Slot {{ {fields} }}
         func box(value: i64) -> ref {{
             b = new Box
             store.i64 [b], value
             return b
         }}
         func subject({padding}: i64, object: ref) -> i64 {{
             slot s: Slot
             store.ref [&s], object
             store.ref [&s + {last}], object
             {boxes}
             call @collect()
             sum = add (load.i64 [(load.ref [&s])]), (load.i64 [(load.ref [&s + {last}])])
             {sums}
             return sum
         }}
         func main() -> i64 {{
             return (call @subject(0, 0, 0, 0, 0, 0, 0, 0, (call @box(1))))
         }}",
        padding = names("p", 8).collect::<Vec<_>>().join(": i64, "),
    )
}

#[test]
fn frames_straddle_each_limit() {
    // In bytes. Saves and spills move a frame's size by up to 160, so the sizes start well below.
    let limits = [0, 128, 256, 512, 2048, 4096, 8192, 32768, 65536, 1 << 24];
    for limit in limits {
        let below: &[u32] = if limit == 0 { &[0] } else { &[15, 14, 5, 4, 3, 2, 1, 0] };
        for (words, live) in
            below.iter().flat_map(|less| [0, 1, 2, 13].map(|live| (limit / 8 + 1 - less, live)))
        {
            let module = parse(&program(words, live));
            let expected = format!("{}\n", 2 + 100 * live);
            // Stepping through the probes of the largest frames would take long.
            let stress = if limit < 1 << 24 { GcStress::Instruction } else { GcStress::Safepoint };
            for &target in chosen_targets() {
                let output = Built::new(&module, options(target), runtime(Some(stress))).run(&[]);
                assert_eq!(output, expected, "{target}: {words} words and {live} refs");
            }
        }
    }
}

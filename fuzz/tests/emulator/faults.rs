//! Faults that have lost roots in production compilers, planted in our output. The verifier and GC
//! stress must each catch them.

use rootwise::gcinfo::{Encoder, GcMap};
use rootwise::reference::GcStress;
use rootwise::verify::{HoleKind, Verifier};
use rootwise::{Code, Features};
use rootwise_fuzz::chosen_targets;

use crate::support::{Built, options, parse, runtime};

fn holes(code: &Code) -> Vec<HoleKind> {
    let facts = code.facts.as_ref().expect("the verifier is on");
    let holes = Verifier::new().verify(&code.bytes, &code.gc_info, facts).unwrap();
    holes.iter().map(|hole| hole.kind).collect()
}

/// The old object's only root is the result of an exchange, and the map learns of it only at the
/// next call.
#[test]
fn an_atomic_result_that_is_reported_late() {
    let module = parse(
        "extern c func collect()
         layout Box { value: i64 }
         global cell: ref
         func take(n: i64) -> i64 {
             old = exchange.ref [@cell], null
             n = mul (mul n, n), n
             call @collect()
             return (add n, (load.i64 [old]))
         }
         func main() -> i64 {
             object = new Box
             store.i64 [object], 34
             store.ref [@cell], object
             return (call @take(2))
         }",
    );
    for &target in chosen_targets() {
        for features in [Features::NONE, Features::ALL] {
            let mut options = options(target);
            options.features = features;
            let mut built = Built::new(&module, options, runtime(Some(GcStress::Instruction)));
            assert_eq!(built.run(&[]), "42\n");

            let take = &mut built.code[0];
            let mut map = GcMap::decode(&take.gc_info).unwrap();
            let call = map.safepoints[0].offset;
            map.changes.iter_mut().for_each(|change| change.offset = change.offset.max(call));
            take.gc_info.clear();
            Encoder::new().encode(&map, &mut take.gc_info).unwrap();

            assert_eq!(holes(take), [HoleKind::StaleReported], "{target}");
            let output = built.run(&[]);
            assert!(output.starts_with("error") && output.contains("`take`"), "{target}: {output}");
        }
    }
}

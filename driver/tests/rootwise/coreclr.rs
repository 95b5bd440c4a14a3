//! The compiler's own maps, written as CoreCLR's blobs and judged by the verifier.

use rootwise::gcinfo::coreclr::{self, Header};
use rootwise::gcinfo::{EncodeError, Encoder, GcMap, Kind, Location};
use rootwise::ir::generate::Generator;
use rootwise::verify::Verifier;
use rootwise::{Code, Compiler, Interruptible, Target};

use crate::hosts::Varied;
use crate::support::modes_of_every_target;

/// Generated functions and their maps, for hosts whose routines are C functions, that need
/// plain frames and that set no limit to the stack. Our riscv64 code has compressed instructions, which the format predates.
fn functions(seeds: u64) -> Vec<(Code, GcMap)> {
    let modes = modes_of_every_target().filter(|options| options.target != Target::Riscv64);
    let mut compilers: Vec<_> = modes.map(|it| (it.interruptible, Compiler::new(it))).collect();
    let mut functions = Vec::new();
    for (seed, turn) in (0..seeds).zip((0..compilers.len()).cycle()) {
        let module = Generator::default().seeded(seed);
        let answers = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        let required = 1 << 7 | 1 << 14 | 1 << 16 | 1 << 21 | 1 << 27;
        let host = Varied(answers & !(1 | 1 << 4) | required, &module);
        let (interruptible, compiler) = &mut compilers[turn];
        for code in compiler.compile_module(&module, &host).unwrap() {
            let map = GcMap::decode(&code.gc_info).unwrap();
            let is_whole = map.funclets.is_empty() || *interruptible == Interruptible::Full;
            // A funclet's words count from its stack pointer, which such a call moves.
            let mut callees =
                code.facts.iter().flat_map(|it| &it.funclets).flat_map(|it| &it.callees);
            let pops = callees.any(|callee| callee.popped > 0);
            if is_whole && !pops {
                functions.extend(disguise(map).map(|map| (code, map)));
            }
        }
    }
    functions
}

/// Most generated functions have tagged roots, which the format lacks. They travel as pinned
/// byrefs, unless the function pins more than refs.
fn disguise(mut map: GcMap) -> Option<GcMap> {
    let mut has = |kind| replace_kind(&mut map, kind, kind);
    let is_ambiguous = has(PINNED_BYREF) || has((Kind::Tagged, true));
    replace_kind(&mut map, TAGGED, PINNED_BYREF);
    (!is_ambiguous).then_some(map)
}

const TAGGED: (Kind, bool) = (Kind::Tagged, false);
const PINNED_BYREF: (Kind, bool) = (Kind::Interior, true);

/// Whether any root had that kind and pinning.
fn replace_kind(map: &mut GcMap, from: (Kind, bool), to: (Kind, bool)) -> bool {
    let tracked = map.changes.iter_mut().map(|it| (&mut it.root.kind, &mut it.root.pinned));
    let roots = tracked.chain(map.untracked.iter_mut().map(|it| (&mut it.kind, &mut it.pinned)));
    let mut found = false;
    for (kind, pinned) in roots.filter(|(kind, pinned)| (**kind, **pinned) == from) {
        ((*kind, *pinned), found) = (to, true);
    }
    map.funclets.iter_mut().fold(found, |found, it| replace_kind(&mut it.map, from, to) | found)
}

fn blob(map: &GcMap) -> Result<Vec<u8>, EncodeError> {
    let mut bytes = Vec::new();
    coreclr::Encoder::default().encode(map, &Header::default(), &mut bytes).map(|()| bytes)
}

/// The verifier's first objection to a blob, if it has any.
fn objection(code: &Code, shape: &GcMap, blob: &[u8]) -> Option<String> {
    let judge = || -> Result<_, Box<dyn std::error::Error>> {
        let mut gc_info = Vec::new();
        let mut map = coreclr::decode(shape.arch, blob)?.in_shape_of(shape)?;
        replace_kind(&mut map, PINNED_BYREF, TAGGED);
        Encoder::new().encode(&map, &mut gc_info)?;
        Ok(Verifier::new().verify(&code.bytes, &gc_info, code.facts.as_ref().unwrap())?)
    };
    judge().map_or_else(
        |error| Some(error.to_string()),
        |holes| holes.first().map(|it| it.to_string()),
    )
}

#[test]
fn what_the_runtime_would_read_verifies() {
    let mut kinds = [0; 3];
    for (code, map) in functions(140) {
        let blob = blob(&map).unwrap_or_else(|error| panic!("{error}: {map:?}"));
        assert_eq!(objection(&code, &map, &blob), None);
        kinds
            [usize::from(!map.interruptible.is_empty()) + usize::from(!map.funclets.is_empty())] +=
            1;
    }
    assert!(kinds.iter().all(|&count| count > 30), "partial, full, with funclets: {kinds:?}");
}

/// The shape stays right throughout, so only the blob can show the damage.
#[test]
fn a_damaged_blob_is_caught() {
    type Damage = fn(&mut GcMap) -> bool;
    let damages: [(&str, Damage); 5] = [
        ("no tracked roots", |map| {
            map.changes.drain(..).any(|it| matches!(it.root.location, Location::Stack { .. }))
        }),
        ("no slots", |map| map.untracked.pop().is_some()),
        ("a funclet with no roots", |map| {
            let changes = map.funclets.iter_mut().flat_map(|it| it.map.changes.drain(..));
            changes.filter(|it| matches!(it.root.location, Location::Stack { .. })).count() > 0
        }),
        ("a call left out", |map| map.interruptible.is_empty() && map.safepoints.pop().is_some()),
        ("an interruptible prolog", |map| {
            map.interruptible.first_mut().is_some_and(|range| std::mem::take(&mut range.start) > 0)
        }),
    ];
    let (functions, mut rng) = (functions(42), fastrand::Rng::with_seed(0));
    for (name, damage) in damages {
        let mut tried = 0;
        for (code, shape) in &functions {
            let mut damaged = shape.clone();
            if damage(&mut damaged)
                && let Ok(blob) = blob(&damaged)
            {
                assert!(objection(code, shape, &blob).is_some(), "{name}: {shape:?}");
                tried += 1;
            }
        }
        assert!(tried >= 3, "{name}: {tried}");
    }

    // A flipped bit may be padding, or may only lengthen a root's life.
    let is_caught = |(code, shape): &&(Code, GcMap)| {
        let mut blob = blob(shape).unwrap();
        let byte = rng.usize(..blob.len());
        blob[byte] ^= 1 << rng.u32(..8);
        objection(code, shape, &blob).is_some()
    };
    let caught = functions.iter().filter(is_caught).count();
    assert!(4 * caught > 3 * functions.len(), "{caught} of {}", functions.len());
}

//! The `gcinfo` target.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use arbitrary::{Arbitrary, Unstructured};
use rootwise::gcinfo::{Activation, GcInfo, GcMap};
use rootwise::reference::ReferenceHost;
use rootwise::verify::Verifier;
use rootwise::{Code, Compiler};

use crate::Settings;
use crate::maps::{encode, roots_at};

/// Random maps must survive encoding. Arbitrary bytes must be refused or read consistently. Damaged
/// code and GC info must not make the verifier panic or hang. The first byte chooses which.
pub fn gcinfo(input: &[u8]) {
    let Some((choice, input)) = input.split_first() else { return };
    match choice % 3 {
        0 => round_trip(input),
        1 => read(input),
        _ => verify_damaged(input),
    }
}

fn round_trip(input: &[u8]) {
    let map = GcMap::arbitrary(&mut Unstructured::new(input)).expect("any bytes will do");
    let bytes = encode(&map).expect("a generated map is well formed");
    assert_lookups_agree(&map, &bytes);
    let decoded = GcMap::decode(&bytes).expect("the encoder wrote it");
    assert_eq!(encode(&decoded), Ok(bytes), "{map:?}");
}

fn read(bytes: &[u8]) {
    let Ok(info) = GcInfo::parse(bytes) else { return };
    match GcMap::decode(bytes) {
        Ok(map) if map.untracked.iter().all(|run| run.words < 1000) => {
            assert_lookups_agree(&map, bytes);
        }
        // A stack walker reads without decoding first.
        _ => {
            for offset in [0, info.code_len() / 2, info.code_len()] {
                if let Ok(Some(live)) = info.lookup(offset, Activation::Caller) {
                    let _refusal = live.for_each(|_| ());
                }
            }
        }
    }
}

/// Compares the bytes with the model, at a sample of the offsets where something changes.
fn assert_lookups_agree(map: &GcMap, bytes: &[u8]) {
    let info = GcInfo::parse(bytes).expect("it decodes");
    assert_eq!(
        (info.arch(), info.code_len(), info.frame()),
        (map.arch, map.code_len, Ok(map.frame))
    );
    let offsets: BTreeSet<u32> = (map.changes.iter().map(|change| change.offset))
        .chain(map.safepoints.iter().map(|safepoint| safepoint.offset))
        .chain(map.interruptible.iter().flat_map(|range| [range.start, range.end]))
        .collect();
    for &near in offsets.iter().step_by(offsets.len() / 8 + 1) {
        let before = near.saturating_sub(map.arch.code_unit());
        for (offset, activation) in
            [(before, Activation::Active), (near, Activation::Active), (near, Activation::Caller)]
        {
            let found = info.lookup(offset, activation).expect("it decodes").map(|live| {
                let mut roots = BTreeSet::new();
                live.for_each(|root| _ = roots.insert(root)).expect("it decodes");
                roots
            });
            assert_eq!(found, roots_at(map, offset, activation), "at {offset} of {map:?}");
        }
    }
}

/// Some correct functions.
static FUNCTIONS: LazyLock<Vec<Code>> = LazyLock::new(|| {
    let compile = |seed| {
        let settings = Settings::rotating(seed);
        let module = settings.generator().seeded(seed);
        let host = ReferenceHost::new(&module, &settings.runtime(None)).expect("it is generated");
        Compiler::new(settings.compiler()).compile_module(&module, &host).expect("it is generated")
    };
    (0..24).flat_map(compile).filter(|code| code.bytes.len() < 3000).collect()
});

/// The input picks a function, and then is a list of edits of four bytes each.
fn verify_damaged(input: &[u8]) {
    let Some((&which, edits)) = input.split_first() else { return };
    let function = &FUNCTIONS[usize::from(which) % FUNCTIONS.len()];
    let facts = function.facts.as_ref().expect("the verifier was on");
    let mut parts = [function.bytes.clone(), function.gc_info.clone()];
    let mut is_only_cut = true;
    for &[how, low, high, byte] in edits.as_chunks().0 {
        let part = &mut parts[usize::from(how & 1)];
        let Some(at) = usize::from(u16::from_le_bytes([low, high])).checked_rem(part.len()) else {
            continue;
        };
        let how = how >> 1 & 7;
        is_only_cut &= how == 0;
        match how {
            0 => part.truncate(at),
            1 => part.insert(at, byte),
            2 | 3 => part[at] = byte,
            _ => part[at] ^= 1 << (byte % 8),
        }
    }

    let [code, gc_info] = &parts;
    let verdict = Verifier::new().verify(code, gc_info, facts);
    let code_len = GcInfo::parse(&function.gc_info).expect("it is correct").code_len() as usize;
    if is_only_cut && (code.len() < code_len || gc_info.len() < function.gc_info.len()) {
        assert!(verdict.is_err(), "truncated input gave {verdict:?}");
    }
    match verdict {
        Ok(holes) => assert!(holes.iter().all(|hole| !hole.to_string().is_empty())),
        Err(error) => assert!(!error.to_string().is_empty()),
    }
}

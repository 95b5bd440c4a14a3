//! The `gcinfo` target.

mod coreclr;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use arbitrary::{Arbitrary, Unstructured};
use rootwise::gcinfo::{Activation, GcInfo, GcMap};
use rootwise::reference::ReferenceHost;
use rootwise::verify::Verifier;
use rootwise::{Code, Compiler};

use crate::Settings;
use crate::maps::{encode, first_handler, parts, roots_at};

/// In both formats, random maps must survive encoding, and arbitrary bytes must be refused or read
/// consistently. Damaged code and GC info must not make the verifier panic or hang. The first byte
/// chooses which.
pub fn gcinfo(input: &[u8]) {
    let Some((choice, input)) = input.split_first() else { return };
    match choice % 5 {
        0 => round_trip(input),
        1 => read(input),
        3 => coreclr::round_trip(input),
        4 => coreclr::read(input),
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
        Ok(map) if parts(&map).flat_map(|it| &it.2.untracked).all(|run| run.words < 1000) => {
            assert_lookups_agree(&map, bytes);
        }
        // A stack walker reads without decoding first.
        _ => {
            let funclets = (0..4).filter_map(|index| info.funclet(index).ok()).map(|it| it.info);
            funclets.chain([info]).for_each(|part| read_part(&info, &part));
        }
    }
}

/// Asks all that a walker and an unwinder do. Any answer will do, so long as it comes.
fn read_part(whole: &GcInfo<'_>, part: &GcInfo<'_>) {
    for offset in [0, part.code_len() / 2, part.code_len()] {
        if let Ok(Some(live)) = part.lookup(offset, Activation::Caller) {
            let _refusal = live.for_each(|_| ());
        }
        let _answers = (whole.part_at(offset), part.fault_stub(offset), part.position(offset));
        let mut next = part.inlined_at(offset).ok().flatten();
        while let Some(Ok(call)) = next.map(|index| part.inlined_call(index)) {
            let _length = part.callee_name(&call).map(Iterator::count);
            next = call.outer;
        }
        let mut next = part.first_handler(offset).ok().flatten();
        while let Some(Ok(handler)) = next.map(|index| whole.handler(index)) {
            next = handler.next.or(handler.outer);
        }
    }
}

/// Compares the bytes with the model, part by part.
fn assert_lookups_agree(whole: &GcMap, bytes: &[u8]) {
    let info = GcInfo::parse(bytes).expect("it decodes");
    for (handler, index) in whole.handlers.iter().zip(0..) {
        assert_eq!(info.handler(index), Ok(*handler));
    }
    for (funclet, start, map) in parts(whole) {
        for offset in (start..start + map.code_len).rev().step_by(map.code_len as usize / 2 + 1) {
            let part = info.part_at(offset).expect("it decodes");
            assert_eq!(part.map(|it| (it.funclet, it.offset)), Some((funclet, start)));
        }
        let own = funclet.map_or(info, |index| info.funclet(index).expect("it decodes").info);
        assert_roots_agree(map, &own);
        assert_tables_agree(map, &own);
    }
}

/// At each row of each table, and just before it.
fn assert_tables_agree(map: &GcMap, info: &GcInfo<'_>) {
    assert_eq!(info.unfinished(), map.unfinished);
    for stretch in &map.inlining.stretches {
        assert_eq!(info.inlined_at(stretch.offset), Ok(stretch.call));
    }
    for (call, index) in map.inlining.calls.iter().zip(0..) {
        assert_eq!(info.inlined_call(index).as_ref(), Ok(call));
    }
    let rows = (map.protected.iter().flat_map(|it| [it.range.start, it.range.end]))
        .chain(map.faults.iter().map(|fault| fault.offset))
        .chain(map.positions.iter().map(|call| call.offset));
    for offset in rows.flat_map(|offset| [offset, offset.saturating_sub(1)]) {
        let stub = map.faults.iter().find(|it| it.offset == offset).map(|it| it.stub);
        let position = map.positions.iter().find(|it| it.offset == offset).map(|it| it.position);
        assert_eq!(
            [info.first_handler(offset), info.fault_stub(offset), info.position(offset)],
            [first_handler(map, offset), stub, position].map(Ok),
            "at {offset} of {map:?}"
        );
    }
}

fn eventful_offsets(map: &GcMap) -> BTreeSet<u32> {
    (map.changes.iter().map(|change| change.offset))
        .chain(map.safepoints.iter().map(|safepoint| safepoint.offset))
        .chain(map.interruptible.iter().flat_map(|range| [range.start, range.end]))
        .collect()
}

/// At a sample of the offsets where something changes.
fn assert_roots_agree(map: &GcMap, info: &GcInfo<'_>) {
    assert_eq!(
        (info.arch(), info.code_len(), info.frame()),
        (map.arch, map.code_len, Ok(map.frame))
    );
    let offsets = eventful_offsets(map);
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
    (0..24).flat_map(compile).filter(|code| code.bytes.len() < 4000).collect()
});

/// The input picks a function, and then is a list of edits of four bytes each.
fn verify_damaged(input: &[u8]) {
    let Some((&which, edits)) = input.split_first() else { return };
    let function = &FUNCTIONS[usize::from(which) % FUNCTIONS.len()];
    let facts = function.facts.as_ref().expect("the verifier was on");
    let mut inputs = [function.bytes.clone(), function.gc_info.clone()];
    let mut is_only_cut = true;
    for &[how, low, high, byte] in edits.as_chunks().0 {
        let part = &mut inputs[usize::from(how & 1)];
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

    let [code, gc_info] = &inputs;
    let verdict = Verifier::new().verify(code, gc_info, facts);
    let map = GcMap::decode(&function.gc_info).expect("it is correct");
    let code_len = parts(&map).last().map_or(0, |(_, start, it)| start + it.code_len) as usize;
    if is_only_cut && (code.len() < code_len || gc_info.len() < function.gc_info.len()) {
        assert!(verdict.is_err(), "truncated input gave {verdict:?}");
    }
    match verdict {
        Ok(holes) => assert!(holes.iter().all(|hole| !hole.to_string().is_empty())),
        Err(error) => assert!(!error.to_string().is_empty()),
    }
}

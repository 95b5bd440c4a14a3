//! The `gcinfo` target's half for CoreCLR's format.

use std::collections::BTreeSet;

use arbitrary::{Arbitrary, Unstructured};
use rootwise::gcinfo::coreclr::{Blob, Encoder, Header, Sample, decode};
use rootwise::gcinfo::{Activation, Arch, EncodeError, GcMap};

use crate::maps::{self, roots_at};

/// A blob gives back its header; cut into parts or whole, it is written again as it was.
pub(super) fn round_trip(input: &[u8]) {
    let Sample { map, header, .. } =
        Sample::arbitrary(&mut Unstructured::new(input)).expect("any bytes will do");
    let bytes = encode(&map, &header).expect("a sample can be said");
    let decoded = decode(map.arch, &bytes).expect("the encoder wrote it");
    assert_eq!((decoded.header, decoded.len), (header, bytes.len()));
    assert_roots_agree(&decoded.map, &bytes);
    if map.funclets.is_empty() {
        assert_roots_agree(&map, &bytes);
    }
    let in_parts = decoded.in_shape_of(&map).expect("it is its own shape");
    for again in [&in_parts, &decoded.map] {
        assert_eq!(encode(again, &header).as_ref(), Ok(&bytes), "{map:?}");
    }
}

/// The first byte is the architecture.
pub(super) fn read(input: &[u8]) {
    let Some((&choice, bytes)) = input.split_first() else { return };
    let arch = [Arch::X64, Arch::Arm64, Arch::Riscv64][usize::from(choice % 3)];
    let Ok(blob) = Blob::parse(arch, bytes) else { return };
    let Ok(decoded) = decode(arch, bytes) else {
        // A stack walker reads without decoding first. Any answer will do, so long as it comes.
        for offset in (0..blob.code_len()).step_by(4 * (blob.code_len() as usize / 64 + 1)) {
            let _answer = blob.lookup(offset, Activation::Caller, |_| ());
        }
        return;
    };
    assert_roots_agree(&decoded.map, &bytes[..decoded.len]);
    maps::encode(&decoded.map).expect("our own format can say all that a blob does");
    // Each 64 units of a range take a pointer, however short the blob that names the range.
    if decoded.map.code_len < 1 << 20 {
        match encode(&decoded.map, &decoded.header) {
            Ok(again) => assert_eq!(decode(arch, &again).map(|it| it.map), Ok(decoded.map)),
            Err(error) => assert!(error.to_string().contains("outgoing area"), "{error}"),
        }
    }
}

fn encode(map: &GcMap, header: &Header) -> Result<Vec<u8>, EncodeError> {
    let mut bytes = Vec::new();
    Encoder::default().encode(map, header, &mut bytes).map(|()| bytes)
}

/// At a sample of the offsets where something changes, in a map of one part.
fn assert_roots_agree(map: &GcMap, bytes: &[u8]) {
    let blob = Blob::parse(map.arch, bytes).expect("it decodes");
    let offsets = super::eventful_offsets(map);
    for &near in offsets.iter().step_by(offsets.len() / 8 + 1) {
        for offset in [near.saturating_sub(4), near] {
            let mut roots = BTreeSet::new();
            let is_stop = blob.lookup(offset, Activation::Active, |root| _ = roots.insert(root));
            let found = is_stop.expect("it decodes").then_some(roots);
            assert_eq!(found, roots_at(map, offset, Activation::Active), "at {offset} of {map:?}");
        }
    }
}

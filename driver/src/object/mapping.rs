//! The *mapping symbols* of arm64 and riscv64, which tell instructions from data. A disassembler
//! heeds them, and so does a linker that patches instructions to avoid an erratum.

use std::ops::Range;

use rootwise_gcinfo::{DecodeError, GcInfo};

use crate::Code;

/// Where the instructions of each part are, with its veneers.
pub(super) fn instructions(code: &Code) -> Result<Vec<Range<usize>>, DecodeError> {
    let main = GcInfo::parse(&code.gc_info)?;
    let mut parts = vec![(0, main.code_len())];
    for index in 0..main.funclet_count()? {
        let funclet = main.funclet(index)?;
        parts.push((funclet.offset, funclet.offset + funclet.info.code_len()));
    }
    let limits = parts[1..].iter().map(|next| next.0).chain([u32::MAX]);
    let with_veneers = parts.iter().zip(limits).map(|(&(start, end), limit)| {
        // A veneer ends with a relocation, and data has none.
        let last =
            code.relocations[..code.relocations.partition_point(|it| it.offset < limit)].last();
        start as usize..last.map_or(end, |it| end.max(it.offset + it.kind.bytes())) as usize
    });
    Ok(with_veneers.collect())
}

/// The offset and name of each symbol, for a function with these instructions and this size.
pub(super) fn symbols(
    text: &[Range<usize>],
    size: usize,
) -> impl Iterator<Item = (usize, &'static str)> {
    let limits = text[1..].iter().map(|next| next.start).chain([size]);
    text.iter().zip(limits).flat_map(|(part, limit)| {
        [(part.start, "$x")].into_iter().chain((part.end < limit).then_some((part.end, "$d")))
    })
}

/// Whether a tool could take a local symbol with this name for one of these. Both may have a suffix.
pub(super) fn is_reserved(name: &str) -> bool {
    name.starts_with("$x") || name.starts_with("$d")
}

//! Writing lists of roots.

use super::bits::BitWriter;
use crate::format::{CLASSES, Key, Span, order};

/// Writes the roots of a track, given in ascending order. Returns the registers among them.
pub(super) fn write_table<'k>(bits: &mut BitWriter, keys: &'k [Key]) -> &'k [Key] {
    let (regs, stack) = keys.split_at(keys.partition_point(|key| key.base().is_none()));

    let mut masks = [0; CLASSES];
    regs.iter().for_each(|key| masks[key.class()] |= 1 << key.rank());
    let classes = regs.last().map_or(0, |key| key.class() + 1);
    bits.number(classes as u64, 0);
    masks[..classes].iter().for_each(|&mask| bits.mask(mask, order::REG_MASK));

    bits.number(stack.len() as u64, 0);
    if !stack.is_empty() {
        let runs = stack.chunk_by(|a, b| a.0 + 1 == b.0);
        write_spans(bits, runs.map(|run| Span { first: run[0], len: run.len() as u64 }));
    }
    regs
}

/// Writes a section of stack roots, given as ascending spans that do not touch.
pub(super) fn write_spans(bits: &mut BitWriter, spans: impl Iterator<Item = Span>) {
    bits.section(|bits| {
        let mut previous: Option<Key> = None;
        for span @ Span { first, len } in spans {
            let alike =
                previous.filter(|end| (end.base(), end.class()) == (first.base(), first.class()));
            if previous.is_some() {
                bits.flag(alike.is_some());
            }
            if let Some(end) = alike {
                bits.number(first.0 - end.0 - 1, 0);
            } else {
                bits.fixed(first.base().expect("spans are on the stack") as u64, 2);
                bits.number(first.class() as u64, 0);
                bits.signed(first.word(), order::STACK_WORD);
            }
            bits.number(len - 1, 0);
            previous = Some(span.end());
        }
    });
}

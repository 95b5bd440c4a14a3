//! Reading lists of roots.

use super::bits::{Bits, Section};
use crate::arch::ones;
use crate::format::{CLASSES, Key, Span, TRACK_ROOTS, low_bits, order};
use crate::{DecodeError, MAX_UNTRACKED};

/// The roots of one track: registers, then stack words.
#[derive(Clone, Copy, Debug)]
pub(super) struct RootTable {
    /// For each class, the mask of its registers' ranks.
    regs: [u32; CLASSES],
    pub(super) reg_count: u32,
    pub(super) count: u32,
    stack: Section,
}

impl RootTable {
    #[inline(always)]
    pub(super) fn read(bits: &mut Bits<'_>) -> Result<Self, DecodeError> {
        let (mut regs, mut reg_count) = ([0; CLASSES], 0);
        let classes = bits.number(0);
        if classes > CLASSES as u64 {
            return Err(bits.corrupt("root class"));
        }
        for ranks in &mut regs[..classes as usize] {
            *ranks = bits.mask(order::REG_MASK)?;
            reg_count += ranks.count_ones();
        }
        let stack_count = bits.number(0);
        let stack = if stack_count > 0 { bits.section() } else { Section::default() };
        let count = u64::from(reg_count) + stack_count;
        if count > TRACK_ROOTS.into() {
            return Err(bits.corrupt("root count"));
        }
        bits.check()?;
        Ok(Self { regs, reg_count, count: count as u32, stack })
    }

    /// Visits the roots whose bits are set in `chosen`, but not the registers ranked in `hidden`.
    #[inline]
    pub(super) fn visit(
        &self,
        bytes: &[u8],
        mut chosen: u64,
        hidden: u32,
        mut visit: impl FnMut(Key),
    ) -> Result<(), DecodeError> {
        let mut in_regs = chosen & low_bits(self.reg_count);
        chosen = chosen.unbounded_shr(self.reg_count);
        // Two classes make one word, so refs and interior pointers need one loop between them.
        for (pair, &[low, high]) in self.regs.as_chunks().0.iter().enumerate() {
            let ranks = u64::from(low) | u64::from(high) << 32;
            for bit in ones(deposit(in_regs, ranks) & !(u64::from(hidden) * (1 << 32 | 1))) {
                visit(Key::reg(2 * pair + bit as usize / 32, bit % 32));
            }
            in_regs = in_regs.unbounded_shr(ranks.count_ones());
            if in_regs == 0 {
                break;
            }
        }
        if chosen == 0 {
            return Ok(());
        }
        let mut spans = Spans::new(bytes, self.stack);
        while chosen != 0 {
            let span = spans.next().unwrap_or(Err(DecodeError::Corrupt("root count")))?;
            let len = span.len as u32;
            ones(chosen & low_bits(len))
                .for_each(|word| visit(Key(span.first.0 + u64::from(word))));
            chosen = chosen.unbounded_shr(len);
        }
        Ok(())
    }
}

/// Spreads the low bits of `bits` over the set bits of `mask`.
#[inline(always)]
fn deposit(mut bits: u64, mut mask: u64) -> u64 {
    let mut spread = 0;
    // A fixed number of steps serves nearly every function, and its end is never mispredicted.
    loop {
        for _ in 0..6 {
            let lowest = mask & mask.wrapping_neg();
            spread |= lowest & (bits & 1).wrapping_neg();
            (bits, mask) = (bits >> 1, mask ^ lowest);
        }
        if bits == 0 || mask == 0 {
            return spread;
        }
    }
}

/// The runs of stack roots in a section. An error must end the iteration.
pub(super) struct Spans<'a> {
    bits: Bits<'a>,
    previous: Option<Span>,
    total: u64,
}

impl<'a> Spans<'a> {
    #[inline]
    pub(super) fn new(bytes: &'a [u8], section: Section) -> Self {
        Self { bits: Bits::new(bytes, section), previous: None, total: 0 }
    }

    #[inline(always)]
    fn read(&mut self) -> Result<Span, DecodeError> {
        let bits = &mut self.bits;
        bits.refill();
        let (base, class, word) = match self.previous.map(Span::end) {
            Some(end) if bits.flag() => {
                let base = end.base().unwrap_or_default() as u64;
                (base, end.class() as u64, end.word() + 1 + bits.number(0) as i64)
            }
            _ => (bits.fixed(2), bits.number(0), bits.signed(order::STACK_WORD)),
        };
        let len = bits.number(0) + 1;
        bits.check()?;

        self.total += len;
        let last = Key::stack(base, class, word + len as i64 - 1);
        let first = Key::stack(base, class, word)
            .filter(|&first| self.previous.is_none_or(|previous| previous.end() < first))
            .filter(|_| last.is_some() && self.total <= MAX_UNTRACKED.into())
            .ok_or(DecodeError::Corrupt("run of stack roots"))?;
        Ok(*self.previous.insert(Span { first, len }))
    }
}

impl Iterator for Spans<'_> {
    type Item = Result<Span, DecodeError>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        (!self.bits.unread().is_empty()).then(|| self.read())
    }
}

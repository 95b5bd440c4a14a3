//! Reading GC info in place.
//!
//! Nothing here allocates, locks, recurses or panics, and every loop consumes input or is bounded
//! by a constant of the format. So any bytes may be read, and from a signal handler.

pub(crate) mod bits;
#[cfg(feature = "alloc")]
mod decode;
mod frame;
mod handlers;
mod inlined;
mod roots;
mod table;
mod track;

use self::bits::{Bits, Section};
pub use self::handlers::Part;
use self::roots::{RootTable, Spans};
use self::track::Track;
use crate::format::{ARCHES, GapCode, HAS_TABLES, Key, Stops, TableId, Tuning, order};
use crate::{Arch, DecodeError, Frame, Root, VERSION};

/// One function's encoded GC info, read in place. It describes the main part, and gives each
/// [funclet](Self::funclet) a `GcInfo` of its own.
///
/// Each method reads only the bits that it needs, so any of them may be the first to find damage.
#[derive(Clone, Copy, Debug)]
pub struct GcInfo<'a> {
    header: Header<'a>,
    frame: Section,
    untracked: Section,
    first_track: u64,
    /// In code units.
    unfinished: Option<u32>,
    tables: Section,
    last_table: TableId,
}

/// The bytes, and what every part of them depends on.
#[derive(Clone, Copy, Debug)]
struct Header<'a> {
    bytes: &'a [u8],
    arch: Arch,
    code_units: u32,
    stops: Stops,
    gaps: &'static GapCode,
}

impl<'a> Header<'a> {
    #[inline]
    fn bits_from(&self, start: u64) -> Bits<'a> {
        Bits::new(self.bytes, Section::rest(self.bytes, start))
    }
}

/// Why a frame is at the offset that is looked up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activation {
    /// The thread was stopped here: the offset is that of the next instruction to execute.
    Active,
    /// A call is in progress: the offset is its return address, and its results do not exist yet.
    Caller,
}

impl<'a> GcInfo<'a> {
    /// Reads the header of the GC info at the start of `bytes`, in constant time. Other data may
    /// follow the GC info.
    #[inline(always)]
    pub fn parse(bytes: &'a [u8]) -> Result<Self, DecodeError> {
        let mut bits = Bits::new(bytes, Section::rest(bytes, 0));
        let version = bits.number(0) + 1;
        if version != VERSION.into() {
            bits.check()?;
            return Err(DecodeError::UnknownVersion(version));
        }
        let number = bits.number(0);
        let has_tables = number == HAS_TABLES;
        let number = if has_tables { bits.number(0) } else { number };
        let arch = usize::try_from(number).ok().and_then(|number| ARCHES.get(number));
        let arch = *arch.ok_or_else(|| bits.corrupt("architecture"))?;
        Self::parse_part(bytes, bits, arch, has_tables, TableId::FuncletMaps)
    }

    #[inline(always)]
    fn parse_part(
        bytes: &'a [u8],
        mut bits: Bits<'a>,
        arch: Arch,
        has_tables: bool,
        last_table: TableId,
    ) -> Result<Self, DecodeError> {
        let code_units = bits.number(order::CODE_LEN);
        if code_units * u64::from(arch.code_unit()) > u32::MAX.into() {
            return Err(bits.corrupt("code length"));
        }
        let (frame, untracked) = (bits.section(), bits.section());
        let stops = Stops { safepoints: bits.flag(), ranges: bits.flag() };
        let (mut unfinished, mut tables) = Default::default();
        if has_tables {
            unfinished = match bits.number(0).checked_sub(1) {
                Some(units) if units > code_units => return Err(bits.corrupt("unfinished")),
                units => units.map(|units| units as u32),
            };
            tables = bits.section();
        }
        bits.check()?;

        let gaps = Tuning::of(arch).gaps(stops);
        let header = Header { bytes, arch, code_units: code_units as u32, stops, gaps };
        let first_track = bits.unread().start;
        Ok(Self { header, frame, untracked, first_track, unfinished, tables, last_table })
    }

    /// The architecture of the code.
    pub fn arch(&self) -> Arch {
        self.header.arch
    }

    /// The length of this part's code, in bytes.
    pub fn code_len(&self) -> u32 {
        self.header.code_units * self.arch().code_unit()
    }

    /// The frame at every stopping place.
    pub fn frame(&self) -> Result<Frame, DecodeError> {
        frame::read(Bits::new(self.header.bytes, self.frame), self.arch())
    }

    /// The roots that are live at `offset`, or `None` if that is not a stopping place.
    #[inline(always)]
    pub fn lookup(
        &self,
        offset: u32,
        activation: Activation,
    ) -> Result<Option<LiveRoots<'a>>, DecodeError> {
        let shift = self.arch().code_unit().ilog2();
        let target = offset >> shift;
        if target << shift != offset || target > self.header.code_units || !self.header.stops.any()
        {
            return Ok(None);
        }
        let track = Track::first(self.header, self.first_track)?;
        let found = track.find(target.into())?;
        let hidden = match (found.safepoint, activation) {
            (None, _) if !found.in_range => return Ok(None),
            (Some(results), Activation::Caller) => results,
            _ => 0,
        };
        let mut roots = LiveRoots {
            header: self.header,
            untracked: self.untracked,
            target,
            hidden,
            is_safepoint: found.safepoint.is_some(),
            in_range: found.in_range,
            roots: track.roots,
            live: found.live,
            next_track: track.next(),
        };
        if self.unfinished == Some(target) {
            (roots.untracked, roots.live, roots.next_track) = (Section::default(), 0, None);
        }
        Ok(Some(roots))
    }
}

/// The roots that are live at one stopping place.
#[derive(Clone, Copy, Debug)]
pub struct LiveRoots<'a> {
    header: Header<'a>,
    untracked: Section,
    /// The offset, in code units.
    target: u32,
    /// The ranks of the registers that await a call's results.
    hidden: u32,
    is_safepoint: bool,
    in_range: bool,
    /// The first track's roots and live set. Other tracks are searched as they are visited.
    roots: RootTable,
    live: u64,
    next_track: Option<u64>,
}

impl LiveRoots<'_> {
    /// Whether the stopping place is the return address of a call that can collect.
    pub fn is_safepoint(&self) -> bool {
        self.is_safepoint
    }

    /// Whether the stopping place lies in an interruptible range.
    pub fn is_interruptible(&self) -> bool {
        self.in_range
    }

    /// Calls `visit` once for each live root: registers first, then tracked stack words, then
    /// untracked ones. Damaged GC info may give an error after some roots have been visited.
    #[inline]
    pub fn for_each(&self, mut visit: impl FnMut(Root)) -> Result<(), DecodeError> {
        let Header { bytes, arch, .. } = self.header;
        let tuning = Tuning::of(arch);
        let mut visit = |key: Key| visit(key.root(tuning));
        self.roots.visit(bytes, self.live, self.hidden, &mut visit)?;
        let mut next = self.next_track;
        while let Some(start) = next {
            next = visit_track(self.header, start, self.target, self.hidden, &mut visit)?;
        }
        if !self.untracked.is_empty() {
            for span in Spans::new(bytes, self.untracked) {
                span?.keys().for_each(&mut visit);
            }
        }
        Ok(())
    }
}

/// Visits the live roots of a track after the first, and returns where the next one starts.
#[cold]
fn visit_track(
    header: Header<'_>,
    start: u64,
    target: u32,
    hidden: u32,
    visit: &mut dyn FnMut(Key),
) -> Result<Option<u64>, DecodeError> {
    let track = Track::later(header, start)?;
    track.roots.visit(header.bytes, track.find(target.into())?.live, hidden, visit)?;
    Ok(track.next())
}

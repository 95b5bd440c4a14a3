//! Reading GC info in place.
//!
//! Nothing here allocates, locks, recurses or panics, and every loop consumes input or is bounded
//! by a constant of the format. So any bytes may be read, and from a signal handler.

mod bits;
#[cfg(feature = "alloc")]
mod decode;
mod frame;
mod roots;
mod track;

use self::bits::Bits;
use self::roots::Spans;
use self::track::Track;
use crate::format::{ARCHES, GapCode, Key, Stops, Tuning, order};
use crate::{Arch, DecodeError, Frame, Root, VERSION};

/// One function's encoded GC info, read in place.
///
/// Each method reads only the bits that it needs, so any of them may be the first to find damage.
#[derive(Clone, Copy, Debug)]
pub struct GcInfo<'a> {
    header: Header,
    frame: Bits<'a>,
    untracked: Bits<'a>,
    tracks: Bits<'a>,
}

#[derive(Clone, Copy, Debug)]
struct Header {
    arch: Arch,
    code_units: u32,
    stops: Stops,
    gaps: &'static GapCode,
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
    #[inline]
    pub fn parse(bytes: &'a [u8]) -> Result<Self, DecodeError> {
        let mut bits = Bits::new(bytes);
        let version = bits.number(0) + 1;
        if version != VERSION.into() {
            bits.check()?;
            return Err(DecodeError::UnknownVersion(version));
        }
        let arch = usize::try_from(bits.number(0)).ok().and_then(|number| ARCHES.get(number));
        let arch = *arch.ok_or_else(|| bits.corrupt("architecture"))?;
        let code_units = bits.number(order::CODE_LEN);
        if code_units * u64::from(arch.code_unit()) > u32::MAX.into() {
            return Err(bits.corrupt("code length"));
        }
        let (frame, untracked) = (bits.section(), bits.section());
        let stops = Stops { safepoints: bits.flag(), ranges: bits.flag() };
        bits.check()?;

        let gaps = Tuning::of(arch).gaps(stops);
        let header = Header { arch, code_units: code_units as u32, stops, gaps };
        Ok(Self { header, frame, untracked, tracks: bits })
    }

    /// The architecture of the code.
    pub fn arch(&self) -> Arch {
        self.header.arch
    }

    /// The length of the code, in bytes.
    pub fn code_len(&self) -> u32 {
        self.header.code_units * self.arch().code_unit()
    }

    /// The frame at every stopping place.
    pub fn frame(&self) -> Result<Frame, DecodeError> {
        frame::read(self.frame, self.arch())
    }

    /// The roots that are live at `offset`, or `None` if that is not a stopping place.
    #[inline]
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
        let track = Track::first(self.tracks, self.header)?;
        let found = track.find(target.into())?;
        let hidden = match (found.safepoint, activation) {
            (None, _) if !found.in_range => return Ok(None),
            (Some(results), Activation::Caller) => results,
            _ => 0,
        };
        let (arch, untracked) = (self.arch(), self.untracked);
        Ok(Some(LiveRoots { arch, target, hidden, track, live: found.live, untracked }))
    }
}

/// The roots that are live at one stopping place.
#[derive(Clone, Copy, Debug)]
pub struct LiveRoots<'a> {
    arch: Arch,
    /// The offset, in code units.
    target: u32,
    /// The ranks of the registers that await a call's results.
    hidden: u32,
    /// The first track and its live set. Any others are searched as they are visited.
    track: Track<'a>,
    live: u64,
    untracked: Bits<'a>,
}

impl LiveRoots<'_> {
    /// Calls `visit` once for each live root: registers first, then tracked stack words, then
    /// untracked ones. Damaged GC info may give an error after some roots have been visited.
    #[inline]
    pub fn for_each(&self, mut visit: impl FnMut(Root)) -> Result<(), DecodeError> {
        let tuning = Tuning::of(self.arch);
        let mut visit = |key: Key| {
            if key.base().is_some() || self.hidden >> key.rank() & 1 == 0 {
                visit(key.root(tuning));
            }
        };
        self.track.roots.visit(self.live, &mut visit)?;
        let mut next = self.track.next()?;
        while let Some(track) = next {
            track.roots.visit(track.find(self.target.into())?.live, &mut visit)?;
            next = track.next()?;
        }
        for span in Spans::new(self.untracked) {
            span?.keys().for_each(&mut visit);
        }
        Ok(())
    }
}

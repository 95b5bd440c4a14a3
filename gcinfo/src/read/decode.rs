//! Decoding GC info back to the owned model.

use alloc::vec::Vec;

use super::GcInfo;
use super::roots::Spans;
use super::track::Track;
use crate::arch::ones;
use crate::format::{Key, LiveRegs, Span, State, TableId, Tuning, low_bits};
use crate::{Change, DecodeError, Fault, Funclet, GcMap, Location, Position, Protected};
use crate::{Run, Safepoint, check};

impl GcMap {
    /// Decodes all of the GC info at the start of `bytes`, in memory proportional to its length.
    ///
    /// Success means that every lookup in these bytes succeeds and agrees with the map.
    /// What an [`Encoder`](crate::Encoder) wrote decodes to a canonical map, the same for all maps
    /// that answer every lookup alike and have the same safepoints and interruptible offsets:
    ///
    /// - Each change is at a stopping place and flips its root. At one offset, deaths come first.
    /// - Ranges are not empty and do not touch. Nor do runs of one base, kind and pinning.
    /// - A safepoint's results are only registers that hold a live root there.
    pub fn decode(bytes: &[u8]) -> Result<Self, DecodeError> {
        let info = GcInfo::parse(bytes)?;
        let mut map = Self::decode_part(&info)?;
        for index in 0..info.table::<7>(TableId::Handlers)?.len {
            map.handlers.push(info.handler(index)?);
        }
        for index in 0..info.funclet_count()? {
            let part = info.funclet(index)?;
            map.funclets.push(Funclet { offset: part.offset, map: Self::decode_part(&part.info)? });
        }
        // Searches need the tables in order, and their indices must name something.
        let mut parts = map.funclets.iter().map(|funclet| &funclet.map);
        parts
            .try_for_each(|part| check::check_tables(part, &map))
            .and_then(|()| check::check_tables(&map, &map))
            .and_then(|()| check::check_shared(&map))
            .map_err(|_| DecodeError::Corrupt("table"))?;
        Ok(map)
    }

    fn decode_part(info: &GcInfo<'_>) -> Result<Self, DecodeError> {
        let mut map =
            Self { code_len: info.code_len(), frame: info.frame()?, ..Self::new(info.arch()) };
        for span in Spans::new(info.header.bytes, info.untracked) {
            map.untracked.extend(run(span?, Tuning::of(map.arch)));
        }
        if info.header.stops.any() {
            map.decode_tracks(Track::first(info.header, info.first_track)?)?;
        }
        // Each track's changes are in order already, so this only merges tracks.
        map.changes.sort_by_key(|change| (change.offset, change.live));
        map.trim_results();
        map.decode_tables(info)?;
        Ok(map)
    }

    fn decode_tables(&mut self, info: &GcInfo<'_>) -> Result<(), DecodeError> {
        let unit = self.arch.code_unit();
        let bytes = |units: u32| units.checked_mul(unit).ok_or(DecodeError::Corrupt("table"));
        for [start, len, handler] in info.table(TableId::Protected)?.rows() {
            let end = start.checked_add(len).ok_or(DecodeError::Corrupt("table"))?;
            self.protected.push(Protected { range: bytes(start)?..bytes(end)?, handler });
        }
        for [offset, stub] in info.table(TableId::Faults)?.rows() {
            self.faults.push(Fault { offset: bytes(offset)?, stub: bytes(stub)? });
        }
        for [offset, position] in info.table(TableId::Positions)?.rows() {
            self.positions.push(Position { offset: bytes(offset)?, position });
        }
        self.inlining = info.decode_inlining()?;
        self.unfinished = info.unfinished();
        Ok(())
    }

    fn decode_tracks(&mut self, first: Track<'_>) -> Result<(), DecodeError> {
        let mut keys = Vec::new();
        let mut next = Some(first);
        while let Some(track) = next {
            let start = keys.len();
            track
                .roots
                .visit(track.header.bytes, low_bits(track.roots.count), 0, |key| keys.push(key))?;
            self.decode_track(&track, &keys[start..], start == 0)?;
            next = track.next().map(|start| Track::later(track.header, start)).transpose()?;
        }
        if keys.is_sorted_by(|a, b| a < b) {
            Ok(())
        } else {
            Err(DecodeError::Corrupt("root order"))
        }
    }

    /// Replays a track, and holds its checkpoints to what the replay finds.
    fn decode_track(
        &mut self,
        track: &Track<'_>,
        keys: &[Key],
        is_first: bool,
    ) -> Result<(), DecodeError> {
        let (tuning, unit) = (Tuning::of(self.arch), self.arch.code_unit());
        let spacing = track.header.stops.checkpoint_spacing();
        let mut cursor = track.start();
        let (mut recorded, mut results) = (State::default(), None);
        for index in 0..track.entry_count {
            if index > 0 && index % spacing == 0 {
                let stored = track.checkpoint(index / spacing - 1);
                if stored.state != cursor.state
                    || stored.bits.unread().start != cursor.bits.unread().start
                {
                    return Err(DecodeError::Corrupt("checkpoint"));
                }
            }
            let previous = cursor.state;
            track.advance(&mut cursor);
            if cursor.state.offset > (self.code_len / unit).into() {
                return Err(cursor.bits.corrupt("code offset"));
            }
            if cursor.state.offset != previous.offset {
                self.record(&mut recorded, previous, keys, is_first);
            } else if results.is_some() {
                return Err(cursor.bits.corrupt("entry after a safepoint"));
            }
            results = track.apply(&mut cursor);
            cursor.bits.check()?;
            if let Some(ranks) = results.filter(|_| is_first) {
                let offset = cursor.state.offset as u32 * unit;
                self.safepoints.push(Safepoint { offset, results: tuning.regs(ranks) });
            }
        }
        self.record(&mut recorded, cursor.state, keys, is_first);
        if cursor.state.in_range { Err(DecodeError::Corrupt("range")) } else { Ok(()) }
    }

    /// Records the net effect of all the entries at one offset, which have led to `state`.
    fn record(&mut self, recorded: &mut State, state: State, keys: &[Key], is_first: bool) {
        let offset = state.offset as u32 * self.arch.code_unit();
        let (deaths, births) = (recorded.live & !state.live, state.live & !recorded.live);
        for index in ones(deaths).chain(ones(births)) {
            let root = keys[index as usize].root(Tuning::of(self.arch));
            self.changes.push(Change { offset, root, live: state.live >> index & 1 != 0 });
        }
        if is_first && recorded.in_range != state.in_range {
            match self.interruptible.last_mut() {
                Some(range) if recorded.in_range => range.end = offset,
                _ => self.interruptible.push(offset..offset),
            }
        }
        *recorded = state;
    }

    /// Leaves in each safepoint's results only the registers that hold a live root there.
    fn trim_results(&mut self) {
        let tuning = Tuning::of(self.arch);
        let mut changes = self.changes.iter().peekable();
        let mut live = LiveRegs::default();
        for safepoint in &mut self.safepoints {
            while let Some(change) = changes.next_if(|change| change.offset <= safepoint.offset) {
                live.flip(Key::of(change.root, tuning));
            }
            safepoint.results = tuning.regs(tuning.ranks(safepoint.results) & live.ranks());
        }
    }
}

fn run(span: Span, tuning: &Tuning) -> Option<Run> {
    let root = span.first.root(tuning);
    let Location::Stack { base, offset } = root.location else { return None };
    Some(Run { base, offset, words: span.len as u32, kind: root.kind, pinned: root.pinned })
}

//! `--check`: decoding each function, encoding it again, and comparing.

use std::error::Error;
use std::io::{self, Write};

use rootwise::gcinfo::{Encoder, coreclr};

use super::{Decoded, Item};
use crate::exit::Exit;

#[derive(Default)]
pub(super) struct Checker {
    own: Encoder,
    coreclr: coreclr::Encoder,
    bytes: Vec<u8>,
    methods: u64,
    same_bytes: u64,
    mismatches: u64,
}

impl Checker {
    pub(super) fn check(&mut self, item: &Item<'_>, out: &mut dyn Write) -> io::Result<()> {
        self.methods += 1;
        match self.round_trip(item) {
            Ok(is_same) => self.same_bytes += u64::from(is_same),
            Err(cause) => {
                self.mismatches += 1;
                writeln!(out, "{}: {cause}", item.title())?;
            }
        }
        Ok(())
    }

    /// Whether even the bytes come back the same.
    fn round_trip(&mut self, item: &Item<'_>) -> Result<bool, Box<dyn Error>> {
        let before = item.decode()?;
        self.bytes.clear();
        match &before {
            Decoded::Own(map) => self.own.encode(map, &mut self.bytes)?,
            Decoded::Coreclr(blob) => {
                self.coreclr.encode(&blob.map, &blob.header, &mut self.bytes)?
            }
        }
        let after = Item { bytes: &self.bytes, ..*item }.decode()?;
        let header = |decoded: &Decoded| match decoded {
            Decoded::Own(_) => None,
            Decoded::Coreclr(blob) => Some(blob.header),
        };
        if (header(&before), before.map()) != (header(&after), after.map()) {
            return Err("it means something else once it is encoded again".into());
        }
        // GC info shows where it ends, so none is the start of another.
        Ok(item.bytes.starts_with(&self.bytes))
    }

    pub(super) fn conclude(self, out: &mut dyn Write) -> Result<(), Exit> {
        let Self { methods, same_bytes, mismatches, .. } = self;
        // Rounded down, so that 100% means all.
        if let Some(share) = (same_bytes * 10_000).checked_div(methods) {
            writeln!(
                out,
                "{same_bytes} have the same bytes ({}.{:02}%)",
                share / 100,
                share % 100
            )?;
        }
        writeln!(out, "{methods} methods, {mismatches} mismatches")?;
        if mismatches == 0 { Ok(()) } else { Err(Exit::Found) }
    }
}

//! Proves GC maps against the machine code that they describe.
//!
//! The verifier decodes a function's final bytes and its encoded GC info, and follows every path
//! with a collection at every stopping place. It shares no tables with a code generator, so it
//! checks code from any source that can state a few [`Facts`]: conventions, slot layouts and the
//! kind of each memory access.
//!
//! ```
//! use rootwise_gcinfo::facts::{Facts, Passing};
//! use rootwise_gcinfo::{Arch, Encoder, GcMap, Kind, Reg, RegSet};
//! use rootwise_verify::{HoleKind, Verifier};
//!
//! // A function that returns its argument, a ref: `mov rax, rdi; ret`.
//! let code = [0x48, 0x89, 0xf8, 0xc3];
//! let (rax, rdi) = (Reg::new(0), Reg::new(7));
//! let mut facts = Facts::default();
//! facts.convention.params.push((Passing::Reg(rdi), Some(Kind::Ref)));
//! facts.convention.results.push((rax, Some(Kind::Ref)));
//! facts.convention.clobbers = RegSet::from_iter([rax, rdi]);
//! (facts.convention.collects, facts.convention.returns) = (true, true);
//!
//! // Its map lets a thread stop anywhere, but has no roots.
//! let mut map = GcMap::new(Arch::X64);
//! map.code_len = 4;
//! map.interruptible.push(0..4);
//! let mut gc_info = Vec::new();
//! Encoder::new().encode(&map, &mut gc_info)?;
//!
//! let holes = Verifier::new().verify(&code, &gc_info, &facts)?;
//! assert_eq!((holes[0].kind, holes[0].offset), (HoleKind::Unreported, 0));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod claims;
mod code;
mod error;
mod flow;
mod handlers;
mod hole;
mod machine;
mod part;
mod report;
mod subject;
mod value;
mod words;

use std::fmt;
use std::ops::Range;

use rootwise_gcinfo::GcMap;
use rootwise_gcinfo::facts::Facts;

use crate::claims::Points;
use crate::code::{Blocks, Code, Isa};
pub use crate::error::Error;
use crate::flow::Flow;
use crate::handlers::{Handlers, Objection};
pub use crate::hole::{Hole, HoleKind};
use crate::machine::Machine;
use crate::part::Part;
use crate::report::{Findings, Listing};
use crate::subject::{Parent, Subject};
use crate::words::Forest;

/// The most holes that are reported for one function.
pub const MAX_HOLES: usize = 16;

type Names<'a> = &'a dyn Fn(Range<u32>) -> Option<String>;

/// Checks functions one after another, reusing its buffers.
#[derive(Default)]
pub struct Verifier {
    code: Code,
    blocks: Blocks,
    points: Points,
    forest: Forest,
    flow: Flow,
    handlers: Handlers,
}

impl Verifier {
    /// A verifier for any architecture: each function's GC info names its own.
    pub fn new() -> Self {
        Self::default()
    }

    /// Finds the holes in one function and its funclets, in the order of the code: one for each
    /// cause, and at most [`MAX_HOLES`]. No holes means that the GC info is right on every path.
    ///
    /// `code` is the instructions, as many bytes as `gc_info` says, and then any literals and jump
    /// tables; and then the same for each funclet. Relocations need not be applied. Any bytes and
    /// any facts may be given.
    pub fn verify(
        &mut self,
        code: &[u8],
        gc_info: &[u8],
        facts: &Facts,
    ) -> Result<Vec<Hole>, Error> {
        self.verify_with_names(code, gc_info, facts, &|_| None)
    }

    /// Like [`verify`](Self::verify), with symbols in the reports. `names` gets the offsets in `code`
    /// of an instruction that a report shows, and gives the symbol that it refers to, if any.
    pub fn verify_with_names(
        &mut self,
        code: &[u8],
        gc_info: &[u8],
        facts: &Facts,
        names: &dyn Fn(Range<u32>) -> Option<String>,
    ) -> Result<Vec<Hole>, Error> {
        let map = GcMap::decode(gc_info)?;
        let isa = Isa::of(map.arch)?;
        let parts = Part::all(code, &map, facts)?;
        let main = parts.clone().next().expect("a function has a main part");
        self.handlers.read(isa, &main, parts.clone())?;

        let mut holes = Vec::new();
        for part in parts {
            let found = self.verify_part(isa, &part, &main, names);
            holes.extend(found.map_err(|error| part.blame(error))?);
            if holes.len() >= MAX_HOLES {
                holes.truncate(MAX_HOLES);
                break;
            }
        }
        Ok(holes)
    }

    fn verify_part(
        &mut self,
        isa: &'static Isa,
        part: &Part<'_>,
        main: &Part<'_>,
        names: Names<'_>,
    ) -> Result<Vec<Hole>, Error> {
        self.code.translate(isa, part)?;
        self.blocks.find(&self.code, &part.facts.resumes)?;
        let parent = Parent::of(part, main, self.handlers.resumes_of(part))?;
        let subject = &Subject::new(isa, &self.code, &self.blocks, part, parent)?;
        self.forest.reset(subject.word_count());

        // GC info that contradicts itself or the facts is not worth following through the code.
        let mut findings = Findings::default();
        for Objection { offset, kind, sentence, .. } in self.handlers.objections(part) {
            findings.flat(*kind, self.code.inst_around(*offset), None, sentence.clone());
        }
        self.points.read(subject, &mut self.forest, &mut findings);
        if findings.is_empty() {
            let mut machine = Machine::new(subject, &self.points, &mut self.forest, &mut findings);
            self.flow.solve(&mut machine)?;
            if machine.findings.is_empty() {
                return Ok(Vec::new());
            }
            self.flow.replay(&mut machine)?;
        }
        Ok(report::explain(&findings, &Listing { subject, part, names }, &self.forest))
    }
}

impl fmt::Debug for Verifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Verifier").finish_non_exhaustive()
    }
}

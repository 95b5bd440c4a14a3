//! Annotated assembly. The instructions are decoded from the final bytes, so a listing shows what
//! will run.

pub mod chart;
mod labels;
mod lister;
mod places;

use std::collections::BTreeSet;
use std::fmt::{self, Display, Write};

use rootwise_gcinfo::{Change, GcMap, Handler};
use rootwise_ir::{Function, Value};

use self::chart::{Chart, Charter};
use self::labels::{Labels, block_name};
use self::lister::Lister;
use self::places::Places;
use crate::emit::{Assembly, Input};
use crate::parts::Parts;
use crate::{Code, Options, Reach, Relocation, Target};

/// One machine instruction, as [`Target::disassemble`] reads it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Disassembled {
    /// Where it starts.
    pub offset: u32,
    /// Its assembly, with [`TARGET`](Self::TARGET) in place of a PC-relative address.
    pub text: String,
    /// That address, from the start of the code.
    pub target: Option<u32>,
}

impl Disassembled {
    /// Stands for an address in [`text`](Self::text).
    pub const TARGET: &'static str = "\0";
}

/// A function's assembly, with its roots. Display it.
///
/// A `;` line between two instructions says what holds there: `+` and `-` for a root that becomes
/// live or dead, and `safepoint` with the tracked roots at a return address, the call's results last.
/// `|` marks an instruction before which no collection may start, and `; or` one that goes to a stub if
/// it faults.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Listing {
    text: String,
    /// Where each piece ends.
    pieces: Vec<(Highlight, usize)>,
    chart: Option<Box<Chart>>,
}

/// What a stretch of a [`Listing`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Highlight {
    /// Anything else. Only this holds line breaks.
    Plain,
    /// The name of the function or of a label, where it is defined.
    Label,
    /// A label or a symbol, where it is used.
    Address,
    /// The offset of an instruction or of data.
    Offset,
    /// The mark of an instruction before which no collection may start.
    NoGc,
    /// The first word of an instruction.
    Mnemonic,
    /// A register or a spill slot that holds a value. Only a charted listing tells these apart.
    #[doc(hidden)]
    Operand,
    /// A remark.
    Comment,
    /// The roots at a return address.
    Safepoint,
    /// A root that becomes live.
    Born,
    /// A root that dies.
    Died,
}

impl Listing {
    /// The text in order, with what each stretch of it is, for colouring.
    pub fn pieces(&self) -> impl Iterator<Item = (Highlight, &str)> {
        let mut start = 0;
        (self.pieces.iter())
            .map(move |&(piece, end)| (piece, &self.text[std::mem::replace(&mut start, end)..end]))
    }

    /// Where the values are, if [`Options::chart`] asked for that.
    #[doc(hidden)]
    pub fn chart(&self) -> Option<&Chart> {
        self.chart.as_deref()
    }

    fn put(&mut self, piece: Highlight, text: impl Display) -> &mut Self {
        write!(self.text, "{text}").expect("a string accepts any text");
        self.pieces.pop_if(|last| last.0 == piece && piece == Highlight::Plain);
        self.pieces.push((piece, self.text.len()));
        self
    }

    fn plain(&mut self, text: impl Display) -> &mut Self {
        self.put(Highlight::Plain, text)
    }

    fn label(&mut self, name: impl Display) {
        self.put(Highlight::Label, name).plain(":\n");
    }

    /// Starts a line between two instructions.
    fn remark(&mut self, piece: Highlight, text: impl Display) -> &mut Self {
        self.plain(format_args!("{:13}", "")).put(piece, format_args!("; {text}"))
    }

    fn comment(&mut self, text: impl Display) {
        self.remark(Highlight::Comment, text).plain('\n');
    }
}

impl Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// A listing in the making. Its offsets count from the function's start.
pub(crate) struct Draft {
    out: Listing,
    main_frame: u32,
    /// The name of each handler's funclet.
    handlers: Vec<String>,
    labels: Labels,
    places: Places,
    charter: Option<Charter>,
}

impl Draft {
    pub(crate) fn new<T: Target>(function: &Function, parts: &Parts, options: &Options) -> Self {
        let entries: Vec<_> = parts.funclet_entries().collect();
        let name = |handler: &Handler| block_name(function, entries[handler.funclet as usize]);
        Self {
            out: Listing::default(),
            main_frame: 0,
            handlers: parts.handlers().iter().map(name).collect(),
            labels: Labels::default(),
            places: Places::new::<T>(),
            charter: options.chart.then(Charter::default),
        }
    }

    /// Lists the last part of `code`, of whose changes a collector sees only the `reported`.
    pub(crate) fn add<T: Target>(
        &mut self,
        input: Input<'_, T>,
        assembly: &Assembly<T>,
        map: &GcMap,
        reported: &[Change],
        code: &Code,
    ) {
        let part = input.part;
        let own = code.relocations.partition_point(|found| found.offset < part.start);
        let thread_locals: Vec<_> = (code.relocations[own..].iter())
            .filter(|found| found.kind.reach() == Reach::ThreadLocal)
            .map(|found| found.offset - part.start)
            .collect();
        let text = &code.bytes[part.start as usize..][..assembly.buffer.veneers_end() as usize];
        let mut insts = T::disassemble(text, &thread_locals);
        for inst in &mut insts {
            inst.offset += part.start;
            inst.target = inst.target.map(|target| target.wrapping_add(part.start));
        }
        self.labels.name(input, assembly, &insts, code);
        if !part.is_funclet() {
            self.main_frame = map.frame.size;
        }
        self.places.base = input.frame.pointer();
        let operands = match &mut self.charter {
            Some(charter) => charter.add(input, assembly, map, &self.places, &insts),
            None => Vec::new(),
        };
        Lister { draft: self, part, assembly, map, reported, reported_live: BTreeSet::new(), code }
            .write(&insts, &operands);
    }

    /// `shared` has each value that has the register of another, and that other.
    pub(crate) fn finish(
        self,
        Code { symbol, bytes, gc_info, .. }: &Code,
        shared: impl Iterator<Item = (Value, Value)>,
    ) -> Listing {
        let (size, info, frame) = (bytes.len(), gc_info.len(), self.main_frame);
        let mut listing = Listing::default();
        listing.label(symbol);
        listing.comment(format_args!("{size} bytes of code, {info} of GC info, {frame} of frame"));
        self.out.pieces().for_each(|(piece, text)| _ = listing.put(piece, text));
        listing.chart = self.charter.map(|charter| Box::new(charter.finish(shared)));
        listing
    }
}

/// The relocation that touches the instruction with this index.
fn relocation<'a>(code: &'a Code, insts: &[Disassembled], index: usize) -> Option<&'a Relocation> {
    let is_before = |found: &Relocation| found.offset + found.kind.bytes() <= insts[index].offset;
    let next = code.relocations.partition_point(is_before);
    let end = insts.get(index + 1).map_or(u32::MAX, |inst| inst.offset);
    code.relocations.get(next).filter(|found| found.offset < end)
}

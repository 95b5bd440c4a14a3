//! What the verifier finds.

use std::fmt;

use rootwise_gcinfo::Location;

/// A way in which the code and its GC info disagree.
///
/// It displays as one sentence, followed by the instructions that matter.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Hole {
    /// What is wrong.
    pub kind: HoleKind,
    /// The index of the funclet at fault, or `None` for the main part.
    pub funclet: Option<u32>,
    /// The code offset at fault, from the start of that part. For a value that a map leaves out,
    /// this is the stopping place that lost it, not the instruction that later used it.
    pub offset: u32,
    /// The register or stack word at fault, if there is one. A stack word is given from the frame
    /// pointer if the frame has one, and else from the stack pointer.
    pub location: Option<Location>,
    /// The instructions that matter, by their offsets from the start of that part, and why each does.
    pub notes: Vec<(u32, String)>,
    pub(crate) report: String,
}

impl fmt::Display for Hole {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.report)
    }
}

/// The kinds of [`Hole`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum HoleKind {
    /// A pointer is left out of a map, and used afterwards.
    Unreported,
    /// A pointer that a call has just returned is left out of the map at the return address.
    UnreportedResult,
    /// An integer that depends on where an object is, such as a raw address or the allocation
    /// cursor, is carried across a stopping place.
    DerivedAcrossStop,
    /// A root holds no value of the program's, or lies outside the frame.
    JunkReported,
    /// A root holds an integer.
    ScalarReported,
    /// A root holds a pointer that an earlier map left out.
    StaleReported,
    /// A root is a stack word that may not have been written yet.
    UnwrittenReported,
    /// An interior pointer is reported as a ref.
    InteriorAsRef,
    /// A tagged word is reported as a plain pointer, or the reverse.
    WrongKindReported,
    /// One location is two roots, so the collector would update it twice.
    ReportedTwice,
    /// A pointer word of a pinned slot is reported, but not as pinned.
    Unpinned,
    /// A call that can collect has no safepoint.
    MissingSafepoint,
    /// A safepoint is not at a return address.
    StraySafepoint,
    /// A call that can collect, or a stopping place, lies where no collection may happen.
    CollectsInNoGc,
    /// The caller's value of a register is not where the frame description says, is not back at
    /// the return, or is overwritten in a reserved register.
    SavedRegister,
    /// The return address is not where the frame description or the return instruction expects.
    ReturnAddress,
    /// The stack pointer or frame pointer is not where the frame description or a convention says.
    StackPointer,
    /// An access to the stack misses the frame, or the part of it that the access belongs in.
    StrayAccess,
    /// A tail call is given what may be an address in the frame that it gives up.
    FrameAddressPassed,
    /// An instruction uses a location that holds no value of the program's.
    JunkUsed,
    /// A value is passed, returned, stored or converted as a kind that it is not.
    WrongKindUsed,
    /// The handlers or the protected ranges are not the program's, or a catch could resume a frame
    /// at code that is not that frame's.
    WrongHandler,
    /// A catch returns what may not be the address of one of its resumes.
    WrongResume,
    /// The fault table disagrees with the program's null checks, or a stub does not throw to the
    /// handler of its access.
    WrongFault,
    /// A funclet does not have its handler's convention, has untracked roots or makes a tail call.
    BadFunclet,
    /// The safepoint that is marked as unfinished has roots, or its frame may run again.
    Unfinished,
}

//! What protects a region.

/// One handler of a `try`. Each takes the next of its edges, after that of the body.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Clause {
    /// Catches the exceptions of a class, or all of them. What a class is, the host decides.
    Catch(Option<i64>),
    /// Catches those that a filter accepts. It takes two edges: the filter's, and then its own.
    Filter,
    /// Runs however the body is left.
    Finally,
    /// Runs if an exception leaves the body.
    Fault,
}

impl Clause {
    /// Its spelling in the text form.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Catch(_) => "catch",
            Self::Filter => "filter",
            Self::Finally => "finally",
            Self::Fault => "fault",
        }
    }

    /// How many edges it takes.
    pub const fn edges(self) -> usize {
        if matches!(self, Self::Filter) { 2 } else { 1 }
    }
}

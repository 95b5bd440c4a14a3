//! Accesses that other threads see whole, and the order in which they see them.

named_enum! {
    /// An indivisible access to aligned memory. All but a store give what the memory held before.
    #[non_exhaustive]
    Atomic {
        /// Reads it.
        Load = "atomic_load",
        /// Writes its operand.
        Store = "atomic_store",
        /// Writes its operand.
        Exchange = "exchange",
        /// Writes its second operand, if the memory held its first. It never fails otherwise.
        CompareExchange = "compare_exchange",
        /// Adds an integer, wrapping.
        Add = "atomic_add",
        /// Clears the bits that an integer lacks.
        And = "atomic_and",
        /// Sets the bits that an integer has.
        Or = "atomic_or",
    }
}

impl Atomic {
    /// How many operands it takes besides the address. The last is what it writes, or writes with.
    pub const fn operands(self) -> usize {
        match self {
            Self::Load => 0,
            Self::Store | Self::Exchange | Self::Add | Self::And | Self::Or => 1,
            Self::CompareExchange => 2,
        }
    }

    /// Whether it reads memory, and so has a result.
    pub const fn reads(self) -> bool {
        !matches!(self, Self::Store)
    }

    /// Whether it may write memory.
    pub const fn writes(self) -> bool {
        !matches!(self, Self::Load)
    }
}

named_enum! {
    /// How an atomic access or a fence is ordered with the accesses around it, as in C++20.
    Order {
        /// Not at all.
        Relaxed = "relaxed",
        /// Its read comes before all that follows it.
        Acquire = "acquire",
        /// Its write comes after all that precedes it.
        Release = "release",
        /// Both.
        AcquireRelease = "acq_rel",
        /// Both, and all threads agree on one order of such operations.
        Sequential = "seq_cst",
    }
}

impl Order {
    /// Whether it is at least [`Acquire`](Self::Acquire).
    pub const fn acquires(self) -> bool {
        matches!(self, Self::Acquire | Self::AcquireRelease | Self::Sequential)
    }

    /// Whether it is at least [`Release`](Self::Release).
    pub const fn releases(self) -> bool {
        matches!(self, Self::Release | Self::AcquireRelease | Self::Sequential)
    }

    /// Whether `op` can have this order: a load has nothing to release, nor a store to acquire.
    pub(crate) const fn suits(self, op: Atomic) -> bool {
        matches!(self, Self::Sequential)
            || (op.reads() || !self.acquires()) && (op.writes() || !self.releases())
    }
}

//! Random programs that are valid, end, and never fault: the input of the fuzzers.
//!
//! A program has a `func main()` that prints checksums of its results and its heap, so any two
//! correct runs print the same. It may then end in an uncaught exception. It exists to find GC
//! holes, so it keeps many pointers of every kind alive across calls, allocations and throws, and
//! then reads through them. Its host must have a way to throw, and three C functions:
//!
//! - `print_i64(i64)`, which must not collect;
//! - `collect()`;
//! - `call_back(code: i64, ref) -> ref`, which calls the `func(ref) -> ref` at `code`.
//!
//! Nothing is generated and then filtered. Each variable has a *kind*, a type with an invariant
//! such as "a byref just past four `u16`s", and every value of a kind is safe for every use of it.
//! So statements can be put in any order, under any control flow.
//!
//! ```
//! use rootwise_ir::generate::Generator;
//!
//! let generator = Generator::default();
//! let module = generator.seeded(7);
//! let expected = generator.evaluate(&module)?;
//! assert!(!expected.printed.is_empty() && expected.steps <= Generator::MAX_STEPS);
//! # Ok::<(), rootwise_ir::interpret::Stop>(())
//! ```

mod body;
mod choices;
mod constants;
mod evaluate;
mod interface;
mod kinds;
mod program;
mod prune;
mod reduce;
mod structs;
mod world;

use arbitrary::Unstructured;

pub use evaluate::Outcome;

use crate::Module;
use crate::host::TagScheme;
use choices::Choices;

/// Makes programs, evaluates them and reduces them, for one encoding of `tagged` words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Generator {
    tags: TagScheme,
}

/// For [`TagScheme::LOW_BITS`].
impl Default for Generator {
    fn default() -> Self {
        Self::new(TagScheme::LOW_BITS)
    }
}

impl Generator {
    /// The most instructions that a program executes. Most execute 500 to 3,000.
    pub const MAX_STEPS: u64 = 20_000;

    /// For a host that encodes `tagged` words as `tags`.
    pub fn new(tags: TagScheme) -> Self {
        Self { tags }
    }

    /// The program that `input` describes. Any input will do; a shorter one gives a simpler program.
    /// A typical program takes about 3 KiB.
    pub fn module(self, input: &[u8]) -> Module {
        let input = &mut Unstructured::new(input);
        let (module, steps) = program::program(&mut Choices::new(input), self.tags);
        // Budgets are checked between statements, so one huge statement could pass the limit.
        if steps > Self::MAX_STEPS { self.module(&[]) } else { module }
    }

    /// The program numbered `seed`. It is the same on every machine, but not in every release.
    pub fn seeded(self, seed: u64) -> Module {
        self.module(&choices::noise(seed))
    }
}

//! A random signature, and the values that cross it.

use std::fmt;

use fastrand::Rng;
use rootwise::ir::Type::{self, F32, F64, I32, I64, Ref};

const ANY: &[Type] = &[I32, I64, F32, F64, Ref];

/// The types that C can return two of, as a struct whose members have a word each.
const WIDE: [Type; 3] = [I64, F64, Ref];

pub(crate) struct Case {
    pub(crate) seed: u64,
    pub(crate) params: Vec<Value>,
    pub(crate) results: Vec<Value>,
    /// What compiled code keeps for itself across its call.
    pub(crate) kept: Vec<Value>,
    /// The size of a slot in each compiled function, which moves the stack arguments out of reach.
    pub(crate) slot_words: u32,
    /// Whether the compiled callee makes no call of its own.
    pub(crate) leaf: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Value {
    /// Its place in `given` and `seen`.
    pub(crate) index: usize,
    pub(crate) ty: Type,
    /// Its bits, with junk above them if it is narrow.
    pub(crate) word: u64,
    pub(crate) origin: Origin,
}

/// How compiled code comes by a value.
#[derive(Clone, Copy)]
pub(crate) enum Origin {
    Literal,
    Loaded,
    /// From the whole word, in an integer register.
    Converted,
}

impl Case {
    pub(crate) fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        // Lopsided mixes fill one register file and leave room in the other.
        let mixes: [&[Type]; 4] =
            [ANY, ANY, &[F32, F64, F32, F64, F32, I32], &[I32, I64, Ref, F32]];
        let mix = mixes[rng.usize(..mixes.len())];
        let params: Vec<_> = (0..rng.usize(..=34)).map(|_| mix[rng.usize(..mix.len())]).collect();
        let kept: Vec<_> = (0..rng.usize(..=32)).map(|_| ANY[rng.usize(..ANY.len())]).collect();
        // Any fifteen seeds in a row have every shape of result.
        let results = match seed as usize % 15 {
            n @ 0..9 => vec![WIDE[n / 3], WIDE[n % 3]],
            n => ANY.get(n - 9).into_iter().copied().collect(),
        };

        let mut indices = 0..;
        let [params, results, kept] = [params, results, kept].map(|types| {
            let numbered = types.into_iter().zip(&mut indices);
            numbered.map(|(ty, index)| Value::new(index, ty, &mut rng)).collect()
        });
        let slot_words = [0, 0, 0, 3, 600, 9000][rng.usize(..6)];
        Self { seed, params, results, kept, slot_words, leaf: rng.u8(..3) == 0 }
    }

    /// Every value, by index.
    pub(crate) fn values(&self) -> impl Iterator<Item = &Value> {
        self.params.iter().chain(&self.results).chain(&self.kept)
    }

    /// The end of the signature, from the arrow.
    pub(crate) fn result_types(&self) -> String {
        let arrow = if self.results.is_empty() { "" } else { " -> " };
        format!("{arrow}{}", list(&self.results, |value| value.ty))
    }
}

/// The signature, as the IR writes it.
impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({}){}", list(&self.params, |value| value.ty), self.result_types())
    }
}

impl Value {
    fn new(index: usize, ty: Type, rng: &mut Rng) -> Self {
        // Neither half of the word has every exponent bit set, so it is no NaN of either width.
        let word = rng.u64(..) & !(1 << 55 | 1 << 25);
        let origin = match rng.u8(..3) {
            _ if ty == Ref => Origin::Loaded,
            0 => Origin::Literal,
            1 => Origin::Loaded,
            _ => Origin::Converted,
        };
        Self { index, ty, word, origin }
    }

    /// Its variable, in either language.
    pub(crate) fn name(&self) -> String {
        format!("v{}", self.index)
    }

    /// What either language records for it.
    pub(crate) fn recorded(&self) -> u64 {
        match self.ty {
            I32 => (i64::from(self.word as i32) + i64::from(self.word as u32)).cast_unsigned(),
            F32 => f64::from(f32::from_bits(self.word as u32)).to_bits(),
            _ => self.word,
        }
    }
}

/// Some text for each value, with commas between.
pub(crate) fn list<T: ToString>(values: &[Value], text: impl Fn(&Value) -> T) -> String {
    values.iter().map(|value| text(value).to_string()).collect::<Vec<_>>().join(", ")
}

/// Some lines for each value.
pub(crate) fn lines(values: &[Value], text: impl Fn(&Value) -> String) -> String {
    values.iter().map(|value| text(value) + "\n").collect()
}

//! The options that a fuzzer varies.

use std::sync::LazyLock;
use std::{env, fmt, process};

use arbitrary::{Arbitrary, Unstructured};
use rootwise::ir::generate::Generator;
use rootwise::ir::host::TagScheme;
use rootwise::reference::{GcStress, RunOptions, Tagging};
use rootwise::{Feature, Features, Interruptible, Opt, Options, Target};

/// Each scheme, with its name on the command line.
const TAGS: [(&str, TagScheme); 3] = [
    ("low1", TagScheme::LOW_BITS),
    ("low0", TagScheme { ref_tag: 0, ..TagScheme::LOW_BITS }),
    ("nan", TagScheme::NAN_BOX),
];

/// The targets to test: all of them, unless the variable `ROOTWISE_TARGET` names one. If it names
/// none, this says so and ends the process.
pub fn chosen_targets() -> &'static [Target] {
    static CHOSEN: LazyLock<Vec<Target>> = LazyLock::new(|| {
        let Some(name) = env::var_os("ROOTWISE_TARGET").filter(|name| !name.is_empty()) else {
            return Target::ALL.to_vec();
        };
        vec![name.to_string_lossy().parse().unwrap_or_else(|error| {
            eprintln!("error: ROOTWISE_TARGET: {error}");
            process::exit(2)
        })]
    });
    &CHOSEN
}

/// How one program is compiled. Displays as the flags of the `rootwise` command.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    target: Target,
    features: Features,
    opt: Opt,
    interruptible: Interruptible,
    stress: Option<u64>,
    tags: (&'static str, TagScheme),
    profiler_hooks: bool,
    is_linked: bool,
}

impl Settings {
    /// The settings that go with the program numbered `seed`, on the default target.
    pub fn seeded(seed: u64) -> Self {
        let mut bytes = [0; 16];
        fastrand::Rng::with_seed(seed).fill(&mut bytes);
        Self::arbitrary(&mut Unstructured::new(&bytes)).expect("any bytes will do")
    }

    /// The same settings, and so the same program, on `target`.
    #[must_use]
    pub fn on(self, target: Target) -> Self {
        Self { target, ..self }
    }

    /// The settings for `seed`, on each of the [`chosen_targets`] in turn.
    pub(crate) fn rotating(seed: u64) -> Self {
        let targets = chosen_targets();
        Self::seeded(seed).on(targets[seed as usize % targets.len()])
    }

    /// Whether code that is not executed is compiled for a linker.
    pub fn is_linked(&self) -> bool {
        self.is_linked
    }

    /// The generator of programs for these settings.
    pub fn generator(&self) -> Generator {
        Generator::new(self.tags.1)
    }

    /// The command that prints the program numbered `seed`.
    pub fn gen_command(&self, seed: u64) -> String {
        format!("rootwise gen --seed {seed} --tags {}", self.tags.0)
    }

    /// The compiler's options, with every check on.
    pub fn compiler(&self) -> Options {
        let mut options = Options::default();
        (options.target, options.features) = (self.target, self.features);
        (options.opt, options.interruptible) = (self.opt, self.interruptible);
        (options.stress, options.verify, options.check_passes) = (self.stress, true, true);
        options.profiler_hooks = self.profiler_hooks;
        options
    }

    /// The runtime's options. The step budget ends code that was miscompiled into a loop.
    pub fn runtime(&self, stress: Option<GcStress>) -> RunOptions {
        let (TagScheme { mask, ref_tag }, mut options) = (self.tags.1, RunOptions::default());
        options.tagging = Tagging::new(mask, ref_tag).expect("each scheme is valid");
        (options.stress, options.heap_limit) = (stress, 1 << 26);
        options.step_budget = Some(50 * Generator::MAX_STEPS);
        options
    }
}

impl Arbitrary<'_> for Settings {
    fn arbitrary(u: &mut Unstructured<'_>) -> arbitrary::Result<Self> {
        // A fixed number of bytes, so that changing one leaves the program after them as it is.
        let (is_stressed, seed) = <(bool, u16)>::arbitrary(u)?;
        Ok(Self {
            target: Target::default(),
            opt: *u.choose(&[Opt::Full, Opt::Full, Opt::Min])?,
            interruptible: *u.choose(&[
                Interruptible::Full,
                Interruptible::Full,
                Interruptible::Partial,
            ])?,
            stress: is_stressed.then_some(seed.into()),
            tags: *u.choose(&TAGS)?,
            features: {
                let bits = u8::arbitrary(u)?;
                let chosen = Feature::ALL.iter().enumerate().filter(|it| bits >> it.0 & 1 == 1);
                chosen.map(|(_, &feature)| feature).collect()
            },
            profiler_hooks: *u.choose(&[false, false, false, true])?,
            is_linked: *u.choose(&[false, true, true])?,
        })
    }
}

impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let opt = if self.opt == Opt::Min { "min" } else { "full" };
        let stops = if self.interruptible == Interruptible::Full { "full" } else { "partial" };
        let (target, tags) = (self.target, self.tags.0);
        write!(f, "--target {target} --opt {opt} --interruptible {stops} --tags {tags}")?;
        let features = Feature::ALL.iter().filter(|&&feature| self.features.has(feature));
        let names: Vec<_> = features.map(|feature| feature.name()).collect();
        // With no list, `run` would take this machine's.
        write!(
            f,
            " --features {}",
            if names.is_empty() { "none".into() } else { names.join(",") }
        )?;
        if self.profiler_hooks {
            f.write_str(" --profiler-hooks")?;
        }
        self.stress.map_or(Ok(()), |seed| write!(f, " --stress {seed}"))
    }
}

//! The arguments of the commands that compile.

use std::path::PathBuf;

use clap::Args;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use rootwise::ir::host::TagScheme;
use rootwise::reference::{GcStress, RunOptions, Tagging};
use rootwise::{Feature, Features, Interruptible, Opt, Options, Pass, Target};

use crate::exit::Exit;
use crate::only::Only;

#[derive(Args)]
pub(crate) struct Run {
    /// A .rw file, or - for standard input
    pub(crate) file: PathBuf,
    /// The integer arguments of `main`
    #[arg(allow_negative_numbers = true, value_name = "ARG")]
    pub(crate) args: Vec<i64>,
    /// Use the interpreter, which also reports undefined behaviour
    #[arg(long)]
    pub(crate) interpret: bool,
    /// Move every object at each allocation, safepoint or instruction
    #[arg(long, value_name = "WHEN", value_parser = one_of(GC_STRESS))]
    gc_stress: Option<GcStress>,
    /// The most that may stay alive, in MiB
    #[arg(long, value_name = "MIB", default_value_t = RunOptions::default().heap_limit >> 20,
          value_parser = clap::value_parser!(u64).range(1..=RunOptions::MAX_HEAP_LIMIT >> 20))]
    heap_limit: u64,
    /// Print what the collector did to standard error
    #[arg(long)]
    pub(crate) stats: bool,
    /// Prove the GC maps against the machine code before running it
    #[arg(long)]
    verify: bool,
    #[command(flatten)]
    compile: Compile,
}

#[derive(Args)]
pub(crate) struct Ir {
    /// A .rw file or a recording, or - for standard input
    pub(crate) file: PathBuf,
    /// Print it as this pass leaves it
    #[arg(long, value_name = "PASS", value_parser = one_of(ir_passes()))]
    pub(crate) after: Option<&'static Pass>,
    #[command(flatten)]
    pub(crate) only: Only,
    #[command(flatten)]
    pub(crate) compile: Compile,
}

#[derive(Args)]
pub(crate) struct Asm {
    /// A .rw file or a recording, or - for standard input
    pub(crate) file: PathBuf,
    /// Write a web page instead, with the IR after each pass, the allocator's intervals, the roots
    /// and what the verifier finds; - is standard output
    #[arg(long, value_name = "OUT")]
    pub(crate) html: Option<PathBuf>,
    /// Prove the GC maps against the machine code before listing it, as --html always does
    #[arg(long)]
    pub(crate) verify: bool,
    #[command(flatten)]
    pub(crate) only: Only,
    #[command(flatten)]
    pub(crate) compile: Compile,
}

#[derive(Args)]
pub(crate) struct Build {
    /// A .rw file, or - for standard input
    pub(crate) file: PathBuf,
    /// The object to write
    #[arg(short, long, value_name = "OUT.o")]
    pub(crate) output: PathBuf,
    /// Make the program move every object at each allocation, safepoint or instruction
    #[arg(long, value_name = "WHEN", value_parser = one_of(GC_STRESS))]
    gc_stress: Option<GcStress>,
    /// Prove the GC maps against the machine code before writing it
    #[arg(long)]
    verify: bool,
    #[command(flatten)]
    compile: Compile,
}

const GC_STRESS: [(&str, GcStress); 3] = [
    ("alloc", GcStress::Alloc),
    ("safepoint", GcStress::Safepoint),
    ("instruction", GcStress::Instruction),
];

#[derive(Args)]
#[command(next_help_heading = "Compilation")]
pub(crate) struct Compile {
    /// The machine to compile for; this one by default
    #[arg(long, value_parser = one_of(Target::ALL.iter().map(|&it| (it.name(), it))))]
    target: Option<Target>,
    /// Extensions of its instruction set that the code may use, with commas between. `native`
    /// is those of this machine, which is the default for `run`
    #[arg(long, value_name = "LIST", value_delimiter = ',',
          value_parser = one_of(feature_sets()))]
    features: Vec<Features>,
    /// Compile fastest, or make the best code, which is the default
    #[arg(long, value_name = "LEVEL", value_parser = one_of([("min", Opt::Min), ("full", Opt::Full)]))]
    opt: Option<Opt>,
    /// Let a collection stop the code at calls and polls, which is the default; at any instruction of
    /// a function that has a loop; or at any instruction
    #[arg(long, value_name = "WHERE", value_parser = one_of([
        ("partial", (Interruptible::Partial, false)),
        ("loops", (Interruptible::Partial, true)),
        ("full", (Interruptible::Full, false)),
    ]))]
    interruptible: Option<(Interruptible, bool)>,
    /// Call the runtime as each function is entered and left; it prints the counts to standard error
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    profiler_hooks: Option<bool>,
    /// Leave every call a call, so that a debugger sees its frame
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    no_inline: Option<bool>,
    /// Make bad but correct choices, to test the compiler; or `none`
    #[arg(long, value_name = "SEED", value_parser = Stress::parse)]
    stress: Option<Stress>,
    /// Validate the IR after each pass and check the register allocation (slow on huge functions)
    #[arg(long)]
    check_passes: bool,
    /// Print the time spent in each pass, summed over the threads, to standard error
    #[arg(long)]
    time_passes: bool,
    #[command(flatten)]
    tags: Tags,
}

#[derive(Clone, Copy)]
struct Stress(Option<u64>);

impl Stress {
    fn parse(text: &str) -> Result<Self, std::num::ParseIntError> {
        (text != "none").then(|| text.parse()).transpose().map(Self)
    }
}

#[derive(Args)]
pub(crate) struct Tags {
    /// How a tagged word holds a ref: three low bits that are 1, which is the default, or 0; or a NaN box
    #[arg(long = "tags", value_name = "SCHEME", value_parser = one_of([
        ("low1", TagScheme::LOW_BITS),
        ("low0", TagScheme { ref_tag: 0, ..TagScheme::LOW_BITS }),
        ("nan", TagScheme::NAN_BOX),
    ]))]
    scheme: Option<TagScheme>,
}

impl Tags {
    pub(crate) fn scheme(&self) -> TagScheme {
        self.scheme.unwrap_or(TagScheme::LOW_BITS)
    }
}

impl Compile {
    /// The runtime that the code is for.
    pub(crate) fn runtime(&self) -> RunOptions {
        let (TagScheme { mask, ref_tag }, mut options) =
            (self.tags.scheme(), RunOptions::default());
        options.tagging = Tagging::new(mask, ref_tag).expect("each scheme on offer is valid");
        options
    }

    /// Refuses what a recording has settled.
    pub(crate) fn check_for_recording(&self) -> Result<(), Exit> {
        let refusal = "--tags describes the runtime, whose answers are in the recording";
        self.tags.scheme.map_or(Ok(()), |_| Err(Exit::bad_input(refusal)))
    }

    pub(crate) fn options(&self) -> Options {
        let mut options = Options::default();
        options.target = default_target();
        self.over(options)
    }

    /// The same settings, but for those that were given.
    pub(crate) fn over(&self, mut options: Options) -> Options {
        options.target = self.target.unwrap_or(options.target);
        let features = self.features.iter().copied().reduce(Features::union);
        options.features = features.unwrap_or(options.features);
        options.opt = self.opt.unwrap_or(options.opt);
        if let Some(given) = self.interruptible {
            (options.interruptible, options.interruptible_loops) = given;
        }
        options.profiler_hooks = self.profiler_hooks.unwrap_or(options.profiler_hooks);
        options.no_inline = self.no_inline.unwrap_or(options.no_inline);
        options.stress = self.stress.map_or(options.stress, |given| given.0);
        options.check_passes = self.check_passes;
        options.time_passes = self.time_passes;
        options
    }

    /// The settings for a program that is to run under this stress.
    fn under(&self, stress: Option<GcStress>) -> (Options, RunOptions) {
        let (mut compile, mut run) = (self.options(), self.runtime());
        if stress == Some(GcStress::Instruction) {
            compile.interruptible = Interruptible::Full;
        }
        run.stress = stress;
        (compile, run)
    }
}

impl Run {
    pub(crate) fn options(&self) -> (Options, RunOptions) {
        let (mut compile, mut run) = self.compile.under(self.gc_stress);
        compile.verify = self.verify;
        if self.compile.features.is_empty() {
            compile.features = Features::host();
        }
        run.heap_limit = self.heap_limit << 20;
        (compile, run)
    }
}

impl Build {
    pub(crate) fn options(&self) -> (Options, RunOptions) {
        let (mut compile, run) = self.compile.under(self.gc_stress);
        (compile.verify, compile.unwind) = (self.verify, true);
        (compile, run)
    }
}

/// This machine, if this build can compile for it.
fn default_target() -> Target {
    Some(Target::default()).filter(|own| Target::ALL.contains(own)).unwrap_or(Target::ALL[0])
}

fn feature_sets() -> impl Iterator<Item = (&'static str, Features)> {
    let single = Feature::ALL.iter().map(|&feature| (feature.name(), Features::NONE.with(feature)));
    single.chain([("native", Features::host()), ("none", Features::NONE)])
}

fn ir_passes() -> impl Iterator<Item = (&'static str, &'static Pass)> {
    Pass::ALL.iter().filter(|pass| pass.rewrites_ir()).map(|pass| (pass.name(), pass))
}

/// Accepts one of these names, for the value beside it.
fn one_of<T: Copy + Send + Sync + 'static>(
    choices: impl IntoIterator<Item = (&'static str, T)>,
) -> impl TypedValueParser<Value = T> {
    let choices: Vec<_> = choices.into_iter().collect();
    PossibleValuesParser::new(choices.iter().map(|&(name, _)| PossibleValue::new(name))).map(
        move |chosen| choices.iter().find(|(name, _)| *name == chosen).expect("clap checked it").1,
    )
}

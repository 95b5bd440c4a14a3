//! The options, as names and values. One that a recording lacks has its default.

use rootwise_ir::Symbol;
use rootwise_ir::internal::stored::{Reader, Unreadable, Writer};

use crate::{Feature, Interruptible, Opt, Options};

/// Checks and dumps are left out: they change nothing, and whoever replays chooses them.
pub(super) fn put(options: &Options, to: &mut Writer) {
    let Options {
        target,
        features,
        opt,
        interruptible,
        interruptible_loops,
        profiler_hooks,
        no_inline,
        stress,
        unwind,
        #[cfg(feature = "verify")]
            verify: _,
        check_passes: _,
        listing: _,
        gc_map: _,
        time_passes: _,
    } = *options;
    let mut words = vec![format!("target={target}")];
    let features = Feature::ALL.iter().filter(|&&feature| features.has(feature));
    words.extend(features.map(|feature| format!("feature={}", feature.name())));
    words.push(format!("opt={}", name_of(opt, LEVELS)));
    words.push(format!("interruptible={}", name_of(interruptible, STOPS)));
    words.extend(stress.map(|seed| format!("stress={seed}")));
    let flags = [
        ("interruptible_loops", interruptible_loops),
        ("profiler_hooks", profiler_hooks),
        ("no_inline", no_inline),
        ("unwind", unwind),
    ];
    words.extend(flags.iter().filter(|flag| flag.1).map(|flag| flag.0.to_owned()));
    to.put(&words);
}

pub(super) fn get(from: &mut Reader<'_>) -> Result<Options, Unreadable> {
    let mut options = Options::default();
    for word in from.get::<Vec<String>>()? {
        let unknown = || Unreadable::Unknown(format!("the option `{}`", Symbol::from(&*word)));
        set(&mut options, &word).ok_or_else(unknown)?;
    }
    Ok(options)
}

fn set(options: &mut Options, word: &str) -> Option<()> {
    match word.split_once('=').unwrap_or((word, "")) {
        ("target", name) => options.target = name.parse().ok()?,
        ("feature", name) => {
            let feature = Feature::ALL.iter().find(|feature| feature.name() == name)?;
            options.features = options.features.with(*feature);
        }
        ("opt", name) => options.opt = named(name, LEVELS)?,
        ("interruptible", name) => options.interruptible = named(name, STOPS)?,
        ("stress", seed) => options.stress = Some(seed.parse().ok()?),
        ("interruptible_loops", "") => options.interruptible_loops = true,
        ("profiler_hooks", "") => options.profiler_hooks = true,
        ("no_inline", "") => options.no_inline = true,
        ("unwind", "") => options.unwind = true,
        _ => return None,
    }
    Some(())
}

const LEVELS: &[(&str, Opt)] = &[("min", Opt::Min), ("full", Opt::Full)];

const STOPS: &[(&str, Interruptible)] =
    &[("partial", Interruptible::Partial), ("full", Interruptible::Full)];

fn name_of<T: PartialEq>(value: T, names: &[(&'static str, T)]) -> &'static str {
    names.iter().find(|it| it.1 == value).expect("each value has a name").0
}

fn named<T: Copy>(name: &str, names: &[(&str, T)]) -> Option<T> {
    names.iter().find(|it| it.0 == name).map(|it| it.1)
}

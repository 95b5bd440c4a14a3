//! The figures that Rootwise is held to.

use super::comparison::Comparison;
use super::scaling::Scaling;
use super::targets::{AcrossTargets, TARGETS};
use crate::workloads::{LARGE, Recipe};

const COMPILE_TIME: f64 = 0.2;
const SCALING: f64 = 2.0;
const OTHER_TARGETS: f64 = 1.25;
const VERIFYING: f64 = 3.0;

/// A figure and where it comes from.
type Figure = (f64, String);

pub fn print(comparisons: &[Comparison], scalings: &[Scaling], targets: &[AcrossTargets]) {
    println!();
    // Many live refs are Cranelift's weak spot, and would flatter the means.
    let typical = || comparisons.iter().filter(|row| !row.recipe.has_many_refs());
    let full = comparisons.iter().map(|row| (row.full, &row.recipe));
    line("full / Cranelift speed, worst", worst(full), Some(COMPILE_TIME));
    line("full / Cranelift speed, mean", mean(typical().map(|row| row.full)), Some(COMPILE_TIME));
    line("min / Cranelift none, mean", mean(typical().map(|row| row.min)), None);

    let growths = || scalings.iter().map(|row| (row.growth, &row.large));
    let in_blocks_of_ten = growths().filter(|&(_, recipe)| *recipe == Recipe::mixed(LARGE));
    line("100k / 1k, in 10,000 blocks", worst(in_blocks_of_ten), Some(SCALING));
    line("100k / 1k, worst shape", worst(growths()), None);

    let compared = comparisons.iter().map(|row| (row.verify, &row.recipe));
    let scaled = scalings.iter().map(|row| (row.verify, &row.large));
    let verifying = || {
        compared.clone().chain(scaled.clone()).map(|([partial, full], at)| (partial.max(full), at))
    };
    let at_large = verifying().filter(|&(_, recipe)| *recipe == Recipe::mixed(LARGE));
    line("verify / compile, worst", worst(verifying()), Some(VERIFYING));
    line("verify / compile, in 10,000 blocks", worst(at_large), Some(VERIFYING));
    let elsewhere = targets.iter().map(|row| (row.verify, &row.recipe));
    line("verify / compile, other targets", worst(elsewhere), Some(VERIFYING));

    for (index, target) in TARGETS.iter().enumerate().skip(1) {
        let times = targets.iter().map(|row| (row.time[index], &row.recipe));
        line(&format!("{target} / x64 time, worst"), worst(times), Some(OTHER_TARGETS));
    }
    for (index, target) in TARGETS.iter().enumerate() {
        let sizes = targets.iter().map(|row| row.size[index]);
        line(&format!("{target} bytes / Cranelift's, mean"), mean(sizes), None);
    }
}

fn worst<'a>(figures: impl Iterator<Item = (f64, &'a Recipe)>) -> Option<Figure> {
    figures.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(figure, recipe)| (figure, recipe.name()))
}

fn mean(figures: impl Iterator<Item = f64>) -> Option<Figure> {
    let (sum, count) = figures.fold((0.0, 0), |(sum, count), x| (sum + x.ln(), count + 1));
    (count > 0).then(|| ((sum / f64::from(count)).exp(), format!("geometric, of {count}")))
}

pub(super) fn line(label: &str, figure: Option<Figure>, bar: Option<f64>) {
    let Some((figure, source)) = figure else { return };
    let verdict = bar.map_or_else(String::new, |bar| {
        format!("bar {bar}: {}", if figure <= bar { "met" } else { "MISSED" })
    });
    println!("{label:36}{figure:>8.3}  {verdict:17}({source})");
}

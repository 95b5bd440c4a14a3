//! Counting verdicts.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::AddAssign;

use rootwise::Target;

use super::{Damage, Reason, Verdict};
use crate::can_execute;

/// What became of some mutants.
#[derive(Clone, Copy, Debug, Default)]
pub struct Count {
    /// All of them.
    pub mutants: u64,
    /// Those that the verifier refused.
    pub verifier: u64,
    /// Those that ran wrongly under stress, whatever the verifier said.
    pub stress: u64,
    /// Those that passed both.
    pub survived: u64,
    /// Those that the verifier passed and that ran wrongly.
    pub missed: u64,
}

impl AddAssign for Count {
    fn add_assign(&mut self, other: Self) {
        self.mutants += other.mutants;
        self.verifier += other.verifier;
        self.stress += other.stress;
        self.survived += other.survived;
        self.missed += other.missed;
    }
}

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { mutants, verifier, stress, missed, .. } = self;
        write!(
            f,
            "{mutants} mutants, {verifier} caught by the verifier, {stress} caught by stress, \
             {missed} missed"
        )
    }
}

/// The results so far on one target. Displays as its whole report.
#[derive(Debug)]
pub struct Tally {
    pub(super) target: Target,
    /// By kind of damage.
    pub counts: BTreeMap<Damage, Count>,
    /// Over all kinds.
    pub total: Count,
    /// Those of the total that were aimed at a funclet.
    pub in_funclets: Count,
    /// Each mutant that was missed, or that survived for no known reason.
    pub alarms: Vec<String>,
    /// How many survived for each reason, and the first of them.
    survivors: BTreeMap<(Damage, Reason), (u64, String)>,
}

impl Tally {
    /// No results yet.
    pub fn new(target: Target) -> Self {
        let (counts, total, in_funclets, alarms, survivors) = Default::default();
        Self { target, counts, total, in_funclets, alarms, survivors }
    }

    pub(super) fn add(
        &mut self,
        damage: Damage,
        is_in_funclet: bool,
        verdict: Verdict,
        mutant: String,
    ) {
        let (refused, failed) = (verdict.caught_by_verifier, verdict.failure.is_some());
        let count = Count {
            mutants: 1,
            verifier: refused.into(),
            stress: failed.into(),
            survived: (!refused && !failed).into(),
            missed: (!refused && failed).into(),
        };
        *self.counts.entry(damage).or_default() += count;
        self.total += count;
        if is_in_funclet {
            self.in_funclets += count;
        }
        match (verdict.failure, verdict.reason) {
            _ if refused || !can_execute(self.target) => {}
            (Some(failure), _) => self.alarms.push(format!("MISSED: {mutant}: {failure}")),
            (None, None) => self.alarms.push(format!("UNEXPLAINED SURVIVOR: {mutant}")),
            (None, Some(why)) => self.survivors.entry((damage, why)).or_insert((0, mutant)).0 += 1,
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { target, total, .. } = self;
        if !can_execute(*target) {
            let Count { mutants, verifier, .. } = total;
            return write!(
                f,
                "{target}: {mutants} mutants, {verifier} caught by the verifier; executing them \
                 needs `--features emulator`"
            );
        }
        let heading = format!("damage on {target}");
        writeln!(f, "{heading:24}  mutants verifier   stress survived   missed")?;
        for &damage in Damage::ALL {
            let Count { mutants, verifier, stress, survived, missed } =
                self.counts.get(&damage).copied().unwrap_or_default();
            writeln!(
                f,
                "{:24}{mutants:9}{verifier:9}{stress:9}{survived:9}{missed:9}",
                damage.name()
            )?;
        }

        writeln!(f, "in funclets: {}", self.in_funclets)?;

        let explained: u64 = self.survivors.values().map(|(count, _)| count).sum();
        writeln!(
            f,
            "\n{explained} of {} survivors are shown to be valid maps",
            self.total.survived
        )?;
        for ((damage, reason), (count, example)) in &self.survivors {
            writeln!(
                f,
                "{count:6}  {}: {}\n          e.g. {example}",
                damage.name(),
                reason.text()
            )?;
        }
        self.alarms.iter().try_for_each(|alarm| writeln!(f, "{alarm}"))?;
        write!(f, "\n{target}: {total}")
    }
}

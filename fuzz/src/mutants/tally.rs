//! Counting verdicts.

use std::collections::BTreeMap;
use std::fmt;

use super::{Damage, Reason, Verdict};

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

/// The results so far. Displays as the whole report.
#[derive(Debug, Default)]
pub struct Tally {
    /// By kind of damage.
    pub counts: BTreeMap<Damage, Count>,
    /// Over all kinds.
    pub total: Count,
    /// Each mutant that was missed, or that survived for no known reason.
    pub alarms: Vec<String>,
    /// How many survived for each reason, and the first of them.
    survivors: BTreeMap<(Damage, Reason), (u64, String)>,
}

impl Tally {
    pub(super) fn add(&mut self, damage: Damage, verdict: Verdict, mutant: String) {
        let (refused, failed) = (verdict.caught_by_verifier, verdict.failure.is_some());
        for count in [self.counts.entry(damage).or_default(), &mut self.total] {
            count.mutants += 1;
            count.verifier += u64::from(refused);
            count.stress += u64::from(failed);
            count.survived += u64::from(!refused && !failed);
            count.missed += u64::from(!refused && failed);
        }
        match (verdict.failure, verdict.reason) {
            _ if refused => {}
            (Some(failure), _) => self.alarms.push(format!("MISSED: {mutant}: {failure}")),
            (None, None) => self.alarms.push(format!("UNEXPLAINED SURVIVOR: {mutant}")),
            (None, Some(why)) => self.survivors.entry((damage, why)).or_insert((0, mutant)).0 += 1,
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:24}  mutants verifier   stress survived   missed", "damage")?;
        for &damage in Damage::ALL {
            let Count { mutants, verifier, stress, survived, missed } =
                self.counts.get(&damage).copied().unwrap_or_default();
            writeln!(
                f,
                "{:24}{mutants:9}{verifier:9}{stress:9}{survived:9}{missed:9}",
                damage.name()
            )?;
        }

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

        let Count { mutants, verifier, stress, missed, .. } = self.total;
        write!(
            f,
            "\n{mutants} mutants, {verifier} caught by the verifier, {stress} caught by stress, \
             {missed} missed"
        )
    }
}

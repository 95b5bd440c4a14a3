//! Tests of the tests: correct GC maps are damaged, and then put to the verifier and to GC stress.
//!
//! Stress sees only what one run does, so it may pass a wrong map. The verifier must not: a mutant
//! that it passes and that then runs wrongly is *missed*. One that passes both *survives*, and must
//! be a valid map for a [`Reason`] that is established without the verifier.
//!
//! The mutants of a target that this build cannot execute go to the verifier alone, and prove
//! nothing more than that it ends.

mod damage;
mod survivor;
mod tally;
mod unwinding;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

pub use damage::Damage;
use rootwise::gcinfo::{Activation, GcMap};
use rootwise::ir::Module;
use rootwise::reference::{ReferenceHost, Stats};
use rootwise::verify::Verifier;
use rootwise::{Code, Compiler};
use rootwise_runtime::reference::watch::{Stop, watch};
pub use survivor::Reason;
pub use tally::{Count, Tally};

use crate::Settings;
use crate::execute::{Compiled, Expected, MOST_STRESS, can_execute};
use crate::guard::isolate;
use crate::maps::{encode, parts};
use damage::Site;

/// How many mutants of each kind a program gives, at most.
const PER_KIND: usize = 2;

/// Single-stepping is slow, so a program that takes more IR steps than this gives no mutants.
const MAX_STEPS: u64 = 1500;

/// Makes and judges the mutants of the program numbered `seed`, on the tally's target.
///
/// # Errors
/// If the undamaged program does not pass.
pub fn run(seed: u64, tally: &mut Tally) -> Result<(), String> {
    let settings = Settings::seeded(seed).on(tally.target);
    let module = settings.generator().seeded(seed);
    if settings.generator().evaluate(&module).is_ok_and(|outcome| outcome.steps > MAX_STEPS) {
        return Ok(());
    }
    let origin = format!("`{}`, {settings}", settings.gen_command(seed));
    let subject = Subject::new(module, settings).map_err(|cause| format!("{origin}: {cause}"))?;
    let decode = |code: &Code| GcMap::decode(&code.gc_info).expect("the compiler wrote it");
    let maps: Vec<_> = subject.code.iter().map(decode).collect();
    let mut sites = [Vec::new(), Vec::new()];
    for (code, map) in subject.code.iter().zip(&maps) {
        for (funclet, ..) in parts(map) {
            let reached =
                subject.reached.as_ref().map(|it| it.get(&(code.symbol.to_string(), funclet)));
            if reached != Some(None) {
                sites[usize::from(funclet.is_some())].push(Site::new(
                    code,
                    map,
                    funclet,
                    reached.flatten(),
                ));
            }
        }
    }

    let mut rng = fastrand::Rng::with_seed(seed);
    let mut made = BTreeSet::new();
    for &damage in Damage::ALL {
        let attempts = (0..20 * PER_KIND).filter_map(|_| {
            let is_funclet = rng.u8(..3) == 0;
            let site = rng.choice(&sites[usize::from(is_funclet)])?;
            let (map, what) = site.damage(damage, &mut rng)?;
            let gc_info = encode(&map).ok().filter(|bytes| *bytes != site.code.gc_info)?;
            made.insert((site.code.symbol.as_str(), gc_info.clone()))
                .then_some((site, gc_info, what))
        });
        for (site, gc_info, what) in attempts.take(PER_KIND) {
            let verdict = subject.judge(site, gc_info);
            let mutant = format!("{what} in `{}` of {origin}", site.code.symbol);
            tally.add(damage, site.funclet.is_some(), verdict, mutant);
        }
    }
    Ok(())
}

/// What became of one mutant.
struct Verdict {
    caught_by_verifier: bool,
    /// What went wrong under stress.
    failure: Option<String>,
    /// Why a survivor is valid.
    reason: Option<Reason>,
}

/// An offset, and whether the frame there is making a call.
type Place = (u32, bool);

fn place_of(stop: &Stop<'_>) -> Place {
    (stop.offset(), stop.activation() == Activation::Caller)
}

/// The stopping places at which each function and each of its funclets was stopped.
type Reached = BTreeMap<(String, Option<u32>), BTreeSet<Place>>;

/// A program that passes.
struct Subject {
    module: Module,
    settings: Settings,
    host: ReferenceHost,
    code: Vec<Code>,
    expected: Expected,
    /// Known if the code can be executed.
    reached: Option<Reached>,
}

impl Subject {
    fn new(module: Module, settings: Settings) -> Result<Self, String> {
        let options = settings.runtime(Some(MOST_STRESS));
        let host = ReferenceHost::new(&module, &options).map_err(|error| error.to_string())?;
        let code = Compiler::new(settings.compiler()).compile_module(&module, &host);
        let code = code.map_err(|error| error.to_string())?;
        // A stub has a source position, which the verifier does not check.
        let expected = Expected::of(&module, &host)?.with_any_trace();
        let subject = Self { module, settings, host, code, expected, reached: None };
        if !can_execute(settings.compiler().target) {
            return Ok(subject);
        }

        let record = |reached: &mut Reached, stop: &Stop<'_>| {
            reached
                .entry((stop.function().into(), stop.funclet()))
                .or_default()
                .insert(place_of(stop));
        };
        let (result, reached) = observe(record, || subject.execute(&subject.code));
        result.map(|_| Self { reached: Some(reached), ..subject })
    }

    fn execute(&self, code: &[Code]) -> Result<Stats, String> {
        let Self { module, settings, host, expected, .. } = self;
        let (settings, stress) = (*settings, Some(MOST_STRESS));
        expected.check(&Compiled { module, host, code, settings, stress })
    }

    fn judge(&self, site: &Site<'_>, gc_info: Vec<u8>) -> Verdict {
        let facts = site.code.facts.as_ref().expect("the verifier was on");
        let holes = Verifier::new().verify(&site.code.bytes, &gc_info, facts);
        let caught_by_verifier = !holes.is_ok_and(|holes| holes.is_empty());
        if self.reached.is_none() {
            return Verdict { caught_by_verifier, failure: None, reason: None };
        }

        let mut code = self.code.clone();
        let own = code.iter_mut().find(|code| code.symbol == site.code.symbol);
        own.expect("the site is one of ours").gc_info.clone_from(&gc_info);
        let execute = || self.execute(&code);
        // The answer is a failure, a reason's name, or nothing.
        let answer = isolate(|| {
            let outcome = if caught_by_verifier {
                execute().map(|_| None)
            } else {
                let mutant = GcMap::decode(&gc_info).expect("the encoder wrote it");
                survivor::explain(site, &mutant, execute)
            };
            outcome.map_or_else(|failure| failure, |it| it.map_or("", Reason::text).into())
        });
        let (Ok(answer) | Err(answer)) = answer;
        let reason = Reason::ALL.iter().copied().find(|reason| reason.text() == answer);
        let failure = (reason.is_none() && !answer.is_empty()).then_some(answer);
        Verdict { caught_by_verifier, failure, reason }
    }
}

/// Calls `run`, and gathers what `record` makes of each frame that the collector sees meanwhile.
fn observe<S: Default + 'static, T>(
    record: impl Fn(&mut S, &Stop<'_>) + 'static,
    run: impl FnOnce() -> T,
) -> (T, S) {
    let state = Rc::new(RefCell::default());
    let shared = Rc::clone(&state);
    (watch(move |stop| record(&mut shared.borrow_mut(), stop), run), state.take())
}

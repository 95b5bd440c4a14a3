//! Why a damaged map is still right.
//!
//! The two maps are compared at every place where a collector can ask, and each difference must be
//! harmless. The evidence owes nothing to the verifier: it is what the location held each time the
//! mutant stopped there, or a search of all paths through the machine code for a use of it.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use rootwise::gcinfo::{Activation, GcMap, Kind, Location, Root};
use rootwise::reference::Stats;
use rootwise_runtime::reference::watch::{Held, Stop};

use super::damage::Site;
use super::{Place, observe, place_of};
use crate::disassembly::Disassembly;
use crate::maps::{first_handler, part, roots_at};

/// Why a survivor is a valid map. One with several differences gets the last reason that it needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs, reason = "`text` says it")]
pub enum Reason {
    Same,
    SameHandlers,
    Widened,
    NothingToMove,
    ObjectStart,
    ValidPointer,
    Pinned,
    Dead,
    NewStop,
}

impl Reason {
    /// Every reason.
    pub const ALL: &[Self] = &[
        Self::Same,
        Self::SameHandlers,
        Self::Widened,
        Self::NothingToMove,
        Self::ObjectStart,
        Self::ValidPointer,
        Self::Pinned,
        Self::Dead,
        Self::NewStop,
    ];

    /// The reason, in words.
    pub fn text(self) -> &'static str {
        match self {
            Self::Same => "no stopping place changed",
            Self::SameHandlers => "whatever can throw keeps its handler",
            Self::Widened => "a ref is reported as interior",
            Self::NothingToMove => "the location holds null, an immediate or no heap address",
            Self::ObjectStart => "the interior pointer is at the start of its object",
            Self::ValidPointer => "the extra root holds a valid pointer",
            Self::Pinned => "the address that is left out is in a pinned object",
            Self::Dead => "no path uses the value that is left out",
            Self::NewStop => "the new stopping place has an exact map",
        }
    }
}

/// What each root of interest held at each place, over all visits.
type Seen = BTreeMap<(Place, Root), BTreeSet<Option<Held>>>;

/// How the maps differ at one place.
struct Difference {
    is_new: bool,
    added: BTreeSet<Root>,
    /// At a new stopping place, this is each of the function's own registers that is not reported.
    removed: BTreeSet<Root>,
}

/// Executes the mutant under watch. Gives its failure, or else the reason that it is valid, if any.
pub(super) fn explain(
    site: &Site<'_>,
    whole: &GcMap,
    execute: impl FnOnce() -> Result<Stats, String>,
) -> Result<Option<Reason>, String> {
    let &Site { code, funclet, map: ref correct, ref disassembly, .. } = site;
    let mutant = part(whole, funclet);
    let unwinding =
        compare_unwinding(site, mutant).filter(|_| whole.handlers == site.whole.handlers);
    let differences = differences(correct, mutant, disassembly).map(Rc::new);
    let Some((least, differences)) = unwinding.zip(differences) else {
        return execute().map(|_| None);
    };
    let (watched, name) = (Rc::clone(&differences), code.symbol.clone());
    let record = move |seen: &mut Seen, stop: &Stop<'_>| {
        let place = place_of(stop);
        let is_ours = (stop.function(), stop.funclet()) == (name.as_str(), funclet);
        let difference = watched.get(&place).filter(|_| is_ours);
        for &root in difference.iter().flat_map(|it| it.added.iter().chain(&it.removed)) {
            seen.entry((place, root)).or_default().insert(stop.held(root.location, root.kind));
        }
    };
    let (result, seen) = observe(record, execute);
    result?;

    let reported = |offset, location: Location| {
        let roots = roots_at(mutant, offset, Activation::Active).unwrap_or_default();
        roots.iter().any(|root| root.location == location)
    };
    let evidence = Evidence {
        seen,
        is_dead: &|offset, location| disassembly.is_dead(offset, location, reported),
    };
    let mut reasons = differences.iter().map(|(&place, it)| evidence.judge(place, it));
    Ok(reasons.try_fold(least, |worst, reason| Some(worst.max(reason?))))
}

/// `None` if some exception would go another way.
fn compare_unwinding(site: &Site<'_>, mutant: &GcMap) -> Option<Reason> {
    let correct = &site.map;
    if (&correct.protected, &correct.faults) == (&mutant.protected, &mutant.faults) {
        return Some(Reason::Same);
    }
    let routes = |map: &GcMap| {
        let last_bytes = || site.disassembly.collecting_calls().map(|call| call.0 - 1);
        let calls = last_bytes().map(|last| (last, first_handler(map, last)));
        // A fault throws from the call in its stub, which must be one of the null trap's.
        let faults = map.faults.iter().map(|fault| {
            let is_stub = correct.faults.iter().any(|known| known.stub == fault.stub);
            let call = last_bytes().find(|&last| last >= fault.stub).filter(|_| is_stub)?;
            Some((fault.offset, first_handler(map, call)))
        });
        calls.map(Some).chain(faults).collect::<Vec<_>>()
    };
    (routes(correct) == routes(mutant)).then_some(Reason::SameHandlers)
}

/// `None` if the frames differ or a call has lost its map, which no reason excuses.
fn differences(
    correct: &GcMap,
    mutant: &GcMap,
    disassembly: &Disassembly<'_>,
) -> Option<BTreeMap<Place, Difference>> {
    let stopped = disassembly.boundaries().into_iter().map(|offset| (offset, false));
    let calling = disassembly.return_addresses().into_iter().map(|offset| (offset, true));
    let mut differences = BTreeMap::new();
    for place in stopped.chain(calling) {
        let activation = if place.1 { Activation::Caller } else { Activation::Active };
        let difference = match [correct, mutant].map(|map| roots_at(map, place.0, activation)) {
            [old, new] if old == new => continue,
            [_, None] => return None,
            [Some(old), Some(new)] => {
                Difference { is_new: false, added: &new - &old, removed: &old - &new }
            }
            // A branch changes nothing, so before it the roots are those of both ways on.
            [None, Some(new)]
                if let Some(ways) = disassembly.ways_on(place.0)
                    && let [Some(a), Some(b)] =
                        ways.map(|it| roots_at(correct, it, activation))
                    && new == &a | &b =>
            {
                Difference { is_new: true, added: BTreeSet::new(), removed: BTreeSet::new() }
            }
            [None, Some(added)] => {
                // A register that the function neither clobbers nor saves is its caller's to report.
                let own = Disassembly::registers(correct.arch).filter(|&reg| {
                    disassembly.clobbers(reg) || correct.frame.saved.get(reg).is_some()
                });
                let all = own.map(|reg| Root::reg(reg, Kind::Interior));
                let removed = all.filter(|reg| added.iter().all(|it| it.location != reg.location));
                Difference { is_new: true, removed: removed.collect(), added }
            }
        };
        differences.insert(place, difference);
    }
    (correct.frame == mutant.frame).then_some(differences)
}

struct Evidence<'a> {
    seen: Seen,
    is_dead: &'a dyn Fn(u32, Location) -> bool,
}

impl Evidence<'_> {
    fn judge(&self, place: Place, difference: &Difference) -> Option<Reason> {
        let Difference { is_new, added, removed } = difference;
        let kind_in = |roots: &BTreeSet<Root>, root: Root| {
            roots.iter().find(|other| other.location == root.location).map(|other| other.kind)
        };
        let mut worst = if *is_new { Reason::NewStop } else { Reason::Same };
        // Only a root that holds nothing can do without its pin.
        let stays_pinned =
            |root: Root| added.iter().any(|it| it.location == root.location && it.pinned);
        if removed
            .iter()
            .any(|&it| it.pinned && !stays_pinned(it) && !self.moves_nothing(place, it))
        {
            return None;
        }
        for &root in added {
            worst = worst.max(match (kind_in(removed, root), root.kind) {
                (Some(Kind::Ref), Kind::Interior) => Reason::Widened,
                (Some(kind), _) if self.moves_nothing(place, Root { kind, ..root }) => {
                    self.judge_extra(place, root)?
                }
                (Some(Kind::Interior), Kind::Ref) => {
                    self.judge_extra(place, root).map(|_| Reason::ObjectStart)?
                }
                (Some(_), _) => return None,
                (None, _) => self.judge_extra(place, root)?,
            });
        }
        for &root in removed.iter().filter(|&&root| kind_in(added, root).is_none()) {
            worst = worst.max(if self.moves_nothing(place, root) {
                Reason::NothingToMove
            } else if self.always(place, root, |held| held == Held::Pinned) {
                Reason::Pinned
            } else {
                (self.is_dead)(place.0, root.location).then_some(Reason::Dead)?
            });
        }
        Some(worst)
    }

    fn judge_extra(&self, place: Place, root: Root) -> Option<Reason> {
        let is_valid = |held| match held {
            Held::Null | Held::Immediate | Held::Object => true,
            Held::Outside | Held::Inside | Held::Pinned => root.kind == Kind::Interior,
            _ => false,
        };
        self.always(place, root, is_valid).then(|| match self.moves_nothing(place, root) {
            true => Reason::NothingToMove,
            false => Reason::ValidPointer,
        })
    }

    fn moves_nothing(&self, place: Place, root: Root) -> bool {
        self.always(place, root, |held| {
            matches!(held, Held::Null | Held::Immediate | Held::Outside)
        })
    }

    /// Whether `root` was seen to hold only such values at `place`. A damaged stretch may include
    /// places that never ran; those are judged by all of it that did.
    fn always(&self, place: Place, root: Root, test: impl Fn(Held) -> bool) -> bool {
        let held: Vec<_> = match self.seen.get(&(place, root)) {
            Some(held) => held.iter().collect(),
            None => self.seen.iter().filter(|it| it.0.1 == root).flat_map(|it| it.1).collect(),
        };
        !held.is_empty() && held.into_iter().all(|held| held.is_some_and(&test))
    }
}

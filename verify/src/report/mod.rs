//! From findings to holes: one for each cause, with its history and the code around it.

mod excerpt;
mod findings;
mod history;
mod wording;

use rootwise_gcinfo::Kind;
use rootwise_gcinfo::facts::Conversion;

pub(crate) use self::excerpt::Listing;
use self::findings::{BadValue, Finding, Flat};
pub(crate) use self::findings::{Event, Findings, Role, Stop};
use self::history::{Historian, History, Origin};
pub(crate) use self::wording::a_kind;
use crate::claims::Claim;
use crate::code::{Code, Inst};
use crate::subject::Place;
use crate::value::{Value, Was};
use crate::words::Forest;
use crate::{Hole, HoleKind, MAX_HOLES};

/// What findings have in common when mending one would mend them all.
#[derive(PartialEq)]
enum Cause {
    /// Something of the caller's is mislaid.
    Mislaid(Claim),
    /// A collection was not told about a place.
    Lost(Stop, Place),
    /// A value is made unfit.
    Made(Option<Origin>, Value),
}

pub(crate) fn explain(findings: &Findings, listing: &Listing<'_>, forest: &Forest) -> Vec<Hole> {
    let journal = findings.journal.as_deref().unwrap_or_default();
    let historian = Historian::new(listing.subject, forest, journal);
    let mut causes = Vec::new();
    let holes = findings.list.iter().filter_map(|finding| match finding {
        Finding::Flat(flat) => Some(explain_flat(flat, listing)),
        Finding::BadValue(bad) => {
            let case = Case::new(*bad, &historian);
            let cause = case.cause();
            (!causes.contains(&cause)).then(|| {
                causes.push(cause);
                case.explain(listing)
            })
        }
    });
    let mut holes: Vec<_> = holes.take(MAX_HOLES).collect();
    holes.sort_by_key(|hole| hole.offset);
    holes
}

fn explain_flat(flat: &Flat, listing: &Listing<'_>) -> Hole {
    let Flat { kind, inst, place, ref sentence } = *flat;
    Hole {
        kind,
        funclet: listing.part.funclet,
        offset: listing.subject.code.offset(inst),
        location: place.map(|place| listing.subject.location(place)),
        notes: vec![(listing.subject.code.offset(inst), "here".to_owned())],
        report: listing.report(sentence, &[(inst, "here".to_owned())]),
    }
}

/// A bad value with its history.
struct Case {
    bad: BadValue,
    origin: Option<Origin>,
    /// The collection that spoiled the value, if one did, and where the value was then.
    lost: Option<(Stop, Place)>,
}

impl Case {
    fn new(bad: BadValue, historian: &Historian<'_>) -> Self {
        let History { origin, lost } = match bad.place {
            Some(place) if bad.value != Value::Unwritten => {
                historian.trace(bad.time, place, bad.value)
            }
            _ => History::default(),
        };
        let is_spoiled = matches!(
            (bad.value, bad.role),
            (Value::Stale(_), _) | (Value::Scalar, Role::Converted(Conversion::Allocated))
        );
        Self { bad, origin, lost: lost.filter(|_| is_spoiled) }
    }

    fn cause(&self) -> Cause {
        match (self.bad.role, self.lost) {
            (Role::Claimed(claim, _) | Role::Restored(claim), _)
                if !matches!(claim, Claim::Root(_)) =>
            {
                Cause::Mislaid(claim)
            }
            (_, Some((stop, place))) => Cause::Lost(stop, place),
            (_, None) => Cause::Made(self.origin, self.bad.value),
        }
    }

    fn kind(&self, code: &Code) -> HoleKind {
        let is_result = self.is_lost_result(code);
        match (self.bad.role, self.bad.value) {
            (Role::Claimed(Claim::Root(kind), _), value) => match value {
                Value::Stale(Was::Pointer(_)) => HoleKind::StaleReported,
                Value::Unwritten => HoleKind::UnwrittenReported,
                Value::NullBased
                | Value::Loaded
                | Value::Resume
                | Value::Scalar
                | Value::Derived => HoleKind::ScalarReported,
                _ if kind == Kind::Ref && value.fits(Some(Kind::Interior)) => {
                    HoleKind::InteriorAsRef
                }
                _ if value.is_usable() => HoleKind::WrongKindReported,
                _ => HoleKind::JunkReported,
            },
            (Role::Claimed(claim, _) | Role::Restored(claim), _) => claim.hole_kind(),
            (Role::Resumed, _) => HoleKind::WrongResume,
            (Role::PassedBeyondFrame, _) => HoleKind::FrameAddressPassed,
            (_, Value::Stale(Was::Pointer(_))) if is_result => HoleKind::UnreportedResult,
            (_, Value::Stale(Was::Pointer(_))) => HoleKind::Unreported,
            (Role::Passed(None) | Role::Returned(None), Value::Derived)
            | (_, Value::Stale(Was::Derived)) => HoleKind::DerivedAcrossStop,
            (_, Value::Scalar) if self.lost.is_some() => HoleKind::DerivedAcrossStop,
            (_, value) if value.is_usable() => HoleKind::WrongKindUsed,
            _ => HoleKind::JunkUsed,
        }
    }

    /// Whether the value was lost at the return address of the call that made it.
    fn is_lost_result(&self, code: &Code) -> bool {
        let (Some(Origin::Inst(inst)), Some((stop, _))) = (self.origin, self.lost) else {
            return false;
        };
        code.is_call(inst) && stop == Stop { inst: inst.next(), during_call: false }
    }

    fn explain(&self, listing: &Listing<'_>) -> Hole {
        let subject = listing.subject;
        let BadValue { inst, place, value, role, .. } = self.bad;
        let offset_of = |stop: Stop| {
            subject.code.offset(if stop.during_call { stop.inst.next() } else { stop.inst })
        };
        let when =
            |stop: Stop| if stop.during_call { "during this call" } else { "on reaching this" };
        let what = match (role, value) {
            (Role::Resumed, Value::Scalar) => "another scalar, on some path".to_owned(),
            _ => value.describe(subject),
        };
        let used = role.describe(subject);

        let mut marks = Vec::new();
        marks.extend(self.origin.map(|origin| match origin {
            Origin::Entry(place) => (Inst(0), format!("arrives in {}", subject.name(place))),
            Origin::Resume(inst) => (inst, "a catch resumes here".to_owned()),
            Origin::Inst(inst) if value == Value::Junk => (inst, "destroyed here".to_owned()),
            Origin::Inst(inst) => (inst, "defined here".to_owned()),
            Origin::Join(inst) => (inst, "paths that disagree meet here".to_owned()),
        }));
        let is_pointer = matches!(value, Value::Stale(Was::Pointer(_) | Was::Saved));
        marks.extend(self.lost.map(|(stop, place)| match is_pointer {
            true => (stop.inst, format!("{} is not reported {}", subject.name(place), when(stop))),
            false => (stop.inst, format!("objects may move {}", when(stop))),
        }));
        let (used_at, note) = match role {
            Role::Claimed(_, stop) => (offset_of(stop), format!("{used} {}", when(stop))),
            _ => (subject.code.offset(inst), format!("{used} here")),
        };
        marks.push((inst, note));

        let (offset, place) = match self.lost {
            Some((stop, place)) => (offset_of(stop), Some(place)),
            None => (used_at, place),
        };
        let name = place.map_or_else(|| "an operand".to_owned(), |place| subject.name(place));
        let sentence = match self.lost {
            None => format!("{name} is {used} at {used_at:#x}, but it holds {what}"),
            Some(_) if is_pointer => format!(
                "{name} holds {what} that the map at {offset:#x} leaves out, \
                 and it is then {used} at {used_at:#x}"
            ),
            Some(_) => format!(
                "{name} carries {} across the stopping place at {offset:#x}, \
                 and it is then {used} at {used_at:#x}",
                if value == Value::Scalar { "the allocation cursor" } else { &what },
            ),
        };
        let location = place.map(|place| subject.location(place));
        Hole {
            kind: self.kind(subject.code),
            funclet: listing.part.funclet,
            offset,
            location,
            report: listing.report(&sentence, &marks),
            notes: marks
                .into_iter()
                .map(|(inst, note)| (subject.code.offset(inst), note))
                .collect(),
        }
    }
}

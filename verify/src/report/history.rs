//! Where a bad value came from: a search backwards through the journal.
//!
//! The search follows copies to their source. Where paths meet it takes one that brings the bad
//! value, and once it has passed the collection that spoiled the value, any that brings a pointer.
//! Inside a loop the value is stale at every point, so the collection is recognised by its claims
//! and not by a change of state.

use hashbrown::{HashMap, HashSet};

use super::findings::{Event, Stop};
use crate::claims::Claim;
use crate::code::{Block, Inst};
use crate::subject::{Place, Subject};
use crate::value::Value;
use crate::words::Forest;

#[derive(Clone, Copy, Default)]
pub(super) struct History {
    pub(super) origin: Option<Origin>,
    /// The first collection on the path that was not told about the value, and where the value was.
    pub(super) lost: Option<(Stop, Place)>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    /// The value was in this place when the function was entered.
    Entry(Place),
    /// The unwinder left it so, on resuming at this instruction.
    Resume(Inst),
    Inst(Inst),
    /// Paths with other values meet at this instruction.
    Join(Inst),
}

pub(super) struct Historian<'a> {
    subject: &'a Subject<'a>,
    forest: &'a Forest,
    journal: &'a [Event],
    /// The times of the edges into each block.
    edges: HashMap<Block, Vec<usize>>,
}

/// A point of the search: the value is in `place` just before the event at `time`.
#[derive(Clone, Copy)]
struct Trail {
    time: usize,
    place: Place,
    lost: Option<(Stop, Place)>,
}

/// Where a trail leads.
enum Rewound {
    /// To the instruction that made the value.
    Made(Inst),
    /// To the start of its block.
    Entered(Block),
    /// To one that was followed before, or too far.
    Nowhere,
}

struct Search {
    /// The time and place of each trail at each edge, and whether its loss was known.
    seen: HashSet<(usize, Place, bool)>,
    /// Keeps the search linear. Running out costs a report some of its history, and no more.
    fuel: usize,
}

const FUEL_PER_EVENT: usize = 4;

impl<'a> Historian<'a> {
    pub(super) fn new(subject: &'a Subject<'a>, forest: &'a Forest, journal: &'a [Event]) -> Self {
        let mut edges = HashMap::<_, Vec<_>>::new();
        for (time, event) in journal.iter().enumerate() {
            if let Event::Leave(to, _) = *event {
                edges.entry(to).or_default().push(time);
            }
        }
        Self { subject, forest, journal, edges }
    }

    /// The history of the `value` that is in `place` at `time`.
    pub(super) fn trace(&self, time: usize, place: Place, value: Value) -> History {
        let is_stale = matches!(value, Value::Stale(_));
        let mut trails = vec![Trail { time, place, lost: None }];
        let mut search = Search { seen: HashSet::new(), fuel: FUEL_PER_EVENT * self.journal.len() };
        let mut fallback = History::default();
        while let Some(mut trail) = trails.pop() {
            let block = match self.rewind(&mut trail, &mut search) {
                Rewound::Nowhere => continue,
                Rewound::Made(inst) => {
                    return History { origin: Some(Origin::Inst(inst)), lost: trail.lost };
                }
                Rewound::Entered(block) => block,
            };
            let is_explained = !is_stale || trail.lost.is_some();
            if block == Block::ENTRY && is_explained {
                return History { origin: Some(Origin::Entry(trail.place)), lost: trail.lost };
            }
            let first = self.subject.blocks.insts(block).start;
            if self.resumes_with(block, trail.place, value) {
                return History { origin: Some(Origin::Resume(first)), lost: trail.lost };
            }
            fallback =
                History { origin: Some(Origin::Join(first)), lost: trail.lost.or(fallback.lost) };

            for &time in self.edges.get(&block).into_iter().flatten().rev().take(search.fuel) {
                search.fuel -= 1;
                let Event::Leave(_, state) = &self.journal[time] else { continue };
                let brought = state.get(trail.place, self.subject, self.forest);
                if brought == value || is_explained && brought.unreported() == value {
                    trails.push(Trail { time, ..trail });
                }
            }
        }
        fallback
    }

    /// Whether a catch may resume at `block`, bringing `value` or what went stale to become it.
    fn resumes_with(&self, block: Block, place: Place, value: Value) -> bool {
        let Some(Event::Resumes(state)) = self.journal.first() else { return false };
        let brought = state.get(place, self.subject, self.forest);
        self.subject.blocks.resumes().binary_search(&block).is_ok()
            && (brought == value || brought.unreported() == value)
    }

    /// Follows a trail back through its block.
    fn rewind(&self, trail: &mut Trail, search: &mut Search) -> Rewound {
        let events = self.journal[..trail.time].iter().enumerate().rev();
        for (time, event) in events.take(search.fuel) {
            search.fuel -= 1;
            match *event {
                Event::Enter(_) | Event::Leave(..)
                    if !search.seen.insert((time, trail.place, trail.lost.is_some())) =>
                {
                    break;
                }
                Event::Enter(block) => return Rewound::Entered(block),
                Event::Write { inst, place, from } if place == trail.place => match from {
                    Some(from) => trail.place = from,
                    None => return Rewound::Made(inst),
                },
                Event::Collect(stop, ref claims) => {
                    let claim = match trail.place {
                        Place::Reg(reg) => claims.regs[reg.index()],
                        Place::Word(at) => self.forest.get(claims.words, self.subject.index(at)),
                    };
                    if claim == Claim::Nothing {
                        trail.lost = Some((stop, trail.place));
                    }
                }
                Event::Resumes(_) | Event::Write { .. } | Event::Leave(..) => {}
            }
        }
        Rewound::Nowhere
    }
}

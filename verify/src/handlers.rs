//! What ties a function's parts together: its handlers.
//!
//! The unwinder walks a chain of handlers from a protected call, by `next` while it searches and by
//! `outer` once an exception has escaped a funclet. It calls their funclets, and then resumes the
//! frame that made the call at whatever address a catch returns. So all the resumes of a catch must
//! lie in the one part whose chains reach it. Each handler is visited once to show that, however
//! many calls it protects. What the code finds at a resume is the machine's concern.

use rootwise_gcinfo::facts::{Convention, Passing};
use rootwise_gcinfo::{Handler, HandlerKind, Kind, Reg, RegSet};

use crate::code::Isa;
use crate::part::Part;
use crate::{Error, HoleKind, MAX_HOLES};

/// A part, as [`Part::funclet`] names it.
type PartName = Option<u32>;

/// A hole that shows without any code, to be reported with that of its part.
pub(crate) struct Objection {
    part: PartName,
    pub(crate) offset: u32,
    pub(crate) kind: HoleKind,
    pub(crate) sentence: String,
}

/// What is known of a funclet that runs as a catch.
#[derive(Clone, Default)]
struct Catch {
    /// The part in which it resumes.
    home: Option<PartName>,
    /// The offsets of its resumes in the function, ascending.
    resumes: Vec<u32>,
}

#[derive(Default)]
pub(crate) struct Handlers {
    objections: Vec<Objection>,
    /// For each handler, the part whose chains reach it.
    owners: Vec<Option<PartName>>,
    /// One for each funclet.
    catches: Vec<Option<Catch>>,
    pending: Vec<u32>,
}

impl Handlers {
    /// `parts` are all of the function's, with `main` among them.
    pub(crate) fn read<'a>(
        &mut self,
        isa: &Isa,
        main: &Part<'a>,
        parts: impl Iterator<Item = Part<'a>>,
    ) -> Result<(), Error> {
        let (handlers, declared) = (&main.map.handlers, &main.facts.handlers);
        self.objections.clear();
        self.owners.clear();
        self.owners.resize(handlers.len(), None);
        self.catches.clear();
        self.catches.resize(main.map.funclets.len(), None);

        let count = handlers.len().max(declared.len());
        if let Some(index) = (0..count).find(|&at| handlers.get(at) != declared.get(at)) {
            let sentence = format!(
                "the GC info has {} as handler {index}, but the program has {}",
                describe(handlers.get(index)),
                describe(declared.get(index)),
            );
            self.object(None, 0, HoleKind::WrongHandler, sentence);
            return Ok(());
        }
        for catch in handlers.iter().filter(|handler| handler.kind != HandlerKind::Fault) {
            self.catches[catch.funclet as usize] = Some(Catch::default());
        }
        self.conventions(isa, main);
        for part in parts {
            self.reach(&part, handlers);
            self.resumes(&part, handlers).map_err(|error| part.blame(error))?;
        }
        self.catches.iter_mut().flatten().for_each(|catch| catch.resumes.sort_unstable());
        Ok(())
    }

    pub(crate) fn objections(&self, part: &Part<'_>) -> impl Iterator<Item = &Objection> {
        self.objections.iter().filter(move |objection| objection.part == part.funclet)
    }

    /// The offsets in the function whose addresses a part may return, if it is a catch.
    pub(crate) fn resumes_of(&self, part: &Part<'_>) -> Option<&[u32]> {
        Some(&self.catches[part.funclet? as usize].as_ref()?.resumes)
    }

    fn conventions(&mut self, isa: &Isa, main: &Part<'_>) {
        for (index, handler) in main.map.handlers.iter().enumerate() {
            let (role, filter) = match handler.kind {
                HandlerKind::Catch { .. } => ("catch", None),
                HandlerKind::Filter { filter } => ("catch", Some((filter, "filter"))),
                HandlerKind::Fault => ("fault", None),
            };
            for (funclet, role) in filter.into_iter().chain([(handler.funclet, role)]) {
                let convention = &main.facts.funclets[funclet as usize].convention;
                if let Some(duty) = neglected(isa, convention, handler.kind) {
                    let sentence = format!("as the {role} of handler {index}, it must {duty}");
                    self.object(Some(funclet), 0, HoleKind::BadFunclet, sentence);
                }
            }
        }
    }

    /// Visits the handlers that an exception in `part` may come to.
    fn reach(&mut self, part: &Part<'_>, handlers: &[Handler]) {
        for protected in &part.map.protected {
            self.pending.push(protected.handler);
            while let Some(index) = self.pending.pop() {
                let (handler, offset) = (handlers[index as usize], protected.range.start);
                let owner = &mut self.owners[index as usize];
                match *owner {
                    Some(owner) if owner == part.funclet => continue,
                    Some(owner) => {
                        let other = name(owner);
                        let sentence =
                            format!("handler {index} protects both this code and {other}");
                        self.object(part.funclet, offset, HoleKind::WrongHandler, sentence);
                        continue;
                    }
                    None => *owner = Some(part.funclet),
                }
                if handler.kind != HandlerKind::Fault {
                    self.settle(handler.funclet, part, offset);
                }
                self.pending.extend(handler.next.into_iter().chain(handler.outer));
            }
        }
    }

    fn resumes(&mut self, part: &Part<'_>, handlers: &[Handler]) -> Result<(), Error> {
        for resume in &part.facts.resumes {
            let handler = handlers.get(resume.handler as usize);
            let catch = handler.filter(|handler| handler.kind != HandlerKind::Fault);
            let catch = catch.ok_or(Error::MalformedFacts("a resume names no catch"))?;
            self.settle(catch.funclet, part, resume.offset);
            self.catch(catch.funclet).resumes.push(part.start.saturating_add(resume.offset));
        }
        Ok(())
    }

    /// Notes that a catch resumes in `part`, and so in no other.
    fn settle(&mut self, funclet: u32, part: &Part<'_>, offset: u32) {
        let home = *self.catch(funclet).home.get_or_insert(part.funclet);
        if home != part.funclet {
            let other = name(home);
            let sentence = format!("funclet {funclet} would resume both this code and {other}");
            self.object(part.funclet, offset, HoleKind::WrongHandler, sentence);
        }
    }

    fn catch(&mut self, funclet: u32) -> &mut Catch {
        self.catches[funclet as usize].as_mut().expect("every catch has an entry")
    }

    fn object(&mut self, part: PartName, offset: u32, kind: HoleKind, sentence: String) {
        if self.objections.len() < MAX_HOLES {
            self.objections.push(Objection { part, offset, kind, sentence });
        }
    }
}

/// What the unwinder needs of a funclet of this kind of handler, and `convention` does not promise.
fn neglected(isa: &Isa, convention: &Convention, kind: HandlerKind) -> Option<String> {
    let name = |reg: Reg| isa.names[reg.index()];
    let Convention { params, results, clobbers, popped, returns, .. } = convention;
    let (param, result) = ((Passing::Reg(isa.argument), Some(Kind::Ref)), (isa.result, None));
    if let Some(reg) = RegSet(clobbers.0 & isa.callee_saved.0).iter().next() {
        Some(format!("preserve {}", name(reg)))
    } else if *popped != 0 {
        Some("pop nothing".to_owned())
    } else if kind == HandlerKind::Fault {
        (!params.is_empty() || !results.is_empty()).then(|| "take and return nothing".to_owned())
    } else if params[..] != [param] {
        Some(format!("take just the exception, a ref in {}", name(isa.argument)))
    } else if *returns && results[..] != [result] {
        Some(format!("return just a scalar, in {}", name(isa.result)))
    } else {
        None
    }
}

fn name(part: PartName) -> String {
    part.map_or_else(|| "the main part".to_owned(), |funclet| format!("funclet {funclet}"))
}

fn describe(handler: Option<&Handler>) -> String {
    let Some(Handler { kind, funclet, next, outer }) = handler else { return "none".to_owned() };
    let kind = match kind {
        HandlerKind::Catch { class: Some(class) } => format!("a catch of class {class}"),
        HandlerKind::Catch { class: None } => "a catch of everything".to_owned(),
        HandlerKind::Filter { filter } => format!("a catch that funclet {filter} filters"),
        HandlerKind::Fault => "a fault handler".to_owned(),
    };
    let [next, outer] = [next, outer].map(|it| it.map_or("none".to_owned(), |it| it.to_string()));
    format!("{kind} (funclet {funclet}, next {next}, outer {outer})")
}

//! Every question that a host can be asked: one table makes both the host that notes the answers and the
//! host that gives them again.

use std::cell::{OnceCell, RefCell};
use std::hash::Hash;
use std::sync::Arc;

use indexmap::IndexMap;
use rootwise_ir::host::*;
use rootwise_ir::internal::stored::{Reader, Site, Stored, Unreadable, Writer};
use rootwise_ir::{Callee, Function, Layout, Symbol, Trap};

use super::container::digest;

macro_rules! questions {
    ($(fn $name:ident($($arg:ident: $ty:ty),*) -> $answer:ty { $key:ty = $kept:expr, $shown:literal })*) => {
        /// What a host has said.
        #[derive(Debug, Default)]
        pub(super) struct Answers {
            pub(super) inline_body: Table<(Symbol, Site), Offers>,
            $($name: Table<$key, $answer>,)*
        }

        const QUESTIONS: usize = 1 + [$(stringify!($name)),*].len();

        impl Stored for Answers {
            fn put(&self, to: &mut Writer) {
                to.put(&QUESTIONS);
                to.put(&self.inline_body);
                $(to.put(&self.$name);)*
            }

            fn get(from: &mut Reader<'_>) -> Result<Self, Unreadable> {
                let mut tables = match from.get()? {
                    count @ ..=QUESTIONS => 0..count,
                    _ => return Err(Unreadable::Unknown("more kinds of question".to_owned())),
                };
                Ok(Self {
                    inline_body: tables.next().map_or(Ok(Table::unheard_of()), |_| from.get())?,
                    $($name: tables.next().map_or(Ok(Table::unheard_of()), |_| from.get())?,)*
                })
            }
        }

        impl Answers {
            fn put_questions(&self, to: &mut Writer) {
                for (call, offers) in &self.inline_body.answers {
                    to.put(call);
                    to.put_all(offers.0.iter().map(|(most_insts, _)| most_insts));
                }
                $(to.put_all(self.$name.answers.keys());)*
            }
        }

        #[deny(clippy::missing_trait_methods)]
        impl Host for Notebook<'_> {
            fn inline_body(&self, callee: &Symbol, site: CallSite<'_>, most_insts: usize) -> Body {
                self.offer(callee, site, most_insts)
            }

            $(fn $name(&self $(, $arg: $ty)*) -> $answer {
                self.note(|answers| &mut answers.$name, $kept, || self.host.$name($($arg),*))
            })*
        }

        impl Host for super::Witness<'_> {
            fn inline_body(&self, callee: &Symbol, site: CallSite<'_>, most_insts: usize) -> Body {
                self.notebook.inline_body(callee, site, most_insts)
            }

            $(fn $name(&self $(, $arg: $ty)*) -> $answer {
                self.notebook.$name($($arg),*)
            })*
        }

        impl Host for RecordedHost<'_> {
            fn inline_body(&self, callee: &Symbol, site: CallSite<'_>, most_insts: usize) -> Body {
                let table = &self.answers.inline_body;
                let offers = table.answers.get(&(callee.clone(), site.into()));
                offers.and_then(|offers| offers.implied(most_insts)).unwrap_or_else(|| {
                    self.miss(table, || format!("inline_body({callee}, {most_insts})"));
                    None
                })
            }

            $(fn $name(&self $(, $arg: $ty)*) -> $answer {
                self.answers.$name.answers.get(&$kept).cloned().unwrap_or_else(|| {
                    let question = || format!("{}({})", stringify!($name), format_args!($shown));
                    self.miss(&self.answers.$name, question);
                    NoRuntime.$name($($arg),*)
                })
            })*
        }
    };
}

// Each method of `Host`, with what is kept of its arguments and how a message shows them.
//
// The order is part of the format, so a new one goes last. Older recordings then give its default. Any
// new type needs a line in `ir/src/stored/answers.rs`; and if only some targets ask it, `enrich` should.
questions! {
    fn trap(trap: Trap) -> Callee { Trap = trap, "{trap}" }
    fn throwing() -> Option<Throwing> { () = (), "" }
    fn null_fault_limit() -> u32 { () = (), "" }
    fn has_context() -> bool { () = (), "" }
    fn is_near(symbol: &Symbol) -> bool { Symbol = symbol.clone(), "{symbol}" }
    fn call_cell(callee: &Symbol) -> Option<Symbol> { Symbol = callee.clone(), "{callee}" }
    fn needs_plain_frames() -> bool { () = (), "" }
    fn stack_limit() -> Option<ContextField> { () = (), "" }
    fn allocation(layout: &Layout) -> Result<Allocation, String> { Layout = layout.clone(), "{layout:?}" }
    fn barrier(access: Access) -> Option<Barrier> { Access = access, "{access:?}" }
    fn polls() -> Option<Polls> { () = (), "" }
    fn thread_local(symbol: &Symbol) -> ThreadLocal { Symbol = symbol.clone(), "{symbol}" }
    fn hook(event: Event, name: &Symbol) -> Option<Hook> { (Event, Symbol) = (event, name.clone()), "{event:?}" }
    fn tags() -> TagScheme { () = (), "" }
    fn likely_callees(site: CallSite<'_>) -> Vec<Guess> { Site = Site::from(site), "{site:?}" }
    fn throws_at_faults() -> bool { () = (), "" }
    fn traces_stacks() -> bool { () = (), "" }
    fn favours_inlining(callee: &Symbol) -> bool { Symbol = callee.clone(), "{callee}" }
}

/// The answers to one kind of question, in the order in which they were first given.
#[derive(Debug)]
pub(super) struct Table<K, V> {
    pub(super) answers: IndexMap<K, V>,
    /// Whether the release that recorded it had no such question. No host of that release can have had
    /// another answer than the default.
    is_unheard_of: bool,
}

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        Self { answers: IndexMap::new(), is_unheard_of: false }
    }
}

impl<K, V> Table<K, V> {
    fn unheard_of() -> Self {
        Self { is_unheard_of: true, ..Self::default() }
    }
}

impl<K: Stored + Eq + Hash, V: Stored> Stored for Table<K, V> {
    fn put(&self, to: &mut Writer) {
        to.put(&self.answers.len());
        for (question, answer) in &self.answers {
            to.put(question);
            to.put(answer);
        }
    }

    fn get(from: &mut Reader<'_>) -> Result<Self, Unreadable> {
        Ok(Self { answers: from.get::<Vec<(K, V)>>()?.into_iter().collect(), ..Self::default() })
    }
}

type Body = Option<Arc<Function>>;

/// What a host gave for one call, with the most instructions that were wanted each time.
#[derive(Debug, Default)]
pub(super) struct Offers(Vec<(usize, Body)>);

impl Offers {
    fn exact(&self, most_insts: usize) -> Option<&Body> {
        self.0.iter().find(|offer| offer.0 == most_insts).map(|offer| &offer.1)
    }

    /// An inliner that has been tuned asks for other sizes. A host may give a body of any size, and one
    /// that had none for a larger size has none for this.
    fn implied(&self, most_insts: usize) -> Option<Body> {
        let body = || self.0.iter().map(|offer| &offer.1).find(|body| body.is_some());
        let refusal = || self.0.iter().find(|offer| offer.0 > most_insts).map(|offer| &offer.1);
        self.exact(most_insts).or_else(body).or_else(refusal).cloned()
    }
}

impl Stored for Offers {
    fn put(&self, to: &mut Writer) {
        to.put(&self.0);
    }

    fn get(from: &mut Reader<'_>) -> Result<Self, Unreadable> {
        from.get().map(Self)
    }
}

/// A host that passes each question on, and notes the first answer to it.
pub struct Notebook<'a> {
    host: &'a dyn Host,
    pub(super) answers: RefCell<Answers>,
    /// Whether the compilation is over. From then on, what has been answered is not asked again.
    pub(super) is_enriching: bool,
}

impl<'a> Notebook<'a> {
    /// An empty one, for the answers of `host`.
    pub fn new(host: &'a dyn Host) -> Self {
        Self { host, answers: RefCell::default(), is_enriching: false }
    }

    /// A digest of the questions so far.
    pub fn questions(&self) -> u128 {
        let mut writer = Writer::default();
        self.answers.borrow().put_questions(&mut writer);
        digest(&writer.finish())
    }

    fn note<K: Eq + Hash, V: Clone>(
        &self,
        table: fn(&mut Answers) -> &mut Table<K, V>,
        question: K,
        ask: impl FnOnce() -> V,
    ) -> V {
        if self.is_enriching
            && let Some(known) = table(&mut self.answers.borrow_mut()).answers.get(&question)
        {
            return known.clone();
        }
        let answer = ask();
        table(&mut self.answers.borrow_mut()).answers.entry(question).or_insert(answer.clone());
        answer
    }

    fn offer(&self, callee: &Symbol, site: CallSite<'_>, most_insts: usize) -> Body {
        let (call, ask) =
            ((callee.clone(), site.into()), || self.host.inline_body(callee, site, most_insts));
        let body = if self.is_enriching {
            let offered = |offers: &Offers| offers.implied(most_insts);
            let known = self.answers.borrow().inline_body.answers.get(&call).and_then(offered);
            known.unwrap_or_else(|| ask().filter(|body| body.inst_count() <= most_insts))
        } else {
            ask()
        };
        let mut answers = self.answers.borrow_mut();
        let offers = answers.inline_body.answers.entry(call).or_default();
        if offers.exact(most_insts).is_none() {
            offers.0.push((most_insts, body.clone()));
        }
        body
    }
}

/// A host that answers from a recording.
#[derive(Debug)]
pub struct RecordedHost<'a> {
    answers: &'a Answers,
    missing: OnceCell<String>,
}

impl<'a> RecordedHost<'a> {
    pub(super) fn new(answers: &'a Answers) -> Self {
        Self { answers, missing: OnceCell::new() }
    }

    /// The first question that had no answer in the recording. It got that of [`NoRuntime`], so
    /// whatever came of the compilation means nothing.
    pub fn missing(&self) -> Option<&str> {
        self.missing.get().map(String::as_str)
    }

    fn miss<K, V>(&self, table: &Table<K, V>, question: impl FnOnce() -> String) {
        if !table.is_unheard_of {
            self.missing.get_or_init(question);
        }
    }
}

#[test]
fn a_question_that_is_newer_than_a_recording_has_its_default() {
    // The tables of `inline_body` and `trap`, both empty.
    let answers: Answers = Reader::new(&[2, 0, 0]).get().unwrap();
    let host = RecordedHost::new(&answers);
    assert_eq!((host.tags(), host.missing()), (TagScheme::LOW_BITS, None));
    host.trap(Trap::Overflow);
    assert_eq!(host.missing(), Some("trap(overflow)"));
}

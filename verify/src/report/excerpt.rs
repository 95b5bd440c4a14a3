//! The few instructions that a report shows.

use std::collections::BTreeSet;

use crate::Names;
use crate::code::Inst;
use crate::part::Part;
use crate::subject::Subject;

/// How many instructions are shown on each side of one that matters.
const CONTEXT: u32 = 2;

pub(crate) struct Listing<'a> {
    pub(crate) subject: &'a Subject<'a>,
    pub(crate) part: &'a Part<'a>,
    pub(crate) names: Names<'a>,
}

impl Listing<'_> {
    /// A sentence that says which part it is about, and the code that it is about.
    pub(super) fn report(&self, sentence: &str, marks: &[(Inst, String)]) -> String {
        let (excerpt, start) = (self.excerpt(marks), self.part.start);
        match self.part.funclet {
            Some(index) => format!("in funclet {index} (from {start:#x}), {sentence}{excerpt}"),
            None => format!("{sentence}{excerpt}"),
        }
    }

    /// The lines around each marked instruction, each after a line break.
    fn excerpt(&self, marks: &[(Inst, String)]) -> String {
        let code = self.subject.code;
        let around =
            |&(Inst(at), _): &_| at.saturating_sub(CONTEXT)..code.end().0.min(at + CONTEXT + 1);
        let shown: BTreeSet<u32> = marks.iter().flat_map(around).collect();
        let lines: Vec<_> = shown.into_iter().map(|at| (Inst(at), self.line(Inst(at)))).collect();
        let width = lines.iter().map(|(_, line)| line.chars().count()).max().unwrap_or(0);

        let (mut text, mut expected) = (String::new(), None);
        for (inst, line) in lines {
            if expected.replace(inst.next()).is_some_and(|expected| expected != inst) {
                text += "\n     ...";
            }
            let notes = marks.iter().filter(|(at, _)| *at == inst).map(|(_, note)| note.as_str());
            text += &match notes.collect::<Vec<_>>().join("; ") {
                notes if notes.is_empty() => format!("\n{line}"),
                notes => format!("\n{line:width$}  <- {notes}"),
            };
        }
        text
    }

    fn line(&self, inst: Inst) -> String {
        let Subject { code, isa, .. } = self.subject;
        let offset = code.offset(inst);
        let in_function = |inst| self.part.start.saturating_add(code.offset(inst));
        let symbol = (self.names)(in_function(inst)..in_function(inst.next()));
        let symbol = symbol.map(|symbol| symbol.escape_debug().to_string());
        format!("{offset:#8x}  {}", (isa.print)(self.part.bytes, offset, symbol.as_deref()))
    }
}

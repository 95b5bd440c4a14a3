//! Telling the GC info which inlined calls the real ones lie in.

use std::ops::Range;

use hashbrown::HashMap;
use rootwise_gcinfo::{InlinedCall, Inlining, Stretch};
use rootwise_ir::{Function, InlinedRef, Symbol};

/// Describes one part, which needs only the inlined calls that hold a real one.
pub(crate) fn describe(
    function: &Function,
    calls: impl Iterator<Item = (u32, Option<InlinedRef>)>,
    out: &mut Inlining,
) {
    let (mut current, mut known) = (None, Known::default());
    for (offset, inlined) in calls {
        if std::mem::replace(&mut current, inlined) != inlined {
            let call = inlined.map(|inlined| known.index(function, inlined, out));
            out.stretches.push(Stretch { offset, call });
        }
    }
}

#[derive(Default)]
struct Known<'f> {
    calls: HashMap<InlinedRef, u32>,
    names: HashMap<&'f Symbol, Range<u32>>,
    /// The calls that wait for those around them to be numbered.
    waiting: Vec<InlinedRef>,
}

impl<'f> Known<'f> {
    fn index(&mut self, function: &'f Function, inlined: InlinedRef, out: &mut Inlining) -> u32 {
        let outward = std::iter::successors(Some(inlined), |&inner| function[inner].call.inlined);
        self.waiting.extend(outward.take_while(|it| !self.calls.contains_key(it)));
        while let Some(next) = self.waiting.pop() {
            let (callee, call) = (&function[next].callee, function[next].call);
            let name = self.names.entry(callee).or_insert_with(|| {
                let start = out.names.len() as u32;
                out.names.push_str(callee.as_str());
                start..out.names.len() as u32
            });
            let outer = call.inlined.map(|outer| self.calls[&outer]);
            self.calls.insert(next, out.calls.len() as u32);
            out.calls.push(InlinedCall { name: name.clone(), position: call.position, outer });
        }
        self.calls[&inlined]
    }
}

//! The lines of one part of a function.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use rootwise_gcinfo::{Change, GcMap, Location, Root, Run, Safepoint};
use rootwise_ir::Clause;
use rootwise_ir::internal::ScopeKind;

use super::{Disassembled, Draft, Highlight, relocation};
use crate::emit::Assembly;
use crate::parts::Part;
use crate::{Code, Reach, Target};

/// The most roots that a safepoint's line names. The changes before it still name them all.
const SAFEPOINT_ROOTS: usize = 32;

/// Takes the `changes` up to `offset` and makes them to `live`. Gives the roots that died and those
/// that became live, net.
fn apply(changes: &mut &[Change], offset: u32, live: &mut BTreeSet<Root>) -> [Vec<Root>; 2] {
    let due = changes.partition_point(|change| change.offset <= offset);
    let due = changes.split_off(..due).unwrap_or_default();
    let last: BTreeMap<_, _> = due.iter().map(|change| (change.root, change.live)).collect();
    let mut changed = [Vec::new(), Vec::new()];
    for (root, is_live) in last {
        let differs = if is_live { live.insert(root) } else { live.remove(&root) };
        if differs {
            changed[usize::from(is_live)].push(root);
        }
    }
    changed
}

pub(super) struct Lister<'a, T: Target> {
    pub(super) draft: &'a mut Draft,
    pub(super) part: Part<'a>,
    pub(super) assembly: &'a Assembly<T>,
    pub(super) map: &'a GcMap,
    /// The changes of the map that is encoded, from the last safepoint on, and the roots at that.
    pub(super) reported: &'a [Change],
    pub(super) reported_live: BTreeSet<Root>,
    pub(super) code: &'a Code,
}

impl<T: Target> Lister<'_, T> {
    /// `operands` says where those are in the text of each instruction, or is empty.
    pub(super) fn write(&mut self, insts: &[Disassembled], operands: &[Vec<Range<usize>>]) {
        let (map, start) = (self.map, self.part.start);
        for &Run { base, offset, words, kind, pinned } in &map.untracked {
            let first = self.draft.places.root(Root::stack(base, offset, kind));
            let pinned = if pinned { ", pinned" } else { "" };
            self.draft.out.comment(format_args!("untracked: {words} from {first}{pinned}"));
        }

        let assembly = self.assembly;
        let (mut changes, mut safepoints) = (&map.changes[..], map.safepoints.iter().peekable());
        let mut regions =
            assembly.regions.iter().map(|region| assembly.forbidden(region)).peekable();
        let mut live = BTreeSet::new();
        for (index, inst) in insts.iter().enumerate() {
            let here = inst.offset - start;
            if let Some(safepoint) = safepoints.next_if(|found| found.offset == here) {
                self.write_safepoint(safepoint);
            }
            if let Some(label) = self.draft.labels.at.get(&inst.offset) {
                self.draft.out.label(label);
            }
            if index == 0 && self.part.is_funclet() {
                self.write_funclet();
            }
            self.write_changes(apply(&mut changes, here, &mut live));

            while regions.next_if(|region| region.end <= here).is_some() {}
            self.draft.out.put(Highlight::Offset, format_args!("{:6x}", inst.offset));
            if here >= map.code_len || regions.peek().is_some_and(|region| region.contains(&here)) {
                self.draft.out.plain(' ').put(Highlight::NoGc, '|').plain(' ');
            } else {
                self.draft.out.plain("   ");
            }
            let operands = operands.get(index).map_or(&[][..], Vec::as_slice);
            self.write_inst(&inst.text, &self.target(insts, index), operands);
            let Draft { out, labels, .. } = self.draft;
            if let Ok(at) = map.faults.binary_search_by_key(&here, |fault| fault.offset) {
                let stub = &labels.at[&(start + map.faults[at].stub)];
                out.plain("  ").put(Highlight::Comment, "; or ").put(Highlight::Address, stub);
            }
            out.plain('\n');
        }
        safepoints.for_each(|last| self.write_safepoint(last));
        self.write_data();
    }

    fn write_inst(&mut self, text: &str, target: &str, operands: &[Range<usize>]) {
        let mut done = text.find(' ').unwrap_or(text.len());
        let out = self.draft.out.put(Highlight::Mnemonic, &text[..done]);
        for operand in operands.iter().map(Some).chain([None]) {
            let between = &text[done..operand.map_or(text.len(), |it| it.start)];
            match between.split_once(Disassembled::TARGET) {
                Some((before, after)) => {
                    out.plain(before).put(Highlight::Address, target).plain(after)
                }
                None => out.plain(between),
            };
            if let Some(operand) = operand {
                out.put(Highlight::Operand, &text[operand.clone()]);
                done = operand.end;
            }
        }
    }

    fn write_funclet(&mut self) {
        let kind = match self.part.kind {
            ScopeKind::Handler(Clause::Catch(Some(class))) => format!("catches class {class}"),
            ScopeKind::Filter => "filters".to_owned(),
            kind if kind.catches() => "catches".to_owned(),
            _ => "runs as an exception passes".to_owned(),
        };
        let size = self.map.frame.size;
        self.draft.out.comment(format_args!("a funclet that {kind}; {size} bytes of frame"));
    }

    fn write_changes(&mut self, [died, born]: [Vec<Root>; 2]) {
        let Draft { out, places, .. } = self.draft;
        let died = died.into_iter().map(|root| (Highlight::Died, '-', root));
        let mut all =
            died.chain(born.into_iter().map(|root| (Highlight::Born, '+', root))).peekable();
        if all.peek().is_some() {
            out.remark(Highlight::Comment, "");
        }
        while let Some((piece, sign, root)) = all.next() {
            out.put(piece, format_args!("{sign}{}", places.root(root)));
            out.plain(if all.peek().is_some() { ", " } else { "\n" });
        }
    }

    fn write_handler(&mut self, offset: u32) {
        let later = self.map.protected.partition_point(|it| it.range.end <= offset);
        if let Some(found) = self.map.protected.get(later).filter(|it| it.range.contains(&offset)) {
            let Draft { out, handlers, .. } = self.draft;
            let handler = format_args!(".{}", handlers[found.handler as usize]);
            out.remark(Highlight::Comment, "throws to ")
                .put(Highlight::Address, handler)
                .plain('\n');
        }
    }

    /// Shows the tracked roots that a collector is told of, in a time that does not grow with them.
    fn write_safepoint(&mut self, safepoint: &Safepoint) {
        let live = &mut self.reported_live;
        apply(&mut self.reported, safepoint.offset, live);
        let is_result = |root: &&Root| match root.location {
            Location::Reg(reg) => safepoint.results.contains(reg),
            Location::Stack { .. } => false,
        };
        // Registers sort first.
        let registers = live.iter().take_while(|root| matches!(root.location, Location::Reg(_)));
        let name = |&root| self.draft.places.root(root);
        let results: Vec<_> = registers.filter(is_result).map(name).collect();
        let kept = live.iter().filter(|root| !is_result(root));
        let shown: Vec<_> = kept.take(SAFEPOINT_ROOTS).map(name).collect();
        let mut line = match live.len() - results.len() - shown.len() {
            0 if shown.is_empty() => "safepoint: none".to_owned(),
            0 => format!("safepoint: {}", shown.join(", ")),
            hidden => format!("safepoint: {} and {hidden} more", shown.join(", ")),
        };
        if !results.is_empty() {
            line += &format!("; returns {}", results.join(", "));
        }
        self.draft.out.remark(Highlight::Safepoint, line).plain('\n');
        self.write_handler(safepoint.offset - T::ARCH.code_unit());
    }

    fn write_data(&mut self) {
        let (buffer, Draft { out, labels, .. }) = (&self.assembly.buffer, &mut *self.draft);
        let place = |label| self.part.start + buffer.label_offset(label);
        let name = |label| labels.at.get(&place(label)).map_or(".", String::as_str);
        let mut offset = 0;
        for &(label, bits) in buffer.literals() {
            offset = label.map_or(offset + 8, place);
            label.into_iter().for_each(|label| out.label(name(label)));
            out.put(Highlight::Offset, format_args!("{offset:6x}"));
            out.plain(format_args!("   .quad {bits:#x}\n"));
        }
        for (label, targets) in buffer.tables() {
            out.label(name(label));
            for (&target, offset) in targets.iter().zip((place(label)..).step_by(4)) {
                out.put(Highlight::Offset, format_args!("{offset:6x}")).plain("   .long ");
                out.put(Highlight::Address, name(target));
                out.plain(format_args!(" - {}\n", name(label)));
            }
        }
    }

    /// The name of the address in the instruction with this index.
    fn target(&self, insts: &[Disassembled], index: usize) -> String {
        let Some(target) = insts[index].target else { return String::new() };
        match relocation(self.code, insts, index) {
            Some(found) if found.kind.reach() == Reach::ThreadLocal => found.symbol.to_string(),
            // The field is still zero, so the decoded target is what the field counts from.
            Some(found) => {
                match i64::from(found.addend) + i64::from(target) - i64::from(found.offset) {
                    0 if found.kind.reach() == Reach::Cell => {
                        format!("{}@cell", found.symbol)
                    }
                    0 => found.symbol.to_string(),
                    offset => format!("{}{offset:+}", found.symbol),
                }
            }
            None => self.draft.labels.at[&target].clone(),
        }
    }
}

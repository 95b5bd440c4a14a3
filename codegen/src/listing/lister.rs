//! The lines of one part of a function.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use rootwise_gcinfo::{Activation, Change, GcInfo, GcMap, Location, Root, Run, Safepoint};
use rootwise_ir::Clause;
use rootwise_ir::analysis::ScopeKind;

use super::{Disassembled, Draft, Piece, relocation};
use crate::emit::Assembly;
use crate::parts::Part;
use crate::{Code, Reach, Target};

/// The most roots that a safepoint's line names. The changes before it still name them all.
const SAFEPOINT_ROOTS: usize = 32;

/// Makes `changes` to `live`, and gives the roots that died and those that became live, net.
fn apply(changes: &[Change], live: &mut BTreeSet<Root>) -> [Vec<Root>; 2] {
    let last: BTreeMap<_, _> = changes.iter().map(|change| (change.root, change.live)).collect();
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
    pub(super) roots: &'a [u8],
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
            let due = changes.partition_point(|change| change.offset <= here);
            self.write_changes(apply(changes.split_off(..due).unwrap_or_default(), &mut live));

            while regions.next_if(|region| region.end <= here).is_some() {}
            self.draft.out.put(Piece::Offset, format_args!("{:6x}", inst.offset));
            if here >= map.code_len || regions.peek().is_some_and(|region| region.contains(&here)) {
                self.draft.out.plain(' ').put(Piece::NoGc, '|').plain(' ');
            } else {
                self.draft.out.plain("   ");
            }
            let operands = operands.get(index).map_or(&[][..], Vec::as_slice);
            self.write_inst(&inst.text, &self.target(insts, index), operands);
            let Draft { out, labels, .. } = self.draft;
            if let Ok(at) = map.faults.binary_search_by_key(&here, |fault| fault.offset) {
                let stub = &labels.at[&(start + map.faults[at].stub)];
                out.plain("  ").put(Piece::Comment, "; or ").put(Piece::Address, stub);
            }
            out.plain('\n');
        }
        safepoints.for_each(|last| self.write_safepoint(last));
        self.write_data();
    }

    fn write_inst(&mut self, text: &str, target: &str, operands: &[Range<usize>]) {
        let mut done = text.find(' ').unwrap_or(text.len());
        let out = self.draft.out.put(Piece::Mnemonic, &text[..done]);
        for operand in operands.iter().map(Some).chain([None]) {
            let between = &text[done..operand.map_or(text.len(), |it| it.start)];
            match between.split_once(Disassembled::TARGET) {
                Some((before, after)) => out.plain(before).put(Piece::Address, target).plain(after),
                None => out.plain(between),
            };
            if let Some(operand) = operand {
                out.put(Piece::Operand, &text[operand.clone()]);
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
        let died = died.into_iter().map(|root| (Piece::Died, '-', root));
        let mut all = died.chain(born.into_iter().map(|root| (Piece::Born, '+', root))).peekable();
        if all.peek().is_some() {
            out.remark(Piece::Comment, "");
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
            out.remark(Piece::Comment, "throws to ").put(Piece::Address, handler).plain('\n');
        }
    }

    /// Shows what a collector would read from the encoded map.
    fn write_safepoint(&mut self, safepoint: &Safepoint) {
        let (mut kept, mut results) = (Vec::new(), Vec::new());
        let sort = |root: Root| match root.location {
            Location::Reg(reg) if safepoint.results.contains(reg) => results.push(root),
            _ => kept.extend(self.tracked(root)),
        };
        let read = GcInfo::parse(self.roots).and_then(|info| {
            let live = info.lookup(safepoint.offset, Activation::Active)?;
            live.map_or(Ok(()), |live| live.for_each(sort))
        });
        read.expect("the encoder's output can be read");

        let list = |mut roots: Vec<Root>| {
            let hidden = roots.len().saturating_sub(SAFEPOINT_ROOTS);
            if hidden > 0 {
                roots.select_nth_unstable(SAFEPOINT_ROOTS);
                roots.truncate(SAFEPOINT_ROOTS);
            }
            roots.sort_unstable();
            let shown: Vec<_> = roots.iter().map(|&root| self.draft.places.root(root)).collect();
            match (shown.join(", "), hidden) {
                (shown, 0) if shown.is_empty() => "none".to_owned(),
                (shown, 0) => shown,
                (shown, _) => format!("{shown} and {hidden} more"),
            }
        };
        let line = match results.is_empty() {
            true => format!("safepoint: {}", list(kept)),
            false => format!("safepoint: {}; returns {}", list(kept), list(results)),
        };
        self.draft.out.remark(Piece::Safepoint, line).plain('\n');
        self.write_handler(safepoint.offset - T::ARCH.code_unit());
    }

    /// The root, unless it is untracked and so listed once for the whole function.
    fn tracked(&self, root: Root) -> Option<Root> {
        let Location::Stack { offset, .. } = root.location else { return Some(root) };
        let runs = &self.map.untracked;
        let next = runs.partition_point(|run| run.offset + 8 * run.words as i32 <= offset);
        runs.get(next).is_none_or(|run| run.offset > offset).then_some(root)
    }

    fn write_data(&mut self) {
        let (buffer, Draft { out, labels, .. }) = (&self.assembly.buffer, &mut *self.draft);
        let place = |label| self.part.start + buffer.label_offset(label);
        let name = |label| labels.at.get(&place(label)).map_or(".", String::as_str);
        let mut offset = 0;
        for &(label, bits) in buffer.literals() {
            offset = label.map_or(offset + 8, place);
            label.into_iter().for_each(|label| out.label(name(label)));
            out.put(Piece::Offset, format_args!("{offset:6x}"));
            out.plain(format_args!("   .quad {bits:#x}\n"));
        }
        for (label, targets) in buffer.tables() {
            out.label(name(label));
            for (&target, offset) in targets.iter().zip((place(label)..).step_by(4)) {
                out.put(Piece::Offset, format_args!("{offset:6x}")).plain("   .long ");
                out.put(Piece::Address, name(target));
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

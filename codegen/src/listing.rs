//! Annotated assembly. The instructions are decoded from the final bytes, so a listing shows what
//! will run.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt::{self, Write};

use cranelift_entity::EntityRef;
use rootwise_gcinfo::{
    Activation, Change, GcInfo, GcMap, Handler, Kind, Location, Root, Run, Safepoint,
};
use rootwise_ir::analysis::ScopeKind;
use rootwise_ir::{Block, Clause, Function};
use rootwise_lsra::{Origin, OutBlock};

use crate::emit::{Assembly, Input, Label, own_label};
use crate::parts::{Part, Parts};
use crate::{Code, Reach, Relocation, Target};

/// The most roots that a safepoint's line names. The changes before it still name them all.
const SAFEPOINT_ROOTS: usize = 32;

/// One machine instruction, as [`Target::disassemble`] reads it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Disassembled {
    /// Where it starts.
    pub offset: u32,
    /// Its assembly, with [`TARGET`](Self::TARGET) in place of a PC-relative address.
    pub text: String,
    /// That address, from the start of the code.
    pub target: Option<u32>,
}

impl Disassembled {
    /// Stands for an address in [`text`](Self::text).
    pub const TARGET: &'static str = "\0";
}

/// A function's assembly, with its roots. Display it.
///
/// A `;` line between two instructions says what holds there: `+` and `-` for a root that becomes
/// live or dead, and `safepoint` with the tracked roots at a return address, the call's results last.
/// `|` marks an instruction before which no collection may start, and `; or` one that goes to a stub if
/// it faults.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listing(String);

impl fmt::Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A listing in the making. Its offsets count from the function's start.
pub(crate) struct Draft {
    out: String,
    main_frame: u32,
    /// The name of each handler's funclet.
    handlers: Vec<String>,
    labels: BTreeMap<u32, String>,
    taken: HashSet<String>,
}

fn block_name(function: &Function, block: Block) -> String {
    function.block_name(block).map_or_else(|| block.to_string(), ToString::to_string)
}

impl Draft {
    pub(crate) fn new(function: &Function, parts: &Parts) -> Self {
        let entries: Vec<_> = parts.funclet_entries().collect();
        let name = |handler: &Handler| block_name(function, entries[handler.funclet as usize]);
        let (handlers, (out, main_frame, labels, taken)) =
            (parts.handlers().iter().map(name).collect(), Default::default());
        Self { out, main_frame, handlers, labels, taken }
    }

    /// Lists the last part of `code`, whose `roots` are encoded alone.
    pub(crate) fn add<T: Target>(
        &mut self,
        input: Input<'_, T>,
        assembly: &Assembly<T>,
        map: &GcMap,
        roots: &[u8],
        code: &Code,
    ) {
        let part = input.part;
        let length = assembly.buffer.veneers_end() as usize;
        let mut insts = T::disassemble(&code.bytes[part.start as usize..][..length]);
        for inst in &mut insts {
            inst.offset += part.start;
            inst.target = inst.target.map(|target| target.wrapping_add(part.start));
        }
        self.name_labels(input, assembly, &insts, code);
        if !part.is_funclet() {
            self.main_frame = map.frame.size;
        }
        let mut lister = Lister { draft: self, part, assembly, map, roots, code };
        lister.write(&insts).expect("a string accepts any text");
    }

    pub(crate) fn finish(self, Code { symbol, bytes, gc_info, .. }: &Code) -> Listing {
        let (size, info, frame) = (bytes.len(), gc_info.len(), self.main_frame);
        let sizes = format!("{size} bytes of code, {info} of GC info, {frame} of frame");
        Listing(format!("{symbol}:\n{:13}; {sizes}\n{}", "", self.out))
    }

    /// Gives a unique name to each offset that something refers to.
    fn name_labels<T: Target>(
        &mut self,
        input: Input<'_, T>,
        assembly: &Assembly<T>,
        insts: &[Disassembled],
        code: &Code,
    ) {
        let Assembly { buffer, exceptions, .. } = assembly;
        let offset = |label: Label| input.part.start + buffer.label_offset(label);
        let mut names = BTreeMap::new();
        let mut name = |label: Label, name: String| _ = names.insert(offset(label), name);
        assembly.epilog.iter().for_each(|epilog| name(epilog.label, "epilog".to_owned()));
        let is_kept = |&block: &OutBlock| assembly.destinations[block.index()] == own_label(block);
        for block in input.allocation.blocks().filter(is_kept) {
            let (to, prefix) = match input.allocation.origin(block) {
                Origin::Block(origin) => (origin, ""),
                Origin::Edge { to, .. } => (to, "to_"),
            };
            let own = block_name(input.function, input.machine.graph.blocks[to].source);
            name(own_label(block), format!("{prefix}{own}"));
        }
        assembly.slow_paths.iter().for_each(|path| name(path.entry, "slow".to_owned()));
        exceptions.stubs.iter().for_each(|stub| name(stub.label, stub.trap.to_string()));
        assembly.veneers.all.iter().for_each(|(label, to)| name(*label, format!("via_{to}")));
        let literals = buffer.literals().iter().filter_map(|&(label, _)| label);
        literals.for_each(|label| name(label, "literal".to_owned()));
        buffer.tables().for_each(|(label, _)| name(label, "table".to_owned()));

        let direct = (0..insts.len()).filter(|&index| relocation(code, insts, index).is_none());
        let unseen = (buffer.tables().flat_map(|(_, targets)| targets).copied())
            .chain(exceptions.faults.iter().map(|access| access.stub))
            .chain(exceptions.resumes.iter().map(|&(_, label)| label));
        let mut used: BTreeSet<u32> =
            direct.filter_map(|index| insts[index].target).chain(unseen.map(offset)).collect();
        if input.part.is_funclet() {
            names.insert(input.part.start, block_name(input.function, input.part.entry));
            used.insert(input.part.start);
        }
        for offset in used {
            self.labels.entry(offset).or_insert_with(|| {
                let name = names.remove(&offset).unwrap_or_else(|| format!("L{offset:x}"));
                if self.taken.insert(name.clone()) { name } else { format!("{name}.{offset:x}") }
            });
        }
    }
}

/// The relocation that touches the instruction with this index.
fn relocation<'a>(code: &'a Code, insts: &[Disassembled], index: usize) -> Option<&'a Relocation> {
    let is_before = |found: &Relocation| found.offset + found.kind.bytes() <= insts[index].offset;
    let next = code.relocations.partition_point(is_before);
    let end = insts.get(index + 1).map_or(u32::MAX, |inst| inst.offset);
    code.relocations.get(next).filter(|found| found.offset < end)
}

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

struct Lister<'a, T: Target> {
    draft: &'a mut Draft,
    part: Part<'a>,
    assembly: &'a Assembly<T>,
    map: &'a GcMap,
    roots: &'a [u8],
    code: &'a Code,
}

impl<T: Target> Lister<'_, T> {
    fn write(&mut self, insts: &[Disassembled]) -> fmt::Result {
        let (map, start) = (self.map, self.part.start);
        for &Run { base, offset, words, kind, pinned } in &map.untracked {
            let first = self.root(Root::stack(base, offset, kind));
            let pinned = if pinned { ", pinned" } else { "" };
            self.comment(format_args!("untracked: {words} from {first}{pinned}"))?;
        }

        let assembly = self.assembly;
        let (mut changes, mut safepoints) = (&map.changes[..], map.safepoints.iter().peekable());
        let mut regions =
            assembly.regions.iter().map(|region| assembly.forbidden(region)).peekable();
        let mut live = BTreeSet::new();
        for (index, inst) in insts.iter().enumerate() {
            let here = inst.offset - start;
            let due = changes.partition_point(|change| change.offset <= here);
            let [died, born] = apply(changes.split_off(..due).unwrap_or_default(), &mut live);
            if let Some(safepoint) = safepoints.next_if(|found| found.offset == here) {
                self.write_safepoint(safepoint)?;
            }
            if let Some(label) = self.draft.labels.get(&inst.offset) {
                writeln!(self.draft.out, ".{label}:")?;
            }
            if index == 0 && self.part.is_funclet() {
                let kind = match self.part.kind {
                    ScopeKind::Handler(Clause::Catch(Some(class))) => {
                        format!("catches class {class}")
                    }
                    ScopeKind::Filter => "filters".to_owned(),
                    kind if kind.catches() => "catches".to_owned(),
                    _ => "runs as an exception passes".to_owned(),
                };
                self.comment(format_args!(
                    "a funclet that {kind}; {} bytes of frame",
                    map.frame.size
                ))?;
            }
            if !died.is_empty() || !born.is_empty() {
                let signed =
                    died.iter().map(|root| ("-", root)).chain(born.iter().map(|root| ("+", root)));
                self.comment(format_args!("{}", self.roots(signed)))?;
            }

            while regions.next_if(|region| region.end <= here).is_some() {}
            let in_region =
                here >= map.code_len || regions.peek().is_some_and(|region| region.contains(&here));
            let text = inst.text.replace(Disassembled::TARGET, &self.target(insts, index));
            write!(
                self.draft.out,
                "{:6x} {} {text}",
                inst.offset,
                if in_region { '|' } else { ' ' }
            )?;
            if let Ok(at) = map.faults.binary_search_by_key(&here, |fault| fault.offset) {
                write!(
                    self.draft.out,
                    "  ; or .{}",
                    self.draft.labels[&(start + map.faults[at].stub)]
                )?;
            }
            writeln!(self.draft.out)?;
        }
        safepoints.try_for_each(|last| self.write_safepoint(last))?;
        self.write_data()
    }

    fn write_handler(&mut self, offset: u32) -> fmt::Result {
        let later = self.map.protected.partition_point(|it| it.range.end <= offset);
        match self.map.protected.get(later).filter(|it| it.range.contains(&offset)) {
            Some(found) => {
                let handler = self.draft.handlers[found.handler as usize].clone();
                self.comment(format_args!("throws to .{handler}"))
            }
            None => Ok(()),
        }
    }

    /// Shows what a collector would read from the encoded map.
    fn write_safepoint(&mut self, safepoint: &Safepoint) -> fmt::Result {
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
            match (self.roots(roots.iter().map(|root| ("", root))), hidden) {
                (shown, 0) if shown.is_empty() => "none".to_owned(),
                (shown, 0) => shown,
                (shown, _) => format!("{shown} and {hidden} more"),
            }
        };
        let line = match results.is_empty() {
            true => format!("safepoint: {}", list(kept)),
            false => format!("safepoint: {}; returns {}", list(kept), list(results)),
        };
        self.comment(format_args!("{line}"))?;
        self.write_handler(safepoint.offset - T::ARCH.code_unit())
    }

    /// The root, unless it is untracked and so listed once for the whole function.
    fn tracked(&self, root: Root) -> Option<Root> {
        let Location::Stack { offset, .. } = root.location else { return Some(root) };
        let runs = &self.map.untracked;
        let next = runs.partition_point(|run| run.offset + 8 * run.words as i32 <= offset);
        runs.get(next).is_none_or(|run| run.offset > offset).then_some(root)
    }

    fn write_data(&mut self) -> fmt::Result {
        let (buffer, Draft { out, labels, .. }) = (&self.assembly.buffer, &mut *self.draft);
        let place = |label| self.part.start + buffer.label_offset(label);
        let name = |label| labels.get(&place(label)).map_or("", String::as_str);
        let mut offset = 0;
        for &(label, bits) in buffer.literals() {
            offset = label.map_or(offset + 8, place);
            label.map_or(Ok(()), |label| writeln!(out, ".{}:", name(label)))?;
            writeln!(out, "{offset:6x}   .quad {bits:#x}")?;
        }
        for (label, targets) in buffer.tables() {
            writeln!(out, ".{}:", name(label))?;
            for (&target, offset) in targets.iter().zip((place(label)..).step_by(4)) {
                writeln!(out, "{offset:6x}   .long .{} - .{}", name(target), name(label))?;
            }
        }
        Ok(())
    }

    fn comment(&mut self, text: fmt::Arguments<'_>) -> fmt::Result {
        writeln!(self.draft.out, "{:13}; {text}", "")
    }

    /// The name of the address in the instruction with this index.
    fn target(&self, insts: &[Disassembled], index: usize) -> String {
        let Some(target) = insts[index].target else { return String::new() };
        match relocation(self.code, insts, index) {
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
            None => format!(".{}", self.draft.labels[&target]),
        }
    }

    fn roots<'r>(&self, prefixed: impl Iterator<Item = (&'r str, &'r Root)>) -> String {
        let words = prefixed.map(|(prefix, &root)| format!("{prefix}{}", self.root(root)));
        words.collect::<Vec<_>>().join(", ")
    }

    fn root(&self, root: Root) -> String {
        let kind = match root.kind {
            Kind::Ref => "ref",
            Kind::Interior => "byref",
            Kind::Tagged => "tagged",
        };
        match root.location {
            Location::Reg(reg) => format!("{} {kind}", T::register_name(reg.number())),
            Location::Stack { offset, .. } => {
                let pointer =
                    self.map.frame.frame_pointer.expect("a root on the stack is in a frame");
                let base = T::register_name(pointer.reg.number());
                let sign = if offset < 0 { '-' } else { '+' };
                match offset.unsigned_abs() {
                    digit @ ..10 => format!("[{base}{sign}{digit}] {kind}"),
                    distance => format!("[{base}{sign}{distance:#x}] {kind}"),
                }
            }
        }
    }
}

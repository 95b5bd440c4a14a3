//! Annotated assembly. The instructions are decoded from the final bytes, so a listing shows what
//! will run.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt::{self, Write};

use cranelift_entity::EntityRef;
use rootwise_gcinfo::{Activation, Change, GcInfo, GcMap, Kind, Location, Root, Run, Safepoint};
use rootwise_ir::Trap;
use rootwise_lsra::Origin;

use crate::emit::{Assembly, Input, Label};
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
/// `|` marks an instruction before which no collection may start.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listing(String);

impl fmt::Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Listing {
    pub(crate) fn new<T: Target>(
        input: Input<'_, T>,
        assembly: &Assembly<T>,
        map: &GcMap,
        code: &Code,
    ) -> Self {
        let insts = T::disassemble(&code.bytes[..map.code_len as usize]);
        let labels = name_labels(input, assembly, &insts, code);
        let mut lister = Lister { out: String::new(), assembly, map, code, labels };
        lister.write(&insts).expect("a string accepts any text");
        Self(lister.out)
    }
}

/// The relocation that touches the instruction with this index.
fn relocation<'a>(code: &'a Code, insts: &[Disassembled], index: usize) -> Option<&'a Relocation> {
    let is_before = |found: &Relocation| found.offset + found.kind.bytes() <= insts[index].offset;
    let next = code.relocations.partition_point(is_before);
    let end = insts.get(index + 1).map_or(u32::MAX, |inst| inst.offset);
    code.relocations.get(next).filter(|found| found.offset < end)
}

/// A unique name for each offset that something refers to.
fn name_labels<T: Target>(
    input: Input<'_, T>,
    assembly: &Assembly<T>,
    insts: &[Disassembled],
    code: &Code,
) -> BTreeMap<u32, String> {
    let buffer = &assembly.buffer;
    let mut names = BTreeMap::new();
    let mut name = |label: Label, name: String| names.insert(buffer.label_offset(label), name);
    for block in input.allocation.blocks().filter(|&b| assembly.destinations[b.index()] == b) {
        let (to, prefix) = match input.allocation.origin(block) {
            Origin::Block(origin) => (origin, ""),
            Origin::Edge { to, .. } => (to, "to_"),
        };
        let source = input.machine.graph.blocks[to].source;
        let own = input.function.block_name(source).map(ToString::to_string);
        name(Label::new(block.index()), format!("{prefix}{}", own.unwrap_or(source.to_string())));
    }
    assembly.slow_paths.iter().for_each(|path| _ = name(path.entry, "slow".to_owned()));
    for (trap, label) in Trap::ALL.iter().zip(assembly.traps) {
        label.into_iter().for_each(|label| _ = name(label, trap.to_string()));
    }
    buffer
        .literals()
        .iter()
        .filter_map(|&(label, _)| label)
        .for_each(|label| _ = name(label, "literal".to_owned()));
    buffer.tables().for_each(|(label, _)| _ = name(label, "table".to_owned()));

    let direct = (0..insts.len()).filter(|&index| relocation(code, insts, index).is_none());
    let tabled =
        buffer.tables().flat_map(|(_, targets)| targets).map(|&to| buffer.label_offset(to));
    let used: BTreeSet<u32> =
        direct.filter_map(|index| insts[index].target).chain(tabled).collect();
    let mut taken = HashSet::new();
    let unique = used.into_iter().map(|offset| {
        let name = names.remove(&offset).unwrap_or_else(|| format!("L{offset:x}"));
        (offset, if taken.insert(name.clone()) { name } else { format!("{name}.{offset:x}") })
    });
    unique.collect()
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
    out: String,
    assembly: &'a Assembly<T>,
    map: &'a GcMap,
    code: &'a Code,
    labels: BTreeMap<u32, String>,
}

impl<T: Target> Lister<'_, T> {
    fn write(&mut self, insts: &[Disassembled]) -> fmt::Result {
        let (Code { symbol, bytes, gc_info, .. }, map) = (self.code, self.map);
        writeln!(self.out, "{symbol}:")?;
        let (size, info, frame) = (bytes.len(), gc_info.len(), map.frame.size);
        self.comment(format_args!("{size} bytes of code, {info} of GC info, {frame} of frame"))?;
        for &Run { base, offset, words, kind, pinned } in &map.untracked {
            let first = Self::root(Root::stack(base, offset, kind));
            let pinned = if pinned { ", pinned" } else { "" };
            self.comment(format_args!("untracked: {words} from {first}{pinned}"))?;
        }

        let assembly = self.assembly;
        let (mut changes, mut safepoints) = (&map.changes[..], map.safepoints.iter().peekable());
        let mut regions =
            assembly.regions.iter().map(|region| assembly.forbidden(region)).peekable();
        let mut live = BTreeSet::new();
        for (index, inst) in insts.iter().enumerate() {
            let due = changes.partition_point(|change| change.offset <= inst.offset);
            let [died, born] = apply(changes.split_off(..due).unwrap_or_default(), &mut live);
            if let Some(safepoint) = safepoints.next_if(|found| found.offset == inst.offset) {
                self.write_safepoint(safepoint)?;
            }
            if let Some(label) = self.labels.get(&inst.offset) {
                writeln!(self.out, ".{label}:")?;
            }
            if !died.is_empty() || !born.is_empty() {
                let signed =
                    died.iter().map(|root| ("-", root)).chain(born.iter().map(|root| ("+", root)));
                self.comment(format_args!("{}", Self::roots(signed)))?;
            }

            while regions.next_if(|region| region.end <= inst.offset).is_some() {}
            let in_region = regions.peek().is_some_and(|region| region.contains(&inst.offset));
            let text = inst.text.replace(Disassembled::TARGET, &self.target(insts, index));
            writeln!(self.out, "{:6x} {} {text}", inst.offset, if in_region { '|' } else { ' ' })?;
        }
        self.write_data()
    }

    /// Shows what a collector would read from the encoded map.
    fn write_safepoint(&mut self, safepoint: &Safepoint) -> fmt::Result {
        let (mut kept, mut results) = (Vec::new(), Vec::new());
        let sort = |root: Root| match root.location {
            Location::Reg(reg) if safepoint.results.contains(reg) => results.push(root),
            _ => kept.extend(self.tracked(root)),
        };
        let read = GcInfo::parse(&self.code.gc_info).and_then(|info| {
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
            match (Self::roots(roots.iter().map(|root| ("", root))), hidden) {
                (shown, 0) if shown.is_empty() => "none".to_owned(),
                (shown, 0) => shown,
                (shown, _) => format!("{shown} and {hidden} more"),
            }
        };
        match results.is_empty() {
            true => self.comment(format_args!("safepoint: {}", list(kept))),
            false => {
                self.comment(format_args!("safepoint: {}; returns {}", list(kept), list(results)))
            }
        }
    }

    /// The root, unless it is untracked and so listed once for the whole function.
    fn tracked(&self, root: Root) -> Option<Root> {
        let Location::Stack { offset, .. } = root.location else { return Some(root) };
        let runs = &self.map.untracked;
        let next = runs.partition_point(|run| run.offset + 8 * run.words as i32 <= offset);
        runs.get(next).is_none_or(|run| run.offset > offset).then_some(root)
    }

    fn write_data(&mut self) -> fmt::Result {
        let buffer = &self.assembly.buffer;
        let name = |label| self.labels.get(&buffer.label_offset(label)).map_or("", String::as_str);
        let mut offset = 0;
        for &(label, bits) in buffer.literals() {
            offset = label.map_or(offset + 8, |label| buffer.label_offset(label));
            label.map_or(Ok(()), |label| writeln!(self.out, ".{}:", name(label)))?;
            writeln!(self.out, "{offset:6x}   .quad {bits:#x}")?;
        }
        for (label, targets) in buffer.tables() {
            writeln!(self.out, ".{}:", name(label))?;
            for (&target, offset) in targets.iter().zip((buffer.label_offset(label)..).step_by(4)) {
                writeln!(self.out, "{offset:6x}   .long .{} - .{}", name(target), name(label))?;
            }
        }
        Ok(())
    }

    fn comment(&mut self, text: fmt::Arguments<'_>) -> fmt::Result {
        writeln!(self.out, "{:13}; {text}", "")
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
            None => format!(".{}", self.labels[&target]),
        }
    }

    fn roots<'r>(prefixed: impl Iterator<Item = (&'r str, &'r Root)>) -> String {
        let words = prefixed.map(|(prefix, &root)| format!("{prefix}{}", Self::root(root)));
        words.collect::<Vec<_>>().join(", ")
    }

    fn root(root: Root) -> String {
        let kind = match root.kind {
            Kind::Ref => "ref",
            Kind::Interior => "byref",
            Kind::Tagged => "tagged",
        };
        match root.location {
            Location::Reg(reg) => format!("{} {kind}", T::register_name(reg.number())),
            Location::Stack { offset, .. } => {
                let base = T::register_name(T::ARCH.frame_pointer().number());
                let sign = if offset < 0 { '-' } else { '+' };
                match offset.unsigned_abs() {
                    digit @ ..10 => format!("[{base}{sign}{digit}] {kind}"),
                    distance => format!("[{base}{sign}{distance:#x}] {kind}"),
                }
            }
        }
    }
}

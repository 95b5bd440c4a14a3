//! Where each value and each root is, along the instructions of a listing.
//!
//! The allocator's intervals count steps of the schedule. The code runs through those steps once in
//! its body, and again in its slow paths and its traps, so an interval is a bar in each of these
//! *sweeps* at most, and a chart is no larger than the schedule.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use cranelift_entity::EntityRef;
use rootwise_gcinfo::{GcMap, Root};
use rootwise_ir::{self as ir, Constant, Function, Type};
use rootwise_lsra::{self as lsra, Constraint, Interval, Location, Program, Step};

use super::Disassembled;
use super::places::{Place, Places, kind_name};
use crate::emit::{Assembly, Input, Mark};
use crate::machine::Source;
use crate::{Target, kinds};

/// What a listing's text does not say.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Chart {
    /// The instructions, one for each [`Highlight::Mnemonic`](super::Highlight::Mnemonic).
    pub insts: Vec<Inst>,
    /// For each [`Highlight::Operand`](super::Highlight::Operand), the indices in `variables` of what is
    /// written there and of what is read.
    pub operands: Vec<[Option<usize>; 2]>,
    /// The virtual registers.
    pub variables: Vec<Variable>,
    /// Each IR value that has the virtual register of another, and that other.
    pub shared: Vec<(ir::Value, ir::Value)>,
    /// Each register or word of the frame that is used, with the indices in `variables` of what it holds.
    pub values: Vec<Lane<usize>>,
    /// Each that is ever a root, with what the collector is told of it.
    pub roots: Vec<Lane<RootKind>>,
}

/// A machine instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inst {
    /// Where it is, from the function's start.
    pub offset: u32,
    /// What it was selected for. The allocator's moves and the calls of traps have nothing.
    pub origin: Option<ir::Inst>,
}

/// A virtual register.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    /// What it stands for.
    pub meaning: Meaning,
    /// The name of its type, if that is a pointer's.
    pub pointer: Option<&'static str>,
}

/// What a [`Variable`] stands for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Meaning {
    /// A result or a parameter.
    Value(ir::Value),
    /// This constant.
    Constant(String),
    /// What passes between the instructions for one operation.
    Temporary,
}

/// The history of one place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lane<T> {
    /// The place.
    pub name: String,
    /// What it holds on reaching the instructions with these indices.
    pub bars: Vec<(Range<usize>, T)>,
}

/// What sort of root a place is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RootKind {
    /// The name of its type.
    pub pointer: &'static str,
    /// For a run of untracked words, how many there are.
    pub untracked: Option<u32>,
    /// Whether its object may not move.
    pub pinned: bool,
}

/// Lanes in the making. A word of a funclet's frame differs from the main part's only in its name.
type Lanes<T> = BTreeMap<(Place, String), Vec<(Range<usize>, T)>>;

fn lane<'a, T>(
    lanes: &'a mut Lanes<T>,
    places: &Places,
    place: Place,
) -> &'a mut Vec<(Range<usize>, T)> {
    // A frame fills downwards, and so do the lanes.
    let rank = if let Place::Stack(offset) = place { Place::Stack(-offset) } else { place };
    lanes.entry((rank, places.name(place))).or_default()
}

#[derive(Default)]
pub(super) struct Charter {
    chart: Chart,
    values: Lanes<usize>,
    roots: Lanes<RootKind>,
}

/// A place that a step reads or writes, and the index of the variable there.
struct Access {
    place: Place,
    variable: usize,
    is_write: bool,
}

impl Charter {
    /// Charts one part. Returns where the operands are in the text of each of its instructions.
    pub(super) fn add<T: Target>(
        &mut self,
        input: Input<'_, T>,
        assembly: &Assembly<T>,
        map: &GcMap,
        places: &Places,
        insts: &[Disassembled],
    ) -> Vec<Vec<Range<usize>>> {
        let Input { machine, allocation, part, .. } = input;
        let (first_inst, first_variable) = (self.chart.insts.len(), self.chart.variables.len());
        let variables = (0..machine.sources.len()).map(|it| variable(input, lsra::Value::new(it)));
        self.chart.variables.extend(variables);

        let intervals = lsra::intervals(&machine.graph, allocation);
        let text = &insts[..insts.partition_point(|inst| inst.offset < part.start + map.code_len)];
        let steps_at = |marks: &[(Mark, u32)]| -> Vec<u32> {
            let offset = |mark| part.start + assembly.buffer.offset(mark);
            let passed =
                |inst: &Disassembled| marks.partition_point(|it| offset(it.0) <= inst.offset);
            text.iter().map(|inst| marks[passed(inst) - 1].1).collect()
        };
        let mut first = first_inst;
        for sweep in steps_at(&assembly.timeline).chunk_by(|a, b| a <= b) {
            let reaching = |step| first + sweep.partition_point(|&it| it < step);
            for &Interval { location, value, ref steps, .. } in &intervals {
                let bar = reaching(steps.start)..reaching(steps.end);
                if !bar.is_empty() {
                    lane(&mut self.values, places, place(input, location, value))
                        .push((bar, first_variable + value.index()));
                }
            }
            first += sweep.len();
        }
        self.add_roots(map, places, text, part.start);

        let arrivals =
            intervals.iter().map(|it| ((it.location, it.steps.start), it.value)).collect();
        let steps = steps_at(&assembly.step_starts);
        let mut operands = Vec::new();
        for (index, inst) in insts.iter().enumerate() {
            // The first step is the prolog, and traps stand there too.
            let at = steps.get(index).copied().filter(|&at| at > 0);
            let step = at.map(|at| allocation.steps()[at as usize]);
            let origin = match step {
                Some(Step::Inst(inst)) => Some(machine.origins[inst.index()]),
                _ => None,
            };
            self.chart.insts.push(Inst { offset: inst.offset, origin });
            let accesses = at.map(|at| accesses(input, &arrivals, at, first_variable));
            let is_move = matches!(step, Some(Step::Move { .. }));
            operands.push(self.add_operands(
                &inst.text,
                &accesses.unwrap_or_default(),
                is_move,
                places,
            ));
        }
        operands
    }

    fn add_roots(&mut self, map: &GcMap, places: &Places, text: &[Disassembled], start: u32) {
        let first = self.chart.insts.len();
        let mut add = |root: Root, bar: Range<usize>, untracked, pinned| {
            let kind = RootKind { pointer: kind_name(root.kind), untracked, pinned };
            if !bar.is_empty() {
                lane(&mut self.roots, places, root.location.into()).push((bar, kind));
            }
        };
        let mut since = BTreeMap::new();
        for change in &map.changes {
            let here = first + text.partition_point(|inst| inst.offset < start + change.offset);
            if change.live {
                since.insert(change.root, here);
            } else if let Some(born) = since.remove(&change.root) {
                add(change.root, born..here, None, false);
            }
        }
        since.into_iter().for_each(|(root, born)| add(root, born..first + text.len(), None, false));
        // They stay roots while the funclets run, so `finish` says where they end.
        for run in &map.untracked {
            add(Root::stack(run.base, run.offset, run.kind), 0..1, Some(run.words), run.pinned);
        }
    }

    /// Finds the places of `accesses` in the text of an instruction.
    fn add_operands(
        &mut self,
        text: &str,
        accesses: &[Access],
        is_move: bool,
        places: &Places,
    ) -> Vec<Range<usize>> {
        let mut found: Vec<(Range<usize>, Place)> = Vec::new();
        for &Access { place, .. } in accesses {
            match place {
                Place::Reg(reg) => found.extend(
                    words(text)
                        .filter(|word| places.names(reg).iter().any(|it| *it == text[word.clone()]))
                        .map(|word| (word, place)),
                ),
                Place::Stack(_) => found.extend(
                    memory_operand(text)
                        .filter(|operand| is_move || text[operand.clone()] == places.name(place))
                        .map(|operand| (operand, place)),
                ),
            }
        }
        found.sort_by_key(|(range, _)| range.start);
        found.dedup_by(|(next, _), (last, _)| next.start < last.end);

        for (index, &(_, place)) in found.iter().enumerate() {
            let [written, read] = [true, false].map(|is_write| {
                let same = accesses.iter().find(|it| it.place == place && it.is_write == is_write);
                same.map(|access| access.variable)
            });
            // A destination comes first, and is a source too only if it is not named again.
            let is_repeated = found[1..].iter().any(|other| other.1 == place);
            self.chart.operands.push(match index {
                0 if is_repeated && written.is_some() => [written, None],
                1.. if read.is_some() => [None, read],
                _ => [written, read],
            });
        }
        found.into_iter().map(|(range, _)| range).collect()
    }

    pub(super) fn finish(mut self, shared: impl Iterator<Item = (ir::Value, ir::Value)>) -> Chart {
        fn in_order<T>(lanes: Lanes<T>) -> Vec<Lane<T>> {
            let finish = |((_, name), mut bars): (_, Vec<(Range<usize>, T)>)| {
                bars.sort_by_key(|(bar, _)| bar.start);
                Lane { name, bars }
            };
            lanes.into_iter().map(finish).collect()
        }
        let untracked = self.roots.values_mut().flatten().filter(|it| it.1.untracked.is_some());
        untracked.for_each(|(bar, _)| bar.end = self.chart.insts.len());
        let (values, roots) = (in_order(self.values), in_order(self.roots));
        Chart { values, roots, shared: shared.collect(), ..self.chart }
    }
}

/// What the step with this index reads and writes in its own instructions. `arrivals` has the value
/// of each interval, by its location and its start.
fn accesses<T: Target>(
    input: Input<'_, T>,
    arrivals: &HashMap<(Location, u32), lsra::Value>,
    at: u32,
    first_variable: usize,
) -> Vec<Access> {
    let access = |location, value: lsra::Value, is_write| Access {
        place: place(input, location, value),
        variable: first_variable + value.index(),
        is_write,
    };
    match input.allocation.steps()[at as usize] {
        Step::Inst(inst) => (input.machine.graph.operands(inst).iter())
            .zip(input.allocation.locations(inst))
            .filter(|(operand, _)| !matches!(operand.constraint(), Constraint::Outgoing(_)))
            .filter_map(|(operand, &location)| {
                Some(access(location, operand.value()?, operand.defined().is_some()))
            })
            .collect(),
        Step::Move { from, to, .. } => (arrivals.get(&(to, at + 1)).into_iter())
            .flat_map(|&value| [access(to, value, true), access(from, value, false)])
            .collect(),
        Step::Constant { value, to } => vec![access(Location::Reg(to), value, true)],
        Step::Jump(_) => Vec::new(),
    }
}

fn place<T: Target>(input: Input<'_, T>, location: Location, value: lsra::Value) -> Place {
    match location {
        Location::Reg(reg) => Place::Reg(reg),
        _ if input.machine.graph.value(value).is_wide => {
            Place::Stack(input.frame.wide_offset(location))
        }
        _ => Place::Stack(input.frame.offset(location)),
    }
}

fn variable<T: Target>(input: Input<'_, T>, value: lsra::Value) -> Variable {
    let Input { function, machine, .. } = input;
    let info = machine.graph.value(value);
    let meaning = match machine.sources[value.index()] {
        Source::Temporary => Meaning::Temporary,
        Source::Named(value) if function.constant(value).is_none() => Meaning::Value(value),
        _ if info.is_wide => Meaning::Constant(format!("{:#x}", machine.vector(function, value))),
        _ => Meaning::Constant(constant_text(function, machine.constant(function, value))),
    };
    Variable { meaning, pointer: info.kind.map(kinds::root_kind).map(kind_name) }
}

fn constant_text(function: &Function, constant: (Type, Constant)) -> String {
    match constant {
        (Type::Ref | Type::Byref, Constant::Bits(0)) => "null".to_owned(),
        (Type::I32, Constant::Bits(bits)) => (bits as i32).to_string(),
        (Type::F32, Constant::Bits(bits)) => format!("{:?}", f32::from_bits(bits as u32)),
        (Type::F64, Constant::Bits(bits)) => format!("{:?}", f64::from_bits(bits)),
        (_, Constant::Bits(bits)) => (bits as i64).to_string(),
        (_, Constant::Vector(bits)) => format!("{:#x}", function[bits]),
        (_, Constant::Symbol(symbol)) => format!("@{}", function[symbol]),
        (_, Constant::Slot(slot)) => match function.slot_name(slot) {
            Some(name) => format!("&{name}"),
            None => format!("&{slot}"),
        },
        (_, Constant::Context) => "context".to_owned(),
    }
}

/// The runs of letters and digits after an instruction's mnemonic.
fn words(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut next = text.find(' ').unwrap_or(text.len());
    text[next..].split(|c: char| !c.is_ascii_alphanumeric()).map(move |word| {
        let start = next;
        next += word.len() + 1;
        start..start + word.len()
    })
}

/// `[base+offset]` or `offset(base)`.
fn memory_operand(text: &str) -> Option<Range<usize>> {
    match text.ends_with(')') {
        true => Some(text.rfind(' ')? + 1..text.len()),
        false => Some(text.find('[')?..text.find(']')? + 1),
    }
}

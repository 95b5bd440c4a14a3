//! One function as the page's script reads it. `page/model.js` describes the form.
//!
//! Lines are most of it. Each becomes text as soon as it is whole, since its tree is many times as large.

use std::collections::HashMap;
use std::iter;

use rootwise_codegen::chart::{Chart, Lane, Meaning};
use rootwise_gcinfo::GcInfo;
use rootwise_ir::internal::{Annotated, Mention};
use rootwise_ir::{Function, Inst, Source};
use rootwise_verify::Error;
use serde_json::{Value as Json, json};

use crate::{Code, CompileError, Highlight, Listing, Pass};

/// `stages` has the input, and then what each pass made of it.
pub(super) fn function(stages: &[Function], code: &Code, findings: Vec<Json>) -> String {
    let listing = code.listing.as_ref().expect("it was compiled with a listing");
    let chart = listing.chart().expect("it was compiled with a chart");
    let mut origins = Origins::default();

    let names = Pass::ALL.iter().filter(|pass| pass.rewrites_ir()).map(Pass::name);
    let (mut passes, mut previous) = (Vec::new(), Annotated::default());
    for (name, function) in iter::once("input").chain(names).zip(stages) {
        let text = Annotated::function(function);
        let lines = (text != previous).then(|| ir_lines(function, &text, &mut origins));
        passes.push(array(&[json!(name).to_string(), lines.unwrap_or_else(|| "null".into())]));
        previous = text;
    }
    let last = stages.last().expect("the input is a stage");

    let unnamed = chart.variables.iter().enumerate().filter_map(|(index, variable)| {
        let constant = match &variable.meaning {
            Meaning::Value(_) => return None,
            Meaning::Constant(text) => Some(text),
            Meaning::Temporary => None,
        };
        Some(json!([key(chart, index), constant, variable.pointer]))
    });
    let shared = chart.shared.iter().map(|(value, owner)| json!([value.as_u32(), owner.as_u32()]));
    let fields = [
        ("passes", array(&passes)),
        ("assembly", assembly_lines(listing, chart, |inst| origins.of(last, inst))),
        ("unnamed", Json::from_iter(unnamed).to_string()),
        ("shared", Json::from_iter(shared).to_string()),
        ("values", lanes(&chart.values, |&variable| key(chart, variable).into())),
        ("roots", lanes(&chart.roots, |it| json!([it.pointer, it.untracked, it.pinned]))),
        ("funclets", json!(funclet_offsets(code)).to_string()),
        ("findings", Json::from(findings).to_string()),
    ];
    format!("{{{}}}", fields.map(|(name, json)| format!("\"{name}\":{json}")).join(","))
}

/// Each item is JSON already.
fn array(items: &[String]) -> String {
    format!("[{}]", items.join(","))
}

/// Numbers what the front end wrote. The instructions that a pass expands one into have its
/// position, and without a position an instruction stands for itself.
#[derive(Default)]
struct Origins(HashMap<Result<Source, Inst>, usize>);

impl Origins {
    fn of(&mut self, function: &Function, inst: Inst) -> usize {
        let (source, next) = (function.source(inst), self.0.len());
        *self.0.entry(source.position.map(|_| source).ok_or(inst)).or_insert(next)
    }
}

/// An IR value's own number, or a negative one for any other variable.
fn key(chart: &Chart, variable: usize) -> i64 {
    match chart.variables[variable].meaning {
        Meaning::Value(value) => value.as_u32().into(),
        Meaning::Constant(_) | Meaning::Temporary => !(variable as i64),
    }
}

/// Lines of tokens, in the making.
#[derive(Default)]
struct Lines {
    done: Vec<String>,
    current: Vec<Json>,
}

impl Lines {
    fn plain(&mut self, text: &str) {
        for (index, line) in text.split('\n').enumerate() {
            if index > 0 {
                self.done.push(Json::from(std::mem::take(&mut self.current)).to_string());
            }
            self.current.extend((!line.is_empty()).then(|| line.into()));
        }
    }
}

fn ir_lines(function: &Function, text: &Annotated, origins: &mut Origins) -> String {
    let mut lines = Lines::default();
    for (mention, text) in text.pieces() {
        let token = match mention {
            Some(Mention::Definition(value)) => {
                json!(["d", text, value.as_u32(), function.ty(value).to_string()])
            }
            Some(Mention::Use(value)) => json!(["u", text, value.as_u32()]),
            Some(Mention::Constant(_)) => json!(["c", text]),
            Some(Mention::Label(block)) => json!(["l", text, block.as_u32()]),
            Some(Mention::Target(block)) => json!(["t", text, block.as_u32()]),
            Some(Mention::Operation(inst)) => json!(["o", text, origins.of(function, inst)]),
            _ => {
                lines.plain(text);
                continue;
            }
        };
        lines.current.push(token);
    }
    array(&lines.done)
}

fn assembly_lines(
    listing: &Listing,
    chart: &Chart,
    mut origin: impl FnMut(Inst) -> usize,
) -> String {
    let (mut insts, mut operands) = (chart.insts.iter(), chart.operands.iter());
    let (mut lines, mut is_change) = (Lines::default(), false);
    for (piece, text) in listing.pieces() {
        let token = match piece {
            Highlight::Label => json!(["l", text]),
            Highlight::Address => json!(["t", text]),
            Highlight::Offset => json!(["f", text]),
            Highlight::NoGc => json!(["g", text]),
            Highlight::Comment => json!(["x", text]),
            Highlight::Safepoint => json!(["s", text]),
            Highlight::Mnemonic => {
                let inst = insts.next().expect("the chart has every instruction");
                json!(["o", text, inst.origin.map(&mut origin), inst.offset])
            }
            Highlight::Operand => {
                let operand = operands.next().expect("the chart has every operand");
                let [written, read] = operand.map(|it| it.map(|variable| key(chart, variable)));
                json!(["r", text, written, read])
            }
            // The lanes show these, so their line is left out.
            Highlight::Born | Highlight::Died => {
                is_change = true;
                continue;
            }
            _ => {
                match (is_change, text.split_once('\n')) {
                    (false, _) => lines.plain(text),
                    (true, None) => {}
                    (true, Some((_, next_line))) => {
                        (lines.current, is_change) = Default::default();
                        lines.plain(next_line);
                    }
                }
                continue;
            }
        };
        lines.current.push(token);
    }
    array(&lines.done)
}

fn lanes<T>(lanes: &[Lane<T>], describe: impl Fn(&T) -> Json) -> String {
    let lane = |Lane { name, bars }: &Lane<T>| {
        let bars = bars.iter().map(|(bar, what)| json!([bar.start, bar.end, describe(what)]));
        Json::Array(vec![name.as_str().into(), bars.collect()]).to_string()
    };
    array(&Vec::from_iter(lanes.iter().map(lane)))
}

/// GC info that cannot be read is a finding, and has none.
fn funclet_offsets(code: &Code) -> Vec<u32> {
    let read = GcInfo::parse(&code.gc_info).and_then(|info| {
        (0..info.funclet_count()?).map(|index| Ok(info.funclet(index)?.offset)).collect()
    });
    read.unwrap_or_default()
}

/// Each is a sentence, and notes on instructions by their offsets from the function's start.
pub(super) fn findings(error: &CompileError, code: &Code) -> Vec<Json> {
    let funclets = funclet_offsets(code);
    let start = |funclet: Option<u32>| funclet.map_or(0, |index| funclets[index as usize]);
    match error {
        CompileError::Holes { holes, .. } => (holes.iter())
            .map(|hole| {
                let notes = hole.notes.iter().map(|(at, note)| (start(hole.funclet) + at, note));
                json!([hole.to_string().lines().next(), notes.collect::<Vec<_>>()])
            })
            .collect(),
        CompileError::Unverifiable { cause, .. } => {
            let (funclet, inner) = match cause {
                Error::InFunclet { funclet, cause } => (Some(*funclet), &**cause),
                _ => (None, cause),
            };
            let note =
                stopping_place(inner).map(|at| (start(funclet) + at, "the verifier stops here"));
            vec![json!([cause.to_string(), note.as_slice()])]
        }
        CompileError::Refused(_) => unreachable!("the verifier refuses nothing"),
    }
}

fn stopping_place(error: &Error) -> Option<u32> {
    match *error {
        Error::UnknownInstruction { offset, .. }
        | Error::BadJump { offset, .. }
        | Error::MissingFact { offset, .. }
        | Error::MisplacedFact { offset } => Some(offset),
        _ => None,
    }
}

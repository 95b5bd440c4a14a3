//! `rootwise diff`: what has changed between two results.
//!
//! One pass over each file keeps only the figures. A second fetches the few listings that are shown.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use rootwise::ir::Symbol;
use similar::{ChangeTag, TextDiff};

use super::arguments::Diff;
use super::input::{Input, refuse};
use super::outcome::{MEASURES, Outcome, RESULT, Status};
use crate::exit::Exit;
use crate::listings::has_colour;
use crate::only::Only;

/// After this long, the diff of two listings settles for one that is not the shortest.
const PATIENCE: Duration = Duration::from_secs(2);

/// The most lines of one diff, unless its function was asked for.
const LINES: usize = 120;

/// An outcome, and the number of its entry in the result.
struct Row {
    entry: u64,
    outcome: Outcome,
}

/// One function in both results.
struct Pair([Row; 2]);

impl Pair {
    fn outcomes(&self) -> [&Outcome; 2] {
        self.0.each_ref().map(|row| &row.outcome)
    }

    fn is_compiled(&self) -> bool {
        self.outcomes().iter().all(|outcome| outcome.status == Status::Compiled)
    }

    fn growth(&self) -> [i64; MEASURES.len()] {
        let [old, new] = self.outcomes();
        std::array::from_fn(|index| new.sizes[index] as i64 - old.sizes[index] as i64)
    }

    fn differs(&self, questions_count: bool) -> bool {
        let [old, new] = self.outcomes();
        (old.status, old.product) != (new.status, new.product)
            || (questions_count && old.questions != new.questions)
    }
}

pub(crate) fn diff(arguments: &Diff, out: &mut dyn Write) -> Result<(), Exit> {
    let Diff { old, new, top, only, questions, .. } = arguments;
    let mut alone = [read(old, only)?, read(new, only)?];
    only.check(alone[0].len() + alone[1].len(), "either result")?;
    // Two recordings of one program have the same names, if seldom the same addresses.
    let mut pairs = pair_by(&mut alone, |outcome| outcome.source);
    pairs.extend(pair_by(&mut alone, |outcome| outcome.name.clone()));
    write_totals(&pairs, out)?;

    let functions = pairs.len() + alone[0].len() + alone[1].len();
    let (mut compiled, broken): (Vec<_>, Vec<_>) =
        pairs.iter().filter(|pair| pair.differs(*questions)).partition(|pair| pair.is_compiled());
    let different = compiled.len() + broken.len() + alone[0].len() + alone[1].len();
    compiled.sort_by_key(|pair| std::cmp::Reverse(pair.growth().map(i64::abs)));
    let mut shown = Vec::new();
    for (title, sign) in
        [("Smaller code", -1), ("Larger code", 1), ("Other code of the same size", 0)]
    {
        let group: Vec<_> = compiled.iter().filter(|it| it.growth()[0].signum() == sign).collect();
        write_group(title, &group, *top, out, |pair| describe(pair))?;
        shown.extend(group.into_iter().take(*top).copied());
    }
    write_group("Not compiled in both", &broken, *top, out, |pair| {
        let [old, new] = pair.outcomes();
        format!("{} -> {}  {old}", old.status, new.status)
    })?;
    for (title, rows) in ["Only in A", "Only in B"].into_iter().zip(&alone) {
        write_group(title, rows, *top, out, |row| row.outcome.to_string())?;
    }

    if !arguments.no_listings && !shown.is_empty() {
        let texts = [listings(old, &shown, 0)?, listings(new, &shown, 1)?];
        for pair in shown {
            let [old, new] = [0, 1].map(|side| texts[side].get(&pair.0[side].entry));
            if let (Some(old), Some(new)) = (old, new) {
                write_changes(
                    pair,
                    old,
                    new,
                    if only.is_given() { usize::MAX } else { LINES },
                    out,
                )?;
            }
        }
    }
    writeln!(out, "\n{functions} functions, {different} differ")?;
    if different == 0 { Ok(()) } else { Err(Exit::Found) }
}

fn read(path: &Path, only: &Only) -> Result<Vec<Row>, Exit> {
    let Input { name, entries, .. } = Input::open(path, &RESULT)?;
    let mut rows = Vec::new();
    for entry in entries {
        let row = entry.and_then(|entry| Ok(Row { entry: entry.number, outcome: entry.peek()? }));
        let row = row.map_err(|error| refuse(&name, &error))?;
        rows.extend(Some(row).filter(|row| only.includes(row.outcome.number, &row.outcome.name)));
    }
    Ok(rows)
}

/// The listings that one side of these pairs has, by entry. A stream cannot be read again.
fn listings(path: &Path, pairs: &[&Pair], side: usize) -> Result<HashMap<u64, String>, Exit> {
    let mut texts: HashMap<_, _> =
        pairs.iter().map(|it| (it.0[side].entry, String::new())).collect();
    if path.is_file() {
        let Input { name, entries, .. } = Input::open(path, &RESULT)?;
        for entry in entries {
            let entry = entry.map_err(|error| refuse(&name, &error))?;
            if let Some(text) = texts.get_mut(&entry.number) {
                *text = entry.unpack::<(Outcome, _)>().map_err(|error| refuse(&name, &error))?.1;
            }
        }
    }
    texts.retain(|_, text| !text.is_empty());
    Ok(texts)
}

/// Takes out the rows of the two sides that have the same key. Several with one key pair up in order.
fn pair_by<K: Eq + Hash>(sides: &mut [Vec<Row>; 2], key: impl Fn(&Outcome) -> K) -> Vec<Pair> {
    let [old, new] = std::mem::take(sides);
    let mut waiting: HashMap<K, VecDeque<Row>> = HashMap::new();
    new.into_iter().for_each(|row| waiting.entry(key(&row.outcome)).or_default().push_back(row));
    let mut pairs = Vec::new();
    for row in old {
        match waiting.get_mut(&key(&row.outcome)).and_then(VecDeque::pop_front) {
            Some(other) => pairs.push(Pair([row, other])),
            None => sides[0].push(row),
        }
    }
    sides[1].extend(waiting.into_values().flatten());
    sides[1].sort_by_key(|row| row.entry);
    pairs
}

fn write_totals(pairs: &[Pair], out: &mut dyn Write) -> Result<(), Exit> {
    let compiled = || pairs.iter().filter(|pair| pair.is_compiled());
    writeln!(out, "{} functions are compiled in both", compiled().count())?;
    writeln!(out, "{:15}{:>12}{:>12}{:>12}", "", "A", "B", "change")?;
    for (index, measure) in MEASURES.iter().enumerate() {
        let total =
            |side: usize| compiled().map(|it| it.outcomes()[side].sizes[index] as i64).sum();
        let [old, new]: [i64; 2] = [0, 1].map(total);
        writeln!(out, "  {measure:13}{old:12}{new:12}{:+12}{}", new - old, share(new - old, old))?;
    }
    Ok(())
}

fn share(change: i64, of: i64) -> String {
    if of == 0 { String::new() } else { format!(" ({:+.2}%)", 100.0 * change as f64 / of as f64) }
}

fn describe(pair: &Pair) -> String {
    let ([code, gc_info, spills], [old, new]) = (pair.growth(), pair.outcomes());
    if old.product == new.product {
        return format!("the same code, but other questions  {old}");
    }
    let share = share(code, old.sizes[0] as i64);
    format!("{code:+6} code{share:10} {gc_info:+5} GC info {spills:+4} spills  {old}")
}

fn write_group<T>(
    title: &str,
    items: &[T],
    top: usize,
    out: &mut dyn Write,
    line: impl Fn(&T) -> String,
) -> Result<(), Exit> {
    if !items.is_empty() {
        writeln!(out, "\n{title}: {}", items.len())?;
    }
    Ok(items.iter().take(top).try_for_each(|item| writeln!(out, "  {}", line(item)))?)
}

/// A unified diff. The lines about roots are those of the listing, and are counted in its title.
fn write_changes(
    pair: &Pair,
    old: &str,
    new: &str,
    mut room: usize,
    out: &mut dyn Write,
) -> Result<(), Exit> {
    let diff = TextDiff::configure().timeout(PATIENCE).diff_lines(old, new);
    let changes = diff.iter_all_changes().filter(|change| change.tag() != ChangeTag::Equal);
    let roots = changes.filter(|change| is_about_roots(change.value())).count();
    let has_colour = has_colour();
    let painted = |style: Style| if has_colour { style } else { Style::new() };
    let (bold, [a, b]) = (painted(Style::new().bold()), pair.outcomes());
    writeln!(out, "\n{bold}--- A {a}\n+++ B {b}: {roots} lines about roots differ{bold:#}")?;
    if old == new {
        writeln!(out, "They differ only in what a listing leaves out, such as source positions.")?;
    }
    for hunk in diff.unified_diff().iter_hunks() {
        writeln!(out, "{}", hunk.header())?;
        for change in hunk.iter_changes() {
            if room == 0 {
                return Ok(writeln!(out, "... --only '#{}' shows the rest", a.number)?);
            }
            room -= 1;
            let style = match change.tag() {
                ChangeTag::Equal => Style::new(),
                ChangeTag::Delete => AnsiColor::Red.on_default(),
                ChangeTag::Insert => AnsiColor::Green.on_default(),
            };
            let stands_out = style != Style::new() && is_about_roots(change.value());
            let style = painted(if stands_out { style.bold() } else { style });
            // The file is not trusted to hold only text, as a name is not.
            let line = Symbol::from(change.value().trim_end());
            writeln!(out, "{style}{}{line}{style:#}", change.tag())?;
        }
    }
    Ok(())
}

fn is_about_roots(line: &str) -> bool {
    let remark = line.trim_start().strip_prefix("; ").unwrap_or_default();
    ["+", "-", "safepoint:", "untracked:"].iter().any(|start| remark.starts_with(start))
}

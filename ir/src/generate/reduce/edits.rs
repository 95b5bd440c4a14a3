//! Guesses at shorter versions of a printed module.
//!
//! The printer puts each instruction on one indented line, as `name: type, ... = op operands`. It
//! nests parentheses only for a vector constant in a list.

use std::ops::Range;

use hashbrown::HashSet;

use crate::Type;

const TERMINATORS: &[&str] = &[
    "jump",
    "branch",
    "switch",
    "return",
    "tail_call",
    "trap",
    "try",
    "leave",
    "end_finally",
    "end_filter",
    "throw",
    "rethrow",
];

/// A way to end any block.
const TRAP: &str = "trap assertion";

/// The text without the instructions in `range`, apart from terminators. Their results are zero.
pub(super) fn remove_instructions(lines: &[String], range: Range<usize>) -> String {
    let remove = |line: &String| match line.split_once(" = ") {
        _ if !line.starts_with(' ') || TERMINATORS.contains(&mnemonic(line)) => line.clone(),
        Some((results, _)) => results.split(", ").map(zeroed).collect(),
        None if matches!(mnemonic(line), "slot" | "pinned" | "exposed") => line.clone(),
        None => String::new(),
    };
    let removed: Vec<_> = lines[range.clone()].iter().map(remove).collect();
    splice(lines, range, &removed.join("\n"))
}

/// Texts that simplify what is at one line.
pub(super) fn at_line(lines: &[String], index: usize) -> Vec<String> {
    let line = &lines[index];
    let instead = |new: String| splice(lines, index..index + 1, &new);
    // Two lines together may be a jump and its label, or the ends of a no-GC region.
    let without = |count: usize| splice(lines, index..lines.len().min(index + count), "");
    match mnemonic(line) {
        _ if !line.starts_with(' ') => without_a_param(lines, index),
        "branch" | "switch" => edges(line).map(|edge| instead(format!("jump {edge}"))).collect(),
        "jump" | "nogc.begin" => vec![without(2)],
        "slot" => vec![without(1)],
        kind @ ("pinned" | "exposed") => vec![without(1), instead(line.replacen(kind, "", 1))],
        "tail_call" => ["return", TRAP].map(|end| instead(end.into())).into(),
        "throw" | "rethrow" => vec![instead(TRAP.into())],
        "end_filter" => ["end_filter 0", "end_filter 1"].map(|end| instead(end.into())).into(),
        "try" => without_handlers(lines, index),
        _ => match line.split_once(" = ") {
            Some((result, operation)) if !result.contains(',') => {
                let words = operation.split([' ', ',', '[', ']', '(', ')']).skip(1);
                let operands = words.filter(|word| !matches!(*word, "" | "+" | "-"));
                let copies = operands.map(|operand| instead(format!("{result} = {operand}")));
                let endings = endings(result).map(|ending| instead(format!("{line}\n{ending}")));
                endings.chain(copies).collect()
            }
            _ => Vec::new(),
        },
    }
}

/// For a `try`, texts with only its body or only one handler, and texts with one handler fewer.
fn without_handlers(lines: &[String], index: usize) -> Vec<String> {
    let parts: Vec<_> = items(&lines[index]).collect();
    let fewer = (1..parts.len()).map(|skipped| {
        let rest = [&parts[..skipped], &parts[skipped + 1..]].concat();
        splice(lines, index..index + 1, &rest.join(", "))
    });
    let body = parts[0].split_once(' ').map(|(_, edge)| edge);
    let entries = body.into_iter().chain(parts[1..].iter().flat_map(|it| it.split(' ').skip(1)));
    entries.map(|entry| as_plain_code(lines, index, entry)).chain(fewer).collect()
}

/// Replaces the `try` at `index` by a jump to `entry`, whose region becomes part of the one around it.
fn as_plain_code(lines: &[String], index: usize, entry: &str) -> String {
    let (function, mut edited) = (function_around(lines, index), lines.to_vec());
    edited[index] = format!("jump {entry}");
    let (mut pending, mut seen) = (vec![(entry, 0)], HashSet::new());
    while let Some((terminator, depth)) = pending.pop() {
        let words: Vec<_> = terminator.split([' ', ',', '(', ')', '[', ']']).collect();
        let headers = function.clone().filter(|&at| {
            let label = lines[at].trim_start_matches("cold ").split([':', '(']).next();
            lines[at].ends_with(':') && label.is_some_and(|label| words.contains(&label))
        });
        for header in headers.filter(|&header| seen.insert(header)) {
            let ends = |&at: &usize| TERMINATORS.contains(&mnemonic(&lines[at]));
            let Some(end) = (header..function.end).find(ends) else { continue };
            match (mnemonic(&lines[end]), depth) {
                ("leave", 0) => edited[end] = lines[end].replacen("leave", "jump", 1),
                ("end_finally" | "end_filter" | "rethrow", 0) => edited[end] = TRAP.into(),
                ("leave", _) => pending.push((&lines[end], depth - 1)),
                (other, _) => pending.push((&lines[end], depth + usize::from(other == "try"))),
            }
        }
    }
    edited.join("\n")
}

fn function_around(lines: &[String], index: usize) -> Range<usize> {
    let start = lines[..index].iter().rposition(|line| line.ends_with('{')).unwrap_or(0);
    start..index + lines[index..].iter().take_while(|line| *line != "}").count()
}

/// Ways to print an integer or a vector `name: type` and go no further, in case it is the one that is wrong.
fn endings(definition: &str) -> impl Iterator<Item = String> {
    let printed = match definition.trim().split_once(": ") {
        Some((name, "i64")) => vec![name.to_owned()],
        Some((name, "i32")) => vec![format!("(zext {name})")],
        Some((name, "v128")) => [0, 1].map(|at| format!("(extract.i64x2 {name}, {at})")).into(),
        _ => Vec::new(),
    };
    printed.into_iter().flat_map(|printed| {
        ["return", "trap unreachable"]
            .map(|end| format!("call @print_i64({printed})\n{end}\nunreached:"))
    })
}

/// For the header of a block or a function, texts in which one parameter is an ordinary value:
/// zero, or one of the arguments that it was given.
fn without_a_param(lines: &[String], header: usize) -> Vec<String> {
    let line = &lines[header];
    let Some(name) = line.split_once('(').and_then(|(start, _)| start.rsplit(' ').next()) else {
        return Vec::new();
    };
    let is_block = line.ends_with(':');
    let scope = match is_block {
        true => function_around(lines, header),
        false if line.ends_with('{') => 0..lines.len(),
        false => return Vec::new(),
    };

    let mut texts = Vec::new();
    for (position, param) in lists(line, name).flat_map(|list| items(&line[list])).enumerate() {
        let param = param.split(" in ").next().unwrap_or(param);
        let mut values = vec![zeroed(param)];
        let mut edited = lines.to_vec();
        for index in scope.clone() {
            for list in lists(&lines[index], name).rev() {
                let mut items: Vec<_> = items(&lines[index][list.clone()]).collect();
                let removed = (position < items.len()).then(|| items.remove(position));
                if let Some(argument) = removed.filter(|_| is_block && index != header) {
                    values.push(format!("{param} = {argument}"));
                }
                let is_bare = is_block && items.is_empty();
                let list = if is_bare { list.start - 1..list.end + 1 } else { list };
                edited[index].replace_range(list, &items.join(", "));
            }
        }
        texts.extend(values.iter().map(|value| splice(&edited, header + 1..header + 1, value)));
    }
    texts
}

/// Where in `line` the contents of each `name(...)` are.
fn lists(line: &str, name: &str) -> impl DoubleEndedIterator<Item = Range<usize>> {
    line.match_indices('(').filter_map(move |(open, _)| {
        let is_named = line[..open].rsplit([' ', '@']).next() == Some(name);
        let close = open + line[open..].find(outside(')'))?;
        (is_named && close > open + 1).then_some(open + 1..close)
    })
}

/// The targets of a branch or a switch, with their arguments.
fn edges(line: &str) -> impl Iterator<Item = &str> {
    let operands = items(line).skip(1);
    let mut edges: Vec<_> = operands
        .map(|operand| operand.split_once(": ").map_or(operand, |(_case, edge)| edge))
        .map(|edge| edge.trim_matches([' ', ']']))
        .collect();
    edges.sort_unstable();
    edges.dedup();
    edges.into_iter()
}

/// What lies between the commas that are in no parentheses.
fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(outside(',')).map(str::trim)
}

/// Given each character in turn, says whether it is `wanted` and leaves no parenthesis open.
fn outside(wanted: char) -> impl FnMut(char) -> bool {
    let mut depth = 0;
    move |c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        c == wanted && depth == 0
    }
}

fn mnemonic(line: &str) -> &str {
    line.split_whitespace().next().unwrap_or("")
}

/// Lines that give zero to `name: type`, or to the struct parameter `name: Layout`.
fn zeroed(definition: &str) -> String {
    let (name, ty) = definition.trim().split_once(": ").unwrap_or_default();
    match Type::from_name(ty) {
        Some(Type::Ref | Type::Byref) => format!("{definition} = null\n"),
        Some(Type::V128) => format!("{definition} = i64x2(0, 0)\n"),
        Some(_) => format!("{definition} = 0\n"),
        None => format!("slot {definition}\nclear {ty}, &{name}\n"),
    }
}

fn splice(lines: &[String], range: Range<usize>, new: &str) -> String {
    format!("{}\n{new}\n{}\n", lines[..range.start].join("\n"), lines[range.end..].join("\n"))
}

//! GC info as JSON. `docs/gc-info.md` lists the keys. What is false or absent is left out.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use rootwise::gcinfo::coreclr::{self, ContextKind};
use rootwise::gcinfo::{Base, GcMap, Handler, HandlerKind, Kind, Location, Root, Run};
use serde_json::{Map, Value, json};

use super::text::arch_name;
use super::{Decoded, Item};

pub(super) fn function(item: &Item<'_>, decoded: &Decoded) -> Value {
    let mut all = object([
        ("file", json!(item.file)),
        ("name", json!(item.name)),
        ("address", json!(item.address)),
        ("target", json!(arch_name(decoded.map().arch))),
    ]);
    all.extend(match decoded {
        Decoded::Own(map) => own(map),
        Decoded::Coreclr(blob) => {
            let untracked = blob.untracked.iter().map(|&root| slot(root, Some(1)));
            part(header(blob), &blob.map, &blob.tracked, untracked)
        }
    });
    all.into()
}

fn object<const N: usize>(members: [(&str, Value); N]) -> Map<String, Value> {
    let present =
        members.into_iter().filter(|(_, it)| !matches!(it, Value::Null | Value::Bool(false)));
    present.map(|(key, value)| (key.to_owned(), value)).collect()
}

fn frame_register(map: &GcMap) -> Value {
    json!(map.frame.frame_pointer.map(|pointer| pointer.reg.number()))
}

fn header(blob: &coreclr::Decoded) -> Map<String, Value> {
    let header = &blob.header;
    let (context, cookie) = (header.generics_context, header.gs_cookie_offset);
    let kind = context.map(|context| match context.kind {
        ContextKind::MethodTable => "method_table",
        ContextKind::MethodDesc => "method_desc",
        ContextKind::This => "this",
    });
    let mut all = Map::from_iter([("fat".to_owned(), blob.is_fat.into())]);
    all.extend(object([
        ("code_length", json!(blob.map.code_len)),
        ("varargs", json!(header.varargs)),
        ("report_only_leaf", json!(header.report_only_leaf)),
        ("has_tail_calls", json!(header.has_tail_calls)),
        (
            "prolog_size",
            json!((context.is_some() || cookie.is_some()).then_some(header.prolog_size)),
        ),
        ("epilog_size", json!(cookie.map(|_| header.epilog_size))),
        ("gs_cookie_offset", json!(cookie)),
        ("generics_context", json!(kind)),
        ("generics_context_offset", json!(context.map(|it| it.offset))),
        ("frame_register", frame_register(&blob.map)),
        ("enc_preserved_size", json!(header.edit_and_continue.map(|it| it.preserved_size))),
        (
            "enc_frame_size",
            json!(header.edit_and_continue.map(|it| it.frame_size).filter(|&it| it > 0)),
        ),
        ("reverse_pinvoke_offset", json!(header.reverse_pinvoke_offset)),
        ("outgoing_area_size", json!(blob.is_fat.then_some(header.outgoing_area_size))),
    ]));
    all
}

/// A part in our own format, which has no table of slots: they are listed in order.
fn own(map: &GcMap) -> Map<String, Value> {
    let header = object([
        ("code_length", json!(map.code_len)),
        ("frame_register", frame_register(map)),
        ("frame_size", json!(map.frame.size)),
        ("unfinished", json!(map.unfinished)),
    ]);
    let tracked: BTreeSet<Root> = map.changes.iter().map(|change| change.root).collect();
    let untracked = map.untracked.iter().map(|&Run { base, offset, words, kind, pinned }| {
        slot(Root { location: Location::Stack { base, offset }, kind, pinned }, Some(words))
    });
    let mut all = part(header, map, &Vec::from_iter(tracked), untracked);
    all.extend(object([
        (
            "protected",
            table(&map.protected, |it| json!([it.range.start, it.range.end, it.handler])),
        ),
        ("faults", table(&map.faults, |it| json!([it.offset, it.stub]))),
        ("positions", table(&map.positions, |it| json!([it.offset, it.position]))),
        ("handlers", table(&map.handlers, handler)),
        ("funclets", table(&map.funclets, |it| json!({"offset": it.offset, "map": own(&it.map)}))),
    ]));
    all
}

fn table<T>(rows: &[T], row: impl Fn(&T) -> Value) -> Value {
    if rows.is_empty() { Value::Null } else { rows.iter().map(row).collect() }
}

fn handler(handler: &Handler) -> Value {
    let (kind, class, filter) = match handler.kind {
        HandlerKind::Catch { class } => ("catch", class, None),
        HandlerKind::Filter { filter } => ("filter", None, Some(filter)),
        HandlerKind::Fault => ("fault", None, None),
    };
    Value::Object(object([
        ("kind", json!(kind)),
        ("class", json!(class)),
        ("filter", json!(filter)),
        ("funclet", json!(handler.funclet)),
        ("next", json!(handler.next)),
        ("outer", json!(handler.outer)),
    ]))
}

/// A slot, with its length in words if it is untracked.
fn slot(root: Root, untracked: Option<u32>) -> Value {
    let mut all = match root.location {
        Location::Reg(reg) => object([("reg", json!(reg.number()))]),
        Location::Stack { base, offset } => {
            let base = match base {
                Base::CallerSp => "caller_sp",
                Base::StackPointer => "sp",
                Base::FramePointer => "frame",
            };
            object([("base", json!(base)), ("offset", json!(offset))])
        }
    };
    all.extend(object([
        ("interior", json!(root.kind == Kind::Interior)),
        ("tagged", json!(root.kind == Kind::Tagged)),
        ("pinned", json!(root.pinned)),
        ("untracked", json!(untracked.is_some())),
        ("words", json!(untracked.filter(|&words| words > 1))),
    ]));
    all.into()
}

/// The keys that both formats have.
fn part(
    header: Map<String, Value>,
    map: &GcMap,
    tracked: &[Root],
    untracked: impl Iterator<Item = Value>,
) -> Map<String, Value> {
    let indices: HashMap<Root, usize> = tracked.iter().copied().zip(0..).collect();
    let pair = |range: &Range<u32>| json!([range.start, range.end]);

    let (mut live, mut changes) = (BTreeSet::new(), map.changes.iter().peekable());
    let safepoints = map.safepoints.iter().map(|safepoint| {
        while let Some(change) = changes.next_if(|change| change.offset <= safepoint.offset) {
            let index = indices[&change.root];
            _ = if change.live { live.insert(index) } else { live.remove(&index) };
        }
        json!([safepoint.offset, live])
    });

    // Each change flips its root, so a slot's changes are the edges of its lives.
    let mut edges = vec![Vec::new(); tracked.len()];
    map.changes.iter().for_each(|change| edges[indices[&change.root]].push(change.offset));
    let live_ranges = edges.iter().filter(|_| !map.interruptible.is_empty()).map(|edges| {
        let lives =
            edges.chunks(2).map(|life| life[0]..life.get(1).map_or(map.code_len, |&end| end));
        lives
            .flat_map(|life| overlaps(&map.interruptible, life))
            .map(|it| pair(&it))
            .collect::<Value>()
    });
    object([
        ("header", header.into()),
        ("slots", tracked.iter().map(|&root| slot(root, None)).chain(untracked).collect()),
        ("safepoints", safepoints.collect()),
        ("ranges", map.interruptible.iter().map(pair).collect()),
        ("live_ranges", live_ranges.collect()),
    ])
}

/// The pieces of `life` that lie in `ranges`.
fn overlaps(ranges: &[Range<u32>], life: Range<u32>) -> impl Iterator<Item = Range<u32>> {
    let first = ranges.partition_point(|range| range.end <= life.start);
    let pieces =
        ranges[first..].iter().map(move |it| it.start.max(life.start)..it.end.min(life.end));
    pieces.take_while(|piece| !piece.is_empty())
}

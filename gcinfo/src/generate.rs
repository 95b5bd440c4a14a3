//! Random well-formed maps, which use all the freedom that the model gives.

use alloc::vec::Vec;

use arbitrary::{Arbitrary, Result, Unstructured};

use crate::format::{ARCHES, Tuning, WORD, usual_frame};
use crate::{
    Arch, Base, Change, Fault, Frame, FramePointer, Funclet, GcMap, Handler, HandlerKind,
    InlinedCall, Kind, Location, Position, Protected, Reg, RegSet, ReturnAddress, Root, Run,
    Safepoint, Stretch,
};

/// Every generated map encodes. Each part is under 64 KiB, so that a test can look up each offset.
impl Arbitrary<'_> for GcMap {
    fn arbitrary(u: &mut Unstructured<'_>) -> Result<Self> {
        let arch = *u.choose(&ARCHES)?;
        function(u, arch)
    }
}

pub(crate) fn function(u: &mut Unstructured<'_>, arch: Arch) -> Result<GcMap> {
    let mut map = part(u, arch)?;
    if u.ratio(1, 2)? {
        return Ok(map);
    }
    let (mut end, funclets) = (map.code_len, count(u, 2)?);
    if funclets > 0 {
        map.handlers = handlers(u, funclets)?;
    }
    let handlers = map.handlers.len() as u32;
    add_tables(u, &mut map, handlers)?;
    for _ in 0..funclets {
        let offset = end + count(u, 4)? * arch.code_unit();
        let mut own = part(u, arch)?;
        add_tables(u, &mut own, handlers)?;
        end = offset + own.code_len;
        map.funclets.push(Funclet { offset, map: own });
    }
    Ok(map)
}

fn part(u: &mut Unstructured<'_>, arch: Arch) -> Result<GcMap> {
    let mut map = GcMap::new(arch);
    map.frame = frame(u, map.arch)?;
    for _ in 0..count(u, 3)? {
        let (base, offset) = (base(u, &map.frame)?, words(u)?);
        let words = count(u, 6)?.min(((i32::MAX - offset.max(0)) / WORD) as u32 + 1);
        map.untracked.push(Run { base, offset, words, kind: kind(u)?, pinned: u.ratio(1, 8)? });
    }
    // Only a large function has enough live roots to fill a track.
    let (roots, steps) = if u.ratio(1, 8)? { (150, 500) } else { (0, 0) };
    let (roots, steps) = (roots + count(u, 7)?, steps + count(u, 9)?);
    let roots = tracked_roots(u, &map, roots)?;
    add_code(u, &mut map, &roots, steps)?;
    Ok(map)
}

/// Handlers whose links go either way in the list, but never round.
fn handlers(u: &mut Unstructured<'_>, funclets: u32) -> Result<Vec<Handler>> {
    let mut order: Vec<u32> = Vec::new();
    for index in 0..count(u, 4)? {
        order.insert(u.int_in_range(0..=order.len())?, index);
    }
    let blank = Handler { kind: HandlerKind::Fault, funclet: 0, next: None, outer: None };
    let mut handlers = alloc::vec![blank; order.len()];
    for (place, &index) in order.iter().enumerate() {
        let mut link = || Ok(order[place + 1..].get(count(u, 3)? as usize).copied());
        let (next, outer) = (link()?, link()?);
        let kind = match u.int_in_range(0..=4)? {
            0 => HandlerKind::Fault,
            1 => HandlerKind::Filter { filter: u.int_in_range(0..=funclets - 1)? },
            2 => HandlerKind::Catch { class: u.arbitrary()? },
            3 => HandlerKind::Catch { class: *u.choose(&[None, Some(i64::MIN), Some(i64::MAX)])? },
            _ => HandlerKind::Catch { class: Some(u.int_in_range(-8..=8)?) },
        };
        let funclet = u.int_in_range(0..=funclets - 1)?;
        handlers[index as usize] = Handler { kind, funclet, next, outer };
    }
    Ok(handlers)
}

fn add_tables(u: &mut Unstructured<'_>, map: &mut GcMap, handlers: u32) -> Result<()> {
    let (unit, code_len) = (map.arch.code_unit(), map.code_len);
    let offsets = |u: &mut Unstructured<'_>| {
        let offset = |_| Ok(u.int_in_range(0..=code_len / unit)? * unit);
        let mut offsets = (0..code_len % 11).map(offset).collect::<Result<Vec<u32>>>()?;
        offsets.sort_unstable();
        Ok(offsets)
    };
    if handlers > 0 {
        for edges in offsets(u)?.chunks_exact(2) {
            let handler = u.int_in_range(0..=handlers - 1)?;
            map.protected.push(Protected { range: edges[0]..edges[1], handler });
        }
    }
    if u.ratio(1, 2)? {
        for offset in offsets(u)? {
            map.faults
                .push(Fault { offset, stub: u.int_in_range(0..=code_len / unit - 1)? * unit });
        }
        map.faults.dedup_by_key(|fault| fault.offset);
    }
    let (first, log) = (u.arbitrary::<u32>()? >> count(u, 4)?, u.int_in_range(0..=31)?);
    for &Safepoint { offset, .. } in &map.safepoints {
        if u.ratio(1, 2)? {
            map.positions.push(Position { offset, position: first.wrapping_add(count(u, log)?) });
        }
    }
    if !map.safepoints.is_empty() && u.ratio(1, 4)? {
        map.unfinished = Some(u.choose(&map.safepoints)?.offset);
    }
    if u.ratio(1, 2)? {
        let starts = offsets(u)?;
        add_inlining(u, map, starts)?;
    }
    Ok(())
}

fn add_inlining(u: &mut Unstructured<'_>, map: &mut GcMap, mut starts: Vec<u32>) -> Result<()> {
    let (inlining, mut name) = (&mut map.inlining, 0..0);
    let any_below = |u: &mut Unstructured<'_>, bound| {
        Ok(u.int_in_range(0..=bound)?).map(|it: u32| it.checked_sub(1))
    };
    for index in 0..count(u, 3)? {
        if u.ratio(2, 3)? {
            inlining.names.push_str(u.choose(&["f", "", "List.push", "größe\n"])?);
            name = name.end..inlining.names.len() as u32;
        }
        let (position, outer) = (u.arbitrary()?, any_below(u, index)?);
        inlining.calls.push(InlinedCall { name: name.clone(), position, outer });
    }
    starts.dedup();
    for offset in starts {
        inlining
            .stretches
            .push(Stretch { offset, call: any_below(u, inlining.calls.len() as u32)? });
    }
    Ok(())
}

fn tracked_roots(u: &mut Unstructured<'_>, map: &GcMap, count: u32) -> Result<Vec<Root>> {
    let mut roots = Vec::new();
    let in_regs = u.int_in_range(0..=5)?;
    for _ in 0..count {
        let root = if u.int_in_range(0..=3)? < in_regs {
            Root::reg(reg(u)?, kind(u)?)
        } else {
            Root::stack(base(u, &map.frame)?, words(u)?, kind(u)?)
        };
        roots.push(if u.ratio(1, 8)? { root.pin() } else { root });
    }
    roots.retain(|root| !map.untracked.iter().any(|run| covers(run, root)));
    Ok(roots)
}

fn covers(run: &Run, root: &Root) -> bool {
    let Location::Stack { base, offset } = root.location else { return false };
    let word = (i64::from(offset) - i64::from(run.offset)) / i64::from(WORD);
    (base, root.kind, root.pinned) == (run.base, run.kind, run.pinned)
        && (0..run.words.into()).contains(&word)
}

/// Walks through imaginary code, changing roots, making calls and opening and closing ranges.
fn add_code(u: &mut Unstructured<'_>, map: &mut GcMap, roots: &[Root], steps: u32) -> Result<()> {
    let (has_calls, has_ranges) = (u.ratio(3, 4)?, u.ratio(1, 2)?);
    let usual_results = u.arbitrary::<Option<u32>>()?;
    let mut open = None;
    for _ in 0..steps {
        let offset = map.code_len;
        match u.int_in_range(0..=15)? {
            0..=7 if !roots.is_empty() => {
                map.changes.push(Change { offset, root: *u.choose(roots)?, live: u.ratio(2, 3)? });
            }
            8 => {
                let preserved = Tuning::of(map.arch).preserved;
                let is_scratch = |root: &&Root| matches!(root.location, Location::Reg(r) if !preserved.contains(r));
                let deaths = roots.iter().filter(is_scratch);
                map.changes.extend(deaths.map(|&root| Change { offset, root, live: false }));
            }
            9..=12 if has_calls && map.safepoints.last().is_none_or(|s| s.offset < offset) => {
                let results = RegSet(usual_results.map_or_else(|| u.arbitrary(), Ok)?);
                map.safepoints.push(Safepoint { offset, results });
            }
            13 | 14 if has_ranges => match open.take() {
                Some(start) => map.interruptible.push(start..offset),
                None => open = Some(offset),
            },
            _ => {}
        }
        map.code_len += count(u, 3)? * map.arch.code_unit();
    }
    map.interruptible.extend(open.map(|start| start..map.code_len));
    Ok(())
}

fn frame(u: &mut Unstructured<'_>, arch: Arch) -> Result<Frame> {
    let mut frame = Frame::leaf(arch);
    if u.ratio(3, 4)? {
        frame = usual_frame(arch, RegSet(u.arbitrary::<u32>()? & Tuning::of(arch).preserved.0));
    }
    // A few departures from a short form test the edges of that form.
    for _ in 0..count(u, 3)? {
        match u.int_in_range(0..=9)? {
            0 => frame.size = frame.size.wrapping_add_signed(words(u)?),
            1 => frame.popped = words(u)?.unsigned_abs(),
            2 => frame.frame_pointer = None,
            3 => frame.frame_pointer = Some(FramePointer { reg: reg(u)?, to_caller_sp: words(u)? }),
            4 => frame.return_address = ReturnAddress::Stack(words(u)?),
            5 => frame.return_address = ReturnAddress::Reg(reg(u)?),
            6 | 7 => frame.saved_floats.insert(reg(u)?, words(u)?),
            _ => frame.saved.insert(reg(u)?, words(u)?),
        }
    }
    Ok(frame)
}

/// A number up to `2^max_log`, with small ones as likely as large.
fn count(u: &mut Unstructured<'_>, max_log: u32) -> Result<u32> {
    let log = u.int_in_range(0..=max_log)?;
    u.int_in_range(0..=1 << log)
}

/// An aligned stack offset: usually near its base, sometimes at the limits.
fn words(u: &mut Unstructured<'_>) -> Result<i32> {
    Ok(match u.int_in_range(0..=31)? {
        0..=28 => u.int_in_range(-40..=8)? * WORD,
        29 => u.arbitrary::<i32>()? & -WORD,
        30 => i32::MAX & -WORD,
        _ => i32::MIN,
    })
}

fn reg(u: &mut Unstructured<'_>) -> Result<Reg> {
    Ok(Reg::new(u.int_in_range(0..=Reg::COUNT as u8 - 1)?))
}

fn kind(u: &mut Unstructured<'_>) -> Result<Kind> {
    u.choose(&[Kind::Ref, Kind::Ref, Kind::Interior, Kind::Tagged]).copied()
}

fn base(u: &mut Unstructured<'_>, frame: &Frame) -> Result<Base> {
    let bases = [Base::FramePointer, Base::StackPointer, Base::CallerSp];
    u.choose(&bases[usize::from(frame.frame_pointer.is_none())..]).copied()
}

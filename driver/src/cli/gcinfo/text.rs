//! GC info for reading: what holds throughout, and then what happens at each code offset.

use std::collections::BTreeSet;
use std::io::{Result, Write};

use rootwise::gcinfo::coreclr::{ContextKind, Header};
use rootwise::gcinfo::{
    Arch, Base, Frame, GcMap, Handler, HandlerKind, Kind, Location, Reg, ReturnAddress, Root,
};

use super::{Decoded, Item};

pub(super) fn function(out: &mut dyn Write, item: &Item<'_>, decoded: &Decoded) -> Result<()> {
    let map = decoded.map();
    writeln!(out, "{}, {} bytes of {}", item.title(), map.code_len, arch_name(map.arch))?;
    if let Decoded::Coreclr(blob) = decoded {
        let mut part = Part { out, map };
        part.header(&blob.header)?;
        return part.roots();
    }
    Part { out, map }.own()?;
    for (index, funclet) in map.funclets.iter().enumerate() {
        let (offset, map) = (funclet.offset, &funclet.map);
        writeln!(out, "funclet {index} at +{offset:#x}, {} bytes", map.code_len)?;
        Part { out, map }.own()?;
    }
    Ok(())
}

pub(super) fn arch_name(arch: Arch) -> String {
    format!("{arch:?}").to_lowercase()
}

struct Part<'a> {
    out: &'a mut dyn Write,
    map: &'a GcMap,
}

impl Part<'_> {
    fn line(&mut self, label: &str, text: impl AsRef<str>) -> Result<()> {
        writeln!(self.out, "  {label:>12}  {}", text.as_ref())
    }

    fn header(&mut self, header: &Header) -> Result<()> {
        let pointer = self.map.frame.frame_pointer;
        let base = if pointer.is_some() { Base::FramePointer } else { Base::StackPointer };
        let prolog = header.prolog_size;
        if let Some(pointer) = pointer {
            self.line("frame", format!("based on {}", self.reg(pointer.reg)))?;
        }
        if let Some(context) = header.generics_context {
            let kind = match context.kind {
                ContextKind::MethodTable => "a method table",
                ContextKind::MethodDesc => "a method descriptor",
                ContextKind::This => "`this`",
            };
            let word = self.word(base, context.offset);
            self.line("generics", format!("{kind} in {word}, from {prolog:#x}"))?;
        }
        if let Some(offset) = header.gs_cookie_offset {
            let (word, end) = (
                self.word(Base::CallerSp, offset),
                self.map.code_len.saturating_sub(header.epilog_size),
            );
            self.line("cookie", format!("in {word}, from {prolog:#x} to {end:#x}"))?;
        }
        if let Some(offset) = header.reverse_pinvoke_offset {
            self.line("native entry", format!("recorded at {}", self.word(base, offset)))?;
        }
        if header.outgoing_area_size > 0 {
            self.line("outgoing", format!("{} bytes", header.outgoing_area_size))?;
        }
        let flags = [
            (header.varargs, "variable arguments"),
            (header.report_only_leaf, "funclets"),
            (header.has_tail_calls, "tail calls"),
            (header.edit_and_continue.is_some(), "data for edit and continue"),
        ];
        flags.into_iter().filter(|flag| flag.0).try_for_each(|(_, what)| self.line("has", what))
    }

    /// A part in our own format.
    fn own(&mut self) -> Result<()> {
        let map = self.map;
        self.frame(&map.frame)?;
        for (index, handler) in map.handlers.iter().enumerate() {
            self.line(&format!("handler {index}"), describe(handler))?;
        }
        self.roots()
    }

    fn frame(&mut self, frame: &Frame) -> Result<()> {
        let mut facts = vec![format!("{} bytes", frame.size)];
        facts.extend(frame.frame_pointer.map(|pointer| {
            let distance = distance(-i64::from(pointer.to_caller_sp));
            format!("{} = caller_sp{distance}", self.reg(pointer.reg))
        }));
        facts.push(match frame.return_address {
            ReturnAddress::Stack(at) => {
                format!("return address in {}", self.word(Base::CallerSp, at))
            }
            ReturnAddress::Reg(reg) => format!("return address in {}", self.reg(reg)),
        });
        facts.extend((frame.popped > 0).then(|| format!("pops {} bytes", frame.popped)));
        self.line("frame", facts.join(", "))?;

        let general = frame.saved.iter().map(|(reg, at)| (self.reg(reg), at));
        let floats = frame.saved_floats.iter().map(|(reg, at)| (format!("f{}", reg.number()), at));
        let save = |(name, at)| format!("{name} in {}", self.word(Base::CallerSp, at));
        let saves: Vec<String> = general.chain(floats).map(save).collect();
        if saves.is_empty() { Ok(()) } else { self.line("saves", saves.join(", ")) }
    }

    fn roots(&mut self) -> Result<()> {
        for run in &self.map.untracked {
            let first = Root { pinned: run.pinned, ..Root::stack(run.base, run.offset, run.kind) };
            let count =
                if run.words > 1 { format!(", {} words", run.words) } else { String::new() };
            self.line("untracked", self.root(first) + &count)?;
        }
        let mut events = self.stops();
        events.extend(self.tables());
        events.sort_by_key(|&(offset, _)| offset);
        events.into_iter().try_for_each(|(offset, text)| self.line(&format!("{offset:#x}"), text))
    }

    /// The stopping places, and the changes in the ranges.
    fn stops(&self) -> Vec<(u32, String)> {
        let map = self.map;
        let mut events = Vec::new();
        for range in &map.interruptible {
            events.push((range.start, format!("interruptible until {:#x}", range.end)));
        }
        if !map.interruptible.is_empty() {
            for changes in map.changes.chunk_by(|a, b| a.offset == b.offset) {
                let signed = changes.iter().map(|it| (if it.live { "+" } else { "-" }, it.root));
                let signed = signed.map(|(sign, root)| format!("{sign}{}", self.root(root)));
                events.push((changes[0].offset, signed.collect::<Vec<_>>().join(", ")));
            }
        }
        let (mut live, mut changes) = (BTreeSet::new(), map.changes.iter().peekable());
        for safepoint in &map.safepoints {
            while let Some(change) = changes.next_if(|change| change.offset <= safepoint.offset) {
                _ = if change.live { live.insert(change.root) } else { live.remove(&change.root) };
            }
            let name = |&root: &Root| match root.location {
                Location::Reg(reg) if safepoint.results.contains(reg) => {
                    self.root(root) + " (result)"
                }
                _ => self.root(root),
            };
            let roots = match live.iter().map(name).collect::<Vec<_>>().join(", ") {
                _ if map.unfinished == Some(safepoint.offset) => " in the unfinished frame".into(),
                roots if roots.is_empty() => roots,
                roots => format!(": {roots}"),
            };
            events.push((safepoint.offset, format!("safepoint{roots}")));
        }
        events
    }

    fn tables(&self) -> impl Iterator<Item = (u32, String)> {
        let GcMap { protected, faults, .. } = self.map;
        let protected = protected.iter().map(|it| {
            (
                it.range.start,
                format!("protected by handler {} until {:#x}", it.handler, it.range.end),
            )
        });
        let fault = |offset, stub| (offset, format!("null check, with its stub at {stub:#x}"));
        protected.chain(faults.iter().map(move |it| fault(it.offset, it.stub)))
    }

    fn root(&self, root: Root) -> String {
        let location = match root.location {
            Location::Reg(reg) => self.reg(reg),
            Location::Stack { base, offset } => self.word(base, offset),
        };
        let kind = match root.kind {
            Kind::Ref => "ref",
            Kind::Interior => "byref",
            Kind::Tagged => "tagged",
        };
        format!("{location} {}{kind}", if root.pinned { "pinned " } else { "" })
    }

    fn word(&self, base: Base, offset: i32) -> String {
        let base = match (base, self.map.frame.frame_pointer) {
            (Base::FramePointer, Some(pointer)) => self.reg(pointer.reg),
            (Base::FramePointer, None) => "fp".into(),
            (Base::StackPointer, _) => "sp".into(),
            (Base::CallerSp, _) => "caller_sp".into(),
        };
        format!("[{base}{}]", distance(offset.into()))
    }

    fn reg(&self, reg: Reg) -> String {
        const X64: [&str; 8] = ["rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi"];
        match (self.map.arch, X64.get(reg.index())) {
            (Arch::X64, Some(&name)) => name.into(),
            (Arch::X64, None) => format!("r{}", reg.number()),
            _ => format!("x{}", reg.number()),
        }
    }
}

fn distance(bytes: i64) -> String {
    let sign = if bytes < 0 { '-' } else { '+' };
    match bytes.unsigned_abs() {
        digit @ ..10 => format!("{sign}{digit}"),
        bytes => format!("{sign}{bytes:#x}"),
    }
}

fn describe(handler: &Handler) -> String {
    let kind = match handler.kind {
        HandlerKind::Catch { class: None } => "catch".into(),
        HandlerKind::Catch { class: Some(class) } => format!("catch of class {class}"),
        HandlerKind::Filter { filter } => format!("catch if funclet {filter} says so"),
        HandlerKind::Fault => "fault".into(),
    };
    let link =
        |name, index: Option<u32>| index.map(|it| format!(", {name} {it}")).unwrap_or_default();
    let (next, outer) = (link("next", handler.next), link("outer", handler.outer));
    format!("{kind}, in funclet {}{next}{outer}", handler.funclet)
}

//! The GC map, derived from the allocator's roots and the emitter's timeline.
//!
//! The allocator says how the roots change from step to step, and the timeline says which step each
//! place in the code stands at. Walking the timeline replays those changes and writes down the net
//! difference at each place. The timeline runs forward through the body, starts again for the slow
//! paths and once more for the traps, so the work is linear. Partially interruptible code needs
//! only its safepoints as a timeline.

use cranelift_entity::{EntityRef, SecondaryMap};
use rootwise_gcinfo::{
    Arch, Base, Change, EncodeError, Encoder, Fault, Funclet, GcMap, Position, Protected, Root,
    Safepoint,
};
use rootwise_ir::Interruptible;
use rootwise_lsra::{Location, RootChange, RootId};

use crate::emit::{Assembly, Input, Mark};
use crate::parts::{Part, Parts};
use crate::{Target, inlining, kinds};

#[derive(Clone, Copy, Debug, Default)]
struct RootState {
    /// Whether it is live at the step that the replay has reached.
    live: bool,
    /// What the map says so far.
    reported: bool,
}

pub(crate) struct MapBuilder {
    /// That of the latest part, and that of the function so far.
    map: GcMap,
    whole: GcMap,
    /// The code unit at which each call or fault throws, and the first handler for it.
    throws: Vec<(u32, Option<u32>)>,
    encoder: Encoder,
    states: SecondaryMap<RootId, RootState>,
    /// The roots whose two states may differ.
    touched: Vec<RootId>,
}

impl MapBuilder {
    pub(crate) fn new(arch: Arch) -> Self {
        Self {
            map: GcMap::new(arch),
            whole: GcMap::new(arch),
            throws: Vec::new(),
            encoder: Encoder::new(),
            states: SecondaryMap::new(),
            touched: Vec::new(),
        }
    }

    /// Makes the map of the part that was just emitted.
    pub(crate) fn derive<T: Target>(&mut self, input: Input<'_, T>, assembly: &Assembly<T>) {
        let (map, buffer) = (&mut self.map, &assembly.buffer);
        map.reset(T::ARCH);
        map.code_len = buffer.text_len();
        input.frame.describe(T::ARCH, &mut map.frame);
        map.untracked.extend_from_slice(input.frame.untracked());
        map.safepoints.extend(assembly.safepoints.iter().map(|call| Safepoint {
            offset: buffer.offset(call.mark),
            results: kinds::generals(call.results),
        }));

        if input.options.interruptible == Interruptible::Full {
            let mut resume = 0;
            let forbidden = assembly.regions.iter().map(|region| assembly.forbidden(region));
            for gap in forbidden.filter(|gap| !gap.is_empty()) {
                map.interruptible.push(resume..gap.start);
                resume = gap.end;
            }
            map.interruptible.push(resume..map.code_len);
            self.replay(input, assembly, assembly.timeline.iter().copied());
        } else {
            self.replay(
                input,
                assembly,
                assembly.safepoints.iter().map(|call| (call.mark, call.step)),
            );
        }
        self.describe_exceptions(input, assembly);
    }

    fn describe_exceptions<T: Target>(&mut self, input: Input<'_, T>, assembly: &Assembly<T>) {
        let Assembly { buffer, safepoints, exceptions, .. } = assembly;
        let (map, unit) = (&mut self.map, T::ARCH.code_unit());
        map.unfinished = exceptions.unfinished.map(|mark| buffer.offset(mark));
        map.positions.extend(safepoints.iter().filter_map(|call| {
            Some(Position {
                offset: buffer.offset(call.mark),
                position: call.site.source.position?,
            })
        }));
        let calls = safepoints.iter().map(|it| (buffer.offset(it.mark), it.site.source.inlined));
        inlining::describe(input.function, calls, &mut map.inlining);
        map.faults.extend(exceptions.faults.iter().map(|access| Fault {
            offset: buffer.offset(access.mark),
            stub: buffer.label_offset(access.stub),
        }));
        if !input.function.has_handlers() {
            return;
        }
        self.throws.clear();
        self.throws
            .extend(safepoints.iter().map(|it| (buffer.offset(it.mark) - unit, it.site.handler)));
        self.throws.extend(exceptions.faults.iter().flat_map(|it| {
            [buffer.offset(it.mark), buffer.offset(it.end) - unit].map(|at| (at, it.handler))
        }));
        self.throws.sort();
        map.protected.extend(self.throws.chunk_by(|a, b| a.1 == b.1).filter_map(|run| {
            Some(Protected { range: run[0].0..run[run.len() - 1].0 + unit, handler: run[0].1? })
        }));
    }

    /// Adds that map to the function's.
    pub(crate) fn keep(&mut self, part: Part<'_>, parts: &Parts) {
        if part.is_funclet() {
            self.whole.funclets.push(Funclet { offset: part.start, map: self.map.clone() });
        } else {
            std::mem::swap(&mut self.map, &mut self.whole);
            self.whole.handlers.extend_from_slice(parts.handlers());
        }
    }

    pub(crate) fn whole(&self) -> &GcMap {
        &self.whole
    }

    pub(crate) fn encode(&mut self, out: &mut Vec<u8>) -> Result<(), EncodeError> {
        self.encoder.encode(&self.whole, out)
    }

    /// For a listing: the latest map, with its changes at every instruction, even where it cannot be
    /// stopped; and the changes that will be encoded.
    pub(crate) fn detailed<T: Target>(
        &mut self,
        input: Input<'_, T>,
        assembly: &Assembly<T>,
    ) -> (GcMap, &[Change]) {
        let reported = std::mem::take(&mut self.map.changes);
        self.replay(input, assembly, assembly.timeline.iter().copied());
        let detailed = self.map.clone();
        self.map.changes = reported;
        (detailed, &self.map.changes)
    }

    fn replay<T: Target>(
        &mut self,
        input: Input<'_, T>,
        assembly: &Assembly<T>,
        timeline: impl Iterator<Item = (Mark, u32)>,
    ) {
        let (roots, changes) = (input.allocation.roots(), input.allocation.root_changes());
        if changes.is_empty() {
            return;
        }
        self.states.clear();
        self.states.resize(roots.len());
        let (mut pending, mut reached) = (changes, 0);
        for (mark, step) in timeline {
            if step < reached {
                pending = changes;
                self.states.values_mut().for_each(|state| state.live = false);
                self.touched.extend((0..roots.len()).map(RootId::new));
            }
            reached = step;
            while let [RootChange { step: due, root, live }, ref rest @ ..] = *pending
                && due <= step
            {
                self.states[root].live = live;
                self.touched.push(root);
                pending = rest;
            }

            let offset = assembly.buffer.offset(mark);
            for id in self.touched.drain(..) {
                let RootState { live, reported } = &mut self.states[id];
                if std::mem::replace(reported, *live) != *live {
                    let kind = kinds::root_kind(roots[id.index()].kind);
                    let root = match roots[id.index()].location {
                        Location::Reg(reg) => Root::reg(kinds::general(reg), kind),
                        stack => Root::stack(Base::FramePointer, input.frame.offset(stack), kind),
                    };
                    self.map.changes.push(Change { offset, root, live: *live });
                }
            }
        }
    }
}

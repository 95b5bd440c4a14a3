//! The GC map, derived from the allocator's roots and the emitter's timeline.
//!
//! The allocator says how the roots change from step to step, and the timeline says which step each
//! place in the code stands at. Walking the timeline replays those changes and writes down the net
//! difference at each place. The timeline runs forward through the body, starts again for the slow
//! paths and once more for the traps, so the work is linear. Partially interruptible code needs
//! only its safepoints as a timeline.

use cranelift_entity::{EntityRef, SecondaryMap};
use rootwise_gcinfo::{Arch, Base, Change, EncodeError, Encoder, GcMap, Root, Safepoint};
use rootwise_ir::Interruptible;
use rootwise_lsra::{Location, RootChange, RootId};

use crate::emit::{Assembly, Input, Mark};
use crate::{Target, kinds};

#[derive(Clone, Copy, Debug, Default)]
struct RootState {
    /// Whether it is live at the step that the replay has reached.
    live: bool,
    /// What the map says so far.
    reported: bool,
}

pub(crate) struct MapBuilder {
    map: GcMap,
    encoder: Encoder,
    states: SecondaryMap<RootId, RootState>,
    /// The roots whose two states may differ.
    touched: Vec<RootId>,
}

impl MapBuilder {
    pub(crate) fn new(arch: Arch) -> Self {
        let (map, encoder) = (GcMap::new(arch), Encoder::new());
        Self { map, encoder, states: SecondaryMap::new(), touched: Vec::new() }
    }

    pub(crate) fn encode<T: Target>(
        &mut self,
        input: Input<'_, T>,
        assembly: &Assembly<T>,
    ) -> Result<Vec<u8>, EncodeError> {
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

        let mut bytes = Vec::new();
        self.encoder.encode(&self.map, &mut bytes)?;
        Ok(bytes)
    }

    /// The map that was last encoded, with its changes at every instruction, even where it cannot
    /// be stopped.
    pub(crate) fn detailed<T: Target>(
        &mut self,
        input: Input<'_, T>,
        assembly: &Assembly<T>,
    ) -> &GcMap {
        self.map.changes.clear();
        self.replay(input, assembly, assembly.timeline.iter().copied());
        &self.map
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
                    let kind = kinds::root_kind(roots[id].kind);
                    let root = match roots[id].location {
                        Location::Reg(reg) => Root::reg(kinds::general(reg), kind),
                        stack => Root::stack(Base::FramePointer, input.frame.offset(stack), kind),
                    };
                    self.map.changes.push(Change { offset, root, live: *live });
                }
            }
        }
    }
}

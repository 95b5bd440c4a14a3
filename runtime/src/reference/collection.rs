//! Allocating, and stopping the world to collect.

use std::cell::Cell;
use std::sync::atomic::Ordering;

use rootwise_gcinfo::{Activation, Kind};

use super::clock::thread_time;
use super::heap::Heap;
use super::threads::{Local, lock};
use super::{Cause, Runtime};
use crate::vm::{Slot, Stack, Stopped, StoppedThread};

impl<'a> Runtime<'a> {
    pub(super) fn allocate_on(
        &mut self,
        stack: &Stack<'_>,
        header: u64,
        length: u64,
    ) -> Result<u64, Cause> {
        self.mutator.poll(stack)?;
        let (context, mut heap) = (self.context(), lock(&self.shared.heap));
        let request = heap.request(header, length)?;
        let block = heap.allocate(context, &request);
        drop(heap);
        let block = match block {
            Some(block) => block,
            // Within the stop, so that no other thread takes the room.
            None => self.while_stopped(stack, |stopped, heap| {
                // A thread whose turn came sooner may have collected.
                if let Some(block) = heap.allocate(context, &request) {
                    return Ok(block);
                }
                self.make_room(stopped, heap, Some(request.bytes))?;
                Ok(heap.allocate(context, &request).expect("the collection has made room"))
            })?,
        };
        Ok(block.initialise(&request))
    }

    pub(super) fn collect_on(&mut self, stack: &Stack<'_>) -> Result<(), Cause> {
        self.while_stopped(stack, |stopped, heap| self.make_room(stopped, heap, None))
    }

    /// Whether other threads may exist.
    pub(super) fn has_company(&self) -> bool {
        self.shared.has_spawned.load(Ordering::Relaxed)
    }

    fn while_stopped<T>(
        &self,
        stack: &Stack<'_>,
        work: impl FnOnce(&Stopped<'_, Local>, &mut Heap<'a>) -> Result<T, Cause>,
    ) -> Result<T, Cause> {
        self.mutator.stop(stack, |stopped| {
            let result = work(stopped, &mut lock(&self.shared.heap));
            // The heap may be half moved, so no other thread may see it.
            if result.is_err() && self.has_company() {
                stopped.halt();
            }
            result
        })?
    }

    /// Collects enough for an object of `bytes`, or everything.
    fn make_room(
        &self,
        stopped: &Stopped<'_, Local>,
        heap: &mut Heap<'a>,
        bytes: Option<u64>,
    ) -> Result<(), Cause> {
        let start = self.options.stress.is_none().then(thread_time);
        let (globals, table) = (lock(&self.shared.globals), lock(&self.shared.table));
        let (mut roots, mut fresh) = (Vec::new(), Vec::new());
        for thread in stopped.threads() {
            heap.take_buffer(thread.data.context())?;
            #[cfg(feature = "watch")]
            if self.options.stress.is_some() {
                super::watch::show(thread.stack.frames(self.code).flatten(), heap);
            }
            thread.stack.for_each_root(self.code, |slot| roots.push(slot))?;
            roots.extend(thread.data.roots());
            fresh.extend(self.fresh_object(thread));
        }
        roots.extend(fresh.iter().map(|word| Slot::of_vm(word, Kind::Ref)));
        roots.extend(globals.0.iter().map(|&(word, kind)| Slot::of_vm(word, kind.into())));
        roots.extend(table.roots());
        let by_signal = stopped.threads().iter().any(|it| self.was_signalled_away_from_a_call(it));
        heap.stats.collections_by_signal += u64::from(by_signal);
        heap.collect(self.context(), &roots, bytes)?;
        fresh.iter().for_each(|object| heap.mark_cards_of(object.get()));
        if let Some(start) = start {
            heap.stats.collector_time += thread_time() - start;
        }
        Ok(())
    }

    /// The object that a thread has been given, if it was stopped just as the allocation returned.
    /// It will fill that without barriers, though this collection makes it old.
    fn fresh_object<'t>(&self, thread: &StoppedThread<'t, Local>) -> Option<&'t Cell<u64>> {
        let returns_to = thread.data.newest_returns_to.take()?;
        let frame = thread.stack.frames(self.code).next()?.ok()?;
        let pc = frame.function().code().start + u64::from(frame.offset());
        ((frame.activation(), pc) == (Activation::Active, returns_to)).then(|| {
            thread.data.newest_returns_to.set(Some(returns_to));
            &thread.data.newest
        })
    }

    fn was_signalled_away_from_a_call(&self, thread: &StoppedThread<'_, Local>) -> bool {
        let innermost = || thread.stack.frames(self.code).next();
        thread.by_signal && matches!(innermost(), Some(Ok(frame)) if !frame.is_at_safepoint())
    }
}

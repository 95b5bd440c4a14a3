//! Throwing, in two passes. The first finds the handler, and runs filters with every frame still in
//! place. The second ends the frames above that handler, and runs their `finally` and `fault` handlers.
//!
//! Filters and handlers are the program's own code, so neither pass can wait for one. It leaves a note
//! of where it stood, with the scope that is to run, and goes on from there when that ends.

use std::rc::Rc;
use std::sync::LazyLock;

use cranelift_entity::EntityRef;

use super::stack::Frame;
use super::{Cause, Interpreter, Stop, Trace};
use crate::analysis::{Scope, ScopeKind, Scopes};
use crate::{Clause, Edge, Layout, Storage, Trap};

/// What a failed check throws.
static TRAPPED: LazyLock<Layout> = LazyLock::new(|| {
    Layout::builder("Trapped").field("class", Storage::I64).finish().expect("one field is a layout")
});

/// An exception on its way.
#[derive(Debug)]
pub(super) struct Thrown {
    pub(super) object: u64,
    /// Where it was first thrown.
    origin: Stop,
}

/// A scope of the frame with this index.
type Place = (usize, Scope);

/// Why a filter or a handler is running.
#[derive(Clone, Debug)]
pub(super) enum Note {
    /// Its body is left by this edge.
    Leaving(Edge),
    /// It decides on the exception, for the frame with this index.
    Filtering(Rc<Thrown>, usize),
    /// The exception passes on its way to a handler, or to the filter that drops it.
    Unwinding(Rc<Thrown>, Place),
    Catching(Rc<Thrown>),
}

impl Note {
    pub(super) fn thrown(&self) -> Option<&Rc<Thrown>> {
        match self {
            Self::Leaving(_) => None,
            Self::Filtering(thrown, _) | Self::Unwinding(thrown, _) | Self::Catching(thrown) => {
                Some(thrown)
            }
        }
    }
}

impl<'m> Interpreter<'m> {
    /// Throws `object` from the newest frame.
    pub(super) fn throw(&mut self, object: u64) -> Result<(), Stop> {
        let frame = self.stack.frames.last().expect("a frame is running");
        self.raise(object, Stop::in_frame(frame, Cause::Uncaught(self.class_of(object))))
    }

    /// Makes an exception of `stop`, if it is a failed check.
    pub(super) fn throw_trap(&mut self, stop: Stop) -> Result<(), Stop> {
        let (&Cause::Trap(trap), depth @ 1..) = (stop.cause(), self.stack.frames.len()) else {
            return Err(stop);
        };
        if trap == Trap::StackOverflow && self.stack.overflowed.replace(depth).is_some() {
            return Err(stop.with_trace(Trace::of(&self.stack.frames)));
        }
        let object = self.allocate(&TRAPPED, 0).and_then(|object| {
            self.memory.store(object, Storage::I64, trap.class() as u64).and(Ok(object))
        });
        let object = object.map_err(|cause| Stop::in_item(stop.function(), cause))?;
        self.raise(object, stop)
    }

    fn raise(&mut self, object: u64, stop: Stop) -> Result<(), Stop> {
        let origin = stop.with_trace(Trace::of(&self.stack.frames));
        self.rethrow(Rc::new(Thrown { object, origin }))
    }

    /// It is read at each use, since a filter or a handler may change it.
    fn class_of(&self, object: u64) -> Option<i64> {
        self.memory.load(object, Storage::I64).ok().map(u64::cast_signed)
    }

    /// How the run ends. An exception with the class of a trap is that trap, whoever has thrown it.
    fn uncaught(&self, thrown: &Thrown) -> Stop {
        let class = self.class_of(thrown.object);
        let trap = Trap::ALL.iter().find(|trap| Some(trap.class()) == class);
        thrown.origin.with_cause(trap.map_or(Cause::Uncaught(class), |&trap| Cause::Trap(trap)))
    }

    /// Leaves the innermost scope of the newest frame. Gives the edge to follow, unless a `finally`
    /// has to run first.
    pub(super) fn leave(&mut self, edge: Edge) -> Option<Edge> {
        let (top, scope) = self.top();
        let scopes = self.scopes(&self.stack.frames[top]);
        if let Some(finally) = scopes.finally_of(scope) {
            self.start(finally, Note::Leaving(edge));
            return None;
        }
        if scopes[scope].kind.catches() {
            self.stack.recover();
        }
        Some(edge)
    }

    pub(super) fn rethrow(&mut self, thrown: Rc<Thrown>) -> Result<(), Stop> {
        let (top, scope) = self.top();
        self.stack.no_gc = 0;
        self.search(thrown, (top, scope), scope)
    }

    /// The first pass, from `scope` outward. Of its own handlers, it tries those after `tried`.
    fn search(
        &mut self,
        thrown: Rc<Thrown>,
        (mut index, mut scope): Place,
        mut tried: Scope,
    ) -> Result<(), Stop> {
        loop {
            let frame = self.stack.frames[index];
            let scopes = self.scopes(&frame);
            match scopes[scope].kind {
                ScopeKind::Protected => {
                    let may_take = |&handler: &Scope| match scopes[handler].kind {
                        ScopeKind::Handler(Clause::Catch(class)) => {
                            class.is_none() || class == self.class_of(thrown.object)
                        }
                        kind => kind == ScopeKind::Filter,
                    };
                    let found = scopes.following(tried).find(may_take);
                    if let Some(handler) = found {
                        if scopes[handler].kind != ScopeKind::Filter {
                            return self.unwind(thrown, self.top().1, (index, handler));
                        }
                        self.stack.push_filter(frame);
                        self.start(handler, Note::Filtering(thrown, index));
                        return Ok(());
                    }
                    scope = scopes[scope].parent;
                }
                ScopeKind::Filter => return self.unwind(thrown, self.top().1, (index, scope)),
                ScopeKind::Handler(_) => scope = scopes[scope].parent,
                ScopeKind::Function if index == 0 => return Err(self.uncaught(&thrown)),
                ScopeKind::Function => (index, scope) = (index - 1, self.scope_of(index - 1)),
            }
            tried = scope;
        }
    }

    /// The second pass, from `scope` of the newest frame.
    fn unwind(&mut self, thrown: Rc<Thrown>, mut scope: Scope, target: Place) -> Result<(), Stop> {
        loop {
            let index = self.stack.frames.len() - 1;
            let scopes = self.scopes(&self.stack.frames[index]);
            let handler = scopes.following(scope).next();
            match scopes[scope].kind {
                ScopeKind::Filter => return self.end_filter(scope, false),
                ScopeKind::Protected if (index, scope) == (target.0, self.body_of(target)) => {
                    self.start(target.1, Note::Catching(thrown));
                    return Ok(());
                }
                ScopeKind::Protected
                    if let Some(handler) = handler
                        && let ScopeKind::Handler(Clause::Finally | Clause::Fault) =
                            scopes[handler].kind =>
                {
                    self.start(handler, Note::Unwinding(thrown, target));
                    return Ok(());
                }
                ScopeKind::Protected | ScopeKind::Handler(_) => scope = scopes[scope].parent,
                ScopeKind::Function => {
                    self.stack.pop(&mut self.memory);
                    scope = self.top().1;
                }
            }
        }
    }

    /// Ends the filter `scope`, whose frame is the newest.
    pub(super) fn end_filter(&mut self, scope: Scope, accepts: bool) -> Result<(), Stop> {
        let Note::Filtering(thrown, index) = self.note(scope).clone() else {
            unreachable!("only the first pass starts a filter")
        };
        self.stack.recover();
        self.stack.pop(&mut self.memory);
        let handler = (index, scope.next());
        match accepts {
            true => self.unwind(thrown, self.top().1, handler),
            false => self.search(thrown, (index, self.body_of(handler)), handler.1),
        }
    }

    /// Ends a `finally` or `fault` of the newest frame. Gives the edge to follow, if it was running
    /// for no exception.
    pub(super) fn end_finally(&mut self) -> Result<Option<Edge>, Stop> {
        let scope = self.top().1;
        match self.note(scope).clone() {
            Note::Leaving(edge) => Ok(Some(edge)),
            Note::Unwinding(thrown, target) => self.unwind(thrown, scope, target).map(|()| None),
            Note::Filtering(..) | Note::Catching(_) => unreachable!("neither starts a `finally`"),
        }
    }

    /// Runs `scope` in the newest frame.
    fn start(&mut self, scope: Scope, note: Note) {
        let top = self.stack.frames.len() - 1;
        let entry = self.scopes(&self.stack.frames[top])[scope].entry;
        let frame = &mut self.stack.frames[top];
        frame.go_to(entry);
        self.stack.notes[frame.first_note + scope.index()] = Some(note);
    }

    /// The exception that the filter or handler around the newest frame's place is running for.
    pub(super) fn current_exception(&self, frame: &Frame<'m>) -> &Rc<Thrown> {
        let scopes = self.scopes(frame);
        self.note(scopes[scopes.of(frame.block)].part).thrown().expect("it is no `finally`")
    }

    fn note(&self, scope: Scope) -> &Note {
        let frame = self.stack.frames.last().expect("a frame is running");
        self.stack.notes[frame.first_note + scope.index()].as_ref().expect("the scope has started")
    }

    fn scopes(&self, frame: &Frame<'m>) -> &Scopes {
        &self.program.bodies[frame.body].scopes
    }

    fn scope_of(&self, index: usize) -> Scope {
        let frame = &self.stack.frames[index];
        self.scopes(frame).of(frame.block)
    }

    pub(super) fn top(&self) -> Place {
        let index = self.stack.frames.len() - 1;
        (index, self.scope_of(index))
    }

    /// The body that a handler protects. A filter that drops an exception protects none.
    fn body_of(&self, (index, scope): Place) -> Scope {
        let data = &self.scopes(&self.stack.frames[index])[scope];
        if data.kind == ScopeKind::Filter { scope } else { data.body }
    }
}

impl Trap {
    /// The class of the exception that the interpreter and the reference runtime throw for it.
    pub const fn class(self) -> i64 {
        -1 - self as i64
    }
}

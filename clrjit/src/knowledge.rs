//! What has been learnt of the runtime's types and methods, and kept from one compilation to the next.
//!
//! Most of a compilation's time would otherwise go into asking again about the same small callees. An
//! answer is kept only while the runtime cannot take it back. So a method that may be unloaded, or that
//! is made at run time and may name one that is, gets a [`Knowledge`] of its own, which dies with it.
//! Any other can name only what stays for good.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use hashbrown::HashMap;
use rootwise::ir::{Function, Symbol};

use crate::host::Compilation;
use crate::import::{Body, Meanings};
use crate::outcome::Result;
use crate::runtime::{Context, Kind, Method, MethodFlags, MethodInfo, Named, SignatureInfo};
use crate::types::{Prototype, Structs};

/// With so many callees, a thread forgets those that it has not met again since it last did so. They
/// take about 2 KB each.
const MOST_CALLEES: usize = 14_000;

/// And with so many structs, all of them.
const MOST_STRUCTS: usize = 1 << 14;

/// The most bytes of CIL in a method that is looked at to see whether it only throws.
const THROWER_BYTES: usize = 128;

#[derive(Default)]
pub(crate) struct Knowledge {
    pub(crate) structs: Structs,
    pub(crate) meanings: Meanings,
    callees: RefCell<HashMap<(Method, Context), Rc<Callee>>>,
}

impl Knowledge {
    pub(crate) fn callee(&self, method: Method, context: Context) -> Rc<Callee> {
        let mut callees = self.callees.borrow_mut();
        let new = || {
            let (prototype, source, resists_expansion, function, calls) = Default::default();
            let symbol = Named::Method(method, context).symbol();
            Rc::new(Callee {
                method,
                context,
                symbol,
                prototype,
                source,
                resists_expansion,
                function,
                calls,
            })
        };
        callees.entry((method, context)).or_insert_with(new).clone()
    }

    /// Keeps it from growing without end.
    pub(crate) fn trim(&mut self) {
        let callees = self.callees.get_mut();
        if callees.len() > MOST_CALLEES {
            callees.retain(|_, callee| callee.calls.take() > 1);
        }
        if self.structs.len() > MOST_STRUCTS {
            self.structs = Structs::default();
        }
        self.meanings.trim();
    }
}

/// A method in the context that it is called in.
pub(crate) struct Callee {
    method: Method,
    context: Context,
    pub(crate) symbol: Symbol,
    prototype: RefCell<Option<Rc<Prototype>>>,
    source: OnceCell<Option<Source>>,
    /// How many calls of it have been imported lately.
    calls: Cell<u8>,
    /// Whether it has turned out to need something that an accessor cannot have.
    pub(crate) resists_expansion: Cell<bool>,
    /// Its IR, once that is known to suit any caller, or none to be had.
    pub(crate) function: OnceCell<Option<Arc<Function>>>,
}

/// The CIL of a method that the runtime allows to be inlined.
pub(crate) struct Source {
    pub(crate) cil_bytes: usize,
    /// Whether it asks to be inlined.
    pub(crate) is_favoured: bool,
    pub(crate) only_throws: bool,
    pub(crate) may_be_accessor: bool,
    body: OnceCell<Option<Body>>,
}

impl Callee {
    pub(crate) fn count_call(&self) {
        self.calls.set(self.calls.get().saturating_add(1));
    }

    pub(crate) fn prototype(
        &self,
        host: &Compilation<'_>,
        call: &SignatureInfo,
    ) -> Result<Rc<Prototype>> {
        let known = self.prototype.borrow().clone().filter(|it| it.convention == call.convention);
        known.map(Ok).unwrap_or_else(|| {
            let new = Rc::new(host.types.prototype(call)?);
            Ok(self.prototype.borrow_mut().insert(new).clone())
        })
    }

    pub(crate) fn source(&self, host: &Compilation<'_>) -> Option<&Source> {
        let source = self.source.get_or_init(|| self.find_source(host).ok().flatten());
        source.as_ref().filter(|_| self.method != host.root)
    }

    fn find_source(&self, host: &Compilation<'_>) -> Result<Option<Source>> {
        let (runtime, flags) = (host.runtime, host.runtime.method_flags(self.method)?);
        if flags
            .has(MethodFlags::DONT_INLINE | MethodFlags::SYNCHRONIZED | MethodFlags::NEEDS_CALLER)
        {
            return Ok(None);
        }
        let Some(info) = runtime.body_of(self.method, self.context)? else { return Ok(None) };
        if info.clause_count > 0
            || info.module.is_dynamic()
            || !runtime.may_inline(host.root, self.method)?
        {
            return Ok(None);
        }
        let only_throws = !flags.has(MethodFlags::INTRINSIC) && only_throws(&info);
        let source = Source {
            cil_bytes: info.cil().len(),
            is_favoured: flags.has(MethodFlags::FORCE_INLINE),
            only_throws,
            may_be_accessor: Body::may_be_accessor(info.cil()),
            body: OnceCell::new(),
        };
        // It is nearly sure to be needed, and this spares asking again.
        if source.may_be_accessor {
            _ = source.body.set(self.decode(host, &info));
        }
        Ok(Some(source))
    }

    pub(crate) fn body(&self, host: &Compilation<'_>) -> Option<&Body> {
        let decode = || self.decode(host, &host.runtime.body_of(self.method, self.context).ok()??);
        self.source(host)?.body.get_or_init(decode).as_ref()
    }

    fn decode(&self, host: &Compilation<'_>, info: &MethodInfo) -> Option<Body> {
        Body::new(host, info, self.context, self.prototype(host, &info.signature).ok()?).ok()
    }
}

fn only_throws(info: &MethodInfo) -> bool {
    info.cil().len() <= THROWER_BYTES
        && info.signature.result() == Ok(Kind::Void)
        && crate::cil::only_throws(info.cil())
}

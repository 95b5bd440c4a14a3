//! The runtime, as the compiler sees it.

use std::cell::{Cell, RefCell};
use std::sync::{Arc, LazyLock};

use hashbrown::HashMap;
use rootwise::Opt;
use rootwise::ir::host::{Access, Barrier, CallSite, Host, Moment, Place, Throwing};
use rootwise::ir::{Callee, Function, Role, Signature, Symbol, Trap, Type};

use crate::import;
use crate::outcome::{Refusal, Result};
use crate::runtime::{Context, Helper, Location, Method, MethodFlags, Named, Runtime};
use crate::types::Types;

/// An instruction of the IR rarely stands for more bytes of CIL than this.
const CIL_BYTES_PER_INST: usize = 8;

/// The runtime takes a fault in the first half of a page for a null reference.
const NULL_FAULT_LIMIT: u32 = 2048;

/// What is known while one method is compiled, with whatever is inlined into it.
pub(crate) struct Compilation<'a> {
    pub(crate) runtime: Runtime<'a>,
    pub(crate) types: Types<'a>,
    pub(crate) opt: Opt,
    root: Method,
    bodies: RefCell<HashMap<Symbol, Option<Arc<Function>>>>,
    /// What went wrong in an answer that cannot fail.
    refusal: Cell<Option<Refusal>>,
}

impl<'a> Compilation<'a> {
    pub(crate) fn new(runtime: Runtime<'a>, root: Method, opt: Opt) -> Self {
        let (bodies, refusal) = Default::default();
        Self { runtime, types: Types::new(runtime), opt, root, bodies, refusal }
    }

    pub(crate) fn take_refusal(&self) -> Result<()> {
        self.refusal.take().map_or(Ok(()), Err)
    }

    fn or_refuse<T>(&self, answer: Result<T>) -> Option<T> {
        answer.map_err(|refusal| self.refusal.set(Some(refusal))).ok()
    }

    /// Gives `None` if the body is too large for this site, and an error if it suits none.
    fn import_callee(
        &self,
        name: &Symbol,
        (method, context): (Method, Context),
        most_insts: usize,
    ) -> Result<Option<Arc<Function>>> {
        let unsuitable =
            MethodFlags::DONT_INLINE | MethodFlags::SYNCHRONIZED | MethodFlags::NEEDS_CALLER;
        let declined = || Refusal::Declined("not to be inlined".into());
        if method == self.root || self.runtime.method_flags(method)?.has(unsuitable) {
            return Err(declined());
        }
        let info = self.runtime.body_of(method, context)?.ok_or_else(declined)?;
        if info.cil().len() > CIL_BYTES_PER_INST * most_insts {
            return Ok(None);
        }
        if info.clause_count > 0 || !self.runtime.may_inline(self.root, method)? {
            return Err(declined());
        }
        import::method(self, name.clone(), &info, context).map(|body| Some(Arc::new(body)))
    }
}

pub(crate) fn helper(helper: Helper, signature: Signature) -> Callee {
    Callee::new(Named::Helper(helper).symbol(), signature.c())
}

impl Host for Compilation<'_> {
    fn trap(&self, trap: Trap) -> Callee {
        let thrower = match trap {
            Trap::NullReference => Helper::THROW_NULL_REFERENCE,
            Trap::IndexOutOfRange => Helper::THROW_OUT_OF_RANGE,
            Trap::DivisionByZero => Helper::THROW_DIVISION_BY_ZERO,
            Trap::Overflow | Trap::BadLength => Helper::THROW_OVERFLOW,
            _ => Helper::FAIL_FAST,
        };
        helper(thrower, Signature::new([], []).no_return())
    }

    fn throwing(&self) -> Option<Throwing> {
        Some(Throwing::new(
            helper(Helper::THROW, Signature::new([Type::Ref], []).no_return()),
            helper(Helper::RETHROW, Signature::new([], []).no_return()),
        ))
    }

    fn null_fault_limit(&self) -> u32 {
        NULL_FAULT_LIMIT
    }

    fn is_near(&self, symbol: &Symbol) -> bool {
        match Named::of(symbol) {
            Named::Data(address) => self.or_refuse(self.runtime.is_near(address)) == Some(true),
            Named::Holder(_) => true,
            Named::Method(..) | Named::Helper(_) => false,
        }
    }

    fn call_cell(&self, callee: &Symbol) -> Option<Symbol> {
        let entry = match Named::of(callee) {
            Named::Method(method, _) => self.runtime.entry_point(method),
            Named::Helper(helper) => self.runtime.helper(helper),
            Named::Data(_) | Named::Holder(_) => return None,
        };
        match self.or_refuse(entry)? {
            Location::At(_) => None,
            Location::InCell(cell) => Some(Named::Data(cell).symbol()),
        }
    }

    fn needs_plain_frames(&self) -> bool {
        true
    }

    fn barrier(&self, access: Access) -> Option<Barrier> {
        static ROUTINES: LazyLock<[Callee; 2]> = LazyLock::new(|| {
            let others = [Role::Result(0), Role::Hidden(0), Role::Hidden(1)];
            let integers = (0..6).map(Role::Argument).chain(others);
            let signature =
                Signature::new([Type::Byref, Type::Ref], []).no_gc().clobbering(integers);
            [Helper::STORE_REF, Helper::STORE_REF_ANYWHERE].map(|it| helper(it, signature.clone()))
        });
        let routine = || ROUTINES[usize::from(access.place != Place::Heap)].clone();
        (access.moment == Moment::BeforeStore && !access.stores_no_object)
            .then(|| Barrier::Store(routine()))
    }

    fn inline_body(
        &self,
        callee: &Symbol,
        site: CallSite<'_>,
        most_insts: usize,
    ) -> Option<Arc<Function>> {
        let Named::Method(method, context) = Named::of(callee) else { return None };
        let known = self.bodies.borrow().get(callee).cloned();
        let body = match known {
            Some(body) => body,
            None => {
                // A callee that is declined stays a call, and gets its own turn.
                let body =
                    self.import_callee(callee, (method, context), most_insts).transpose()?.ok();
                self.bodies.borrow_mut().insert(callee.clone(), body.clone());
                body
            }
        };
        body.filter(|body| **body.signature() == *site.signature)
    }
}

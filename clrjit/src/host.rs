//! The runtime, as the compiler sees it.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::{Arc, LazyLock};

use hashbrown::HashMap;
use rootwise::ir::host::{Access, Barrier, CallSite, Host, Moment, Place, Throwing};
use rootwise::ir::{Callee, Function, Role, Signature, Symbol, Trap, Type};
use rootwise::{Opt, Options};

use crate::import;
use crate::knowledge::{self, Knowledge};
use crate::outcome::{Refusal, Result};
use crate::runtime::{Class, Helper, Location, Method, Named, Runtime};
use crate::types::Types;

/// How many bytes of CIL are thought to make an instruction of the IR. A method that asks to be
/// inlined often has many that are for other types or processors.
const CIL_PER_INST: usize = 2;
const CIL_PER_FAVOURED_INST: usize = 8;

/// The importer has already expanded the callees that the inliner would take anywhere. Looking for more
/// of so few instructions costs more time than it saves.
const SPENT_INSTS: usize = 8;

/// No larger method is inlined, unless it asks for that.
const LARGEST_CIL: usize = 128;

/// The runtime takes a fault in the first half of a page for a null reference.
const NULL_FAULT_LIMIT: u32 = 2048;

/// What is known while one method is compiled, with whatever is inlined into it.
pub(crate) struct Compilation<'a> {
    pub(crate) runtime: Runtime<'a>,
    pub(crate) types: Types<'a>,
    pub(crate) knowledge: &'a Knowledge,
    pub(crate) optimises: bool,
    pub(crate) inlines: bool,
    pub(crate) root: Method,
    /// The IR of callees that holds only here and now, and whether what is being imported is such.
    passing: RefCell<HashMap<Symbol, Option<Arc<Function>>>>,
    is_passing: Cell<bool>,
    /// The inliner asks twice about each.
    last_callee: RefCell<Option<Rc<knowledge::Callee>>>,
    /// What went wrong in an answer that cannot fail.
    refusal: Cell<Option<Refusal>>,
}

impl<'a> Compilation<'a> {
    pub(crate) fn new(
        runtime: Runtime<'a>,
        knowledge: &'a Knowledge,
        root: Method,
        options: &Options,
    ) -> Self {
        let (passing, is_passing, last_callee, refusal) = Default::default();
        let (types, optimises) = (Types::new(runtime, &knowledge.structs), options.opt != Opt::Min);
        let inlines = optimises && !options.no_inline;
        Self {
            runtime,
            types,
            knowledge,
            optimises,
            inlines,
            root,
            passing,
            is_passing,
            last_callee,
            refusal,
        }
    }

    /// Notes that a class has yet to be initialised. Code that initialises it is better made again
    /// later, and the runtime spares only that class's own methods the trouble.
    pub(crate) fn meets_uninitialized(&self, class: Class, is_spared: bool) -> Result<()> {
        if !is_spared || self.runtime.may_be_same(class, self.runtime.class_of(self.root)?)? {
            self.is_passing.set(true);
        }
        Ok(())
    }

    pub(crate) fn take_refusal(&self) -> Result<()> {
        self.refusal.take().map_or(Ok(()), Err)
    }

    fn or_refuse<T>(&self, answer: Result<T>) -> Option<T> {
        answer.map_err(|refusal| self.refusal.set(Some(refusal))).ok()
    }

    fn callee(&self, symbol: &Symbol) -> Option<Rc<knowledge::Callee>> {
        let mut last = self.last_callee.borrow_mut();
        if last.as_ref().is_none_or(|last| last.symbol != *symbol) {
            let Named::Method(method, context) = Named::of(symbol) else { return None };
            *last = Some(self.knowledge.callee(method, context));
        }
        last.clone()
    }

    /// A callee that is declined stays a call, and gets its own turn.
    fn function_of(&self, callee: &knowledge::Callee) -> Option<Arc<Function>> {
        let passing = || self.passing.borrow().get(&callee.symbol).cloned();
        if let Some(known) = callee.function.get().cloned().or_else(passing) {
            return known;
        }
        self.is_passing.set(false);
        let function = import::method(self, &callee.symbol, callee.body(self)?).ok().map(Arc::new);
        match self.is_passing.get() {
            true => _ = self.passing.borrow_mut().insert(callee.symbol.clone(), function.clone()),
            false => _ = callee.function.set(function.clone()),
        }
        function
    }
}

pub(crate) fn helper(helper: Helper, signature: Signature) -> Callee {
    Callee::new(Named::Helper(helper).symbol(), signature.c())
}

impl Host for Compilation<'_> {
    fn trap(&self, trap: Trap) -> Callee {
        static THROWERS: LazyLock<[Callee; 5]> = LazyLock::new(|| {
            use Helper as H;
            [
                H::THROW_NULL_REFERENCE,
                H::THROW_OUT_OF_RANGE,
                H::THROW_DIVISION_BY_ZERO,
                H::THROW_OVERFLOW,
                H::FAIL_FAST,
            ]
            .map(|it| helper(it, Signature::new([], []).no_return()))
        });
        let [null, bounds, division, overflow, other] = &*THROWERS;
        Callee::clone(match trap {
            Trap::NullReference => null,
            Trap::IndexOutOfRange => bounds,
            Trap::DivisionByZero => division,
            Trap::Overflow | Trap::BadLength => overflow,
            _ => other,
        })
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

    fn throws_at_faults(&self) -> bool {
        true
    }

    fn traces_stacks(&self) -> bool {
        false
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
        let callee = self.callee(callee).filter(|_| site.signature.returns)?;
        let source = callee.source(self)?;
        let largest = match source.is_favoured {
            true => CIL_PER_FAVOURED_INST * most_insts,
            false => LARGEST_CIL.min(CIL_PER_INST * most_insts.saturating_sub(SPENT_INSTS)),
        };
        if source.cil_bytes > largest {
            return None;
        }
        self.function_of(&callee).filter(|body| **body.signature() == *site.signature)
    }

    fn favours_inlining(&self, callee: &Symbol) -> bool {
        self.callee(callee)
            .is_some_and(|callee| callee.source(self).is_some_and(|it| it.is_favoured))
    }
}

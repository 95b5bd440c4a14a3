//! Where the operations on exceptions may stand.

use crate::analysis::{Scope, ScopeKind, Scopes};
use crate::{Clause, Error, Function, Op};

pub(super) fn check(function: &Function) -> Result<(), Error> {
    let mut scopes = Scopes::default();
    scopes.compute(function)?;
    for &block in function.blocks() {
        let (scope, mut has_exception) = (scopes.of(block), false);
        let (kind, is_first) = (scopes[scope].kind, scopes[scope].entry == block);
        for &inst in function.insts(block) {
            let cause = match function.op(inst) {
                Op::Exception if !(is_first && (kind.catches() || kind == ScopeKind::Filter)) => {
                    "`exception` stands in the first block of a filter or of a handler that catches"
                }
                Op::Exception if std::mem::replace(&mut has_exception, true) => {
                    "a handler reads its `exception` once"
                }
                Op::Leave(_) if kind != ScopeKind::Protected && !kind.catches() => {
                    "`leave` ends the body of a `try`, or a handler that catches"
                }
                Op::EndFilter(_) if kind != ScopeKind::Filter => {
                    "`end_filter` ends a filter, outside any `try` within it"
                }
                Op::EndFinally
                    if !matches!(kind, ScopeKind::Handler(Clause::Finally | Clause::Fault)) =>
                {
                    "`end_finally` ends a `finally` or `fault` handler, outside any `try` within it"
                }
                Op::Rethrow if !scopes[scopes[scope].part].kind.catches() => {
                    "`rethrow` stands in a handler that catches, and in no other handler within that"
                }
                Op::Return(_) | Op::TailCall(_) if scope != Scope::FUNCTION => {
                    "a function cannot end inside a `try` or a handler; `leave` that first"
                }
                _ => continue,
            };
            return Err(Error::at_inst(function, inst, cause));
        }
    }
    Ok(())
}

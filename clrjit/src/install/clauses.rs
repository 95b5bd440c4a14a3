//! Handlers as the runtime's clauses.
//!
//! A clause protects one stretch of code, and our protected regions lie in any number of them. So
//! each stretch gets a clause for every handler on its chain, the innermost first. After an exception
//! escapes a handler the runtime goes on from that clause, past its siblings, which is to say along
//! the same chain.

use std::iter;

use rootwise::gcinfo::{GcMap, HandlerKind};

use crate::runtime::{Clause, ClauseKind};

pub(super) fn describe(map: &GcMap, clauses: &mut Vec<Clause>) {
    let code_of = |funclet: u32| {
        let funclet = &map.funclets[funclet as usize];
        [funclet.offset, funclet.offset + funclet.map.code_len]
    };
    clauses.clear();
    for (start, part) in
        iter::once((0, map)).chain(map.funclets.iter().map(|it| (it.offset, &it.map)))
    {
        for protected in &part.protected {
            let body = [start + protected.range.start, start + protected.range.end];
            let (mut next, mut is_sibling) = (Some(protected.handler), false);
            while let Some(handler) = next.map(|index| map.handlers[index as usize]) {
                let (kind, detail) = match handler.kind {
                    HandlerKind::Catch { class } => {
                        (ClauseKind::CATCH, class.expect("CIL names one") as u32)
                    }
                    HandlerKind::Filter { filter } => (ClauseKind::FILTER, code_of(filter)[0]),
                    HandlerKind::Fault => (ClauseKind::FAULT, 0),
                };
                clauses.push(Clause::new(kind, is_sibling, body, code_of(handler.funclet), detail));
                (next, is_sibling) = (handler.next, handler.next != handler.outer);
            }
        }
    }
}

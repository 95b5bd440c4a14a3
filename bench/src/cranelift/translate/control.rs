//! Branches and traps.

use cranelift_codegen::entity::EntitySet;
use cranelift_codegen::ir::{self as clif, BlockArg, InstBuilder, TrapCode};
use cranelift_frontend::Switch;
use rootwise::ir::{Block, CasesRef, Edge, Edges, Function, Trap, Value};

use super::Translator;

/// An order in which each definition comes before its uses.
pub(super) fn reverse_postorder(function: &Function) -> Vec<Block> {
    let visit = |block| (block, function.edges(block).iter());
    let (mut order, mut seen) = (Vec::new(), EntitySet::new());
    let mut stack = vec![visit(function.entry())];
    while let Some((block, edges)) = stack.last_mut() {
        match edges.next_back().map(|edge| function.target(edge)) {
            Some(next) if seen.insert(next) => stack.push(visit(next)),
            Some(_) => {}
            None => {
                order.push(*block);
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}

pub(super) fn trap_code(trap: Trap) -> TrapCode {
    TrapCode::unwrap_user(1 + trap as u8)
}

impl Translator<'_, '_> {
    pub(super) fn trap(&mut self, trap: Trap) {
        self.b.ins().trap(trap_code(trap));
    }

    pub(super) fn trap_if(&mut self, condition: Value, trap: Trap) {
        let condition = self.condition(condition);
        self.b.ins().trapnz(condition, trap_code(trap));
    }

    pub(super) fn jump(&mut self, edge: Edge) {
        let (target, args) = self.edge(edge);
        self.b.ins().jump(target, &args);
    }

    pub(super) fn branch(&mut self, condition: Value, edges: Edges) {
        let condition = self.condition(condition);
        let (then, otherwise) = (self.edge(edges.get(0)), self.edge(edges.get(1)));
        self.b.ins().brif(condition, then.0, &then.1, otherwise.0, &otherwise.1);
    }

    pub(super) fn switch(&mut self, value: Value, cases: CasesRef, edges: Edges) {
        let source = self.source;
        // Cranelift's `Switch` passes no arguments, so an edge that has some gets its own block.
        let landing = |edge| match source.args(edge) {
            [] => self.blocks[&source.target(edge)],
            _ => self.b.create_block(),
        };
        let landings: Vec<_> = edges.iter().map(landing).collect();
        let mask = u64::MAX >> (64 - source.ty(value).bits());
        let mut switch = Switch::new();
        for case in &source[cases] {
            switch.set_entry((case.value as u64 & mask).into(), landings[case.edge as usize]);
        }
        let value = self.word(value);
        switch.emit(self.b, value, landings[0]);
        for (edge, landing) in edges.iter().zip(landings) {
            if !source.args(edge).is_empty() {
                self.enter(landing);
                self.jump(edge);
            }
        }
    }

    fn edge(&mut self, edge: Edge) -> (clif::Block, Vec<BlockArg>) {
        let args = self.words(self.source.args(edge));
        (self.blocks[&self.source.target(edge)], args.into_iter().map(BlockArg::from).collect())
    }
}

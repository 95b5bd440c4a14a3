//! Which blocks lie on a cycle, by the path-based search for strong components (Gabow).

use cranelift_entity::EntityRef;

use crate::{Block, Function};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Unseen,
    /// At this index of [`Cycles::open`].
    Open(u32),
    Alone,
    OnCycle,
}

#[derive(Debug, Default)]
pub(super) struct Cycles {
    states: Vec<State>,
    /// The blocks whose components are not finished, and where each component starts among them.
    open: Vec<Block>,
    starts: Vec<u32>,
    /// The search's path, with how many edges of each block have been followed.
    path: Vec<(Block, u32)>,
}

impl Cycles {
    pub(super) fn compute(&mut self, function: &Function) {
        self.states.clear();
        self.states.resize(function.block_bound(), State::Unseen);
        self.enter(function.entry());
        while let Some((block, followed)) = self.path.pop() {
            let edges = function.edges(block);
            if followed as usize == edges.len() {
                self.leave(block, edges.iter().any(|edge| function.target(edge) == block));
                continue;
            }
            self.path.push((block, followed + 1));
            let target = function.target(edges.get(followed as usize));
            match self.states[target.index()] {
                State::Unseen => self.enter(target),
                State::Open(index) => while self.starts.pop_if(|start| *start > index).is_some() {},
                State::Alone | State::OnCycle => {}
            }
        }
    }

    fn enter(&mut self, block: Block) {
        let index = self.open.len() as u32;
        self.states[block.index()] = State::Open(index);
        self.open.push(block);
        self.starts.push(index);
        self.path.push((block, 0));
    }

    fn leave(&mut self, block: Block, follows_itself: bool) {
        let Some(start) = self.starts.pop_if(|start| self.open[*start as usize] == block) else {
            return;
        };
        let members = self.open.drain(start as usize..);
        let state = if members.len() > 1 || follows_itself { State::OnCycle } else { State::Alone };
        members.for_each(|member| self.states[member.index()] = state);
    }

    pub(super) fn contains(&self, block: Block) -> bool {
        self.states[block.index()] == State::OnCycle
    }
}

//! The control-flow graph.
//!
//! A block starts at the entry, a resume or a jump target, and runs to the next one. Branches may
//! leave it anywhere, so a state is stored only where paths can meet.

use std::ops::Range;

use rootwise_gcinfo::facts::Resume;

use super::effect::Effect;
use super::{Code, Inst};
use crate::Error;

/// A block, by its position in the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Block(u32);

impl Block {
    pub(crate) const ENTRY: Self = Self(0);

    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }

    pub(crate) fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

#[derive(Default)]
pub(crate) struct Blocks {
    /// The first instruction of each block, and then the end of the code.
    firsts: Vec<Inst>,
    /// The block of each of the code's targets.
    targets: Vec<Block>,
    /// The blocks at which a catch may resume, ascending.
    resumes: Vec<Block>,
    /// The reachable blocks in reverse postorder, and each block's position in that.
    order: Vec<Block>,
    ranks: Vec<u32>,
    /// For each code offset, what starts there.
    landings: Vec<Landing>,
    /// The depth-first search's path, with the targets that each block has yet to visit.
    path: Vec<(Block, Range<u32>)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Landing {
    Forbidden,
    Inst,
    Target,
}

const UNSEEN: u32 = u32::MAX;

impl Blocks {
    pub(crate) fn find(&mut self, code: &Code, resumes: &[Resume]) -> Result<(), Error> {
        self.split(code, resumes)?;
        self.sort(code);
        Ok(())
    }

    pub(crate) fn len(&self) -> usize {
        self.firsts.len() - 1
    }

    pub(crate) fn edge_count(&self) -> usize {
        self.targets.len()
    }

    pub(crate) fn insts(&self, block: Block) -> Range<Inst> {
        self.firsts[block.index()]..self.firsts[block.index() + 1]
    }

    /// Whether control can come to `inst` other than from the instruction before.
    pub(crate) fn starts_at(&self, inst: Inst) -> bool {
        self.firsts[..self.len()].binary_search(&inst).is_ok()
    }

    pub(crate) fn resumes(&self) -> &[Block] {
        &self.resumes
    }

    /// Where an [`Effect::Branch`] may go.
    pub(crate) fn targets(&self, first: u32, count: u32) -> &[Block] {
        &self.targets[first as usize..][..count as usize]
    }

    /// The reachable blocks. Each comes before its successors, except along a loop's back edge.
    pub(crate) fn order(&self) -> &[Block] {
        &self.order
    }

    /// A reachable block's position in [`Self::order`].
    pub(crate) fn rank(&self, block: Block) -> u32 {
        self.ranks[block.index()]
    }

    fn split(&mut self, code: &Code, resumes: &[Resume]) -> Result<(), Error> {
        let insts = || (0..code.end().0).map(Inst);
        let at = |inst| code.offset(inst) as usize;
        self.landings.clear();
        self.landings.resize(at(code.end()), Landing::Forbidden);
        insts().for_each(|inst| self.landings[at(inst)] = Landing::Inst);
        for sealed in &code.sealed {
            self.landings[at(sealed.start)..at(sealed.end)].fill(Landing::Forbidden);
        }

        self.landings[0] = Landing::Target;
        for (position, &target) in code.targets.iter().enumerate() {
            match usize::try_from(target).ok().and_then(|target| self.landings.get_mut(target)) {
                Some(landing) if *landing != Landing::Forbidden => *landing = Landing::Target,
                _ => {
                    let next = code.starts.partition_point(|s| s.target as usize <= position);
                    return Err(Error::BadJump { offset: code.starts[next - 1].offset, target });
                }
            }
        }
        for &Resume { offset, .. } in resumes {
            match self.landings.get_mut(offset as usize) {
                Some(landing) if *landing != Landing::Forbidden => *landing = Landing::Target,
                _ => return Err(Error::MisplacedFact { offset }),
            }
        }

        self.firsts.clear();
        self.firsts.extend(insts().filter(|&inst| self.landings[at(inst)] == Landing::Target));
        let block_at = |&target: &i64| {
            Block(self.firsts.partition_point(|&first| (at(first) as i64) < target) as u32)
        };
        self.targets.clear();
        self.targets.extend(code.targets.iter().map(block_at));
        self.resumes.clear();
        self.resumes.extend(resumes.iter().map(|resume| block_at(&resume.offset.into())));
        self.resumes.sort_unstable();
        self.resumes.dedup();
        self.firsts.push(code.end());
        Ok(())
    }

    fn sort(&mut self, code: &Code) {
        self.ranks.clear();
        self.ranks.resize(self.len(), UNSEEN);
        self.order.clear();
        self.search(code, Block::ENTRY);
        for position in 0..self.resumes.len() {
            if self.rank(self.resumes[position]) == UNSEEN {
                self.search(code, self.resumes[position]);
            }
        }
        self.order.reverse();
        self.order.iter().zip(0..).for_each(|(block, rank)| self.ranks[block.index()] = rank);
    }

    /// Appends the unseen blocks that `root` leads to, in postorder.
    fn search(&mut self, code: &Code, root: Block) {
        self.discover(code, root);
        while let Some((block, targets)) = self.path.last_mut() {
            let block = *block;
            let successor = match targets.next() {
                Some(target) => self.targets[target as usize],
                None if self.runs_into_unseen(code, block) => block.next(),
                None => {
                    self.path.pop();
                    self.order.push(block);
                    continue;
                }
            };
            if self.rank(successor) == UNSEEN {
                self.discover(code, successor);
            }
        }
    }

    fn discover(&mut self, code: &Code, block: Block) {
        self.ranks[block.index()] = 0;
        self.path.push((block, code.targets_of(self.insts(block))));
    }

    fn runs_into_unseen(&self, code: &Code, block: Block) -> bool {
        let last = Inst(self.insts(block).end.0 - 1);
        self.ranks.get(block.next().index()) == Some(&UNSEEN)
            && !code.effects(last).iter().any(Effect::ends_the_path)
    }
}

//! Random register files, control flow and values.

use arbitrary::{Arbitrary, Result, Unstructured};

use super::{Case, Function};
use crate::{Block, Effort, GcKind, Options, Program, Reg, RegClass, RegSet, Value, ValueInfo};

/// Sets of blocks are single words.
const MAX_BLOCKS: usize = 24;

pub(super) struct Generator<'a, 'b> {
    pub(super) input: &'a mut Unstructured<'b>,
    pub(super) function: Function,
    pub(super) allocatable: RegSet,
    pub(super) callee_saved: RegSet,
    pub(super) narrow: RegSet,
    /// The values that may be used at this point: constants, and those whose definitions dominate it.
    pub(super) scope: Vec<Value>,
    /// The classes and kinds of the values. With few of them, more values share slots and webs.
    palette: Vec<ValueInfo>,
}

impl<'a> Arbitrary<'a> for Case {
    fn arbitrary(input: &mut Unstructured<'a>) -> Result<Self> {
        let effort = if input.ratio(1, 5)? { Effort::Low } else { Effort::Full };
        let stress = if input.ratio(1, 3)? { Some(input.arbitrary()?) } else { None };
        let mut preference = Vec::new();
        for make in [Reg::int, Reg::float] {
            let most = *input.choose(&[3, 6, 16, 32])?;
            let mut bank: Vec<Reg> = (0..32).map(make).collect();
            for _ in 0..input.int_in_range(1..=most)? {
                preference.push(bank.remove(input.choose_index(bank.len())?));
            }
        }
        let allocatable = RegSet::of(&preference);
        let callee_saved = allocatable & RegSet::from_bits(input.arbitrary()?);
        // Each class keeps a register for its wide values.
        let narrow = callee_saved.without(preference[0]).without(preference[preference.len() - 1]);

        let (function, scope, palette) = Default::default();
        let mut generator =
            Generator { input, function, allocatable, callee_saved, narrow, scope, palette };
        generator.fill()?;
        let options = Options { effort, stress };
        Ok(Self { function: generator.function, preference, callee_saved, narrow, options })
    }
}

impl Generator<'_, '_> {
    fn fill(&mut self) -> Result<()> {
        self.add_constants()?;
        let constants = self.scope.clone();
        let successors = self.graph()?;
        let dominators = dominators(&successors);
        let layout = self.layout(&dominators)?;
        let mut parameters = vec![Vec::new(); layout.len()];
        for list in &mut parameters[1..] {
            let most = *self.input.choose(&[0, 2, 4, 12])?;
            for _ in 0..self.input.int_in_range(0..=most)? {
                list.push(self.fresh_value(None)?);
            }
        }

        let mut defined = vec![Vec::new(); layout.len()];
        for &node in &layout {
            let (depth, is_cold) = (self.input.int_in_range(0..=3)?, self.input.ratio(1, 6)?);
            self.function.add_block(&parameters[node], depth, is_cold);
            self.scope.clone_from(&constants);
            for &other in layout.iter().filter(|&&other| dominators[node] >> other & 1 != 0) {
                self.scope.extend(&defined[other]);
            }
            let inherited = self.scope.len();
            self.scope.extend(&parameters[node]);
            self.body(node == 0)?;
            for &to in &successors[node] {
                let arguments = parameters[to].iter().map(|&parameter| self.argument(parameter));
                let arguments = arguments.collect::<Result<Vec<_>>>()?;
                let position = layout.iter().take_while(|&&other| other != to).count();
                self.function.add_edge(Block::from_u32(position as u32), &arguments);
            }
            defined[node] = self.scope.split_off(inherited);
        }
        Ok(())
    }

    /// Picks the palette, and makes a constant of each entry so that any parameter has an argument.
    fn add_constants(&mut self) -> Result<()> {
        let kinds = [None, Some(GcKind::Ref), Some(GcKind::Byref), Some(GcKind::Tagged)];
        for _ in 0..self.input.int_in_range(1..=6)? {
            let class = if self.input.ratio(1, 4)? { RegClass::Float } else { RegClass::Int };
            let is_wide = self.input.ratio(1, if class == RegClass::Float { 2 } else { 8 })?;
            let kind = *self.input.choose(&kinds)?;
            let info = ValueInfo { class, kind, is_constant: false, is_wide };
            self.palette.push(info);
            self.scope.push(self.function.add_value(ValueInfo { is_constant: true, ..info }));
            // And a value that nothing mentions.
            self.function.add_value(info);
        }
        Ok(())
    }

    /// Each node's successors. Every node has an earlier predecessor, so all are reachable.
    fn graph(&mut self) -> Result<Vec<Vec<usize>>> {
        let len = self.input.int_in_range(1..=MAX_BLOCKS)?;
        let mut successors = vec![Vec::new(); len];
        for node in 1..len {
            let reach = if self.input.ratio(1, 4)? { node } else { 1 };
            successors[node - self.input.int_in_range(1..=reach)?].push(node);
        }
        for _ in 0..self.input.int_in_range(0..=len - 1)? {
            let (from, to) = (self.input.choose_index(len)?, self.input.int_in_range(1..=len - 1)?);
            let copies = if self.input.ratio(1, 8)? { 3 } else { 1 };
            successors[from].extend(std::iter::repeat_n(to, copies));
        }
        Ok(successors)
    }

    /// The nodes in their own order, or in a random one that keeps dominators first.
    fn layout(&mut self, dominators: &[u64]) -> Result<Vec<usize>> {
        let shuffle = self.input.ratio(1, 3)?;
        let (mut layout, mut placed) = (Vec::new(), 0u64);
        for _ in dominators {
            let is_ready = |&node: &usize| dominators[node] & !placed == 1 << node;
            let ready: Vec<usize> = (0..dominators.len()).filter(is_ready).collect();
            let node = if shuffle { *self.input.choose(&ready)? } else { ready[0] };
            layout.push(node);
            placed |= 1 << node;
        }
        Ok(layout)
    }

    /// A new value, of the class and width of `like` if that is given.
    pub(super) fn fresh_value(&mut self, like: Option<ValueInfo>) -> Result<Value> {
        let info = *self.input.choose(&self.palette)?;
        let ValueInfo { class, is_wide, .. } = like.unwrap_or(info);
        Ok(self.function.add_value(ValueInfo { class, is_wide, ..info }))
    }

    /// A value in scope, more often a recent one.
    pub(super) fn any_value(&mut self) -> Result<Value> {
        let oldest = if self.input.ratio(1, 2)? { self.scope.len().saturating_sub(4) } else { 0 };
        self.input.choose(&self.scope[oldest..]).copied()
    }

    fn argument(&mut self, parameter: Value) -> Result<Value> {
        let pool = |value: &Value| self.function.value(*value).pool();
        let suitable: Vec<&Value> =
            self.scope.iter().filter(|v| pool(v) == pool(&parameter)).collect();
        self.input.choose(&suitable).map(|&&value| value)
    }
}

/// For each node, the set of those that dominate it, itself included.
fn dominators(successors: &[Vec<usize>]) -> Vec<u64> {
    let mut sets = vec![u64::MAX; successors.len()];
    sets[0] = 1;
    for _ in successors {
        for (from, targets) in successors.iter().enumerate() {
            targets.iter().for_each(|&to| sets[to] &= sets[from] | 1 << to);
        }
    }
    sets
}

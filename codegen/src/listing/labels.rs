//! The names of the places that the code refers to.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use cranelift_entity::EntityRef;
use rootwise_ir::{Block, Function};
use rootwise_lsra::{Origin, OutBlock};

use super::{Disassembled, relocation};
use crate::emit::{Assembly, Input, Label, own_label};
use crate::{Code, Target};

#[derive(Default)]
pub(super) struct Labels {
    /// By offset from the function's start. Each begins with a dot.
    pub(super) at: BTreeMap<u32, String>,
    taken: HashSet<String>,
}

pub(super) fn block_name(function: &Function, block: Block) -> String {
    function.block_name(block).map_or_else(|| block.to_string(), ToString::to_string)
}

impl Labels {
    /// Gives a unique name to each offset that something refers to.
    pub(super) fn name<T: Target>(
        &mut self,
        input: Input<'_, T>,
        assembly: &Assembly<T>,
        insts: &[Disassembled],
        code: &Code,
    ) {
        let Assembly { buffer, exceptions, .. } = assembly;
        let offset = |label: Label| input.part.start + buffer.label_offset(label);
        let mut names = BTreeMap::new();
        let mut name = |label: Label, name: String| _ = names.insert(offset(label), name);
        assembly.epilog.iter().for_each(|epilog| name(epilog.label, "epilog".to_owned()));
        let is_kept = |&block: &OutBlock| assembly.destinations[block.index()] == own_label(block);
        for block in input.allocation.blocks().filter(is_kept) {
            let (to, prefix) = match input.allocation.origin(block) {
                Origin::Block(origin) => (origin, ""),
                Origin::Edge { to, .. } => (to, "to_"),
            };
            let own = block_name(input.function, input.machine.graph.blocks[to].source);
            name(own_label(block), format!("{prefix}{own}"));
        }
        assembly.slow_paths.iter().for_each(|path| name(path.entry, "slow".to_owned()));
        exceptions.stubs.iter().for_each(|stub| name(stub.label, stub.trap.to_string()));
        assembly.veneers.all.iter().for_each(|(label, to)| name(*label, format!("via_{to}")));
        let literals = buffer.literals().iter().filter_map(|&(label, _)| label);
        literals.for_each(|label| name(label, "literal".to_owned()));
        buffer.tables().for_each(|(label, _)| name(label, "table".to_owned()));

        let direct = (0..insts.len()).filter(|&index| relocation(code, insts, index).is_none());
        let unseen = (buffer.tables().flat_map(|(_, targets)| targets).copied())
            .chain(exceptions.faults.iter().map(|access| access.stub))
            .chain(exceptions.resumes.iter().map(|&(_, label)| label));
        let mut used: BTreeSet<u32> =
            direct.filter_map(|index| insts[index].target).chain(unseen.map(offset)).collect();
        if input.part.is_funclet() {
            names.insert(input.part.start, block_name(input.function, input.part.entry));
            used.insert(input.part.start);
        }
        for offset in used {
            self.at.entry(offset).or_insert_with(|| {
                let name = names.remove(&offset).unwrap_or_else(|| format!("L{offset:x}"));
                if self.taken.insert(name.clone()) {
                    format!(".{name}")
                } else {
                    format!(".{name}.{offset:x}")
                }
            });
        }
    }
}

//! Where a method mentions each of its arguments and variables.

use super::{Action, Instruction, Local, Op};

/// How many jumps are looked at to show that a variable is assigned before it is used.
const JUMPS: usize = 64;

#[derive(Clone, Copy, Default)]
pub(crate) struct Mentions {
    /// The offsets of the first and of the last, if there are any.
    pub(crate) span: Option<(u32, u32)>,
    pub(crate) stores: u32,
    pub(crate) is_addressed: bool,
    /// Whether the first is a store, which every path to the others passes. Handlers are not counted.
    pub(crate) is_assigned_first: bool,
}

impl Mentions {
    pub(crate) fn is_only_read(self) -> bool {
        self.stores == 0 && !self.is_addressed
    }
}

impl Local {
    /// The arguments come first, `this` included.
    pub(crate) fn index(self, arguments: usize) -> Option<usize> {
        match self {
            Self::Argument(index) => Some(index.into()).filter(|&index| index < arguments),
            Self::Variable(index) => Some(arguments + usize::from(index)),
        }
    }
}

pub(crate) fn mentions(code: &[Instruction], arguments: usize, variables: usize) -> Vec<Mentions> {
    let (mut all, mut jumps) = (vec![Mentions::default(); arguments + variables], Vec::new());
    for &Instruction { offset, ref op, .. } in code {
        jumps.extend(op.targets().iter().map(|&target| (target, offset)));
        if let Op::Local(action, local) = *op
            && let Some(own) = local.index(arguments).and_then(|index| all.get_mut(index))
        {
            own.is_assigned_first |= own.span.is_none() && action == Action::Store;
            own.span = Some((own.span.map_or(offset, |(first, _)| first), offset));
            own.stores += u32::from(action == Action::Store);
            own.is_addressed |= action == Action::Address;
        }
    }
    jumps.sort_unstable();
    for own in &mut all {
        own.is_assigned_first &= own.span.is_some_and(|span| is_entered_at_start(span, &jumps));
    }
    all
}

/// Whether control comes into a stretch only by its first instruction. A loop that leads back into it
/// is taken to be part of it. Each jump is a target and a source.
fn is_entered_at_start((first, mut last): (u32, u32), jumps: &[(u32, u32)]) -> bool {
    let later = &jumps[jumps.partition_point(|&(target, _)| target <= first)..];
    for (index, &(target, source)) in later.iter().enumerate() {
        if target > last {
            break;
        } else if source < first || index == JUMPS {
            return false;
        }
        last = last.max(source);
    }
    true
}

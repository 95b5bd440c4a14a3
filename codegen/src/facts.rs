//! The verifier's facts. They come from signatures, layouts and the types of accesses, and never
//! from the allocation, or the verifier would only be checking it against itself.

use hashbrown::HashMap;
use rootwise_gcinfo::facts::{self, Convention, Fact, Facts, Pointers, Resume, Slot};
use rootwise_ir::{self as ir, Function, Signature};
use rootwise_lsra::{RegClass, RegSet};

use crate::abi::{Abi, Passing, Placement};
use crate::emit::{Assembly, Input, Note, Reason};
use crate::{Target, kinds};

pub(crate) fn gather<T: Target>(
    input: Input<'_, T>,
    assembly: &Assembly<T>,
    reserved: RegSet,
) -> Facts {
    let (function, buffer) = (input.function, &assembly.buffer);
    let mut facts = Facts::default();
    facts.convention = convention(T::ABI, input.part.signature);
    facts.reserved = kinds::generals(reserved);
    facts.slots = input.frame.slots().map(|(id, offset)| slot(function, id, offset)).collect();
    // The verifier works out for itself why the compiler's own regions cannot be stopped.
    facts.no_gc = (assembly.regions.iter())
        .filter(|region| matches!(region.reason, Reason::Program | Reason::ProgramSlowPath))
        .map(|region| assembly.forbidden(region))
        .filter(|offsets| !offsets.is_empty())
        .collect();

    facts.resumes = (assembly.exceptions.resumes.iter())
        .map(|&(resume, label)| Resume {
            offset: buffer.label_offset(label),
            handler: resume.handler,
        })
        .collect();
    if !input.part.is_funclet() {
        facts.handlers = input.parts.handlers().to_vec();
    }

    let mut add_callee = |signature: &Signature| {
        facts.callees.push(convention(T::ABI, signature));
        facts.callees.len() as u32 - 1
    };
    let mut known = HashMap::new();
    let notes = assembly.notes.iter().map(|&(mark, note)| {
        let mut callee = |id| *known.entry(id).or_insert_with(|| add_callee(&function[id]));
        let fact = match note {
            Note::Fact(fact) => fact,
            Note::Call(id) => Fact::Call(callee(id)),
            Note::TailCall(id) => Fact::TailCall(callee(id)),
            Note::Trap(trap) => Fact::Call(add_callee(&input.host.trap(trap).signature)),
            Note::JumpTable(table) => {
                Fact::JumpTable { table: buffer.label_offset(table.label), entries: table.entries }
            }
        };
        (buffer.offset(mark), fact)
    });
    facts.notes = notes.collect();
    facts
}

fn convention(abi: &Abi, signature: &Signature) -> Convention {
    let mut placement = Placement::default();
    // Only a trap routine's clobbers can fail to be placed by now, and it never returns.
    _ = placement.compute(abi, signature);
    let mut convention = Convention::default();
    for (&passing, ty) in placement.params.iter().zip(signature.param_types()) {
        let passing = match passing {
            Passing::Reg(reg) if reg.class() == RegClass::Float => continue,
            Passing::Reg(reg) => facts::Passing::Reg(kinds::general(reg)),
            Passing::Stack(word) => facts::Passing::Stack(8 * u32::from(word)),
        };
        convention.params.push((passing, kinds::pointer_kind(ty)));
    }
    let results = placement.results.iter().zip(signature.result_types());
    convention.results = results
        .filter(|(reg, _)| reg.class() == RegClass::Int)
        .map(|(&reg, ty)| (kinds::general(reg), kinds::pointer_kind(ty)))
        .collect();
    convention.clobbers = kinds::generals(placement.clobbers);
    convention.popped = placement.popped;
    convention.collects = signature.collects;
    convention.returns = signature.returns;
    convention
}

fn slot(function: &Function, slot: ir::Slot, offset: i32) -> Slot {
    let (layout, pinned) = (&function[slot], function.is_pinned(slot));
    let pointers = kinds::pointers(layout).map(|(run, kind)| Pointers {
        offset: run.offset,
        words: run.words,
        kind,
    });
    let mut slot = Slot::new(offset, layout.padded_size(), pointers.collect());
    slot.pinned = pinned;
    slot
}

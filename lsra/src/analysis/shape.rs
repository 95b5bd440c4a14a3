//! Checks that an instruction's constraints make sense, whatever the registers hold.

use crate::{Cause, Constraint, Inst, Operand, Program, RegSet, Role};

/// Checks each operand's constraint against its role and class. The values must exist.
///
/// Two claims on one register are left for the scan to find, as it places them.
pub(super) fn validate(
    program: &impl Program,
    allocatable: RegSet,
    inst: Inst,
    exclusive: &mut Vec<(u32, usize)>,
) -> Result<(), Cause> {
    let operands = program.operands(inst);
    let class = |operand: Operand| match operand.value() {
        Some(value) => program.value(value).class,
        None => operand.temp_class(),
    };
    // A stack word, or a use to be tied to, can be claimed once. Each sort has its own keys.
    exclusive.clear();
    let mut claim =
        |sort: u32, key: u16, index| exclusive.push((sort << 16 | u32::from(key), index));

    for (index, &operand) in operands.iter().enumerate() {
        let suits = match operand.constraint() {
            Constraint::Reg => true,
            Constraint::RegOrStack => operand.used().is_some(),
            Constraint::Fixed(reg) if !allocatable.contains(reg) => {
                return Err(Cause::NotAllocatable(reg));
            }
            Constraint::Fixed(reg) => reg.class() == class(operand),
            Constraint::Outgoing(word) => {
                claim(0, word, index);
                operand.role() == Role::Use
            }
            Constraint::Incoming(word) => {
                claim(1, word, index);
                operand.defined().is_some() && inst.as_u32() == 0
            }
            Constraint::Tied(to) => {
                claim(2, to, index);
                operand.role() == Role::Def
                    && operands.get(usize::from(to)).is_some_and(|&source| {
                        source.role() == Role::Use
                            && matches!(source.constraint(), Constraint::Reg | Constraint::Fixed(_))
                            && class(source) == class(operand)
                    })
            }
        };
        if !suits {
            return Err(Cause::BadConstraint(index));
        }
    }

    exclusive.sort_unstable();
    match exclusive.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        Some(pair) => Err(Cause::Conflict(pair[1].1)),
        None => Ok(()),
    }
}

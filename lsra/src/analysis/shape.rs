//! Checks that an instruction's constraints make sense, whatever the registers hold.

use crate::{Cause, Constraint, Inst, Operand, Program, RegisterFile, Role, ValueInfo};

/// Checks each operand's constraint against its role, class and width. The values must exist.
///
/// Two claims on one register are left for the scan to find, as it places them.
pub(super) fn validate(
    program: &impl Program,
    registers: &RegisterFile<'_>,
    inst: Inst,
    exclusive: &mut Vec<(u32, usize)>,
) -> Result<(), Cause> {
    let operands = program.operands(inst);
    let info = |operand: Operand| match operand.value() {
        Some(value) => program.value(value),
        None => ValueInfo { class: operand.temp_class(), ..ValueInfo::default() },
    };
    // A stack word, or a use to be tied to, can be claimed once. Each sort has its own keys.
    exclusive.clear();
    let mut claim =
        |sort: u32, key: u16, index| exclusive.push((sort << 16 | u32::from(key), index));

    for (index, &operand) in operands.iter().enumerate() {
        let suits = match operand.constraint() {
            Constraint::Reg => true,
            Constraint::RegOrStack => operand.used().is_some(),
            Constraint::Fixed(reg) if !registers.allocatable.contains(reg) => {
                return Err(Cause::NotAllocatable(reg));
            }
            Constraint::Fixed(reg) => info(operand).bank(registers.narrow).contains(reg),
            Constraint::Outgoing(word) => {
                claim(0, word, index);
                operand.role() == Role::Use && !info(operand).is_wide
            }
            Constraint::Incoming(word) => {
                claim(1, word, index);
                operand.defined().is_some() && inst.as_u32() == 0 && !info(operand).is_wide
            }
            Constraint::Tied(to) => {
                claim(2, to, index);
                operand.role() == Role::Def
                    && operands.get(usize::from(to)).is_some_and(|&source| {
                        source.role() == Role::Use
                            && matches!(source.constraint(), Constraint::Reg | Constraint::Fixed(_))
                            && info(operand).ties_to(info(source))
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

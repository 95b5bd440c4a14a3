//! x64, as iced reads it.

use iced_x86::{
    Decoder, DecoderOptions, FlowControl, InstructionInfoFactory, Mnemonic, OpAccess, OpKind,
    Register,
};
use rootwise::gcinfo::Reg;

use super::{Flow, Instruction, Operand};

pub(super) fn decode(bytes: &[u8], frame_pointer: Reg) -> Vec<Instruction> {
    let mut factory = InstructionInfoFactory::new();
    let decoded = Decoder::new(64, bytes, DecoderOptions::NONE).into_iter();
    decoded.map(|raw| describe(&raw, frame_pointer, &mut factory)).collect()
}

fn describe(
    raw: &iced_x86::Instruction,
    frame_pointer: Reg,
    factory: &mut InstructionInfoFactory,
) -> Instruction {
    let operand = |n| operand(raw, n, frame_pointer);
    let target = raw.near_branch_target() as u32;
    let flow = match raw.flow_control() {
        FlowControl::Return => Flow::Return,
        FlowControl::Exception => Flow::Halt,
        FlowControl::UnconditionalBranch => Flow::Jump(target),
        FlowControl::ConditionalBranch => Flow::Branch(target),
        FlowControl::IndirectBranch => Flow::Table,
        FlowControl::Call | FlowControl::IndirectCall => Flow::Call,
        _ => Flow::Next,
    };
    let mut it = Instruction::new(raw.ip32()..raw.next_ip32(), format!("{:?}", raw.code()), flow);
    if raw.mnemonic() == Mnemonic::Mov
        && let (Some(to), Some(from)) = (operand(0), operand(1))
    {
        it.copies.push((from, to));
        return it;
    }

    let info = factory.info(raw);
    let registers = info.used_registers().iter().filter_map(|used| {
        Some((Operand::Reg(general(used.register().full_register())?), used.access()))
    });
    let words = (0..raw.op_count())
        .filter(|&n| raw.op_kind(n) == OpKind::Memory)
        .filter_map(|n| Some((operand(n)?, info.op_access(n))))
        .flat_map(|(word, access)| {
            let second = word.next_word().filter(|_| raw.memory_size().size() == 16);
            [word].into_iter().chain(second).map(move |word| (word, access))
        });
    for (operand, access) in registers.chain(words) {
        match access {
            OpAccess::Write => it.writes.push(operand),
            OpAccess::CondWrite => {}
            _ => it.reads.push(operand),
        }
    }
    it
}

/// A whole register, or a word that is addressed from the frame pointer, as every spill is.
fn operand(raw: &iced_x86::Instruction, n: u32, frame_pointer: Reg) -> Option<Operand> {
    match raw.op_kind(n) {
        OpKind::Register => general(raw.op_register(n)).map(Operand::Reg),
        OpKind::Memory
            if general(raw.memory_base()) == Some(frame_pointer)
                && raw.memory_index() == Register::None =>
        {
            let offset = Some(raw.memory_displacement32() as i32);
            Some(Operand::Memory { base: frame_pointer, offset })
        }
        _ => None,
    }
}

fn general(register: Register) -> Option<Reg> {
    register.is_gpr64().then(|| Reg::new(register.number() as u8))
}

//! Assembly text for listings, in Intel syntax.

use iced_x86::{
    Decoder, DecoderOptions, Formatter, Instruction, IntelFormatter, OpKind, Register,
    SymbolResolver, SymbolResult,
};
use rootwise_codegen::Disassembled;
use rootwise_codegen::lsra::{Reg, RegClass};

use crate::registers::NAMES;

pub(crate) fn register_names(reg: Reg) -> Vec<String> {
    let number = reg.number();
    if reg.class() == RegClass::Float {
        return vec![format!("xmm{number}")];
    }
    let whole = NAMES[usize::from(number)];
    let stem = &whole[1..];
    let parts = match number {
        ..8 => [format!("e{stem}"), stem.to_owned(), format!("{}l", stem.trim_end_matches('x'))],
        _ => ['d', 'w', 'b'].map(|size| format!("{whole}{size}")),
    };
    [whole.to_owned()].into_iter().chain(parts).collect()
}

pub(crate) fn run(text: &[u8], thread_locals: &[u32]) -> Vec<Disassembled> {
    let mut formatter = IntelFormatter::with_options(Some(Box::new(Placeholder)), None);
    let options = formatter.options_mut();
    options.set_space_after_operand_separator(true);
    options.set_show_branch_size(false);
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);

    let insts = Decoder::new(64, text, DecoderOptions::NONE).into_iter().map(|inst| {
        let mut text = String::new();
        // The immediate of a packed instruction is a row of fields, not a number.
        let is_packed = (Register::XMM0..=Register::XMM15).contains(&inst.op0_register());
        formatter.options_mut().set_signed_immediate_operands(!is_packed);
        formatter.format(&inst, &mut text);
        let is_in_sequence =
            |at| thread_locals.binary_search(&inst.ip32().wrapping_sub(at)).is_ok();
        if is_in_sequence(0) {
            text = format!("lea rdi, [{}@tlsgd]", Disassembled::TARGET);
        } else if is_in_sequence(8) {
            text = "call __tls_get_addr".to_owned();
        }
        Disassembled { offset: inst.ip32(), text, target: target(&inst).map(|to| to as u32) }
    });
    insts.collect()
}

fn target(inst: &Instruction) -> Option<u64> {
    if inst.op0_kind() == OpKind::NearBranch64 {
        return Some(inst.near_branch_target());
    }
    inst.is_ip_rel_memory_operand().then(|| inst.ip_rel_memory_address())
}

struct Placeholder;

impl SymbolResolver for Placeholder {
    fn symbol(
        &mut self,
        inst: &Instruction,
        _operand: u32,
        index: Option<u32>,
        address: u64,
        _size: u32,
    ) -> Option<SymbolResult<'_>> {
        let is_address = matches!(inst.op_kind(index?), OpKind::NearBranch64 | OpKind::Memory);
        (is_address && target(inst).is_some())
            .then(|| SymbolResult::with_str(address, Disassembled::TARGET))
    }
}

//! Disassembly, for reports.

use iced_x86::{Formatter, IntelFormatter};

use super::decoder;

pub(super) fn instruction(text: &[u8], offset: u32, symbol: Option<&str>) -> String {
    let inst = decoder(text, offset).decode();
    if inst.is_call_near() {
        // The displacement is not relocated yet, so it says nothing.
        return symbol.map_or_else(|| "call".to_owned(), |symbol| format!("call {symbol}"));
    }

    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_space_after_operand_separator(true);
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_branch_leading_zeros(false);
    options.set_show_branch_size(false);
    options.set_signed_immediate_operands(true);
    let mut line = String::new();
    formatter.format(&inst, &mut line);
    let target = inst.is_ip_rel_memory_operand().then(|| inst.ip_rel_memory_address() as i64);
    let naming =
        |target: i64, name: &str| line.replace(&format!("[{target:#x}]"), &format!("[{name}]"));
    match (symbol, target) {
        (Some(symbol), _) if inst.is_jmp_near() => format!("jmp {symbol}"),
        (Some(symbol), Some(target)) => naming(target, symbol),
        (Some(symbol), None) => format!("{line} ({symbol})"),
        // A catch's resume lies before its own start.
        (None, Some(target @ ..0)) => naming(target, &format!("-{:#x}", target.unsigned_abs())),
        (None, _) => line,
    }
}

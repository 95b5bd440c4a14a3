//! The C functions of each case.

use rootwise::ir::Type;

use super::case::{Case, Value, lines, list};

/// `c_callee`, `c_caller` and `c_junk_caller`. The last passes narrow values as wide ones, and the
/// first returns them so.
pub(super) fn functions(case: &Case) -> String {
    let Case { seed, params, results, .. } = case;
    let result = format!("result_{seed}");
    let (definition, wide_result, returned) = match &results[..] {
        [] => ("void".into(), result.clone(), String::new()),
        [one] => (one.ty.to_string(), widened(one.ty).to_string(), make_wide(one)),
        [a, b, ..] => (
            format!("struct {{ {} a; {} b; }}", a.ty, b.ty),
            result.clone(),
            format!("({result}){{{}, {}}}", make(a), make(b)),
        ),
    };
    let caller = |types: String, arguments: String| {
        let call = format!("(({result} (*)({}))callee)({arguments});", or_void(types));
        match &results[..] {
            [] => call,
            [one] => format!("{result} r = {call} {}", record(one, "r")),
            [a, b, ..] => format!("{result} r = {call} {} {}", record(a, "r.a"), record(b, "r.b")),
        }
    };
    format!(
        "typedef {definition} {result};
        {wide_result} c_callee_{seed}({named}) {{ {record_params} DISTURB(); return {returned}; }}
        void c_caller_{seed}(void *callee) {{ {exact} }}
        void c_junk_caller_{seed}(void *callee) {{ {wide} }}\n",
        named = or_void(list(params, |value| format!("{} {}", value.ty, value.name()))),
        record_params = lines(params, |value| record(value, &value.name())),
        exact = caller(list(params, |value| value.ty), list(params, make)),
        wide = caller(list(params, |value| widened(value.ty)), list(params, make_wide)),
    )
}

fn make(value: &Value) -> String {
    format!("make_{}({})", value.ty, value.index)
}

fn make_wide(value: &Value) -> String {
    match value.ty {
        Type::I32 | Type::F32 => format!("make_wide_{}({})", value.ty, value.index),
        _ => make(value),
    }
}

fn record(value: &Value, expression: &str) -> String {
    format!("record_{}({}, {expression});", value.ty, value.index)
}

fn or_void(params: String) -> String {
    if params.is_empty() { "void".into() } else { params }
}

fn widened(ty: Type) -> Type {
    match ty {
        Type::I32 => Type::I64,
        Type::F32 => Type::F64,
        _ => ty,
    }
}

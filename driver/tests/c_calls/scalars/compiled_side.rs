//! The IR functions of each case.

use rootwise::ir::Type;

use super::case::{Case, Origin, Value, lines, list};

/// `callee`, and `caller`, which calls the C callee by name for even seeds and by address for odd.
pub(crate) fn source(case: &Case) -> String {
    let Case { seed, params, results, kept, slot_words, leaf } = case;
    let (layout, slot) = match slot_words {
        0 => (String::new(), ""),
        _ => (
            format!("layout Room {{ words: [i64; {slot_words}] }}"),
            "slot room: Room\nstore.i64 [&room], -1",
        ),
    };
    let (arguments, returned) = (list(params, Value::name), list(results, Value::name));
    let call = match seed % 2 {
        0 => format!("call @c_callee_{seed}({arguments})"),
        _ => format!("call address({arguments}) as c func{case}"),
    };
    format!(
        "extern given
extern seen
extern c func disturb()
extern c func c_callee_{seed}{case}
{layout}

c func callee({named}){result_types} {{
{slot}
{make_kept}{disturb}
{record_params}{record_kept}{make_results}return {returned}
}}

c func caller(address: i64) {{
{slot}
{make_kept}{make_params}{returned}{assign}{call}
{record_results}{record_kept}return
}}
",
        named = list(params, |value| format!("{}: {}", value.name(), value.ty)),
        result_types = case.result_types(),
        disturb = if *leaf { "" } else { "call @disturb()" },
        assign = if results.is_empty() { "" } else { " = " },
        make_params = lines(params, make),
        make_results = lines(results, make),
        make_kept = lines(kept, make),
        record_params = lines(params, record),
        record_results = lines(results, record),
        record_kept = lines(kept, record),
    )
}

fn make(value: &Value) -> String {
    let Value { index, ty, word, origin } = *value;
    let load = |ty| format!("load.{ty} [@given + {}]", 8 * index);
    let expression = match (origin, ty) {
        (Origin::Literal, Type::I32) => (word as i32).to_string(),
        (Origin::Literal, Type::I64) => word.cast_signed().to_string(),
        (Origin::Literal, Type::F32) => format!("{:e}", f32::from_bits(word as u32)),
        (Origin::Literal, Type::F64) => format!("{:e}", f64::from_bits(word)),
        (Origin::Converted, Type::I32) => format!("narrow ({})", load(Type::I64)),
        (Origin::Converted, Type::F32) => format!("bitcast (narrow ({}))", load(Type::I64)),
        (Origin::Converted, Type::F64) => format!("bitcast ({})", load(Type::I64)),
        _ => load(ty),
    };
    format!("{}: {ty} = {expression}", value.name())
}

fn record(value: &Value) -> String {
    let (name, place) = (value.name(), format!("[@seen + {}]", 8 * value.index));
    match value.ty {
        Type::I32 => format!("store.i64 {place}, (add (sext {name}), (zext {name}))"),
        Type::F32 => format!("store.f64 {place}, (promote {name})"),
        ty => format!("store.{ty} {place}, {name}"),
    }
}

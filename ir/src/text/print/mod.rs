//! From a module to text that parses back to it.

mod annotated;
mod function;
mod names;
mod survey;

use std::fmt::{self, Display, Formatter};

pub use annotated::{Annotated, Mention};
use survey::Survey;

use super::literal::literal;
use super::quoting::{name, string};
use crate::{
    Clobbers, Convention, Data, Element, Extern, Field, Function, Global, HeapConstant, Layout,
    Module, Param, Signature,
};

/// The `.rw` text. It declares the layouts, and any symbol that is used but not in the module.
impl Display for Module {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write_module(f, self, &self.functions, &Survey::new(self, &self.functions))
    }
}

/// The `.rw` text of a module that holds this function and declares what it uses.
impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (module, functions) = (&Module::default(), std::slice::from_ref(self));
        write_module(f, module, functions, &Survey::new(module, functions))
    }
}

/// Writes the declarations of `module`, and then `functions`.
fn write_module(
    f: &mut Formatter<'_>,
    module: &Module,
    functions: &[Function],
    survey: &Survey<'_>,
) -> fmt::Result {
    for Extern { symbol, signature } in module.externs.iter().chain(&survey.missing) {
        let symbol = name(symbol.as_str());
        match signature {
            Some(signature) => {
                writeln!(f, "extern {}", header(signature, survey, Some(&symbol), |_| None))?
            }
            None => writeln!(f, "extern {symbol}")?,
        }
    }
    for layout in &survey.layouts {
        writeln!(f, "layout {} {}", survey.layout_name(layout), fields(layout, survey))?;
    }
    for &Global { ref symbol, ty, initial, per_thread } in &module.globals {
        let item = if per_thread { "thread_local" } else { "global" };
        writeln!(f, "{item} {}: {ty} = {}", name(symbol.as_str()), literal(ty, initial, Some(ty)))?;
    }
    for Data { symbol, bytes } in &module.data {
        writeln!(f, "data {} = {}", name(symbol.as_str()), string(bytes))?;
    }
    for HeapConstant { symbol, layout, tail } in &module.heap_constants {
        write!(f, "constant {}: {}", name(symbol.as_str()), survey.layout_name(layout))?;
        if tail.is_empty() { writeln!(f) } else { writeln!(f, " = {}", string(tail)) }?;
    }

    let declarations = module.externs.len() + module.globals.len() + module.data.len();
    let has_declarations = declarations + survey.missing.len() + survey.layouts.len() > 0;
    for (index, function) in functions.iter().enumerate() {
        if index > 0 || has_declarations {
            writeln!(f)?;
        }
        function::write(f, function, survey)?;
    }
    Ok(())
}

fn commas<T: Display>(items: impl Iterator<Item = T> + Clone) -> impl Display {
    fmt::from_fn(move |f| {
        let separator = |index| if index == 0 { "" } else { ", " };
        items.clone().enumerate().try_for_each(|(i, item)| write!(f, "{}{item}", separator(i)))
    })
}

/// `c func symbol(name: i64) -> i64 nogc`.
fn header<'a>(
    signature: &Signature,
    survey: &Survey<'_>,
    symbol: Option<&dyn Display>,
    param_name: impl Fn(usize) -> Option<&'a dyn Display>,
) -> impl Display {
    fn param(label: Option<&dyn Display>, param: &Param, survey: &Survey<'_>) -> impl Display {
        let Param { ty, register, layout } = param;
        fmt::from_fn(move |f| {
            label.map_or(Ok(()), |label| write!(f, "{label}: "))?;
            match layout {
                Some(layout) => survey.layout_name(layout).fmt(f),
                None => ty.fmt(f),
            }?;
            register.map_or(Ok(()), |register| write!(f, " in {register}"))
        })
    }
    fmt::from_fn(move |f| {
        let Signature { params, results, convention, clobbers, collects, returns } = signature;
        if *convention != Convention::Rootwise {
            write!(f, "{convention} ")?;
        }
        f.write_str("func")?;
        symbol.map_or(Ok(()), |symbol| write!(f, " {symbol}"))?;
        write!(
            f,
            "({})",
            commas(params.iter().enumerate().map(|(i, p)| param(param_name(i), p, survey)))
        )?;
        if !results.is_empty() {
            write!(f, " -> {}", commas(results.iter().map(|result| param(None, result, survey))))?;
        }
        f.write_str(if *collects { "" } else { " nogc" })?;
        f.write_str(if *returns { "" } else { " noreturn" })?;
        match clobbers {
            Clobbers::Volatile => Ok(()),
            Clobbers::Only(registers) => write!(f, " clobbers({})", commas(registers.iter())),
        }
    })
}

fn fields(layout: &Layout, survey: &Survey<'_>) -> impl Display {
    fn element(element: &Element, survey: &Survey<'_>) -> impl Display {
        fmt::from_fn(move |f| match element {
            Element::Value(storage) => storage.fmt(f),
            Element::Struct(layout) => survey.layout_name(layout).fmt(f),
        })
    }
    fmt::from_fn(move |f| {
        f.write_str("{")?;
        let mut end = 0u32;
        for field @ &Field { offset, count, .. } in layout.fields() {
            let one = element(&field.element, survey);
            write!(f, "{} {}: ", if end == 0 { "" } else { "," }, name(field.name.as_str()))?;
            if count == 1 { write!(f, "{one}") } else { write!(f, "[{one}; {count}]") }?;
            if offset != end.next_multiple_of(field.element.alignment()) {
                write!(f, " at {offset}")?;
            }
            end = end.max(field.end());
        }
        if let Some(tail) = layout.tail()
            && let Some(length) = layout.fields().iter().find(|f| f.offset == tail.length_offset)
        {
            let (items, length) = (name(tail.name.as_str()), name(length.name.as_str()));
            write!(f, ", {items}: [{}; {length}]", element(&tail.element, survey))?;
        }
        f.write_str(if end == 0 { "}" } else { " }" })
    })
}

//! A program as an object, to be linked with the reference runtime's static library.
//!
//! Everything that the program defines is local, so its names collide with none of C's. The symbols
//! that are added here hold a NUL, which sets them apart from any that an object may have.

use std::collections::HashSet;

use rootwise_gcinfo::GcMap;
use rootwise_ir::host::NoRuntime;
use rootwise_ir::{
    Builder, Callee, Clobbers, Error, Function, Global, Module, Signature, Symbol, Type,
};
use rootwise_runtime::linked::{self, Constant, Number, Program};
use rootwise_runtime::reference::{Routine, SourceMap, Variable};

use super::host::pointer_kind;
use super::{ReferenceHost, library, main_function};
use crate::object::{Data, Linkage, Object, ObjectError, Section};
use crate::{Code, Compiler, Options, Target};

/// The places of every position in `code`, whose module was parsed from this text.
pub fn source_map(file: &str, text: &str, code: &[Code]) -> SourceMap {
    let maps = code.iter().filter_map(|code| GcMap::decode(&code.gc_info).ok());
    let of_part = |map: &GcMap| {
        let inlined = map.inlining.calls.iter().filter_map(|call| call.position);
        map.positions.iter().map(|call| call.position).chain(inlined).collect::<Vec<_>>()
    };
    let positions = maps.flat_map(|main| {
        let parts = main.funclets.iter().map(|funclet| &funclet.map).chain([&main]);
        parts.flat_map(of_part).collect::<Vec<_>>()
    });
    SourceMap::new(file, text, positions)
}

/// The ELF object for a program. `code` must be `module` compiled for `target` with
/// [`Options::unwind`], and for `host`, which must be [linked](ReferenceHost::linked).
///
/// The program may use C functions that the runtime lacks, if it declares them `nogc`. Its stack
/// traces show positions as `source` does, which may be empty.
pub fn object(
    module: &Module,
    host: &ReferenceHost,
    target: Target,
    code: &[Code],
    source: SourceMap,
) -> Result<Vec<u8>, Error> {
    if !host.thread_locals.is_empty() {
        return Err(super::refuse_main("its thread-locals need a host that is `linked`"));
    }
    let mut object = Object::new(target);
    link_externs(module, &mut object)?;
    let (finders, glue) = glue(module, &mut object, target)?;
    let description = describe(module, host, finders, source)?.encode();
    let description = description.ok_or_else(|| refusal(ObjectError::TooLarge))?;
    code.iter().chain(&glue).for_each(|code| object.add_function(code));

    let words: Vec<_> = module.globals.iter().map(|global| global.initial.to_le_bytes()).collect();
    for (global, word) in module.globals.iter().zip(&words) {
        let section = if global.per_thread { Section::ThreadLocal } else { Section::Writable };
        object.add_data(Data::new(&global.symbol, word, section));
    }
    for constant in &module.heap_constants {
        object.add_data(Data::new(&constant.symbol, &[0; 8], Section::Writable));
    }
    for data in &module.data {
        object.add_data(Data::new(&data.symbol, &data.bytes, Section::ReadOnly));
    }
    let program = added(&mut object, linked::PROGRAM, Linkage::Hidden);
    let mut data = Data::new(&program, &description.bytes, Section::ReadOnly);
    data.distances = &description.distances;
    object.add_data(data);
    object.write().map_err(refusal)
}

/// A symbol that is not the program's.
fn added(object: &mut Object<'_>, name: &str, linkage: Linkage) -> Symbol {
    let symbol = Symbol::from(format!("\0{name}"));
    object.link(&symbol, name, linkage);
    symbol
}

fn refusal(error: ObjectError) -> Error {
    match error {
        ObjectError::Refused(symbol, cause) => Error::in_item(&symbol, cause),
        ObjectError::Duplicate(symbol) => Error::in_item(&symbol, "it is defined twice"),
        ObjectError::TooLarge => Error::in_item(&"main".into(), error.to_string()),
    }
}

fn link_externs(module: &Module, object: &mut Object<'_>) -> Result<(), Error> {
    let defined: HashSet<_> = library::definitions(module).map(Symbol::as_str).collect();
    let declared = module.externs.iter().map(|import| import.symbol.as_str());
    if let Some(name) = defined.iter().copied().chain(declared).filter(|it| it.contains('\0')).min()
    {
        return Err(Error::in_item(&name.into(), "a name in an object cannot hold a NUL"));
    }
    for &routine in Routine::ALL.iter().filter(|routine| !defined.contains(routine.symbol())) {
        object.link(routine.symbol(), linked::link_name(routine), Linkage::Hidden);
    }
    for import in library::used_externs(module) {
        let name = &import.symbol;
        if name.as_str().starts_with(library::RESERVED)
            || Routine::from_symbol(name.as_str()).is_some()
        {
            library::check_extern(import)?;
            continue;
        }
        let linkage = match import.signature.as_deref() {
            Some(signature) if signature.collects => {
                let cause =
                    format!("the runtime has no `{name}`; if C defines it, declare it `nogc`");
                return Err(Error::in_item(name, cause));
            }
            Some(signature) if !survives_lazy_binding(signature) => Linkage::Hidden,
            _ => Linkage::Public,
        };
        object.link(name, name, linkage);
    }
    Ok(())
}

fn survives_lazy_binding(signature: &Signature) -> bool {
    signature.clobbers == Clobbers::Volatile
        && signature.params.iter().all(|param| param.register.is_none())
}

fn describe(
    module: &Module,
    host: &ReferenceHost,
    finders: Vec<Symbol>,
    source: SourceMap,
) -> Result<Program<Symbol>, Error> {
    let signature = main_function(module)?.signature();
    let number = |ty| match ty {
        Type::I32 => Number::I32,
        Type::I64 => Number::I64,
        Type::F32 => Number::F32,
        Type::F64 => Number::F64,
        _ => unreachable!("`main` takes and returns only numbers"),
    };
    let variable = |global: &Global| Variable {
        kind: pointer_kind(global.ty.into()),
        initial: global.initial,
    };
    let (own, shared) = module.globals.iter().partition::<Vec<_>, _>(|global| global.per_thread);
    let constants = module.heap_constants.iter().map(|constant| {
        let shape = host.headers[&constant.layout].index() as u32;
        (constant.symbol.clone(), Constant { shape, tail: constant.tail.clone() })
    });
    Ok(Program {
        tagging: host.options.tagging,
        stress: host.options.stress,
        main: "main".into(),
        parameters: signature.param_types().map(number).collect(),
        results: signature.result_types().map(number).collect(),
        shapes: host.shapes.shapes().to_vec(),
        globals: shared
            .into_iter()
            .map(|global| (global.symbol.clone(), variable(global)))
            .collect(),
        thread_locals: finders.into_iter().zip(own.into_iter().map(variable)).collect(),
        constants: constants.collect(),
        source,
    })
}

/// The functions that C and the runtime call, and the symbols of those that find thread-locals.
fn glue(
    module: &Module,
    object: &mut Object<'_>,
    target: Target,
) -> Result<(Vec<Symbol>, Vec<Code>), Error> {
    let thread_locals = module.globals.iter().filter(|global| global.per_thread);
    let mut functions: Vec<_> =
        thread_locals.map(|global| finder(object, &global.symbol)).collect::<Result<_, _>>()?;
    let finders = functions.iter().map(|function| function.name().clone()).collect();
    functions.push(c_main(object)?);
    let mut compiler = Compiler::new(Options { target, unwind: true, ..Options::default() });
    let compile = |function| compiler.compile(function, &NoRuntime).expect("glue is simple");
    Ok((finders, functions.iter().map(compile).collect()))
}

/// Gives the address of a thread-local, which only code can find.
fn finder(object: &mut Object<'_>, variable: &Symbol) -> Result<Function, Error> {
    let symbol = added(object, &format!("rootwise_find.{}", variable.as_str()), Linkage::Local);
    let mut builder = Builder::new(symbol, Signature::new([], [Type::I64]).c());
    let address = builder.thread_address(variable);
    builder.ret(&[address]);
    builder.finish()
}

/// C's `main`, unless the user links another.
fn c_main(object: &mut Object<'_>) -> Result<Function, Error> {
    let signature = Signature::new([Type::I32, Type::I64], [Type::I32]).c();
    let entry = Callee::new(added(object, linked::ENTRY, Linkage::Public), signature.clone());
    let mut builder = Builder::new(added(object, "main", Linkage::Weak), signature);
    let arguments = [builder.param(0), builder.param(1)];
    let status = builder.call(&entry, &arguments);
    builder.ret(&status);
    builder.finish()
}

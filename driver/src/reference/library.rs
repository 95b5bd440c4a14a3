//! The reference runtime's routines, in the IR's terms.

use std::collections::HashSet;

use rootwise_ir::{
    Callee, Error, Extern, Function, Module, Param, Role, Signature, Symbol, Trap, Type,
};
use rootwise_runtime::reference::{self as runtime, Routine};

pub(super) fn runtime_trap(trap: Trap) -> runtime::Trap {
    match trap {
        Trap::NullReference => runtime::Trap::NullReference,
        Trap::IndexOutOfRange => runtime::Trap::IndexOutOfRange,
        Trap::DivisionByZero => runtime::Trap::DivisionByZero,
        Trap::Overflow => runtime::Trap::Overflow,
        Trap::BadLength => runtime::Trap::BadLength,
        Trap::StackOverflow => runtime::Trap::StackOverflow,
        Trap::Unreachable => runtime::Trap::Unreachable,
        Trap::Assertion => runtime::Trap::Assertion,
        _ => unreachable!("the reference runtime has every trap"),
    }
}

pub(super) fn callee(routine: Routine) -> Callee {
    use Type::{Byref, F64, I32, I64, Ref};
    let allocator = |words| {
        let params = (0..words).map(|n| Param::fixed(I64, Role::Hidden(n)));
        Signature::of(params, [Ref.into()]).clobbering([])
    };
    let hook = |register| Signature::of([Param::fixed(I64, register)], []);
    let signature = match routine {
        Routine::Allocate => allocator(1),
        Routine::AllocateTail => allocator(2),
        Routine::Poll => Signature::new([], []).clobbering([]),
        Routine::Enter => hook(Role::Hidden(0)).clobbering([]),
        Routine::Leave => hook(Role::Result(0)).clobbering([Role::Result(0), Role::Hidden(0)]),
        Routine::TailCall => Signature::new([I64], []),
        Routine::Trap(_) | Routine::Rethrow => Signature::new([], []).no_return(),
        Routine::Throw => Signature::new([Ref], []).no_return(),
        Routine::PrintI64 => Signature::new([I64], []),
        Routine::PrintF64 => Signature::new([F64, I32], []),
        Routine::PrintChar => Signature::new([I32], []),
        Routine::PrintStr => Signature::new([I64, I64], []),
        Routine::PrintBytes => Signature::new([Byref, I64], []),
        Routine::Collect => Signature::new([], []),
        Routine::CallBack => Signature::new([I64, Ref], [Ref]),
        Routine::Spawn => Signature::new([I64, Ref], [I64]),
        Routine::Join => Signature::new([I64], [Ref]),
        Routine::Sleep => Signature::new([I64], []),
        _ => unreachable!("the runtime and the driver are released together"),
    };
    Callee::new(
        routine.symbol(),
        if routine.may_collect() { signature } else { signature.no_gc() }.c(),
    )
}

/// Checks that the runtime defines each extern that the program uses, as the program declares it.
pub(super) fn check_externs(module: &Module) -> Result<(), Error> {
    used_externs(module).try_for_each(check_extern)
}

pub(super) fn used_externs(module: &Module) -> impl Iterator<Item = &Extern> {
    let used: HashSet<_> = module.functions.iter().flat_map(Function::symbols).collect();
    module.externs.iter().filter(move |import| used.contains(&import.symbol))
}

pub(super) fn check_extern(import: &Extern) -> Result<(), Error> {
    let name = &import.symbol;
    let Some(routine) = Routine::from_symbol(name.as_str()) else {
        let library = Routine::ALL.iter().map(|routine| routine.symbol());
        let library: Vec<_> = library.filter(|name| !name.starts_with(RESERVED)).collect();
        let cause = format!("the runtime has no `{name}`; it has {}", library.join(", "));
        return Err(Error::in_item(name, cause));
    };
    // It is always safe to expect a collection.
    let actual = callee(routine).signature;
    let mut cautious = (*actual).clone();
    cautious.collects = true;
    if import.signature.as_deref().is_none_or(|declared| ![&*actual, &cautious].contains(&declared))
    {
        let mut declaration = Module::default();
        declaration.externs.push(Extern::new(name.clone(), Some(actual)));
        let cause = format!("the runtime's `{name}` is `{}`", declaration.to_string().trim());
        return Err(Error::in_item(name, cause));
    }
    Ok(())
}

/// What the names of the routines that the compiler itself calls start with.
pub(super) const RESERVED: &str = "rootwise_";

/// Checks that the program defines nothing that would take the place of such a routine.
pub(super) fn check_definitions(module: &Module) -> Result<(), Error> {
    let is_reserved =
        |name: &str| name.starts_with(RESERVED) && Routine::from_symbol(name).is_some();
    match definitions(module).find(|symbol| is_reserved(symbol.as_str())) {
        Some(symbol) => Err(Error::in_item(symbol, "the runtime needs this name for itself")),
        None => Ok(()),
    }
}

/// Every symbol that the program defines.
pub(super) fn definitions(module: &Module) -> impl Iterator<Item = &Symbol> {
    (module.functions.iter().map(Function::name))
        .chain(module.globals.iter().map(|global| &global.symbol))
        .chain(module.data.iter().map(|data| &data.symbol))
        .chain(module.heap_constants.iter().map(|constant| &constant.symbol))
}

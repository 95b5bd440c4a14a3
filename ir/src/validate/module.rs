//! The rules that relate a module's functions to its declarations.

use hashbrown::HashMap;

use super::check_signature;
use crate::{
    Address, Atomic, Definition, Error, Function, Global, HeapConstant, Inst, Module, Op,
    Signature, Storage, Symbol, Type, limits,
};

#[derive(Clone, Copy)]
enum Declaration<'a> {
    Function(&'a Signature),
    /// An extern of which nothing is known.
    Opaque,
    Global(Type),
    ThreadLocal(Type),
    Data(usize),
    HeapConstant,
}

type Declarations<'a> = HashMap<&'a Symbol, Declaration<'a>>;

/// Checks that each symbol is declared once, and that every function uses it as declared.
pub fn validate_module(module: &Module) -> Result<(), Error> {
    let mut declarations = Declarations::new();
    let mut declare = |symbol, declaration, checked: Result<(), String>| {
        checked.map_err(|cause| Error::in_item(symbol, cause))?;
        match declarations.insert(symbol, declaration) {
            Some(_) => Err(Error::in_item(symbol, "the name is declared twice")),
            None => Ok(()),
        }
    };
    for import in &module.externs {
        let signature = import.signature.as_deref();
        let declaration = signature.map_or(Declaration::Opaque, Declaration::Function);
        declare(&import.symbol, declaration, signature.map_or(Ok(()), check_signature))?;
    }
    for global in &module.globals {
        let kind = if global.per_thread { Declaration::ThreadLocal } else { Declaration::Global };
        declare(&global.symbol, kind(global.ty), check_global(global))?;
    }
    for data in &module.data {
        declare(&data.symbol, Declaration::Data(data.bytes.len()), Ok(()))?;
    }
    for constant in &module.heap_constants {
        declare(&constant.symbol, Declaration::HeapConstant, check_heap_constant(constant))?;
    }
    for function in &module.functions {
        declare(function.name(), Declaration::Function(function.signature()), Ok(()))?;
    }

    for function in &module.functions {
        if let Some(unknown) = function.symbols().find(|symbol| !declarations.contains_key(symbol))
        {
            return Err(Error::in_item(function.name(), format!("`{unknown}` is not declared")));
        }
        for &inst in function.blocks().iter().flat_map(|&block| function.insts(block)) {
            let checked = check_use(function, inst, &declarations);
            checked.map_err(|cause| Error::at_inst(function, inst, cause))?;
        }
    }
    Ok(())
}

fn check_global(global: &Global) -> Result<(), String> {
    match global.ty {
        Type::Byref => Err("only a stack slot can hold a byref".to_owned()),
        Type::V128 => Err("a global cannot hold a v128".to_owned()),
        ty if ty.is_pointer() && global.initial != 0 => {
            Err(format!("a {ty} global starts as zero"))
        }
        ty if ty.bits() == 32 && global.initial >> 32 != 0 => {
            Err(format!("the first value does not fit an {ty}"))
        }
        _ => Ok(()),
    }
}

fn check_heap_constant(
    HeapConstant { layout, tail: bytes, .. }: &HeapConstant,
) -> Result<(), String> {
    let name = layout.name();
    match layout.tail().map(|tail| &tail.element) {
        _ if layout.holds(Storage::Byref) => Err("only a stack slot can hold a byref".to_owned()),
        _ if bytes.len() > limits::LAYOUT_BYTES as usize => {
            Err(format!("the contents pass the limit of {} bytes", limits::LAYOUT_BYTES))
        }
        None if !bytes.is_empty() => Err(format!("`{name}` has no tail to hold the contents")),
        Some(element) if !bytes.len().is_multiple_of(element.bytes() as usize) => {
            Err(format!("{} bytes are not a whole number of the elements of `{name}`", bytes.len()))
        }
        Some(element) if element.has_pointers() && bytes.iter().any(|&byte| byte != 0) => {
            Err("the elements of a constant start as zero if they hold pointers".to_owned())
        }
        _ => Ok(()),
    }
}

fn check_use(
    function: &Function,
    inst: Inst,
    declarations: &Declarations<'_>,
) -> Result<(), String> {
    let declared = |value| function.symbol_of(value).map(|symbol| (symbol, declarations[symbol]));
    let op = function.op(inst);
    if let Op::ThreadAddress(symbol) = *op {
        return match declared(symbol) {
            None | Some((_, Declaration::ThreadLocal(_) | Declaration::Opaque)) => Ok(()),
            Some((name, _)) => Err(format!("`{name}` is not thread-local")),
        };
    }
    let mut thread_local = None;
    function.for_each_operand(inst, |value| {
        if let Some((name, Declaration::ThreadLocal(_))) = declared(value) {
            thread_local = Some(name);
        }
    });
    if let Some(name) = thread_local {
        return Err(format!(
            "`{name}` is thread-local, so its address is `thread_address @{name}`"
        ));
    }
    if let Some(call) = op.call()
        && let Some((name, declaration)) = declared(call.target)
    {
        return match declaration {
            Declaration::Function(signature) if *signature != function[call.signature] => {
                Err(format!("`{name}` is called with a signature other than its own"))
            }
            Declaration::Function(_) | Declaration::Opaque => Ok(()),
            _ => Err(format!("`{name}` is not a function")),
        };
    }
    match *op {
        Op::HeapConstant(cell) => match declared(cell) {
            None | Some((_, Declaration::HeapConstant | Declaration::Opaque)) => Ok(()),
            Some((name, _)) => Err(format!("`{name}` is not a heap constant")),
        },
        Op::Load(storage, address)
        | Op::Store(storage, address, _)
        | Op::Atomic { storage, address, .. } => {
            let symbol = match function.definition(address.base()) {
                Definition::Result(from) if let Op::ThreadAddress(it) = *function.op(from) => it,
                _ => address.base(),
            };
            let Some((name, declaration)) = declared(symbol) else { return Ok(()) };
            let is_load = matches!(op, Op::Load(..) | Op::Atomic { op: Atomic::Load, .. });
            check_access(declaration, storage, address, !is_load)
                .map_err(|cause| format!("`{name}` {cause}"))
        }
        _ => Ok(()),
    }
}

fn check_access(
    declaration: Declaration<'_>,
    storage: Storage,
    address: Address,
    is_store: bool,
) -> Result<(), String> {
    let holds =
        |ty: Type| match storage == ty.into() && address.index().is_none() && address.offset() == 0
        {
            true => Ok(()),
            false => Err(format!("holds one {ty}, and must be accessed as such")),
        };
    match declaration {
        Declaration::Opaque => Ok(()),
        Declaration::Function(_) => Err("is a function, not data".to_owned()),
        Declaration::Global(ty) | Declaration::ThreadLocal(ty) => holds(ty),
        Declaration::Data(_) | Declaration::HeapConstant if is_store => {
            Err("is read-only".to_owned())
        }
        Declaration::HeapConstant => holds(Type::Ref),
        Declaration::Data(_) if storage.is_pointer() => Err("holds no pointers".to_owned()),
        Declaration::Data(size) => {
            let (start, bytes) = (i64::from(address.offset()), i64::from(storage.bytes()));
            match address.index().is_some() || (start >= 0 && start + bytes <= size as i64) {
                true => Ok(()),
                false => Err(format!("has {size} bytes, and this access reaches outside them")),
            }
        }
    }
}

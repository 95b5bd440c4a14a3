//! What a signature may be.

use crate::{Clobbers, Convention, Param, Role, Signature, Type, limits};

/// Checks a signature against the limits of its convention.
pub(crate) fn check_signature(signature: &Signature) -> Result<(), String> {
    let Signature { params, results, convention, .. } = signature;
    params.iter().chain(results).try_for_each(check_param)?;
    let words = params.iter().map(words).sum::<usize>() + signature.struct_result().iter().len();
    let (name, limit) = match convention {
        Convention::Rootwise => ("Rootwise's", limits::RESULTS),
        Convention::C => ("the C", limits::C_RESULTS),
    };
    // A result in a float register of its own choosing takes no other's place.
    let counted = results.iter().filter(|result| !matches!(result.register, Some(Role::Float(_))));
    let count: usize = counted.map(|result| if result.ty == Type::V128 { 2 } else { 1 }).sum();
    let mut elsewhere =
        results.iter().filter_map(|result| result.register).chain(match &signature.clobbers {
            Clobbers::Volatile => [].iter().copied(),
            Clobbers::Only(roles) => roles.iter().copied(),
        });
    if words > limits::PARAMS {
        Err(format!("the parameters take {words} words; the limit is {}", limits::PARAMS))
    } else if count > limit {
        Err(format!("the signature has {count} results; {name} convention allows {limit}"))
    } else if !results.is_empty() && !signature.returns {
        Err("a function that never returns has no results".to_owned())
    } else if results.len() > 1 && results.iter().any(|result| result.layout.is_some()) {
        Err("a struct must be the only result".to_owned())
    } else if params.iter().any(|param| param.layout.is_some() && param.register.is_some()) {
        Err("a struct parameter cannot have a fixed register".to_owned())
    } else if elsewhere.any(|role| role == Role::Stack) {
        Err("only a parameter can be on the stack".to_owned())
    } else {
        Ok(())
    }
}

fn check_param(Param { ty, register, layout }: &Param) -> Result<(), String> {
    if let Some(layout) = layout {
        layout.check_struct().map_err(|cause| format!("{cause}, so it cannot be passed"))?;
    }
    let suits = |role| match role {
        Role::Float(_) => ty.is_float() || *ty == Type::V128,
        Role::Stack => *ty != Type::V128,
        Role::Argument(_) | Role::Result(_) | Role::Hidden(_) | Role::Buffer => {
            ty.is_int() || ty.is_pointer()
        }
    };
    match register.filter(|&role| !suits(role)) {
        _ if layout.is_some() && *ty != Type::Byref => Err("a struct's type is byref".to_owned()),
        Some(role) => Err(format!("a value of type {ty} cannot be in {role}")),
        None => Ok(()),
    }
}

/// At least as many as the pieces that any platform makes of it.
fn words(param: &Param) -> usize {
    match (&param.layout, param.ty) {
        (Some(layout), _) => layout.padded_size() as usize / 8 + 2,
        (None, Type::V128) if param.register.is_none() => 4,
        (None, _) => 1,
    }
}

//! Signatures that every target accepts, and which of them can end in a call to which.

use std::sync::Arc;

use super::choices::Choices;
use super::kinds::{Kind, StructId};
use super::structs;
use super::world::World;
use crate::{Convention, Param, Role, Signature, Type, limits};

/// The fewest argument registers of any target, by class.
const INTEGER_ARGUMENTS: u8 = 6;
const FLOAT_ARGUMENTS: u8 = 8;

/// C passes a larger struct by reference on some target.
const BY_VALUE_BYTES: u32 = 16;

/// How to call a generated function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Interface {
    pub(super) signature: Arc<Signature>,
    pub(super) params: Vec<Kind>,
    pub(super) results: Vec<Kind>,
    /// Whether an `i32` comes before `params`, to say how many times it calls itself.
    pub(super) recurses: bool,
}

impl Interface {
    /// In Rootwise's convention, with no struct and no fixed register.
    pub(super) fn plain(params: &[Kind], results: &[Kind]) -> Self {
        let [takes, gives] = [params, results].map(|kinds| kinds.iter().map(|kind| kind.ty()));
        let signature = Signature::new(takes, gives).into();
        Self { signature, params: params.into(), results: results.into(), recurses: false }
    }

    pub(super) fn any(world: &World, choices: &mut Choices<'_, '_>, is_tiny: bool) -> Self {
        let earlier = choices.among(&world.routines).map(|routine| &routine.interface);
        match (choices.below(12), earlier) {
            (1 | 2, _) => Self::plain(&[Kind::Ref], &[Kind::Ref]),
            // Two functions with one interface let an indirect call choose.
            (3 | 4, Some(twin)) => twin.clone(),
            // With the results of another, it can end in a tail call.
            (5 | 6, Some(other)) if other.signature.convention == Convention::C => {
                other.extended(world, choices)
            }
            (5..=8, Some(other)) => other.with_other_params(world, choices, is_tiny),
            _ => Self::any_results(world, choices).with_other_params(world, choices, is_tiny),
        }
    }

    fn any_results(world: &World, choices: &mut Choices<'_, '_>) -> Self {
        let (convention, most) = choices.weighted(&[
            (2, (Convention::Rootwise, limits::RESULTS)),
            (1, (Convention::C, limits::C_RESULTS)),
        ]);
        let results = if choices.one_in(3) {
            vec![Kind::Struct(passed_struct(world, choices))]
        } else {
            let count = if choices.one_in(3) { choices.within(2..=most) } else { choices.below(3) };
            let kinds = world.kinds(choices, count).into_iter().map(|kind| world.result_like(kind));
            let mut words = 0;
            let fits = |kind: &Kind| {
                words += kind.ty().bits().div_ceil(64) as usize;
                words <= most
            };
            kinds.take_while(fits).collect()
        };

        let mut signature = Signature::of([], results.iter().map(|&kind| world.param(kind)));
        signature.convention = convention;
        if choices.one_in(4) {
            // A register has several names, which differ by target, so one family is used at a time.
            let roles = match signature.struct_result().is_some() || choices.one_in(2) {
                true => argument_roles(choices),
                false => (0..limits::RESULTS as u8).map(Role::Result).collect(),
            };
            fix_some(choices, signature.results.iter_mut(), roles);
        }
        Self { signature: signature.into(), params: Vec::new(), results, recurses: false }
    }

    fn with_other_params(
        &self,
        world: &World,
        choices: &mut Choices<'_, '_>,
        is_tiny: bool,
    ) -> Self {
        let is_long = choices.one_in(if is_tiny { 8 } else { 3 });
        let count = if is_long { choices.within(7..=18) } else { choices.below(6) };
        let mut params = world.kinds(choices, count);
        if choices.one_in(3) {
            // Late in a long list it finds few registers, or none. The result's allows `x = f(x)`.
            let id = match self.results[..] {
                [Kind::Struct(id)] if !choices.one_in(4) => id,
                _ => passed_struct(world, choices),
            };
            let kind = choices.weighted(&[(3, Kind::Struct(id)), (1, Kind::record(id))]);
            params.insert(count - choices.within(0..=count), kind);
        }

        let recurses = !is_tiny && choices.one_in(4);
        let depth = recurses.then_some(Type::I32.into());
        let mut signature = Signature::clone(&self.signature);
        signature.params =
            depth.into_iter().chain(params.iter().map(|&it| world.param(it))).collect();
        fix_params(choices, &mut signature);
        Self { signature: signature.into(), params, results: self.results.clone(), recurses }
    }

    /// The same with more parameters, so that it has room for the stack arguments of this one.
    fn extended(&self, world: &World, choices: &mut Choices<'_, '_>) -> Self {
        let (mut longer, count) = (self.clone(), choices.within(1..=4));
        for kind in world.kinds(choices, count) {
            longer.params.push(kind);
            Arc::make_mut(&mut longer.signature).params.push(world.param(kind));
        }
        longer
    }

    /// Whether `call_back` can call it.
    pub(super) fn is_callback(&self) -> bool {
        *self == Self::plain(&[Kind::Ref], &[Kind::Ref])
    }

    /// Whether a function with this interface can end in a tail call to `callee`, on every target.
    pub(super) fn can_become(&self, callee: &Self, world: &World) -> bool {
        let (own, other) = (&self.signature, &callee.signature);
        (own.convention, &own.results, &self.results)
            == (other.convention, &other.results, &callee.results)
            && callee.params.iter().all(|&kind| world.can_be_durable(kind))
            && (own.convention == Convention::Rootwise || has_room_in_c(own, other))
    }
}

/// Few programs have a huge struct, so those that do favour it.
fn passed_struct(world: &World, choices: &mut Choices<'_, '_>) -> StructId {
    let huge = choices.among(structs::ids(&world.structs, |it| !it.is_modest()));
    huge.filter(|_| !choices.one_in(3)).unwrap_or_else(|| world.any_struct(choices, |_| true))
}

/// Whether the stack arguments of `callee` are sure to fit where those of `own` were.
fn has_room_in_c(own: &Signature, callee: &Signature) -> bool {
    let mut layouts = callee.params.iter().filter_map(|param| param.layout.as_ref());
    let is_prefix = (own.params.strip_prefix(&callee.params[..]))
        .is_some_and(|rest| rest.iter().all(|param| param.register.is_none()));
    let takes_one_register = |it: &Param| is_scalar(it) && it.register != Some(Role::Stack);
    // One more may be taken by a return buffer.
    let is_in_registers = callee.params.len() < INTEGER_ARGUMENTS.into()
        && callee.params.iter().all(takes_one_register);
    layouts.all(|layout| layout.size() <= BY_VALUE_BYTES) && (is_prefix || is_in_registers)
}

fn is_scalar(param: &Param) -> bool {
    param.layout.is_none() && param.ty != Type::V128
}

/// Roles that name distinct registers on every target.
fn argument_roles(choices: &mut Choices<'_, '_>) -> Vec<Role> {
    let first = choices.pick(&[Role::Argument(0), Role::Buffer]);
    let others = (1..INTEGER_ARGUMENTS).map(Role::Argument);
    [Role::Hidden(0), Role::Hidden(1), first].into_iter().chain(others).collect()
}

fn fix_params(choices: &mut Choices<'_, '_>, signature: &mut Signature) {
    let buffer = signature.struct_result().map(|_| signature.results[0].register);
    let mut roles = match choices.below(8) {
        0..=3 => return,
        4 | 5 => vec![Role::Hidden(0), Role::Hidden(1)],
        // A prolog may need the first result register, and the last may be a hidden one.
        6 if buffer.is_none() && choices.one_in(2) => (1..7).map(Role::Result).collect(),
        _ => argument_roles(choices),
    };
    if let Some(fixed) = buffer {
        roles.retain(|&it| Some(it) != fixed && !matches!(it, Role::Argument(0) | Role::Buffer));
    }
    let mut scalars: Vec<_> = signature.params.iter_mut().filter(|it| is_scalar(it)).collect();
    for _ in 0..choices.weighted(&[(2, 0), (1, 1), (1, 3)]).min(scalars.len()) {
        scalars.swap_remove(choices.below(scalars.len())).register = Some(Role::Stack);
    }
    fix_some(choices, scalars.into_iter(), roles);
}

/// Gives about half of `params` one of the `integers`, or a float register.
fn fix_some<'p>(
    choices: &mut Choices<'_, '_>,
    params: impl Iterator<Item = &'p mut Param>,
    mut integers: Vec<Role>,
) {
    let mut floats = (0..FLOAT_ARGUMENTS).map(Role::Float).collect();
    // Some targets have no register for a vector.
    for param in params.filter(|param| param.ty != Type::V128) {
        let free = if param.ty.is_float() { &mut floats } else { &mut integers };
        if !free.is_empty() && (param.layout.is_some() || choices.one_in(2)) {
            param.register = Some(free.swap_remove(choices.below(free.len())));
        }
    }
}

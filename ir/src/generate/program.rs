//! A whole program: some routines, each of which may call those before it, and `main`.

use super::body::Body;
use super::choices::Choices;
use super::kinds::Kind;
use super::prune::prune;
use super::world::{Interface, Routine, World};
use crate::host::TagScheme;
use crate::{Convention, Module, Param, Role, Signature, Symbol, Type, limits};

/// Gives the program, and the most instructions that it can execute.
pub(super) fn program(choices: &mut Choices<'_, '_>, tags: TagScheme) -> (Module, u64) {
    let mut world = World::new(choices, tags);
    let mut module = world.declarations(choices);
    for n in 0..choices.below(6) {
        let (name, interface) = (Symbol::from(format!("f{n}")), interface(&world, choices));
        let budget = choices.within(40..=if interface.recurses { 80 } else { 300 });
        let body = Body::new(&world, choices, &name, &interface, budget as u64);
        let (function, steps) = body.routine();
        module.functions.push(function);
        world.routines.push(Routine { name, interface, steps });
    }

    let interface = Interface::new(Convention::Rootwise, Vec::new(), Vec::new(), false);
    let budget = choices.within(800..=3200) as u64;
    let (main, steps) = Body::new(&world, choices, &"main".into(), &interface, budget).main();
    module.functions.push(main);
    prune(&mut module);
    (module, steps)
}

fn interface(world: &World, choices: &mut Choices<'_, '_>) -> Interface {
    if choices.one_in(6) {
        return Interface::new(Convention::Rootwise, vec![Kind::Ref], vec![Kind::Ref], false);
    }
    // Two functions with one interface let an indirect call choose.
    if let Some(last) = world.routines.last()
        && choices.one_in(6)
    {
        return last.interface.clone();
    }

    let (convention, most_results) = choices.weighted(&[
        (2, (Convention::Rootwise, limits::RESULTS)),
        (1, (Convention::C, limits::C_RESULTS)),
    ]);
    let params = if choices.one_in(3) { choices.within(7..=18) } else { choices.below(6) };
    let results =
        if choices.one_in(3) { choices.within(2..=most_results) } else { choices.below(3) };
    let params = world.kinds(choices, params);
    let results = world.kinds(choices, results).into_iter().map(Kind::durable).collect();
    let mut interface = Interface::new(convention, params, results, choices.one_in(4));

    let signature = std::sync::Arc::make_mut(&mut interface.signature);
    for register in [Role::Hidden(0), Role::Hidden(1)] {
        let free = signature.params.iter_mut().filter(|p| !p.ty.is_float() && p.register.is_none());
        if choices.one_in(5)
            && let Some(param) = choices.among(free)
        {
            *param = Param::fixed(param.ty, register);
        }
    }
    interface
}

impl Interface {
    fn new(convention: Convention, params: Vec<Kind>, results: Vec<Kind>, recurses: bool) -> Self {
        let depth = recurses.then_some(Type::I32);
        let param_types = depth.into_iter().chain(params.iter().map(|kind| kind.ty()));
        let signature = Signature::new(param_types, results.iter().map(|kind| kind.ty()));
        Self { signature: Signature { convention, ..signature }.into(), params, results, recurses }
    }

    /// Whether `call_back` can call it.
    pub(super) fn is_callback(&self) -> bool {
        (&self.params[..], &self.results[..]) == (&[Kind::Ref], &[Kind::Ref])
            && *self.signature == Signature::new([Type::Ref], [Type::Ref])
    }
}

#[test]
fn no_run_passes_the_bound_that_was_counted() {
    for seed in 0..500 {
        let noise = super::choices::noise(seed);
        let mut input = arbitrary::Unstructured::new(&noise);
        let (module, bound) = program(&mut Choices::new(&mut input), TagScheme::LOW_BITS);
        let steps = super::Generator::default().evaluate(&module).unwrap().steps;
        assert!(steps <= bound, "seed {seed} takes {steps} steps, not {bound}");
    }
}

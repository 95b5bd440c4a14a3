//! A whole program: some routines, each of which may call those before it, and `main`.

use super::body::{Body, relays};
use super::choices::Choices;
use super::interface::Interface;
use super::prune::prune;
use super::world::World;
use crate::host::TagScheme;
use crate::{Module, Symbol};

/// Gives the program, and the most instructions that it can execute.
pub(super) fn program(choices: &mut Choices<'_, '_>, tags: TagScheme) -> (Module, u64) {
    let mut world = World::new(choices, tags);
    let mut module = world.declarations(choices);
    for n in 0..choices.below(7) {
        let (name, is_tiny) = (Symbol::from(format!("f{n}")), choices.one_in(4));
        let interface = Interface::any(&world, choices, is_tiny);
        let budget = match interface.recurses {
            true => choices.within(40..=80),
            false if is_tiny => choices.pick(&[0, 0, 1, Body::TINY_STEPS as usize - 1]),
            false => choices.within(40..=if world.has_handlers { 400 } else { 300 }),
        };
        let body = Body::new(&world, choices, &name, &interface, budget as u64);
        let (function, routine) = body.routine();
        module.functions.push(function);
        world.routines.push(routine);
    }

    let interface = Interface::plain(&[], &[]);
    let budget = choices.within(600..=if world.has_handlers { 3400 } else { 2800 }) as u64;
    let (main, count) = Body::new(&world, choices, &"main".into(), &interface, budget).main();
    let mut steps = 0;
    for (function, own) in relays(&world, choices, count).into_iter().chain([main]) {
        module.functions.push(function);
        steps += own;
    }
    prune(&mut module);
    (module, steps)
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

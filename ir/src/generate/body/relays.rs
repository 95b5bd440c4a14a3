//! Relays: a chain of tiny functions at whose end a program fails, so that its stack trace passes
//! through calls that a compiler will inline.

use super::Body;
use super::regions::Region;
use crate::generate::choices::Choices;
use crate::generate::interface::Interface;
use crate::generate::kinds::Kind;
use crate::generate::world::World;
use crate::{Function, Symbol, Trap, Type, Value};

/// The most relays in a program.
pub(super) const RELAYS: usize = 4;

fn name(index: usize) -> Symbol {
    format!("relay{index}").into()
}

/// Each takes the condition on which the last fails.
fn interface() -> Interface {
    Interface::plain(&[Kind::Scalar(Type::I32)], &[])
}

/// Writes `count` relays. Gives each with the most instructions that it runs.
pub(in crate::generate) fn relays(
    world: &World,
    choices: &mut Choices<'_, '_>,
    count: usize,
) -> Vec<(Function, u64)> {
    let relay = |index| {
        let (name, interface) = (name(index), interface());
        let mut body = Body::new(world, choices, &name, &interface, 0);
        let happens = body.builder.param(0);
        body.region = Region::function(true);
        if index + 1 == count {
            let trap = body.choices.pick(Trap::ALL);
            body.fail(trap, happens);
        } else {
            let ends = body.choices.one_in(3);
            body.call_relay(index + 1, happens, ends);
        }
        if !body.builder.is_ended() {
            body.emit().ret(&[]);
        }
        body.finish()
    };
    (0..count).map(relay).collect()
}

impl Body<'_, '_, '_> {
    /// Calls a relay, directly or not, and by a tail call if this function `ends` so.
    pub(super) fn call_relay(&mut self, index: usize, happens: Value, ends: bool) {
        let (mut target, signature) = (self.builder.symbol(name(index)), interface().signature);
        if self.choices.one_in(2) {
            target = self.hide(target);
        }
        match ends {
            true => self.emit().tail_call_indirect(target, &signature, &[happens]),
            false => _ = self.emit().call_indirect(target, &signature, &[happens]),
        }
    }
}

//! The tests that choose between a guessed callee and the indirect call.

use super::{Inliner, Site};
use crate::function::Position;
use crate::host::{Guard, Word};
use crate::{
    Address, Block, Condition, Constant, Conversion, Function, Op, Signature, Storage, Symbol,
    TagOp, Type, Value, ValueList,
};

/// Checks that a guard suits the call that it is for.
pub(super) fn check(
    function: &Function,
    guard: &Guard,
    args: ValueList,
    signature: &Signature,
) -> Result<(), String> {
    let Guard::Type { argument, .. } = *guard else { return Ok(()) };
    match function.list(args)[..signature.params.len()].get(argument).map(|&it| function.ty(it)) {
        Some(Type::Ref | Type::Tagged) => Ok(()),
        Some(ty) => Err(format!("the host's guard tests argument {argument}, whose type is {ty}")),
        None => Err(format!("the host's guard tests argument {argument}, which this call lacks")),
    }
}

/// The state of writing one guard.
struct Test<'i, 'a> {
    inliner: &'i mut Inliner<'a>,
    site: Site,
    position: Position,
    /// The block for the next condition, and the one to go to if any fails.
    block: Block,
    otherwise: Block,
    /// Where that block starts in the schedule.
    start: u32,
}

impl Inliner<'_> {
    /// Writes a guard, from the empty `block` on. Gives the empty blocks that follow if it holds, and
    /// if it fails.
    pub(super) fn test(
        &mut self,
        block: Block,
        site: Site,
        callee: &Symbol,
        guard: &Guard,
    ) -> (Block, Block) {
        let (position, otherwise) =
            (self.function.insts[site.inst].position, self.block_like(block));
        let start = self.next_index();
        let mut test = Test { inliner: self, site, position, block, otherwise, start };
        match guard {
            Guard::Target => test.require_equal(site.call.target, &Word::Address(callee.clone())),
            Guard::Type { argument, offset, word } => {
                let object = test.object(test.inliner.function.list(site.call.args)[*argument]);
                let found = test.word_at(object, *offset);
                test.require_equal(found, word);
            }
        }
        (test.block, otherwise)
    }
}

impl Test<'_, '_> {
    /// The object that an argument refers to. Null and immediates are left to the indirect call.
    fn object(&mut self, mut argument: Value) -> Value {
        if self.inliner.function.ty(argument) == Type::Tagged {
            self.require(Op::Tag(TagOp::IsRef, argument));
            argument = self.emit(Op::Tag(TagOp::UnwrapRef, argument), Type::Ref);
        }
        let null = self.bits(Type::Ref, 0);
        self.require(Op::Compare(Condition::Ne, argument, null));
        argument
    }

    fn word_at(&mut self, object: Value, offset: i32) -> Value {
        let load = |base| Op::Load(Storage::I64, Address::new(base, offset).unchecked());
        if offset >= 0 {
            return self.emit(load(object), Type::I64);
        }
        // No pointer may lead before its object, so only a raw address can reach a header.
        self.inliner.effect(Op::NoGcBegin, self.position);
        let raw = self.emit(Op::Convert(Conversion::ToRaw, Type::I64, object), Type::I64);
        let word = self.emit(load(raw), Type::I64);
        self.inliner.effect(Op::NoGcEnd, self.position);
        word
    }

    fn require_equal(&mut self, value: Value, word: &Word) {
        let expected = match word {
            Word::Bits(bits) => self.bits(Type::I64, *bits),
            Word::Address(symbol) => {
                self.inliner.buffers.tables.symbol(self.inliner.function, symbol)
            }
        };
        self.require(Op::Compare(Condition::Eq, value, expected));
    }

    /// Ends the block, and goes on in a new one if `condition` holds.
    fn require(&mut self, condition: Op) {
        let (holds, next) = (self.emit(condition, Type::I32), self.inliner.block_like(self.block));
        let edges = self.inliner.function.add_edges([(next, &[][..]), (self.otherwise, &[])]);
        self.inliner.effect(Op::Branch(holds, edges), self.position);
        self.start = self.inliner.close(self.block, self.start, None, self.site.heat);
        self.block = next;
    }

    fn emit(&mut self, op: Op, ty: Type) -> Value {
        let inst = self.inliner.schedule(op, &[ty], self.position);
        self.inliner.function.results(inst).get(0)
    }

    fn bits(&mut self, ty: Type, bits: u64) -> Value {
        self.inliner.buffers.tables.constant(self.inliner.function, ty, Constant::Bits(bits))
    }
}

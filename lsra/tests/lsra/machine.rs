//! A small machine, and a terse way to write programs for it.

use rootwise_lsra::testing::Function;
use rootwise_lsra::{
    Allocation, Allocator, Block, Error, GcKind, Inst, Operand, Options, Reg, RegClass, RegSet,
    RegisterFile, Value, ValueInfo, check,
};

pub(crate) const R: [Reg; 6] =
    [Reg::int(0), Reg::int(1), Reg::int(2), Reg::int(3), Reg::int(4), Reg::int(5)];
pub(crate) const CALLEE_SAVED: RegSet = RegSet::of(&[R[4], R[5]]);
pub(crate) const VOLATILE: RegSet = RegSet::of(&R).difference(CALLEE_SAVED);
pub(crate) const MACHINE: RegisterFile<'static> =
    RegisterFile::new(RegSet::of(&R), CALLEE_SAVED, &R);

pub(crate) struct Builder(pub(crate) Function);

impl Builder {
    /// Starts in the entry block.
    pub(crate) fn new() -> Self {
        let mut builder = Self(Function::default());
        builder.block(&[], 0);
        builder
    }

    pub(crate) fn value(&mut self) -> Value {
        self.0.add_value(ValueInfo::default())
    }

    pub(crate) fn pointer(&mut self, kind: GcKind) -> Value {
        self.0.add_value(ValueInfo::new(RegClass::Int, Some(kind)))
    }

    pub(crate) fn constant(&mut self) -> Value {
        let mut info = ValueInfo::default();
        info.is_constant = true;
        self.0.add_value(info)
    }

    pub(crate) fn block(&mut self, parameters: &[Value], loop_depth: u32) {
        self.0.add_block(parameters, loop_depth, false);
    }

    pub(crate) fn inst(&mut self, operands: &[Operand]) -> Inst {
        self.0.add_inst(operands, RegSet::EMPTY)
    }

    /// Defines a scalar out of nothing.
    pub(crate) fn define(&mut self) -> Value {
        let value = self.value();
        self.inst(&[Operand::write(value)]);
        value
    }

    pub(crate) fn read(&mut self, values: &[Value]) -> Inst {
        self.inst(&values.iter().map(|&value| Operand::read(value)).collect::<Vec<_>>())
    }

    /// A two-address operation.
    pub(crate) fn add(&mut self, left: Value, right: Value) -> Value {
        let sum = self.value();
        self.inst(&[Operand::read(left), Operand::read(right), Operand::write(sum).tied(0)]);
        sum
    }

    pub(crate) fn call(&mut self, operands: &[Operand]) -> Inst {
        self.0.add_inst(operands, VOLATILE)
    }

    /// Ends the block with a terminator that reads `condition`.
    pub(crate) fn branch(&mut self, condition: &[Value], edges: &[(u32, &[Value])]) {
        self.read(condition);
        for &(to, arguments) in edges {
            self.0.add_edge(Block::from_u32(to), arguments);
        }
    }

    pub(crate) fn jump(&mut self, to: u32, arguments: &[Value]) {
        self.branch(&[], &[(to, arguments)]);
    }

    pub(crate) fn try_allocate(&self) -> Result<Allocation, Error> {
        Allocator::default().run(&self.0, &MACHINE, Options::default()).cloned()
    }

    /// Allocates and checks. The listing shows if the test fails.
    pub(crate) fn allocate(&self) -> Allocation {
        let allocation = self.try_allocate().expect("the program is valid");
        println!("{}", self.0.listing(&allocation));
        check(&self.0, &MACHINE, &allocation).expect("the allocation is right");
        allocation
    }
}

//! The straight-line code of generated functions, which are compiled but never run.
//!
//! Every assignment reads the variable that it writes, and the function's end reads them all. So
//! each variable is live throughout, and an optimiser finds only what is redundant by chance.

use anyhow::Result;
use fastrand::Rng;
use rootwise::ir::{
    Address, Binary, Block, Builder, Callee, Condition, Function, Layout, Scale, Signature,
    Storage, Type, Value, Variable,
};

const SCALARS: usize = 4;
const INSTS_PER_CALL: usize = 22;

// A node has two refs and then two integers. An array has its length and then its items.
const LINKS: [i32; 2] = [0, 8];
pub const NUMBERS: [i32; 2] = [16, 24];
const LENGTH: i32 = 0;
const ITEMS: i32 = 8;

/// A function under construction.
pub struct Writer {
    pub builder: Builder,
    pub rng: Rng,
    /// How many instructions it has, counting those that `finish` will add.
    pub insts: usize,
    calls: usize,
    node: Layout,
    callee: Callee,
    array: Value,
    nodes: Vec<Variable>,
    scalars: Vec<Variable>,
}

impl Writer {
    /// Starts a function in which `refs` refs are live: one array, and nodes.
    pub fn new(refs: usize, seed: u64) -> Result<Self> {
        let node = Layout::builder("Node").array("links", Storage::Ref, 2);
        let node = node.array("numbers", Storage::I64, 2).finish()?;
        let params = [Type::Ref, Type::Ref].into_iter().chain([Type::I64; SCALARS]);
        let mut b = Builder::new(format!("generated{seed}"), Signature::new(params, [Type::I64]));

        let (array, mut link) = (b.param(0), b.param(1));
        let nodes = (1..refs).map(|index| {
            let variable = b.variable(format!("node{index}"), Type::Ref);
            link = b.load(Storage::Ref, Address::new(link, LINKS[0]));
            b.set(variable, link);
            variable
        });
        let nodes: Vec<_> = nodes.collect();
        let scalars = (0..SCALARS).map(|index| {
            let (variable, value) =
                (b.variable(format!("x{index}"), Type::I64), b.param(2 + index));
            b.set(variable, value);
            variable
        });
        Ok(Self {
            scalars: scalars.collect(),
            builder: b,
            rng: Rng::with_seed(seed),
            insts: 2 * nodes.len() + SCALARS,
            calls: 0,
            node,
            callee: Callee::new("visit", Signature::new([Type::Ref, Type::I64], [Type::Ref])),
            array,
            nodes,
        })
    }

    pub fn finish(mut self) -> Result<Function> {
        let b = &mut self.builder;
        let mut sum = b.get(self.scalars[0]);
        for &scalar in &self.scalars[1..] {
            let value = b.get(scalar);
            sum = b.binary(Binary::Add, sum, value);
        }
        for &node in &self.nodes {
            let node = b.get(node);
            b.store(Storage::I64, Address::new(node, NUMBERS[0]), sum);
        }
        b.ret(&[sum]);
        Ok(self.builder.finish()?)
    }

    /// Writes statements until the function has `insts` instructions.
    pub fn fill_to(&mut self, insts: usize) {
        while self.insts < insts {
            self.insts += if self.insts >= (self.calls + 1) * INSTS_PER_CALL {
                self.call()
            } else {
                match self.rng.u32(..100) {
                    0..45 => self.arithmetic(),
                    45..62 => self.load_field(),
                    62..73 => self.store_field(),
                    73..81 => self.follow_link(),
                    81..86 => self.store_link(),
                    86..96 => self.access_array(),
                    _ => self.allocate(),
                }
            };
        }
    }

    pub fn jump(&mut self, target: Block) {
        self.builder.jump(target);
        self.insts += 1;
    }

    /// Ends the block with a test that only an earlier one of the same values could decide.
    pub fn branch(&mut self, then: Block, otherwise: Block) {
        let (a, b) = self.two_scalars();
        let (a, b) = (self.builder.get(a), self.builder.get(b));
        let condition = self.pick([Condition::Lt, Condition::Ne, Condition::UnsignedGe]);
        let holds = self.builder.compare(condition, a, b);
        self.builder.branch(holds, then, otherwise);
        self.insts += 2;
    }

    /// Ends a loop with a test of a new value. One that was known to hold would never end.
    pub fn repeat(&mut self, head: Block, exit: Block) {
        let ((counter, limit), one) = (self.two_scalars(), self.builder.i64(1));
        self.update(counter, Binary::Add, one);
        let (counter, limit) = (self.builder.get(counter), self.builder.get(limit));
        let again = self.builder.compare(Condition::Lt, counter, limit);
        self.builder.branch(again, head, exit);
        self.insts += 3;
    }

    /// The value of some integer variable.
    pub fn scalar(&mut self) -> Value {
        let (variable, _) = self.two_scalars();
        self.builder.get(variable)
    }

    /// Some node variable, and its value.
    pub fn node(&mut self) -> (Variable, Value) {
        let variable = self.nodes[self.rng.usize(..self.nodes.len())];
        (variable, self.builder.get(variable))
    }

    /// Adds `value` to some integer variable, in one instruction.
    pub fn accumulate(&mut self, value: Value) {
        let (variable, _) = self.two_scalars();
        self.update(variable, Binary::Add, value);
    }

    pub fn link_of(&mut self, node: Value) -> Address {
        Address::new(node, self.pick(LINKS))
    }

    pub fn number_of(&mut self, node: Value) -> Address {
        Address::new(node, self.pick(NUMBERS))
    }

    fn update(&mut self, variable: Variable, op: Binary, operand: Value) {
        let old = self.builder.get(variable);
        let new = self.builder.binary(op, old, operand);
        self.builder.set(variable, new);
    }

    fn two_scalars(&mut self) -> (Variable, Variable) {
        let first = self.rng.usize(..SCALARS);
        (self.scalars[first], self.scalars[(first + self.rng.usize(1..SCALARS)) % SCALARS])
    }

    fn pick<T: Copy, const N: usize>(&mut self, choices: [T; N]) -> T {
        choices[self.rng.usize(..N)]
    }
}

/// The statements. Each returns how many instructions it wrote.
impl Writer {
    fn arithmetic(&mut self) -> usize {
        use Binary::{Add, And, Mul, Sar, Shl, Sub, Xor};
        let (variable, other) = self.two_scalars();
        let op = self.pick([Add, Add, Add, Sub, Sub, Mul, And, Xor, Shl, Sar]);
        let operand = if op.is_shift() {
            self.builder.i64(self.rng.i64(1..4))
        } else if op != And && self.rng.u32(..3) == 0 {
            self.builder.i64(self.rng.i64(3..1000))
        } else {
            self.builder.get(other)
        };
        self.update(variable, op, operand);
        1
    }

    fn load_field(&mut self) -> usize {
        let (_, node) = self.node();
        let field = self.number_of(node);
        let value = self.builder.load(Storage::I64, field);
        self.accumulate(value);
        2
    }

    fn store_field(&mut self) -> usize {
        let (_, node) = self.node();
        let (field, value) = (self.number_of(node), self.scalar());
        self.builder.store(Storage::I64, field, value);
        1
    }

    fn follow_link(&mut self) -> usize {
        let (variable, node) = self.node();
        let link = self.link_of(node);
        let next = self.builder.load(Storage::Ref, link);
        self.builder.set(variable, next);
        1
    }

    fn store_link(&mut self) -> usize {
        let ((_, node), (_, other)) = (self.node(), self.node());
        let link = self.link_of(node);
        self.builder.store(Storage::Ref, link, other);
        1
    }

    fn access_array(&mut self) -> usize {
        let index = self.scalar();
        let length = self.builder.load(Storage::I64, Address::new(self.array, LENGTH));
        self.builder.check_bounds(index, length);
        let item = Address::new(self.array, ITEMS).indexed(index, Scale::Eight);
        if self.rng.u32(..3) == 0 {
            let value = self.scalar();
            self.builder.store(Storage::I64, item, value);
            3
        } else {
            let value = self.builder.load(Storage::I64, item);
            self.accumulate(value);
            4
        }
    }

    /// Both links are set: following one that is known to be null would end the function.
    fn allocate(&mut self) -> usize {
        let ((variable, old), (_, other)) = (self.node(), self.node());
        let new = self.builder.new_object(&self.node, None);
        for (link, node) in LINKS.into_iter().zip([old, other]) {
            self.builder.store(Storage::Ref, Address::new(new, link), node);
        }
        self.builder.set(variable, new);
        3
    }

    fn call(&mut self) -> usize {
        let ((variable, node), scalar) = (self.node(), self.scalar());
        let results = self.builder.call(&self.callee, &[node, scalar]);
        self.builder.set(variable, results[0]);
        self.calls += 1;
        1
    }
}

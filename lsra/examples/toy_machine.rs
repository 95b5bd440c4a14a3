//! Allocates registers for a made-up machine, using nothing of Rootwise but this crate.
//!
//! The machine has four registers and two-address arithmetic. A call takes its argument in `a`,
//! returns in `a`, and preserves `c` and `d`. The function sums `weigh(node)` over a linked list, and
//! the listing shows which places hold references before each step.
//!
//! Run it with `cargo run -p rootwise-lsra --example toy_machine`.

use std::collections::BTreeSet;
use std::error::Error;
use std::ops::Range;

use rootwise_lsra::{
    Allocation, Allocator, Block, GcKind, Inst, Location, Operand, Options, Origin, Program, Reg,
    RegClass, RegSet, RegisterFile, Step, Value, ValueInfo, check,
};

const REGS: [Reg; 4] = [Reg::int(0), Reg::int(1), Reg::int(2), Reg::int(3)];
const A: Reg = REGS[0];
const MACHINE: RegisterFile<'static> =
    RegisterFile::new(RegSet::of(&REGS), RegSet::of(&[REGS[2], REGS[3]]), &REGS);

struct Instruction {
    /// Assembly, with `{n}` for operand `n` and `[n]` for successor `n`.
    text: &'static str,
    operands: Vec<Operand>,
    is_call: bool,
}

struct BasicBlock {
    insts: Range<u32>,
    parameters: Vec<Value>,
    successors: Vec<Block>,
    arguments: Vec<Vec<Value>>,
    frequency: f32,
}

struct Function {
    values: Vec<ValueInfo>,
    insts: Vec<Instruction>,
    blocks: Vec<BasicBlock>,
}

impl Function {
    fn block(&self, block: Block) -> &BasicBlock {
        &self.blocks[block.as_u32() as usize]
    }

    fn inst(&self, inst: Inst) -> &Instruction {
        &self.insts[inst.as_u32() as usize]
    }
}

impl Program for Function {
    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }

    fn num_values(&self) -> usize {
        self.values.len()
    }

    fn insts(&self, block: Block) -> Range<u32> {
        self.block(block).insts.clone()
    }

    fn successors(&self, block: Block) -> &[Block] {
        &self.block(block).successors
    }

    fn arguments(&self, block: Block, successor: usize) -> &[Value] {
        &self.block(block).arguments[successor]
    }

    fn parameters(&self, block: Block) -> &[Value] {
        &self.block(block).parameters
    }

    fn frequency(&self, block: Block) -> f32 {
        self.block(block).frequency
    }

    fn operands(&self, inst: Inst) -> &[Operand] {
        &self.inst(inst).operands
    }

    fn clobbers(&self, inst: Inst) -> RegSet {
        if self.inst(inst).is_call {
            MACHINE.allocatable - MACHINE.callee_saved
        } else {
            RegSet::EMPTY
        }
    }

    fn value(&self, value: Value) -> ValueInfo {
        self.values[value.as_u32() as usize]
    }
}

fn total_weight() -> Function {
    let scalar = ValueInfo::new(RegClass::Int, None);
    let reference = ValueInfo::new(RegClass::Int, Some(GcKind::Ref));
    let mut constant = scalar;
    constant.is_constant = true;
    let values = vec![reference, reference, reference, constant, scalar, scalar, scalar];
    let [list, node, next, zero, sum, weight, total] =
        std::array::from_fn(|n| Value::from_u32(n as u32));

    let (read, write) = (Operand::read, Operand::write);
    let inst = |text, operands| Instruction { text, operands, is_call: false };
    let insts = vec![
        inst("enter {0}", vec![write(list).fixed(A)]),
        inst("jump  [0]", vec![]),
        inst("next  {0}, {1}", vec![write(next), read(node)]),
        Instruction {
            is_call: true,
            ..inst("call  weigh", vec![read(node).fixed(A), write(weight).fixed(A)])
        },
        inst("add   {0}, {2}", vec![write(total).tied(1), read(sum), read(weight).or_stack()]),
        inst("test  {0}, [0], [1]", vec![read(next)]),
        inst("ret   {0}", vec![read(total).fixed(A)]),
    ];

    let block = |insts, parameters, frequency, edges: Vec<(u32, Vec<Value>)>| {
        let (successors, arguments) =
            edges.into_iter().map(|(to, with)| (Block::from_u32(to), with)).unzip();
        BasicBlock { insts, parameters, successors, arguments, frequency }
    };
    let blocks = vec![
        block(0..2, vec![], 1.0, vec![(1, vec![list, zero])]),
        block(2..6, vec![node, sum], 8.0, vec![(1, vec![next, total]), (2, vec![])]),
        block(6..7, vec![], 1.0, vec![]),
    ];
    Function { values, insts, blocks }
}

fn name(location: Location) -> String {
    match location {
        Location::Reg(reg) => char::from(b'a' + reg.number()).to_string(),
        memory => format!("{memory:?}"),
    }
}

fn assemble(function: &Function, allocation: &Allocation, origin: Origin, step: Step) -> String {
    match step {
        Step::Move { from, to, .. } => format!("move  {}, {}", name(to), name(from)),
        Step::Constant { to, .. } => format!("zero  {}", name(Location::Reg(to))),
        Step::Jump(to) => format!("jump  L{}", to.as_u32()),
        Step::Inst(inst) => {
            let mut text = function.inst(inst).text.to_owned();
            for (n, &location) in allocation.locations(inst).iter().enumerate() {
                text = text.replace(&format!("{{{n}}}"), &name(location));
            }
            if let Origin::Block(block) = origin {
                for (n, to) in allocation.successors(block).iter().enumerate() {
                    text = text.replace(&format!("[{n}]"), &format!("L{}", to.as_u32()));
                }
            }
            text
        }
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let function = total_weight();
    let mut allocator = Allocator::default();
    let allocation = allocator.run(&function, &MACHINE, Options::default())?;
    check(&function, &MACHINE, allocation)?;

    let mut changes = allocation.root_changes().iter().peekable();
    let mut roots = BTreeSet::new();
    for block in allocation.blocks() {
        println!("L{}:", block.as_u32());
        for index in allocation.block_steps(block) {
            while let Some(change) = changes.next_if(|change| change.step as usize == index) {
                let place = name(allocation.root(change.root).location);
                _ = if change.live { roots.insert(place) } else { roots.remove(&place) };
            }
            let text = assemble(
                &function,
                allocation,
                allocation.origin(block),
                allocation.steps()[index],
            );
            let roots: Vec<&str> = roots.iter().map(String::as_str).collect();
            println!("    {text:20} ; roots before: {}", roots.join(" "));
        }
    }
    let saved = allocation.written() & MACHINE.callee_saved;
    println!("frame: {} spill slots, {} saved registers", allocation.num_slots(), saved.len());
    Ok(())
}

//! The linear scan: one forward walk that decides what each register holds at each instruction.
//!
//! This is second-chance binpacking. A value takes a register when it is defined and keeps it until
//! it dies or is evicted; an evicted value gets a second chance at its next use. No interval is ever
//! built or split. Lifetime holes need no care either: a block starts from the state that one of its
//! predecessors ended with, less what is dead, and the other edges are repaired afterwards.
//!
//! # Invariants
//!
//! Between instructions:
//!
//! - A value is in at most one register.
//! - A live value that is in no register is in its *home*, a slot that is its own for all its life.
//!   A constant needs no home.
//! - A register is *dirty* unless its value's home is known to hold the value too.
//!
//! # Cost
//!
//! Constant per operand, and one pass over the registers for each eviction, call and edge.

mod choose;
mod constrained;
mod entry;
mod hoist;
mod plain;
mod registers;
mod spill;

use std::ops::Range;

use choose::Ranking;
use registers::Registers;

use crate::analysis::{Affinity, Analysis, Loop, NEVER};
use crate::moves::Moves;
use crate::stress::Stress;
use crate::support::{Table, refill};
use crate::{Block, Error, Inst, Location, Program, Reg, RegSet, RegisterFile, Value, ValueInfo};

/// A value in a register, at the start or end of a block.
#[derive(Clone, Copy)]
pub(crate) struct Seat {
    pub(crate) value: Value,
    pub(crate) reg: Reg,
    pub(crate) is_dirty: bool,
    /// The value was evicted in hindsight, so the seat does not count.
    is_revoked: bool,
}

/// What the scan decided for one block.
#[derive(Clone, Default)]
pub(crate) struct BlockPlan {
    /// The seats at its start, parameters aside, and after its terminator.
    entry: Range<u32>,
    exit: Range<u32>,
    is_scanned: bool,
    /// A predecessor whose registers need no move to suit this block.
    pub(crate) agrees_with: Option<Block>,
}

/// Where a value is when it is defined.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Birth {
    /// Nowhere: it is a constant, a dead parameter or never mentioned.
    None,
    /// In a register, just before the instruction `before`.
    Reg {
        reg: Reg,
        before: u32,
    },
    /// In its slot: a parameter that its block's edges store.
    Slot,
    Incoming(u16),
}

#[derive(Clone, Copy)]
pub(crate) struct ValuePlan {
    pub(crate) birth: Birth,
    info: ValueInfo,
    /// Whether it is listed in [`Plan::spilled`].
    pub(crate) is_spilled: bool,
    reg: Option<Reg>,
    /// Its next use in layout order.
    next: u32,
    /// The last turn in which an instruction or a move read or wrote it.
    touched: u32,
    /// A constant that is loaded ahead of a loop keeps its register in the blocks before this one.
    hoisted_until: u32,
}

/// The scan's decisions, in terms of homes that are not yet slots.
#[derive(Default)]
pub(crate) struct Plan {
    pub(crate) values: Table<Value, ValuePlan>,
    pub(crate) blocks: Table<Block, BlockPlan>,
    /// The values that need a slot.
    pub(crate) spilled: Vec<Value>,
    /// The operands that read a home, by their number in the sequence of all.
    pub(crate) home_operands: Vec<(usize, Value)>,
    /// The instructions that have moves before them, and those moves.
    pub(crate) preludes: Vec<(u32, Range<u32>)>,
    /// In the order of the scan.
    seats: Vec<Seat>,

    ranking: Ranking,
    loops: Vec<OpenLoop>,
    scratch: constrained::Scratch,
}

impl Plan {
    /// The registers at the start of `block`, apart from its parameters.
    #[inline]
    pub(crate) fn entry(&self, block: Block) -> impl Iterator<Item = &Seat> {
        self.seats_in(&self.blocks[block].entry)
    }

    /// The registers after the terminator of `block`.
    #[inline]
    pub(crate) fn exit(&self, block: Block) -> impl Iterator<Item = &Seat> {
        self.seats_in(&self.blocks[block].exit)
    }

    pub(crate) fn release_seats(&mut self) {
        (self.blocks, self.seats) = Default::default();
    }

    #[inline]
    fn seats_in(&self, range: &Range<u32>) -> impl Iterator<Item = &Seat> {
        self.seats[range.start as usize..range.end as usize].iter().filter(|seat| !seat.is_revoked)
    }
}

/// A loop that the scan is in.
#[derive(Clone, Copy)]
struct OpenLoop {
    extent: Loop,
    /// Its instructions are `start..end`.
    start: u32,
    end: u32,
    /// The header's turn, and its first seat.
    turn: u32,
    first_seat: usize,
    /// The registers of the header's parameters, which their next values will want.
    carried: RegSet,
}

/// What the scan reads and writes.
pub(crate) struct Context<'a, P> {
    pub(crate) program: &'a P,
    pub(crate) file: &'a RegisterFile<'a>,
    pub(crate) analysis: &'a Analysis,
    pub(crate) affinity: &'a mut Affinity,
    pub(crate) moves: &'a mut Moves,
    pub(crate) locations: &'a mut Vec<Location>,
    pub(crate) stress: Option<Stress>,
}

struct Scan<'a, P> {
    program: &'a P,
    analysis: &'a Analysis,
    affinity: &'a mut Affinity,
    moves: &'a mut Moves,
    locations: &'a mut [Location],
    plan: &'a mut Plan,
    stress: Option<Stress>,
    allocatable: RegSet,
    callee_saved: RegSet,
    narrow: RegSet,
    /// The registers to choose from, unless an instruction needs more. Only stress withholds any.
    usable: RegSet,

    regs: Registers,
    /// The current block, its position in the scan's order, and the current instruction.
    block: Block,
    turn: u32,
    at: u32,
}

impl Plan {
    /// Scans the program, and gives each operand its location, unless that is a home.
    pub(crate) fn scan<P: Program>(&mut self, context: Context<'_, P>) -> Result<(), Error> {
        let Context { program, file, analysis, affinity, moves, locations, mut stress } = context;
        self.reset(program, file, analysis);
        refill(locations, analysis.uses.notes.len(), Location::Slot(0));
        let mut scan = Scan {
            program,
            analysis,
            affinity,
            moves,
            locations,
            plan: self,
            allocatable: file.allocatable,
            callee_saved: file.callee_saved,
            narrow: file.narrow,
            usable: stress.as_mut().map_or(file.allocatable, |s| s.few_of(file.allocatable)),
            stress,
            regs: Registers::default(),
            block: Block::from_u32(0),
            turn: 0,
            at: 0,
        };
        for (turn, &block) in (0..).zip(&analysis.cfg.scan_order) {
            scan.scan_block(block, turn)?;
        }
        // Blocks that had to wait for a predecessor are out of order.
        self.preludes.sort_unstable_by_key(|&(at, _)| at);
        Ok(())
    }

    fn reset(&mut self, program: &impl Program, file: &RegisterFile<'_>, analysis: &Analysis) {
        self.values.reset_with(program.num_values(), |value| ValuePlan {
            birth: Birth::None,
            info: analysis.liveness.values[value].info,
            is_spilled: false,
            reg: None,
            next: analysis.uses.first(value),
            touched: 0,
            hoisted_until: 0,
        });
        self.blocks.reset(program.num_blocks(), BlockPlan::default());
        self.spilled.clear();
        self.home_operands.clear();
        self.preludes.clear();
        self.seats.clear();
        self.loops.clear();
        self.ranking.reset(file.preference);
    }
}

impl<P: Program> Scan<'_, P> {
    fn scan_block(&mut self, block: Block, turn: u32) -> Result<(), Error> {
        let info = self.analysis.cfg.blocks[block];
        let previous = std::mem::replace(&mut self.block, block);
        (self.turn, self.at) = (turn, info.start);
        self.enter(previous);

        for inst in info.insts() {
            self.at = inst.as_u32();
            let first_move = self.moves.done.len() as u32;
            self.scan_inst(inst)?;
            let moves = first_move..self.moves.done.len() as u32;
            if !moves.is_empty() {
                // Even a bystander that was only parked has been read from its register.
                for done in &self.moves.done[first_move as usize..] {
                    self.plan.values[done.value].touched = turn;
                }
                self.plan.preludes.push((self.at, moves));
            }
        }

        for &(argument, next) in self.analysis.uses.arguments(block) {
            self.note_use(argument, next);
        }
        self.plan.blocks[block].exit = self.record_seats(self.regs.occupied);
        self.plan.blocks[block].is_scanned = true;
        Ok(())
    }

    #[inline]
    fn scan_inst(&mut self, inst: Inst) -> Result<(), Error> {
        if let Some(stress) = &mut self.stress {
            stress.victims(self.regs.occupied).iter().for_each(|reg| self.evict(reg));
        }
        if self.analysis.liveness.insts[self.at as usize].is_plain && self.try_plain(inst).is_some()
        {
            return Ok(());
        }
        self.constrained(inst).map_err(|cause| cause.at(inst))
    }

    #[inline]
    fn note_use(&mut self, value: Value, next: u32) {
        let plan = &mut self.plan.values[value];
        (plan.next, plan.touched) = (next, self.turn);
    }

    /// The current instruction writes `value` to `reg`, whose old value is dead or saved.
    #[inline(always)]
    fn define(&mut self, value: Value, reg: Reg) {
        self.moves.written = self.moves.written.with(reg);
        self.vacate(reg.into());
        let plan = &mut self.plan.values[value];
        plan.birth = Birth::Reg { reg, before: self.at + 1 };
        plan.touched = self.turn;
        if plan.next != NEVER {
            self.seat(value, reg, true);
            self.affinity.suggest(value, reg);
        }
    }

    #[inline]
    fn record_seats(&mut self, regs: RegSet) -> Range<u32> {
        let start = self.plan.seats.len() as u32;
        let Registers { dirty, .. } = self.regs;
        let seat = |reg| Seat {
            value: self.regs.holder(reg),
            reg,
            is_dirty: dirty.contains(reg),
            is_revoked: false,
        };
        self.plan.seats.extend(regs.iter().map(seat));
        start..self.plan.seats.len() as u32
    }
}

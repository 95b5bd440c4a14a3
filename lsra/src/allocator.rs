//! The entry point, and the order of the phases.

use crate::analysis::{Affinity, Analysis};
use crate::moves::Moves;
use crate::resolve::{Resolver, Scanned};
use crate::roots::RootFinder;
use crate::scan::{Context, Plan};
use crate::stress::Stress;
use crate::{Allocation, Error, GcKind, Program, RegisterFile};

/// With more values than this, each phase frees its tables for the next to use the memory.
const HUGE: usize = 25_000;

/// How hard the allocator tries.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Effort {
    /// Skips the heuristics that take a pass of their own: those for loops, for values that live
    /// through whole blocks, and for the places of stores and of the moves of edges.
    Low,
    /// Uses every heuristic.
    #[default]
    Full,
}

/// Settings for one allocation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// How hard to try.
    pub effort: Effort,
    /// A seed for bad but correct choices: few registers, forced spills, reversed or random heuristics.
    pub stress: Option<u64>,
}

/// The allocator and its buffers. Keep one for each thread, and reuse it.
#[derive(Default)]
pub struct Allocator {
    analysis: Analysis,
    affinity: Affinity,
    plan: Plan,
    moves: Moves,
    resolver: Resolver,
    move_kinds: Vec<Option<GcKind>>,
    root_finder: RootFinder,
    allocation: Allocation,
}

impl Allocator {
    /// Allocates registers for a function. The result does not depend on earlier runs.
    ///
    /// # Errors
    ///
    /// If the program breaks a rule of [`Program`], or an instruction cannot be satisfied.
    pub fn run(
        &mut self,
        program: &impl Program,
        registers: &RegisterFile<'_>,
        options: Options,
    ) -> Result<&Allocation, Error> {
        let Self { analysis, affinity, plan, moves, resolver, move_kinds, root_finder, allocation } =
            self;
        let (effort, is_huge) = (options.effort, program.num_values() > HUGE);
        analysis.run(program, registers, effort, affinity, is_huge)?;

        moves.reset(registers);
        let (locations, stress) = (&mut allocation.locations, options.stress.map(Stress::new));
        plan.scan(Context {
            program,
            file: registers,
            analysis,
            affinity,
            moves,
            locations,
            stress,
        })?;

        resolver.assign_slots(&Scanned { program, analysis, plan, effort }, affinity);
        if is_huge {
            (analysis.uses, *affinity) = Default::default();
        }
        resolver.decide(&Scanned { program, analysis, plan, effort }, moves, allocation)?;
        if is_huge {
            plan.release_seats();
        }
        let scanned = Scanned { program, analysis, plan, effort };
        resolver.write(&scanned, moves, allocation, move_kinds);
        if is_huge {
            (analysis.cfg, analysis.liveness.sets, *plan, *moves, *resolver) = Default::default();
        }
        root_finder.run(program, &analysis.liveness, move_kinds, allocation);
        std::mem::swap(&mut allocation.first_operand, &mut analysis.liveness.first_operand);
        if is_huge {
            (*analysis, *root_finder) = Default::default();
        }
        Ok(allocation)
    }

    /// The result of the last run. It is meaningless if that run failed.
    pub fn allocation(&self) -> &Allocation {
        &self.allocation
    }
}

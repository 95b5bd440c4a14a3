//! What the scan knows before it starts. Malformed programs are refused here.

mod affinity;
mod cfg;
mod liveness;
mod loops;
mod shape;
mod uses;

pub(crate) use affinity::{Affinity, Wish};
pub(crate) use cfg::Cfg;
pub(crate) use liveness::Liveness;
pub(crate) use loops::{Loop, Loops};
pub(crate) use uses::{NEVER, UseNote, Uses};

use crate::{Effort, Error, Program, RegisterFile};

#[derive(Default)]
pub(crate) struct Analysis {
    pub(crate) cfg: Cfg,
    pub(crate) liveness: Liveness,
    pub(crate) loops: Loops,
    pub(crate) uses: Uses,
}

impl Analysis {
    /// `affinity` is apart because the scan goes on updating it.
    pub(crate) fn run(
        &mut self,
        program: &impl Program,
        registers: &RegisterFile<'_>,
        effort: Effort,
        affinity: &mut Affinity,
        is_huge: bool,
    ) -> Result<(), Error> {
        self.cfg.build(program)?;
        self.liveness.compute(program, registers, &self.cfg)?;
        if is_huge {
            self.liveness.release_solver();
        }
        affinity.reset(program.num_values(), registers);
        self.uses.compute(program, &self.cfg, &self.liveness, affinity);
        match effort {
            Effort::Low => self.loops.clear(),
            Effort::Full => {
                affinity.cross_blocks(&self.liveness, |block| self.uses.claimed(block));
                self.loops.find(program, &self.cfg, &self.uses);
            }
        }
        affinity.finish();
        Ok(())
    }
}

//! Rootwise as a contestant: from unmorphed IR to code and encoded maps.

use anyhow::{Context, Result};
use rootwise::{Compiler, Interruptible, Opt, Options, Target};

use crate::measure::{Contestant, Sample, contest, timed};
use crate::workloads::Workload;

pub struct Rootwise<'a> {
    pub compiler: Compiler,
    workload: &'a Workload,
}

impl<'a> Rootwise<'a> {
    pub fn new(workload: &'a Workload, options: Options) -> Self {
        Self { compiler: Compiler::new(options), workload }
    }

    pub fn at(workload: &'a Workload, opt: Opt) -> Self {
        let mut options = Options::default();
        (options.target, options.opt) = (Target::X64, opt);
        Self::new(workload, options)
    }
}

/// What verifying adds to a compilation at `full`, over that compilation: for partially
/// interruptible code, and for fully interruptible code.
pub fn cost_of_verifying(workload: &Workload, target: Target) -> Result<[f64; 2]> {
    let cost = |interruptible| -> Result<f64> {
        let mut options = Options::default();
        (options.target, options.interruptible) = (target, interruptible);
        let mut plain = Rootwise::new(workload, options);
        options.verify = true;
        let [plain, verified] = contest([&mut plain, &mut Rootwise::new(workload, options)])?;
        Ok(verified.time.saturating_sub(plain.time).div_duration_f64(plain.time))
    };
    Ok([cost(Interruptible::Partial)?, cost(Interruptible::Full)?])
}

impl Contestant for Rootwise<'_> {
    fn sample(&mut self) -> Result<Sample> {
        let Workload { name, functions, host } = self.workload;
        let mut sample = Sample::default();
        for function in functions {
            let code = timed(&mut sample.time, || self.compiler.compile(function, host));
            sample.code_bytes += code.with_context(|| name.clone())?.bytes.len();
        }
        Ok(sample)
    }
}

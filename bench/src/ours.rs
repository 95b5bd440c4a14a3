//! Rootwise as a contestant: from IR as it was built to code and encoded maps.

use anyhow::{Context, Result};
use rootwise::{Compiler, Opt, Options, Target};

use crate::measure::{Contestant, Sample, timed};
use crate::workloads::Workload;

pub fn options(target: Target, opt: Opt) -> Options {
    let mut options = Options::default();
    (options.target, options.opt) = (target, opt);
    options
}

pub struct Rootwise<'a> {
    pub compiler: Compiler,
    workload: &'a Workload,
}

impl<'a> Rootwise<'a> {
    pub fn new(workload: &'a Workload, options: Options) -> Self {
        Self { compiler: Compiler::new(options), workload }
    }

    pub fn at(workload: &'a Workload, opt: Opt) -> Self {
        Self::new(workload, options(Target::X64, opt))
    }
}

impl Contestant for Rootwise<'_> {
    fn sample(&mut self) -> Result<Sample> {
        let Workload { name, module, host, .. } = self.workload;
        let mut sample = Sample::default();
        for function in &module.functions {
            let code = timed(&mut sample.time, || self.compiler.compile(function, host));
            sample.code_bytes += code.with_context(|| name.clone())?.bytes.len();
        }
        Ok(sample)
    }
}

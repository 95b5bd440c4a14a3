//! Rootwise as a contestant: from unmorphed IR to code and encoded maps.

use anyhow::{Context, Result};
use rootwise::{Compiler, Opt, Options};

use crate::measure::{Contestant, Sample, timed};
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
        options.opt = opt;
        Self::new(workload, options)
    }

    /// At `full` with the verifier on. If that rejects the workload, says why and leaves it off.
    pub fn verifying(workload: &'a Workload) -> (Self, bool) {
        let mut options = Options::default();
        options.verify = true;
        let mut verifying = Self::new(workload, options);
        match verifying.sample() {
            Ok(_) => (verifying, true),
            Err(error) => {
                let error = format!("{error:#}");
                eprintln!("not verified: {}", error.lines().next().unwrap_or_default());
                (Self::at(workload, Opt::Full), false)
            }
        }
    }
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

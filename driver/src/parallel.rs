//! Compiling a module on several threads.
//!
//! A function's code depends only on it, the host and the options, so it does not matter which
//! thread takes which function. Each takes the next that is left, which balances them.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use rayon::prelude::*;
use rootwise_ir::Module;
use rootwise_ir::host::Host;

use crate::{Code, CompileError, Compiler, Options, Pass};

/// Keeps a [`Compiler`] for each thread of the current [`rayon`] pool, and gives the same results
/// as one of them would alone.
///
/// That pool is the global one, with a thread for each processor unless `RAYON_NUM_THREADS` says
/// otherwise, or the one in whose `install` it is called.
#[derive(Debug)]
pub struct ParallelCompiler {
    options: Options,
    compilers: Vec<Compiler>,
}

impl ParallelCompiler {
    /// A compiler with these settings.
    pub fn new(options: Options) -> Self {
        Self { options, compilers: Vec::new() }
    }

    /// The code of each function of `module`, in order, or the error of the first that has one.
    pub fn compile_module(
        &mut self,
        module: &Module,
        host: &(dyn Host + Sync),
    ) -> Result<Vec<Code>, CompileError> {
        self.compile_each(module, host).collect()
    }

    /// Compiles every function of `module`, and then gives the code or the error of each, in order.
    pub fn compile_each(
        &mut self,
        module: &Module,
        host: &(dyn Host + Sync),
    ) -> impl Iterator<Item = Result<Code, CompileError>> + use<> {
        let threads = rayon::current_num_threads().min(module.functions.len());
        if self.compilers.len() < threads {
            self.compilers.resize_with(threads, || Compiler::new(self.options));
        }
        let taken = AtomicUsize::new(0);
        let take = || {
            let index = taken.fetch_add(1, Ordering::Relaxed);
            Some((index, module.functions.get(index)?))
        };
        let mut results: Vec<_> = (self.compilers[..threads].par_iter_mut().with_max_len(1))
            .flat_map_iter(|compiler| {
                std::iter::from_fn(take)
                    .map(|(index, function)| (index, compiler.compile(function, host)))
            })
            .collect();
        results.sort_by_cached_key(|&(index, _)| index);
        results.into_iter().map(|(_, result)| result)
    }

    /// As [`Compiler::timings`], summed over the threads.
    pub fn timings(&self) -> impl Iterator<Item = (&'static Pass, Duration)> + use<> {
        let mut totals = [Duration::ZERO; Pass::ALL.len()];
        for compiler in &self.compilers {
            totals.iter_mut().zip(compiler.timings()).for_each(|(total, (_, time))| *total += time);
        }
        Pass::ALL.iter().zip(totals)
    }
}

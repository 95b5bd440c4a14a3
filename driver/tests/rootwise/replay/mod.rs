//! Recording compilations, and replaying them.

mod command;
mod damage;
mod library;

use std::path::Path;

use rootwise::ir::Module;
use rootwise::record::{Recorded, Recorder, Recording};
use rootwise::reference::ReferenceHost;
use rootwise::{Compiler, Options};

use crate::support::runtime;

fn record(recorder: &Recorder, module: &Module, options: Options) {
    let (host, mut compiler) =
        (ReferenceHost::new(module, &runtime(None)).unwrap(), Compiler::new(options));
    for function in &module.functions {
        let witness = recorder.witness(function, options, &host);
        compiler.compile(function, &witness).unwrap();
        witness.finish().unwrap();
    }
}

fn read_all(path: &Path) -> Vec<Recorded> {
    Recording::open(path).unwrap().collect::<Result<_, _>>().unwrap()
}

fn names(path: &Path) -> Vec<String> {
    read_all(path).iter().map(|recorded| recorded.function().name().to_string()).collect()
}

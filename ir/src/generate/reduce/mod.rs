//! Shrinking a failing program, by editing its text.
//!
//! An edit need not be right. The parser rejects what is invalid, the interpreter what faults or
//! does not end, and the caller what no longer fails. What remains is printed afresh, which drops
//! unreachable blocks and unused declarations, and is kept if it is shorter.

mod edits;

use super::Generator;
use super::prune::prune;
use crate::{Module, text};

impl Generator {
    /// Gives a smaller module for which `fails` still holds, or else `module` as it is.
    ///
    /// `fails` sees only modules that are valid, and that [`evaluate`](Self::evaluate) runs to a
    /// return or an uncaught exception. It is asked some hundreds of times.
    pub fn reduce(self, module: &Module, fails: impl FnMut(&Module) -> bool) -> Module {
        let mut reducer =
            Reducer { generator: self, best: module.clone(), lines: lines(module), fails };
        loop {
            let before = size(&reducer.lines);
            reducer.remove_stretches();
            reducer.edit_each_line();
            if size(&reducer.lines) == before {
                return reducer.best;
            }
        }
    }
}

struct Reducer<F> {
    generator: Generator,
    best: Module,
    /// The text of `best`.
    lines: Vec<String>,
    fails: F,
}

/// Both passes go from the end, so that a value's uses are gone before its definition is tried.
impl<F: FnMut(&Module) -> bool> Reducer<F> {
    fn remove_stretches(&mut self) {
        let mut length = self.lines.len();
        while length > 1 {
            length /= 2;
            let mut end = self.lines.len();
            while end > 0 {
                let start = end.saturating_sub(length);
                self.attempt(edits::remove_instructions(&self.lines, start..end));
                end = start.min(self.lines.len());
            }
        }
    }

    fn edit_each_line(&mut self) {
        let mut index = self.lines.len();
        while index > 0 {
            index -= 1;
            while index < self.lines.len()
                && edits::at_line(&self.lines, index).into_iter().any(|edited| self.attempt(edited))
            {
            }
        }
    }

    /// Takes `source` as the best so far, if it is.
    fn attempt(&mut self, source: String) -> bool {
        // A function remembers the symbols of its dropped blocks until it is read again.
        let reread = text::parse(&source).and_then(|module| text::parse(&module.to_string()));
        let Ok(mut module) = reread else { return false };
        prune(&mut module);
        let lines = lines(&module);
        let is_better = size(&lines) < size(&self.lines)
            && self.generator.evaluate(&module).is_ok()
            && (self.fails)(&module);
        if is_better {
            (self.best, self.lines) = (module, lines);
        }
        is_better
    }
}

fn lines(module: &Module) -> Vec<String> {
    module.to_string().lines().map(str::to_owned).collect()
}

/// Fewer lines are better, then fewer operands, then fewer bytes.
fn size(lines: &[String]) -> (usize, usize, usize) {
    let commas = lines.iter().map(|line| line.matches(',').count()).sum();
    (lines.len(), commas, lines.iter().map(String::len).sum())
}

//! One program through every check, and the report if it fails one.

use rootwise::ir::Module;
use rootwise::reference::{GcStress, ReferenceHost};
use rootwise::{CompileError, Compiler, Interruptible, Target};

use crate::Settings;
use crate::execute::{Compiled, Engine, Expected, MOST_STRESS, can_execute};
use crate::guard::{catch, isolate};

/// One way to test a program. Each compiles it with all the compiler's checks and the verifier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trial {
    /// No more than that. The code is often for a linker, which no other trial can run.
    Verify,
    /// Then it runs with a collection at every stopping place, and must match the interpreter.
    Stress,
    /// The same, under the ordinary collector.
    Run,
}

/// A failed trial.
#[derive(Clone, Debug)]
pub struct Finding {
    settings: Settings,
    trial: Trial,
    /// A first line that a reduced program must give too, and then the details.
    message: String,
}

impl Trial {
    /// The most that this build can do for `target`.
    pub fn all_for(target: Target) -> &'static [Self] {
        // Only stress has a step budget, so it goes first.
        if can_execute(target) { &[Self::Stress, Self::Run] } else { &[Self::Verify] }
    }

    /// Tests a program in this process.
    pub fn check(self, module: &Module, settings: Settings) -> Result<(), Finding> {
        let result = catch(|| self.attempt(module, settings));
        let result = result.unwrap_or_else(|panic| Err(format!("a panic\n{panic}")));
        result.map_err(|message| Finding { settings, trial: self, message })
    }

    /// Tests a program in another process, so that a crash or a hang is a finding too.
    pub fn check_apart(self, module: &Module, settings: Settings) -> Result<(), Finding> {
        let check = || self.check(module, settings).err().map(|found| found.message);
        let message = isolate(|| check().unwrap_or_default());
        let message = message.unwrap_or_else(|death| format!("a crash or a hang\n{death}"));
        if message.is_empty() { Ok(()) } else { Err(Finding { settings, trial: self, message }) }
    }

    fn attempt(self, module: &Module, settings: Settings) -> Result<(), String> {
        let stress = self.stress();
        let host = ReferenceHost::new(module, &settings.runtime(stress))
            .map_err(|error| format!("the host refuses the program\n{error}"))?;
        let host = if self.links(settings) { host.linked() } else { host };
        let code = Compiler::new(settings.compiler()).compile_module(module, &host);
        let code = code.map_err(|error| match error {
            CompileError::Holes { .. } => format!("the verifier finds a hole\n{error}"),
            CompileError::Unverifiable { .. } => format!("the verifier is lost\n{error}"),
            _ => format!("the compiler refuses the program\n{error}"),
        })?;
        if self != Self::Verify {
            Expected::of(module, &host)
                .map_err(|cause| format!("the program is faulty\n{cause}"))?
                .check(&Compiled { module, host: &host, code: &code, settings, stress })
                .map_err(|cause| format!("the code differs from the interpreter\n{cause}"))?;
        }
        Ok(())
    }

    fn links(self, settings: Settings) -> bool {
        self == Self::Verify && settings.is_linked()
    }

    fn stress(self) -> Option<GcStress> {
        (self == Self::Stress).then_some(MOST_STRESS)
    }

    fn command(self, settings: Settings) -> String {
        let options = settings.compiler();
        let run = match Engine::choose(options.target, self.stress()) {
            _ if self.links(settings) => {
                return "rootwise build reduced.rw -o reduced.o --verify".into();
            }
            _ if self == Self::Verify => return "rootwise verify reduced.rw".into(),
            Some(Engine::Native) => "rootwise run",
            _ => "cargo run -p rootwise-fuzz --features emulator --example emulate --",
        };
        let stress = match (self.stress(), options.interruptible) {
            (None, _) => "",
            (Some(GcStress::Instruction), Interruptible::Full) => " --gc-stress instruction",
            // The command's `instruction` mode would compile other, fully interruptible code.
            (Some(_), _) => " --gc-stress safepoint",
        };
        format!("{run} reduced.rw --verify{stress}")
    }
}

impl Finding {
    /// What kind of failure it is, in a line.
    pub fn summary(&self) -> &str {
        self.message.lines().next().unwrap_or_default()
    }

    /// Reduces the program that failed, and gives it as a `.rw` file whose comments say what goes
    /// wrong and how to repeat it.
    pub fn report(&self, module: &Module) -> String {
        let mut last = self.clone();
        let reduced = self.settings.generator().reduce(module, |smaller| {
            let found = self.trial.check_apart(smaller, self.settings).err();
            let same = found.filter(|found| found.summary() == self.summary());
            same.map(|found| last = found).is_some()
        });
        last.listing(&reduced)
    }

    fn listing(&self, module: &Module) -> String {
        let (command, settings) = (self.trial.command(self.settings), self.settings);
        let notes = format!(
            "{}\n\nSave this as reduced.rw, then:\n{command} --check-passes {settings}",
            self.message
        );
        let notes = notes.lines().map(|line| format!("# {line}").trim_end().to_owned() + "\n");
        format!("{}\n{module}", notes.collect::<String>())
    }
}

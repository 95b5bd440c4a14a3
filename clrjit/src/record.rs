//! `ROOTWISE_RECORD`: each compilation, for `rootwise replay`.

use std::io::{self, Write};
use std::sync::{LazyLock, Once};

use rootwise::Options;
use rootwise::ir::Function;
use rootwise::ir::host::Host;
use rootwise::record::{Error, Recorder};

use crate::settings::SETTINGS;

/// It holds nothing back, so the process may end at any moment; and a child may open the same file.
static RECORDER: LazyLock<Option<Recorder>> = LazyLock::new(|| {
    let recorder = Recorder::open(SETTINGS.record.as_ref()?).inspect_err(complain).ok()?;
    Some(recorder.enriching(SETTINGS.enrich))
});

/// Runs `compile` with a host that answers as `host` does. It must install the code too, since the
/// questions that enrich the recording come after it, and may change what the runtime says.
pub(crate) fn recording<T>(
    function: &Function,
    options: Options,
    host: &dyn Host,
    compile: impl FnOnce(&dyn Host) -> T,
) -> T {
    let Some(recorder) = &*RECORDER else { return compile(host) };
    let witness = recorder.witness(function, options, host);
    let outcome = compile(&witness);
    _ = witness.finish().inspect_err(complain);
    outcome
}

/// The program goes on without its recording.
fn complain(error: &Error) {
    static SAID: Once = Once::new();
    let Some(path) = &SETTINGS.record else { return };
    SAID.call_once(|| {
        _ = writeln!(io::stderr(), "rootwise: cannot record to {}: {error}", path.display());
    });
}

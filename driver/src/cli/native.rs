//! `rootwise run`: on this processor, or else a word on how.

use std::env;
use std::io::Write;

use rootwise::Target;
use rootwise::reference::GcStress;
use rootwise::runtime::vm::CAN_SINGLE_STEP;

use crate::arguments::Run;
use crate::exit::Exit;

const EMULATE: &str = "cargo run -p rootwise-fuzz --features emulator --example emulate --";

pub(crate) fn run(arguments: &Run, out: &mut (dyn Write + Send)) -> Result<(), Exit> {
    let (options, runtime) = arguments.options();
    match Target::HOST {
        _ if arguments.interpret => {}
        None => return Err(Exit::bad_input("compiled code cannot run here; use --interpret")),
        Some(host) if host != options.target => {
            return Err(emulate(&format!("this machine cannot run {} code", options.target)));
        }
        Some(_) if runtime.stress == Some(GcStress::Instruction) && !CAN_SINGLE_STEP => {
            return Err(emulate("this machine cannot stop at every instruction"));
        }
        Some(_) => {}
    }
    crate::run::run(arguments, out, |module, host, code, args, out| {
        cfg_select! {
            all(
                target_os = "linux",
                any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "riscv64")
            ) => {
                #[allow(unsafe_code, reason = "this is where compiled code is run")]
                // SAFETY: the code is this module's, for this host. Running a program that may be
                // faulty is what the user asked for, and the process has nothing else to protect.
                let outcome = unsafe { rootwise::reference::run(module, host, code, args, out) };
                outcome
            }
            _ => {
                _ = (module, host, code, args, out);
                unreachable!("only the interpreter runs where there is no host target")
            }
        }
    })
}

/// Refuses the run, and gives the command that emulates it.
fn emulate(cause: &str) -> Exit {
    // `emulate` takes whatever follows `rootwise run`.
    let words: Vec<_> =
        env::args_os().skip(2).map(|word| quoted(&word.to_string_lossy())).collect();
    Exit::bad_input(format!(
        "{cause}; in Rootwise's source tree, use `{EMULATE} {}`",
        words.join(" ")
    ))
}

/// A word that a POSIX shell reads back as it is.
fn quoted(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_=+,./:@".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

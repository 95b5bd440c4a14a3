//! Tiny: a dynamically typed language with closures and arrays, compiled as it is loaded, with a
//! moving collector of its own. `docs/tutorial.md` walks through it.
//!
//! Run it with `cargo run --example tiny -- driver/examples/tiny/primes.tiny`.

cfg_select! {
    target_os = "linux" => {
        mod compile;
        mod heap;
        mod host;
        mod machine;
        mod syntax;
        #[cfg(test)]
        mod tests;

        fn main() -> std::process::ExitCode {
            let run = || {
                let path = std::env::args_os().nth(1).ok_or("usage: tiny FILE")?;
                let mut options = rootwise::Options::default();
                options.verify = true;
                machine::run(&std::fs::read_to_string(path)?, options, 1 << 17, &mut std::io::stdout())
            };
            run().inspect_err(|error| eprintln!("error: {error}")).map_or(1, |()| 0).into()
        }
    }
    _ => {
        fn main() {
            eprintln!("compiled code runs only on Linux");
        }
    }
}

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

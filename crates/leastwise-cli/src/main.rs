//! The `leastwise` command.
//!
//! Each module imports only those after it in this list: `commands`, `run`, `model`,
//! `args`, `output`, `input`, `signals` and `failure`.

mod args;
mod commands;
mod failure;
mod input;
mod model;
mod output;
mod run;
mod signals;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    // The Parquet reader can panic on a damaged file, and other threads would wait for ever.
    std::panic::set_hook(Box::new(|panic| {
        let cause = panic.to_string().replace("panicked at", "at").replace('\n', " ");
        failure::note(format_args!("error: an input is damaged, or this is a bug ({cause})"));
        std::process::exit(1);
    }));
    let cli = args::Cli::try_parse().unwrap_or_else(|error| {
        // The message quotes the arguments, and in colour it could not be told from their own escapes.
        let is_plain = |argument: OsString| !argument.to_string_lossy().contains(char::is_control);
        if error.use_stderr() && !std::env::args_os().all(is_plain) {
            failure::note(error.to_string().trim_end());
            std::process::exit(error.exit_code());
        }
        error.exit()
    });
    let threads = cli.threads();
    commands::run(cli.command, threads)
        .map_or_else(failure::Failure::report, |()| ExitCode::SUCCESS)
}

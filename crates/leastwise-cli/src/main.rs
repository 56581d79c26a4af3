//! The `leastwise` command.
//!
//! Each module imports only those after it in this list: `commands`, `run`, `report`, `model`,
//! `args`, `output`, `input`, `signals` and `failure`.

mod args;
mod commands;
mod failure;
mod input;
mod model;
mod output;
mod report;
mod run;
mod signals;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    // The Parquet reader can panic on a damaged file, and other threads would wait for ever.
    std::panic::set_hook(Box::new(|panic| {
        let cause = panic.to_string().replace("panicked at", "at").replace('\n', " ");
        failure::note(format_args!("error: an input is damaged, or this is a bug ({cause})"));
        std::process::exit(1);
    }));
    let cli = args::Cli::parse();
    let threads = cli.threads();
    commands::run(cli.command, threads)
        .map_or_else(failure::Failure::report, |()| ExitCode::SUCCESS)
}

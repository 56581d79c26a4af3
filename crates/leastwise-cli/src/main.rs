//! The `leastwise` command.

mod args;
mod columns;
mod commands;
mod failure;
mod input;
mod learning;
mod model;
mod output;
mod report;
mod stream;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    commands::run(args::Cli::parse().command)
        .map_or_else(failure::Failure::report, |()| ExitCode::SUCCESS)
}

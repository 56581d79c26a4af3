//! The flags that say where results go.

use std::path::PathBuf;

use clap::Args;

#[derive(Args)]
pub struct OutputFlags {
    /// Leave the input's columns out
    #[arg(long)]
    pub drop_input: bool,
    /// Write to this CSV or .parquet file, not to standard output
    #[arg(short = 'o', long = "output", value_name = "FILE")]
    pub path: Option<PathBuf>,
}

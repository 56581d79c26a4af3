//! The flags that say where results go.

use std::path::{Path, PathBuf};

use clap::Args;

/// For any table of results.
#[derive(Args)]
pub struct SheetFlags {
    /// Write to this CSV or .parquet file, not to standard output
    #[arg(short = 'o', long = "output", value_name = "FILE")]
    path: Option<PathBuf>,
    /// In CSV, put no apostrophe before text that a spreadsheet would run, such as =1+1
    #[arg(long)]
    pub raw_text: bool,
}

impl SheetFlags {
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// The path's extension, in lower case.
    pub fn extension(&self) -> String {
        self.path().and_then(Path::extension).unwrap_or_default().to_string_lossy().to_lowercase()
    }

    pub fn is_parquet(&self) -> bool {
        matches!(&self.extension()[..], "parquet" | "pq")
    }
}

/// For a table with a row for each row of the input.
#[derive(Args)]
pub struct OutputFlags {
    /// Leave the input's columns out
    #[arg(long)]
    pub drop_input: bool,
    #[command(flatten)]
    pub sheet: SheetFlags,
}

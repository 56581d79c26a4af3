//! The flags that say how to read a file.

use clap::{Args, ValueEnum};

use super::cells::SPACES;
use super::numbers::Decimal;

/// What settles a file that could be read in more than one way.
#[derive(Args, Clone)]
#[command(next_help_heading = "Reading")]
pub struct Reading {
    /// A further marker of a missing value, beside an empty cell, NA, N/A, #N/A, NaN and null
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub missing: Vec<String>,
    /// What is between cells: one character, tab or spaces [default: worked out]
    #[arg(long, value_parser = separator)]
    pub separator: Option<u8>,
    /// The decimal mark [default: worked out]
    #[arg(long, value_enum)]
    pub decimal: Option<Decimal>,
    /// The line that the header is on [default: worked out]
    #[arg(long, value_name = "LINE", value_parser = clap::value_parser!(u64).range(1..))]
    pub header_line: Option<u64>,
    /// There is no header, and the columns are called 1, 2, 3, …
    #[arg(long, conflicts_with = "header_line")]
    pub no_header: bool,
    /// There is no header, and the columns are called this
    #[arg(long, value_delimiter = ',', value_name = "NAMES", conflicts_with = "header_line")]
    pub columns: Vec<String>,
    /// Each row starts with a name that has no heading, as R writes it
    #[arg(long)]
    pub row_names: bool,
    /// 01/02/2024 is in February
    #[arg(long, conflicts_with = "month_first")]
    pub day_first: bool,
    /// 01/02/2024 is in January
    #[arg(long)]
    pub month_first: bool,
    /// How times are written, as for strptime (%s for Unix seconds), or number
    #[arg(long, value_name = "FORMAT")]
    pub date_format: Option<String>,
    /// What to do with rows that are labelled Total [default: ask, if they add up]
    #[arg(long, value_enum)]
    pub totals: Option<TotalRows>,
    /// Leave out each row that cannot be read or learned, name it, and go on
    #[arg(long)]
    pub skip_bad_rows: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum TotalRows {
    Skip,
    Keep,
}

fn separator(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        b"space" | b"spaces" => Ok(SPACES),
        &[byte] if !b"\"\r\n".contains(&byte) => Ok(byte),
        _ => Err("give one character, tab or spaces"),
    }
}

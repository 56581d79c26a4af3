//! The flags that say how to read a file.

use clap::{Args, ValueEnum};
use jiff::tz::TimeZone;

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
    /// The line that the rows begin on [default: the first under the header that is no note]
    #[arg(long, value_name = "LINE", value_parser = clap::value_parser!(u64).range(1..))]
    pub first_line: Option<u64>,
    /// End each file's table above the first line that starts with this
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub stop_at: Vec<String>,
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
    /// The zone of the times that have none, such as Europe/Berlin
    #[arg(long, value_name = "ZONE", value_parser = TimeZone::get)]
    pub time_zone: Option<TimeZone>,
    /// Read each file from its last row to its first
    #[arg(long, conflicts_with = "keep_order")]
    pub reverse: bool,
    /// Take the rows as they stand, even if their dates run backwards
    #[arg(long)]
    pub keep_order: bool,
    /// What to do with lines that start with # and could be rows [default: ask]
    #[arg(long, value_enum)]
    pub comments: Option<SkipOrKeep>,
    /// What to do with rows that are labelled Total [default: ask, if they add up]
    #[arg(long, value_enum)]
    pub totals: Option<SkipOrKeep>,
    /// Leave out each row that cannot be read or learned, name it, and go on
    #[arg(long)]
    pub skip_bad_rows: bool,
}

impl Reading {
    /// A flag that was given and that only text has a use for.
    pub fn for_text_only(&self) -> Option<&'static str> {
        first_given([
            ("--separator", self.separator.is_some()),
            ("--header-line", self.header_line.is_some()),
            ("--first-line", self.first_line.is_some()),
            ("--stop-at", !self.stop_at.is_empty()),
            ("--row-names", self.row_names),
            ("--comments", self.comments.is_some()),
            ("--totals", self.totals.is_some()),
        ])
    }

    /// A flag that was given and that names the columns.
    pub fn for_names(&self) -> Option<&'static str> {
        first_given([("--no-header", self.no_header), ("--columns", !self.columns.is_empty())])
    }

    /// A flag that was given and that only a time column has a use for.
    pub fn for_times_only(&self) -> Option<&'static str> {
        first_given([
            ("--date-format", self.date_format.is_some()),
            ("--time-zone", self.time_zone.is_some()),
            ("--day-first", self.day_first),
            ("--month-first", self.month_first),
        ])
    }
}

fn first_given<const N: usize>(flags: [(&'static str, bool); N]) -> Option<&'static str> {
    flags.into_iter().find_map(|(flag, is_given)| is_given.then_some(flag))
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum SkipOrKeep {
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

//! Why a call was refused.

use core::fmt;

/// Why a call was refused. The model is as it was before the call.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Error {
    /// A setting is outside its range.
    Setting {
        /// The setting's name.
        name: &'static str,
        /// The value given.
        value: f64,
        /// What it has to be.
        expected: &'static str,
    },
    /// Settings, arguments or models that cannot be used together. The text says why.
    Incompatible(&'static str),
    /// An argument has the wrong size.
    Size {
        /// What was counted.
        what: &'static str,
        /// How many there should be.
        expected: usize,
        /// How many there are.
        actual: usize,
    },
    /// A value in the data cannot be used.
    Data {
        /// The row within the call, counted from 0.
        row: usize,
        /// The column.
        place: Place,
        /// What is wrong with it.
        fault: Fault,
    },
    /// The model would be larger than a stated limit.
    Limit {
        /// What was counted.
        what: &'static str,
        /// How many were asked for.
        asked: u64,
        /// The most allowed.
        limit: u64,
        /// The memory that would have been needed.
        bytes: f64,
    },
    /// Cancellation would have left too few correct digits. The text says where.
    Inaccurate(&'static str),
}

/// A column of the data. Indices count from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// A column of X.
    Feature(usize),
    /// A column of y.
    Target(usize),
    /// The row's weight.
    Weight,
    /// The row's time.
    Time,
}

/// What is wrong with a value.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Fault {
    /// It is infinite.
    Infinite,
    /// Its weighted square would overflow when summed.
    TooLarge {
        /// Its absolute value.
        value: f64,
        /// The largest that this row's weight allows.
        limit: f64,
    },
    /// A weight is below zero.
    Negative(f64),
    /// This target is missing while another of the row is not.
    PartlyMissing,
    /// A time is missing.
    Missing,
    /// A time is earlier than the one before it.
    Backwards {
        /// The time given.
        time: f64,
        /// The time before it.
        previous: f64,
    },
}

impl Error {
    /// Checks a size.
    ///
    /// # Errors
    /// [`Error::Size`], if the two counts differ.
    #[inline(always)]
    pub fn expect(what: &'static str, expected: usize, actual: usize) -> Result<(), Self> {
        if expected == actual { Ok(()) } else { Err(Self::Size { what, expected, actual }) }
    }

    /// Checks a setting.
    ///
    /// # Errors
    /// [`Error::Setting`], unless it `holds`.
    #[inline]
    pub fn require(
        holds: bool,
        name: &'static str,
        value: f64,
        expected: &'static str,
    ) -> Result<(), Self> {
        if holds { Ok(()) } else { Err(Self::Setting { name, value, expected }) }
    }

    /// The same error, for rows that came after `rows` others.
    #[must_use]
    pub fn after_rows(mut self, rows: usize) -> Self {
        if let Self::Data { row, .. } = &mut self {
            *row += rows;
        }
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Setting { name, value, expected } => {
                write!(f, "{name} must be {expected}, not {value:?}")
            }
            Self::Incompatible(why) | Self::Inaccurate(why) => f.write_str(why),
            Self::Size { what, expected, actual } => {
                write!(f, "wrong number of {what}: expected {expected}, got {actual}")
            }
            Self::Data { row, place, fault } => write!(f, "row {row}, {place}: {fault}"),
            Self::Limit { what, asked, limit, bytes } => {
                let gib = bytes / f64::from(1 << 30);
                write!(f, "{asked} {what} would need {gib:.1} GiB of memory; the limit is {limit}")
            }
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Feature(column) => write!(f, "column {column} of X"),
            Self::Target(column) => write!(f, "column {column} of y"),
            Self::Weight => f.write_str("weight"),
            Self::Time => f.write_str("time"),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Infinite => {
                f.write_str("the value is infinite. Correct it, or mark it as missing")
            }
            Self::TooLarge { value, limit } => write!(
                f,
                "a value of size {value:e} is too large to square and sum (the limit here is \
                 {limit:.0e}). Rescale the column, or mark the value as missing"
            ),
            Self::Negative(value) => {
                write!(f, "a weight cannot be negative, but this is {value:?}")
            }
            Self::PartlyMissing => f.write_str(
                "this target is missing but another in the row is not. The outputs of one model \
                 share their rows, so use Regression, which fits each target on its own rows",
            ),
            Self::Missing => f.write_str("every row needs a time"),
            Self::Backwards { time, previous } => {
                write!(f, "time goes backwards, from {previous} to {time}. Sort the rows by time")
            }
        }
    }
}

impl core::error::Error for Error {}

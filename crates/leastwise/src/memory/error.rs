//! Why a memory refused a call.

use std::{error, fmt};

use leastwise_core::Error;

use super::label::Label;

/// Why a memory refused a call. It is as it was before the call.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum MemoryError {
    /// A setting, a size or a limit.
    Argument(Error),
    /// A pattern cannot be used.
    Pattern {
        /// Its row, counted from 0, if the call had several.
        row: Option<usize>,
        /// What is wrong with it.
        flaw: Flaw,
    },
    /// A gaze position cannot be used.
    Position(Flaw),
    /// No pattern is stored under this label.
    Absent(Label),
}

/// What is wrong with a pattern or a position.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Flaw {
    /// It has no values.
    Empty,
    /// It has another number of values than the first one had.
    Length {
        /// How many it should have.
        expected: usize,
        /// How many it has.
        actual: usize,
    },
    /// A value is NaN or infinite, or in a position is too large to square.
    Value {
        /// Which value, counted from 0.
        column: usize,
        /// The value.
        value: f64,
    },
    /// Every value is 0.
    Zero,
    /// It is not to be normalised, and its length is outside 10^±30.
    Extreme,
}

impl Flaw {
    /// Checks that there are values, and as many as `expected` if that is known.
    #[inline]
    pub(super) fn check_length(values: &[f64], expected: Option<usize>) -> Result<(), Self> {
        match (expected, values.len()) {
            (Some(expected), actual) if actual != expected => {
                Err(Self::Length { expected, actual })
            }
            (_, 0) => Err(Self::Empty),
            _ => Ok(()),
        }
    }

    /// Checks that every value is a number no larger than `limit`.
    pub(super) fn check_values(values: &[f64], limit: f64) -> Result<(), Self> {
        let column = values.iter().position(|value| value.is_nan() || value.abs() > limit);
        column.map_or(Ok(()), |column| Err(Self::Value { column, value: values[column] }))
    }
}

impl MemoryError {
    /// The same error, for a pattern that came after `rows` others.
    #[must_use]
    pub fn after_rows(mut self, rows: usize) -> Self {
        if let Self::Pattern { row, .. } = &mut self {
            *row = Some(row.unwrap_or(0) + rows);
        }
        self
    }
}

impl From<Error> for MemoryError {
    fn from(error: Error) -> Self {
        Self::Argument(error)
    }
}

impl From<Flaw> for MemoryError {
    fn from(flaw: Flaw) -> Self {
        Self::Pattern { row: None, flaw }
    }
}

impl fmt::Display for MemoryError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Argument(error) => error.fmt(f),
            Self::Pattern { row: None, flaw } => write!(f, "the pattern {flaw}"),
            Self::Pattern { row: Some(row), flaw } => write!(f, "row {row}: the pattern {flaw}"),
            Self::Position(flaw) => write!(f, "the position {flaw}"),
            Self::Absent(Label::Text(text)) => write!(f, "the memory has no label {text:?}"),
            Self::Absent(number) => write!(f, "the memory has no label {number}"),
        }
    }
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Empty => f.write_str("is empty"),
            Self::Length { expected, actual } => {
                write!(f, "has the wrong length: expected {expected} values, got {actual}")
            }
            Self::Value { column, value } if value.is_finite() => {
                write!(f, "has {value:e} in column {column}, which is too large. Use larger units")
            }
            Self::Value { column, value } => {
                write!(f, "has {value} in column {column}; every value must be finite")
            }
            Self::Zero => f.write_str("is all zeros, so it has no direction to compare"),
            Self::Extreme => {
                f.write_str("has a length outside 1e-30 to 1e30. Rescale it, or leave normalize on")
            }
        }
    }
}

impl error::Error for MemoryError {}

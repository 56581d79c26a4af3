//! Half-lives, windows and delays as users write them.

use std::fmt;
use std::str::FromStr;

use jiff::{Span, SpanRelativeTo};
use leastwise_core::Window;

use crate::TableError;

/// A half-life, a window or a delay.
///
/// ```
/// use leastwise::Length;
///
/// assert_eq!("250".parse(), Ok(Length::Number(250.0)));
/// assert_eq!("1h30m".parse(), Ok(Length::Nanoseconds(5400e9)));
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Length {
    /// So many steps, or units of a numeric time column.
    Number(f64),
    /// A duration, for a time column of dates or datetimes. A day is 24 hours.
    Nanoseconds(f64),
}

impl Length {
    pub(crate) fn value(self) -> f64 {
        let (Self::Number(value) | Self::Nanoseconds(value)) = self;
        value
    }

    pub(crate) fn is_duration(&self) -> bool {
        matches!(self, Self::Nanoseconds(_))
    }

    /// The setting `name` as steps or as a span of time. A number is a span if rows have
    /// `numeric_times`.
    pub(crate) fn measure(self, name: &str, numeric_times: bool) -> Result<Window, TableError> {
        let expected = match self.value() {
            value if !(value > 0.0 && value.is_finite()) => "positive and finite",
            value if numeric_times || self.is_duration() => return Ok(Window::Span(value)),
            value if value.fract() == 0.0 => return Ok(Window::Steps(value as u64)),
            _ => "a whole number of steps",
        };
        Err(TableError::Usage(format!("{name} must be {expected}, not {self}")))
    }
}

impl From<f64> for Length {
    fn from(number: f64) -> Self {
        Self::Number(number)
    }
}

impl From<std::time::Duration> for Length {
    fn from(duration: std::time::Duration) -> Self {
        Self::Nanoseconds(duration.as_nanos() as f64)
    }
}

impl FromStr for Length {
    type Err = TableError;

    fn from_str(text: &str) -> Result<Self, TableError> {
        if let Ok(number) = text.trim().parse() {
            return Ok(Self::Number(number));
        }
        let refuse = |why| TableError::Usage(format!("{text:?} {why}"));
        let span: Span = text.trim().parse().map_err(|_| {
            refuse("is neither a number nor a duration such as 500ms, 90s, 15m, 1h30m, 60d or 2w")
        })?;
        let duration = span.to_duration(SpanRelativeTo::days_are_24_hours());
        duration.map(|duration| Self::Nanoseconds(duration.as_nanos() as f64)).map_err(|_| {
            refuse("has no fixed length, since months and years vary. Give it in days")
        })
    }
}

impl fmt::Display for Length {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const UNITS: [(f64, &str); 6] =
            [(86_400e9, "d"), (3600e9, "h"), (60e9, "m"), (1e9, "s"), (1e6, "ms"), (1e3, "us")];
        match *self {
            Self::Number(number) => number.fmt(f),
            Self::Nanoseconds(count) => {
                let mut units = UNITS.into_iter();
                let (unit, name) = units.find(|unit| count % unit.0 == 0.0).unwrap_or((1.0, "ns"));
                write!(f, "{}{name}", count / unit)
            }
        }
    }
}

//! Why a call on a table did not finish.

use std::fmt::{self, Display};

use leastwise_core::Error;

/// Why a call on a table did not finish. Unless it was interrupted, the model is as it was.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum TableError {
    /// The settings and the table's columns do not fit together. The text says how.
    Usage(String),
    /// One value cannot be used.
    Cell {
        /// The row within the call, counted from 0.
        row: usize,
        /// The column's name.
        column: String,
        /// What is wrong, and what to do.
        cause: String,
    },
    /// A loaded model was given rows at a group's last time, which it may have learned already.
    /// [`Regression::continue_step`](crate::Regression::continue_step) allows them.
    SameStep {
        /// The first such row, counted from 0.
        row: usize,
        /// The time column's name.
        column: String,
        /// The time and the group, in words.
        step: String,
    },
    /// A setting, a limit or an accuracy check of the fit itself.
    Refused(Error),
    /// The caller asked to stop, and the model has taken this many rows.
    Interrupted(usize),
}

impl TableError {
    /// The error for a column that is not among `names`, with the likely ones.
    pub fn no_column<'a>(name: &str, names: impl IntoIterator<Item = &'a str>) -> Self {
        let (names, wanted): (Vec<&str>, _) = (names.into_iter().collect(), name.to_lowercase());
        let likeness = |other: &str| strsim::jaro_winkler(&other.trim().to_lowercase(), &wanted);
        let mut likely: Vec<&str> =
            names.iter().copied().filter(|other| likeness(other) > 0.8).collect();
        likely.sort_by(|a, b| likeness(b).total_cmp(&likeness(a)));
        let hint = match likely[..] {
            [] => format!("The columns are {}", quoted(names)),
            [only] => format!("Did you mean {only:?}?"),
            _ => format!("Did you mean one of {}?", quoted(likely.into_iter().take(5))),
        };
        Self::Usage(format!("there is no column {name:?}. {hint}"))
    }

    /// The row that the error is about, if there is one.
    pub fn row(&self) -> Option<usize> {
        match self {
            Self::Cell { row, .. } | Self::SameStep { row, .. } => Some(*row),
            _ => None,
        }
    }

    pub(crate) fn cell(row: usize, column: &str, cause: impl Display) -> Self {
        Self::Cell { row, column: column.to_owned(), cause: cause.to_string() }
    }

    /// The same error, for a call that was given only these rows of a table.
    pub(crate) fn among(mut self, rows: &[usize]) -> Self {
        if let Self::Cell { row, .. } | Self::SameStep { row, .. } | Self::Interrupted(row) =
            &mut self
        {
            *row = rows[*row];
        }
        self
    }

    pub(crate) fn after_rows(mut self, rows: usize) -> Self {
        if let Self::Cell { row, .. } | Self::SameStep { row, .. } | Self::Interrupted(row) =
            &mut self
        {
            *row += rows;
        }
        self
    }
}

impl From<Error> for TableError {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

impl Display for TableError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Usage(message) => f.write_str(message),
            Self::Cell { row, column, cause } => write!(f, "row {row}, column {column:?}: {cause}"),
            Self::SameStep { row, column, step } => write!(
                f,
                "row {row}, column {column:?}: the saved model already has rows at {step}. If \
                 these are further rows of that step, and not the same ones, pass continue_step. \
                 To leave them out, pass skip_seen"
            ),
            Self::Refused(error) => error.fmt(f),
            Self::Interrupted(rows) => write!(f, "interrupted after {rows} rows"),
        }
    }
}

impl std::error::Error for TableError {}

/// Names in quotes with commas between, cut short if there are many. For messages.
pub fn quoted(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    const MOST: usize = 20;
    let mut names = names.into_iter().map(|name| format!("{:?}", name.as_ref()));
    let shown = names.by_ref().take(MOST).collect::<Vec<_>>().join(", ");
    match names.count() {
        0 if shown.is_empty() => "none".to_owned(),
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// The first name that comes a second time.
pub(crate) fn repeated<'a>(names: impl IntoIterator<Item = &'a String>) -> Option<&'a String> {
    let mut seen = foldhash::HashSet::default();
    names.into_iter().find(|name| !seen.insert(*name))
}

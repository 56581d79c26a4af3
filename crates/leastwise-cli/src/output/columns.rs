//! The columns of results that a command adds.

/// The most result values in a page, so that memory stays small however many columns they have.
const PAGE_VALUES: usize = 1 << 18;

/// A result column's name, and what it holds.
pub struct ResultColumn {
    pub name: String,
    pub kind: Kind,
}

impl ResultColumn {
    pub fn new(name: impl Into<String>, kind: Kind) -> Self {
        Self { name: name.into(), kind }
    }

    pub fn numbers(names: impl IntoIterator<Item = String>) -> Vec<Self> {
        names.into_iter().map(|name| Self::new(name, Kind::Number)).collect()
    }
}

/// The most rows in a page of so many result columns.
pub fn page_rows(columns: usize) -> usize {
    (PAGE_VALUES / columns.max(1)).max(1)
}

/// What a result column holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Number,
    Count,
    Text,
}

/// A result column's values. NaN is null.
pub enum Printed {
    Numbers(Vec<f64>),
    /// Numbers that have only single precision's digits.
    Singles(Vec<f64>),
    Counts(Vec<i64>),
    Texts(Vec<Option<String>>),
}

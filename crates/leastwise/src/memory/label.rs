//! What patterns are stored under, and what a query answers.

use std::fmt;
use std::sync::Arc;

/// The name of a place. The number 7 and the text "7" are different labels.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Label {
    /// An integer, such as the memory gives out itself.
    Number(i64),
    /// Any text.
    Text(Arc<str>),
}

impl From<i64> for Label {
    fn from(number: i64) -> Self {
        Self::Number(number)
    }
}

impl From<&str> for Label {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Label {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

/// The answer to a query.
#[derive(Clone, Debug, PartialEq)]
pub struct Match {
    /// The place, or `None` for unknown.
    pub label: Option<Label>,
    /// From 0 to 1, which is a stored pattern's. For unknown, the best that any pattern reached.
    /// A [`Tracker`](crate::Tracker)'s is the probability that its likeliest place is right.
    pub confidence: f64,
}

impl Match {
    /// The answer when there is nothing to compare with.
    pub(super) const NOTHING: Self = Self { label: None, confidence: 0.0 };
}

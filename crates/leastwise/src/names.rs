//! The names of a model's columns.

use std::borrow::Cow;

use leastwise_core::{Error, Shape};

/// The names of a model's columns. They label its summary and are saved with it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Names {
    /// A name for each feature, or none.
    pub features: Vec<String>,
    /// A name for each output, or none.
    pub targets: Vec<String>,
    /// The column that weights come from.
    pub weight: Option<String>,
    /// Whether the targets come as a table even if there is one, as in a NumPy array of shape (n,
    /// 1).
    pub target_table: bool,
}

impl Names {
    /// The terms' names: `intercept`, if there is one, and the features', which default to `x1`,
    /// `x2`, …
    pub fn terms(&self, shape: Shape) -> Vec<String> {
        let features = (0..shape.features)
            .map(|j| self.features.get(j).cloned().unwrap_or_else(|| format!("x{}", j + 1)));
        shape.intercept.then(|| "intercept".to_owned()).into_iter().chain(features).collect()
    }

    /// The outputs' names, which default to `y`, or to `y1`, `y2`, …
    pub fn outputs(&self, shape: Shape) -> Vec<String> {
        match shape.outputs {
            _ if !self.targets.is_empty() => self.targets.clone(),
            1 => vec!["y".to_owned()],
            outputs => (1..=outputs).map(|output| format!("y{output}")).collect(),
        }
    }

    /// Whether the two could be of the same columns.
    pub(crate) fn agree(&self, other: &Self) -> bool {
        let agree = |ours: &[String], theirs: &[String]| {
            ours.is_empty() || theirs.is_empty() || ours == theirs
        };
        agree(&self.features, &other.features) && agree(&self.targets, &other.targets)
    }

    pub(crate) fn check(&self, shape: Shape) -> Result<(), Error> {
        let lists = [
            ("feature names", &self.features, shape.features),
            ("target names", &self.targets, shape.outputs),
        ];
        let mut given = lists.into_iter().filter(|list| !list.1.is_empty());
        given.try_for_each(|(what, names, expected)| Error::expect(what, expected, names.len()))
    }
}

/// The text with what a terminal would obey written out, as JSON writes it. Line breaks and tabs stay.
///
/// ```
/// assert_eq!(leastwise::escaped("a\u{1b}[2J"), "a\\u001b[2J");
/// ```
pub fn escaped(text: &str) -> Cow<'_, str> {
    let is_obeyed = |c: char| {
        let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        reorders || (c.is_control() && c != '\n' && c != '\t')
    };
    if !text.contains(is_obeyed) {
        return text.into();
    }
    let shown =
        |c: char| if is_obeyed(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() };
    text.chars().map(shown).collect()
}

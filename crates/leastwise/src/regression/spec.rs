//! What a regression is asked to do.

use leastwise_core::MAX_COLUMNS;

use super::error::repeated;
use super::{Length, TableError};

/// The longest lag.
pub const MAX_LAG: usize = 1 << 20;

/// The columns and settings of a [`Regression`](crate::Regression). Those from `forgetting` on are
/// as in [`Settings`](crate::Settings).
///
/// ```
/// use leastwise::Spec;
///
/// let spec = Spec {
///     by: vec!["ticker".into()],
///     time: Some("date".into()),
///     half_life: Some("60d".parse()?),
///     ..Spec::new(&["ret"], &["mkt"])
/// };
/// # Ok::<(), leastwise::TableError>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Spec {
    /// The targets. Each is fitted on the rows that have it.
    pub y: Vec<String>,
    /// The features. `None` means every numeric column of the first table that has no other role.
    pub x: Option<Vec<String>>,
    /// The columns whose values say which group, and so which model, a row belongs to.
    pub by: Vec<String>,
    /// The column of times. Rows of a group that share one are a step.
    pub time: Option<String>,
    /// The column of row weights.
    pub weight: Option<String>,
    /// Further features: for each column named, its values so many rows earlier in the group.
    pub lags: Vec<(String, Vec<usize>)>,
    /// A row at time t informs predictions from t + delay on, aged from t. One step is no delay.
    pub delay: Option<Length>,
    /// Predictions are withheld until the group has learned this many rows of the target.
    pub min_rows: u64,
    /// The rows of a group in a step, where there is no time column.
    pub batch_size: usize,
    /// λ, for one step or one unit of a numeric time column.
    pub forgetting: Option<f64>,
    /// The same, as the length over which a weight halves.
    pub half_life: Option<Length>,
    /// Only the rows within this length of the latest count.
    pub window: Option<Length>,
    /// No value for 0, one for every feature, or one for each. Lags come after `x`.
    pub ridge: Vec<f64>,
    /// As `ridge`, or for each feature a value for each target.
    pub prior: Vec<f64>,
    /// Whether the ridge never fades.
    pub lasting_ridge: bool,
    /// Whether there is a constant term.
    pub intercept: bool,
    /// Whether the windup guard is on.
    pub guard: bool,
}

/// What a regression reads a column as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A feature, or the source of lags.
    Feature,
    /// A target.
    Target,
    /// The rows' weights.
    Weight,
    /// A part of the group key.
    Key,
    /// The rows' times.
    Time,
}

impl Spec {
    /// Plain least squares of `y` on `x` and an intercept, in one group.
    pub fn new(y: &[impl AsRef<str>], x: &[&str]) -> Self {
        Self {
            y: y.iter().map(|name| name.as_ref().to_owned()).collect(),
            x: Some(x.iter().map(|&name| name.to_owned()).collect()),
            by: Vec::new(),
            time: None,
            weight: None,
            lags: Vec::new(),
            delay: None,
            min_rows: 0,
            batch_size: 1,
            forgetting: None,
            half_life: None,
            window: None,
            ridge: Vec::new(),
            prior: Vec::new(),
            lasting_ridge: false,
            intercept: true,
            guard: true,
        }
    }

    /// Every column that is named, once for each of its roles.
    pub fn roles(&self) -> impl Iterator<Item = (&str, Role)> {
        let lists = [
            (&self.y[..], Role::Target),
            (self.x.as_deref().unwrap_or_default(), Role::Feature),
            (self.weight.as_slice(), Role::Weight),
            (&self.by, Role::Key),
            (self.time.as_slice(), Role::Time),
        ];
        let named =
            lists.into_iter().flat_map(|(names, role)| names.iter().map(move |n| (n, role)));
        named
            .chain(self.lags.iter().map(|(name, _)| (name, Role::Feature)))
            .map(|(name, role)| (name.as_str(), role))
    }

    /// The features' names: `x`, and then the lags, such as `u_lag2`.
    pub fn features(&self) -> Vec<String> {
        let lagged = self
            .lags
            .iter()
            .flat_map(|(name, lags)| lags.iter().map(move |lag| format!("{name}_lag{lag}")));
        self.x.iter().flatten().cloned().chain(lagged).collect()
    }

    /// The shortest lag of any target.
    pub(super) fn shortest_target_lag(&self) -> Option<usize> {
        let of_targets = self.lags.iter().filter(|(name, _)| self.y.contains(name));
        of_targets.flat_map(|(_, lags)| lags).copied().min()
    }

    /// Checks what does not depend on the table.
    pub(super) fn check(&self) -> Result<(), TableError> {
        let refuse = |why: &str| Err(TableError::Usage(why.to_owned()));
        let lags = || self.lags.iter().flat_map(|(_, lags)| lags);
        if self.y.is_empty() {
            return refuse("y must name at least one column");
        } else if lags().count() > MAX_COLUMNS || lags().any(|&lag| lag > MAX_LAG) {
            return refuse(&format!("there can be {MAX_COLUMNS} lags, each at most {MAX_LAG}"));
        } else if self.shortest_target_lag() == Some(0) {
            return refuse("lag 0 of a target is the target itself; its lags start at 1");
        } else if self.delay.is_some() && self.x.is_none() {
            return refuse("with a delay, give x: other columns may be known late too");
        } else if self.batch_size == 0 {
            return refuse("batch_size must be at least 1");
        } else if self.batch_size > 1 && self.time.is_some() {
            return refuse(
                "give time or batch_size, not both: rows that share a time are one step",
            );
        } else if self.batch_size > 1 && !self.lags.is_empty() {
            return refuse("lags need one row a step, so they do not go with batch_size");
        }
        let features = self.features();
        if let Some(name) = repeated(features.iter().chain(&self.y)) {
            refuse(&format!("the column {name:?} is given twice among x, y and the lags"))
        } else if let Some(name) = repeated(self.by.iter().chain(&self.y).chain(&self.time)) {
            refuse(&format!("the column {name:?} is given twice among y, by and time"))
        } else if self.intercept && features.iter().any(|name| name == "intercept") {
            refuse(
                "a feature is named \"intercept\", like the constant term. Rename it, or turn the \
                 intercept off",
            )
        } else {
            Ok(())
        }
    }
}

//! The table of settings, and the names of the columns and terms that they make.
//!
//! A new setting is a row of the table below. The compiler then asks for its part in the functions
//! that destructure [`Spec`] or [`Config`](crate::Config) in full.

use super::setting::settings;
use super::value::Field;
use super::{Bound, Change, Form, Lag, Length, Scope, Setting, SettingValue};
use crate::table_error::TableError;

/// The longest lag.
pub const MAX_LAG: usize = 1 << 20;
/// The most levels of a categorical column.
pub const MAX_LEVELS: usize = 1000;

settings! {
    /// The columns and settings of a [`Regression`](crate::Regression). Those that an
    /// [`Rls`](crate::Rls) has too are as in [`Settings`].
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
        y: Vec<String> = Vec::new() => Form::Columns, Columns, Fixed,
            "The columns to predict [default: a saved model's]";
        /// The features. `None` means every numeric column of the first table that has no other
        /// role.
        x: Option<Vec<String>> = None => Form::Columns, Columns, Fixed,
            "The columns to predict from, or '' for none [default: a saved model's, or every other \
             numeric column]";
        /// The columns whose values say which group, and so which model, a row belongs to.
        by: Vec<String> = Vec::new() => Form::Columns, Columns, Fixed,
            "Fit a model for each value of these columns";
        /// The columns that say whose history a row belongs to. Lags, forecasts and `reveal` go by
        /// them. `None` means `by`, and no columns mean the whole table.
        series: Option<Vec<String>> = None => Form::Columns, Table, Fixed,
            "Take lags within each value of these columns, or with '' from the whole table \
             [default: --by]";
        /// The column of times. Rows of a group that share one are a step.
        time: Option<String> = None => Form::Column, Columns, Fixed,
            "The column of numbers, dates or datetimes, or its parts, as in Date,Time. A group's rows \
             that share a time are one step";
        /// The spacing of the times. With it, lags count periods, so an absent row is a missing
        /// one, and a forecast always knows its times.
        period: Option<Length> = None => Form::Length, Table, Fixed,
            "The spacing of the times, such as 1h, or a number for a numeric --time. Lags then \
             count periods and not rows";
        /// The column of row weights.
        weight: Option<String> = None => Form::Column, Columns, Fixed,
            "The column of row weights";
        /// Further features: for each column named, its values in earlier rows of the group.
        lags: Vec<(String, Vec<Lag>)> = Vec::new() => Form::Lags, Table, Fixed,
            "Further features: y:2 is lags 1 and 2 of y; u:0-3 is a range, and u:0+3+4 or y:1h+24h \
             a list";
        /// Further features: for each column named, a dummy for each level. With an intercept, the
        /// first level is the base and has none. Levels that are not given come from the rows.
        categorical: Vec<(String, Vec<String>)> = Vec::new() => Form::Levels, Table, Fixed,
            "Further features: a dummy for each value of these columns. day:Mon+Tue+Wed declares \
             the values, the base first";
        /// Linear equations in the terms' names, which the coefficients satisfy exactly.
        constraints: Vec<String> = Vec::new() => Form::Equations, Table, Fixed,
            "Linear equations that the coefficients satisfy, such as 'a + b = 1'";
        /// The end of every result column's name.
        suffix: String = String::new() => Form::Text, Table, Free,
            "End every result column's name with this";
        /// A row at time t informs predictions from t + delay on, aged from t. One step is no
        /// delay.
        delay: Option<Length> = None => Form::Length, Table, Fixed,
            "How long after its row a target becomes known. One step is no delay";
        /// How far ahead to predict, in periods or else in steps, in ascending order. Each has a fit.
        horizon: Vec<usize> = Vec::new() => Form::Horizons, Table, Fixed,
            "Predict this far ahead, with a fit for each horizon: 24 is 1 to 24, and 1,6,24 or 24-24 \
             are only those. It counts periods, or else steps";
        /// A fit of fewer rows than this gives no results.
        min_rows: u64 = 0 => Form::Count { least: 0 }, Table, Fixed,
            "Give no results from a fit of fewer rows than this [default: 0]";
        /// The rows of a group in a step, where there is no time column.
        batch_size: usize = 1 => Form::Count { least: 1 }, Table, Fixed,
            "The rows in a step. No row of a step sees another [default: 1]";
        /// λ, for one step or one unit of a numeric time column.
        forgetting: Option<f64> = None => Form::Number, Model, Fixed,
            "The forgetting factor λ: the weight that old rows keep over one step, or over one \
             unit of a numeric --time. Above 0 and at most 1 [default: 1]";
        /// The same, as the length over which a weight halves.
        half_life: Option<Length> = None => Form::Length, Model, Fixed,
            "The length over which a row's weight halves, or auto to mix several by how each has \
             done. To give the factor λ instead, use --forgetting\n\n\
             A length is a number of steps, or of units of a numeric --time. With dates it may \
             also be a duration such as 90s or 60d.";
        /// Terms that have shorter half-lives than the model's, in the same unit. For arrays, a
        /// feature's name is its number.
        drift: Vec<(String, Length)> = Vec::new() => Form::HalfLives, Model, Fixed,
            "Give some terms a shorter half-life than the model's, as in amps:5 or intercept:2h";
        /// Only the rows within this length of the latest count.
        window: Option<Length> = None => Form::Length, Model, Fixed,
            "Count only the rows within this length of the latest";
        /// No value for 0, one for every feature, or one for each. Lags come after `x`.
        ridge: Vec<f64> = Vec::new() => Form::Numbers, Model, Fixed,
            "The ridge penalty: one value, or one for each feature. It fades like a row \
             [default: 0]";
        /// As `ridge`, or for each feature a value for each target.
        prior: Vec<f64> = Vec::new() => Form::Numbers, Model, Fixed,
            "The coefficients that the ridge pulls towards: one value, or for each feature one for \
             each of -y";
        /// Whether the ridge never fades.
        lasting_ridge: bool = false => Form::Flag, Model, Fixed,
            "Never fade the ridge";
        /// Limits for the coefficients.
        bounds: Vec<Bound> = Vec::new() => Form::Bounds, Model, Free,
            "Limits for the features' coefficients: 0:1, or 0: for one side. Give one, or one for \
             each feature, or name the terms, as in a:0:1";
        /// The weight of the coefficients' absolute values, on scikit-learn's scale.
        lasso: f64 = 0.0 => Form::Number, Model, Free,
            "The lasso's penalty, on scikit-learn's scale. It sets weak coefficients to 0 \
             [default: 0]";
        /// Whether there is a constant term.
        intercept: bool = true => Form::Flag, Model, Fixed,
            "Fit no constant term";
        /// Whether the windup guard is on.
        guard: bool = true => Form::Flag, Model, Fixed,
            "Go on forgetting what is known about an input while it lies idle";
        /// Whether a prediction is withheld if it is far outside anything seen, and the fit is
        /// unsure of it.
        withhold: bool = true => Form::Flag, Model, Free,
            "Give every prediction, even one that is far outside anything seen and that the fit is \
             unsure of";
        /// Whether a row that misses by far is given less weight.
        robust: bool = false => Form::Flag, Model, Fixed,
            "Give less weight to a row that misses by far";
        /// The share of targets that intervals hold, if they come from the model's own errors.
        coverage: Option<f64> = None => Form::Number, Model, Fixed,
            "Take intervals from the model's own errors, so that they hold this share of the \
             targets [default: 0.95 with --half-life auto or --drift]";
        /// `"classical"`, `"hc"` or `"hac"`. `None` is `"hac"` with a delay or `hac_lags`, and
        /// otherwise classical.
        cov_type: Option<String> = None => Form::Word, Model, Fixed,
            "What standard errors allow for: hc for unequal noise, hac for correlated errors too, \
             or classical for neither [default: hac with a --delay, otherwise classical]";
        /// How far apart errors may be correlated, for `"hac"`. `None` is twice the delay.
        hac_lags: Option<Length> = None => Form::Length, Model, Fixed,
            "How far apart errors may be correlated, for --cov-type hac [default: twice the delay]";
    }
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
    /// The source of dummies.
    Category,
    /// The rows' times.
    Time,
    /// A part of the key of a series.
    Series,
}

impl Setting {
    /// The row of the table with this name.
    ///
    /// ```
    /// use leastwise::{Form, Setting};
    ///
    /// assert_eq!(Setting::named("window").map(|setting| setting.form), Some(Form::Length));
    /// ```
    pub fn named(name: &str) -> Option<&'static Self> {
        Spec::SETTINGS.iter().find(|setting| setting.name == name)
    }
}

impl Spec {
    /// Plain least squares of `y` on `x` and an intercept, in one group.
    pub fn new(y: &[impl AsRef<str>], x: &[&str]) -> Self {
        Self {
            y: y.iter().map(|name| name.as_ref().to_owned()).collect(),
            x: Some(x.iter().map(|&name| name.to_owned()).collect()),
            ..Self::default()
        }
    }

    /// Every column that is named, once for each of its roles.
    pub fn roles(&self) -> impl Iterator<Item = (&str, Role)> {
        let lists = [
            (&self.y[..], Role::Target),
            (self.x.as_deref().unwrap_or_default(), Role::Feature),
            (self.weight.as_slice(), Role::Weight),
            (&self.by, Role::Key),
            (self.series.as_deref().unwrap_or_default(), Role::Series),
            (self.time.as_slice(), Role::Time),
        ];
        let named =
            lists.into_iter().flat_map(|(names, role)| names.iter().map(move |n| (n, role)));
        named
            .chain(self.lags.iter().map(|(name, _)| (name, Role::Feature)))
            .chain(self.categorical.iter().map(|(name, _)| (name, Role::Category)))
            .map(|(name, role)| (name.as_str(), role))
    }

    /// The features' names: `x`, then the lags, such as `u_lag2`, the dummies, such as
    /// `hour[7]`, and then the slopes of levels, such as `temp:hour[7]`.
    pub fn features(&self) -> Vec<String> {
        let dummies = self.categorical.iter().flat_map(|(name, levels)| {
            levels.iter().skip(self.intercept.into()).map(move |level| format!("{name}[{level}]"))
        });
        let (x, slopes) = self.x_columns();
        let slopes = slopes.iter().flat_map(|slopes| {
            let (name, levels) = &self.categorical[slopes.categorical];
            let levels = levels.iter().skip(slopes.first_level);
            levels.map(move |level| format!("{}:{name}[{level}]", slopes.column.name))
        });
        x.into_iter()
            .map(|column| column.name)
            .chain(self.lag_names())
            .chain(dummies)
            .chain(slopes)
            .collect()
    }

    /// The names of the features that are lags.
    pub(crate) fn lag_names(&self) -> impl Iterator<Item = String> {
        let columns = self.lags.iter();
        columns.flat_map(|(name, lags)| lags.iter().map(move |lag| format!("{name}_lag{lag}")))
    }

    /// Whether some categorical column has no levels yet, so that the terms are not known.
    pub fn has_open_levels(&self) -> bool {
        self.categorical.iter().any(|(_, levels)| levels.is_empty())
    }

    /// Whether there are constraints, and nothing else that weighs on the terms that they name. Each
    /// equation is then solved for a term, which is substituted out of the rows before they are learned.
    pub(crate) fn substitutes(&self) -> bool {
        let has_ridge = || self.ridge.iter().chain(&self.prior).any(|&value| value != 0.0);
        let is_plain = self.bounds.is_empty() && self.lasso == 0.0 && !self.is_adaptive();
        !self.constraints.is_empty() && is_plain && !has_ridge()
    }

    /// As [`Config::is_adaptive`](crate::Config::is_adaptive).
    pub fn is_adaptive(&self) -> bool {
        self.half_life == Some(Length::Auto) || !self.drift.is_empty()
    }

    /// How often `y` names each target.
    pub(crate) fn copies_of_targets(&self) -> usize {
        self.tried.copies()
    }

    /// Every lag of a target.
    pub(crate) fn target_lags(&self) -> impl Iterator<Item = &Lag> {
        self.lags.iter().filter(|(name, _)| self.y.contains(name)).flat_map(|(_, lags)| lags)
    }

    /// The shortest lag of any target, among those that count rows.
    pub(crate) fn shortest_target_lag(&self) -> Option<usize> {
        self.target_lags().filter_map(Lag::rows).min()
    }
}

//! A regression's settings once its first table has shown the features and the kind of time.

use std::sync::{Arc, OnceLock};

use indexmap::IndexSet;
use jiff::tz::TimeZone;
use leastwise_core::{Config, Drift, Settings, Shape, UNBOUNDED, Window, check_bounds};

use super::constraints::{Constraints, independent};
use super::lengths::{Reach, check_unit, counts_dates, distance, lag_lengths, period};
use super::table::levels::Categories;
use super::table::times::TimeKind;
use super::table::zone;
use super::{Length, Spec, Table, TableError};
use crate::model::{Distance, Model, Queue, Stepping, Time};
use crate::restricted::Restrictions;
use crate::settings::{Formula, Slopes};
use crate::{Lag, Names, Role};

type ColumnPlaces = IndexSet<String, foldhash::fast::RandomState>;

/// Which [part](super::parts) of a regression a plan is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    Whole,
    /// Its groups are the series. They give lags in place of results, and their models are only clocks.
    Series {
        has_horizons: bool,
        is_pooled: bool,
    },
    /// The fits at one horizon, which take the lags as plain columns.
    Fits {
        pools_series: bool,
    },
}

#[derive(Clone, Debug)]
pub(crate) struct Plan {
    /// Its `x` is filled in, and so are the levels that have been seen.
    pub spec: Spec,
    pub time: Option<TimeKind>,
    /// Where days and months are counted. It is UTC unless the times have a zone.
    pub zone: TimeZone,
    /// For each column of `by`, `categorical` and `series` in turn, whether it first came as numbers.
    pub numeric_keys: Vec<bool>,
    /// Those of the user's terms.
    pub names: Names,
    /// The columns that are made for terms.
    pub formulas: Vec<(Formula, Role)>,
    /// The columns that `x` stands for. The last are not features, but have these `slopes`.
    pub x_columns: Vec<String>,
    pub slopes: Vec<Slopes>,
    /// With these, the models are of fewer terms.
    pub constraints: Option<Constraints>,
    /// Bounds, the lasso, and any constraints that go with those or with a ridge.
    pub restrictions: Option<Arc<Restrictions>>,
    pub config: Config,
    pub delay: Option<Distance>,
    pub period: Option<Distance>,
    /// For each column that has lags, how far back each goes.
    pub lags: Vec<Vec<Reach>>,
    /// The longest lag in rows or periods. A lag that is a duration counts as 1.
    pub depth: usize,
    /// Whether some lag goes by the times.
    pub has_timed_lags: bool,
    /// A missing lag is bridged from no further back than the longest of these.
    pub bridge_limits: Vec<Reach>,
    pub part: Part,
    /// Whether its models leave the ridge out, to be merged into earlier ones.
    pub is_stretch: bool,
    window: Option<Distance>,
    drift: Vec<Drift>,
    ridges: Vec<f64>,
    prior: Vec<f64>,
    plain_places: OnceLock<Option<ColumnPlaces>>,
}

impl Plan {
    pub fn for_table(spec: &Spec, table: &Table<'_>) -> Result<Self, TableError> {
        let spec = &spec.clone().for_columns(&Vec::from_iter(table.own_names()))?;
        let others = || {
            let time_parts = spec.time.iter().flat_map(|time| time.split(','));
            let inputs = spec.inputs();
            let roles = inputs.iter().map(|role| &*role.0).chain(table.made_names());
            let taken: Vec<&str> =
                roles.chain(time_parts).chain([Table::WEIGHTS, Table::OFFSETS]).collect();
            table.numeric_names().filter(|name| !taken.contains(name)).map(String::from).collect()
        };
        let mut spec = Spec { x: Some(spec.x.clone().unwrap_or_else(others)), ..spec.clone() };
        let time = spec.time.as_ref().map(|name| TimeKind::of(table, name));
        let keys =
            key_columns(&spec).map(|name| table.get(name).map(|column| column.has_numeric_keys()));
        let time = time.transpose()?;
        let numeric_keys: Vec<bool> = keys.collect::<Result<_, _>>()?;
        // Without an intercept, the first levels may be the only terms.
        for (name, levels) in spec.categorical.iter_mut().filter(|(_, levels)| levels.is_empty()) {
            Categories::read(table, name, &[], false)?.extend(levels)?;
        }
        if table.rows() == 0 && spec.has_open_levels() {
            return Ok(Self { time, ..Self::ahead_of_rows(spec)? });
        }
        let zone = match spec.time.as_ref().filter(|_| time == Some(TimeKind::Zoned)) {
            Some(name) if counts_dates(&spec) => zone::of_column(table, name)?,
            Some(name) => zone::of_column(table, name).unwrap_or(TimeZone::UTC),
            None => TimeZone::UTC,
        };
        Self::new(spec, time, zone, numeric_keys)
    }

    /// The plan that `spec` would have made of this one's first table.
    pub fn with_spec(&self, spec: &Spec) -> Result<Self, TableError> {
        let mut spec = Spec { x: spec.x.clone().or_else(|| self.spec.x.clone()), ..spec.clone() };
        spec.own_names.clone_from(&self.spec.own_names);
        for ((_, levels), (_, seen)) in spec.categorical.iter_mut().zip(&self.spec.categorical) {
            if levels.is_empty() {
                levels.clone_from(seen);
            }
        }
        self.for_same_table(spec)
    }

    fn for_same_table(&self, spec: Spec) -> Result<Self, TableError> {
        Self::new(spec, self.time, self.zone.clone(), self.numeric_keys.clone())
    }

    /// The values of the categorical column with this number.
    pub fn categories<'a>(
        &'a self,
        table: &Table<'a>,
        index: usize,
    ) -> Result<Categories<'a>, TableError> {
        let (name, levels) = &self.spec.categorical[index];
        Categories::read(table, name, levels, self.numeric_keys[self.spec.by.len() + index])
    }

    /// The plan with the levels that a table brings, if it brings any. `given` says which are
    /// declared.
    pub fn with_levels_of(
        &self,
        given: &Spec,
        table: &Table<'_>,
    ) -> Result<Option<Self>, TableError> {
        if !given.has_open_levels() {
            return Ok(None);
        }
        let mut spec = self.spec.clone();
        for (index, (_, levels)) in spec.categorical.iter_mut().enumerate() {
            if given.categorical[index].1.is_empty() {
                self.categories(table, index)?.extend(levels)?;
            }
        }
        let has_grown = spec.categorical != self.spec.categorical;
        has_grown.then(|| self.for_same_table(spec)).transpose()
    }

    pub fn without_delay(&self) -> Self {
        Self { delay: None, ..self.clone() }
    }

    /// For each feature of a plan that has further levels, its place in this one.
    pub fn features_in(&self, wider: &Self) -> Vec<Option<usize>> {
        let mut ours = self.names.features.iter().enumerate().peekable();
        let place = |name| ours.next_if(|(_, own)| *own == name).map(|(place, _)| place);
        wider.names.features.iter().map(place).collect()
    }

    /// The plan for the likeliest table. It checks all that can be checked before there is one.
    pub fn likely(spec: &Spec) -> Result<Self, TableError> {
        spec.check()?;
        let lengths = [spec.half_life, spec.window, spec.delay, spec.hac_lags, spec.period];
        let is_dated =
            lengths.iter().flatten().any(Length::is_duration) || lag_lengths(spec).next().is_some();
        let is_dated = is_dated || spec.fades_by_duration();
        let time =
            spec.time.as_ref().map(|_| if is_dated { TimeKind::Naive } else { TimeKind::Number });
        let mut likely = spec.clone();
        if spec.x.is_none() {
            likely.ridge = spec.ridge.iter().copied().reduce(f64::min).into_iter().collect();
            (likely.intercept, likely.prior) = (true, Vec::new());
            likely.drift = spec.likely_drift();
        }
        likely.intercept |= spec.has_open_levels();
        if spec.x.is_none() || spec.has_open_levels() {
            // Which terms there are is not known yet.
            spec.bounds.iter().try_for_each(|bound| check_bounds((bound.low, bound.high)))?;
            likely.bounds.clear();
        }
        Self::new(likely, time, TimeZone::UTC, vec![false; key_columns(spec).count()])
    }

    /// A plan that only holds `spec` until there are rows, which may yet bring its first term.
    pub fn ahead_of_rows(spec: Spec) -> Result<Self, TableError> {
        let likely = Self::likely(&spec)?;
        Ok(Self { spec, ..likely })
    }

    pub fn new(
        spec: Spec,
        time: Option<TimeKind>,
        zone: TimeZone,
        numeric_keys: Vec<bool>,
    ) -> Result<Self, TableError> {
        spec.check()?;
        let names = Names {
            features: spec.features(),
            targets: spec.y.clone(),
            weight: spec.weight.clone(),
            target_table: false,
        };
        let outputs = spec.y.len();
        let named = Shape { features: names.features.len(), outputs, intercept: spec.intercept };
        let constraints = spec
            .substitutes()
            .then(|| Constraints::new(&spec.constraints, &names.terms(named), named))
            .transpose()?;
        let Shape { features, intercept, .. } =
            constraints.as_ref().map_or(named, |constraints| constraints.fitted);
        lag_lengths(&spec).try_for_each(|length| check_unit("a lag", length, time))?;
        let lengths =
            [("half_life", spec.half_life), ("window", spec.window), ("hac_lags", spec.hac_lags)];
        let delay = spec.wait().filter(|delay| delay.value() != 0.0);
        for (name, length) in lengths.into_iter().chain([("period", spec.period), ("delay", delay)])
        {
            length.map_or(Ok(()), |length| check_unit(name, length, time))?;
        }
        spec.drift.iter().try_for_each(|&(_, length)| check_unit("drift", length, time))?;
        let drift = spec.named_drift(&names.features)?;
        let numeric_times = time == Some(TimeKind::Number);
        // The shape is checked before anything of its size is made.
        let settings =
            spec.model_settings::<f64>(features, outputs, numeric_times)?.intercept(intercept);
        let settings = settings.bounds(bounds_mark(&spec)).drift(&drift);
        let least_ridge = spec.ridge.iter().copied().reduce(f64::min);
        let config = settings.ridge(least_ridge.unwrap_or(0.0)).config()?;
        let restrict = || {
            let terms = &names.terms(named);
            let equations = independent(&spec.constraints, terms)?;
            let restrictions = Restrictions::new(&config, spec.term_bounds(terms)?, equations)?;
            Ok::<_, TableError>(restrictions.trying(&spec.tried))
        };
        let is_solved_apart = config.is_restricted() || !spec.tried.ridges.is_empty();
        let restrictions = is_solved_apart.then(restrict).transpose()?;
        let ridges = match spec.ridge[..] {
            [] => vec![0.0; features],
            [ridge] => vec![ridge; features],
            _ => spec.ridge.clone(),
        };
        let prior = match spec.prior[..] {
            [prior] => vec![prior; features * outputs],
            _ if spec.prior.len() == features => {
                spec.prior.iter().flat_map(|&prior| std::iter::repeat_n(prior, outputs)).collect()
            }
            _ => spec.prior.clone(),
        };
        let measure = |name, length| distance(name, length, numeric_times, &zone);
        let period = spec.period.map(|length| period(length, numeric_times, &zone)).transpose()?;
        let counts_units = numeric_times && !spec.waits_for_steps();
        let delay = delay.map(|delay| distance("delay", delay, counts_units, &zone)).transpose()?;
        let reach = |lag: &Lag| match (lag, &period) {
            (&Lag::Rows(count @ 1..), Some(_)) => Ok(Reach::Periods(count as i64)),
            (&Lag::Rows(count), _) => Ok(Reach::Rows(count)),
            (Lag::Duration { written, .. }, _) => {
                measure("a lag", written.parse()?).map(Reach::Duration)
            }
        };
        let reaches = spec.lags.iter().map(|(_, lags)| lags.iter().map(reach).collect());
        let reaches: Vec<Vec<Reach>> = reaches.collect::<Result<_, _>>()?;
        if let (Some(Distance::Steps(2..)), Some(_)) = (&delay, spec.target_lags().next())
            && spec.splits_series()
        {
            return Err(TableError::Usage(
                "when by splits a series, a delay in steps counts those of a fit, and lags count \
                 those of the series. Give the delay as a length of time"
                    .into(),
            ));
        }
        if let (&Some(Distance::Steps(steps)), Some(lag)) = (&delay, spec.shortest_target_lag())
            && spec.horizon.is_empty()
            && (lag as u64) < steps.saturating_mul(spec.batch_size as u64)
        {
            let rows = match spec.batch_size {
                1 => String::new(),
                size => format!(" of {size} rows each"),
            };
            return Err(TableError::Usage(format!(
                "lag {lag} of a target is shorter than the delay of {steps} steps{rows}, so it would \
                 not be known yet"
            )));
        }
        let step_is_row = spec.batch_size == 1
            && (spec.time.is_none() || (!spec.lags.is_empty() && !spec.pools_series()));
        if let (true, Some(Window::Steps(steps))) = (step_is_row, config.window)
            && spec.min_rows > steps
        {
            return Err(TableError::Usage(format!(
                "min_rows is {}, but a window of {steps} rows never holds that many",
                spec.min_rows
            )));
        }
        let lags = spec.lags.iter().flat_map(|(_, lags)| lags);
        let (x, slopes) = spec.x_columns();
        let x = x.iter().chain(slopes.iter().map(|slopes| &slopes.column));
        let plan = Self {
            formulas: spec.formulas(),
            x_columns: x.map(|column| column.name.clone()).collect(),
            slopes,
            delay: delay.filter(|delay| *delay != Distance::Steps(1)),
            window: spec.window.map(|window| measure("window", window)).transpose()?,
            period,
            depth: lags.map(|lag| lag.rows().unwrap_or(1)).max().unwrap_or(0),
            has_timed_lags: reaches.iter().flatten().any(|reach| !matches!(reach, Reach::Rows(_))),
            bridge_limits: reaches.concat(),
            part: Part::Whole,
            lags: reaches,
            zone,
            constraints,
            restrictions,
            spec,
            time,
            numeric_keys,
            names,
            config,
            is_stretch: false,
            drift,
            ridges,
            prior,
            plain_places: OnceLock::new(),
        };
        plan.settings().config()?;
        Queue::<f64>::new(&plan.config, None)?;
        Ok(plan)
    }

    fn settings(&self) -> Settings<'_, f64> {
        let Shape { features, outputs, intercept } = self.shape();
        let numeric_times = self.time == Some(TimeKind::Number);
        let settings = self.spec.model_settings(features, outputs, numeric_times);
        let settings = settings
            .expect("the lengths have been checked")
            .intercept(intercept)
            .bounds(bounds_mark(&self.spec))
            .drift(&self.drift)
            .ridges(&self.ridges);
        if self.prior.is_empty() { settings } else { settings.prior(&self.prior) }
    }

    /// A model of every target that has seen no rows.
    pub fn model(&self) -> Model<f64> {
        let mut model = Model::new(&self.settings(), self.delay.clone())
            .expect("the settings have been checked");
        self.window.iter().for_each(|window| model.measure_window(window));
        let is_dated = matches!(self.time, Some(TimeKind::Naive | TimeKind::Zoned));
        model.clock.ages_by_steps = is_dated && !self.spec.fades_by_duration();
        model.min_rows = self.spec.min_rows;
        model.restrictions.clone_from(&self.restrictions);
        if self.is_stretch {
            model.start_without_ridge();
        }
        model
    }

    /// The shape of the models.
    #[inline]
    pub fn shape(&self) -> Shape {
        self.config.shape
    }

    /// The shape in the user's terms, which is wider if there are constraints.
    #[inline]
    pub fn named_shape(&self) -> Shape {
        Shape {
            features: self.names.features.len(),
            intercept: self.spec.intercept,
            ..self.shape()
        }
    }

    /// The same plan for a [`Part::Series`], whose models have no features.
    pub fn into_series(mut self, part: Part) -> Self {
        (self.config.shape.features, self.ridges, self.part) = (0, Vec::new(), part);
        self
    }

    #[inline]
    pub fn is_series(&self) -> bool {
        matches!(self.part, Part::Series { .. })
    }

    /// Whether its groups are series that horizons are counted in.
    #[inline]
    pub fn counts_horizons(&self) -> bool {
        matches!(self.part, Part::Series { has_horizons: true, .. })
    }

    /// Whether its groups take the rows of several series, and must tell them apart.
    #[inline]
    pub fn pools_series(&self) -> bool {
        self.part == Part::Fits { pools_series: true }
    }

    /// Whether a group can have only one row at a time.
    #[inline]
    pub fn has_single_rows(&self) -> bool {
        self.depth > 0 || matches!(self.part, Part::Series { is_pooled: true, .. })
    }

    /// The names of the features and then the targets, if a model takes those columns as they are,
    /// and at once.
    pub fn plain_places(&self) -> Option<&ColumnPlaces> {
        let find = || {
            let Spec { y, time, lags, categorical, .. } = &self.spec;
            let features = &self.names.features;
            let has_dated_trend = self.time != Some(TimeKind::Number)
                && time.as_ref().is_some_and(|name| features.contains(name));
            let is_plain = lags.is_empty()
                && categorical.is_empty()
                && self.constraints.is_none()
                && self.delay.is_none()
                && !has_dated_trend;
            is_plain.then(|| features.iter().chain(y).cloned().collect())
        };
        self.plain_places.get_or_init(find).as_ref()
    }

    /// How rows with these times, of which there are none without a time column, form steps.
    #[inline]
    pub fn stepping<'a>(&self, times: &'a [Time]) -> Stepping<'a> {
        match self.time {
            Some(_) => Stepping::ByExactTime(times),
            None => Stepping::Batches(self.spec.batch_size),
        }
    }

    /// Every lag of a target, as it was given and as it is measured.
    pub fn target_lags(&self) -> impl Iterator<Item = (&Lag, &Reach)> {
        let columns = self.spec.lags.iter().zip(&self.lags);
        let targets = columns.filter(|((name, _), _)| self.spec.y.contains(name));
        targets.flat_map(|((_, lags), reaches)| lags.iter().zip(reaches))
    }

    /// Whether a group holds rows that its next ones depend on.
    pub fn carries_rows(&self) -> bool {
        self.config.window.is_some() || self.depth > 0 || self.delay.is_some() || self.is_series()
    }

    /// Whether the parts of a table can be learned apart, and merged to exactly what one pass would
    /// have learned.
    pub fn merges_exactly(&self) -> bool {
        self.config.merges_exactly() && self.spec_in_effect().merges_exactly()
    }

    /// Whether groups of the two can be joined.
    pub fn matches(&self, other: &Self) -> bool {
        self.time == other.time
            && self.names.features == other.names.features
            && self.config.agrees_with(&other.config)
            && self.spec_in_effect().agrees_with(&other.spec_in_effect())
    }

    /// The settings, with the ridge and the prior in full, and without a delay that delays nothing.
    fn spec_in_effect(&self) -> Spec {
        Spec {
            ridge: self.ridges.clone(),
            prior: self.prior.clone(),
            delay: self.delay.as_ref().and(self.spec.delay),
            ..self.spec.clone()
        }
    }
}

/// The columns whose values are matched by meaning, in the order of [`Plan::numeric_keys`].
pub(super) fn key_columns(spec: &Spec) -> impl Iterator<Item = &String> {
    let categorical = spec.categorical.iter().map(|(name, _)| name);
    spec.by.iter().chain(categorical).chain(spec.series.iter().flatten())
}

/// What tells an engine's settings that there are bounds or equations. The restrictions have their values.
fn bounds_mark(spec: &Spec) -> &'static [(f64, f64)] {
    let has_equations = !spec.constraints.is_empty() && !spec.substitutes();
    if has_equations || !spec.bounds.is_empty() { &[UNBOUNDED] } else { &[] }
}

//! A regression's settings once its first table has shown the features and the kind of time.

use leastwise_core::{Config, Settings, Shape, Window};

use super::times::TimeKind;
use super::{Length, Spec, Table, TableError};
use crate::Names;
use crate::rls::{Model, Queue, Stepping, Time};

#[derive(Clone, Debug)]
pub(super) struct Plan {
    /// Its `x` is filled in.
    pub spec: Spec,
    pub time: Option<TimeKind>,
    /// For each `by` column, whether it first came as numbers.
    pub numeric_keys: Vec<bool>,
    pub names: Names,
    pub config: Config,
    pub delay: Option<Window>,
    /// The longest lag.
    pub depth: usize,
    /// Whether its models leave the ridge out, to be merged into earlier ones.
    pub is_stretch: bool,
    ridges: Vec<f64>,
    prior: Vec<f64>,
}

impl Plan {
    pub fn for_table(spec: &Spec, table: &Table<'_>) -> Result<Self, TableError> {
        let others = || {
            let names = table.numeric_names();
            names
                .filter(|name| spec.roles().all(|role| role.0 != *name))
                .map(String::from)
                .collect()
        };
        let spec = Spec { x: Some(spec.x.clone().unwrap_or_else(others)), ..spec.clone() };
        let time = spec.time.as_ref().map(|name| TimeKind::of(table, name));
        let keys =
            spec.by.iter().map(|name| table.get(name).map(|column| column.has_numeric_keys()));
        let (time, numeric_keys) = (time.transpose()?, keys.collect::<Result<_, _>>()?);
        Self::new(spec, time, numeric_keys)
    }

    /// The plan that `spec` would have made of this one's first table.
    pub fn with_spec(&self, spec: &Spec) -> Result<Self, TableError> {
        let spec = Spec { x: spec.x.clone().or_else(|| self.spec.x.clone()), ..spec.clone() };
        Self::new(spec, self.time, self.numeric_keys.clone())
    }

    /// The plan for the likeliest table. It checks all that can be checked before there is one.
    pub fn likely(spec: &Spec) -> Result<Self, TableError> {
        spec.check()?;
        let lengths = [spec.half_life, spec.window, spec.delay];
        let is_dated = lengths.iter().flatten().any(Length::is_duration);
        let time =
            spec.time.as_ref().map(|_| if is_dated { TimeKind::Naive } else { TimeKind::Number });
        let mut likely = spec.clone();
        if spec.x.is_none() {
            likely.ridge = spec.ridge.iter().copied().reduce(f64::min).into_iter().collect();
            (likely.intercept, likely.prior) = (true, Vec::new());
        }
        Self::new(likely, time, Vec::new())
    }

    pub fn new(
        spec: Spec,
        time: Option<TimeKind>,
        numeric_keys: Vec<bool>,
    ) -> Result<Self, TableError> {
        spec.check()?;
        let names = Names {
            features: spec.features(),
            targets: spec.y.clone(),
            weight: spec.weight.clone(),
            target_table: false,
        };
        let (features, outputs) = (names.features.len(), spec.y.len());
        // The shape is checked before anything of its size is made.
        let shaped = Settings::<f64>::new(features).outputs(outputs).intercept(spec.intercept);
        let config = shaped.ridge(spec.ridge.first().copied().unwrap_or(0.0)).config()?;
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
        if let Some(half_life) = spec.half_life {
            check_unit("half_life", half_life, time)?;
        }
        let delay = spec.delay.filter(|delay| delay.value() != 0.0);
        let delay = delay.map(|delay| measure("delay", delay, time)).transpose()?;
        if let (Some(Window::Steps(steps)), Some(lag)) = (delay, spec.shortest_target_lag())
            && (lag as u64) < steps
        {
            return Err(TableError::Usage(format!(
                "lag {lag} of a target is shorter than the delay of {steps} steps, so it would not \
                 be known yet"
            )));
        }
        let mut plan = Self {
            delay: delay.filter(|&delay| delay != Window::Steps(1)),
            depth: spec.lags.iter().flat_map(|(_, lags)| lags).copied().max().unwrap_or(0),
            spec,
            time,
            numeric_keys,
            names,
            config,
            is_stretch: false,
            ridges,
            prior,
        };
        plan.config.window =
            plan.spec.window.map(|window| measure("window", window, time)).transpose()?;
        plan.config = plan.settings().config()?;
        Queue::<f64>::new(&plan.config)?;
        Ok(plan)
    }

    fn settings(&self) -> Settings<'_, f64> {
        let (spec, shape) = (&self.spec, self.shape());
        let mut settings = Settings::new(shape.features)
            .outputs(shape.outputs)
            .intercept(shape.intercept)
            .ridges(&self.ridges)
            .lasting_ridge(spec.lasting_ridge)
            .guard(spec.guard);
        settings = if self.prior.is_empty() { settings } else { settings.prior(&self.prior) };
        settings = spec.forgetting.map_or(settings, |forgetting| settings.forgetting(forgetting));
        settings = spec.half_life.map_or(settings, |length| settings.half_life(length.value()));
        self.config.window.map_or(settings, |window| settings.window(window))
    }

    /// A model of every target that has seen no rows.
    pub fn model(&self) -> Model<f64> {
        let mut model = Model::new(&self.settings()).expect("the settings have been checked");
        let is_dated = matches!(self.time, Some(TimeKind::Naive | TimeKind::Zoned));
        model.clock.ages_by_steps =
            is_dated && !self.spec.half_life.is_some_and(|length| length.is_duration());
        if self.is_stretch {
            model.start_stretch();
        }
        model
    }

    #[inline]
    pub fn shape(&self) -> Shape {
        self.config.shape
    }

    /// How rows with these times, of which there are none without a time column, form steps.
    #[inline]
    pub fn stepping<'a>(&self, times: &'a [Time]) -> Stepping<'a> {
        match self.time {
            Some(_) => Stepping::ByExactTime(times),
            None => Stepping::Batches(self.spec.batch_size),
        }
    }

    /// Whether a group holds rows that its next ones depend on.
    pub fn carries_rows(&self) -> bool {
        self.config.window.is_some() || self.depth > 0 || self.delay.is_some()
    }

    /// Whether groups of the two can be joined.
    pub fn matches(&self, other: &Self) -> bool {
        let facts = |plan: &Self| {
            let Spec { by, time, min_rows, batch_size, .. } = plan.spec.clone();
            let Config { shape, decay, lasting_ridge, guard, .. } = plan.config;
            let unit = plan.spec.half_life.is_some_and(|length| length.is_duration());
            let settings = (shape, decay, unit, lasting_ridge, guard, min_rows, batch_size);
            (plan.names.clone(), by, time, plan.time, settings, plan.ridges.clone())
        };
        let is_zero = |prior: &[f64]| prior.iter().all(|&value| value == 0.0);
        facts(self) == facts(other)
            && (self.prior == other.prior || (is_zero(&self.prior) && is_zero(&other.prior)))
    }
}

fn check_unit(name: &str, length: Length, time: Option<TimeKind>) -> Result<(), TableError> {
    let advice = match time {
        _ if !length.is_duration() => return Ok(()),
        Some(TimeKind::Naive | TimeKind::Zoned) => return Ok(()),
        Some(TimeKind::Number) => "The time column holds numbers, so give a number in its units",
        None => "Name one as the time, or give a number of steps",
    };
    Err(TableError::Usage(format!(
        "{name} is the duration {length}, which needs a column of dates or datetimes. {advice}"
    )))
}

/// A window or a delay, in steps or in time.
fn measure(name: &str, length: Length, time: Option<TimeKind>) -> Result<Window, TableError> {
    check_unit(name, length, time)?;
    let (value, is_span) = (length.value(), length.is_duration() || time == Some(TimeKind::Number));
    let expected = match value {
        _ if !(value > 0.0 && value.is_finite()) => "positive and finite",
        _ if is_span => return Ok(Window::Span(value)),
        _ if value.fract() == 0.0 => return Ok(Window::Steps(value as u64)),
        _ => "a whole number of steps",
    };
    Err(TableError::Usage(format!("{name} must be {expected}, not {length}")))
}

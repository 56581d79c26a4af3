//! Forecasting several steps ahead, with each prediction fed back as a lag.
//!
//! The error at horizon h has two parts, and both pass through the coefficients φ of the target's
//! own lags, each of which reaches back to a row s:
//!
//! ```text
//! noise        eₕ = εₕ + Σ φ·eₛ
//! estimation   gₕ·(θ − θ̂),  where  gₕ = xₕ + Σ φ·gₛ  is the forecast's gradient in θ
//! ```
//!
//! Both are 0 for rows that have been learned. Their variances widen the model's own one-step
//! interval, so its kind of standard errors and its quantile carry over.

use std::collections::VecDeque;

use leastwise_core::{Error, Matrix};

use super::check::Call;
use super::pass::{Pass, Proceed, Task};
use crate::model::Time;
use crate::regression::groups::group::{Group, Worker};
use crate::regression::groups::store::Slot;
use crate::regression::plan::Plan;
use crate::regression::rows::lags::LagHistory;
use crate::regression::rows::picks::Picks;
use crate::regression::rows::readings::Sink;
use crate::regression::rows::source::{Numbers, Purpose, Source, trend};
use crate::regression::table::keys::Members;
use crate::regression::table::times::Times;
use crate::regression::{Regression, Results, Table, TableError};
use crate::{Lag, Stat};

/// The most values in a forecast of so many steps.
const MAX_FORECAST: usize = 1 << 26;
/// The most forecast rows that a lag can span, for intervals. They take the square of it in memory.
const MAX_REACH: usize = 1 << 12;

impl Regression {
    /// Predicts each group's next `steps` steps, feeding each prediction back as a lag. The rows
    /// come a group after another, in the order of [`Regression::keys`].
    ///
    /// # Errors
    /// As [`Regression::forecast_steps`].
    pub fn forecast(&self, steps: usize) -> Result<Results, TableError> {
        self.forecast_steps(steps, &[])
    }

    /// As [`Regression::forecast`], with [`Stat::PredStd`] and [`Stat::Interval`] if they are asked
    /// for. [`Regression::timetable`] has the steps' times.
    ///
    /// # Errors
    /// Unless every feature is a lag of a target or the time, and the times are regular where they
    /// are needed; or if the result would exceed 2²⁶ values.
    pub fn forecast_steps(&self, steps: usize, stats: &[Stat]) -> Result<Results, TableError> {
        let mut forecaster = self.forecaster(stats)?;
        let plan = forecaster.plan;
        let spec = &plan.spec;
        let x = spec.x.as_deref().unwrap_or_default();
        let inputs = x.iter().filter(|name| spec.time.as_ref() != Some(name));
        let lagged = spec.lags.iter().map(|(name, _)| name).filter(|name| !spec.y.contains(name));
        if let Some(name) =
            inputs.chain(lagged).chain(spec.categorical.iter().map(|(name, _)| name)).next()
        {
            return Err(TableError::Usage(format!(
                "{name:?} is not known ahead, so a number of steps is not enough for a forecast. Give \
                 the rows to come, with their inputs"
            )));
        }
        let rows = self.slots.len().saturating_mul(steps);
        if rows.saturating_mul(forecaster.names.len()) > MAX_FORECAST {
            return Err(TableError::Usage(format!(
                "a forecast can have at most {MAX_FORECAST} values"
            )));
        }
        let times = match !x.is_empty() || plan.has_timed_lags {
            true => self.regular_times(steps)?,
            false => Vec::new(),
        };
        let days = |kind| times.iter().map(|&time| trend(kind, time)).collect();
        let unknown = vec![f64::NAN; rows];
        let source = Source {
            rows,
            x: x.iter()
                .zip(plan.time)
                .map(|(name, kind)| Numbers { name, values: days(kind) })
                .collect(),
            lagged: spec
                .lags
                .iter()
                .map(|(name, _)| Numbers { name, values: unknown[..].into() })
                .collect(),
            levels: Vec::new(),
            y: Vec::new(),
            weight: None,
            times: plan.has_timed_lags.then(|| Times::Parsed(times.clone())),
            keys: Vec::new(),
        };
        let members = Members {
            ids: (0..rows).map(|row| (row / steps) as u32).collect(),
            firsts: (0..self.slots.len()).map(|group| (group * steps) as u32).collect(),
        };
        let known: Vec<_> = (0..self.slots.len()).map(Some).collect();
        forecaster.run(&source, &members, &known, &mut || true)
    }

    /// Each group's next times, a group after another.
    fn regular_times(&self, steps: usize) -> Result<Vec<Time>, TableError> {
        let timetable = self.timetable();
        let mut times = Vec::new();
        for (group, key) in self.keys().enumerate() {
            for step in 1..=steps {
                let time = timetable.as_ref().and_then(|timetable| timetable.time(group, step));
                times.push(time.ok_or_else(|| {
                    TableError::Usage(format!(
                        "the features depend on the time, and the times{} have not been regular. Give \
                         the rows to come, with their times",
                        key.place()
                    ))
                })?);
            }
        }
        Ok(times)
    }

    /// A forecaster of the rows that come after those learned.
    ///
    /// ```
    /// use leastwise::{Column, Regression, Spec, Table};
    ///
    /// let lags = vec![("y".into(), vec![1.into()])];
    /// let mut model = Regression::new(Spec { lags, intercept: false, ..Spec::new(&["y"], &["u"]) })?;
    /// let u = Column::Numbers(&[0.0, 2.0, 1.0, 0.0]);
    /// model.fit(&Table::new(4).with("u", u).with("y", Column::Numbers(&[0.0, 2.0, 2.0, 1.0])))?;
    /// let future = Table::new(2).with("u", Column::Numbers(&[1.0, 0.0]));
    /// let ahead = model.forecaster(&[])?.forecast(&future)?;
    /// assert!((ahead.columns[0][1] - 0.75).abs() < 1e-12);
    /// # Ok::<(), leastwise::TableError>(())
    /// ```
    ///
    /// # Errors
    /// If the model has no rows, or a statistic is neither [`Stat::PredStd`] nor [`Stat::Interval`].
    /// Those two are refused where several targets feed back.
    pub fn forecaster(&self, stats: &[Stat]) -> Result<Forecaster<'_>, TableError> {
        let refuse = |why: &str| Err(TableError::Usage(why.into()));
        let Some(plan) = self.plan.as_ref().filter(|_| !self.slots.is_empty()) else {
            return refuse("a forecast needs a fitted model");
        };
        if stats.iter().any(|stat| !matches!(stat, Stat::PredStd | Stat::Interval(_))) {
            return refuse("a forecast's only statistics are pred_std and interval");
        }
        let widens = !stats.is_empty() && plan.spec.target_lags().next().is_some();
        if widens && plan.spec.y.len() > 1 {
            return refuse(
                "where several targets have lags, intervals would need the correlation of their \
                 errors, which the model does not keep. Fit one target, or ask for no statistics",
            );
        }
        let mut asked = stats.to_vec();
        if widens {
            asked.extend([Stat::PredStd, Stat::Sigma, Stat::Coef]);
            // A mixture has none, so its coefficients' error counts only as it does at one step.
            asked.extend((!plan.config.auto).then_some(Stat::Covariance));
        }
        Ok(Forecaster {
            model: self,
            plan,
            names: Results::names_of(&plan.spec, false, stats)?,
            shown: stats.len(),
            asked,
            outlooks: foldhash::HashMap::default(),
        })
    }
}

/// Forecasts the rows to come, which may be given in parts. It learns nothing and withholds nothing.
pub struct Forecaster<'a> {
    model: &'a Regression,
    plan: &'a Plan,
    names: Vec<String>,
    /// The user's statistics, and then any that are needed to widen them.
    asked: Vec<Stat>,
    shown: usize,
    /// By the groups' numbers.
    outlooks: foldhash::HashMap<usize, Outlook>,
}

/// What the rows forecast so far have left for a group's next ones.
#[derive(Clone)]
struct Outlook {
    /// An empty slot, which holds the time of the latest row for the checks.
    slot: Slot,
    history: LagHistory,
    /// For the rows that a lag can still reach, the latest first.
    doubts: VecDeque<Doubt>,
}

/// What is uncertain about one forecast.
#[derive(Clone)]
struct Doubt {
    gradient: Vec<f64>,
    /// The covariance of its noise with itself, and then with that of each row before.
    covariances: Vec<f64>,
}

impl Forecaster<'_> {
    /// The names of the result columns.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Forecasts the next rows, which need every input but no target. A group that the model has
    /// never seen gets null.
    ///
    /// # Errors
    /// As [`Regression::filter`]. With lags, the rows must be later than those before them.
    pub fn forecast(&mut self, future: &Table<'_>) -> Result<Results, TableError> {
        self.forecast_while(future, &mut || true)
    }

    /// As [`Forecaster::forecast`], with `proceed` as in [`Regression::filter_into`].
    ///
    /// # Errors
    /// As [`Forecaster::forecast`], or if `proceed` said no.
    pub fn forecast_while(
        &mut self,
        future: &Table<'_>,
        proceed: Proceed<'_>,
    ) -> Result<Results, TableError> {
        let source = &Source::new(self.plan, future, Purpose::Forecast)?;
        let (members, known) = &self.model.members(&source.keys, source.rows)?;
        // A forecast of a target is as good as known to the rows after it, whatever the delay.
        let plan = &self.plan.without_delay();
        let slot = &|group: usize| {
            let index = known[group]?;
            Some(
                self.outlooks.get(&index).map_or(&self.model.slots[index], |outlook| &outlook.slot),
            )
        };
        Call { plan, source, members, slot }.check(self.model.threads)?;
        self.run(source, members, known, proceed)
    }

    fn run(
        &mut self,
        source: &Source<'_>,
        members: &Members,
        known: &[Option<usize>],
        proceed: Proceed<'_>,
    ) -> Result<Results, TableError> {
        let plan = self.plan;
        let mut results = Results::blank(self.names.clone(), source.rows)?;
        let state =
            |index: &Option<usize>| (*index, index.and_then(|index| self.outlooks.remove(&index)));
        let mut states: Vec<_> = known.iter().map(state).collect();
        let pass = Pass { plan, source, members, stats: &self.asked, threads: self.model.threads };
        let ran = pass.run(
            &mut states,
            0..source.rows,
            results.slices(),
            proceed,
            |(index, outlook), task| {
                let Task { worker, packer, picks, mut sink } = task;
                let Some(slot) = index.map(|index| &self.model.slots[index]) else {
                    sink.write_nulls(0..picks.len());
                    return Ok(());
                };
                let group = slot.read(plan, packer);
                worker.space.readings.withholds = false;
                if plan.depth == 0 {
                    return worker.predict(group, picks, sink);
                }
                let outlook = outlook.get_or_insert_with(|| Outlook {
                    slot: Slot::new(plan, 0),
                    history: group.history.clone(),
                    doubts: VecDeque::new(),
                });
                let last = source.times.as_ref().map(|times| times.at(picks.at(picks.len() - 1)));
                outlook.slot.last = last.unwrap_or(slot.last);
                self.feed_back(group, outlook, source, worker, &picks, sink)
            },
        );
        self.outlooks.extend(states.into_iter().filter_map(|(index, outlook)| index.zip(outlook)));
        ran.map(|_| results)
    }

    /// Forecasts a group's rows one at a time.
    fn feed_back(
        &self,
        group: &Group,
        outlook: &mut Outlook,
        source: &Source<'_>,
        worker: &mut Worker<'_>,
        picks: &Picks<'_>,
        sink: Sink<'_, '_>,
    ) -> Result<(), Error> {
        let plan = self.plan;
        let shape = plan.named_shape();
        let each = 1 + self.asked.iter().map(|stat| stat.columns(shape.terms())).sum::<usize>();
        let mut values = vec![0.0; each * shape.outputs];
        for index in 0..picks.len() {
            let row = picks.at(index);
            let columns = &mut values.chunks_mut(1).collect::<Vec<_>>();
            let features = worker.predict_next(
                &group.fits,
                &mut outlook.history,
                row,
                Sink { columns, first: 0 },
            )?;
            if self.asked.len() > self.shown {
                let weight = source.weight.as_ref().map_or(1.0, |weight| weight.values[row]);
                self.widen(outlook, features, weight, &mut values)?;
            }
            for target in 0..shape.outputs {
                outlook.history.set_target(plan, target, 0, values[target * each]);
            }
            for (column, &value) in sink.columns.iter_mut().zip(&values) {
                column[sink.first + index] = value;
            }
        }
        Ok(())
    }

    /// Widens the one-step statistics of the latest row, which are among `values`.
    fn widen(
        &self,
        outlook: &mut Outlook,
        features: Matrix<'_, f64>,
        weight: f64,
        values: &mut [f64],
    ) -> Result<(), Error> {
        let spec = &self.plan.spec;
        let terms = self.plan.named_shape().terms();
        let (shown, helpers) = values.split_at_mut(self.names.len());
        // An undetermined term takes no part in a prediction.
        let known = |value: f64| if value.is_nan() { 0.0 } else { value };
        let one_step = helpers[0].powi(2);
        let noise = helpers[1].powi(2) / weight;
        let (coefficients, covariance) = helpers[2..].split_at(terms);

        let Outlook { history, doubts, .. } = outlook;
        let reach = spec.target_lags().map(|lag| history.reach_of(lag)).max().unwrap_or(0);
        doubts.truncate(reach);
        if doubts.len() > MAX_REACH {
            return Err(Error::Incompatible(
                "intervals need the target's lags to span at most 4,096 of the rows to come",
            ));
        }
        let lags =
            spec.lags.iter().flat_map(|(name, lags)| lags.iter().map(move |lag| (name, lag)));
        let first_lag = usize::from(spec.intercept) + spec.x.as_ref().map_or(0, Vec::len);
        let echo = |((name, lag), &coefficient): ((&String, &Lag), &f64)| {
            let back = history.distance(lag).filter(|_| spec.y.contains(name))? - 1;
            (back < doubts.len()).then_some(Echo { back, coefficient: known(coefficient) })
        };
        let echoes: Vec<Echo> = lags.zip(&coefficients[first_lag..]).filter_map(echo).collect();
        let row: Vec<f64> =
            spec.intercept.then_some(1.0).into_iter().chain(features.row(0)).collect();
        let doubt = Doubt::after(doubts, &echoes, &row, noise);

        let estimation = |vector: &[f64]| -> f64 {
            let pairs = (0..terms).flat_map(|i| (i..terms).map(move |j| (i, j)));
            let products =
                pairs.map(|(i, j)| if i == j { 1.0 } else { 2.0 } * vector[i] * vector[j]);
            products.zip(covariance).map(|(product, &value)| product * known(value)).sum()
        };
        let further =
            (doubt.covariances[0] - noise) + (estimation(&doubt.gradient) - estimation(&row));
        let ratio = if one_step > 0.0 { (1.0 + further / one_step).abs().sqrt() } else { 1.0 };
        doubts.push_front(doubt);

        let prediction = shown[0];
        let mut columns = shown[1..].iter_mut();
        for stat in &self.asked[..self.shown] {
            let centre = if *stat == Stat::PredStd { 0.0 } else { prediction };
            for value in columns.by_ref().take(stat.columns(terms)) {
                *value = centre + (*value - centre) * ratio;
            }
        }
        Ok(())
    }
}

/// A lag that is itself a forecast.
struct Echo {
    /// Its place among the doubts.
    back: usize,
    coefficient: f64,
}

impl Doubt {
    /// That of a row with these terms, whose own noise has this variance.
    fn after(earlier: &VecDeque<Self>, echoes: &[Echo], terms: &[f64], noise: f64) -> Self {
        let mut gradient = terms.to_vec();
        let mut covariances = vec![0.0; 1 + earlier.len()];
        for &Echo { back, coefficient } in echoes {
            let from = &earlier[back].gradient;
            gradient.iter_mut().zip(from).for_each(|(to, from)| *to += coefficient * from);
            for (other, to) in covariances[1..].iter_mut().enumerate() {
                let shared = earlier[back.min(other)].covariances.get(back.abs_diff(other));
                *to += coefficient * shared.unwrap_or(&0.0);
            }
        }
        let echoed = echoes.iter().map(|echo| echo.coefficient * covariances[1 + echo.back]);
        covariances[0] = noise + echoed.sum::<f64>();
        Self { gradient, covariances }
    }
}

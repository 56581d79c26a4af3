//! One series' forecast, a row at a time.

use std::collections::BTreeMap;

use leastwise_core::Error;

use super::Forecaster;
use super::steps::with_steps;
use super::variance::Variances;
use crate::model::Time;
use crate::regression::calls::cautions::Cautions;
use crate::regression::calls::timetable::Cadence;
use crate::regression::groups::group::Group;
use crate::regression::groups::models::TargetModels;
use crate::regression::groups::slot::Slot;
use crate::regression::groups::worker::Worker;
use crate::regression::groups::workspace::{GroupRows, GroupWorkspace};
use crate::regression::plan::Plan;
use crate::regression::rows::gather::Gathered;
use crate::regression::rows::lags::LagHistory;
use crate::regression::rows::picks::Picks;
use crate::regression::rows::source::Purpose;
use crate::regression::rows::writer::Sink;
use crate::regression::{Column, Results, TableError};

/// What is fed back for a forecast that is absurd. Unlike a missing value it is never bridged, so
/// whatever depends on it is null too.
const ABSURD: f64 = f64::INFINITY;

/// The fits that predict a row, and their number, unless the model does not know the row's group.
pub(super) type RowFits<'a> = Option<(usize, &'a TargetModels)>;

/// What the rows forecast so far have left for a series' next ones.
pub(super) struct Path {
    /// An empty slot, which holds the time of the latest row for the checks.
    pub slot: Slot,
    pub cautions: Cautions,
    history: LagHistory,
    /// The spacing of the times, if the steps between rows can be forecast too.
    cadence: Option<Cadence>,
    /// For each group that the series' rows have been in, by its number.
    copies: BTreeMap<usize, FitCopies>,
    /// Whether the latest row was a forecast, and not a target that was given.
    is_ahead: bool,
    variances: Variances,
}

#[derive(Default)]
struct FitCopies {
    /// Under a delay, a copy of the fits, whose waiting rows mature as time goes on.
    maturing: Option<TargetModels>,
    /// Under `"auto"`, the fits whose predictions are fed back, once there has been a step.
    plain: Option<TargetModels>,
}

impl Path {
    /// The path that goes on from a series, or that of a new one.
    pub fn after(call: &Forecaster<'_>, series: Option<&Group>) -> Self {
        let mut slot = Slot::new(call.plan, 0);
        slot.last = series.map_or(slot.last, |series| series.clock().now);
        let mut history = series.map(|series| series.history.clone()).unwrap_or_default();
        history.bridges = true;
        let regular = series.filter(|_| call.passes_gaps);
        Self {
            slot,
            cautions: Cautions::default(),
            history,
            cadence: regular.and_then(|series| Cadence::of(call.plan, series.clock())),
            copies: BTreeMap::new(),
            is_ahead: false,
            variances: Variances::default(),
        }
    }

    /// Forecasts some rows, and any steps that are left out before them.
    pub fn follow(
        &mut self,
        call: &Forecaster<'_>,
        fits: RowFits<'_>,
        worker: &mut Worker<'_>,
        picks: &Picks<'_>,
        sink: Sink<'_, '_>,
    ) -> Result<(), Error> {
        let mut values = vec![0.0; Results::width(call.plan, false, &call.asked)];
        for index in 0..picks.len() {
            let (row, mut bridged) = (picks.at(index), 0);
            if let Some(time) = worker.source.times.as_ref().map(|times| times.at(row)) {
                let last = std::mem::replace(&mut self.slot.last, time);
                let skipped = self.cadence.iter().flat_map(|cadence| {
                    cadence.between(last, time).filter_map(|step| cadence.at(step))
                });
                let skipped: Vec<_> = skipped.collect();
                if !skipped.is_empty() {
                    let keys: Vec<_> =
                        worker.source.keys.iter().map(|it| it.key_text(row)).collect();
                    bridged = self.pass_through(call, fits, (&keys, &skipped), &mut values)?;
                }
            }
            let cautions = self.step(call, fits, worker, row, &mut values)?;
            self.cautions =
                self.cautions.with(Cautions { bridged: bridged | cautions.bridged, ..cautions });
            for (column, &value) in sink.columns.iter_mut().zip(&values) {
                column[sink.first + index] = value;
            }
        }
        Ok(())
    }

    /// Forecasts steps that were not asked for, in the series with this key. Returns 1 if any is
    /// bridged, and otherwise 0.
    fn pass_through(
        &mut self,
        call: &Forecaster<'_>,
        fits: RowFits<'_>,
        (key, times): (&[Option<String>], &[Time]),
        values: &mut [f64],
    ) -> Result<u64, Error> {
        let texts: Vec<_> = key.iter().map(|part| vec![part.as_deref(); times.len()]).collect();
        let keys: Vec<_> = texts.iter().map(|texts| Column::Texts(texts)).collect();
        let passed = with_steps(call.plan, (times.len(), Some(times)), &keys, |_, steps| {
            let worker = &mut Worker::new(call.plan, &steps, &call.asked);
            let mut step = |row| self.step(call, fits, worker, row, values);
            (0..steps.rows).try_fold(0, |bridged, row| Ok(bridged | step(row)?.bridged))
        });
        passed.map_err(|error| match error {
            TableError::Refused(error) => error,
            _ => Error::Incompatible("the steps that these rows leave out cannot be forecast"),
        })
    }

    /// Forecasts one row into `values`, which has each target's prediction and then its statistics,
    /// and feeds the predictions back.
    fn step(
        &mut self,
        call: &Forecaster<'_>,
        fits: RowFits<'_>,
        worker: &mut Worker<'_>,
        row: usize,
        values: &mut [f64],
    ) -> Result<Cautions, Error> {
        let plan = call.plan;
        let Worker { source, gatherers, scattered, space, .. } = worker;
        let rows = gatherers[0].gather(
            plan,
            source,
            &Picks::Range(row..row + 1),
            &mut self.history,
            scattered,
        )?;
        space.withheld.clear();
        let mut cautions = Cautions {
            without_intervals: u64::from(
                self.is_ahead && plan.config.is_adaptive() && call.shown > 0,
            ),
            ..Cautions::default()
        };
        // An unstable model's forecast grows until it is too large to go on from.
        let predicted = fits.map_or(Ok(None), |(number, models)| {
            let copies = self.copies.entry(number).or_default();
            copies.predict(plan, models, (&rows, self.is_ahead), space, values)
        });
        if predicted.is_err() || fits.is_none() {
            values.fill(f64::NAN);
        }

        let mut follows_absurd = false;
        for origin in self.history.origins(plan) {
            follows_absurd |= origin.is_some_and(|origin| origin.value == ABSURD);
            cautions.bridged |= u64::from(origin.is_some_and(|origin| origin.is_bridge));
            cautions.unbridged |= u64::from(origin.is_none());
        }
        cautions.bridged &= !cautions.unbridged;
        if call.asked.len() > call.shown {
            self.variances.widen(call, &self.history, &rows, values)?;
        }
        let others = predicted.as_ref().ok().and_then(Option::as_deref);
        let each = values.len() / plan.spec.y.len();
        self.is_ahead = false;
        for (target, name) in plan.spec.y.iter().enumerate() {
            // Only the rows of a new series can have targets.
            let mut given = source.lagged.iter().filter(|column| column.name == name);
            let is_given = given.next().map(|column| !column.values[row].is_nan());
            self.is_ahead |= is_given == Some(false);
            if is_given == Some(true) {
                self.variances.set_known();
                cautions.unbridged = 0;
                continue;
            }
            let was_withheld = space.withheld.iter().any(|place| place.output == target);
            let is_null =
                (was_withheld && others.is_none()) || (follows_absurd && plan.config.withhold);
            cautions.withheld += u64::from(is_null);
            let is_absurd = follows_absurd || predicted.is_err() || was_withheld;
            let value = if is_absurd { ABSURD } else { others.unwrap_or(values)[target * each] };
            self.history.set_target(plan, target, 0, value);
        }
        Ok(cautions)
    }
}

impl FitCopies {
    /// Writes a row's results to `values`. `is_ahead` says that the row before it was a forecast.
    /// Returns the results to feed back, if they are others, as they are at a mixture's first step.
    fn predict(
        &mut self,
        plan: &Plan,
        models: &TargetModels,
        (rows, is_ahead): (&Gathered<'_>, bool),
        space: &mut GroupWorkspace<'_>,
        values: &mut [f64],
    ) -> Result<Option<Vec<f64>>, Error> {
        let is_first = !is_ahead;
        if plan.delay.is_some() {
            self.maturing.get_or_insert_with(|| models.clone());
        }
        with_sink(values, |sink| match &mut self.maturing {
            Some(models) => {
                let own = GroupRows { models, rows, first: sink.first };
                space.advance([own], Purpose::Forecast, sink.columns)
            }
            None if is_first || !plan.config.is_adaptive() => space.predict(models, rows, sink),
            None => Ok(()),
        })?;
        if !plan.config.is_adaptive() {
            return Ok(None);
        }
        let plain = match &self.maturing {
            Some(models) => self.plain.insert(models.without_mixture()),
            None => self.plain.get_or_insert_with(|| models.without_mixture()),
        };
        let mut others = values.to_vec();
        with_sink(&mut others, |sink| space.predict(plain, rows, sink))?;
        if is_first {
            return Ok(Some(others));
        }
        let each = values.len() / plan.spec.y.len();
        values.fill(f64::NAN);
        (0..values.len()).step_by(each).for_each(|place| values[place] = others[place]);
        Ok(None)
    }
}

/// Lends the values of one row as result columns.
fn with_sink<R>(values: &mut [f64], write: impl FnOnce(Sink<'_, '_>) -> R) -> R {
    write(Sink { columns: &mut values.chunks_mut(1).collect::<Vec<_>>(), first: 0 })
}

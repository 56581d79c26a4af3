//! Putting a run in the form that the lanes take, and their predictions in the form that it wants.

use std::ops::Range;

use leastwise_core::{
    Backend, Config, Departures, Growth, Matrix, Outputs, Predicted, Replay, Replayed, Scalar,
};

use super::queue::Queue;
use super::schedule::{Predictors, Schedule};
use crate::stats::Records;

/// Each list is empty until the run first needs it. A window's rows count from the oldest that it held
/// before the run.
#[derive(Default)]
pub(super) struct ReplayLists {
    /// For each fit of a window, its oldest row.
    oldest: Vec<u32>,
    /// If a window fades: how much each row outweighs the one before, and how much it is outweighed
    /// when it leaves.
    growths: Vec<f64>,
    departures: Vec<f64>,
    /// For each fit, how many of the rows given are predicted by earlier ones.
    firsts: Vec<u32>,
    /// One output's after another's.
    predictions: Vec<f64>,
}

impl ReplayLists {
    #[inline]
    pub fn clear(&mut self) {
        self.oldest.clear();
        self.growths.clear();
        self.firsts.clear();
    }

    /// For each fit of the run, its oldest row. It is empty without a window.
    pub fn oldest<T: Scalar>(&mut self, schedule: &Schedule<'_, T>) -> &[u32] {
        if let Some(queue) = schedule.window.filter(|_| self.oldest.is_empty()) {
            queue.list_oldest(schedule.learned.len(), &mut self.oldest);
        }
        &self.oldest
    }

    /// If there is a window, what was left of the ridge just before the oldest row of a fit came.
    pub fn ridge_fade<T: Scalar>(
        &mut self,
        schedule: &Schedule<'_, T>,
        config: &Config,
        fit: usize,
    ) -> Option<f64> {
        let (queue, clock) = (schedule.window?, &schedule.clock);
        // Row 0 is given no growth.
        let before = queue.inside().start + self.oldest(schedule)[fit].saturating_sub(1) as usize;
        Some(config.decay.growth(clock.age(clock.first(), queue.stamp(before))).recip())
    }

    /// The run's rows, and the memory for its results.
    pub fn lay_out<'a, T: Scalar>(
        &'a mut self,
        schedule: &Schedule<'a, T>,
        config: &Config,
        records: &'a mut Records<T>,
    ) -> (Replay<'a, T>, Replayed<'a>) {
        self.oldest(schedule);
        if let Some(queue) =
            schedule.window.filter(|_| config.decay.forgets() && self.growths.is_empty())
        {
            self.list_growths(schedule, queue, config);
        }
        let Self { oldest, growths, departures, firsts, predictions } = self;
        let predicted = match schedule.predictors {
            Predictors::Opening { .. } => Predicted::Nothing,
            Predictors::Latest => Predicted::Learned,
            Predictors::Steps(fits) | Predictors::Matured(fits) => {
                if firsts.is_empty() {
                    list_firsts(fits, schedule.learned.len(), firsts);
                }
                Predicted::Others { x: schedule.given.x(), firsts }
            }
        };
        let (mut rows, mut growth, mut first_fit, mut window) =
            (schedule.learned, schedule.growth, 0, None);
        if let Some(queue) = schedule.window {
            let each = |growths| match config.decay.forgets() {
                true => Growth::Each(growths),
                false => Growth::Steady(1.0),
            };
            let inside = queue.inside();
            rows = queue.batch(config, inside.start..inside.end + schedule.learned.len());
            (growth, first_fit) = (each(growths), inside.len());
            window = Some(Departures { oldest, growth: each(departures) });
        }
        let (x, y, weights, layout) = (rows.x(), rows.y(), rows.weights(), &records.needs.layout);
        let count = schedule.given.len() * config.shape.outputs;
        predictions.resize(predictions.len().max(count), 0.0);
        let replayed = Replayed {
            predictions: &mut predictions[..count],
            leverages: if records.needs.leverages { &mut records.leverages } else { &mut [] },
            records: &mut records.values,
            stride: records.stride,
        };
        (Replay { x, y, weights, growth, first_fit, window, predicted, layout }, replayed)
    }

    fn list_growths<T: Scalar>(
        &mut self,
        schedule: &Schedule<'_, T>,
        queue: &Queue<T>,
        config: &Config,
    ) {
        let inside = queue.inside();
        let learned = inside.end..inside.end + schedule.learned.len();
        let age = |earlier: usize, later: usize| {
            schedule.clock.age(queue.stamp(earlier), queue.stamp(later))
        };
        self.growths.push(0.0);
        self.growths.extend((inside.start + 1..learned.end).map(|row| age(row - 1, row)));
        self.departures.clear();
        for (row, &oldest) in learned.zip(&self.oldest[1..]) {
            let leavers = self.departures.len()..oldest as usize;
            self.departures.extend(leavers.map(|leaver| age(inside.start + leaver, row)));
        }
        config.decay.growths(config.backend, &mut self.growths);
        config.decay.growths(config.backend, &mut self.departures);
    }

    /// Gives the run the predictions of some fits that have been replayed.
    pub fn deliver<T: Scalar>(
        &self,
        backend: Backend,
        schedule: &Schedule<'_, T>,
        fits: Range<usize>,
        out: &mut Outputs<'_, T>,
    ) {
        let (rows, outputs) = (schedule.predicted_by(fits), schedule.learned.y().columns());
        let strides = (1, schedule.given.len());
        let columns =
            Matrix::strided(&self.predictions[rows.start..], rows.len(), outputs, strides);
        let Outputs { predictions, determined } = out.slice(rows, outputs);
        backend.write_rows(columns.expect("each output has a list"), predictions);
        determined.fill(true);
        // In the lanes, NaN stands for null.
        if !predictions.iter().fold(true, |all, value| all & value.is_number()) {
            for (row, determined) in predictions.chunks_exact_mut(outputs).zip(determined) {
                if !row.iter().all(|value| value.is_number()) {
                    row.fill(T::zero());
                    *determined = false;
                }
            }
        }
    }
}

/// Given the fit that predicts each row, counts the rows before those of each fit up to the `last`.
fn list_firsts(fits: &[u32], last: usize, firsts: &mut Vec<u32>) {
    firsts.resize(last + 2, 0);
    (1..).zip(fits).for_each(|(rows, &fit)| firsts[fit as usize + 1] = rows);
    let mut rows = 0;
    for first in firsts {
        rows = rows.max(*first);
        *first = rows;
    }
}

//! Batches, delays and windows at the speed of the block kernel.
//!
//! That kernel predicts each row from all those before it, and learns nothing from a row of weight 0.
//! So a copy of each row to predict is put, with no weight, just after the rows that its fit has learned.
//! A row that leaves a window is likewise put, with a negative weight, just after the row that makes it leave.

use leastwise_core::{Batch, Chunk, Error, Growth, Matrix, Outputs, Real, Scalar};

use super::cursor::Cursor;
use super::schedule::{Predictors, Schedule};
use crate::stats::Predictions;

/// So many rows are taken at a time, whose copies stay in the cache.
const ROWS_AT_ONCE: usize = 512;
/// At most one in so many of a window's rows leave together, or it might seem to have lost digits.
const SHARE_LEAVING: usize = 5;
/// A window fades by at most this at a time, since its engine's checks wait until then.
const MOST_GROWTH: f64 = 32.0;

/// Rows to learn, and among them rows to predict and rows to take out.
#[derive(Default)]
pub(super) struct Interleaved<T: Scalar> {
    x: Vec<T>,
    y: Vec<T>,
    weights: Vec<T::Real>,
    growths: Vec<f64>,
    /// As [`Engine::slide`](leastwise_core::Engine::slide) takes them.
    fades: Vec<f64>,
    /// Whether any of the rows may lack a value.
    has_gaps: bool,
    /// Where each row to predict is among them all.
    places: Vec<usize>,
    predictions: Predictions<T>,
}

impl<T: Scalar> Interleaved<T> {
    /// Takes a cursor on by a few fits, and predicts the rows of those that it leaves. Returns `false`,
    /// with the cursor at the same fit, if a window cannot slide in this way. Its engine may then have
    /// been rebuilt. `oldest_by_fit` is as [`Queue::list_oldest`](super::Queue::list_oldest) gives it.
    #[inline(never)]
    pub fn advance(
        &mut self,
        schedule: &Schedule<'_, T>,
        cursor: &mut Cursor<'_, T>,
        oldest_by_fit: &[u32],
        out: &mut Outputs<'_, T>,
        scratch: &mut [Chunk],
    ) -> Result<bool, Error> {
        let (end, oldest) = self.fill(schedule, cursor, oldest_by_fit);
        if end == cursor.fit {
            return Ok(false);
        }
        let (config, count) = (cursor.engine.config(), self.weights.len());
        let outputs = config.shape.outputs;
        let x = Matrix::row_major(&self.x, count, config.shape.features)?;
        let y = Matrix::row_major(&self.y, count, outputs)?;
        let rows = Batch::unchecked(config, x, y, Some(&self.weights))?;
        let rows = &if self.has_gaps { rows.check(config.backend)? } else { rows.checked_whole() };
        let growth = Growth::Each(&self.growths);
        let predicted = self.predictions.resized(count, outputs);
        if schedule.window.is_none() {
            cursor.engine.learn(rows, growth, Some(predicted), scratch);
        } else if !cursor.engine.slide(rows, growth, &self.fades, predicted, scratch) {
            cursor.jump(schedule, cursor.fit, scratch);
            return Ok(false);
        }
        for (row, &place) in schedule.predicted_by(cursor.fit..end).zip(&self.places) {
            let values = &self.predictions.values[place * outputs..][..outputs];
            out.predictions[row * outputs..][..outputs].copy_from_slice(values);
            out.determined[row] = self.predictions.determined[place];
        }
        cursor.follow_engine(schedule, end, oldest, scratch);
        Ok(true)
    }

    /// Copies the rows that take a cursor on by as many fits as there is room for. Returns the fit that
    /// they lead to, and the oldest row of its window.
    fn fill(
        &mut self,
        schedule: &Schedule<'_, T>,
        cursor: &Cursor<'_, T>,
        oldest_by_fit: &[u32],
    ) -> (usize, usize) {
        let Schedule { given, learned, .. } = schedule;
        let (config, position) = (cursor.engine.config(), cursor.position);
        let (room, most_leaving, mut growth_left) = match schedule.window {
            Some(_) => (
                cursor.engine.most_rows_to_slide().unwrap_or(0),
                (position.learned - position.oldest) / SHARE_LEAVING,
                MOST_GROWTH,
            ),
            None => (usize::MAX, 0, f64::INFINITY),
        };
        self.x.clear();
        self.y.clear();
        self.weights.clear();
        self.growths.clear();
        self.fades.clear();
        self.has_gaps = false;
        self.places.clear();
        // Rows that are each predicted from all those before them need no copies.
        let is_own = matches!(schedule.predictors, Predictors::Latest);
        let mut due = schedule.predicted_by(cursor.fit..learned.len());
        let window = schedule.window.map(|queue| {
            (queue, queue.batch(config, 0..position.learned + learned.len() - cursor.fit))
        });
        let before = schedule.window.map_or(0, |queue| queue.position.oldest);
        let (mut fit, mut oldest) = (cursor.fit, position.oldest);
        while fit < learned.len() && self.weights.len() < ROWS_AT_ONCE {
            let others =
                due.clone().take_while(|&row| !is_own && schedule.predictors.of(row) == fit);
            let others = due.start..due.start + others.count();
            let left = oldest..if window.is_some() {
                before + oldest_by_fit[fit + 1] as usize
            } else {
                oldest
            };
            let count = self.weights.len() + others.len() + 1 + left.len();
            let growth = schedule.growth.at(fit);
            growth_left /= growth;
            if count > room || left.end - position.oldest > most_leaving || growth_left < 1.0 {
                break;
            }
            for row in others.clone() {
                self.places.push(self.weights.len());
                self.push(given, row, Treatment::Predict);
            }
            self.places.extend(is_own.then_some(self.weights.len()));
            self.push(learned, fit, Treatment::Learn { growth });
            if let Some((queue, rows)) = &window {
                let age =
                    |row| schedule.clock.age(queue.stamp(row), schedule.stamp(queue, fit + 1));
                for row in left.clone() {
                    let fade = if config.decay.forgets() {
                        config.decay.growth(age(row)).recip()
                    } else {
                        1.0
                    };
                    self.push(rows, row, Treatment::Remove { fade });
                }
            }
            (fit, oldest, due.start) = (fit + 1, left.end, others.end);
        }
        (fit, oldest)
    }

    #[inline(always)]
    fn push(&mut self, rows: &Batch<'_, T>, row: usize, treatment: Treatment) {
        rows.x().append_row_to(row, &mut self.x);
        rows.y().append_row_to(row, &mut self.y);
        let is_weighed = treatment != Treatment::Predict;
        self.weights.push(if is_weighed { rows.given_weight(row) } else { T::Real::narrow(0.0) });
        self.growths.push(if let Treatment::Learn { growth } = treatment { growth } else { 1.0 });
        self.fades.push(if let Treatment::Remove { fade } = treatment { -fade } else { 1.0 });
        self.has_gaps |= !rows.is_whole();
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Treatment {
    Predict,
    Learn { growth: f64 },
    Remove { fade: f64 },
}

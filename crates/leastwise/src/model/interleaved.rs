//! Batches, delays and windows at the speed of the block kernel.
//!
//! That kernel predicts each row from all those before it, and learns nothing from a row of weight 0.
//! So a copy of each row to predict is put, with no weight, just after the rows that its fit has learned.
//! A row that leaves a window is likewise put, with a negative weight, just after the row that makes it leave.

use std::ops::Range;

use leastwise_core::{Batch, Chunk, Config, Error, Growth, Matrix, Outputs, Real, Scalar};

use super::cursor::Cursor;
use super::schedule::{Predictors, Schedule};
use crate::stats::{OneStepAhead, Predictions};

/// About so many values are taken at a time, whose copies stay in the cache.
const VALUES_AT_ONCE: usize = 1 << 17;
/// The fewest and the most rows that are taken at a time.
const ROWS_AT_ONCE: [usize; 2] = [128, 512];
/// A window fades by at most this at a time, since its engine's checks wait until then.
const MOST_GROWTH: f64 = 32.0;

/// Rows to learn, and among them rows to predict and rows to take out.
#[derive(Default)]
struct MixedRows<T: Scalar> {
    x: Vec<T>,
    y: Vec<T>,
    weights: Vec<T::Real>,
    growths: Vec<f64>,
    /// As [`Engine::slide`](leastwise_core::Engine::slide) takes them.
    fades: Vec<f64>,
    /// Whether any of the rows may lack a value.
    has_gaps: bool,
}

/// The memory of the route.
#[derive(Default)]
pub(super) struct Interleaved<T: Scalar> {
    rows: MixedRows<T>,
    /// Where each row to predict is among them all, and each row to learn.
    places: Vec<usize>,
    learned_places: Vec<usize>,
    predictions: Predictions<T>,
    leverages: Vec<f64>,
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
        let (end, oldest) = self.fill(schedule, cursor, schedule.learned.len(), oldest_by_fit);
        if end == cursor.fit {
            return Ok(false);
        }
        let rows = &self.rows.batch(cursor.engine.config())?;
        let growth = Growth::Each(&self.rows.growths);
        let predicted = self.predictions.resized(rows.len(), rows.y().columns());
        if schedule.window.is_none() {
            cursor.engine.learn(rows, growth, Some(predicted), scratch);
        } else if !cursor.engine.slide(rows, growth, &self.rows.fades, predicted, scratch) {
            cursor.jump(schedule, cursor.fit, scratch);
            return Ok(false);
        }
        self.deliver(schedule, cursor.fit..end, out);
        cursor.follow_engine(schedule, end, oldest, scratch);
        Ok(true)
    }

    /// The same without a window, and not past fit `until`. Unless they are empty, the run's leverages are filled
    /// in too. Returns what was said of the rows that have been learned.
    #[inline(never)]
    pub fn advance_with_leverages(
        &mut self,
        schedule: &Schedule<'_, T>,
        cursor: &mut Cursor<'_, T>,
        until: usize,
        (out, leverages): (&mut Outputs<'_, T>, &mut [f64]),
        scratch: &mut [Chunk],
    ) -> Result<OneStepAhead<'_, T>, Error> {
        let fits = cursor.fit..self.fill(schedule, cursor, until, &[]).0;
        let rows = &self.rows.batch(cursor.engine.config())?;
        let (growth, outputs) = (Growth::Each(&self.rows.growths), rows.y().columns());
        let predicted = self.predictions.resized(rows.len(), outputs);
        self.leverages.resize(rows.len(), 0.0);
        cursor.engine.learn_with_path(
            rows,
            growth,
            predicted,
            &mut self.leverages,
            None,
            scratch,
        )?;
        cursor.fit = fits.end;
        let wanted = leverages.iter_mut().skip(schedule.predicted_by(fits.clone()).start);
        wanted.zip(&self.places).for_each(|(to, &place)| *to = self.leverages[place]);
        self.deliver(schedule, fits, out);

        // The rows that were learned move up, over those that were only predicted.
        let predictions = &mut self.predictions.values;
        for (row, &place) in self.learned_places.iter().enumerate() {
            predictions.copy_within(place * outputs..(place + 1) * outputs, row * outputs);
            self.leverages[row] = self.leverages[place];
        }
        Ok(OneStepAhead { predictions, leverages: Some(&self.leverages) })
    }

    /// Gives the run the predictions of some fits, which have just been passed.
    fn deliver(&self, schedule: &Schedule<'_, T>, fits: Range<usize>, out: &mut Outputs<'_, T>) {
        let outputs = schedule.learned.y().columns();
        for (row, &place) in schedule.predicted_by(fits).zip(&self.places) {
            let values = &self.predictions.values[place * outputs..][..outputs];
            out.predictions[row * outputs..][..outputs].copy_from_slice(values);
            out.determined[row] = self.predictions.determined[place];
        }
    }

    /// Copies the rows that take a cursor on by as many fits as there is room for, `until` one at most. Returns the fit that
    /// they lead to, and the oldest row of its window.
    fn fill(
        &mut self,
        schedule: &Schedule<'_, T>,
        cursor: &Cursor<'_, T>,
        until: usize,
        oldest_by_fit: &[u32],
    ) -> (usize, usize) {
        let Schedule { given, learned, .. } = schedule;
        let (config, position) = (cursor.engine.config(), cursor.position);
        let (room, leavers, mut growth_left) = match schedule.window {
            Some(_) => (
                cursor.engine.most_rows_to_slide().unwrap_or(0),
                most_leaving(position.learned - position.oldest, config.shape.terms()),
                MOST_GROWTH,
            ),
            None => (usize::MAX, 0, f64::INFINITY),
        };
        self.rows.clear();
        self.learned_places.clear();
        self.places.clear();
        // Rows that are each predicted from all those before them need no copies.
        let is_own = matches!(schedule.predictors, Predictors::Latest);
        let mut due = schedule.predicted_by(cursor.fit..learned.len());
        let window = schedule.window.map(|queue| {
            (queue, queue.batch(config, 0..position.learned + learned.len() - cursor.fit))
        });
        let before = schedule.window.map_or(0, |queue| queue.position.oldest);
        let (mut fit, mut oldest) = (cursor.fit, position.oldest);
        let width = config.shape.features + config.shape.outputs;
        let at_once =
            (VALUES_AT_ONCE / width).next_power_of_two().clamp(ROWS_AT_ONCE[0], ROWS_AT_ONCE[1]);
        while fit < until && self.rows.len() < at_once {
            let others =
                due.clone().take_while(|&row| !is_own && schedule.predictors.of(row) == fit);
            let others = due.start..due.start + others.count();
            let left = oldest..if window.is_some() {
                before + oldest_by_fit[fit + 1] as usize
            } else {
                oldest
            };
            let count = self.rows.len() + others.len() + 1 + left.len();
            let growth = schedule.growth.at(fit);
            growth_left /= growth;
            if count > room || left.end - position.oldest > leavers || growth_left < 1.0 {
                break;
            }
            for row in others.clone() {
                self.places.push(self.rows.len());
                self.rows.push(given, row, Treatment::Predict);
            }
            self.places.extend(is_own.then_some(self.rows.len()));
            self.learned_places.push(self.rows.len());
            self.rows.push(learned, fit, Treatment::Learn { growth });
            if let Some((queue, rows)) = &window {
                let age =
                    |row| schedule.clock.age(queue.stamp(row), schedule.stamp(queue, fit + 1));
                for row in left.clone() {
                    let fade = if config.decay.forgets() {
                        config.decay.growth(age(row)).recip()
                    } else {
                        1.0
                    };
                    self.rows.push(rows, row, Treatment::Remove { fade });
                }
            }
            (fit, oldest, due.start) = (fit + 1, left.end, others.end);
        }
        (fit, oldest)
    }
}

impl<T: Scalar> MixedRows<T> {
    fn len(&self) -> usize {
        self.weights.len()
    }

    fn clear(&mut self) {
        self.x.clear();
        self.y.clear();
        self.weights.clear();
        self.growths.clear();
        self.fades.clear();
        self.has_gaps = false;
    }

    fn batch(&self, config: &Config) -> Result<Batch<'_, T>, Error> {
        let x = Matrix::row_major(&self.x, self.len(), config.shape.features)?;
        let y = Matrix::row_major(&self.y, self.len(), config.shape.outputs)?;
        let rows = Batch::unchecked(config, x, y, Some(&self.weights))?;
        if self.has_gaps { rows.check(config.backend) } else { Ok(rows.checked_whole()) }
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

/// How many of a window's rows may leave together. The last pivot rests on the rows beyond one for each term, and if
/// it could have lost all of itself, the window is rebuilt. So only half of the spare rows may leave together. A multiple
/// of 4 makes whole vectors of the rows that leave and those that come.
fn most_leaving(rows: usize, terms: usize) -> usize {
    let most = rows.saturating_sub(terms) / 2;
    if most > 4 { most - most % 4 } else { most }
}

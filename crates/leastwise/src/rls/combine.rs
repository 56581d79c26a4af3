//! Reshaping what a model has learned: removing rows, merging two models, choosing outputs.

use leastwise_core::{Batch, Chunk, Error, Real, Scalar};

use super::Rls;
use super::model::Model;
use super::time::Stamp;
use crate::stats::HeapEngine;
use crate::{Names, Rows};

/// By how much `remove` and `merge` may magnify rounding errors: 10⁶ in f64, which leaves about
/// nine digits, and 900 in f32. They cannot rebuild from the rows as a window can, so they allow
/// more.
fn limit<T: Scalar>() -> f64 {
    T::Real::CANCELLATION * T::Real::CANCELLATION
}

impl<T: Scalar> Rls<T> {
    /// The model that would have been learned from the outputs in `picks` alone, which may repeat.
    ///
    /// # Errors
    /// If a pick is not an output, or there are none or too many.
    pub fn select_outputs(&self, picks: &[usize]) -> Result<Self, Error> {
        let model = self.model.select_outputs(picks)?;
        let targets =
            picks.iter().filter_map(|&pick| self.names.targets.get(pick).cloned()).collect();
        Ok(Self {
            threads: self.threads,
            ..Self::around(model, Names { targets, ..self.names.clone() })
        })
    }

    /// Takes rows that were learned out of the fit. Give them the weights that they had.
    ///
    /// ```
    /// use leastwise::{Rls, Rows, Settings};
    ///
    /// let mut model = Rls::<f64>::new(&Settings::new(1).intercept(false))?;
    /// model.fit(Rows::new(&[1.0, 2.0, 3.0], &[3.0, 5.0, 4.0]))?;
    /// model.remove(Rows::new(&[3.0], &[4.0]))?;
    /// assert!((model.coef()[0] - 2.6).abs() < 1e-12);
    /// # Ok::<(), leastwise::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the model forgets or has a window, on bad values, or if the result would not be accurate.
    /// Rows that were never learned are caught only where they make the fit impossible.
    pub fn remove(&mut self, rows: Rows<'_, T>) -> Result<(), Error> {
        let (x, y) = rows.matrices(self.shape())?;
        self.model.remove(&Batch::new(self.config(), x, y, rows.weights)?, &mut self.space.chunks)
    }

    /// Adds the rows of `later`, as if this model had gone on to learn them. The ridge counts once.
    ///
    /// Without times, `later`'s steps follow this model's. The result equals one pass over both
    /// parts wherever the guard has not acted.
    ///
    /// ```
    /// use leastwise::{Rls, Rows, Settings};
    ///
    /// let mut first = Rls::<f64>::new(&Settings::new(1))?;
    /// let mut second = first.clone();
    /// first.fit(Rows::new(&[0.0, 1.0], &[0.0, 1.0]))?;
    /// first.merge(second.fit(Rows::new(&[2.0, 3.0], &[4.0, 9.0]))?)?;
    /// assert!((first.coef()[0] - 3.0).abs() < 1e-12);
    /// # Ok::<(), leastwise::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the settings or names differ, there is a window, `later` begins before this model ends
    /// under forgetting, or the result would not be accurate.
    pub fn merge(&mut self, later: &Self) -> Result<(), Error> {
        if !self.names.agree(&later.names) {
            return Err(Error::Incompatible(
                "only models with the same columns, in the same order, can be merged",
            ));
        }
        self.model.merge(&later.model, &mut self.space.chunks)
    }
}

/// Each leaves the model as it was if it fails.
impl<T: Scalar> Model<T> {
    pub fn select_outputs(&self, picks: &[usize]) -> Result<Self, Error> {
        let select = |engine: &HeapEngine<T>| {
            engine.select_outputs(picks, |chunks| vec![Chunk::ZERO; chunks])
        };
        let (engine, opening) = (select(&self.engine)?, select(&self.opening)?);
        let features = engine.config().shape.features;
        let queue = self.queue.as_ref().map(|queue| queue.select_outputs(features, picks));
        Ok(Self { engine, opening, clock: self.clock, queue })
    }

    pub fn remove(&mut self, batch: &Batch<'_, T>, scratch: &mut [Chunk]) -> Result<(), Error> {
        let (totals, decay) = (self.engine.weight_sums(), self.engine.config().decay);
        if decay.forgets() || totals.fades != totals.rows as f64 || self.queue.is_some() {
            return Err(Error::Incompatible(
                "remove needs a model that has never forgotten and has no window",
            ));
        }
        let mut engine = self.engine.clone();
        if !(0..batch.len()).all(|row| engine.downdate(batch, row, 1.0, limit::<T>(), scratch)) {
            return Err(Error::Inaccurate(
                "these rows cannot be removed accurately: they dominate the fit, are all that \
                 determines a column, or were never learned. Fit the remaining rows afresh",
            ));
        }
        // An open step must not go on predicting from the rows that have gone.
        self.opening.copy_from(&engine);
        self.engine = engine;
        Ok(())
    }

    pub fn merge(&mut self, later: &Self, scratch: &mut [Chunk]) -> Result<(), Error> {
        let (ours, theirs, decay) = (self.clock, later.clock, self.engine.config().decay);
        let refuse = |why| Err(Error::Incompatible(why));
        if self.queue.is_some() || later.queue.is_some() {
            return refuse("models with windows cannot be merged");
        } else if ours.steps > 0 && theirs.steps > 0 && ours.timed != theirs.timed {
            return refuse("a model with times cannot be merged with one without");
        } else if ours.timed && theirs.timed && decay.forgets() && theirs.start < ours.now {
            return refuse(
                "under forgetting, the model to merge in must begin no earlier than this one ends",
            );
        } else if ours.lacking > 0 && theirs.steps > 0 && decay.forgets() {
            return refuse(
                "this model ends part-way through a batch, so the later one's batches do not \
                 follow on",
            );
        }

        let clock = ours.followed_by(&theirs);
        // A stretch has no ridge, so a model that it begins must keep its own and fade it.
        let begins =
            ours.steps == 0 && theirs.steps > 0 && later.engine.weight_sums().ridge_fade == 0.0;
        let from = if begins { theirs.first() } else { ours.stamp() };
        let mut merged = |earlier: &HeapEngine<T>, later: &HeapEngine<T>, until: Stamp| {
            let mut engine = earlier.clone();
            if begins {
                engine.fade(1.0, scratch);
            }
            let growth = decay.growth(clock.age(from, until));
            engine.merge(later, growth, limit::<T>(), scratch).map(|()| engine)
        };
        let engine = merged(&self.engine, &later.engine, clock.stamp())?;
        if clock.is_open() {
            // Each part gives what it knew before the step that is now open.
            let ours_is_open = ours.steps > 0 && ours.now == clock.now;
            let theirs_is_open = theirs.steps > 0 && (!theirs.timed || theirs.now == clock.now);
            let earlier = if ours_is_open { &self.opening } else { &self.engine };
            let known = if theirs_is_open { &later.opening } else { &later.engine };
            let previous = || Stamp { step: clock.steps - 1, time: clock.previous };
            self.opening =
                merged(earlier, known, if theirs.steps > 1 { previous() } else { from })?;
        }
        (self.engine, self.clock) = (engine, clock);
        Ok(())
    }
}

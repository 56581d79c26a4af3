//! Reshaping what a model has learned: removing rows, merging two models, choosing outputs.

use leastwise_core::{Batch, Chunk, Error, Real, Scalar};

use super::Rls;
use super::model::Model;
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
    /// If a pick is not an output, there are none or too many, or the model has a window.
    pub fn select_outputs(&self, picks: &[usize]) -> Result<Self, Error> {
        let Model { engine, opening, clock, queue: None } = &self.model else {
            return Err(Error::Incompatible("the outputs of a model with a window cannot change"));
        };
        let select = |engine: &HeapEngine<T>| {
            engine.select_outputs(picks, |chunks| vec![Chunk::ZERO; chunks])
        };
        let model = Model {
            engine: select(engine)?,
            opening: select(opening)?,
            clock: *clock,
            queue: None,
        };
        let targets =
            picks.iter().filter_map(|&pick| self.names.targets.get(pick).cloned()).collect();
        Ok(Self::around(model, Names { targets, ..self.names.clone() }))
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
        let totals = self.model.engine.totals();
        if self.config().decay.forgets()
            || totals.fades != totals.rows as f64
            || self.model.queue.is_some()
        {
            return Err(Error::Incompatible(
                "remove needs a model that has never forgotten and has no window",
            ));
        }
        let (x, y) = rows.matrices(self.shape())?;
        let (batch, mut engine) =
            (Batch::new(self.config(), x, y, rows.weights)?, self.model.engine.clone());
        if !(0..batch.len())
            .all(|row| engine.unlearn((&batch, row), 1.0, limit::<T>(), &mut self.space.chunks))
        {
            return Err(Error::Inaccurate(
                "these rows cannot be removed accurately: they dominate the fit, are all that \
                 determines a column, or were never learned. Fit the remaining rows afresh",
            ));
        }
        // An open step must not go on predicting from the rows that have gone.
        self.model.opening.copy_from(&engine);
        self.model.engine = engine;
        Ok(())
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
        let (ours, theirs, decay) = (self.model.clock, later.model.clock, self.config().decay);
        let refuse = |why| Err(Error::Incompatible(why));
        if self.model.queue.is_some() || later.model.queue.is_some() {
            return refuse("models with windows cannot be merged");
        } else if !self.names.agree(&later.names) {
            return refuse("only models with the same columns, in the same order, can be merged");
        } else if ours.steps > 0 && theirs.steps > 0 && ours.timed != theirs.timed {
            return refuse("a model with times cannot be merged with one without");
        } else if ours.timed && theirs.timed && decay.forgets() && theirs.start < ours.now {
            return refuse(
                "under forgetting, the model to merge in must begin no earlier than this one ends",
            );
        } else if ours.lacking > 0 && theirs.steps > 0 && decay.forgets() {
            return refuse(
                "this model ends part-way through a batch, so the later one's batches do not follow on",
            );
        }

        let mut clock = if ours.steps == 0 { theirs } else { ours };
        if ours.steps > 0 && theirs.timed {
            clock.steps += theirs.steps - u64::from(theirs.start == ours.now);
            (clock.start, clock.now) = (ours.start.min(theirs.start), ours.now.max(theirs.now));
        } else if ours.steps > 0 && theirs.steps > 0 {
            clock.skip(theirs.steps);
            (clock.batch_size, clock.lacking) = (theirs.batch_size, theirs.lacking);
        }
        let mut merged = |earlier: &HeapEngine<T>, later: &HeapEngine<T>, elapsed: f64| {
            let mut engine = earlier.clone();
            engine
                .merge(later, decay.growth(elapsed), limit::<T>(), &mut self.space.chunks)
                .map(|()| engine)
        };
        let engine = merged(&self.model.engine, &later.model.engine, clock.now - ours.now)?;
        if clock.is_open() {
            // Each part gives what it knew before the step that is now open.
            let ours_is_open = ours.steps > 0 && ours.now == clock.now;
            let theirs_is_open = theirs.steps > 0 && (!theirs.timed || theirs.now == clock.now);
            let earlier = if ours_is_open { &self.model.opening } else { &self.model.engine };
            let known = if theirs_is_open { &later.model.opening } else { &later.model.engine };
            let elapsed = if theirs.steps > 1 {
                clock.now - (theirs.now - theirs.previous) - ours.now
            } else {
                0.0
            };
            self.model.opening = merged(earlier, known, elapsed)?;
        }
        (self.model.engine, self.model.clock) = (engine, clock);
        if theirs.steps > 1 {
            self.model.clock.previous = clock.now - (theirs.now - theirs.previous);
        } else if clock.now > ours.now {
            self.model.clock.previous = ours.now;
        }
        Ok(())
    }
}

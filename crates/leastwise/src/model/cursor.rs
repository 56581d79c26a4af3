//! Moving an engine along a run, and sliding its window.
//!
//! A row that leaves the window is downdated, which cancels digits. So the fit is rebuilt from the
//! rows whenever the engine reports a loss, and in any case at regular intervals, so that rounding
//! errors cannot build up.
//!
//! While only a faint ridge tells some columns apart, what slides is a fit of the rows alone, and the
//! engine is a copy of that with the ridge added last.

use std::ops::Range;

use leastwise_core::{Chunk, Error, Growth, Learned, Outputs, Real, Scalar};

use super::queue::{Position, Queue};
use super::schedule::Schedule;
use crate::engine::HeapEngine;

/// Downdating a row takes about as long as learning this many in a block.
const DOWNDATE_COST: usize = 8;
/// A rebuild under forgetting takes this many rows at a time.
const REBUILT_ROWS: usize = 512;

/// An engine, and which of a run's fits it holds.
pub(super) struct Cursor<'a, T: Scalar> {
    pub engine: &'a mut HeapEngine<T>,
    pub fit: usize,
    /// The rows of the queue that are in that fit, if there is a window.
    pub position: Position,
    /// The fit of those rows alone, while the engine rests on a faint ridge.
    without_ridge: Option<Box<HeapEngine<T>>>,
}

impl<'a, T: Scalar> Cursor<'a, T> {
    #[inline]
    pub fn new(schedule: &Schedule<'_, T>, engine: &'a mut HeapEngine<T>, fit: usize) -> Self {
        let position = schedule.window.map(|queue| queue.position).unwrap_or_default();
        Self { engine, fit, position, without_ridge: None }
    }

    /// Moves on to a later fit. `out` receives each row's predictions from all the rows before it,
    /// which with a window are right only for the first.
    #[inline]
    pub fn advance(
        &mut self,
        schedule: &Schedule<'_, T>,
        fit: usize,
        out: Option<Outputs<'_, T>>,
        scratch: &mut [Chunk],
    ) -> Result<(), Error> {
        let rows = self.fit..fit;
        if rows.is_empty() {
            return Ok(());
        }
        let slide = schedule.window.map(|queue| self.plan_slide(schedule, queue, fit));
        let batch = &schedule.learned.slice(rows.clone());
        let growth = schedule.growth.after(rows.start);
        let rebuilds = slide.is_some_and(|slide| slide.rebuilds);
        if out.is_some() || !rebuilds {
            let learned = self.engine.check_and_learn(batch, growth, out, scratch);
            learned.map_err(|error| error.after_rows(self.fit))?;
        } else {
            self.engine.pass_over(batch, scratch);
        }
        match &mut self.without_ridge {
            Some(_) if rebuilds => self.without_ridge = None,
            Some(engine) => engine.learn(batch, growth, None, scratch),
            None => {}
        }
        self.fit = fit;
        if let Some(slide) = slide {
            self.slide(schedule, slide, scratch);
        }
        Ok(())
    }

    /// Moves on by one checked row, as [`Engine::learn_one`](leastwise_core::Engine::learn_one).
    #[inline]
    pub fn learn_one(
        &mut self,
        schedule: &Schedule<'_, T>,
        out: Option<Outputs<'_, T>>,
        residuals: &mut [T],
        scratch: &mut [Chunk],
    ) -> Learned {
        let row = self.fit;
        let growth = schedule.growth.at(row);
        let batch = &schedule.learned.slice(row..row + 1);
        let learned = self.engine.learn_one(batch, 0, growth, out, residuals, scratch);
        if let Some(engine) = &mut self.without_ridge {
            engine.learn(batch, Growth::Steady(growth), None, scratch);
        }
        self.fit += 1;
        if let Some(queue) = schedule.window {
            self.slide(schedule, self.plan_slide(schedule, queue, self.fit), scratch);
        }
        learned
    }

    /// Makes the engine hold a fit of a window, whatever it held before.
    pub fn jump(&mut self, schedule: &Schedule<'_, T>, fit: usize, scratch: &mut [Chunk]) {
        if let Some(queue) = schedule.window {
            self.fit = fit;
            self.slide(
                schedule,
                Slide { rebuilds: true, ..self.plan_slide(schedule, queue, fit) },
                scratch,
            );
        }
    }

    /// Moves on to a fit that the engine has been taken to, whose window has this `oldest` row.
    pub fn follow_engine(
        &mut self,
        schedule: &Schedule<'_, T>,
        fit: usize,
        oldest: usize,
        scratch: &mut [Chunk],
    ) {
        self.fit = fit;
        let Some(queue) = schedule.window else { return };
        let learned = queue.position.learned + fit;
        self.position = Position { oldest, learned, ..self.position };
        if oldest - self.position.rebuilt_at >= queue.rows_between_rebuilds(learned - oldest) {
            self.rebuild(schedule, queue, scratch);
        }
    }

    #[inline]
    fn plan_slide<'q>(
        &self,
        schedule: &Schedule<'_, T>,
        queue: &'q Queue<T>,
        fit: usize,
    ) -> Slide<'q, T> {
        let learned = queue.position.learned + fit;
        let oldest = queue.oldest_at(self.position.oldest, schedule.stamp(queue, fit));
        let inside = learned - oldest;
        let leaving = oldest - self.position.oldest;
        let terms = self.engine.config().shape.terms();
        let is_due = oldest - self.position.rebuilt_at >= queue.rows_between_rebuilds(inside);
        let is_cheaper = DOWNDATE_COST * leaving > inside + 2 * DOWNDATE_COST * terms;
        let rebuilds = leaving > 0 && (is_due || is_cheaper || leaving >= inside);
        Slide { queue, oldest, learned, rebuilds }
    }

    #[inline]
    fn slide(&mut self, schedule: &Schedule<'_, T>, slide: Slide<'_, T>, scratch: &mut [Chunk]) {
        let Slide { queue, oldest, learned, rebuilds } = slide;
        let config = *self.engine.config();
        let now = schedule.stamp(queue, self.fit);
        let first = self.position.oldest;
        let sliding = self.without_ridge.as_deref_mut().unwrap_or(self.engine);
        let is_accurate = !rebuilds
            && (first..oldest).all(|row| {
                let fade = config.decay.growth(schedule.clock.age(queue.stamp(row), now)).recip();
                let rows = queue.batch(&config, row..row + 1);
                let last_of = queue.feature_ending_at(row, learned);
                sliding.downdate_with(&rows, 0, last_of, fade, T::Real::CANCELLATION, scratch)
            });
        self.position = Position { oldest, learned, ..self.position };
        if !is_accurate {
            self.rebuild(schedule, queue, scratch);
        }
        if self.engine.has_window_with_fading_ridge() {
            self.follow_ridge(schedule, queue, scratch);
        }
    }

    /// Adds the ridge last, for as long as the engine rests on it.
    #[inline(never)]
    fn follow_ridge(
        &mut self,
        schedule: &Schedule<'_, T>,
        queue: &Queue<T>,
        scratch: &mut [Chunk],
    ) {
        if self.without_ridge.is_none() && self.engine.rests_on_faint_ridge(scratch) {
            self.without_ridge = Some(Box::new(self.engine.clone()));
            self.rebuild(schedule, queue, scratch);
        }
        let Some(without_ridge) = &self.without_ridge else { return };
        let age = schedule.clock.age(schedule.clock.first(), schedule.stamp(queue, self.fit));
        let fade = self.engine.config().decay.growth(age).recip();
        self.engine.clone_from(without_ridge);
        if !self.engine.add_ridge(fade, scratch) {
            self.without_ridge = None;
        }
    }

    /// Fits the rows in the window afresh.
    #[inline(never)]
    fn rebuild(&mut self, schedule: &Schedule<'_, T>, queue: &Queue<T>, scratch: &mut [Chunk]) {
        let Range { start: oldest, end: learned } =
            queue.without_idle_ends(self.position.oldest..self.position.learned);
        let config = *self.engine.config();
        let (decay, clock) = (config.decay, &schedule.clock);
        let now = schedule.stamp(queue, self.fit);
        let mut latest = if oldest < learned { queue.stamp(oldest) } else { now };
        let engine = match &mut self.without_ridge {
            Some(engine) => {
                engine.restart_without_ridge();
                engine
            }
            None => {
                self.engine.restart(decay.growth(clock.age(clock.first(), latest)).recip());
                &mut *self.engine
            }
        };
        if !decay.forgets() {
            engine.learn(
                &queue.batch(&config, oldest..learned),
                Growth::Steady(1.0),
                None,
                scratch,
            );
        } else {
            let mut growths = [0.0; REBUILT_ROWS];
            for first in (oldest..learned).step_by(REBUILT_ROWS) {
                let rows = first..learned.min(first + REBUILT_ROWS);
                for (growth, row) in growths.iter_mut().zip(rows.clone()) {
                    *growth = clock.age(latest, queue.stamp(row));
                    latest = queue.stamp(row);
                }
                decay.growths(config.backend, &mut growths[..rows.len()]);
                engine.learn(&queue.batch(&config, rows), Growth::Each(&growths), None, scratch);
            }
        }
        engine.fade(decay.growth(clock.age(latest, now)), scratch);
        self.position.rebuilt_at = self.position.oldest;
    }
}

/// Where a window is to move, and how.
#[derive(Clone, Copy)]
struct Slide<'a, T: Scalar> {
    queue: &'a Queue<T>,
    oldest: usize,
    learned: usize,
    rebuilds: bool,
}

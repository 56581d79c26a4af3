//! Starting the lanes of a replay from engines, and telling which rows a lane can replay.

use core::ops::Range;

use num_traits::Zero;

use super::{Counters, Engine};
use crate::kernel::{self, LaneFits, LaneStarts, Replay, ReplaySpace, Replayed};
use crate::learning::rank::{noise, rounding};
use crate::learning::solver::Solver;
use crate::storage::Chunk;
use crate::{Growth, Real, Scalar};

/// A lane does not notice that a window has come to [rest on its ridge](Engine::rests_on_faint_ridge)
/// through fading alone, so it goes only this far.
const UNWATCHED_RIDGE_GROWTH: f64 = 64.0;
/// Once a ridge has faded to this, columns can become dependent only as rows leave, which a lane
/// does notice.
const SPENT_RIDGE: f64 = 1e-30;

/// What each lane of a replay starts from.
pub enum Starts<'a, T, B> {
    /// The fit of an engine, with any window in it.
    Fits(&'a [&'a Engine<T, B>]),
    /// The ridge, and then the rows of its window. The columns that are undetermined in the engine
    /// that runs the replay are taken to be so throughout.
    Windows {
        /// What was left of the ridge just before the oldest of those rows came.
        ridge_fades: &'a [f64],
    },
}

impl<T: Scalar, B: AsRef<[Chunk]>> Engine<T, B> {
    /// Replays up to [`Backend::lanes`](crate::Backend::lanes) segments side by side, with this
    /// engine's settings. Either they share one of the `runs`, or each has its own. Those must be alike in their
    /// layout and in which rows they predict, and each has an `out`.
    /// Each is a range of fits, and is left holding those that its lane could not go on from.
    ///
    /// # Panics
    /// If the numbers are complex, terms drift, or a list is too short for the segments.
    pub fn replay(
        &self,
        runs: &[Replay<'_, T>],
        starts: Starts<'_, T, B>,
        segments: &mut [Range<usize>],
        out: &mut [Replayed<'_>],
        space: &mut ReplaySpace,
        scratch: &mut [Chunk],
    ) {
        assert!(self.config.drifting == 0, "a lane has one half-life");
        let model = (self.config.backend, self.config.shape, self.config.decay.forgets());
        let start = &mut |lane: usize, fit: &mut LaneFits<'_, f64>| match starts {
            Starts::Fits(engines) => engines[lane].copy_fit(fit, scratch),
            Starts::Windows { ridge_fades } => self.copy_ridge(fit, ridge_fades[lane], scratch),
        };
        let fills_windows = matches!(starts, Starts::Windows { .. });
        kernel::replay(model, runs, segments, out, space, LaneStarts { start, fills_windows });
    }

    /// How many of the next `rows` can be learned before a pivot may well be held or let go.
    pub fn rows_before_decision(&self, growth: Growth<'_>, rows: usize) -> usize {
        let Counters { sums, schedule, reviews, .. } = &self.progress;
        let (due, rows_left) = if self.has_window_with_fading_ridge() {
            if reviews.watching {
                return 0;
            } else if sums.ridge < SPENT_RIDGE * sums.unit {
                return rows;
            }
            (sums.unit * UNWATCHED_RIDGE_GROWTH, 0)
        } else if reviews.has_low {
            return 0;
        } else if schedule.watching || reviews.watching {
            schedule.next()
        } else {
            return rows;
        };
        let mut unit = sums.unit;
        let is_before = |&row: &usize| {
            unit *= growth.at(row);
            row < rows_left || unit < due
        };
        (0..rows).take_while(is_before).count()
    }

    /// Whether the rank rule, the guard or a hold has changed the fit since it was `earlier`.
    pub fn has_decided_since(&self, earlier: &Self) -> bool {
        self.guard_actions() != earlier.guard_actions()
            || self.progress.reviews.decisions != earlier.progress.reviews.decisions
            || self.undetermined().ne(earlier.undetermined())
            || self.held().ne(earlier.held())
    }

    fn copy_fit(&self, fit: &mut LaneFits<'_, f64>, scratch: &mut [Chunk]) {
        let factor = self.factor();
        let shape = self.config.shape;
        let unit = self.progress.sums.unit;
        for (i, is_held) in self.held().enumerate() {
            fit.held[i] = is_held.into();
            if !self.leave_out(fit, i, scratch) {
                let row =
                    (i + 1..shape.terms() + shape.outputs).map(|j| factor.get(i, j).re().widen());
                fit.set_term(i, factor.pivot(i) / unit, row);
                fit.ceilings[i] = f64::CANCELLATION * unit / { factor.pivots[i].high }.widen();
            }
        }
        for output in 0..factor.shape.outputs {
            let squares = factor.squares.of(output);
            fit.objectives[output] = squares.residual / unit;
            fit.totals[output] = squares.total / unit;
            fit.high_objectives[output] = squares.high_residual / unit;
            fit.high_totals[output] = squares.high_total / unit;
        }
        let sums = self.weight_sums();
        *fit.rows = sums.rows as f64;
        *fit.weights = sums.weights;
        *fit.fades = sums.fades;
        *fit.squared_fades = sums.squared_fades;
        *fit.ridge_fade = sums.ridge_fade;
    }

    fn copy_ridge(&self, fit: &mut LaneFits<'_, f64>, fade: f64, scratch: &mut [Chunk]) {
        let shape = self.config.shape;
        *fit.ridge_fade = fade;
        for i in 0..shape.terms() {
            if self.leave_out(fit, i, scratch) {
                continue;
            }
            let feature = i.checked_sub(shape.intercept.into());
            let ridge = feature.map_or(0.0, |feature| self.ridge()[feature]);
            let prior = feature.map_or(&[][..], |feature| &self.prior()[feature * shape.outputs..]);
            let targets = prior.iter().take(shape.outputs).map(|prior| prior.re().widen());
            let row = core::iter::repeat_n(0.0, shape.terms() - i - 1).chain(targets);
            fit.set_term(i, ridge * fade, row);
        }
    }

    /// Leaves term `i` out of a lane's fit if it is undetermined, and returns whether it is.
    fn leave_out(&self, fit: &mut LaneFits<'_, f64>, i: usize, scratch: &mut [Chunk]) -> bool {
        let factor = self.factor();
        if factor.is_undetermined(i) {
            let solver = &mut Solver::new(self.config.shape, scratch);
            let rounding = rounding(self.config.backend, &factor, i, solver);
            fit.leave_out(i, noise(rounding, &self.progress.sums, T::Real::zero()).widen());
        }
        factor.is_undetermined(i)
    }
}

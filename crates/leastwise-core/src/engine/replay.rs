//! Starting the lanes of a replay from engines, and telling which rows a lane can replay.

use core::ops::Range;

use num_traits::Zero;

use super::Engine;
use crate::kernel::{self, Bank, Replay, Replayed};
use crate::learning::rank::{noise, rounding};
use crate::learning::solver::Solver;
use crate::storage::Chunk;
use crate::{Growth, Real, Scalar};

/// What each lane of a replay starts from.
pub enum Starts<'a, T, B> {
    /// The fit of an engine.
    Fits(&'a [Engine<T, B>]),
    /// The ridge, and then the rows of its window. The columns that are undetermined in the engine
    /// that runs the replay are taken to be so throughout.
    Windows {
        /// What was left of the ridge when the oldest of those rows came.
        ridge_fades: &'a [f64],
    },
}

impl<T: Scalar, B: AsRef<[Chunk]>> Engine<T, B> {
    /// Replays up to [`LANES`](crate::LANES) segments side by side, with this engine's settings.
    /// Each is a range of fits, and is left holding those that its lane could not go on from.
    /// `memory` has [`replay_chunks`](crate::replay_chunks) chunks.
    ///
    /// # Panics
    /// If the numbers are complex, or a list is too short for the segments.
    pub fn replay(
        &self,
        replay: &Replay<'_, T>,
        starts: Starts<'_, T, B>,
        segments: &mut [Range<usize>],
        out: Replayed<'_>,
        memory: &mut [Chunk],
        scratch: &mut [Chunk],
    ) {
        let lanes = 0..segments.len();
        kernel::replay(&self.config, replay, segments, out, memory, |bank| match starts {
            Starts::Fits(engines) => {
                lanes.for_each(|lane| engines[lane].copy_fit(bank, lane, scratch))
            }
            Starts::Windows { ridge_fades } => {
                lanes.for_each(|lane| self.copy_ridge(bank, lane, ridge_fades[lane], scratch));
            }
        });
    }

    /// How many of the next `rows` can be learned before a check at which the guard may well act.
    pub fn rows_before_guard_acts(&self, growth: Growth<'_>, rows: usize) -> usize {
        let schedule = &self.progress.schedule;
        if !schedule.watching {
            return rows;
        }
        let (due, rows_left) = schedule.next();
        let mut unit = self.progress.sums.unit;
        let is_before = |&row: &usize| {
            unit *= growth.at(row);
            row < rows_left || unit < due
        };
        (0..rows).take_while(is_before).count()
    }

    /// Whether the rank rule or the guard has changed the fit since it was `earlier`.
    pub fn has_decided_since(&self, earlier: &Self) -> bool {
        self.guard_actions() != earlier.guard_actions()
            || self.undetermined().ne(earlier.undetermined())
            || self.held().ne(earlier.held())
    }

    fn copy_fit(&self, bank: &mut Bank<'_>, lane: usize, scratch: &mut [Chunk]) {
        let factor = self.factor();
        let shape = self.config.shape;
        let unit = self.progress.sums.unit;
        for (i, is_held) in self.held().enumerate() {
            bank.pivots[i].held.0[lane] = is_held.into();
            if !self.leave_out(bank, lane, i, scratch) {
                let row =
                    (i + 1..shape.terms() + shape.outputs).map(|j| factor.get(i, j).re().widen());
                bank.set_term(lane, i, factor.pivot(i) / unit, row);
            }
        }
        for (to, from) in bank.squares.iter_mut().zip(factor.squares) {
            to.objective.0[lane] = from.residual / unit;
            to.total.0[lane] = from.total / unit;
        }
        let sums = self.weight_sums();
        bank.sums.rows.0[lane] = sums.rows as f64;
        bank.sums.fades.0[lane] = sums.fades;
        bank.sums.squared_fades.0[lane] = sums.squared_fades;
        bank.sums.ridge_fade.0[lane] = sums.ridge_fade;
    }

    fn copy_ridge(&self, bank: &mut Bank<'_>, lane: usize, fade: f64, scratch: &mut [Chunk]) {
        let shape = self.config.shape;
        bank.sums.ridge_fade.0[lane] = fade;
        for i in 0..shape.terms() {
            if self.leave_out(bank, lane, i, scratch) {
                continue;
            }
            let feature = i.checked_sub(shape.intercept.into());
            let ridge = feature.map_or(0.0, |feature| self.ridge()[feature]);
            let prior = feature.map_or(&[][..], |feature| &self.prior()[feature * shape.outputs..]);
            let targets = prior.iter().take(shape.outputs).map(|prior| prior.re().widen());
            let row = core::iter::repeat_n(0.0, shape.terms() - i - 1).chain(targets);
            bank.set_term(lane, i, ridge * fade, row);
        }
    }

    /// Leaves term `i` out of a lane if it is undetermined, and returns whether it is.
    fn leave_out(&self, bank: &mut Bank<'_>, lane: usize, i: usize, scratch: &mut [Chunk]) -> bool {
        let factor = self.factor();
        if factor.is_undetermined(i) {
            let solver = &mut Solver::new(self.config.shape, scratch);
            let rounding = rounding(self.config.backend, &factor, i, solver);
            bank.leave_out(lane, i, noise(rounding, &self.progress.sums, T::Real::zero()).widen());
        }
        factor.is_undetermined(i)
    }
}

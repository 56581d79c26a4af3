//! Lending a fit to a lane of a [replay](Engine::replay), and taking it back.
//!
//! A loan ends before the next row on which anything is due: a rank check, the guard's check or a review of
//! the pivots. So the engine need not learn the lane's rows, and still decides everything.

use super::{Counters, Engine};
use crate::kernel::{ReplaySpace, SURGE};
use crate::storage::Chunk;
use crate::{Batch, Growth, Real, Scalar};

/// Rows that a lane may learn in an engine's place.
#[derive(Clone, Copy, Debug)]
pub struct Loan {
    /// How many. It is 0 if the engine must learn the next row itself.
    pub rows: usize,
    /// How much the last outweighs the step before the first.
    growth: f64,
}

impl<T: Scalar, B: AsRef<[Chunk]> + AsMut<[Chunk]>> Engine<T, B> {
    /// Whether a lane could learn in this engine's place. It could not keep the records of an input that is
    /// idle, of a constant among the features, or of a ridge that fades in a window.
    pub fn can_be_lent(&self) -> bool {
        let Counters { schedule, reviews, may_have_constant, .. } = self.progress;
        let is_watching =
            schedule.watching || reviews.watching || reviews.has_low || reviews.has_bounds;
        let is_double = !T::COMPLEX && T::Real::LONG_MEMORY.is_infinite();
        is_double
            && !is_watching
            && !may_have_constant
            && self.config.drifting == 0
            && !self.config.tops_up_ridge()
            && !self.has_window_with_fading_ridge()
    }

    /// Holds any check that the first of some checked `rows` makes due, and lends the fit for as many as it can.
    /// A window is lent for all, since it is not taken back, but made again from its rows.
    pub fn lend(&mut self, rows: &Batch<'_, T>, growth: Growth<'_>, scratch: &mut [Chunk]) -> Loan {
        let mut loan = Loan { rows: 0, growth: 1.0 };
        if self.config.window.is_some() {
            return Loan { rows: if self.can_be_lent() { rows.len() } else { 0 }, ..loan };
        } else if !rows.is_empty() {
            self.learner(scratch).check_ahead(growth.at(0), || rows.is_learned(0));
        }
        let Counters { sums, schedule, reviews, rank_checks, .. } = self.progress;
        if !self.can_be_lent() || schedule.in_burst {
            return loan;
        }
        let most =
            usize::try_from(rank_checks.rows_before()).map_or(rows.len(), |it| it.min(rows.len()));
        let ((due, rows_left), review) = (schedule.next(), reviews.next::<T::Real>());
        for row in 0..most {
            let grown = loan.growth * growth.at(row);
            if grown * sums.unit >= review || (grown * sums.unit >= due && row >= rows_left) {
                break;
            }
            loan = Loan { rows: row + 1, growth: grown };
        }
        loan
    }

    /// Takes the fit of a `lane` that has learned all the `rows` of a loan, which has no window. Returns
    /// `false`, with nothing done, if a pivot may have surged, since the guard must see that row.
    #[must_use]
    pub fn take_back(
        &mut self,
        loan: Loan,
        rows: &Batch<'_, T>,
        growth: Growth<'_>,
        (space, lane): (&mut ReplaySpace, usize),
        scratch: &mut [Chunk],
    ) -> bool {
        let shape = self.config.shape;
        let fit = space.fit(shape, lane);
        let learner = &mut self.learner(scratch);
        if learner.updater.sums.unit * loan.growth > 2.0 {
            learner.rescale();
        }
        let (factor, sums) = (&mut learner.updater.factor, &mut *learner.updater.sums);
        let unit = sums.unit * loan.growth;
        let in_use = || (0..shape.terms()).filter(|&i| fit.reciprocals[i] > 0.0);
        let pivot = |i: usize| unit / fit.reciprocals[i];
        let most = if learner.holds.heeds_surges { SURGE } else { f64::MAX };
        if !in_use().all(|i| pivot(i) / factor.view().pivot(i) <= most) {
            return false;
        }
        for i in in_use() {
            (factor.pivots[i].value, factor.pivots[i].correction) =
                (T::Real::narrow(pivot(i)), T::Real::narrow(0.0));
            (i + 1..)
                .zip(fit.upper_row(i))
                .for_each(|(j, &value)| factor.set(i, j, T::from_f64(value)));
        }
        for output in 0..fit.outputs() {
            let squares = factor.squares.of_mut(output);
            (*squares.residual, *squares.total) =
                (fit.objectives[output] * unit, fit.totals[output] * unit);
        }

        let learned = *fit.rows as u64 - sums.rows;
        let idle = (0..rows.len()).rev().take_while(|&row| !rows.is_learned(row));
        sums.pending = idle
            .fold(if learned > 0 { 1.0 } else { sums.pending }, |all, row| all * growth.at(row));
        (sums.unit, sums.rows) = (unit, sums.rows + learned);
        (sums.weights, sums.fades) = (*fit.weights * unit, *fit.fades * unit);
        sums.squared_fades = *fit.squared_fades * unit * unit;
        learner.guard.schedule.count(learned);
        learner.updater.rank_checks.count(learned);
        learner.widen_ranges(rows);
        true
    }
}

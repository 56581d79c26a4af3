//! Taking rows out of a fit, and joining two fits. Both are absorbing rows, some with negative
//! weight.

use num_traits::{Float, Zero};

use super::Engine;
use super::guard::Guard;
use super::learn::Learner;
use super::rank::Reviews;
use crate::storage::{Chunk, Lines};
use crate::{Batch, Error, Real, Scalar};

impl<T: Scalar, B: AsRef<[Chunk]> + AsMut<[Chunk]>> Engine<T, B> {
    /// Takes row `index` out of the fit, in which it has faded to `fade` of its weight.
    ///
    /// Removal cancels digits. This returns `false`, and leaves the engine spoilt, once rounding
    /// errors may have been magnified more than `limit` times by all the removals since the last
    /// restart.
    #[must_use]
    pub fn downdate(
        &mut self,
        batch: &Batch<'_, T>,
        index: usize,
        fade: f64,
        limit: f64,
        scratch: &mut [Chunk],
    ) -> bool {
        let (mut learner, weight) = (self.learner(scratch), batch.weight(index).widen());
        if weight == 0.0 {
            return true;
        }
        if learner.tally.rows == 0 {
            return false;
        }
        let (shape, fade) = (learner.config.shape, fade * learner.tally.unit);
        let stored = T::Real::narrow(-weight * fade);
        learner.note_highs();
        learner.config.backend.load_row(
            shape,
            (&batch.x, &batch.y),
            index,
            learner.scratch.row.values,
        );
        learner.add_totals(batch, index, stored);
        let in_span = learner.absorb(0, stored);
        learner.tally.count(-1.0, fade, weight);
        // The row's weight grows on its way out by 1/(1 − its leverage).
        let left = learner.scratch.row.weight().widen();
        in_span && left <= 0.0 && left >= stored.widen() * limit && learner.is_accurate(limit)
    }

    /// Adds the rows of `later`, whose last step outweighs this fit's by `growth`. The ridge counts
    /// once, as this fit's.
    ///
    /// # Errors
    /// If the settings differ, or, with the engine spoilt, if taking the second ridge out magnifies
    /// rounding errors more than `limit` times.
    pub fn merge(
        &mut self,
        later: &Self,
        growth: f64,
        limit: f64,
        scratch: &mut [Chunk],
    ) -> Result<(), Error> {
        let ((other, penalty, guard), theirs) = (later.parts(), later.progress.tally);
        if !self.config.agrees_with(&later.config) || self.parts().1 != penalty {
            return Err(Error::Incompatible(
                "only models with the same shape and settings can be merged",
            ));
        }
        if !self.progress.tally.started {
            self.copy_from(later);
            return Ok(());
        }
        let mut learner = self.learner(scratch);
        learner.fade(growth);
        if theirs.rows > 0 {
            let (shape, scale) = (other.shape, learner.tally.unit / theirs.unit);
            learner.join_totals(&other, scale);
            let tally = &mut *learner.tally;
            tally.rows += theirs.rows;
            tally.fades += theirs.fades * scale;
            tally.squared_fades += theirs.squared_fades * scale * scale;
            tally.weights += theirs.weights * scale;
            tally.ridge += theirs.ridge * scale;
            tally.pending = theirs.pending;
            for i in (0..shape.terms()).filter(|&i| !other.is_undetermined(i)) {
                learner.scratch.row.load_factor_row(&other, i);
                learner.absorb_summary(i, { other.pivots[i].value }.widen() * scale);
            }
            for (ours, theirs) in learner.guard.watches.iter_mut().zip(Guard::watches(shape, guard))
            {
                (ours.peak, ours.held) = (ours.peak.max(theirs.peak), theirs.held);
            }
            learner.schedule.actions += later.progress.schedule.actions;
            *learner.reviews = Reviews::START;
            learner.renew_noise();
            if penalty.ridge.iter().any(|&ridge| ridge > 0.0) {
                let lasting = learner.config.lasting_ridge;
                let excess = if lasting {
                    learner.tally.ridge - learner.tally.unit
                } else {
                    theirs.ridge * scale
                };
                learner.note_highs();
                learner.absorb_ridge(-excess);
                if !learner.is_accurate(limit) {
                    return Err(Error::Inaccurate(
                        "the later model rests on its ridge, which cannot be taken out accurately. \
                         Learn its rows after the earlier model's instead",
                    ));
                }
            }
        }
        learner.top_up_ridge();
        Ok(())
    }
}

impl<T: Scalar> Learner<'_, T> {
    /// Adds another fit's sums of squares, and the spread between the two fits' means.
    fn join_totals(&mut self, other: &crate::factor::Factor<'_, T>, scale: f64) {
        let shape = other.shape;
        for output in 0..shape.outputs {
            let (j, mut between) = (shape.terms() + output, 0.0);
            if shape.intercept && !self.factor.view().is_undetermined(0) {
                let (a, b) = (
                    { self.factor.pivots[0].value }.widen(),
                    { other.pivots[0].value }.widen() * scale,
                );
                between = (self.factor.lines.at(j) - other.get(0, j))
                    .energy(T::Real::narrow(a * (b / (a + b))))
                    .widen();
            }
            let squares = &mut self.factor.squares[output];
            squares.residual += other.squares[output].residual * scale;
            squares.total += other.squares[output].total * scale + between;
        }
    }

    /// Notes the sizes that rounding errors are relative to, before something is taken out.
    #[inline(always)]
    fn note_highs(&mut self) {
        for pivot in self.factor.pivots.iter_mut() {
            pivot.high = { pivot.high }.max(pivot.value);
        }
        for squares in self.factor.squares.iter_mut() {
            squares.high_residual = squares.high_residual.max(squares.residual);
            squares.high_total = squares.high_total.max(squares.total);
        }
    }

    /// Whether nothing has shrunk to less than 1/`limit` of its high.
    #[inline(always)]
    fn is_accurate(&self, limit: f64) -> bool {
        let (factor, terms) = (self.factor.view(), self.config.shape.terms());
        let holds = |value: f64, high: f64| value * limit >= high && value.is_finite();
        let epsilon = T::Real::epsilon().widen();
        factor.pivots.iter().all(|pivot| holds({ pivot.value }.widen(), { pivot.high }.widen()))
            && factor.squares.iter().enumerate().all(|(output, squares)| {
                // Sums that were only ever rounding, as in a perfect fit, have no digits to lose.
                let is_rounding = |high: f64| {
                    high <= factor.explained(terms + output) * epsilon * Float::sqrt(epsilon)
                };
                let is_exact = || {
                    self.tally.rows
                        <= factor.pivots.iter().filter(|pivot| !{ pivot.value }.is_zero()).count()
                            as u64
                        && holds(factor.explained(terms + output), squares.high_residual)
                };
                (holds(squares.residual, squares.high_residual)
                    || is_rounding(squares.high_residual)
                    || is_exact())
                    && (holds(squares.total, squares.high_total) || is_rounding(squares.high_total))
            })
    }
}

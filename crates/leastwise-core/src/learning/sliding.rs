//! Sliding a window through the block kernel, which takes a row out as one of negative weight.
//!
//! That cancels digits, and the kernel does not see how far each pivot has risen and fallen on the way.
//! But no pivot can have risen above its end, or fallen below its start, by more than the rows that leave
//! have taken from it, which the kernel adds up.

use super::blocks::BlockScratch;
use super::learner::Learner;
use super::predictions::Outputs;
use crate::factor::FactorMut;
use crate::kernel::Block;
use crate::scalar::widen;
use crate::storage::Vectors;
use crate::{Batch, Real, Scalar};

impl<T: Scalar> BlockScratch<'_, T> {
    /// Learns a block of the length just planned, each row with its `fade`, which is negative if it leaves.
    /// Returns `false`, with the fit spoilt, unless that is sure to have been accurate.
    pub fn slide(
        &mut self,
        learner: &mut Learner<'_, T>,
        batch: &Batch<'_, T>,
        fades: &[f64],
        mut out: Outputs<'_, T>,
    ) -> bool {
        let (rows, nothing) = (batch.len(), batch.slice(0..0));
        self.keep_in_range(learner, rows);
        let updater = &mut learner.updater;
        let (mut sums, unit) = (*updater.sums, updater.sums.unit);
        batch.fill_weights(&mut self.weights[..rows]);
        let (mut latest, mut learned) = (sums.pending.recip(), 0);
        let steps =
            fades.iter().zip(&*self.ramp).zip(self.weights.iter_mut().zip(&mut *self.faded));
        for ((&fade, rise), (given, faded)) in steps {
            let (weight, multiple) = (given.widen(), fade * rise.growth);
            *faded = T::Real::narrow(weight * multiple);
            // From here on, only the rows that leave have weights.
            *given = T::Real::narrow((-faded.widen()).max(0.0));
            if weight > 0.0 && fade > 0.0 {
                sums.count(1.0, multiple * unit, weight);
                (learned, latest) = (learned + 1, rise.growth);
            } else if weight > 0.0 {
                sums.count(-1.0, -multiple * unit, weight);
            }
        }
        sums.unit *= self.ramp[rows - 1].growth;
        sums.pending = self.ramp[rows - 1].growth / latest;
        let block = &mut Block {
            x: batch.x,
            y: batch.y,
            weights: self.faded,
            unit: T::Real::narrow(unit),
            level_growths: None,
            compensated: updater.sums.needs_compensation::<T::Real>(),
            steepest: T::Real::narrow(f64::INFINITY),
            starts: false,
            predictions: Some(out.predictions),
            leverages: Some(&mut self.leverages[..rows]),
            path: None,
            movement: None,
            losses: Some(self.energies),
            ahead: [nothing.x, nothing.y],
        };
        let factor = &mut updater.factor;
        let starts = &mut *updater.scratch.row.innovations;
        for (start, pivot) in starts.iter_mut().zip(&*factor.pivots) {
            *start = T::one().times(pivot.value);
        }
        if updater.backend.absorb_block(factor, block, self.workspace).is_none()
            || !self.has_kept_digits(factor, starts, batch, out.predictions, unit)
        {
            return false;
        }

        *updater.sums = sums;
        updater.rank_checks.count(learned);
        learner.guard.schedule.count(learned);
        out.determined.fill(true);
        for row in (0..rows).filter(|&row| batch.lacks_feature(row)) {
            out.set_undetermined(row, batch.y.columns);
        }
        learner.widen_ranges(batch);
        learner.check_ahead(1.0, || true);
        true
    }

    /// Raises the highs of the pivots, which had these `starts`, and of the sums of squares to the most
    /// that they can have been. Returns whether they have stayed within [`Real::CANCELLATION`] of those.
    fn has_kept_digits(
        &self,
        factor: &mut FactorMut<'_, T>,
        starts: &[T],
        batch: &Batch<'_, T>,
        predictions: &[T],
        unit: f64,
    ) -> bool {
        let (shape, limit) = (factor.shape, T::Real::CANCELLATION);
        let weights = self.weights[..batch.len()].iter().map(|weight| weight.widen() * unit);
        let removed = weights.enumerate().filter(|&(_, weight)| weight > 0.0);
        // A row's weight grows on its way out by the inverse of this.
        let conversion = |row: usize, weight: f64| 1.0 - weight * self.leverages[row].widen();
        if !removed
            .clone()
            .all(|(row, weight)| (limit.recip()..=1.0).contains(&conversion(row, weight)))
        {
            return false;
        }
        let mut is_accurate = true;
        for ((pivot, loss), start) in factor.pivots.iter_mut().zip(&*self.energies).zip(starts) {
            let taken = loss.widen();
            let high = { pivot.high }.widen().max({ pivot.value }.widen() + taken);
            pivot.high = T::Real::narrow(high);
            is_accurate &= (start.re().widen() - taken) * limit >= high;
        }
        for output in 0..shape.outputs {
            let squares = factor.squares.of_mut(output);
            let mean =
                if shape.intercept { factor.vectors.at(shape.terms() + output) } else { T::zero() };
            let (mut residual, mut total) = (*squares.residual, *squares.total);
            for (row, weight) in removed.clone() {
                let target = batch.y.get(row, output);
                let error = target - predictions[row * shape.outputs + output];
                residual += widen(error).energy(weight / conversion(row, weight));
                total += widen(target - mean).energy(weight);
            }
            *squares.high_residual = squares.high_residual.max(residual);
            *squares.high_total = squares.high_total.max(total);
            is_accurate &= *squares.residual * limit >= *squares.high_residual
                && *squares.total * limit >= *squares.high_total;
        }
        is_accurate
    }
}

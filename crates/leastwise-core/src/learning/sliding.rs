//! Sliding a window through the block kernel, which takes a row out as one of negative weight.
//!
//! That cancels digits, and the kernel does not see how far each pivot has risen and fallen on the way.
//! But no pivot can have risen above its end, or fallen below its start, by more than the rows that leave
//! have taken from it, which is known afterwards.

use super::blocks::BlockScratch;
use super::learner::Learner;
use super::predictions::Outputs;
use crate::factor::FactorMut;
use crate::kernel::{Block, Movement};
use crate::scalar::widen;
use crate::storage::Vectors;
use crate::{Batch, Real, Scalar};

/// A row that leaves may be this much of what the fit knows in its direction. It then takes out at
/// most 1/(1 − that) times its own weighted squares.
const MOST_LEVERAGE: f64 = 0.9;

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
        let (mut sums, unit, mut learned) = (*updater.sums, updater.sums.unit, 0);
        batch.fill_weights(&mut self.weights[..rows]);
        let mut latest = sums.pending.recip();
        for (row, (&fade, rise)) in fades.iter().zip(&*self.ramp).enumerate() {
            let (weight, multiple) = (self.weights[row].widen(), fade * rise.growth);
            let (sign, size) = if fade > 0.0 { (1.0, multiple) } else { (-1.0, -multiple) };
            self.faded[row] = T::Real::narrow(weight * multiple);
            if weight > 0.0 {
                sums.count(sign, size * unit, weight);
            }
            if weight > 0.0 && sign > 0.0 {
                (learned, latest) = (learned + 1, rise.growth);
            }
        }
        // From here on, only the rows that leave have weights.
        for (removed, signed) in self.weights.iter_mut().zip(&self.faded[..rows]) {
            *removed = T::Real::narrow((-signed.widen()).max(0.0));
        }
        sums.unit *= self.ramp[rows - 1].growth;
        sums.pending = self.ramp[rows - 1].growth / latest;
        let movement = Movement { weights: None, energies: self.energies, gradients: &mut [] };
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
            movement: Some(movement),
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
        let mut magnified = 1.0;
        for (row, weight) in removed.clone() {
            let leverage = weight * self.leverages[row].widen();
            if !(0.0..=MOST_LEVERAGE).contains(&leverage) {
                return false;
            }
            magnified = (1.0 - leverage).recip().max(magnified);
        }
        let mut is_accurate = true;
        for ((pivot, energy), start) in factor.pivots.iter_mut().zip(&*self.energies).zip(starts) {
            let taken = energy.widen();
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
                residual += widen(error).energy(weight * magnified);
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

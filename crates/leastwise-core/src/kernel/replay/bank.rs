//! Fits of one shape side by side, one in each lane of a vector.
//!
//! Each runs the row kernel's recursion, in the form of Gill, Golub, Murray and Saunders's method C1.
//! A row x of weight w meets each pivot in turn, whose reciprocal is e and whose row of R is r. With
//! p for what is left of x in the pivot's own column, and a = 1 at first,
//!
//! ```text
//! q = p·e      a′ = a + w·p·q      s = q·w/a′      e′ = e − s·q      x′ = x − p·r      r′ = r + s·x′
//! ```
//!
//! No pivot waits for the division of the one before it. The last a is 1/γ, where γ is the row's
//! conversion factor. A negative weight takes the row out, and a weight of 0 leaves its lane's fit as
//! it is. The arithmetic is in `f64` for `f32` models too.
//!
//! A bank decides nothing. Its operations return a mask of the lanes whose results are not to be
//! trusted, because the rank rule would have to be asked or digits have been lost. No lane's results
//! depend on another's, even through rounding.

use fearless_simd::prelude::*;

use super::fits::LaneFits;
use super::lanes::{LaneValues, LaneVector, Mask, for_each_term};
use crate::Real;

/// Above this, a pivot's reciprocal is too near to overflow to be trusted.
const LARGEST_RECIPROCAL: f64 = 1e250;
/// An engine stops fading its rows across a long gap, and the lanes do not. This is well short of it.
const LEAST_FADE: f64 = 1e-12;
/// A row that multiplies a pivot by more than this would cancel digits of e and r in the usual form.
const STEEP: f64 = 4.0;
/// A sum of squares below this share of the targets' own was never more than rounding.
const ROUNDING_SHARE: f64 = 3.3e-24;

/// What has come of taking a row through the fits.
pub(super) struct RowEffect<C: LaneValues, S: Simd> {
    /// Its x·A⁻¹·xᵀ against the fits as they were.
    pub leverage: LaneVector<C, S>,
    /// Its weight times its conversion factor.
    pub weight_left: LaneVector<C, S>,
    /// The inverse of that factor.
    pub divisor: LaneVector<C, S>,
    /// The lanes not to trust.
    pub doubtful: Mask<C, S>,
}

/// The fits, and the row that each is working on. `N` is the number of terms, or `ANY_SIZE`.
pub(super) struct Bank<'a, C, const N: usize> {
    pub fits: LaneFits<'a, C>,
    /// The terms and then the targets. An operation leaves their innovations here.
    pub row: &'a mut [C],
    pub predictions: &'a mut [C],
    /// For each term, the latest row's q, and its p times the weight that it had left. They are empty
    /// unless R⁻¹ is to follow the rows.
    pub rotations: &'a mut [[C; 2]],
    pub has_intercept: bool,
    pub forgets: bool,
    pub has_undetermined: bool,
}

impl<C: LaneValues, const N: usize> Bank<'_, C, N> {
    /// Predicts the row, and learns nothing.
    #[inline(always)]
    pub fn predict<S: Simd>(&mut self, simd: S) -> RowEffect<C, S> {
        let zero = C::splat(simd, 0.0);
        let terms = self.fits.terms();
        let mut leverage = zero;
        let mut doubtful = Mask::<C, S>::splat(simd, false);
        self.row[terms..].fill(C::zeroed());
        for_each_term!(i in terms, N => {
            let (own, later) = self.row[i..].split_at_mut(1);
            let p = own[0].get(simd);
            if self.has_undetermined {
                doubtful |= (p * p).simd_gt(self.fits.noises[i].get(simd));
            }
            leverage = (p * self.fits.reciprocals[i].get(simd)).mul_add(p, leverage);
            for (x, r) in later.iter_mut().zip(self.fits.upper_row(i)) {
                x.set((-p).mul_add(r.get(simd), x.get(simd)));
            }
        });
        for (prediction, error) in self.predictions.iter_mut().zip(&self.row[terms..]) {
            prediction.set(zero - error.get(simd));
        }
        RowEffect { leverage, weight_left: zero, divisor: C::splat(simd, 1.0), doubtful }
    }

    /// Fades the fits, so that a new row outweighs the last by `growth`. Returns the lanes not to
    /// trust.
    #[inline(always)]
    pub fn fade<S: Simd>(
        &mut self,
        simd: S,
        growth: LaneVector<C, S>,
        has_window: bool,
    ) -> Mask<C, S> {
        let fits = &mut self.fits;
        let fade = growth.recip();
        let mut largest = C::splat(simd, 0.0);
        for reciprocal in fits.reciprocals.iter_mut() {
            reciprocal.set(reciprocal.get(simd) * growth);
            largest = largest.max(reciprocal.get(simd));
        }
        scale(simd, fits.objectives, fade);
        scale(simd, fits.totals, fade);
        if has_window {
            scale(simd, fits.ceilings, growth);
            scale(simd, fits.high_objectives, fade);
            scale(simd, fits.high_totals, fade);
        }
        fits.weights.set(fits.weights.get(simd) * fade);
        fits.fades.set(fits.fades.get(simd) * fade);
        fits.squared_fades.set(fits.squared_fades.get(simd) * fade * fade);
        fits.ridge_fade.set(fits.ridge_fade.get(simd) * fade);
        let is_lost = fits.fades.get(simd).simd_lt(LEAST_FADE) & fits.rows.get(simd).simd_gt(0.0);
        is_lost | largest.simd_gt(LARGEST_RECIPROCAL)
    }

    /// Predicts and learns the row.
    #[inline(always)]
    pub fn learn<S: Simd>(&mut self, simd: S, weight: LaneVector<C, S>) -> RowEffect<C, S> {
        let count = weight.simd_gt(0.0).select(C::splat(simd, 1.0), C::splat(simd, 0.0));
        self.count(simd, count, C::splat(simd, 1.0));
        self.fits.weights.set(self.fits.weights.get(simd) + weight);
        let mut outcome = self.absorb::<S, false>(simd, weight);
        let mut largest = outcome.divisor;
        for objective in self.fits.objectives.iter() {
            largest += objective.get(simd);
        }
        outcome.doubtful |= !largest.simd_lt(f64::INFINITY);
        outcome
    }

    /// Takes out the row, which later rows have come to outweigh by `growth`.
    #[inline(always)]
    pub fn downdate<S: Simd>(
        &mut self,
        simd: S,
        weight: LaneVector<C, S>,
        growth: LaneVector<C, S>,
    ) -> RowEffect<C, S> {
        let is_learned = weight.simd_gt(0.0);
        let fade = if self.forgets { growth.recip() } else { C::splat(simd, 1.0) };
        self.count(simd, is_learned.select(C::splat(simd, -1.0), C::splat(simd, 0.0)), fade);
        raise(simd, self.fits.high_objectives, self.fits.objectives);
        raise(simd, self.fits.high_totals, self.fits.totals);
        let mut outcome = self.absorb::<S, true>(simd, -weight * fade);
        outcome.doubtful |= !outcome.divisor.simd_ge(f64::CANCELLATION.recip());
        for output in 0..self.fits.outputs() {
            outcome.doubtful |= self.has_cancelled(simd, output);
        }
        outcome.doubtful &= is_learned;
        outcome
    }

    /// Adds so many rows of this fade to the sums of the fades.
    #[inline(always)]
    fn count<S: Simd>(&mut self, simd: S, rows: LaneVector<C, S>, fade: LaneVector<C, S>) {
        let fits = &mut self.fits;
        fits.rows.set(fits.rows.get(simd) + rows);
        fits.fades.set(rows.mul_add(fade, fits.fades.get(simd)));
        fits.squared_fades.set((rows * fade).mul_add(fade, fits.squared_fades.get(simd)));
    }

    /// The lanes in which one of an output's sums of squares has fallen so far from its high that
    /// its rounding errors may matter.
    #[inline(always)]
    fn has_cancelled<S: Simd>(&self, simd: S, output: usize) -> Mask<C, S> {
        let fits = &self.fits;
        let total = fits.totals[output].get(simd);
        let high_total = fits.high_totals[output].get(simd);
        let high_objective = fits.high_objectives[output].get(simd);
        let objective = fits.objectives[output].get(simd);
        let total_holds = (total * f64::CANCELLATION).simd_ge(high_total);
        let objective_holds = (objective * f64::CANCELLATION).simd_ge(high_objective);
        if (total_holds & objective_holds).all_true() {
            return Mask::<C, S>::splat(simd, false);
        }
        let level = self.squared_mean(simd, output) / fits.reciprocals[0].get(simd);
        let rounding = (level.max_precise(0.0) + total) * ROUNDING_SHARE;
        (!total_holds & !high_total.simd_le(rounding))
            | (!objective_holds & !high_objective.simd_le(rounding))
    }

    /// The square of an output's mean if there is an intercept, and otherwise 0.
    #[inline(always)]
    pub fn squared_mean<S: Simd>(&self, simd: S, output: usize) -> LaneVector<C, S> {
        let mean = self.fits.upper[self.fits.terms() - 1 + output].get(simd);
        if self.has_intercept { mean * mean } else { C::splat(simd, 0.0) }
    }

    /// The recursion in this module's header.
    #[inline(always)]
    fn absorb<S: Simd, const DOWNDATES: bool>(
        &mut self,
        simd: S,
        weight: LaneVector<C, S>,
    ) -> RowEffect<C, S> {
        let terms = self.fits.terms();
        let mut outcome = RowEffect {
            leverage: C::splat(simd, 0.0),
            weight_left: weight,
            divisor: C::splat(simd, 1.0),
            doubtful: Mask::<C, S>::splat(simd, false),
        };
        if !self.has_intercept {
            add_squares(simd, self.fits.totals, &self.row[terms..], weight);
        }
        for_each_term!(i in terms, N => {
            self.pivot::<S, DOWNDATES>(simd, i, weight, &mut outcome);
            if i == 0 && self.has_intercept {
                // The intercept has just taken the targets' means out.
                add_squares(simd, self.fits.totals, &self.row[terms..], outcome.weight_left);
            }
        });
        add_squares(simd, self.fits.objectives, &self.row[terms..], outcome.weight_left);
        outcome
    }

    /// Takes the row past pivot `i`.
    #[inline(always)]
    fn pivot<S: Simd, const DOWNDATES: bool>(
        &mut self,
        simd: S,
        i: usize,
        weight: LaneVector<C, S>,
        outcome: &mut RowEffect<C, S>,
    ) {
        let fits = &mut self.fits;
        let later_terms = fits.terms() - i - 1;
        let place = fits.row_place(i);
        let elements = &mut fits.upper[place];
        let (own, later) = self.row[i..].split_at_mut(1);
        let p = own[0].get(simd);
        let reciprocal = fits.reciprocals[i].get(simd);
        let q = p * reciprocal;
        let before = outcome.divisor;
        if self.has_undetermined {
            outcome.doubtful |= (p * p).simd_gt(fits.noises[i].get(simd) * before);
        }
        if let Some([scaled, weighted]) = self.rotations.get_mut(i) {
            scaled.set(q);
            weighted.set(outcome.weight_left * p);
        }
        outcome.leverage = p.mul_add(q, outcome.leverage);
        outcome.divisor = (weight * p).mul_add(q, before);
        outcome.weight_left = weight / outcome.divisor;
        let step = q * outcome.weight_left;
        let updated = (-step).mul_add(q, reciprocal);

        if DOWNDATES {
            let ceiling = fits.ceilings[i].get(simd).min(reciprocal * f64::CANCELLATION);
            fits.ceilings[i].set(ceiling);
            outcome.doubtful |= updated.simd_gt(ceiling);
        } else {
            // Summed apart from the errors, so that a row's target cannot touch its prediction.
            for (sum, r) in self.predictions.iter_mut().zip(&elements[later_terms..]) {
                let earlier = if i == 0 { C::splat(simd, 0.0) } else { sum.get(simd) };
                sum.set(p.mul_add(r.get(simd), earlier));
            }
        }
        let is_steep = outcome.divisor.simd_gt(before * STEEP);
        if !DOWNDATES && is_steep.any_true() {
            let keep = before / outcome.divisor;
            fits.reciprocals[i].set(is_steep.select(reciprocal * keep, updated));
            for (x, r) in later.iter_mut().zip(elements) {
                let element = r.get(simd);
                let blended = keep.mul_add(element, step * x.get(simd));
                let after = (-p).mul_add(element, x.get(simd));
                x.set(after);
                r.set(is_steep.select(blended, step.mul_add(after, element)));
            }
        } else {
            fits.reciprocals[i].set(updated);
            for (x, r) in later.iter_mut().zip(elements) {
                let element = r.get(simd);
                let after = (-p).mul_add(element, x.get(simd));
                x.set(after);
                r.set(step.mul_add(after, element));
            }
        }
    }
}

#[inline(always)]
fn scale<C: LaneValues, S: Simd>(simd: S, values: &mut [C], factor: LaneVector<C, S>) {
    for value in values {
        value.set(value.get(simd) * factor);
    }
}

#[inline(always)]
fn raise<C: LaneValues, S: Simd>(simd: S, highs: &mut [C], values: &[C]) {
    for (high, value) in highs.iter_mut().zip(values) {
        high.set(high.get(simd).max(value.get(simd)));
    }
}

/// Adds the weighted square of each output's error to one of its sums of squares.
#[inline(always)]
fn add_squares<C: LaneValues, S: Simd>(
    simd: S,
    sums: &mut [C],
    errors: &[C],
    weight: LaneVector<C, S>,
) {
    for (sum, error) in sums.iter_mut().zip(errors) {
        let error = error.get(simd);
        sum.set((weight * error).mul_add(error, sum.get(simd)));
    }
}

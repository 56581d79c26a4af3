//! The ridge term ρ·‖θ − θ₀‖², which is one row for each feature: a 1 in its place, θ₀ for the
//! targets, and the weight ρ.
//!
//! Those rows fade like any others. A lasting ridge is topped up with what they have lost.

use num_traits::Float;

use super::solver::Solver;
use super::sums::ScaledSums;
use super::update::Updater;
use crate::factor::{Factor, FactorMut};
use crate::order::Order;
use crate::scalar::widen;
use crate::storage::Vectors;
use crate::{Backend, Config, Real, Scalar, Shape};

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Ridge<'a, T> {
    /// ρ, for each feature.
    pub weights: &'a [f64],
    /// θ₀: for each feature, a value for each output.
    pub prior: &'a [T],
    order: Order<'a>,
    lasts: bool,
}

impl<'a, T: Scalar> Ridge<'a, T> {
    #[inline(always)]
    pub fn new(config: &Config, weights: &'a [f64], prior: &'a [T], order: Order<'a>) -> Self {
        Self { weights, prior, order, lasts: config.lasting_ridge }
    }

    pub fn is_zero(&self) -> bool {
        self.weights.iter().all(|&weight| weight == 0.0)
    }

    fn place_of(&self, shape: Shape, feature: usize) -> usize {
        self.order.place(feature + usize::from(shape.intercept))
    }

    /// ρ for the term in place `i`.
    pub fn of(&self, shape: Shape, i: usize) -> f64 {
        let feature = self.order.term(i).checked_sub(shape.intercept.into());
        feature.map_or(0.0, |feature| self.weights[feature])
    }

    pub fn lasts_on(&self, shape: Shape, i: usize) -> bool {
        self.lasts && self.of(shape, i) > 0.0
    }

    /// The most that the ridge adds to pivot `i` before it fades: the penalty on the coefficients
    /// that cancel that column.
    pub fn penalty(
        &self,
        i: usize,
        backend: Backend,
        factor: &Factor<'_, T>,
        solver: &mut Solver<'_, T>,
    ) -> f64 {
        solver.solve(backend, factor, i);
        solver.solution.put(i, T::one());
        (0..=i).map(|j| widen(solver.solution.at(j)).energy(self.of(factor.shape, j))).sum()
    }

    /// Whether the rows have added next to nothing to pivot `i`.
    pub fn is_all_of(
        &self,
        i: usize,
        backend: Backend,
        factor: &Factor<'_, T>,
        sums: &ScaledSums,
        solver: &mut Solver<'_, T>,
    ) -> bool {
        !self.is_zero()
            && factor.pivot(i)
                <= 1.01 * T::Real::FLOOR.max(sums.ridge * self.penalty(i, backend, factor, solver))
    }

    /// Makes the factor that of the ridge alone, faded to `fade` unless it is lasting. `None`
    /// leaves out a ridge that fades.
    pub fn start(&self, fade: Option<f64>, factor: &mut FactorMut<'_, T>, sums: &mut ScaledSums) {
        let (shape, fade) = (factor.shape, if self.lasts { Some(1.0) } else { fade });
        sums.ridge = fade.unwrap_or(0.0);
        factor.squares.0.fill(0.0);
        (0..shape.terms()).for_each(|i| factor.clear_row(i));
        let Some(fade) = fade else { return };
        for feature in (0..shape.features).filter(|&feature| self.weights[feature] > 0.0) {
            self.determine(feature, fade, factor);
        }
    }

    /// Makes a feature's row of the ridge, with the stored weight `multiple`·ρ, its row of R.
    fn determine(&self, feature: usize, multiple: f64, factor: &mut FactorMut<'_, T>) {
        let shape = factor.shape;
        let i = self.place_of(shape, feature);
        let pivot = Float::max(self.weights[feature] * multiple, T::Real::FLOOR);
        factor.set_pivot(i, T::Real::narrow(pivot));
        for output in 0..shape.outputs {
            factor.set(i, shape.terms() + output, self.prior[feature * shape.outputs + output]);
        }
    }

    /// Adds the ridge's rows with the stored weight `multiple`·ρ, which may be negative.
    pub fn absorb(&self, multiple: f64, updater: &mut Updater<'_, T>) {
        // Last first: the rows then meet no pivot that a later one has yet to reach.
        (0..self.weights.len())
            .rev()
            .for_each(|feature| self.absorb_row(feature, multiple, updater));
        updater.sums.ridge += multiple;
    }

    /// As [`Ridge::absorb`] but for the sums, and in one go. Returns `false`, with nothing done, if the
    /// rows need the care that they get one at a time, or are too few to gain. Rounding errors grow by the
    /// factor that the ridge does.
    #[cfg(not(one_lane))]
    #[inline(never)]
    fn absorb_together(&self, multiple: f64, updater: &mut Updater<'_, T>) -> bool {
        use crate::kernel::Diagonal;

        const FEWEST_TERMS: usize = 12;
        let Updater { backend, factor, scratch, .. } = updater;
        let shape = factor.shape;
        let is_double = !T::COMPLEX && T::Real::LONG_MEMORY.is_infinite() && cfg!(feature = "std");
        let is_plain = is_double
            && shape.terms() >= FEWEST_TERMS
            && !scratch.row.drops_noise
            && (0..shape.terms()).all(|i| !factor.view().is_undetermined(i));
        let Some(mut rows) = is_plain.then(|| Diagonal::new(shape, scratch.rest)).flatten() else {
            return false;
        };
        for (feature, prior) in self.prior.chunks_exact(shape.outputs).enumerate() {
            let weight = T::Real::narrow(self.weights[feature] * multiple);
            rows.set(self.place_of(shape, feature), weight, shape.terms(), prior);
        }
        backend.absorb_diagonal(factor, &mut rows);
        true
    }

    #[cfg(one_lane)]
    fn absorb_together(&self, _: f64, _: &mut Updater<'_, T>) -> bool {
        false
    }

    /// Adds the ridge to a fit that has none. It determines every column that it is on, although
    /// the rank rule would take so faint a row for noise.
    pub fn absorb_last(&self, multiple: f64, updater: &mut Updater<'_, T>) {
        let ridged = || (0..self.weights.len()).filter(|&feature| self.weights[feature] > 0.0);
        // Its weights must keep their ratios, which decide between dependent columns.
        let least = ridged().map(|feature| self.weights[feature]).fold(f64::INFINITY, f64::min);
        let stored = multiple.max(2.0 * T::Real::FLOOR / least);
        for feature in ridged().rev() {
            let i = self.place_of(updater.factor.shape, feature);
            if updater.factor.view().is_undetermined(i) {
                self.determine(feature, stored, &mut updater.factor);
            } else {
                self.absorb_row(feature, stored, updater);
            }
        }
        updater.sums.ridge = multiple;
    }

    fn absorb_row(&self, feature: usize, multiple: f64, updater: &mut Updater<'_, T>) {
        let shape = updater.factor.shape;
        let i = self.place_of(shape, feature);
        let weight = self.weights[feature] * multiple;
        if weight.abs() < T::Real::FLOOR {
            return;
        }
        let values = &mut *updater.scratch.row.values;
        values.clear();
        values.put(i, T::one());
        for output in 0..shape.outputs {
            values.put(shape.terms() + output, self.prior[feature * shape.outputs + output]);
        }
        updater.absorb_summary(i, weight);
    }

    /// Brings a lasting ridge back up to `unit`, the stored weight of a row that has not faded.
    #[cfg_attr(not(one_lane), inline(always))]
    pub fn top_up(&self, unit: f64, updater: &mut Updater<'_, T>) {
        if self.lasts && updater.sums.ridge < unit && !updater.sums.defers_ridge {
            let lost = unit - updater.sums.ridge;
            self.strengthen(lost, 1.0, updater);
            updater.sums.ridge = unit;
        }
    }

    /// As [`Ridge::absorb`], but faster if `multiple` is at most `gentle` times what the fit has already. No
    /// pivot grows by a larger factor than the ridge does.
    #[cfg_attr(not(one_lane), inline(always))]
    pub fn strengthen(&self, multiple: f64, gentle: f64, updater: &mut Updater<'_, T>) {
        if multiple <= gentle * updater.sums.ridge && self.absorb_together(multiple, updater) {
            updater.sums.ridge += multiple;
        } else {
            self.absorb(multiple, updater);
        }
    }

    /// How much too much of the ridge a merged fit has, of which the later part brought `added`.
    pub fn excess(&self, merged: &ScaledSums, added: f64) -> f64 {
        if self.lasts { merged.ridge - merged.unit } else { added }
    }
}

//! The ridge term ρ·‖θ − θ₀‖², which is one row for each feature: a 1 in its place, θ₀ for the
//! targets, and the weight ρ.
//!
//! Those rows fade like any others. A lasting ridge is topped up with what they have lost.

use num_traits::Float;

use super::sums::ScaledSums;
use super::update::Updater;
use crate::factor::FactorMut;
use crate::storage::Vectors;
use crate::{Config, Real, Scalar};

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Ridge<'a, T> {
    /// ρ, for each feature.
    pub weights: &'a [f64],
    /// θ₀: for each feature, a value for each output.
    pub prior: &'a [T],
    lasts: bool,
}

impl<'a, T: Scalar> Ridge<'a, T> {
    #[inline(always)]
    pub fn new(config: &Config, weights: &'a [f64], prior: &'a [T]) -> Self {
        Self { weights, prior, lasts: config.lasting_ridge }
    }

    pub fn is_zero(&self) -> bool {
        self.weights.iter().all(|&weight| weight == 0.0)
    }

    /// Makes the factor that of the ridge alone, faded to `fade` unless it is lasting. `None`
    /// leaves out a ridge that fades.
    pub fn start(&self, fade: Option<f64>, factor: &mut FactorMut<'_, T>, sums: &mut ScaledSums) {
        let (shape, fade) = (factor.shape, if self.lasts { Some(1.0) } else { fade });
        sums.ridge = fade.unwrap_or(0.0);
        factor.squares.fill(bytemuck::Zeroable::zeroed());
        (0..shape.terms()).for_each(|i| factor.clear_row(i));
        let Some(fade) = fade else { return };
        for (feature, &weight) in self.weights.iter().enumerate().filter(|(_, w)| **w > 0.0) {
            let i = feature + usize::from(shape.intercept);
            factor.set_pivot(i, T::Real::narrow(Float::max(weight * fade, T::Real::FLOOR)));
            for output in 0..shape.outputs {
                factor.set(i, shape.terms() + output, self.prior[feature * shape.outputs + output]);
            }
        }
    }

    /// Adds the ridge's rows with the stored weight `multiple`·ρ, which may be negative.
    pub fn absorb(&self, multiple: f64, updater: &mut Updater<'_, T>) {
        let shape = updater.factor.shape;
        // Last first: the rows then meet no pivot that a later one has yet to reach.
        for (feature, prior) in self.prior.chunks_exact(shape.outputs).enumerate().rev() {
            let i = feature + usize::from(shape.intercept);
            let weight = self.weights[feature] * multiple;
            if weight.abs() < T::Real::FLOOR {
                continue;
            }
            let values = &mut *updater.scratch.row.values;
            values.clear();
            values.put(i, T::one());
            for (output, &prior) in prior.iter().enumerate() {
                values.put(shape.terms() + output, prior);
            }
            updater.absorb_summary(i, weight);
        }
        updater.sums.ridge += multiple;
    }

    /// Brings a lasting ridge back up to `unit`, the stored weight of a row that has not faded.
    #[inline(always)]
    pub fn top_up(&self, unit: f64, updater: &mut Updater<'_, T>) {
        if self.lasts && updater.sums.ridge < unit {
            self.absorb(unit - updater.sums.ridge, updater);
            updater.sums.ridge = unit;
        }
    }

    /// How much too much of the ridge a merged fit has, of which the later part brought `added`.
    pub fn excess(&self, merged: &ScaledSums, added: f64) -> f64 {
        if self.lasts { merged.ridge - merged.unit } else { added }
    }
}

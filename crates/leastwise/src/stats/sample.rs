//! How much evidence a fit rests on.
//!
//! With A = XᴴWX plus the ridge, W₁ and W₂ the sums of the rows' fades and squared fades, and k the
//! number of determined terms:
//!
//! ```text
//! σ² = SSE / (W₁ − k·W₂/W₁)        Cov θ = σ²·A⁻¹·W₂/W₁
//! ```
//!
//! Without forgetting that is weighted least squares. With it, the textbook's σ²·A⁻¹ would be twice
//! too large, because faded rows are no noisier than new ones.

use leastwise_core::Scalar;

use super::HeapEngine;

#[derive(Clone, Copy, Default)]
pub(crate) struct Sample {
    /// W₁ and W₂.
    fades: (f64, f64),
    rank: f64,
    /// W₂/W₁
    pub shrinkage: f64,
    /// W₁²/W₂
    pub effective_rows: f64,
}

impl Sample {
    #[inline]
    pub fn of<T: Scalar>(engine: &HeapEngine<T>) -> Self {
        let (totals, rank) = (engine.weight_sums(), engine.undetermined().filter(|is| !is).count());
        let sample = Self::new((totals.fades, totals.squared_fades), rank as f64);
        if totals.rows == 0 { Self { effective_rows: 0.0, ..sample } } else { sample }
    }

    #[inline]
    fn new(fades: (f64, f64), rank: f64) -> Self {
        let shrinkage = fades.1 / fades.0;
        Self { fades, rank, shrinkage, effective_rows: fades.0 / shrinkage }
    }

    /// After its rows have faded to `fade` of their weight, and one more that may be learned.
    #[inline]
    pub fn next(&self, fade: f64, is_learned: bool) -> Self {
        let new = f64::from(is_learned);
        Self::new((self.fades.0 * fade + new, self.fades.1 * fade * fade + new), self.rank)
    }

    /// The effective rows less the determined terms, if that is more than rounding.
    #[inline]
    pub fn degrees_of_freedom(&self) -> f64 {
        Some(self.effective_rows - self.rank).filter(|&freedom| freedom > 1e-6).unwrap_or(f64::NAN)
    }

    #[inline]
    pub fn sigma(&self, residual_squares: f64) -> f64 {
        (residual_squares / (self.degrees_of_freedom() * self.shrinkage)).sqrt()
    }

    /// The SD of a prediction's error over σ, for a row x with the leverage x·A⁻¹·xᴴ.
    #[inline]
    pub fn widening(&self, weight: f64, leverage: f64) -> f64 {
        (weight.recip() + leverage * self.shrinkage).sqrt()
    }
}

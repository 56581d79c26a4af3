//! The statistics of a fit, from its record. Each formula stands here once, and null is NaN.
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

use leastwise_core::{Chunk, Engine, Real, RecordLayout, Scalar, Shape};

/// An engine whose memory is on the heap.
pub(crate) type HeapEngine<T> = Engine<T, Vec<Chunk>>;

/// Records, with the settings of the model that they are of.
pub(crate) struct Fits<'a, T> {
    pub shape: Shape,
    layout: RecordLayout,
    records: &'a [f64],
    /// Empty if they are the classical ones.
    covariances: &'a [f64],
    ridge: &'a [f64],
    prior: &'a [T],
}

impl<'a, T: Scalar> Fits<'a, T> {
    #[inline]
    pub(super) fn new(
        engine: &'a HeapEngine<T>,
        layout: &'a RecordLayout,
        records: &'a [f64],
        covariances: &'a [f64],
    ) -> Self {
        let shape = engine.config().shape;
        Self {
            shape,
            layout: layout.clone(),
            records,
            covariances,
            ridge: engine.ridge(),
            prior: engine.prior(),
        }
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Fit<'_, T> {
        let record = &self.records[index * self.layout.width..][..self.layout.width];
        Fit { fits: self, index, record }
    }

    /// Whether the covariances are σ²·A⁻¹·W₂/W₁.
    pub fn are_classical(&self) -> bool {
        self.covariances.is_empty()
    }
}

/// One fit. A method panics if the record lacks a figure that it reads.
#[derive(Clone, Copy)]
pub(crate) struct Fit<'a, T> {
    fits: &'a Fits<'a, T>,
    index: usize,
    record: &'a [f64],
}

/// What an output's t values have in common.
#[derive(Clone, Copy)]
pub(crate) struct Noise {
    /// A standard error over its term's spread.
    scale: f64,
    /// If the residuals are only rounding, how far that could have moved a coefficient whose spread
    /// is 1. Otherwise it is negative.
    rounding: f64,
}

impl<T: Scalar> Fit<'_, T> {
    #[inline(always)]
    fn number(&self, start: usize, index: usize) -> T {
        let part = |offset: usize| T::Real::narrow(self.record[start + offset]);
        if T::COMPLEX {
            T::from_parts(part(2 * index), part(2 * index + 1))
        } else {
            T::from_f64(self.record[start + index])
        }
    }

    #[inline(always)]
    fn sample(&self, index: usize) -> f64 {
        self.record[self.fits.layout.sample.start + index]
    }

    /// The number of rows in the fit.
    #[inline(always)]
    pub fn rows(&self) -> f64 {
        self.sample(0)
    }

    /// W₂/W₁
    #[inline(always)]
    fn shrinkage(&self) -> f64 {
        self.sample(2) / self.sample(1)
    }

    /// W₁²/W₂
    #[inline(always)]
    pub fn effective_rows(&self) -> f64 {
        if self.rows() == 0.0 { 0.0 } else { self.sample(1) / self.shrinkage() }
    }

    /// The effective rows less the determined terms, if that is more than rounding.
    #[inline(always)]
    pub fn degrees_of_freedom(&self) -> f64 {
        let freedom = self.effective_rows() - self.sample(3);
        if freedom > 1e-6 { freedom } else { f64::NAN }
    }

    #[inline(always)]
    pub fn coefficient(&self, term: usize, output: usize) -> T {
        self.number(self.fits.layout.coefficients.start, term * self.fits.shape.outputs + output)
    }

    /// Copies each term's coefficient for each output.
    #[inline(always)]
    pub fn copy_coefficients(&self, to: &mut [T]) {
        let parts = self.record[self.fits.layout.coefficients.clone()]
            .chunks_exact(1 + usize::from(T::COMPLEX));
        for (to, parts) in to.iter_mut().zip(parts) {
            *to = T::from_parts(T::Real::narrow(parts[0]), T::Real::narrow(parts[parts.len() - 1]));
        }
    }

    /// A coefficient, or 0 if the term is undetermined.
    #[inline(always)]
    pub fn coefficient_or_zero(&self, term: usize, output: usize) -> T {
        let coefficient = self.coefficient(term, output);
        if coefficient.is_missing() { T::zero() } else { coefficient }
    }

    #[inline(always)]
    pub fn held(&self, term: usize) -> f64 {
        self.record[self.fits.layout.held.start + term]
    }

    #[inline(always)]
    pub fn recursive_residual(&self, output: usize) -> T {
        self.number(self.fits.layout.recursive_residuals.start, output)
    }

    /// An element of A⁻¹, counted row by row.
    #[inline(always)]
    pub fn inverse(&self, index: usize) -> T {
        self.number(self.fits.layout.inverse.start, index)
    }

    /// The weighted sum of squared residuals, without the ridge term.
    #[inline(always)]
    fn residual_squares(&self, output: usize) -> f64 {
        let objective = self.record[self.fits.layout.squares.start + 2 * output];
        if self.fits.layout.ridge_fade.is_empty() {
            return objective;
        }
        (objective - self.record[self.fits.layout.ridge_fade.start] * self.penalty(output)).max(0.0)
    }

    /// Σρ·|θ − θ₀|²
    fn penalty(&self, output: usize) -> f64 {
        let Fits { shape, ridge, prior, .. } = self.fits;
        let penalty = |(feature, ridge): (usize, &f64)| {
            let coefficient =
                self.coefficient_or_zero(feature + usize::from(shape.intercept), output);
            ridge
                * (coefficient - prior[feature * shape.outputs + output]).modulus().widen().powi(2)
        };
        ridge.iter().enumerate().map(penalty).sum()
    }

    #[inline(always)]
    fn total_squares(&self, output: usize) -> f64 {
        self.record[self.fits.layout.squares.start + 2 * output + 1]
    }

    /// σ²·W₂/W₁, which turns A⁻¹ into the coefficients' covariance.
    #[inline(always)]
    pub fn covariance_scale(&self, output: usize) -> f64 {
        self.residual_squares(output) / self.degrees_of_freedom()
    }

    #[inline(always)]
    pub fn sigma(&self, output: usize) -> f64 {
        (self.covariance_scale(output) / self.shrinkage()).sqrt()
    }

    /// The SD of the error in predicting a row x of this weight, whose leverage is x·A⁻¹·xᴴ.
    #[inline(always)]
    pub fn prediction_std(&self, output: usize, weight: f64, leverage: f64) -> f64 {
        self.covariance_scale(output).sqrt()
            * ((weight * self.shrinkage()).recip() + leverage).sqrt()
    }

    #[inline(always)]
    pub fn r2(&self, output: usize) -> f64 {
        let total = self.total_squares(output);
        if total > 0.0 { 1.0 - self.residual_squares(output) / total } else { f64::NAN }
    }

    /// R² adjusted for the terms. `is_centred` says whether R² is about the mean.
    #[inline(always)]
    pub fn adjusted_r2(&self, output: usize, is_centred: bool) -> f64 {
        let total_freedom = self.effective_rows() - f64::from(is_centred);
        1.0 - (1.0 - self.r2(output)) * total_freedom / self.degrees_of_freedom()
    }

    /// A standard error over its term's spread.
    #[inline(always)]
    pub fn stderr_scale(&self, output: usize) -> f64 {
        self.covariance_scale(output).sqrt()
    }

    /// An element of an output's covariance matrix, counted row by row.
    #[inline(always)]
    pub fn covariance(&self, output: usize, element: usize) -> T {
        match self.special_covariance(output, element) {
            Some(value) => T::from_f64(value),
            None => self.inverse(element).times(T::Real::narrow(self.covariance_scale(output))),
        }
    }

    #[inline(always)]
    fn special_covariance(&self, output: usize, element: usize) -> Option<f64> {
        let Fits { shape, covariances, .. } = self.fits;
        let matrix = self.index * shape.outputs + output;
        (!covariances.is_empty()).then(|| covariances[matrix * shape.terms().pow(2) + element])
    }

    /// A term's standard error. `scale` is [`Fit::stderr_scale`].
    #[inline(always)]
    pub fn stderr(&self, term: usize, output: usize, scale: f64) -> f64 {
        let variance = self.special_covariance(output, term * (self.fits.shape.terms() + 1));
        variance.map_or_else(|| self.spread(term) * scale, f64::sqrt)
    }

    /// The root of a term's element on the diagonal of A⁻¹.
    #[inline(always)]
    pub fn spread(&self, term: usize) -> f64 {
        self.record[self.fits.layout.spreads.start + term]
    }

    #[inline(always)]
    pub fn noise(&self, output: usize) -> Noise {
        // Downdating may magnify rounding errors this many times.
        let relative = T::Real::CANCELLATION * T::Real::EPSILON;
        let magnitude = self.record[self.fits.layout.magnitudes.start + output];
        let squares = relative * relative * self.fits.shape.terms() as f64 * magnitude;
        let rounding = if self.residual_squares(output) > squares {
            -1.0
        } else if self.total_squares(output) > 0.0 {
            squares.sqrt()
        } else {
            // A target that has never moved is evidence of nothing.
            f64::INFINITY
        };
        Noise { scale: self.stderr_scale(output), rounding }
    }

    /// A coefficient over its standard error, or for a complex one the modulus of that. It is null
    /// if the coefficient and the residuals are both nothing but rounding.
    #[inline(always)]
    pub fn t(&self, term: usize, output: usize, noise: Noise) -> f64 {
        let coefficient = self.coefficient(term, output);
        let size = if T::COMPLEX { coefficient.modulus() } else { coefficient.re() }.widen();
        let spread = self.spread(term);
        if size.abs() <= noise.rounding * spread {
            f64::NAN
        } else {
            size / self.stderr(term, output, noise.scale)
        }
    }
}

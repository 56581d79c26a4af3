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

use leastwise_core::{Real, Scalar};

use super::needs::Needs;
use crate::figure::Figure;

/// Records, with the settings of the model that they are of.
#[derive(Clone, Copy)]
pub(crate) struct RecordsView<'a> {
    pub needs: &'a Needs,
    /// For each figure, its value in each fit.
    pub(super) values: &'a [f64],
    /// How far apart the figures are.
    pub(super) stride: usize,
}

impl<'a> RecordsView<'a> {
    /// One fit.
    #[inline(always)]
    pub fn get(self, index: usize) -> Record<'a> {
        self.from(index)
    }

    /// The rows in each fit, if the records have them.
    #[inline(always)]
    pub(super) fn row_counts(self) -> &'a [f64] {
        &self.values[self.needs.layout.sample.start * self.stride..]
    }

    /// As many fits as a `V` has room for.
    #[inline(always)]
    pub(super) fn from<V: Figure>(self, first: usize) -> Record<'a, V> {
        Record { fits: self, first, figure: std::marker::PhantomData }
    }
}

/// One fit, or a few consecutive ones. A method panics if the record lacks a figure that it reads.
///
/// A complex number has two *parts*, and a real number has only part 0.
#[derive(Clone, Copy)]
pub(crate) struct Record<'a, V = f64> {
    fits: RecordsView<'a>,
    first: usize,
    figure: std::marker::PhantomData<V>,
}

/// What an output's t values have in common.
#[derive(Clone, Copy)]
pub(crate) struct Noise<V> {
    /// A standard error over its term's spread.
    scale: V,
    /// If the residuals are only rounding, the square of how far that could have moved a coefficient
    /// whose spread is 1. Otherwise it is negative.
    rounding: V,
}

impl<V: Figure> Record<'_, V> {
    #[inline(always)]
    pub(super) fn figure(&self, index: usize) -> V {
        V::load(&self.fits.values[index * self.fits.stride + self.first..])
    }

    /// A part of one of the numbers in the list that begins at figure `start`.
    #[inline(always)]
    fn part(&self, start: usize, index: usize, part: usize) -> V {
        self.figure(start + index * self.fits.needs.parts + part)
    }

    #[inline(always)]
    fn sample(&self, index: usize) -> V {
        self.figure(self.fits.needs.layout.sample.start + index)
    }

    /// The number of rows in the fit.
    #[inline(always)]
    pub fn rows(&self) -> V {
        self.sample(0)
    }

    /// W₁
    #[inline(always)]
    pub fn fades(&self) -> V {
        self.sample(1)
    }

    /// W₂
    #[inline(always)]
    pub fn squared_fades(&self) -> V {
        self.sample(2)
    }

    /// W₂/W₁
    #[inline(always)]
    fn shrinkage(&self) -> V {
        self.squared_fades() / self.fades()
    }

    /// W₁²/W₂
    #[inline(always)]
    pub fn effective_rows(&self) -> V {
        let zero = V::all(0.0);
        self.rows().if_above(zero, self.fades() * (self.fades() / self.squared_fades()), zero)
    }

    /// The effective rows less the determined terms, if that is more than rounding.
    #[inline(always)]
    pub fn degrees_of_freedom(&self, output: usize) -> V {
        let ranks = &self.fits.needs.ranks;
        let rank =
            if ranks.is_empty() { self.sample(3) } else { self.figure(ranks.start + output) };
        let freedom = self.effective_rows() - rank;
        freedom.if_above(V::all(1e-6), freedom, V::null())
    }

    /// Those of its p values. Where a step's rows may err together, G steps give at most G − 1.
    #[inline(always)]
    pub fn freedom_of_tests(&self, output: usize) -> V {
        let of_rows = self.degrees_of_freedom(output);
        let steps = &self.fits.needs.steps;
        if steps.is_empty() {
            return of_rows;
        }
        let of_steps = self.figure(steps.start) - V::all(1.0);
        of_steps.if_above(V::all(1e-6), of_rows.if_above(of_steps, of_steps, of_rows), V::null())
    }

    #[inline(always)]
    pub fn coefficient_part(&self, term: usize, output: usize, part: usize) -> V {
        let needs = self.fits.needs;
        self.part(needs.layout.coefficients.start, term * needs.shape.outputs + output, part)
    }

    #[inline(always)]
    pub fn held(&self, term: usize) -> V {
        self.figure(self.fits.needs.layout.held.start + term)
    }

    /// A part of an element of A⁻¹, counted row by row.
    #[inline(always)]
    pub fn inverse_part(&self, output: usize, index: usize, part: usize) -> V {
        let Needs { layout, shape, .. } = self.fits.needs;
        let earlier = self.earlier_fits(output) * shape.terms().pow(2);
        self.part(layout.inverse.start, earlier + index, part)
    }

    /// How many fits' spreads and inverses come before an output's. Most outputs share one.
    #[inline(always)]
    fn earlier_fits(&self, output: usize) -> usize {
        if self.fits.needs.restrictions.is_some() { output } else { 0 }
    }

    /// The weighted sum of squared residuals, without the ridge term.
    #[inline(always)]
    fn residual_squares(&self, output: usize) -> V {
        let layout = &self.fits.needs.layout;
        let objective = self.figure(layout.squares.start + 2 * output);
        if layout.ridge_fade.is_empty() {
            return objective;
        }
        let squares = objective - self.figure(layout.ridge_fade.start) * self.penalty(output);
        squares.if_above(V::all(0.0), squares, V::all(0.0))
    }

    /// Σρ·|θ − θ₀|², with 0 for a coefficient that is undetermined.
    #[inline(always)]
    fn penalty(&self, output: usize) -> V {
        let Needs { shape, parts, ridge, prior, .. } = self.fits.needs;
        let mut sum = V::all(0.0);
        for (feature, &ridge) in ridge.iter().enumerate() {
            let term = feature + usize::from(shape.intercept);
            for part in 0..*parts {
                let coefficient = self.coefficient_part(term, output, part);
                let coefficient = coefficient.map(|part| if part.is_nan() { 0.0 } else { part });
                let prior = prior[(feature * shape.outputs + output) * parts + part];
                let distance = coefficient - V::all(prior);
                sum = sum + V::all(ridge) * (distance * distance);
            }
        }
        sum
    }

    #[inline(always)]
    fn total_squares(&self, output: usize) -> V {
        self.figure(self.fits.needs.layout.squares.start + 2 * output + 1)
    }

    /// σ²·W₂/W₁, which turns A⁻¹ into the coefficients' covariance.
    #[inline(always)]
    pub fn covariance_scale(&self, output: usize) -> V {
        self.residual_squares(output) / self.degrees_of_freedom(output)
    }

    #[inline(always)]
    pub fn sigma(&self, output: usize) -> V {
        let sigmas = &self.fits.needs.sigmas;
        if sigmas.is_empty() {
            (self.covariance_scale(output) / self.shrinkage()).root()
        } else {
            self.figure(sigmas.start + output)
        }
    }

    /// The SD of the error in predicting a row x of this weight, whose leverage is x·A⁻¹·xᴴ.
    #[inline(always)]
    pub fn prediction_std(&self, output: usize, weight: V, leverage: V) -> V {
        let own = self.fades() / (weight * self.squared_fades());
        self.covariance_scale(output).root() * (own + leverage).root()
    }

    #[inline(always)]
    pub fn r2(&self, output: usize) -> V {
        let total = self.total_squares(output);
        total.if_above(V::all(0.0), V::all(1.0) - self.residual_squares(output) / total, V::null())
    }

    /// R² adjusted for the terms. `means` is 1 if R² is about the mean, and otherwise 0.
    #[inline(always)]
    pub fn adjusted_r2(&self, output: usize, means: V) -> V {
        let total_freedom = self.effective_rows() - means;
        V::all(1.0)
            - (V::all(1.0) - self.r2(output)) * total_freedom / self.degrees_of_freedom(output)
    }

    /// A standard error over its term's spread.
    #[inline(always)]
    pub fn stderr_scale(&self, output: usize) -> V {
        self.covariance_scale(output).root()
    }

    /// A part of an element of an output's covariance matrix, counted row by row. `scale` is
    /// [`Record::covariance_scale`].
    #[inline(always)]
    pub fn covariance_part(&self, output: usize, element: usize, part: usize, scale: V) -> V {
        let Needs { shape, covariances, .. } = self.fits.needs;
        if covariances.is_empty() {
            self.inverse_part(output, element, part) * scale
        } else {
            self.figure(covariances.start + output * shape.terms().pow(2) + element)
        }
    }

    /// A term's standard error. `scale` is [`Record::stderr_scale`].
    #[inline(always)]
    pub fn stderr(&self, term: usize, output: usize, scale: V) -> V {
        let Needs { shape, variances, .. } = self.fits.needs;
        if variances.is_empty() {
            self.spread(term, output) * scale
        } else {
            let stderr = self.figure(variances.start + output * shape.terms() + term).root();
            self.spread(term, output).if_above(V::all(-1.0), stderr, V::null())
        }
    }

    /// The root of a term's element on the diagonal of A⁻¹.
    #[inline(always)]
    fn spread(&self, term: usize, output: usize) -> V {
        let Needs { layout, shape, .. } = self.fits.needs;
        self.figure(layout.spreads.start + self.earlier_fits(output) * shape.terms() + term)
    }

    #[inline(always)]
    pub fn noise(&self, output: usize) -> Noise<V> {
        let Needs { shape, layout, accuracy, .. } = self.fits.needs;
        let magnitude = self.figure(layout.magnitudes.start + output);
        let squares = V::all(accuracy * accuracy * shape.terms() as f64) * magnitude;
        // A target that has never moved is evidence of nothing.
        let if_exact =
            self.total_squares(output).if_above(V::all(0.0), squares, V::all(f64::INFINITY));
        Noise {
            scale: self.stderr_scale(output),
            rounding: self.residual_squares(output).if_above(squares, V::all(-1.0), if_exact),
        }
    }

    /// A coefficient over its standard error, or for a complex one the modulus of that. It is null
    /// if the coefficient and the residuals are both nothing but rounding.
    #[inline(always)]
    pub fn t(&self, term: usize, output: usize, noise: Noise<V>) -> V {
        let mut size = self.coefficient_part(term, output, 0);
        if self.fits.needs.parts == 2 {
            size = modulus(size, self.coefficient_part(term, output, 1));
        }
        let spread = self.spread(term, output);
        let t = size / self.stderr(term, output, noise.scale);
        (size * size).if_above(noise.rounding * spread * spread, t, V::null())
    }
}

/// √(re² + im²), without squaring either.
#[inline(always)]
fn modulus<V: Figure>(re: V, im: V) -> V {
    let sum = re.map(f64::abs) + im.map(f64::abs);
    let shares = [re / sum, im / sum];
    sum.if_above(V::all(0.0), sum * (shares[0] * shares[0] + shares[1] * shares[1]).root(), sum)
}

/// The figures of one fit as numbers of the model's type.
impl Record<'_> {
    #[inline(always)]
    fn number<T: Scalar>(part: impl Fn(usize) -> f64) -> T {
        let im = if T::COMPLEX { part(1) } else { 0.0 };
        T::from_parts(T::Real::narrow(part(0)), T::Real::narrow(im))
    }

    #[inline(always)]
    pub fn coefficient<T: Scalar>(&self, term: usize, output: usize) -> T {
        Self::number(|part| self.coefficient_part(term, output, part))
    }

    /// A coefficient, or 0 if the term is undetermined.
    #[inline(always)]
    pub fn coefficient_or_zero<T: Scalar>(&self, term: usize, output: usize) -> T {
        let coefficient: T = self.coefficient(term, output);
        if coefficient.is_missing() { T::zero() } else { coefficient }
    }

    /// An output's recursive residual, which must be real.
    #[inline(always)]
    pub fn recursive_residual(&self, output: usize) -> f64 {
        self.figure(self.fits.needs.layout.recursive_residuals.start + output)
    }

    /// An element of an output's covariance matrix, counted row by row.
    pub fn covariance<T: Scalar>(&self, output: usize, element: usize) -> T {
        let scale = self.covariance_scale(output);
        Self::number(|part| self.covariance_part(output, element, part, scale))
    }
}

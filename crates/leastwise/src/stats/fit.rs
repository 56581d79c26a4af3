//! The uncertainty of one fit.

use leastwise_core::{Batch, Chunk, Real, Scalar, Shape};

use super::{HeapEngine, Sample};

/// Reads statistics from an engine. Lists are appended to `values`, and null is NaN.
pub(crate) struct Fit<'a, T: Scalar> {
    engine: &'a HeapEngine<T>,
    scratch: &'a mut [Chunk],
    shape: Shape,
    pub sample: Sample,
}

impl<'a, T: Scalar> Fit<'a, T> {
    #[inline]
    pub fn new(engine: &'a HeapEngine<T>, scratch: &'a mut [Chunk]) -> Self {
        Self { engine, scratch, shape: engine.config().shape, sample: Sample::of(engine) }
    }

    /// The weighted sum of squared residuals, without the ridge term.
    fn residual_squares(&mut self, output: usize) -> f64 {
        let (objective, ridge) =
            (self.engine.sums_of_squares(output).objective, self.engine.ridge());
        if ridge.iter().all(|&ridge| ridge == 0.0) {
            return objective;
        }
        let coefficients =
            self.engine.coefficients(output, self.scratch).skip(self.shape.intercept.into());
        let prior = self.engine.prior().iter().skip(output).step_by(self.shape.outputs);
        let distances = coefficients
            .zip(prior)
            .map(|(coefficient, &prior)| (coefficient - prior).modulus().widen());
        let penalty: f64 =
            distances.zip(ridge).map(|(distance, ridge)| ridge * distance * distance).sum();
        (objective - self.engine.weight_sums().ridge_fade * penalty).max(0.0)
    }

    pub fn sigma(&mut self, output: usize) -> f64 {
        let squares = self.residual_squares(output);
        self.sample.sigma(squares)
    }

    pub fn r2(&mut self, output: usize) -> f64 {
        let total = self.engine.sums_of_squares(output).total;
        if total > 0.0 { 1.0 - self.residual_squares(output) / total } else { f64::NAN }
    }

    /// For each term, each output's coefficient, with 0 if it is undetermined.
    #[inline]
    pub fn coefficients(&mut self, values: &mut Vec<T>) {
        let Shape { outputs, .. } = self.shape;
        if outputs == 1 {
            return values.extend(self.engine.coefficients(0, self.scratch));
        }
        let table = grow(values, self.shape.terms() * outputs, T::zero());
        for output in 0..outputs {
            let column = table[output..].iter_mut().step_by(outputs);
            column
                .zip(self.engine.coefficients(output, self.scratch))
                .for_each(|(to, from)| *to = from);
        }
    }

    /// For each term, each output's standard error.
    pub fn standard_errors(&mut self, values: &mut Vec<f64>) {
        let Shape { outputs, .. } = self.shape;
        let table = grow(values, self.shape.terms() * outputs, 0.0);
        for (output, sigma) in table[..outputs].iter_mut().enumerate() {
            *sigma = self.sigma(output);
        }
        // The first term's places hold the σs, so they are overwritten last.
        for (term, undetermined) in self.engine.undetermined().enumerate().rev() {
            let spread = if undetermined {
                f64::NAN
            } else {
                self.engine.inverse_diagonal(term, self.scratch)
            };
            for output in 0..outputs {
                table[term * outputs + output] =
                    table[output] * (spread * self.sample.shrinkage).sqrt();
            }
        }
    }

    pub fn inverse_gram(&mut self, values: &mut Vec<T>) {
        let terms = self.shape.terms();
        for (term, row) in
            grow(values, terms * terms, T::zero()).chunks_exact_mut(terms).enumerate()
        {
            row[term] = T::one();
            self.engine.apply_inverse(row, self.scratch);
            // That gave a column, and A⁻¹ is Hermitian.
            row.iter_mut().for_each(|value| *value = value.conjugate());
        }
    }

    /// For each output, the terms' covariance matrix.
    pub fn covariance(&mut self, values: &mut Vec<T>) {
        let (start, terms) = (values.len(), self.shape.terms());
        self.inverse_gram(values);
        for (term, _) in
            self.engine.undetermined().enumerate().filter(|(_, undetermined)| *undetermined)
        {
            for other in 0..terms {
                values[start + term * terms + other] = T::from_f64(f64::NAN);
                values[start + other * terms + term] = T::from_f64(f64::NAN);
            }
        }
        (1..self.shape.outputs)
            .for_each(|_| values.extend_from_within(start..start + terms * terms));
        for (output, matrix) in values[start..].chunks_exact_mut(terms * terms).enumerate() {
            let variance = T::Real::narrow(self.sigma(output).powi(2) * self.sample.shrinkage);
            matrix.iter_mut().for_each(|value| *value = value.times(variance));
        }
    }

    /// For each row and output, the SD of its prediction's error. A row of weight 0 counts as of
    /// weight 1.
    pub fn prediction_stds(
        &mut self,
        rows: &Batch<'_, T>,
        determined: &[bool],
        values: &mut Vec<f64>,
    ) {
        let Shape { outputs, .. } = self.shape;
        let table = grow(values, rows.len() * outputs, 0.0);
        for (output, sigma) in table.iter_mut().take(outputs).enumerate() {
            *sigma = self.sigma(output);
        }
        for row in (0..rows.len()).rev() {
            let weight =
                Some(rows.given_weight(row).widen()).filter(|&weight| weight > 0.0).unwrap_or(1.0);
            let leverage = if determined[row] {
                self.engine.leverage(rows, row, self.scratch)
            } else {
                f64::NAN
            };
            for output in 0..outputs {
                table[row * outputs + output] =
                    table[output] * self.sample.widening(weight, leverage);
            }
        }
    }
}

/// Appends `count` copies of `value`, and returns them.
fn grow<V: Copy>(values: &mut Vec<V>, count: usize, value: V) -> &mut [V] {
    let start = values.len();
    values.resize(start + count, value);
    &mut values[start..]
}

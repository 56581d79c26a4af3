//! Records that follow from each row's error and leverage, without the factor.
//!
//! A row of weight w, error e and leverage h against the faded fit has the conversion factor
//! γ = 1/(1 + w·h). It adds w·γ·|e|² to the objective, and e·√(w·γ) is its recursive residual.

use std::ops::Range;

use leastwise_core::{Batch, Chunk, CoefficientPath, Growth, Matrix, Real, Scalar};

use super::needs::Needs;
use super::record_mut::RecordMut;
use super::records::{Records, null};

/// An engine stops fading its rows across a long gap, and these sums do not. This is well short of it.
const LEAST_FADE: f64 = 1e-12;

/// What was said of some rows, each by the fit of all those before it.
#[derive(Clone, Copy)]
pub(crate) struct OneStepAhead<'a, T> {
    pub predictions: &'a [T],
    /// `None` if the records have them.
    pub leverages: Option<&'a [f64]>,
}

impl Needs {
    /// How many figures of a record [`Records::follow`] gives.
    pub fn followed(&self) -> usize {
        let layout = &self.layout;
        layout.sample.len() + layout.squares.len() + layout.recursive_residuals.len()
    }

    /// Whether the block kernel gives every figure that is read, in a path or by its leverages.
    pub fn are_met_by_blocks<T: Scalar>(&self) -> bool {
        let coefficients = self.layout.coefficients.len();
        self.followed() + coefficients == self.layout.width
            && !self.r2
            && (coefficients == 0 || CoefficientPath::chunks::<T>(self.shape).is_some())
    }
}

impl<T: Scalar> Records<T> {
    /// Where some rows' leverages go, and the coefficients after them, as far as those are needed.
    pub fn room_for_blocks<'a>(
        &'a mut self,
        rows: Range<usize>,
        memory: &'a mut Vec<Chunk>,
    ) -> (&'a mut [f64], Option<CoefficientPath<'a>>) {
        let Self { needs, values, stride, leverages, .. } = self;
        let figures = &needs.layout.coefficients;
        let chunks = CoefficientPath::chunks::<T>(needs.shape).filter(|_| !figures.is_empty());
        let path = chunks.map(|chunks| {
            memory.resize(chunks, Chunk::ZERO);
            let values = &mut values[figures.start * *stride + rows.start + 1..];
            CoefficientPath { values, stride: *stride, memory }
        });
        let rows = if needs.leverages || needs.followed() > 0 { rows } else { 0..0 };
        leverages.resize(rows.end.max(leverages.len()), 0.0);
        (&mut leverages[rows], path)
    }

    /// Works out the records after fit `first` from the rows that follow it, in which the rank stays
    /// the same. Returns `false` if a row determines a column after all, or the fit fades too far.
    pub fn follow(
        &mut self,
        first: usize,
        rows: &Batch<'_, T>,
        growth: Growth<'_>,
        said: OneStepAhead<'_, T>,
    ) -> bool {
        let weight = |row: usize| rows.weight(row).widen();
        match growth {
            _ if self.needs.followed() == 0 => true,
            // The commonest case is compiled apart, so that its fade is found only once.
            Growth::Steady(growth) if rows.is_plain() => {
                self.follow_with(first, rows.y(), said, |_| 1.0, |_| growth)
            }
            _ => self.follow_with(first, rows.y(), said, weight, |row| growth.at(row)),
        }
    }

    #[inline(always)]
    fn follow_with(
        &mut self,
        first: usize,
        targets: Matrix<'_, T>,
        OneStepAhead { predictions, leverages }: OneStepAhead<'_, T>,
        weight: impl Fn(usize) -> f64,
        growth: impl Fn(usize) -> f64,
    ) -> bool {
        let layout = &self.needs.layout;
        let stride = self.stride;
        let fits = first..first + targets.rows() + 1;
        let leverages = &leverages.unwrap_or_else(|| &self.leverages[first..])[..targets.rows()];
        let fade = |row: usize| growth(row).recip();
        let is_usual = |(row, own): (usize, &f64)| own.is_finite() | (weight(row) == 0.0);
        if !leverages.iter().enumerate().fold(true, |all, row| all & is_usual(row)) {
            return false;
        }
        if !layout.sample.is_empty() {
            let mut figures = self.values[layout.sample.start * stride..].chunks_exact_mut(stride);
            let [counts, fades, squared_fades, ranks] = std::array::from_fn(|_| {
                &mut figures.next().expect("a sample has four figures")[fits.clone()]
            });
            let rank = ranks[0];
            ranks.fill(rank);
            let mut sums = [counts[0], fades[0], squared_fades[0]];
            let mut is_lost = false;
            for row in 0..targets.rows() {
                let count = f64::from(weight(row) > 0.0);
                let fade = fade(row);
                sums = [sums[0] + count, sums[1] * fade + count, sums[2] * (fade * fade) + count];
                [counts[row + 1], fades[row + 1], squared_fades[row + 1]] = sums;
                is_lost |= sums[1] < LEAST_FADE;
            }
            if is_lost {
                return false;
            }
        }
        for output in 0..targets.columns() {
            let objectives = layout.squares.clone().nth(2 * output).map(|figure| figure * stride);
            let mut objective = objectives.map_or(0.0, |start| self.values[start + first]);
            let predictions = predictions.chunks_exact(targets.columns());
            for (row, (predictions, leverage)) in predictions.zip(leverages).enumerate() {
                let fit = first + row + 1;
                let weight = weight(row);
                let weight_left = weight / (1.0 + weight * (leverage * growth(row)));
                let error = targets.get(row, output) - predictions[output];
                if let Some(start) = objectives {
                    let square = error.re().widen().powi(2) + error.im().widen().powi(2);
                    let gain = if weight > 0.0 { weight_left * square } else { 0.0 };
                    objective = objective * fade(row) + gain;
                    self.values[start + fit] = objective;
                }
                if !layout.recursive_residuals.is_empty() {
                    let scale = T::Real::narrow(weight_left.sqrt());
                    let residual = if weight > 0.0 { error.times(scale) } else { null() };
                    let mut record = RecordMut { values: &mut self.values, stride, fit };
                    record.set_number(layout.recursive_residuals.start, output, residual);
                }
            }
        }
        true
    }
}

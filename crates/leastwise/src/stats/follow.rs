//! Records that follow from each row's error and leverage, without the factor.
//!
//! A row of weight w, error e and leverage h against the faded fit has the conversion factor
//! γ = 1/(1 + w·h). It adds w·γ·|e|² to the objective, and e·√(w·γ) is its recursive residual.

use std::ops::Range;

use leastwise_core::{Batch, Growth, Real, Scalar};

use super::needs::Needs;
use super::records::{Records, null, put};

/// An engine stops fading its rows across a long gap, and these sums do not. This is well short of it.
const LEAST_FADE: f64 = 1e-12;

impl Needs {
    /// Whether [`Records::follow`] gives every figure that is read.
    pub fn follow_from_leverages(&self) -> bool {
        let layout = &self.layout;
        let followed =
            layout.sample.len() + layout.squares.len() + layout.recursive_residuals.len();
        followed == layout.width && !self.r2
    }
}

impl<T: Scalar> Records<T> {
    /// Where some rows' leverages go.
    pub fn leverages_of(&mut self, rows: Range<usize>) -> &mut [f64] {
        self.leverages.resize(rows.end.max(self.leverages.len()), 0.0);
        &mut self.leverages[rows]
    }

    /// Works out the records after fit `first` from the rows that follow it, in which the rank stays
    /// the same. Returns `false` if a row determines a column after all, or the fit fades too far.
    pub fn follow(
        &mut self,
        first: usize,
        rows: &Batch<'_, T>,
        growth: Growth<'_>,
        predictions: &[T],
    ) -> bool {
        let layout = &self.needs.layout;
        let targets = rows.y();
        let mut records = self.values[first * layout.width..].chunks_exact_mut(layout.width);
        let Some(mut before) = records.next() else { return false };
        let predictions = predictions.chunks_exact(targets.columns());
        for (row, (record, predictions)) in records.zip(predictions).take(rows.len()).enumerate() {
            let weight = rows.weight(row).widen();
            let count = f64::from(weight > 0.0);
            let fade = growth.at(row).recip();
            if let (
                [rows, fades, squared_fades, rank],
                [old_rows, old_fades, old_squared, old_rank],
            ) = (&mut record[layout.sample.clone()], &before[layout.sample.clone()])
            {
                *rows = old_rows + count;
                *fades = old_fades * fade + count;
                *squared_fades = old_squared * fade * fade + count;
                *rank = *old_rank;
                if *fades < LEAST_FADE {
                    return false;
                }
            }
            if weight > 0.0 && !self.leverages[first + row].is_finite() {
                return false;
            }
            let leverage = self.leverages[first + row] * growth.at(row);
            let weight_left = weight / (1.0 + weight * leverage);
            for (output, &prediction) in predictions.iter().enumerate() {
                let error = targets.get(row, output) - prediction;
                if !layout.squares.is_empty() {
                    let place = layout.squares.start + 2 * output;
                    let square = error.re().widen().powi(2) + error.im().widen().powi(2);
                    record[place] = before[place] * fade
                        + if weight > 0.0 { weight_left * square } else { 0.0 };
                }
                if !layout.recursive_residuals.is_empty() {
                    let scale = T::Real::narrow(weight_left.sqrt());
                    let residual = if weight > 0.0 { error.times(scale) } else { null() };
                    let places = &mut record[layout.recursive_residuals.clone()];
                    put(places, output, predictions.len(), [residual].into_iter());
                }
            }
            before = record;
        }
        true
    }
}

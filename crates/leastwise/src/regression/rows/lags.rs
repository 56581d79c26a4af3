//! A group's latest values of the columns that have lags.

use leastwise_core::StateVisitor;

use crate::regression::plan::Plan;

/// One row after another, oldest first. It has at least the longest lag's rows, or all so far.
#[derive(Clone, Default)]
pub(crate) struct LagHistory(Vec<f64>);

impl LagHistory {
    /// Fills `features` with the lags of `rows` more rows, and keeps those. The columns of both
    /// lists are `stride` apart.
    pub fn advance(
        &mut self,
        plan: &Plan,
        (sources, features): (&[f64], &mut [f64]),
        (rows, stride): (usize, usize),
    ) {
        let width = plan.spec.lags.len();
        let (known, mut features) = (self.0.len() / width, features.chunks_mut(stride));
        for (column, (_, lags)) in plan.spec.lags.iter().enumerate() {
            for (&lag, feature) in lags.iter().zip(&mut features) {
                let (earlier, later) = feature[..rows].split_at_mut(lag.min(rows));
                for (row, value) in earlier.iter_mut().enumerate() {
                    let source = (known + row).checked_sub(lag);
                    *value = source.map_or(f64::NAN, |source| self.0[source * width + column]);
                }
                later.copy_from_slice(&sources[column * stride..][..later.len()]);
            }
        }
        for row in rows.saturating_sub(plan.depth)..rows {
            self.0.extend((0..width).map(|column| sources[column * stride + row]));
        }
        if self.0.len() > 2 * plan.depth * width {
            self.trim(plan);
        }
    }

    /// A lagged column's value `lag` rows before the next, or NaN.
    pub fn before(&self, plan: &Plan, column: usize, lag: usize) -> f64 {
        let row = self.0.len().checked_sub(lag * plan.spec.lags.len());
        row.map_or(f64::NAN, |row| self.0[row + column])
    }

    pub fn push(&mut self, row: impl Iterator<Item = f64>) {
        self.0.extend(row);
    }

    fn trim(&mut self, plan: &Plan) {
        self.0.drain(..self.0.len().saturating_sub(plan.depth * plan.spec.lags.len()));
    }

    /// Visits the values, of which there may be at most `words`. Returns whether they are valid.
    pub fn visit(&mut self, plan: &Plan, visitor: &mut impl StateVisitor, words: usize) -> bool {
        self.trim(plan);
        let mut count = self.0.len() as u64;
        visitor.count(&mut count);
        if count > words as u64 || !count.is_multiple_of(plan.spec.lags.len() as u64) {
            return false;
        }
        self.0.resize(count as usize, 0.0);
        self.0.iter_mut().for_each(|value| visitor.real(value));
        true
    }
}

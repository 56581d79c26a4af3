//! The caller's memory for predictions.

use crate::kernel::Row;
use crate::matrix::for_each_where;
use crate::storage::Vectors;
use crate::{Batch, Matrix, Scalar};

/// Where predictions go.
#[derive(Debug)]
pub struct Outputs<'a, T> {
    /// For each row, a finite prediction for each output.
    pub predictions: &'a mut [T],
    /// For each row, whether the fit determines its predictions.
    pub determined: &'a mut [bool],
}

impl<T: Scalar> Outputs<'_, T> {
    /// The part for some of the rows.
    #[inline(always)]
    pub fn slice(&mut self, rows: core::ops::Range<usize>, outputs: usize) -> Outputs<'_, T> {
        let predictions = &mut self.predictions[rows.start * outputs..rows.end * outputs];
        Outputs { predictions, determined: &mut self.determined[rows] }
    }

    /// The predictions, with a column for each output.
    #[inline(always)]
    pub fn matrix(&self) -> Matrix<'_, T> {
        let rows = self.determined.len();
        let columns =
            if rows == 1 { self.predictions.len() } else { self.predictions.len() / rows.max(1) };
        Matrix { data: self.predictions, rows, columns, row_stride: columns, column_stride: 1 }
    }

    /// Sets the predictions of the rows that are not determined to NaN.
    #[inline]
    pub fn null_undetermined(&mut self) {
        if self.determined.iter().fold(true, |all, determined| all & determined) {
            return;
        }
        let outputs = self.predictions.len() / self.determined.len();
        for_each_where(
            self.determined,
            |is| !is,
            |row| {
                self.predictions[row * outputs..][..outputs].fill(T::from_f64(f64::NAN));
            },
        );
    }

    /// Records that row `index` has no prediction.
    pub(crate) fn set_undetermined(&mut self, index: usize, outputs: usize) {
        self.predictions[index * outputs..][..outputs].fill(T::zero());
        self.determined[index] = false;
    }

    /// Records the predictions that the row kernel made for row `index` of `batch`.
    #[inline(always)]
    pub(crate) fn record(
        &mut self,
        batch: &Batch<'_, T>,
        index: usize,
        row: &Row<'_, T>,
        determined: bool,
    ) {
        let (terms, outputs) = (row.innovations.len(), row.outputs);
        let mut usable = !batch.lacks_feature(index);
        let values = row.predictions.list(terms..terms + outputs);
        for (to, value) in self.predictions[index * outputs..][..outputs].iter_mut().zip(values) {
            *to = value;
            usable &= value.is_number();
        }
        self.determined[index] = determined;
        if !usable {
            self.set_undetermined(index, outputs);
        }
    }
}

//! Writing out results that are kept a column after another, in the rows that callers want.

use fearless_simd::prelude::*;

use super::backend::{Backend, dispatch};
use super::pack::{is_roomy, unroll};
use super::replay::{LaneValues, MOST_LANES};
use crate::{Matrix, Scalar};

impl Backend {
    /// Converts the values, and writes them to the start of `rows`, a row after another.
    ///
    /// ```
    /// use leastwise_core::{Backend, Matrix};
    ///
    /// let (columns, mut rows) = (Matrix::column_major(&[1.0, 2.0, 3.0, 4.0], 2, 2)?, [0f32; 4]);
    /// Backend::best().write_rows(columns, &mut rows);
    /// assert_eq!(rows, [1.0, 3.0, 2.0, 4.0]);
    /// # Ok::<(), leastwise_core::Error>(())
    /// ```
    ///
    /// # Panics
    /// If `rows` is too short.
    #[inline]
    pub fn write_rows<T: Scalar>(self, values: Matrix<'_, f64>, rows: &mut [T]) {
        if values.row_stride == 1 && values.rows.min(values.columns) >= MOST_LANES {
            self.write_squares(values, rows);
        } else {
            values.convert_rows_to(rows, values.columns, 0, T::from_f64);
        }
    }

    #[inline(never)]
    fn write_squares<T: Scalar>(self, values: Matrix<'_, f64>, rows: &mut [T]) {
        dispatch!(self, simd => in_largest_squares(simd, values, rows));
    }
}

#[inline(always)]
fn in_largest_squares<T: Scalar, S: Simd>(simd: S, values: Matrix<'_, f64>, rows: &mut [T]) {
    if const { is_roomy::<S>() } {
        in_squares::<T, [f64; 8], S>(simd, values, rows);
    } else {
        in_squares::<T, [f64; 4], S>(simd, values, rows);
    }
}

/// The last square each way may overlap the one before.
#[inline(always)]
fn in_squares<T: Scalar, C: LaneValues, S: Simd>(simd: S, values: Matrix<'_, f64>, rows: &mut [T]) {
    let Matrix { data, rows: height, columns: width, column_stride, .. } = values;
    let starts = |end: usize| (0..end).step_by(C::COUNT).map(move |at| at.min(end - C::COUNT));
    for top in starts(height) {
        for left in starts(width) {
            let mut square = [C::splat(simd, 0.0); MOST_LANES];
            unroll!(i in C::COUNT => {
                let column = &data[(left + i) * column_stride + top..][..C::COUNT];
                square[i] = SimdBase::from_slice(simd, column);
            });
            C::transpose(&mut square);
            unroll!(i in C::COUNT => {
                let row = &mut rows[(top + i) * width + left..][..C::COUNT];
                row.iter_mut().zip(square[i].as_slice()).for_each(|(to, &it)| *to = T::from_f64(it));
            });
        }
    }
}

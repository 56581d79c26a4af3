//! Moving values between the lanes and the rows that they are working on.

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, mask64x8};

use super::bank::{LANES, Lanes};
use crate::{Matrix, Scalar};

/// A row's number for each lane.
pub type Positions = [usize; LANES];

/// A matrix of real numbers of either precision, so that the kernel is compiled only once.
#[derive(Clone, Copy)]
pub enum Reals<'a> {
    Single(Matrix<'a, f32>),
    Double(Matrix<'a, f64>),
}

impl<'a> Reals<'a> {
    pub fn new<T: Scalar>(matrix: Matrix<'a, T>) -> Self {
        assert!(!T::COMPLEX, "only real rows can be replayed");
        let Matrix { data, rows, columns, row_stride, column_stride } = matrix;
        if size_of::<T>() == size_of::<f64>() {
            let data = bytemuck::cast_slice(data);
            Self::Double(Matrix { data, rows, columns, row_stride, column_stride })
        } else {
            let data = bytemuck::cast_slice(data);
            Self::Single(Matrix { data, rows, columns, row_stride, column_stride })
        }
    }

    /// Fills `columns` from a row for each lane, with 0 for what is missing. Returns the lanes in
    /// which nothing is.
    #[inline(always)]
    pub fn gather<S: Simd>(&self, simd: S, rows: &Positions, columns: &mut [Lanes]) -> mask64x8<S> {
        match self {
            Self::Single(matrix) => gather(simd, matrix, rows, columns),
            Self::Double(matrix) => gather(simd, matrix, rows, columns),
        }
    }
}

#[inline(always)]
fn gather<S: Simd, R: Copy + Into<f64>>(
    simd: S,
    matrix: &Matrix<'_, R>,
    rows: &Positions,
    columns: &mut [Lanes],
) -> mask64x8<S> {
    let mut complete = mask64x8::splat(simd, true);
    for (index, column) in columns.iter_mut().enumerate() {
        let values = &matrix.data[index * matrix.column_stride..];
        let value = pick(simd, values, rows, matrix.row_stride);
        let present = value.simd_eq(value);
        column.set(present.select(value, f64x8::splat(simd, 0.0)));
        complete &= present;
    }
    complete
}

/// For each lane, the value at its row times `stride`.
#[inline(always)]
pub fn pick<S: Simd, R: Copy + Into<f64>>(
    simd: S,
    values: &[R],
    rows: &Positions,
    stride: usize,
) -> f64x8<S> {
    let mut picked = [0.0; LANES];
    for lane in 0..LANES {
        picked[lane] = values[rows[lane] * stride].into();
    }
    f64x8::load_array_ref(simd, &picked)
}

/// Writes the values of each lane in the set `lanes` to its row of `table`, less `first`.
#[inline(always)]
pub fn scatter(columns: &[Lanes], lanes: u8, rows: &Positions, first: usize, table: &mut [f64]) {
    for lane in 0..LANES {
        if lanes >> lane & 1 == 1 {
            let row = &mut table[(rows[lane] - first) * columns.len()..][..columns.len()];
            for (place, column) in row.iter_mut().zip(columns) {
                *place = column.0[lane];
            }
        }
    }
}

//! Moves a block between the caller's matrices and the layouts that the kernels work in.
//!
//! Missing values and the rows that pad a block become 0.

use fearless_simd::prelude::*;

use super::lanes::{Column, DEPTH};
use super::pack::{MAX_LANES, Pack, unroll};
use crate::storage::Line;
use crate::{Matrix, Scalar};

/// Loads the rows `row`, `row + gap`, … of `matrix` from `column` on, and transposes them.
///
/// With `TIDY`, the packs past the last column are 0; otherwise they hold anything.
#[inline(always)]
pub(super) fn square<T: Scalar, S: Simd, const TIDY: bool>(
    simd: S,
    matrix: &Matrix<'_, T>,
    (row, gap): (usize, usize),
    column: usize,
) -> [Pack<T, S>; MAX_LANES] {
    let lanes = Line::<T>::LANES;
    let mut square = [Pack::zero(simd); MAX_LANES];
    let (start, step) = (row * matrix.row_stride + column, gap * matrix.row_stride);
    let inside =
        row + (lanes - 1) * gap < matrix.rows && (!TIDY || column + lanes <= matrix.columns);
    match matrix.data.get(start..start + (lanes - 1) * step + lanes) {
        Some(values) if inside && matrix.column_stride == 1 => {
            unroll!(i in Line::<T>::LANES => square[i] = Pack::from_values(simd, &values[i * step..]));
        }
        _ => {
            let mut lines: [Line<T>; MAX_LANES] = bytemuck::Zeroable::zeroed();
            for (i, line) in lines[..lanes].iter_mut().enumerate() {
                Pack::from_row(simd, matrix, row + i * gap, column).store(line);
            }
            unroll!(i in Line::<T>::LANES => square[i] = Pack::load(simd, &lines[i]));
        }
    }
    Pack::transpose(&mut square);
    square
}

/// Fills `columns` from those of `matrix`, starting at `first`.
#[inline(always)]
pub(super) fn columns<T: Scalar, S: Simd>(
    simd: S,
    depth: usize,
    matrix: &Matrix<'_, T>,
    first: usize,
    columns: &mut [Column<T>],
) {
    let (lanes, depth) = (Line::<T>::LANES, depth.min(DEPTH));
    if matrix.reads_along_rows() {
        for (group, columns) in columns.chunks_mut(lanes).enumerate() {
            for l in 0..depth {
                let square = square::<T, S, false>(simd, matrix, (l, depth), first + group * lanes);
                unroll!(c in Line::<T>::LANES => {
                    if let Some(column) = columns.get_mut(c) {
                        square[c].without_gaps().store(&mut column[l]);
                    }
                });
            }
        }
        return;
    }
    for (c, column) in columns.iter_mut().enumerate() {
        let data = &matrix.data[(first + c) * matrix.column_stride..];
        let (stride, rows) = (matrix.row_stride, matrix.rows);
        // A full block's column is itself a matrix, with a row for each lane.
        let whole = Matrix {
            data,
            rows: lanes,
            columns: depth,
            row_stride: depth * stride,
            column_stride: stride,
        };
        let mut padded = [T::zero(); DEPTH * MAX_LANES];
        let by_lane = if rows == lanes * depth {
            whole
        } else {
            padded
                .iter_mut()
                .zip(matrix.transposed().row(first + c))
                .for_each(|(to, from)| *to = from);
            Matrix { data: &padded, row_stride: depth, column_stride: 1, ..whole }
        };
        for (part, lines) in column.chunks_exact_mut(lanes).take(depth.div_ceil(lanes)).enumerate()
        {
            let square = square::<T, S, false>(simd, &by_lane, (0, 1), part * lanes);
            unroll!(l in Line::<T>::LANES => square[l].without_gaps().store(&mut lines[l]));
        }
    }
}

/// Fills `strips`, each a line of columns for every row of the block, starting at column `first`.
#[inline(always)]
pub(super) fn strips<T: Scalar, S: Simd>(
    simd: S,
    depth: usize,
    matrix: &Matrix<'_, T>,
    first: usize,
    strips: &mut [Line<T>],
) {
    let lanes = Line::<T>::LANES;
    for (s, strip) in strips.chunks_exact_mut(lanes * depth).enumerate() {
        let column = first + s * lanes;
        if matrix.reads_along_rows() {
            let (filled, padding) = strip.split_at_mut(matrix.rows);
            for (row, line) in filled.iter_mut().enumerate() {
                let values = &matrix.data[row * matrix.row_stride + column..];
                Pack::from_values(simd, values).without_gaps().store(line);
            }
            padding.fill(bytemuck::Zeroable::zeroed());
        } else {
            for (part, lines) in strip.chunks_exact_mut(lanes).enumerate() {
                let square =
                    square::<T, S, true>(simd, &matrix.transposed(), (column, 1), part * lanes);
                unroll!(row in Line::<T>::LANES => square[row].without_gaps().store(&mut lines[row]));
            }
        }
    }
}

/// Turns a strip into a line's worth of columns.
#[inline(always)]
pub(super) fn strip_to_columns<T: Scalar, S: Simd>(
    simd: S,
    depth: usize,
    strip: &[Line<T>],
    columns: &mut [Column<T>],
) {
    let (lanes, depth) = (Line::<T>::LANES, depth.min(DEPTH));
    let (strip, columns) = (&strip[..lanes * depth], &mut columns[..lanes]);
    for l in 0..depth {
        let mut square = [Pack::zero(simd); MAX_LANES];
        unroll!(lane in Line::<T>::LANES => square[lane] = Pack::load(simd, &strip[lane * depth + l]));
        Pack::transpose(&mut square);
        unroll!(c in Line::<T>::LANES => square[c].store(&mut columns[c][l]));
    }
}

/// Writes `columns` out as the row-major matrix `values`.
#[inline(always)]
pub(super) fn unstage<T: Scalar, S: Simd>(
    simd: S,
    depth: usize,
    columns: &[Column<T>],
    values: &mut [T],
) {
    let (lanes, width) = (Line::<T>::LANES, columns.len());
    let mut in_order = [T::zero(); (DEPTH + 1) * MAX_LANES];
    for (c, column) in columns.iter().enumerate() {
        // A line may overrun its lane's rows, so later parts and earlier lanes are written first.
        for part in (0..depth.div_ceil(lanes)).rev() {
            let mut square = [Pack::zero(simd); MAX_LANES];
            unroll!(l in Line::<T>::LANES => square[l] = Pack::load(simd, &column[(part * lanes + l) % DEPTH]));
            Pack::transpose(&mut square);
            unroll!(lane in Line::<T>::LANES => square[lane].to_values(&mut in_order[lane * depth + part * lanes..]));
        }
        if width == 1 {
            values.copy_from_slice(&in_order[..values.len()]);
        } else {
            for (row, value) in values.chunks_exact_mut(width).zip(in_order.iter()) {
                row[c] = *value;
            }
        }
    }
}

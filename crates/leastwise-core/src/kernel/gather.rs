//! Moves a block between the caller's matrices and the layouts that the kernels work in.
//!
//! Missing values and the rows that pad a block become 0.

use fearless_simd::prelude::*;

use super::lanes::{BlockColumn, DEPTH};
use super::pack::{MAX_LANES, Pack, unroll};
use crate::storage::{Vector, Vectors};
use crate::{Matrix, Scalar};

/// Loads a vector from each of `start`, `start + gap`, …, with `stride` between its values, and
/// transposes them. What lies past the end of `values` is 0.
#[inline(always)]
fn transpose<T: Scalar, S: Simd>(
    simd: S,
    values: &[T],
    start: usize,
    gap: usize,
    stride: usize,
) -> [Pack<T, S>; MAX_LANES] {
    let (lanes, mut square) = (Vector::<T>::LANES, [Pack::zero(simd); MAX_LANES]);
    let mut copy;
    let (values, gap) = match values.get(start..start + (lanes - 1) * gap + lanes) {
        Some(values) if stride == 1 => (values, gap),
        _ => {
            copy = [T::zero(); MAX_LANES * MAX_LANES];
            copy_square(values.get(start..).unwrap_or_default(), gap, stride, &mut copy);
            (&copy[..], lanes)
        }
    };
    // The `min` changes nothing, but lets the compiler drop a bounds check from every load.
    let last = values.len().checked_sub(lanes).expect("a square holds at least one vector");
    unroll!(i in Vector::<T>::LANES => {
        square[i] = Pack::from_values(simd, &values[(i * gap).min(last)..]);
    });
    Pack::transpose(&mut square);
    square
}

/// The slow way to a square, for strided values and at the end of the data.
#[inline(never)]
fn copy_square<T: Scalar>(values: &[T], gap: usize, stride: usize, square: &mut [T]) {
    let lanes = Vector::<T>::LANES;
    for (i, vector) in square.chunks_exact_mut(lanes).take(lanes).enumerate() {
        let values = values.get(i * gap..).unwrap_or_default();
        vector
            .iter_mut()
            .enumerate()
            .for_each(|(lane, to)| *to = values.get(lane * stride).copied().unwrap_or(T::zero()));
    }
}

/// Whether the back end is AVX2, whose registers are too few to transpose a square in. It picks
/// values out one at a time faster than that.
const fn spills_squares<S: Simd>() -> bool {
    <S::f64s as SimdBase<S>>::LEN == 4
}

/// Where a block's rows are in a column.
#[derive(Clone, Copy)]
pub(super) struct RowOrder {
    pub depth: usize,
    /// Whether each lane owns consecutive rows. If not, each vector does, which is how a column
    /// lies in memory and serves wherever the order of the rows does not matter.
    pub by_lane: bool,
}

/// Fills `columns` from those of `matrix`, starting at `first`.
#[inline(always)]
pub(super) fn columns<T: Scalar, S: Simd>(
    simd: S,
    layout: RowOrder,
    matrix: &Matrix<'_, T>,
    first: usize,
    columns: &mut [BlockColumn<T>],
) {
    debug_assert!(first + columns.len() <= matrix.columns && layout.depth <= DEPTH);
    let (lanes, depth) = (Vector::<T>::LANES, layout.depth.min(DEPTH));
    let Matrix { data, rows, row_stride, column_stride, .. } = *matrix;
    if !layout.by_lane && !matrix.reads_along_rows() {
        for (c, column) in columns.iter_mut().enumerate() {
            for (l, vector) in column[..depth].iter_mut().enumerate() {
                Pack::from_row(simd, &matrix.transposed(), first + c, l * lanes)
                    .without_gaps()
                    .store(vector);
            }
        }
        return;
    }
    let (gap, pitch) = if layout.by_lane {
        (depth * row_stride, row_stride)
    } else {
        (row_stride, lanes * row_stride)
    };
    let span = (depth - 1) * pitch + 1;
    let reach = (first + columns.len() - 1) * column_stride + (lanes - 1) * gap + span;
    if const { spills_squares::<S>() } && reach <= data.len() {
        for (c, column) in columns.iter_mut().enumerate() {
            let mut sources = [data; MAX_LANES];
            unroll!(lane in Vector::<T>::LANES => {
                sources[lane] = &data[(first + c) * column_stride + lane * gap..][..span];
            });
            for (l, vector) in column[..depth].iter_mut().enumerate() {
                Pack::from_fn(simd, |lane| sources[lane][l * pitch]).without_gaps().store(vector);
            }
        }
        return pad(simd, layout, rows, columns);
    }
    // A square holds either one vector of several columns, or several vectors of one column.
    let (across, down, step) =
        if matrix.reads_along_rows() { (lanes, 1, DEPTH) } else { (1, lanes, 1) };
    let (width, stride) = (columns.len(), if down == 1 { 1 } else { row_stride });
    for c in (0..width).step_by(across) {
        for l in (0..depth).step_by(down) {
            let start = l * pitch + (first + c) * column_stride;
            let square = transpose(simd, data, start, gap, stride);
            let vectors = &mut columns.as_flattened_mut()[c * DEPTH + l..];
            let count = if down == 1 { width - c } else { lanes };
            unroll!(i in Vector::<T>::LANES => if i < count {
                square[i].without_gaps().store(&mut vectors[i * step]);
            });
        }
    }
    pad(simd, layout, rows, columns);
}

/// Zeroes what lies past the block's last row.
#[inline(always)]
pub(super) fn pad<T: Scalar, S: Simd>(
    simd: S,
    RowOrder { depth, by_lane }: RowOrder,
    rows: usize,
    columns: &mut [BlockColumn<T>],
) {
    let lanes = Vector::<T>::LANES;
    if rows == lanes * depth {
        return;
    }
    // The first `longer` vectors have one row more than the others.
    let (first, whole, longer) =
        if by_lane { (0, rows / depth, rows % depth) } else { (depth - 1, rows % lanes, 0) };
    for column in columns {
        for (l, vector) in column[first..depth].iter_mut().enumerate() {
            let kept = Pack::load(simd, vector).first(whole + usize::from(l < longer));
            // Without the sum this becomes a masked store, which AMD's processors crawl through.
            (kept + Pack::zero(simd)).store(vector);
        }
    }
}

/// Fills `strips`, each a vector of columns for every row of the block, starting at column `first`.
#[inline(always)]
pub(super) fn strips<T: Scalar, S: Simd>(
    simd: S,
    depth: usize,
    matrix: &Matrix<'_, T>,
    first: usize,
    strips: &mut [Vector<T>],
) {
    let lanes = Vector::<T>::LANES;
    let Matrix { data, rows, row_stride, column_stride, .. } = *matrix;
    for (s, strip) in strips.chunks_exact_mut(lanes * depth).enumerate() {
        let start = (first + s * lanes) * column_stride;
        let count = matrix.columns - (first + s * lanes);
        if matrix.reads_along_rows() && count >= lanes {
            for (row, vector) in strip[..rows].iter_mut().enumerate() {
                Pack::from_values(simd, &data[start + row * row_stride..])
                    .without_gaps()
                    .store(vector);
            }
        } else if matrix.reads_along_rows() || count < lanes {
            for (row, vector) in strip[..rows].iter_mut().enumerate() {
                Pack::from_row(simd, matrix, row, first + s * lanes).without_gaps().store(vector);
            }
        } else {
            for (part, vectors) in strip.chunks_exact_mut(lanes).enumerate() {
                let corner = start + part * lanes * row_stride;
                let square = transpose(simd, data, corner, column_stride, row_stride);
                unroll!(row in Vector::<T>::LANES => {
                    square[row].without_gaps().store(&mut vectors[row]);
                });
            }
        }
        strip[rows..].clear();
    }
}

/// Turns a strip into a vector's worth of columns.
#[inline(always)]
pub(super) fn strip_to_columns<T: Scalar, S: Simd>(
    simd: S,
    depth: usize,
    strip: &[Vector<T>],
    columns: &mut [BlockColumn<T>],
) {
    let (lanes, depth) = (Vector::<T>::LANES, depth.min(DEPTH));
    let (strip, columns) = (&strip[..lanes * depth], &mut columns[..lanes]);
    for l in 0..depth {
        let mut square = [Pack::zero(simd); MAX_LANES];
        unroll!(lane in Vector::<T>::LANES => {
            square[lane] = Pack::load(simd, &strip[lane * depth + l]);
        });
        Pack::transpose(&mut square);
        unroll!(c in Vector::<T>::LANES => square[c].store(&mut columns[c][l]));
    }
}

/// Writes `columns` out as the first of the `width` columns of the row-major matrix `values`.
/// `in_order` has room for two columns.
#[inline(always)]
pub(super) fn scatter<T: Scalar, S: Simd>(
    simd: S,
    depth: usize,
    columns: &[BlockColumn<T>],
    in_order: &mut [T],
    values: &mut [T],
    width: usize,
) {
    for (c, column) in columns.iter().enumerate() {
        put_in_order(
            simd,
            depth,
            #[inline(always)]
            |l| Pack::load(simd, &column[l]),
            in_order,
        );
        if width == 1 {
            values.copy_from_slice(&in_order[..values.len()]);
        } else {
            for (row, value) in values.chunks_exact_mut(width).zip(in_order.iter()) {
                row[c] = *value;
            }
        }
    }
}

/// Writes out a column, whose vectors are given by their numbers, in the order of its rows. `in_order` has
/// room for two columns.
#[inline(always)]
pub(super) fn put_in_order<T: Scalar, S: Simd>(
    simd: S,
    depth: usize,
    vector: impl Fn(usize) -> Pack<T, S>,
    in_order: &mut [T],
) {
    let lanes = Vector::<T>::LANES;
    // A vector may overrun its lane's rows, so later parts and earlier lanes are written first.
    for part in (0..depth.div_ceil(lanes)).rev() {
        let mut square = [Pack::zero(simd); MAX_LANES];
        unroll!(l in Vector::<T>::LANES => square[l] = vector((part * lanes + l) % DEPTH));
        Pack::transpose(&mut square);
        unroll!(lane in Vector::<T>::LANES => {
            square[lane].to_values(&mut in_order[lane * depth + part * lanes..]);
        });
    }
}

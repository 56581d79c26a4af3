//! Moves a block between the caller's matrices and the layouts that the kernels work in.
//!
//! Missing values and the rows that pad a block become 0.

use fearless_simd::prelude::*;

use super::lanes::{Column, DEPTH};
use super::pack::{MAX_LANES, Pack, unroll};
use crate::storage::{Line, Lines};
use crate::{Matrix, Scalar};

/// Loads a line from each of `start`, `start + gap`, …, with `stride` between its values, and
/// transposes them. What lies past the end of `values` is 0.
#[inline(always)]
fn transpose<T: Scalar, S: Simd>(
    simd: S,
    values: &[T],
    (start, gap): (usize, usize),
    stride: usize,
) -> [Pack<T, S>; MAX_LANES] {
    let (lanes, mut square) = (Line::<T>::LANES, [Pack::zero(simd); MAX_LANES]);
    let mut copy;
    let (values, gap) = match values.get(start..start + (lanes - 1) * gap + lanes) {
        Some(values) if stride == 1 => (values, gap),
        _ => {
            copy = [T::zero(); MAX_LANES * MAX_LANES];
            gather(values.get(start..).unwrap_or_default(), (gap, stride), &mut copy);
            (&copy[..], lanes)
        }
    };
    // The `min` changes nothing, but lets the compiler drop a bounds check from every load.
    let last = values.len().checked_sub(lanes).expect("a square holds at least one line");
    unroll!(i in Line::<T>::LANES => {
        square[i] = Pack::from_values(simd, &values[(i * gap).min(last)..]);
    });
    Pack::transpose(&mut square);
    square
}

#[inline(never)]
fn gather<T: Scalar>(values: &[T], (gap, stride): (usize, usize), square: &mut [T]) {
    let lanes = Line::<T>::LANES;
    for (i, line) in square.chunks_exact_mut(lanes).take(lanes).enumerate() {
        let values = values.get(i * gap..).unwrap_or_default();
        line.iter_mut()
            .enumerate()
            .for_each(|(lane, to)| *to = values.get(lane * stride).copied().unwrap_or(T::zero()));
    }
}

/// Where a block's rows are in a column.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub depth: usize,
    /// Whether each lane owns consecutive rows. If not, each line does, which is how a column lies
    /// in memory and serves wherever the order of the rows does not matter.
    pub by_lane: bool,
}

/// Fills `columns` from those of `matrix`, starting at `first`.
#[inline(always)]
pub(super) fn columns<T: Scalar, S: Simd>(
    simd: S,
    layout: Layout,
    matrix: &Matrix<'_, T>,
    first: usize,
    columns: &mut [Column<T>],
) {
    let (lanes, depth) = (Line::<T>::LANES, layout.depth.min(DEPTH));
    let Matrix { data, rows, row_stride, column_stride, .. } = *matrix;
    if !layout.by_lane && !matrix.reads_along_rows() {
        for (c, column) in columns.iter_mut().enumerate() {
            for (l, line) in column[..depth].iter_mut().enumerate() {
                Pack::from_row(simd, &matrix.transposed(), first + c, l * lanes)
                    .without_gaps()
                    .store(line);
            }
        }
        return;
    }
    let (gap, pitch) = if layout.by_lane {
        (depth * row_stride, row_stride)
    } else {
        (row_stride, lanes * row_stride)
    };
    // A square holds either one line of several columns, or several lines of one column.
    let (across, down, step) =
        if matrix.reads_along_rows() { (lanes, 1, DEPTH) } else { (1, lanes, 1) };
    let (width, stride) = (columns.len(), if down == 1 { 1 } else { row_stride });
    for c in (0..width).step_by(across) {
        for l in (0..depth).step_by(down) {
            let square =
                transpose(simd, data, (l * pitch + (first + c) * column_stride, gap), stride);
            let (lines, count) = (
                &mut columns.as_flattened_mut()[c * DEPTH + l..],
                if down == 1 { width - c } else { lanes },
            );
            unroll!(i in Line::<T>::LANES => if i < count {
                square[i].without_gaps().store(&mut lines[i * step]);
            });
        }
    }
    pad(simd, layout, rows, columns);
}

/// Zeroes what lies past the block's last row.
#[inline(always)]
pub(super) fn pad<T: Scalar, S: Simd>(
    simd: S,
    Layout { depth, by_lane }: Layout,
    rows: usize,
    columns: &mut [Column<T>],
) {
    let lanes = Line::<T>::LANES;
    if rows == lanes * depth {
        return;
    }
    // The first `longer` lines have one row more than the others.
    let (first, whole, longer) =
        if by_lane { (0, rows / depth, rows % depth) } else { (depth - 1, rows % lanes, 0) };
    for column in columns {
        for (l, line) in column[first..depth].iter_mut().enumerate() {
            Pack::load(simd, line).first(whole + usize::from(l < longer)).store(line);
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
    let Matrix { data, rows, row_stride, column_stride, .. } = *matrix;
    for (s, strip) in strips.chunks_exact_mut(lanes * depth).enumerate() {
        let start = (first + s * lanes) * column_stride;
        if matrix.reads_along_rows() {
            for (row, line) in strip[..rows].iter_mut().enumerate() {
                Pack::from_values(simd, &data[start + row * row_stride..])
                    .without_gaps()
                    .store(line);
            }
        } else {
            for (part, lines) in strip.chunks_exact_mut(lanes).enumerate() {
                let square = transpose(
                    simd,
                    data,
                    (start + part * lanes * row_stride, column_stride),
                    row_stride,
                );
                unroll!(row in Line::<T>::LANES => {
                    square[row].without_gaps().store(&mut lines[row]);
                });
            }
        }
        strip[rows..].clear();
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
        unroll!(lane in Line::<T>::LANES => {
            square[lane] = Pack::load(simd, &strip[lane * depth + l]);
        });
        Pack::transpose(&mut square);
        unroll!(c in Line::<T>::LANES => square[c].store(&mut columns[c][l]));
    }
}

/// Writes `columns` out as the row-major matrix `values`. `in_order` has room for two columns.
#[inline(always)]
pub(super) fn unstage<T: Scalar, S: Simd>(
    simd: S,
    depth: usize,
    columns: &[Column<T>],
    (in_order, values): (&mut [T], &mut [T]),
) {
    let (lanes, width) = (Line::<T>::LANES, columns.len());
    for (c, column) in columns.iter().enumerate() {
        // A line may overrun its lane's rows, so later parts and earlier lanes are written first.
        for part in (0..depth.div_ceil(lanes)).rev() {
            let mut square = [Pack::zero(simd); MAX_LANES];
            unroll!(l in Line::<T>::LANES => {
                square[l] = Pack::load(simd, &column[(part * lanes + l) % DEPTH]);
            });
            Pack::transpose(&mut square);
            unroll!(lane in Line::<T>::LANES => {
                square[lane].to_values(&mut in_order[lane * depth + part * lanes..]);
            });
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

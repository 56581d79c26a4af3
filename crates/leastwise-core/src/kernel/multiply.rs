//! Multiplying rows by coefficients, which runs at the speed of memory.

use fearless_simd::prelude::*;

use super::pack::{MAX_LANES, Pack, Register, unroll};
use super::prefetch::{fetch_ahead, fetch_for_later};
use crate::storage::{Vector, Vectors};
use crate::{Matrix, Scalar};

/// Sets `out[row * stride]` to `constant + x[row]·coefficients`. A missing feature gives NaN.
/// Returns a bound on the size of x's values, which may be NaN if one is missing. `workspace` is at
/// least one vector.
#[inline(always)]
pub(super) fn multiply<T: Scalar, S: Simd>(
    simd: S,
    x: &Matrix<'_, T>,
    constant: T,
    coefficients: &[Vector<T>],
    out: &mut [T],
    stride: usize,
    workspace: &mut [Vector<T>],
) -> T::Real {
    let (lanes, mut largest) = (Vector::<T>::LANES, Pack::<T, S>::zero(simd).re);
    let (run, mut values) = (workspace.len() * lanes, [T::zero(); MAX_LANES]);
    for first in (0..x.rows).step_by(run) {
        let x = &x.slice(first..x.rows.min(first + run));
        let sums = &mut workspace[..x.rows.div_ceil(lanes)];
        let size = if x.reads_along_rows() && (1..=lanes).contains(&x.columns) {
            // Compiled apart: with no whole vector to loop over, a row is a few instructions.
            along_rows(simd, x, 0, x.columns, coefficients, sums)
        } else if x.reads_along_rows() {
            along_rows(simd, x, x.columns / lanes, x.columns % lanes, coefficients, sums)
        } else {
            down_columns(simd, x, coefficients, sums)
        };
        largest = size.max(largest);
        for (l, vector) in sums.iter().enumerate() {
            let (sum, row) =
                (Pack::load(simd, vector) + Pack::splat(simd, constant), first + l * lanes);
            if stride == 1 && (l + 1) * lanes <= x.rows {
                sum.to_values(&mut out[row..]);
            } else {
                sum.to_values(&mut values);
                (row..first + x.rows)
                    .zip(&values[..lanes])
                    .for_each(|(row, value)| out[row * stride] = *value);
            }
        }
    }
    largest.reduce_max()
}

/// A row is `whole` vectors and `extra` more values.
#[inline(always)]
fn along_rows<T: Scalar, S: Simd>(
    simd: S,
    x: &Matrix<'_, T>,
    whole: usize,
    extra: usize,
    coefficients: &[Vector<T>],
    sums: &mut [Vector<T>],
) -> Register<T, S> {
    let (lanes, zero) = (Vector::<T>::LANES, Pack::<T, S>::zero(simd));
    let (reach, mut largest) = ((whole + usize::from(extra > 0)) * lanes, [zero.re; 2]);
    for (l, vector) in sums.iter_mut().enumerate() {
        let mut products = [zero; MAX_LANES];
        match x.data.get(l * lanes * x.row_stride..(l * lanes + lanes - 1) * x.row_stride + reach) {
            Some(data) if (l + 1) * lanes <= x.rows => {
                let last = data.len() - reach;
                unroll!(i in Vector::<T>::LANES => {
                    // The `min` changes nothing, but spares each row its bounds check.
                    let row = &data[(i * x.row_stride).min(last)..][..reach];
                    for (values, factors) in row.chunks_exact(lanes).zip(&coefficients[..whole]) {
                        fetch_ahead(values);
                        let values = Pack::from_values(simd, values);
                        largest[i % 2] = values.size().max(largest[i % 2]);
                        products[i] = products[i].plus_product(Pack::load(simd, factors), values);
                    }
                    if extra > 0 {
                        let values = &row[reach - lanes..];
                        fetch_ahead(values);
                        let values = Pack::from_values(simd, values).first(extra);
                        largest[i % 2] = values.size().max(largest[i % 2]);
                        let factors = Pack::load(simd, &coefficients[whole]);
                        products[i] = products[i].plus_product(factors, values);
                    }
                });
                Pack::sum_each(&mut products).store(vector);
            }
            _ => {
                for i in 0..lanes {
                    let mut product = zero;
                    for (j, coefficients) in coefficients[..reach / lanes].iter().enumerate() {
                        let values = Pack::from_row(simd, x, l * lanes + i, j * lanes);
                        largest[0] = values.size().max(largest[0]);
                        product = product.plus_product(Pack::load(simd, coefficients), values);
                    }
                    vector.set(i, product.sum());
                }
            }
        }
    }
    largest[0].max(largest[1])
}

/// Adds up multiples of whole columns, for a matrix whose columns are contiguous or strided.
#[inline(always)]
fn down_columns<T: Scalar, S: Simd>(
    simd: S,
    x: &Matrix<'_, T>,
    coefficients: &[Vector<T>],
    sums: &mut [Vector<T>],
) -> Register<T, S> {
    let (lanes, columns, mut largest) =
        (Vector::<T>::LANES, x.transposed(), Pack::<T, S>::zero(simd).re);
    let whole = if x.row_stride == 1 { x.rows / lanes } else { 0 };
    sums.clear();
    // Several columns at a time keep as many streams from memory going.
    const STREAMS: usize = 4;
    let grouped = x.columns - x.columns % STREAMS;
    for first in (0..if whole > 0 { grouped } else { 0 }).step_by(STREAMS) {
        let (mut data, mut multiples) = ([x.data; STREAMS], [Pack::zero(simd); STREAMS]);
        unroll!(c in STREAMS => {
            data[c] = &x.data[(first + c) * x.column_stride..][..whole * lanes];
            multiples[c] = Pack::splat(simd, coefficients.at(first + c));
        });
        // After the last columns come the first ones' next rows.
        let next = if first + STREAMS < grouped {
            STREAMS * x.column_stride
        } else {
            x.rows.wrapping_sub(first * x.column_stride)
        };
        for (l, vector) in sums[..whole].iter_mut().enumerate() {
            let (mut sum, mut size) = (Pack::load(simd, vector), Pack::<T, S>::zero(simd).re);
            unroll!(c in STREAMS => {
                fetch_for_later(data[c].as_ptr().wrapping_add(next).wrapping_add(l * lanes));
                let values = Pack::from_values(simd, &data[c][l * lanes..]);
                size = values.size().max(size);
                sum = sum.plus_product(multiples[c], values);
            });
            largest = size.max(largest);
            sum.store(vector);
        }
    }
    for column in 0..x.columns {
        let multiple = Pack::splat(simd, coefficients.at(column));
        for (l, vector) in
            sums.iter_mut().enumerate().skip(if column < grouped { whole } else { 0 })
        {
            let values = Pack::from_row(simd, &columns, column, l * lanes);
            largest = values.size().max(largest);
            Pack::load(simd, vector).plus_product(multiple, values).store(vector);
        }
    }
    largest
}

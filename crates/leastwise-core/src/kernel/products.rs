//! Predicting many targets from a factor that stands still, as a matrix product.
//!
//! A row's innovations are p = x·R⁻¹, and its predictions are p times the targets' columns of R. Both
//! come from one recursion, in which each vector of a row loses Σp·r over the terms before it. A tile
//! of rows keeps those sums in registers, while R streams past.

use bytemuck::Zeroable;
use fearless_simd::prelude::*;

use super::backend::outlined;
use super::pack::{Pack, is_roomy, unroll};
use crate::Scalar;
use crate::factor::Factor;
use crate::storage::{Vector, Vectors};

/// The rows that are given must be a multiple of this many.
pub const ROWS_IN_TILES: usize = 8;

/// `rows` holds the terms of each row in whole vectors, with 0 after the last, and is spoilt. The
/// predictions go to `out`, row by row, as far as it reaches. Returns `true` only if all are finite.
#[inline(always)]
pub(super) fn predict<T: Scalar, S: Simd>(
    simd: S,
    factor: &Factor<'_, T>,
    rows: &mut [Vector<T>],
    out: &mut [T],
) -> bool {
    if const { T::COMPLEX } {
        false
    } else if const { is_roomy::<S>() } {
        in_tiles::<T, S, 8, 3>(simd, factor, rows, out)
    } else {
        in_tiles::<T, S, 4, 1>(simd, factor, rows, out)
    }
}

/// The same, in tiles of `M` rows and up to `N` vectors.
#[inline(always)]
fn in_tiles<T: Scalar, S: Simd, const M: usize, const N: usize>(
    simd: S,
    factor: &Factor<'_, T>,
    rows: &mut [Vector<T>],
    out: &mut [T],
) -> bool {
    let (shape, lanes) = (factor.shape, Vector::<T>::LANES);
    let (terms, outputs, width) = (shape.terms(), shape.outputs, shape.terms().div_ceil(lanes));
    for vector in 0..width {
        for rows in rows.chunks_exact_mut(M * width) {
            outlined!(simd, eliminate::<T, S, M>(simd, factor, rows, vector));
        }
    }
    // The first targets share a vector with the last terms, where they have gone from 0 to −Σp·r.
    let shared = (width * lanes - terms).min(outputs);
    let mut is_finite = true;
    for (row, out) in rows.chunks_exact(width).zip(out.chunks_exact_mut(outputs)) {
        for (output, out) in out[..shared].iter_mut().enumerate() {
            *out = T::zero() - row.at(terms + output);
            is_finite &= out.is_number();
        }
    }
    // This is finite only if every prediction in it is.
    let total = &mut Pack::zero(simd);
    let mut vector = width;
    while vector < shape.vectors::<T>() {
        let is_whole = vector + N <= shape.vectors::<T>();
        for (rows, out) in rows.chunks_exact(M * width).zip(out.chunks_mut(M * outputs)) {
            let total = &mut *total;
            if is_whole {
                outlined!(simd, write_sums::<T, S, M, N>(simd, factor, rows, vector, out, total));
            } else {
                outlined!(simd, write_sums::<T, S, M, 1>(simd, factor, rows, vector, out, total));
            }
        }
        vector += if is_whole { N } else { 1 };
    }
    is_finite && total.sum().is_number()
}

/// Turns one vector of `M` rows into innovations, given those of the vectors before it.
#[inline(always)]
fn eliminate<T: Scalar, S: Simd, const M: usize>(
    simd: S,
    factor: &Factor<'_, T>,
    rows: &mut [Vector<T>],
    vector: usize,
) {
    let (lanes, width) = (Vector::<T>::LANES, rows.len() / M);
    let sums = sums::<T, S, M, 1>(simd, factor, rows, vector);
    unroll!(m in M => {
        let own = &mut rows[m * width + vector];
        (Pack::load(simd, own) - sums[m][0]).store(own);
    });
    for lane in 0..lanes.min(factor.shape.terms() - vector * lanes) {
        let r = Pack::load(simd, &factor.row(vector * lanes + lane)[0]).after(lane);
        unroll!(m in M => {
            let own = &mut rows[m * width + vector];
            Pack::load(simd, own).minus_product(Pack::splat(simd, own.get(lane)), r).store(own);
        });
    }
}

/// Writes out the predictions of `M` rows in the `N` vectors from `vector` on, and adds them to `total`.
#[inline(always)]
fn write_sums<T: Scalar, S: Simd, const M: usize, const N: usize>(
    simd: S,
    factor: &Factor<'_, T>,
    rows: &[Vector<T>],
    vector: usize,
    out: &mut [T],
    total: &mut Pack<T, S>,
) {
    let (shape, lanes) = (factor.shape, Vector::<T>::LANES);
    let sums = sums::<T, S, M, N>(simd, factor, rows, vector);
    let first = vector * lanes - shape.terms();
    let mut totals = [Pack::zero(simd); N];
    unroll!(m in M => unroll!(c in N => totals[c] = totals[c] + sums[m][c]));
    unroll!(c in N => *total = *total + totals[c]);
    if out.len() == M * shape.outputs && first + N * lanes <= shape.outputs {
        return unroll!(m in M => {
            let out = &mut out[m * shape.outputs + first..][..N * lanes];
            unroll!(c in N => sums[m][c].to_values(&mut out[c * lanes..]));
        });
    }
    let mut tile = [[Vector::zeroed(); N]; M];
    unroll!(m in M => unroll!(c in N => sums[m][c].store(&mut tile[m][c])));
    for (out, row) in out.chunks_exact_mut(shape.outputs).zip(&tile) {
        out[first..].iter_mut().zip(row.list(0..N * lanes)).for_each(|(to, sum)| *to = sum);
    }
}

/// Σp·r for `M` rows and the `N` vectors from `vector` on, over the terms in the vectors before those.
#[inline(always)]
fn sums<T: Scalar, S: Simd, const M: usize, const N: usize>(
    simd: S,
    factor: &Factor<'_, T>,
    rows: &[Vector<T>],
    vector: usize,
) -> [[Pack<T, S>; N]; M] {
    let (shape, lanes, width) = (factor.shape, Vector::<T>::LANES, rows.len() / M);
    let mut sums = [[Pack::zero(simd); N]; M];
    for band in 0..vector.min(width) {
        let mut innovations = [&rows[0]; M];
        unroll!(m in M => innovations[m] = &rows[m * width + band]);
        let (corner, pitch) = (shape.place::<T>(band * lanes, vector), shape.vectors::<T>() - band);
        for lane in 0..lanes.min(shape.terms() - band * lanes) {
            let (vectors, mut r) = (&factor.vectors[corner + lane * pitch..][..N], sums[0]);
            unroll!(c in N => r[c] = Pack::load(simd, &vectors[c]));
            unroll!(m in M => {
                let p = Pack::splat(simd, innovations[m].get(lane));
                unroll!(c in N => sums[m][c] = sums[m][c].plus_product(p, r[c]));
            });
        }
    }
    sums
}

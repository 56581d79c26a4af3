//! Kernels that read a factor or the caller's data, and change neither.

use fearless_simd::prelude::*;
use num_traits::{Float, Zero};

use super::pack::{MAX_LANES, Pack, Register, unroll};
use super::prefetch::fetch_ahead;
use crate::factor::Factor;
use crate::storage::{Vector, Vectors};
use crate::{Backend, Matrix, Real, Scalar};

/// Solves R·v = `solution` in place over the first `size` terms, and zeroes the rest of its
/// last vector.
#[inline(always)]
pub(super) fn back_substitute<T: Scalar, S: Simd>(
    simd: S,
    factor: &Factor<'_, T>,
    size: usize,
    solution: &mut [Vector<T>],
) {
    debug_assert!(size <= factor.shape.terms());
    let lanes = Vector::<T>::LANES;
    let solution = &mut solution[..size.div_ceil(lanes)];
    for band in (0..solution.len()).rev() {
        let ((own, solved), count) = (solution[band..].split_at_mut(1), size - band * lanes);
        let first = factor.shape.row::<T>(band * lanes);
        let (vectors, width) = (&factor.vectors[first.start..], first.len());
        // The rows whose diagonals share a vector go side by side.
        if !solved.is_empty() {
            let (mut rows, mut sums) = ([vectors; MAX_LANES], [Pack::zero(simd); MAX_LANES]);
            unroll!(i in Vector::<T>::LANES => rows[i] = &vectors[i * width + 1..][..solved.len()]);
            // The newest vector comes last, since it is the one that is waited for.
            for (j, vector) in solved.iter().enumerate().rev() {
                let vector = Pack::load(simd, vector);
                unroll!(i in Vector::<T>::LANES => {
                    sums[i] = sums[i].plus_product(Pack::load(simd, &rows[i][j]), vector);
                });
            }
            (Pack::load(simd, &own[0]) - Pack::sum_each(&mut sums)).store(&mut own[0]);
        }
        let mut values = [T::zero(); MAX_LANES];
        unroll!(step in Vector::<T>::LANES => if lanes - 1 - step < count {
            let i = lanes - 1 - step;
            let (row, mut value) = (&vectors[i * width], own[0].get(i));
            unroll!(earlier in Vector::<T>::LANES => if earlier < step {
                let j = lanes - 1 - earlier;
                if j < count {
                    value -= row.get(j) * values[j];
                }
            });
            values[i] = value;
        });
        Pack::from_values(simd, &values).store(&mut own[0]);
    }
}

/// Sets the real parts of `energies` to the weighted sums of squares of the first `size` terms.
#[inline(always)]
pub(super) fn column_energies<T: Scalar, S: Simd>(
    simd: S,
    factor: &Factor<'_, T>,
    size: usize,
    energies: &mut [Vector<T>],
) {
    let energies = &mut energies[..size.div_ceil(Vector::<T>::LANES)];
    energies.clear();
    for i in (0..size).filter(|&i| !factor.is_undetermined(i)) {
        let pivot = Register::<T, S>::splat(simd, factor.pivots[i].value);
        for (sum, r) in energies[i / Vector::<T>::LANES..].iter_mut().zip(factor.row(i)) {
            Pack::real(Pack::load(simd, r).add_energy(pivot, Pack::load(simd, sum).re)).store(sum);
        }
    }
}

/// Sets `out` to each row's Σ|p|²/d over its innovations p, with a row in each lane. What is missing
/// counts as 0. `terms` is working memory, with a vector for each term.
#[inline(always)]
pub(super) fn leverages<T: Scalar, S: Simd>(
    simd: S,
    factor: &Factor<'_, T>,
    x: &Matrix<'_, T>,
    out: &mut [f64],
    terms: &mut [Vector<T>],
) {
    // Small devices take a row at a time, and have no flash to spare for this kernel.
    if const { !cfg!(feature = "std") } {
        return;
    }
    let lanes = Vector::<T>::LANES;
    let constant = usize::from(factor.shape.intercept);
    for (block, out) in out.chunks_mut(lanes).enumerate() {
        let mut starts = [0; MAX_LANES];
        for (lane, start) in starts.iter_mut().enumerate().take(lanes) {
            *start = (block * lanes + lane).min(x.rows - 1) * x.row_stride;
        }
        Pack::splat(simd, T::one()).store(&mut terms[0]);
        for (column, vector) in terms[constant..].iter_mut().enumerate() {
            let values = &x.data[column * x.column_stride..];
            Pack::from_fn(simd, |lane| values[starts[lane]]).without_gaps().store(vector);
        }
        let mut sums = Register::<T, S>::splat(simd, T::Real::zero());
        for i in (0..terms.len()).filter(|&i| !factor.is_undetermined(i)) {
            let p = Pack::load(simd, &terms[i]);
            sums = p.add_energy(SimdBase::splat(simd, { factor.pivots[i].value }.recip()), sums);
            let row = factor.row(i);
            for (place, vector) in (i % lanes + 1..).zip(&mut terms[i + 1..]) {
                let r = Pack::splat(simd, row.at(place));
                Pack::load(simd, vector).minus_product(p, r).store(vector);
            }
        }
        out.iter_mut().zip(sums.as_slice()).for_each(|(to, sum)| *to = sum.widen());
    }
}

/// How many columns [`column_ranges`] looks at.
pub const COLUMNS_AT_ONCE: usize = 32;

/// The least and the greatest real parts in the columns from `first` on, NaNs aside. The values of a row must
/// be side by side.
#[inline(always)]
pub(super) fn column_ranges<T: Scalar, S: Simd>(
    simd: S,
    matrix: &Matrix<'_, T>,
    first: usize,
) -> [[T::Real; COLUMNS_AT_ONCE]; 2] {
    let (lanes, infinity) = (Vector::<T>::LANES, T::Real::infinity());
    let mut lows = [Register::<T, S>::splat(simd, infinity); MAX_LANES];
    let mut highs = [Register::<T, S>::splat(simd, -infinity); MAX_LANES];
    for row in 0..matrix.rows {
        // Whatever follows the last column is read too, since nobody looks at its range.
        let (rest, mut copy) = (&matrix.data[row * matrix.row_stride + first..], None);
        let row = rest.first_chunk::<COLUMNS_AT_ONCE>().unwrap_or_else(|| {
            let copy = copy.insert([T::zero(); COLUMNS_AT_ONCE]);
            copy[..rest.len()].copy_from_slice(rest);
            copy
        });
        unroll!(v in COLUMNS_AT_ONCE / Vector::<T>::LANES => {
            let values = Pack::from_values(simd, &row[v * lanes..]).re;
            lows[v] = values.simd_lt(lows[v]).select(values, lows[v]);
            highs[v] = values.simd_gt(highs[v]).select(values, highs[v]);
        });
    }
    let mut ranges = [[infinity; COLUMNS_AT_ONCE]; 2];
    unroll!(v in COLUMNS_AT_ONCE / Vector::<T>::LANES => {
        lows[v].store_slice(&mut ranges[0][v * lanes..][..lanes]);
        highs[v].store_slice(&mut ranges[1][v * lanes..][..lanes]);
    });
    ranges
}

/// What one pass over some numbers found.
#[derive(Clone, Copy)]
pub struct Extremes<R> {
    /// The largest absolute value of any part, NaNs aside.
    pub largest: R,
    /// Whether there is a NaN.
    pub gaps: bool,
}

impl<R: Real> Extremes<R> {
    #[inline(always)]
    pub fn of<T: Scalar<Real = R>>(backend: Backend, matrix: &Matrix<'_, T>) -> Self {
        match matrix.as_slice() {
            // Too few for a call to a kernel to pay.
            Some(values) if values.len() < 16 => {
                values.iter().fold(Self::empty(), |found, &value| found.with(value))
            }
            None if matrix.rows == 1 && matrix.columns < 16 => {
                matrix.row(0).fold(Self::empty(), Self::with)
            }
            _ => backend.survey(matrix),
        }
    }

    #[inline(always)]
    fn empty() -> Self {
        Self { largest: R::zero(), gaps: false }
    }

    #[inline(always)]
    fn with<T: Scalar<Real = R>>(self, value: T) -> Self {
        let larger = |largest: R, part: R| if part.abs() > largest { part.abs() } else { largest };
        let largest = larger(self.largest, value.re());
        Self {
            largest: if T::COMPLEX { larger(largest, value.im()) } else { largest },
            gaps: self.gaps | value.is_missing(),
        }
    }
}

#[inline(always)]
pub(super) fn survey<T: Scalar, S: Simd>(simd: S, matrix: &Matrix<'_, T>) -> Extremes<T::Real> {
    let mut runs = if matrix.reads_along_rows() { *matrix } else { matrix.transposed() };
    if runs.column_stride == 1 && runs.row_stride == runs.columns {
        (runs.rows, runs.columns) = (1, runs.rows * runs.columns);
    }
    let mut found = Extremes::empty();
    let zero = Register::<T, S>::splat(simd, T::Real::zero());
    let (mut largest, mut sums) = ([zero; 2], [zero; 2]);
    for run in 0..runs.rows {
        let mut done = 0;
        if runs.column_stride == 1 && runs.columns > 0 {
            let values = &runs.data[run * runs.row_stride..][..runs.columns];
            let parts = bytemuck::cast_slice::<T, T::Real>(values);
            for pair in parts.chunks_exact(2 * Vector::<T>::LANES) {
                for i in 0..2 {
                    fetch_ahead(&pair[i * Vector::<T>::LANES..]);
                    let size = Pack::from_values(simd, &pair[i * Vector::<T>::LANES..]).re.abs();
                    largest[i] = size.simd_gt(largest[i]).select(size, largest[i]);
                    sums[i] += size;
                }
                done += 2 * Vector::<T>::LANES / (1 + usize::from(T::COMPLEX));
            }
        }
        for column in done..runs.columns {
            found = found.with(runs.get(run, column));
        }
    }
    found.largest = found.largest.max(largest[0].max(largest[1]).reduce_max());
    found.gaps |= (sums[0] + sums[1]).is_nan().any_true();
    found
}

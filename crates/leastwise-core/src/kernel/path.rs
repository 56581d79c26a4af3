//! The coefficients after every row of a block.
//!
//! Each element of D·R is a running sum over the rows. Those sums are kept for every row, and one
//! back substitution, with time in the lanes, then solves all the rows' systems at once.

use fearless_simd::prelude::*;

use super::gather;
use super::lanes::{BlockColumn, DEPTH};
use super::pack::{Pack, unroll};
use crate::factor::Factor;
use crate::storage::{Chunk, Vector, Vectors, chunks_for, take_mut};
use crate::{Scalar, Shape};

/// Where a block's coefficients go.
pub struct Path<'a, T> {
    /// For each step, each term's coefficient for each output.
    pub coefficients: &'a mut [T],
    /// Working memory, of [`path_chunks`] chunks.
    pub memory: &'a mut [Chunk],
}

/// The working memory for a block's coefficients, or `None` if that is too large for the cache, so
/// that rows are better taken one at a time.
pub const fn path_chunks<T: Scalar>(shape: Shape) -> Option<usize> {
    let sums = shape.terms() * (shape.terms() + 1 + 2 * shape.outputs) / 2;
    let chunks = chunks_for::<Vector<T>>(sums * (DEPTH + 1))
        + chunks_for::<BlockColumn<T>>(shape.terms() * shape.outputs);
    if chunks <= 1 << 15 { Some(chunks) } else { None }
}

/// The elements of D·R after every step of a block.
pub(super) struct RunningSums<'a, T: Scalar> {
    shape: Shape,
    /// The vectors in a column: one for each step that a lane owns.
    steps: usize,
    rows_a_step: usize,
    /// For each element of the factor so far, each lane's starting value and then its running sums.
    sums: &'a mut [Vector<T>],
    filled: usize,
    solutions: &'a mut [BlockColumn<T>],
    coefficients: &'a mut [T],
}

impl<'a, T: Scalar> RunningSums<'a, T> {
    #[inline(always)]
    pub fn new(shape: Shape, depth: usize, rows_a_step: usize, path: &'a mut Path<'_, T>) -> Self {
        debug_assert!(rows_a_step <= 2 && depth.is_multiple_of(rows_a_step));
        let mut memory = &mut *path.memory;
        let solutions = take_mut(&mut memory, shape.terms() * shape.outputs);
        let vectors = size_of_val(memory) / size_of::<Vector<T>>();
        Self {
            shape,
            steps: depth / rows_a_step,
            rows_a_step,
            sums: take_mut(&mut memory, vectors),
            filled: 0,
            solutions,
            coefficients: path.coefficients,
        }
    }

    /// Keeps row `i` of the factor, before its pivot step. `columns` begin with its own.
    #[inline(always)]
    pub fn record<S: Simd>(
        &mut self,
        simd: S,
        factor: &Factor<'_, T>,
        i: usize,
        columns: &[BlockColumn<T>],
        weights: &BlockColumn<T::Real>,
        weighted: &mut BlockColumn<T>,
    ) {
        if factor.is_undetermined(i) {
            return;
        }
        let depth = self.steps * self.rows_a_step;
        for ((wp, p), w) in weighted[..depth].iter_mut().zip(&columns[0]).zip(weights) {
            Pack::load(simd, p).times(Pack::load(simd, w).re).conjugate().store(wp);
        }
        let (row, pivot) = (factor.row(i), factor.pivots[i].value);
        let kept = self.sums[self.filled..].chunks_exact_mut(self.steps + 1);
        for (c, (column, kept)) in columns.iter().zip(kept).enumerate() {
            let (mut sum, (start, kept)) = (Pack::zero(simd), kept.split_at_mut(1));
            for (step, kept) in kept.iter_mut().enumerate() {
                let l = step * self.rows_a_step % DEPTH;
                sum =
                    sum.plus_product(Pack::load(simd, &weighted[l]), Pack::load(simd, &column[l]));
                if self.rows_a_step == 2 {
                    sum = sum.plus_product(
                        Pack::load(simd, &weighted[l | 1]),
                        Pack::load(simd, &column[l | 1]),
                    );
                }
                sum.store(kept);
            }
            (sum.sums_before()
                + Pack::splat(simd, row.at(i % Vector::<T>::LANES + c).times(pivot)))
            .store(&mut start[0]);
        }
        self.filled += columns.len() * (self.steps + 1);
    }

    /// Solves for every step, once all the rows have been kept. `spare` holds two columns.
    #[inline(always)]
    pub fn solve<S: Simd>(&mut self, simd: S, factor: &Factor<'_, T>, spare: &mut [T]) {
        let (terms, outputs, steps) =
            (self.shape.terms(), self.shape.outputs, self.steps.min(DEPTH));
        for i in (0..terms).rev() {
            let (own, later) = self.solutions[i * outputs..].split_at_mut(outputs);
            if factor.is_undetermined(i) {
                own.as_flattened_mut().clear();
                continue;
            }
            let length = (terms - i + outputs) * (steps + 1);
            self.filled -= length;
            let (pivots, row) = self.sums[self.filled..][..length].split_at(steps + 1);
            let (row, targets) = row.split_at((terms - i - 1) * (steps + 1));
            for (output, (own, target)) in
                own.iter_mut().zip(targets.chunks_exact(steps + 1)).enumerate()
            {
                // Four steps at a time, which are independent. Past the last, it is worked out
                // again.
                for first in (0..steps).step_by(4) {
                    let (ls, mut left) =
                        ([0, 1, 2, 3].map(|n| (first + n).min(steps - 1)), [Pack::zero(simd); 4]);
                    unroll!(n in 4 => left[n] = element(simd, target, ls[n]));
                    for (sums, solved) in
                        row.chunks_exact(steps + 1).zip(later.chunks_exact(outputs))
                    {
                        unroll!(n in 4 => {
                            let known = Pack::load(simd, &solved[output][ls[n] % DEPTH]);
                            left[n] = left[n].minus_product(element(simd, sums, ls[n]), known);
                        });
                    }
                    unroll!(n in 4 => {
                        let inverse = element(simd, pivots, ls[n]).re.recip();
                        left[n].times(inverse).store(&mut own[ls[n] % DEPTH]);
                    });
                }
            }
        }
        gather::scatter(simd, steps, self.solutions, spare, self.coefficients);
    }
}

/// An element's value after step `l` of each lane.
#[inline(always)]
fn element<T: Scalar, S: Simd>(simd: S, sums: &[Vector<T>], l: usize) -> Pack<T, S> {
    Pack::load(simd, &sums[0]) + Pack::load(simd, &sums[l + 1])
}

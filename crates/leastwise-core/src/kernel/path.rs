//! The coefficients after every row of a [block](super::block).
//!
//! Each element of D·R is a running sum over the rows, u = d·r + Σw·p̄·x. Those sums are kept as each
//! pivot meets the block. One back substitution, with time in the lanes, then solves every row's fit.

use fearless_simd::prelude::*;

use super::gather;
use super::lanes::{self, BlockColumn, DEPTH};
use super::pack::{Pack, unroll};
use super::workspace::{BlockMemory, TargetCut};
use crate::factor::Factor;
use crate::storage::{Chunk, Vector, chunks_for, take_mut};
use crate::{Real, Scalar, Shape};

/// With more working memory than this, the sums no longer stay in the cache.
const MOST_BYTES: usize = 2 << 20;

/// Where the coefficients go that a fit has after each of some rows.
#[derive(Debug)]
pub struct CoefficientPath<'a> {
    /// For each figure of [`RecordLayout::coefficients`](crate::RecordLayout), its value after each row.
    pub values: &'a mut [f64],
    /// How far apart the figures are.
    pub stride: usize,
    /// Working memory, of [`CoefficientPath::chunks`] chunks.
    pub memory: &'a mut [Chunk],
}

impl CoefficientPath<'_> {
    /// The working memory for a model of this shape, or `None` if it is too large for a path.
    pub fn chunks<T: Scalar>(shape: Shape) -> Option<usize> {
        let chunks = chunks_for::<Element<T>>(elements(shape))
            + chunks_for::<BlockColumn<T>>(shape.terms() * shape.outputs);
        let is_small = chunks <= MOST_BYTES / size_of::<Chunk>();
        (is_small && TargetCut::new::<T>(shape).strips == 0).then_some(chunks)
    }

    /// The part from a row on.
    #[inline]
    pub(crate) fn after(&mut self, rows: usize) -> CoefficientPath<'_> {
        CoefficientPath {
            values: &mut self.values[rows..],
            stride: self.stride,
            memory: self.memory,
        }
    }

    /// The values of one part of the coefficient with this number.
    #[inline(always)]
    pub(crate) fn figure<T: Scalar>(&mut self, index: usize, part: usize) -> &mut [f64] {
        &mut self.values[((index << u8::from(T::COMPLEX)) + part) * self.stride..]
    }
}

/// One element of D·R: what each lane's own rows have added to it after each of them, and last what it
/// was before the lane's first.
type Element<T> = [Vector<T>; DEPTH + 1];

/// The elements of D·R from its diagonal on.
const fn elements(shape: Shape) -> usize {
    shape.terms() * (shape.terms() + 1 + 2 * shape.outputs) / 2
}

/// The rows of D·R that a block has reached.
pub(super) struct RunningSums<'a, T: Scalar> {
    path: CoefficientPath<'a>,
    /// Each row from its pivot to the last target.
    elements: &'a mut [Element<T>],
    filled: usize,
    /// For each term, each output's coefficients.
    solutions: &'a mut [BlockColumn<T>],
}

impl<'a, T: Scalar> RunningSums<'a, T> {
    #[inline(always)]
    pub fn new(
        shape: Shape,
        CoefficientPath { values, stride, mut memory }: CoefficientPath<'a>,
    ) -> Self {
        let solutions = take_mut(&mut memory, shape.terms() * shape.outputs);
        let elements = take_mut(&mut memory, elements(shape));
        Self {
            path: CoefficientPath { values, stride, memory: &mut [] },
            elements,
            filled: 0,
            solutions,
        }
    }

    /// Keeps the sums of row `i`, whose pivot is about to be applied. Every column is in the lanes.
    #[inline(always)]
    pub fn keep<S: Simd>(
        &mut self,
        simd: S,
        depth: usize,
        factor: &Factor<'_, T>,
        i: usize,
        work: &mut BlockMemory<'_, T>,
    ) {
        if factor.is_undetermined(i) {
            return;
        }
        let (columns, weighted) = (&work.columns[i..], &mut work.rotations.0[0]);
        let is_noise = factor.has_noise_bound(i)
            && lanes::is_within(simd, depth, &columns[0], factor.pivots[i].noise);
        for l in 0..depth.min(DEPTH) {
            let p = if is_noise { Pack::zero(simd) } else { Pack::load(simd, &columns[0][l]) };
            p.times(Pack::load(simd, &work.weights[l]).re).conjugate().store(&mut weighted[l]);
        }
        let elements = &mut self.elements[self.filled..][..columns.len()];
        for (j, (element, column)) in (i..).zip(elements.iter_mut().zip(columns)) {
            let mut sum = Pack::zero(simd);
            for l in 0..depth.min(DEPTH) {
                sum =
                    sum.plus_product(Pack::load(simd, &weighted[l]), Pack::load(simd, &column[l]));
                sum.store(&mut element[l]);
            }
            let start = Pack::splat(simd, factor.get(i, j).times(factor.pivots[i].value));
            (start + sum.sums_before()).store(&mut element[DEPTH]);
        }
        self.filled += columns.len();
    }

    /// Solves the fit after each of the block's `rows`, once every pivot has been applied.
    #[inline(always)]
    pub fn solve<S: Simd>(
        &mut self,
        simd: S,
        rows: usize,
        factor: &Factor<'_, T>,
        spare: &mut [T::Real],
    ) {
        let (terms, outputs) = (factor.shape.terms(), factor.shape.outputs);
        let depth = rows.div_ceil(Vector::<T>::LANES).min(DEPTH);
        let parts = 1 + usize::from(T::COMPLEX);
        for i in (0..terms).rev() {
            let (own, later) = self.solutions[i * outputs..].split_at_mut(outputs);
            if factor.is_undetermined(i) {
                own.fill(bytemuck::Zeroable::zeroed());
                for figure in 0..outputs * parts {
                    self.path.figure::<T>(i * outputs, figure)[..rows].fill(f64::NAN);
                }
                continue;
            }
            self.filled -= terms - i + outputs;
            let (row, targets) = self.elements[self.filled..].split_at(terms - i);
            for (output, (own, target)) in own.iter_mut().zip(targets).enumerate() {
                substitute(
                    simd,
                    depth,
                    row,
                    target,
                    later.iter().skip(output).step_by(outputs),
                    own,
                );
                for part in 0..parts {
                    gather::put_in_order::<T::Real, S>(
                        simd,
                        depth,
                        #[inline(always)]
                        |l| Pack::load(simd, &own[l]).part(part),
                        spare,
                    );
                    let values = &mut self.path.figure::<T>(i * outputs + output, part)[..rows];
                    values.iter_mut().zip(&*spare).for_each(|(to, from)| *to = from.widen());
                }
            }
        }
    }
}

/// Finds one coefficient from its `row` of D·R, which begins with the pivot, and the `later` ones.
#[inline(always)]
fn substitute<'a, T: Scalar, S: Simd>(
    simd: S,
    depth: usize,
    row: &[Element<T>],
    target: &Element<T>,
    later: impl Iterator<Item = &'a BlockColumn<T>> + Clone,
    solution: &mut BlockColumn<T>,
) {
    // So many vectors go together, and need not wait for each other. Any past the last repeat it.
    const TOGETHER: usize = 4;
    for first in (0..depth).step_by(TOGETHER) {
        let places: [usize; TOGETHER] =
            core::array::from_fn(|n| (first + n).min(depth - 1) % DEPTH);
        let mut left = [Pack::zero(simd); TOGETHER];
        unroll!(n in TOGETHER => left[n] = value_after(simd, target, places[n]));
        for (element, known) in row[1..].iter().zip(later.clone()) {
            unroll!(n in TOGETHER => {
                let known = Pack::load(simd, &known[places[n]]);
                left[n] = left[n].minus_product(value_after(simd, element, places[n]), known);
            });
        }
        unroll!(n in TOGETHER => {
            let inverse = lanes::reciprocal::<T, S>(value_after(simd, &row[0], places[n]).re);
            left[n].times(inverse).store(&mut solution[places[n]]);
        });
    }
}

/// An element after row `l` of each lane.
#[inline(always)]
fn value_after<T: Scalar, S: Simd>(simd: S, element: &Element<T>, l: usize) -> Pack<T, S> {
    Pack::load(simd, &element[DEPTH]) + Pack::load(simd, &element[l])
}

//! Absorbing a row for every term at once, each with a 1 in its own column, as a ridge's rows are.
//!
//! Row j has nothing before column j, so column i meets only the rows up to i. Each column takes them
//! with one [reflection](super::reflect), where rows that came one at a time would each wait for a
//! division at every pivot. The numbers are real, and a pivot that grows steeply loses digits.

use fearless_simd::prelude::*;
use num_traits::{Float, One, Zero};

use super::pack::{Pack, unroll};
use crate::factor::FactorMut;
use crate::storage::{Chunk, Vector, chunks_for, take_mut};
use crate::{Real, Scalar, Shape};

/// Sums that are kept apart, so that they need not wait for each other.
const SUMS: usize = 4;

/// The rows, and working memory.
pub struct Diagonal<'a, T: Scalar> {
    /// For each vector of the columns, that of every row.
    strips: &'a mut [Vector<T>],
    weights: &'a mut [T::Real],
    /// Each row's value in the column in hand, and that times its weight.
    values: &'a mut [[T; 2]],
}

impl<'a, T: Scalar> Diagonal<'a, T> {
    /// Rows with no weight, unless there is too little memory for them.
    pub fn new(shape: Shape, mut memory: &'a mut [Chunk]) -> Option<Self> {
        let rows = shape.terms().next_multiple_of(SUMS);
        let vectors = rows * shape.vectors::<T>();
        let lists = chunks_for::<T::Real>(rows) + chunks_for::<[T; 2]>(rows);
        let memory = &mut memory.split_off_mut(..chunks_for::<Vector<T>>(vectors) + lists)?;
        memory.fill(bytemuck::Zeroable::zeroed());
        let (strips, weights) = (take_mut(memory, vectors), take_mut(memory, rows));
        Some(Self { strips, weights, values: take_mut(memory, rows) })
    }

    /// Gives row `i` its weight, its 1, and its `targets` after so many `terms`.
    pub fn set(&mut self, i: usize, weight: T::Real, terms: usize, targets: &[T]) {
        let (rows, lanes) = (self.weights.len(), Vector::<T>::LANES);
        self.weights[i] = weight;
        for (j, value) in (terms..).zip(targets.iter().copied()).chain([(i, T::one())]) {
            self.strips[j / lanes * rows + i].set(j % lanes, value);
        }
    }
}

/// Every term must be determined.
#[inline(always)]
pub(super) fn absorb<T: Scalar, S: Simd>(
    simd: S,
    factor: &mut FactorMut<'_, T>,
    Diagonal { strips, weights, values }: &mut Diagonal<'_, T>,
) {
    // Small devices have no flash to spare for this kernel.
    if const { T::COMPLEX || !cfg!(feature = "std") } {
        return;
    }
    let (shape, lanes, rows) = (factor.shape, Vector::<T>::LANES, weights.len());
    for i in 0..shape.terms() {
        // The rows after row i that this takes in still have 0 in its column.
        let values = &mut values[..(i + 1).next_multiple_of(SUMS)];
        let strips = &mut strips[i / lanes * rows..];
        for ((to, row), &weight) in values.iter_mut().zip(&*strips).zip(weights.iter()) {
            *to = [row.get(i % lanes), row.get(i % lanes).times(weight)];
        }
        let (old, mut gain) = (factor.pivots[i].value, T::zero());
        let (mut inverse, mut share) = (T::Real::zero(), T::Real::zero());
        let own = factor.vectors[shape.row::<T>(i)].iter_mut();
        for (index, (own, strip)) in own.zip(strips.chunks_exact_mut(rows)).enumerate() {
            let mut sums = [Pack::zero(simd); SUMS];
            for (values, rows) in
                values.as_chunks::<SUMS>().0.iter().zip(strip.as_chunks::<SUMS>().0)
            {
                unroll!(j in SUMS => {
                    let row = Pack::load(simd, &rows[j]);
                    sums[j] = sums[j].plus_product(Pack::splat(simd, values[j][1]), row);
                });
            }
            let sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
            if index == 0 {
                let mut stored: Vector<T> = bytemuck::Zeroable::zeroed();
                sum.store(&mut stored);
                gain = stored.get(i % lanes);
                factor.pivots[i].value = old + gain.re();
                inverse = (old + gain.re()).recip();
                share = (T::Real::one() + (old * inverse).sqrt()).recip();
            }
            let before = Pack::load(simd, own);
            let change = sum.minus_product(Pack::splat(simd, gain), before);
            let change = change.times(SimdBase::splat(simd, inverse));
            (before + change).store(own);
            let mirror = before + change.times(SimdBase::splat(simd, share));
            for (row, &[value, _]) in strip.iter_mut().zip(&*values) {
                Pack::load(simd, row).minus_product(Pack::splat(simd, value), mirror).store(row);
            }
        }
    }
    for (j, residual) in (shape.terms()..).zip(factor.squares.lists_mut().residual) {
        let left = strips[j / lanes * rows..].iter().zip(weights.iter());
        *residual += left.map(|(row, &it)| row.get(j % lanes).energy(it).widen()).sum::<f64>();
    }
}

//! The many targets of a block, with targets across the lanes.
//!
//! What a pivot does to each row depends on the features alone, and the [block kernel](super::block)
//! has kept it. A few strips of targets at a time now go through all the pivots, in
//! [tiles](super::tile), while they stay in the nearest cache.

use core::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::prelude::*;
use num_traits::Float;

use super::block::Block;
use super::gather;
use super::lanes::BlockColumn;
use super::pack::{Pack, unroll};
use super::tile::{self, Panel, Strips, UpdateForm};
use super::workspace::{BlockMemory, BlockPlan, STRIPS_AT_ONCE};
use crate::factor::{FactorMut, vector_start};
use crate::storage::{Vector, Vectors};
use crate::{Real, Scalar};

/// Whether the strips are sure to stay in range, so that they need no backup.
///
/// What is left of a target in a row, squared and times the weight that the row has left, never exceeds that target's
/// sum of squares. So it can only be huge in a row that has no weight, or has spent nearly all of it. The least weight
/// that is trusted here is the square root of the smallest normal number, which leaves the other half of the exponent's
/// range for that sum.
#[inline(always)]
pub(super) fn cannot_overflow<T: Scalar>(
    plan: BlockPlan,
    rows: usize,
    work: &BlockMemory<'_, T>,
) -> bool {
    let least = T::Real::min_positive_value().sqrt();
    let weights: &[T::Real] = cast_slice(&work.weights[..plan.depth]);
    weights.iter().filter(|&&weight| weight >= least).count() == rows
}

/// Absorbs the targets that are not in the lanes, and writes out their results.
#[inline(always)]
pub(super) fn absorb<T: Scalar, S: Simd>(
    simd: S,
    plan @ BlockPlan { depth, targets, .. }: BlockPlan,
    factor: &mut FactorMut<'_, T>,
    block: &mut Block<'_, T>,
    work: &mut BlockMemory<'_, T>,
) {
    let (shape, lanes) = (factor.shape, Vector::<T>::LANES);
    let (height, constant) = (depth * lanes, usize::from(shape.intercept));
    let memory = core::mem::take(&mut work.target_strips);
    let given = &block.weights[..block.x.rows];
    // The lanes are done with these, and the strips want them in the order of the rows.
    for weights in [&mut *work.centred_weights, &mut *work.weights] {
        let in_order = work.rotations.as_spare();
        gather::put_in_order(
            simd,
            depth,
            #[inline(always)]
            |l| Pack::<T::Real, S>::load(simd, &weights[l]),
            in_order,
        );
        cast_slice_mut(&mut weights[..depth]).copy_from_slice(&in_order[..height]);
    }
    for first in (targets.in_lanes..shape.outputs).step_by(STRIPS_AT_ONCE * lanes) {
        let count = (shape.outputs - first).div_ceil(lanes).min(STRIPS_AT_ONCE);
        let (values, rest) = memory.split_at_mut(count * height);
        let predictions = &mut rest[..if plan.predicts { count * height } else { 0 }];
        gather::strips(simd, depth, &block.y, first, values);
        predictions.clear();

        let vector = (shape.terms() + first) / lanes;
        let strips = &mut Strips { vector, values, predictions };
        for is_centred in [false, true] {
            let pivots = if is_centred { constant..shape.terms() } else { 0..constant };
            apply_pivots(simd, plan, pivots, given, factor, work, strips);
            let squares = factor.squares.lists_mut();
            let (sums, weights) = match is_centred {
                true => (squares.residual, &*work.weights),
                false => (squares.total, &*work.centred_weights),
            };
            for (strip, sums) in
                strips.values.chunks_exact(height).zip(sums[first..].chunks_mut(lanes))
            {
                let gains = energies(simd, strip, cast_slice(weights)).re;
                let add = |sums: &mut [f64]| {
                    sums.iter_mut()
                        .zip(gains.as_slice())
                        .for_each(|(sum, gain)| *sum += gain.widen());
                };
                // A length that is known to be whole makes this one instruction.
                if sums.len() == lanes { add(&mut sums[..lanes]) } else { add(sums) }
            }
        }

        if let Some(out) = block.predictions.as_deref_mut() {
            for (row, out) in out.chunks_exact_mut(shape.outputs).enumerate() {
                for (strip, out) in out[first..].chunks_mut(lanes).take(count).enumerate() {
                    Pack::load(simd, &strips.predictions[strip * height + row]).to_some_values(out);
                }
            }
        }
        if let Some(movement) = &mut block.movement {
            let gradients = movement.gradients.chunks_exact_mut(shape.outputs);
            for (innovations, gradients) in work.finished.iter().zip(gradients) {
                let errors = strips.values.chunks_exact(height);
                for (errors, out) in errors.zip(gradients[first..].chunks_mut(lanes)) {
                    gradient(simd, depth, innovations, errors, work.movement_weights)
                        .to_some_values(out);
                }
            }
        }
    }
}

#[inline(always)]
fn apply_pivots<T: Scalar, S: Simd>(
    simd: S,
    BlockPlan { depth, compensated, .. }: BlockPlan,
    mut left: Range<usize>,
    weights: &[T::Real],
    factor: &mut FactorMut<'_, T>,
    work: &BlockMemory<'_, T>,
    Strips { vector, values, predictions }: &mut Strips<'_, T>,
) {
    while !left.is_empty() {
        let first = left.start;
        let pivots = first..left.end.min(vector_start::<T>(first) + Vector::<T>::LANES);
        left.start = pivots.end;
        let panel = &Panel {
            depth,
            weights,
            form: UpdateForm::new(&work.least_keeps[pivots.clone()], compensated),
            innovations: &work.finished[first..],
            steps: &work.steps[first..],
            keeps: &work.keeps[first..],
            pivots,
        };
        tile::apply(simd, factor, panel, Strips { vector: *vector, values, predictions });
    }
}

/// Σw·|x|² for each column of a strip, in the real parts.
#[inline(always)]
fn energies<T: Scalar, S: Simd>(simd: S, strip: &[Vector<T>], weights: &[T::Real]) -> Pack<T, S> {
    let mut sums = [Pack::<T, S>::zero(simd).re; 4];
    for (rows, weights) in strip.as_chunks::<4>().0.iter().zip(weights.as_chunks::<4>().0) {
        unroll!(i in 4 => {
            let weight = SimdBase::splat(simd, weights[i]);
            sums[i] = Pack::load(simd, &rows[i]).add_energy(weight, sums[i]);
        });
    }
    Pack::real((sums[0] + sums[1]) + (sums[2] + sums[3]))
}

/// Σw·p̄·e for each column of a strip of errors.
#[inline(always)]
fn gradient<T: Scalar, S: Simd>(
    simd: S,
    depth: usize,
    innovations: &BlockColumn<T>,
    errors: &[Vector<T>],
    weights: &BlockColumn<T::Real>,
) -> Pack<T, S> {
    let mut total = Pack::zero(simd);
    for (lane, rows) in errors.chunks_exact(depth).enumerate() {
        let mut sum = Pack::zero(simd);
        for ((e, p), weights) in rows.iter().zip(innovations).zip(weights) {
            let weighted = Pack::splat(simd, p.get(lane).conjugate().times(weights.get(lane)));
            sum = sum.plus_product(weighted, Pack::load(simd, e));
        }
        total = total + sum;
    }
    total
}

//! Watching for cancellation in a block that takes rows out with negative weights.

use fearless_simd::prelude::*;
use num_traits::Zero;

use super::lanes::BlockColumn;
use super::pack::{Pack, Register};
use crate::storage::Vector;
use crate::{Real, Scalar};

/// Raises `high` to the most that a sum of weighted squares can reach in the block, from `start`.
/// `None` unless the least that it can fall to is within `limit` of that.
#[inline(always)]
pub(super) fn check_sum<T: Scalar, S: Simd>(
    simd: S,
    column: &[Vector<T>],
    weights: &BlockColumn<T::Real>,
    start: f64,
    high: &mut f64,
    limit: f64,
) -> Option<()> {
    let zero = Register::<T, S>::splat(simd, T::Real::zero());
    let (mut added, mut removed) = (zero, zero);
    for (vector, weights) in column.iter().zip(weights) {
        let (values, weights) = (Pack::load(simd, vector), Pack::load(simd, weights).re);
        added = values.add_energy(weights.max(zero), added);
        removed = values.add_energy(weights.min(zero), removed);
    }
    *high = high.max(start + added.reduce_sum().widen());
    ((start + removed.reduce_sum().widen()) * limit >= *high).then_some(())
}

/// `None` if a row's weight has grown on its way out, by 1/(1 − its leverage), more than `limit`
/// times.
#[inline(always)]
pub(super) fn check_weights<R: Real, S: Simd>(
    simd: S,
    before: &[Vector<R>],
    after: &BlockColumn<R>,
    limit: f64,
) -> Option<()> {
    let mut within = true;
    for (before, after) in before.iter().zip(after) {
        within &= Pack::load(simd, after)
            .size()
            .simd_le(Pack::load(simd, before).size() * R::narrow(limit))
            .all_true();
    }
    within.then_some(())
}

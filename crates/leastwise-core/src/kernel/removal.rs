//! Watching for cancellation in a block that takes rows out with negative weights.

use fearless_simd::prelude::*;
use num_traits::Zero;

use super::lanes::Column;
use super::pack::{Pack, Vector};
use crate::storage::Line;
use crate::{Real, Scalar};

/// Raises `high` to the most that a sum of weighted squares can reach in the block, from `start`.
/// Returns whether the least that it can fall to is within `limit` of that.
#[inline(always)]
pub(super) fn stays_accurate<T: Scalar, S: Simd>(
    simd: S,
    (column, weights): (&[Line<T>], &Column<T::Real>),
    start: f64,
    high: &mut f64,
    limit: f64,
) -> bool {
    let zero = Vector::<T, S>::splat(simd, T::Real::zero());
    let (mut added, mut removed) = (zero, zero);
    for (line, weights) in column.iter().zip(weights) {
        let (values, weights) = (Pack::load(simd, line), Pack::load(simd, weights).re);
        added = values.add_energy(weights.max(zero), added);
        removed = values.add_energy(weights.min(zero), removed);
    }
    *high = high.max(start + added.reduce_sum().widen());
    (start + removed.reduce_sum().widen()) * limit >= *high
}

/// Whether no row's weight has grown on its way out, by 1/(1 − its leverage), more than `limit`
/// times.
#[inline(always)]
pub(super) fn weights_stay_within<R: Real, S: Simd>(
    simd: S,
    before: &[Line<R>],
    after: &Column<R>,
    limit: f64,
) -> bool {
    let mut within = true;
    for (before, after) in before.iter().zip(after) {
        within &= Pack::load(simd, after)
            .size()
            .simd_le(Pack::load(simd, before).size() * R::narrow(limit))
            .all_true();
    }
    within
}

//! One pivot applied to a block of rows, with time in the lanes.
//!
//! Each lane owns `depth` consecutive rows. For a pivot d whose rows have innovations p and weights
//! w, and for each later column x with element r of R, the recursion is
//!
//! ```text
//! x ← x − (p/d)·u      u ← u + w·p̄·x      d′ = d + w·|p|²      w ← w·d/d′      where u = d·r
//! ```
//!
//! d and u are running sums. So each lane's part is summed first, a scan across the lanes gives
//! every lane its starting values, and then all lanes run the recursion at once.

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use num_traits::{One, Zero};

use super::pack::{Pack, Register, is_roomy, unroll};
use crate::Scalar;
use crate::storage::Vector;

/// The most rows that a lane owns.
pub const DEPTH: usize = 16;

/// One column of a block. Row `lane * depth + l` is in lane `lane` of vector `l`.
pub type BlockColumn<T> = [Vector<T>; DEPTH];

/// What a pivot does to each row, in the form that [`sweep`] needs: w·p̄ and p/d.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Rotations<T: Scalar>(pub [BlockColumn<T>; 2]);

impl<T: Scalar> Rotations<T> {
    /// Its memory, as two columns of plain numbers.
    #[inline(always)]
    pub fn as_spare<E: Pod>(&mut self) -> &mut [E] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}

/// What a pivot gained from a block.
pub(super) struct Gain<R> {
    /// Σw·|p|²
    pub energy: R,
    /// The least d/d′ of any row, if tiles need it.
    pub least_keep: R,
}

/// Rotations in the form that tiles need: w·p̄/d′ and d/d′.
pub(super) struct TileRotations<'a, T: Scalar> {
    pub steps: &'a mut BlockColumn<T>,
    pub keeps: &'a mut BlockColumn<T::Real>,
}

/// `N` columns that a pivot is applied to.
pub(super) struct ColumnGroup<'a, T: Scalar, const N: usize> {
    pub columns: &'a mut [BlockColumn<T>; N],
    /// For targets, these receive what is subtracted. Summing it apart from the error keeps a row's
    /// own target out of its prediction, even through rounding.
    pub predictions: Option<&'a mut [BlockColumn<T>; N]>,
    /// Each column's u before the block. It is replaced by what u gains.
    pub sums: &'a mut [T; N],
}

impl<T: Scalar, const N: usize> ColumnGroup<'_, T, N> {
    /// Adds w·p̄·x to u for row `l` of each lane.
    #[inline(always)]
    pub fn accumulate<S: Simd>(&self, simd: S, l: usize, wp: Pack<T, S>, u: &mut [Pack<T, S>; N]) {
        unroll!(c in N => u[c] = u[c].plus_product(wp, Pack::load(simd, &self.columns[c][l])));
    }

    /// Turns each lane's part of u into its starting value.
    #[inline(always)]
    fn scan<S: Simd>(&mut self, simd: S, u: &mut [Pack<T, S>; N]) {
        unroll!(c in N => {
            let (before, start) = (u[c].sums_before(), Pack::splat(simd, self.sums[c]));
            self.sums[c] = (before + u[c]).last();
            u[c] = before + start;
        });
    }

    /// Takes row `l` of each lane through the recursion, given w·p̄ and q = p/d.
    #[inline(always)]
    fn advance<S: Simd>(
        &mut self,
        simd: S,
        l: usize,
        wp: Pack<T, S>,
        q: Pack<T, S>,
        u: &mut [Pack<T, S>; N],
    ) {
        if let Some(predictions) = &mut self.predictions {
            unroll!(c in N => {
                let vector = &mut predictions[c][l];
                Pack::load(simd, vector).plus_product(q, u[c]).store(vector);
            });
        }
        unroll!(c in N => {
            let x = Pack::load(simd, &self.columns[c][l]);
            x.minus_product(q, u[c]).store(&mut self.columns[c][l]);
            u[c] = u[c].plus_product(wp, x);
        });
    }
}

/// A pivot and its rows.
pub(super) struct PivotRows<'a, T: Scalar> {
    pub pivot: T::Real,
    pub innovations: &'a BlockColumn<T>,
    pub weights: &'a mut BlockColumn<T::Real>,
    pub rotations: &'a mut Rotations<T>,
    pub tiles: Option<TileRotations<'a, T>>,
}

/// Runs the pivot's own recursion, and applies it to some terms and a target in the same loops,
/// whose latency they fill.
#[inline(always)]
pub(super) fn rotate<T: Scalar, S: Simd, const N: usize>(
    simd: S,
    depth: usize,
    rows: PivotRows<'_, T>,
    columns: &mut [BlockColumn<T>; N],
    sums: &mut [T; N],
    mut target: ColumnGroup<'_, T, 1>,
) -> Gain<T::Real> {
    // The loops say `depth.min(DEPTH)` only so that the compiler drops their bounds checks.
    debug_assert!(depth <= DEPTH && rows.pivot > T::Real::zero());
    let PivotRows { pivot, innovations, weights, rotations, mut tiles } = rows;
    let Rotations([weighted, scaled]) = rotations;
    let mut terms = ColumnGroup { columns, predictions: None, sums };
    // First pass: what each lane's rows add to d, to the terms' u and to the target's, here v.
    let (mut gains, mut u, mut v) = (Pack::zero(simd), [Pack::zero(simd); N], [Pack::zero(simd)]);
    for l in 0..depth.min(DEPTH) {
        let p = Pack::load(simd, &innovations[l]);
        let wp = p.times(Pack::load(simd, &weights[l]).re).conjugate();
        wp.store(&mut weighted[l]);
        gains = gains.plus_product(wp, p);
        terms.accumulate(simd, l, wp, &mut u);
        target.accumulate(simd, l, wp, &mut v);
    }
    let before = Pack::<T::Real, S>::real(gains.re).sums_before().re;
    let gain = Pack::<T::Real, S>::real(before + gains.re).last();
    terms.scan(simd, &mut u);
    target.scan(simd, &mut v);

    // Second pass: the recursion itself, with every lane starting from its own d and u.
    let mut d = before + pivot;
    let (mut inverse, mut least) =
        (reciprocal::<T, S>(d), Register::<T, S>::splat(simd, T::Real::one()));
    for l in 0..depth.min(DEPTH) {
        let (p, wp) = (Pack::load(simd, &innovations[l]), Pack::load(simd, &weighted[l]));
        let q = p.times(inverse);
        q.store(&mut scaled[l]);
        terms.advance(simd, l, wp, q, &mut u);
        target.advance(simd, l, wp, q, &mut v);
        let grown = Pack::real(d).plus_product(wp, p).re;
        inverse = reciprocal::<T, S>(grown);
        let keep = d * inverse;
        Pack::load(simd, &weights[l]).times(keep).store(&mut weights[l]);
        if let Some(tiles) = &mut tiles {
            wp.times(inverse).store(&mut tiles.steps[l]);
            Pack::real(keep).store(&mut tiles.keeps[l]);
            least = least.min(keep);
        }
        d = grown;
    }
    Gain { energy: gain, least_keep: least.reduce_min() }
}

/// Applies a pivot that [`rotate`] has worked out to further columns.
#[inline(always)]
pub(super) fn sweep<T: Scalar, S: Simd, const N: usize>(
    simd: S,
    depth: usize,
    Rotations([weighted, scaled]): &Rotations<T>,
    mut group: ColumnGroup<'_, T, N>,
) {
    let mut u = [Pack::zero(simd); N];
    for (l, wp) in weighted.iter().enumerate().take(depth) {
        group.accumulate(simd, l, Pack::load(simd, wp), &mut u);
    }
    group.scan(simd, &mut u);
    for l in 0..depth.min(DEPTH) {
        let (wp, q) = (Pack::load(simd, &weighted[l]), Pack::load(simd, &scaled[l]));
        group.advance(simd, l, wp, q, &mut u);
    }
}

/// 1/`value`, to the last bit or so.
#[inline(always)]
pub(super) fn reciprocal<T: Scalar, S: Simd>(value: Register<T, S>) -> Register<T, S> {
    let one = Register::<T, S>::splat(value.token(), T::Real::one());
    if const { !is_roomy::<S>() } {
        return one / value;
    }
    // Dividing takes longer than all the rest of a pivot. AVX-512 has an estimate good to 14 bits,
    // and each Newton step doubles them.
    let mut estimate = value.approximate_recip();
    unroll!(_step in size_of::<T::Real>() / 4 => {
        estimate = (-value).mul_add(estimate, one).mul_add(estimate, estimate);
    });
    estimate
}

/// Σw·|x|² within each lane.
#[inline(always)]
pub(super) fn energies<T: Scalar, S: Simd>(
    simd: S,
    depth: usize,
    column: &BlockColumn<T>,
    weights: &BlockColumn<T::Real>,
) -> Register<T, S> {
    let mut sum = Register::<T, S>::splat(simd, T::Real::zero());
    for l in 0..depth.min(DEPTH) {
        sum = Pack::load(simd, &column[l]).add_energy(Pack::load(simd, &weights[l]).re, sum);
    }
    sum
}

/// Whether every value is a number no larger than `bound`.
#[inline(always)]
pub(super) fn is_within<T: Scalar, S: Simd>(
    simd: S,
    depth: usize,
    column: &BlockColumn<T>,
    bound: T::Real,
) -> bool {
    let mut within = true;
    for vector in &column[..depth] {
        within &= Pack::load(simd, vector)
            .size()
            .simd_le(Register::<T, S>::splat(simd, bound))
            .all_true();
    }
    within
}

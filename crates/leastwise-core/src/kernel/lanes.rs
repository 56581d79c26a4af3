//! One pivot applied to a block of rows, with time in the lanes.
//!
//! Each lane owns `depth` consecutive rows. For a pivot d whose rows have innovations p and weights
//! w, and for each later column x with element r of R, the recursion is
//!
//! ```text
//! x ← x − (p/d)·u      u ← u + w·p̄·x      d′ = d + w·|p|²      w ← w·d/d′      where u = d·r
//! ```
//!
//! d and u are running sums. So each lane's share is summed first, a scan across the lanes gives
//! every lane its starting values, and then all lanes run the recursion at once.

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use num_traits::{One, Zero};

use super::pack::{Pack, Vector, unroll};
use crate::Scalar;
use crate::storage::Line;

/// The most rows that a lane owns.
pub const DEPTH: usize = 16;

/// One column of a block. Row `lane * depth + l` is in lane `lane` of line `l`.
pub type Column<T> = [Line<T>; DEPTH];

/// What a pivot does to each row, in the form that [`sweep`] needs.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Rotations<T: Scalar>([Column<T>; 2]);

/// The same in the form that tiles need: w·p̄/d′ and d/d′.
pub(super) struct TileRotations<'a, T: Scalar> {
    pub steps: &'a mut Column<T>,
    pub keeps: &'a mut Column<T::Real>,
}

/// Runs the pivot's own recursion. Returns Σw·|p|² and, for tiles, the least d/d′.
#[inline(always)]
pub(super) fn rotate<T: Scalar, S: Simd>(
    simd: S,
    depth: usize,
    pivot: T::Real,
    innovations: &Column<T>,
    weights: &mut Column<T::Real>,
    Rotations([weighted, scaled]): &mut Rotations<T>,
    mut for_tiles: Option<TileRotations<'_, T>>,
) -> (T::Real, T::Real) {
    let gains = energies(simd, depth, innovations, weights);
    let before = Pack::<T::Real, S>::real(gains).sums_before().re;
    let gain = Pack::<T::Real, S>::real(before + gains).last();

    let one = Vector::<T, S>::splat(simd, T::Real::one());
    let mut d = before + pivot;
    let (mut inverse, mut least) = (one / d, one);
    for l in 0..depth.min(DEPTH) {
        let (p, w) = (Pack::load(simd, &innovations[l]), Pack::load(simd, &weights[l]).re);
        let wp = p.times(w).conjugate();
        wp.store(&mut weighted[l]);
        p.times(inverse).store(&mut scaled[l]);
        let grown = Pack::real(d).plus_product(wp, p).re;
        inverse = one / grown;
        let keep = d * inverse;
        Pack::real(w * keep).store(&mut weights[l]);
        if let Some(tiles) = &mut for_tiles {
            wp.times(inverse).store(&mut tiles.steps[l]);
            Pack::real(keep).store(&mut tiles.keeps[l]);
            least = least.min(keep);
        }
        d = grown;
    }
    (gain, if for_tiles.is_some() { least.reduce_min() } else { T::Real::one() })
}

/// Applies a pivot to `N` later columns, whose u start at `starts`. Returns what each u gains.
///
/// For targets, `predictions` receives what is subtracted. Summing it apart from the error keeps a
/// row's own target out of its prediction, even through rounding.
#[inline(always)]
pub(super) fn sweep<T: Scalar, S: Simd, const N: usize>(
    simd: S,
    depth: usize,
    Rotations([weighted, scaled]): &Rotations<T>,
    columns: &mut [Column<T>; N],
    mut predictions: Option<&mut [Column<T>; N]>,
    starts: [T; N],
) -> [T; N] {
    let mut sums = [Pack::zero(simd); N];
    for l in 0..depth.min(DEPTH) {
        let wp = Pack::load(simd, &weighted[l]);
        unroll!(c in N => sums[c] = sums[c].plus_product(wp, Pack::load(simd, &columns[c][l])));
    }
    let mut gains = [T::zero(); N];
    unroll!(c in N => {
        let before = sums[c].sums_before();
        gains[c] = (before + sums[c]).last();
        sums[c] = before + Pack::splat(simd, starts[c]);
    });
    for l in 0..depth.min(DEPTH) {
        let (wp, q) = (Pack::load(simd, &weighted[l]), Pack::load(simd, &scaled[l]));
        unroll!(c in N => {
            let x = Pack::load(simd, &columns[c][l]);
            x.minus_product(q, sums[c]).store(&mut columns[c][l]);
            if let Some(predictions) = &mut predictions {
                let line = &mut predictions[c][l];
                Pack::load(simd, line).plus_product(q, sums[c]).store(line);
            }
            sums[c] = sums[c].plus_product(wp, x);
        });
    }
    gains
}

/// Σw·|x|² within each lane.
#[inline(always)]
pub(super) fn energies<T: Scalar, S: Simd>(
    simd: S,
    depth: usize,
    column: &Column<T>,
    weights: &Column<T::Real>,
) -> Vector<T, S> {
    let mut sum = Vector::<T, S>::splat(simd, T::Real::zero());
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
    column: &Column<T>,
    bound: T::Real,
) -> bool {
    let mut within = true;
    for line in &column[..depth] {
        within &=
            Pack::load(simd, line).size().simd_le(Vector::<T, S>::splat(simd, bound)).all_true();
    }
    within
}

//! One pivot applied to a block of rows whose predictions are not wanted: a Householder reflection.
//!
//! It gives the pivot and its row of R the values that the rotations would, and leaves rows with
//! the same weighted products. But the rows need no order, so there is no scan, and no division a
//! row:
//!
//! ```text
//! d′ = d + Σw·|p|²      d′·r′ = d·r + Σw·p̄·x      x ← x − p·(√d·r + √d′·r′)/(√d + √d′)
//! ```

use fearless_simd::prelude::*;
use num_traits::Float;

use super::lanes::{BlockColumn, ColumnGroup, DEPTH};
use super::pack::{Pack, unroll};
use crate::{Real, Scalar};

/// A reflection loses the light rows beside a much heavier one, as rotations do not. It is used
/// only where the block multiplies the pivot by at most this, which costs at most two bits.
const MOST_GROWTH: f64 = 16.0;

pub(super) struct Reflection<'a, T: Scalar> {
    innovations: &'a BlockColumn<T>,
    weighted: &'a BlockColumn<T>,
    /// Σw·|p|²
    pub gain: T::Real,
    /// The multiple of p to subtract is `of_start`·d·r + `of_gained`·Σw·p̄·x.
    of_start: T::Real,
    of_gained: T::Real,
}

impl<'a, T: Scalar> Reflection<'a, T> {
    /// `None` if the block is too steep for a reflection.
    #[inline(always)]
    pub fn new<S: Simd>(
        simd: S,
        depth: usize,
        pivot: T::Real,
        innovations: &'a BlockColumn<T>,
        weights: &BlockColumn<T::Real>,
        weighted: &'a mut BlockColumn<T>,
    ) -> Option<Self> {
        let mut gains = Pack::zero(simd);
        for l in 0..depth.min(DEPTH) {
            let p = Pack::load(simd, &innovations[l]);
            let wp = p.times(Pack::load(simd, &weights[l]).re).conjugate();
            wp.store(&mut weighted[l]);
            gains = gains.plus_product(wp, p);
        }
        let gain = gains.re.reduce_sum();
        let (old, new) = (pivot.sqrt(), (pivot + gain).sqrt());
        let (of_start, of_gained) = ((old * new).recip(), (new * (old + new)).recip());
        let is_gentle = gain <= pivot * T::Real::narrow(MOST_GROWTH - 1.0);
        is_gentle.then_some(Self { innovations, weighted, gain, of_start, of_gained })
    }

    #[inline(always)]
    pub fn apply<S: Simd, const N: usize>(
        &self,
        simd: S,
        depth: usize,
        group: ColumnGroup<'_, T, N>,
    ) {
        let mut multiples = [Pack::zero(simd); N];
        for l in 0..depth.min(DEPTH) {
            group.accumulate(simd, l, Pack::load(simd, &self.weighted[l]), &mut multiples);
        }
        unroll!(c in N => {
            let (start, gained) = (group.sums[c], multiples[c].sum());
            group.sums[c] = gained;
            let multiple = start.times(self.of_start) + gained.times(self.of_gained);
            multiples[c] = Pack::splat(simd, multiple);
        });
        for l in 0..depth.min(DEPTH) {
            let p = Pack::load(simd, &self.innovations[l]);
            unroll!(c in N => {
                let vector = &mut group.columns[c][l];
                Pack::load(simd, vector).minus_product(p, multiples[c]).store(vector);
            });
        }
    }
}

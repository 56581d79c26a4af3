//! One number of each fit in a bank, in memory and in registers.

use bytemuck::Pod;
use fearless_simd::prelude::*;
use fearless_simd::{f64x4, f64x8};

use crate::kernel::backend::{Backend, dispatch};
use crate::kernel::pack::{is_portable, is_roomy, unroll};

/// The most fits that any back end runs side by side.
pub const MOST_LANES: usize = 8;

pub(super) type LaneVector<C, S> = <C as LaneValues>::LaneVector<S>;
pub(super) type Mask<C, S> = <LaneVector<C, S> as SimdBase<S>>::Mask;

/// A number for each lane, in memory.
pub(in crate::kernel) trait LaneValues:
    Pod + AsRef<[f64]> + AsMut<[f64]>
{
    const COUNT: usize = size_of::<Self>() / size_of::<f64>();
    type LaneVector<S: Simd>: SimdFloat<S, Element = f64>;

    #[inline(always)]
    fn get<S: Simd>(&self, simd: S) -> Self::LaneVector<S> {
        SimdBase::from_slice(simd, self.as_ref())
    }

    #[inline(always)]
    fn set<S: Simd>(&mut self, value: impl SimdFloat<S, Element = f64>) {
        value.store_slice(self.as_mut());
    }

    #[inline(always)]
    fn splat<S: Simd>(simd: S, value: f64) -> Self::LaneVector<S> {
        SimdBase::splat(simd, value)
    }

    /// Transposes the square matrix in the first `COUNT` vectors.
    #[inline(always)]
    fn transpose<S: Simd>(square: &mut [Self::LaneVector<S>; MOST_LANES]) {
        // Each perfect shuffle moves one bit of the row number into the lane number.
        unroll!(_round in Self::COUNT.ilog2() => {
            let from = *square;
            unroll!(i in Self::COUNT / 2 => {
                (square[2 * i], square[2 * i + 1]) = from[i].interleave(from[i + Self::COUNT / 2]);
            });
        });
    }
}

impl LaneValues for [f64; 4] {
    type LaneVector<S: Simd> = f64x4<S>;
}

impl LaneValues for [f64; 8] {
    type LaneVector<S: Simd> = f64x8<S>;
}

/// The most terms that a replay is compiled for in particular.
const LARGEST_SIZE: usize = 9;

/// The lanes for a model of at most that size. With four, its row fits in AVX2's or NEON's registers.
/// A larger model gains more from having eight, which share the cost of each loop.
pub(super) const fn narrow_lanes<S: Simd>() -> usize {
    if is_roomy::<S>() || is_portable::<S>() { MOST_LANES } else { 4 }
}

impl Backend {
    /// How many segments a [replay](crate::Engine::replay) of so many terms takes side by side.
    #[inline]
    pub fn lanes(self, terms: usize) -> usize {
        const fn count<S: Simd>(_: S) -> usize {
            narrow_lanes::<S>()
        }
        if terms > LARGEST_SIZE { MOST_LANES } else { dispatch!(self, simd => count(simd)) }
    }
}

/// Stands for the number of terms in code that is compiled for any number.
pub(super) const ANY_SIZE: usize = 0;

/// Runs the body for each term. If `$size` is not [`ANY_SIZE`] there is no loop, so the loops within
/// have constant bounds and the row stays in registers.
macro_rules! for_each_term {
    ($index:ident in $terms:expr, $size:ident => $body:expr) => {
        if const { $size == $crate::kernel::replay::lanes::ANY_SIZE } {
            for $index in 0..$terms {
                $body;
            }
        } else {
            $crate::kernel::pack::unroll!(@each $index, $size, $body, 0 1 2 3 4 5 6 7 8)
        }
    };
}
pub(super) use for_each_term;

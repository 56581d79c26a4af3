//! One pivot's turn in a block: applying it to every column in the lanes, and updating its row of
//! R.

use fearless_simd::prelude::*;
use num_traits::{Float, One, Zero};

use super::backend::outlined;
use super::block::Work;
use super::lanes::{self, Column, Group, Lead, TileRotations};
use super::pack::{Pack, is_roomy};
use super::reflect::Reflection;
use super::tile::STEEP;
use crate::factor::FactorMut;
use crate::scalar::add_carrying;
use crate::storage::{Line, Lines};
use crate::{Real, Scalar};

/// The turn of pivot `i`, whose innovations are in the working column `slot`.
#[derive(Clone, Copy)]
pub(super) struct Turn {
    pub i: usize,
    pub slot: usize,
    pub depth: usize,
    pub predicts: bool,
    /// Whether nothing depends on the order of the rows.
    pub reflects: bool,
    pub carried: bool,
    /// Whether tiles will apply the pivot to later panels.
    pub tiled: bool,
}

impl Turn {
    /// Returns the least share of the pivot that any row kept, or `None` if the block must be
    /// declined.
    #[inline(always)]
    pub fn apply<T: Scalar, S: Simd>(
        self,
        simd: S,
        factor: &mut FactorMut<'_, T>,
        work: &mut Work<'_, T>,
    ) -> Option<T::Real> {
        let Self { i, slot, depth, .. } = self;
        let (shape, pivot) = (factor.shape, factor.pivots[i]);
        let (done, later) = work.columns.split_at_mut(slot + 1);
        let innovations = &mut done[slot];
        if { pivot.value }.is_zero() {
            let is_noise = lanes::is_within(simd, depth, innovations, pivot.noise);
            innovations.clear();
            if self.tiled {
                work.steps[slot].clear();
                work.keeps[slot].iter_mut().for_each(|line| line.parts_mut().fill(T::Real::one()));
            }
            return is_noise.then_some(T::Real::one());
        }

        // The pivot's own line of R goes with its own line of the working columns. The riders'
        // lines are the last of both.
        let (lanes, place) = (Line::<T>::LANES, shape.row::<T>(i));
        let lines = &mut factor.lines[place.clone()];
        let (own, count) = (slot / lanes, (slot + 1 + later.len()).div_ceil(lanes));
        let (sums, skipped) =
            (&mut work.sums[own * lanes..count * lanes], lines.len() + own - count);
        let line = |n: usize| if n == 0 { 0 } else { n + skipped };
        for (n, sums) in sums.chunks_exact_mut(lanes).enumerate() {
            Pack::load(simd, &lines[line(n)])
                .times(SimdBase::splat(simd, pivot.value))
                .to_values(sums);
        }

        let columns = Columns {
            sums: &mut sums[slot % lanes + 1..][..later.len()],
            columns: later,
            predictions: None,
        };
        let rows = (&*innovations, &*work.weights);
        let reflection = if self.reflects && !self.tiled {
            Reflection::new(simd, depth, pivot.value, rows, &mut work.rotations.0[0])
        } else {
            None
        };
        let (gain, keep) = if let Some(reflection) = reflection {
            columns.reflect(simd, depth, &reflection)?;
            (reflection.gain, T::Real::one())
        } else {
            let tiles = self.tiled.then(|| TileRotations {
                steps: &mut work.steps[slot],
                keeps: &mut work.keeps[slot],
            });
            let lead = Lead {
                pivot: pivot.value,
                innovations,
                weights: work.weights,
                rotations: work.rotations,
                tiles,
            };
            columns.rotate(
                simd,
                depth,
                lead,
                (shape.outputs, self.predicts.then_some(work.predictions)),
            )?
        };

        let (mut grown, mut carry) = (pivot.value, pivot.carry);
        add_carrying(&mut grown, &mut carry, gain);
        (factor.pivots[i].value, factor.pivots[i].carry) = (grown, carry);
        let (inverse, carries) = (grown.recip(), factor.carries.get_mut(place).unwrap_or_default());
        let is_steep = (pivot.value * inverse).widen() < STEEP;
        sums[slot % lanes] = T::one().times(gain);
        for (n, sums) in sums.chunks_exact(lanes).enumerate() {
            let (mut r, gained) =
                (Pack::load(simd, &lines[line(n)]), Pack::from_values(simd, sums));
            let inverse = SimdBase::splat(simd, inverse);
            let change = (gained - r.times(SimdBase::splat(simd, gain))).times(inverse);
            if is_steep {
                r = (r.times(SimdBase::splat(simd, pivot.value)) + gained).times(inverse);
            } else if T::Real::LONG_MEMORY.is_finite() && self.carried {
                let mut carry = Pack::load(simd, &carries[line(n)]);
                add_carrying(&mut r, &mut carry, change);
                carry.store(&mut carries[line(n)]);
            } else {
                r = r + change;
            }
            r.store(&mut lines[line(n)]);
        }
        if is_steep {
            lines[0].set(i, T::one());
            carries.clear();
        }
        grown.is_finite().then_some(keep)
    }
}

/// How many columns the registers have room for at once.
const fn group_width<T: Scalar, S: Simd>() -> usize {
    (if is_roomy::<S>() { 8 } else { 4 }) / (1 + T::COMPLEX as usize)
}

/// Evaluates `$body` with the constant `$n` equal to `$count`, which is at most the group width.
macro_rules! with_width {
    ($n:ident = $count:expr => $body:expr) => {
        with_width!(@each $n, $count, $body, 1 2 3 4 5 6 7 8)
    };
    (@each $n:ident, $count:expr, $body:expr, $($width:literal)*) => {{
        let count = $count;
        $(if const { $width <= group_width::<T, S>() } && count == $width {
            const $n: usize = $width;
            $body
        } else)* {
            unreachable!()
        }
    }};
}

/// Columns that are waiting for a pivot, to be taken a [`Group`] at a time.
struct Columns<'a, T: Scalar> {
    columns: &'a mut [Column<T>],
    predictions: Option<&'a mut [Column<T>]>,
    sums: &'a mut [T],
}

impl<'a, T: Scalar> Columns<'a, T> {
    #[inline(always)]
    fn split_off(&mut self, first: usize) -> Self {
        let columns = self.columns.split_off_mut(first..).unwrap_or_default();
        Self {
            columns,
            predictions: None,
            sums: self.sums.split_off_mut(first..).unwrap_or_default(),
        }
    }

    #[inline(always)]
    fn group<const N: usize>(&mut self) -> Option<Group<'a, T, N>> {
        Some(Group {
            columns: front(&mut self.columns)?,
            predictions: self.predictions.as_mut().and_then(front),
            sums: front(&mut self.sums)?,
        })
    }

    /// Applies the pivot by rotations. The last `outputs` columns are targets. Returns as
    /// [`lanes::rotate`] does.
    #[inline(always)]
    fn rotate<S: Simd>(
        mut self,
        simd: S,
        depth: usize,
        lead: Lead<'_, T>,
        (outputs, predictions): (usize, Option<&'a mut [Column<T>]>),
    ) -> Option<(T::Real, T::Real)> {
        let mut targets = Self { predictions, ..self.split_off(self.columns.len() - outputs) };
        let (target, rotations) = (targets.group()?, lead.rotations);
        // The pivot takes along a target, and the terms that would not fill a group.
        let result = with_width!(N = self.columns.len() % group_width::<T, S>() + 1 => {
            let Group { columns, sums, .. } = self.group::<{ N - 1 }>()?;
            let lead = Lead { rotations: &mut *rotations, ..lead };
            outlined!(simd, lanes::rotate(simd, depth, lead, (columns, sums), target))
        });
        let rotations = &*rotations;
        for mut columns in [self, targets] {
            while !columns.columns.is_empty() {
                with_width!(N = columns.columns.len().min(group_width::<T, S>()) => {
                    let group = columns.group::<N>()?;
                    outlined!(simd, lanes::sweep(simd, depth, rotations, group));
                });
            }
        }
        Some(result)
    }

    #[inline(always)]
    fn reflect<S: Simd>(
        mut self,
        simd: S,
        depth: usize,
        reflection: &Reflection<'_, T>,
    ) -> Option<()> {
        while !self.columns.is_empty() {
            let count = self.columns.len().min(group_width::<T, S>());
            with_width!(N = count => reflection.apply(simd, depth, self.group::<N>()?));
        }
        Some(())
    }
}

#[inline(always)]
fn front<'a, E, const N: usize>(items: &mut &'a mut [E]) -> Option<&'a mut [E; N]> {
    items.split_off_mut(..N)?.first_chunk_mut()
}

//! Bounding every pattern's cosine from above, in 16-bit integers.

use bytemuck::{cast_slice, must_cast_mut, must_cast_ref};
use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i16x32, i32x16};
use num_traits::Float;

use super::{LANES, Metric};
use crate::kernel::backend::outlined;
use crate::kernel::pack::{is_roomy, unroll};
use crate::kernel::prefetch::fetch_line;
use crate::storage::Chunk;

/// How many patterns are kept, and how many queries are answered, side by side.
pub const PANEL: usize = 16;
/// The length that a direction is scaled to. No sum of products can then overflow 32 bits.
pub(super) const FULL: f32 = 32_000.0;
/// How far ahead of the loads to fetch, in chunks.
const AHEAD: usize = 32;

/// Patterns as [`Metric::measure`] leaves them. Each panel is a chunk of 16 scales, and then a
/// chunk for each two components of the 16 directions.
#[derive(Clone, Copy)]
pub struct Panels<'a> {
    chunks: &'a [Chunk],
    dimension: usize,
    count: usize,
}

impl<'a> Panels<'a> {
    /// The memory that a panel takes.
    #[inline]
    pub const fn chunks(dimension: usize) -> usize {
        1 + Metric::vector_chunks(dimension) * LANES / 2
    }

    /// The first `count` patterns.
    ///
    /// # Panics
    /// If there are not so many.
    #[inline]
    pub fn new(chunks: &'a [Chunk], dimension: usize, count: usize) -> Self {
        let chunks = &chunks[..count.div_ceil(PANEL) * Self::chunks(dimension)];
        Self { chunks, dimension, count }
    }

    /// The patterns in this range, which starts at a panel.
    #[inline]
    pub fn slice(&self, slots: core::ops::Range<usize>) -> Self {
        assert!(slots.start.is_multiple_of(PANEL));
        let skipped = slots.start / PANEL * Self::chunks(self.dimension);
        Self::new(&self.chunks[skipped..], self.dimension, slots.len())
    }

    /// The most that rounding can change a plain cosine: half a unit in each component of both
    /// directions, and a little for the arithmetic in single precision.
    #[inline]
    pub fn error(&self) -> f32 {
        1.02 * Float::sqrt(self.dimension as f32) / FULL + 2e-6
    }

    /// A pattern's ‖p‖/√(pᵀSp) when it was measured.
    #[inline]
    pub fn scale(&self, slot: usize) -> f32 {
        let scales: &[f32; PANEL] =
            must_cast_ref(&self.chunks[slot / PANEL * Self::chunks(self.dimension)]);
        scales[slot % PANEL]
    }

    /// Gives a pattern a scale of 0, and so a high of 0 for every query.
    pub fn retire(chunks: &mut [Chunk], dimension: usize, slot: usize) {
        let scales: &mut [f32; PANEL] =
            must_cast_mut(&mut chunks[slot / PANEL * Self::chunks(dimension)]);
        scales[slot % PANEL] = 0.0;
    }
}

/// What a screen found, in the *highs* of [`Probe::screen`](super::Probe::screen).
#[derive(Clone, Copy, Debug)]
pub struct Lead {
    /// A pattern with the greatest high.
    pub slot: usize,
    /// That high.
    pub first: f32,
    /// The greatest high among the others.
    pub second: f32,
    /// How many highs are over [`Lead::CROWDED`].
    pub crowd: usize,
}

impl Lead {
    /// The level that [`Lead::crowd`] counts from.
    pub const CROWDED: f32 = 0.5;

    /// The lead among these patterns and those of `later`, whose slots count from `offset`.
    #[must_use]
    pub fn join(self, later: Self, offset: usize) -> Self {
        Self {
            slot: if later.first > self.first { later.slot + offset } else { self.slot },
            first: self.first.max(later.first),
            second: self.second.max(later.second).max(self.first.min(later.first)),
            crowd: self.crowd + later.crowd,
        }
    }
}

/// A [`Lead`] in each lane.
struct Leads<S: Simd> {
    slots: i32x16<S>,
    first: f32x16<S>,
    second: f32x16<S>,
    crowd: i32x16<S>,
}

impl<S: Simd> Leads<S> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        let (zero, lowest) = (i32x16::splat(simd, 0), f32x16::splat(simd, f32::NEG_INFINITY));
        Self { slots: zero, first: lowest, second: lowest, crowd: zero }
    }

    #[inline(always)]
    fn add(&mut self, highs: f32x16<S>, slots: i32x16<S>) {
        self.slots = highs.simd_gt(self.first).select(slots, self.slots);
        self.second = self.second.max(self.first.min(highs));
        self.first = self.first.max(highs);
        self.crowd = highs.simd_gt(Lead::CROWDED).select(self.crowd + 1, self.crowd);
    }
}

/// The nearest integers, in the low 16 bits.
#[inline(always)]
pub(super) fn round<S: Simd>(values: f32x16<S>) -> i32x16<S> {
    // At this size a float's last place is worth 1, and the bits before it are zeros.
    const SHIFT: f32 = (3 << 22) as f32;
    (values + SHIFT).bitcast()
}

/// `sums` plus the products of each lane's two components with the two in `pair`.
#[inline(always)]
fn plus_products<S: Simd>(simd: S, sums: i32x16<S>, codes: &Chunk, pair: i32) -> i32x16<S> {
    let pair: i16x32<S> = i32x16::splat(simd, pair).bitcast();
    sums + i16x32::load_array_ref(simd, must_cast_ref(codes)).pairwise_dot_product(pair)
}

/// One query against patterns in the lanes.
#[inline(always)]
pub(super) fn one<S: Simd>(
    simd: S,
    code: &[i32],
    panels: Panels<'_>,
    gain: f32,
    highs: &mut [[f32; PANEL]],
) -> Lead {
    const CHAINS: usize = LANES / 2;
    let (size, mut leads) = (Panels::chunks(panels.dimension), Leads::new(simd));
    let (slope, offset) = (gain / (FULL * FULL), gain * panels.error());
    let (mut slots, mut rest) = (i32x16::from_fn(simd, |lane| lane as i32), panels.chunks);
    for highs in &mut highs[..panels.count.div_ceil(PANEL)] {
        let (panel, mut sums);
        ((panel, rest), sums) = (rest.split_at(size), [i32x16::splat(simd, 0); CHAINS]);
        for (codes, pairs) in panel[1..].chunks_exact(CHAINS).zip(code.chunks_exact(CHAINS)) {
            unroll!(c in CHAINS => {
                fetch_line(codes.as_ptr().wrapping_add(AHEAD + c));
                sums[c] = plus_products(simd, sums[c], &codes[c], pairs[c]);
            });
        }
        let products: f32x16<S> = ((sums[0] + sums[1]) + (sums[2] + sums[3])).to_float();
        let scales = f32x16::load_array_ref(simd, must_cast_ref(&panel[0]));
        let values = slots
            .simd_lt(panels.count as i32)
            .select(products.mul_add(slope, offset) * scales, f32x16::splat(simd, f32::MIN));
        values.store_array(highs);
        leads.add(values, slots);
        slots += PANEL as i32;
    }
    let first = leads.first.reduce_max();
    let lane = leads.first.simd_eq(first).to_bitmask().trailing_zeros() as usize % PANEL;
    let is_leader = slots.simd_eq(slots[0] + lane as i32);
    Lead {
        slot: (leads.slots[lane] as usize).min(panels.count.saturating_sub(1)),
        first,
        second: is_leader.select(leads.second, leads.first).reduce_max(),
        crowd: leads.crowd.reduce_sum() as usize,
    }
}

/// Queries in the lanes, against one pattern after another.
#[inline(always)]
pub(super) fn many<S: Simd>(
    simd: S,
    codes: &[Chunk],
    panels: Panels<'_>,
    gains: f32x16<S>,
) -> [Lead; PANEL] {
    let leads = outlined!(simd, {
        if const { is_roomy::<S>() } {
            many_by::<S, 8>(simd, codes, panels, gains)
        } else {
            many_by::<S, 4>(simd, codes, panels, gains)
        }
    });
    let (slots, crowd) = (leads.slots.to_array(), leads.crowd.to_array());
    let (first, second) = (leads.first.to_array(), leads.second.to_array());
    core::array::from_fn(|i| Lead {
        slot: slots[i] as usize,
        first: first[i],
        second: second[i],
        crowd: crowd[i] as usize,
    })
}

/// Holds the sums of `N` patterns in registers.
#[inline(always)]
fn many_by<S: Simd, const N: usize>(
    simd: S,
    codes: &[Chunk],
    panels: Panels<'_>,
    gains: f32x16<S>,
) -> Leads<S> {
    let (size, mut leads) = (Panels::chunks(panels.dimension), Leads::new(simd));
    let (slopes, offsets) = (gains * (FULL * FULL).recip(), gains * panels.error());
    for first in (0..panels.count).step_by(N) {
        let (panel, lane) = (&panels.chunks[first / PANEL * size..][..size], first % PANEL / N * N);
        let mut sums = [i32x16::splat(simd, 0); N];
        for (pairs, queries) in cast_slice::<_, [i32; PANEL]>(&panel[1..]).iter().zip(codes) {
            fetch_line(core::ptr::from_ref(pairs).wrapping_add(size));
            unroll!(c in N => sums[c] = plus_products(simd, sums[c], queries, pairs[lane + c]));
        }
        let scales: &[f32; PANEL] = must_cast_ref(&panel[0]);
        unroll!(c in N => if first + c < panels.count {
            let highs = sums[c].to_float::<f32x16<S>>().mul_add(slopes, offsets) * scales[lane + c];
            leads.add(highs, i32x16::splat(simd, (first + c) as i32));
        });
    }
    leads
}

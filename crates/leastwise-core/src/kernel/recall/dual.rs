//! The two products that a query takes when there are fewer patterns than components.
//!
//! With P the patterns, a row each, and K = PPᵀ + ρI, Woodbury's identity gives
//!
//! ```text
//! PSq = K⁻¹k        ρ·qᵀSq = qᵀq − kᵀK⁻¹k        where k = Pq
//! ```
//!
//! K⁻¹ is kept as MᵀM, with M lower triangular. Both products are limited by how fast memory is
//! read, so P is kept in 32-bit integers, and M is read once for both of its uses.

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::LANES;
use crate::Backend;
use crate::kernel::backend::dispatch;
use crate::kernel::pack::unroll;
use crate::storage::Chunk;

/// The rows that the kernels hold in registers at once.
const ROWS: usize = 4;

/// The matrices P and M, each padded with zeros to [`Dual::padded`] rows.
#[derive(Clone, Copy)]
pub struct Dual<'a> {
    /// The instruction set.
    pub backend: Backend,
    /// The number of patterns.
    pub count: usize,
    /// P, with each row in units of its own and padded to [`Dual::padded`] components.
    pub patterns: &'a [i32],
    /// M, whose rows lie where [`Dual::row`] says.
    pub root: &'a [Chunk],
}

impl Dual<'_> {
    /// How many vectors [`Dual::multiply`] takes in one pass over the patterns.
    pub const BATCH: usize = 3;

    /// A length, rounded up to whole vectors.
    #[inline]
    pub const fn padded(length: usize) -> usize {
        length.next_multiple_of(LANES)
    }

    /// The chunks that hold a row of M.
    #[inline]
    pub const fn row(index: usize) -> core::ops::Range<usize> {
        let band = index / LANES;
        let start = LANES * band * (band + 1) / 2 + index % LANES * (band + 1);
        start..start + band + 1
    }

    /// Multiplies P by each of `vectors`. Both they and the `products` are padded to whole chunks,
    /// and lie one after another.
    ///
    /// # Panics
    /// If there are no patterns, or if the lengths do not agree.
    pub fn multiply(&self, vectors: &[Chunk], products: &mut [Chunk]) {
        let height = Self::padded(self.count);
        let width = self.patterns.len() / height / LANES;
        assert_eq!(vectors.len() * height, products.len() * LANES * width);
        let patterns = cast_slice(self.patterns);
        let batches = cast_slice(vectors).chunks(Self::BATCH * width);
        let results = cast_slice_mut(products).chunks_mut(Self::BATCH * height);
        for (batch, results) in batches.zip(results) {
            if batch.len() == Self::BATCH * width {
                dispatch!(self.backend, simd => {
                    multiply::<_, 2, { Dual::BATCH }>(simd, patterns, batch, results)
                });
                continue;
            }
            for (vector, results) in batch.chunks(width).zip(results.chunks_mut(height)) {
                dispatch!(self.backend, simd => {
                    multiply::<_, ROWS, 1>(simd, patterns, vector, results)
                });
            }
        }
    }

    /// Sets `solution` to K⁻¹k, and returns kᵀK⁻¹k.
    ///
    /// # Panics
    /// If either has room for fewer numbers than there are patterns.
    pub fn solve(&self, k: &[Chunk], solution: &mut [Chunk]) -> f64 {
        solution.fill(Chunk::ZERO);
        dispatch!(self.backend, simd => solve(simd, self, cast_slice(k), cast_slice_mut(solution)))
    }
}

/// Takes `R` patterns at a time against `V` vectors, with every sum in a register.
#[inline(always)]
fn multiply<S: Simd, const R: usize, const V: usize>(
    simd: S,
    patterns: &[[i32; LANES]],
    vectors: &[[f64; LANES]],
    products: &mut [f64],
) {
    let width = vectors.len() / V;
    let height = products.len() / V;
    let mut columns = [vectors; V];
    unroll!(v in V => columns[v] = &vectors[v * width..][..width]);
    for (group, block) in patterns.chunks_exact(R * width).enumerate() {
        let mut rows = [block; R];
        unroll!(r in R => rows[r] = &block[r * width..][..width]);
        let mut sums = [[f64x8::splat(simd, 0.0); V]; R];
        for j in 0..width {
            unroll!(r in R => {
                let mut reals = [0.0; LANES];
                unroll!(lane in LANES => reals[lane] = f64::from(rows[r][j][lane]));
                let values = f64x8::load_array_ref(simd, &reals);
                unroll!(v in V => {
                    let vector = f64x8::load_array_ref(simd, &columns[v][j]);
                    sums[r][v] = values.mul_add(vector, sums[r][v]);
                });
            });
        }
        unroll!(r in R => unroll!(v in V => {
            products[v * height + group * R + r] = sums[r][v].reduce_sum();
        }));
    }
}

/// A few rows of M give their part of y = Mk, and then, while they are in the cache, of Mᵀy.
#[inline(always)]
fn solve<S: Simd>(
    simd: S,
    dual: &Dual<'_>,
    k: &[[f64; LANES]],
    solution: &mut [[f64; LANES]],
) -> f64 {
    let root: &[[f64; LANES]] = cast_slice(dual.root);
    let mut squares = 0.0;
    for first in (0..dual.count).step_by(ROWS) {
        let place = Dual::row(first);
        let width = place.len();
        let mut rows = [root; ROWS];
        unroll!(r in ROWS => rows[r] = &root[place.start + r * width..][..width]);

        let mut sums = [f64x8::splat(simd, 0.0); ROWS];
        for (j, k) in k[..width].iter().enumerate() {
            let k = f64x8::load_array_ref(simd, k);
            unroll!(r in ROWS => {
                sums[r] = f64x8::load_array_ref(simd, &rows[r][j]).mul_add(k, sums[r]);
            });
        }
        unroll!(r in ROWS => {
            let y = sums[r].reduce_sum();
            squares += y * y;
            sums[r] = f64x8::splat(simd, y);
        });
        for (j, part) in solution[..width].iter_mut().enumerate() {
            let mut sum = f64x8::load_array_ref(simd, part);
            unroll!(r in ROWS => {
                sum = f64x8::load_array_ref(simd, &rows[r][j]).mul_add(sums[r], sum);
            });
            sum.store_array(part);
        }
    }
    squares
}

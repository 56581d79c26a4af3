//! Adding many outer products to a symmetric matrix at once, with a tile of it held in registers.

use fearless_simd::prelude::*;

use super::Backend;
use super::backend::{dispatch, outlined};
use super::pack::{Pack, is_roomy, unroll};
use super::prefetch::fetch_line;

const LANES: usize = 8;

impl Backend {
    /// Adds z·zᵀ to a symmetric matrix for each z that is `added`, and subtracts it for each that is `removed`.
    /// What is stored is `half`, which added to its transpose gives that matrix, so only about half of the products are needed.
    /// Its rows have `width` values, and each z is padded from that to a multiple of 8.
    ///
    /// ```
    /// let added = [1.0, 3.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0];
    /// let removed = [0.0, 2.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0];
    /// let mut half = [0.0; 4];
    /// leastwise_core::Backend::best().add_outer_products(&mut half, 2, &removed, &added);
    /// assert_eq!([2.0 * half[0], half[1] + half[2], 2.0 * half[3]], [1.0, 3.0, 5.0]);
    /// ```
    ///
    /// # Panics
    /// If `width` is 0, or under the number of rows.
    pub fn add_outer_products(
        self,
        half: &mut [f64],
        width: usize,
        removed: &[f64],
        added: &[f64],
    ) {
        assert!(width > 0 && half.len() <= width * width);
        let products = Products { width, removed, added };
        dispatch!(self, simd => add(simd, half, products));
    }
}

/// The arguments of [`Backend::add_outer_products`].
#[derive(Clone, Copy)]
struct Products<'a> {
    width: usize,
    removed: &'a [f64],
    added: &'a [f64],
}

#[inline(always)]
fn add<S: Simd>(simd: S, half: &mut [f64], products: Products<'_>) {
    if const { is_roomy::<S>() } {
        in_tiles::<S, 8, 3>(simd, half, products);
    } else {
        in_tiles::<S, 4, 1>(simd, half, products);
    }
}

/// The same, in tiles of `M` rows and up to `N` vectors, as far as the diagonal.
#[inline(always)]
fn in_tiles<S: Simd, const M: usize, const N: usize>(
    simd: S,
    half: &mut [f64],
    products @ Products { width, .. }: Products<'_>,
) {
    // A row or two that are left over go faster alone than in a tile of the usual height.
    let count = half.len() / width;
    let together = if count % M <= M / 4 { count - count % M } else { count };
    let (front, back) = half.split_at_mut(together * width);
    for (band, rows) in front.chunks_mut(M * width).enumerate() {
        add_band::<S, M, N>(simd, rows, band * M, products);
    }
    for (row, values) in (together..).zip(back.chunks_mut(width)) {
        add_band::<S, 1, N>(simd, values, row, products);
    }
}

/// Adds to some `rows`, the first of which has this number.
#[inline(always)]
fn add_band<S: Simd, const M: usize, const N: usize>(
    simd: S,
    rows: &mut [f64],
    row: usize,
    products: Products<'_>,
) {
    let mut column = 0;
    while column <= row {
        let (rows, corner) = (&mut *rows, (row, column));
        column += match N.min((row - column) / LANES + 1) {
            1 => outlined!(simd, tile::<S, M, 1>(simd, rows, corner, products)),
            2 if N > 2 => outlined!(simd, tile::<S, M, 2>(simd, rows, corner, products)),
            _ => outlined!(simd, tile::<S, M, N>(simd, rows, corner, products)),
        };
    }
}

/// Adds to the tile with this corner, and returns its width. What it sums outside the matrix is dropped.
#[inline(always)]
fn tile<S: Simd, const M: usize, const N: usize>(
    simd: S,
    rows: &mut [f64],
    (row, column): (usize, usize),
    Products { width, removed, added }: Products<'_>,
) -> usize {
    unroll!(m in M => unroll!(c in N + 1 => {
        fetch_line(rows.as_ptr().wrapping_add(m * width + column + c * LANES));
    }));
    let mut sums = [[Pack::<f64, S>::zero(simd); N]; M];
    for vectors in [removed, added] {
        // The sums of those that are removed change their sign before the others join them.
        unroll!(m in M => unroll!(c in N => sums[m][c] = Pack::zero(simd) - sums[m][c]));
        for z in vectors.chunks_exact(width.next_multiple_of(LANES)) {
            let (across, down, mut packs) = (&z[column..][..N * LANES], &z[row..][..M], sums[0]);
            unroll!(c in N => packs[c] = Pack::from_values(simd, &across[c * LANES..]));
            unroll!(m in M => {
                let multiple = Pack::splat(simd, down[m]);
                unroll!(c in N => sums[m][c] = sums[m][c].plus_product(multiple, packs[c]));
            });
        }
    }
    unroll!(m in M => if let Some(own) = rows.get_mut(m * width..(m + 1) * width) {
        unroll!(c in N => {
            // A square on the diagonal is its own transpose.
            let share = if row < column + (c + 1) * LANES { 0.5 } else { 1.0 };
            let (gain, to) = (sums[m][c].times(SimdBase::splat(simd, share)), &mut own[column + c * LANES..]);
            if to.len() >= LANES {
                (Pack::from_values(simd, to) + gain).to_values(to);
            } else {
                let mut values = [0.0; LANES];
                gain.to_values(&mut values);
                to.iter_mut().zip(values).for_each(|(to, gain)| *to += gain);
            }
        });
    });
    N * LANES
}

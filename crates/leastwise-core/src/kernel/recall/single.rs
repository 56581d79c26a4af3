//! The exact comparison, one vector at a time.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i16x32};
use num_traits::Float;

use super::screen::{FULL, round};
use super::{LANES, Probe};
use crate::factor::Factor;
use crate::kernel::frozen::back_substitute;
use crate::kernel::pack::{Pack, unroll};
use crate::storage::Vector;

/// Loads a line from `first` on, with zeros past the end.
#[inline(always)]
pub(super) fn padded<S: Simd>(simd: S, values: &[f64], first: usize) -> Pack<f64, S> {
    if let Some(whole) = values.get(first..first + LANES) {
        return Pack::from_values(simd, whole);
    }
    let mut line = [0.0; LANES];
    unroll!(lane in LANES => line[lane] = values.get(first + lane).copied().unwrap_or(0.0));
    Pack::from_values(simd, &line)
}

#[inline(always)]
fn fill<S: Simd>(simd: S, values: &[f64], lines: &mut [Vector<f64>]) {
    for (j, line) in lines.iter_mut().enumerate() {
        padded(simd, values, j * LANES).store(line);
    }
}

/// The rows of R whose diagonals are in line `band`, each cut to `width` lines. Past the last row
/// the vectors hold zeros, so it stands in for those that are missing.
#[inline(always)]
fn band_rows<'a>(
    factor: &Factor<'a, f64>,
    band: usize,
    width: usize,
) -> [&'a [Vector<f64>]; LANES] {
    let first = factor.shape.row::<f64>(band * LANES);
    let (lines, last) = (&factor.vectors[first.start..], factor.shape.terms() - 1 - band * LANES);
    let mut rows = [lines; LANES];
    unroll!(i in LANES => rows[i] = &lines[i.min(last) * first.len()..][..width]);
    rows
}

/// Sets `z` to R⁻ᵀ·`values`.
#[inline(always)]
pub(super) fn whiten<S: Simd>(
    simd: S,
    factor: &Factor<'_, f64>,
    values: &[f64],
    z: &mut [Vector<f64>],
) {
    fill(simd, values, z);
    for band in 0..z.len() {
        let rest = &mut z[band..];
        let (rows, mut solved) = (band_rows(factor, band, rest.len()), [0.0; LANES]);
        unroll!(i in LANES => {
            solved[i] = rest[0].get(i);
            unroll!(earlier in LANES => if earlier < i {
                solved[i] -= solved[earlier] * rows[earlier][0].get(i);
            });
        });
        Pack::from_values(simd, &solved).store(&mut rest[0]);
        for (j, line) in rest.iter_mut().enumerate().skip(1) {
            let mut x = Pack::load(simd, line);
            unroll!(i in LANES => {
                x = x.minus_product(Pack::splat(simd, solved[i]), Pack::load(simd, &rows[i][j]));
            });
            x.store(line);
        }
    }
}

/// Fills in the probe for `query`.
#[inline(always)]
pub(super) fn prepare<S: Simd>(simd: S, query: &[f64], whitened: bool, probe: &mut Probe<'_>) {
    let (metric, zero) = (probe.metric, Pack::zero(simd));
    whiten(simd, &metric.factor, query, probe.weighted);
    let mut energy = zero;
    for (line, inverses) in probe.weighted.iter_mut().zip(metric.inverses) {
        let z = Pack::load(simd, line);
        let weighted = z.times(Pack::load(simd, inverses).re);
        energy = energy.plus_product(z, weighted);
        weighted.store(line);
    }
    probe.solved.copy_from_slice(probe.weighted);
    if !whitened {
        back_substitute(simd, &metric.factor, metric.dimension(), probe.solved);
    }
    let mut squares = zero;
    for line in probe.solved.iter() {
        squares = squares.plus_product(Pack::load(simd, line), Pack::load(simd, line));
    }
    (probe.energy, probe.length) = (energy.sum(), Float::sqrt(squares.sum()));

    let multiple = f64::from(FULL) / probe.length;
    for (lines, code) in probe.solved.chunks(2).zip(probe.code.chunks_exact_mut(LANES)) {
        let (low, high) = (Pack::load(simd, &lines[0]), Pack::load(simd, &lines[lines.len() - 1]));
        let scaled: f32x16<S> = (low.re * multiple).narrow(high.re * multiple);
        let rounded = round(scaled);
        let halves: i16x32<S> = rounded.narrow(rounded);
        halves.split().0.store_slice(bytemuck::cast_slice_mut(code));
    }
}

#[inline(always)]
pub(super) fn cosine<S: Simd>(
    simd: S,
    pattern: &[f64],
    whitened: bool,
    probe: &mut Probe<'_>,
) -> f64 {
    if whitened {
        fill(simd, pattern, probe.spare);
    } else {
        whiten(simd, &probe.metric.factor, pattern, probe.spare);
    }
    let (mut product, mut energy) = (Pack::zero(simd), Pack::zero(simd));
    for ((z, weighted), inverses) in
        probe.spare.iter().zip(probe.weighted.iter()).zip(probe.metric.inverses)
    {
        let z = Pack::load(simd, z);
        product = product.plus_product(z, Pack::load(simd, weighted));
        energy = energy.plus_product(z, z.times(Pack::load(simd, inverses).re));
    }
    product.sum() / Float::sqrt(energy.sum() * probe.energy)
}

/// p·u and p·p.
#[inline(always)]
pub(super) fn product<S: Simd>(simd: S, pattern: &[f64], solved: &[Vector<f64>]) -> (f64, f64) {
    let (mut product, mut squares) = (Pack::zero(simd), Pack::zero(simd));
    for (j, line) in solved.iter().enumerate() {
        let values = padded(simd, pattern, j * LANES);
        product = product.plus_product(values, Pack::load(simd, line));
        squares = squares.plus_product(values, values);
    }
    (product.sum(), squares.sum())
}

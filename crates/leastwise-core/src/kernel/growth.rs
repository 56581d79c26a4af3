//! The growth of many rows at once. A call to `exp` for each would cost half as much as a narrow
//! row.

use core::f64::consts::LOG2_E;

use super::backend::{Backend, dispatch};

/// ln 2 in two parts, of which the first has few enough digits that its multiples are exact.
const LN_2: [f64; 2] = [0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10];
/// Adding this rounds to a whole number, and leaves that in the last bits.
const SHIFT: f64 = (3u64 << 51) as f64;
/// Enough terms of Taylor's series for half a rounding within ±ln 2 / 2.
const TERMS: usize = 13;

impl Backend {
    /// Replaces each elapsed time t by e^(`rate`·t), or by `step` where t is 1.
    pub(crate) fn growths(self, rate: f64, step: f64, elapsed: &mut [f64]) {
        // This is plain code, which the compiler turns into the back end's vectors.
        dispatch!(self, _simd => for value in elapsed {
            let growth = exp(rate * *value);
            *value = if *value == 1.0 { step } else { growth };
        });
    }
}

/// eˣ for x from 0 on. It stops growing short of overflow.
#[inline(always)]
fn exp(x: f64) -> f64 {
    let x = if x < 700.0 { x } else { 700.0 };
    let shifted = x * LOG2_E + SHIFT;
    let twos = shifted - SHIFT;
    let (rest, mut sum) = ((x - twos * LN_2[0]) - twos * LN_2[1], 0.0);
    for factor in const { inverse_factorials() } {
        sum = (sum + factor) * rest;
    }
    (1.0 + sum) * f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52)
}

/// From that of [`TERMS`] down to that of 1.
const fn inverse_factorials() -> [f64; TERMS] {
    let (mut inverses, mut factorial, mut n) = ([0.0; TERMS], 1.0, 1);
    while n <= TERMS {
        factorial *= n as f64;
        inverses[TERMS - n] = 1.0 / factorial;
        n += 1;
    }
    inverses
}

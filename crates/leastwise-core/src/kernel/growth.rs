//! The fades of many rows at once. A call to `exp` for each would cost half as much as a narrow
//! row.

use core::f64::consts::LOG2_E;

use super::backend::{Backend, dispatch};
use crate::Decay;

/// ln 2 in two parts, of which the first has few enough digits that its multiples are exact.
const LN_2: [f64; 2] = [0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10];
/// Adding this rounds to a whole number, and leaves that in the last bits.
const SHIFT: f64 = (3u64 << 51) as f64;
/// Enough terms of Taylor's series for half a rounding within ±ln 2 / 2.
const TERMS: usize = 13;

impl Decay {
    /// Replaces each elapsed time, which is not negative, by its [`growth`](Decay::growth).
    pub fn growths(&self, backend: Backend, elapsed: &mut [f64]) {
        let (rate, step) = (self.rate, self.growth(1.0));
        if !self.forgets() {
            return elapsed.fill(1.0);
        }
        // This is plain code, which the compiler turns into the back end's vectors.
        dispatch!(backend, _simd => for value in elapsed {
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

#[cfg(test)]
mod tests {
    use crate::{Backend, Decay};

    #[test]
    fn growths_are_those_of_single_rows() {
        let decay = Decay::from_half_life(3.0).unwrap();
        let elapsed: [f64; 3000] = core::array::from_fn(|i| (i * i) as f64 / 4096.0);
        for backend in Backend::available() {
            let mut growths = elapsed;
            decay.growths(backend, &mut growths);
            let close = |(growth, time): (&f64, f64)| {
                (growth / decay.growth(time) - 1.0).abs() <= f64::EPSILON
            };
            assert!(growths[0] == 1.0 && growths.iter().zip(elapsed).all(close));
        }
    }
}

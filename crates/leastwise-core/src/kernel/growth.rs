//! The growth of many rows at once. A call to `exp` for each would cost half as much as a narrow
//! row.

use fearless_simd::Simd;

use super::backend::{Backend, dispatch};
use super::functions::exp;

impl Backend {
    /// Replaces each elapsed time t by e^(`rate`·t), or by `step` where t is 1.
    pub(crate) fn growths(self, rate: f64, step: f64, elapsed: &mut [f64]) {
        dispatch!(self, simd => growths(simd, rate, step, elapsed));
    }
}

/// This is plain code, which the compiler turns into the back end's vectors.
#[inline(always)]
fn growths<S: Simd>(_: S, rate: f64, step: f64, elapsed: &mut [f64]) {
    for value in elapsed {
        let growth = exp::<S>(rate * *value);
        *value = if *value == 1.0 { step } else { growth };
    }
}

//! Elementary functions with no branch and no call, so that a loop over them becomes vector code.

use core::f64::consts::{FRAC_1_SQRT_2, LOG2_E};

use fearless_simd::Simd;
use num_traits::Float;

use super::pack::{is_portable, unroll};

/// ln 2 in two parts, of which the first has few enough digits that its multiples are exact.
const LN_2: [f64; 2] = [0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10];
/// Adding this rounds to a whole number, and leaves that in the last bits.
const SHIFT: f64 = (3u64 << 51) as f64;

/// a·b + c, in one instruction if the back end has one.
#[inline(always)]
pub(super) fn fused<S: Simd>(a: f64, b: f64, c: f64) -> f64 {
    if const { cfg!(feature = "std") && !is_portable::<S>() } {
        Float::mul_add(a, b, c)
    } else {
        a * b + c
    }
}

/// The polynomial with these coefficients, the constant first. It is summed in four independent
/// parts, so that a processor need not wait for each product in turn.
#[inline(always)]
fn polynomial<S: Simd, const N: usize>(coefficients: &[f64; N], x: f64) -> f64 {
    let square = x * x;
    let mut parts = [0.0; 4];
    unroll!(part in 4 => {
        let count = (N - part).div_ceil(4);
        parts[part] = coefficients[part + 4 * (count - 1)];
        unroll!(step in N / 4 => if step + 1 < count {
            let coefficient = coefficients[part + 4 * (count - 2 - step)];
            parts[part] = fused::<S>(parts[part], square * square, coefficient);
        });
    });
    fused::<S>(fused::<S>(parts[3], x, parts[2]), square, fused::<S>(parts[1], x, parts[0]))
}

/// eˣ. It stops growing short of overflow, and is 0 short of underflow.
#[inline(always)]
pub(super) fn exp<S: Simd>(x: f64) -> f64 {
    // 1/2!, 1/3! and so on: enough for half a rounding within ±ln 2 / 2.
    const SERIES: [f64; 12] = {
        let mut series = [0.5; 12];
        let mut n = 1;
        while n < series.len() {
            series[n] = series[n - 1] / (n + 2) as f64;
            n += 1;
        }
        series
    };
    let x = if x < 700.0 { x } else { 700.0 };
    let shifted = fused::<S>(x, LOG2_E, SHIFT);
    let twos = shifted - SHIFT;
    let rest = fused::<S>(twos, -LN_2[1], fused::<S>(twos, -LN_2[0], x));
    let power = 1.0 + (rest + rest * rest * polynomial::<S, _>(&SERIES, rest));
    let scale = f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52);
    if x > -708.0 { power * scale } else { 0.0 }
}

/// ln(1 + x), for a finite x from 0 on.
#[cfg_attr(not(feature = "std"), expect(dead_code))]
#[inline(always)]
pub(super) fn ln_1p<S: Simd>(x: f64) -> f64 {
    // ln((1 + w)/(1 − w)) is 2w·(1 + w²/3 + w⁴/5 + …).
    const SERIES: [f64; 10] = {
        let mut series = [0.0; 10];
        let mut n = 0;
        while n < series.len() {
            series[n] = 2.0 / (2 * n + 1) as f64;
            n += 1;
        }
        series
    };
    // 1 + x is 2 to the power `twos`, times a number from √½ to √2.
    let bits = (1.0 + x).to_bits();
    let twos = bits.wrapping_sub(FRAC_1_SQRT_2.to_bits()) >> 52;
    let excess = if twos == 0 { x } else { f64::from_bits(bits.wrapping_sub(twos << 52)) - 1.0 };
    let twos = f64::from_bits(SHIFT.to_bits() | twos) - SHIFT;
    let w = excess / (2.0 + excess);
    twos * core::f64::consts::LN_2 + w * polynomial::<S, _>(&SERIES, w * w)
}

/// e^(x²)·erfc x, for x from 0 to 28. The polynomial interpolates (x + 4) times that at Chebyshev's
/// points in y = (x − 4)/(x + 4), and is within 2.2e-16 of it.
#[cfg_attr(not(feature = "std"), expect(dead_code))]
#[inline(always)]
pub(super) fn scaled_erfc<S: Simd>(x: f64) -> f64 {
    const SERIES: [f64; 21] = [
        1.095995661000491,
        -0.9765487290808864,
        0.7732087022652312,
        -0.5408538313128007,
        0.3308515878783134,
        -0.17401093725244177,
        0.07638151490204452,
        -0.02637005317568621,
        0.00611205575389842,
        -0.00028096004828847605,
        -0.0004550534645094846,
        0.00017681785329035966,
        -3.6314238931910024e-06,
        -1.887396165570362e-05,
        4.683431327222623e-06,
        1.4445805985487228e-06,
        -8.268845944455933e-07,
        -9.314264318554981e-08,
        1.0506935915995339e-07,
        7.461551723360206e-09,
        -6.606630030954918e-09,
    ];
    let inverse = (x + 4.0).recip();
    inverse * polynomial::<S, _>(&SERIES, (x - 4.0) * inverse)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Backend;
    use crate::kernel::backend::dispatch;

    fn values<S: Simd>(_: S, x: f64) -> [f64; 3] {
        [exp::<S>(x), exp::<S>(-x), ln_1p::<S>(x)]
    }

    #[test]
    fn exp_and_ln_1p_are_within_a_few_roundings() {
        for backend in Backend::available() {
            let at = |x| dispatch!(backend, simd => values(simd, x));
            for x in (0..3000).map(|step| 1e-9 * 1.0091f64.powi(step)) {
                for (ours, theirs) in at(x).into_iter().zip([x.exp(), (-x).exp(), x.ln_1p()]) {
                    assert!((ours / theirs - 1.0).abs() <= 2.0 * f64::EPSILON, "at {x}");
                }
            }
            assert_eq!([at(0.0)[0], at(1e9)[1], at(0.0)[2]], [1.0, 0.0, 0.0]);
        }
    }
}

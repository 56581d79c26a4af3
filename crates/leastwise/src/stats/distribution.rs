//! Student's t distribution, as the statistics need it.

use std::cell::RefCell;
use std::f64::consts::PI;

use leastwise_core::{Error, Scalar};
use statrs::distribution::{Continuous, ContinuousCDF, Normal, StudentsT};

/// From this many degrees of freedom on, [`tail_by_series`] has every digit.
const MANY: f64 = 20.0;

/// The chance of a t value at least this far from 0, if the true coefficient is 0.
pub(crate) fn p_value<T: Scalar>(t: f64, freedom: f64) -> f64 {
    if t.is_nan() {
        f64::NAN
    } else if t.is_infinite() {
        0.0
    } else if T::COMPLEX {
        // With circular noise, |t|² has the F distribution on 2 and 2ν degrees of freedom.
        (-freedom * (t * t / freedom).ln_1p()).exp()
    } else if freedom >= MANY && t * t <= freedom {
        tail_by_series(t, freedom)
    } else {
        StudentsT::new(0.0, 1.0, freedom).map_or(f64::NAN, |student| 2.0 * student.sf(t.abs()))
    }
}

/// Both tails of Student's t, several times faster than by the incomplete beta function, which also
/// loses digits as ν grows.
///
/// With s = ln(1 + t²/ν) and a = ν/2 − ¼, they are proportional to the integral from s on of
/// e^(−a·s)·s^(−½)·(sinh(s/2)/(s/2))^(−½). The last factor's series in s² turns that into a sum of
/// incomplete gamma functions Γ(2n + ½, a·s)/a²ⁿ, each of which follows from the one before.
fn tail_by_series(t: f64, freedom: f64) -> f64 {
    const SERIES: [f64; 6] = [
        -1.0 / 48.0,
        1.0 / 2560.0,
        -61.0 / 7_741_440.0,
        1261.0 / 7_431_782_400.0,
        -79.0 / 20_761_804_800.0,
        66_643.0 / 761_775_532_277_760.0,
    ];
    let rate = freedom / 2.0 - 0.25;
    let scale = rate.recip();
    let s = (t * t / freedom).ln_1p();
    let root = (rate * s).sqrt();
    // Γ(order, a·s) and Γ(order), each over √π·a^(order − ½), and what the first gains with the order.
    let mut upper = libm::erfc(root);
    let mut whole = 1.0;
    let mut gain = (-rate * s).exp() * root * scale / PI.sqrt();
    let mut order = 0.5;
    let mut tail = upper;
    let mut total = whole;
    for coefficient in SERIES {
        for _ in 0..2 {
            upper = order * scale * upper + gain;
            whole *= order * scale;
            gain *= s;
            order += 1.0;
        }
        tail += coefficient * upper;
        total += coefficient * whole;
    }
    tail / total
}

/// How many SDs an interval of some level reaches to each side.
#[derive(Clone, Copy)]
pub(crate) struct Quantile {
    level: f64,
    /// The latest degrees of freedom and their quantile. Under forgetting or in a window they soon
    /// settle.
    latest_freedom: f64,
    latest: f64,
}

impl Quantile {
    pub fn new(level: f64) -> Result<Self, Error> {
        Error::require(level > 0.0 && level < 1.0, "level", level, "between 0 and 1")?;
        Ok(Self { level, latest_freedom: f64::NAN, latest: f64::NAN })
    }

    pub fn level(&self) -> f64 {
        self.level
    }

    /// It is NaN below one degree of freedom, where the tails are too heavy for it to be of use.
    #[inline]
    pub fn at(&mut self, freedom: f64) -> f64 {
        thread_local! {
            static TABLE: RefCell<QuantileTable> = RefCell::default();
        }
        if freedom.is_nan() || freedom < 0.999 {
            return f64::NAN;
        }
        let is_known = (freedom - self.latest_freedom).abs() <= 1e-12 * freedom;
        if !is_known {
            self.latest = TABLE.with_borrow_mut(|table| table.at(self.level, freedom));
            self.latest_freedom = freedom;
        }
        self.latest
    }
}

/// The points at which each piece of a [`QuantileTable`] is exact.
const NODES: usize = 16;
/// Its pieces are ν from 1 to 2, 2 to 4, and so on. The last has no end.
const PIECES: usize = 7;

/// The quantiles of one level. Finding one takes microseconds, and while a fit grows every row needs
/// its own. But their logarithm is smooth in 1/ν, so a few Chebyshev series give all the digits.
#[derive(Default)]
struct QuantileTable {
    level: f64,
    /// Each is worked out when it is first needed.
    pieces: [Option<[f64; NODES]>; PIECES],
}

impl QuantileTable {
    fn at(&mut self, level: f64, freedom: f64) -> f64 {
        if level != self.level {
            *self = Self { level, ..Self::default() };
        }
        let piece = ((freedom as u64).max(1).ilog2() as usize).min(PIECES - 1);
        // The piece's range of 1/ν.
        let high = f64::from(1 << piece).recip();
        let low = if piece + 1 == PIECES { 0.0 } else { high / 2.0 };
        let series = self.pieces[piece].get_or_insert_with(|| {
            chebyshev_series(|x| solve_quantile(level, 2.0 / (low + high + x * (high - low))).ln())
        });
        let x = (2.0 / freedom - low - high) / (high - low);
        // Clenshaw's recurrence.
        let (sum, later) = series.iter().rev().fold((0.0, 0.0), |(sum, later), coefficient| {
            (coefficient - later + 2.0 * x * sum, sum)
        });
        (sum - x * later).exp()
    }
}

/// The coefficients of the series in Chebyshev polynomials that interpolates a function on [−1, 1].
fn chebyshev_series(function: impl Fn(f64) -> f64) -> [f64; NODES] {
    let angles: [f64; NODES] = std::array::from_fn(|node| PI * (node as f64 + 0.5) / NODES as f64);
    let values = angles.map(|angle| function(angle.cos()));
    std::array::from_fn(|degree| {
        let products =
            angles.iter().zip(values).map(|(angle, value)| value * (degree as f64 * angle).cos());
        products.sum::<f64>() * if degree == 0 { 1.0 } else { 2.0 } / NODES as f64
    })
}

/// Refines a first guess by Newton's method.
fn solve_quantile(level: f64, freedom: f64) -> f64 {
    let Ok(student) = StudentsT::new(0.0, 1.0, freedom) else { return f64::NAN };
    let guess = if freedom < MANY {
        student.inverse_cdf(0.5 + level / 2.0)
    } else {
        let z = Normal::standard().inverse_cdf(0.5 + level / 2.0);
        (freedom * (z * z / (freedom - 0.5)).exp_m1()).sqrt()
    };
    let newton = |t: f64, _| {
        t + (p_value::<f64>(t, freedom) - (1.0 - level)) / (2.0 * student.ln_pdf(t).exp())
    };
    (0..4).fold(guess, newton)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_fall_steadily_from_one_degree_of_freedom() {
        assert!(Quantile::new(0.95).unwrap().at(0.01).is_nan());
        for level in [0.01, 0.95, 0.999_999] {
            let quantiles = (0..70)
                .map(|step| Quantile::new(level).unwrap().at(10f64.powf(f64::from(step) / 10.0)));
            let quantiles: Vec<f64> = quantiles.collect();
            assert!(
                quantiles.is_sorted_by(|a, b| *a >= *b * (1.0 - 1e-7)),
                "{level}: {quantiles:?}"
            );
        }
    }

    #[test]
    fn the_series_and_the_table_equal_the_incomplete_beta_function() {
        for freedom in (0..45).map(|step| 1.17f64.powi(step)) {
            let student = StudentsT::new(0.0, 1.0, freedom).unwrap();
            let is_tail = |t: f64, p: f64| (p / (2.0 * student.sf(t)) - 1.0).abs() < 1e-11;
            for t in [0.3, 2.0, 4.4, 0.999 * freedom.sqrt()] {
                assert!(is_tail(t, p_value::<f64>(t, freedom)), "t {t} at {freedom}");
            }
            for level in [0.5, 0.95, 0.9999] {
                let quantile = Quantile::new(level).unwrap().at(freedom);
                assert!(is_tail(quantile, 1.0 - level), "level {level} at {freedom}");
            }
        }
    }

    #[test]
    fn equals_scipy_at_any_degrees_of_freedom() {
        let path =
            concat!(env!("CARGO_MANIFEST_DIR"), "/../../data/reference/statsmodels_wls.json");
        let reference: serde_json::Value =
            serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap();
        for case in reference["student"].as_array().unwrap() {
            let [freedom, quantile, p] =
                ["freedom", "quantile_975", "p_of_2_5"].map(|key| case[key].as_f64().unwrap());
            let errors = [
                Quantile::new(0.95).unwrap().at(freedom) / quantile - 1.0,
                p_value::<f64>(2.5, freedom) / p - 1.0,
            ];
            assert!(errors.iter().all(|error| error.abs() < 1e-8), "{freedom}: {errors:?}");
        }
    }
}

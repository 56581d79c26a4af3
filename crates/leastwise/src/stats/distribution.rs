//! Student's t distribution, as the statistics need it.

use std::cell::RefCell;
use std::f64::consts::PI;

use leastwise_core::{Backend, Error, Scalar};

/// The chance of a t value at least this far from 0, if the true coefficient is 0.
pub(super) fn p_value<T: Scalar>(t: f64, freedom: f64) -> f64 {
    let mut values = [t];
    to_p_values::<T>(Backend::best(), &mut values, &[freedom]);
    values[0]
}

/// Replaces columns of t values by their [`p_value`]s. `freedoms` has a value for each row.
pub(crate) fn to_p_values<T: Scalar>(backend: Backend, values: &mut [f64], freedoms: &[f64]) {
    if !T::COMPLEX {
        return backend.student_tails(values, freedoms);
    }
    // With circular noise, |t|² has the F distribution on 2 and 2ν degrees of freedom.
    for (t, freedom) in values.iter_mut().zip(freedoms.iter().cycle()) {
        *t = (-freedom * (*t * *t / freedom).ln_1p()).exp();
    }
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
        Ok(Self::checked(level))
    }

    /// The same, for a level that is known to be valid.
    pub fn checked(level: f64) -> Self {
        Self { level, latest_freedom: f64::NAN, latest: f64::NAN }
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

/// The t whose tails are 1 − `level`, by Newton's method. The tails are convex in t, so from 0 it
/// never overshoots.
fn solve_quantile(level: f64, freedom: f64) -> f64 {
    // The density's factor sets only how fast the steps converge, so ten digits of it are plenty.
    let a = freedom / 2.0;
    let log_peak = libm::lgamma(a + 0.5) - libm::lgamma(a) - 0.5 * (PI * freedom).ln();
    let mut t = 0.0f64;
    for _ in 0..100 {
        let density = (log_peak - (a + 0.5) * (t * t / freedom).ln_1p()).exp();
        let step = (p_value::<f64>(t, freedom) - (1.0 - level)) / (2.0 * density);
        t += step;
        if step <= 1e-12 * t {
            break;
        }
    }
    t
}

#[cfg(test)]
mod tests {
    use statrs::distribution::{ContinuousCDF, StudentsT};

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
            for t in [0.3, 2.0, 4.4, 0.999 * freedom.sqrt(), 1.001 * freedom.sqrt(), 37.0] {
                assert!(is_tail(t, p_value::<f64>(t, freedom)), "t {t} at {freedom}");
            }
            for level in [0.5, 0.95, 0.9999] {
                let quantile = Quantile::new(level).unwrap().at(freedom);
                assert!(is_tail(quantile, 1.0 - level), "level {level} at {freedom}");
            }
        }
    }

    #[test]
    fn a_column_of_mixed_values_gives_what_each_gives_alone() {
        let freedoms: Vec<f64> = (0..150).map(|row| 0.05 * 1.09f64.powi(row)).collect();
        let sizes = [0.0, 1e-9, -0.7, 3.0, -40.0, 1e6, 1e200, f64::INFINITY, f64::NAN];
        let ts: Vec<f64> = sizes.into_iter().cycle().take(9 * freedoms.len()).collect();
        for backend in Backend::available() {
            let mut values = ts.clone();
            to_p_values::<f64>(backend, &mut values, &freedoms);
            for ((&p, &t), &freedom) in values.iter().zip(&ts).zip(freedoms.iter().cycle()) {
                let mut alone = [t];
                to_p_values::<f64>(backend, &mut alone, &[freedom]);
                assert_eq!(p.total_cmp(&alone[0]), std::cmp::Ordering::Equal);
                // Back ends differ in rounding, as only some fuse a product with a sum.
                let best = p_value::<f64>(t, freedom);
                assert!(t.is_nan() || (p - best).abs() <= 1e-12 * best, "t {t} at {freedom}");
                assert!(if t.is_nan() { p.is_nan() } else { (0.0..=1.0).contains(&p) });
                assert!(t != 0.0 || (p - 1.0).abs() < 1e-15, "{p} at {freedom}");
            }
        }
        // One and two degrees of freedom have closed forms.
        for t in [1e-3f64, 0.9, 1.1, 25.0, 1e9] {
            let root = (2.0 + t * t).sqrt();
            for (freedom, p) in
                [(1.0, t.recip().atan() * 2.0 / PI), (2.0, 2.0 / (root * (root + t)))]
            {
                assert!((p_value::<f64>(t, freedom) / p - 1.0).abs() < 2e-14, "t {t} at {freedom}");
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

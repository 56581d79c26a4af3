//! Student's t distribution, as the statistics need it.

use leastwise_core::{Error, Scalar};
use statrs::distribution::{Continuous, ContinuousCDF, Normal, StudentsT};

/// Above this many degrees of freedom, the incomplete beta function behind Student's t loses
/// digits, while the first correction to the normal distribution is already exact to about nine.
const NEARLY_NORMAL: f64 = 3e4;

/// Above this many, the library's quantile loses digits, so the corrected normal's is refined
/// instead.
const FEW: f64 = 50.0;

/// The chance of a t value at least this far from 0, if the true coefficient is 0.
pub(super) fn p_value<T: Scalar>(t: f64, freedom: f64) -> f64 {
    if t.is_nan() {
        f64::NAN
    } else if t.is_infinite() {
        0.0
    } else if T::COMPLEX {
        // With circular noise, |t|² has the F distribution on 2 and 2ν degrees of freedom.
        (-freedom * (t * t / freedom).ln_1p()).exp()
    } else if freedom > NEARLY_NORMAL {
        2.0 * Normal::standard().sf(((freedom - 0.5) * (t * t / freedom).ln_1p()).sqrt())
    } else {
        StudentsT::new(0.0, 1.0, freedom).map_or(f64::NAN, |student| 2.0 * student.sf(t.abs()))
    }
}

/// How many SDs an interval of some level reaches to each side.
#[derive(Clone, Copy)]
pub(crate) struct Quantile {
    level: f64,
    /// The latest degrees of freedom and result. Under forgetting or in a window they soon settle.
    latest: (f64, f64),
}

impl Quantile {
    pub fn new(level: f64) -> Result<Self, Error> {
        Error::require(level > 0.0 && level < 1.0, "level", level, "between 0 and 1")?;
        Ok(Self { level, latest: (f64::NAN, f64::NAN) })
    }

    pub fn level(&self) -> f64 {
        self.level
    }

    pub fn at(&mut self, freedom: f64) -> f64 {
        if (freedom - self.latest.0).abs() <= 1e-12 * freedom {
            return self.latest.1;
        }
        let probability = 0.5 + self.level / 2.0;
        let Ok(student) = StudentsT::new(0.0, 1.0, freedom) else { return f64::NAN };
        let quantile = if freedom < 0.999 {
            // The tails are then so heavy that the quantile is beyond the library, and beyond use.
            f64::NAN
        } else if freedom <= FEW {
            student.inverse_cdf(probability)
        } else {
            let z = Normal::standard().inverse_cdf(probability);
            let start = (freedom * (z * z / (freedom - 0.5)).exp_m1()).sqrt();
            let newton =
                |t: f64, _| t + (student.sf(t) - (1.0 - probability)) / student.ln_pdf(t).exp();
            if freedom > NEARLY_NORMAL { start } else { (0..2).fold(start, newton) }
        };
        self.latest = (freedom, quantile);
        quantile
    }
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

//! Checking that some coefficients can meet the restrictions, and finding such.

use std::sync::Arc;

use leastwise_core::{Config, Error, Scalar, Settings, UNBOUNDED};

use super::active_set::{ActiveSet, ROUNDING};
use super::free_fit::FreeFit;
use super::problem::Problem;
use super::restrictions::Restrictions;

/// The most terms of a model with bounds or a lasso.
pub const MAX_RESTRICTED_TERMS: usize = 1024;
/// An equation is met if it misses by at most this share of its parts.
const MET: f64 = 1e-12;

impl Restrictions {
    /// `bounds` has a pair for each term.
    pub fn new(
        config: &Config,
        bounds: Vec<(f64, f64)>,
        equations: Vec<Vec<f64>>,
    ) -> Result<Arc<Self>, Error> {
        let expected = "at most 1,024, with bounds, a lasso, or constraints and a ridge";
        let terms = bounds.len();
        Error::require(
            terms <= MAX_RESTRICTED_TERMS || !config.is_restricted(),
            "the number of terms",
            terms as f64,
            expected,
        )?;
        let bounded = Self {
            start: bounds.iter().map(|&(low, high)| 0f64.clamp(low, high)).collect(),
            bounds,
            lasso: 0.0,
            has_intercept: config.shape.intercept,
            equations: Vec::new(),
            with_lassos: Vec::new(),
            added_ridges: Vec::new(),
            alarm: Default::default(),
        };
        let start = bounded.solve(&equations).ok_or(Error::Incompatible(
            "no coefficients within the bounds can meet the constraints",
        ))?;
        let all = Self { start, equations, lasso: config.lasso, ..bounded };
        if config.auto && all.has_intercept && !all.has_free_intercept() {
            return Err(Error::Incompatible(
                "half_life \"auto\" moves the intercept to follow the level, so it must have no \
                 bound and be in no constraint",
            ));
        }
        Ok(Arc::new(all))
    }

    /// Those of a model of arrays, if it has any.
    pub fn of<T: Scalar>(settings: &Settings<'_, T>) -> Result<Option<Arc<Self>>, Error> {
        let config = settings.config()?;
        let bounds = || {
            let features = (0..config.shape.features).map(|feature| settings.bounds_of(feature));
            config.shape.intercept.then_some(UNBOUNDED).into_iter().chain(features).collect()
        };
        config.is_restricted().then(|| Self::new(&config, bounds(), Vec::new())).transpose()
    }

    /// Coefficients within the bounds that meet some equations, if there are any such. They are the
    /// bounded least squares fit of the equations themselves.
    fn solve(&self, equations: &[Vec<f64>]) -> Option<Vec<f64>> {
        if equations.is_empty() {
            return Some(self.start.clone());
        }
        let mut found = ActiveSet::default();
        let problem = &Problem::of_equations(equations, self.bounds.len());
        let is_met = |equation: &Vec<f64>, values: &[f64]| {
            let parts = || equation.iter().zip(values).map(|(factor, value)| factor * value);
            let miss = parts().sum::<f64>() - equation[values.len()];
            // A value that should be 0 has the rounding of the largest.
            let largest = values.iter().fold(0.0, |largest, value| value.abs().max(largest));
            let factors: f64 = equation[..values.len()].iter().map(|factor| factor.abs()).sum();
            miss.abs() <= MET * parts().map(f64::abs).sum::<f64>() + ROUNDING * largest * factors
        };
        let is_solved = found.solve(problem, 0, self, &mut FreeFit::default());
        let values = found.coefficients();
        (is_solved && equations.iter().all(|it| is_met(it, values))).then(|| values.to_vec())
    }
}

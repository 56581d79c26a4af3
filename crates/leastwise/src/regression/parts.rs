//! The plans of a regression that has horizons, or whose series are not its groups.
//!
//! Such a model is made of plain ones. The first has a group for each series, and turns a table's rows
//! into their lags. Each of the others has the fits at one horizon, with that horizon as its delay,
//! and takes some of those lags as columns of `x`.

use super::plan::{Part, Plan, key_columns};
use super::{Spec, TableError};

impl Plan {
    /// The plan of the series, and then that of each horizon. There are none for a plain model.
    pub fn parts(&self) -> Result<Vec<Self>, TableError> {
        if !self.spec.has_parts() {
            return Ok(Vec::new());
        }
        let specs: Vec<Spec> = self.spec.by_horizon().collect();
        let series = self.for_series(&specs);
        std::iter::once(series).chain(specs.into_iter().map(|spec| self.for_fits(spec))).collect()
    }

    /// The series have every lag that any horizon needs.
    fn for_series(&self, horizons: &[Spec]) -> Result<Self, TableError> {
        let mut lags = horizons[0].lags.clone();
        for spec in &horizons[1..] {
            for ((_, all), (_, more)) in lags.iter_mut().zip(&spec.lags) {
                more.iter().for_each(|lag| all.extend((!all.contains(lag)).then(|| lag.clone())));
            }
        }
        let Spec { y, time, period, weight, delay, horizon, .. } = &self.spec;
        // Horizons count from the latest targets, so those are read even if they have no lags.
        for target in y.iter().filter(|_| !horizon.is_empty()) {
            if lags.iter().all(|(name, _)| name != target) {
                lags.push((target.clone(), Vec::new()));
            }
        }
        let spec = Spec {
            by: self.spec.series_columns().to_vec(),
            time: time.clone(),
            period: *period,
            weight: weight.clone(),
            delay: *delay,
            lags,
            cov_type: Some("classical".into()),
            tried: self.spec.tried.clone(),
            ..Spec::new(y, &[])
        };
        let is_numeric =
            |name| key_columns(&self.spec).zip(&self.numeric_keys).any(|key| key == (name, &true));
        let numeric_keys = spec.by.iter().map(is_numeric).collect();
        let mut plan = Self::new(spec, self.time, self.zone.clone(), numeric_keys)?;
        plan.bridge_limits.clone_from(&self.bridge_limits);
        let (has_horizons, is_pooled) = (!horizon.is_empty(), self.spec.pools_series());
        Ok(plan.into_series(Part::Series { has_horizons, is_pooled }))
    }

    fn for_fits(&self, mut spec: Spec) -> Result<Self, TableError> {
        let names: Vec<String> = spec.lag_names().collect();
        spec.x.get_or_insert_default().extend(names.iter().cloned());
        spec.own_names.extend(names);
        spec.lags.clear();
        let horizon = spec.horizon.first().copied();
        let plan = Self::new(spec, self.time, self.zone.clone(), self.numeric_keys.clone());
        let mut plan = plan.map_err(|error| match (error, horizon) {
            (TableError::Usage(cause), Some(horizon)) => {
                TableError::Usage(format!("at horizon {horizon}, {cause}"))
            }
            (error, _) => error,
        })?;
        plan.part = Part::Fits { pools_series: self.spec.pools_series() };
        Ok(plan)
    }
}

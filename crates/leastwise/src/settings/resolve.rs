//! Turning settings as they are written into those of an engine, and back.

use leastwise_core::{Config, CovType, Decay, IMPLIED_COVERAGE, Scalar, Settings, Window};

use super::{Length, Spec};
use crate::table_error::TableError;

impl Spec {
    /// The settings of an [`Rls`](crate::Rls), apart from its ridge, prior, bounds and drift.
    ///
    /// ```
    /// use leastwise::{Settings, Spec};
    ///
    /// let config = Settings::<f64>::new(2).forgetting(0.9).config()?;
    /// assert_eq!(Spec::of(&config), Spec { forgetting: Some(0.9), ..Spec::default() });
    /// # Ok::<(), leastwise::Error>(())
    /// ```
    pub fn of(config: &Config) -> Self {
        #[rustfmt::skip]
        let Config {
            shape, decay, lasting_ridge, window, guard, withhold, auto, robust, coverage, cov_type,
            lasso, has_bounds: _, drifting: _, backend: _,
        } = *config;
        let half_life = if auto { Length::Auto } else { decay.half_life().into() };
        let is_from_forgetting = Decay::from_forgetting(decay.forgetting()) == Ok(decay);
        Self {
            forgetting: (decay.forgets() && is_from_forgetting).then(|| decay.forgetting()),
            half_life: (auto || (decay.forgets() && !is_from_forgetting)).then_some(half_life),
            window: window.map(Length::from),
            lasting_ridge,
            lasso,
            intercept: shape.intercept,
            // It is the window that has turned the guard off.
            guard: guard || window.is_some(),
            withhold,
            robust,
            coverage,
            cov_type: match cov_type {
                CovType::Classical => None,
                CovType::Hc => Some("hc".into()),
                CovType::Hac(_) => Some("hac".into()),
            },
            hac_lags: if let CovType::Hac(lags) = cov_type { Some(lags.into()) } else { None },
            ..Self::default()
        }
    }

    /// The inverse of [`Spec::of`], for a model of this size. A length that is a number counts
    /// steps, unless rows have `numeric_times`. The ridge, the prior, the bounds and the drift are
    /// left for the caller, who knows their shape and number type.
    ///
    /// ```
    /// use leastwise::{Rls, Spec, Window};
    ///
    /// let spec = Spec { window: Some(50.0.into()), ..Spec::default() };
    /// let model = Rls::<f64>::new(&spec.model_settings(3, 1, false)?.ridge(0.1))?;
    /// assert_eq!(model.config().window, Some(Window::Steps(50)));
    /// # Ok::<(), leastwise::TableError>(())
    /// ```
    ///
    /// # Errors
    /// If a length is not positive, or not a whole number of steps where it counts them.
    pub fn model_settings<'a, T: Scalar>(
        &self,
        features: usize,
        outputs: usize,
        numeric_times: bool,
    ) -> Result<Settings<'a, T>, TableError> {
        #[rustfmt::skip]
        let Self {
            forgetting, half_life, window, lasting_ridge, intercept, guard, withhold, robust, coverage,
            lasso, bounds: _, drift: _, ridge: _, prior: _, cov_type: _, hac_lags: _,
            y: _, x: _, by: _, time: _, weight: _, lags: _, delay: _, min_rows: _, batch_size: _,
            categorical: _, constraints: _, suffix: _, period: _, series: _, horizon: _,
            own_names: _, tried: _,
        } = *self;
        let mut settings = Settings::new(features)
            .outputs(outputs)
            .intercept(intercept)
            .lasting_ridge(lasting_ridge)
            .lasso(lasso)
            .guard(guard)
            .withhold(withhold)
            .robust(robust)
            .cov_type(self.measure_cov_type(numeric_times)?);
        if let Some(coverage) = coverage {
            settings = settings.coverage(coverage);
        }
        if let Some(forgetting) = forgetting {
            settings = settings.forgetting(forgetting);
        }
        match half_life {
            Some(Length::Auto) => settings = settings.auto_half_life(),
            Some(half_life) => settings = settings.half_life(half_life.value()),
            None => {}
        }
        if let Some(window) = window {
            settings = settings.window(window.measure("window", numeric_times)?);
        }
        Ok(settings)
    }

    /// Lends `run` those settings together with the bounds and the drift, which for arrays go by the
    /// features' numbers.
    ///
    /// # Errors
    /// As [`Spec::model_settings`], [`Spec::feature_bounds`] and [`Spec::feature_drift`].
    pub fn with_array_settings<T: Scalar, R>(
        &self,
        features: usize,
        outputs: usize,
        numeric_times: bool,
        run: impl FnOnce(Settings<'_, T>) -> R,
    ) -> Result<R, TableError> {
        let (bounds, drift) = (self.feature_bounds()?, self.feature_drift()?);
        let settings = self.model_settings(features, outputs, numeric_times)?;
        Ok(run(settings.bounds(&bounds).drift(&drift)))
    }

    /// The share of the targets that intervals hold, if they come from the model's own errors.
    pub fn coverage_in_effect(&self) -> Option<f64> {
        self.coverage.or(self.is_adaptive().then_some(IMPLIED_COVERAGE))
    }

    /// The name of the `cov_type` that is in effect, and its lags.
    pub(super) fn cov_type_in_effect(&self, numeric_times: bool) -> (&str, Option<Length>) {
        let horizon = self.horizon.last().filter(|_| self.cov_type.as_deref() == Some("hac"));
        let twice_the_horizon = horizon.map(|horizon| self.length_of(2 * horizon));
        let twice_the_delay = self.delay.and_then(|delay| match delay {
            _ if delay.value() == 0.0 => None,
            Length::Number(1.0) if !numeric_times => None,
            Length::Number(number) => Some(Length::Number(2.0 * number)),
            duration => Some(Length::Nanoseconds(2.0 * duration.value())),
        });
        let implies_hac =
            self.hac_lags.is_some() || (twice_the_delay.is_some() && !self.is_adaptive());
        let name =
            self.cov_type.as_deref().unwrap_or(if implies_hac { "hac" } else { "classical" });
        (name, self.hac_lags.or(twice_the_delay.filter(|_| name == "hac")).or(twice_the_horizon))
    }

    fn measure_cov_type(&self, numeric_times: bool) -> Result<CovType, TableError> {
        let refuse = |why: String| Err(TableError::Usage(why));
        // A delay that is wrong is reported as such, and not as the lags that follow from it.
        if let Some(delay) = self.delay.filter(|delay| delay.value() != 0.0) {
            delay.measure("delay", numeric_times)?;
        }
        let numeric_times = numeric_times && !(self.waits_for_steps() && self.hac_lags.is_none());
        match self.cov_type_in_effect(numeric_times) {
            ("classical", None) => Ok(CovType::Classical),
            ("hc", None) => Ok(CovType::Hc),
            ("hac", Some(lags)) if lags.value() == 0.0 => Ok(CovType::Hac(Window::Steps(0))),
            ("hac", Some(lags @ Length::Months(_))) => Ok(CovType::Hac(Window::Span(lags.value()))),
            ("hac", Some(lags)) => lags.measure("hac_lags", numeric_times).map(CovType::Hac),
            ("hac", None) => refuse(
                "cov_type \"hac\" needs hac_lags: how far apart errors are correlated".into(),
            ),
            (name @ ("classical" | "hc"), Some(_)) => {
                refuse(format!("hac_lags goes with cov_type \"hac\", not {name:?}"))
            }
            (name, _) => {
                refuse(format!("cov_type must be \"classical\", \"hc\" or \"hac\", not {name:?}"))
            }
        }
    }
}

//! Whether two models' settings are the same, and which of them may change.

use leastwise_core::Decay;

use super::{Change, Lag, Length, Setting, SettingValue, Spec};
use crate::table_error::TableError;

impl Spec {
    /// As [`Config::merges_exactly`](crate::Config::merges_exactly), for the settings that a table adds.
    pub(crate) fn merges_exactly(&self) -> bool {
        #[rustfmt::skip]
        let Self {
            lags, delay, batch_size,
            categorical: _, constraints: _, suffix: _, period: _, series: _, horizon: _,
            own_names: _, tried: _,
            y: _, x: _, by: _, time: _, weight: _, min_rows: _, ridge: _, prior: _, bounds: _, lasso: _,
            // The `Config` answers for these.
            forgetting: _, half_life: _, drift: _, window: _, lasting_ridge: _, intercept: _, guard: _,
            withhold: _, robust: _, coverage: _, cov_type: _, hac_lags: _,
        } = self;
        let looks_back = lags.iter().flat_map(|(_, lags)| lags).any(|lag| *lag != Lag::Rows(0));
        !looks_back
            && !self.has_open_levels()
            && delay.is_none()
            && *batch_size == 1
            && !self.has_parts()
    }

    /// Whether the two are alike in every [fixed](Change::Fixed) setting, however it is written.
    ///
    /// ```
    /// use leastwise::Spec;
    ///
    /// let halving = Spec { forgetting: Some(0.5), ..Spec::default() };
    /// assert!(halving.agrees_with(&Spec { half_life: Some(1.0.into()), ..Spec::default() }));
    /// assert!(!halving.agrees_with(&Spec::default()));
    /// ```
    pub fn agrees_with(&self, other: &Self) -> bool {
        let mut ours = self.canonical();
        let mut theirs = other.canonical();
        // Levels that are left to the rows could be any.
        for ((_, ours), (_, theirs)) in ours.categorical.iter_mut().zip(&mut theirs.categorical) {
            if ours.is_empty() || theirs.is_empty() {
                ours.clear();
                theirs.clear();
            }
        }
        let mut fixed = Self::SETTINGS.iter().filter(|setting| setting.change == Change::Fixed);
        fixed.all(|setting| ours.get(setting.name) == theirs.get(setting.name))
    }

    /// These settings of a model that may have rows, with a [free](Change::Free) one changed.
    pub(crate) fn changed(mut self, name: &str, value: SettingValue) -> Result<Self, TableError> {
        self.set(name, value)?;
        if Setting::named(name).is_some_and(|setting| setting.change == Change::Fixed) {
            return Err(TableError::Usage(format!("{name} is fixed once a model has been made")));
        }
        Ok(self)
    }

    /// The same settings, with those that can be written in several ways written in one.
    fn canonical(&self) -> Self {
        let mut spec = self.clone();
        if let Some(Length::Number(half_life)) = spec.half_life
            && let Ok(decay) = Decay::from_half_life(half_life)
        {
            spec.forgetting = Some(decay.forgetting());
            spec.half_life = None;
        }
        spec.forgetting.get_or_insert(1.0);
        // Earlier releases saved 24 hours as a day, and such a model must resume with either.
        let lengths = [&mut spec.half_life, &mut spec.window, &mut spec.delay, &mut spec.hac_lags];
        for length in lengths.into_iter().flatten().chain(spec.drift.iter_mut().map(|it| &mut it.1))
        {
            if let Length::Days(_) = length {
                *length = Length::Nanoseconds(length.value());
            }
        }
        spec.drift.sort_by(|a, b| a.0.cmp(&b.0));
        for values in [&mut spec.ridge, &mut spec.prior] {
            if values.iter().all(|&value| value == values[0]) {
                values.resize(1, 0.0);
            }
        }
        spec.series = Some(self.series_columns().to_vec());
        spec.guard &= spec.window.is_none();
        let (cov_type, hac_lags) = spec.cov_type_in_effect(self.time.is_some());
        (spec.cov_type, spec.hac_lags) = (Some(cov_type.to_owned()), hac_lags);
        spec.coverage = self.coverage_in_effect();
        spec
    }
}

//! What is asked of the coefficients, besides that they fit.

use std::sync::Arc;

use leastwise_core::UNBOUNDED;

use super::alarm::GuardAlarm;

/// The penalties that a tuner tries on one fit. Each target has an output for every pair of a ridge and
/// a lasso, and the lasso changes fastest.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tried {
    /// They ascend from the fit's own, which is not 0.
    pub(crate) ridges: Vec<f64>,
    /// None is 0.
    pub(crate) lassos: Vec<f64>,
    pub(crate) alarm: GuardAlarm,
}

impl Tried {
    /// The outputs of each target.
    pub(crate) fn copies(&self) -> usize {
        self.ridges.len().max(1) * self.lassos.len().max(1)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Restrictions {
    /// For each term.
    pub bounds: Vec<(f64, f64)>,
    pub lasso: f64,
    pub(super) has_intercept: bool,
    /// Each has a factor for every term, and then its constant. They are independent.
    pub equations: Vec<Vec<f64>>,
    /// Coefficients that meet them all, and are otherwise as near to 0 as they can be.
    pub(super) start: Vec<f64>,
    /// If the outputs take turns at several lassos, the restrictions with each.
    pub(super) with_lassos: Vec<Self>,
    /// If they take turns at several ridges, what each adds to the one before, in units of the first.
    pub added_ridges: Vec<f64>,
    pub alarm: GuardAlarm,
}

impl Restrictions {
    /// The same, for outputs that take turns at some penalties.
    pub fn trying(self: Arc<Self>, Tried { ridges, lassos, alarm }: &Tried) -> Arc<Self> {
        let with_lasso = |&lasso: &f64| Self { lasso, ..Self::clone(&self) };
        let added = |turn: usize| (ridges[turn] - ridges[turn.saturating_sub(1)]) / ridges[0];
        Arc::new(Self {
            with_lassos: lassos.iter().map(with_lasso).collect(),
            added_ridges: (0..ridges.len()).map(added).collect(),
            alarm: alarm.clone(),
            ..Arc::unwrap_or_clone(self)
        })
    }

    /// How many neighbouring outputs have the same target and ridge.
    pub fn lassos(&self) -> usize {
        self.with_lassos.len().max(1)
    }

    /// How many neighbouring outputs have the same target.
    pub fn copies(&self) -> usize {
        self.lassos() * self.added_ridges.len().max(1)
    }

    /// The corners that a free term lies between, on one side of 0 if the lasso weighs on it.
    #[inline(always)]
    pub(super) fn corners(&self, term: usize, is_negative: bool) -> (f64, f64) {
        let (low, high) = self.bounds[term];
        match is_negative {
            _ if !self.is_penalised(term) => (low, high),
            true => (low, high.min(0.0)),
            false => (low.max(0.0), high),
        }
    }

    /// Those of one output.
    #[inline(always)]
    pub fn of_output(&self, output: usize) -> &Self {
        output.checked_rem(self.with_lassos.len()).map_or(self, |turn| &self.with_lassos[turn])
    }

    /// Whether the lasso weighs on a term.
    #[inline(always)]
    pub(super) fn is_penalised(&self, term: usize) -> bool {
        self.lasso > 0.0 && term >= usize::from(self.has_intercept)
    }

    /// Whether a coefficient is at a bound, or at the lasso's corner.
    #[inline(always)]
    pub fn is_at_corner(&self, term: usize, value: f64) -> bool {
        let (low, high) = self.bounds[term];
        value == low || value == high || (value == 0.0 && self.is_penalised(term))
    }

    /// Whether nothing at all is asked of a term.
    pub(super) fn spares(&self, term: usize) -> bool {
        self.bounds[term] == UNBOUNDED
            && !self.is_penalised(term)
            && self.equations.iter().all(|equation| equation[term] == 0.0)
    }

    #[inline(always)]
    pub(super) fn has_free_intercept(&self) -> bool {
        self.has_intercept && self.spares(0)
    }

    /// Whether every slope may be 0.
    pub fn allows_mean(&self) -> bool {
        self.start.iter().all(|&value| value == 0.0)
    }
}

//! A group's latest values of the columns that have lags.

use leastwise_core::{StateVisitor, Window};

use crate::Lag;
use crate::model::Time;
use crate::regression::plan::Plan;

/// Rows from as far back as the longest lag can reach, or all so far.
#[derive(Clone, Default)]
pub(crate) struct LagHistory {
    /// One row after another, oldest first.
    values: Vec<f64>,
    /// The rows' times, if some lag is a duration.
    times: Vec<Time>,
}

/// Some further rows of the columns that have lags.
#[derive(Clone, Copy)]
pub(super) struct Latest<'a> {
    /// A column after another.
    pub values: &'a [f64],
    pub times: &'a [Time],
    pub rows: usize,
    /// The distance between columns.
    pub stride: usize,
}

impl LagHistory {
    /// Fills `features`, which is laid out like `latest`, with the lags of those rows, and keeps them.
    pub(super) fn advance(&mut self, plan: &Plan, latest: Latest<'_>, features: &mut [f64]) {
        let Latest { values, times, rows, stride } = latest;
        let width = plan.spec.lags.len();
        let known = self.values.len() / width;
        if plan.has_timed_lags {
            self.times.extend(times);
        }
        let mut features = features.chunks_mut(stride);
        for (column, (_, lags)) in plan.spec.lags.iter().enumerate() {
            let values = &values[column * stride..][..rows];
            // Rows are numbered from the oldest that is kept.
            let value = |row: Option<usize>| match row {
                Some(row) if row < known => self.values[row * width + column],
                Some(row) => values[row - known],
                None => f64::NAN,
            };
            for (lag, feature) in lags.iter().zip(&mut features) {
                let feature = &mut feature[..rows];
                match *lag {
                    Lag::Rows(lag) => {
                        let (earlier, later) = feature.split_at_mut(lag.min(rows));
                        for (row, lagged) in earlier.iter_mut().enumerate() {
                            *lagged = value((known + row).checked_sub(lag));
                        }
                        later.copy_from_slice(&values[..later.len()]);
                    }
                    Lag::Duration { length, .. } => {
                        let mut source = None;
                        for (lagged, time) in feature.iter_mut().zip(times) {
                            source = self.find(time.before(length), source.map(|row| row + 1));
                            *lagged = value(source);
                        }
                    }
                }
            }
        }
        let first = if plan.has_timed_lags { 0 } else { rows.saturating_sub(plan.depth) };
        for row in first..rows {
            self.values.extend((0..width).map(|column| values[column * stride + row]));
        }
        if self.values.len() > 2 * self.reach(plan) * width {
            self.trim(plan);
        }
    }

    /// The row at exactly this time, which in a regular series is the `likely` one.
    #[inline]
    fn find(&self, time: Time, likely: Option<usize>) -> Option<usize> {
        let is_at = |row: &usize| self.times.get(*row) == Some(&time);
        likely
            .filter(is_at)
            .or_else(|| Some(self.times.partition_point(|&other| other < time)).filter(is_at))
    }

    /// How many rows before the latest row its `lag` is, if there is such a row.
    pub fn distance(&self, lag: &Lag) -> Option<usize> {
        match *lag {
            Lag::Rows(rows) => Some(rows),
            Lag::Duration { length, .. } => {
                Some(self.times.len() - 1 - self.find(self.times.last()?.before(length), None)?)
            }
        }
    }

    /// How many of the latest rows this lag can still reach, from the latest row or a later one.
    pub fn reach_of(&self, lag: &Lag) -> usize {
        match (lag, self.times.last()) {
            (&Lag::Duration { length, .. }, Some(latest)) => {
                let mut earliest = latest.before(length);
                if let Window::Months(_) = length {
                    // Several days map to a short month's last, each from its start.
                    earliest = earliest.before(Window::Span(crate::settings::DAY));
                }
                self.times.len() - self.times.partition_point(|&time| time < earliest)
            }
            _ => lag.rows().unwrap_or(0),
        }
    }

    fn reach(&self, plan: &Plan) -> usize {
        let lags = plan.spec.lags.iter().flat_map(|(_, lags)| lags);
        match plan.has_timed_lags {
            true => lags.map(|lag| self.reach_of(lag)).max().unwrap_or(0),
            false => plan.depth,
        }
    }

    /// Sets a target's value in the row `back` rows before the latest, if it has lags that reach it.
    pub fn set_target(&mut self, plan: &Plan, target: usize, back: usize, value: f64) {
        let lags = &plan.spec.lags;
        let Some(start) = self.values.len().checked_sub((back + 1) * lags.len()) else { return };
        for (column, (name, _)) in lags.iter().enumerate() {
            if *name == plan.spec.y[target] {
                self.values[start + column] = value;
            }
        }
    }

    fn trim(&mut self, plan: &Plan) {
        let rows = self.reach(plan);
        self.values.drain(..self.values.len().saturating_sub(rows * plan.spec.lags.len()));
        self.times.drain(..self.times.len().saturating_sub(rows));
    }

    /// Visits the values, of which there may be at most `words`. Returns whether they are valid.
    pub fn visit(&mut self, plan: &Plan, visitor: &mut impl StateVisitor, words: usize) -> bool {
        self.trim(plan);
        let width = plan.spec.lags.len();
        let mut count = self.values.len() as u64;
        visitor.count(&mut count);
        if count > words as u64 || !count.is_multiple_of(width as u64) {
            return false;
        }
        self.values.resize(count as usize, 0.0);
        self.values.iter_mut().for_each(|value| visitor.real(value));
        if plan.has_timed_lags {
            self.times.resize(count as usize / width, Time::default());
        }
        self.times.iter_mut().all(|time| time.visit(visitor, true)) && self.times.is_sorted()
    }
}

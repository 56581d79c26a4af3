//! A queue as a whole: giving it other columns, and saving and loading it.

use leastwise_core::{Config, Real, Reshape, Scalar, Shape, StateVisitor};

use super::{Position, Queue, StoredRows};
use crate::model::clock::Clock;
use crate::model::time::Time;

impl<T: Scalar> Queue<T> {
    /// The same rows, of a model of the `old` shape, with other columns.
    pub(in crate::model) fn reshaped(&self, old: Shape, reshape: &Reshape<'_>) -> Self {
        let columns = reshape.columns(Shape { intercept: false, ..old });
        let values = self.rows.values.chunks_exact(self.width).flat_map(|row| {
            columns.clone().map(|column| column.map_or(T::zero(), |column| row[column]))
        });
        let (width, features) = (columns.clone().count(), reshape.features.len());
        let rows = StoredRows {
            values: values.collect(),
            weights: self.rows.weights.clone(),
            given_weights: self.rows.given_weights.clone(),
            steps: self.rows.steps.clone(),
            times: self.rows.times.clone(),
        };
        let (window, delay) = (self.window.clone(), self.delay.clone());
        Self { window, delay, rows, width, features, ..*self }
    }

    /// Visits the rows of the window, which take at most `words` words. Returns whether they are
    /// afterwards rows that it could hold.
    pub(in crate::model) fn visit_window(
        &mut self,
        visitor: &mut impl StateVisitor,
        words: usize,
        exact: bool,
        config: &Config,
        clock: &Clock,
    ) -> bool {
        self.drop_finished();
        let mut count = self.position.learned as u64;
        let mut left = self.position.oldest as u64;
        visitor.count(&mut count);
        visitor.count(&mut left);
        if left > count || count > (words / (self.width + 3)) as u64 {
            return false;
        }
        let rows = 0..count as usize;
        let length = rows.end.max(self.rows.steps.len());
        self.position = Position { rebuilt_at: 0, oldest: left as usize, learned: rows.end };
        self.rows.values.resize(length * self.width, T::zero());
        self.rows.weights.resize(length, T::Real::narrow(0.0));
        self.rows.steps.resize(length, 0);
        self.rows.times.resize(length, Time::default());
        let mut is_finite = true;
        for row in rows.clone() {
            self.rows.values[row * self.width..][..self.width]
                .iter_mut()
                .for_each(|value| visitor.scalar(value));
            visitor.scalar(&mut self.rows.weights[row]);
            visitor.count(&mut self.rows.steps[row]);
            is_finite &= self.rows.times[row].visit(visitor, exact);
        }
        let checked = self.unchecked(config, rows.clone()).check(config.backend);
        let is_valid = checked.is_ok();
        self.is_plain &=
            checked.is_ok_and(|all| rows.clone().all(|row| all.weight(row).widen() == 1.0));
        let stamps = rows.map(|row| self.stamp(row)).chain([clock.stamp()]);
        is_finite && is_valid && stamps.is_sorted_by(|a, b| a.leads_to(b) && a.time >= clock.start)
    }
}

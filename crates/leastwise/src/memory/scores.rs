//! The ridge regression from patterns to labels.

use leastwise_core::{Matrix, Settings};

use super::error::MemoryError;
use super::pattern::{Pattern, sum_of_squares};
use super::places::Memory;
use crate::{Rls, Rows};

/// Below this share of the patterns' summed squares, a ridge is too small for S to be used.
const FAINT_RIDGE: f64 = 1e-5;

impl Memory {
    /// q·S·PᵀWY, with W the patterns' weights and Y their one-hot labels: for each of
    /// [`Memory::labels`], what the ridge regression from patterns to labels predicts.
    ///
    /// ```
    /// # let mut memory = leastwise::Memory::default();
    /// memory.add_as(&[1.0, 0.0], "hall")?;
    /// memory.add_as(&[0.0, 1.0], "stairs")?;
    /// // The ridge is 30.
    /// assert!((memory.scores(&[1.0, 0.0])?[0] - 1.0 / 31.0).abs() < 1e-15);
    /// # Ok::<(), leastwise::MemoryError>(())
    /// ```
    ///
    /// # Errors
    /// As [`Memory::add`].
    pub fn scores(&mut self, pattern: &[f64]) -> Result<Vec<f64>, MemoryError> {
        let pattern = Pattern::new(pattern, self.dimension())?;
        let query: Vec<f64> = pattern.stored(self.settings.normalize)?.collect();
        if let Some(scores) = self.by_patterns(&query) {
            return Ok(scores);
        }
        let store = &self.store;
        let mut scores = vec![0.0; store.label_count()];
        if let Some(gram) = &mut self.gram {
            gram.catch_up(store, 1.0);
            let metric = gram.metric();
            let probe = metric.probe(&query, false, &mut self.workspace.chunks);
            for (slot, label) in store.ranked() {
                scores[label] += store.weight(slot) * probe.product(store.pattern(slot)).0;
            }
        }
        Ok(scores)
    }

    /// S·PᵀWY: for each component of a pattern, a coefficient for each of [`Memory::labels`].
    ///
    /// ```
    /// # let mut memory = leastwise::Memory::default();
    /// memory.add_as(&[1.0, 0.0], "hall")?;
    /// memory.add_as(&[0.0, 1.0], "stairs")?;
    /// assert!((memory.weights()[3] - 1.0 / 31.0).abs() < 1e-15);
    /// # Ok::<(), leastwise::MemoryError>(())
    /// ```
    pub fn weights(&mut self) -> Vec<f64> {
        let dimension = self.store.dimension;
        let labels = self.store.label_count();
        if self.has_faint_ridge() {
            let mut identity = vec![0.0; dimension * dimension];
            identity.iter_mut().step_by(dimension + 1).for_each(|one| *one = 1.0);
            if let Some(weights) = self.by_patterns(&identity) {
                return weights;
            }
        }
        let Some(gram) = &mut self.gram else { return Vec::new() };
        let store = &self.store;
        gram.catch_up(store, 1.0);
        let mut sums = vec![0.0; labels * dimension];
        for (slot, label) in store.ranked() {
            let sum = &mut sums[label * dimension..];
            let weight = store.weight(slot);
            sum.iter_mut().zip(store.pattern(slot)).for_each(|(sum, value)| *sum += weight * value);
        }
        let metric = gram.metric();
        let mut weights = vec![0.0; sums.len()];
        for (label, sum) in sums.chunks_exact(dimension).enumerate() {
            let probe = metric.probe(sum, false, &mut self.workspace.chunks);
            let column = weights[label..].iter_mut().step_by(labels);
            column.zip(probe.solved()).for_each(|(weight, value)| *weight = *value);
        }
        weights
    }

    /// With fewer patterns than components, S is 1/ρ in the directions that they leave out, and
    /// would magnify rounding errors as much.
    fn has_faint_ridge(&self) -> bool {
        let squares = || sum_of_squares(self.store.patterns(0..self.store.end()));
        self.len() < self.store.dimension && self.settings.ridge < FAINT_RIDGE * squares()
    }

    /// Where the ridge is faint, the scores of queries that lie one after another. They are also
    /// the coefficients of the ridge regression of a query on the patterns, which needs no S.
    fn by_patterns(&self, queries: &[f64]) -> Option<Vec<f64>> {
        self.has_faint_ridge().then_some(())?;
        let store = &self.store;
        let dimension = store.dimension;
        let count = queries.len() / dimension;
        let labels = store.label_count();
        let root = |slot| store.weight(slot).sqrt();
        let weighted = |slot| store.pattern(slot).iter().map(move |value| root(slot) * value);
        let x: Vec<f64> = store.occupied(store.end()).flat_map(weighted).collect();
        let rows = Rows::new(
            Matrix::column_major(&x, dimension, store.len()).ok()?,
            Matrix::column_major(queries, dimension, count).ok()?,
        );
        let settings = Settings::new(store.len()).outputs(count).intercept(false);
        let coef = Rls::new(&settings.ridge(self.settings.ridge)).ok()?.fit(rows).ok()?.coef();
        let mut scores = vec![0.0; count * labels];
        for ((slot, label), coef) in store.ranked().zip(coef.chunks_exact(count)) {
            let column = scores[label..].iter_mut().step_by(labels);
            column.zip(coef).for_each(|(score, coef)| *score += root(slot) * coef);
        }
        Some(scores)
    }
}

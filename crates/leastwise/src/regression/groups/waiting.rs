//! The rows that a delay holds back, as a model file has them: once for all of a group's targets.

use leastwise_core::{Error, Matrix, StateVisitor};

use super::models::{SharedModel, TargetModels};
use crate::model::{Clock, Time};
use crate::regression::plan::Plan;
use crate::regression::rows::gather::Gathered;

/// Oldest first.
#[derive(Default)]
pub(crate) struct WaitingRows {
    /// At the latest of them.
    clock: Clock,
    /// Each row's features and then its targets.
    values: Vec<f64>,
    weights: Vec<f64>,
    steps: Vec<u64>,
    times: Vec<Time>,
}

impl WaitingRows {
    /// Visits the waiting rows of some models, which take at most `words` words. Returns whether they are
    /// valid.
    pub fn visit(
        plan: &Plan,
        models: &mut TargetModels,
        visitor: &mut impl StateVisitor,
        words: usize,
    ) -> bool {
        let width = plan.shape().features + plan.shape().outputs;
        let mut rows = Self::of(plan, models);
        let is_loading = rows.steps.is_empty();
        let mut is_valid = rows.clock.visit(visitor, true);
        let mut count = rows.steps.len() as u64;
        visitor.count(&mut count);
        if count > (words / (width + 4)) as u64 {
            return false;
        }
        rows.resize(count as usize, width);
        rows.values.iter_mut().chain(&mut rows.weights).for_each(|value| visitor.real(value));
        rows.steps.iter_mut().for_each(|step| visitor.count(step));
        rows.times.iter_mut().for_each(|time| is_valid &= time.visit(visitor, true));
        is_valid && (!is_loading || rows.restore(plan, models).unwrap_or(false))
    }

    fn of(plan: &Plan, models: &TargetModels) -> Self {
        let features = plan.shape().features;
        let width = features + plan.shape().outputs;
        let first = &models.list[0].model;
        let mut rows = Self { clock: *first.arrivals(), ..Self::default() };
        (rows.steps, rows.times) = first.waiting().map(|stamp| (stamp.step, stamp.time)).unzip();
        rows.weights = first.waiting_weights().to_vec();
        rows.resize(rows.steps.len(), width);
        for shared in &models.list {
            let Some(batch) = shared.model.waiting_rows() else { continue };
            batch.x().copy_rows_to(&mut rows.values, width, 0);
            for (row, values) in rows.values.chunks_exact_mut(width).enumerate() {
                for (&target, value) in shared.targets.iter().zip(batch.y().row(row)) {
                    values[features + target] = value;
                }
            }
        }
        rows
    }

    fn resize(&mut self, count: usize, width: usize) {
        self.values.resize(count * width, 0.0);
        self.weights.resize(count, 0.0);
        self.steps.resize(count, 0);
        self.times.resize(count, Time::default());
    }

    /// Makes the rows wait again. Returns whether they follow on from the fits.
    fn restore(&self, plan: &Plan, models: &mut TargetModels) -> Result<bool, Error> {
        let shape = plan.shape();
        let count = self.weights.len();
        let columns = |first: usize, columns| {
            let values = self.values.get(first..).unwrap_or_default();
            Matrix::strided(values, count, columns, (shape.features + shape.outputs, 1))
        };
        let x = columns(0, shape.features)?;
        let rows = Gathered {
            x,
            named: x,
            offsets: &[],
            bridged: &[],
            y: columns(shape.features, shape.outputs)?,
            weights: Some(&self.weights),
            stepping: plan.stepping(&self.times),
        };
        let hold = &mut |shared: &mut SharedModel, own| {
            let rows = &rows.slice(own);
            shared
                .batch(rows, &mut Vec::new())
                .map(|batch| shared.model.hold(&batch, rows.stepping))
        };
        let mut stretches = models.split_at_gaps(rows.y, hold)?.filter(|_| count > 0);
        stretches.try_for_each(|(shared, own)| hold(shared, own))?;
        drop(stretches);
        Ok(models.list.iter().all(|shared| {
            let stamps = shared.model.waiting().map(|stamp| (stamp.step, stamp.time));
            shared.model.arrivals().stamp() == self.clock.stamp()
                && stamps.eq(self.steps.iter().copied().zip(self.times.iter().copied()))
        }))
    }
}

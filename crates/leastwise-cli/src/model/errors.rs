//! The one-step errors of a run, beside those of each group's running mean.

use leastwise::{Column, Results, Spec, Table};

use crate::failure::note;

pub struct OneStepErrors {
    /// For each group and target.
    means: Vec<RunningMean>,
    targets: Vec<Squares>,
}

#[derive(Clone, Copy, Default)]
struct RunningMean {
    weighted_sum: f64,
    weights: f64,
}

/// Weighted sums over the rows that both the model and the mean could predict.
#[derive(Clone, Copy, Default)]
struct Squares {
    weights: f64,
    model: f64,
    mean: f64,
}

/// A column that has been read as numbers.
pub fn numbers<'a>(table: &Table<'a>, name: &str) -> &'a [f64] {
    if let Ok(Column::Numbers(values)) = table.get(name) { values } else { &[] }
}

impl OneStepErrors {
    pub fn new(spec: &Spec) -> Self {
        Self { means: Vec::new(), targets: vec![Squares::default(); spec.y.len()] }
    }

    pub fn add(
        &mut self,
        spec: &Spec,
        table: &Table<'_>,
        groups: &[Option<usize>],
        results: &Results,
    ) {
        let count = spec.y.len();
        let most = groups.iter().flatten().max().map_or(0, |group| group + 1);
        self.means.resize(self.means.len().max(most * count), RunningMean::default());
        let weights = spec.weight.as_ref().map_or(&[][..], |name| numbers(table, name));
        for (target, (name, squares)) in spec.y.iter().zip(&mut self.targets).enumerate() {
            let errors = &results.columns[target * results.columns.len() / count + 1];
            for (row, ((y, error), group)) in
                numbers(table, name).iter().zip(errors).zip(groups).enumerate()
            {
                let weight = weights.get(row).copied().unwrap_or(1.0);
                let Some(group) = group.filter(|_| weight > 0.0 && !y.is_nan()) else { continue };
                let mean = &mut self.means[group * count + target];
                if mean.weights > 0.0 && !error.is_nan() {
                    squares.weights += weight;
                    squares.model += weight * error * error;
                    squares.mean += weight * (y - mean.weighted_sum / mean.weights).powi(2);
                }
                mean.weighted_sum += weight * y;
                mean.weights += weight;
            }
        }
    }

    /// For each target, the RMSE of the model and of the running mean.
    pub fn errors(&self) -> impl Iterator<Item = [f64; 2]> {
        self.targets
            .iter()
            .map(|squares| [squares.model, squares.mean].map(|sum| (sum / squares.weights).sqrt()))
    }

    pub fn tell(&self, spec: &Spec) {
        for (name, errors) in
            spec.y.iter().zip(self.errors()).filter(|(_, errors)| !errors[0].is_nan()).take(20)
        {
            let [model, mean] = errors.map(|error| significant(error, 4));
            note(format_args!(
                "{name}: one-step RMSE {model:?}, against {mean:?} for the running mean."
            ));
        }
    }
}

pub fn significant(value: f64, digits: usize) -> f64 {
    format!("{value:.0$e}", digits - 1).parse().unwrap_or(value)
}

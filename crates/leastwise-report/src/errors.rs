//! The one-step errors of a run, beside those of each group's running mean.

use std::borrow::Cow;

use leastwise::{Results, Spec, Table};

/// The weighted root mean square errors, over the rows that both the model and the running mean
/// could predict. They are NaN if there are none.
#[derive(Clone, Copy, Debug)]
pub struct Rmse {
    /// The model's.
    pub model: f64,
    /// That of the mean of the group's earlier targets.
    pub mean: f64,
}

/// Sums up the errors of each group and target.
///
/// ```
/// use leastwise::{Column, Regression, Spec, Table};
/// use leastwise_report::OneStepErrors;
///
/// let table = Table::new(2).with("y", Column::Numbers(&[1.0, 4.0]));
/// let mut model = Regression::new(Spec::new(&["y"], &[]))?;
/// let mut errors = OneStepErrors::new(model.spec());
/// let results = model.filter(&table, &[])?;
/// errors.add(model.spec(), &table, &model.groups_of(&table)?, &results);
/// assert_eq!(errors.of_target(0).mean, 3.0);
/// # Ok::<(), leastwise::TableError>(())
/// ```
pub struct OneStepErrors {
    targets: usize,
    /// For each group and target.
    sums: Vec<Sums>,
}

/// Weighted sums.
#[derive(Clone, Copy, Default)]
struct Sums {
    targets: f64,
    weights: f64,
    /// These are over the rows that both could predict.
    scored_weights: f64,
    model_squares: f64,
    mean_squares: f64,
}

/// A column that a model has accepted as numbers.
pub(crate) fn numbers<'a>(table: &Table<'a>, name: &str) -> Cow<'a, [f64]> {
    table.get(name).ok().and_then(|column| column.numbers()?.ok()).unwrap_or_default()
}

impl OneStepErrors {
    /// No errors yet.
    pub fn new(spec: &Spec) -> Self {
        Self { targets: spec.y.len(), sums: Vec::new() }
    }

    /// Adds the results of filtering `table`, whose rows are in `groups`.
    pub fn add(
        &mut self,
        spec: &Spec,
        table: &Table<'_>,
        groups: &[Option<usize>],
        results: &Results,
    ) {
        let most = groups.iter().flatten().max().map_or(0, |group| group + 1);
        self.sums.resize(self.sums.len().max(most * self.targets), Sums::default());
        let weights = spec.weight.as_ref().map(|name| numbers(table, name)).unwrap_or_default();
        for (target, name) in spec.y.iter().enumerate() {
            let errors = &results.columns[target * results.columns.len() / self.targets + 1];
            let actual = numbers(table, name);
            for (row, ((y, error), group)) in actual.iter().zip(errors).zip(groups).enumerate() {
                let weight = weights.get(row).copied().unwrap_or(1.0);
                let Some(group) = group.filter(|_| weight > 0.0 && !y.is_nan()) else { continue };
                let sums = &mut self.sums[group * self.targets + target];
                if sums.weights > 0.0 && !error.is_nan() {
                    sums.scored_weights += weight;
                    sums.model_squares += weight * error * error;
                    sums.mean_squares += weight * (y - sums.targets / sums.weights).powi(2);
                }
                sums.targets += weight * y;
                sums.weights += weight;
            }
        }
    }

    /// Over all the groups.
    pub fn of_target(&self, target: usize) -> Rmse {
        rmse(self.sums.iter().skip(target).step_by(self.targets))
    }

    pub(crate) fn of_group(&self, group: usize, target: usize) -> Rmse {
        rmse(self.sums.get(group * self.targets + target).into_iter())
    }
}

fn rmse<'a>(sums: impl Iterator<Item = &'a Sums> + Clone) -> Rmse {
    let total = |part: fn(&Sums) -> f64| sums.clone().map(part).sum::<f64>();
    let weights = total(|sums| sums.scored_weights);
    Rmse {
        model: (total(|sums| sums.model_squares) / weights).sqrt(),
        mean: (total(|sums| sums.mean_squares) / weights).sqrt(),
    }
}

//! The result columns of a call, and writing a model's output into them.

use std::ops::Range;

use leastwise_core::{Error, Outputs, Shape};

use super::constrained::{Fitted, fitted_stats};
use super::gather::Gathered;
use crate::model::{self, Withheld, make_null};
use crate::regression::TableError;
use crate::regression::constraints::Constraints;
use crate::regression::plan::Plan;
use crate::table_error::repeated;
use crate::trace::{check_room, zeroed_results};
use crate::{Names, Spec, Stat};

/// The most result columns. Their names alone take a hundred bytes each.
const MAX_RESULT_COLUMNS: usize = 1 << 20;

/// Named columns with a value for each row of a table, in its order. Null is NaN.
#[derive(Clone, Debug, Default)]
pub struct Results {
    /// For each target `<y>_pred`, from a filter `<y>_error`, and then the statistics' columns.
    pub names: Vec<String>,
    /// The values of each.
    pub columns: Vec<Vec<f64>>,
}

impl Results {
    /// The names of the columns for a model with these names and this shape.
    ///
    /// # Errors
    /// If two would be the same, or there would be more than 2²⁰.
    pub fn names_for(
        (names, shape): (&Names, Shape),
        has_errors: bool,
        stats: &[Stat],
    ) -> Result<Vec<String>, TableError> {
        let width = |stat: &Stat| match stat {
            Stat::Covariance => shape.outputs * (shape.terms() * (shape.terms() + 1) / 2),
            _ => stat.width(shape),
        };
        let count =
            (1 + usize::from(has_errors)) * shape.outputs + stats.iter().map(width).sum::<usize>();
        if count > MAX_RESULT_COLUMNS {
            return Err(TableError::Usage(format!(
                "these statistics would make {count} result columns, and the limit is \
                 {MAX_RESULT_COLUMNS}. Ask for fewer"
            )));
        }
        let (terms, plain) = (names.terms(shape), ["pred", "error"].map(String::from));
        let labels = stats.iter().flat_map(|stat| stat.labels(&terms));
        let labels: Vec<_> =
            plain.into_iter().take(1 + usize::from(has_errors)).chain(labels).collect();
        let columns: Vec<String> = (names.outputs(shape).iter())
            .flat_map(|target| labels.iter().map(move |label| format!("{target}_{label}")))
            .collect();
        match repeated(&columns) {
            Some(name) => {
                Err(TableError::Usage(format!("two result columns would be named {name:?}")))
            }
            None => Ok(columns),
        }
    }

    /// The names of the columns for a regression whose terms are known.
    ///
    /// ```
    /// use leastwise::{Results, Spec};
    ///
    /// let spec = Spec { suffix: "_fast".into(), ..Spec::new(&["y"], &["x"]) };
    /// assert_eq!(Results::names_of(&spec, true, &[])?, ["y_pred_fast", "y_error_fast"]);
    /// # Ok::<(), leastwise::TableError>(())
    /// ```
    ///
    /// # Errors
    /// As [`Results::names_for`], or if the regression cannot give one of the statistics.
    pub fn names_of(
        spec: &Spec,
        has_errors: bool,
        stats: &[Stat],
    ) -> Result<Vec<String>, TableError> {
        if !spec.constraints.is_empty()
            && stats.iter().any(|stat| matches!(stat, Stat::R2 | Stat::AdjR2))
        {
            return Err(TableError::Usage(
                "with constraints there is no R², since what is fitted is the target less the part \
                 that they fix. Ask for sigma"
                    .into(),
            ));
        }
        let names =
            Names { features: spec.features(), targets: spec.y.clone(), ..Names::default() };
        let shape = Shape {
            features: names.features.len(),
            outputs: spec.y.len(),
            intercept: spec.intercept,
        };
        let columns = Self::names_for((&names, shape), has_errors, stats)?;
        Ok(columns.into_iter().map(|name| name + &spec.suffix).collect())
    }

    /// The values of the column with this name.
    pub fn get(&self, name: &str) -> Option<&[f64]> {
        self.names.iter().position(|other| other == name).map(|index| &self.columns[index][..])
    }

    pub(crate) fn blank(names: Vec<String>, rows: usize) -> Result<Self, Error> {
        check_room::<f64>(rows.saturating_mul(names.len()))?;
        let columns = names.iter().map(|_| zeroed_results(rows)).collect::<Result<_, _>>()?;
        Ok(Self { names, columns })
    }

    pub(crate) fn slices(&mut self) -> Vec<&mut [f64]> {
        self.columns.iter_mut().map(Vec::as_mut_slice).collect()
    }
}

/// Where a model puts what it says about some rows, a row after another.
pub(crate) struct Readings<'a> {
    stats: &'a [Stat],
    /// Whether absurd predictions are withheld.
    pub withholds: bool,
    /// How many have been.
    pub withheld: u64,
    /// The shape of the model that has filled the lists.
    shape: Shape,
    predictions: Vec<f64>,
    determined: Vec<bool>,
    lists: Vec<Vec<f64>>,
    constraints: Option<&'a Constraints>,
    /// With constraints, what the model is asked for, and where it puts that.
    fitted_stats: Vec<Stat>,
    fitted_lists: Vec<Vec<f64>>,
}

impl<'a> Readings<'a> {
    pub fn new(plan: &'a Plan, stats: &'a [Stat]) -> Self {
        let constraints = plan.constraints.as_ref();
        let fitted_stats = constraints.map_or_else(Vec::new, |_| fitted_stats(stats));
        Self {
            constraints,
            fitted_lists: vec![Vec::new(); fitted_stats.len()],
            fitted_stats,
            stats,
            withholds: plan.config.withhold,
            withheld: 0,
            shape: Shape { features: 0, outputs: 0, intercept: false },
            predictions: Vec::new(),
            determined: Vec::new(),
            lists: vec![Vec::new(); stats.len()],
        }
    }

    /// The values that the statistics have for each row.
    pub fn width(&self, shape: Shape) -> usize {
        self.stats.iter().chain(&self.fitted_stats).map(|stat| stat.width(shape)).sum()
    }

    /// Has a model of this shape give its results for the rows.
    #[inline]
    pub fn fill(
        &mut self,
        rows: &Gathered<'_>,
        shape: Shape,
        give: impl FnOnce(model::Results<'_, '_, f64>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.shape = shape;
        self.predictions.resize(rows.len() * shape.outputs, 0.0);
        self.determined.resize(rows.len(), false);
        let (stats, lists) = match self.constraints {
            Some(_) => (&self.fitted_stats[..], &mut self.fitted_lists),
            None => (self.stats, &mut self.lists),
        };
        for (list, stat) in lists.iter_mut().zip(stats) {
            list.resize(list.len().max(rows.len() * stat.width(shape)), 0.0);
        }
        give(model::Results {
            out: Outputs { predictions: &mut self.predictions, determined: &mut self.determined },
            stats,
            lists: &mut lists.iter_mut().map(Vec::as_mut_slice).collect::<Vec<_>>(),
            withholds: self.withholds,
        })?;
        if !rows.offsets.is_empty() {
            self.restore(rows.offsets);
        }
        Ok(())
    }

    /// Turns the results for rows that had these offsets into those in the user's terms.
    fn restore(&mut self, offsets: &[f64]) {
        let fitted =
            Fitted { stats: &self.fitted_stats, lists: &self.fitted_lists, shape: self.shape };
        let outputs = self.shape.outputs;
        for (predictions, offset) in self.predictions.chunks_exact_mut(outputs).zip(offsets) {
            predictions.iter_mut().for_each(|prediction| *prediction += offset);
        }
        if let Some(constraints) = self.constraints {
            self.shape = Shape { outputs, ..constraints.named };
        }
        for (&stat, list) in self.stats.iter().zip(&mut self.lists) {
            let width = stat.width(self.shape);
            list.resize(offsets.len() * width, 0.0);
            for (row, (values, &offset)) in list.chunks_exact_mut(width).zip(offsets).enumerate() {
                match self.constraints {
                    Some(constraints) => constraints.restore(stat, fitted, row, offset, values),
                    None if offset.is_nan()
                        && matches!(stat, Stat::PredStd | Stat::Interval(_) | Stat::Leverage) =>
                    {
                        values.fill(f64::NAN);
                    }
                    None => {}
                }
            }
        }
    }

    /// The values of the statistic with this number, a row after another.
    pub fn list(&self, index: usize) -> &[f64] {
        &self.lists[index]
    }
}

/// The result columns, apart from the errors, from some row on. There are none in a fit.
pub(crate) struct Sink<'a, 'b> {
    pub columns: &'a mut [&'b mut [f64]],
    pub first: usize,
}

impl<'b> Sink<'_, 'b> {
    pub fn is_wanted(&self) -> bool {
        !self.columns.is_empty()
    }

    #[inline]
    pub fn skip(&mut self, rows: usize) -> Sink<'_, 'b> {
        Sink { columns: self.columns, first: self.first + rows }
    }

    /// Writes the readings of a model whose outputs are these of the targets.
    #[inline]
    pub fn write(&mut self, readings: &mut Readings<'_>, withheld: &[Withheld], targets: &[usize]) {
        let Readings { stats, shape, predictions, determined, lists, .. } = readings;
        make_null(&mut Outputs { predictions, determined }, withheld);
        readings.withheld += withheld.len() as u64;
        let each = 1 + stats.iter().map(|stat| stat.columns(shape.terms())).sum::<usize>();
        for (output, &target) in targets.iter().enumerate() {
            let columns = self.columns[target * each..].iter_mut();
            let mut columns = columns.map(|column| &mut column[self.first..][..determined.len()]);
            let mut next = || columns.next().unwrap_or_default();
            pick(predictions, output, shape.outputs, next());
            for (stat, values) in stats.iter().zip(&*lists) {
                let width = stat.width(*shape);
                stat.positions(*shape, output, |position| pick(values, position, width, next()));
            }
        }
    }

    pub fn write_nulls(&mut self, rows: Range<usize>) {
        self.columns
            .iter_mut()
            .for_each(|column| column[self.first..][rows.clone()].fill(f64::NAN));
    }
}

/// Copies one column out of rows that are `width` wide.
#[inline]
fn pick(rows: &[f64], column: usize, width: usize, to: &mut [f64]) {
    if width == 1 {
        to.copy_from_slice(&rows[..to.len()]);
    } else {
        to.iter_mut().zip(rows.chunks_exact(width)).for_each(|(to, row)| *to = row[column]);
    }
}

//! The result columns of a call, and writing a model's output into them.

use std::ops::Range;

use leastwise_core::{Error, Outputs, Shape};

use crate::model::{self, Withheld, make_null};
use crate::regression::TableError;
use crate::table_error::repeated;
use crate::trace::{check_room, zeroed_results};
use crate::{Names, Stat};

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
}

impl<'a> Readings<'a> {
    pub fn new(stats: &'a [Stat], withholds: bool) -> Self {
        Self {
            stats,
            withholds,
            withheld: 0,
            shape: Shape { features: 0, outputs: 0, intercept: false },
            predictions: Vec::new(),
            determined: Vec::new(),
            lists: vec![Vec::new(); stats.len()],
        }
    }

    /// The values that the statistics have for each row.
    pub fn width(&self, shape: Shape) -> usize {
        self.stats.iter().map(|stat| stat.width(shape)).sum()
    }

    /// Has a model of this shape give its results for so many rows.
    #[inline]
    pub fn fill(
        &mut self,
        rows: usize,
        shape: Shape,
        give: impl FnOnce(model::Results<'_, '_, f64>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.shape = shape;
        self.predictions.resize(rows * shape.outputs, 0.0);
        self.determined.resize(rows, false);
        for (list, stat) in self.lists.iter_mut().zip(self.stats) {
            list.resize(list.len().max(rows * stat.width(shape)), 0.0);
        }
        give(model::Results {
            out: Outputs { predictions: &mut self.predictions, determined: &mut self.determined },
            stats: self.stats,
            lists: &mut self.lists.iter_mut().map(Vec::as_mut_slice).collect::<Vec<_>>(),
            withholds: self.withholds,
        })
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

//! The result columns of a call, and writing a model's output into them.

use std::ops::Range;

use leastwise_core::{Outputs, Shape};

use super::TableError;
use crate::stats::Recorder;
use crate::table_error::repeated;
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

    pub(super) fn blank(names: Vec<String>, rows: usize) -> Self {
        Self { columns: names.iter().map(|_| vec![0.0; rows]).collect(), names }
    }

    pub(super) fn slices(&mut self) -> Vec<&mut [f64]> {
        self.columns.iter_mut().map(Vec::as_mut_slice).collect()
    }
}

/// Where a model puts what it says about a run of rows.
pub(super) struct Readings {
    predictions: Vec<f64>,
    determined: Vec<bool>,
    recorder: Option<Recorder<f64>>,
}

impl Readings {
    pub fn new(shape: Shape, stats: &[Stat]) -> Result<Self, TableError> {
        let recorder = Recorder::new(shape, stats)?;
        Ok(Self { predictions: Vec::new(), determined: Vec::new(), recorder })
    }

    #[inline]
    pub fn start(
        &mut self,
        rows: usize,
        outputs: usize,
    ) -> (Outputs<'_, f64>, Option<&mut Recorder<f64>>) {
        self.predictions.resize(rows * outputs, 0.0);
        self.determined.resize(rows, false);
        self.recorder.iter_mut().for_each(|recorder| recorder.restart(outputs));
        let (predictions, determined) = (&mut self.predictions[..], &mut self.determined[..]);
        (Outputs { predictions, determined }, self.recorder.as_mut())
    }
}

/// The result columns, apart from the errors, from some row on. There are none in a fit.
pub(super) struct Sink<'a, 'b> {
    pub columns: &'a mut [&'b mut [f64]],
    pub first: usize,
}

impl<'b> Sink<'_, 'b> {
    pub fn nothing() -> Self {
        Self { columns: &mut [], first: 0 }
    }

    pub fn is_wanted(&self) -> bool {
        !self.columns.is_empty()
    }

    #[inline]
    pub fn skip(&mut self, rows: usize) -> Sink<'_, 'b> {
        Sink { columns: self.columns, first: self.first + rows }
    }

    /// Writes the readings of a model of this `shape`, whose outputs are `targets` out of `all`.
    /// Its first `withheld` rows get no predictions.
    #[inline]
    pub fn write(
        &mut self,
        readings: &mut Readings,
        (shape, targets, all): (Shape, &[usize], usize),
        withheld: usize,
    ) {
        let (each, rows) = (self.columns.len() / all, readings.determined.len());
        for (output, &target) in targets.iter().enumerate() {
            let columns = self.columns[target * each..].iter_mut();
            let mut columns = columns.map(|column| &mut column[self.first..][..rows]);
            let predictions = columns.next().unwrap_or_default();
            pick(&readings.predictions, (output, shape.outputs), predictions);
            Outputs { predictions, determined: &mut readings.determined }.null_undetermined();
            predictions[..withheld].fill(f64::NAN);
            for (stat, values) in readings.recorder.iter().flat_map(Recorder::lists) {
                let is_prediction = matches!(stat, Stat::PredStd | Stat::Interval(_));
                stat.positions(shape, output, |position| {
                    let column = columns.next().unwrap_or_default();
                    pick(values, (position, stat.width(shape)), column);
                    column[..if is_prediction { withheld } else { 0 }].fill(f64::NAN);
                });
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
fn pick(rows: &[f64], (column, width): (usize, usize), to: &mut [f64]) {
    if width == 1 {
        to.copy_from_slice(rows);
    } else {
        to.iter_mut().zip(rows.chunks_exact(width)).for_each(|(to, row)| *to = row[column]);
    }
}

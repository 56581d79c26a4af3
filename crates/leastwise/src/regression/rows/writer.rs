//! Writing a model's output into the result columns of a call.

use std::cell::RefCell;
use std::ops::Range;

use leastwise_core::{Backend, Outputs, Shape};

use super::constrained::{Fitted, fitted_stats};
use super::gather::Gathered;
use crate::Stat;
use crate::model::{Answers, Withheld, make_null};
use crate::regression::plan::Plan;
use crate::stats::{ByRow, Predictions, StatSink, Tile, to_p_values};

/// So many predictions stay in the nearest cache while each target's are picked out, but at least so many rows are taken.
const PICKED_TOGETHER: usize = 1 << 12;
const FEWEST_PICKED: usize = 64;
/// A result column takes so many rows at a time. Fewer would each wait for memory.
const WRITTEN_TOGETHER: usize = 128;

/// What a model says about some rows, on its way to the result columns.
pub(crate) struct ResultWriter<'a> {
    pub stats: &'a [Stat],
    plan: &'a Plan,
    predictions: Predictions<f64>,
    /// If the rows have offsets, each statistic's values, a row after another. Otherwise those go
    /// straight to their columns.
    lists: Vec<Vec<f64>>,
    /// Where each statistic's columns begin among a target's, and then where the last one's end.
    starts: Vec<usize>,
    /// With constraints, what the model is asked for, and where it puts that.
    fitted_stats: Vec<Stat>,
    fitted_lists: Vec<Vec<f64>>,
}

impl<'a> ResultWriter<'a> {
    pub fn new(plan: &'a Plan, stats: &'a [Stat]) -> Self {
        let fitted_stats = plan.constraints.as_ref().map_or_else(Vec::new, |_| fitted_stats(stats));
        let mut starts = vec![1];
        for stat in stats {
            starts.push(starts[starts.len() - 1] + stat.columns(plan.named_shape().terms()));
        }
        Self {
            starts,
            plan,
            fitted_lists: vec![Vec::new(); fitted_stats.len()],
            fitted_stats,
            stats,
            predictions: Predictions::default(),
            lists: vec![Vec::new(); stats.len()],
        }
    }

    /// The values that the statistics have for each row.
    pub fn width(&self, shape: Shape) -> usize {
        self.stats.iter().chain(&self.fitted_stats).map(|stat| stat.width(shape)).sum()
    }

    /// The memory for what the model of some targets says of the rows.
    #[inline]
    pub fn room<'r, 'b, 'c>(
        &'r mut self,
        rows: &Gathered<'_>,
        place: Place<'r, 'b, 'c>,
    ) -> ResultRoom<'r, 'b, 'c> {
        let outputs = place.targets.len();
        let shape = Shape { outputs, ..self.plan.shape() };
        let columns = TargetColumns { place, shape, stats: self.stats, starts: &self.starts };
        let (stats, lists) = match self.plan.constraints {
            Some(_) => (&self.fitted_stats[..], &mut self.fitted_lists),
            None => (self.stats, &mut self.lists),
        };
        let has_offsets = !rows.offsets.is_empty();
        for (list, stat) in lists.iter_mut().zip(stats).filter(|_| has_offsets) {
            list.resize(list.len().max(rows.len() * stat.width(shape)), 0.0);
        }
        ResultRoom {
            out: self.predictions.resized(rows.len(), outputs),
            stats,
            lists: has_offsets.then_some(ByRow(lists)),
            columns,
            withholds: self.plan.config.withhold,
        }
    }

    /// Writes to the targets' columns what their model has left in the room, less what it has `withheld`.
    #[inline]
    pub fn write(&mut self, rows: &Gathered<'_>, place: Place<'_, '_, '_>, withheld: &[Withheld]) {
        let (outputs, has_offsets) = (place.targets.len(), !rows.offsets.is_empty());
        if has_offsets {
            self.restore(rows.offsets, outputs);
        }
        let Self { stats, starts, predictions, lists, plan, .. } = self;
        make_null(&mut predictions.resized(rows.len(), outputs), withheld);
        let shape = Shape { outputs, ..plan.named_shape() };
        let columns = TargetColumns { place, shape, stats, starts };
        let at_once = (PICKED_TOGETHER / outputs).max(FEWEST_PICKED);
        for (part, values) in predictions.values.chunks(at_once * outputs).enumerate() {
            for output in 0..outputs {
                columns.write(output, 0, |to| {
                    pick(
                        values,
                        output,
                        outputs,
                        &mut to[part * at_once..][..values.len() / outputs],
                    )
                });
            }
        }
        for (index, list) in lists.iter().enumerate().filter(|_| has_offsets) {
            let width = stats[index].width(shape);
            columns
                .for_each(index, |position, to| pick(list, position, width, &mut to[..rows.len()]));
        }
    }

    /// Turns the results for rows that had these offsets into those in the user's terms.
    fn restore(&mut self, offsets: &[f64], outputs: usize) {
        let shape = Shape { outputs, ..self.plan.shape() };
        let fitted = Fitted { stats: &self.fitted_stats, lists: &self.fitted_lists, shape };
        for (predictions, offset) in self.predictions.values.chunks_exact_mut(outputs).zip(offsets)
        {
            predictions.iter_mut().for_each(|prediction| *prediction += offset);
        }
        for (&stat, list) in self.stats.iter().zip(&mut self.lists) {
            let width = stat.width(Shape { outputs, ..self.plan.named_shape() });
            list.resize(offsets.len() * width, 0.0);
            for (row, (values, &offset)) in list.chunks_exact_mut(width).zip(offsets).enumerate() {
                match &self.plan.constraints {
                    Some(constraints) => constraints.restore(stat, fitted, row, offset, values),
                    None if offset.is_nan()
                        && matches!(stat, Stat::PredStd | Stat::Interval(_) | Stat::Leverage) =>
                    {
                        values.fill(f64::NAN);
                    }
                    None => {}
                }
            }
            if stat == Stat::P && self.plan.constraints.is_some() {
                let freedom = |place: usize| fitted.row(Stat::Freedom, place / width)[0];
                let freedoms: Vec<f64> = (0..list.len()).map(freedom).collect();
                to_p_values::<f64>(Backend::best(), list, &freedoms);
            }
        }
    }
}

/// Where the results go of a model whose outputs are some of the targets.
#[derive(Clone, Copy)]
pub(crate) struct Place<'a, 'b, 'c> {
    /// As [`Sink::columns`]. The models of a bank write to them in turn.
    pub columns: &'a RefCell<&'b mut [&'c mut [f64]]>,
    pub first: usize,
    pub targets: &'a [usize],
}

/// The memory for one model's [`Answers`].
pub(crate) struct ResultRoom<'a, 'b, 'c> {
    out: Outputs<'a, f64>,
    stats: &'a [Stat],
    /// The statistics go here if the rows have offsets, and otherwise to their columns.
    lists: Option<ByRow<'a, Vec<f64>>>,
    columns: TargetColumns<'a, 'b, 'c>,
    withholds: bool,
}

impl ResultRoom<'_, '_, '_> {
    #[inline]
    pub fn answers(&mut self) -> Answers<'_, '_, f64> {
        let Self { out: Outputs { predictions, determined }, stats, lists, columns, withholds } =
            self;
        let sink: &mut dyn StatSink = match lists {
            Some(lists) => lists,
            None => columns,
        };
        Answers {
            out: Outputs { predictions, determined },
            stats,
            sink: Some(sink),
            withholds: *withholds,
        }
    }
}

/// The columns of each statistic in a [`Place`].
struct TargetColumns<'a, 'b, 'c> {
    place: Place<'a, 'b, 'c>,
    shape: Shape,
    stats: &'a [Stat],
    /// As [`ResultWriter::starts`].
    starts: &'a [usize],
}

impl TargetColumns<'_, '_, '_> {
    /// Calls `write` with one of an output's columns.
    #[inline]
    fn write(&self, output: usize, column: usize, write: impl FnOnce(&mut [f64])) {
        let Place { columns, first, targets } = self.place;
        let each = self.starts[self.stats.len()];
        write(&mut columns.borrow_mut()[targets[output] * each + column][first..]);
    }

    /// Calls `write` with each column of a statistic, and its position among a row's values.
    #[inline]
    fn for_each(&self, stat: usize, mut write: impl FnMut(usize, &mut [f64])) {
        for output in 0..self.shape.outputs {
            let mut column = self.starts[stat];
            self.stats[stat].positions(self.shape, output, |position| {
                self.write(output, column, |to| write(position, to));
                column += 1;
            });
        }
    }
}

impl StatSink for TargetColumns<'_, '_, '_> {
    fn put(&mut self, stat: usize, first: usize, tile: Tile<'_>) {
        self.for_each(stat, |position, column| {
            column[first..][..tile.rows].copy_from_slice(tile.column(position));
        });
    }

    fn fewest_rows(&self) -> usize {
        WRITTEN_TOGETHER
    }
}

/// The result columns, apart from the errors, from some row on. There are none in a fit.
pub(crate) struct Sink<'a, 'b> {
    pub columns: &'a mut [&'b mut [f64]],
    pub first: usize,
}

impl<'b> Sink<'_, 'b> {
    #[inline]
    pub fn skip(&mut self, rows: usize) -> Sink<'_, 'b> {
        Sink { columns: self.columns, first: self.first + rows }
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

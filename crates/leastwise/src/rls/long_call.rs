//! Calls on any number of rows: `filter` and `fit`.

use std::ops::Range;

use leastwise_core::{Batch, Error, Outputs, Scalar};

use super::Rls;
use crate::model::{
    Answers, Model, RowMemory, Stepping, Stream, Withheld, Workspace, make_null, row_nanoseconds,
};
use crate::stats::ByRow;
use crate::trace::write_errors;
use crate::{Rows, Stat};

/// Where the results of consecutive rows go.
pub(super) struct Lists<'a, T> {
    /// The predictions, the errors and each statistic. There are none in a fit.
    pub values: Vec<&'a mut [T]>,
    /// One list, or none if predictions that are not determined are to be NaN.
    pub determined: Vec<&'a mut [bool]>,
}

impl<T> Lists<'_, T> {
    fn reborrow(&mut self) -> Lists<'_, T> {
        Lists {
            values: self.values.iter_mut().map(|list| &mut **list).collect(),
            determined: self.determined.iter_mut().map(|list| &mut **list).collect(),
        }
    }
}

impl<T: Scalar> RowMemory for Lists<'_, T> {
    fn cut(&mut self, rows: usize, total: usize) -> Self {
        Self { values: self.values.cut(rows, total), determined: self.determined.cut(rows, total) }
    }
}

/// A call's rows, with their sizes and times checked.
struct LongCall<'a, T: Scalar> {
    rows: Batch<'a, T>,
    stepping: Stepping<'a>,
    stats: &'a [Stat],
}

impl<T: Scalar> LongCall<'_, T> {
    /// Checks and learns some of the rows, and returns as [`Rls::carry_on`]. After an error, the model
    /// may have learned earlier ones.
    fn learn(
        &self,
        model: &mut Model<T>,
        part: Range<usize>,
        lists: Option<&mut Lists<'_, T>>,
        space: &mut Workspace<T>,
    ) -> Result<Vec<Withheld>, Error> {
        let Some(lists) = lists.filter(|lists| !lists.values.is_empty()) else {
            let rows = self.rows.slice(part.clone());
            let learned = model.learn(&rows, self.stepping.slice(part.clone()), None, space);
            return learned.map(|()| Vec::new()).map_err(|error| error.after_rows(part.start));
        };
        let shape = model.config().shape;
        let width = self.stats.iter().map(|stat| stat.width(shape)).sum();
        let mut rest = lists.reborrow();
        let mut flags = Vec::new();
        let mut withheld = Vec::new();
        let mut first = part.start;
        // Each piece is finished while it is still in the cache.
        while first < part.end {
            let ahead = self.stepping.slice(first..part.end);
            let length =
                model.arrivals().whole_steps(ahead, part.end - first, model.run_rows(width));
            let piece = first..first + length;
            let Lists { mut values, mut determined } = rest.cut(piece.len(), part.end - first);
            let [predictions, errors, lists @ ..] = &mut values[..] else { break };
            let gives_nulls = determined.is_empty();
            flags.resize(if gives_nulls { piece.len() } else { 0 }, false);
            let mut out =
                Outputs { predictions, determined: determined.pop().unwrap_or(&mut flags) };
            let rows = self.rows.slice(piece.clone());
            let all = out.slice(0..piece.len(), shape.outputs);
            let sink = &mut ByRow(lists);
            let withholds = model.config().withhold;
            let results = Answers { out: all, stats: self.stats, sink: Some(sink), withholds };
            let learned =
                model.learn(&rows, self.stepping.slice(piece.clone()), Some(results), space);
            learned.map_err(|error| error.after_rows(first))?;
            if gives_nulls {
                make_null(&mut out, &space.withheld);
            } else {
                withheld.extend(space.withheld.iter().map(|place| place.after_rows(first)));
            }
            write_errors(model.config().backend, rows.y(), out.predictions, errors);
            first = piece.end;
        }
        Ok(withheld)
    }
}

impl<T: Scalar> Rls<T> {
    /// Roughly the nanoseconds that one thread takes to learn a row or, with `stats`, to filter it.
    /// It is for cutting a long input into calls of some duration.
    pub fn row_nanoseconds(&self, stats: Option<&[Stat]>) -> f64 {
        row_nanoseconds(self.config(), stats)
    }

    /// Learns all the rows or none. Returns the predictions that are withheld, unless they are NaN.
    pub(super) fn carry_on(
        &mut self,
        rows: &Rows<'_, T>,
        stats: &[Stat],
        mut lists: Lists<'_, T>,
        afresh: bool,
    ) -> Result<Vec<Withheld>, Error> {
        let shape = self.shape();
        let (x, y) = rows.matrices(shape)?;
        let stepping = Stepping::new(rows.times, rows.batch_size, false)?;
        self.model.check_steps(stepping, x.rows(), afresh)?;
        stats.iter().try_for_each(|stat| stat.check::<T>(self.config()))?;
        // Checking a long input as it is learned saves a pass over memory, but a bad value must
        // then undo the rows before it. That pays only while a copy of the model is cheap beside
        // the rows.
        let is_long = x.rows() > 1024.max(4 * (x.columns() + self.model.window_rows()));
        let can_undo = is_long && x.rows() > 64 * shape.chunks::<T>() / (x.columns() + y.columns());
        let before = can_undo.then(|| self.model.clone());
        let mut rows = Batch::unchecked(self.config(), x, y, rows.weights)?;
        if !can_undo {
            rows = rows.check(self.config().backend)?;
        }
        if afresh {
            self.model.reset();
        }
        let call = LongCall { rows, stepping, stats };
        let stats = (!lists.values.is_empty()).then_some(stats);
        let learned =
            if is_long && self.threads.parts(x.rows() as f64 * self.row_nanoseconds(stats)) > 1 {
                let stream =
                    Stream { line: &stepping, rows: 0..x.rows(), stats, threads: self.threads };
                stream.run(&mut self.model, lists, |model, rows, lists| {
                    call.learn(model, rows, lists, &mut Workspace::new(shape))
                })
            } else {
                call.learn(&mut self.model, 0..x.rows(), Some(&mut lists), &mut self.space)
            };
        learned.inspect_err(|_| before.into_iter().for_each(|before| self.model = before))
    }
}

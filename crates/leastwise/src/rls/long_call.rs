//! Calls on any number of rows: `filter` and `fit`.

use std::ops::Range;

use leastwise_core::{Batch, Error, Matrix, Outputs, Scalar};

use super::clock::Stepping;
use super::model::{Model, Wanted, Workspace};
use super::stretches::{Output, Stream};
use super::{Rls, row_nanoseconds};
use crate::stats::Recorder;
use crate::trace::write_errors;
use crate::{Rows, Stat};

/// Results are finished in pieces of about this many values, which stay in the cache.
const PIECE_VALUES: usize = 1 << 14;

/// Where the results of consecutive rows go.
pub(super) struct Lists<'a, T> {
    /// The predictions, the errors and each statistic. There are none in a fit.
    pub values: Vec<&'a mut [T]>,
    /// One list, or none if predictions that are not determined are to be NaN.
    pub determined: Vec<&'a mut [bool]>,
}

impl<T: Scalar> Output for Lists<'_, T> {
    fn cut(&mut self, rows: usize, total: usize) -> Self {
        Self { values: self.values.cut(rows, total), determined: self.determined.cut(rows, total) }
    }
}

/// A call's rows, with their sizes and times checked.
struct Call<'a, T: Scalar> {
    x: Matrix<'a, T>,
    y: Matrix<'a, T>,
    weights: Option<&'a [T::Real]>,
    stepping: Stepping<'a>,
    stats: &'a [Stat],
}

impl<T: Scalar> Call<'_, T> {
    /// Checks and learns some of the rows. After an error, the model may have taken earlier ones.
    fn take(
        &self,
        model: &mut Model<T>,
        rows: Range<usize>,
        wanted: Wanted<'_, T>,
        space: &mut Workspace,
    ) -> Result<(), Error> {
        let data = (self.x.slice(rows.clone()), self.y.slice(rows.clone()));
        let weights = self.weights.map(|weights| &weights[rows.clone()]);
        let learned =
            model.check_and_run(data, weights, self.stepping.slice(rows.clone()), wanted, space);
        learned.map_err(|error| error.after_rows(rows.start))
    }

    fn take_all(
        &self,
        model: &mut Model<T>,
        rows: Range<usize>,
        lists: Option<&mut Lists<'_, T>>,
        space: &mut Workspace,
    ) -> Result<(), Error> {
        let shape = model.engine.config().shape;
        let Some(Lists { values, determined }) = lists else {
            return self.take(model, rows, Wanted::NOTHING, space);
        };
        let [predictions, errors, stats @ ..] = &mut values[..] else {
            return self.take(model, rows, Wanted::NOTHING, space);
        };
        let width = shape.outputs + self.stats.iter().map(|stat| stat.width(shape)).sum::<usize>();
        let length = Some(PIECE_VALUES / width)
            .filter(|&rows| rows > 512)
            .unwrap_or((32 * PIECE_VALUES / width).clamp(1, 512));
        let (mut recorder, mut flags) = (Recorder::new(shape, self.stats)?, Vec::new());
        for first in (0..rows.len()).step_by(length) {
            let piece = first..rows.len().min(first + length);
            let (place, given) = (
                first * shape.outputs..piece.end * shape.outputs,
                rows.start + first..rows.start + piece.end,
            );
            flags.resize(if determined.is_empty() { piece.len() } else { 0 }, false);
            let flagged =
                determined.first_mut().map_or(&mut flags[..], |all| &mut all[piece.clone()]);
            let out = Outputs { predictions: &mut predictions[place.clone()], determined: flagged };
            recorder.iter_mut().for_each(|recorder| recorder.restart(shape.outputs));
            self.take(
                model,
                given.clone(),
                Wanted { out: Some(out), recorder: recorder.as_mut() },
                space,
            )?;
            Outputs { predictions: &mut predictions[place.clone()], determined: &mut flags }
                .null_undetermined();
            write_errors(self.y.slice(given), &predictions[place.clone()], &mut errors[place]);
            for (list, (stat, values)) in
                stats.iter_mut().zip(recorder.iter().flat_map(Recorder::lists))
            {
                list[first * stat.width(shape)..][..values.len()].copy_from_slice(values);
            }
        }
        Ok(())
    }
}

impl<T: Scalar> Rls<T> {
    /// Roughly the nanoseconds that one thread takes to learn a row or, with `stats`, to filter it.
    /// It is for cutting a long input into calls of some duration.
    pub fn row_nanoseconds(&self, stats: Option<&[Stat]>) -> f64 {
        row_nanoseconds(self.config(), stats)
    }

    pub(super) fn carry_on(
        &mut self,
        rows: &Rows<'_, T>,
        stats: &[Stat],
        mut lists: Lists<'_, T>,
        afresh: bool,
    ) -> Result<(), Error> {
        let ((x, y), shape) = (rows.matrices(self.shape())?, self.shape());
        let stepping = Stepping::new(rows.times, rows.batch_size, false)?;
        self.model.check_steps(stepping, x.rows(), afresh)?;
        Recorder::<T>::new(shape, stats)?;
        // Checking a long input as it is learned saves a pass over memory, but a bad value must
        // then undo the rows before it. That pays only while a copy of the model is cheap beside
        // the rows.
        let is_long = x.rows() > 1024.max(4 * (x.columns() + self.model.window_rows()));
        let before = is_long.then(|| self.model.clone());
        if !is_long {
            Batch::new(self.config(), x, y, rows.weights)?;
        }
        if afresh {
            self.model.reset();
        }
        let call = Call { x, y, weights: rows.weights, stepping, stats };
        let stats = (!lists.values.is_empty()).then_some(stats);
        let learned =
            if is_long && self.threads.parts(x.rows() as f64 * self.row_nanoseconds(stats)) > 1 {
                let stream =
                    Stream { line: &stepping, rows: 0..x.rows(), stats, threads: self.threads };
                stream.run(&mut self.model, lists, |model, rows, lists| {
                    call.take_all(model, rows, lists, &mut Workspace::new::<T>(shape))
                })
            } else {
                call.take_all(&mut self.model, 0..x.rows(), Some(&mut lists), &mut self.space)
            };
        learned.inspect_err(|_| before.into_iter().for_each(|before| self.model = before))
    }
}

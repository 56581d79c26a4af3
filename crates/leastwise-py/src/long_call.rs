//! Calls on many rows. They release the GIL, and work in pieces so that they can answer Ctrl-C.

use std::ops::Range;
use std::time::{Duration, Instant};

use leastwise::{Error, Outputs, Rls, Rows, Stat, Trace};
use numpy::prelude::*;
use numpy::{PyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::arrays::{Data, Number, blank, matrix, null_undetermined};
use crate::table::interrupted;
use crate::value_error;

/// The multiply-adds in a piece: a few hundredths of a second's worth. Pieces are cut by work and
/// not by the clock, so that results are the same on every run.
const PIECE_WORK: usize = 1 << 30;
/// Few enough that a piece's results stay in the cache.
const PIECE_ROWS: usize = 1 << 13;
/// Below this many multiply-adds, getting the GIL back could take longer than the call.
const BRIEF: usize = 1 << 16;
const SIGNAL_CHECKS: Duration = Duration::from_millis(50);

/// Runs Python's signal handlers now and then, from a call that has released the GIL.
pub struct Signals(Instant);

impl Signals {
    pub fn new() -> Self {
        Self(Instant::now())
    }

    pub fn check(&mut self) -> PyResult<()> {
        if self.0.elapsed() > SIGNAL_CHECKS {
            Python::attach(|py| py.check_signals())?;
            self.0 = Instant::now();
        }
        Ok(())
    }
}

enum Stop {
    Refused(Error),
    /// A signal handler raised this, after so many rows.
    Interrupted(PyErr, usize),
}

/// Runs `work` on each piece of the rows, each of which costs `cost` multiply-adds.
fn in_pieces(
    py: Python<'_>,
    rows: usize,
    cost: usize,
    mut work: impl FnMut(Range<usize>) -> Result<(), Error> + Send,
) -> Result<(), Stop> {
    let length = piece_length(cost);
    let mut run = move || {
        let mut signals = Signals::new();
        for first in (0..rows.max(1)).step_by(length) {
            signals.check().map_err(|error| Stop::Interrupted(error, first))?;
            work(first..rows.min(first + length))
                .map_err(|error| Stop::Refused(error.after_rows(first)))?;
        }
        Ok(())
    };
    if rows.saturating_mul(cost) < BRIEF { run() } else { py.detach(run) }
}

fn piece_length(cost: usize) -> usize {
    let length = (PIECE_WORK / cost).clamp(1, PIECE_ROWS);
    // Whole blocks, where there are any.
    if length > 256 { length - length % 256 } else { length }
}

/// Roughly the multiply-adds that learning a row takes, counting a row outside the blocks as
/// several.
fn learning_cost<T: Number>(model: &Rls<T>, stats: Option<&[Stat]>) -> usize {
    let (config, terms) = (model.config(), model.shape().terms());
    let inverts = |stat: &Stat| matches!(stat, Stat::Stderr | Stat::T | Stat::P | Stat::Covariance);
    let repeats = match stats {
        Some(stats)
            if stats.iter().any(inverts) || (config.lasting_ridge && config.decay.forgets()) =>
        {
            8 * terms
        }
        Some(stats) if !stats.is_empty() || config.window.is_some() => 8,
        _ => 1,
    };
    (16 + terms * (terms + config.shape.outputs)) * repeats
}

/// Has `work` teach the model each piece. Bad data leaves the model as it was, and Ctrl-C leaves it
/// with the pieces so far.
fn learn<T: Number>(
    py: Python<'_>,
    model: &mut Rls<T>,
    (data, batch_size): (&Data<'_, T>, usize),
    cost: usize,
    mut work: impl FnMut(&mut Rls<T>, Rows<'_, T>, Range<usize>) -> Result<(), Error> + Send,
) -> PyResult<()> {
    let (rows, shape, total) = (data.rows()?.batch_size(batch_size), model.shape(), data.len());
    let before = (total > piece_length(cost)).then(|| model.clone());
    match in_pieces(py, total, cost, |piece| work(model, rows.slice(shape, piece.clone())?, piece))
    {
        Ok(()) => Ok(()),
        Err(Stop::Refused(error)) => {
            if let Some(before) = before {
                *model = before;
            }
            Err(value_error(error))
        }
        Err(Stop::Interrupted(error, done)) => Err(interrupted(py, error, done, total)),
    }
}

pub fn partial_fit<T: Number>(
    model: &mut Rls<T>,
    data: &Bound<'_, PyAny>,
    batch_size: usize,
) -> PyResult<()> {
    let cost = learning_cost(model, None);
    learn(data.py(), model, (&Data::new(data)?, batch_size), cost, |model, rows, _| {
        model.partial_fit(rows).map(|_| ())
    })
}

/// Returns the predictions, the errors and then each statistic, all flat.
pub fn filter<'py, T: Number>(
    model: &mut Rls<T>,
    data: &Bound<'py, PyAny>,
    batch_size: usize,
    stats: &[Stat],
) -> PyResult<Vec<Bound<'py, PyAny>>> {
    let (py, data, shape) = (data.py(), Data::new(data)?, model.shape());
    let widths: Vec<usize> =
        [shape.outputs; 2].into_iter().chain(stats.iter().map(|stat| stat.width(shape))).collect();
    let arrays = widths
        .iter()
        .map(|width| blank::<T>(py, data.len().saturating_mul(*width)))
        .collect::<PyResult<Vec<_>>>()?;
    let mut borrows: Vec<_> = arrays.iter().map(|array| array.readwrite()).collect();
    let mut lists =
        borrows.iter_mut().map(|array| array.as_slice_mut()).collect::<Result<Vec<_>, _>>()?;
    let cost = learning_cost(model, Some(stats));
    learn(py, model, (&data, batch_size), cost, |model, rows, piece| {
        let trace = model.filter_with(rows, stats)?;
        let results = [trace.prediction(), trace.error()]
            .into_iter()
            .chain(stats.iter().filter_map(|&stat| trace.stat(stat)));
        for (index, ((list, width), values)) in
            lists.iter_mut().zip(&widths).zip(results).enumerate()
        {
            let part = &mut list[piece.start * width..piece.end * width];
            part.copy_from_slice(values);
            if index < 2 {
                null_undetermined(part, trace.determined());
            }
        }
        Ok(())
    })?;
    Ok(arrays.iter().map(|array| array.as_any().clone()).collect())
}

/// Runs `call`, which cannot be cut into pieces, on all the rows.
pub fn at_once<T: Number, R: Send>(
    model: &mut Rls<T>,
    data: &Bound<'_, PyAny>,
    call: impl FnOnce(&mut Rls<T>, Rows<'_, T>) -> Result<R, Error> + Send,
) -> PyResult<R> {
    let (py, data) = (data.py(), Data::new(data)?);
    let (rows, work) = (data.rows()?, data.len().saturating_mul(learning_cost(model, Some(&[]))));
    if work < BRIEF { call(model, rows) } else { py.detach(|| call(model, rows)) }
        .map_err(value_error)
}

/// A step's errors, with NaN where there is no prediction.
pub fn errors<T: Number>(step: &Trace<T>) -> Vec<T> {
    let mut errors = step.error().to_vec();
    null_undetermined(&mut errors, step.determined());
    errors
}

/// The predictions, flat. With `nulls`, those that the fit does not determine are NaN.
pub fn predict<'py, T: Number>(
    model: &Rls<T>,
    x: &Bound<'py, PyAny>,
    nulls: bool,
) -> PyResult<Bound<'py, PyArray1<T>>> {
    let (py, x, shape) = (x.py(), x.extract::<PyReadonlyArray2<'py, T>>()?, model.shape());
    let (x, cost) = (matrix(&x)?, shape.terms() * shape.outputs);
    let array = blank::<T>(py, x.rows().saturating_mul(shape.outputs))?;
    let (mut borrow, mut flags) = (array.readwrite(), vec![false; x.rows().min(PIECE_ROWS)]);
    let values = borrow.as_slice_mut()?;
    let predicted = in_pieces(py, x.rows(), cost, |piece| {
        let (predictions, determined) = (
            &mut values[piece.start * shape.outputs..piece.end * shape.outputs],
            &mut flags[..piece.len()],
        );
        model.predict_into(x.slice(piece), Outputs { predictions, determined })?;
        if nulls {
            null_undetermined(predictions, determined);
        }
        Ok(())
    });
    match predicted {
        Ok(()) => Ok(array.clone()),
        Err(Stop::Refused(error)) => Err(value_error(error)),
        Err(Stop::Interrupted(error, _)) => Err(error),
    }
}

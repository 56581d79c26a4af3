//! Calls on many rows. They release the GIL, and work in pieces so that they can answer Ctrl-C.

use std::ops::Range;
use std::time::{Duration, Instant};

use leastwise::{Error, Matrix, Rls, Rows, Stat, Trace};
use numpy::PyReadonlyArray2;
use numpy::prelude::*;
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;

use crate::arrays::{Data, Features, Number, blank, blanks, check_room};
use crate::value_error;

/// The estimated nanoseconds of a piece. Pieces are cut by work and not by the clock, so that
/// results are the same on every run.
const PIECE: f64 = 2e8;
/// Below this many nanoseconds, getting the GIL back could take longer than the call.
const BRIEF: f64 = 1e4;
/// Few enough rows that their predictions stay in the cache.
const PREDICTED_ROWS: usize = 1 << 13;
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

/// Has Ctrl-C say how far the call had got. Other signals' errors pass as they are.
pub fn interrupted(py: Python<'_>, error: PyErr, done: usize, total: usize) -> PyErr {
    if error.is_instance_of::<PyKeyboardInterrupt>(py) {
        PyKeyboardInterrupt::new_err(format!(
            "the model has taken the first {done} of the {total} rows"
        ))
    } else {
        error
    }
}

enum Stop {
    Refused(Error),
    /// A signal handler raised this, after so many rows.
    Interrupted(PyErr, usize),
}

/// Runs `work` on each piece of the rows, which are `length` long and take `cost` nanoseconds a
/// row.
fn in_pieces(
    py: Python<'_>,
    (rows, length): (usize, usize),
    cost: f64,
    mut work: impl FnMut(Range<usize>) -> Result<(), Error> + Send,
) -> Result<(), Stop> {
    let mut run = move || {
        let mut signals = Signals::new();
        for first in (0..rows.max(1)).step_by(length) {
            signals.check().map_err(|error| Stop::Interrupted(error, first))?;
            work(first..rows.min(first + length))
                .map_err(|error| Stop::Refused(error.after_rows(first)))?;
        }
        Ok(())
    };
    if rows as f64 * cost < BRIEF { run() } else { py.detach(run) }
}

fn piece_length(cost: f64) -> usize {
    let length = ((PIECE / cost) as usize).max(1);
    // Whole blocks, where there are any.
    if length > 256 { length - length % 256 } else { length }
}

/// Has `work` teach the model each piece. Bad data leaves the model as it was, and Ctrl-C leaves it
/// with the pieces so far.
fn learn<T: Number>(
    py: Python<'_>,
    model: &mut Rls<T>,
    (data, batch_size): (&Data<'_, T>, usize),
    cost: f64,
    mut work: impl FnMut(&mut Rls<T>, Rows<'_, T>, Range<usize>) -> Result<(), Error> + Send,
) -> PyResult<()> {
    let (shape, total) = (model.shape(), data.len());
    let mut x = data.features()?;
    // Each piece's features take the place of these, which have only the right shape.
    let zero = [T::zero()];
    let shaped = Matrix::strided(&zero, total, data.x.shape()[1], (0, 0)).map_err(value_error)?;
    let rows = data.rows(shaped)?.batch_size(batch_size);
    let length = piece_length(cost).min(x.most_rows());
    let before = (total > length).then(|| model.clone());
    match in_pieces(py, (total, length), cost, |piece| {
        work(model, rows.slice(shape, piece.clone())?.with_features(x.rows(piece.clone())?), piece)
    }) {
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
    let cost = model.row_nanoseconds(None);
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
    check_room::<T>(&[data.len(), widths.iter().sum()])?;
    let lengths: Vec<_> = widths.iter().map(|width| data.len().saturating_mul(*width)).collect();
    let arrays = blanks::<T>(py, &lengths)?;
    let mut borrows: Vec<_> = arrays.iter().map(|array| array.readwrite()).collect();
    let mut lists =
        borrows.iter_mut().map(|array| array.as_slice_mut()).collect::<Result<Vec<_>, _>>()?;
    let cost = model.row_nanoseconds(Some(stats));
    learn(py, model, (&data, batch_size), cost, |model, rows, piece| {
        let parts = lists
            .iter_mut()
            .zip(&widths)
            .map(|(list, width)| &mut list[piece.start * width..piece.end * width]);
        model.filter_into(rows, stats, parts.collect())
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
    let mut x = data.features()?;
    let rows = data.rows(x.rows(0..data.len()).map_err(value_error)?)?;
    let work = data.len() as f64 * model.row_nanoseconds(Some(&[]));
    if work < BRIEF { call(model, rows) } else { py.detach(|| call(model, rows)) }
        .map_err(value_error)
}

/// A step's errors, with NaN where there is no prediction.
pub fn errors<T: Number>(step: &Trace<T>) -> Vec<T> {
    let mut errors = step.error().to_vec();
    step.make_null(&mut errors);
    errors
}

/// The predictions, flat, and how many are withheld. With `nulls`, those and any that the fit does
/// not determine are NaN.
pub fn predict<'py, T: Number>(
    model: &Rls<T>,
    x: &Bound<'py, PyAny>,
    nulls: bool,
) -> PyResult<(Bound<'py, PyAny>, usize)> {
    let (py, x, shape) = (x.py(), x.extract::<PyReadonlyArray2<'py, T>>()?, model.shape());
    let rows = x.shape()[0];
    let mut x = Features::new(&x)?;
    let cost = (shape.terms() * shape.outputs) as f64 / 4.0;
    let length = piece_length(cost).min(PREDICTED_ROWS).min(x.most_rows());
    let array = blank::<T>(py, rows.saturating_mul(shape.outputs))?;
    let mut borrow = array.readwrite();
    let mut withheld = 0;
    let values = borrow.as_slice_mut()?;
    let predicted = in_pieces(py, (rows, length), cost, |piece| {
        let predictions = &mut values[piece.start * shape.outputs..piece.end * shape.outputs];
        withheld += if nulls {
            model.predict_or_null(x.rows(piece)?, predictions)?
        } else {
            let trace = model.predict(x.rows(piece)?)?;
            predictions.copy_from_slice(trace.prediction());
            trace.withheld().len()
        };
        Ok(())
    });
    match predicted {
        Ok(()) => Ok((array.as_any().clone(), withheld)),
        Err(Stop::Refused(error)) => Err(value_error(error)),
        Err(Stop::Interrupted(error, _)) => Err(error),
    }
}

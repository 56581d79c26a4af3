//! What can be read from a model, as flat arrays.

use leastwise::{Error, Matrix, Real, Rls};
use numpy::prelude::*;
use numpy::{IntoPyArray, PyReadonlyArray1, PyUntypedArray};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use crate::arguments::interval_level;
use crate::arrays::{Number, blank, check_room};
use crate::blocks::dimensions;
use crate::long_call::read_rows;
use crate::value_error;

pub fn read<'py, T: Number>(
    py: Python<'py>,
    model: &Rls<T>,
    name: &str,
) -> PyResult<Bound<'py, PyAny>> {
    let numbers = |values: Vec<T>| values.into_pyarray(py).into_any();
    let reals = |values: Vec<f64>| values.into_pyarray(py).into_any();
    let shape = model.shape();
    Ok(match name {
        "coef" => numbers(model.coef()),
        "intercept" => numbers(model.intercept()),
        "covariance" => {
            check_room::<T>(&[shape.outputs, shape.terms(), shape.terms()])?;
            numbers(py.detach(|| model.covariance()))
        }
        "inverse_gram" => {
            check_room::<T>(&[shape.terms(), shape.terms()])?;
            numbers(py.detach(|| model.inverse_gram()))
        }
        "stderr" => reals(py.detach(|| model.stderr())),
        "intercept_stderr" => reals(py.detach(|| model.intercept_stderr())),
        "sigma" => reals(model.sigma()),
        "r2" => reals(model.r2()),
        "undetermined" => model.undetermined().into_pyarray(py).into_any(),
        "held" => model.held().into_pyarray(py).into_any(),
        "n_rows" => model.n_rows().into_bound_py_any(py)?,
        "withheld" => {
            let counts = model.withheld().into_iter().map(|count| count as i64);
            counts.collect::<Vec<_>>().into_pyarray(py).into_any()
        }
        "guard_actions" => model.guard_actions().into_bound_py_any(py)?,
        "summary" => py.detach(|| model.summary().to_string()).into_bound_py_any(py)?,
        _ => return Err(value_error(format_args!("a model has no {name:?}"))),
    })
}

/// A flat array of `width` values for each row of `x`, which `fill` writes a piece at a time.
fn per_row<'py, T: Number, V: Number>(
    x: &Bound<'py, PyUntypedArray>,
    width: usize,
    cost: f64,
    mut fill: impl FnMut(Matrix<'_, T>, &mut [V]) -> Result<(), Error> + Send,
) -> PyResult<Bound<'py, PyAny>> {
    let [rows, _] = dimensions(x);
    check_room::<V>(&[rows, width])?;
    let array = blank::<V>(x.py(), rows * width)?;
    let mut borrow = array.readwrite();
    let values = borrow.as_slice_mut()?;
    read_rows(x, cost, |x, piece| fill(x, &mut values[piece.start * width..piece.end * width]))?;
    Ok(array.as_any().clone())
}

/// Roughly the nanoseconds that a row's leverage takes.
fn leverage_cost<T: Number>(model: &Rls<T>) -> f64 {
    20.0 + model.shape().terms().pow(2) as f64 / 4.0
}

/// The predictions, and how many are withheld. With `nulls`, those and any that the fit does not
/// determine are NaN.
pub fn predict<'py, T: Number>(
    model: &Rls<T>,
    x: &Bound<'py, PyUntypedArray>,
    nulls: bool,
) -> PyResult<(Bound<'py, PyAny>, usize)> {
    let shape = model.shape();
    let cost = (shape.terms() * shape.outputs) as f64 / 4.0;
    let mut withheld = 0;
    let predictions = per_row(x, shape.outputs, cost, |x, predictions| {
        withheld += if nulls {
            model.predict_or_null(x, predictions)?
        } else {
            let trace = model.predict(x)?;
            predictions.copy_from_slice(trace.prediction());
            trace.withheld().len()
        };
        Ok(())
    })?;
    Ok((predictions, withheld))
}

pub fn predict_std<'py, T: Number>(
    model: &Rls<T>,
    x: &Bound<'py, PyUntypedArray>,
) -> PyResult<Bound<'py, PyAny>> {
    per_row(x, model.shape().outputs, leverage_cost(model), |x: Matrix<'_, T>, stds| {
        model.predict_std(x).map(|found| stds.copy_from_slice(&found))
    })
}

/// The low and the high end of each interval in turn.
pub fn predict_interval<'py, T: Number + Real>(
    model: &Rls<T>,
    x: &Bound<'py, PyUntypedArray>,
    level: Option<f64>,
) -> PyResult<Bound<'py, PyAny>> {
    let level = interval_level(level, model.config().coverage);
    per_row(x, 2 * model.shape().outputs, leverage_cost(model), |x: Matrix<'_, T>, ends| {
        let (lows, highs) = model.predict_interval(x, level)?;
        let found = lows.into_iter().zip(highs).flat_map(<[T; 2]>::from);
        ends.iter_mut().zip(found).for_each(|(end, value)| *end = value);
        Ok(())
    })
}

pub fn leverage<'py, T: Number>(
    model: &Rls<T>,
    x: &Bound<'py, PyUntypedArray>,
) -> PyResult<Bound<'py, PyAny>> {
    per_row(x, 1, leverage_cost(model), |x: Matrix<'_, T>, leverages| {
        model.leverage(x).map(|found| leverages.copy_from_slice(&found))
    })
}

pub fn gain<'py, T: Number>(
    model: &Rls<T>,
    x: &Bound<'py, PyUntypedArray>,
    weights: Option<&Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    let weights: Option<PyReadonlyArray1<'py, T::Real>> =
        weights.map(|weights| weights.extract()).transpose()?;
    let weights = weights.as_ref().map(|weights| weights.as_slice()).transpose()?;
    let shape = model.shape();
    let [rows, columns] = dimensions(x);
    Error::expect("columns in X", shape.features, columns).map_err(value_error)?;
    check_room::<T>(&[rows, shape.terms()])?;
    let array = blank::<T>(x.py(), rows * shape.terms())?;
    let mut borrow = array.readwrite();
    let gain = borrow.as_slice_mut()?;
    let features = &mut gain[usize::from(shape.intercept) * rows..];
    read_rows(x, columns.max(1) as f64, |x, piece| {
        for column in 0..columns {
            let values = &mut features[column * rows..][piece.clone()];
            values.iter_mut().enumerate().for_each(|(row, value)| *value = x.get(row, column));
        }
        Ok(())
    })?;
    x.py().detach(|| model.gain_in_place(gain, weights)).map_err(value_error)?;
    Ok(array.as_any().clone())
}

/// `normals` has as many values as the draw needs.
pub fn sample<'py, T: Number>(
    model: &Rls<T>,
    scale: f64,
    normals: &PyReadonlyArray1<'py, f64>,
) -> PyResult<Bound<'py, PyAny>> {
    let mut values = normals.as_slice()?.iter().copied();
    let drawn = model.sample(scale, || values.next().unwrap_or(f64::NAN)).map_err(value_error)?;
    Ok(drawn.into_pyarray(normals.py()).into_any())
}

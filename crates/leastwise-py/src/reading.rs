//! What can be read from a model, as flat arrays.

use leastwise::{Real, Rls};
use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use crate::arrays::{Number, check_room, matrix};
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

pub fn gain<'py, T: Number>(
    model: &Rls<T>,
    x: &Bound<'py, PyAny>,
    weights: Option<&Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, x) = (x.py(), x.extract::<PyReadonlyArray2<'py, T>>()?);
    let weights =
        weights.map(|weights| weights.extract::<PyReadonlyArray1<'py, T::Real>>()).transpose()?;
    let (x, weights) =
        (matrix(&x)?, weights.as_ref().map(|weights| weights.as_slice()).transpose()?);
    check_room::<T>(&[x.rows(), model.shape().terms()])?;
    Ok(py.detach(|| model.gain(x, weights)).map_err(value_error)?.into_pyarray(py).into_any())
}

pub fn predict_std<'py, T: Number>(
    model: &Rls<T>,
    x: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, x) = (x.py(), x.extract::<PyReadonlyArray2<'py, T>>()?);
    let x = matrix(&x)?;
    check_room::<f64>(&[x.rows(), model.shape().outputs])?;
    Ok(py.detach(|| model.predict_std(x)).map_err(value_error)?.into_pyarray(py).into_any())
}

pub fn predict_interval<'py, T: Number + Real>(
    model: &Rls<T>,
    x: &Bound<'py, PyAny>,
    level: f64,
) -> PyResult<[Bound<'py, PyAny>; 2]> {
    let (py, x) = (x.py(), x.extract::<PyReadonlyArray2<'py, T>>()?);
    let x = matrix(&x)?;
    // The two ends, and the predictions and SDs that they come from.
    check_room::<f64>(&[4, x.rows(), model.shape().outputs])?;
    let (low, high) = py.detach(|| model.predict_interval(x, level)).map_err(value_error)?;
    Ok([low, high].map(|ends| ends.into_pyarray(py).into_any()))
}

pub fn leverage<'py, T: Number>(
    model: &Rls<T>,
    x: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, x) = (x.py(), x.extract::<PyReadonlyArray2<'py, T>>()?);
    let x = matrix(&x)?;
    Ok(py.detach(|| model.leverage(x)).map_err(value_error)?.into_pyarray(py).into_any())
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

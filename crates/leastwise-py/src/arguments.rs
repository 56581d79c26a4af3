//! Reading the small arguments that many calls share, with messages that name them.

use leastwise::{Stat, Threads};
use pyo3::exceptions::{PyOverflowError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt, PyString};

use crate::value_error;

/// Something of the Python package's, which is imported when it is first needed.
macro_rules! python {
    ($py:expr, $module:literal, $name:literal) => {{
        static ITEM: pyo3::sync::PyOnceLock<Py<PyAny>> = pyo3::sync::PyOnceLock::new();
        ITEM.import($py, $module, $name)?
    }};
}
pub(crate) use python;

/// The error for a `value` of `name` that is not what was `expected`.
pub fn mistyped(name: &str, expected: &str, value: &Bound<'_, PyAny>) -> PyErr {
    PyTypeError::new_err(format!("{name} must be {expected}, not {value:?}"))
}

/// The value, if it is a real number.
pub fn real(value: &Bound<'_, PyAny>) -> PyResult<Option<f64>> {
    // Asking an abstract class is slow, so it comes last.
    let is_real = value.is_instance_of::<PyFloat>()
        || value.is_instance_of::<PyInt>()
        || value.is_instance(python!(value.py(), "numbers", "Real"))?;
    is_real.then(|| value.extract()).transpose()
}

/// The value, which must be a whole number of at least `least`.
#[pyfunction]
pub fn whole(name: &str, value: &Bound<'_, PyAny>, least: u64) -> PyResult<u64> {
    match value.extract::<i64>() {
        Ok(number) if number >= least as i64 => Ok(number as u64),
        Err(error) if !error.is_instance_of::<PyOverflowError>(value.py()) => {
            Err(mistyped(name, "a whole number", value))
        }
        _ => Err(value_error(format_args!(
            "{name} must be at least {least} and under 2**63, not {value}"
        ))),
    }
}

/// `None` stands for all cores.
pub fn threads(count: &Bound<'_, PyAny>) -> PyResult<Threads> {
    if count.is_none() {
        return Ok(Threads::default());
    }
    Ok(Threads::new(whole("threads", count, 1)?.try_into().unwrap_or(usize::MAX)))
}

/// One name or any number of them, as a list that has each once.
#[pyfunction]
pub fn stat_names(stats: &Bound<'_, PyAny>) -> PyResult<Vec<String>> {
    if let Ok(name) = stats.cast::<PyString>() {
        return Ok(vec![name.to_str()?.to_owned()]);
    }
    let mut names = Vec::new();
    for name in stats.try_iter()? {
        let name = name?;
        let name = name.extract().map_err(|_| mistyped("each of stats", "a name", &name))?;
        if !names.contains(&name) {
            names.push(name);
        }
    }
    Ok(names)
}

/// The level that was asked for, or else the one that goes with a model's `coverage`.
pub fn interval_level(level: Option<f64>, coverage: Option<f64>) -> f64 {
    level.or(coverage).unwrap_or(0.95)
}

/// The statistics with these names. `level` is that of an interval.
pub fn stats(names: &[String], level: f64) -> PyResult<Vec<Stat>> {
    let stat = |name: &String| {
        Stat::named(name, level).ok_or_else(|| {
            let known = Stat::NAMES.join(", ");
            value_error(format_args!("there is no statistic {name:?}; choose among {known}"))
        })
    };
    names.iter().map(stat).collect()
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(whole, module)?)?;
    module.add_function(wrap_pyfunction!(stat_names, module)?)
}

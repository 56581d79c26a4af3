//! The native part of the `leastwise` Python package. It reads plain arrays and arguments as they
//! are, and has `python/leastwise` convert any others.

mod arguments;
mod arrays;
mod arrow;
mod blocks;
mod data;
mod event;
mod layout;
mod long_call;
mod memory;
mod model;
mod reading;
mod regression;
mod report;
mod row;
mod settings;
mod spec;
mod table;

use leastwise::{Cusum, FileError, Kind, TableError};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// Evaluates `$body` with the model of whichever number type.
macro_rules! with_any {
    ($any:expr, $model:ident => $body:expr) => {
        match $any {
            leastwise::AnyRls::F64($model) => $body,
            leastwise::AnyRls::F32($model) => $body,
            leastwise::AnyRls::Complex64($model) => $body,
            leastwise::AnyRls::Complex32($model) => $body,
        }
    };
}
use with_any;

fn value_error(error: impl ToString) -> PyErr {
    PyValueError::new_err(error.to_string())
}

/// A `ValueError` whose `row` is the one that it is about, or `None`.
fn table_error(error: TableError) -> PyErr {
    let raised = value_error(&error);
    Python::attach(|py| raised.value(py).setattr("row", error.row())).err().unwrap_or(raised)
}

fn file_error(path: &std::path::Path, error: FileError) -> PyErr {
    match error {
        FileError::Io(error) => {
            std::io::Error::new(error.kind(), format!("{}: {error}", path.display())).into()
        }
        error => value_error(format_args!("{}: {error}", path.display())),
    }
}

/// The five lists of a CUSUM test of one output's recursive residuals.
#[pyfunction]
fn cusum<'py>(
    residuals: PyReadonlyArray1<'py, f64>,
    level: f64,
) -> PyResult<[Bound<'py, PyArray1<f64>>; 5]> {
    let test = Cusum::new(residuals.as_array().iter().copied(), level).map_err(value_error)?;
    let lists = [test.cusum, test.bound, test.squares, test.squares_low, test.squares_high];
    Ok(lists.map(|list| list.into_pyarray(residuals.py())))
}

/// The name of the kind of model in a file, and the file's contents.
#[pyfunction]
fn read_model(py: Python<'_>, path: std::path::PathBuf) -> PyResult<(String, Vec<u8>)> {
    let (kind, contents) =
        py.detach(|| Kind::read(&path)).map_err(|error| file_error(&path, error))?;
    Ok((format!("{kind:?}"), contents))
}

/// The plain spellings of group keys.
#[pyfunction]
fn plain_keys(keys: Vec<Option<String>>) -> Vec<Option<String>> {
    keys.into_iter().map(|key| key.map(|text| leastwise::plain_key(&text).into_owned())).collect()
}

/// Runs the `leastwise` command, and ends the process.
#[cfg(feature = "command")]
#[pyfunction]
fn run_command(arguments: Vec<std::ffi::OsString>) {
    leastwise_cli::main(&arguments)
}

// `row::values` is sound only under the GIL, so a free-threaded Python must turn it on.
#[pymodule(name = "_native", gil_used = true)]
fn native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("LARGE_RESULT", arrays::LARGE_RESULT)?;
    module.add_function(wrap_pyfunction!(cusum, module)?)?;
    module.add_function(wrap_pyfunction!(read_model, module)?)?;
    module.add_function(wrap_pyfunction!(plain_keys, module)?)?;
    module.add_function(wrap_pyfunction!(spec::settings_table, module)?)?;
    module.add_class::<settings::Arguments>()?;
    module.add_function(wrap_pyfunction!(report::report_page, module)?)?;
    module.add_function(wrap_pyfunction!(report::save_page, module)?)?;
    module.add_function(wrap_pyfunction!(event::learn_event, module)?)?;
    module.add_function(wrap_pyfunction!(event::predict_event, module)?)?;
    #[cfg(feature = "command")]
    module.add_function(wrap_pyfunction!(run_command, module)?)?;
    arguments::register(module)?;
    memory::register(module)?;
    module.add_class::<arrow::ArrowColumns>()?;
    module.add_class::<regression::Groups>()?;
    module.add_class::<regression::Seen>()?;
    module.add_class::<model::RlsBase>()
}
